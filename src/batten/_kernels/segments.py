"""A P-spline's one pass: each segment's points, compressed to a triangle of equivalent rows.

The unknowns are the powers of a coordinate that runs from -1 to 1 along the segment. Correlated
noise puts two more in front: the error at the latest knot, and at the last before the segment.
"""

from collections.abc import Sequence

from batten._kernels.belief import EXACT, Belief, Number, Row, absorb, decay, diffuse, full_rows
from batten._kernels.compiler import Kernel, Matrix, OutMatrix, Vector, kernel
from batten._kernels.process import SCALE, VARIANCE, Gap, Knot, Process, X, Y
from batten._kernels.records import Extents
from batten._kernels.tracing import traced, write
from batten._kernels.walk import gap_before, knot_at


@traced
def _empty(process: Process, terms: int) -> Belief:
    if not process.correlated:
        return diffuse(terms)
    return [[EXACT, -1.0, *[0.0] * (terms + 1)], *diffuse(terms + 1)]


@traced
def _in_full(belief: Belief) -> Sequence[Row]:
    return full_rows(belief)


@traced
def _add(
    process: Process,
    terms: int,
    belief: Belief,
    gap: Sequence[Number],
    knot: Knot,
    coordinate: Number,
) -> tuple[Belief, Number]:
    """The belief with one more knot, and what that adds to the misfit."""
    row: list[Number] = [1.0]
    for _ in range(terms - 1):
        row.append(row[-1] * coordinate)
    if process.correlated:
        belief, row = decay(belief, Gap(*gap).decay, Gap(*gap).shock), [knot[SCALE], 0.0, *row]
    belief, ((error,), variance) = absorb(belief, [knot[VARIANCE], *row, knot[Y]])
    return belief, error * (1.0 / variance) * error


@kernel
def compress(process: Process, terms: int) -> Kernel:
    def loop(table: Matrix, extents: Extents, breaks: Vector, out: OutMatrix) -> float:
        """For one series. Returns the sum of squares that no piecewise polynomial can fit."""
        extent = extents[0]
        misfit, k = 0.0, extent["start"]
        for segment in range(len(breaks) - 1):
            left, right = breaks[segment], breaks[segment + 1]
            centre, shrink = 0.5 * left + 0.5 * right, 2.0 / (right - left)
            belief, is_last = _empty(process, terms), segment == len(breaks) - 2
            while k < extent["stop"] and (table[k, X] < right or is_last):
                gap, knot = gap_before(process, table, extent, k, 0), knot_at(process, table, k)
                belief, more = _add(process, terms, belief, gap, knot, (knot[X] - centre) * shrink)
                misfit, k = misfit + more, k + 1
            write(out, segment, _in_full(belief))
        return misfit

    return loop
