"""The fit at one lam: the filter forward and mirrored, combined where both have been."""

from collections.abc import Sequence

from batten._kernels.belief import (
    Belief,
    Number,
    Row,
    covariance,
    disturbances,
    dot,
    full_rows,
    loadings,
    targets,
    unit,
)
from batten._kernels.compiler import (
    Indices,
    Int,
    Kernel,
    Matrix,
    OutMatrix,
    OutVector,
    Vector,
    kernel,
)
from batten._kernels.process import (
    VARIANCE,
    Gap,
    Knot,
    Process,
    Y,
    first_belief,
    join,
    mirrored_rows,
    observe,
    reading,
    step,
)
from batten._kernels.records import Extents, LamRanges, Tallies, Units, fitting_lam, lam_of
from batten._kernels.tracing import WIDTH, read, read_lanes, traced, write
from batten._kernels.walk import gap_before, knot_at

LEGS = 4
# The details of a knot, in the table's units. All the other knots predict its y, apart from its
# independent noise, with sigma^2 times a variance. Its misfit is its part of RSS. The gap after it
# has a part of the penalty, and a share of the df. So has a step in level alone, within that gap.
PREDICTED, PREDICTED_VARIANCE, MISFIT, ROUGHNESS, SHARE, STEP_ROUGHNESS, STEP_SHARE = range(7)
# A sweep's totals. From BENDS on come the sums of squares of derivatives 2 to order - 1.
DF, RESIDUAL_DF, RSS, BENDS = range(4)
# Leave-one-out keeps one belief for this many knots, and makes the others again.
STRETCH = 512


def count_of_totals(process: Process) -> int:
    return BENDS + max(process.order - 2, 0)


@traced
def _no_totals(process: Process) -> Sequence[Number]:
    return [0.0] * count_of_totals(process)


@traced
def _meet(
    process: Process, own: Belief, other: Belief, knot: Knot, lam: Number, totals: Sequence[Number]
) -> tuple[Number, Number, Number, Sequence[Number]]:
    """The fit, leverage and misfit at a knot, and the totals so far."""
    others, _ = join(process, own, mirrored_rows(process, other), lam)
    on_curve = unit(process.state_size, process.curve)
    on_error = [a - b for a, b in zip(reading(process, knot), on_curve, strict=True)]
    curve, error = loadings(others, on_curve), loadings(others, on_error)
    both = [a + b for a, b in zip(curve, error, strict=True)]
    # The variance of the innovation, as the parts that go to the fit and to the residual.
    fitted_part = covariance(others, curve, both)
    residual_part = covariance(others, error, both) + lam * knot[VARIANCE]
    inverse = 1.0 / (fitted_part + residual_part)
    leverage, slack = fitted_part * inverse, residual_part * inverse
    predicted, predicted_error = dot(curve, targets(others)), dot(error, targets(others))
    innovation = knot[Y] - predicted_error - predicted
    residual = innovation * slack + predicted_error
    terms = [leverage, slack, residual * innovation * (lam * inverse)]
    for k in range(2, process.order):
        loads = loadings(others, unit(process.state_size, process.curve + k))
        pull = covariance(others, loads, both) * inverse
        bend = dot(loads, targets(others)) + pull * innovation
        terms.append(bend * bend)
    return (
        slack * predicted + leverage * (knot[Y] - predicted_error),
        leverage,
        terms[RSS],
        [a + b for a, b in zip(totals, terms, strict=True)],
    )


@traced
def _examine(
    process: Process, own: Belief, other: Belief, gap: Sequence[Number], knot: Knot, lam: Number
) -> tuple[Sequence[Number], Sequence[Number]]:
    """A knot's prediction and its variance; and the details of the gap that `own` crossed.

    Each row of `own` carries its loadings on the gap's disturbances as extra targets.
    """
    parts = disturbances(process.order, Gap(*gap).width, Gap(*gap).intensity)
    curve = 1 + process.curve
    tagged = [
        [*row, *(dot(full[curve : curve + len(direction)], direction) for _, direction in parts)]
        for row, full in zip(own, full_rows(own), strict=True)
    ]
    rows: list[Row] = [[*row, *[0.0] * len(parts)] for row in mirrored_rows(process, other)]
    others, innovations = join(process, tagged, rows, lam)
    innovations.append(observe(process, others, knot, lam)[1])
    roughnesses, shares = [], []
    for j, (size, _) in enumerate(parts, 1):
        pulls = [errors[j] * (1.0 / variance) for errors, variance in innovations]
        force = dot(pulls, [errors[0] for errors, _ in innovations])
        roughnesses.append(size * lam * force * force)
        shares.append(size * dot(pulls, [errors[j] for errors, _ in innovations]))
    plain = [row[: -len(parts)] for row in others]
    read_out = loadings(plain, reading(process, knot))
    variance = covariance(plain, read_out, read_out)
    of_gap = sum(roughnesses, 0.0), sum(shares, 0.0), roughnesses[0], shares[0]
    return (dot(read_out, targets(plain)), variance / lam), of_gap


