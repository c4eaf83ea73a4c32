"""A local minimum within a box, of a function that is as cheap at WIDTH points as at one."""

from collections.abc import Callable
from functools import cache
from itertools import combinations

import numpy as np

from batten._kernels.tracing import WIDTH
from batten._types import Floats

# The function is a deviance, so a smaller fall than this is no evidence of anything.
_SETTLED, _MOST_PASSES = 0.25, 12
# The longest move, in steps.
_LONGEST = 10.0


def descend(
    function: Callable[[Floats], Floats], start: Floats, low: Floats, high: Floats, steps: Floats
) -> tuple[Floats, float]:
    """By Newton's method, with differences over `steps`. Also the least value, about.

    The function takes points as rows. Coordinates with no room in the box stay where they are.
    """
    (free,) = (high - low > 2 * steps).nonzero()
    offsets, to_model = _stencil(len(free))
    size, steps, low, high = len(free), steps[free], low[free], high[free]
    points, best, least, longest = np.tile(start, (len(offsets), 1)), start, np.inf, _LONGEST
    here = start[free]
    for _ in range(_MOST_PASSES):
        centre = np.minimum(np.maximum(here, low + steps), high - steps)
        points[:, free] = centre + offsets * steps
        values = function(points)
        if not values.max() < np.inf or values.min() > least + _SETTLED:
            here, longest = (here + best[free]) / 2, longest / 2
            continue
        if values.min() < least:
            best, least = points[values.argmin()].copy(), float(values.min())
        model = to_model @ (values - values[0])
        slope, bend = model[:size], model[size:].reshape(size, size)
        move = _move(slope, bend, (low - centre) / steps, (high - centre) / steps, longest)
        here, expected = centre + move * steps, values[0] + move @ (slope + bend @ move / 2)
        here = np.minimum(np.maximum(here, low), high)  # Against rounding.
        # So near the stencil, the parabola is as good as the function.
        if least - expected < _SETTLED or np.abs(move).max(initial=0) <= 2:
            if expected <= least:
                best, least = best.copy(), float(expected)
                best[free] = here
            break
    return best, least


def _move(slope: Floats, bend: Floats, low: Floats, high: Floats, longest: float) -> Floats:
    """Downhill on a parabola. A coordinate that meets a wall stays there while the rest go on."""
    move, (loose,) = np.zeros(len(slope)), np.ones(len(slope), bool).nonzero()
    while len(loose):
        move[loose] = 0
        curvatures, axes = np.linalg.eigh(bend[loose][:, loose])
        pull = (slope + bend @ move)[loose] @ axes
        move[loose] = axes @ (-pull / np.maximum(curvatures, np.abs(pull) / longest + 1e-12))
        within = np.minimum(np.maximum(move, low), high)
        if (within == move).all():
            break
        move, loose = within, loose[(within == move)[loose]]
    return move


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
