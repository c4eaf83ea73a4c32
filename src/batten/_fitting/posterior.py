"""A problem, solved at one lam. It needs nothing else, so saving a fit is saving this."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from batten._fitting.constrained_curves import ConstrainedCurves
from batten._fitting.curve_priors import CurvePrior, curve_prior
from batten._fitting.problem import CONTRADICTED, QUIETEST, UNSETTLED, Problem
from batten._fitting.rounding import least_sigma
from batten._fitting.selectors import ByCriterion, Choice, Selector
from batten._inputs.points import Points
from batten._inputs.rows import Rows
from batten._parts import Part, per_row, per_series, take
from batten._search.minimum import Minimum, minimise
from batten._search.most_noise import smoothest_allowed
from batten._search.objective import Objective
from batten._smoothers.joint_fit import JointFit
from batten._smoothers.partial_spline import PartialSpline
from batten._smoothers.smoother import Curves, Smoother
from batten._smoothers.spline_curves import SplineCurves
from batten._smoothers.state_space import StateSpace
from batten._types import Floats, Integers
from batten.criteria import REML

# A fit's residuals tell the noise if it leaves them this share of the df that it could.
_ENOUGH_RESIDUALS = 0.5


@dataclass(frozen=True, eq=False)
class Posterior(Part, kind="posterior"):
    problem: Problem
    selector: Selector  # how lam was chosen
    log_lam: Floats = per_series()
    fault: Integers = per_series(dtype=np.int64)
    df: Floats = per_series()
    residual_df: Floats = per_series()
    rss: Floats = per_series()  # over unit squared, and without any constraints
    unit: Floats = per_series()
    fitted: Floats = per_row()  # on the spline's scale
    witnesses: Floats | None = per_series(None)  # see Choice; NaN where it is the true n
    coefficients: Floats | None = per_series(None, ndim=2)  # of a regression

    @property
    def rows(self) -> Rows:
        return self.problem.rows

    @cached_property
    def curves(self) -> Curves:
        """Of the spline, as if any terms and deviations were known."""
        return self.constrained if self.problem.is_constrained else self.free_curves

    @cached_property
    def constrained(self) -> ConstrainedCurves:
        problem, spline = self.problem, self.spline
        steps = [None if own is None else problem.steps(own) for own in self.fits]
        return ConstrainedCurves(
            spline.problem, spline.log_lam, problem.spline_constraints, steps, self.free_curves
        )

    @cached_property
    def free_curves(self) -> Curves:
        """The same, without any constraints."""
        if not self.problem.is_spline_alone:
            return self.spline_alone.curves
        return curve_prior(self.problem).curves(self.problem.smoother, self.log_lam)

    @cached_property
    def fits(self) -> list[JointFit | None]:
        """Of each series' terms, if it has any."""
        smoother = self.problem.smoother
        if not isinstance(smoother, PartialSpline):
            return [None] * self.rows.count
        return smoother.fits(self.log_lam)

    @cached_property
    def offsets(self) -> Floats | float:
        """What the terms add to each row."""
        smoother = self.problem.smoother
        return smoother.offsets(self.fits) if isinstance(smoother, PartialSpline) else 0.0

    @property
    def spline(self) -> Posterior:
        """Itself, if it has no terms or deviations; or else its spline alone."""
        return self if self.problem.is_spline_alone else self.spline_alone

    @cached_property
    def spline_alone(self) -> Posterior:
        """The same spline, as the fit of what the terms and deviations leave of y."""
        smoother, log_lam = self.problem.smoother, self.log_lam
        if isinstance(smoother, PartialSpline):
            log_lam = smoother.within_limits(log_lam)
        problem = self.problem.less(self.offsets)
        return solve_at(problem, self.selector, Choice(log_lam, fault=self.fault), problem.smoother)

    @cached_property
    def likeliest(self) -> Minimum:
        """Of REML's score, whatever chose this lam."""
        return minimise(Objective(self.problem.smoother, REML(), None, self.problem.noise.sigma))

    @cached_property
    def details(self) -> Floats:
        """Of each knot of a spline alone. See `sweep.PREDICTED`."""
        smoother = self.problem.smoother
        assert isinstance(smoother, StateSpace)
        if not smoother.knots.graded:  # The graded kernel is compiled for profiles anyway.
            smoother = StateSpace(
                smoother.rows, smoother.knots.graded_copy(), smoother.process.order
            )
        examine, details = smoother.examiner(self.log_lam)
        examine(np.arange(self.rows.count))
        return details

    @cached_property
    def expected(self) -> Floats:
        """The fit on the scale of y."""
        family = self.problem.family
        return self.fitted if family is None else family.mean(self.fitted)

    @property
    def residuals(self) -> Floats:
        """On the spline's scale."""
        return self.problem.working.y - self.fitted

    @cached_property
    def n(self) -> Integers:
        counted = np.rint(self.df + self.residual_df)
        return np.where((self.fault == 0) & (counted > 0), counted, 0).astype(np.int64)

    @property
    def free_residual_df(self) -> Floats:
        """Without any constraints, which goes with `rss`."""
        constrained = self.problem.is_constrained
        return self.residual_df - self.constrained.lost_df if constrained else self.residual_df

    @property
    def curve_df(self) -> Floats:
        """Without those of any subjects' deviations."""
        if self.problem.subjects is None:
            return self.df
        n = self.df + self.residual_df
        return np.asarray(n - self.residual_df / self.problem.subjects.share_left(n))

    @property
    def seasonal_df(self) -> Floats:
        return np.array([0.0 if fit is None else fit.seasonal_df.sum() for fit in self.fits])

    @property
    def _chose_a_curve(self) -> bool:
        return isinstance(self.selector, ByCriterion) and isinstance(self.problem.prior, CurvePrior)

    @property
    def wary(self) -> Posterior:
        """The fit that bands and sigma come from: this one, unless it all but interpolates.

        Few residuals say little about the noise, so it then has the most that the data allow.
        """
        return self._smoother_fit or self

    @cached_property
    def _smoother_fit(self) -> Posterior | None:
        if self.problem.subjects is not None:  # The spread of the subjects keeps its bands open.
            return None
        freedom = self.n - self.problem.null_dimension
        series = np.flatnonzero(self.free_residual_df < _ENOUGH_RESIDUALS * freedom)
        if not (len(series) and self._chose_a_curve):
            return None
        least_df = self.n - _ENOUGH_RESIDUALS * freedom
        problem = self.problem if len(series) == len(freedom) else self.problem.take(series)
        allowed = smoothest_allowed(problem.smoother, freedom[series], least_df[series])
        log_lam = self.log_lam.copy()
        log_lam[series] = np.fmax(log_lam[series], allowed)
        if np.array_equal(log_lam, self.log_lam, equal_nan=True):
            return None
        return solve_at(self.problem, self.selector, Choice(log_lam), self.problem.smoother)

    @cached_property
    def sigma(self) -> Floats:
        """NaN where the fit passes through every row by construction."""
        sigma = self._sigma_of_residuals
        if self._chose_a_curve:
            sigma = np.maximum(self.wary._sigma_of_residuals, least_sigma(self.problem))
            sigma = np.maximum(sigma, self.audible_sigma)
        if (known := self.problem.noise.sigma) is not None:
            usual = (known > 0) & (self.wary.log_lam == self.log_lam)
            sigma = np.where(usual, self.where_sound(known), sigma)
        if self.problem.subjects is not None:  # Bands are multiples of it, even with no noise.
            units = self.problem.independent_knots.units
            sigma = np.maximum(sigma, np.finfo(float).eps * units["y"] * np.sqrt(units["weight"]))
        return sigma

    @cached_property
    def audible_sigma(self) -> Floats:
        """If some rows have no noise at all, as a baseline of exact zeros has: that of the rest."""
        rows, factor = self.problem.weighted, self.problem.noise.factor
        if factor is None or not (silent := (factor <= QUIETEST) & rows.used).any():
            return np.zeros(rows.count)
        count, audible = rows.total(silent), rows.used & ~silent
        with np.errstate(all="ignore"):
            residuals = np.where(audible, self.residuals, 0) / rows.spread(self.unit)
            variance = rows.total(rows.used_weights * residuals**2) / (self.n - count)
            return np.nan_to_num(np.sqrt(variance) * self.unit * (count > 0), posinf=0)

    @property
    def _sigma_of_residuals(self) -> Floats:
        told_to = (self.log_lam == -np.inf) & (not isinstance(self.selector, ByCriterion))
        forced = told_to | (self.n <= self.problem.null_dimension)
        known = (self.fault == 0) & (self.free_residual_df > np.where(forced, 0.5, 0))
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(known, np.sqrt(self.rss / self.free_residual_df) * self.unit, np.nan)

    def where_sound(self, per_series: Floats) -> Floats:
        return np.where(self.fault == 0, per_series, np.nan)

    def take(self, series: Integers | slice) -> Self:
        return take(self, self.rows, series)

    def part(self, series: Integers) -> Self:
        """As `take`, for ascending series, but it keeps their likeliest lam.

        The latest is kept with all that it has worked out, since it tends to be asked for again.
        """
        if len(series) == self.rows.count:
            return self
        known: tuple[Integers, Self] | None = vars(self).get("_part")
        if known is None or not np.array_equal(known[0], series):
            known = vars(self)["_part"] = series, self.take(series)
            if "likeliest" in vars(self):
                vars(known[1])["likeliest"] = Minimum(*(own[series] for own in self.likeliest))
        return known[1]

    def is_valid(self, rows: Rows) -> bool:
        shape = None if self.coefficients is None else self.coefficients.shape[1:]
        design = getattr(self.problem.prior, "design", None)
        return shape == (None if design is None else design.shape[1:])


