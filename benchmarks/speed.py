"""The jobs that are timed. Each section yields rows of one table."""

import itertools
import os
import re
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import dask.array
import numpy as np
import pandas as pd
import polars as pl
import xarray as xr
from distributed import Client, LocalCluster
from scipy import interpolate, signal
from sklearn.linear_model import RidgeCV

import batten
import batten.sklearn
import batten.xarray
from batten import theory
from benchmarks.curves import HELD_OUT, LOCAL
from benchmarks.harness import Row, r_session, race, rms, sample, show, versus, wave

LEAN = "smooth.spline(x, y, keep.data=FALSE, tol=1e-14{})$y"


def fitted(*arguments, model=batten.spline, **options):
    return lambda: model(*arguments, **options).fitted


def headline():
    """The automatic cubic fit.

    A note is the RMS error against the true curve: ours / the peer's.
    """
    from scatter_smooth import SplineSmoother

    def scatter(x, y):
        smoother = SplineSmoother(x, all_knots=True)
        smoother.solve_gcv(y)
        return smoother.smooth(y)

    r = r_session()
    for n, target in (100, 4), (1000, 10), (10**4, 15), (10**5, 15), (10**6, 15):
        for design in "even", "random":
            x, y = sample(n, design)
            r.put(x=x, y=y)
            ours, job = fitted(x, y), f"n = {n:,}, {design} x"
            peers = {"R, thinned": LEAN.format("")}
            if design == "random":
                peers |= {
                    "R, all knots": LEAN.format(", all.knots=TRUE"),
                    "scatter-smooth": partial(scatter, x, y),
                }
                peers |= (
                    {"SciPy": lambda x=x, y=y: interpolate.make_smoothing_spline(x, y)(x)}
                    if n <= 10**4
                    else {}
                )
            for name, peer in peers.items():
                try:
                    theirs = r.get(peer) if isinstance(peer, str) else peer()
                except ValueError, RuntimeError:
                    yield Row(job, race(ours)[0], name, np.nan, note="the peer raised an error")
                    continue
                note = f"{rms(ours() - wave(x)):.3g} / {rms(theirs - wave(x)):.3g}"
                yield versus(
                    job,
                    ours,
                    name,
                    r.timer(peer) if isinstance(peer, str) else peer,
                    target if "thinned" in name else None,
                    note,
                )


def given_lam():
    """A fit at a given lam, and evaluation."""
    from hpspline import HPSpline

    x, y = sample(10**6)
    (r := r_session()).put(x=x, y=y)
    ours = fitted(x, y, lam=0.1)
    yield versus("given lam, n = 1e6", ours, "R, thinned", r.timer(LEAN.format(", lambda=0.1")), 2)
    yield versus(
        "given lam, n = 1e6", ours, "hpspline", lambda: HPSpline(1e-7**0.25).fit(x, y)(x), 2
    )
    fit, points = batten.spline(*sample(10**5)), np.random.default_rng(1).random(10**6)
    peer = fit.to_scipy()
    for name, at, target in (
        ("1e6 sorted points", np.sort(points), 2),
        ("1e6 unsorted points", points, 2),
        ("one point", 0.37, 1),
    ):
        yield versus(
            f"1e5 knots at {name}", partial(fit, at), "SciPy PPoly", partial(peer, at), target
        )


