"""Series as a spline plus free columns plus drifting harmonics, each solved together in O(n)."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from batten._kernels import joint as kernels
from batten._kernels.harmonics import fill_waves
from batten._kernels.joint import BEGIN, DRIFT, END, FREE, PRIOR, SIZE, STATES, WAVES
from batten._kernels.likelihood import BIAS, NO_EXPONENTS
from batten._kernels.tracing import WIDTH
from batten._runs import Runs
from batten._smoothers.joint_rows import JointRows
from batten._threads import spread
from batten._types import Floats, Integers

# The filter subtracts variances, so an amplitude with a greater prior one rides along as a column.
_STRONG = 300.0
# The smoothest spline is this far in log lam beyond halving its smoothest component.
_TO_POLYNOMIAL = 40.0
NOTHING, NO_SHOCKS = np.empty((0, 0)), np.empty((0, 0, 0))


class Variances(NamedTuple):
    """By job, then by harmonic if need be, then by candidate.

    The harmonics' are over that of a usual row's noise.
    """

    log_lam: Floats
    log_decay: Floats  # of the correlated noise, over a unit of x
    nugget: Floats
    size: Floats  # of each harmonic's two amplitudes, at the first row
    drift: Floats  # of their change in one period of the season


class Stops(NamedTuple):
    """Where the filter stops: at each row, and perhaps at points where there is none."""

    table: Floats
    waves: Floats  # a row for each stop; flat, where the rows differ in width
    targets: Floats


class Joint:
    """Each job's harmonics are a row of `season` and `multiple`, which ends in multiples of 0."""

    def __init__(
        self, rows: JointRows, season: Integers, multiple: Integers, targets: Floats | None = None
    ) -> None:
        self.rows, self.season, self.multiple = rows, season, multiple
        self.targets = rows.targets if targets is None else targets
        self.counts = (multiple > 0).sum(1)
        self.period = rows.periods[np.arange(rows.count)[:, None], season]
        self._cycles = (rows.span[:, None] / self.period)[..., None]
        waves = Runs(2 * self.counts * rows.n)
        self._wave_count = waves.starts[-1]
        # Before any harmonic rides along as a column.
        jobs = self._jobs = np.zeros((rows.count, SIZE + 1), np.int64)
        jobs[:, BEGIN], jobs[:, END], jobs[:, WAVES] = rows.firsts, rows.starts[1:], waves.firsts
        jobs[:, STATES], jobs[:, FREE] = 1 + rows.order + 2 * self.counts, rows.null_dimension
        jobs[:, SIZE] = jobs[:, STATES] + jobs[:, FREE] + 1

    @cached_property
    def stops(self) -> Stops:
        rows, waves = self.rows, np.empty(self._wave_count)
        for season, turns in enumerate(rows.turns):
            multiples = self.multiple * (self.season == season)
            fill_waves()(turns, rows.starts, self.counts, multiples, waves)
        return Stops(rows.table, waves, self.targets)

    def prepared(self, which: Integers, variances: Variances) -> tuple[Integers, Floats]:
        """The jobs and their settings, as the kernels take them."""
        rows, (count, lanes), own = self.rows, variances.log_lam.shape, which[:, None]
        log_lam = np.minimum(variances.log_lam, rows.smoothest[own] + _TO_POLYNOMIAL)
        log_lam = np.where(log_lam > -np.inf, log_lam, rows.roughest[own]) - rows.log_unit[own]
        settings, span = (
            np.empty((count, DRIFT + 2 * self.multiple.shape[1], lanes)),
            rows.span[own],
        )
        settings[:, kernels.PER_LAM] = np.exp(-np.maximum(log_lam, -400))
        settings[:, kernels.BANDWIDTH] = np.exp(log_lam / (2 * rows.order))
        settings[:, kernels.LOG_DECAY] = np.maximum(variances.log_decay * span, -1e100)
        settings[:, kernels.NUGGET] = np.maximum(variances.nugget, 1e-50)
        settings[:, kernels.ROOT_SHARE] = np.sqrt(1 - variances.nugget)
        settings[:, DRIFT::2] = variances.drift * self._cycles[which]
        jobs, settings[:, PRIOR::2] = self._jobs[which], variances.size
        if variances.size.max(initial=0) > _STRONG:
            strong = variances.size.min(2, keepdims=True) > _STRONG
            # A variance of 1 stays in the state.
            settings[:, PRIOR::2] = np.where(strong, 1 - variances.size, variances.size)
            jobs[:, FREE:] += 2 * strong.sum(1)
        return jobs, settings

    def likelihood(self, which: Integers, variances: Variances) -> tuple[Floats, Floats]:
        """The log determinant and the misfit, for WIDTH candidates of each of these jobs."""
        (jobs, settings), rows, stops = self.prepared(which, variances), self.rows, self.stops
        ends, size = np.empty((len(jobs), 3, WIDTH)), int(jobs[:, SIZE].max())

        def run(first: int, last: int) -> None:
            own = slice(first, last)
            kernels.filter_jointly(rows.order, 1)(
                *(jobs[own], settings[own], *stops, NOTHING, NO_SHOCKS),
                *(*room_for(size, WIDTH), np.empty(0), NOTHING, ends[own]),
            )

        spread(run, len(jobs), 2.0 * work_of(jobs))
        factors = rows.n[which] + jobs[:, FREE]
        exponent = ends[:, 1] - (NO_EXPONENTS + BIAS * factors[:, None])
        log_determinant = np.log(ends[:, 0]) + exponent * math.log(2) + of_priors(settings)
        return log_determinant, np.maximum(ends[:, 2], rows.rounding[which, None] + 1e-200)

    def deviance(self, which: Integers, variances: Variances) -> Floats:
        """Minus twice the restricted log likelihood, up to a constant."""
        log_determinant, misfit = self.likelihood(which, variances)
        freedom = (self.rows.n - self.rows.null_dimension)[which, None]
        deviance = log_determinant + freedom * np.log(misfit)
        deviance[~(deviance < np.inf)] = np.inf
        return np.asarray(deviance)


def of_priors(settings: Floats) -> Floats:
    """What the amplitudes that ride along as columns add to the log determinant."""
    return np.asarray(2 * np.log(np.maximum(-settings[:, PRIOR::2], 1)).sum(1))


def work_of(jobs: Integers) -> int:
    return int((jobs[:, END] - jobs[:, BEGIN]) @ jobs[:, SIZE] ** 2)


def room_for(size: int, lanes: int) -> tuple[Floats, Floats]:
    """For the matrix and the gains, on cache lines. Lanes that straddle two take twice as long."""
    cells = size * (size + 1) // 2
    room = np.empty((cells + size + 1) * lanes + 7)
    first = -room.__array_interface__["data"][0] % 64 // 8
    aligned = room[first : len(room) - 7 + first].reshape(-1, lanes)
    return aligned[:cells], aligned[cells:]
