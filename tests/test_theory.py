"""The theory's finite-sample results, against dense algebra and simulation."""

import itertools

import numpy as np
import pytest
from dense import cubic_spectrum, gap
from numpy.testing import assert_allclose, assert_array_equal
from oracle import Exact
from scipy import integrate, stats

import batten
from batten import theory

DESIGNS = {
    "random": lambda rng: np.sort(rng.random(120)),
    "6 decades": lambda rng: np.logspace(-6, 0, 120),
    "close pairs": lambda rng: np.sort(np.add.outer(rng.random(60), [0, 1e-9]), axis=None),
}


@pytest.mark.parametrize("order", [1, 2, 3, 4])
@pytest.mark.parametrize("design", DESIGNS)
def test_spectrum_is_accurate_at_both_ends(design, order, rng):
    x, weights = DESIGNS[design](rng), rng.uniform(0.1, 10, 120)
    problem = theory.Problem(x, np.sin, order=order, weights=weights)
    d, y = problem.eigenvalues, rng.standard_normal(120)
    assert_array_equal(d[:order], 0)
    assert_allclose(problem.basis.T @ problem.basis, np.eye(120), atol=1e-12)
    for lam in 1 / d[[order, order + 1, 30, 90, -2, -1]]:
        exact = Exact(x, y, lam, order, weights)
        assert (problem.df(lam), problem.trace_of_square(lam)) == pytest.approx(
            exact.traces(), abs=1e-8
        )
        assert (
            gap(
                problem.basis @ (problem.components(y) / (1 + lam * d)) / np.sqrt(weights),
                exact.fitted,
            )
            < 1e-8
        )


def test_spectrum_of_two_thousand_points_agrees_with_the_filter(rng):
    x = rng.random(2000)
    problem, lams = theory.Problem(x, np.sin, order=4), np.geomspace(1e-40, 1, 21)
    assert_allclose(
        problem.df(lams), batten.spline(x, np.tile(x[:, None], 21), order=4, lam=lams).df, rtol=1e-9
    )


def problems(rng):
    x, weights = np.round(rng.random(40), 2), rng.uniform(0.5, 2, 40)
    X, coef = rng.standard_normal((40, 7)), rng.standard_normal(7)

    def f(x):
        return np.sin(6 * x)

    return weights, {
        "spline": (
            theory.Problem(x, f, 0.3, weights=weights),
            lambda y, **o: batten.spline(x, y, weights=weights, **o),
        ),
        "pspline": (
            theory.Problem.pspline(x, f, 0.3, segments=4, weights=weights),
            lambda y, **o: batten.pspline(x, y, segments=4, weights=weights, **o),
        ),
        "ridge": (
            theory.Problem.ridge(X, coef, 0.3, weights=weights),
            lambda y, **o: batten.ridge(X, y, weights=weights, **o),
        ),
    }


