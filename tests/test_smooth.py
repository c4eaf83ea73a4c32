"""`smooth`: what it finds, what it must not erase, and that `spline` gives the same fit again."""

import pickle
import shutil
import subprocess
import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from conftest import CASES, need
from dense import ar1_noise, gap, rms
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter
from sklearn.base import clone

import batten
from batten.sklearn import SmoothRegressor

N = 300
X = np.arange(float(N))
WAVE = np.sin(X / 40)
PEAK = 4 * np.exp(-(((X - 200) / 4) ** 2))
SEASON = np.sin(np.pi * X / 6) + 0.4 * np.cos(np.pi * X / 3)


def kinds(seed=0):
    """The truth and a sample, for each thing that it can find."""
    rng = np.random.default_rng(seed)
    noise = 0.1 * rng.standard_normal((6, N))
    return {
        "plain": (WAVE, noise[0]),
        "adaptive": (WAVE + PEAK, noise[1]),
        "noise": (WAVE, 0.2 * ar1_noise(rng, 0.7, (N,))),
        "varying_noise": (WAVE, noise[3] * 20 ** (X / N - 0.5)),
        "outliers": (WAVE, noise[4] + 3 * (X % 70 == 33) * np.cos(X)),
        "season": (WAVE + SEASON, noise[5]),
    }


MIXED = pd.DataFrame({name: truth + noise for name, (truth, noise) in kinds().items()})


def departures(model):
    return {
        name
        for name, own in model.items()
        if name != "order" and own not in (False, None, "independent", "gaussian")
    }


def case(name):
    return pd.read_csv(CASES / f"{name}.csv", comment="#")


@pytest.mark.parametrize("name", MIXED)
def test_each_departure_is_found_alone_and_pays(name):
    found, errors = [], []
    for seed in range(10):
        truth, noise = kinds(seed)[name]
        fit = batten.smooth(X, truth + noise)
        found.append(departures(fit.model) == {name} - {"plain"})
        errors.append([rms(own.fitted - truth) for own in (fit, batten.spline(X, truth + noise))])
    assert np.mean(found) >= 0.7
    ours, plain = np.mean(errors, 0)
    assert ours < plain * (1.0 if name in {"plain", "varying_noise"} else 0.75)


@pytest.mark.parametrize("name", MIXED)
def test_the_model_gives_the_same_fit_and_is_put_in_words(name):
    fit = batten.smooth(X, MIXED[name])
    again = batten.spline(X, MIXED[name], **fit.model)
    assert gap(again.fitted, fit.fitted) < 1e-12
    assert gap(again.interval(), fit.interval()) < 1e-12
    assert name == "plain" or any(f"pass {name}=" in own for own in fit.findings)
    assert all(own in repr(fit) for own in fit.findings)


@pytest.mark.parametrize(
    "options",
    [
        {"weights": 1 + X / N},
        {"criterion": "reml"},
        {"df": 12.0},
        {"cutoff_period": 50.0},
        {"lam": 3.0},
        {"period": 251.3},
        {"phi": 0.3},
        {"derivative": 3},
        {"covariates": {"kind": np.array(["a", "b"])[np.arange(N) % 7 % 2]}, "jumps": 100.5},
        {"subject": np.arange(N) % 7},
    ],
    ids=lambda own: next(iter(own)),
)
def test_the_model_keeps_the_other_options(options):
    fit = batten.smooth(X, MIXED["outliers"], **options)
    assert gap(batten.spline(X, MIXED["outliers"], **fit.model).fitted, fit.fitted) < 1e-12
    assert fit.outliers.any()


@pytest.mark.parametrize(
    ("name", "off"),
    [
        ("adaptive", False),
        ("noise", "independent"),
        ("varying_noise", False),
        ("outliers", False),
        ("season", None),
    ],
)
def test_any_choice_can_be_fixed(name, off):
    assert name not in departures(batten.smooth(X, MIXED[name], **{name: off}).model)
    on = {"noise": "ar1", "season": 12}.get(name, True)
    assert batten.smooth(X, MIXED["plain"], order=4, **{name: on}).model[name] == on


