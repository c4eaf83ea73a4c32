"""Laws that hold for any data."""

import numpy as np
import pytest
from dense import gap
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import batten

models = st.sampled_from([batten.spline, batten.pspline])
orders = st.integers(1, 4)
finite = st.floats(allow_nan=False, allow_infinity=False)


@st.composite
def samples(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    x = rng.random(draw(st.integers(12, 90)))
    return x, np.sin(draw(st.floats(1, 15)) * x) + 0.2 * rng.standard_normal(len(x))


@given(
    models,
    orders,
    samples(),
    st.floats(-30, 30),
    st.floats(-100, 100),
    st.floats(-100, 100),
    st.floats(-100, 100),
)
def test_units_and_shifts_change_nothing(model, order, sample, x_power, x_shift, y_power, y_shift):
    x, y = sample
    moved = model((x + x_shift) * 10**x_power, (y + y_shift) * 10**y_power, order=order)
    assert gap(moved.fitted / 10**y_power - y_shift, model(x, y, order=order).fitted) < 1e-6


@given(models, orders, samples(), st.randoms(use_true_random=False))
def test_row_order_changes_nothing(model, order, sample, random):
    x, y = np.round(sample[0], 2), sample[1]
    rows = random.sample(range(len(x)), len(x))
    assert (
        gap(model(x[rows], y[rows], order=order).fitted, model(x, y, order=order).fitted[rows])
        < 1e-7
    )


@given(models, samples(), st.lists(st.floats(-1000, 1000), min_size=1, max_size=4))
def test_a_polynomial_of_low_degree_passes_through(model, sample, coefficients):
    (x, y), order = sample, len(coefficients)
    trend = np.polyval(coefficients, x)
    assert (
        gap(model(x, y + trend, order=order).fitted - trend, model(x, y, order=order).fitted) < 1e-6
    )


@given(models, orders, samples())
def test_df_falls_as_lam_grows(model, order, sample):
    x, y = sample
    df = model(x, np.tile(y[:, None], 61), order=order, lam=np.geomspace(1e-30, 1e30, 61)).df
    assert (np.diff(df) <= 1e-9).all()
    assert_allclose(df[-1], order)


@settings(max_examples=400)
@given(
    models,
    st.integers(1, 6),
    st.lists(st.tuples(finite, finite, st.floats(0, allow_infinity=False)), max_size=14),
    st.booleans(),
    st.sampled_from(
        [
            {},
            {"criterion": "reml"},
            {"criterion": "aicc"},
            {"lam": 0},
            {"lam": np.inf},
            {"lam": 1.0},
        ]
    ),
)
def test_any_finite_input_gives_a_finite_fit_or_breaks_a_stated_limit(
    model, order, rows, weighted, options
):
    x, y, weights = np.reshape(rows, (-1, 3)).T
    used = weights > 0 if weighted else np.ones(len(x), bool)
    span = float(x[used].max()) - float(x[used].min()) if used.any() else 0
    beyond = span and not 1e-300 <= span <= 1e300
    if len(set(x[used])) < order or beyond or (np.abs(y[used]) > 1e200).any():
        with pytest.raises(batten.InputError, match=r"distinct x|nothing to fit|Rescale it"):
            model(x, y, order=order, weights=weights if weighted else None, **options)
        return
    try:
        fit = model(x, y, order=order, weights=weights if weighted else None, **options)
    except batten.InputError as error:
        # B-splines cannot tell apart x that differ by next to nothing of their range.
        crowded = np.diff(np.unique(x[used])).min() < 1e-3 * span
        faint = weighted and weights[used].min() < 1e-20 * weights.max()
        assert (model, crowded or faint) == (batten.pspline, True), error  # noqa: PT017
        return
    assert np.isfinite(fit.fitted[used]).all()
    assert np.isfinite(fit.df)
