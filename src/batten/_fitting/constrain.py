"""From a free fit to a constrained one: where its pieces meet, and how smooth it can be."""

from dataclasses import replace

import numpy as np

from batten._fitting.constrained_curves import programme_of, table_lam
from batten._fitting.constraints import Constraints
from batten._fitting.curve_priors import curve_prior
from batten._fitting.posterior import Posterior, solve_at
from batten._fitting.rounding import least_table_variance
from batten._fitting.selectors import ByCriterion, Choice
from batten._kernels.process import X
from batten._kernels.sweep import SHARE
from batten._parts import listed
from batten._search.deviance import profiled
from batten._smoothers.programme import Programme
from batten._smoothers.state_space import StateSpace
from batten._types import Floats

# A curve has this many segments for each df, where that df is spent; and by order, this many more
# spread evenly. At high orders more would lose digits, and are not needed.
_PER_DF, _EVEN = 4, (400, 60, 40, 30, 20, 15)
# On a narrow segment, rounding would penalise even a constant. This keeps its share negligible.
_ROUNDING = 1e-21
# In segments.
_CROWDED = 0.05
# In log lam: the steps in which it is tried with pins.
_STEP = 1.0


def constrain(free: Posterior, constraints: Constraints) -> Posterior:
    """On breaks that suit the free fit."""
    spline = free.spline
    constraints = replace(constraints, breaks=listed(_breaks(free, spline, constraints)))
    selector, log_lam = free.selector, free.log_lam.copy()
    own_level = isinstance(selector, ByCriterion) and selector.is_default and not selector.shared
    if own_level and np.isneginf(log_lam).any():  # To interpolate would leave nothing to constrain.
        log_lam = np.where(np.isneginf(log_lam), free.wary.log_lam, log_lam)
    for s in (
        np.flatnonzero(free.fault == 0).tolist() if own_level and len(constraints.pins) else ()
    ):
        steps = None if (fit := free.fits[s]) is None else free.problem.steps(fit)
        programme = programme_of(spline.problem, constraints.through(free.problem.link), s, steps)
        log_lam[s] = _with_pins(programme, spline, s, log_lam[s])
    return constrained_at(free, constraints, log_lam)


def constrained_at(posterior: Posterior, constraints: Constraints, log_lam: Floats) -> Posterior:
    problem = posterior.problem.with_constraints(constraints)
    choice = Choice(log_lam, posterior.witnesses, posterior.fault)
    return solve_at(problem, posterior.selector, choice, problem.smoother)


def _with_pins(programme: Programme, spline: Posterior, s: int, log_lam: float) -> float:
    """A pin is a reading too, and one far from the rows calls for a curve that bends more."""
    problem = spline.problem
    assert isinstance(problem.smoother, StateSpace)
    assert programme.pins is not None
    _, roughest, smoothest, *_ = problem.smoother.ranges[s].tolist()
    start, least = np.clip(log_lam, roughest, smoothest + 3), least_table_variance(problem)[s]
    freedom = programme.n + len(programme.pins.first) - problem.null_dimension
    rank = programme.basis.splines.size - problem.null_dimension

    def deviance(trial: float) -> float:
        triangle = programme.pinned(programme.free(table_lam(problem, s, trial)))
        determinant = -np.log(triangle.rows[:, 0]).sum() - rank * trial
        return float(profiled(triangle.misfit, max(freedom, 1), max(least, 1e-30)) + determinant)

    trials = np.arange(start + _STEP, roughest - 2 * _STEP, -_STEP)
    deviances = np.array([deviance(own) for own in trials])
    best = 1 + int(deviances[1:-1].argmin())
    return log_lam if best == 1 else float(trials[best])


def _breaks(free: Posterior, spline: Posterior, constraints: Constraints) -> list[Floats]:
    smoother, prior, terms = spline.problem.smoother, curve_prior(free.problem), free.problem.terms
    assert isinstance(smoother, StateSpace)
    knots, spent = smoother.knots, _df_in_gaps(smoother, spline.log_lam)
    fixed = np.concatenate([constraints.pins[:, 0], *([terms.jumps, terms.kinks] if terms else [])])
    each, bounds, intensity = [np.empty(0)] * smoother.count, knots.bounds, knots.intensity
    for s in np.flatnonzero(free.fault == 0).tolist():
        own = slice(bounds[s], bounds[s + 1])
        x = knots.table[own, X]
        stiffness = table_lam(spline.problem, s, spline.log_lam[s]) / intensity[own][:-1]
        narrowest = (_ROUNDING * stiffness) ** (1 / (2 * prior.order - 1)) * knots.extents["span"][
            s
        ]
        counts = np.minimum(_PER_DF * spent[own][:-1], np.diff(x) / narrowest)
        places = x[0] + (fixed - x[0]) % prior.period if prior.period else fixed
        each[s] = _spread_out(x, counts, places, prior.period, _EVEN[prior.order - 1])
    return each


def _df_in_gaps(smoother: StateSpace, log_lam: Floats) -> Floats:
    """For the gap after each knot."""
    leverage = np.clip(smoother.leverage(log_lam), 0, 1)
    spent: Floats = (leverage + np.append(leverage[1:], 0)) / 2
    if not smoother.knots.graded:
        return spent
    # A step is made within one gap, though its leverage is spread over the rows on both sides.
    examine, details = smoother.examiner(log_lam)
    examine(np.arange(smoother.count))
    return np.asarray(np.fmax(spent, 2 * np.clip(details[:, SHARE], 0, smoother.process.order)))


def _spread_out(x: Floats, counts: Floats, fixed: Floats, period: float, even: int) -> Floats:
    """At the `fixed` places, at every knot where those are sparse, and evenly between.

    Each gap gets its count of segments, and its share of the `even` ones.
    """
    low, high = min([x[0], *fixed]), x[0] + period if period else max([x[-1], *fixed])
    high = high if high > low else low + max(abs(low), 1.0)
    if low < x[0]:
        x, counts = np.append(low, x), np.append(0, counts)
    if high > x[-1]:
        x, counts = np.append(x, high), np.append(counts, 0)
    along = np.append(0, np.cumsum(counts)) + (x - low) * (even / (high - low))
    segments = int(along[-1]) + 1
    marks = np.arange(segments + 1) * (along[-1] / segments)
    nearest = np.rint(np.interp(marks, along, np.arange(len(x)))).astype(np.int64)
    is_near = np.abs(along[nearest] - marks) <= marks[1] / 2
    breaks = np.where(is_near, x[nearest], np.interp(marks, along, x))
    fixed = np.append(fixed, [low, high])
    taken = np.rint(np.interp(fixed, x, along) / marks[1]).astype(np.int64)
    breaks[taken] = fixed
    breaks = np.union1d(breaks, fixed)
    # Two marks can fall on knots that are all but tied.
    crowded = np.diff(np.interp(breaks, x, along)) < _CROWDED
    keep = ~np.append(crowded, False) | np.isin(breaks, fixed) if crowded.any() else slice(None)
    return breaks[keep]
