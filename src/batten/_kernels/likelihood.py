"""One pass of the filter for WIDTH values of lam, and the summaries that follow from it.

The pass gives L = sum log(1 + lam d), up to a constant, and the penalised sum of squares Q.
"""

import math
from collections.abc import Sequence

import numpy as np

from batten._kernels.belief import DIFFUSE, Belief, Innovation, Number
from batten._kernels.compiler import (
    Cube,
    Indices,
    Int,
    Kernel,
    Matrix,
    OutCube,
    OutMatrix,
    Vector,
    kernel,
)
from batten._kernels.process import Knot, Process, cross, first_belief, join, mirrored_rows, observe
from batten._kernels.records import Extents, LamRanges, Tallies, Units, lam_of
from batten._kernels.tracing import WIDTH, read, read_lanes, traced, write
from batten._kernels.walk import gap_before, knot_at

# The determinant is a mantissa and a count of exponents, since log is slow. Then comes Q / lam.
Totals = Sequence[Number]
Half = tuple[Belief, Totals]
NO_EXPONENTS, BIAS = 2.0**52, 1023.0


def _add(totals: Totals, innovation: Innovation, scale: Number = 1.0) -> Totals:
    mantissa, exponent, misfit = totals
    (error,), variance = innovation
    return [
        *(mantissa * (variance * scale)).split(exponent),
        misfit + error * (1.0 / variance) * error,
    ]


@traced
def _first_half(process: Process, lam: Number) -> Half:
    return first_belief(process, lam), [1.0, NO_EXPONENTS, 0.0]


@traced
def _score_knot(
    process: Process, half: Half, gap: Sequence[Number], knot: Knot, lam: Number
) -> Half:
    belief, innovation = observe(process, cross(process, half[0], gap, lam), knot, lam)
    return belief, _add(half[1], innovation)


@traced
def _join_halves(
    process: Process, left: Half, right: Half, gap: Sequence[Number], lam: Number
) -> Totals:
    own, (mantissa, exponent, misfit) = left[1], right[1]
    totals: Totals = [own[0] * mantissa, own[1] + (exponent - NO_EXPONENTS), own[2] + misfit]
    rows = mirrored_rows(process, cross(process, right[0], gap, lam))
    innovations = join(process, left[0], rows, lam)[1]
    for innovation in innovations[: len(rows)]:
        totals = _add(totals, innovation)
    for innovation in innovations[len(rows) :]:  # To divide by a density also undoes its scale.
        totals = _add([totals[0] * (-1.0 / lam), *totals[1:]], innovation, 1.0 / lam)
    return [*totals[:2], totals[2] * lam]


