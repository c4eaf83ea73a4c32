"""The least value of a known loss over all lam."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize.elementwise import find_minimum

from batten._types import Floats, Integers

_STEP, _INFINITY = 0.25, 1e4


def least(loss: Callable[[Floats], Any], lowest: float, highest: float) -> tuple[Floats, Floats]:
    """Log lam and the loss there. `loss` gives one value, or one for each replicate."""
    grid = np.arange(lowest, highest, _STEP)
    values = np.array([loss(point) for point in grid])
    nearest, shape = grid[values.argmin(0)], values.shape[1:]
    best = np.array(nearest).reshape(-1)

    def some(log_lam: Floats, which: Integers) -> Floats:
        """SciPy drops the replicates that it has finished, but `loss` takes them all."""
        best[which] = log_lam
        return np.reshape(loss(best.reshape(shape)), -1)[which]

    bracket = best - _STEP, best.copy(), best + _STEP
    found = find_minimum(some, bracket, args=(np.arange(best.size),), tolerances={"xatol": 1e-6})
    # At an end of the grid there is no bracket, and the loss is flat.
    at = np.where(np.isnan(found.x).reshape(shape), nearest, found.x.reshape(shape))
    inside, at_infinity = loss(at), loss(np.array(_INFINITY))
    return np.where(at_infinity <= inside, np.inf, at)[()], np.minimum(inside, at_infinity)
