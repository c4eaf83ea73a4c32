"""The mean of repeated measures, and the difference of two curves."""

import numpy as np
import pandas as pd
import pytest
from dense import gap, rms

import batten

GRID = np.linspace(0.05, 0.95, 19)


def mean(x):
    return np.sin(5 * x) + 2 * x


def study(rng, subjects, design):
    subject = np.repeat(np.arange(subjects), 8)
    x = {
        "balanced": lambda: np.tile(np.linspace(0, 1, 8), subjects),
        "random": lambda: rng.random(len(subject)),
        "windows": lambda: np.clip(
            rng.uniform(-0.1, 0.7, subjects)[subject] + 0.4 * rng.random(len(subject)), 0, 1
        ),
    }[design]()
    level, slope, bend = rng.standard_normal((3, subjects))[:, subject]
    y = (
        mean(x)
        + level
        + slope * x
        + 0.4 * bend * np.sin(4 * x)
        + 0.15 * rng.standard_normal(len(x))
    )
    return x, y, subject


@pytest.mark.parametrize("design", ["balanced", "random", "windows"])
@pytest.mark.parametrize("subjects", [8, 40])
def test_the_band_covers_the_mean_and_is_no_wider_than_it_need_be(rng, design, subjects):
    errors, widths, covered, pooled = [], [], [], []
    for _ in range(100):
        x, y, subject = study(rng, subjects, design)
        fit = batten.spline(x, y, subject=subject)
        lower, upper = fit.interval(GRID)
        covered.append((lower < mean(GRID)) & (mean(GRID) < upper))
        errors += [*(fit(x) - mean(x))]
        widths += [*fit.se(x)]
        pooled += [*(batten.spline(x, y)(x) - mean(x))]
    assert np.mean(covered) > 0.92
    assert rms(widths) < 1.3 * rms(errors)
    assert rms(errors) < 1.01 * rms(pooled)


def test_a_balanced_design_gives_the_textbook_mean_and_error(data):
    boys = pd.read_csv(data / "growth.csv").query("sex == 'M'")
    fit = batten.spline("age", "height", data=boys, subject="child")
    at_each_age = boys.groupby("age").height
    ages = at_each_age.mean().index.to_numpy()
    assert (np.abs(fit(ages) - at_each_age.mean()) < 0.6 * at_each_age.sem()).all()
    np.testing.assert_allclose(fit.se(ages), at_each_age.sem(), rtol=0.06)
    lower, upper = fit.interval(prediction=True)
    assert 0.93 < np.mean((lower < boys.height) & (boys.height < upper)) < 0.98
    assert rms(fit.residuals) < 0.5


def test_a_subjects_own_covariate_is_judged_by_the_subjects(rng):
    covered = []
    for _ in range(100):
        x, y, subject = study(rng, 30, "random")
        treated, z = subject % 2, rng.standard_normal(len(x))
        fit = batten.spline(x, y + treated + z, subject=subject, covariates=np.c_[treated, z])
        covered.append(np.abs(fit.coef - 1) < 2.05 * fit.coef_se)
    assert np.mean(covered, 0).min() > 0.91
    assert fit.coef_se[0] > 10 * fit.coef_se[1]


@pytest.mark.parametrize(
    "options",
    [
        {"season": 0.2},
        {"period": 1.0},
        {"adaptive": True},
        {"outliers": True},
        {"noise": "ar1"},
        {"varying_noise": True},
    ],
    ids=str,
)
def test_subjects_work_with_the_other_options(rng, options):
    x, subject = rng.random(600), np.arange(600) % 30
    truth = np.sin(2 * np.pi * x) + ("season" in options) * np.cos(10 * np.pi * x)
    levels = rng.standard_normal(30)
    y = truth + levels[subject] + 0.1 * rng.standard_normal(600)
    y[:3] += 3 * ("outliers" in options)
    fit = batten.spline(x, y, subject=subject, **options)
    assert rms(fit(x) - truth - levels.mean()) < 0.03
    assert np.median(fit.se(x)) == pytest.approx(levels.std(ddof=1) / 30**0.5, rel=0.05)
    assert fit.sigma == pytest.approx(0.1, rel=0.12)
    assert np.median(fit.sample(x, 500, seed=0).std(0) / fit.se(x)) == pytest.approx(1, abs=0.1)


def test_row_order_and_labels_do_not_matter(rng):
    x, y, subject = study(rng, 12, "random")
    fit, shuffle = batten.spline(x, y, subject=subject), rng.permutation(len(x))
    other = batten.spline(x[shuffle], y[shuffle], subject=[f"s{-own}" for own in subject[shuffle]])
    assert gap(other.interval(GRID), fit.interval(GRID)) < 1e-6


def test_subjects_of_one_row_each_are_the_plain_fit(xy):
    assert gap(batten.spline(*xy, subject=np.arange(60)).fitted, batten.spline(*xy).fitted) < 1e-12


@pytest.mark.parametrize(
    ("subject", "message"),
    [
        (["a"] * 60, "at least 2 subjects.*have 1"),
        (["a", "b", None] * 20, "missing in row 2"),
        (["a", "b"], "each of the 60 rows"),
        ("child", "there is no table"),
    ],
)
def test_bad_subjects_are_refused(xy, subject, message):
    with pytest.raises(batten.InputError, match=message):
        batten.spline(*xy, subject=subject)


def test_the_difference_of_two_groups_is_a_curve(data):
    fit = batten.spline(
        "age", "height", data=pd.read_csv(data / "growth.csv"), by="sex", subject="child"
    )
    difference, ages = fit["M"] - fit["F"], np.arange(2.0, 18)
    assert gap(difference(ages, 1), fit["M"](ages, 1) - fit["F"](ages, 1)) < 1e-12
    assert gap(difference.se(ages), np.hypot(fit["M"].se(ages), fit["F"].se(ages))) < 1e-12
    assert difference.interval(18.0, simultaneous=True)[0] > 8
    assert difference.roots().x == pytest.approx([11, 12.7], abs=0.2)
    assert difference.maximum(1).x == pytest.approx(13.7, abs=0.7)
    assert difference.integral(2, 9) == pytest.approx(
        fit["M"].integral(2, 9) - fit["F"].integral(2, 9)
    )
    assert difference.plot().get_ylabel() == "height, difference"


def test_a_difference_of_fits_on_different_dates(rng):
    days = np.datetime64("2024-01-01") + np.arange(100)
    one = batten.spline(days, np.arange(100) + rng.standard_normal(100))
    other = batten.spline(days[30:], 50 + rng.standard_normal(70))
    difference = one - other
    assert gap(difference(days), one(days) - other(days)) < 1e-12
    assert abs(difference.roots().x[0] - days[50]) < np.timedelta64(1, "D")
    assert difference.sample(days[60], 4000, seed=1).std() == pytest.approx(
        difference.se(days[60]), rel=0.05
    )


def test_each_of_many_less_a_control(xy, rng):
    x, y = xy
    many, control = batten.spline(x, y[:, None] + rng.standard_normal((60, 3))), batten.spline(x, y)
    assert gap((many - control)[2](x), many[2](x) - control(x)) < 1e-12


def test_differences_that_make_no_sense_are_refused(xy):
    x, y = xy
    fit = batten.spline(x, y)
    for other, message in (
        (fit.trend, "same rows"),
        (batten.spline(x + 5, y), "no range of x in common"),
    ):
        with pytest.raises(batten.InputError, match=message):
            fit - other
