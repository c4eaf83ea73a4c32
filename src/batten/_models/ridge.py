"""`ridge`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from batten._errors import InputError
from batten._fitting import faults
from batten._fitting.problem import Problem
from batten._fitting.ridge_prior import RidgePrior, design_points
from batten._fitting.run import Request, fit_all
from batten._inputs.data import read_data, refuse_misaligned
from batten._inputs.frame import Frame
from batten._inputs.numbers import as_array, as_numbers, refuse
from batten._models.settings import read_selector, read_settings, takes
from batten._options import RidgeOptions
from batten._results.ridge_fit import RidgeFit
from batten._smoothers.smoother import refuse_dense
from batten._types import Floats


@takes(RidgeOptions)
def ridge(
    X: Any, y: Any, penalty: Any = None, intercept: bool = True, **options: Unpack[RidgeOptions]
) -> RidgeFit:
    """Minimise sum(weights * (y - intercept - X b)^2) + lam * |L b|^2, choosing lam.

    Its default criterion is GCV times the guard, with no robust surcharge.

    Args:
        X: A row for each observation.
        y: A value for each row, or a column of them for each target. Missing values are left out.
        penalty: The matrix L, which may have a null space. By default the identity.
        intercept: Whether to fit an unpenalised constant.
    """
    request, frame = prepare_ridge(X, y, penalty, intercept, options)
    posterior = fit_all(request)
    faults.report(posterior, frame)
    return RidgeFit(posterior, frame)


def prepare_ridge(
    X: Any, y: Any, penalty: Any, intercept: bool, given: Mapping[str, Any]
) -> tuple[Request, Frame]:
    settings = read_settings(RidgeOptions, given)
    refuse_misaligned(y=y, X=X, weights=settings["weights"])
    if not isinstance(intercept, bool | np.bool_):
        raise InputError(f"intercept must be True or False, but it is {intercept!r}.")
    features, shape = _read_features(X), as_array("y", y)[0].shape
    matrix = None if penalty is None else _read_penalty(penalty, features.shape[1])
    prior = RidgePrior.of(features, matrix, bool(intercept), settings["standardise"])
    if len(shape) not in {1, 2} or shape[0] != len(features):
        raise InputError(
            f"y must have a row for each of the {len(features):,} rows of X, and at most two "
            f"dimensions, but its shape is {shape}."
        )
    rows, frame = read_data(design_points(features), y, settings["weights"])
    frame = replace(frame, columns=tuple(X.columns) if hasattr(X, "columns") else None)
    problem = Problem(rows, prior)
    return Request(problem, read_selector(settings, problem, frame.layout)), frame


def _read_features(X: Any) -> Floats:
    features = as_numbers("X", X)
    if features.ndim != 2 or not features.size:
        raise InputError(
            "X must be a matrix with a row for each observation, but its shape is "
            f"{features.shape}. For one feature, pass X.reshape(-1, 1)."
        )
    refuse_dense(min(features.shape), "rows or else columns of X")
    return features


def _read_penalty(penalty: Any, columns: int) -> Floats:
    refuse_dense(columns, "columns of X when there is a penalty")
    matrix = as_numbers("penalty", penalty.toarray() if hasattr(penalty, "toarray") else penalty)
    if matrix.ndim != 2 or matrix.shape[1] != columns or not len(matrix):
        raise InputError(
            f"penalty must be a matrix with a column for each of the {columns} columns of X, but "
            f"its shape is {matrix.shape}. For a weight on each coefficient, pass "
            "np.diag(weights)."
        )
    refuse("penalty", matrix, ~np.isfinite(matrix), "must be finite", "Replace it.")
    return matrix.copy()
