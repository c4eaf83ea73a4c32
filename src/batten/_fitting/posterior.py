"""A problem, solved at one lam. It needs nothing else, so saving a fit is saving this."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from batten._fitting.curve_priors import CurvePrior, curve_prior
from batten._fitting.problem import Problem
from batten._fitting.selectors import ByCriterion, Choice, Selector
from batten._forking import cached_property
from batten._inputs.points import Points
from batten._inputs.rows import Rows
from batten._parts import Part, per_row, per_series, take
from batten._smoothers.smoother import Curves, Smoother
from batten._types import Floats, Integers


@dataclass(frozen=True, eq=False)
class Posterior(Part, kind="posterior"):
    problem: Problem
    selector: Selector  # how lam was chosen
    log_lam: Floats = per_series()
    fault: Integers = per_series(dtype=np.int64)
    df: Floats = per_series()
    residual_df: Floats = per_series()
    rss: Floats = per_series()  # over unit squared
    unit: Floats = per_series()
    fitted: Floats = per_row()
    witnesses: Floats | None = per_series(None)  # see Choice; NaN where it is the true n
    coefficients: Floats | None = per_series(None, ndim=2)  # of a regression

    @property
    def rows(self) -> Rows:
        return self.problem.rows

    @cached_property
    def curves(self) -> Curves:
        return curve_prior(self.problem).curves(self.problem.smoother, self.log_lam)

    @property
    def n(self) -> Integers:
        return np.where(self.fault == 0, np.rint(self.df + self.residual_df), 0).astype(np.int64)

    @property
    def sigma(self) -> Floats:
        """NaN where the fit passes through every row by construction."""
        told_to = (self.log_lam == -np.inf) & (not isinstance(self.selector, ByCriterion))
        forced = told_to | (self.n <= self.problem.prior.null_dimension)
        known = (self.fault == 0) & (self.residual_df > np.where(forced, 0.5, 0))
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(known, np.sqrt(self.rss / self.residual_df) * self.unit, np.nan)

    def where_sound(self, per_series: Floats) -> Floats:
        return np.where(self.fault == 0, per_series, np.nan)

    def take(self, series: Integers | slice) -> Self:
        return take(self, self.rows, series)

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
    if choice.fault is not None:
        fault = np.where(fault, fault, choice.fault)
    fit = smoother.solve(log_lam)
    totals = fit.df, fit.residual_df, fit.rss, fit.unit
    posterior = Posterior(
        problem, selector, log_lam, fault, *totals, fit.fitted, choice.witnesses, fit.coefficients
    )
    if smoother.knots.left_out and isinstance(problem.prior, CurvePrior):
        absent = np.flatnonzero(np.isnan(fit.fitted))
        if len(absent):
            points = Points(rows.x_of(absent), np.searchsorted(absent, rows.starts), shared=False)
            fit.fitted[absent] = posterior.curves.pieces(points)
    if np.count_nonzero(fault):
        fit.fitted[rows.spread(fault != 0)] = np.nan
    return posterior
