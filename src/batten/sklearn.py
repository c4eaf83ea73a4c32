"""The models as scikit-learn regressors. Needs the `sklearn` extra.

Parameters mean what they do in `batten.smooth`, `spline`, `pspline` and `ridge`. The fitted
result, with its bands and derivatives, is `fit_`.
"""

import datetime
from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from batten._errors import InputError
from batten._inputs.axis import read_axis
from batten._inputs.numbers import library_of
from batten._models.automatic import smooth
from batten._models.curves import pspline, spline
from batten._models.ridge import ridge
from batten._options import PSplineOptions, RidgeOptions, SmoothOptions, SplineOptions, declared

_TIMES = datetime.date, datetime.timedelta


class _Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    _model: ClassVar[Callable[..., Any]]

    def __init_subclass__(
        cls, options: type | None = None, positional: tuple[str, ...] = (), **defaults: Any
    ) -> None:
        """scikit-learn reads the parameters from the signature of `__init__`, so make one."""
        super().__init_subclass__(**({} if options else defaults))
        if options is None:
            return
        defaults |= {
            name: own.default for name, own in declared(options).items() if not own.per_call
        }
        parameters = [Parameter("self", Parameter.POSITIONAL_OR_KEYWORD)]
        for name in dict.fromkeys([*positional, *defaults]):
            kind = Parameter.POSITIONAL_OR_KEYWORD if name in positional else Parameter.KEYWORD_ONLY
            parameters.append(Parameter(name, kind, default=defaults[name]))
            setattr(cls, name, defaults[name])  # For a pickle from before there was such an option.
        signature = Signature(parameters)

        def initialise(*arguments: Any, **keywords: Any) -> None:
            given = signature.bind(*arguments, **keywords).arguments
            estimator = given.pop("self")
            vars(estimator).update(defaults | given)

        initialise.__signature__ = signature  # type: ignore[attr-defined]
        cls.__init__ = initialise  # type: ignore[method-assign]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """`sample_weight` holds inverse variances."""
        numbers, y = validate_data(
            self, self._numbers(X), y, multi_output=True, y_numeric=True, dtype=np.float64
        )
        # By position, as everywhere in scikit-learn, whatever index they have.
        weights = None if sample_weight is None else np.asarray(sample_weight)
        self.fit_ = type(self)._model(
            self._features(X, numbers), y, weights=weights, **self.get_params(deep=False)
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
        build = getattr(X, "from_pydict", type(X))
        return build({_column_names(X)[0]: numbers[:, 0]})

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


def _column_names(table: Any) -> Any:
    """Arrow keeps the columns themselves under `columns`."""
    return table.column_names if library_of(table) == "pyarrow" else table.columns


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
        column = table[_column_names(table)[0]]
    else:
        column = table if len(table.shape) == 1 else table[:, 0]
    first = np.asarray(getattr(column, "iloc", column)[:1])
    return column if first.dtype.kind in "iumM" or isinstance(first.flat[0], _TIMES) else None


class SmoothRegressor(_CurveRegressor, options=SmoothOptions):
    _model = smooth


class SplineRegressor(_CurveRegressor, options=SplineOptions, positional=("order",)):
    _model = spline


class PSplineRegressor(
    _CurveRegressor, options=PSplineOptions, positional=("segments", "degree", "order")
):
    _model = pspline


class RidgeRegressor(_Regressor, options=RidgeOptions, penalty=None, intercept=True):
    _model = ridge

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        super().fit(X, y, sample_weight)
        self.coef_, self.intercept_ = self.fit_.coef.T.copy(), self.fit_.intercept
        return self

    def predict(self, X: Any) -> Any:
        features = self._checked(X)
        return self.fit_.predict(features)