@pytest.mark.parametrize("name", MIXED)
def test_units_and_row_order_do_not_matter(name, rng):
    y, shuffle = MIXED[name].to_numpy(), rng.permutation(N)
    fit, other = batten.smooth(X, y), batten.smooth(7e-4 * X[shuffle] - 3, 1e70 * (y[shuffle] + 5))
    assert departures(other.model) == departures(fit.model)
    assert gap(other.fitted / 1e70 - 5, fit.fitted[shuffle]) < 1e-5


@pytest.fixture(scope="module", params=["wide", "long", "blocks"])
def many(request):
    if request.param == "long":
        table = MIXED.assign(x=X).melt("x").drop(index=5)
        return batten.smooth("x", "value", by="variable", data=table)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            "batten._choice.all_series._BLOCK_ROWS", 2 * N if request.param == "blocks" else 10**6
        )
        return batten.smooth(X, MIXED)


def test_each_of_many_series_gets_the_fit_that_it_would_alone(many):
    points = np.array([3.0, 199.5])
    questions = [
        lambda fit: fit(points, 1),
        lambda fit: fit.se(points),
        lambda fit: fit.interval(points, simultaneous=True)[0],
        lambda fit: fit.interval(points, prediction=True)[1],
        lambda fit: fit.trend(points),
        lambda fit: fit.local_period(points),
        lambda fit: fit.integral(3.0, 90.0),
        lambda fit: fit.maximum().upper,
        *(
            lambda fit, name=name: getattr(fit, name)
            for name in ("df", "lam", "sigma", "phi", "order")
        ),
    ]
    answers = [ask(many) for ask in questions]
    for name in MIXED:
        alone = batten.smooth(many[name].x, many[name].y)
        assert many.model[name] == alone.model
        assert many.season[name] == alone.season
        for own in "fitted", "leverage", "outliers", "standardised_residuals":
            np.testing.assert_allclose(getattr(many[name], own), getattr(alone, own), atol=1e-6)
        for ask, answer in zip(questions, answers, strict=True):
            np.testing.assert_allclose(answer[name], ask(alone), rtol=1e-5, atol=1e-7)
    assert many.seasonal(points)["plain"].tolist() == [0, 0]
    assert np.asarray(many.outliers).sum() == many["outliers"].outliers.sum() > 0
    assert "1 of 6 series have a season" in repr(many)


def test_series_with_other_periods_lengths_and_spikes_are_fitted_as_if_alone(rng, tmp_path):
    periods, x = [7, 12, 12, 17.3, 24, 31], np.arange(300.0)
    y = np.sin(2 * np.pi * x[:, None] / periods) ** 3 + rng.normal(0, 0.1, (300, 6))
    y[rng.random(y.shape) < [0, 0.1, 0.3, 0, 0.2, 0]] = np.nan
    y[[40, 150, 260], 1::2], y[200:, 0] = 5, np.nan
    batten.smooth(x, y).save(tmp_path / "fit")
    fit = batten.load(tmp_path / "fit")
    assert list(fit.season) == pytest.approx(periods, abs=0.02)
    for s in range(6):
        alone = batten.smooth(x, y[:, s])
        assert fit[s].model == alone.model
        assert gap(fit.fitted[:, s], alone.fitted) < 1e-7
        assert gap(fit.se()[:, s], alone.se()) < 1e-7


@pytest.mark.parametrize("name", MIXED.columns)
@pytest.mark.parametrize(
    ("again", "shift"), [(np.r_[:N], 0), (np.r_[90:150], 0), (np.r_[:60], 1e-3)]
)
def test_rows_that_come_twice_count_once(name, again, shift):
    x, y = np.r_[X, X[again] + shift], MIXED[name].to_numpy()[np.r_[:N, again]]
    fit, clean = batten.smooth(x, y), batten.smooth(X, y[:N])
    assert {name: fit.model[name] for name in clean.model} == clean.model
    assert fit.n == clean.n
    assert gap(fit.interval(X), clean.interval(X)) < 1e-6
    assert "only repeat others" in repr(fit)
    for model in [fit.model] + [clean.model] * (name != "plain"):
        assert gap(batten.spline(x, y, **model).fitted, fit.fitted) < 1e-9
    if not shift:
        assert fit.outliers.tolist() == clean.outliers[np.r_[:N, again]].tolist()


