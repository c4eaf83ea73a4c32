"""The scikit-learn estimators."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import batten
from batten.sklearn import PSplineRegressor, RidgeRegressor, SplineRegressor

CURVES = [(SplineRegressor, batten.spline), (PSplineRegressor, batten.pspline)]


@estimator_checks.parametrize_with_checks([RidgeRegressor()])
def test_ridge_passes_the_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [SplineRegressor, PSplineRegressor])
@pytest.mark.parametrize(
    "check",
    [
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_get_params_invariance",
        "check_set_params",
        "check_estimator_cloneable",
        "check_estimator_repr",
    ],
)
def test_curves_pass_the_checks_that_need_no_data(kind, check):
    getattr(estimator_checks, check)(kind.__name__, kind())


@pytest.mark.parametrize(("kind", "model"), CURVES)
def test_curves_behave_as_estimators(kind, model, xy):
    x, y = xy
    X = pd.DataFrame({"t": x})
    estimator = kind(order=3)
    expected = model(x, y, order=3, weights=x + 1)
    with pytest.raises(NotFittedError):
        estimator.predict(X)
    assert estimator.fit(X, y, sample_weight=x + 1) is estimator
    assert (estimator.n_features_in_, list(estimator.feature_names_in_), estimator.df_) == (
        1,
        ["t"],
        expected.df,
    )
    assert_allclose(
        pickle.loads(pickle.dumps(estimator)).predict(X, return_std=True),
        [expected(x), expected.se(x)],
    )
    assert not hasattr(clone(estimator), "fit_")
    assert kind().fit(x, np.c_[y, -y]).predict(x[:5]).shape == (5, 2)
    with pytest.raises(ValueError, match="one feature"):
        kind().fit(np.c_[x, x], y)
    with pytest.raises(ValueError, match="NaN"):
        kind().fit(x * np.nan, y)


@pytest.mark.parametrize("kind", [SplineRegressor, PSplineRegressor, RidgeRegressor])
def test_pipelines_and_grid_searches(kind, xy):
    x, y = xy
    X = np.vander(x, 9)[:, :-1] if kind is RidgeRegressor else x[:, None]
    step = kind.__name__.lower()
    search = GridSearchCV(
        make_pipeline(StandardScaler(), kind()),
        {f"{step}__df": [2.1, 6]},
        cv=KFold(4, shuffle=True, random_state=0),
    )
    assert search.fit(X, y).best_params_ == {f"{step}__df": 6}
    assert search.score(X, y) > 0.95


@pytest.mark.parametrize("kind", [SplineRegressor, PSplineRegressor])
@pytest.mark.parametrize(
    "shaped",
    [
        lambda days: days,
        lambda days: days[:, None],
        lambda days: pd.DataFrame({"when": days}),
        lambda days: pd.DataFrame({"when": pd.DatetimeIndex(days, tz="Europe/Paris")}),
    ],
)
def test_dates_mean_the_same_in_any_resolution(kind, shaped, xy):
    days = np.datetime64("2024-01-01") + np.arange(60)
    model = kind().fit(shaped(days.astype("M8[us]")), xy[1])
    expected = kind().fit(np.arange(60.0), xy[1]).predict(np.arange(60.0))
    assert_allclose(model.predict(shaped(days.astype("M8[s]"))), expected, atol=1e-9)


def test_arrow_tables_and_weights_with_any_index_go_by_position(rng):
    x, y, weights = np.arange(30), rng.normal(size=30), rng.uniform(1, 2, 30)
    expected = batten.spline(x, y, weights=weights).fitted
    for X in pa.table({"x": x}), pd.DataFrame({"x": x}, index=x + 5):
        assert_allclose(SplineRegressor().fit(X, y, pd.Series(weights)).predict(X), expected)