def other_models():
    """P-splines and ridge, with automatic lam."""
    r, rng = r_session(), np.random.default_rng(0)
    r.ask("suppressMessages(library(mgcv)); 0")
    for n, target in (1000, 25), (10**6, 30):
        x, y = sample(n)
        r.put(x=x, y=y)
        yield versus(
            f"P-spline, 40 coefficients, n = {n:,}",
            fitted(x, y, model=batten.pspline, segments=37),
            "mgcv bam",
            r.timer("bam(y ~ s(x, bs='ps', k=40))"),
            target,
        )
    for shape, mode, target in (
        ((10**5, 200), "svd", 5),
        ((30_000, 150), "svd", 5),
        ((500, 5000), "eigen", 1),
    ):
        X = rng.standard_normal(shape)
        y = X @ rng.standard_normal(shape[1]) / shape[1] ** 0.5 + rng.standard_normal(shape[0])
        modes = dict.fromkeys([mode, "auto"])
        seconds, *peers = race(
            partial(batten.ridge, X, y),
            *(partial(RidgeCV(np.logspace(-3, 6, 100), gcv_mode=m).fit, X, y) for m in modes),
        )
        yield Row(
            f"ridge, {shape[0]:,} x {shape[1]:,}",
            seconds,
            f"RidgeCV, {list(modes)[np.argmin(peers)]}",
            min(peers),
            target,
        )
        if shape[0] == 30_000:
            yield versus(
                "RidgeRegressor, the same",
                partial(batten.sklearn.RidgeRegressor().fit, X, y),
                "batten.ridge",
                partial(batten.ridge, X, y),
            )


def batch(count=10_000, n=200):
    rng, x = np.random.default_rng(0), np.linspace(0, 1, n)
    truth = np.sin(np.outer(x, rng.uniform(1, 40, count)) + rng.uniform(0, 6, count))
    y = truth + rng.normal(0, 10 ** rng.uniform(-1.5, 0, count), (n, count))
    return x, y, np.where(rng.random(y.shape) < 0.2, np.nan, y)


def many_series():
    """10,000 series of 200 points. R's loop runs on 500 of them, and its time is scaled."""
    from batten._tables.format import Format
    from batten._tables.names import Names
    from batten._tables.table import Column, Table
    from batten.cli.series import Selected

    r, (x, complete, gappy) = r_session(), batch()
    own = np.random.default_rng(1).uniform(1, 2, complete.shape)
    for name, y, weights, target in (
        ("complete", complete, None, 100),
        ("20% missing", gappy, None, 40),
        ("the same weights for all", complete, 1 + x, 40),
        ("weights of their own", complete, own, 40),
    ):
        r.put(x=x, Y=y[:, :500], W=own[:, :500])
        loop = (
            "for (j in 1:500) {ok <- !is.na(Y[, j]); smooth.spline(x[ok], Y[ok, j], "
            + "w=W[ok, j], " * (weights is not None)
            + "all.knots=TRUE)}"
        )
        seconds, peer = race(fitted(x, y, weights=weights), r.timer(loop))
        yield Row(f"automatic, {name}", seconds, "R loop", 20 * peer, target)
    yield versus(
        "given lam",
        fitted(x, complete, lam=1e-4),
        "SciPy batch",
        lambda: interpolate.make_smoothing_spline(x, complete, lam=1e-4)(x),
        2,
    )
    plain = fitted(x, complete)
    cube = xr.DataArray(complete.reshape(200, 100, 100), dims=("t", "a", "b"), coords={"t": x})
    long = (
        pl.DataFrame({"id": [f"s{i}" for i in range(10_000)]})
        .select(pl.col("id").repeat_by(200).explode())
        .with_columns(x=np.tile(x, 10_000), y=complete.T.ravel())
    )
    lines = np.arange(len(long))
    table = Table(Names.of([long.columns]), lambda j: Column(long[:, j]), lines, Format())
    options = {
        "by": ["id"],
        "x": ["x"],
        "y": ["y"],
        "weights": [],
        "weight_map": None,
        "sweeps": False,
    }
    jobs = {
        "through xarray": (partial(batten.xarray.smooth, cube, "t", model="spline"), 1 / 1.5),
        "through --by, files aside": (
            lambda: batten.spline(**Selected.of(table, options).arguments()).fitted,
            1 / 1.5,
        ),
        "through by=, pandas": (fitted("x", "y", by="id", data=long.to_pandas()), None),
        "through a wide DataFrame": (fitted(x, pd.DataFrame(complete)), None),
        "shared lam": (fitted(x, complete, shared=True), None),
        "with standard errors": (lambda: batten.spline(x, complete).se(), None),
        "P-splines": (fitted(x, complete, model=batten.pspline, segments=40), None),
    }
    for name, (job, target) in jobs.items():
        yield versus(name, job, "array call", plain, target)


