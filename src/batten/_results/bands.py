"""The uncertainty of a fit: standard errors, draws, and how wide a band must be."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from batten._errors import option
from batten._fitting.estimate import Estimate
from batten._kernels.minima import NEAR_LIMIT
from batten._results.points import Points
from batten._search.minimum import minimise
from batten._search.objective import Objective
from batten._types import Floats
from batten.criteria import REML

# The bandwidth shrinks by this for each order and derivative, as bias grows with both. It was set
# by simulation.
_NARROWING = 0.92
# REML's bandwidth is followed only down to the fit's over this.
_MOST_NARROWING = 4.0


def needs_order(derivative: int, order: int) -> str:
    return (
        f"This needs the uncertainty of derivative {derivative}, but a fit of order {order} has "
        f"it only for derivatives below {order}. Fit with {option('order', derivative + 1)}."
    )


def standard_errors(estimate: Estimate, points: Points, derivative: int) -> Floats:
    deviation = estimate.curves.deviation(points.x, points.starts, derivative)
    return deviation * points.spread(estimate.sigma)


def noise_levels(estimate: Estimate, points: Points) -> Floats:
    """The standard deviation of a new observation at weight 1."""
    noise, rows = points.spread(estimate.sigma), estimate.rows
    if estimate.noise_factor is None:
        return noise
    period = estimate.recipe.model.period or None
    for s, used in enumerate(rows.in_order()):
        if len(used):
            x, part = points.own(s)
            factors = np.interp(x, rows.x_of(used), estimate.noise_factor[used], period=period)
            noise[part] *= np.sqrt(factors)
    return noise


def draws(estimate: Estimate, points: Points, derivative: int, count: int, seed: Any) -> Floats:
    rng, values = np.random.default_rng(seed), np.full((count, points.size), np.nan)
    for s, sigma in enumerate(estimate.sigma):
        x, part = points.own(s)
        known = ~np.isnan(x)
        if known.any() and not np.isnan(sigma):
            drawn = estimate.curves.draw(s, x[known], derivative, sigma, count, rng)
            values[:, part][:, known] = drawn
    return values


def pointwise_multiple(level: float, estimate: Estimate) -> Floats:
    """Student's t, since sigma is estimated."""
    from scipy.special import stdtrit

    return np.asarray(stdtrit(np.maximum(estimate.residual_df, 1), (1 + level) / 2))


def for_simultaneous(estimate: Estimate, derivative: int) -> Estimate:
    """A little rougher than both this fit and REML's: a band around those misses by its bias.

    A smoothness that the caller gave is taken at their word.
    """
    if estimate.recipe.criterion is None:
        return estimate
    design, order = estimate.design, estimate.recipe.model.order
    reml = minimise(Objective(design.smoother, REML()))
    # Short of both limits: the polynomial allows for no bias, and the interpolant for no noise.
    start = np.minimum(estimate.log_lam, reml.upper + math.log(NEAR_LIMIT))
    log_lam = np.clip(reml.log_lam, start - 2 * order * math.log(_MOST_NARROWING), start)
    log_lam += 2 * order * (order - 1 + derivative) * math.log(_NARROWING)
    fit = design.smoother.solve(log_lam)
    rougher = replace(
        estimate,
        log_lam=log_lam,
        df=fit.df,
        residual_df=fit.residual_df,
        rss=fit.rss,
        unit=fit.unit,
    )
    rougher.design = design
    return rougher


def simultaneous_multiple(level: float, estimate: Estimate, derivative: int) -> Floats:
    """By the tube formula for the chance that the error leaves the band anywhere in the data."""
    from scipy.special import stdtr

    order, freedom = estimate.recipe.model.order, np.maximum(estimate.residual_df, 1)
    # The error's mean frequency, in units of the cutoff; df is its length in the same units.
    frequency = math.sqrt(_moment(2 * derivative + 2, 2, order) / _moment(2 * derivative, 2, order))
    crossings = frequency * np.maximum(estimate.df - 1, 0) / _moment(0, 1, order)
    low, high = np.zeros(len(freedom)), np.full(len(freedom), 1e6)
    for _ in range(60):
        middle = (low + high) / 2
        escapes = 2 * stdtr(freedom, -middle) + crossings * (1 + middle**2 / freedom) ** (
            -freedom / 2
        )
        low, high = np.where(escapes > 1 - level, (middle, high), (low, middle))
    return np.asarray(high)


def _moment(power: int, exponent: int, order: int) -> float:
    """The integral of s^power / (1 + s^2m)^exponent over positive s."""
    share = (power + 1) / (2 * order)
    return math.gamma(share) * math.gamma(exponent - share) / math.gamma(exponent) / (2 * order)
