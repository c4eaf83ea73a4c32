"""Fisher's scoring: fit a family's working rows again until they stop moving."""

from dataclasses import replace

import numpy as np

from batten._fitting.family import Family
from batten._fitting.posterior import Posterior, solve, solve_at
from batten._fitting.problem import UNSETTLED, Problem
from batten._fitting.selectors import ByCutoff, ByDf, Choice
from batten._types import Floats

_MOST_STEPS = 200
# In standard errors: a fit that still moves by this much after those steps is no answer.
_ADRIFT = 0.3


def family_of(problem: Problem) -> Family:
    assert problem.family is not None
    return problem.family


def step(posterior: Posterior) -> tuple[Floats, Floats]:
    """The change to where each row is linearised, and each series' length of it.

    That is in standard errors, as a root mean square along x.
    """
    family, rows = family_of(posterior.problem), posterior.problem.weighted
    link, linear = family.link, family.linear
    with np.errstate(all="ignore"):
        target = posterior.fitted if link is None else link.towards(linear, posterior.fitted)
        change = target - linear
        change[np.isnan(change)] = 0
        weights = np.fmax(np.asarray(rows.weights), 0) * (rows.y == rows.y)
        unit = posterior.problem.independent_knots.units["y"]
        squares = rows.total(weights * np.square(change / rows.spread(unit)))
        variance = (
            posterior.rss * (posterior.unit / unit) ** 2 / np.fmax(posterior.free_residual_df, 1)
        )
        if (sigma := posterior.problem.noise.sigma) is not None:
            variance = np.fmax(variance, (sigma / unit) ** 2)
        least = (family.negligible / family.tolerance) ** 2 * rows.total(weights)
        length = np.sqrt(squares / (variance * posterior.df + least))
    return change, np.where(posterior.fault == 0, length, 0)


def moved_to(problem: Problem, linear: Floats) -> Problem:
    return replace(problem, family=replace(family_of(problem), linear=linear))


def converge(posterior: Posterior, tolerance: float | None = None) -> Posterior:
    """At its lam, or at the df or cutoff period that was given."""
    rows, selector = posterior.rows, posterior.selector
    tolerance = tolerance or family_of(posterior.problem).tolerance
    stride, before = np.ones(rows.count), None
    moving = np.ones(rows.count, bool)
    for _ in range(_MOST_STEPS):
        change, length = step(posterior)
        moving &= length > tolerance
        if not moving.any():
            return posterior
        if before is not None:
            stride = _damped(stride, change, before, posterior)
        before = change
        linear = family_of(posterior.problem).linear + change * rows.spread(stride * moving)
        problem = moved_to(posterior.problem, linear)
        if isinstance(selector, ByDf | ByCutoff):
            posterior = solve(problem, selector)
        else:
            choice = Choice(posterior.log_lam, posterior.witnesses, posterior.fault)
            posterior = solve_at(problem, selector, choice, problem.smoother)
    adrift = moving & (length > _ADRIFT)
    fitted = np.where(rows.spread(adrift), np.nan, posterior.fitted)
    return replace(posterior, fault=np.where(adrift, UNSETTLED, posterior.fault), fitted=fitted)


@np.errstate(all="ignore")
def _damped(stride: Floats, change: Floats, before: Floats, posterior: Posterior) -> Floats:
    """A step that undoes the one before shows by how much both were too long, and one that
    repeats it how much too short.
    """
    rows = posterior.problem.weighted
    pull = rows.used_weights * before / rows.spread(rows.total(np.abs(before)))
    ratio = np.nan_to_num(rows.total(pull * change) / rows.total(pull * before))
    return np.asarray(
        np.clip(
            stride / (1 - np.clip(ratio, -100, 0.4)),
            1e-3,
            family_of(posterior.problem).longest_stride,
        )
    )