def noisy(n):
    x, y = sample(n, "even", seed=3)
    rng = np.random.default_rng(4)
    correlated = wave(x) + 0.3 * signal.lfilter([0.51**0.5], [1, -0.7], rng.standard_normal(n))
    return x, y, correlated, y + (rng.random(n) < 0.1) * rng.uniform(3, 9, n)


def adaptive():
    """adaptive=True, on curves with local detail. A note is the RMS error: ours / the peer's."""
    r, rng = r_session(), np.random.default_rng(5)
    r.ask("suppressMessages(library(mgcv)); 0")
    peer = "fitted(gam(y ~ s(x, bs='ad'), method='REML'))"
    for n, name in itertools.product((500, 10**4, 10**6), ("transit", "heartbeats", "Blocks")):
        x, f = np.linspace(0, 1, n), (HELD_OUT | LOCAL)[name]
        truth = 7 * f(x) / f(x).std()
        y = truth + rng.standard_normal(n)
        ours, job = fitted(x, y, adaptive=True), f"{name}, n = {n:,}"
        if n < 10**6:
            r.put(x=x, y=y)
            note = f"{rms(ours() - truth):.2g} / {rms(r.get(peer) - truth):.2g}"
            yield versus(job, ours, "mgcv, bs='ad'", r.timer(peer), 50, note)
        else:
            ours()
            tracemalloc.start()
            ours()
            note = f"{tracemalloc.get_traced_memory()[1] / n:.0f} bytes a point"
            tracemalloc.stop()
            yield versus(job, ours, "plain fit", fitted(x, y), 1 / 10, note)


def choosing():
    """batten.smooth. A note is the RMS error: ours / the peer's. R's loop runs on 500 series."""
    r, rng = r_session(), np.random.default_rng(7)
    r.ask("suppressMessages(library(mgcv)); 0")
    peer, curves = "fitted(gam(y ~ s(x, bs='ad'), method='REML'))", HELD_OUT | {"wave": wave}
    jobs = [("wave", 0.0), ("transit", 0.0), ("heartbeats", 0.0), ("wave", 0.6)]
    for n, (name, phi) in itertools.product((500, 10**4, 10**6), jobs):
        x, f = np.linspace(0, 1, n), curves[name]
        truth = 7 * f(x) / f(x).std()
        y = truth + signal.lfilter([1], [1, -phi], rng.standard_normal(n))
        ours, job = fitted(x, y, model=batten.smooth), f"{name}, n = {n:,}, φ = {phi:g}"
        if n < 10**6:
            r.put(x=x, y=y)
            note = f"{rms(ours() - truth):.2g} / {rms(r.get(peer) - truth):.2g}"
            yield versus(job, ours, "mgcv, bs='ad'", r.timer(peer), 20, note)
        else:
            yield versus(job, ours, "plain fit", fitted(x, y), 1 / 30)
    # By chance, that noise has a reading far enough out to call for a costly adaptive trial.
    y = truth + signal.lfilter([1], [1, -phi], np.random.default_rng(8).standard_normal(n))
    ours = fitted(x, y, model=batten.smooth)
    yield versus(f"{job}, other noise", ours, "plain fit", fitted(x, y), 1 / 30)
    x, sines, _ = batch()
    waves = wave(x)[:, None] + 0.3 * rng.standard_normal(sines.shape)
    for name, y in ("no season", waves), ("38% with a season", sines):
        r.put(x=x, Y=y[:, :500])
        loop = r.timer("for (j in 1:500) smooth.spline(x, Y[, j], all.knots=TRUE)")
        seconds, peer = race(fitted(x, y, model=batten.smooth), loop)
        yield Row(
            f"10,000 series of 200, {name}", seconds, "R loop of the plain spline", 20 * peer, 1
        )


