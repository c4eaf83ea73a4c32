"""The search for the correlation of noise, for many series in step.

It moves in three coordinates that the data settle almost separately. The memory is -log(1 - phi),
for the correlation phi of neighbours. The reach is the log of how much longer correlation lasts
than under plain AR(1) with that phi, which takes an independent part; it is held as a share of the
greatest. The level is log lam less the memory, so that the noise between neighbours is its unit.
"""

import copy
from typing import NamedTuple

import numpy as np

from batten._kernels.tracing import WIDTH
from batten._search.newton import descend, vertex
from batten._smoothers.state_space import StateSpace
from batten._types import Floats, Integers

LEVEL, MEMORY, REACH = range(3)
# A rough curve with little correlation and a smooth one with much can both be minima, hence a grid
# first, of memories and reaches.
_STARTS = np.array([(0.0, 0.0), (0.7, 0.0), (1.6, 0.0), (3.5, 0.0), (0.5, 0.5), (2.5, 0.5)])
# Deviance that an independent part must earn. Little, as a missed one makes bands too narrow.
_FOR_A_NUGGET = 1.0
# A start with this much more deviance than the best without one seldom catches up.
_HOPELESS, _HOPELESS_PER_ROW = 50.0, 0.1
# For each coordinate, the step of its differences and its longest move.
_STEPS, _LONGEST = np.array([0.2, 0.01, 0.01]), np.array([4.0, 0.7, 0.3])
# From this many knots the noise's steps shrink with its standard error, or no parabola would fit.
_SHARP = 40_000
# A fall in deviance that would move phi by a twentieth of its standard error.
_SETTLED = 0.0025
# This far in log lam beyond halving its roughest or smoothest component, a spline is at its limit.
_BEYOND = 7.0
# A series of this many knots is first searched on a pilot: so many stretches, which together are
# this share of it, and have at least so many knots each.
_LONG, _STRETCHES, _PILOT, _SHORTEST = 40_000, 16, 0.04, 200
# A stretch shows noise that forgets itself this many times within it.
_MEMORIES = 10.0


class Coordinates:
    """For noise whose memory lasts at most `longest` gaps."""

    def __init__(self, longest: Floats) -> None:
        self.longest = longest

    @property
    def most_memory(self) -> Floats:
        return np.asarray(np.minimum(-np.log(-np.expm1(-1 / self.longest)), 20.0))

    @np.errstate(all="ignore")
    def parameters(self, memory: Floats, reach: Floats) -> tuple[Floats, Floats]:
        """The decay in one gap, and the nugget."""
        phi = -np.expm1(-memory)
        stretch = np.minimum(np.maximum(-np.log(phi) * self.longest, 1), 1e13)
        decay = phi ** (stretch**-reach)
        return decay, np.where(phi > 0, 1 - phi / decay, 0.0)


def long_run_variance(decay: Floats, nugget: Floats) -> Floats:
    """Of a mean of many evenly spaced errors, over that of as many independent ones."""
    return nugget + (1 - nugget) * (1 + decay) / (1 - decay)


class Smoothness(NamedTuple):
    """One that the caller has given: log lam, or else that for independent noise."""

    level: Floats
    is_lam: bool


