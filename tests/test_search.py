"""The criteria and the search for their global minimum."""

import numpy as np
import pytest
from dense import cubic_spectrum, textbook_scores
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import batten

NAMES = ["auto", "gcv", "robust-gcv", "modified-gcv", "reml", "aicc", "loocv", "cp", "robust-cp"]


def criterion_of(name, sigma):
    known = {"cp": batten.Cp, "robust-cp": batten.RobustCp, "ee": batten.ExtendedExponential}
    return known[name](sigma) if name in known else name


def shortfall(name, x, y, sigma, spectrum):
    """How far the score of batten's choice is above the least of a dense scan."""
    d, vectors = spectrum
    low, high = 1e-7 / d.max(), 1e7 / d.min()
    chosen = np.clip(batten.spline(x, y, criterion=criterion_of(name, sigma)).lam, low, high)
    scores = textbook_scores(
        name,
        d,
        vectors,
        y,
        np.r_[chosen, np.exp(np.arange(np.log(low), np.log(high), 0.04))],
        sigma,
    )
    return scores[0] / scores[1:].min() - 1


@pytest.mark.parametrize("block", range(10))
def test_global_minimum_in_a_thousand_small_random_designs(block):
    for seed in range(100 * block, 100 * block + 100):
        rng = np.random.default_rng(seed)
        x, sigma = np.sort(rng.random(rng.integers(6, 60))), 10 ** rng.uniform(-2, 0.3)
        y = np.sin(rng.uniform(1, 25) * x) + sigma * rng.standard_normal(len(x))
        spectrum = cubic_spectrum(x)
        for name in NAMES:
            assert shortfall(name, x, y, sigma, spectrum) < 1e-6, (seed, name)


@pytest.mark.parametrize("name", [*NAMES, "ee"])
def test_global_minimum_with_a_thousand_points_and_two_scales(name, rng):
    x = np.sort(rng.random(300 if name == "ee" else 1000))
    y = np.sin(5 * x) + 0.12 * np.sin(300 * x) + 0.3 * rng.standard_normal(len(x))
    assert shortfall(name, x, y, 0.3, cubic_spectrum(x)) < 1e-6


@pytest.mark.parametrize("fast", [0, 0.03, 0.1, 1])
@pytest.mark.parametrize("design", ["even", "random", "clustered"])
@pytest.mark.parametrize("phi", [0, 0.7])
def test_binned_survey_leads_to_the_exact_minimum(design, fast, phi, rng):
    x = {
        "even": np.linspace(0, 1, 20_000),
        "random": rng.random(20_000),
        "clustered": rng.random(20_000) ** 6,
    }[design]
    noise = 0.3 * lfilter([1], [1, -phi], rng.standard_normal(len(x)))
    x = np.sort(x) if phi else x
    y = np.sin(9 * x) + fast * np.sin(2000 * x) + noise
    fit = batten.spline(x, y, noise="ar1" if phi else None)
    curve = fit.selection
    assert abs(np.log(fit.lam / curve.lam[np.nanargmin(curve.score)])) <= 0.026


@pytest.mark.parametrize("name", ["auto", "gcv", "loocv"])
def test_selection_holds_the_textbook_curve(name, xy):
    x, y = xy
    selection = batten.spline(x, y, criterion=name).selection
    errors = np.abs(
        selection.score / textbook_scores(name, *cubic_spectrum(x), y, selection.lam, 1) - 1
    )
    # Rounding grows as 1 / (n - df)^2 towards interpolation.
    assert (errors < 1e-9 + 1e-10 / (60 - selection.df) ** 2).all()
    assert selection.df[0] > 59.99
    assert selection.df[-1] < 2.01


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (batten.spline, {}),
        (batten.spline, {"period": 12}),
        (batten.pspline, {"knots": np.arange(10.0)}),
    ],
)
def test_leave_one_out_equals_refits_with_ties_and_weights(model, options, rng):
    x, weights = np.repeat(np.arange(10.0), [1, 2, 3] * 3 + [1]), rng.uniform(0.2, 2, 19)
    y = np.sin(x) + rng.normal(0, 0.2, 19)
    selection = model(x, y, weights=weights, criterion="loocv", **options).selection
    middle = len(selection.lam) // 2
    refits = [
        model(x, y, weights=weights * (np.arange(19) != i), lam=selection.lam[middle], **options)
        for i in range(19)
    ]
    left_out = np.diag([refit.residuals for refit in refits])
    assert selection.score[middle] == pytest.approx(np.mean(weights * left_out**2), rel=1e-8)


def test_a_users_own_criterion_sees_the_callers_units(xy):
    class ResidualOf:
        def score(self, summary):
            return (summary.rss - 7000) ** 2

    x, y = xy
    fit = batten.spline(x, 100 * y, criterion=ResidualOf())
    assert (fit.residuals**2).sum() == pytest.approx(7000, rel=1e-6)


def test_a_criterion_of_the_wrong_shape_is_explained(xy):
    class Total:
        def score(self, summary):
            return summary.rss.sum()

    with pytest.raises(batten.InputError, match=r"shape of summary\.rss"):
        batten.spline(*xy, criterion=Total())


def test_bagging_is_seeded_and_rescales_the_mean_bandwidth(xy):
    x, y = xy
    first, again, other = (
        batten.spline(x, y, criterion=batten.BaggedCV(seed=seed)).lam for seed in (1, 1, 2)
    )
    assert first == again != other
    halves = np.random.default_rng(1).permuted(np.tile(np.arange(60) < 30, (20, 1)), axis=1)
    lams = np.array([batten.spline(x[half], y[half], criterion="loocv").lam for half in halves])
    assert first == pytest.approx(np.mean(lams**0.25) ** 4 * 2**0.2, rel=0.02)


@pytest.mark.parametrize(
    ("file", "order", "expected"),
    [
        ("mcycle", 2, (12.25, 11.10, 13.92, 11.35)),
        ("Pezzack", 2, (52.6, 44.6, 87.0, 45.7)),
        ("Pezzack", 3, (40.8, 36.1, 45.4, 36.9)),
    ],
)
def test_known_df_on_real_data(data, file, order, expected):
    if file == "mcycle":
        x, y = np.loadtxt(data / "mcycle.csv", delimiter=",", skiprows=1, unpack=True)
    else:
        x, y = np.loadtxt(data / "Pezzack.txt", skiprows=6, usecols=(0, 2), unpack=True)
    found = [
        batten.spline(x, y, order=order, criterion=name).df
        for name in ("gcv", "robust-gcv", "reml", "auto")
    ]
    assert_allclose(found, expected, rtol=0.005)


def test_the_trend_of_co2_is_a_rival_to_its_seasons(data):
    x, y = np.loadtxt(data / "co2_mm_mlo.txt", usecols=(2, 4), unpack=True)
    fit = batten.spline(x, y)
    assert fit.df > 300
    assert any(3 < rival.df < 30 for rival in fit.selection.rivals)
