"""Values such as -999 that stand for a missing reading."""

import re

import numpy as np

from batten._inputs.rows import Rows
from batten._types import Flags, Floats

# Nothing but its digits tells a code from a real level, such as the 0 of a machine that is off.
_NINES = re.compile(r"-9+(\.9+)?|9{3,}(\.9+)?|99\.9+")
_LIMITS_OF_INTEGERS = (-32768, -32767, 32767, 65535, -(2**31), 2**31 - 1, 2**32 - 1)
# Fill values of floats start here.
_HUGE = 1e20


def missing_codes(rows: Rows) -> Flags:
    """The rows with such a value, if it lies further from the readings than their whole range."""
    y, coded = np.where(rows.used, rows.y, np.nan), np.zeros(len(rows.y), bool)
    for end in np.fmin, np.fmax:
        extremes = end.reduceat(y, rows.starts[:-1])
        repeated = rows.total(y == rows.spread(extremes)) > 1
        for s in np.flatnonzero(repeated).tolist():
            own = slice(rows.starts[s], rows.starts[s + 1])
            if _looks_like_one(extremes[s]):
                coded[own] |= _apart(y[own], extremes[s])
    return coded


def _looks_like_one(value: float) -> bool:
    nines = _NINES.fullmatch(f"{value:.7g}")  # It may have been through single precision.
    return bool(nines or value in _LIMITS_OF_INTEGERS or abs(value) >= _HUGE)


def _apart(y: Floats, value: float) -> Flags:
    """The rows with the value, and with any other code that lies between it and the readings."""
    values, counts = np.unique(y[np.isfinite(y)], return_counts=True)
    codes = [own for own in values[counts > 1].tolist() if own == value or _looks_like_one(own)]
    readings = np.setdiff1d(values, codes)
    if len(readings) < 2:
        return np.zeros(len(y), bool)
    low, high = np.quantile(readings, [0.02, 0.98], method="nearest")
    return np.isin(y, [own for own in codes if max(low - own, own - high) > high - low])