def seasons():
    """A monthly season that drifts, with all smoothness chosen. A note is the RMS error of trend
    plus season: ours / the peer's. bam's season is fixed, and STL has its default windows.
    """
    from statsmodels.tsa.seasonal import STL

    r, rng = r_session(), np.random.default_rng(6)
    r.ask("suppressMessages(library(mgcv)); 0")
    peer = "fitted(bam(y ~ s(x, bs='cr', k=40) + s(month, bs='cc', k=12), discrete=TRUE))"
    for n, phi in itertools.product((500, 10**4, 10**5), (0.0, 0.6)):
        x = np.arange(float(n))
        truth = wave(x / n) + (1 + x / n / 2) * np.exp(np.cos(x * np.pi / 6))
        y = truth + 0.3 * signal.lfilter([1], [1, -phi], rng.standard_normal(n))
        ours, job = fitted(x, y, season=12), f"n = {n:,}, φ = {phi:g}"
        note = f"{rms(ours() - truth):.2g} / "
        if n == 500:
            r.put(x=x, y=y, month=x % 12)
            note += f"{rms(r.get(peer) - truth):.2g}"
            yield versus(job, ours, "mgcv bam", r.timer(peer), 5, note)
        else:
            stl = STL(y, 12).fit
            yield versus(job, ours, "STL", stl, 1, note + f"{rms(y - stl().resid - truth):.2g}")
    days = np.arange(87_660) / 24
    daily = np.exp(np.cos(2 * np.pi * days)) * (1 + 0.4 * np.cos(2 * np.pi * days / 365.25))
    weekly = -np.exp(2 * np.cos(2 * np.pi * days / 7) - 2)
    truth = daily + weekly + 3 * np.cos(2 * np.pi * days / 365.25) + days / 2000
    y = truth + 0.3 * signal.lfilter([1], [1, -0.9], rng.standard_normal(len(days)))
    (seconds,) = race(fitted(days, y, season=[1, 7, 365.25]), rounds=0)
    yield Row("ten hourly years, three seasons, φ = 0.9", seconds, "-", np.nan)


def beyond_the_mean():
    """Counts, monotone curves and quantiles, with all smoothness chosen; but `rqss` is given its
    lam. A note is the RMS error: ours / the peer's. It needs R's scam and quantreg.
    """
    r, rng = r_session(), np.random.default_rng(7)
    r.ask("suppressMessages({library(mgcv); library(scam); library(quantreg)}); 0")
    jobs = [
        (
            "Poisson",
            "bam",
            "bam(y ~ s(x, bs='cr', k=40), family=poisson, discrete=TRUE)",
            {500: 10, 10**5: 3},
        ),
        ("increasing", "scam", "scam(y ~ s(x, bs='mpi', k=20))", {500: 30, 10**4: 30}),
        ("quantile 0.9", "rqss", "rqss(y ~ qss(x, lambda=0.1), tau=0.9)", {500: 10, 10**4: 10}),
    ]
    for job, name, call, targets in jobs:
        for n, target in targets.items():
            x, noise = np.sort(rng.random(n)), 0.3 * rng.standard_normal(n)
            if job == "Poisson":
                truth, options = np.exp(1.5 + wave(x)), {"family": "poisson"}
                y = rng.poisson(truth)
            elif job == "increasing":
                truth, options = np.tanh(12 * (x - 0.4)), {"constraint": "increasing"}
                y = truth + noise
            else:
                truth, options, y = wave(x) + 0.3 * 1.2816, {"quantile": 0.9}, wave(x) + noise
            r.put(x=x, y=y)
            ours = fitted(x, y, **options)
            note = f"{rms(ours() - truth):.2g} / {rms(r.get(f'fitted({call})') - truth):.2g}"
            yield versus(f"{job}, n = {n:,}", ours, name, r.timer(call), target, note)


