"""The ways to choose lam. Each takes a problem, and gives log lam for each of its series."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from batten._fitting.curve_priors import CurvePrior, SplinePrior, curve_prior, log_lam_of_bandwidth
from batten._fitting.problem import Problem
from batten._inputs.rows import Rows
from batten._parts import Part, per_series
from batten._search.bagging import bag, subsamples
from batten._search.effective_n import count_witnesses
from batten._search.minimum import Minimum, minimise
from batten._search.objective import Objective, Pooled
from batten._search.target_df import match_df, match_mean_df
from batten._smoothers.partial_spline import refuse_with_terms
from batten._smoothers.smoother import Smoother, refuse_correlated
from batten._types import Floats, Integers
from batten.criteria import REML, Auto, BaggedCV, Criterion

# Faults beyond the kernel's: a df that the data do not allow, and a lam that is NaN.
DF_OUT_OF_RANGE, NO_LAM = 3, 4
# The criterion's level for a profile is followed only this far in log lam from the likelihood's.
_FARTHEST = 5.0


class Choice(NamedTuple):
    log_lam: Floats  # one for each series, or one for all
    witnesses: Floats | None = None  # the n that the criterion used, if not the true one
    fault: Integers | None = None
    likeliest: Minimum | None = None  # of REML's score, if that was searched on the way


class Selector(Part, ABC):
    @abstractmethod
    def choose(self, problem: Problem, smoother: Smoother) -> Choice: ...

    @property
    def pools(self) -> bool:
        """Whether a series' lam depends on the other series."""
        return bool(getattr(self, "shared", False))


@dataclass(frozen=True, eq=False)
class ByLam(Selector, kind="lam"):
    lam: Floats = per_series()

    def choose(self, problem: Problem, smoother: Smoother) -> Choice:
        with np.errstate(divide="ignore"):
            return Choice(np.log(self.lam), fault=NO_LAM * np.isnan(self.lam))


@dataclass(frozen=True, eq=False)
class ByDf(Selector, kind="df"):
    df: float
    shared: bool = False  # if so, it is the mean over the series

    def choose(self, problem: Problem, smoother: Smoother) -> Choice:
        least, most = problem.null_dimension, smoother.most_df
        sound = np.flatnonzero((smoother.knots.tallies["fault"] == 0) & ~np.isnan(most))
        pooled = self.shared and len(sound) > 1
        if pooled:
            most = np.full(smoother.count, most[sound].mean())
        fault = DF_OUT_OF_RANGE * ((self.df < least) | (self.df > most))
        if pooled and least < self.df < most[0]:
            return Choice(match_mean_df(smoother, sound, self.df))
        log_lam = match_df(smoother, self.df, least, most)
        # The roughest fit shows the greatest df, for the message.
        return Choice(np.where(fault, -np.inf, log_lam), fault=fault)


@dataclass(frozen=True, eq=False)
class ByCutoff(Selector, kind="cutoff period"):
    period: Floats = per_series()
    shared: bool = False  # if so, it is the geometric mean over the series

    def choose(self, problem: Problem, smoother: Smoother) -> Choice:
        with np.errstate(divide="ignore"):
            log_lam = 2 * curve_prior(problem).order * np.log(self.period / math.tau)
        log_lam += log_lam_of_bandwidth(problem, smoother.knots)
        sound = smoother.knots.tallies["fault"] == 0
        return Choice(
            log_lam[sound].mean(keepdims=True) if self.shared and sound.any() else log_lam
        )


@dataclass(frozen=True, eq=False)
class ByCriterion(Selector, kind="criterion"):
    criterion: Criterion
    shared: bool = False
    is_default: bool = False

    def objective(
        self, problem: Problem, smoother: Smoother, witnesses: Floats | None = None
    ) -> Objective:
        kind = Pooled if self.shared else Objective
        return kind(smoother, self.criterion, witnesses, problem.noise.sigma)

    def choose(self, problem: Problem, smoother: Smoother) -> Choice:
        if isinstance(self.criterion, BaggedCV):
            return Choice(self._bagged(problem, self.criterion))
        own_level, terms = self.is_default and not self.shared, problem.terms
        if own_level and terms is not None and terms.likeliest is not None:
            return Choice(terms.likeliest)
        objective = self.objective(problem, smoother)

        def pilot(counts: Floats) -> Floats:
            objective.counts = counts
            log_lam = np.resize(minimise(objective).log_lam, smoother.count)
            return smoother.solve(log_lam).fitted

        witnesses = None
        if isinstance(self.criterion, Auto) and problem.noise.correlation is None:
            witnesses = objective.counts = count_witnesses(problem.weighted, smoother.knots, pilot)
        if problem.subjects is not None:  # Their deviations have used up some of the rows.
            n = smoother.knots.tallies["n"]
            counted = n if witnesses is None else witnesses
            witnesses = objective.counts = counted * problem.subjects.share_left(n)
        best, prior = minimise(objective), problem.prior
        log_lam = best.log_lam
        likeliest = (
            best if self.criterion == REML() and not self.shared and witnesses is None else None
        )
        if own_level and isinstance(prior, SplinePrior) and prior.likeliest is not None:
            log_lam = _halfway(log_lam, prior.likeliest)
        elif own_level and problem.noise.factor is not None and isinstance(self.criterion, Auto):
            # The criterion weighs errors by the local noise, and so neglects a loud end.
            reml = minimise(Objective(smoother, REML()))
            log_lam = np.minimum(log_lam, _halfway(log_lam, np.clip(reml.log_lam, *reml[2:])))
        return Choice(log_lam, witnesses, likeliest=likeliest)

    def _bagged(self, problem: Problem, bagging: BaggedCV) -> Floats:
        if problem.noise.correlation is not None:
            refuse_correlated("Bagged cross-validation")
        if problem.terms is not None:
            refuse_with_terms("Bagged cross-validation")
        prior, used = problem.prior, problem.weighted.used
        order, fewest = (
            (prior.order, prior.null_dimension) if isinstance(prior, CurvePrior) else (0, 1)
        )
        sizes = problem.rows.total(used).astype(int)
        by_size = {size: subsamples(bagging, size, fewest) for size in set(sizes.tolist())}
        share = np.array([by_size[size][0].mean() if size else 1.0 for size in sizes])

        def subsample(i: int) -> tuple[Smoother, Floats | float]:
            kept = used.copy()
            kept[used] = np.concatenate([by_size[size][i] for size in sizes])
            rows: Rows = problem.rows.reweighted(kept)
            return replace(problem, rows=rows).smoother, float(
                share.mean()
            ) if self.shared else share

        return bag(bagging, subsample, order, Pooled if self.shared else Objective)


def _halfway(log_lam: Floats, likeliest: Floats) -> Floats:
    """The likelihood's level suits a profile's sharp parts, and the criterion's the rest."""
    middle = likeliest + np.clip(log_lam - likeliest, -_FARTHEST, _FARTHEST) / 2
    return np.where(np.isnan(likeliest), log_lam, middle)
