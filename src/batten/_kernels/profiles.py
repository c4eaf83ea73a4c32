"""Newton's method for a log variance that follows a random walk along x."""

import math
from typing import Any

from batten._kernels.compiler import (
    Flag,
    Float,
    Indices,
    Kernel,
    Matrix,
    OutMatrix,
    Vector,
    inlined,
    kernel,
)
from batten._kernels.process import INTENSITY, X
from batten._kernels.records import Extents, Tallies
from batten._kernels.sweep import MISFIT, ROUGHNESS, SHARE

# The columns of a walk: where it is, what is known of that and how precisely, and the variance of
# its next step.
LEVEL, TARGET, PRECISION, STEP = range(4)
# What a step reports about each series.
MOVED, COST = range(2)
# No gap is worth less df than this, so that every step has some information.
_LEAST_SHARE = 1e-14


@inlined
def _smooth(walk: Any, start: int, stop: int) -> float:
    """Replace the targets by the walk's posterior mean. Returns the log determinant.

    That is up to the sum of the logs of the steps' variances, and of a flat prior on the level.
    """
    total, product, log_determinant = walk[start, PRECISION], 1.0, 0.0
    for k in range(start + 1, stop):
        loss = 1.0 + walk[k - 1, PRECISION] * walk[k - 1, STEP]
        carried, own = walk[k - 1, PRECISION] / loss, walk[k, PRECISION]
        walk[k, PRECISION] = own + carried
        walk[k, TARGET] = (carried * walk[k - 1, TARGET] + own * walk[k, TARGET]) / (own + carried)
        total, product = total + own, product * loss
        if product > 1e200:
            log_determinant, product = log_determinant + math.log(product), 1.0
    for k in range(stop - 2, start - 1, -1):
        pull = walk[k, PRECISION] * walk[k, STEP]
        walk[k, TARGET] = (walk[k + 1, TARGET] + pull * walk[k, TARGET]) * (1.0 / (1.0 + pull))
    return float(log_determinant + math.log(product * walk[stop - 1, PRECISION] / total))


@kernel
def step_intensity() -> Kernel:
    def loop(
        extents: Extents,
        tallies: Tallies,
        details: Matrix,
        base: Vector,
        limits: Matrix,
        least_variance: Vector,
        which: Indices,
        null_dimension: Float,
        roughness: Float,
        first_step: Flag,
        walk: OutMatrix,
        table: OutMatrix,
        report: OutMatrix,
    ) -> None:
        """One step for the log intensity of each gap, which multiplies its `base` intensity.

        The gradient of the log likelihood is half of a gap's roughness less its share of the df.
        A step of the walk has variance `roughness` times the df that it spans.
        """
        for s in which:
            start, last = extents[s]["start"], extents[s]["stop"] - 1
            penalty, misfit, shares = 0.0, tallies[s]["pure_error"] + details[last, MISFIT], 0.0
            for k in range(start, last):
                penalty, misfit = penalty + details[k, ROUGHNESS], misfit + details[k, MISFIT]
                shares += details[k, SHARE]
            variance = (penalty + misfit) / (tallies[s]["n"] - null_dimension)
            variance = variance if variance > least_variance[s] else least_variance[s]
            per_variance = 1.0 / variance
            for k in range(start, last):
                seen, expected = (
                    details[k, ROUGHNESS] * per_variance,
                    details[k, SHARE] + _LEAST_SHARE,
                )
                information = 0.5 * (expected + seen) if seen > expected else expected
                walk[k, TARGET] = walk[k, LEVEL] + (seen - expected) / information
                walk[k, PRECISION] = 0.5 * information
                # Even a straight stretch spans some df, so that the walk can cross it.
                width = (table[k + 1 + (k + 1 < last), X] - table[k, X]) * extents[s]["shrink"]
                step = roughness * (0.5 * (expected + details[k + 1, SHARE]) + width)
                walk[k, STEP] = step if first_step else math.sqrt(step * walk[k, STEP])
            cost, moved = _smooth(walk, start, last), 0.0
            for k in range(start, last):
                level = min(max(walk[k, TARGET], limits[s, 0]), limits[s, 1])
                moved += details[k, SHARE] * (level - walk[k, LEVEL]) ** 2
                walk[k, LEVEL], table[k, INTENSITY] = level, base[k] * math.exp(level)
                if k > start:
                    cost += (level - walk[k - 1, LEVEL]) ** 2 / walk[k - 1, STEP]
            # The gap after the last knot lies beyond the data, or closes a cycle.
            walk[last, LEVEL] = walk[last - 1, LEVEL]
            table[last, INTENSITY] = base[last] * math.exp(walk[last, LEVEL])
            report[s, MOVED] = math.sqrt(moved / (shares + _LEAST_SHARE))
            report[s, COST] = 0.5 * cost

    return loop