@pytest.mark.parametrize("name", ["spline", "pspline", "ridge"])
def test_risks_follow_from_the_hat_matrix_and_simulation_from_the_real_fit(name, rng):
    weights, all_problems = problems(rng)
    problem, model = all_problems[name]
    lam = problem.optimal_lam()
    hat, y = model(np.eye(40), lam=lam).fitted, problem.sample(1)[0]
    bias = weights @ (hat @ problem.truth - problem.truth) ** 2 / 40
    variance = 0.09 * weights @ hat**2 @ (1 / weights) / 40
    assert (
        problem.squared_bias(lam),
        problem.variance(lam),
        problem.robust_risk(lam, 0.3),
    ) == pytest.approx((bias, variance, 0.3 * bias + variance))
    assert problem.prediction_error(y, lam) == pytest.approx(
        weights @ (hat @ y - problem.truth) ** 2 / 40
    )
    assert problem.risk_slope(lam) * lam == pytest.approx(0, abs=1e-8)
    assert problem.inefficiency([lam, 3 * lam]) == pytest.approx(
        [1, problem.risk(3 * lam) / problem.risk(lam)]
    )
    rivals = ["auto", "gcv", batten.ExtendedExponential(0.3), batten.BaggedCV(5)]
    simulation = theory.simulate(problem, rivals, 12)
    for rival, outcome in zip(rivals, simulation.values(), strict=True):
        assert outcome.df[7] == pytest.approx(model(simulation.y[7], criterion=rival).df, rel=1e-4)
        assert (outcome.prediction_inefficiency > 1 - 1e-9).all()
    assert np.isnan(simulation["gcv"].sobolev_inefficiency).all() == (name != "spline")
    stability = theory.stability(model(y))
    assert stability.probability[0] == 0
    assert "plug-in" in repr(stability) + stability.plot().get_title()


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_sobolev_error_is_the_integral_that_it_names(order, rng):
    x = np.sort(rng.random(25))
    problem = theory.Problem(x, lambda x: np.sin(9 * x), 0.1, order)
    lam, y = problem.optimal_lam("sobolev", kappa=1e-3), problem.sample(4000)
    fit = batten.spline(x, y[0], order=order, lam=lam)

    def integrals(k):
        def squared_error(t):
            return (fit(t, k) - 9**k * np.sin(9 * t + k * np.pi / 2)) ** 2

        return np.array([integrate.quad(squared_error, a, b)[0] for a, b in itertools.pairwise(x)])

    roughness = 1e-3 * integrals(order).sum()
    assert problem.sobolev_error(y[0], lam, 1e-3) == pytest.approx(
        np.mean((fit.fitted - problem.truth) ** 2) + roughness
    )
    assert problem.sobolev_error(y[0], lam, 1e-3, continuous=True) == pytest.approx(
        np.mean(integrals(0) / np.diff(x)) + roughness
    )
    for continuous in False, True:
        errors = problem.sobolev_error(y, lam, 1e-3, continuous=continuous)
        assert abs(
            errors.mean() - problem.sobolev_risk(lam, 1e-3, continuous=continuous)
        ) < 4 * stats.sem(errors)


def test_reversal_statistic_is_the_bend_of_cp_and_its_moments_hold():
    problem = theory.craven_wahba(1)
    lam, y, d = problem.optimal_lam(), problem.sample(40_000), problem.eigenvalues[2:]
    u, step = (problem.components(y[0])[2:] / 0.1) ** 2, 1e-4 * lam
    before, here, after = (
        (b * b * u - 2 * b).sum()
        for b in (1 - 1 / (1 + at * d) for at in (lam - step, lam, lam + step))
    )
    beta = (3 * np.average(1 / (1 + lam * d), weights=d**-2.0) - 2) / lam
    bend = lam**2 * ((before - 2 * here + after) / step**2 - beta * (after - before) / (2 * step))
    assert problem.reversal_statistic(y[0], lam) == pytest.approx(bend, rel=1e-4)
    for gamma in 1, 0.6:
        values = problem.reversal_statistic(y, lam, gamma)
        moments = problem.reversal_moments(lam, gamma)
        assert moments == pytest.approx((values.mean(), values.var(), stats.skew(values)), rel=0.08)
        assert problem.reversal_probability(lam, gamma, exact=True) == pytest.approx(
            (values < 0).mean(), abs=0.008
        )
        assert_array_equal(values < 0, problem.critical_gamma(y, lam) < gamma)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_theorem_1_of_each_paper(order, rng):
    problem = theory.Problem(rng.random(30), lambda x: np.exp(3 * x) * np.sin(20 * x), 0.5, order)
    assert min(problem.reversal(lam).margin for lam in np.geomspace(1e-20, 1e3, 60)) > 0
    low, high = problem.lam_bounds
    assert (problem.risk_slope(low * np.geomspace(1e-6, 1, 20)) < 0).all()
    assert (problem.risk_slope(high * np.geomspace(1, 1e6, 20)) > 0).all()
    assert low <= problem.optimal_lam() <= high
    assert problem.risk(problem.optimal_lam()) < min(
        problem.interpolation_risk, problem.polynomial_risk
    )
    assert problem.interpolation_risk == pytest.approx(0.25)


def test_a_polynomial_is_best_left_alone_and_symmetry_removes_the_upper_bound():
    x = np.linspace(-1, 1, 21)
    assert theory.Problem(x, lambda x: 1 + 2 * x).optimal_lam() == np.inf
    assert theory.Problem(x, np.cos).lam_bounds[1] == np.inf


