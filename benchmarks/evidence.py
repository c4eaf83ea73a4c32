"""The seeded simulations behind the defaults: python -m benchmarks.evidence [STUDY ...]."""

import inspect
import itertools
import sys
from collections import defaultdict

import numpy as np
from scipy import signal, special

import batten
from benchmarks.curves import HELD_OUT, KINKS, LOCAL, PLAIN, SMOOTH, UNSEEN, bump
from benchmarks.harness import geometric_mean, rms, table
from benchmarks.shapes import centiles, families, monotone

RULES = ["gcv", "modified-gcv", "aicc", "reml", "robust-gcv", "auto"]


def design(kind, n, rng):
    return np.linspace(0, 1, n) if kind == "even" else np.sort(rng.random(n))


def slope_of(f, x):
    return (f(x + 1e-6) - f(x - 1e-6)) / 2e-6


def autoregressive(rng, phi, n, count):
    return signal.lfilter(
        [np.sqrt(1 - phi**2)], [1, -phi], rng.standard_normal((n + 200, count)), axis=0
    )[200:]


def inefficiencies(x, f, y):
    """For each rule, the mean squared errors of f and of f' over the least that any lam gives."""

    def errors(fit):
        return np.array(
            [
                ((fit(None, k) - truth[:, None]) ** 2).mean(0)
                for k, truth in enumerate([f(x), slope_of(f, x)])
            ]
        )

    found = {rule: errors(batten.spline(x, y, criterion=rule)) for rule in RULES}
    lams = [*len(x) * np.geomspace(1e-13, 10, 100), np.inf]
    least = np.min(
        [*(errors(batten.spline(x, y, lam=lam)) for lam in lams), *found.values()], axis=0
    )
    return {rule: own / least for rule, own in found.items()}


def criteria():
    """The default against its rivals, on 36,000 cubic fits, and 3,600 of fast sines."""
    rng, smooth, fast = np.random.default_rng(1), defaultdict(list), defaultdict(list)
    for f, n, kind, noise in itertools.product(
        SMOOTH.values(), (20, 40, 80, 150, 250), ("even", "random"), (0.02, 0.1, 0.3, 1)
    ):
        x = design(kind, n, rng)
        for rule, own in inefficiencies(
            x, f, f(x)[:, None] + noise * f(x).std() * rng.standard_normal((n, 100))
        ).items():
            smooth[rule].append(own)
    for points, n, noise in itertools.product((4, 5, 8), (40, 80, 160), (0.02, 0.05, 0.1, 0.3)):
        x = np.linspace(0, 1, n)

        def f(x, frequency=2 * np.pi * (n - 1) / points):
            return np.sin(frequency * x + 1)

        for rule, own in inefficiencies(
            x, f, f(x)[:, None] + noise * 0.7 * rng.standard_normal((n, 100))
        ).items():
            fast[rule].append(own[0])
    rows = []
    for rule in RULES:
        curve, slope = np.hstack(smooth[rule])
        rows.append(
            [
                rule,
                geometric_mean(curve),
                geometric_mean(slope),
                f"{(curve > 4).mean():.1%}",
                f"{(slope > 10).mean():.1%}",
                geometric_mean(fast[rule]),
            ]
        )
    table(
        ["rule", "error of f", "of f'", "f worse than 4x", "f' worse than 10x", "fast sines"], rows
    )


def ridge():
    """Squared error of predictions at new rows, over the least for any lam, in 60 replicates."""
    rng, rows = np.random.default_rng(2), []
    for (n, p), noise in itertools.product(
        ((200, 20), (60, 40), (50, 50), (40, 100), (40, 1000)), (0.1, 1)
    ):
        ratios = []
        for _ in range(60):
            scale = np.arange(1, p + 1) ** -0.5
            X = rng.standard_normal((n, p)) * scale
            coef = rng.standard_normal(p) / np.linalg.norm(scale)
            y = X @ coef + noise * rng.standard_normal(n)
            fits = [
                batten.ridge(X, y, criterion=rule) for rule in ("auto", "gcv", batten.Auto(0.4))
            ]
            fits.append(batten.ridge(X, np.tile(y[:, None], 80), lam=np.geomspace(1e-5, 1e5, 80)))
            errors = [
                (((np.atleast_2d(fit.coef.T) - coef) * scale) ** 2).sum(1)
                + np.square(fit.intercept)
                for fit in fits
            ]
            ratios.append(np.concatenate(errors[:3]) / np.concatenate(errors).min())
        rows.append([f"{n} x {p}", f"{noise:g}", *np.exp(np.log(ratios).mean(0))])
    table(["X", "noise", "default", "GCV", "the spline's default"], rows)