def real_noise():
    """The noise options at n = 1e5."""
    x, y, correlated, spiky = noisy(10**5)
    plain, r = fitted(x, y), r_session()
    r.ask("suppressMessages(library(mgcv)); 0")
    r.put(x=x, y=y, z=correlated)
    ar1, periodic = fitted(x, correlated, noise="ar1"), fitted(x, y, period=1.0)
    yield versus("AR(1)", ar1, "plain fit", plain, 1 / 8)
    yield versus("outliers", fitted(x, spiky, outliers=True), "plain fit", plain, 1 / 10)
    yield versus("periodic", periodic, "plain fit", plain, 1 / 5)
    yield versus("varying noise", fitted(x, y, varying_noise=True), "plain fit", plain)
    yield versus(
        "AR(1), phi estimated",
        ar1,
        "mgcv bam, rho given, k = 40",
        r.timer("bam(z ~ s(x, bs='cr', k=40), rho=0.7)"),
    )
    yield versus("periodic", periodic, "mgcv bam, k = 40", r.timer("bam(y ~ s(x, bs='cc', k=40))"))


def features(n, seed):
    """Each takes the place of the plain fit, on data of this size."""
    rng, (x, y) = np.random.default_rng(seed), sample(n, seed=seed)
    shuffled, grid = rng.permutation(n), np.linspace(0, 1, n)
    dates = pd.Series(
        pd.Timestamp("2001-01-01", tz="Europe/Paris") + pd.to_timedelta(x * 4000, unit="D")
    )

    counts = rng.poisson(np.exp(1.5 + wave(x)))

    def asking(ask):
        return lambda: ask(batten.spline(x, y))

    return {
        "plain": fitted(x, y),
        "shuffled rows": fitted(x[shuffled], y[shuffled]),
        "ties": fitted(np.round(x * n / 3), y),
        "a huge gap": fitted(x + 1e4 * (x > 0.4), y),
        "x over 8 decades": fitted(1e8**x, y),
        "a tenth missing": fitted(x, np.where(rng.random(n) < 0.1, np.nan, y)),
        "weights": fitted(x, y, weights=rng.uniform(0.1, 1, n)),
        "a rough curve": fitted(x, y + np.sin(n * x / 3)),
        "pandas dates": fitted(dates, pd.Series(y)),
        "Polars": fitted(pl.Series(x), pl.Series(y)),
        "scikit-learn": lambda: (
            batten.sklearn.SplineRegressor().fit(x[:, None], y).predict(x[:, None])
        ),
        "xarray": partial(
            batten.xarray.smooth, xr.DataArray(y, coords={"t": x}), "t", model="spline"
        ),
        **{f"order {order}": fitted(x, y, order=order) for order in (1, 3, 4, 5, 6)},
        **{name: fitted(x, y, criterion=name) for name in batten.criteria.NAMED if name != "auto"},
        "Cp": fitted(x, y, criterion=batten.Cp(0.3)),
        "df given": fitted(x, y, df=12),
        "P-spline, default segments": fitted(x, y, model=batten.pspline),
        "AR(1)": fitted(x, y, noise="ar1"),
        "outliers": fitted(x, y, outliers=True),
        "periodic": fitted(x, y, period=1.0),
        "varying noise": fitted(x, y, varying_noise=True),
        "adaptive": fitted(x, y, adaptive=True),
        "smooth": fitted(x, y, model=batten.smooth),
        "smooth, correlated noise": fitted(grid, noisy(n)[2], model=batten.smooth),
        "smooth, counts": fitted(x, counts, model=batten.smooth),
        "smooth, through xarray": partial(
            batten.xarray.smooth, xr.DataArray(y, coords={"t": x}), "t"
        ),
        "smooth, through scikit-learn": lambda: (
            batten.sklearn.SmoothRegressor().fit(x[:, None], y).predict(x[:, None])
        ),
        "a season": fitted(np.arange(n), y + np.cos(np.arange(n) * np.pi / 6), season=12),
        "a covariate and a jump": fitted(x, y, covariates=rng.random(n), jumps=0.5),
        "subjects of 20 rows": fitted(x, y, subject=shuffled // 20),
        "Poisson": fitted(x, counts, family="poisson"),
        "a quantile": fitted(x, y, quantile=0.9),
        "increasing": fitted(x, y + 10 * x, constraint="increasing"),
        "and a slope": asking(lambda fit: fit(grid, 1)),
        "and leverages": asking(lambda fit: fit.leverage),
        "and a band": asking(lambda fit: fit.interval(grid)),
        "and a simultaneous band": asking(lambda fit: fit.interval(grid, simultaneous=True)),
        "and 10 draws": asking(lambda fit: fit.sample(grid[:: n // 100], 10, seed=0)),
        "and an integral": asking(lambda fit: fit.integral(0.1, 0.7)),
        "and extrema with intervals": asking(lambda fit: fit.extrema().lower),
        "and the maximum with its interval": asking(lambda fit: fit.maximum()),
        "and the criterion's curve": asking(lambda fit: fit.selection.rivals),
    }


def landmarks():
    """What each question adds to a plain fit, in plain fits."""
    questions = {
        "roots": lambda fit: fit.roots(),
        "extrema": lambda fit: fit.extrema(),
        "spans": lambda fit: fit.spans(),
        "cycles": lambda fit: fit.cycles(),
        "inverse": lambda fit: fit.inverse(0.5),
        "maximum": lambda fit: fit.maximum(),
        "peaks": lambda fit: fit.peaks(),
        "integral_se": lambda fit: fit.integral_se(0.1, 0.9),
    }
    yield f"| series | rows | plain fit | {' | '.join(questions)} |\n" + "| --- " * 11 + "|"
    rng = np.random.default_rng(8)
    for count, n in (1, 100), (1, 10**4), (1, 10**6), (2000, 200), (10**4, 12):
        x = np.tile(np.arange(n) / n, count) + rng.random(count * n) / n
        y = np.sin(6 * x) + 0.1 * rng.standard_normal(count * n)
        fit = partial(batten.spline, x, y, by=np.arange(count).repeat(n) if count > 1 else None)
        jobs = (lambda ask=ask, fit=fit: ask(fit()) for ask in questions.values())
        plain, *others = race(fit, *jobs, rounds=3)
        costs = " | ".join(f"{own / plain - 1:.0f}" for own in others)
        yield f"| {count:,} | {n:,} | {show(plain)} | {costs} |"


def every_feature():
    """Cost in plain fits at n = 300, 70,000 and 700,000, and the growth between the last two
    (target: 12).
    """
    times = [
        {name: race(job, rounds=3)[0] for name, job in features(n, seed=11).items()}
        for n in (300, 70_000, 700_000)
    ]
    yield "| feature | 300 | 70,000 | 700,000 | growth |\n" + "| --- " * 5 + "|"
    for name in sorted(times[0], key=lambda name: -max(own[name] / own["plain"] for own in times)):
        costs = [
            show(own[name]) if name == "plain" else f"{own[name] / own['plain']:.3g}"
            for own in times
        ]
        yield f"| {name} | {' | '.join(costs)} | {times[2][name] / times[1][name]:.1f} |"


def ten_million():
    """Time in proportion, and memory beyond the input."""
    large, small = sample(10**7), sample(10**6)
    seconds, tenth = race(fitted(*large), fitted(*small))
    tracemalloc.start()
    fitted(*large)()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    yield Row(
        "n = 1e7",
        seconds,
        "n = 1e6",
        tenth,
        1 / 12,
        f"{peak / 1e7:.0f} bytes a point (target: 120)",
    )


def whole_commands():
    """New processes."""

    def process(*arguments, **environment):
        return partial(
            subprocess.run,
            [sys.executable, *arguments],
            check=True,
            capture_output=True,
            env=os.environ | environment,
        )

    with tempfile.TemporaryDirectory() as folder:
        small, large, out = (
            str(Path(folder, name)) for name in ("small.csv", "large.csv", "out.csv")
        )
        for path, n in (small, 100), (large, 10**6):
            pl.DataFrame(sample(n), ["x", "y"]).write_csv(path)
        fit = (
            "import numpy as np; x = np.linspace(0, 1, 100); y = np.sin(6 * x) + np.cos(999 * "
            "x * x); "
        )
        scipy = process(
            "-c", fit + "from scipy.interpolate import make_smoothing_spline as s; s(x, y)(x)"
        )
        first_call = partial(process, "-c", fit + "import batten; batten.spline(x, y).fitted")
        yield Row(
            "first call ever",
            race(lambda: first_call(NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=folder))(), rounds=0)[0],
            "the limit",
            6.0,
            1,
        )
        yield Row("first call in a later process", race(first_call())[0], "the limit", 1.0, 1)
        chosen = partial(process, "-c", fit + "import batten; batten.smooth(x, y).fitted")
        cold = race(lambda: chosen(NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=folder))(), rounds=0)
        yield Row("smooth, first call ever", cold[0], "the limit", 12.0, 1)
        yield Row("smooth, in a later process", race(chosen())[0], "the limit", 1.0, 1)
        yield Row("batten --help", race(process("-m", "batten", "--help"))[0], "the limit", 0.3, 1)
        chooses = process("-m", "batten", "smooth", small)
        yield versus("batten smooth, 100 rows", chooses, "Python and SciPy", scipy, 0.5)
        start_up = process("-m", "batten", "smooth", small, "--plain")
        yield versus("batten smooth --plain, 100 rows", start_up, "Python and SciPy", scipy, 0.5)

        copy = (
            f"import polars as pl; frame = pl.read_csv({{!r}}); "
            f"frame.with_columns(fit=frame['y'] / 3, se=frame['x'] / 7).write_csv({out!r})"
        )
        whole, idle, peer, peer_idle, warm = race(
            process("-m", "batten", "smooth", large, "--plain", "-o", out),
            start_up,
            process("-c", copy.format(large)),
            process("-c", copy.format(small)),
            partial(exec, copy.format(large), {}),
        )
        job = "batten smooth --plain, 1e6 rows, less start-up"
        yield Row(job, whole - idle, "Polars reads and writes, the same", peer - peer_idle, 1 / 3)
        yield Row(job, whole - idle, "Polars in a warm process", warm)


def cluster():
    """`smooth` from Zarr to Zarr, on a local Dask cluster of two processes. Each chunk has 2,500
    series of 200 rows. The memory is the most that a worker ever had.
    """
    yield "| series | cube | time | memory of a worker |\n" + "| --- " * 4 + "|"
    x = np.linspace(0, 1, 200)
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as workers,
        Client(workers) as client,
    ):
        for rows in 100, 400, 4000:
            noise = dask.array.random.default_rng(0).normal(
                0, 0.3, (rows, 50, 200), chunks=(50, 50, 200)
            )
            cube = xr.Dataset({"v": (("a", "b", "t"), wave(x) + noise)}, {"t": x})
            cube.to_zarr(f"{folder}/in", mode="w", consolidated=False)
            lazy = batten.xarray.smooth(xr.open_zarr(f"{folder}/in", consolidated=False).v, "t")
            start = time.perf_counter()
            lazy.to_zarr(f"{folder}/out", mode="w", consolidated=False)
            seconds = time.perf_counter() - start
            peak = max(client.run(peak_memory).values())
            sizes = f"{rows * 50:,} | {cube.v.nbytes / 1e6:.0f} MB"
            yield f"| {sizes} | {show(seconds)} | {peak / 1e6:.0f} MB |"


def peak_memory():
    """In bytes, on Linux."""
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def simulation():
    """The theory's simulation."""
    yield Row(
        "1,000 replicates, five criteria",
        race(lambda: theory.simulate(theory.kou_efron()))[0],
        "the limit",
        1.0,
        1,
    )


SECTIONS = [
    headline,
    given_lam,
    other_models,
    many_series,
    choosing,
    adaptive,
    seasons,
    beyond_the_mean,
    real_noise,
    ten_million,
    whole_commands,
    cluster,
    simulation,
    landmarks,
    every_feature,
]
