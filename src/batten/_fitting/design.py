"""Some series under one model and one set of weights: choosing lam, and fitting at it."""

import math

import numpy as np

from batten._errors import InputError, option
from batten._fitting.recipe import Family, Recipe
from batten._forking import cached_property
from batten._inputs.knots import Correlated, Knots
from batten._inputs.rows import Rows
from batten._search.bagging import bag, subsamples
from batten._search.correlation import estimate_phi
from batten._search.effective_n import count_witnesses
from batten._search.minimum import minimise
from batten._search.objective import Objective, Pooled
from batten._search.target_df import match_df
from batten._smoothers.shared_design import Batch, SharedDesign
from batten._smoothers.smoother import Smoother, refuse_correlated
from batten._types import Floats
from batten.criteria import Auto, BaggedCV, Criterion

# Faults beyond the kernel's: too few distinct x for the df asked, and a lam that is NaN.
DF_TOO_HIGH, NO_LAM = 3, 4


class Design:
    """With AR(1) noise, `phi` is the recipe's or is estimated, unless it is passed."""

    def __init__(
        self,
        rows: Rows,
        recipe: Recipe,
        shortcut: SharedDesign | None = None,
        phi: Floats | None = None,
    ) -> None:
        self.rows, self.recipe, model = rows, recipe, recipe.model
        if shortcut:
            self.knots = shortcut.knots(rows.count)
        else:
            self.knots = Knots.merge(rows, model.fewest, model.period)
        self.family: Family = model.family(rows, self.knots)
        self.phi = phi
        self.counts: Floats | None = None
        self.smoother: Smoother
        if recipe.correlated:
            self.smoother = self._linked_smoother()
        elif shortcut:
            self.smoother = Batch(shortcut, rows)
        else:
            self.smoother = self.family.smoother(self.knots, linked=False)

    def _linked_smoother(self) -> Smoother:
        correlated = Correlated(self.knots)

        def at(phi: Floats) -> Smoother:
            return self.family.smoother(correlated.at(phi), linked=True)

        if self.phi is None:
            count, given = self.rows.count, self.recipe.phi
            self.phi = estimate_phi(at, count) if given is None else np.full(count, given)
        return at(self.phi)

    @cached_property
    def cutoff_shift(self) -> Floats:
        """log(cutoff_period / 2 pi) is (log lam + this) / (2 order)."""
        series = self.knots.series
        with np.errstate(divide="ignore", invalid="ignore"):
            log_weight = np.log(series["total_weight"]) + np.log(series["weight_unit"])
            if self.phi is not None:
                # To a slow curve, correlated errors are like fewer independent ones.
                distinct = (series["stop"] - series["start"]) / series["n"]
                log_weight += np.log(distinct * (1 - self.phi) / (1 + self.phi))
            return np.asarray(np.log(series["span"]) - log_weight + self.family.log_penalty_unit)

    def cutoff_period(self, log_lam: Floats) -> Floats:
        with np.errstate(all="ignore"):
            log_bandwidth = (log_lam + self.cutoff_shift) / (2 * self.recipe.model.order)
            return np.asarray(math.tau * np.exp(log_bandwidth))

    def choose(self) -> Floats:
        """Log lam for each series."""
        recipe, count = self.recipe, self.rows.count
        if isinstance(recipe.criterion, BaggedCV):
            log_lam = self._bagged(recipe.criterion)
        elif recipe.criterion is not None:
            log_lam = self._minimised(recipe.criterion)
        elif recipe.df is not None:
            log_lam = self._matched(recipe.df)
        elif recipe.cutoff_period is not None:
            bandwidth = recipe.cutoff_period / math.tau
            log_lam = 2 * recipe.model.order * math.log(bandwidth) - self.cutoff_shift
        else:
            with np.errstate(divide="ignore"):
                log_lam = np.log(np.array(recipe.lam, float, ndmin=1))
            if isinstance(recipe.lam, np.ndarray):
                faults = self.knots.series["fault"]
                faults[np.isnan(log_lam) & (faults == 0)] = NO_LAM
        return log_lam if len(log_lam) == count else log_lam.repeat(count)

    def objective(self, criterion: Criterion) -> Objective:
        return (Pooled if self.recipe.shared else Objective)(self.smoother, criterion, self.counts)

    def _minimised(self, criterion: Criterion) -> Floats:
        objective = self.objective(criterion)

        def pilot(counts: Floats) -> Floats:
            objective.counts = counts
            log_lam = np.resize(minimise(objective).log_lam, self.rows.count)
            return self.smoother.solve(log_lam).fitted

        if isinstance(criterion, Auto) and not self.recipe.correlated:
            self.counts = objective.counts = count_witnesses(self.rows, self.knots, pilot)
        return minimise(objective).log_lam

    def _matched(self, df: float) -> Floats:
        least = self.recipe.model.null_dimension
        most = self.smoother.most_df
        faults = self.knots.series["fault"]
        sound = faults == 0
        if sound.any() and (df < least or (self.rows.count == 1 and df > most[0])):
            raise InputError(
                f"{option('df')} must be from {least} to {most[sound].max():.0f} for these data, "
                f"but it is {df:g}."
            )
        faults[sound & (df > most)] = DF_TOO_HIGH
        return match_df(self.smoother, df, least)

    def _bagged(self, bagging: BaggedCV) -> Floats:
        if self.recipe.correlated:
            refuse_correlated("Bagged cross-validation")
        rows, weights, model = self.rows, self.rows.used_weights, self.recipe.model
        used = weights > 0
        sizes = rows.total(used).astype(int)
        by_size = {size: subsamples(bagging, size, model.fewest) for size in set(sizes.tolist())}
        share = np.array([by_size[size][0].mean() if size else 1.0 for size in sizes])

        def subsample(i: int) -> tuple[Smoother, Floats | float]:
            kept = used.copy()
            kept[used] = np.concatenate([by_size[size][i] for size in sizes])
            part = rows.weighted(np.where(kept, weights, 0.0))
            smoother = self.family.smoother(
                Knots.merge(part, model.fewest, model.period), linked=False
            )
            return smoother, float(share.mean()) if self.recipe.shared else share

        return bag(bagging, subsample, model.order, Pooled if self.recipe.shared else Objective)
