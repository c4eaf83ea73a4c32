"""The spline against a 600-bit oracle, SciPy, and dense kriging."""

import numpy as np
import precise
import pytest
from dense import Kriging, gap
from numpy.testing import assert_allclose
from oracle import Exact
from scipy.interpolate import make_interp_spline, make_smoothing_spline

import batten


def hard_design(name, rng, n=80):
    half = np.sort(rng.random(n // 2))
    x = {
        "pairs 1e-13 apart": np.sort(np.r_[half, half + 1e-13]),
        "8 decades": np.logspace(-8, 0, n),
        "huge gap": np.r_[half * 1e-4, 1 + half * 1e-4],
    }.get(name.removesuffix(", weighted"), np.sort(rng.random(n)))
    weights = 10 ** rng.uniform(-6, 6, n) if name.endswith("weighted") else np.ones(n)
    return x, np.sin(9 * x) + rng.normal(0, 0.2, n), weights


DESIGNS = [
    name + how
    for name in ("random", "pairs 1e-13 apart", "8 decades", "huge gap")
    for how in ("", ", weighted")
]


@pytest.mark.parametrize("order", [1, 2, 3, 4, 5, 6])
@pytest.mark.parametrize("design", DESIGNS)
def test_curve_derivatives_df_and_leverage_match_the_oracle(design, order, rng):
    x, y, weights = hard_design(design, rng)
    points = np.r_[x[::3], (0.3 * x[:-1] + 0.7 * x[1:])[::3], -0.1, 1.1]
    for df in order + 1, order + 4, len(x) / 4:
        fit = batten.spline(x, y, order=order, weights=weights, df=df)
        exact = Exact(x, y, fit.lam, order, weights)
        assert fit.df == pytest.approx(exact.traces()[0], rel=1e-9)
        assert fit.df == pytest.approx(df, rel=1e-7)
        assert fit.sigma**2 * (len(x) - fit.df) == pytest.approx(exact.rss, rel=1e-9)
        assert gap(fit.fitted, exact.fitted) < 1e-9
        assert gap(fit.leverage[::7], [exact.leverage(i) for i in range(0, len(x), 7)]) < 1e-9
        for derivative in range(2 * order - 1):
            assert gap(fit(points, derivative), exact(points, derivative)) < 1e-9


def assert_agree(fit, exact, x, order):
    points = np.r_[x[::3], (0.3 * x[:-1] + 0.7 * x[1:])[::3]]
    assert fit.df == pytest.approx(exact.leverage.sum(), rel=1e-9)
    assert fit.sigma**2 * (len(x) - fit.df) == pytest.approx(exact.rss, rel=1e-9)
    assert gap(fit.fitted, exact.fitted) < 1e-9
    assert gap(fit.leverage, exact.leverage) < 1e-9
    for derivative in range(2 * order - 1):
        assert gap(fit(points, derivative), exact(points, derivative)) < 1e-9
    for derivative in range(order):
        variance = (fit.se(x[::9], derivative) / fit.sigma) ** 2
        assert gap(variance, exact.variance(slice(0, len(x), 9), derivative)) < 1e-9


@pytest.mark.parametrize("order", [1, 2, 3, 5])
@pytest.mark.parametrize("design", [name for name in DESIGNS if not name.startswith("pairs")])
@pytest.mark.parametrize("phi", [0.3, 0.95])
def test_ar1_matches_the_oracle(design, order, phi, rng):
    """Pairs that close count as ties under AR(1), and so are left out."""
    x, y, weights = hard_design(design, rng, 26)
    fit = batten.spline(x, y, order=order, weights=weights, df=order + 4, noise="ar1", phi=phi)
    assert_agree(fit, precise.Precise(x, y, fit.lam, order, precise.ar1(x, phi, weights)), x, order)


@pytest.mark.parametrize("order", [1, 2, 3, 5])
@pytest.mark.parametrize("design", DESIGNS)
def test_periodic_curves_match_the_oracle(design, order, rng):
    x, y, weights = hard_design(design, rng, 26)
    fit = batten.spline(x, y, order=order, weights=weights, df=order + 4, period=1.25)
    exact = precise.Precise(x, y, fit.lam, order, precise.independent(weights), 1.25)
    assert_agree(fit, exact, x, order)


@pytest.mark.parametrize("order", [1, 2, 3, 5])
@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("period", [None, 1.25])
def test_any_profile_of_stiffness_matches_the_oracle(design, order, period, rng, monkeypatch):
    x, y, weights = hard_design(design, rng, 26)
    stiffness = 10 ** rng.uniform(-5, 5, 26)
    monkeypatch.setattr(
        "batten._revisions.stiffness._learn", lambda *_: (stiffness, *np.zeros((2, 1)))
    )
    fit = batten.spline(
        x, y, order=order, weights=weights, df=order + 4, period=period, adaptive=True
    )
    exact = precise.Precise(x, y, fit.lam, order, precise.independent(weights), period, stiffness)
    assert_agree(fit, exact, x, order)
    assert gap(fit.local_period(x), fit.cutoff_period * stiffness ** (0.5 / order)) < 1e-9


def test_twenty_thousand_random_knots_match_the_oracle(rng):
    x, y, _ = hard_design("random", rng, 20_000)
    fit = batten.spline(x, y)
    assert gap(fit.fitted, Exact(x, y, fit.lam).fitted) < 1e-11


def test_lam_is_scipys(xy, rng):
    weights, points = rng.uniform(0.5, 2, 60), np.linspace(0, 1, 101)
    fit = batten.spline(*xy, weights=weights, lam=1e-3)
    peer = make_smoothing_spline(*xy, weights, lam=1e-3)
    for derivative in range(3):
        assert gap(fit(points, derivative), peer(points, derivative)) < 1e-9


@pytest.mark.parametrize("order", [1, 2, 3])
def test_standard_errors_are_wahbas_inside_and_outside_the_data(order, rng):
    x, weights = np.sort(rng.uniform(0.2, 1, 25)), rng.uniform(0.5, 2, 25)
    y, points = np.sin(6 * x) + rng.normal(0, 0.1, 25), np.r_[x[[0, 9, -1]], 0.1, 0.55, 1.3]
    fit = batten.spline(x, y, order=order, weights=weights, df=6)
    dense = Kriging(x, y, fit.lam, order, np.diag(1 / weights))
    for derivative in range(order):
        variance = np.diag(dense.posterior(points, derivative)[1])
        assert_allclose(fit.se(points, derivative), fit.sigma * np.sqrt(variance), rtol=1e-6)


@pytest.mark.parametrize("lam", [0, 1e-300])
@pytest.mark.parametrize("order", [2, 3])
def test_least_lam_interpolates_the_means_of_ties(lam, order, xy):
    x, y = xy
    fit = batten.spline(np.r_[x, x], np.r_[y + 1, y - 1], lam=lam, order=order)
    natural = [(k, 0.0) for k in range(order, 2 * order - 1)]
    points = np.linspace(0, 1, 333)
    assert (
        gap(
            fit(points), make_interp_spline(x, y, 2 * order - 1, bc_type=(natural, natural))(points)
        )
        < 1e-11
    )
    assert (fit.df, fit.sigma, fit.lam) == pytest.approx((60, np.sqrt(2), lam), abs=1e-9)


@pytest.mark.parametrize("lam", [1e14, 1e300, np.inf])
@pytest.mark.parametrize("order", [1, 2, 4, 6])
def test_greatest_lam_gives_the_polynomial(lam, order, xy):
    fit = batten.spline(*xy, lam=lam, order=order)
    points = np.linspace(-0.5, 1.5, 21)
    assert gap(fit(points), np.polynomial.Polynomial.fit(*xy, order - 1)(points)) < 1e-10
    assert fit.df == pytest.approx(order, abs=1e-10)


@pytest.mark.parametrize("model", [batten.spline, batten.pspline])
@pytest.mark.parametrize("order", [1, 2, 3])
def test_a_wave_of_the_cutoff_period_is_halved(model, order):
    x = np.linspace(0, 200, 4001)
    fit = model(
        x,
        np.sin(2 * np.pi * x / 10),
        order=order,
        cutoff_period=10,
        **({"segments": 500} if model is batten.pspline else {}),
    )
    assert fit(102.5) == pytest.approx(0.5, abs=0.01)
    assert fit.cutoff_period == pytest.approx(10)
