"""Shapes, bounds and pins."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from conftest import CASES
from dense import ar1_covariance, ar1_noise, constrained_spline, rms
from numpy.testing import assert_allclose
from scipy.special import expit

import batten
import batten.xarray
from batten.sklearn import SplineRegressor

RNG = np.random.default_rng(0)
X = (np.arange(24) + RNG.uniform(0, 0.7, 24)) / 24
Y = expit(25 * (X - 0.5)) + RNG.normal(0, 0.08, 24)
FINE = np.linspace(X[0], X[-1], 4001)
PROGRAMMES = {
    "increasing": ({"constraint": "increasing"}, [(1, 1, 0)]),
    "decreasing": ({"constraint": "decreasing"}, [(1, -1, 0)]),
    "convex": ({"constraint": "convex"}, [(2, 1, 0)]),
    "both": ({"constraint": ["increasing", "concave"]}, [(1, 1, 0), (2, -1, 0)]),
    "bounds": ({"bounds": (0.02, 0.95)}, [(0, 1, 0.02), (0, -1, 0.95)]),
    "pins": ({"pins": [(-0.1, 0, 0), (0.5, 0.6, 0), (0.8, 0, 1)]}, []),
    "all": (
        {"constraint": "increasing", "bounds": (0, 1), "pins": [(0, 0, 0)]},
        [(1, 1, 0), (0, -1, 1)],
    ),
}


@pytest.mark.parametrize(("order", "lam"), [(2, 1e-4), (3, 1e-7)])
@pytest.mark.parametrize("name", PROGRAMMES)
def test_the_curve_is_that_of_a_dense_programme(name, order, lam):
    options, limits = PROGRAMMES[name]
    fit = batten.spline(X, Y, lam=lam, order=order, **options)
    expected = constrained_spline(X, Y, lam, limits, options.get("pins", ()), order)
    assert np.abs(fit(FINE) - expected(FINE)).max() < 1e-3
    for derivative, sign, bound in limits:
        assert (sign * (fit(FINE, derivative) - bound)).min() > -1e-9
    for x, value, derivative in options.get("pins", ()):
        assert fit(float(x), derivative) == pytest.approx(value, abs=1e-9)
        assert fit.se(float(x), derivative) < 1e-4 * fit.se(0.3, derivative)


def test_with_weights_correlation_or_a_period():
    weights, rising = 1 + 3 * X, [(1, 1, 0)]
    fit = batten.spline(X, Y, lam=1e-4, weights=weights, constraint="increasing")
    expected = constrained_spline(X, Y, 1e-4, rising, noise=np.diag(1 / weights))
    assert np.abs(fit(FINE) - expected(FINE)).max() < 1e-3
    fit = batten.spline(X, Y, lam=1e-4, noise="ar1", phi=0.5, constraint="increasing")
    expected = constrained_spline(X, Y, 1e-4, rising, noise=ar1_covariance(X, 0.5))
    assert np.abs(fit(FINE) - expected(FINE)).max() < 1e-3
    fit = batten.spline(X, Y, lam=1e-4, period=1.2, bounds=(0.05, None), pins=(1.1, 0.5))
    expected = constrained_spline(X, Y, 1e-4, [(0, 1, 0.05)], [(1.1, 0.5, 0)], period=1.2)
    assert np.abs(fit(3 * FINE) - expected(3 * FINE)).max() < 1e-3


@pytest.mark.parametrize("options", [{}, {"noise": "ar1", "phi": 0.4}, {"order": 3}])
def test_limits_that_do_not_bind_change_nothing(options):
    free, bounded = (batten.spline(X, Y, df=7, bounds=own, **options) for own in (None, (-9, 9)))
    assert_allclose(bounded(FINE), free(FINE), atol=1e-7)
    assert_allclose(bounded.se(FINE), free.se(FINE))
    assert_allclose(bounded.leverage, free.leverage, rtol=1e-5)
    assert bounded.df == pytest.approx(7)


def test_df_and_leverage_are_the_fits_response_to_y():
    fit = batten.spline(X, Y, lam=1e-4, constraint="increasing")
    moved = batten.spline(X, Y[:, None] + 1e-5 * np.eye(24), lam=1e-4, constraint="increasing")
    assert_allclose(fit.leverage, (np.diag(moved.fitted) - fit.fitted) / 1e-5, atol=0.03)
    assert fit.df == pytest.approx(fit.leverage.sum(), rel=1e-4)
    assert fit.df < batten.spline(X, Y, lam=1e-4).df - 1


@pytest.mark.parametrize("lam", [0, np.inf, None])
@pytest.mark.parametrize("order", [1, 2, 3, 5])
@pytest.mark.parametrize("design", ["even", "logarithmic", "tied"])
def test_it_holds_at_every_order_and_limit(design, order, lam, rng):
    x = {"even": X, "logarithmic": np.logspace(-6, 0, 24), "tied": np.round(X, 1)}[design]
    y = np.c_[Y, -Y, 0 * Y, 1e9 + Y, rng.standard_normal(24)]
    fit = batten.spline(x, y, order=order, lam=lam, constraint="increasing")
    values = fit(np.union1d(x, fit.grid(500)))
    assert (np.diff(values, axis=0).min(0) >= -1e-13 * np.maximum(np.abs(y).max(0), 1)).all()
    assert_allclose(values[:, 1], -Y.mean(), atol=1e-4)


@pytest.mark.parametrize("model", [batten.spline, batten.smooth])
def test_it_pays_and_the_band_covers(model, rng):
    x = np.linspace(0, 1, 150)
    truth = expit(30 * (x - 0.4))[:, None]
    y = truth + 0.1 * rng.standard_normal((150, 30))
    fit = model(x, y, constraint="increasing")
    assert rms(fit.fitted - truth) < rms(model(x, y).fitted - truth)
    lower, upper = fit.interval()
    assert ((lower < truth) & (truth < upper)).mean() > 0.9
    assert fit.interval(derivative=1)[0].min() >= -1e-9
    assert np.diff(fit[0].sample(x, 20, seed=0)).min() >= -1e-12
    assert_allclose(fit[3].fitted, model(x, y[:, 3], constraint="increasing").fitted, atol=1e-7)
    assert_allclose(fit[3].fitted, batten.spline(x, y[:, 3], **fit.model[3]).fitted, atol=1e-7)


@pytest.mark.parametrize("options", [{"constraint": "increasing"}, {"bounds": (-9, None)}])
def test_a_step_stays_sharp(options, rng):
    x = np.arange(200.0)
    y = (x > 100)[:, None] + rng.normal(0, 0.05, (200, 5))
    assert np.abs(batten.smooth(x, y, **options).fitted - (x > 100)[:, None]).max() < 0.1


def test_between_rows_a_monotone_band_is_within_theirs():
    x, y = (
        [0.02, 0.06, 0.11, 0.22, 0.56, 1.1] * 2,
        [76, 97, 123, 159, 191, 207, 47, 107, 139, 152, 201, 200],
    )
    fit = batten.spline(x, y, constraint=["increasing", "concave"], pins=(0, 0))
    lower, upper = fit.interval([0.56, 0.85, 1.1])
    assert (lower[1], upper[1]) == (lower[0], upper[2])


def test_a_pin_far_from_a_line_bends_it(rng):
    x = np.linspace(1, 5, 60)
    fit = batten.spline(x, 3 + x + rng.normal(0, 0.1, 60), pins=[(0, 0)])
    assert rms(fit(x) - 3 - x) < 0.07
    assert fit(0.0) == pytest.approx(0, abs=1e-9)


def test_a_pinned_interpolant_has_no_more_df_than_places(rng):
    x = rng.permutation(np.arange(44) // 2).astype(float)
    fit = batten.spline(x, 5.0 * (x == 21), link="log", pins=[(44, 0.5)])
    assert 0 <= fit.df <= 22


def test_with_terms_it_is_the_trend_that_obeys(rng):
    x = np.arange(200.0)
    z = rng.standard_normal(200)
    trend = np.minimum(x, 120) / 60 - 1.0 * (x >= 50)
    y = trend + np.sin(x * np.pi / 6) + 0.5 * z + rng.normal(0, 0.2, 200)
    fit = batten.spline(x, y, season=12, covariates=z, jumps=50, kinks=120, constraint="increasing")
    assert fit.trend(np.linspace(0, 199, 3000), 1).min() > -1e-10
    assert rms(fit.trend(x) - trend) < 0.07
    assert_allclose(fit.fitted, fit(x, covariates=z), atol=1e-9)


def test_through_a_link(rng):
    x = np.linspace(0, 1, 120)
    y = rng.binomial(10, 0.1 + 0.7 * expit(20 * (x - 0.5)))
    options = {"constraint": "increasing", "bounds": (0.1, 0.75), "pins": (0.5, 0.4)}
    fit = batten.spline(x, y, family="binomial", trials=10, **options)
    values, (lower, upper) = fit(FINE), fit.interval(FINE)
    assert np.diff(values).min() > -1e-14
    assert 0.1 - 1e-12 < lower.min() < upper.max() < 0.75 + 1e-12
    assert fit(0.5) == pytest.approx(0.4)


def test_no_child_shrinks(data, run):
    options = "-x", "age", "-y", "height", "--by", "child", "--grid", 400, "--derivative", 1
    path = data / "growth.csv"
    assert run("smooth", path, *options, "--plain").table["d1"].min() < -0.1
    assert run("smooth", path, *options, "--constraint", "increasing").table["d1"].min() >= 0


@pytest.mark.parametrize("model", [batten.spline, batten.smooth])
def test_the_rising_curve(model):
    x, y = pd.read_csv(CASES / "rising_curve.csv").to_numpy().T
    fit, fine = model(x, y, constraint="increasing"), np.linspace(0, 29, 1000)
    assert np.diff(fit(fine)).min() > -1e-12
    assert np.abs(fit(fine) - 100 * expit(2 * (fine - 15))).max() < 5
    assert np.diff(fit.interval(fine), axis=0).max() < 30
    assert fit.remarks == []


def test_rows_that_contradict_it_are_remarked_on():
    assert "Check constraint" in batten.spline(X, Y, constraint="decreasing").remarks[0]
    assert "increasing, at most 1" in str(
        batten.spline(X, Y, constraint="increasing", bounds=(None, 1))
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"constraint": "monotone"}, "one of 'increasing'"),
        ({"constraint": ["convex", "concave"]}, "both convex and concave"),
        ({"bounds": (1, 0)}, "leave no room"),
        ({"bounds": 0}, r"\(lower, upper\)"),
        ({"pins": [0, 1, 2, 3]}, r"\(x, value\)"),
        ({"pins": [(0, np.nan)]}, "A pin's value"),
        ({"pins": [(0, 0), (0, 1)]}, "0 at 0 and 1 at 0 contradict each other"),
        ({"pins": [(0, -1)], "bounds": (0, None)}, "-1 at 0 contradicts bounds"),
        ({"pins": [(0, 1), (1, 0)], "constraint": "increasing"}, "contradict constraint"),
        ({"pins": [(0, -1, 1)], "constraint": "increasing"}, "contradicts constraint"),
        ({"pins": [(0, 0), (0.5, 1), (1, 1)], "constraint": "convex"}, "No smooth curve meets"),
        ({"pins": [(0.5, 0), (0.5, 1, 1)], "bounds": (0, 9)}, "No smooth curve meets"),
        ({"pins": [(0, 0, 2)]}, "order=3"),
        ({"pins": np.ones((1001, 2))}, "limited to 1,000"),
        ({"constraint": "increasing", "period": 2}, "could only be flat"),
        ({"constraint": "convex", "link": "log"}, "Drop convex or concave"),
        ({"pins": [(0, 0)], "link": "log"}, "strictly between"),
    ],
)
def test_what_cannot_be_is_refused(options, message):
    with pytest.raises(batten.InputError, match=message):
        batten.spline(X, Y, **options)


def test_every_interface(smooth):
    options = {"constraint": "increasing", "bounds": (-0.01, None), "pins": [(0, 0), (1, 0, 1)]}
    expected = batten.spline(X, Y, **options).fitted
    flags = "--constraint increasing --bounds -0.01 none --pin 0 0 --pin-derivative 1 0 1 --plain"
    done = smooth(pd.DataFrame({"x": X, "y": Y}).to_csv(index=False), *flags.split())
    assert_allclose(done.table["fit"], expected, atol=1e-9)
    array = xr.DataArray([Y, Y], {"x": X}, ("z", "x")).chunk(z=1)
    assert_allclose(batten.xarray.smooth(array, "x", model="spline", **options).fit[1], expected)
    assert_allclose(SplineRegressor(**options).fit(X, Y).predict(X), expected)
    with pytest.raises(batten.InputError, match="not a P-spline"):
        batten.pspline(X, Y, **options)


def test_pins_on_dates(smooth, rng):
    days = pd.date_range("2026-01-01", periods=40)
    y = np.arange(40) + ar1_noise(rng, 0.1, (40,))
    assert batten.smooth(days, y, pins=[("2026-01-01", 0)]).fitted[0] == pytest.approx(0, abs=1e-9)
    done = smooth(pd.DataFrame({"day": days, "y": y}).to_csv(index=False), "--pin", "2026-01-01", 0)
    assert done.table["fit"][0] == pytest.approx(0, abs=1e-9)
