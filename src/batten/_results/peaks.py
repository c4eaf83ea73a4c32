"""The greatest or least value of a curve over a range, and where it might truly be."""

from typing import Any, NamedTuple

import numpy as np

from batten._errors import InputError
from batten._inputs.points import Points
from batten._results import bands
from batten._results.landmarks import crossings
from batten._results.random_curve import RandomCurve
from batten._types import Floats

_DRAWS, _PLACES = 400, 200
# A place whose band of this many standard errors lies below another's cannot hold the peak.
_RULED_OUT = 3.5


class Peak(NamedTuple):
    """Each is laid out like `df`. `lower` and `upper` bound the place `x`."""

    x: Any
    value: Any
    lower: Any
    upper: Any


def find_peak(
    curve: RandomCurve, derivative: int, sign: float, between: Floats | None, level: float
) -> Floats:
    """One series' place, value, and interval for the place. `sign` is -1 for the least.

    The interval holds that share of the peaks of seeded draws from the posterior. It is NaN if the
    derivative has no posterior.
    """
    pieces = curve.pieces.part(0)
    period, (low, high) = pieces.period, pieces.breaks[[0, -1]]
    turns, _ = crossings(pieces, derivative + 1, 0.0, with_ends=False)
    turns = np.append(turns, pieces.corners)
    if between is not None:
        low, high = between if period else (max(between[0], low), min(between[1], high))
        turns = low + (turns - low) % period if period else turns
    if not low <= high:
        return np.full(4, np.nan)
    places = np.r_[low, turns[(turns >= low) & (turns <= high)], high]
    values = pieces.at(places, derivative)
    best = (sign * values).argmax()
    place, ends = places[best], np.full(2, np.nan)
    if period and between is None:
        low, high = place - period / 2, place + period / 2
    if derivative < curve.order and not np.isnan(curve.freedom[0]):
        grid = np.union1d(np.linspace(low, high, _PLACES), place)
        for _ in range(2):
            grid = np.union1d(_contenders(curve, grid, derivative, sign), place)
        drawn = bands.draws(curve, Points.for_all(grid), derivative, _DRAWS, seed=0)
        ends = np.quantile(grid[(sign * drawn).argmax(1)], [(1 - level) / 2, (1 + level) / 2])
    return np.array([place, values[best], np.minimum(ends[0], place), np.maximum(ends[1], place)])


def _contenders(curve: RandomCurve, grid: Floats, derivative: int, sign: float) -> Floats:
    """Places spread over the parts of the grid's range that could hold the peak."""
    fine = np.union1d(
        grid, np.linspace(grid[0], grid[-1], int(max(10 * _PLACES, 10 * curve.detail[0])))
    )
    heights = sign * curve.pieces.part(0).at(fine, derivative)
    margins = _RULED_OUT * curve.standard_errors(Points.for_all(fine), derivative)
    kept = fine[heights + margins >= (heights - margins).max()]
    return np.asarray(kept[np.linspace(0, len(kept) - 1, _PLACES).round().astype(int)])


def checked_range(ends: Floats) -> Floats:
    if ends.shape != (2,) or not ends[0] <= ends[1]:
        raise InputError("between must be two values of x, the lower first.")
    return ends
