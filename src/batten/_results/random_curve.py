"""A curve with its uncertainty: all that bands, landmarks and plots need to know of a fit."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from batten._fitting.curve_priors import curve_prior
from batten._fitting.posterior import Posterior, solve_at
from batten._fitting.selectors import ByCriterion, Choice
from batten._forking import cached_property
from batten._inputs.points import Points
from batten._kernels.minima import NEAR_LIMIT
from batten._search.minimum import minimise
from batten._search.objective import Objective
from batten._smoothers.pieces import Pieces
from batten._types import Flags, Floats, Integers
from batten.criteria import REML

# For a simultaneous band the bandwidth shrinks by this for each order and derivative, as bias
# grows with both. It was set by simulation.
_NARROWING = 0.92
# REML's bandwidth is followed only down to the fit's over this.
_MOST_NARROWING = 4.0
# A learnt profile is stiffest where detail happened to hide in the noise. So its bands are those of
# a bandwidth that is narrower by this, for each order above the first. It was set by simulation.
_UNSURE_PROFILE = 0.93


class RandomCurve(Protocol):
    """A linear function of a posterior, for each of some series."""

    @property
    def order(self) -> int:
        """Derivatives below this have an uncertainty."""

    @property
    def pieces(self) -> Pieces:
        """Of the mean."""

    @property
    def df(self) -> Floats: ...

    @property
    def freedom(self) -> Floats:
        """Of Student's t for its errors; NaN if their size cannot be known."""

    @property
    def failed(self) -> Flags: ...

    def standard_errors(self, points: Points, derivative: int) -> Floats: ...

    def draw(
        self, s: int, x: Floats, derivative: int, count: int, rng: np.random.Generator
    ) -> Floats:
        """Of one series, as (count, x)."""

    def less_biased(self, derivative: int) -> "RandomCurve":
        """One around which a simultaneous band holds."""

    def take(self, series: Integers) -> "RandomCurve": ...


@dataclass(frozen=True, eq=False)
class FittedCurve:
    """The whole of a posterior's curve."""

    posterior: Posterior

    @property
    def order(self) -> int:
        return curve_prior(self.posterior.problem).order

    @property
    def pieces(self) -> Pieces:
        return self.posterior.curves.pieces

    @property
    def df(self) -> Floats:
        return self.posterior.df

    @property
    def freedom(self) -> Floats:
        problem, freedom = self.posterior.problem, self.posterior.wary.residual_df
        if problem.noise.correlation is not None:
            freedom = problem.noise.correlation.freedom(problem.independent_knots, freedom)
        return np.where(np.isnan(self.posterior.sigma), np.nan, np.maximum(freedom, 1))

    @property
    def failed(self) -> Flags:
        return np.asarray(self.posterior.fault != 0)

    def standard_errors(self, points: Points, derivative: int) -> Floats:
        posterior, unsure = self.posterior, self._unsure
        errors = unsure.curves.deviation(points, derivative) * points.spread(posterior.sigma)
        if unsure is posterior:
            return np.asarray(errors)
        apart = unsure.curves.pieces(points, derivative) - self.pieces(points, derivative)
        return np.asarray(np.hypot(errors, apart))

    @cached_property
    def _unsure(self) -> Posterior:
        """The posterior whose spread allows for what was learnt from the same data."""
        wary, problem = self.posterior.wary, self.posterior.problem
        if not (isinstance(wary.selector, ByCriterion) and curve_prior(problem).is_adaptive):
            return wary
        log_lam = wary.log_lam + 2 * self.order * (self.order - 1) * math.log(_UNSURE_PROFILE)
        return solve_at(problem, wary.selector, Choice(log_lam), problem.smoother)

    def draw(
        self, s: int, x: Floats, derivative: int, count: int, rng: np.random.Generator
    ) -> Floats:
        return self._unsure.curves.draw(s, x, derivative, self.posterior.sigma[s], count, rng)

    def less_biased(self, derivative: int) -> "FittedCurve":
        """A little rougher than both this fit and REML's, unless the caller gave the smoothness."""
        posterior, order = self.posterior, self.order
        if not isinstance(posterior.selector, ByCriterion):
            return self
        problem = posterior.problem
        reml = minimise(Objective(problem.smoother, REML()))
        # Short of both limits: the polynomial allows for no bias, and the interpolant for no noise.
        start = np.minimum(posterior.log_lam, reml.upper + math.log(NEAR_LIMIT))
        log_lam = np.clip(reml.log_lam, start - 2 * order * math.log(_MOST_NARROWING), start)
        log_lam += 2 * order * (order - 1 + derivative) * math.log(_NARROWING)
        return FittedCurve(solve_at(problem, posterior.selector, Choice(log_lam), problem.smoother))

    def take(self, series: Integers) -> "FittedCurve":
        return FittedCurve(self.posterior.take(series))
