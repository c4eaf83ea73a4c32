"""A fit that stays finite where the rows only say "next to nothing", as a run of zeros does.

There a spline on the link's scale runs off, and its standard error grows faster still, so a band
around it would allow any value. With one more count for each df, as in Firth's correction, the
curve stops where a count would be expected, and its band shows how much the rows rule out.
"""

from dataclasses import replace

import numpy as np

from batten._fitting.means import Mean
from batten._fitting.posterior import Posterior, solve_at
from batten._fitting.scoring import step
from batten._fitting.selectors import Choice
from batten._fitting.term_curves import WHOLE, TermCurves
from batten._types import Floats

# On the link's scale: a standard error below this leaves the fit's own band near enough right.
_VAGUE = 0.7
# It starts near the readings. A step goes only part of the way, since the pushes lag behind.
_STEPS, _STRIDE = 16, 0.7


def padded(posterior: Posterior) -> Posterior | None:
    """None if no series needs it. Those that do not stay as they are."""
    problem, rows, family = posterior.problem, posterior.rows, posterior.problem.family
    if not isinstance(family, Mean):
        return None
    problem, used = problem.with_constraints(None), problem.trusted.used
    choice = Choice(posterior.log_lam, fault=posterior.fault)
    with np.errstate(all="ignore"):
        vague = used & (_variances(posterior, posterior.sigma) * family.tilt(rows) ** 2 > _VAGUE**2)
        needed = rows.spread(rows.total(vague) > 0)
        if not needed.any():
            return None
        linear = np.where(needed, family.near(rows), family.linear)
        own = replace(family, linear=linear)
        for _ in range(_STEPS):
            moved = replace(problem, family=own)
            fit = solve_at(moved, posterior.selector, choice, moved.smoother)
            information = np.asarray(moved.working.weights) / rows.used_weights
            push = np.minimum(_variances(fit, posterior.sigma), 2) * information * own.tilt(rows)
            linear = own.linear + _STRIDE * step(fit)[0] * needed
            own = replace(own, linear=linear, push=np.nan_to_num(push) * needed)
    # The pushes are no noise, and the rows' own was found already.
    vars(fit).update(sigma=posterior.sigma, _smoother_fit=None)
    return fit


def _variances(posterior: Posterior, sigma: Floats) -> Floats:
    """Of the fit at each row."""
    problem = posterior.problem
    curves = posterior.free_curves if problem.terms is None else TermCurves(posterior, WHOLE, None)
    return np.asarray(
        curves.leverage() * problem.rows.spread(sigma**2) / problem.weighted.used_weights
    )
