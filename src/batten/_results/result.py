"""What the results of all the models have in common."""

import math
import statistics
from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from batten._fitting.estimate import Estimate
from batten._fitting.faults import failures
from batten._forking import cached_property
from batten._inputs.data import Data
from batten._results.selection import Selection
from batten._types import Floats


def read_only(values: NDArray[Any]) -> NDArray[Any]:
    view = values.view()
    view.flags.writeable = False
    return view


class Result:
    """For one series, `lam`, `df` and the like are numbers.

    For many, they are laid out like the series.
    """

    _data: Data
    _estimate: Estimate

    def __init__(self, data: Data, estimate: Estimate) -> None:
        self.__dict__.update(_data=data, _estimate=estimate)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(
            f"Results are frozen, so {name} cannot be set. Fit again with other options."
        )

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)

    def _per_row(self, values: NDArray[Any]) -> Any:
        return self._data.layout.per_row(read_only(values))

    def _per_series(self, values: Floats) -> Any:
        return self._data.layout.per_series(self._estimate.where_sound(values))

    @property
    def fitted(self) -> Any:
        """The fit at each row, in the caller's order, even where y is missing."""
        return self._per_row(self._estimate.fitted)

    @property
    def residuals(self) -> Any:
        """y - fitted."""
        return self._per_row(self._residuals)

    @cached_property
    def _residuals(self) -> Floats:
        return self._data.rows.y - self._estimate.fitted

    @property
    def lam(self) -> Any:
        """The penalty's multiplier against the weighted sum of squares, in the caller's units."""
        with np.errstate(over="ignore"):
            given = self._estimate.recipe.lam
            return self._per_series(
                np.exp(self._estimate.log_lam) if given is None else np.asarray(given)
            )

    @property
    def df(self) -> Any:
        """The effective degrees of freedom: the trace of the hat matrix."""
        return self._per_series(self._estimate.df)

    @property
    def sigma(self) -> Any:
        """The noise at weight 1, sqrt(RSS / (n - df)). NaN if it cannot be known."""
        return self._per_series(self._estimate.sigma)

    @property
    def n(self) -> Any:
        """How many rows took part in the fit."""
        return self._data.layout.per_series(self._estimate.n)

    @property
    def shape(self) -> tuple[int, ...]:
        """How the series are arranged: () for one."""
        return self._data.layout.shape

    @property
    def labels(self) -> list[Hashable]:
        """The name or index of each series."""
        return [self._data.layout.label(s) for s in range(self._data.rows.count)]

    @property
    def failures(self) -> dict[Hashable, str]:
        """The series that could not be fitted, and why."""
        return failures(self._data.rows, self._estimate, self._data.layout)

    @cached_property
    def selection(self) -> Selection | None:
        """How lam was chosen; None if it was given."""
        criterion = self._estimate.recipe.criterion
        return (
            None if criterion is None else Selection(criterion, self._estimate, self._data.layout)
        )

    def _facts(self) -> dict[str, Floats]:
        estimate = self._estimate
        with np.errstate(over="ignore"):
            return {"df": estimate.df, "lam": np.exp(estimate.log_lam), "sigma": estimate.sigma}

    def _remarks(self) -> list[str]:
        selection, failed = self.selection, np.count_nonzero(self._estimate.fault)
        remarks = ["smoothness given" if selection is None else f"chosen by {selection.criterion}"]
        if selection and not self.shape and selection.at_limit:
            remarks.append(
                "at a limit: "
                f"{'no smoothing' if selection.limit == 'rough' else 'the smoothest fit'}"
            )
        return remarks + ([f"{failed:,} series failed: see .failures"] if failed else [])

    def __repr__(self) -> str:
        estimate = self._estimate
        size = f"{math.prod(self.shape):,} series" if self.shape else f"n = {self.n:,}"
        facts = (
            f"{name} = {_typical(values[estimate.fault == 0])}"
            for name, values in self._facts().items()
        )
        return "\n  ".join([f"{estimate.recipe.model}, {size}", *facts, *self._remarks()])


def _typical(values: Floats) -> str:
    ordered = np.sort(values[~np.isnan(values)])
    if not len(ordered):
        return "nan"
    if ordered[0] == ordered[-1]:
        return f"{ordered[0]:.4g}"
    return f"{statistics.median(ordered):.4g} (median; {ordered[0]:.4g} to {ordered[-1]:.4g})"
