"""The families whose mean is a spline through a link: counts, proportions and positive amounts."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from batten._fitting.family import Family
from batten._fitting.links import LIMIT, LOG, Link
from batten._inputs.rows import Rows
from batten._parts import per_row
from batten._types import Floats

# More weight than a row's information only shortens its step, and leaves the solution as it is. So
# no working residual is larger than this, and no weight is less than this.
_LARGEST_RESIDUAL, _LEAST_INFORMATION = 20.0, 1e-9


class Residuals(NamedTuple):
    """What a family learns its noise from."""

    rows: Rows
    weights: Floats  # the caller's; 0 for a row that takes no part
    y: Floats  # 0 for such a row
    mean: Floats  # and 1
    df: Floats
    leverage: Callable[[], Floats]

    def freedom(self, say: Floats) -> Floats:
        """The residual df of rows that each have a say from 0 to 1."""
        total, squares = self.rows.total(say), self.rows.total(say * say)
        return np.maximum(total - self.df * squares / total, 1e-3 * total)


@dataclass(frozen=True, eq=False)
class Mean(Family):
    """A row's mean is its size times the curve. Its variance is sigma^2 V(mean) / weight."""

    size: Floats | None = per_row(None, fill=1.0)  # its exposure, or trials
    push: Floats | None = per_row(None, fill=0.0)  # added to the slope of its log likelihood

    tolerance: ClassVar[float] = 1e-5
    size_name: ClassVar[str] = "exposure"

    @property
    def link(self) -> Link:
        return LOG

    @property
    def sizes(self) -> Any:
        return 1.0 if self.size is None else self.size

    def mean(self, linear: Floats) -> Floats:
        mean = self.link.mean(linear)
        return mean if self.size is None else mean * self.size

    @classmethod
    def first(cls, rows: Rows, size: Floats | None) -> Self:
        """Linearised near the readings; or at the limit, if they all are."""
        only_zeros = rows.total(rows.used & (rows.y != 0)) == 0
        return cls(np.where(rows.spread(only_zeros), -LIMIT, cls(rows.y, size).near(rows)), size)

    @np.errstate(all="ignore")
    def near(self, rows: Rows) -> Floats:
        """For each row, a finite place on the link's scale that suits its y."""
        linear = self.link.of(self._inside(rows) / self.sizes)
        return np.where(np.isfinite(linear), linear, 0)

    @abstractmethod
    def _inside(self, rows: Rows) -> Floats:
        """A mean for each row that is near its y."""

    @abstractmethod
    def _score(self, rows: Rows) -> tuple[Floats, Floats]: ...

    def score(self, rows: Rows) -> tuple[Floats, Floats]:
        slope, information = self._score(rows)
        if self.push is not None:
            slope += self.push
        if self.size is not None:
            slope[~(self.size > 0)] = np.nan
        least = np.abs(slope) * (1 / _LARGEST_RESIDUAL) + _LEAST_INFORMATION
        return slope, np.maximum(information, least, out=least)

    @abstractmethod
    def deviation(self, mean: Floats, size: Any, spread: Any) -> Floats:
        """The root of V. `spread` lays a value for each series out like `mean`."""

    def tilt(self, rows: Rows) -> Floats:
        """The slope of the log of each row's information."""
        return np.zeros(len(rows.y))

    def least_sigma(self, rows: Rows) -> Floats:
        """That the readings' own nature calls for; or 0."""
        return np.zeros(rows.count)

    def learnt(self, residuals: Residuals) -> tuple[Self, Floats]:
        """With its V fitted to these; and their sigma, or 0 if the working rows tell it."""
        return self, np.zeros(residuals.rows.count)

    def log_density(self, rows: Rows, variance: Floats) -> Floats:
        """Of each reading, about `linear`. `variance` is sigma^2 over its weight."""
        mean = self.mean(self.linear)
        scale = np.sqrt(variance) * self.deviation(mean, self.sizes, rows.spread)
        return np.asarray(
            -(((rows.y - mean) / scale) ** 2 + math.log(math.tau)) / 2 - np.log(scale)
        )

    @abstractmethod
    def quantile(self, share: Any, mean: Floats, deviation: Floats, size: Any) -> Floats:
        """Of a reading that has this mean and standard deviation."""