class CorrelationSearch:
    """By restricted likelihood. The smoother's table is as `deviances` needs it."""

    def __init__(
        self,
        smoother: StateSpace,
        spacing: Floats,
        longest: Floats,
        occupied: Floats,
        given: Smoothness | None,
    ) -> None:
        """`spacing` is the usual gap, and the memory lasts at most `longest` of those.

        The rows take up the share `occupied` of each span.
        """
        self.smoother, self.longest, self.given = smoother, longest, given
        self.gaps = smoother.knots.extents["span"] / spacing
        self.knot_counts, self.occupied = smoother.knots.counts, occupied
        self.low, self.high = np.zeros((2, smoother.count, 3))
        self.high[:, MEMORY], self.high[:, REACH] = Coordinates(longest).most_memory, 1
        self.low[:, LEVEL] = smoother.ranges["roughest"] - _BEYOND
        self.high[:, LEVEL] = smoother.ranges["smoothest"] + _BEYOND
        if given is not None:
            level = np.clip(given.level, self.low[:, LEVEL], self.high[:, LEVEL] + 2 * _BEYOND)
            self.low[:, LEVEL] = self.high[:, LEVEL] = level

    def run(self) -> tuple[Floats, Floats]:
        """The decay in one gap, and the nugget."""
        counts, best = self.knot_counts, np.empty((self.smoother.count, 3))
        if len(short := np.flatnonzero(counts < _LONG)):
            best[short] = self._from(short, _STARTS)[1]
        for long in np.flatnonzero(counts >= _LONG)[:, None]:
            best[long] = self._from(long, *self._piloted(long))[1]
        return Coordinates(self.longest).parameters(best[:, MEMORY], best[:, REACH])

    def _piloted(self, one: Integers) -> tuple[Floats, float]:
        """The few starts that a long series needs, unless its noise is too slow for a pilot.

        Also the least level to survey. A rougher fit would have shown on the stretches.
        """
        length = max(int(self.knot_counts[one[0]] * _PILOT / _STRETCHES), _SHORTEST)
        pilot = copy.copy(self)
        pilot.smoother = self.smoother.sampled(one[0], _STRETCHES, length)
        found = np.vstack(pilot._from(one, _STARTS))
        noises = np.unique(found[:, MEMORY:], axis=0)
        decay, _ = Coordinates(self.longest[one]).parameters(*noises.T)
        if not (1 - decay.max()) * length > _MEMORIES:
            return _STARTS, -np.inf
        return noises, found[:, LEVEL].min() - _BEYOND

    def _from(
        self, series: Integers, noises: Floats, least: float = -np.inf
    ) -> tuple[Floats, Floats]:
        """The best points with no independent part, and with any that is earned."""
        starts, heights = self._survey(series, noises, least)
        plain, to_beat = self._descend(series, starts[0], self.high * np.array([1, 1, 0]))
        # An independent part is sought from there, and from its own start unless that is hopeless.
        slack = _HOPELESS + _HOPELESS_PER_ROW * self.smoother.knots.counts[series]
        wanted = np.array([plain[:, MEMORY] > 0, heights[1] < to_beat + slack])
        mixed, deviances = np.array([plain, starts[1]]), np.full(wanted.shape, np.inf)
        goals = to_beat - _FOR_A_NUGGET
        if wanted.any():
            jobs = wanted.nonzero()[1]
            found = self._descend(series[jobs], mixed[wanted], self.high, goals[jobs])
            mixed[wanted], deviances[wanted] = found
        earned = deviances.min(0) < goals
        best = mixed[deviances.argmin(0), np.arange(len(series))]
        return plain, np.where(earned[:, None], best, plain)

    def _survey(self, series: Integers, noises: Floats, least: float) -> tuple[Floats, Floats]:
        """Each series' best start without a reach, then its best with one; and their deviances."""
        count, low, high = len(series), self.low[series, None], self.high[series, None]
        points = np.empty((count, len(noises), WIDTH, 3))
        points[..., MEMORY:] = noises[:, None]
        # From a cutoff period of a gap or two, to one of the whole span.
        smoothest, knots = high[..., LEVEL] - _BEYOND, self.knot_counts[series, None]
        gaps = (knots + 1) / self.occupied[series, None]
        roughest = smoothest - 2 * self.smoother.process.order * np.log(gaps)
        roughest = np.maximum(roughest, least)
        extent = np.maximum(smoothest - roughest - 2 * noises[:, 0], 1)
        points[..., LEVEL] = roughest[..., None] + extent[..., None] * np.linspace(0, 1, WIDTH)
        points = np.clip(points, low[:, None], high[:, None])

        deviances = self._deviances(series, points.reshape(count, -1, 3))
        places, heights = (own.reshape(count, -1) for own in vertex(deviances.reshape(-1, WIDTH)))
        starts = points[:, :, 0]
        starts[..., LEVEL] = roughest + extent * places / (WIDTH - 1)
        starts = np.clip(starts, low, high)
        has_reach = noises[:, 1] > 0
        heights = np.where([[~has_reach], [has_reach]], heights, np.inf)
        return starts[np.arange(count), heights.argmin(2)], heights.min(2)

    def _descend(
        self, series: Integers, start: Floats, high: Floats, goals: Floats | None = None
    ) -> tuple[Floats, Floats]:
        def deviances(which: Integers, points: Floats) -> Floats:
            return self._deviances(series[which], points)

        box = self.low[series], high[series]
        steps = np.tile(_STEPS, (len(series), 1))
        steps[:, MEMORY:] /= np.sqrt(np.maximum(self.knot_counts[series, None] / _SHARP, 1))
        return descend(deviances, start, box, steps, _LONGEST, _SETTLED, goals)

    @np.errstate(divide="ignore")
    def _deviances(self, series: Integers, points: Floats) -> Floats:
        log_lam, memory = points[..., LEVEL], points[..., MEMORY]
        coordinates = Coordinates(self.longest[series, None])
        decay, nugget = coordinates.parameters(memory, points[..., REACH])
        if self.given is None:
            log_lam = log_lam + memory
        elif not self.given.is_lam:
            log_lam = log_lam - np.log(long_run_variance(decay, nugget))
        log_decay = np.maximum(np.log(decay) * self.gaps[series, None], -1e100)
        return self.smoother.deviances(series, log_lam, log_decay, nugget)