def coverage(**options):
    """How often 95% bands cover the truth, with the default lam: the mean over cases, and the
    worst curve.
    """
    rng = np.random.default_rng(3)
    found = defaultdict(lambda: defaultdict(list))
    grid = np.linspace(0, 1, 150)
    for (name, f), n, kind, noise, order in itertools.product(
        SMOOTH.items(), (50, 200, 1000), ("even", "random"), (0.1, 0.4), (2, 3)
    ):
        x = design(kind, n, rng)
        at, sigma = x[0] + np.ptp(x) * grid, noise * f(x).std()
        y = f(x)[:, None] + sigma * rng.standard_normal((n, 200))
        fit = batten.spline(x, y, order=order, **options)
        for k, truth in enumerate([f(at)[:, None], slope_of(f, at)[:, None]]):
            for whole in False, True:
                lower, upper = fit.interval(at, k, simultaneous=whole)
                inside = (lower <= truth) & (truth <= upper)
                found[f"{order}", "simultaneous" if whole else "pointwise", ("curve", "slope")[k]][
                    name
                ].append((inside.all(0) if whole else inside).mean())
        lower, upper = fit.interval(at, prediction=True)
        new = f(at)[:, None] + sigma * rng.standard_normal(lower.shape)
        found[f"{order}", "prediction", "new y"][name].append(
            ((lower <= new) & (new <= upper)).mean()
        )
    rows = []
    for key, by_curve in sorted(found.items()):
        means = {name: np.mean(own) for name, own in by_curve.items()}
        worst = min(means, key=means.get)
        rows.append([*key, f"{np.mean(list(means.values())):.1%}", f"{means[worst]:.1%} ({worst})"])
    table(["order", "band", "of", "coverage", "worst curve"], rows)


def adaptive_coverage():
    """The same, with adaptive=True."""
    coverage(adaptive=True)


def adaptive():
    """Mean squared error over the noise's variance, in 20 samples of 1,024 even x.

    The noise is a seventh of the curve's standard deviation. The best lam is each sample's own.
    """
    rng, x, rows = np.random.default_rng(6), (np.arange(1024) + 0.5) / 1024, []
    for group, curves in ("local", LOCAL), ("held out", HELD_OUT), ("smooth", SMOOTH):
        found = {}
        for name, f in curves.items():
            truth = 7 * f(x)[:, None] / f(x).std()
            y = truth + rng.standard_normal((len(x), 20))
            tried = [{"adaptive": True}, {}, *({"lam": lam} for lam in np.geomspace(1e-13, 1, 60))]
            errors = [((batten.spline(x, y, **own).fitted - truth) ** 2).mean(0) for own in tried]
            found[name] = np.mean([*errors[:2], np.min(errors[1:], axis=0)], axis=1)
        found[f"**{group}: geometric mean**"] = np.exp(np.log(list(found.values())).mean(0))
        rows += [[name, *(f"{error:.4f}" for error in own)] for name, own in found.items()]
    table(["curve", "adaptive", "default", "best lam"], rows)


def few_points():
    """Mean squared error over the least for any df, on the smooth curves at four noise levels."""
    rng, rows = np.random.default_rng(7), []
    for n in 5, 6, 8, 9, 10, 15:
        x, ratios = np.linspace(0, 1, n), []
        for f, noise in itertools.product(SMOOTH.values(), (0.1, 0.3, 1, 2)):
            truth = f(x)[:, None]
            y = truth + noise * truth.std() * rng.standard_normal((n, 200))
            tried = [{}, {"criterion": "gcv"}, *({"df": df} for df in np.linspace(2, n, 20))]
            errors = [((batten.spline(x, y, **own).fitted - truth) ** 2).mean(0) for own in tried]
            ratios.append(errors[:2] / np.min(errors, axis=0))
        rows.append([f"{n}", *np.exp(np.log(ratios).mean((0, 2)))])
    table(["n", "default", "GCV"], rows)