def solve(problem: Problem, selector: Selector, smoother: Smoother | None = None) -> Posterior:
    """`smoother` may be a quicker one than the problem's own."""
    smoother = smoother or problem.smoother
    return solve_at(problem, selector, selector.choose(problem, smoother), smoother)


def solve_at(problem: Problem, selector: Selector, choice: Choice, smoother: Smoother) -> Posterior:
    rows, fault, log_lam = problem.rows, smoother.knots.tallies["fault"], choice.log_lam
    if len(log_lam) < rows.count:
        log_lam = log_lam.repeat(rows.count)
    if not problem.is_spline_alone or problem.family is not None:
        fault = problem.faults
    if choice.fault is not None:
        fault = np.where(fault, fault, choice.fault)
    fit = smoother.solve(log_lam)
    if problem.subjects is not None:
        taken = fit.residual_df * (1 - problem.subjects.share_left(fit.df + fit.residual_df))
        fit.df, fit.residual_df = fit.df + taken, fit.residual_df - taken
    totals = fit.df, fit.residual_df, fit.rss, fit.unit
    posterior = Posterior(
        problem, selector, log_lam, fault, *totals, fit.fitted, choice.witnesses, fit.coefficients
    )
    if choice.likeliest is not None and smoother is vars(problem).get("smoother"):
        vars(posterior)["likeliest"] = choice.likeliest
    if problem.is_constrained:
        return _constrained(posterior)
    if smoother.knots.left_out and isinstance(problem.prior, CurvePrior):
        absent = np.flatnonzero(np.isnan(fit.fitted))
        if len(absent):
            points = Points(rows.x_of(absent), np.searchsorted(absent, rows.starts), shared=False)
            curves = posterior.curves
            read = curves.values if isinstance(curves, SplineCurves) else curves.pieces
            fit.fitted[absent] = read(points)
            fit.fitted[absent] += np.broadcast_to(posterior.offsets, rows.y.shape)[absent]
    if problem.subjects is not None:
        fit.fitted += problem.subjects.deviation
    if np.count_nonzero(fault):
        fit.fitted[rows.spread(fault != 0)] = np.nan
    return posterior


def _constrained(free: Posterior) -> Posterior:
    """With the fit and totals of its constrained curves."""
    problem, rows, curves = free.problem, free.problem.weighted, free.constrained
    unmet = CONTRADICTED if len(curves.constraints.pins) or problem.terms else UNSETTLED
    fault = np.where((free.fault == 0) & curves.contradicted, unmet, free.fault)
    fitted = curves.pieces(rows.points) + free.offsets
    if problem.subjects is not None:
        fitted += problem.subjects.deviation
    fitted[rows.spread(fault != 0)] = np.nan
    totals = {"df": free.df - curves.lost_df, "residual_df": free.residual_df + curves.lost_df}
    posterior = replace(free, fault=fault, fitted=fitted, **totals)  # type: ignore[arg-type]
    vars(posterior)["constrained"] = curves
    return posterior
