"""Rows as the solvers want them: sorted, scaled, with ties merged and nothing missing."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from batten._inputs.rows import Rows
from batten._kernels.knots import merge_rows
from batten._kernels.process import DECAY, INTENSITY, SCALE, VARIANCE, Process, X, Y, process_of
from batten._kernels.records import EXTENT, TALLY, UNITS
from batten._runs import Runs
from batten._types import Floats, Integers, Records

# A gap of less than this share of the span is no threat to it as a measure.
_VAST = 0.25
_UNUSED_WEIGHTS, _UNUSED_ORDER = np.empty(0), np.empty(0, np.int64)


@dataclass(frozen=True, slots=True, eq=False)
class Knots:
    """One row of `table` for each distinct x of each series, and three records for each series."""

    table: Floats
    extents: Records
    units: Records
    tallies: Records
    of_row: NDArray[np.int32]  # -1 for a row that takes no part
    period: float
    graded: bool = False  # whether the table has intensities
    correlated: bool = False  # and the columns of correlated noise

    @classmethod
    def merge(cls, rows: Rows, fewest: int, period: float = 0.0) -> Knots:
        """A series with fewer than `fewest` knots gets none, and a fault."""
        table, of_row = np.empty((len(rows.y), 3)), np.empty(len(rows.y), np.int32)
        count, weights, order = rows.count, rows.weights, rows.order
        records = np.empty(count, EXTENT), np.empty(count, UNITS), np.empty(count, TALLY)
        size = merge_rows()(
            *(rows.x, rows.shares_x, rows.y),
            *(_UNUSED_WEIGHTS if weights is None else weights, weights is not None),
            *(_UNUSED_ORDER if order is None else order, order is not None),
            *(rows.starts, period, fewest, table, of_row, *records),
        )
        return cls(table[:size], *records, of_row, period)

    def process(self, order: int) -> Process:
        return process_of(order, bool(self.period), self.graded, self.correlated)

    @property
    def left_out(self) -> bool:
        """Whether any row takes no part."""
        return len(self.table) < len(self.of_row) and bool(self.of_row.min() < 0)

    @property
    def counts(self) -> Integers:
        """How many knots each series has."""
        return np.asarray(self.extents["stop"] - self.extents["start"])

    @property
    def bounds(self) -> Integers:
        """Series s has knots bounds[s] to bounds[s + 1] - 1."""
        return np.append(self.extents["start"], len(self.table))

    @property
    def owner(self) -> Integers:
        """The series of each knot."""
        return np.repeat(np.arange(len(self.extents)), self.counts)

    @property
    def intensity(self) -> Floats:
        return self.table[:, INTENSITY] if self.graded else np.ones(len(self.table))

    def occupied_share(self) -> Floats:
        """Of each series' span. A gap counts for no more than the shorter nine tenths together.

        So a mistyped date does not pass for a long record.
        """
        gaps = np.diff(self.table[:, X], append=0.0)
        gaps[self.extents["stop"][self.counts > 0] - 1] = 0
        runs, share = Runs(self.counts), np.ones(len(self.extents))
        vast = np.flatnonzero(gaps > runs.spread(self.extents["span"] * _VAST))
        for s in set((runs.starts.searchsorted(vast, "right") - 1).tolist()):
            own = np.sort(gaps[runs.firsts[s] : runs.lasts[s]])
            share[s] = np.minimum(own, own[: math.ceil(0.9 * len(own))].sum()).sum() / own.sum()
        return share

    def intensified(self, per_row: Floats) -> Knots:
        """With the intensity of the gap after each row's knot multiplied by the row's value."""
        table = np.column_stack([self.table[:, :INTENSITY], self.intensity * self.of(per_row)])
        return replace(self, table=table, graded=True)

    def graded_copy(self) -> Knots:
        """With a table of its own, which has intensities."""
        table = self.table.copy() if self.graded else np.column_stack([self.table, self.intensity])
        return replace(self, table=table, graded=True)

    def to_a_slow_curve(self) -> tuple[Knots, int]:
        """With independent noise that such a curve cannot tell from theirs.

        Also how many independent knots they are worth.
        """
        if not self.correlated:
            return self, len(self.table)
        table, decay = self.table[:, :SCALE].copy(), np.append(self.table[:-1, DECAY], 0)
        fresh = np.maximum((1 - decay) / (1 + decay), 1e-15)
        table[:, VARIANCE] += self.table[:, SCALE] ** 2 / fresh
        return replace(self, table=table, correlated=False), int(fresh.sum())

    def of(self, per_row: Floats) -> Floats:
        """For each knot, the value on which its rows agree."""
        per_knot = np.empty(len(self.table) + 1)
        per_knot[self.of_row] = per_row
        return per_knot[:-1]

    def sum_of(self, per_row: Floats | None = None) -> Floats:
        """Over each knot's rows. With no values, how many they are."""
        return np.bincount(self.of_row + 1, per_row, len(self.table) + 1)[1:].astype(float)

    def to_rows(self, per_knot: Floats, rows: Rows) -> Floats:
        """Each row's knot's value, or NaN."""
        if len(self.table) == len(rows.y) and rows.order is None:
            return per_knot
        return np.append(per_knot, np.nan)[self.of_row]

    def share_among_rows(self, per_knot: Floats, rows: Rows) -> Floats:
        """Each knot's amount, divided among its rows by weight. Other rows get 0."""
        weights = np.where(self.of_row >= 0, rows.used_weights, 0.0)
        return np.asarray(np.append(per_knot / self.sum_of(weights), 0.0)[self.of_row] * weights)

    def scaled_rows(self, rows: Rows) -> tuple[Floats, Integers]:
        """For each used row, by knot: its weight and y, and the weight and mean y of its ties.

        Also where each knot's rows start.
        """
        used = np.flatnonzero(self.of_row >= 0)
        used = used[np.argsort(self.of_row[used], kind="stable")]
        knot = self.of_row[used]
        units = self.units[self.owner[knot]]
        weight = (1.0 if rows.weights is None else rows.weights[used]) / units["weight"]
        y = rows.y[used] / units["y"] - units["centre"]
        counts = np.bincount(knot, minlength=len(self.table))
        others = np.maximum(1 / self.table[knot, VARIANCE] - weight, 0) * (counts[knot] > 1)
        mean = self.table[knot, Y]
        other_y = mean + (mean - y) * weight / np.where(others > 0, others, 1)
        return np.column_stack([weight, y, others, other_y]), np.append(0, np.cumsum(counts))
