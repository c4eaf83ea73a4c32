"""Fits that are saved, loaded, pickled, and asked through `batten apply`."""

import datetime as dt
import io
import json
import pickle
import pickletools
import random
import zipfile

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from conftest import ROOT
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from saved.examples import EXAMPLES, answers

import batten
from batten._fitting.selectors import ByCriterion
from batten.sklearn import PSplineRegressor, RidgeRegressor, SplineRegressor

SAVED = ROOT / "tests" / "saved"


@pytest.fixture
def again(tmp_path):
    def call(fit):
        fit.save(tmp_path / "kept.fit")
        return batten.load(tmp_path / "kept.fit")

    return call


@pytest.mark.parametrize("name", EXAMPLES)
@pytest.mark.parametrize("how", ["file", "pickle"])
def test_a_kept_fit_gives_the_same_answers_and_chooses_nothing(name, how, again, monkeypatch):
    fit = EXAMPLES[name]()
    expected = answers(fit)
    monkeypatch.delattr(ByCriterion, "choose")
    loaded = again(fit) if how == "file" else pickle.loads(pickle.dumps(fit))
    assert_equal(answers(loaded), expected)
    assert (repr(loaded), loaded.labels) == (repr(fit), fit.labels)
    assert loaded.failures == fit.failures


@pytest.mark.parametrize(
    "path", sorted(SAVED.glob("*/*.fit")), ids=lambda p: f"{p.parent.name}-{p.stem}"
)
def test_files_of_every_version_open(path):
    found = answers(batten.load(path))
    for name, values in json.loads(path.with_suffix(".json").read_text()).items():
        assert_allclose(found[name], np.array(values, float), rtol=1e-6, atol=1e-9, err_msg=name)


def test_a_pickle_of_every_version_opens():
    for path in sorted(SAVED.glob("*/model.joblib")):
        assert joblib.load(path).predict([[0.5]]) == pytest.approx(np.sin(3), abs=0.1)
    assert path


def test_the_present_version_has_its_files():
    from batten._storage.state import VERSION

    assert {path.stem for path in (SAVED / str(VERSION)).glob("*.fit")} == set(EXAMPLES)


@pytest.mark.parametrize("kind", [SplineRegressor, PSplineRegressor, RidgeRegressor])
def test_a_pickled_model_names_nothing_that_could_move(kind, xy):
    model = kind().fit(xy[0][:, None], xy[1])
    content = pickle.dumps(model)
    words = {word for _, word, _ in pickletools.genops(content) if isinstance(word, str)}
    assert {word for word in words if word.startswith("batten.")} == {"batten.sklearn"}
    assert_array_equal(pickle.loads(content).predict([[0.3]]), model.predict([[0.3]]))


@pytest.mark.parametrize(
    "labels",
    [
        [1, 2],
        [1.5, None],
        [True, False],
        [("a", 1), ("b", 2)],
        [dt.date(2024, 1, 1), dt.date(2024, 1, 2)],
        [dt.timedelta(1), dt.timedelta(2)],
        [b"\xff", b"a"],
        list(pd.date_range("2024-01-01", periods=2, tz="Europe/Paris")),
        list(pd.to_datetime([1, 2], unit="ns")),
        list(pd.to_timedelta([1, 2], unit="ns")),
        list(pd.period_range("2024-01", periods=2, freq="M")),
        list(pd.interval_range(0, 2)),
    ],
    ids=str,
)
def test_labels_and_indexes_keep_their_values(labels, xy, again):
    index = pd.MultiIndex.from_arrays(
        [pd.date_range("2024", periods=60, tz="Asia/Tokyo"), ["u"] * 60]
    )
    fit = batten.spline(*xy, by=pd.Series(labels * 30, index, name="key"))
    loaded = again(fit)
    assert loaded.labels == fit.labels
    assert loaded[labels[0]].df == fit[labels[0]].df
    pd.testing.assert_series_equal(loaded.fitted, fit.fitted, check_freq=False)


class Own:
    def score(self, summary):
        return summary.rss / summary.residual_df**3


def test_a_users_criterion_is_pickled_but_never_saved(xy, again):
    fit = batten.spline(*xy, criterion=Own())
    assert_array_equal(pickle.loads(pickle.dumps(fit)).selection.score, fit.selection.score)
    assert_array_equal(again(fit).interval(simultaneous=True), fit.interval(simultaneous=True))
    with pytest.raises(batten.InputError, match="was your own"):
        again(fit).selection.rivals  # noqa: B018


