"""How wide a band around a curve must be, and draws from it."""

import math
from typing import Any

import numpy as np

from batten._errors import option
from batten._inputs.points import Points
from batten._results.random_curve import RandomCurve, student_multiple
from batten._types import Floats

# In standard errors: wider than any band.
_WIDEST = 1e18


def needs_order(derivative: int, order: int) -> str:
    return (
        f"This needs the uncertainty of derivative {derivative}, but a fit of order {order} has "
        f"it only for derivatives below {order}. Fit with {option('order', derivative + 1)}."
    )


def draws(curve: RandomCurve, points: Points, derivative: int, count: int, seed: Any) -> Floats:
    rng, values = np.random.default_rng(seed), np.full((count, points.size), np.nan)
    for s in np.flatnonzero(~np.isnan(curve.freedom)).tolist():
        x, part = points.own(s)
        known = ~np.isnan(x)
        if known.any():
            values[:, part][:, known] = curve.draw(s, x[known], derivative, count, rng)
    return values


def pointwise_multiple(level: float, curve: RandomCurve) -> Floats:
    """Student's t, since sigma is estimated."""
    return student_multiple(level, curve.freedom)


def simultaneous_multiple(level: float, curve: RandomCurve, derivative: int) -> Floats:
    """By the tube formula for the chance that the error leaves the band anywhere in the data."""
    from scipy.optimize import brentq
    from scipy.special import stdtr

    def excess(log_multiple: float, freedom: float, crossings: float) -> float:
        multiple = math.exp(log_multiple)
        starts_outside = 2 * stdtr(freedom, -multiple)
        leaves = crossings * (1 + multiple**2 / freedom) ** (-freedom / 2)
        return float(starts_outside + leaves - (1 - level))

    def rate(order: int) -> float:
        """The error's mean frequency, in units of the cutoff; detail is its length in those."""
        power = 2 * derivative
        frequency = math.sqrt(_moment(power + 2, 2, order) / _moment(power, 2, order))
        return frequency / _moment(0, 1, order)

    crossings = np.maximum(curve.detail - 1, 0) * list(map(rate, curve.orders.tolist()))
    multiples, reach = np.full(len(crossings), np.nan), math.log(_WIDEST)
    for s, own in enumerate(zip(curve.freedom.tolist(), crossings.tolist(), strict=True)):
        if excess(-reach, *own) > 0 > excess(reach, *own):
            multiples[s] = math.exp(brentq(excess, -reach, reach, own))
    return multiples


def _moment(power: int, exponent: int, order: int) -> float:
    """The integral of s^power / (1 + s^2m)^exponent over positive s."""
    share = (power + 1) / (2 * order)
    return math.gamma(share) * math.gamma(exponent - share) / math.gamma(exponent) / (2 * order)
