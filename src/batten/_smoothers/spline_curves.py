"""A smoothing spline's pieces and posterior, from the two filters' beliefs at its knots."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from batten._forking import cached_property
from batten._kernels.belief import DIFFUSE, diffuse
from batten._kernels.knots import GREATEST_LAM, LEAST_LAM, NO_LINK
from batten._kernels.posterior import (
    TAYLOR,
    VARIANCES,
    draw_posterior,
    linked_leverage,
    read_posterior,
)
from batten._kernels.process import LINKED, VARIANCE, X, state_size
from batten._smoothers.pieces import Pieces, find_gaps, make_buckets, wrap
from batten._smoothers.state_space import StateSpace
from batten._threads import spread
from batten._types import Floats, Integers

# Random numbers held at once while drawing.
_NOISE_AT_ONCE = 2**21


class SplineCurves:
    def __init__(self, smoother: StateSpace, log_lam: Floats) -> None:
        self.smoother, self.log_lam = smoother, log_lam
        self.table, self.series = smoother.knots.table, smoother.knots.series
        self.x, self.bounds = np.ascontiguousarray(self.table[:, X]), smoother.knots.bounds
        self.period = smoother.period

    @cached_property
    def _beliefs(self) -> Floats:
        return self.smoother.beliefs(self.log_lam)

    @cached_property
    def _buckets(self) -> NDArray[np.int32]:
        return make_buckets(self.x, self.bounds)

    @property
    def _lam(self) -> Floats:
        log_lam = np.clip(self.log_lam, self.series["rough_limit"], self.series["smooth_limit"])
        return np.asarray(
            np.clip(np.exp(log_lam - self.series["log_lam_unit"]), LEAST_LAM, GREATEST_LAM)
        )

    def _read(self, what: int, points: Floats, starts: Integers, gaps: Integers) -> Floats:
        order = self.smoother.order
        out = np.empty((len(gaps), 2 * order if what == TAYLOR else order))
        run = read_posterior(order, self.smoother.variant, what)
        task = partial(
            run, self.table, self.series, self.log_lam, *self._beliefs, points, starts, gaps, out
        )
        spread(task, len(out), 4.0 * self.smoother.size * len(out))
        return out

    @cached_property
    def pieces(self) -> Pieces:
        breaks, bounds, counts = self.x, self.bounds, np.diff(self.bounds)
        coefficients = self._read(TAYLOR, breaks, bounds, np.arange(len(breaks)))
        coefficients[:, 0] += np.repeat(self.series["centre"], counts)
        with np.errstate(over="ignore"):
            coefficients *= np.repeat(self.series["y_unit"], counts)[:, None]
        if self.period:
            firsts, ends = bounds[:-1][counts > 0], bounds[1:][counts > 0]
            breaks = np.insert(breaks, ends, breaks[firsts] + self.period)
            coefficients = np.insert(coefficients, ends, coefficients[firsts], axis=0)
            bounds = bounds + np.append(0, np.cumsum(counts > 0))
        return Pieces(
            breaks,
            bounds,
            coefficients,
            self.series["span"].copy(),
            self.smoother.order,
            self.period,
        )

    def _locate(self, points: Floats, starts: Integers) -> tuple[Floats, Integers]:
        if self.period:
            points = wrap(points, starts, self.x, self.bounds, self.period)
        return points, find_gaps(self.x, self.bounds, self._buckets, points, starts)

    def deviation(self, points: Floats, starts: Integers, derivative: int) -> Floats:
        knots = self.smoother.knots
        # At the rows themselves, the variance is the leverage over the weight.
        if points is self.smoother.rows.x and not (
            derivative or knots.left_out or self.smoother.variant == LINKED
        ):
            variance = self.smoother.leverage(self.log_lam)
            variance[:-1] *= self.table[:, VARIANCE]
            variance = knots.to_rows(variance, self.smoother.rows)
        else:
            points, gaps = self._locate(points, starts)
            variance = self._read(VARIANCES, points, starts, gaps)[:, derivative]
        with np.errstate(all="ignore"):
            unit = self.series["span"] ** -float(derivative) / np.sqrt(self.series["weight_unit"])
            unit[self.series["fault"] != 0] = np.nan
            return np.asarray(np.sqrt(variance) * np.repeat(unit, np.diff(starts)))

    def leverage(self) -> Floats:
        linked = self.smoother.variant == LINKED
        per_knot = self._linked_leverage() if linked else self.smoother.leverage(self.log_lam)[:-1]
        return self.smoother.knots.share_among_rows(per_knot, self.smoother.rows)

    def _linked_leverage(self) -> Floats:
        owner, index = self.smoother.knots.owner, np.arange(len(self.x))
        lam, blank = self._lam[owner], diffuse(self.smoother.order)
        sides: list[Any] = []
        gaps = []
        for beliefs, step, end in zip(
            self._beliefs, (-1, 1), (self.bounds[:-1], self.bounds[1:] - 1), strict=True
        ):
            outermost = index == end[owner]
            neighbour = np.where(outermost, index, index + step)
            cells = iter(beliefs[neighbour].T)
            belief = [[np.where(outermost, entry, next(cells)) for entry in row] for row in blank]
            knot = self.table[neighbour]
            knot[outermost, 2:] = np.column_stack([DIFFUSE / lam, 0 * lam, NO_LINK + 0 * lam])[
                outermost
            ]
            sides.append((belief, list(knot.T)))
            gaps.append(np.abs(self.x[neighbour] - self.x) / self.series["span"][owner])
        with np.errstate(all="ignore"):
            return np.asarray(
                linked_leverage(self.smoother.order, sides, list(self.table.T), gaps, lam)
            )

    def draw(
        self,
        s: int,
        points: Floats,
        derivative: int,
        sigma: float,
        count: int,
        rng: np.random.Generator,
    ) -> Floats:
        order, variant, one = self.smoother.order, self.smoother.variant, self.series[s]
        only_this_series = np.where(np.arange(len(self.bounds)) > s, len(points), 0)
        points, gaps = self._locate(points, only_this_series)
        ascending, steps, size = (
            np.argsort(points),
            int(np.ptp(gaps)) + 2 + len(points),
            state_size(order, variant),
        )
        own = self.table, self.series[s : s + 1], self.log_lam[s : s + 1], *self._beliefs
        scale = sigma / one["y_unit"] / np.sqrt(one["weight_unit"] * self._lam[s])
        # The kernel writes each state as an exact belief, whose rows end in its elements.
        column = sum(map(len, diffuse(size)[: derivative + 1])) - 1
        out, at_once = np.empty((count, len(points))), max(_NOISE_AT_ONCE // (steps * size), 1)
        for first in range(0, count, at_once):
            draws = min(at_once, count - first)
            noise = scale * rng.standard_normal((draws * steps, size))
            states = np.empty((draws * len(points), self.smoother.size))
            draw_posterior(order, variant)(*own, points[ascending], gaps[ascending], noise, states)
            out[first : first + draws, ascending] = states[:, column].reshape(draws, -1)
        centre = 0 if derivative else one["centre"]
        return np.asarray((out + centre) * one["y_unit"] / one["span"] ** derivative)
