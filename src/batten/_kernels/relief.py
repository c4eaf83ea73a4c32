"""Loops over the heights of a curve at some places. A `stretch` numbers the run of each."""

import numpy as np

from batten._kernels.compiler import (
    Indices,
    Int,
    Kernel,
    Matrix,
    OutIndices,
    OutMatrix,
    Vector,
    kernel,
)


@kernel
def find_bases() -> Kernel:
    def loop(
        heights: Vector, stretch: Indices, step: Int, higher: OutIndices, out: OutIndices
    ) -> None:
        """The lowest point on one side of each, before one that is higher or its run's end."""
        count = len(heights)
        for done in range(count):
            i = done if step < 0 else count - 1 - done
            base, j = i, i + step
            while 0 <= j < count and stretch[j] == stretch[i]:
                # Of two equal peaks, the first is the higher.
                if heights[j] > heights[i] or (heights[j] == heights[i] and step < 0):
                    break
                base = out[j] if heights[out[j]] < heights[base] else base
                j = higher[j]
            higher[i], out[i] = j, base

    return loop


@kernel
def find_passes() -> Kernel:
    def loop(
        heights: Vector, starts: Indices, ends: Indices, levels: Vector, out: OutIndices
    ) -> None:
        """On each walk from a start towards an end, the last point before it passes a level."""
        for k in range(len(starts)):
            i, step = starts[k], 1 if ends[k] > starts[k] else -1
            above = heights[i] > levels[k]
            while i + step != ends[k] and (heights[i + step] > levels[k]) == above:
                i += step
            out[k] = i

    return loop


@kernel
def count_wins() -> Kernel:
    def loop(
        heights: Vector, scales: Vector, errors: Matrix, wins: OutMatrix, greatest: OutMatrix
    ) -> None:
        """How often each place of each row of `wins` is the highest, and how high the highest is.

        Each place has a row of random errors, which are scaled, and taken with either sign.
        """
        size, draws = wins.shape[1], errors.shape[1]
        for row in range(len(wins)):
            for side in range(2):
                tops = greatest[row, side * draws : (side + 1) * draws]
                for d in range(draws):
                    tops[d] = -np.inf
                for counting in range(2):
                    for j in range(size):
                        i, total = row * size + j, 0
                        height, scale, own = heights[i], scales[i] * (1 - 2 * side), errors[i]
                        if not counting:
                            for d in range(draws):
                                tops[d] = max(tops[d], height + scale * own[d])
                        elif not j or height != heights[i - 1] or own[0] != errors[i - 1, 0]:
                            for d in range(draws):
                                total += height + scale * own[d] >= tops[d]
                        wins[row, j] += total

    return loop
