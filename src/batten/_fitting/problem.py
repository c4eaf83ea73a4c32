"""All that defines a fit but its lam: the observations, a prior on the curve, and the noise."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from batten._fitting.constraints import Constraints
from batten._fitting.design import Design
from batten._fitting.family import Family
from batten._fitting.links import Link
from batten._fitting.subjects import Subjects
from batten._fitting.terms import Terms
from batten._inputs.knots import Knots
from batten._inputs.rows import Rows
from batten._parts import Part, per_row, per_series, take
from batten._smoothers.joint_fit import JointFit
from batten._smoothers.partial_spline import PartialSpline
from batten._smoothers.shapes import Steps
from batten._smoothers.shared_design import SharedDesign
from batten._smoothers.smoother import Smoother
from batten._types import Flags, Floats, Integers

# Faults beyond the kernel's and the selectors'.
BAD_TERMS, BAD_SUBJECTS, IMPOSSIBLE, UNSETTLED, CONTRADICTED = range(5, 10)
# The quietest stretch keeps at least this share of the mean variance.
QUIETEST = 1e-6


class Prior(Part, ABC):
    """What the penalty says about the fit. `str` names it for users."""

    @property
    @abstractmethod
    def null_dimension(self) -> int:
        """How many directions are not penalised."""

    @abstractmethod
    def knots(self, rows: Rows) -> Knots: ...

    @abstractmethod
    def smoother(self, rows: Rows, knots: Knots) -> Smoother: ...

    def shared_design(self, rows: Rows) -> SharedDesign | None:
        """What all the series can share, if that is faster and the smoother would not see it."""
        return None


class Correlation(Part, ABC):
    """How errors depend on each other."""

    @abstractmethod
    def on(self, knots: Knots, rows: Rows) -> Knots:
        """The knots with the columns of correlated noise."""

    @abstractmethod
    def efficiency(self, knots: Knots) -> Floats:
        """To a slow curve, how many independent rows each row is worth."""

    @abstractmethod
    def freedom(self, knots: Knots, residual_df: Floats) -> Floats:
        """Of Student's t for the errors of a slow curve."""

    @abstractmethod
    def markov(self) -> tuple[Floats, Floats]:
        """The log of its decay over a unit of x, and the share of the noise that is independent."""

    @abstractmethod
    def facts(self) -> dict[str, Floats]:
        """What to tell users about each series."""


@dataclass(frozen=True, eq=False)
class Noise(Part, kind="noise"):
    """A row's variance is sigma^2 * factor / (weight * trust). None is 1 throughout."""

    factor: Floats | None = per_row(None, fill=1.0)  # how the noise varies along x
    trust: Floats | None = per_row(None, fill=1.0)  # 0 for a row that is set aside
    correlation: Correlation | None = None
    sigma: Floats | None = per_series(None)  # as a family has found it; 0 if it has not

    def is_valid(self, rows: Rows) -> bool:
        factor, trust = (1.0 if own is None else own for own in (self.factor, self.trust))
        return bool(np.all((factor > 0) & (factor < np.inf) & (trust >= 0) & (trust <= 1)))


EVEN_NOISE = Noise()


