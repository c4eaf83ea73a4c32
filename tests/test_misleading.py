"""Data on which a smoother is easily wrong in silence."""

import numpy as np
import polars as pl
import pytest
from conftest import CASES
from dense import ar1_noise, rms
from numpy.testing import assert_allclose, assert_array_equal

import batten


def coverage(fit, truth, **options):
    lower, upper = fit.interval(**options)
    return (lower <= truth) & (truth <= upper)


@pytest.mark.parametrize("adaptive", [False, True])
def test_varying_noise_keeps_a_peak_of_sparse_counts(adaptive, rng):
    x = np.arange(400.0)
    y = rng.poisson(0.02 + 8 * np.exp(-(((x - 200) / 12) ** 2) / 2))
    fit = batten.spline(x, y, varying_noise=True, adaptive=adaptive)
    lower, upper = fit.interval(200.0)
    assert fit(200.0) == pytest.approx(8, rel=0.2)
    assert lower < 8.02 < upper


@pytest.mark.parametrize("adaptive", [False, True])
def test_varying_noise_keeps_a_peak_whose_noise_is_in_proportion(adaptive, rng):
    x = np.arange(200.0)
    mean = 5 + 1000 * np.exp(-(((x[:, None] - 100) / 25) ** 2))
    y = mean * (1 + 0.3 * rng.standard_normal((200, 60)))
    fit = batten.spline(x, y, varying_noise=True, adaptive=adaptive)
    assert fit(100.0).mean() == pytest.approx(1005, rel=0.05)
    assert coverage(fit, mean)[100].mean() > 0.85


@pytest.mark.parametrize("kind", ["cycles", "random walk", "drifting slope"])
def test_ar1_bands_stay_within_the_spread_of_persistent_data(kind, rng):
    x, shocks = np.arange(200.0), rng.standard_normal((200, 30))
    y = {
        "cycles": np.sin(x[:, None] / 1.75) * (8 + shocks.cumsum(0) / 4) + shocks,
        "random walk": shocks.cumsum(0),
        "drifting slope": shocks.cumsum(0).cumsum(0),
    }[kind]
    lower, upper = batten.spline(x, y, noise="ar1").interval()
    assert ((upper - lower).max(0) < np.ptp(y, axis=0)).all()


def test_phi_is_learnt_at_the_smoothness_that_was_given(data):
    x, y = np.loadtxt(data / "co2_mm_mlo.txt", usecols=(2, 3), unpack=True)
    fit = batten.spline(x[y > 0], y[y > 0], noise="ar1", cutoff_period=10)
    assert fit.phi == pytest.approx(0.83, abs=0.03)
    assert fit.cutoff_period == pytest.approx(10)


@pytest.mark.parametrize(("phi", "nugget"), [(0, 0), (0.4, 0), (0.8, 0), (0.4, 0.5), (0.8, 0.3)])
def test_bands_cover_under_correlated_noise(phi, nugget, rng):
    x, shape = np.linspace(0, 1, 200), (200, 300)
    truth = np.sin(8 * x)[:, None]
    noise = (1 - nugget) ** 0.5 * ar1_noise(rng, phi, shape) + nugget**0.5 * rng.normal(size=shape)
    assert coverage(batten.spline(x, truth + 0.3 * noise, noise="ar1"), truth).mean() > 0.9


@pytest.mark.parametrize("cycles", [1, 2.5, 10])
def test_periodic_bands_cover_under_correlated_noise(cycles, rng):
    x = np.arange(400) * cycles / 400
    truth = np.sin(2 * np.pi * x)[:, None]
    y = truth + 0.3 * ar1_noise(rng, 0.7, (400, 100))
    fit, plain = batten.spline(x, y, noise="ar1", period=1), batten.spline(x, y, period=1)
    assert np.median(fit.phi) == pytest.approx(0.7, abs=0.1)
    assert coverage(fit, truth).mean() > 0.9
    assert rms(fit.fitted - truth) < (1 if cycles < 10 else 1.1) * rms(plain.fitted - truth)


@pytest.mark.parametrize("within", [0, 1e-9, 1e-3])
def test_bursts_that_share_an_error_have_honest_bands(within, rng):
    x = np.repeat(np.arange(200.0), 10) + within * np.tile(np.arange(10), 200)
    truth = np.sin(x / 25)[:, None]
    y = truth + rng.normal(0, 0.3, (200, 20)).repeat(10, 0) + rng.normal(0, 0.03, (2000, 20))
    fit = batten.spline(x, y, noise="ar1")
    assert coverage(fit, truth).mean() > 0.9
    assert np.median(fit.df) < 15


def test_spikes_are_found_in_persistent_noise(rng):
    x, shock = np.arange(500.0), (1 - 0.95**2) ** 0.5
    spiked = rng.random((500, 20)) < 0.02
    y = np.sin(x / 80)[:, None] + ar1_noise(rng, 0.95, spiked.shape) + 7.5 * shock * spiked
    found = batten.spline(x, y, noise="ar1", outliers=True).outliers
    assert found[spiked].mean() > 0.9
    assert found[~spiked].mean() < 0.002


