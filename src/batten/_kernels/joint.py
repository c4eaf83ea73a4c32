"""The Kalman filter and smoother of a spline together with its terms.

The state is the correlated error, the spline's derivatives, and two amplitudes for each harmonic.
The first two are its lead. Columns with no prior ride along as further targets (de Jong 1991), so
one symmetric matrix holds everything, as its lower triangle row by row: the state's covariance,
then for each target its mean state and minus its products with the targets before it.

A call runs many jobs, each on its own stretch of the stops. The waves and what is kept of each stop
are as wide as its job needs, and lie end to end.
"""

import math
from collections.abc import Sequence
from typing import Any

from batten._kernels.belief import Number, Row, disturbances, dot
from batten._kernels.compiler import (
    Cube,
    IndexMatrix,
    Kernel,
    Matrix,
    OutCube,
    OutMatrix,
    OutVector,
    Vector,
    in_any_order,
    inlined,
    kernel,
)
from batten._kernels.likelihood import NO_EXPONENTS
from batten._kernels.tracing import WIDTH, read, traced, write

# The columns of a table of stops. The first four are about the gap before the stop. The spline
# crosses no more of it than the greater of LEAST_CROSSED and REACH times the bandwidth.
GAP, INTENSITY, LEAST_CROSSED, REACH, VARIANCE, SCALE = range(6)
# The columns of a table of jobs: where its stops begin and end; where its waves and what is kept
# begin; and the number of its states, of its free targets, and of its states and targets together.
BEGIN, END, WAVES, KEPT, STATES, FREE, SIZE = range(7)
# The rows of a job's settings, which have a column for each candidate. Each harmonic then has two:
# its drift, and its prior variance, which is negative if its amplitudes ride along as columns.
PER_LAM, BANDWIDTH, LOG_DECAY, ROOT_SHARE, NUGGET, DRIFT, PRIOR = range(7)
# What the filter keeps of a stop for the smoother. Its covariances with the reading follow.
WIDTH_CROSSED, DECAY, PRECISION, GAINS = range(4)
# What the smoother reports about a stop. The targets' forces or answers follow.
SHRINKAGE, OWN_WEIGHT, EACH = range(3)
# The rows of a job's sums over the gaps, which have a column for each element of the state. The
# correlated error's column includes the independent noise. The row LIKELIHOOD starts with the log
# determinant and the misfit.
ROUGHNESS, SHARE, FIRST_ROUGHNESS, FIRST_SHARE, LIKELIHOOD = range(5)
# Gaps that differ by less than this share are the same, but for the rounding of x.
_SAME_GAP = 1e-10


def transition(order: int, width: Number, decay: Number) -> list[list[Number]]:
    """Of the lead, across a gap."""
    steps: list[Number] = [1.0]
    for k in range(1, order):
        steps.append(steps[-1] * width * (1 / k))
    spline = [[0.0] * (1 + i) + steps[: order - i] for i in range(order)]
    return [[decay, *[0.0] * order], *spline]


@traced
def _lead(order: int, like: Number) -> Row:
    return [like] * (order + 1)


@traced
def _lead_triangle(order: int, like: Number) -> Sequence[Row]:
    return [[like] * (i + 1) for i in range(order + 1)]


@traced
def _onward(order: int, lead: Row, width: Number, decay: Number) -> Row:
    return [dot(row, lead) for row in transition(order, width, decay)]


@traced
def _covariance_onward(
    order: int, triangle: Sequence[Row], width: Number, decay: Number, intensity: Number
) -> Sequence[Row]:
    size, move = order + 1, transition(order, width, decay)
    full = [[triangle[max(i, j)][min(i, j)] for j in range(size)] for i in range(size)]
    half = [[dot(row, column) for column in full] for row in move]
    moved = [[dot(half[i], move[j]) for j in range(i + 1)] for i in range(size)]
    moved[0][0] += 1.0 - decay * decay
    for variance, direction in disturbances(order, width, intensity):
        for i, one in enumerate(direction):
            for j, other in enumerate(direction[: i + 1]):
                moved[1 + i][1 + j] += variance * one * other
    return moved


@traced
def _like(wide: int, settings: Any) -> Number:
    """0, as wide as the numbers of this kernel."""
    return settings.read(PER_LAM, 0.0, wide=bool(wide)) * 1e-300 * 1e-300