def test_eubanks_theorem_2(rng):
    X, coef = rng.standard_normal((30, 5)) * [1, 1, 0.1, 5, 1], rng.standard_normal(5)
    bound = theory.ridge_bound(X, coef, 2)
    assert bound == pytest.approx(4 / ((np.linalg.svd(X)[2] @ coef) ** 2).max())
    assert (
        30
        * theory.Problem.ridge(X, coef, 2, intercept=False).risk(bound * np.geomspace(1e-4, 1, 9))
        < 4 * 5
    ).all()


def test_simulation_is_seeded():
    first, again = (theory.simulate(theory.kou_efron(), replicates=20, seed=3) for _ in range(2))
    assert (
        repr(first)
        == repr(again)
        != repr(theory.simulate(theory.kou_efron(), replicates=20, seed=4))
    )


X = np.linspace(0, 1, 10)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.Problem(X, np.sin, sigma=0), "sigma must be positive"),
        (lambda: theory.Problem(X, lambda x: np.where(x > 0.95, np.nan, x)), "at x = 1 it is nan"),
        (lambda: theory.Problem(X, lambda x: 1.0), r"one value for each x.*\(10,\)"),
        (lambda: theory.Problem(np.arange(10**6), np.sin), "limited to 5,000"),
        (lambda: theory.Problem(X[:3], np.sin), "at least 4 distinct"),
        (lambda: theory.Problem(X, X**2).sobolev_risk(1), "whose f is a function"),
        (lambda: theory.Problem(X, np.sin).risk(-1), r"lam must lie in \[0, inf\]"),
        (lambda: theory.Problem(X, np.sin).optimal_lam("best"), "loss must be one of"),
        (
            lambda: theory.Problem(X, np.sin).reversal_probability(1, 1.2),
            r"gamma must lie in \[0, 1\]",
        ),
        (lambda: theory.prediction_inefficiency(0, 1), r"gamma must lie in \(0, 1\]"),
        (lambda: theory.prediction_inefficiency(0.3, 2.5), r"p must lie in \[1, 2\]"),
        (lambda: theory.sobolev_inefficiency(0.3, 2), r"p must lie in \(1, 2\)"),
        (lambda: theory.stability(batten.spline(X, X**2, lam=0)), "no residuals"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(batten.InputError, match=message):
        call()


def test_sobolev_risk_does_not_depend_on_the_origin_of_x():
    x, day = np.linspace(0, 1, 60), 2.46e6
    moved = theory.Problem(x + day, lambda t: np.sin(6 * (t - day)), 0.1)
    assert moved.sobolev_risk(1e-3) == pytest.approx(
        theory.Problem(x, lambda t: np.sin(6 * t), 0.1).sobolev_risk(1e-3), rel=1e-4
    )


def test_stability_is_the_chance_of_reversal_around_the_fitted_curve(rng):
    x = np.linspace(0, 1, 30)
    fit = batten.spline(x, np.sin(5 * x) + rng.normal(0, 0.5, 30))
    stability = theory.stability(fit, gamma=[1.0, 0.5])
    d, vectors = cubic_spectrum(x)
    signal, lams = fit.fitted @ vectors / fit.sigma, np.geomspace(1e-6, 10, 4000)
    kept = 1 / (1 + np.outer(lams, d))
    risks = ((1 - kept) ** 2 * signal**2 + kept**2).sum(1)
    assert stability.lam == pytest.approx(lams[risks.argmin()], rel=0.005)
    a = kept[risks.argmin()]
    typical = np.average(a, weights=d**-2.0)
    squares = (signal + rng.standard_normal((100_000, len(d)))) ** 2
    for gamma, chance in zip(stability.gamma, stability.probability, strict=True):
        bends = (gamma * squares + 1 - gamma) @ (6 * a * (1 - a) ** 2 * (a - typical))
        reversed_ = bends + 2 * (a * (1 - a)) @ (3 * typical - 2 * a) < 0
        assert chance == pytest.approx(reversed_.mean(), abs=0.02)
    assert stability.probability[0] > 0.05
