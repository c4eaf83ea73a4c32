"""Observations of one or more series, flat, in the caller's order within each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from batten._inputs.points import Points
from batten._runs import number_runs
from batten._types import Flags, Floats, Integers


@dataclass(frozen=True, slots=True, weakref_slot=True, eq=False)
class Rows:
    """Series s is y[starts[s]:starts[s + 1]]. Rows with the same x are replicates."""

    x: Floats
    shares_x: bool  # if so, x is that of one series, and serves them all
    y: Floats
    weights: Floats | None
    starts: Integers
    order: Integers | None  # sorts each series' x, counting from its start; None if it is sorted

    @classmethod
    def on(cls, x: Floats, y: Floats, weights: Floats | None = None) -> Rows:
        """Series that share x, one after another in y."""
        ordered = np.count_nonzero(x[1:] >= x[:-1]) == len(x) - 1
        starts = np.arange(0, y.size + 1, len(x))
        flat_weights = None if weights is None else weights.reshape(-1)
        return cls(x, True, y.reshape(-1), flat_weights, starts, None if ordered else np.argsort(x))

    @classmethod
    def ragged(cls, x: Floats, y: Floats, weights: Floats | None, starts: Integers) -> Rows:
        """Series with an x each, which may turn out to be the same."""
        lengths = np.diff(starts)
        first = x[: lengths[0]]
        if (lengths == len(first)).all() and (x.reshape(len(lengths), -1) == first).all():
            return cls.on(first.copy(), y, weights)
        return cls.apart(x, y, weights, starts)

    @classmethod
    def apart(cls, x: Floats, y: Floats, weights: Floats | None, starts: Integers) -> Rows:
        """Series with an x each."""
        falls = np.flatnonzero(~(x[1:] >= x[:-1])) + 1
        if np.isin(falls, starts).all():
            return cls(x, False, y, weights, starts, None)
        series = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
        return cls(x, False, y, weights, starts, np.lexsort((x, series)) - starts[series])

    @classmethod
    def joined(cls, parts: Sequence[Rows]) -> Rows:
        """The series of several, which came from one."""
        first, y = parts[0], np.concatenate([own.y for own in parts])
        weights = (
            None
            if first.weights is None
            else np.concatenate([np.asarray(own.weights) for own in parts])
        )
        if first.shares_x:
            return cls.on(first.x, y, weights)
        starts = np.cumsum(np.concatenate([[0], *(np.diff(own.starts) for own in parts)]))
        return cls.apart(np.concatenate([own.x for own in parts]), y, weights, starts)

    def at(self, x: Floats) -> Rows:
        """With other x, laid out as its own are."""
        if self.shares_x:
            return Rows.on(x, self.y, self.weights)
        return Rows.apart(x, self.y, self.weights, self.starts)

    @property
    def count(self) -> int:
        return len(self.starts) - 1

    @property
    def points(self) -> Points:
        return Points(self.x, self.starts, self.shares_x, at_rows=True)

    def x_of(self, positions: Integers) -> Floats:
        return self.x[positions % len(self.x) if self.shares_x else positions]

    @property
    def used(self) -> Flags:
        """Which rows take part in the fit."""
        present = ~(np.isnan(self.y).reshape(-1, max(len(self.x), 1)) | np.isnan(self.x)).ravel()
        return present if self.weights is None else present & (self.weights > 0)

    @property
    def used_weights(self) -> Floats:
        """A weight for every row: 0 for those that take no part."""
        return np.where(self.used, 1.0 if self.weights is None else self.weights, 0.0)

    def spread(self, per_series: NDArray[Any]) -> NDArray[Any]:
        """Each series' value, on each of its rows."""
        return np.repeat(per_series, self.starts[1:] - self.starts[:-1])

    def total(self, per_row: NDArray[Any]) -> Floats:
        """The sum over each series' rows."""
        return np.asarray(np.add.reduceat(per_row, self.starts[:-1], dtype=float))

    def split(self, per_row: NDArray[Any]) -> list[NDArray[Any]]:
        return np.split(per_row, self.starts[1:-1])

    def sorted_positions(self) -> tuple[Integers, Integers]:
        """Of the used rows, by series and then by ascending x; and how many each series has."""
        positions, used = np.arange(len(self.y)), self.used
        if self.order is not None:
            positions = np.resize(self.order, len(self.y)) + self.spread(self.starts[:-1])
        counts = self.starts[1:] - self.starts[:-1]
        if not used.all():
            positions, counts = positions[used[positions]], self.total(used).astype(np.int64)
        if self.shares_x:
            x = self.x if self.order is None else self.x[self.order]
        else:
            x = self.x[positions]
        if (x[1:] == x[:-1]).any():
            self._order_ties(positions, counts)
        return positions, counts

    def _order_ties(self, positions: Integers, counts: Integers) -> None:
        """In place, in an order that is neither the caller's nor y's, and is free of units."""
        x, owner = self.x_of(positions), np.arange(self.count).repeat(counts)
        same = (x[1:] == x[:-1]) & (owner[1:] == owner[:-1])
        tied = np.flatnonzero(np.append(same, False) | np.append(False, same)) if len(x) else owner
        own, x, owner = positions[tied], x[tied], owner[tied]
        weights = np.ones(len(own)) if self.weights is None else self.weights[own]
        ranks = np.empty(len(own))
        ranks[np.lexsort((weights, x, self.y[own], owner))] = number_runs(np.bincount(owner))[1]
        positions[tied] = own[np.lexsort((np.sin(1e3 * ranks**2), x, owner))]

    def in_order(self) -> list[Integers]:
        """The same positions, for each series."""
        positions, counts = self.sorted_positions()
        return np.split(positions, np.cumsum(counts)[:-1])

    def tied(self, tolerance: Callable[[Floats], float]) -> Rows:
        """With exact ties for x that are within a tolerance, a function of a series' gaps."""
        every_x = self.x.copy()
        for start, stop in pairwise(self.starts[: 2 if self.shares_x else None].tolist()):
            x = every_x[start:stop]
            order = np.arange(len(x)) if self.order is None else self.order[start:stop]
            ordered = x[order]
            gaps = np.diff(ordered)
            limit = tolerance(gaps[gaps > 0]) if (gaps > 0).any() else 0.0
            if ((gaps > 0) & (gaps <= limit)).any():
                firsts = np.flatnonzero(np.append(True, ~(gaps <= limit)))
                counts = np.diff(firsts, append=len(x))
                # A long chain of small gaps is dense sampling, not rounding.
                narrow = ordered[firsts + counts - 1] - ordered[firsts] <= 2 * limit
                x[order] = np.where(narrow.repeat(counts), ordered[firsts].repeat(counts), ordered)
        return replace(self, x=every_x)

    def reweighted(self, factors: NDArray[Any]) -> Rows:
        """With its weights times these. A weight that is not allowed stays, to be reported."""
        if self.weights is None:
            return replace(self, weights=np.asarray(factors, float))
        allowed = (self.weights >= 0) & (self.weights < np.inf)
        return replace(self, weights=self.weights * np.where(allowed, factors, 1.0))

    def take(self, series: Integers | slice) -> tuple[Rows, Integers | slice]:
        """Some of the series, and where their rows were. A slice gives a view."""
        points, picked = self.points.take(series)
        own_x = slice(None) if self.shares_x else picked
        weights = None if self.weights is None else self.weights[picked]
        order = None if self.order is None else self.order[own_x]
        return Rows(points.x, self.shares_x, self.y[picked], weights, points.starts, order), picked

    def one(self, s: int) -> Rows:
        return self.take(slice(s, s + 1))[0]