@traced
def _crossed(gap: Number, least: Number, reach: Number) -> Number:
    return gap.at_most(reach.at_least(least))


@traced
def _multiplied(product: Row, factor: Number) -> tuple[Number, Number]:
    mantissa, exponent = (product[0] * factor).split(product[1])
    return mantissa, exponent


@traced
def _at_least(value: Number, least: Number) -> Number:
    return value.at_least(least)


@inlined
def _cell(i: int, j: int) -> int:
    return ((i * (i + 1)) >> 1) + j if j <= i else ((j * (j + 1)) >> 1) + i


@inlined
def _of_stop(values: Any, first: int, stop: int, width: int) -> Any:
    return values[first + stop * width : first + (stop + 1) * width]


@inlined
def _sweep_out(matrix: Any, gains: Any, precision: Any, first: int, last: int, most: int) -> None:
    """Subtract gains' outer product times precision, on rows from `first`, and `most` columns."""
    for i in range(first, last):
        row, pull = _cell(i, 0), read(gains, i, precision) * precision
        for j in range(first, min(i + 1, most)):
            write(matrix, row + j, read(matrix, row + j, pull) - pull * read(gains, j, pull))


@in_any_order
def _add_waves(
    matrix: Any, gains: Any, wave: Any, lead: int, states: int, size: int, zero: Any
) -> None:
    """Add the matrix times a stop's waves, reading along its rows alone."""
    for i in range(lead, size):
        row, gain = _cell(i, 0), read(gains, i, zero)
        for j in range(min(i + 1, states) - lead):
            gain = gain + read(matrix, row + lead + j, zero) * wave[j]
        write(gains, i, gain)
        if i < states:
            own = wave[i - lead]
            for j in range(i):
                write(gains, j, read(gains, j, zero) + read(matrix, row + j, zero) * own)


@inlined
def _start(matrix: Any, settings: Any, lead: int, states: int, size: int, zero: Any) -> None:
    """The matrix before any row. The spline's derivatives seed the first targets."""
    for cell in range(_cell(size, 0)):
        write(matrix, cell, zero)
    write(matrix, _cell(1, 1), zero + 1.0)
    seed = states
    for i in range(1, states):
        row = PRIOR + ((i - lead) & -2)
        if i < lead or settings[row, 0] < 0.0:
            write(matrix, _cell(seed, i), zero + 1.0)
            if i >= lead:
                write(matrix, _cell(i, i), zero + 1.0)
                write(matrix, _cell(seed, seed), 1.0 / read(settings, row, zero))
            seed += 1
        else:
            write(matrix, _cell(i, i), read(settings, row, zero))


