"""How well a fitted model explains its rows, on a scale that all models share."""

import math

import numpy as np

from batten._fitting.curve_priors import SplinePrior, curve_prior
from batten._fitting.means import Mean
from batten._fitting.posterior import Posterior
from batten._fitting.problem import Problem
from batten._fitting.rounding import least_sigma
from batten._kernels.process import VARIANCE
from batten._search.deviance import deviance_at
from batten._smoothers.state_space import StateSpace
from batten._types import Floats, Integers


def evidence(posterior: Posterior) -> Floats:
    """The log marginal likelihood of each series at its likeliest lam, less what its profile costs.

    A level and a slope have flat priors in every model. Any higher term of the polynomial has the
    variance that the fit shows for that derivative.
    """
    problem, prior = posterior.problem, curve_prior(posterior.problem)
    knots, n = problem.independent_knots, posterior.n
    freedom, units = n - problem.null_dimension, knots.units
    with np.errstate(all="ignore"):
        least = (least_sigma(problem) / units["y"]) ** 2 / units["weight"]
        deviance = _deviance(posterior, freedom, least) + 2 * freedom * np.log(units["y"])
        deviance += _within_ties(problem, n) + _for_polynomial(posterior)
        if isinstance(problem.family, Mean):
            deviance += _beyond_working_rows(posterior, problem.family)
    cost = prior.cost if isinstance(prior, SplinePrior) and prior.cost is not None else 0
    nats = -deviance / 2 - np.nan_to_num(cost)
    return np.where((posterior.fault == 0) & (freedom > 0) & np.isfinite(nats), nats, -np.inf)


def _deviance(posterior: Posterior, freedom: Integers, least_variance: Floats) -> Floats:
    """In the knots' units."""
    problem, square = posterior.problem, posterior.problem.independent_knots.units["square"]
    log_lam = None if problem.terms is None else problem.terms.likeliest
    if log_lam is None:
        best = posterior.likeliest
        if not least_variance.any() and np.isfinite(best.score).all():
            return np.asarray(freedom * (np.log(math.tau * best.score / square / freedom) + 1))
        log_lam = np.clip(best.log_lam, best.lower, best.upper)
    deviance = deviance_at(problem.smoother, log_lam.copy(), freedom, least_variance)
    return np.asarray(deviance + freedom * math.log(math.tau))


def _beyond_working_rows(posterior: Posterior, family: Mean) -> Floats:
    """Laplace's approximation: the readings' own density replaces that of the working rows."""
    problem, rows, sigma = posterior.problem, posterior.problem.trusted, posterior.sigma
    used, weights, variance = rows.used, np.asarray(rows.weights), rows.spread(sigma**2)
    working = weights * (problem.working.y - family.linear) ** 2 / variance
    working += np.log(math.tau * variance / weights)
    own = -2 * family.log_density(problem.rows, variance / problem.rows.used_weights)
    # The flat priors are on the scale of y in every model.
    _, slopes = family.link.compose([family.linear])
    slope = rows.total(np.where(used, slopes[0] * family.sizes, 0)) / rows.total(used)
    flat = min(curve_prior(problem).null_dimension, 2) * np.log(slope)
    return np.asarray(rows.total(np.where(used, own - working, 0)) - 2 * flat)


def _within_ties(problem: Problem, counted: Integers) -> Floats | float:
    """The part of the deviance that a filter of the knots' means leaves out."""
    knots, rows = problem.independent_knots, problem.weighted
    if problem.terms is not None or len(knots.table) == knots.tallies["n"].sum():
        return 0.0
    weights = np.where(knots.of_row >= 0, rows.used_weights / rows.spread(knots.units["weight"]), 1)
    of_means = np.bincount(knots.owner, np.log(knots.table[:, VARIANCE]), rows.count)
    left, tallies = knots.tallies["n"] - counted, knots.tallies
    variance = np.maximum(tallies["pure_error"], tallies["rounding"]) / np.maximum(left, 1)
    own = left * (np.log(math.tau * variance) + 2 * np.log(knots.units["y"]) + 1)
    return np.asarray(own - rows.total(np.log(weights)) - of_means)


def _for_polynomial(posterior: Posterior) -> Floats | float:
    if curve_prior(posterior.problem).null_dimension <= 2:
        return 0.0
    spline = posterior.spline
    smoother = spline.problem.smoother
    assert isinstance(smoother, StateSpace)
    variances, unit = smoother.mean_square_bends(spline.log_lam), smoother.knots.units["y"]
    return np.asarray((np.log(math.tau * variances) + 2 * np.log(unit)[:, None] + 1).sum(1))