@pytest.mark.parametrize("options", [{}, {"noise": "ar1"}, {"adaptive": True}], ids=str)
def test_the_bends_that_evidence_charges_for_are_the_curves_own(options):
    fit = batten.spline(X, MIXED["adaptive"].to_numpy(), order=4, **options)
    smoother = fit._posterior.problem.smoother
    found = smoother.mean_square_bends(fit._posterior.log_lam)[0] * smoother.knots.units["y"] ** 2
    expected = [np.mean((fit(X, k) * np.ptp(X) ** k) ** 2) for k in (2, 3)]
    assert found == pytest.approx(expected, rel=1e-7)


def test_replicates_that_agree_by_chance_all_count(rng):
    x = np.arange(20.0).repeat(5)
    assert batten.smooth(x, x > 9.5, family="binomial").n == 100
    assert batten.smooth(x, rng.poisson(2, 100)).n == 100
    assert batten.smooth(x, x % 2, family="binomial").n == 100
    assert batten.smooth(x, x + (np.arange(100) % 5 == 0)).n == 100
    assert batten.smooth(x[:30], np.sqrt(x[:30])).n == 30
    dose = np.logspace(-3, 3, 60)
    assert batten.smooth(dose, np.round(100 * dose / (dose + 10))).n == 60
    assert batten.smooth(x, x // 1, trials=np.tile(20 + np.arange(5), 20)).n == 100


@pytest.mark.parametrize(
    "neutral", [{"noise": "independent"}, {"family": "gaussian"}, {"jumps": []}, {"season": []}]
)
def test_the_plain_spline_keeps_its_repeats_however_it_is_named(neutral):
    rows = np.r_[:N, :30]
    assert batten.spline(X[rows], MIXED["plain"].to_numpy()[rows], **neutral).n == N + 30


@pytest.mark.parametrize("name", ["season", "noise"])
@pytest.mark.parametrize("stray", [10.0 * N, -2000.0 * N])
def test_a_mistyped_x_changes_little_about_the_rest(name, stray):
    y = MIXED[name].to_numpy()
    fit, clean = batten.smooth(np.r_[X[:-1], stray], y), batten.smooth(X[:-1], y[:-1])
    assert (fit.season, fit.model["noise"]) == (clean.season, clean.model["noise"])
    assert rms((fit(X[:-1]) - clean.fitted) / clean.se()) < 1


def test_different_models_are_saved_together(many, tmp_path):
    many.save(tmp_path / "fit")
    for other in batten.load(tmp_path / "fit"), pickle.loads(pickle.dumps(many)):
        assert (repr(other), other.model) == (repr(many), many.model)
        assert gap(np.asarray(other.se()), np.asarray(many.se())) < 1e-9


def test_a_series_that_fails_is_alone_in_that():
    with pytest.warns(batten.SeriesWarning, match="nothing to fit"):
        fit = batten.smooth(X, MIXED.assign(empty=np.nan))
    assert list(fit.failures) == ["empty"]
    assert fit(5.0).isna().tolist() == [False] * 6 + [True]


def test_shared_smoothness_takes_one_model():
    fit = batten.smooth(X, MIXED[["plain", "noise", "outliers"]], shared=True)
    assert np.ptp(fit.lam) == 0


@pytest.mark.parametrize(
    "signal",
    {
        "a step": 2.0 * (X > 120),
        "a peak of three rows": np.interp(X, [148, 150, 152], [0, 4, 0]),
        "a plateau of three rows": 3.0 * (np.abs(X - 150) < 2),
        "a sine of five rows": np.sin(2 * np.pi * X / 5.3),
        "a sine of ten rows": np.sin(2 * np.pi * X / 10),
        "a chirp": np.sin(X**2 / 900),
        "a spectrum": (
            2 / (1 + ((X[:, None] - 300 * np.random.default_rng(1).random(15)) / 1.5) ** 2)
        ).sum(1),
    }.items(),
    ids=lambda own: own[0],
)
def test_signal_is_never_erased(signal, rng):
    truth = signal[1] + WAVE
    fit = batten.smooth(X, truth[:, None] + 0.1 * rng.standard_normal((N, 10)))
    errors = fit.fitted - truth[:, None]
    assert rms(errors) < 0.085
    assert np.abs(errors).max() < 0.6


def test_slow_noise_does_not_swallow_a_curve_with_sharp_onsets(rng):
    x = np.arange(500.0)
    since = np.maximum(x[:, None] - [50, 275], 0)
    truth = 4 * (np.exp(-since / 80) - np.exp(-since / 6)).sum(1)
    for _ in range(5):
        assert (
            rms(batten.smooth(x, truth + 0.3 * ar1_noise(rng, 0.6, x.shape)).fitted - truth) < 0.2
        )


@pytest.mark.parametrize("phi", [0.0, 0.6, 0.95])
def test_a_season_is_seldom_found_where_there_is_none(rng, phi):
    truths = np.c_[WAVE, WAVE + PEAK, 0 * X, np.exp(X / 100)].repeat(25, 1)
    fit = batten.smooth(X, truths + 0.2 * ar1_noise(rng, phi, (N, 100)))
    assert sum(own is not None for own in fit.season) <= 1


def test_a_baseline_of_exact_zeros_does_not_hide_the_noise_of_the_rest(rng):
    truth = np.maximum(X - 150, 0)[:, None] / 75
    y = truth + 0.3 * (truth > 0) * rng.standard_normal((N, 20))
    fit = batten.smooth(X, y)
    assert rms(fit.fitted - truth) < 1.3 * rms(batten.spline(X, y).fitted - truth)
    assert np.median(fit.noise(250.0)) == pytest.approx(0.3, rel=0.2)


@pytest.mark.parametrize(
    "truth",
    {
        "solar": 800 * np.maximum(np.sin(np.pi * X / 12) - 0.3, 0),
        "shutdown": 50.0 * (np.abs(X - 115) > 15),
        "switched": 50.0 * (X // 23 % 3 > 0),
        "stopped": 20.0 * (X < 200),
        "weekends": 100.0 * (X % 7 < 5),
    }.items(),
    ids=lambda own: own[0],
)
def test_exact_zeros_are_real_and_so_are_the_readings_beside_them(rng, truth):
    truth = truth[1][:, None]
    fit = batten.smooth(X, truth * (1 + 0.03 * rng.standard_normal((N, 5))))
    assert not fit.outliers.any()
    assert rms(fit.fitted - truth) < 0.03 * rms(truth)


def test_wet_days_are_no_spikes(rng):
    rain = (rng.random((N, 20)) < 0.3) * rng.exponential(5, (N, 20))
    np.testing.assert_allclose(batten.smooth(X, rain).fitted.mean(0), rain.mean(0), rtol=0.2)


@pytest.mark.parametrize("width", [3, 5, 20])
def test_a_clean_pulse_is_not_taken_for_rounding(width):
    y = 5.0 * np.isin(X, 150 + np.arange(width))
    assert batten.smooth(X, y)(150.0 + width // 2) == pytest.approx(5, rel=0.25)


@pytest.mark.parametrize("noise", [0, 0.1])
def test_the_order_of_tied_rows_does_not_matter(rng, noise):
    x, y = X // 2, (X > 150) + noise * rng.standard_normal(N)
    y[noise * (X % 29 == 0) > 0] = -999
    fit = batten.smooth(x, y)
    for shuffle in rng.permuted(np.tile(np.arange(N), (4, 1)), axis=1):
        assert gap(batten.smooth(x[shuffle], y[shuffle])(x), fit(x)) < 1e-6


def test_periods_are_found_and_rounded(rng):
    noise, days = 0.2 * rng.standard_normal(2000), np.arange(2000) / 24
    dates = np.datetime64("2024-01-01") + np.arange(2000).astype("m8[h]")
    assert batten.smooth(
        dates, np.exp(np.cos(2 * np.pi * days)) + (days % 7 > 5) + noise
    ).season in [(1, 7), 7]
    assert batten.smooth(X, np.sin(X / 2.1) + noise[:N]).season == pytest.approx(
        4.2 * np.pi, rel=1e-3
    )
    assert batten.smooth(2000 + X / 12, SEASON + noise[:N]).season == 1


@pytest.mark.parametrize("n", [2, 3, 4, 7, 10, 13, 21, 31])
@pytest.mark.parametrize(
    "kind", ["noise", "constant", "line", "ties", "two values", "huge", "one far"]
)
def test_whatever_spline_accepts_gives_a_finite_fit(rng, n, kind):
    x, y = np.arange(float(n)), rng.standard_normal(n)
    x = np.r_[-1, x[1:] // 3] if kind == "ties" else np.r_[x[:-1], 1e9] if kind == "one far" else x
    y = {"constant": 0 * x, "line": 2 * x, "two values": 1.0 * (y > 0), "huge": 1e190 * y}.get(
        kind, y
    )
    fit = batten.smooth(x, y)
    assert np.isfinite([fit.fitted, fit(x + 0.1, 1)]).all()
    assert repr(fit)


@pytest.mark.parametrize(
    ("x", "y", "slope"),
    [
        (*case("rounded_sensor").to_numpy().T, 0.3),
        (np.arange(2000.0), np.round(20 + np.arange(2000) / 1000, 1), 1e-3),
        (
            np.arange(2000.0),
            (np.arange(1000) / 500 + np.random.default_rng(0).normal(0, 0.1, 1000)).repeat(2),
            1e-3,
        ),
    ],
    ids=["sensor", "ramp", "held"],
)
def test_rounded_and_held_readings_give_their_slope(x, y, slope):
    assert np.abs(batten.smooth(x, y)(x, 1) / slope - 1).max() < 0.2


def test_codes_for_missing_values_are_set_aside_and_named():
    fit = batten.smooth("month", "level", data=case("missing_code"))
    assert fit(3.0) == pytest.approx(323.3, abs=0.15)
    assert "3 rows stand far out from the rest, and took no part: at month = 3, 7, 30." in repr(fit)


@pytest.mark.parametrize("rows", [[0], [150], [299], range(100, 140)])
def test_a_lone_row_or_a_run_of_codes_far_from_the_rest(rows):
    y = MIXED["plain"].to_numpy() + 20
    y[rows] = -999 if len(rows) > 1 else 0
    assert np.flatnonzero(batten.smooth(X, y).outliers).tolist() == list(rows)


def test_a_growth_rate_on_a_log_scale(run):
    found = run("smooth", CASES / "log_growth.csv", "-x", "hours", "-y", "log_od", "--maximum", 1)
    assert found.table["d1"][0] == pytest.approx(0.6, abs=0.06)


def test_a_titration_keeps_its_readings():
    assert np.abs(batten.smooth("mL", "pH", data=case("titration")).residuals).max() < 0.1


def test_montreal_has_one_summer_and_one_winter(data):
    assert (
        len(batten.smooth("day", "Montreal", data=pd.read_csv(data / "weather.csv")).extrema()) <= 3
    )


@pytest.mark.parametrize(
    ("name", "season", "most_df"),
    [
        ("UKgas", 1, 15),
        ("co2", 1, 25),
        ("nottem", 1, 5),
        ("AirPassengers", 1, 20),
        ("LakeHuron", None, 6),
        ("Nile", None, 6),
    ],
)
def test_rs_series(name, season, most_df):
    need(shutil.which("Rscript"), "R is not installed")
    code = f"cat(rbind(time({name}), {name}))"
    printed = subprocess.run(
        ["Rscript", "-e", f"options(digits=12); {code}"], capture_output=True, check=True
    )
    fit = batten.smooth(*np.array(printed.stdout.split(), float).reshape(-1, 2).T)
    assert fit.season == season
    assert fit.trend.df < most_df


def test_a_derivative_that_the_order_would_spoil_is_refused():
    y = MIXED["adaptive"] + 5 * (X > 50)
    fit = batten.smooth(X, y)
    for ask in lambda: fit(X, derivative=2), lambda: fit.se(X, 2), lambda: fit.trend.maximum(2):
        with pytest.raises(batten.InputError, match="Fit again with derivative=2"):
            ask()
    assert np.isfinite(batten.smooth(X, y, derivative=2).se(X, 2)).all()
    assert np.isfinite(batten.smooth(X, y, order=2)(X, 2)).all()


def test_sweeps_that_differ_get_a_remark(run):
    done = run("smooth", CASES / "charge_then_rest.csv", "--maximum", 1)
    assert "volts turns back after row 101" in done.err
    assert "--sweeps" in done.err
    assert "--where" in done.err


def test_pooled_subjects_get_a_remark_and_mere_replicates_do_not(data, rng):
    growth = pd.read_csv(data / "growth.csv")
    assert "pass subject" in batten.smooth("age", "height", data=growth, by="sex").remarks[0]
    assert not batten.smooth("age", "height", data=growth, by="sex", subject="child").remarks
    assert not batten.smooth(np.tile(X, 3), np.tile(WAVE, 3) + rng.standard_normal(3 * N)).remarks


@pytest.mark.parametrize("kind", ["filtered", "upsampled"])
def test_noise_that_was_already_smoothed_gets_both_readings(rng, kind):
    x, noise = np.arange(2000.0), rng.standard_normal(2000)
    noise = (
        gaussian_filter1d(noise, 4)
        if kind == "filtered"
        else np.interp(x, x[::10], noise[::10]) / 4
    )
    (remark,) = batten.smooth(x, np.sin(x / 300) + noise).remarks
    cutoff = float(remark.rpartition("cutoff_period=")[2].rstrip("."))
    assert (
        rms(
            batten.smooth(x, np.sin(x / 300) + noise, cutoff_period=cutoff).fitted - np.sin(x / 300)
        )
        < 0.1
    )


@pytest.mark.parametrize("name", MIXED)
def test_spline_says_when_its_residuals_call_for_smooth(name):
    remarks = [batten.spline(X, sum(kinds(seed)[name])).remarks for seed in range(10)]
    share = np.mean([any("batten.smooth" in own for own in each) for each in remarks])
    assert share == 0 if name == "plain" else share >= 0.8


def test_the_command_chooses_unless_told_not_to(smooth):
    table = MIXED[["outliers"]].assign(x=X).to_csv(index=False)
    chosen, plain, fixed = (
        smooth(table, "-x", "x", *own)
        for own in ([], ["--plain"], ["--no-outliers", "--season", "none"])
    )
    assert chosen.table.columns == plain.table.columns == ["x", "outliers", "fit", "se"]
    assert gap(chosen.table["fit"], batten.smooth(X, MIXED["outliers"]).fitted) < 1e-12
    assert gap(plain.table["fit"], batten.spline(X, MIXED["outliers"]).fitted) < 1e-12
    assert "pass --no-outliers" in chosen.err
    assert "Drop --plain" in plain.err
    assert "stand far out" not in fixed.err
    assert "smoothness given" in (given := smooth(table, "-x", "x", "--df", 9)).err
    assert gap(given.table["fit"], batten.spline(X, MIXED["outliers"], df=9).fitted) < 1e-12


@pytest.mark.parametrize(
    "options",
    ["--summary", "--derivative 1 --interval simultaneous", "--trend --grid 9", "--extrema 0"],
)
def test_the_commands_columns_do_not_depend_on_what_it_finds(smooth, run, tmp_path, options):
    table, saved = MIXED.assign(x=X).to_csv(index=False), tmp_path / "saved"
    asked = "-x", "x", "-y", "1-6", *options.split()
    chosen = smooth(table, *asked, "--save", saved).table
    assert chosen.columns == smooth(table, *asked, "--plain").table.columns
    assert run("apply", saved, *options.split()).table.shape == chosen.shape


def test_xarray_chooses_for_each_series_unless_told_not_to():
    array = xr.DataArray(MIXED.to_numpy(), {"x": X}, ("x", "pixel"))
    with warnings.catch_warnings(action="error"):
        chosen = batten.xarray.smooth(array.chunk(pixel=4), "x", derivative=1, se=True).compute()
    plain = batten.xarray.smooth(array, "x", derivative=1, se=True, model="spline")
    assert list(chosen) == list(plain)
    assert gap(chosen.d1_se, batten.smooth(X, MIXED.to_numpy()).se(None, 1)) < 1e-6
    assert gap(plain.fit, batten.spline(X, MIXED.to_numpy()).fitted) < 1e-12


def test_scikit_learn_has_an_estimator():
    model = clone(SmoothRegressor(outliers=False)).fit(X[:, None], MIXED["season"])
    assert model.fit_.season == 12
    assert gap(model.predict(X[:, None]), model.fit_.fitted) < 1e-12


@pytest.mark.parametrize("seed", range(4))
def test_a_seasons_drift_does_not_take_correlated_noise(seed):
    year = 1975 + np.arange(600) / 12
    weather = 0.25 * ar1_noise(np.random.default_rng(seed), 0.6, (600,))
    fit = batten.smooth(year, 0.02 * year + 6 * np.cos(2 * np.pi * year) + weather)
    assert (fit.season, fit.model["noise"]) == (1, "ar1")
    assert fit.phi == pytest.approx(0.6, abs=0.15)


def test_three_cycles_of_a_sine_get_no_false_ripple(rng):
    t = np.arange(300) / 100
    wave = np.sin(2 * np.pi * t)[:, None]
    fit = batten.smooth(t, wave + rng.normal(0, 0.005, (300, 40)), derivative=2)
    errors = fit(t, derivative=2) / (2 * np.pi) ** 2 + wave
    assert np.sqrt(np.mean(errors**2, 0)).max() < 0.1


def test_a_rise_within_the_first_gap_is_no_spike():
    """Subject 9 of R's Theoph (Boeckmann, Sheiner and Beal 1994)."""
    hours = [0, 0.3, 0.63, 1.05, 2.02, 3.53, 5.02, 7.17, 8.8, 11.6, 24.43]
    level = [0, 7.37, 9.03, 7.14, 6.33, 5.66, 5.67, 4.24, 4.11, 3.16, 1.12]
    fit = batten.smooth(hours, level)
    assert not fit.outliers.any()
    assert np.abs(fit.residuals).max() < 1


def daily_cases(rng):
    days = np.arange(210)
    truth = 300 + 3000 / np.cosh((days - 100) / 20)
    weekday = np.resize([1.3, 1.2, 1.2, 1.1, 1.1, 0.6, 0.5], 210)
    cases = rng.poisson(truth * weekday * rng.lognormal(0, 0.08, 210)).astype(float)
    return np.datetime64("2020-03-02") + days, cases, truth


def test_a_correction_or_a_day_with_no_report_does_not_stop_a_fit_of_counts(rng):
    dates, cases, truth = daily_cases(rng)
    cases[[60, 130]] = -148, 0
    fit = batten.smooth(dates, cases)
    assert fit.family != "gaussian"
    assert fit.season == 7
    assert fit.outliers[[60, 130]].all()
    np.testing.assert_allclose(fit.trend(dates), truth, rtol=0.15)
    np.testing.assert_allclose(batten.spline(dates, cases, **fit.model).fitted, fit.fitted)


def test_weekends_that_stop_being_reported_leave_the_trend_in_place(rng):
    dates, cases, truth = daily_cases(rng)
    weeks = cases[70:].reshape(-1, 7)
    weeks[:, 0], weeks[:, 5:] = weeks[:, 0] + weeks[:, 5:].sum(1), 0
    assert batten.smooth(dates, cases).trend(dates).mean() == pytest.approx(truth.mean(), rel=0.2)
    assert "no report" in " ".join(batten.spline(dates, cases, family="poisson").remarks)


@pytest.mark.parametrize("silent_days", [(5, 6), (0, 2, 3, 5, 6), (0, 1, 2, 4, 5, 6)])
def test_late_reports_keep_each_wave_and_the_total(silent_days, rng):
    day = np.arange(500.0)
    waves = [(8000, 40, 18), (20_000, 240, 45), (35_000, 400, 22)]
    truth = 300 + sum(size * np.exp(-(((day - at) / width) ** 2)) for size, at, width in waves)
    cases = rng.poisson(truth * rng.gamma(30, 1 / 30, 500))
    for i in np.flatnonzero((day[:-1] > 150) & np.isin(day[:-1] % 7, silent_days)):
        cases[i + 1], cases[i] = cases[i + 1] + cases[i], 0
    cases[100] = -70
    fit = batten.smooth(day, cases)
    assert np.flatnonzero(fit.outliers).tolist() == [100]
    assert fit(day).sum() == pytest.approx(cases.sum(), rel=0.01)
    assert np.std(fit(day) - truth) < 0.3 * truth.std()
    np.testing.assert_allclose(batten.spline(day, cases, **fit.model).fitted, fit.fitted)
    both = batten.smooth(day, np.column_stack([rng.poisson(truth), cases]))
    np.testing.assert_allclose(both.fitted[:, 1], fit.fitted)


def test_days_off_and_dropouts_are_not_taken_for_late_reports(rng):
    day = np.arange(350.0)
    visitors = rng.poisson((400 + day / 3) * np.array([1, 1, 1, 1.1, 1.3, 1.6, 0] * 50))
    assert batten.smooth(day, visitors)([13.0, 12.0]) == pytest.approx([0, 646], abs=60)
    level = 500 + 300 * (day > 200)
    readings = np.rint(rng.normal(level, 20)) * (rng.random(350) > 0.06)
    assert np.abs(batten.smooth(day, readings)(day) - level)[np.abs(day - 200) > 3].max() < 30


def test_showers_are_not_lost_to_the_dry_days_between_them(rng):
    day = np.arange(800.0)
    size = 0.05 + np.sin(day / 70) ** 4
    rain = rng.gamma(2, size) * (rng.random(800) < 0.3) * (day > 50)
    fitted = batten.smooth(day, rain)(day)
    assert fitted.sum() == pytest.approx(rain.sum(), rel=0.15)
    assert np.std(fitted - 0.6 * size * (day > 50)) < 0.15


@pytest.mark.parametrize(("phi", "size"), [(0.0, 3), (0.5, 5)])
def test_a_modest_step_survives(phi, size, rng):
    x = np.arange(300.0)
    noise = lfilter([np.sqrt(1 - phi**2)], [1, -phi], rng.standard_normal((100, 300))).T
    y = np.sin(x / 75)[:, None] + noise
    before, after = batten.smooth(x, y + size * (x > 120)[:, None])([118.0, 123.0])
    assert np.mean(after - before > size / 2) > 0.85
    assert np.mean(np.abs(np.diff(batten.smooth(x, y).fitted, axis=0)).max(0) > 0.2) < 0.1


def test_x_that_only_jitters_gets_no_remark_about_sweeps(rng):
    charge = np.linspace(0, 1, 2000)
    voltage = np.round(3.6 + 2 * (charge - 0.5) ** 3 + rng.normal(0, 2e-4, 2000), 3)
    assert "turns back" not in " ".join(batten.spline(voltage, charge).remarks)


def test_a_year_shows_through_slow_noise(rng):
    year = 2000 + np.arange(200) / 23
    noise = lfilter([1], [1, -0.9], rng.normal(0, 0.025, (20, 200))).T
    fit = batten.smooth(year, 0.08 * np.sin(2 * np.pi * year)[:, None] + noise)
    assert sum(model["season"] == 1 for model in fit.model.values()) >= 15