@kernel
def scan(process: Process) -> Kernel:
    def loop(
        table: Matrix,
        extents: Extents,
        ranges: LamRanges,
        which: Indices,
        origins: Vector,
        nodes: Vector,
        halves: OutMatrix,
        first: Int,
        last: Int,
    ) -> None:
        """Filter in from each end, so that even one pass can use two threads.

        Tasks run over the series `which`, the groups of WIDTH log lams in origins + nodes, and the
        ends.
        """
        groups = len(nodes) // WIDTH
        for task in range(first, last):
            job, backward = task // (2 * groups), task & 1
            extent, group = extents[which[job]], task // 2 - job * groups
            for lane in range(WIDTH):
                log_lam = origins[job] + nodes[group * WIDTH + lane]
                halves[task, lane] = lam_of(log_lam, ranges[which[job]])
            lam = read_lanes(halves, task)
            half = _first_half(process, lam)
            for i in range((extent["stop"] - extent["start"] + 1 - backward) // 2):
                k = extent["stop"] - 1 - i if backward else extent["start"] + i
                gap = gap_before(process, table, extent, k, backward)
                half = _score_knot(process, half, gap, knot_at(process, table, k), lam)
            write(halves, task, (lam, half))

    return loop


@kernel
def join_scans(process: Process) -> Kernel:
    joining_rows = process.state_size + process.correlated
    log_diffuse = 2 * process.order * math.log(DIFFUSE)

    def loop(
        table: Matrix, extents: Extents, which: Indices, halves: OutMatrix, out: OutCube
    ) -> None:
        """For each series, L and Q at each node. L is less a large constant, which comes last."""
        groups = len(halves) // (2 * len(which))
        for job in range(len(which)):
            extent, base = extents[which[job]], 0.0
            count = extent["stop"] - extent["start"]
            if not count:
                continue
            gap = gap_before(process, table, extent, extent["start"] + (count - 1) // 2, 1)
            for group in range(groups):
                row = 2 * (job * groups + group)
                lam = read_lanes(halves, row)
                like = lam, _first_half(process, lam)
                left, right = read(halves, row, like)[1], read(halves, row + 1, like)[1]
                write(halves, row, _join_halves(process, left, right, gap, lam))
                # Exponents subtract exactly, which keeps the digits that derivatives need.
                base = base if group else halves[row, WIDTH]
                for lane in range(WIDTH):
                    exponent = (halves[row, WIDTH + lane] - base) * math.log(2.0)
                    out[job, 0, group * WIDTH + lane] = math.log(halves[row, lane]) + exponent
                    out[job, 1, group * WIDTH + lane] = halves[row, 2 * WIDTH + lane]
            base -= NO_EXPONENTS + BIAS * (count + joining_rows)
            out[job, 0, groups * WIDTH] = base * math.log(2.0) - log_diffuse

    return loop


@kernel
def summarise(null_dimension: int) -> Kernel:
    def loop(
        extents: Extents,
        units: Units,
        tallies: Tallies,
        ranges: LamRanges,
        which: Indices,
        origins: Vector,
        scans: Cube,
        outputs: Vector,
        first_nodes: Indices,
        weights: Cube,
        out: OutCube,
    ) -> None:
        """Apply a stencil to what `join_scans` wrote. `out` takes the arrays of a Summary."""
        for job in range(len(which)):
            s = which[job]
            knots = extents[s]["stop"] - extents[s]["start"]
            free, ties = knots - null_dimension, tallies[s]["n"] - knots
            floor, pure_error = tallies[s]["rounding"], tallies[s]["pure_error"]
            unit, constant = units[s]["square"], scans[job, 0, scans.shape[2] - 1]
            for f in range(len(outputs)):
                node = first_nodes[f]
                log_0, misfit_0 = scans[job, 0, node], scans[job, 1, node]
                log_det, slack, slack_2 = log_0, 0.0, 0.0
                penalised, rss = weights[f, 0, 3] * misfit_0, weights[f, 0, 4] * misfit_0
                for p in range(1, weights.shape[1]):
                    log_step = scans[job, 0, np.uint64(node + p)] - log_0
                    misfit_step = scans[job, 1, np.uint64(node + p)] - misfit_0
                    log_det += weights[f, p, 0] * log_step
                    slack += weights[f, p, 1] * log_step
                    slack_2 += weights[f, p, 2] * log_step
                    penalised += weights[f, p, 3] * misfit_step
                    rss += weights[f, p, 4] * misfit_step
                # Rounding must not carry a sum past what its terms allow.
                slack = free if slack > free else slack if slack > 1e-100 else 1e-100
                least = slack * slack / (free + 1e-100)
                most = slack if slack > 1.0 else slack * slack
                slack_2 = most if slack_2 > most else slack_2 if slack_2 > least else least
                log_lam = origins[job] + outputs[f]
                out[0, job, f] = log_lam
                out[1, job, f] = ((rss if rss > floor else floor) + pure_error) * unit
                out[2, job, f] = knots - slack
                out[3, job, f] = ties + slack
                out[4, job, f] = knots - 2.0 * slack + slack_2
                out[5, job, f] = ties + slack_2
                out[6, job, f] = log_det + constant - free * (log_lam - ranges[s]["unit"])
                out[7, job, f] = ((penalised if penalised > floor else floor) + pure_error) * unit

    return loop
