"""All that defines a fit but its lam: the observations, a prior on the curve, and the noise."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from batten._forking import cached_property
from batten._inputs.knots import Knots
from batten._inputs.rows import Rows
from batten._parts import Part, per_row, take
from batten._smoothers.shared_design import SharedDesign
from batten._smoothers.smoother import Smoother
from batten._types import Floats, Integers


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
    def facts(self) -> dict[str, Floats]:
        """What to tell users about each series."""


@dataclass(frozen=True, eq=False)
class Noise(Part, kind="noise"):
    """A row's variance is sigma^2 * factor / (weight * trust). None is 1 throughout."""

    factor: Floats | None = per_row(None, fill=1.0)  # how the noise varies along x
    trust: Floats | None = per_row(None, fill=1.0)  # 0 for a row that is set aside
    correlation: Correlation | None = None

    def is_valid(self, rows: Rows) -> bool:
        factor, trust = (1.0 if own is None else own for own in (self.factor, self.trust))
        return bool(np.all((factor > 0) & (factor < np.inf) & (trust >= 0) & (trust <= 1)))


EVEN_NOISE = Noise()


@dataclass(frozen=True, eq=False)
class Problem(Part, kind="problem"):
    rows: Rows
    prior: Prior
    noise: Noise = EVEN_NOISE

    @cached_property
    def trusted(self) -> Rows:
        """The rows, with the weights that they have apart from how the noise varies."""
        return self.rows if self.noise.trust is None else self.rows.reweighted(self.noise.trust)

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
        if correlation is not None:
            knots = correlation.on(knots, self.weighted)
        return self.prior.smoother(self.weighted, knots)

    def with_noise(self, **changes: Any) -> Self:
        return replace(self, noise=replace(self.noise, **changes))

    def with_correlation(self, correlation: Correlation) -> Self:
        """The same as `with_noise`, but keeping what has been worked out from the rest."""
        other = self.with_noise(correlation=correlation)
        kept = "trusted", "weighted", "independent_knots"
        vars(other).update({name: getattr(self, name) for name in kept})
        return other

    def take(self, series: Integers | slice) -> Self:
        return take(self, self.rows, series)