@kernel
def filter_jointly(order: int, wide: int) -> Kernel:
    lead, lanes = order + 1, WIDTH if wide else 1

    def loop(
        jobs: IndexMatrix,
        every_setting: Cube,
        stops: Matrix,
        waves: Vector,
        targets: Matrix,
        asked: Matrix,
        shocks: Cube,
        matrix: OutMatrix,
        gains: OutMatrix,
        every_kept: OutVector,
        answers: OutMatrix,
        ends: OutCube,
    ) -> None:
        """With lanes, it leaves in `ends` the likelihood's product of variances, and the misfit.

        Without, `ends` gets each target's last amplitudes and its products with the free ones. It
        also fills `every_kept`, and `answers` with the matrix times each row of `asked`. The last
        targets are `targets`, and any `shocks` are taken from the last ones' means.
        """
        for job in range(len(jobs)):
            settings, states, size = every_setting[job], jobs[job, STATES], jobs[job, SIZE]
            zero, swept = _like(wide, settings), size if wide else states + jobs[job, FREE]
            first_target, correlated = size - targets.shape[1], False
            product, last_gap, decay = (zero + 1.0, zero + NO_EXPONENTS), -1.0, zero
            per_lam, bandwidth = read(settings, PER_LAM, zero), read(settings, BANDWIDTH, zero)
            root_share, nugget = read(settings, ROOT_SHARE, zero), read(settings, NUGGET, zero)
            for lane in range(lanes):
                correlated |= settings[NUGGET, lane] < 1.0
            _start(matrix, settings, lead, states, size, zero)
            for t in range(jobs[job, BEGIN], jobs[job, END]):
                gap, stop = stops[t, GAP], t - jobs[job, BEGIN]
                wave = _of_stop(waves, jobs[job, WAVES], stop, states - lead)
                if correlated and stop and abs(gap - last_gap) > _SAME_GAP * gap:
                    for lane in range(lanes):
                        gains[size, lane] = math.exp(settings[LOG_DECAY, lane] * gap)
                    last_gap, decay = gap, read(gains, size, zero)
                width = _crossed(gap, stops[t, LEAST_CROSSED], bandwidth * stops[t, REACH])
                triangle = read(matrix, 0, _lead_triangle(order, zero))
                intensity = per_lam * stops[t, INTENSITY]
                write(matrix, 0, _covariance_onward(order, triangle, width, decay, intensity))
                for i in range(lead, size):
                    row = _cell(i, 0)
                    own = read(matrix, row, _lead(order, zero))
                    write(matrix, row, _onward(order, own, width, decay))
                    if i < states:
                        drift = read(settings, DRIFT + ((i - lead) & -2), zero) * gap
                        write(matrix, row + i, read(matrix, row + i, zero) + drift)
                if not wide:
                    for k in range(shocks.shape[1]):
                        for j in range(states):
                            matrix[_cell(size - shocks.shape[1] + k, j), 0] -= shocks[t, k, j]
                    for i in range(size if len(asked) else 0):
                        answer = 0.0
                        for j in range(states):
                            answer += matrix[_cell(i, j), 0] * asked[t, j]
                        answers[t, i] = answer

                scale = root_share * stops[t, SCALE]
                for i in range(size):
                    of_error = scale * read(matrix, _cell(i, 0), zero)
                    write(gains, i, read(matrix, _cell(i, 1), zero) + of_error)
                _add_waves(matrix, gains, wave, lead, states, size, zero)
                for i in range(size):
                    gain = read(gains, i, zero)
                    if i >= first_target:
                        gain = gain - targets[t, i - first_target]
                    # A start's effect dies away, and would reach the slow subnormal numbers.
                    write(gains, i, (gain + 1e-90) - 1e-90)
                variance = read(gains, 1, zero) + scale * read(gains, 0, zero)
                for j in range(lead, states):
                    variance = variance + read(gains, j, zero) * wave[j - lead]
                variance = _at_least(variance, 0.0) + nugget * stops[t, VARIANCE]
                precision = 1.0 / variance
                _sweep_out(matrix, gains, precision, 0, size, swept)
                if wide:
                    product = _multiplied(product, variance)
                else:
                    kept = _of_stop(every_kept, jobs[job, KEPT], stop, GAINS + size)
                    kept[WIDTH_CROSSED], kept[DECAY], kept[PRECISION] = width, decay, precision
                    for i in range(size):
                        kept[GAINS + i] = gains[i, 0]
            if wide:
                for k in range(states, size - 1):
                    for i in range(k, size):
                        write(gains, i, read(matrix, _cell(i, k), zero))
                    pivot = _at_least(0.0 - read(gains, k, zero), 1e-300)
                    _sweep_out(matrix, gains, -1.0 / pivot, k + 1, size, size)
                    product = _multiplied(product, pivot)
                misfit = 0.0 - read(matrix, _cell(size - 1, size - 1), zero)
                write(ends[job], 0, (product, misfit))
            else:
                for i in range(states, size):
                    for j in range(lead, swept):
                        place = j - lead if j < states else ends.shape[2] + j - swept
                        ends[job, i - states, place] = matrix[_cell(i, j), 0]

    return loop


@inlined
def _backward(matrix: Any, columns: int, order: int, width: float, decay: float) -> None:
    """Multiply the lead's rows by the transpose of the transition."""
    for i in range(order, 1, -1):
        step = 1.0
        for k in range(1, i):
            step *= width / k
            for j in range(columns):
                matrix[i, j] += step * matrix[i - k, j]
    for j in range(columns):
        matrix[0, j] *= decay


@in_any_order
def _symmetric_times(triangle: Any, size: int, vector: Any, out: Any) -> None:
    for i in range(size):
        row, own = triangle[i], vector[i]
        total = row[i] * own
        for j in range(i):
            total += row[j] * vector[j]
            out[j] += row[j] * own
        out[i] = total


