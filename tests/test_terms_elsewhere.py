"""Seasons, covariates, breaks and subjects through the command, xarray and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from dense import gap
from sklearn.base import clone

import batten
from batten.sklearn import SplineRegressor

DATES = pd.date_range("2010-01-01", periods=120, freq="MS")


@pytest.fixture
def table(rng):
    rain, shift = rng.random(120), rng.integers(9, 12, 120)
    y = np.arange(120) / 40 + np.cos(np.arange(120) * np.pi / 6) + 2 * rain + (shift == 10)
    y += (DATES >= "2015-03-01") + 0.1 * rng.standard_normal(120)
    site = np.array(["north", "south", "=east"])[np.arange(120) % 7 % 3]
    return pd.DataFrame({"date": DATES, "y": y, "rain": rain, "shift": shift, "site": site})


TERMS = [
    "--season",
    "year",
    "--covariate",
    "rain",
    "--covariate",
    "site",
    "--category",
    "shift",
    "--jump",
    "2015-03-01",
]


def in_python(table):
    covariates = table[["rain", "site", "shift"]].astype({"shift": "category"})
    return batten.smooth(
        table.date, table.y, season="year", covariates=covariates, jumps="2015-03-01"
    )


def test_the_command_prints_the_parts(smooth, table):
    fit, done = in_python(table), smooth(table.to_csv(index=False), *TERMS)
    expected = {
        "fit": fit(),
        "se": fit.se(),
        "trend": fit.trend(),
        "seasonal": fit.seasonal(),
        "fitted": fit.fitted,
    }
    assert done.table.columns == ["date", "y", *expected]
    for name, values in expected.items():
        assert gap(done.table[name], values) < 1e-9
    assert "jump at 2015-03-01: " in done.err
    summary = smooth(table.to_csv(index=False), *TERMS, "--summary").table
    assert summary["coef_shift[10]"][0] == pytest.approx(fit.coef["shift[10]"])
    assert summary["coef_site[north]_se"][0] == pytest.approx(fit.coef_se["site[north]"])
    assert summary["jump_2015-03-01"][0] == pytest.approx(fit.jumps.value[0])


def test_the_command_asks_the_trend_and_saves_it_all(smooth, run, table, tmp_path):
    fit, saved, picture = in_python(table), tmp_path / "kept.fit", tmp_path / "parts.png"
    assert smooth(table.to_csv(index=False), *TERMS, "--save", saved, "--plot", picture).status == 0
    assert picture.stat().st_size > 10_000
    asked = "--trend", "--derivative", 1, "--interval", "pointwise", "--at", "2012-06-15"
    found, day = run("apply", saved, *asked).table, np.datetime64("2012-06-15")
    assert found["d1"][0] == pytest.approx(fit.trend(day, 1))
    assert found["d1_upper"][0] == pytest.approx(fit.trend.interval(day, 1)[1])
    peak = run("apply", saved, "--trend", "--maximum", 0).table
    assert peak["fit"][0] == pytest.approx(fit.trend.maximum().value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--covariate rain", "Line 5"),
        ("--subject site", "Line 7"),
        ("--covariate y", "cannot explain itself"),
        ("--season 12", "31 days apart cannot resolve a season with a period of 12 days"),
        ("--jump 2030-01-01", "jump at 2030-01-01 has no data on one side"),
        ("--jump 5", "--jump needs times"),
        ("--season year --pspline", "--season is for a smoothing spline"),
        ("--season year --trend --interval prediction", "Drop --trend"),
    ],
)
def test_the_command_names_what_is_wrong(smooth, table, options, message):
    table.loc[3, "rain"], table.loc[5, "site"] = np.nan, None
    done = smooth(table.to_csv(index=False), "-x", "date", "-y", "y", *options.split())
    assert done.status == 1
    assert message.lower() in done.err.lower()


def test_the_command_fits_the_mean_of_subjects(run, data):
    found = run(
        "smooth", data / "growth.csv", "--by", "sex", "--subject", "child", "--at", 13
    ).table
    fit = batten.smooth(
        "age", "height", data=pd.read_csv(data / "growth.csv"), by="sex", subject="child"
    )
    assert gap(found["se"], fit.se(13.0).to_numpy()) < 1e-9


@pytest.mark.parametrize("chunks", [None, {"pixel": 2, "time": 50}])
def test_xarray_gives_the_parts_and_maps_of_coefficients(table, rng, chunks):
    warmth = xr.DataArray(rng.standard_normal((120, 3)), {"time": DATES}, ("time", "pixel"))
    array = (table.y.to_numpy()[:, None] + warmth * [1, 2, np.nan]).assign_attrs(units="K")
    array = array.assign_coords(site=("time", table.site.to_numpy()))
    covariates = {"warmth": warmth, "site": "site", "rain": table.rain.to_numpy()}
    options = {"season": "year", "jumps": np.datetime64("2015-03-01"), "se": True}
    if chunks:
        found = batten.xarray.smooth(array.chunk(chunks), "time", covariates=covariates, **options)
    else:
        with pytest.warns(batten.SeriesWarning):
            found = batten.xarray.smooth(array, "time", covariates=covariates, **options)
    own = covariates | {"warmth": warmth[:, 1].to_numpy(), "site": table.site}
    fit = batten.smooth(
        DATES, array[:, 1].to_numpy(), covariates=own, season="year", jumps="2015-03-01"
    )
    for name, values in {
        "fit": fit(),
        "se": fit.se(),
        "trend": fit.trend(),
        "fitted": fit.fitted,
    }.items():
        assert gap(found[name][:, 1], values) < 1e-9
    np.testing.assert_allclose(found.coef_warmth, [1, 2, np.nan], atol=0.15)
    assert found.seasonal.attrs == {"units": "K"}


def test_xarray_takes_the_mean_over_a_dimension_of_subjects(rng):
    x = np.linspace(0, 1, 12)
    y = np.sin(4 * x) + rng.standard_normal((2, 15, 1)) + 0.1 * rng.standard_normal((2, 15, 12))
    found = batten.xarray.smooth(
        xr.DataArray(y, {"x": x}, ("group", "child", "x")), "x", subject="child", se=True
    )
    fit = batten.smooth(np.tile(x, 15), y[1].ravel(), subject=np.arange(15).repeat(12))
    assert found.fit.dims == ("group", "x")
    assert gap(found.se[1], fit.se(x)) < 1e-9


def test_scikit_learn_forecasts_a_season(table):
    model = clone(SplineRegressor(season="year")).fit(table[["date"]][:108], table.y[:108])
    fit = batten.spline(table.date[:108], table.y[:108], season="year")
    assert gap(model.predict(table[["date"]][108:]), fit(table.date[108:])) < 1e-12
