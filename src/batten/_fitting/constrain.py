"""From a free fit to a constrained one: where its pieces meet, and how smooth it can be."""

from dataclasses import replace

import numpy as np

from batten._fitting.constrained_curves import programme_of
from batten._fitting.constraints import Constraints
from batten._fitting.curve_priors import curve_prior
from batten._fitting.posterior import Posterior, solve_at
from batten._fitting.selectors import ByCriterion, Choice
from batten._kernels.process import X
from batten._parts import listed
from batten._smoothers.programme import Programme
from batten._smoothers.state_space import StateSpace
from batten._types import Floats

# A curve has this many segments for each df, where that df is spent; and by order, this many more
# spread evenly. At high orders more would lose digits, and are not needed.
_PER_DF, _EVEN = 4, (400, 60, 40, 30, 20, 15)
OFFSETS = np.array([0, -1.5, -3, -4.5])
CHARGE = 1.4
ACC = 0.1


def constrain(free: Posterior, constraints: Constraints) -> Posterior:
    """Its breaks are chosen here, unless it has them."""
    problem = free.problem
    spline = free if problem.is_spline_alone else free.spline_alone
    if not len(constraints.breaks):
        constraints = replace(constraints, breaks=listed(_breaks(free, spline, constraints)))
    problem = problem.with_constraints(constraints)
    own, log_lam = problem.spline_constraints, spline.log_lam.copy()
    known: dict[int, Programme] = {}
    if (
        isinstance(free.selector, ByCriterion)
        and free.selector.is_default
        and not free.selector.shared
        and free.problem.is_spline_alone
    ):
        for s in np.flatnonzero(free.fault == 0).tolist():
            known[s] = programme_of(spline.problem, own, s, None)
            log_lam[s] = _best(known[s], spline, s)
    return solve_at(
        problem, free.selector, Choice(log_lam, free.witnesses, free.fault), problem.smoother
    )


def constrained_at(posterior: Posterior, constraints: Constraints) -> Posterior:
    """At its lam."""
    problem = posterior.problem.with_constraints(constraints)
    choice = Choice(posterior.log_lam, posterior.witnesses, posterior.fault)
    return solve_at(problem, posterior.selector, choice, problem.smoother)


def _best(programme, spline, s):
    return spline.log_lam[s]


def _breaks(free: Posterior, spline: Posterior, constraints: Constraints) -> list[Floats]:
    smoother, prior, terms = spline.problem.smoother, curve_prior(free.problem), free.problem.terms
    assert isinstance(smoother, StateSpace)
    knots, leverage = smoother.knots, smoother.leverage(spline.log_lam)
    fixed = np.concatenate([constraints.pins[:, 0], *([terms.jumps, terms.kinks] if terms else [])])
    each = [np.empty(0)] * smoother.count
    bounds = knots.bounds.tolist()
    for s in np.flatnonzero(free.fault == 0).tolist():
        x, df = knots.table[bounds[s] : bounds[s + 1], X], leverage[bounds[s] : bounds[s + 1]]
        own = x[0] + (fixed - x[0]) % prior.period if prior.period else fixed
        each[s] = _spread_out(x, np.clip(df, 0, 1), own, prior.period, _EVEN[prior.order - 1])
    return each


def _spread_out(x: Floats, df: Floats, fixed: Floats, period: float, even: int) -> Floats:
    """At the `fixed` places, at every knot where those are sparse, and evenly between."""
    low, high = min([x[0], *fixed]), x[0] + period if period else max([x[-1], *fixed])
    high = high if high > low else low + max(abs(low), 1.0)
    spent = np.cumsum(df) - df / 2
    if low < x[0]:
        x, spent = np.append(low, x), np.append(spent[0] - 1, spent)
    if high > x[-1]:
        x, spent = np.append(x, high), np.append(spent, spent[-1] + 1)
    along = _PER_DF * (spent - spent[0]) + (x - low) * (even / (high - low))
    marks = np.arange(int(along[-1]) + 2) * (along[-1] / (int(along[-1]) + 1))
    breaks = np.interp(marks, along, x)
    nearest = np.rint(np.interp(marks, along, np.arange(len(x)))).astype(np.int64)
    breaks = np.where(np.abs(along[nearest] - marks) <= marks[1] / 2, x[nearest], breaks)
    breaks[0], breaks[-1] = low, high
    if len(fixed):
        taken = np.rint(np.interp(fixed, x, along) / marks[1]).astype(np.int64)
        breaks = np.concatenate([np.delete(breaks, taken), fixed, [low, high]])
    breaks = np.unique(breaks)
    apart = np.append(True, breaks[1:] - breaks[:-1] > 1e-12 * (high - low))
    return np.append(breaks[apart][:-1], high)