def correlated_coverage():
    """How often pointwise 95% bands cover the smooth curves, with noise="ar1"."""
    rng, rows = np.random.default_rng(8), []
    for n, phi, nugget in itertools.product((200, 1000), (0.4, 0.8), (0, 0.5)):
        x, covered = np.linspace(0, 1, n), {}
        for name, f in SMOOTH.items():
            truth, own = f(x)[:, None], rng.standard_normal((n, 100))
            noise = (1 - nugget) ** 0.5 * autoregressive(rng, phi, n, 100) + nugget**0.5 * own
            lower, upper = batten.spline(
                x, truth + 0.3 * truth.std() * noise, noise="ar1"
            ).interval()
            covered[name] = ((lower <= truth) & (truth <= upper)).mean()
        worst, mean = min(covered, key=covered.get), np.mean(list(covered.values()))
        rows.append([f"{n:,}", phi, nugget, f"{mean:.1%}", f"{covered[worst]:.1%} ({worst})"])
    table(["n", "decay", "nugget", "coverage", "worst curve"], rows)


def looks_correlated(plain, linked):
    """Whether phi is significant; and whether AR(1) also predicts a row from the others better."""
    significant, phi, r = linked.phi * np.sqrt(plain.n) > 3, linked.phi, linked.residuals
    left_out = r[1:-1] - phi / (1 + phi**2) * (r[:-2] + r[2:])
    better = np.nanmean(left_out**2, axis=0) < np.nanmean(
        (plain.residuals / (1 - plain.leverage))[1:-1] ** 2, axis=0
    )
    return significant, significant & better


def correlation():
    """RMS error over that of the best fixed df, with and without noise="ar1", and with a test
    choosing between them.
    """
    rng, rows, x = np.random.default_rng(4), [], np.linspace(0, 1, 400)
    peaks = np.column_stack([rng.random(40), rng.exponential(1, 40), rng.uniform(0.002, 0.012, 40)])
    fine = {
        "trend and a season of 12 rows": lambda x: 2 * x + 0.35 * np.sin(2 * np.pi * 399 / 12 * x),
        "trend and a season of 40 rows": lambda x: 2 * x + 0.2 * np.sin(2 * np.pi * 399 / 40 * x),
        "a spectrum of 40 lines": lambda x: sum(
            height / (1 + ((x - at) / width) ** 2) for at, height, width in peaks
        ),
        "one narrow peak on a slope": lambda x: x + 1.5 * bump(x, 0.4, 0.01),
        "a staircase": lambda x: np.floor(6 * x) % 3,
    }
    cases = [("nine curves", SMOOTH.values(), phi) for phi in (0, 0.3, 0.7)] + [
        (name, [f], 0) for name, f in fine.items()
    ]
    for name, curves, phi in cases:
        ratios = []
        for f in curves:
            truth = f(x)[:, None]
            y = truth + 0.3 * truth.std() * autoregressive(rng, phi, len(x), 100)
            plain, linked = batten.spline(x, y), batten.spline(x, y, noise="ar1")
            switched = [
                np.where(test, linked.fitted, plain.fitted)
                for test in looks_correlated(plain, linked)
            ]
            best = min(
                rms(batten.spline(x, y, df=df).fitted - truth) for df in np.geomspace(2, 200, 40)
            )
            ratios.append(
                [rms(own - truth) / best for own in (plain.fitted, linked.fitted, *switched)]
            )
        rows.append([name, f"{phi:g}", *np.mean(ratios, axis=0)])
    table(
        ["truth", "phi", "default", "ar1", "ar1 if significant", "and if it predicts better"], rows
    )


def spikes():
    """RMS error with outliers=True, over that of the plain fit to the clean data.

    Spikes are 10 to 30 sigma, in a tenth of the rows.
    """
    rng, rows = np.random.default_rng(5), []
    groups = {
        "nine curves": SMOOTH.values(),
        "a sine of 12 rows a cycle": [lambda x: np.sin(len(x) * x / 2)],
        "a step": [lambda x: x > 0.5],
    }
    for (name, curves), n in itertools.product(groups.items(), (50, 200, 1000)):
        ratios, x = [], np.linspace(0, 1, n)
        for f in curves:
            truth = f(x)[:, None] / np.std(f(x))
            clean = truth + 0.15 * rng.standard_normal((n, 60))
            sizes = rng.uniform(1.5, 4.5, (n, 60)) * (rng.random((n, 60)) < 0.1)
            spoiled = clean, clean + sizes * rng.choice([-1, 1], sizes.shape), clean - sizes
            ratios.append(
                [
                    rms(batten.spline(x, y, outliers=True).fitted - truth)
                    / rms(batten.spline(x, clean).fitted - truth)
                    for y in spoiled
                ]
            )
        rows.append([name, f"{n:,}", *np.mean(ratios, axis=0)])
    table(["truth", "n", "no spikes", "both ways", "one-sided"], rows)


