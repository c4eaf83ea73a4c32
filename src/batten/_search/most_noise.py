"""The smoothest fit that the data allow. It leaves the most of them to noise."""

import numpy as np

from batten._search.minimum import minimise
from batten._search.objective import Landscape, Objective
from batten._smoothers.smoother import Smoother
from batten._types import Floats, Integers
from batten.criteria import REML

# Twice the loss of log likelihood that bounds a 95% interval.
_ALLOWED_DEVIANCE = 3.84


def smoothest_allowed(smoother: Smoother, freedom: Integers, least_df: Floats) -> Floats:
    """The greatest log lam that the likelihood allows, or that leaves `least_df` if that is less.

    `freedom` is the number of rows that the unpenalised part of a fit leaves over.
    """
    objective = Objective(smoother, REML())
    best = minimise(objective)

    def limit(landscape: Landscape) -> Floats:
        log_lam, scores, df = np.broadcast_arrays(*landscape)
        with np.errstate(all="ignore"):
            deviance = freedom[:, None] * np.log(scores / best.score[:, None])
            deviance[log_lam < best.log_lam[:, None]] = 0  # Only smoother fits are in question.
            allowed = _last_within(log_lam, deviance - _ALLOWED_DEVIANCE)
            return np.minimum(allowed, _last_within(log_lam, least_df[:, None] - df))

    return limit(objective.zoom(np.arange(smoother.count), limit(objective.survey())))


def _last_within(log_lam: Floats, excess: Floats) -> Floats:
    """Where each row of `excess` last rises through 0."""
    series, size = np.arange(len(excess)), excess.shape[1]
    last = np.minimum(np.where(excess <= 0, np.arange(size), 0).max(1), size - 2)
    before, after = excess[series, last], excess[series, last + 1]
    share = np.where(after <= 0, 1, np.clip(np.nan_to_num(before / (before - after)), 0, 1))
    return np.asarray(log_lam[series, last] * (1 - share) + log_lam[series, last + 1] * share)
