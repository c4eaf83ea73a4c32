"""The rows of some series, laid out for the filter of a spline together with its terms."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from batten._inputs.knots import Knots
from batten._inputs.rows import Rows
from batten._kernels.joint import GAP, INTENSITY, LEAST_CROSSED, REACH, SCALE, VARIANCE
from batten._kernels.knots import LEAST_WEIGHT
from batten._kernels.process import X
from batten._runs import Runs
from batten._smoothers.grouped import group_by
from batten._smoothers.harmonics import turns_of
from batten._types import Flags, Floats, Integers

# The filter subtracts variances. So a gap is shortened if the spline's variance across it would be
# this many times the next ones', by when its two sides have all but nothing to do with each other.
# The smoother's variances lose twice as many digits, so they have a lower limit.
GREATEST_GROWTH, GREATEST_FOR_VARIANCES = 1e10, 1e6
# A gap of less than this share of the longer ones says nothing of how dense the rows are.
_NEAR_TIE = 1e-4
# The roughest spline has a cutoff period of this many usual gaps.
_SHORTEST_CUTOFF = 2.0
# Where its stiffness varies, it may be rougher by this much in log lam.
_LOCALLY_ROUGHER = 10.0


class JointRows(Runs):
    """Job j is series[j]. Its used rows, by ascending x, are starts[j] to starts[j + 1].

    Gaps are in units of its span, y in the knots' units, and a row of median weight has 1.
    """

    def __init__(
        self,
        rows: Rows,
        knots: Knots,
        series: Integers,
        order: int,
        periods: Floats,
        columns: Sequence[Floats],
    ) -> None:
        """Each job has a row of `periods`. If any has free `columns`, on all its rows, all do."""
        self.series, self.order, self.periods, self.columns = series, order, periods, columns
        self.positions, counts = rows.sorted_positions()
        if len(series) < rows.count:
            self.positions = self.positions[np.isin(np.arange(rows.count), series).repeat(counts)]
        super().__init__(counts[series])
        self.x = rows.x_of(self.positions)
        self.span, self.knot_counts = knots.extents["span"][series], knots.counts[series]
        self.tied = self.knot_counts < self.n
        self._weigh(rows, knots)
        self._lay_out(knots)
        centre = self.spread(knots.units["centre"][series])
        self._standardise(rows, rows.y[self.positions] / self.spread(self.y_unit) - centre)

    def rows_of(self, job: int) -> slice:
        return slice(*self.starts[job : job + 2].tolist())

    def _weigh(self, rows: Rows, knots: Knots) -> None:
        units = knots.units[self.series]
        # A usual row's weight, beside the knots' unit.
        self.weights, self.lightness = np.ones(len(self.x)), np.ones(self.count)
        if rows.weights is not None:
            weights = rows.weights[self.positions] / self.spread(units["weight"])
            weights = np.maximum(weights, LEAST_WEIGHT)
            self.lightness = self.quantile(weights)
            self.weights = weights / self.spread(self.lightness)
        self.total_weight = self.total(self.weights)
        self.y_unit, self.summary_unit = units["y"], units["summary"]
        self.weight_unit = self.lightness * units["weight"]
        self.square = self.lightness * units["square"]
        self.log_unit = (2 * self.order - 1) * np.log(self.span) + np.log(self.weight_unit)

    def _lay_out(self, knots: Knots) -> None:
        order, x, span = self.order, self.x, self.spread(self.span)
        table = self.table = np.empty((len(x), SCALE + 1))
        table[1:, GAP] = x[1:] - x[:-1]
        table[self.firsts, GAP] = 0
        table[:, GAP] /= span
        knot, places = knots.of_row[self.positions], knots.table[:, X]
        self.is_new: Flags = np.ones(len(x), bool)  # for the first row at each x
        self.is_new[1:] = knot[1:] != knot[:-1]
        self.usual_gap = self._usual_gaps()

        farthest = GREATEST_GROWTH ** (1 / (2 * order - 1))
        ahead = np.minimum(knot + order, self.spread(knot[self.lasts]))
        table[:, LEAST_CROSSED] = farthest * (places[ahead] - places[knot]) / span
        table[:, REACH] = self.spread(farthest * self.usual_gap ** (0.5 / order))
        table[:, INTENSITY], table[:, VARIANCE] = 1, 1 / self.weights
        mean_weight = self.weights
        if self.tied.any():
            tie = self.is_new.cumsum() - 1
            mean_weight = (np.bincount(tie, self.weights) / np.bincount(tie))[tie]
        table[:, SCALE] = 1 / np.sqrt(mean_weight)

        self.roughest = self.log_lam_of(_SHORTEST_CUTOFF * self.usual_gap * self.span)
        self.roughest -= np.maximum(np.log(self.usual_gap * self.knot_counts), 0)
        self.smoothest = self.log_lam_of(2 * self.span)
        if knots.graded:
            self._grade(knots.intensity, knot, ahead)

    def _usual_gaps(self) -> Floats:
        """The median, of those that are not near ties. A job with a single x has 1."""
        knots, counts = Runs(self.knot_counts), self.knot_counts
        gaps, firsts = knots.sorted(self.table[:, GAP][self.is_new]), knots.firsts
        longer = gaps[firsts + np.minimum(1 + (counts - 1) * 3 // 4, counts - 1)]
        small = knots.total(gaps < _NEAR_TIE * knots.spread(longer))
        return np.where(counts > 1, gaps[firsts + (small + counts) // 2], 1.0)

    def _grade(self, intensity: Floats, knot: NDArray[Any], ahead: NDArray[Any]) -> None:
        table, first = self.table, self.spread(knot[self.firsts])
        before = table[:, INTENSITY] = intensity[np.maximum(knot - 1, first)]
        calmer = np.minimum(intensity[np.maximum(ahead - 1, first)] / before, 1)
        table[:, LEAST_CROSSED] *= calmer ** (1 / (2 * self.order - 1))
        table[:, REACH] /= before ** (0.5 / self.order)
        least = np.log(np.minimum.reduceat(intensity[knot], self.firsts))
        most = np.log(np.maximum.reduceat(intensity[knot], self.firsts))
        self.roughest += np.maximum(least, most - _LOCALLY_ROUGHER)
        self.smoothest += most

    def log_lam_of(self, cutoff_period: Floats) -> Floats:
        bandwidth = 2 * self.order * np.log(cutoff_period / self.span / math.tau)
        return np.asarray(self.log_unit + np.log(self.total_weight) + bandwidth)

    def _standardise(self, rows: Rows, y: Floats) -> None:
        """A job's free columns and its y are the last of `targets`, after any zeros."""
        self.widths = np.array([own.shape[1] for own in self.columns] or [0] * self.count, int)
        self.null_dimension, widest = self.order + self.widths, self.widths.max(initial=0)
        targets = self.targets = np.zeros((len(y), widest + 1))
        for job, own in enumerate(self.columns):
            used = self.positions[self.rows_of(job)] - rows.starts[self.series[job]]
            targets[self.rows_of(job), widest - own.shape[1] : -1] = own[used]
        low = np.minimum.reduceat(targets[:, :-1], self.firsts)
        high = np.maximum.reduceat(targets[:, :-1], self.firsts)
        self.centres, self.spreads = (low + high) / 2, np.where(high > low, (high - low) / 2, 1)
        targets[:, :-1] = (targets[:, :-1] - self.spread(self.centres)) / self.spread(self.spreads)
        targets[:, -1] = y

        # For each free column, the share of it that those before it leave unexplained.
        self.novelty, self.least_squares = np.ones(low.shape), np.zeros(low.shape)
        self.rounding = np.empty(self.count)
        along = (self.x - self.spread(self.x[self.firsts])) * self.spread(2 / self.span) - 1
        for jobs, own_rows in self.by_length():
            own_along = along[own_rows].reshape(len(jobs), -1)
            own_targets = targets[own_rows].reshape(len(jobs), -1, widest + 1)
            for alike in group_by(self.widths[jobs].tolist()):
                first = widest - self.widths[jobs[alike[0]]]
                given = own_along[alike], own_targets[alike, :, first:]
                own_targets[alike, :, -1] = self._regress(jobs[alike], first, *given)
            targets[own_rows] = own_targets.reshape(-1, widest + 1)

    def _regress(self, jobs: Integers, first: int, along: Floats, targets: Floats) -> Floats:
        """What least squares leaves of y, which saves its digits. The jobs are of one shape."""
        order, (count, n, width) = self.order, targets.shape
        design = np.empty((count, order + width, n)).mT
        design[..., 0], design[..., order:] = 1, targets
        for power in range(1, order):
            design[..., power] = design[..., power - 1] * along
        triangle = np.zeros((count, order + width, order + width))
        triangle[:, :n] = np.linalg.qr(design, mode="r")
        lengths = np.sqrt(np.square(triangle).sum(1)) + 1e-300
        self.novelty[jobs, first:] = (np.abs(triangle.diagonal(0, 1, 2)) / lengths)[:, order:-1]
        self.rounding[jobs] = 1e-28 * lengths[:, -1] ** 2
        fit = np.linalg.pinv(triangle[:, :-1, :-1], 1e-12) @ triangle[:, :-1, -1:]
        self.least_squares[jobs, first:] = fit[:, order:, 0]
        return np.asarray(design[..., -1] - (design[..., :-1] @ fit)[..., 0])

    @cached_property
    def turns(self) -> list[Floats]:
        """For each season, on each row."""
        return [turns_of(self.x, self.spread(period)) for period in self.periods.T]
