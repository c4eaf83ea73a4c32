"""The harmonics of seasons, and a curve that is made of them."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from batten._kernels.harmonics import fill_waves
from batten._types import Flags, Floats, Integers

# The highest multiple of a season's frequency, and how many harmonics a series may have in all.
# Time goes as the square of the latter.
MOST_MULTIPLE, MOST_HARMONICS = 200, 120
# Landmarks look at this many points in the shortest wavelength.
_PER_WAVE = 8
# Values that are worked out at once, which bounds the memory.
_AT_ONCE = 2**20


class Harmonics(NamedTuple):
    """Within each period, the multiples ascend."""

    period: Floats  # of its season
    multiple: Floats

    def at(self, x: Floats, derivative: int = 0) -> NDArray[np.complex128]:
        """For each x and harmonic, its cosine and sine as a complex number; or a derivative."""
        out, starts = np.empty((len(x), 2 * len(self.period))), np.array([0, len(x)])
        counts = np.array([len(self.period)])
        for period in set(self.period.tolist()):
            multiples = (self.multiple * (self.period == period)).astype(np.int64)
            fill_waves()(turns_of(x, period), starts, counts, multiples[None], out.ravel())
        return out.view(complex) * self.rates**derivative if derivative else out.view(complex)

    @property
    def rates(self) -> NDArray[np.complex128]:
        return np.asarray(1j * math.tau * self.multiple / self.period)

    def some(self, picked: Flags | Integers) -> Harmonics:
        return Harmonics(self.period[picked], self.multiple[picked])


NO_HARMONICS = Harmonics(np.empty(0), np.empty(0))


def turns_of(x: Floats, period: Floats | float) -> Floats:
    """The cosine and sine of each x's phase."""
    phase, turns = x % period * (math.tau / period), np.empty((len(x), 2))
    turns[:, 0], turns[:, 1] = np.cos(phase), np.sin(phase)
    return turns


@dataclass(eq=False)
class Waves:
    """The real part of a sum of waves, whose amplitudes are straight between knots.

    Outside the knots they are constant.
    """

    harmonics: Harmonics
    knots: Floats
    amplitudes: NDArray[np.complex128]  # (knot, harmonic)

    @cached_property
    def breaks(self) -> Floats:
        """The knots, and points between them that leave no room for two turns."""
        if not len(self.harmonics.period):
            return self.knots
        step = math.tau / np.abs(self.harmonics.rates).max() / _PER_WAVE
        return np.union1d(self.knots, np.arange(self.knots[0], self.knots[-1], step))

    def _local(self, x: Floats) -> tuple[Integers, NDArray[np.complex128], NDArray[np.complex128]]:
        """The knot before each x, and the amplitudes and their slopes there."""
        knots, last = self.knots, len(self.knots) - 1
        before = np.clip(np.searchsorted(knots, x, "right") - 1, 0, max(last - 1, 0))
        after = np.minimum(before + 1, last)
        width = np.maximum(knots[after] - knots[before], 1e-300)
        slopes = (self.amplitudes[after] - self.amplitudes[before]) / width[:, None]
        within = np.clip(x, knots[0], knots[-1])
        amplitudes = self.amplitudes[before] + slopes * (within - knots[before])[:, None]
        return before, amplitudes, slopes * (within == x)[:, None]

    def _derivative(self, x: Floats, k: int) -> Floats:
        """For k = -1, an antiderivative on each piece."""
        _, amplitudes, slopes = self._local(x)
        factors = amplitudes + slopes * (k / self.harmonics.rates)
        return np.asarray((factors * self.harmonics.at(x, k)).real.sum(1))

    def at(self, x: Floats, derivative: int = 0) -> Floats:
        parts = np.array_split(x, 1 + len(x) * self.amplitudes.shape[1] // _AT_ONCE)
        return np.concatenate([self._derivative(part, derivative) for part in parts])

    def antiderivative(self, x: Floats) -> Floats:
        """By parts. Each change of slope leaves a step in the pieces' own, to be taken away."""
        rates, knots = self.harmonics.rates, self.knots
        slopes = np.diff(self.amplitudes, axis=0) / np.diff(knots)[:, None]
        changes = np.diff(np.pad(slopes, ((1, 1), (0, 0))), axis=0)
        steps = np.append(0, np.cumsum((changes * self.harmonics.at(knots) / rates**2).real.sum(1)))
        passed = np.searchsorted(knots[:-1], x, "right") + (x > knots[-1])
        return np.asarray(self.at(x, -1) + steps[passed])