def smooth():
    """Curves of unit spread, at n = 100 and 500, with noise of 0.05 and 0.3, 20 samples of each.
    Bumps and the spectrum are left out at n = 100, which cannot resolve them. An error is the mean
    squared error over that of the best plain cubic in hindsight, as a geometric mean. Each cell has
    the figure for `smooth`, and then that for `spline`.
    """
    groups = {
        "smooth": PLAIN,
        "local detail": LOCAL | KINKS,
        "other, smooth": SMOOTH,
        "other, local": HELD_OUT,
        "unseen, local": UNSEEN,
    }
    rng, rows = np.random.default_rng(23), []
    for (group, curves), phi in itertools.product(groups.items(), (0.0, 0.6)):
        found, seasons = [], []
        for (name, f), n, size in itertools.product(curves.items(), (100, 500), (0.05, 0.3)):
            if n == 100 and name in {"Bumps", "spectrum"}:
                continue
            x = (np.arange(n) + 0.5) / n
            truth = (f(x) / f(x).std())[:, None]
            y = truth + size * autoregressive(rng, phi, n, 20)
            each = (batten.spline(x, y, lam=lam).fitted for lam in np.geomspace(1e-12, 1e2, 60))
            least = np.min([np.mean((own - truth) ** 2, 0) for own in each], 0)
            fits = batten.smooth(x, y), batten.spline(x, y)
            errors = [np.mean((fit.fitted - truth) ** 2, 0) / least for fit in fits]
            bands = [fit.interval() for fit in fits]
            found.append(
                [errors, [((low < truth) & (truth < high)).mean(0) for low, high in bands]]
            )
            if name not in {"six waves", "ripple", "heartbeats", "ringing"}:  # These do come round.
                seasons += [own is not None for own in fits[0].season]
        errors, covered = np.concatenate(found, 2)
        cells = (
            [f"{geometric_mean(own):.2f}" for own in errors],
            [f"{np.mean(own > 4):.1%}" for own in errors],
            [f"{own.mean():.0%}" for own in covered],
        )
        rows.append([group, f"{phi:g}", *map(", ".join, cells), f"{np.mean(seasons):.1%}"])
    table(["curves", "φ", "error", "fits 4 times worse", "bands cover", "false seasons"], rows)


def seasons():
    """Twenty years of months: four trends, three shapes of season, noise of 0.1 and 0.5, and two
    samples of each. Errors are mean squares, as geometric means. STL's best is the best of 35
    pairs of windows for each sample and each part, in hindsight.
    """
    from statsmodels.tsa.seasonal import STL

    rng, x = np.random.default_rng(20), np.arange(240.0)
    u, phase = x / 240, x * np.pi / 6
    trends = [3 * u, 2 * u + np.sin(3 * np.pi * u), 2 * bump(u, 0.5, 0.1), np.exp(2 * u) / 2]
    shapes = [
        lambda p: np.sin(p) + 0.3 * np.cos(2 * p),
        lambda p: 3 * (np.exp(3 * np.cos(p)) - special.i0(3)) / np.exp(3),
        lambda p: sum(a * np.cos(j * p + j * j) for j, a in enumerate([0.7, 0.3, 0.5, 0.2], 1)),
    ]
    drifts = {
        "none": lambda shape: shape(phase),
        "amplitude grows": lambda shape: shape(phase) * (0.6 + 0.8 * u),
        "phase wanders": lambda shape: shape(phase + 0.4 * np.sin(5 * u)),
        "shape changes": lambda shape: shape(phase) + np.sin(2 * np.pi * u) * np.sin(2 * phase) / 2,
    }
    windows = [(7, 1), (11, 1), (15, 1), (25, 1), (51, 1), (15, 0), (999, 0)]
    windows = [
        {"seasonal": seasonal, "seasonal_deg": degree, "trend": trend}
        for (seasonal, degree), trend in itertools.product(windows, (15, 23, 35, 61, 121))
    ]

    def one(truths, noise):
        y = truths.sum(0) + noise
        fit = batten.spline(x, y, season=12)
        stl = [STL(y, 12, **own).fit() for own in [{}, *windows]]
        found = [(fit.trend(), fit.seasonal()), *((own.trend, own.seasonal) for own in stl)]
        errors = np.square(found - truths).mean(2)
        bands = np.array([fit.trend.interval(), fit.seasonal.interval()])
        covered = ((bands[:, 0] < truths) & (truths < bands[:, 1])).mean(1)
        return [*errors[0] / errors[1], *errors[0] / errors[2:].min(0), *covered]

    rows = []
    for name, phi in [*((name, 0.0) for name in drifts), ("amplitude grows", 0.6)]:
        found = np.array(
            [
                one(np.array([trend, drifts[name](shape)]), size * noise)
                for trend, shape, size in itertools.product(trends, shapes, (0.1, 0.5))
                for noise in autoregressive(rng, phi, 240, 2).T
            ]
        )
        ratios = map(geometric_mean, found.T[:4])
        rows.append([name, f"{phi:g}", *ratios, *(f"{own:.0%}" for own in found[:, 4:].mean(0))])
    header = ["drift", "φ", "trend, over STL", "season", "trend, over STL's best", "season"]
    table([*header, "trend's band", "season's band"], rows)


