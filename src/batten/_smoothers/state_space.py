"""The smoothing spline as a Kalman filter, in O(n)."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from batten._forking import cached_property
from batten._inputs.knots import Knots
from batten._inputs.rows import NO_WEIGHTS, Rows
from batten._kernels.knots import coarsen, find_range
from batten._kernels.likelihood import join_scans, scan, summarise
from batten._kernels.process import LINKED, PERIODIC, PLAIN, belief_size
from batten._kernels.sweep import LEGS, STRETCH, leave_one_out, sweep
from batten._kernels.tracing import WIDTH
from batten._smoothers import stencils
from batten._smoothers.smoother import ZOOM, Solution, refuse_correlated, refuse_dense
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
_NOTHING: Floats = np.empty(0)


class StateSpace:
    def __init__(self, rows: Rows, knots: Knots, order: int, variant: int) -> None:
        self.rows, self.knots, self.order, self.variant = rows, knots, order, variant
        find_range(order, variant)(knots.table, knots.series)
        self.count = len(knots.series)
        self._spectra: dict[bytes, Spectrum] = {}
        self.null_dimension = 1 if variant == PERIODIC else order
        self.size = belief_size(order, variant)
        # Plain numbers spare a criterion the cost of broadcasting, which shows on short series.
        self._n_and_unit = (
            (knots.series["n"].item(), knots.series["summary_unit"].item())
            if self.count == 1
            else None
        )
        # Nanoseconds for one pass over one series, roughly.
        self.cost = 5.0 * self.size * len(knots.table) / self.count

    @property
    def most_df(self) -> Floats:
        return np.asarray(self.knots.series["stop"] - self.knots.series["start"], float)

    def survey(self, which: Integers) -> Summary:
        series = self.knots.series
        roughest = series["roughest"][which]
        if self.count == 1:
            knots, extent = len(self.knots.table), series["smoothest"].item() - roughest.item(0)
        else:
            knots = (series["stop"] - series["start"])[which].min()
            extent = (series["smoothest"][which] - roughest).max()
        stencil = stencils.survey(extent, fine=knots <= FEW_KNOTS)
        binned = knots >= MANY_KNOTS and self.count == 1 and self.variant == PLAIN
        scans = (self._scan_with_bins if binned else self._scan)(which, roughest, stencil.nodes)
        return self._summarise(which, roughest, stencil, scans)

    def zoom(self, which: Integers, centres: Floats) -> Summary:
        stencil = stencils.window()
        return self._summarise(which, centres, stencil, self._scan(which, centres, stencil.nodes))

    def _scan(
        self, which: Integers, origins: Floats, nodes: Floats, knots: Knots | None = None
    ) -> Floats:
        knots, tasks = knots or self.knots, 2 * len(which) * len(nodes) // WIDTH
        halves = np.empty((tasks, (self.size + 4) * WIDTH))
        scans = np.zeros((len(which), 2, len(nodes) + 1))
        task = partial(
            scan(self.order, self.variant), knots.table, knots.series, which, origins, nodes, halves
        )
        spread(task, tasks, tasks * 4.0 * self.size * len(knots.table) / self.count)
        join_scans(self.order, self.variant)(knots.table, knots.series, which, halves, scans)
        return scans

    def _scan_with_bins(self, which: Integers, origins: Floats, nodes: Floats) -> Floats:
        """Where the fit is far smoother than the knots, bins change L and Q only by known terms."""
        table, one = self.knots.table, self.knots.series[0]
        bins = np.empty((len(table) // KNOTS_PER_BIN, table.shape[1]))
        for exact in range(WIDTH, len(nodes), WIDTH):
            lam = math.exp(min(origins[0] + nodes[exact - 1] - one["log_lam_unit"], 100.0))
            limit = lam * BIN_WIDTH ** (2 * self.order)
            bins_if_even = (one["total_weight"] / limit) ** (0.5 / self.order)
            if bins_if_even < 2 * len(bins) and (
                count := coarsen(self.order)(table, one["span"], limit, bins)
            ):
                break
        else:
            return self._scan(which, origins, nodes)
        coarse = Knots(bins[:count], self.knots.series.copy(), self.knots.of_row)
        coarse.series["stop"] = count
        overlap = np.append(nodes[exact - 1 :], [nodes[-1]] * (WIDTH - 1))
        rough = self._scan(which, origins, nodes[:exact])
        smooth = self._scan(which, origins, overlap, coarse)[..., :-1]
        smooth[:, 0] += (len(table) - count) * overlap
        smooth += rough[..., -2:-1] - smooth[..., :1]
        return np.concatenate(
            [rough[..., :-1], smooth[..., 1 : 1 - WIDTH], rough[..., -1:]], axis=2
        )

    def _summarise(
        self, which: Integers, origins: Floats, stencil: stencils.Stencil, scans: Floats
    ) -> Summary:
        series, out = self.knots.series, np.empty((8, len(which), len(stencil.outputs)))
        summarise(self.null_dimension)(
            series, which, origins, scans, stencil.outputs, stencil.first, stencil.weights, out
        )
        n, unit = self._n_and_unit or (
            series["n"][which, None],
            series["summary_unit"][which, None],
        )
        return Summary(*out, n, self.null_dimension, unit, _Extras(self, which, origins, stencil))  # type: ignore[call-arg]

    def solve(self, log_lam: Floats) -> Solution:
        series = self.knots.series
        fitted, totals = np.empty(len(self.knots.table) + 1), np.empty((2 * self.count, 3))
        self._sweep(log_lam, fitted, _NOTHING, totals)
        totals = totals[::2] + totals[1::2]
        df, residual_df, rss = totals[:, 0], totals[:, 1], totals[:, 2]
        if self.variant == LINKED:  # Links carry part of the leverage and of the residual.
            df, residual_df, rss = self._totals_by_zoom(log_lam)
        fitted = self.knots.to_rows(fitted, self.rows)
        return Solution(fitted, df, residual_df, rss, series["summary_unit"])

    def _totals_by_zoom(self, log_lam: Floats) -> tuple[Floats, Floats, Floats]:
        series = self.knots.series
        resolved = np.clip(log_lam, series["roughest"] - 7, series["smoothest"] + 30)
        window, middle = self.zoom(np.arange(self.count), resolved), len(ZOOM) // 2
        # Nearer to interpolation, n - df goes as lam and RSS as its square.
        share = np.exp(np.minimum(np.maximum(log_lam, series["rough_limit"]) - resolved, 0))
        residual_df = window.residual_df[:, middle] * share
        return series["n"] - residual_df, residual_df, window.rss[:, middle] * share**2

    def leverage(self, log_lam: Floats) -> Floats:
        """At each knot, if errors are independent, with one spare element at the end."""
        fitted, leverage = np.empty((2, len(self.knots.table) + 1))
        self._sweep(log_lam, fitted, leverage, np.empty((2 * self.count, 3)))
        return leverage

    def _sweep(self, log_lam: Floats, fitted: Floats, leverage: Floats, totals: Floats) -> None:
        beliefs = np.empty((len(fitted) - 1, self.size))
        paused = np.empty((2 * self.count, self.size))
        run = partial(
            sweep(self.order, self.variant),
            self.knots.table,
            self.knots.series,
            log_lam,
            beliefs,
            paused,
            fitted,
            leverage,
            totals,
        )
        if self.count > 1 or self.cost < 2e5:
            spread(partial(run, 0, LEGS), self.count, 2 * self.cost * self.count)
        else:
            spread(lambda first, last: run(first, last, 0, 1), 2, self.cost)
            spread(lambda first, last: run(first + 2, last + 2, 0, 1), 2, self.cost)

    def beliefs(self, log_lam: Floats) -> Floats:
        """What the forward and the mirrored filter believe on arriving at each knot."""
        beliefs = np.empty((2, len(self.knots.table), self.size))
        spare = (
            np.empty((2 * self.count, self.size)),
            _NOTHING,
            _NOTHING,
            np.empty((2 * self.count, 3)),
        )

        def run(first: int, last: int) -> None:
            for leg in range(first, last):
                sweep(self.order, self.variant)(
                    self.knots.table,
                    self.knots.series,
                    log_lam,
                    beliefs[leg],
                    *spare,
                    leg,
                    leg + 1,
                    0,
                    self.count,
                )

        spread(run, 2, 2 * self.cost * self.count)
        return beliefs

    @property
    def period(self) -> float:
        return float(self.knots.series["span"][0]) if self.variant == PERIODIC else 0.0

    def on(self, x: Floats, y: Floats, weights: Floats = NO_WEIGHTS) -> "StateSpace":
        """The same kind of spline, for the series in the rows of y."""
        rows = Rows.on(x, np.ascontiguousarray(y), weights)
        return StateSpace(rows, Knots.merge(rows, 1, self.period), self.order, self.variant)

    def spectrum(self, s: int) -> Spectrum:
        """The Demmler-Reinsch basis on the used rows of series s."""
        if self.variant == LINKED:
            refuse_correlated("This criterion")
        rows, one = self.rows.part(s, s + 1), self.knots.series[s]
        used = rows.used
        x, weights = rows.x[used], rows.used_weights[used]
        refuse_dense(len(x), "rows")

        def smooth(vectors: Floats, log_lam: float) -> Floats:
            smoother = self.on(x, vectors, np.tile(weights, len(vectors)))
            return smoother.solve(np.full(len(vectors), log_lam)).fitted.reshape(vectors.shape)

        knot_of_row = (
            self.knots.of_row[self.rows.starts[s] : self.rows.starts[s + 1]][used] - one["start"]
        )
        return by_ladder(smooth, knot_of_row, weights, self.null_dimension, one["roughest"])

    def spectral(self, s: int) -> Spectral:
        rows = self.rows.part(s, s + 1)
        design = rows.x.tobytes() + rows.used_weights.tobytes()
        if design not in self._spectra:
            self._spectra[design] = self.spectrum(s)
        return self._spectra[design].smoother(rows.y[None, rows.used])

    @cached_property
    def _left_out_rows(self) -> tuple[Floats, Integers]:
        return self.knots.scaled_rows(self.rows)

    def leave_one_out(self, which: Integers, log_lam: Floats) -> Floats:
        """Sums of squared leave-one-out errors. Rows of `log_lam` are whole groups of lanes."""
        if self.variant == LINKED:
            refuse_correlated("Leave-one-out")
        series, lanes = self.knots.series, log_lam.reshape(-1, WIDTH)
        owners, out = np.repeat(which, len(lanes) // len(which)), np.empty_like(lanes)
        room = STRETCH + int((series["stop"] - series["start"]).max()) // STRETCH + 2
        run = partial(
            leave_one_out(self.order, self.variant),
            self.knots.table,
            series,
            *self._left_out_rows,
            owners,
            lanes,
        )
        spread(
            lambda *tasks: run(np.empty((room, self.size * WIDTH)), out, *tasks),
            len(lanes),
            4 * len(lanes) * self.cost,
        )
        totals = np.maximum(out.reshape(log_lam.shape), series["rounding"][which, None])
        return np.asarray(totals * series["square_unit"][which, None])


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
        pairs = zip(self.which, grids, strict=True)
        sums = (
            grid[None] * np.nan
            if self.smoother.knots.series["fault"][s]
            else self.smoother.spectral(s).at(grid).spectral_sum(of_shrinkage, of_sizes)
            for s, grid in pairs
        )
        return np.concatenate(list(sums))
