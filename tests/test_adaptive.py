"""Smoothness that varies along x."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from dense import ar1_noise, rms
from numpy.testing import assert_allclose

import batten
import batten.xarray
from batten.sklearn import SplineRegressor

X = np.linspace(0, 1, 400)


def peak(x):
    return np.sin(2 * np.pi * x) + 3 * np.exp(-(((x - 0.6) / 0.015) ** 2))


def gain(x, y, truth, **options):
    """The adaptive fit's RMS error over the plain one's."""
    plain, adaptive = (batten.spline(x, y, adaptive=own, **options) for own in (False, True))
    return rms(adaptive.fitted - truth) / rms(plain.fitted - truth)


@pytest.mark.parametrize("order", [1, 2, 3, 4])
@pytest.mark.parametrize("design", ["even", "random", "tied", "weighted", "cycles"])
def test_a_narrow_peak_gains_on_any_design(design, order, rng):
    x = {"random": rng.random(400), "tied": X[::2].repeat(2), "cycles": 3 * rng.random(400)}
    x, options = x.get(design, X), {"order": order, "period": 1 if design == "cycles" else None}
    weights = rng.uniform(0.2, 5, 400) if design == "weighted" else np.ones(400)
    truth = peak(x % 1)[:, None]
    y = truth + rng.normal(0, 0.1, (400, 10)) / np.sqrt(weights)[:, None]
    assert gain(x, y, truth, weights=weights, **options) < 0.8


@pytest.mark.parametrize("noise", ["correlated", "spiky", "uneven"])
def test_it_gains_beside_each_noise_option(noise, rng):
    truth, white = peak(X)[:, None], rng.normal(0, 0.1, (400, 20))
    errors, options = {
        "correlated": (0.1 * ar1_noise(rng, 0.6, white.shape), {"noise": "ar1"}),
        "spiky": (white + 2 * (rng.random(white.shape) < 0.02), {"outliers": True}),
        "uneven": (white * 3 ** (2 * X[:, None] - 1), {"varying_noise": True}),
    }[noise]
    assert gain(X, truth + errors, truth, **options) < 0.9


@pytest.mark.parametrize("n", [30, 400, 5000])
@pytest.mark.parametrize("waves", [0.5, 3])
def test_smooth_curves_lose_little(n, waves, rng):
    x = np.linspace(0, 1, n)
    truth = np.sin(2 * np.pi * waves * x)[:, None]
    assert gain(x, truth + rng.normal(0, 0.2, (n, 40)), truth) ** 2 < 1.05


def test_a_long_series_finds_a_jump_to_the_row(rng):
    x = np.arange(50_000.0)
    truth = np.sin(x / 9000) + 2.0 * (x > 31_234)
    fit = batten.spline(x, truth + rng.normal(0, 0.1, len(x)), adaptive=True)
    assert np.count_nonzero(np.abs(fit.fitted - truth) > 0.5) <= 2
    assert fit.local_period(31_234) < fit.local_period(10_000) / 100


def test_the_acceleration_of_an_impact(data):
    t, angle, measured = np.loadtxt(data / "dowling.csv", delimiter=",", skiprows=1).T[:3]
    assert rms(batten.spline(t, angle, order=3, adaptive=True)(t, 2) - measured) < 16


def test_the_acceleration_of_a_smooth_movement(data):
    t, _, angle, measured = np.loadtxt(data / "Pezzack.txt", skiprows=6).T[:4]
    assert rms(batten.spline(t, angle, order=3, adaptive=True)(t, 2) - measured) < 4.4


@pytest.mark.parametrize("derivative", [0, 1])
def test_bands_cover_a_saturating_curve(derivative, rng):
    truth = np.array([X / (0.12 + X), 0.12 / (0.12 + X) ** 2])[..., None]
    fit = batten.spline(X, truth[0] + rng.normal(0, 0.03, (400, 200)), adaptive=True)
    for simultaneous, least in (False, 0.92), (True, 0.85):
        lower, upper = fit.interval(None, derivative, simultaneous=simultaneous)
        inside = (lower <= truth[derivative]) & (truth[derivative] <= upper)
        assert (inside.all(0) if simultaneous else inside).mean() > least


def test_units_and_the_order_of_rows_do_not_matter(rng):
    y, order = peak(X) + rng.normal(0, 0.1, 400), rng.permutation(400)
    fit = batten.spline(X, y, adaptive=True)
    other = batten.spline(1e9 + 1e6 * X[order], 1e-20 * (y[order] + 5), adaptive=True)
    assert_allclose(1e20 * other.fitted - 5, fit.fitted[order], atol=1e-6)
    assert_allclose(other.local_period(), 1e6 * fit.local_period()[order], rtol=1e-5)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n", [2, 5, 9, 60, 5000])
@pytest.mark.parametrize("order", [1, 2, 6])
@pytest.mark.parametrize(
    "curve", [np.zeros_like, lambda x: 3 * x, np.exp, lambda x: 1.0 * (x > 0.5)]
)
def test_data_with_no_noise_give_a_finite_fit(curve, order, n):
    x = np.linspace(0, 1, max(n, order))
    fit = batten.spline(x, curve(x), order=order, adaptive=True)
    assert np.median(np.abs(fit.fitted - curve(x))) < 0.3
    assert np.isfinite(fit.fitted).all()
    assert (fit.local_period() >= 0).all()


def test_every_interface_gives_the_same_fit(run, rng, tmp_path):
    y = peak(X)[:, None] + rng.normal(0, 0.1, (400, 2))
    fit, source = batten.spline(X, y[:, 0], adaptive=True), tmp_path / "a.csv"
    pd.DataFrame({"x": X, "y": y[:, 0]}).to_csv(source, index=False)
    table = run("smooth", source, "--adaptive", "--diagnostics", tmp_path / "a.png").table
    array = xr.DataArray(y, {"x": X}, ("x", "series"))
    for fitted in (
        batten.spline(X, y, adaptive=True).fitted[:, 0],
        table["fit"],
        SplineRegressor(adaptive=True).fit(X, y[:, 0]).predict(X),
        batten.xarray.smooth(array, "x", adaptive=True)["fit"].isel(series=0),
    ):
        assert_allclose(fitted, fit.fitted, atol=1e-5)
    assert_allclose(table["local_period"], fit.local_period(), rtol=1e-5)
    assert_allclose(fit.plot_diagnostics().axes[-1].lines[0].get_ydata(), fit.local_period())
