"""The three models as scikit-learn regressors. Needs the `sklearn` extra.

Parameters mean what they do in `batten.spline`, `batten.pspline` and `batten.ridge`. The fitted
result, with its bands and derivatives, is `fit_`.
"""

import datetime
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from batten._errors import InputError
from batten._inputs.axis import read_axis
from batten._models.curves import pspline, spline
from batten._models.ridge import ridge

_TIMES = datetime.date, datetime.timedelta


class _Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    _model: ClassVar[Callable[..., Any]]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """`sample_weight` holds inverse variances."""
        numbers, y = validate_data(
            self, self._numbers(X), y, multi_output=True, y_numeric=True, dtype=np.float64
        )
        self.fit_ = type(self)._model(
            self._features(X, numbers), y, weights=sample_weight, **self.get_params(deep=False)
        )
        self.lam_, self.df_, self.sigma_ = self.fit_.lam, self.fit_.df, self.fit_.sigma
        return self

    def _numbers(self, X: Any) -> Any:
        """X as scikit-learn should check it."""
        return X

    def _features(self, X: Any, numbers: Any) -> Any:
        """X as batten should see it."""
        return numbers

    def _checked(self, X: Any) -> Any:
        check_is_fitted(self)
        numbers = validate_data(self, self._numbers(X), reset=False, dtype=np.float64)
        return self._features(X, numbers)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class _CurveRegressor(_Regressor):
    """X has one feature, as a column or flat: numbers, dates or durations."""

    def _numbers(self, X: Any) -> Any:
        if (exact := _times_or_integers(X)) is None:
            return np.asarray(X)[:, None] if np.ndim(X) == 1 else X
        numbers = read_axis(exact, "day")[1][:, None]
        if not hasattr(X, "columns"):
            return numbers
        return type(X)({X.columns[0]: numbers[:, 0]})

    def _features(self, X: Any, numbers: Any) -> Any:
        if numbers.shape[1] != 1:
            raise InputError(
                f"X must have one feature, but it has {numbers.shape[1]}. Select one, with a "
                "ColumnTransformer for example."
            )
        exact = _times_or_integers(X)
        return numbers[:, 0] if exact is None else exact

    def predict(self, X: Any, return_std: bool = False) -> Any:
        x = self._checked(X)
        return (self.fit_(x), self.fit_.se(x)) if return_std else self.fit_(x)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array, tags.input_tags.two_d_array = True, False
        return tags


def _times_or_integers(X: Any) -> Any:
    """The one column of X, if floats would lose its unit or its digits; otherwise None."""
    table = X if hasattr(X, "shape") else np.asarray(X)
    if (
        hasattr(table, "toarray")
        or table.shape[1:] not in {(), (1,)}
        or not table.shape
        or not table.shape[0]
    ):
        return None
    if hasattr(table, "columns"):
        column = table[table.columns[0]]
    else:
        column = table if len(table.shape) == 1 else table[:, 0]
    first = np.asarray(getattr(column, "iloc", column)[:1])
    return column if first.dtype.kind in "iumM" or isinstance(first.flat[0], _TIMES) else None


class SplineRegressor(_CurveRegressor):
    _model = spline

    def __init__(
        self,
        order: int = 2,
        *,
        criterion: Any = None,
        lam: float | None = None,
        df: float | None = None,
        cutoff_period: float | None = None,
        noise: str = "independent",
        phi: float | None = None,
        outliers: bool = False,
        varying_noise: bool = False,
        period: float | None = None,
        shared: bool = False,
        time_unit: str = "day",
    ) -> None:
        _keep(self, locals())


class PSplineRegressor(_CurveRegressor):
    _model = pspline

    def __init__(
        self,
        segments: int | None = None,
        degree: int = 3,
        order: int = 2,
        *,
        knots: Any = None,
        criterion: Any = None,
        lam: float | None = None,
        df: float | None = None,
        cutoff_period: float | None = None,
        noise: str = "independent",
        phi: float | None = None,
        outliers: bool = False,
        varying_noise: bool = False,
        period: float | None = None,
        shared: bool = False,
        time_unit: str = "day",
    ) -> None:
        _keep(self, locals())


class RidgeRegressor(_Regressor):
    _model = ridge

    def __init__(
        self,
        *,
        penalty: Any = None,
        intercept: bool = True,
        criterion: Any = None,
        lam: float | None = None,
        df: float | None = None,
        shared: bool = False,
    ) -> None:
        _keep(self, locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        super().fit(X, y, sample_weight)
        self.coef_, self.intercept_ = self.fit_.coef.T.copy(), self.fit_.intercept
        return self

    def predict(self, X: Any) -> Any:
        features = self._checked(X)
        return self.fit_.predict(features)


def _keep(estimator: BaseEstimator, parameters: dict[str, Any]) -> None:
    """scikit-learn wants each parameter stored, untouched, under its own name."""
    vars(estimator).update({name: value for name, value in parameters.items() if name != "self"})
