"""The smoothing spline as a Kalman filter, in O(n)."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from batten._inputs.knots import Knots
from batten._inputs.rows import Rows
from batten._kernels.knots import coarsen, find_range
from batten._kernels.likelihood import join_scans, scan, summarise
from batten._kernels.records import LAM_RANGE
from batten._kernels.sweep import (
    BENDS,
    LEGS,
    STEP_SHARE,
    STRETCH,
    count_of_totals,
    leave_one_out,
    sweep,
)
from batten._kernels.tracing import WIDTH
from batten._smoothers import stencils
from batten._smoothers.smoother import Solution, refuse_correlated, refuse_dense
from batten._smoothers.spectral import Spectral
from batten._smoothers.spectrum import Spectrum, by_ladder
from batten._summary import Elementwise, Summary
from batten._threads import spread
from batten._types import Floats, Integers

# Few knots make a ragged spectrum, which needs closer nodes; and they cost little.
FEW_KNOTS = 300
# From this many knots, the smooth part of a survey runs on bins, if they are few enough. A bin is
# this wide, in bandwidths, where that part begins.
MANY_KNOTS, KNOTS_PER_BIN, BIN_WIDTH = 3000, 3, 0.45
# A sweep of fewer nanoseconds than this gains nothing from a second thread.
_SHORT_SWEEP = 2e5
_UNUSED: Floats = np.empty(0)
_NO_DETAILS: Floats = np.empty((0, 0))


class StateSpace:
    def __init__(self, rows: Rows, knots: Knots, order: int) -> None:
        self.rows, self.knots, self.process = rows, knots, knots.process(order)
        self.count = len(knots.extents)
        self._everyone = np.arange(self.count)
        self.ranges = np.empty(self.count, LAM_RANGE)
        self._records = knots.extents, knots.units, knots.tallies, self.ranges
        find_range(order, self.process.periodic)(knots.table, *self._records)
        self._spectra: dict[bytes, Spectrum] = {}
        self._surveyed: tuple[Floats, stencils.Stencil, Floats] | None = None
        self._kept: tuple[Floats, Floats] | None = None  # a log lam, and both beliefs at it
        self._solved: tuple[Floats, Floats] | None = None  # a log lam, and the totals at it
        self.size = self.process.belief_size
        # Plain numbers spare a criterion the cost of broadcasting, which shows on short series.
        self._n_and_unit = (
            (knots.tallies["n"].item(), knots.units["summary"].item()) if self.count == 1 else None
        )
        # Nanoseconds for one pass over one series, roughly.
        self.cost = 5.0 * self.size * len(knots.table) / self.count

    @property
    def most_df(self) -> Floats:
        return self.knots.counts.astype(float)

    def survey(self, which: Integers) -> Summary:
        """That of all the series is kept, since several criteria may ask for it."""
        if len(which) < self.count:
            return self._summarise(which, *self._survey(which))
        self._surveyed = self._surveyed or self._survey(which)
        return self._summarise(which, *self._surveyed)

    def _survey(self, which: Integers) -> tuple[Floats, stencils.Stencil, Floats]:
        roughest = self.ranges["roughest"][which]
        if self.count == 1:
            knots = len(self.knots.table)
            extent = self.ranges["smoothest"].item() - roughest.item(0)
        else:
            knots = int(self.knots.counts[which].min())
            extent = (self.ranges["smoothest"][which] - roughest).max()
        stencil = stencils.survey(extent, fine=knots <= FEW_KNOTS)
        can_bin = self.count == 1 and not self.process.periodic
        run = self._scan_with_bins if knots >= MANY_KNOTS and can_bin else self._scan
        return roughest, stencil, run(which, roughest, stencil.nodes)

    def zoom(self, which: Integers, centres: Floats) -> Summary:
        stencil = stencils.window()
        return self._summarise(which, centres, stencil, self._scan(which, centres, stencil.nodes))

    def deviances(
        self, which: Integers, log_lam: Floats, log_decay: Floats, nugget: Floats
    ) -> Floats:
        """Minus twice the restricted log likelihood, up to a constant, with other noise.

        Each series has a row of whole groups of lanes. See `likelihood.Trial` for the table.
        """
        lanes = [own.reshape(-1, WIDTH) for own in (log_lam, log_decay, nugget)]
        scans = self._scan(which, _UNUSED, np.zeros(log_lam.shape[1]), trials=np.hstack(lanes))
        misfit = np.maximum(scans[:, 1, :-1], self.knots.tallies["rounding"][which, None])
        freedom = self.knots.counts[which, None] - self.process.null_dimension
        level = np.log(misfit) - (log_lam - self.ranges["unit"][which, None])
        return np.asarray(scans[:, 0, :-1] + scans[:, 0, -1:] + freedom * level)

    def sampled(self, s: int, stretches: int, length: int) -> StateSpace:
        """For `deviances` of series s alone, on evenly spread stretches of its knots."""
        extents, part = self.knots.extents.copy(), copy.copy(self)
        firsts = np.linspace(extents["start"][s], extents["stop"][s] - length, stretches)
        table = self.knots.table[(firsts.astype(int)[:, None] + np.arange(length)).ravel()]
        extents["start"], extents["stop"] = 0, len(table)
        part.knots = replace(self.knots, table=table, extents=extents)
        return part

    def _scan(
        self,
        which: Integers,
        origins: Floats,
        nodes: Floats,
        knots: Knots | None = None,
        trials: Floats | None = None,
    ) -> Floats:
        knots, tasks = knots or self.knots, 2 * len(which) * len(nodes) // WIDTH
        varied = int(trials is not None)
        process = knots.process(self.process.order)
        halves = np.empty((tasks, (process.belief_size + 4 + 2 * varied) * WIDTH))
        if trials is not None:
            halves[:, : trials.shape[1]] = trials.repeat(2, 0)
        scans = np.zeros((len(which), 2, len(nodes) + 1))
        table, extents = knots.table, knots.extents
        given = table, extents, self.ranges, which, origins, nodes, halves
        task = partial(scan(process, varied), *given)
        spread(task, tasks, tasks * 4.0 * self.size * len(table) / self.count)
        join_scans(process, varied)(table, extents, which, halves, scans)
        return scans

    def _scan_with_bins(self, which: Integers, origins: Floats, nodes: Floats) -> Floats:
        """Where the fit is far smoother than the knots, bins change L and Q only by known terms."""
        slow, worth = self.knots.to_a_slow_curve()
        for exact in range(WIDTH, len(nodes), WIDTH):
            if coarse := self._bins(slow, worth // KNOTS_PER_BIN, origins[0] + nodes[exact - 1]):
                break
        else:
            return self._scan(which, origins, nodes)
        overlap = np.append(nodes[exact - 1 :], [nodes[-1]] * (WIDTH - 1))
        rough = self._scan(which, origins, nodes[:exact])
        smooth = self._scan(which, origins, overlap, coarse)[..., :-1]
        smooth[:, 0] += (len(self.knots.table) - len(coarse.table)) * overlap
        smooth += rough[..., -2:-1] - smooth[..., :1]
        return np.concatenate(
            [rough[..., :-1], smooth[..., 1 : 1 - WIDTH], rough[..., -1:]], axis=2
        )

    def _bins(self, knots: Knots, most: int, log_lam: float) -> Knots | None:
        """For fits at least this smooth, if they would be few enough."""
        order = self.process.order
        lam = math.exp(min(log_lam - self.ranges["unit"].item(), 100.0))
        limit = lam * BIN_WIDTH ** (2 * order)
        bins_if_even = (knots.tallies["total_weight"].item() / limit) ** (0.5 / order)
        if bins_if_even >= 2 * most and not knots.graded:
            return None
        bins, extents = np.empty((most, knots.table.shape[1])), knots.extents.copy()
        count = coarsen(knots.process(order))(knots.table, extents["span"].item(), limit, bins)
        extents["stop"] = count
        return replace(knots, table=bins[:count], extents=extents) if count else None

    def _summarise(
        self, which: Integers, origins: Floats, stencil: stencils.Stencil, scans: Floats
    ) -> Summary:
        out, null = np.empty((8, len(which), len(stencil.outputs))), self.process.null_dimension
        summarise()(
            null,
            *self._records,
            which,
            origins,
            scans,
            stencil.outputs,
            stencil.first,
            stencil.weights,
            out,
        )
        n, unit = self._n_and_unit or (
            self.knots.tallies["n"][which, None],
            self.knots.units["summary"][which, None],
        )
        return Summary(*out, n, null, unit, _Extras(self, which, origins, stencil))  # type: ignore[call-arg]

    def solve(self, log_lam: Floats) -> Solution:
        fitted = np.empty(len(self.knots.table))
        # Rows that take no part are about to need the curve between the knots.
        keep = self.knots.left_out
        beliefs = np.empty(((1 + keep) * len(fitted), self.size))
        totals = self._sweep(log_lam, beliefs, fitted, _UNUSED)
        if keep:
            self._kept = log_lam.copy(), beliefs.reshape(2, len(fitted), self.size)
        del beliefs  # They are most of a long fit's memory.
        totals = totals[::2] + totals[1::2]
        if self.knots.correlated:  # Terms of either sign can leave only rounding.
            np.maximum(totals, 0, out=totals)
        self._solved = log_lam.copy(), totals
        fitted, unit = self.knots.to_rows(fitted, self.rows), self.knots.units["summary"]
        return Solution(fitted, totals[:, 0], totals[:, 1], totals[:, 2], unit)

    def mean_square_bends(self, log_lam: Floats) -> Floats:
        """Over each series' knots, of derivatives 2 to order - 1, in the table's units."""
        if self._solved is None or not np.array_equal(self._solved[0], log_lam, equal_nan=True):
            self.solve(log_lam)
        assert self._solved is not None
        return np.asarray(self._solved[1][:, BENDS:] / self.knots.counts[:, None])

    def leverage(self, log_lam: Floats) -> Floats:
        """At each knot."""
        fitted, leverage = np.empty((2, len(self.knots.table)))
        self._sweep(log_lam, np.empty((len(fitted), self.size)), fitted, leverage)
        return leverage

    def examiner(self, log_lam: Floats) -> tuple[Callable[[Integers], None], Floats]:
        """A function that writes some series' details as the table then is, and where it does.

        See `sweep.PREDICTED`. The gap after a series' last knot has none.
        """
        knots = len(self.knots.table)
        details, totals = np.zeros((knots, STEP_SHARE + 1)), self._no_totals()
        outputs = np.empty(knots), _UNUSED, details, totals
        return self._sweeper(log_lam, True, np.empty((knots, self.size)), outputs), details

    def _no_totals(self) -> Floats:
        return np.empty((2 * self.count, count_of_totals(self.process)))

    def _sweep(self, log_lam: Floats, beliefs: Floats, fitted: Floats, leverage: Floats) -> Floats:
        """Returns each direction's part of the totals."""
        totals = self._no_totals()
        sweeper = self._sweeper(log_lam, False, beliefs, (fitted, leverage, _NO_DETAILS, totals))
        sweeper(self._everyone)
        return totals

    def _sweeper(
        self, log_lam: Floats, detailed: bool, beliefs: Floats, outputs: tuple[Floats, ...]
    ) -> Callable[[Integers], None]:
        walk = partial(sweep(self.process, detailed), self.knots.table, *self._records, log_lam)
        paused = np.empty((2 * self.count, self.size))

        def run(which: Integers) -> None:
            legs = partial(walk, which, beliefs, paused, *outputs)
            if self.count > 1 or self.cost < _SHORT_SWEEP:
                spread(partial(legs, 0, LEGS), len(which), 2 * self.cost * len(which))
            else:
                spread(lambda first, last: legs(first, last, 0, 1), 2, self.cost)
                spread(lambda first, last: legs(first + 2, last + 2, 0, 1), 2, self.cost)

        return run

    def beliefs(self, log_lam: Floats) -> Floats:
        """What the forward and the mirrored filter believe on arriving at each knot."""
        if (kept := self._kept) is not None and np.array_equal(kept[0], log_lam, equal_nan=True):
            return kept[1]
        knots = len(self.knots.table)
        beliefs = np.empty((2 * knots, self.size))
        self._sweep(log_lam, beliefs, _UNUSED, _UNUSED)
        return beliefs.reshape(2, knots, self.size)

    def alike(self, s: int, y: Floats) -> StateSpace:
        """With the design of series s, for series whose y on its used rows are the rows of `y`."""
        own, picked = self.rows.take(slice(s, s + 1))
        used, copies = own.used, len(y)
        weights = None if own.weights is None else np.tile(own.weights[used], copies)
        rows = Rows.on(own.x[used], np.ascontiguousarray(y), weights)
        knots = Knots.merge(rows, 1, self.knots.period)
        if self.knots.graded:
            intensity = self.knots.intensity[self.knots.of_row[picked][used]]
            knots = knots.intensified(np.tile(intensity, copies))
        return StateSpace(rows, knots, self.process.order)

    def spectrum(self, s: int) -> Spectrum:
        """The Demmler-Reinsch basis on the used rows of series s."""
        if self.knots.correlated:
            refuse_correlated("This criterion")
        rows, picked = self.rows.take(slice(s, s + 1))
        weights = rows.used_weights[rows.used]
        refuse_dense(len(weights), "rows")

        def smooth(vectors: Floats, log_lam: float) -> Floats:
            solution = self.alike(s, vectors).solve(np.full(len(vectors), log_lam))
            return solution.fitted.reshape(vectors.shape)

        knot_of_row = self.knots.of_row[picked][rows.used] - self.knots.extents["start"][s]
        roughest = self.ranges["roughest"][s]
        return by_ladder(smooth, knot_of_row, weights, self.process.null_dimension, roughest)

    def spectral(self, s: int) -> Spectral:
        rows, (start, stop) = self.rows.one(s), self.knots.bounds[s : s + 2]
        intensity = self.knots.intensity[start:stop] if self.knots.graded else _UNUSED
        design = b"".join(part.tobytes() for part in (rows.x, rows.used_weights, intensity))
        if design not in self._spectra:
            self._spectra[design] = self.spectrum(s)
        return self._spectra[design].smoother(rows.y[None, rows.used])

    @cached_property
    def _left_out_rows(self) -> tuple[Floats, Integers]:
        return self.knots.scaled_rows(self.rows)

    def leave_one_out(self, which: Integers, log_lam: Floats) -> Floats:
        """Sums of squared leave-one-out errors. Rows of `log_lam` are whole groups of lanes."""
        knots, lanes = self.knots, log_lam.reshape(-1, WIDTH)
        if knots.correlated:
            refuse_correlated("Leave-one-out")
        owners, out = np.repeat(which, len(lanes) // len(which)), np.empty_like(lanes)
        room = STRETCH + int(knots.counts.max()) // STRETCH + 2
        given = knots.table, knots.extents, self.ranges, *self._left_out_rows, owners, lanes

        def run(first: int, last: int) -> None:
            kept = np.empty((room, self.size * WIDTH))
            leave_one_out(self.process)(*given, kept, out, first, last)

        spread(run, len(lanes), 4 * len(lanes) * self.cost)
        totals = np.maximum(out.reshape(log_lam.shape), knots.tallies["rounding"][which, None])
        return np.asarray(totals * knots.units["square"][which, None])


@dataclass(slots=True)
class _Extras:
    smoother: StateSpace
    which: Integers
    origins: Floats
    stencil: stencils.Stencil

    def leave_one_out(self) -> Floats:
        at_nodes = self.smoother.leave_one_out(
            self.which, self.origins[:, None] + self.stencil.nodes
        )
        return np.exp(self.stencil.interpolate(np.log(at_nodes)))

    def spectral_sum(self, of_shrinkage: Elementwise, of_sizes: Elementwise | None) -> Floats:
        grids = self.origins[:, None] + self.stencil.outputs
        sums = np.full(grids.shape, np.nan)
        for job, s in enumerate(self.which):
            if not self.smoother.knots.tallies["fault"][s]:
                summary = self.smoother.spectral(s).at(grids[job])
                sums[job] = summary.spectral_sum(of_shrinkage, of_sizes)
        return sums
