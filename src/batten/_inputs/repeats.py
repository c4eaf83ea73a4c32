"""Rows that were entered more than once, as where two downloads overlap.

A likelihood would take their agreement to mean that there is no noise.
"""

from collections.abc import Sequence

import numpy as np

from batten._inputs.rows import Rows
from batten._types import Flags, Floats, Integers

# Ties are repeats if the rows agree at this share of them. A few readings may have been revised.
_NEARLY_ALL = 0.8
# But true replicates may well agree in a design with fewer x than this, among fewer values of y,
# or where this share of neighbouring readings are equal too.
_FEWEST_PLACES, _FEWEST_VALUES, _OFTEN_EQUAL = 20, 10, 0.5
# Two copies may have had their x rounded differently, by this share of the gaps beside them.
_NEAR = 0.02


@np.errstate(invalid="ignore", over="ignore")  # Bad x are reported later.
def find_repeats(rows: Rows, beside: Sequence[Floats] = ()) -> Flags:
    """All copies but one. They agree in y, in weight, and in whatever is `beside` each row."""
    repeats = np.zeros(len(rows.y), bool)
    if rows.shares_x:
        gaps = np.diff(rows.x if rows.order is None else rows.x[rows.order])
        if gaps.min(initial=np.inf) > _NEAR * gaps.max(initial=0):
            return repeats
    positions, counts = rows.sorted_positions()
    owner, y = np.arange(rows.count).repeat(counts), rows.y[positions]
    gaps = np.where(owner[1:] == owner[:-1], np.diff(rows.x_of(positions)), np.inf)
    around = np.minimum(np.append(np.inf, gaps[:-1]), np.append(gaps[1:], np.inf))
    near = (gaps <= _NEAR * around) & (gaps < np.inf)
    for s in np.unique(owner[1:][near & (y[1:] == y[:-1])]).tolist():
        first, last = owner.searchsorted([s, s + 1])
        own, pairs = positions[first:last], slice(first, last - 1)
        for tied in gaps[pairs] == 0, near[pairs]:
            repeats[own[1:]] |= _among_ties(rows, own, tied, beside)
    return repeats


def _among_ties(rows: Rows, own: Integers, tied: Flags, beside: Sequence[Floats]) -> Flags:
    """Whether each of a series' sorted rows repeats the one before, with which it may be `tied`."""
    y, place = rows.y[own], np.cumsum(~tied)
    equal = alike = y[1:] == y[:-1]
    for values in beside if rows.weights is None else [*beside, rows.weights]:
        alike = alike & (values[own[1:]] == values[own[:-1]]).reshape(len(tied), -1).all(1)
    ties, disputed = np.unique(place[tied]), np.unique(place[tied & ~alike])
    are_repeats = (
        len(ties) - len(disputed) >= _NEARLY_ALL * len(ties)
        and place[-1] + 1 >= _FEWEST_PLACES
        and equal[~tied].mean() < _OFTEN_EQUAL
        and len(np.unique(y)) >= _FEWEST_VALUES
    )
    return np.asarray(tied & ~np.isin(place, disputed) & are_repeats)


def with_repeats(rows: Rows, flagged: Flags) -> Flags:
    """Those rows, and any with no weight that are exactly like one of them."""
    if rows.weights is None or rows.weights.all():
        return flagged
    readings = np.column_stack([rows.points.every_x, rows.y]).view(complex)[:, 0]
    flagged = flagged.copy()
    for s in np.flatnonzero(rows.total(flagged)).tolist():
        own = slice(rows.starts[s], rows.starts[s + 1])
        same = np.isin(readings[own], readings[own][flagged[own]])
        flagged[own] |= same & (rows.weights[own] == 0)
    return flagged
