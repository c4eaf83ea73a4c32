"""Noise whose size changes along x: smooth the log of its variance, and reweight."""

from dataclasses import replace
from typing import Any

import numpy as np

from batten._fitting.curve_priors import SplinePrior, curve_prior
from batten._fitting.posterior import Posterior, solve
from batten._fitting.problem import Problem
from batten._fitting.selectors import ByCriterion
from batten._fitting.settle import Revision
from batten._inputs.frame import Frame
from batten._revisions.spikes import predicted_errors
from batten._types import Flags
from batten.criteria import Auto

# log(z^2 + _OFFSET) is nearly symmetric, and a residual of 0 does it no harm. For normal z these
# are its mean, and the slope of that mean against the log of the variance.
_OFFSET, _MEAN, _SLOPE = 0.25, -0.2236, 0.5618
_STEPS = 2
# The quietest stretch keeps at least this share of the mean variance.
_QUIETEST = 1e-4


class FollowNoise(Revision):
    stepwise = True

    def revise(self, posterior: Posterior) -> tuple[Problem, Flags]:
        problem, rows = posterior.problem, posterior.rows
        factor, used = np.asarray(problem.noise.factor), problem.trusted.used
        cubic, n = SplinePrior(2, curve_prior(problem).period), np.maximum(rows.total(used), 1)
        with np.errstate(all="ignore"):
            errors, spreads = predicted_errors(posterior, problem.weighted.used_weights)
            squares = (errors / spreads / rows.spread(posterior.sigma)) ** 2 * factor
            level = np.log(factor)
            for _step in range(_STEPS):
                working = level + (np.log(squares / np.exp(level) + _OFFSET) - _MEAN) / _SLOPE
                logs = replace(rows, y=np.where(used, working, np.nan), weights=None)
                level = solve(Problem(logs, cubic), ByCriterion(Auto())).fitted
            # Rows outside the data take their factor from within its range. With no fit it stays 1.
            ends = (
                rows.spread(end.reduceat(np.where(used, level, np.nan), rows.starts[:-1]))
                for end in (np.fmin, np.fmax)
            )
            factor = np.exp(np.nan_to_num(np.clip(level, *ends)))
            factor = np.maximum(factor / rows.spread(rows.total(factor * used) / n), _QUIETEST)
        factor = np.nan_to_num(factor, nan=1, posinf=1)
        return problem.with_noise(factor=factor), np.ones(rows.count, bool)


def configure(
    problem: Problem, settings: dict[str, Any], frame: Frame
) -> tuple[Problem, list[Revision]]:
    return problem.with_noise(factor=np.ones(len(problem.rows.y))), [FollowNoise()]
