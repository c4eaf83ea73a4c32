"""The studies of families, constraints and quantiles, for `benchmarks.evidence`."""

import itertools

import numpy as np
from scipy import special, stats

import batten
from benchmarks.harness import geometric_mean, r_session, table

# Each runs from about 0 to 1.
RATES = {
    "wave": lambda x: 0.55 + 0.45 * np.sin(7 * x),
    "trend": lambda x: np.exp(2.5 * (x - 1)),
    "outbreak": lambda x: 0.03 + np.exp(-(((x - 0.4) / 0.1) ** 2)),
    "two waves": lambda x: 0.1 + x**8 * (1 - x) ** 2 * 130 + x**2 * (1 - x) ** 9 * 90,
    "runs of zeros": lambda x: 1e-9 + np.exp(-(((x - 0.5) / 0.08) ** 2)),
}
RISING = {
    "line": lambda x: x,
    "exponential": lambda x: np.expm1(3 * x) / np.expm1(3),
    "saturating": lambda x: -np.expm1(-5 * x),
    "wavy": lambda x: x + np.sin(12 * x) / 15,
    "gentle sigmoid": lambda x: special.expit(8 * (x - 0.5)),
}
WITH_FLATS = {
    "steep sigmoid": lambda x: special.expit(40 * (x - 0.4)),
    "hinge": lambda x: np.maximum(2 * x - 1, 0),
    "plateau": lambda x: 1 - np.maximum(1 - 2.5 * x, 0) ** 2,
    "two steps": lambda x: (special.expit(50 * (x - 0.25)) + special.expit(30 * (x - 0.7))) / 2,
    "flat": lambda x: 0 * x,
}
SAMPLES = 12


def covered(fit, truth, slack=0.0):
    lower, upper = fit.interval()
    return np.mean((lower - slack <= truth[:, None]) & (truth[:, None] <= upper + slack))


def error(values, truth):
    return np.mean((values - truth[:, None]) ** 2)


def in_r(call, x, y):
    """The fit of each column."""
    r = r_session()
    r.put(x=x, Y=y)
    return r.get(f"apply(Y, 2, function(y) {call})").reshape(-1, len(x)).T


def readings(kind, share, rng):
    """The true curve, some samples, batten's options and mgcv's formula and family."""
    shape, size = (len(share), SAMPLES), 30 if "large" in kind or "dispersed" in kind else 4
    mean, chance = size * share[:, None], 0.85 * share[:, None]
    if "counts" in kind:
        if "dispersed" in kind:
            y = rng.poisson(rng.gamma(mean / 4, 4, shape))
            return mean[:, 0], y, {"family": "poisson"}, "y", "quasipoisson"
        return mean[:, 0], rng.poisson(mean, shape), {"family": "poisson"}, "y", "poisson"
    if kind == "negative binomial":
        y = rng.poisson(rng.gamma(3, 10 * mean / 3, shape))
        return 10 * mean[:, 0], y, {"family": "negative-binomial"}, "y", "nb"
    if kind == "gamma":
        return mean[:, 0], rng.gamma(4, mean / 4, shape), {"family": "gamma"}, "y", "Gamma('log')"
    trials = 1 if kind == "0 or 1" else 20
    options = {"family": "binomial", "trials": trials}
    return (
        chance[:, 0],
        rng.binomial(trials, chance, shape),
        options,
        f"cbind(y, {trials} - y)",
        "binomial",
    )


KINDS = (
    *("small counts", "large counts", "overdispersed counts", "negative binomial"),
    *("out of 20", "0 or 1", "gamma"),
)


def families():
    """Mean squared errors over those of mgcv's REML with 40 knots, on five curves at n = 100 and
    500; and how often the 95% band covers. One curve has long runs of zeros.
    """
    r_session().ask("suppressMessages(library(mgcv)); 0")
    rng, rows = np.random.default_rng(0), []
    for kind in KINDS:
        ratios, covers = [], {}
        for (name, f), n in itertools.product(RATES.items(), (100, 500)):
            x = np.sort(rng.random(n))
            truth, y, options, response, family = readings(kind, f(x), rng)
            call = f"fitted(gam({response} ~ s(x, bs='cr', k=40), family={family}, method='REML'))"
            fits = batten.spline(x, y, **options), batten.smooth(x, y, **options)
            peer = error(in_r(call, x, y), truth)
            ratios.append([error(fit(x), truth) / peer for fit in fits])
            covers.setdefault(name, []).append(covered(fits[0], truth))
        shares = np.mean(list(covers.values())), np.mean(covers["runs of zeros"])
        rows.append(
            [kind, *map(geometric_mean, np.transpose(ratios)), *(f"{own:.0%}" for own in shares)]
        )
    table(["y", "`spline`", "`smooth`", "band covers", "on the curve with zeros"], rows)


def monotone():
    """Mean squared errors of increasing fits over those of scam with 20 knots, on five curves of
    each kind at n = 50 and 300 with noise of 0.03 and 0.2. It needs R's scam.
    """
    r_session().ask("suppressMessages(library(scam)); 0")
    rng, rows = np.random.default_rng(0), []
    for kind, curves in ("always rising", RISING), ("with flat stretches", WITH_FLATS):
        ratios, covers = [], []
        for f, n, noise in itertools.product(curves.values(), (50, 300), (0.03, 0.2)):
            x = np.sort(rng.random(n))
            truth = f(x)
            y = truth[:, None] + noise * rng.standard_normal((n, SAMPLES))
            fits = [
                model(x, y, constraint="increasing") for model in (batten.spline, batten.smooth)
            ]
            peer = error(in_r("fitted(scam(y ~ s(x, bs='mpi', k=20)))", x, y), truth)
            ratios.append([error(fit.fitted, truth) / peer for fit in (*fits, batten.spline(x, y))])
            covers.append(covered(fits[0], truth))
        rows.append([kind, *map(geometric_mean, np.transpose(ratios)), f"{np.mean(covers):.0%}"])
    table(["curves", "`spline`", "`smooth`", "with no constraint", "band covers"], rows)


NOISES = {
    "normal": stats.norm(),
    "skewed": stats.gamma(2),
    "very skewed": stats.lognorm(1),
    "heavy tails": stats.t(2),
}


def centiles():
    """At n = 2,000, with noise that grows sevenfold along x: the percentage of rows below each
    centile in the worst of 30 samples; and the true percentage of new y, on average and from place
    to place.
    """
    rng, rows, levels = np.random.default_rng(0), [], [0.05, 0.5, 0.95]
    for name, noise in NOISES.items():
        x = np.sort(rng.random(2000))
        centre, scale = 3 * np.sin(5 * x), 0.1 + 0.6 * x
        y = centre[:, None] + scale[:, None] * noise.rvs((2000, 30), rng)
        fit = batten.spline(x, y, quantile=levels)
        for k, level in enumerate(levels):
            shares = 100 * noise.cdf((fit.fitted[..., k] - centre[:, None]) / scale[:, None])
            below = 100 * np.mean(y < fit.fitted[..., k], 0)
            worst = below[np.abs(below - 100 * level).argmax()]
            miss = np.sqrt(np.mean((shares - 100 * level) ** 2))
            cover = covered(fit[:, k], centre + scale * noise.ppf(level))
            rows.append([name, f"{100 * level:g}", worst, shares.mean(), miss, f"{cover:.0%}"])
    table(["noise", "centile", "rows below", "new y below", "RMS miss", "band covers"], rows)
