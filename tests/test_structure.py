"""A fit holds its resolved model, and options are declared once."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal

import batten
from batten import _options, cli, theory
from batten.sklearn import PSplineRegressor


def test_every_interface_has_every_option():
    declared = _options.declared(_options.PSplineOptions)
    shared = {name for name, option in declared.items() if not option.per_call}
    assert set(inspect.signature(batten.pspline).parameters) == {"x", "y", *declared}
    assert set(PSplineRegressor().get_params()) == shared
    assert shared <= {option.name for option in cli.smooth.params}
    assert all(f"\n    {name}: " in batten.pspline.__doc__ for name in declared)


def test_stability_is_about_the_fits_own_basis(rng):
    x = np.linspace(0, 1, 200)
    fit = batten.pspline(x, np.sin(6 * x) + rng.normal(0, 0.2, 200))
    assert len(theory.stability(fit).problem.eigenvalues) == fit.segments + 3 == 43


def test_a_p_splines_basis_suits_the_fit_under_correlated_noise(rng):
    x = np.linspace(0, 1, 600)
    y = np.sin(7 * x) + signal.lfilter([0.1], [1, -0.8], rng.standard_normal(600))
    assert batten.pspline(x, y, noise="ar1").segments == 40


@pytest.mark.parametrize("groups", [512, 513, 514])
def test_a_short_last_group_fails_alone(groups, rng):
    by = np.repeat(np.arange(groups), [20] * (groups - 1) + [4])
    with pytest.warns(batten.SeriesWarning):
        fit = batten.spline(rng.random(len(by)), rng.random(len(by)), by=by, df=6)
    assert list(fit.failures) == [groups - 1]


def test_ridge_counts_only_equal_rows_as_repeats(rng):
    X = np.c_[1e12 * rng.integers(0, 2, 300), 1e-6 * rng.standard_normal((300, 3))]
    y = rng.integers(0, 2, 300)
    fit, twice = batten.ridge(X, y), batten.ridge(np.r_[X, X], np.r_[y, y])
    assert (fit.n, fit._posterior.witnesses) == (300, None)
    assert twice._posterior.witnesses == pytest.approx(300)


def test_standardised_ridge_is_ridge_on_scaled_columns(rng):
    X, y = rng.random((40, 3)) * [1, 1e4, 1e-4], rng.random(40)
    fit = batten.ridge(X, y, standardise=True, lam=3)
    assert_allclose(fit.coef, batten.ridge(X / X.std(0), y, lam=3).coef / X.std(0))


@pytest.mark.parametrize("options", [{}, {"noise": "ar1"}])
def test_names_of_criteria_have_no_case(options, xy, rng):
    expected = batten.spline(*xy, **options).fitted
    assert_array_equal(batten.spline(*xy, criterion="Auto", **options).fitted, expected)
    X = rng.random((60, 9))
    assert batten.ridge(X, xy[1], criterion="AUTO").lam == batten.ridge(X, xy[1]).lam


@pytest.mark.parametrize("model", [batten.spline, batten.pspline])
def test_a_shared_df_or_cutoff_gives_one_lam(model, rng):
    by = np.repeat(np.arange(3), [10, 30, 90])
    x, y = rng.random((2, 130))
    fit = model(x, y, by=by, df=6, shared=True)
    assert (np.ptp(fit.lam), np.mean(fit.df)) == (0, pytest.approx(6))
    fit = model(x, y, by=by, cutoff_period=0.3, shared=True)
    assert (np.ptp(fit.lam), np.prod(fit.cutoff_period)) == (0, pytest.approx(0.3**3))


def test_a_period_far_longer_than_the_data_is_remarked_on(xy, smooth):
    x, y = xy
    fit = batten.spline(5 * x, y, period=360)
    assert "pass wrap=360" in fit.remarks[0]
    assert fit.remarks[0] in str(fit)
    assert batten.spline(5 * x, y, period=6).remarks == []
    assert "but --period 360 makes" in smooth("x,y\n1,1\n2,3\n3,2\n4,9\n", "--period", 360).err
