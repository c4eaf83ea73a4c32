"""The gaps in x that the data cannot bridge."""

import numpy as np

from batten._inputs.rows import Rows
from batten._results.landmarks.places import Gaps, Places
from batten._results.random_curve import RandomCurve
from batten._types import Floats

# A gap is in question if it is this many times as wide as the gaps nearby, but for one other.
_WIDE, _NEARBY = 4.0, 3
# It is not bridged if the standard error in its middle is this many times that at its edges, and
# this share of the curve's own standard deviation.
_UNSURE, _OF_SPREAD = 3.0, 0.15


def find_gaps(rows: Rows, curve: RandomCurve, period: float, longest: float | None) -> Gaps:
    """Those that are longer than `longest`, if that is given."""
    positions, counts = rows.sorted_positions()
    places = Places(np.arange(rows.count).repeat(counts), rows.x_of(positions))
    if period:
        firsts = places.pick((np.cumsum(counts) - counts)[counts > 0])
        places = Places.merged([places, firsts.moved(firsts.x + period)])
    widths = np.diff(places.x)
    (real,) = ((widths > 0) & (places.series[1:] == places.series[:-1])).nonzero()
    starts, ends, widths = places.pick(real), places.x[real + 1], widths[real]
    if longest is not None:
        return Gaps(starts.pick(widths > longest), ends[widths > longest], period)
    mean = np.bincount(starts.series, widths, rows.count) / np.maximum(counts - 1, 1)
    (wide,) = (widths > mean[starts.series]).nonzero()
    around = wide[:, None] + np.r_[-_NEARBY:0, 1 : _NEARBY + 1]
    known = (around >= 0) & (around < len(widths))
    known &= starts.series.take(around, mode="clip") == starts.series[wide, None]
    nearby = np.sort(widths.take(around, mode="clip") * known)[:, -2]
    wide = wide[(widths[wide] > _WIDE * nearby) & (nearby > 0) & ~curve.failed[starts.series[wide]]]
    starts, ends = starts.pick(wide), ends[wide]
    if not len(wide):
        return Gaps(starts, ends, period)
    across = Places.of_rows(
        starts.series, np.column_stack([starts.x, starts.x / 2 + ends / 2, ends])
    )
    left, middle, right = curve.standard_errors(across.points(rows.count), 0).reshape(-1, 3).T
    unsure = ~(middle <= _UNSURE * np.maximum(left, right))
    if unsure.any():
        unsure &= ~(middle <= _OF_SPREAD * _spreads(curve, places, rows.count)[starts.series])
    return Gaps(starts.pick(unsure), ends[unsure], period)


@np.errstate(all="ignore")
def _spreads(curve: RandomCurve, places: Places, count: int) -> Floats:
    values, sizes = curve.pieces(places.points(count)), np.bincount(places.series, minlength=count)
    values -= (np.bincount(places.series, values, count) / sizes)[places.series]
    return np.asarray(np.sqrt(np.bincount(places.series, values**2, count) / sizes))