def effects():
    """How often 95% intervals cover, on the nine smooth curves at n = 50, 100 and 500."""
    rng, covered = np.random.default_rng(21), []
    for f, n in itertools.product(SMOOTH.values(), (50, 100, 500)):
        x = np.linspace(0, 1, n)
        z = np.c_[rng.standard_normal(n), np.cos(7 * x) + 0.3 * rng.standard_normal(n)]
        y = (f(x) / f(x).std())[:, None] + 0.2 * rng.standard_normal((n, 100))
        fit = batten.spline(
            x, y + z.sum(1)[:, None] + (x > 0.43)[:, None], covariates=z, jumps=0.43
        )
        kinked = batten.spline(x, y + np.maximum(x - 0.7, 0)[:, None], kinks=0.7)
        breaks = [
            [own.lower < 1 < own.upper for own in each.values()]
            for each in (fit.jumps, kinked.kinks)
        ]
        covered.append(
            np.r_[(np.abs(fit.coef - 1) < 2 * fit.coef_se).mean(1), np.mean(breaks, (1, 2))]
        )
    names = "a random covariate", "a covariate that is mostly smooth", "a jump", "a kink"
    rows = zip(names, np.mean(covered, 0), np.min(covered, 0), strict=True)
    table(
        ["term", "on average", "worst case"],
        [(name, f"{a:.0%}", f"{b:.0%}") for name, a, b in rows],
    )


def subjects():
    """The mean of subjects who differ in level, slope and bend, with eight rows each. Errors are
    root mean squares at the rows, over 200 samples.
    """
    rng, rows = np.random.default_rng(22), []
    for kind, count in itertools.product(("the same x", "random x", "own windows"), (6, 40)):
        subject, found = np.arange(count).repeat(8), []
        for _ in range(200):
            x = (
                np.tile(np.linspace(0, 1, 8), count)
                if kind == "the same x"
                else rng.random(8 * count)
            )
            x = 0.6 * rng.random(count)[subject] + 0.4 * x if kind == "own windows" else x
            level, slope, bend = rng.standard_normal((3, count))[:, subject]
            truth = np.sin(5 * x) + 2 * x
            y = truth + level + slope * x + 0.4 * bend * np.sin(4 * x)
            y += 0.15 * rng.standard_normal(len(x))
            fits = batten.spline(x, y, subject=subject), batten.spline(x, y)
            bands = [fit.interval(x) for fit in fits]
            covered = [np.mean((lower < truth) & (truth < upper)) for lower, upper in bands]
            found.append([*(np.mean((fit(x) - truth) ** 2) for fit in fits), *covered])
        error, pooled, *covered = np.mean(found, 0)
        rows.append([kind, str(count), (error / pooled) ** 0.5, *(f"{own:.0%}" for own in covered)])
    table(["design", "subjects", "error, over pooled", "band covers", "pooled band"], rows)


STUDIES = (
    smooth,
    criteria,
    few_points,
    ridge,
    adaptive,
    coverage,
    adaptive_coverage,
    correlated_coverage,
    correlation,
    spikes,
    seasons,
    effects,
    subjects,
    families,
    monotone,
    centiles,
)

if __name__ == "__main__":
    for study in STUDIES:
        if study.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print(f"\n## {study.__name__}\n\n{inspect.getdoc(study)}\n")
            study()
