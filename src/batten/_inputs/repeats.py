"""Rows that were entered more than once, as where two downloads overlap.

A likelihood would take their agreement to mean that there is no noise.
"""

from collections.abc import Sequence

import numpy as np

from batten._inputs.rows import Rows
from batten._runs import Runs
from batten._types import Flags, Floats

# Where this share of neighbouring readings are equal, as with zeros and ones, ties agree by chance.
_OFTEN_EQUAL = 0.5
# Ties are repeats if this share of them agree. A few readings may have been revised.
_NEARLY_ALL = 0.8
# Two copies may have had their x rounded differently, by up to this share of the longer gaps.
_NEAR = 0.02


def without_repeats(rows: Rows, beside: Sequence[Floats]) -> Rows:
    """With a weight of 0 for the repeats, in each series whose ties nearly all agree.

    They must agree in y, and in whatever is `beside` each row.
    """
    with np.errstate(invalid="ignore", over="ignore"):  # Bad x are reported later.
        if rows.shares_x and not _has_near_ties(rows):
            return rows
        positions, counts = rows.sorted_positions()
        owner = np.arange(rows.count).repeat(counts)
        follows = owner[1:] == owner[:-1]
        earlier, later, owner = positions[:-1][follows], positions[1:][follows], owner[1:][follows]
        gaps, pairs = rows.x_of(later) - rows.x_of(earlier), Runs(np.maximum(counts - 1, 0))
    equal = alike = rows.y[later] == rows.y[earlier]
    for values in beside:
        alike = alike & (values[later] == values[earlier]).all(tuple(range(1, values.ndim)))
    if not alike.any():
        return rows
    kept = np.ones(len(rows.y), bool)
    for tied in gaps == 0, gaps <= _NEAR * pairs.spread(pairs.quantile(gaps, 0.75)):
        ties, repeats, steps, level_steps = (
            np.bincount(owner, own, rows.count)
            for own in (tied, tied & alike, ~tied, ~tied & equal)
        )
        has_repeats = (repeats >= _NEARLY_ALL * ties) & (level_steps < _OFTEN_EQUAL * steps)
        kept[later[tied & alike & has_repeats[owner]]] = False
    return rows if kept.all() else rows.reweighted(kept)


def _has_near_ties(rows: Rows) -> bool:
    """Or may have, for series that share x."""
    gaps = np.diff(rows.x if rows.order is None else rows.x[rows.order])
    return not gaps.min(initial=np.inf) > _NEAR * gaps.max(initial=0)


def with_repeats(rows: Rows, flagged: Flags) -> Flags:
    """Those rows, and any with no weight that repeat one of them."""
    if rows.weights is None or rows.weights.all():
        return flagged
    readings, flagged = rows.points.every_x + 1j * rows.y, flagged.copy()
    for s in np.flatnonzero(rows.total(flagged)).tolist():
        own = slice(rows.starts[s], rows.starts[s + 1])
        same = np.isin(readings[own], readings[own][flagged[own]])
        flagged[own] |= same & (rows.weights[own] == 0)
    return flagged
