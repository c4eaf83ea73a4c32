"""Where a curve or one of its derivatives crosses zero, and how sure that is."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from batten._errors import InputError
from batten._inputs.axis import Axis
from batten._inputs.points import Points
from batten._results import bands
from batten._results.random_curve import RandomCurve
from batten._smoothers.shapes import Shape
from batten._types import Flags, Floats

Function = Callable[[Floats], Floats]
_HALVINGS = 54


@dataclass(frozen=True, repr=False, eq=False)
class Landmarks:
    """Roots or extrema, by ascending x. It also acts as the array `x`."""

    x: NDArray[Any]
    value: Floats  #: of the curve or derivative that was asked about
    rising: Flags  #: at a root, whether the curve rises; at an extremum, whether it is a minimum
    _interval: tuple[NDArray[Any], NDArray[Any]] | str

    @property
    def is_maximum(self) -> Flags:
        return ~self.rising

    @property
    def lower(self) -> NDArray[Any]:
        """Between `lower` and `upper`, the pointwise band cannot tell the crossing curve from 0."""
        return self._ends()[0]

    @property
    def upper(self) -> NDArray[Any]:
        return self._ends()[1]

    def _ends(self) -> tuple[NDArray[Any], NDArray[Any]]:
        if isinstance(self._interval, str):
            raise InputError(self._interval)
        return self._interval

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray[Any]:
        return np.array(self.x, dtype)

    def __len__(self) -> int:
        return len(self.x)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.x)

    def __getitem__(self, key: Any) -> Any:
        return self.x[key]

    def as_dict(self) -> dict[str, NDArray[Any]]:
        """The columns of a table."""
        columns = {
            "x": self.x,
            "value": self.value,
            "rising": self.rising,
            "is_maximum": self.is_maximum,
        }
        known = not isinstance(self._interval, str)
        return columns | ({"lower": self.lower, "upper": self.upper} if known else {})

    def __repr__(self) -> str:
        shown = {
            name: np.array2string(v, precision=5, threshold=12)
            for name, v in self.as_dict().items()
        }
        return "Landmarks" + "".join(f"\n  {name:10} {text}" for name, text in shown.items())


def find_landmarks(
    curve: RandomCurve, axis: Axis, crossing: int, reported: int, value: float, level: float
) -> Landmarks:
    """Where derivative `crossing` of one series passes `value`, and `reported` there."""
    pieces, order = curve.pieces.part(0), curve.order
    found, rising = crossings(pieces, crossing, value, with_ends=reported == crossing < order)
    multiple = bands.pointwise_multiple(level, curve)

    def margin(x: Floats) -> Floats:
        errors = curve.standard_errors(Points.for_all(x), crossing)
        return np.asarray(np.abs(pieces.at(x, crossing) - value) - multiple * errors)

    interval: Any = bands.needs_order(crossing, order)
    if crossing < order:
        ends = _doubt_around(found, margin, pieces.breaks, pieces.period)
        interval = tuple(axis.from_numbers(np.where(multiple > 0, end, np.nan)) for end in ends)
    return Landmarks(axis.from_numbers(found), pieces.at(found, reported), rising, interval)


def crossings(
    pieces: Shape, derivative: int, value: float, with_ends: bool
) -> tuple[Floats, Flags]:
    """Where a derivative of one series crosses `value` within its breaks, and if upwards."""
    places = _monotone_stretches(pieces, derivative)
    values = pieces.at(places, derivative) - value
    # What rounding can make of a derivative that is truly 0, as some are at the ends.
    size = pieces.size(derivative)
    clear = np.abs(values) > 1e-13 * size + 1e-11 * np.abs(values).max()
    ends = [i for i in (0, -1) if with_ends and not pieces.period and clear.any() and not clear[i]]
    outermost, places, above = places[[0, -1]], places[clear], values[clear] > 0
    if pieces.period and len(places):
        places, above = np.append(places, places[0] + pieces.period), np.append(above, above[0])
    before = np.flatnonzero(above[1:] != above[:-1])
    found = _bisect(lambda x: pieces.at(x, derivative) - value, places[before], places[before + 1])
    x = np.append(found, outermost[ends])
    rising = np.append(above[before + 1], [above[i] == (i == 0) for i in ends]).astype(bool)
    return x[np.argsort(x)], rising[np.argsort(x)]


def _monotone_stretches(pieces: Shape, derivative: int) -> Floats:
    """The breaks, and the turning points between them, where the next derivative crosses 0."""
    places = pieces.breaks
    for level in range(pieces.terms - 2, derivative, -1):
        left, right = places[:-1], np.nextafter(places[1:], -np.inf)
        turns = (pieces.at(left, level) > 0) != (pieces.at(right, level) > 0)
        places = np.union1d(
            places, _bisect(partial(pieces.at, derivative=level), left[turns], right[turns])
        )
    return places


def _bisect(curve: Function, one_side: Floats, other_side: Floats) -> Floats:
    """Between each pair of points, one where the curve changes sign."""
    if not len(one_side):
        return other_side
    # A call costs as much as a thousand points, so with few pairs each step tries many.
    bits = int(np.clip(np.log2(1024 / len(one_side)), 1, 6))
    shares, pairs = np.linspace(0, 1, 2**bits + 1), np.arange(len(one_side))
    above = curve(one_side) > 0
    for _ in range(0, _HALVINGS, bits):
        trials = one_side[:, None] + (other_side - one_side)[:, None] * shares
        trials[:, -1] = other_side
        changed = (curve(trials[:, 1:-1].ravel()) > 0).reshape(len(pairs), -1) != above[:, None]
        first = np.where(changed.any(1), changed.argmax(1), changed.shape[1])
        one_side, other_side = trials[pairs, first], trials[pairs, first + 1]
    return other_side


def _doubt_around(
    roots: Floats, margin: Function, breaks: Floats, period: float
) -> tuple[Floats, Floats]:
    """The stretch around each root on which `margin` is not positive.

    It stops at the data's ends.
    """
    grid = np.concatenate([breaks, np.linspace(breaks[0], breaks[-1], 512)])
    grid = np.unique(np.concatenate([grid - period, grid, grid + period]) if period else grid)
    sure = np.r_[grid[0], grid[margin(grid) > 0], grid[-1]]
    after = np.clip(np.searchsorted(sure, roots), 1, len(sure) - 1)
    lower, upper = np.split(_bisect(margin, np.tile(roots, 2), sure[np.r_[after - 1, after]]), 2)
    return lower, upper