@kernel
def sweep(process: Process, detailed: bool) -> Kernel:
    def loop(
        table: Matrix,
        extents: Extents,
        units: Units,
        tallies: Tallies,
        ranges: LamRanges,
        log_lam: Vector,
        which: Indices,
        beliefs: OutMatrix,
        paused: OutMatrix,
        fitted: OutVector,
        leverage: OutVector,
        details: OutMatrix,
        totals: OutMatrix,
        first_leg: Int,
        last_leg: Int,
        first: Int,
        last: Int,
    ) -> None:
        """Legs 0 and 1 filter in from each end, keeping beliefs. Legs 2 and 3 pass each other.

        So two threads can share one series, and only one belief is kept for each knot. If
        `beliefs` has room for two, it gets all of the forward filter's and then the other's.
        """
        apart = len(beliefs) - len(table)
        for task in range(first, last):
            s = which[task]
            extent, centre, y_unit = extents[s], units[s]["centre"], units[s]["y"]
            start, stop = extent["start"], extent["stop"]
            lam = fitting_lam(log_lam[s], ranges[s])
            for leg in range(first_leg, last_leg):
                backward, meeting, slot = leg & 1, leg >= 2, 2 * s + (leg & 1)
                middle = (start + stop) >> 1
                low, high = (start, middle) if backward == meeting else (middle, stop)
                belief, sums = first_belief(process, lam), _no_totals(process)
                if meeting:
                    belief = read(paused, slot, belief)
                for i in range(high - low):
                    k = high - 1 - i if backward else low + i
                    gap = gap_before(process, table, extent, k, backward)
                    knot = knot_at(process, table, k)
                    arrived, belief = step(process, belief, gap, knot, lam)
                    if meeting and len(fitted):
                        other = read(beliefs, k + apart * (1 - backward), belief)
                        value, own_leverage, misfit, sums = _meet(
                            process, arrived, other, knot, lam, sums
                        )
                        fitted[k] = (value + centre) * y_unit
                        if len(leverage):
                            leverage[k] = own_leverage
                        if detailed:
                            of_knot, of_gap = _examine(process, arrived, other, gap, knot, lam)
                            details[k, PREDICTED], details[k, PREDICTED_VARIANCE] = of_knot
                            details[k, MISFIT], left = misfit, k - 1 + backward
                            # Both directions cross the middle gap, and one reports it.
                            if left >= start and (i or not backward):
                                details[left, ROUGHNESS], details[left, SHARE] = of_gap[:2]
                                details[left, STEP_ROUGHNESS] = of_gap[2]
                                details[left, STEP_SHARE] = of_gap[3]
                    if apart or not meeting:
                        write(beliefs, k + apart * backward, arrived)
                write(paused, slot, belief)
                write(totals, slot, sums)
                if not backward:  # Ties are counted once.
                    totals[slot, RESIDUAL_DF] += tallies[s]["n"] - (stop - start)
                    totals[slot, RSS] += tallies[s]["pure_error"]
                totals[slot, RSS] *= units[s]["square"]

    return loop


@traced
def _from_both_sides(
    process: Process, own: Belief, other: Belief, lam: Number
) -> tuple[Number, Number]:
    """The mean and variance of f where two filters meet."""
    joined, _ = join(process, own, mirrored_rows(process, other), lam)
    curve = loadings(joined, unit(process.state_size, process.curve))
    return dot(curve, targets(joined)), covariance(joined, curve, curve)


@traced
def _add_left_out(
    total: Number, sides: Sequence[Number], row: Sequence[Number], lam: Number
) -> Number:
    """`row` is its weight and y, and the weight and mean of the other rows at its knot."""
    predicted, variance = sides
    weight, y, other_weight, other_y = row
    pull = variance * other_weight
    error = (lam * (y - predicted) + pull * (y - other_y)) / (lam + pull)
    return total + weight * error * error


@traced
def _zero(lam: Number) -> Number:
    return 0.0


@kernel
def leave_one_out(process: Process) -> Kernel:
    def loop(
        table: Matrix,
        extents: Extents,
        ranges: LamRanges,
        rows: Matrix,
        row_starts: Indices,
        which: Indices,
        log_lam: Matrix,
        kept: OutMatrix,
        out: OutMatrix,
        first: Int,
        last: Int,
    ) -> None:
        """The weighted sum of squared leave-one-out errors, for each row of WIDTH log lams."""
        for task in range(first, last):
            extent = extents[which[task]]
            start, stop = extent["start"], extent["stop"]
            for lane in range(WIDTH):
                out[task, lane] = lam_of(log_lam[task, lane], ranges[which[task]])
            lam, stretches = read_lanes(out, task), (stop - start + STRETCH - 1) // STRETCH
            ahead = behind = first_belief(process, lam)
            write(kept, STRETCH, ahead)
            total = _zero(lam)
            # Up the stretches to leave checkpoints, then down them again.
            for visit in range(2 * stretches - 1):
                stretch = visit if visit < stretches else 2 * stretches - 2 - visit
                low = start + stretch * STRETCH
                high = low + STRETCH if low + STRETCH < stop else stop
                ahead = read(kept, STRETCH + stretch, ahead)
                for k in range(low, high):
                    gap = gap_before(process, table, extent, k, 0)
                    arrived, ahead = step(process, ahead, gap, knot_at(process, table, k), lam)
                    write(kept, k - low, arrived)
                write(kept, STRETCH + stretch + 1, ahead)
                if visit < stretches - 1:
                    continue
                for k in range(high - 1, low - 1, -1):
                    gap = gap_before(process, table, extent, k, 1)
                    arrived, behind = step(process, behind, gap, knot_at(process, table, k), lam)
                    sides = _from_both_sides(process, arrived, read(kept, k - low, ahead), lam)
                    for i in range(row_starts[k], row_starts[k + 1]):
                        row = read(rows, i, (0.0, 0.0, 0.0, 0.0))
                        total = _add_left_out(total, sides, row, lam)
            write(out, task, total)

    return loop
