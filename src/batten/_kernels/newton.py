"""One step of Newton's method within a box, from a function's values on a stencil."""

import numpy as np

from batten._kernels.compiler import (
    Float,
    Kernel,
    Matrix,
    OutCube,
    OutIndices,
    OutVector,
    Vector,
    kernel,
)

# The rows of a search's state, which has a column for each coordinate. The stencil is about CENTRE,
# in units of STEP. A coordinate with no step stays where it is.
CENTRE, BEST, LOW, HIGH, STEP, LONGEST, MOVE = range(7)
# Over this share of the longest move, the parabola is as good as the function, unless it promises
# this many times the fall that counts as settled.
_NEAR, _TRUSTED = 0.2, 10.0
# Near the bottom, a search is hopeless if this many times the promised fall would miss its goal.
_HOPE = 2.0
# A search gives up when passes that gained nothing have cut its longest move to this many steps.
_SHORTEST = 3.0
# The parabola is minimised one coordinate at a time, which needs no care for walls or saddles.
_ROUNDS = 100


@kernel
def newton_step() -> Kernel:
    def loop(
        values: Matrix,
        offsets: Matrix,
        models: Matrix,
        settled: Float,
        goals: Vector,
        state: OutCube,
        least: OutVector,
        which: OutIndices,
        slope: OutVector,
    ) -> int:
        """`models` has each parabola's gradient, then its Hessian. Lists those that go on."""
        again, size = 0, len(slope)
        for job in range(len(values)):
            s, lowest, total = which[job], 0, 0.0
            for lane in range(values.shape[1]):
                total += values[job, lane]
                lowest = lane if values[job, lane] < values[job, lowest] else lowest
            worse = not total < np.inf or values[job, lowest] > least[s] + settled
            better = not worse and values[job, lowest] < least[s]
            stalled = not worse and values[job, lowest] > least[s] - settled
            if better:
                least[s] = values[job, lowest]
            for i in range(size):
                if better:
                    shift = offsets[lowest, i] * state[s, STEP, i]
                    state[s, BEST, i] = state[s, CENTRE, i] + shift
                state[s, MOVE, i], slope[i] = 0.0, models[job, i]

            expected, farthest = values[job, 0], 0.0
            for _ in range(0 if worse else _ROUNDS):
                before, farthest = expected, 0.0
                for i in range(size):
                    step, move = state[s, STEP, i], state[s, MOVE, i]
                    if step == 0.0:
                        continue
                    bend, longest = models[job, size * (1 + i) + i], state[s, LONGEST, i] / step
                    aim = move - slope[i] / (bend if bend > 1e-12 else 1e-12)
                    low = (state[s, LOW, i] - state[s, CENTRE, i]) / step
                    high = (state[s, HIGH, i] - state[s, CENTRE, i]) / step
                    aim = low if aim < low else high if aim > high else aim
                    aim = -longest if aim < -longest else longest if aim > longest else aim
                    expected += (aim - move) * (slope[i] + 0.5 * bend * (aim - move))
                    for j in range(size):
                        slope[j] += models[job, size * (1 + i) + j] * (aim - move)
                    state[s, MOVE, i] = aim
                    farthest = abs(aim) / longest if abs(aim) > farthest * longest else farthest
                if before - expected < 1e-9:
                    break

            fall = least[s] - expected
            trusted = not worse and fall < settled * (_TRUSTED if farthest <= _NEAR else 1.0)
            hopeless = not worse and least[s] - _HOPE * fall > goals[s]
            done = trusted or ((stalled or hopeless) and farthest <= _NEAR)
            for i in range(size):
                step, low, high = state[s, STEP, i], state[s, LOW, i], state[s, HIGH, i]
                here = state[s, CENTRE, i] + state[s, MOVE, i] * step
                if worse:
                    here = 0.5 * (here + state[s, BEST, i])
                if worse or stalled:
                    state[s, LONGEST, i] *= 0.5
                    done = done or state[s, LONGEST, i] < _SHORTEST * step
                if trusted and fall >= 0.0:
                    near = 1e-9 * step  # Rounding must not leave it just off a wall.
                    here = low if here < low + near else high if here > high - near else here
                    state[s, BEST, i] = here
                low, high = low + step, high - step
                state[s, CENTRE, i] = low if here < low else high if here > high else here
            if not done:
                which[again], again = s, again + 1
            elif trusted and fall > 0.0:
                least[s] = expected
        return again

    return loop
