"""Reading minima off curves of scores."""

from typing import Any

import numpy as np

from batten._kernels.compiler import (
    Kernel,
    Matrix,
    OutIndices,
    OutMatrix,
    OutVector,
    inlined,
    kernel,
)

# Rows of the search's running record, which has a column for each series.
LOG_LAM, SCORE, LOWER, UPPER = range(4)
# A fit whose df is this near a limiting fit's is that fit.
NEAR_LIMIT = 1e-3
# How far a survey can be off, as a share of the score and of its variation nearby.
SCORE_DOUBT, VARIATION_DOUBT, NEARBY = 0.02, 0.1, 4
# A slope that would not reach the best score in this many windows was a ripple of the survey.
_WINDOWS = 100.0
_SIDE = 3
_TO_POLYNOMIAL = np.linalg.inv(np.vander(np.arange(-_SIDE, _SIDE + 1.0), increasing=True))


@inlined
def _next_dip(scores: Any, s: int, low: int, high: int, above: float) -> int:
    """The lowest local minimum that is above a score, or -1."""
    pick, least = -1, np.inf
    for f in range(low, high + 1):
        score = scores[s, f]
        beaten = (f > low and scores[s, f - 1] < score) or (f < high and scores[s, f + 1] <= score)
        if not beaten and above < score and score < least:
            pick, least = f, score
    return pick


@kernel
def shortlist() -> Kernel:
    def loop(
        grid: Matrix,
        scores: Matrix,
        df: Matrix,
        record: OutMatrix,
        which: OutIndices,
        centres: OutVector,
        hopes: OutVector,
    ) -> tuple[int, int]:
        """Each survey's best local minima, as far as there is room, and how low each could be.

        Those that could be the least go at the front, and the rest at the back. Returns where
        the front ends and the back begins.
        """
        front, back, size = 0, len(which), scores.shape[1]
        for s in range(len(scores)):
            own, low, high = s if len(grid) > 1 else 0, 0, size - 1
            while low < high and df[own, low + 1] > df[own, 0] - NEAR_LIMIT:
                low += 1
            while high > low and df[own, high - 1] < df[own, size - 1] + NEAR_LIMIT:
                high -= 1
            record[LOG_LAM, s], record[SCORE, s] = np.inf, np.inf
            record[LOWER, s], record[UPPER, s] = grid[own, low], grid[own, high]
            excess = df[own, high] - np.floor(df[own, high] + 0.5)
            if excess > NEAR_LIMIT / 3 and low < high:  # Follow the tail, to be free of the grid.
                record[UPPER, s] += np.log(excess / NEAR_LIMIT)
            best, score, most_rise = np.nan, -np.inf, np.inf
            for rank in range(len(which) // len(scores) if low < high else 0):
                pick = _next_dip(scores, s, low, high, score)
                if pick < 0:
                    break
                score, rise, centre = scores[s, pick], 0.0, grid[own, pick]
                for f in range(pick - NEARBY, pick + NEARBY + 1):
                    if low <= f and f <= high and score + rise < scores[s, f] < np.inf:
                        rise = scores[s, f] - score
                if not rank:  # A steep dip far above the best is no contender.
                    best, most_rise = score, 10 * rise + 3 * abs(score)
                if low < pick and pick < high:
                    before, after = scores[s, pick - 1] - score, scores[s, pick + 1] - score
                    if before + after < np.inf:
                        centre += (
                            (grid[own, pick + 1] - centre) * (before - after) / (before + after) / 2
                        )
                hope = (
                    score
                    - SCORE_DOUBT * abs(score)
                    - VARIATION_DOUBT * (rise if rise < most_rise else most_rise)
                )
                slot = front if hope <= best else back - 1
                front, back = front + (hope <= best), back - (hope > best)
                which[slot], centres[slot], hopes[slot] = s, centre, hope
        return front, back

    return loop


@kernel
def polish() -> Kernel:
    def loop(
        grid: Matrix, scores: Matrix, record: OutMatrix, which: OutIndices, centres: OutVector
    ) -> int:
        """Record each window's minimum. Those at an edge are listed again, centred on it."""
        again, size = 0, scores.shape[1]
        for job in range(len(scores)):
            s, own, pick, score = which[job], job if len(grid) > 1 else 0, -1, np.inf
            for f in range(size):
                if scores[job, f] <= score:
                    pick, score = f, scores[job, f]
            if not score < np.inf:
                continue
            at, step = grid[own, pick], grid[own, 1] - grid[own, 0]
            if at <= record[LOWER, s] or at >= record[UPPER, s]:
                # The score nears its limit exponentially, so what is left of its fall is its slope.
                inward = 1 if at <= record[LOWER, s] else -1
                if pick == (0 if inward > 0 else size - 1) and scores[job, pick + inward] < np.inf:
                    score -= (scores[job, pick + inward] - score) / (np.exp(step) - 1.0)
                at = -inward * np.inf
            elif pick < _SIDE or pick >= size - _SIDE:
                fall = scores[job, size - 1 if pick < _SIDE else 0] - score
                if not score - _WINDOWS * fall > record[SCORE, s]:
                    which[again], centres[again] = s, at
                    again += 1
            else:
                offset, fall = 0.0, 0.0
                for _ in range(4):
                    value, slope, bend = 0.0, 0.0, 0.0
                    for power in range(2 * _SIDE, -1, -1):
                        term = 0.0
                        for j in range(2 * _SIDE + 1):
                            term += _TO_POLYNOMIAL[power, j] * (
                                scores[job, pick - _SIDE + j] - score
                            )
                        value, slope, bend = (
                            value * offset + term,
                            slope * offset + value,
                            bend * offset + 2.0 * slope,
                        )
                    offset, fall = offset - slope / bend, value
                if abs(offset) <= 1.0 and fall <= 0.0:
                    at, score = at + offset * step, score + fall
            if score <= record[SCORE, s]:
                record[LOG_LAM, s], record[SCORE, s] = at, score
        return again

    return loop
