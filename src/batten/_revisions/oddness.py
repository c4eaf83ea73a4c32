"""How odd each row is, and how odd a spike would be, for many series at once."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from batten._fitting.rounding import find_rounding
from batten._inputs.rows import Rows
from batten._revisions.narrowness import RUN, Outline, to_nearer_neighbour
from batten._runs import Runs, number_runs
from batten._types import Flags, Floats

# In standard deviations: the first guess at a spike, and the least that is ever called one.
_GROSS, _LEAST_CUTOFF = 5.0, 2.5
# So many rows that spikes all but never fill half of them, and how much louder they must be than
# the rest to be judged by their own noise. Stretches start this many rows apart.
_STRETCH, _CLEARLY_LOUDER, _HOP = 30, 4, 10
# For standard normal noise: quantiles of its size, and the median step to a nearer neighbour.
_NORMAL_MEDIAN, _NORMAL_QUARTILE, _NORMAL_STEP = 0.6745, 0.3186, 0.55


def beyond_chance(n: Any) -> Any:
    """The standard deviations that n rows of normal noise seldom reach."""
    return np.sqrt(2 * np.log(np.maximum(n, 2))) + 1.1


def suspects_in(rows: Rows) -> Suspects | None:
    """None if no series is long enough to judge."""
    with np.errstate(all="ignore"):
        faulty = rows.total(rows.used & ~np.isfinite(rows.y * rows.used_weights)) > 0
        judged = (rows.total(rows.used) >= 2 * RUN) & ~faulty
        return Suspects(rows, judged) if judged.any() else None


class Suspects(Runs):
    """Each run is the used rows of one of `series`, by ascending x. They are at `positions`."""

    def __init__(self, rows: Rows, judged: Flags) -> None:
        positions, counts = rows.sorted_positions()
        super().__init__(counts[judged])
        self.series, self.positions = np.flatnonzero(judged), positions[judged.repeat(counts)]
        y, weights = rows.y[self.positions], rows.used_weights[self.positions]
        outline, root = Outline(self, rows.x_of(self.positions), y, weights), np.sqrt(weights)
        self.root, self.stretches = root, _Stretches(self)
        # No reading is a spike for being one step of rounding off, or less.
        precision = np.maximum(1e-10 * np.abs(y[self.firsts + self.n // 2]), 1e-300)
        self.least_error = np.maximum(find_rounding(rows).step[judged] / 2, precision)
        inner = np.ones(len(y), bool)
        inner[self.firsts] = inner[self.lasts] = False
        bends = (np.abs(np.diff(y, 2)) * root[1:-1])[inner[1:-1]] / (_NORMAL_QUARTILE * 6**0.5)
        noise = np.maximum(
            Runs(self.n - 2).quantile(bends, 0.25), self.least_error * self.total(root) / self.n
        )
        yardstick = self.stretches.local_noise(outline.alone * root, noise) / root
        least_gross = self.spread(np.maximum(_GROSS, beyond_chance(self.n))) * yardstick
        heights, self.most = outline.heights(least_gross, _LEAST_CUTOFF * yardstick)
        gross = heights.max(0) > least_gross
        self.gross = gross & self.spread(self.total(gross) < 0.6 * self.n)

    def judge(self, errors: Floats, spreads: Floats, doubted: Flags) -> tuple[Floats, Floats]:
        """How odd each row is, and how odd a spike is, in standard deviations."""
        scores, above, doubts = errors / spreads, errors > 0, self.total(doubted)
        usual = Runs(self.n - doubts).quantile(np.abs(scores[~doubted])) / _NORMAL_MEDIAN
        noise = self.stretches.local_noise(to_nearer_neighbour(self, scores), usual)
        noise = np.maximum(noise, self.spread(self.least_error) * self.root)
        # Where the others predict a row better than its own noise, that noise is correlated.
        sharpness = np.maximum(self.root, 1 / spreads)
        height = np.where(above, *self.most) * sharpness
        oddness = np.nan_to_num(np.minimum(np.abs(scores), height) / noise, copy=False)
        # The odds that a row is ordinary, if such spikes are as common and large as so far.
        size = Runs(doubts).quantile(np.abs(errors[doubted] * sharpness[doubted] / noise[doubted]))
        reach, upward = np.where(doubts, np.clip(size, 5, 30), 5), self.total(doubted & above)
        up, down = (self.n / (2 * alike + 0.3) * reach for alike in (upward, doubts - upward))
        odds = np.where(above, self.spread(up), self.spread(down)) / (spreads * sharpness)
        cutoff = np.sqrt(np.maximum(2 * np.log(odds), _LEAST_CUTOFF**2))
        return oddness, cutoff * self.spread(1 + 5 / self.n)


class _Stretches:
    """Those of each series overlap, so that three hold each row."""

    def __init__(self, rows: Runs) -> None:
        self.rows, stretches = rows, Runs(-(-rows.n // _HOP) + 2)
        owner, place = number_runs(stretches.n)
        self.lengths = np.minimum(rows.n, _STRETCH)[owner]
        latest = rows.n[owner] - self.lengths
        self.firsts = rows.firsts[owner] + np.clip((place - 2) * _HOP, 0, latest)
        # How many rows have this stretch as the first of their three.
        self.leads = np.clip(rows.n[owner] - place * _HOP, 0, _HOP)[:-2]

    def local_noise(self, steps: Floats, noise: Floats) -> Floats:
        """For each row: its series' `noise`, unless a stretch that holds it is clearly louder.

        Without this, a flat baseline would make spikes of all the rows that are not on it.
        """
        held = sliding_window_view(np.append(steps, np.zeros(_STRETCH)), _STRETCH)[self.firsts]
        held[np.arange(_STRETCH) >= self.lengths[:, None]] = np.inf
        held.sort()
        medians = held[np.arange(len(held)), (self.lengths - 1) // 2]
        loudest = np.maximum(np.maximum(medians[:-2], medians[1:-1]), medians[2:])
        noise = self.rows.spread(noise)
        ratio = loudest.repeat(self.leads) / (_NORMAL_STEP * (noise + 1e-300))
        return np.asarray(
            noise * np.maximum(ratio * np.minimum(ratio / _CLEARLY_LOUDER, 1) ** 2, 1)
        )
