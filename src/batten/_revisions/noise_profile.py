"""Noise whose size changes along x: smooth the log of its variance, and reweight."""

from dataclasses import replace
from typing import Any

import numpy as np

from batten._fitting.curve_priors import SplinePrior, curve_prior
from batten._fitting.posterior import Posterior
from batten._fitting.problem import QUIETEST, Problem
from batten._fitting.rounding import find_rounding
from batten._fitting.selectors import ByCriterion
from batten._fitting.settle import Revision
from batten._inputs.frame import Frame
from batten._revisions.loudness import log_variance
from batten._revisions.prediction import Predictor
from batten._search.minimum import minimise
from batten._search.objective import Objective
from batten._types import Flags, Floats
from batten.criteria import REML, Auto

# A profile has settled when its log moves by less than this, which is a tenth in the noise.
_SETTLED = 0.2
# The stiffness may go as this power of the variance, if that earns a nat. At 1, which is one lam
# for all weights, a loud end of the data is smoothed too hard.
_POWER, _TOLL = 0.5, 1.0


class FollowNoise(Revision):
    stepwise, turns = True, 6

    def revise(self, posterior: Posterior) -> tuple[Problem, Flags]:
        problem, rows = posterior.problem, posterior.rows
        before, used = np.asarray(problem.noise.factor), problem.trusted.used
        errors, spreads = Predictor(posterior).errors(used.astype(float))
        n = np.maximum(rows.total(used), 1)

        def mean(per_row: Floats) -> Floats:
            return rows.spread(rows.total(np.where(used, per_row, 0)) / n)

        with np.errstate(all="ignore"):
            scores = errors / spreads
            unit = rows.spread(
                np.fmax.reduceat(np.where(used, np.abs(scores), 0), rows.starts[:-1])
            )
            unit = unit * np.sqrt(mean((scores / unit) ** 2))
            rounding = rows.spread(find_rounding(problem.trusted).noise) / unit
            floor = rounding**2 * rows.used_weights
            level = log_variance(
                problem.trusted,
                curve_prior(problem).period,
                (scores / unit) ** 2 * before,
                np.log(before),
                floor,
                Auto(),
            )
            factor = np.exp(np.nan_to_num(level))
            factor = np.nan_to_num(np.maximum(factor / mean(factor), QUIETEST), nan=1, posinf=1)
            moved = np.sqrt(mean(np.log(factor / before) ** 2))[rows.starts[:-1]]
        problem = problem.with_noise(factor=factor)
        if isinstance(posterior.selector, ByCriterion) and not curve_prior(problem).is_adaptive:
            problem = _stiffened_where_loud(problem, factor)
        return problem, moved > _SETTLED


def configure(
    problem: Problem, settings: dict[str, Any], frame: Frame
) -> tuple[Problem, list[Revision]]:
    return problem.with_noise(factor=np.ones(len(problem.rows.y))), [FollowNoise()]


def _stiffened_where_loud(problem: Problem, factor: Floats) -> Problem:
    """If that is likelier. It suits a burst of noise, but not counts, which are loud at peaks."""
    rows, used, prior = problem.rows, problem.trusted.used, curve_prior(problem)

    def stiffened(powers: Floats) -> Problem:
        frequency = factor ** (-rows.spread(powers) / (2 * prior.order))
        mean = rows.total(frequency * used) / np.maximum(rows.total(used), 1)
        stiffness = (rows.spread(np.where(mean > 0, mean, 1)) / frequency) ** (2 * prior.order)
        return replace(problem, prior=SplinePrior(prior.order, prior.period, stiffness))

    even, stiff = (
        minimise(Objective(stiffened(np.full(rows.count, power)).smoother, REML())).score
        for power in (0.0, _POWER)
    )
    with np.errstate(all="ignore"):
        nats = rows.total(used) / 2 * np.log(even / stiff)
    return stiffened(np.where(nats > _TOLL, _POWER, 0.0))
