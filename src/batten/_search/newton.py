"""Local minima within a box, of a function that is as cheap at WIDTH points as at one."""

from collections.abc import Callable
from functools import cache
from itertools import combinations

import numpy as np

from batten._kernels.newton import BEST, CENTRE, HIGH, LONGEST, LOW, MOVE, STEP, newton_step
from batten._kernels.tracing import WIDTH
from batten._types import Floats, Integers

_MOST_PASSES = 12

# For some of the searches, from (search, point, coordinate) to (search, point).
type Function = Callable[[Integers, Floats], Floats]
# The least and the greatest value of each coordinate.
type Box = tuple[Floats, Floats]


@np.errstate(invalid="ignore")  # A coordinate may be fixed at infinity, and a value infinite.
def descend(
    function: Function,
    start: Floats,
    box: Box,
    steps: Floats,
    longest: Floats,
    settled: float,
    goals: Floats | None = None,
) -> tuple[Floats, Floats]:
    """By Newton's method, with differences over `steps`. Also the least values, about.

    Each row of `start` is a search. Coordinates with no room in the box stay where they are, and
    none moves by more than its `longest` at once. A fall of less than `settled` ends a search,
    and so does a minimum in sight that will not be below its goal.
    """
    low, high = box
    steps = np.where(high - low > 2 * steps, steps, 0)
    free = np.flatnonzero(steps.any(0))
    offsets, to_model = _stencil(len(free))
    centre = np.minimum(np.maximum(start, low + steps), high - steps)
    state = np.zeros((len(start), MOVE + 1, len(free)))
    rows = {CENTRE: centre, BEST: start, LOW: low, HIGH: high, STEP: steps, LONGEST: longest}
    for row, own in rows.items():
        state[:, row] = own[..., free]
    least, which = np.full(len(start), np.inf), np.arange(len(start))
    goals = np.full(len(start), np.inf) if goals is None else goals
    for _ in range(_MOST_PASSES):
        own, points = state[which, None], start[which, None].repeat(len(offsets), 1)
        points[..., free] = own[:, :, CENTRE] + offsets * own[:, :, STEP]
        values = function(which, points)
        # Unlike a matrix product, this rounds each search alike however many there are.
        models = np.einsum("sp,mp->sm", values - values[:, :1], to_model)
        room = np.empty(len(free))
        given = values, offsets, models, settled, goals
        which = which[: newton_step()(*given, state, least, which, room)]
        if not len(which):
            break
    best = start.copy()
    best[:, free] = state[:, BEST]
    return best, least


@cache
def _stencil(size: int) -> tuple[Floats, Floats]:
    """Points in whole groups of lanes, and the weights that give the gradient and Hessian."""
    axes = np.eye(size)
    corners = [axes[i] + axes[j] for i, j in combinations(range(size), 2)]
    offsets = np.array([np.zeros(size), *axes, *-axes, *corners])
    room = -len(offsets) % WIDTH
    offsets = np.resize(np.vstack([offsets, -offsets[1 + 2 * size :]]), (len(offsets) + room, size))
    products = (offsets[:, :, None] * offsets[:, None, :] / 2).reshape(len(offsets), -1)
    return offsets, np.linalg.pinv(np.hstack([offsets, products]))


@np.errstate(all="ignore")
def vertex(values: Floats) -> tuple[Floats, Floats]:
    """Of the parabola through the least of each row of evenly spaced values, and its neighbours.

    Its place, in steps from the first, and its height.
    """
    rows, best = np.arange(len(values)), values.argmin(1)
    middle = np.clip(best, 1, values.shape[1] - 2)
    least = values[rows, best]
    before, after = values[rows, middle - 1] - least, values[rows, middle + 1] - least
    inside = (middle == best) & (before + after > 0) & (before + after < np.inf)
    shift = np.where(inside, (before - after) / (before + after) / 2, 0)
    return best.astype(float) + shift, least - np.where(inside, shift * (before - after) / 4, 0)
