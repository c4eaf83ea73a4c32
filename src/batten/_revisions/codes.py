"""Values such as -999 that stand for a missing reading."""

import numpy as np

from batten._inputs.rows import Rows
from batten._types import Flags, Floats

# A code lies this many times the range of the readings beyond them, and the readings take at least
# this many values. So neither level of a switch is one, nor is a sensor's ceiling.
_BEYOND, _LEAST_VALUES = 2.0, 8


def missing_codes(rows: Rows) -> Flags:
    """The rows that repeat a series' least or greatest value exactly, far from all the others."""
    y, coded = np.where(rows.used, rows.y, np.nan), np.zeros(len(rows.y), bool)
    for end in np.fmin, np.fmax:
        extreme = y == rows.spread(end.reduceat(y, rows.starts[:-1]))
        for s in np.flatnonzero(rows.total(extreme) > 1).tolist():
            own = slice(rows.starts[s], rows.starts[s + 1])
            coded[own] |= extreme[own] & _is_apart(y[own], y[own][extreme[own]][0])
    return coded


def _is_apart(y: Floats, value: float) -> bool:
    readings = np.unique(y[np.isfinite(y) & (y != value)])
    if len(readings) < _LEAST_VALUES:
        return False
    # Another code, or a spike, may lie at the far end.
    distances = np.sort(np.abs(readings - value))
    return bool(distances[0] > _BEYOND * (distances[-1 - len(readings) // 8] - distances[0]))