@dataclass(frozen=True, eq=False)
class Problem(Part, kind="problem"):
    rows: Rows
    prior: Prior
    noise: Noise = EVEN_NOISE
    terms: Terms | None = None
    subjects: Subjects | None = None
    family: Family | None = None
    constraints: Constraints | None = None

    @property
    def is_spline_alone(self) -> bool:
        return self.terms is None and self.subjects is None

    @property
    def is_constrained(self) -> bool:
        return self.constraints is not None and self.constraints.breaks is not None

    @property
    def null_dimension(self) -> int:
        return self.prior.null_dimension + (0 if self.terms is None else self.terms.count)

    @property
    def set_aside(self) -> Flags:
        """For each row."""
        trust = self.noise.trust
        return np.zeros(len(self.rows.y), bool) if trust is None else trust == 0

    @cached_property
    def working(self) -> Rows:
        """The rows on the spline's scale."""
        return self.rows if self.family is None else self.family.working(self.rows)

    @property
    def impossible(self) -> Flags:
        """The rows that take part, though the family cannot have given them."""
        assert self.family is not None
        impossible = self.family.impossible(self.rows)
        return impossible & self.rows.used & ~self.set_aside if impossible.any() else impossible

    @cached_property
    def trusted(self) -> Rows:
        """Those less their subjects' deviations, weighted but for how the noise varies."""
        rows = self.working
        if self.subjects is not None:
            rows = replace(rows, y=rows.y - self.subjects.deviation)
        return rows if self.noise.trust is None else rows.reweighted(self.noise.trust)

    @cached_property
    def weighted(self) -> Rows:
        """The rows, with the weights that they have in the fit."""
        factor = self.noise.factor
        return self.trusted if factor is None else self.trusted.reweighted(1 / factor)

    @cached_property
    def independent_knots(self) -> Knots:
        knots = self.prior.knots(self.weighted)
        # With one lam for all weights, a noisy stretch would be smoothed harder than the rest.
        return knots if self.noise.factor is None else knots.intensified(self.noise.factor)

    @cached_property
    def smoother(self) -> Smoother:
        knots, correlation = self.independent_knots, self.noise.correlation
        if self.terms is not None:
            return self._partial_spline(self.terms)
        if correlation is not None:
            knots = correlation.on(knots, self.weighted)
        return self.prior.smoother(self.weighted, knots)

    @cached_property
    def design(self) -> Design:
        """Of the terms."""
        assert self.terms is not None
        return Design(self.terms, self.weighted, self.independent_knots, self.prior.null_dimension)

    @property
    def faults(self) -> Integers:
        """That keep a series from being fitted at any lam."""
        faults = self.independent_knots.tallies["fault"].copy()
        if self.subjects is not None:
            faults[(faults == 0) & [not len(own) for own in self.subjects.breaks]] = BAD_SUBJECTS
        if self.terms is not None:
            faults[list(self.design.flaws)] = BAD_TERMS
        if self.family is not None and (impossible := self.impossible).any():
            faults[self.rows.total(impossible) > 0] = IMPOSSIBLE
        return faults

    def _partial_spline(self, terms: Terms) -> PartialSpline:
        count = self.rows.count
        log_decay, nugget = np.full(count, -np.inf), np.ones(count)
        if self.noise.correlation is not None:
            log_decay, nugget = self.noise.correlation.markov()
        joint, variances = self.design.model(terms.seasons, log_decay, nugget)
        # A copy, since a smoother that held its own problem would keep both from being freed.
        alone = replace(self, terms=None)

        def rest(offsets: Floats, log_lam: Floats) -> Floats:
            return alone.less(offsets).smoother.solve(log_lam).fitted

        return PartialSpline(self.weighted, self.independent_knots, joint, variances, rest)

    def steps(self, fit: JointFit) -> Steps:
        """One series' jumps and kinks. They are its last free columns."""
        assert self.terms is not None
        jumps, kinks = self.terms.jumps, self.terms.kinks
        first = len(fit.coefficients) - len(jumps) - len(kinks)
        return Steps(jumps, kinks, fit.coefficients[first:])

    def less(self, offsets: Floats | float) -> Problem:
        """The spline's own problem, once the terms' offsets and any deviations are taken from y.

        Its noise is normal, and it has no constraints.
        """
        y, noise = self.working.y - offsets, self.noise
        if self.subjects is not None:
            y -= self.subjects.deviation
        if noise.correlation is not None and (noise.correlation.markov()[1] == 1).all():
            noise = replace(noise, correlation=None)
        return Problem(replace(self.working, y=y), self.prior, noise)

    def with_seasons(self, **changes: Any) -> Self:
        terms = self.terms
        assert terms is not None
        assert terms.seasons is not None
        return replace(self, terms=replace(terms, seasons=replace(terms.seasons, **changes)))

    def with_noise(self, **changes: Any) -> Self:
        return replace(self, noise=replace(self.noise, **changes))

    def with_variances(self, correlation: Correlation | None, terms: Terms | None = None) -> Self:
        """Of the noise and the same terms. It keeps what has been worked out from the rest."""
        other = replace(self, noise=replace(self.noise, correlation=correlation), terms=terms)
        kept = ["working", "trusted", "weighted", "independent_knots"] + ["design"] * (
            terms is not None
        )
        vars(other).update({name: getattr(self, name) for name in kept})
        return other

    def with_constraints(self, constraints: Constraints | None) -> Self:
        """It keeps what has been worked out, none of which depends on them."""
        other = replace(self, constraints=constraints)
        vars(other).update(vars(self) | {"constraints": constraints})
        return other

    @property
    def link(self) -> Link | None:
        return None if self.family is None else self.family.link

    @property
    def spline_constraints(self) -> Constraints:
        assert self.constraints is not None
        return self.constraints.through(self.link)

    def take(self, series: Integers | slice) -> Self:
        return take(self, self.rows, series)
