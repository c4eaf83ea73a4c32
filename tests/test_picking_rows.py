"""The command's --where, --sweeps and weights."""

import numpy as np
import polars as pl
import pytest
from conftest import CASES
from numpy.testing import assert_allclose, assert_array_equal

import batten
from batten._inputs.sweeps import number_sweeps

T = np.arange(12)
LOG = pl.DataFrame(
    {
        "t": T,
        "v": T**2,
        "step": [1.0] * 4 + [2.0] * 4 + [None] * 4,
        "site": ["NA", "EU", "a b"] * 4,
        "day": np.datetime64("2024-01-01") + T,
    }
).write_csv()


@pytest.mark.parametrize(
    ("tests", "kept"),
    [
        (["step == 2"], T[4:8]),
        (["step=1", "step=2"], T[:8]),
        (["step != 1"], T[4:]),
        (["step == NA"], T[8:]),
        (["step < 5"], T[:8]),
        (["t>=2", "t<6.5"], T[2:7]),
        (["site == NA"], T[::3]),
        (["site == 'a b'", "t > 2"], T[5::3]),
        (["day >= 2024-01-09"], T[8:]),
        (["day < 2024-01-03T12:00"], T[:3]),
        (["3 == 1"], T[:4]),
    ],
)
def test_where_keeps_rows_and_counts_the_others(smooth, tests, kept):
    done = smooth(LOG, "-x", "t", "-y", "v", *(f"--where={test}" for test in tests))
    assert_array_equal(done.table["t"], kept)
    assert f"left out {12 - len(kept)} of 12 rows" in done.err


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ("step", "must compare a column"),
        ("1 < t < 5", "must compare a column"),
        ("stp == 1", "Did you mean 'step'"),
        ("site == eu", "'EU'"),
        ("site > 3", "'EU' is not a number"),
        ("t > __import__('os')", "needs numbers here"),
        ("t >", "needs numbers here"),
        ("day > 5", "needs times like 2024-01-31"),
    ],
)
def test_a_bad_comparison_is_explained(smooth, test, message):
    done = smooth(LOG, "-x", "t", "-y", "v", "--where", test)
    assert (done.status, message in done.err) == (1, True), done.err


def test_rows_that_are_left_out_cannot_stop_the_run_and_lines_stay_right(smooth):
    content = "t,v,ok\n0,0,y\n1,broken,n\n2,2,y\n3,3,y\n"
    assert smooth(content, "--where", "ok == y").table.height == 3
    assert "Line 6, column 2" in smooth(content + "4,4x,y\n", "--where", "ok == y").err


def test_sweeps_split_a_charge_from_its_rest(run):
    table = run("smooth", CASES / "charge_then_rest.csv", "--sweeps", "--derivative", 1).table
    charge = table.filter(sweep=1)
    assert (charge.height, charge["volts"][-1], table["sweep"].max()) == (101, 4, 2)
    assert_allclose(charge["d1"], 1, atol=0.02)


def test_sweeps_are_numbered_within_each_group(smooth):
    x = np.r_[T, T[-2::-1]]
    frame = pl.DataFrame({"id": ["a", "b"] * 23, "x": x.repeat(2), "y": np.arange(46)})
    summary = smooth(frame.write_csv(), "--by", "id", "--sweeps", "--summary").table
    assert sorted(summary["id", "sweep", "n"].rows()) == [
        ("a", 1, 12),
        ("a", 2, 11),
        ("b", 1, 12),
        ("b", 2, 11),
    ]


@pytest.mark.parametrize("n", [50, 1000, 200_000])
@pytest.mark.parametrize("jitter", [0, 0.001, 0.02])
def test_jitter_is_no_turn(rng, n, jitter):
    ramp = np.linspace(0, 1, n)
    shapes = {
        1: np.minimum(ramp, 0.7),
        3: np.r_[ramp, ramp[::-1], ramp],
        4: np.tile(ramp, 4),
    }
    for count, x in shapes.items():
        noisy = x + jitter * rng.standard_normal(len(x))
        assert number_sweeps(noisy).max() == count
        assert number_sweeps(-np.round(noisy, 2)).max() == count


def test_a_fresh_start_and_missing_x():
    assert list(number_sweeps(np.array([0, 1, 2, 0, 1, np.nan, 2.0]))) == [1, 1, 1, 2, 2, 2, 2]
    assert list(number_sweeps(np.array([np.nan, 1]))) == [1, 1]
    assert number_sweeps(np.r_[0:10, 11, 10, 12:30.0]).max() == 1


def test_each_y_has_its_weights(run):
    command = "smooth", CASES / "two_weights.csv", "-x", "frame", "-y", "a", "--weights", "a_ok"
    done = run(*command, "-y", "b", "--weights", "b_ok")
    assert done.table["a_fit", "b_fit"].row(10) == pytest.approx((10, 20))
    assert "5 of 40 values" in done.err
    assert "names 2 columns, but -y names 1" in run(*command, "--weights", "b_ok").err


def test_no_repeated_option_is_dropped(smooth):
    done = smooth(LOG, "-x", "t", "-y", "v", "--df", 3, "--df", 4)
    assert (done.status, "--df was given twice" in done.err) == (2, True)


def test_flags_map_to_weights(smooth, xy):
    flags = np.arange(60) % 4
    names = np.array(["good", "fair", "snow", "cloud"])[flags]
    content = pl.DataFrame({"x": xy[0], "y": xy[1], "q": flags / 1, "name": names}).write_csv()
    expected = batten.smooth(*xy, weights=np.array([1, 0.5, 0, 0])[flags]).fitted
    for column, mapping in ("q", "0=1,1=.5,*=0"), ("name", "good=1, fair=.5,snow=0,cloud=0"):
        done = smooth(content, "-x", "x", "-y", "y", "--weights", column, "--weight-map", mapping)
        assert_array_equal(done.table["fit"], expected)
        assert "30 of 60 rows" in done.err
    options = "-x", "x", "-y", "y", "--weights", "q", "--weight-map"
    assert "Line 4, column 3 ('q'): '2.0' is not in" in smooth(content, *options, "0=1,1=1").err
    assert "but it has '0=-1'" in smooth(content, *options, "0=-1").err


@pytest.mark.parametrize("more", [[], ["--grid", 9]])
def test_predictions_are_for_readings_as_precise_as_the_rows(smooth, rng, more):
    x = np.linspace(0, 1, 300)
    frame = pl.DataFrame({"x": x, "y": x + rng.normal(0, 0.01, 300), "w": 1e4})
    table = smooth(frame.write_csv(), "--weights", "w", "--interval", "prediction", *more).table
    assert_allclose((table["upper"] - table["lower"]) / 2, 0.02, rtol=0.1)


def test_flags_are_compared_cell_by_cell_and_a_date_means_its_day(smooth):
    content = "t,v,q\n" + "".join(
        f"2024-01-0{d} 12:00,{d},{q}\n" for d, q in enumerate([0.0, 1.0, "E", 0, 0], 1)
    )
    options = "-x", "t", "-y", "v", "--where"
    assert smooth(content, *options, "q != 1").table["v"].to_list() == [1, 3, 4, 5]
    assert smooth(content, *options, "t <= 2024-01-02").table["v"].to_list() == [1, 2]
    assert "No row has q == Z" in smooth(content, *options, "q = 0", "--where", "q = Z").err
