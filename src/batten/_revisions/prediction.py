"""How far each row is from what all the others predict for it. Interpolation cannot shrink that."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from batten._fitting.curve_priors import curve_prior
from batten._fitting.posterior import Posterior
from batten._kernels.process import VARIANCE, Y
from batten._kernels.sweep import PREDICTED, PREDICTED_VARIANCE
from batten._smoothers.state_space import StateSpace
from batten._types import Floats, Integers

# A row with this trust keeps its knot, and has no say.
_NO_TRUST = 1e-30


class Predictor:
    """At a posterior's lam and noise, for any trust in its rows."""

    def __init__(self, posterior: Posterior) -> None:
        self.posterior, problem = posterior, posterior.problem
        if problem.noise.trust is not None:
            problem = problem.with_noise(trust=None)
        knots, self.rows = problem.smoother.knots, problem.weighted
        self.knots = knots
        self.used = np.flatnonzero(knots.of_row >= 0) if knots.left_out else slice(None)
        # Most series are sorted and whole, and then need no look-ups.
        in_order = self.rows.order is None and len(knots.table) == len(self.rows.y)
        self.knot = slice(None) if in_order else knots.of_row[self.used]
        owner = knots.owner[self.knot] if self.rows.count > 1 else 0
        self.unit = knots.units["y"][owner]
        # The knots' own centre may be a spike, next to which the other rows would lose digits.
        trusted = posterior.problem.independent_knots.units
        centre = (trusted["centre"] * trusted["y"])[owner]
        self.y = (self.rows.y[self.used] - centre) / self.unit
        weight_unit = knots.units["weight"][owner]
        self.weights = np.maximum(self.rows.used_weights[self.used] / weight_unit, 1e-50)
        self.root_unit = np.sqrt(weight_unit)
        self.tied = len(self.y) > len(knots.table)
        self.full_variance = 1 / self._sum(self.weights)
        self.independent = knots.table[:, VARIANCE]

    @cached_property
    def _examiner(self) -> tuple[Floats, Callable[[Integers], None], Floats]:
        """A table of its own, and what `StateSpace.examiner` gives for that."""
        knots, order = self.knots.graded_copy(), curve_prior(self.posterior.problem).order
        return knots.table, *StateSpace(self.rows, knots, order).examiner(self.posterior.log_lam)

    def _sum(self, per_row: Floats) -> Floats:
        if isinstance(self.knot, slice):
            return per_row
        return np.asarray(np.bincount(self.knot, per_row, len(self.knots.table)), float)

    def errors(self, trust: Floats | None = None) -> tuple[Floats, Floats]:
        """Each row's error, and its standard deviation over sigma. NaN for a row with no part.

        By default, it trusts the rows that the posterior does.
        """
        knot, y, weights, problem = self.knot, self.y, self.weights, self.posterior.problem
        if trust is None and problem.noise.trust is not None:
            trust = problem.trusted.used.astype(float)
        pulls = weights * y
        if trust is not None:
            weights = weights * np.maximum(trust[self.used], _NO_TRUST)
            pulls = np.where(trust[self.used] > 0, weights * y, 0)
        totals, moments = self._sum(weights), self._sum(pulls)
        if trust is None:
            details = self.posterior.details
        else:
            table, examine, details = self._examiner
            table[:, Y] = moments / totals
            table[:, VARIANCE] = self.independent + np.maximum(1 / totals - self.full_variance, 0)
            examine(np.arange(self.rows.count))
        predicted, variance = details[knot, PREDICTED], details[knot, PREDICTED_VARIANCE]
        own = self.independent[knot]
        if self.tied:  # The other rows at a knot have their say too.
            others = np.maximum(totals[knot] - weights, 0)
            pull = 1 + variance * others
            predicted = (predicted + variance * (moments[knot] - pulls) * (others > 0)) / pull
            variance = variance / pull
            own = np.where(
                self.full_variance[knot] * self.weights < 1 - 1e-9, 1 / self.weights, own
            )
        errors, spreads = (y - predicted) * self.unit, np.sqrt(np.abs(variance + own))
        return self._on_all_rows(errors), self._on_all_rows(spreads / self.root_unit)

    def _on_all_rows(self, values: Floats) -> Floats:
        if isinstance(self.used, slice):
            return values
        every = np.full(len(self.rows.y), np.nan)
        every[self.used] = values
        return every