def test_a_save_is_whole_or_nothing(xy, tmp_path, monkeypatch):
    fit, path = batten.spline(*xy), tmp_path / "kept.fit"
    fit.save(path)
    before = path.read_bytes()

    def fill_the_disk(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np.lib.format, "write_array", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        fit.save(path)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


def test_numpy_alone_reads_the_file(xy, tmp_path):
    (fit := batten.spline(*xy)).save(tmp_path / "kept.fit")
    with np.load(tmp_path / "kept.fit", allow_pickle=False) as arrays:
        assert_array_equal(arrays["posterior.fitted"], fit.fitted)
        assert json.loads(arrays["fit.json"])["version"] == 1


def rewritten(path, change, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["fit.json"] = json.loads(members["fit.json"])
    change(members)
    members["fit.json"] = json.dumps(members["fit.json"])
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def replacing(name, content):
    return lambda path: rewritten(path, lambda members: members.update({f"{name}.npy": content}))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: b"x,y\n1,2\n", "is not a saved fit"),
        (lambda path: b"", "is not a saved fit"),
        (lambda path: pickle.dumps(batten.load(path)), "is not a saved fit"),
        (lambda path: (ROOT / "tests/cases/cover_sheet.xlsx").read_bytes(), "is not a saved fit"),
        (lambda path: path.read_bytes()[:-200], "is damaged"),
        (lambda path: rewritten(path, lambda m: m["fit.json"].update(version=99)), "Upgrade"),
        (lambda path: rewritten(path, lambda m: None, zipfile.ZIP_DEFLATED), "compressed"),
        (lambda path: rewritten(path, lambda m: m.pop("posterior.df.npy")), "is missing"),
        (replacing("posterior.df", npy(np.array([print]))), "wrong kind"),
        (
            replacing(
                "posterior.df",
                npy(np.ones(1)).replace(b"(1,), }" + b" " * 11, b"(999999999999,), }"),
            ),
            "damaged",
        ),
        (replacing("posterior.fitted", npy(np.ones(3))), "damaged"),
        (replacing("posterior.problem.rows.starts", npy(np.array([0, 10**9]))), "damaged"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_named(spoil, message, xy, tmp_path):
    batten.spline(*xy).save(path := tmp_path / "kept.fit")
    path.write_bytes(spoil(path))
    with pytest.raises(batten.InputError, match=f"kept.fit.*{message}"):
        batten.load(path)


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_damaged_file_is_refused_or_unchanged(name, tmp_path):
    (fit := EXAMPLES[name]()).save(path := tmp_path / "kept.fit")
    content, chance, refused = path.read_bytes(), random.Random(name), 0
    for _ in range(100):
        spoilt = bytearray(content)
        spoilt[chance.randrange(len(content))] ^= 1 << chance.randrange(8)
        path.write_bytes(spoilt)
        try:
            assert_array_equal(batten.load(path).fitted, fit.fitted)
        except batten.InputError:
            refused += 1
    assert refused > 60


def entries(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from entries(node[key])


@pytest.mark.parametrize("name", EXAMPLES)
def test_no_edit_of_the_description_gets_past_loading_as_a_crash(name, tmp_path):
    EXAMPLES[name]().save(path := tmp_path / "kept.fit")
    chance, refused = random.Random(name), 0

    def edit(members):
        node, key = chance.choice(list(entries(members["fit.json"])))
        node[key] = chance.choice([None, -1, 10**12, "posterior.df", [], {}, True, 0.5])

    for _ in range(60):
        (tmp_path / "edited.fit").write_bytes(rewritten(path, edit))
        try:
            assert np.size(batten.load(tmp_path / "edited.fit").fitted)
        except batten.InputError:
            refused += 1
    assert refused > 30


@pytest.fixture
def plants(tmp_path):
    table = pl.read_csv(ROOT / "examples" / "plants.csv", comment_prefix="#")
    table = table.with_columns(root=pl.col("height").sqrt(), bed=pl.int_range(pl.len()) % 2)
    table.with_columns(w=1 + pl.col("bed")).write_csv(tmp_path / "plants.csv")
    return tmp_path / "plants.csv"


@pytest.mark.parametrize(
    "model",
    [
        "-y height",
        "-y height -y root --pspline",
        "-y height --by plant --outliers --varying-noise",
        "-y height -y root --by bed --by plant --weights w --noise ar1",
    ],
)
@pytest.mark.parametrize(
    "question",
    ["--interval prediction", "--grid 4", "--summary", "--maximum 0", "--at 2026-05-01,2026-05-09"],
)
def test_apply_answers_as_smooth_did(run, plants, tmp_path, model, question):
    saved = tmp_path / "kept.fit"
    first = run("smooth", plants, "-x", "date", *model.split(), *question.split(), "--save", saved)
    assert first.table.height
    assert run("apply", saved, *question.split()).out == first.out


def test_a_fit_moves_between_python_and_the_command(run, plants, tmp_path, xy):
    run("smooth", plants, "-x", "date", "-y", "height", "--by", "plant", "--save", tmp_path / "a")
    assert batten.load(tmp_path / "a")["B"].n == pl.read_csv(plants).filter(plant="B").height
    x, y = xy
    for data in y, pd.DataFrame({"a": y, "b": -y}), np.stack([y, -y], 1)[:, None]:
        (fit := batten.spline(x, data)).save(tmp_path / "b")
        table = run("apply", tmp_path / "b", "--at", "0.25", "--at", "0.5").table
        values = table.select(pl.col("^.*fit$")).to_numpy().T.ravel()
        assert_array_equal(values, np.reshape(fit([0.25, 0.5]), (2, -1)).T.ravel())
        assert run("apply", tmp_path / "b").table.height % 60 == 0


def test_at_reads_a_files_column(run, xy, tmp_path):
    (fit := batten.spline(*xy)).save(saved := tmp_path / "kept.fit")
    new = tmp_path / "new.csv"
    for content, column in ("x,z\n.1,9\n.7,9\n", ""), ("a,b\n9,.1\n9,.7\n", ":b"), (".1\n.7\n", ""):
        new.write_text(content)
        assert_array_equal(
            run("apply", saved, "--at", f"{new}{column}").table["fit"], fit([0.1, 0.7])
        )
    assert "is the input" in run("apply", saved, "--at", new, "-o", new).err
    assert "is the input" in run("apply", saved, "-o", saved).err
    assert "a file that exists" in run("apply", saved, "--at", "absent.csv").err
    assert "is not a saved fit" in run("apply", new).err


def test_a_saved_ridge_predicts_new_rows(run, tmp_path, rng):
    frame = pl.DataFrame(rng.random((30, 3)) * [1, 100, 1], list("abc"))
    frame.write_csv(tmp_path / "in.csv")
    frame["b", "a"].write_csv(tmp_path / "new.csv")
    command = "ridge", tmp_path / "in.csv", "-y", "c", "--standardise", "--df", 2
    first = run(*command, "--save", saved := tmp_path / "kept.fit")
    assert run("apply", saved).out == first.out
    predicted = run("apply", saved, "--at", tmp_path / "new.csv").table["fit"]
    assert_allclose(predicted, run(*command, "--fitted").table["fit"])
    assert "is for a curve" in run("apply", saved, "--maximum", 0).err


def test_a_pickle_keeps_any_index_as_it_is(xy):
    index = pd.CategoricalIndex(list("abc") * 20, ordered=True)
    fit = batten.spline(xy[0], pd.DataFrame({"y": xy[1]}, index))
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(fit)).fitted, fit.fitted)


def test_apply_reads_times_in_the_zone_of_the_data(run, xy, tmp_path):
    times = pd.date_range("2024-07-01", periods=60, freq="h", tz="Europe/Paris")
    source, saved = tmp_path / "a.parquet", tmp_path / "a.fit"
    pd.DataFrame({"t": times, "y": xy[1]}).to_parquet(source)
    question = "--at", "2024-07-02 12:00"
    first = run("smooth", source, "--save", saved, *question)
    assert "12:00:00+02:00" in first.out
    assert run("apply", saved, *question).out == first.out


def test_at_is_exact_or_refused_for_huge_integers(run, xy, tmp_path):
    source, start = tmp_path / "a.parquet", 2**63 + 1
    pd.DataFrame({"t": np.arange(60, dtype=np.uint64) + np.uint64(start), "y": xy[1]}).to_parquet(
        source
    )
    row = run("smooth", source).out.splitlines()[8].split(",")
    assert row[2][:9] in run("smooth", source, "--at", start + 7).out
    assert "whole numbers" in run("smooth", source, "--at", f"{start},{start}.5").err


def test_at_refuses_times_of_another_kind(run, tmp_path):
    for name, times in ("days", "2024-01-0{}"), ("clock", "0{}:00:00"):
        rows = (f"{times.format(i)},{i * i}" for i in range(1, 9))
        (tmp_path / f"{name}.csv").write_text("\n".join(["t,y", *rows]))
    days, clock = tmp_path / "days.csv", tmp_path / "clock.csv"
    assert "must hold dates" in run("smooth", days, "--at", days, "--at", clock).err


def test_a_failed_save_names_the_file(xy, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"a\.fit"):
        batten.spline(*xy).save(tmp_path / "missing" / "a.fit")


def test_a_saved_fit_is_no_table(run, xy, tmp_path):
    batten.spline(*xy).save(tmp_path / "a.fit")
    assert "Use batten apply" in run("smooth", tmp_path / "a.fit").err