@kernel
def smooth_jointly(order: int) -> Kernel:
    lead = order + 1

    def loop(
        jobs: IndexMatrix,
        settings: Cube,
        mixing: Cube,
        stops: Matrix,
        waves: Vector,
        every_kept: Vector,
        answers: Matrix,
        pulls: OutMatrix,
        information: OutMatrix,
        room: OutMatrix,
        forces: OutVector,
        report: OutMatrix,
        answered: OutMatrix,
        sums: OutCube,
    ) -> None:
        """The disturbance smoother, whose r is `pulls` and whose N is `information`.

        Beyond the lead, that holds only its lower triangle. It smooths mixtures of the targets:
        the residuals of those that are fitted, then orthonormal columns. With no `answers` there
        is one residual, each column takes its part of the shares, and `report` needs only one row.
        With no `information`, it gives only the forces, in far less time.
        """
        for job in range(len(jobs)):
            states, free = jobs[job, STATES], jobs[job, FREE]
            count = jobs[job, SIZE] - states
            for i in range(states):
                for k in range(count):
                    pulls[i, k] = 0.0
                for j in range(len(information)):
                    information[i, j] = 0.0
            for t in range(jobs[job, END] - 1, jobs[job, BEGIN] - 1, -1):
                stop = t - jobs[job, BEGIN]
                wave = _of_stop(waves, jobs[job, WAVES], stop, states - lead)
                kept = _of_stop(every_kept, jobs[job, KEPT], stop, GAINS + states + count)
                found = report[t if len(answers) else 0]
                precision, decay = kept[PRECISION], kept[DECAY]
                room[0, 0], room[0, 1] = settings[job, ROOT_SHARE, 0] * stops[t, SCALE], 1.0
                for i in range(lead, states):
                    room[0, i] = wave[i - lead]
                for i in range(states):
                    room[2, i] = kept[GAINS + i] * precision
                for k in range(count):
                    innovation = kept[GAINS + states + free + k] if k < count - free else 0.0
                    for j in range(free):
                        innovation += kept[GAINS + states + j] * mixing[job, j, k]
                    force = -innovation * precision
                    if not k:
                        sums[job, LIKELIHOOD, 0] -= math.log(precision)
                        sums[job, LIKELIHOOD, 1] -= force * innovation
                    for i in range(states):
                        force -= pulls[i, k] * room[2, i]
                    found[EACH + k] = force
                for i in range(states):
                    for k in range(count):
                        pulls[i, k] += room[0, i] * found[EACH + k]
                forces[t], width = found[EACH], kept[WIDTH_CROSSED]
                if not len(information):
                    _backward(pulls, count, order, width, decay)
                    continue
                _symmetric_times(information, states, room[2], room[1])
                slack = precision
                for i in range(states):
                    slack += room[1, i] * room[2, i]
                for i in range(states):
                    read_out, response = room[0, i], room[0, i] * slack - room[1, i]
                    room[2, i] = response
                    row, read_outs, pulled = information[i], room[0], room[1]
                    for j in range(max(i + 1, lead)):
                        row[j] += response * read_outs[j] - read_out * pulled[j]
                if len(answers):
                    shrinkage, own_weight = 0.0, 0.0
                    _symmetric_times(information, states, answers[t], room[1])
                    for i in range(states):
                        shrinkage += room[1, i] * answers[t, i]
                        own_weight += room[2, i] * answers[t, i]
                        for k in range(count):
                            answered[t, k] += pulls[i, k] * answers[t, i]
                    found[SHRINKAGE], found[OWN_WEIGHT] = shrinkage, own_weight
                else:
                    for k in range(1, count):
                        slack -= found[EACH + k] * found[EACH + k]
                    independent = settings[job, NUGGET, 0] * stops[t, VARIANCE]
                    sums[job, ROUGHNESS, 0] += independent * found[EACH] * found[EACH]
                    sums[job, SHARE, 0] += independent * slack
                    for i in range(states):
                        roughness, share = pulls[i, 0] * pulls[i, 0], information[i, i]
                        for k in range(1, count):
                            share -= pulls[i, k] * pulls[i, k]
                        weight = stops[t, GAP] if i else 1.0 - decay * decay
                        sums[job, ROUGHNESS, i] += weight * roughness
                        sums[job, SHARE, i] += weight * share
                        sums[job, FIRST_ROUGHNESS, i], sums[job, FIRST_SHARE, i] = roughness, share
                _backward(pulls, count, order, width, decay)
                _backward(information, states, order, width, decay)
                _backward(information.T, states, order, width, decay)

    return loop
