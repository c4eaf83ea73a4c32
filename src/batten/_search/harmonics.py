"""Which harmonics of a season stand out from the noise, and how much of its cycle has no rows."""

import math

import numpy as np

from batten._kernels.harmonics import demodulate
from batten._runs import Runs
from batten._smoothers.joint_rows import JointRows
from batten._types import Flags, Floats, Integers

# Noise is measured by how blocks of whole cycles differ. Each has at least this many rows, and a
# harmonic borrows from its neighbours until it has this many differences.
_LEAST_BLOCK, _ENOUGH_DIFFERENCES = 8, 8
# Nats that each harmonic up to the last must earn on average, and that one must earn on its own.
# Noise earns 0.15 on average, and the latter once in a few thousand.
_TOLL, _ALONE = 0.6, 5.0
# In standard deviations: how far successive blocks must agree on a wave that has no steady phase.
_AGREEMENT = 4.0
# A harmonic that is kept has at least this much variance, over that of its estimate.
_FAINTEST = 0.3
# A stretch of the cycle with no rows matters from this share of it, which is measured in cells.
_UNSEEN, _CELLS = 0.2, 120


class Cycles(Runs):
    """Each job's rows, as a run of blocks of whole cycles of one season."""

    def __init__(self, rows: JointRows, season: int) -> None:
        self.rows, self.turns = rows, rows.turns[season]
        number, used = _blocks(rows, rows.periods[:, season])
        opens = np.ones(len(number), bool)
        opens[1:], opens[rows.firsts] = number[1:] != number[:-1], True
        opens &= used
        self.blocks = np.where(used, opens.cumsum() - 1, -1)
        self.weights = np.bincount(self.blocks + 1, rows.weights)[1:, None]
        super().__init__(rows.total(opens))
        self.pairs = self.n[:, None] - 1
        # Each block is paired with the one before it, but for a job's first.
        self.follows = np.ones(self.weights.shape)
        self.follows[self.firsts] = 0
        self.before = np.arange(len(self.weights)) - self.follows[:, 0].astype(np.int64)

    def standing_out(self, forces: Floats, counts: Integers) -> tuple[Floats, Floats]:
        """For each job and multiple up to its count: the evidence in weighted residuals, and size.

        The evidence is 0 for those that are not wanted. The size is over the noise.
        """
        rows, weights, before = self.rows, self.weights, self.before
        multiples = np.arange(1, counts.max() + 1)
        within, sums = multiples <= counts[:, None], np.zeros((len(weights), len(multiples), 2))
        demodulate()(self.turns, rows.starts, counts, forces, self.blocks, sums)
        waves, total = sums.view(complex)[..., 0], self.total(weights)
        means, roots = waves / weights, waves / np.sqrt(weights)
        paired = 1 / (1 / weights + 1 / weights[before])
        noise = self.total(_squared(means - means[before]) * paired)
        noise, differences = self._pooled(noise, within)
        least = (rows.rounding / rows.n)[:, None] + 1e-200
        noise += least
        power = _squared(self.total(waves)) / (noise * total)
        agreement = self.total((roots * roots[before].conj()).real * self.follows) / noise
        wandering = agreement > _AGREEMENT * np.sqrt(self.pairs / 2)
        power = np.maximum(power, agreement * wandering)
        # Noise that was measured on few differences has long tails. And a high harmonic is one of
        # many, and a false one would ruin the derivatives.
        sure = _evidence(differences * np.log1p(power / differences))
        earned = np.cumsum(np.minimum(sure, _ALONE) - _TOLL, 1)
        last = (earned.argmax(1) + 1) * (earned.max(1) > 0)
        wanted = (sure > _ALONE + np.log(multiples)) | ((multiples <= last[:, None]) & (power > 1))
        # Too small a size lets the trend take the wave, so the noise is taken at its least.
        quietest = np.minimum(noise, _noise_of_neighbours(rows, forces)[:, None] + least)
        sizes = np.maximum(power * noise / quietest - 1, _FAINTEST) * 2 / total
        return _evidence(power) * wanted, sizes * within

    def _pooled(self, squares: Floats, within: Flags) -> tuple[Floats, Floats]:
        """The mean square, with the neighbours' if need be; and of how many differences."""
        pairs = np.maximum(self.pairs, 1)
        reach = _ENOUGH_DIFFERENCES // pairs // 2
        own = np.array([squares, within])
        pooled = own.copy()
        for shift in range(1, reach.max() + 1):
            pooled[..., shift:] += own[..., :-shift] * (shift <= reach)
            pooled[..., :-shift] += own[..., shift:] * (shift <= reach)
        differences = pairs * np.maximum(pooled[1], 1)
        return pooled[0] / differences, differences


def _squared(waves: Floats) -> Floats:
    return np.asarray(waves.real**2 + waves.imag**2)


def _evidence(power: Floats) -> Floats:
    """The nats that a harmonic of this power over the noise's earns, at its likeliest size."""
    power = np.maximum(power, 1)
    return np.asarray(power - 1 - np.log(power))


def _noise_of_neighbours(rows: JointRows, forces: Floats) -> Floats:
    """The variance that the second differences of each job's residuals show."""
    residuals, bends = forces / np.sqrt(rows.weights), np.empty(len(forces))
    bends[1:-1] = np.abs(residuals[2:] - 2 * residuals[1:-1] + residuals[:-2])
    bends[rows.firsts] = bends[rows.lasts] = 0
    mean = rows.total(bends) / np.maximum(rows.n - 2, 1)
    return np.where(rows.n > 2, mean**2 * math.pi / 12, np.inf)


def unseen_share(rows: JointRows, counts: Integers) -> Floats:
    """Of each cycle: the longest stretch with no row, or 0 if so many harmonics can bridge it."""
    shares, owner = np.empty(counts.shape), rows.spread(np.arange(rows.count))
    for season, period in enumerate(map(rows.spread, rows.periods.T)):
        seen = np.zeros((rows.count, _CELLS + 1), bool)
        seen[owner, (rows.x % period * (_CELLS / period)).astype(np.int64)] = True
        cells, jobs = seen.nonzero()[1], Runs(seen.sum(1))
        following = np.append(cells[1:], 0)
        following[jobs.lasts] = cells[jobs.firsts] + _CELLS
        shares[:, season] = np.maximum.reduceat(following - cells, jobs.firsts) / _CELLS
    return np.asarray(shares * (shares > np.maximum(_UNSEEN, 0.75 / counts)))


def _blocks(rows: JointRows, period: Floats) -> tuple[Integers, Flags]:
    """Each row's block in its job, and whether to use it: part of a cycle would mix harmonics."""
    margin = np.minimum(rows.usual_gap * rows.span / period, 0.5)
    turns = (rows.x - rows.spread(rows.x[rows.firsts])) / rows.spread(period)
    turns += rows.spread(margin / 2)
    cycles = np.floor(turns[rows.lasts] + margin)
    each = np.maximum(np.minimum(np.ceil(_LEAST_BLOCK * cycles / rows.n), cycles // 2), 1)
    blocks, in_whole = (turns / rows.spread(each)).astype(np.int64), turns < rows.spread(cycles)
    whole = rows.total(in_whole)
    enough = (2 * whole > rows.n) & (blocks[rows.firsts + np.maximum(whole - 1, 0)] > 0)
    return blocks, in_whole | rows.spread(~enough)
