"""Splitting rows into sweeps, wherever x turns back by more than it jitters."""

from itertools import pairwise

import numpy as np

from batten._types import Floats, Integers

# To turn, x must go back by more than all of these: so many standard deviations of its jitter,
# which a million rows of noise do not span; so many usual steps, which rows that are swapped or
# that flicker in their last digit do not; and a share of its range.
_JITTERS, _STEPS, _SHARE = 12.0, 2.5, 0.01
# The median size of the second difference of standard normal noise.
_MEDIAN_BEND = 0.6745 * 6**0.5


def number_sweeps(x: Floats) -> Integers:
    """The sweep of each row, from 1. A turning row ends its sweep; one with no x stays in it."""
    rows = np.flatnonzero(~np.isnan(x))
    firsts = _first_rows(x[rows])
    return 1 + np.searchsorted(rows[firsts], np.arange(len(x)), side="right")


def _first_rows(x: Floats) -> list[int]:
    """Of each sweep after the first."""
    steps = np.diff(x)
    moving = np.flatnonzero(steps)
    turning = moving[1:][np.diff(steps[moving] > 0)]
    if not len(turning):
        return []
    jitter = np.median(np.abs(np.diff(steps))) / _MEDIAN_BEND
    least = max(_JITTERS * jitter, _STEPS * np.median(np.abs(steps[moving])), _SHARE * np.ptp(x))
    candidates = np.r_[0, turning, len(x) - 1]
    least = min(least, np.ptp(x) / 2)
    turns = candidates[_zigzag(x[candidates].tolist(), least)].tolist()
    firsts: list[int] = []
    for start, turn in pairwise([0, *turns]):
        sizes = np.abs(steps[start:turn])
        # A leap back starts the next sweep, and is none itself.
        if start and sizes.max() > abs(x[turn] - x[start]) - min(least, sizes.max() / 2):
            firsts[-1] += int(sizes.argmax())
        else:
            firsts.append(turn + 1)
    return firsts


def _zigzag(x: list[float], least: float) -> list[int]:
    """The extremes from which x goes back by more than `least`."""
    turns: list[int] = []
    lowest = highest = direction = 0
    for i, value in enumerate(x):
        lowest = i if value <= x[lowest] else lowest
        highest = i if value >= x[highest] else highest
        if direction <= 0 and value > x[lowest] + least:
            turns += [lowest] if direction else []
            direction, highest = 1, i
        elif direction >= 0 and value < x[highest] - least:
            turns += [highest] if direction else []
            direction, lowest = -1, i
    return turns
