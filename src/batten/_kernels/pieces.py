"""Piecewise polynomials: finding a point's piece, and evaluating it."""

from typing import Any

import numpy as np

from batten._kernels.compiler import (
    Flag,
    Indices,
    Int,
    Kernel,
    Matrix,
    OutIndices,
    OutShortIndices,
    OutVector,
    ShortIndices,
    Vector,
    inlined,
    kernel,
)


@inlined
def _bucket(breaks: Any, start: int, stop: int, at: float) -> int:
    """Which of a series' equal cells holds a point. There are as many cells as breaks."""
    return start + int(
        (at - breaks[start]) / (breaks[stop - 1] - breaks[start]) * (stop - 1 - start)
    )


@kernel
def fill_buckets() -> Kernel:
    def loop(breaks: Vector, bounds: Indices, buckets: OutShortIndices) -> None:
        """For each cell, the last break that lies in it or before it."""
        for s in range(len(bounds) - 1):
            start, stop, cell = bounds[s], bounds[s + 1], bounds[s]
            for k in range(start + 1, stop):
                end = _bucket(breaks, start, stop, breaks[k])
                while cell < end:
                    buckets[cell] = k - 1
                    cell += 1
            if stop > start:
                buckets[stop - 1] = stop - 1

    return loop


@inlined
def _find(breaks: Any, buckets: Any, start: int, stop: int, at: float) -> int:
    """The last break at or before a point, or start - 1."""
    if not at >= breaks[start]:
        return start - 1
    if at >= breaks[stop - 1]:
        return stop - 1
    cell = _bucket(breaks, start, stop, at)
    low, high = np.int64(buckets[cell - 1]) if cell > start else start, np.int64(buckets[cell])
    while low < high:
        middle = (low + high + 1) >> 1
        after = at >= breaks[middle]
        low, high = middle if after else low, high if after else middle - 1
    return int(low)


@kernel
def locate() -> Kernel:
    def loop(
        breaks: Vector,
        bounds: Indices,
        buckets: ShortIndices,
        points: Vector,
        starts: Indices,
        shared: Flag,
        out: OutIndices,
    ) -> None:
        for s in range(len(bounds) - 1):
            shift = starts[s] if shared else 0
            for i in range(starts[s], starts[s + 1] if bounds[s] < bounds[s + 1] else 0):
                out[i] = _find(breaks, buckets, bounds[s], bounds[s + 1], points[i - shift])

    return loop


@kernel
def evaluate(terms: int, derivative: int) -> Kernel:
    factors = tuple(float(np.prod(range(j - derivative + 1, j + 1))) for j in range(terms + 1))

    def loop(
        breaks: Vector,
        bounds: Indices,
        buckets: ShortIndices,
        coefficients: Matrix,
        spans: Vector,
        outer_terms: Int,
        points: Vector,
        starts: Indices,
        shared: Flag,
        out: OutVector,
        first: Int,
        last: Int,
    ) -> None:
        """Series s fills out[starts[s]:starts[s + 1]]. If `shared`, from the same points."""
        for s in range(len(spans)):
            start, stop, shrink = bounds[s], bounds[s + 1], 1.0 / spans[s]
            shift = starts[s] if shared else 0
            i = max(first, starts[s])
            end = min(last, starts[s + 1])
            while i < end:
                at = points[i - shift]
                if start == stop or at != at:
                    out[i] = np.nan
                    i += 1
                    continue
                k, used, low, high = _find(breaks, buckets, start, stop, at), terms, at, at
                if start <= k < stop - 1:
                    low, high = breaks[k], breaks[k + 1]
                elif derivative == terms - 1 and at == breaks[stop - 1] and k > start:
                    k -= 1  # At the last break, a step function keeps its value from inside.
                else:
                    k, used = max(k, start), outer_terms
                origin = breaks[k]
                # Sorted points come in runs that share a piece.
                while True:
                    offset, value = (at - origin) * shrink, 0.0
                    for j in range(terms - 1, derivative - 1, -1):
                        value = value * offset + (
                            coefficients[k, j] * factors[j] if j < used else 0.0
                        )
                    for _ in range(derivative):
                        value *= shrink
                    out[i] = value
                    i += 1
                    if i == end:
                        break
                    at = points[i - shift]
                    if not ((low <= at) & (at < high)):
                        break

    return loop