@pytest.mark.parametrize("noise", [None, "ar1"])
def test_spikes_among_ties_are_found_in_any_order(noise, rng):
    x = np.repeat(np.arange(100.0), 3)
    spiked, order = rng.random(300) < 0.04, rng.permutation(300)
    y = np.sin(x / 15) + rng.normal(0, 0.1, 300) + 4 * spiked
    options = {"outliers": True} | ({"noise": noise} if noise else {})
    fit, shuffled = batten.spline(x, y, **options), batten.spline(x[order], y[order], **options)
    assert_array_equal(fit.outliers, spiked)
    assert_array_equal(shuffled.outliers, spiked[order])
    assert_allclose(shuffled.fitted, fit.fitted[order], atol=1e-8)


def test_the_rarer_of_two_readings_is_no_outlier(rng):
    y = 20.0 + (rng.random(200) < 0.2)
    fit = batten.spline(np.arange(200), y, outliers=True)
    assert not fit.outliers.any()
    assert fit.fitted.mean() == pytest.approx(y.mean())


def test_outliers_do_no_harm_to_a_marker_that_its_weights_already_doubt():
    table = pl.read_csv(CASES / "lost_marker.csv")
    fit = batten.spline("frame", "x", weights="likelihood", data=table, outliers=True)
    assert fit(44.0) == pytest.approx(250, abs=25)


@pytest.mark.parametrize("kind", ["first row lost", "steep"])
def test_a_fit_that_interpolates_noisy_data_has_an_honest_band(kind, rng):
    x = np.arange(100.0)
    truth = {"first row lost": np.where(x, 20 + np.sin(x / 10), 0), "steep": 1 / (x / 99 + 0.05)}
    fit = batten.spline(x, truth[kind][:, None] + rng.normal(0, 0.05, (100, 50)))
    assert fit.sigma.min() > 0.02
    assert coverage(fit, truth[kind][:, None]).mean() > 0.9


@pytest.mark.parametrize("criterion", ["auto", "gcv", "reml"])
@pytest.mark.parametrize("n", range(4, 9))
def test_bands_cover_with_a_handful_of_points(n, criterion, rng):
    x = np.linspace(0, 1, n)
    truth = np.sin(5 * x)[:, None]
    fit = batten.spline(x, truth + rng.normal(0, 0.1, (n, 300)), criterion=criterion)
    assert coverage(fit, truth).mean() > 0.92
    assert fit.se().min() > 1e-3


def test_a_handful_of_points_that_bend_is_no_straight_line():
    assert batten.spline(np.arange(8), [106, 101, 90, 78, 30, 0, 6, -14]).df > 4
    yields = pl.read_csv(CASES / "ten_yields.csv")
    assert batten.spline("years", "yield", data=yields, adaptive=True)(0.25) < 5.15


@pytest.mark.parametrize("options", [{}, {"adaptive": True}, {"varying_noise": True}])
def test_rounded_readings_have_at_least_the_noise_of_rounding(options):
    x = np.arange(600.0)
    fit = batten.spline(x, np.round(20 + x / 100, 1), **options)
    assert fit.noise().min() > 0.95 * 0.1 / 12**0.5


def test_varying_noise_bridges_a_burst(rng):
    x = np.linspace(0, 1, 300)
    truth = np.sin(8 * x)[:, None]
    y = truth + np.where(np.abs(x - 0.4) < 0.1, 1, 0.05)[:, None] * rng.normal(size=(300, 30))
    on, off = (batten.spline(x, y, varying_noise=own).fitted for own in (True, False))
    assert rms(on - truth) < 0.8 * rms(off - truth)


def test_a_fill_value_has_no_say_in_the_noise(xy):
    x, y = xy[0], np.where(np.arange(60) == 20, 9.97e36, xy[1])
    fit = batten.spline(x, y, outliers=True, varying_noise=True)
    assert rms(fit.fitted - np.sin(6 * x)) < 0.06


def test_ar1_does_not_take_an_adaptive_fits_detail_for_noise(rng):
    x = np.linspace(0, 1, 300)
    truth = np.exp(-(((x[:, None] - 0.5) / 0.015) ** 2))
    fit = batten.spline(x, truth + rng.normal(0, 0.05, (300, 10)), adaptive=True, noise="ar1")
    assert rms(fit.fitted - truth) < 0.02


@pytest.mark.filterwarnings("ignore::batten.SeriesWarning")
def test_ar1_bands_beside_an_empty_series(xy):
    lower, _ = batten.spline(xy[0], np.c_[xy[1], xy[1] * np.nan], noise="ar1").interval()
    assert_array_equal(np.isnan(lower).mean(0), [0, 1])
