"""How the size of some errors changes along x."""

from dataclasses import replace

import numpy as np

from batten._fitting.curve_priors import SplinePrior
from batten._fitting.posterior import solve
from batten._fitting.problem import Problem
from batten._fitting.selectors import ByCriterion
from batten._inputs.rows import Rows
from batten._types import Floats
from batten.criteria import Criterion

# log(z^2 + _OFFSET) is nearly symmetric, and an error of 0 does it no harm. For normal z these
# are its mean, and the slope of that mean against the log of the variance.
_OFFSET, _MEAN, _SLOPE = 0.25, -0.2236, 0.5618
# A second step is needed only if the first goes further than this.
_STEPS, _NEAR = 2, 0.5


def log_variance(
    rows: Rows,
    period: float,
    squares: Floats,
    level: Floats,
    floor: Floats | float,
    criterion: Criterion,
) -> Floats:
    """A smooth curve for the log of what these squares expect, from a first guess."""
    used, prior = rows.used, SplinePrior(2, period)
    unsettled = np.ones(len(level), bool)
    for _ in range(_STEPS):
        working = level + (np.log(squares / np.exp(level) + _OFFSET) - _MEAN) / _SLOPE
        logs = replace(rows, y=np.where(used, working, np.nan), weights=None)
        found = np.maximum(
            solve(Problem(logs, prior), ByCriterion(criterion)).fitted, np.log(floor)
        )
        far = rows.total(used & (np.abs(found - level) > _NEAR)) > 0
        level, unsettled = np.where(unsettled, found, level), rows.spread(far)
        if not far.any():
            break
    # Rows outside the data take their level from within its range.
    known = np.where(used, level, np.nan)
    ends = (rows.spread(end.reduceat(known, rows.starts[:-1])) for end in (np.fmin, np.fmax))
    return np.asarray(np.clip(level, *ends))
