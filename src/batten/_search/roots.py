"""Many roots at once, each within a bracket."""

from collections.abc import Callable

import numpy as np

from batten._types import Floats, Integers

_MOST_STEPS = 80


@np.errstate(all="ignore")
def bracketed(
    function: Callable[[Integers, Floats], Floats], one: Floats, other: Floats, tolerance: float
) -> Floats:
    """By the method of Anderson and Björck, to within this share of each bracket.

    `function` takes the numbers of some brackets, ascending, and a place in each.
    """
    roots, which = other.copy(), np.arange(len(one))
    if not len(which):
        return roots
    old, new, at_old, at_new = one, other, function(which, one), function(which, other)
    least = tolerance * np.abs(other - one) + 2e-16 * np.abs(other)
    for _ in range(_MOST_STEPS):
        share = at_new / (at_new - at_old)
        trial = new + (old - new) * np.where((share >= 0) & (share <= 1), share, 0.5)
        roots[which] = trial
        going = (np.abs(old - new) > least) & (at_new != 0)
        # A least step lands beyond the root in the end, which closes the bracket.
        trial = np.where(
            np.abs(trial - new) < least / 2, new + np.sign(old - new) * least / 2, trial
        )
        if not going.all():
            if not going.any():
                break
            state = which, old, new, at_old, at_new, trial, least
            which, old, new, at_old, at_new, trial, least = (own[going] for own in state)
        value = function(which, trial)
        crossed, shrink = (value > 0) != (at_new > 0), 1 - value / at_new
        at_old = np.where(crossed, at_new, at_old * np.where(shrink > 0.01, shrink, 0.5))
        old, new, at_new = np.where(crossed, new, old), trial, value
    return roots
