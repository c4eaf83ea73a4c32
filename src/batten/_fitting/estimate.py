"""The outcome of fitting some series: all that a result needs to store."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from batten._fitting.design import Design
from batten._fitting.recipe import Recipe
from batten._forking import cached_property
from batten._inputs.rows import Rows
from batten._smoothers.shared_design import SharedDesign
from batten._smoothers.smoother import Curves
from batten._types import Flags, Floats, Integers

_PER_ROW = ("fitted", "outliers", "noise_factor")


@dataclass(eq=False)
class Estimate:
    """`rows` carries the weights of the final fit.

    Arrays have an element for each series or row.
    """

    rows: Rows
    recipe: Recipe
    log_lam: Floats
    fault: Integers
    df: Floats
    residual_df: Floats
    rss: Floats
    unit: Floats
    counts: Floats | None  # the n that the criterion used, if not the true one
    phi: Floats | None
    fitted: Floats
    outliers: Flags | None = None
    noise_factor: Floats | None = None  # how the variance at weight 1 varies

    @classmethod
    def of(cls, rows: Rows, recipe: Recipe, shortcut: SharedDesign | None = None) -> "Estimate":
        design = Design(rows, recipe, shortcut)
        log_lam = design.choose()
        fit, faults = design.smoother.solve(log_lam), design.knots.series["fault"]
        estimate = cls(
            rows,
            recipe,
            log_lam,
            faults,
            fit.df,
            fit.residual_df,
            fit.rss,
            fit.unit,
            design.counts,
            design.phi,
            fit.fitted,
        )
        if shortcut is None:
            estimate.design = design
            if design.knots.left_out and recipe.model.order:
                absent = np.flatnonzero(np.isnan(fit.fitted))
                if len(absent):
                    fit.fitted[absent] = estimate.curves.pieces(
                        rows.x_of(absent), np.searchsorted(absent, rows.starts)
                    )
        if np.count_nonzero(faults):
            fit.fitted[rows.spread(faults != 0)] = np.nan
        return estimate

    @cached_property
    def design(self) -> Design:
        design = Design(self.rows, self.recipe, phi=self.phi)
        design.counts = self.counts
        return design

    @cached_property
    def curves(self) -> Curves:
        return self.design.family.curves(self.design.smoother, self.log_lam)

    def where_sound(self, per_series: Floats) -> Floats:
        return np.where(self.fault == 0, per_series, np.nan)

    @property
    def n(self) -> Integers:
        return np.where(self.fault == 0, np.rint(self.df + self.residual_df), 0).astype(np.int64)

    @property
    def sigma(self) -> Floats:
        """NaN where the fit passes through every row by construction."""
        forced = (self.log_lam == -np.inf) & (self.recipe.criterion is None) | (
            self.n <= self.recipe.model.null_dimension
        )
        known = (self.fault == 0) & (self.residual_df > np.where(forced, 0.5, 0))
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(known, np.sqrt(self.rss / self.residual_df) * self.unit, np.nan)

    def error_variances(self) -> Floats:
        """The posterior variance at each row, over sigma squared."""
        return self.curves.deviation(self.rows.x, self.rows.starts, 0) ** 2

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def stored(self) -> "Estimate":
        """Without the working memory, which can be made again."""
        return replace(self)

    def _arrays(self) -> dict[str, Any]:
        return {
            f.name: getattr(self, f.name)
            for f in fields(self)[2:]
            if getattr(self, f.name) is not None
        }

    def take(self, series: Integers) -> "Estimate":
        rows, picked = self.rows.take(series)
        arrays = {
            name: values[picked if name in _PER_ROW else series]
            for name, values in self._arrays().items()
        }
        return replace(self, rows=rows, recipe=self.recipe.take(series), **arrays)


def concatenate(rows: Rows, recipe: Recipe, parts: Sequence[Estimate]) -> Estimate:
    """The estimates of consecutive runs of the series in `rows`, as one."""
    if any(part.counts is not None for part in parts):
        parts = [
            part if part.counts is not None else replace(part, counts=part.n.astype(float))
            for part in parts
        ]
    if recipe.outliers or recipe.varying_noise:
        rows = rows.weighted(np.concatenate([part.rows.weights for part in parts]))
    arrays = {
        name: np.concatenate([getattr(part, name) for part in parts]) for name in parts[0]._arrays()
    }
    return replace(parts[0], rows=rows, recipe=recipe, **arrays)
