"""What a fit has beside its spline: seasons, covariates, jumps and kinks."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from batten._inputs.rows import Rows
from batten._options import MAX_COLUMNS
from batten._parts import Part, per_row, per_series
from batten._smoothers.harmonics import MOST_HARMONICS, MOST_MULTIPLE
from batten._smoothers.shapes import step_columns
from batten._types import Floats


@dataclass(frozen=True, eq=False)
class Seasons(Part, kind="seasons"):
    """Each series has its own harmonics, with the variances that `Variances` describes."""

    periods: Floats  # ascending
    period: NDArray[Any] = per_series(dtype=list)
    multiple: NDArray[Any] = per_series(dtype=list)
    size: NDArray[Any] = per_series(dtype=list)
    drift: NDArray[Any] = per_series(dtype=list)
    # While `smooth` compares models, each series may have periods of its own in their place.
    own_periods: Floats | None = per_series(None, ndim=2)

    @property
    def each(self) -> Floats:
        """A row of periods for each series."""
        if self.own_periods is None:
            return np.tile(self.periods, (len(self.size), 1))
        return self.own_periods

    def is_valid(self, rows: Rows) -> bool:
        def is_sound(period: Floats, multiple: Floats, *variances: Floats) -> bool:
            if {len(own) for own in (multiple, *variances)} != {len(period)}:
                return False
            whole = np.isin(multiple, np.arange(1, MOST_MULTIPLE + 1)).all()
            finite = all(((own >= 0) & (own < np.inf)).all() for own in variances)
            known = len(period) <= MOST_HARMONICS and np.isin(period, self.periods).all()
            return bool(whole and finite and known)

        periods = self.periods.ndim == 1 and ((self.periods > 0) & (self.periods < np.inf)).all()
        shared = periods and (np.diff(self.periods) > 0).all() and self.own_periods is None
        return bool(shared) and all(
            map(is_sound, self.period, self.multiple, self.size, self.drift, strict=True)
        )


@dataclass(frozen=True, eq=False)
class Terms(Part, kind="terms"):
    """The free columns are the covariates', then the jumps', then the kinks'."""

    jumps: Floats
    kinks: Floats
    indicators: Floats  # 1 for each column of covariates that marks a category
    covariates: Floats | None = per_row(None, ndim=2)
    seasons: Seasons | None = None
    likeliest: Floats | None = per_series(None)  # the log lam that was learnt with the variances

    @property
    def count(self) -> int:
        """Of the free columns."""
        return len(self.indicators) + len(self.jumps) + len(self.kinks)

    @property
    def periods(self) -> list[float]:
        return [] if self.seasons is None else self.seasons.periods.tolist()

    def columns(self, rows: Rows, s: int) -> Floats:
        """The free ones, on all the rows of series s."""
        x, own = rows.points.own(s)
        with np.errstate(invalid="ignore"):
            steps = step_columns(self.jumps, self.kinks, x)
        return steps if self.covariates is None else np.hstack([self.covariates[own], steps])

    def is_valid(self, rows: Rows) -> bool:
        lists = self.jumps, self.kinks, self.indicators
        if not all(own.ndim == 1 and np.isfinite(own).all() for own in lists):
            return False
        width = 0 if self.covariates is None else self.covariates.shape[1]
        return width == len(self.indicators) and self.count <= MAX_COLUMNS


NO_TERMS = Terms(np.empty(0), np.empty(0), np.empty(0))
