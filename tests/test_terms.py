"""Seasons, covariates, jumps and kinks, against dense algebra and on data that they are for."""

import pickle
import tracemalloc

import dense
import numpy as np
import pandas as pd
import polars as pl
import pytest
from dense import ar1_noise, gap, rms
from scipy.integrate import quad

import batten
from batten._fitting.evidence import evidence

MONTHS = np.arange(240.0)


def cycle(x, period=12):
    phase = 2 * np.pi * x / period
    return np.sin(phase) + 0.4 * np.cos(2 * phase)


def covers(band, truth):
    return np.mean((band[0] <= truth) & (truth <= band[1]))


class Reference:
    """Universal kriging, with the variances that a fit has learnt."""

    def __init__(self, fit, x, y, weights, covariates):
        self.fit, self.x, problem = fit, x, fit._posterior.problem
        self.usual, self.terms = np.median(weights), problem.terms
        noise = np.diag(1 / weights)
        if fit.phi:
            own = problem.noise.correlation
            decays = own.decay[0] ** (np.abs(x[:, None] - x) / own.spacing[0])
            noise = fit.nugget * noise + (1 - fit.nugget) * decays / np.sqrt(
                np.outer(*[weights] * 2)
            )
        self.spline = dense.Kriging(x, y, fit.lam, fit.order, noise)
        free = np.column_stack([self.spline.trend, covariates, self.steps(x, 0)])
        covariance = self.spline.covariance + self.seasons(x, 0, x, 0)
        corner = np.zeros((free.shape[1],) * 2)
        self.inverse = np.linalg.inv(np.block([[covariance, free], [free.T, corner]]))
        self.solution = self.inverse[:, : len(x)] @ y
        self.hat = np.eye(len(x)) - noise @ self.inverse[: len(x), : len(x)]
        self.sigma = np.sqrt(
            self.solution[: len(x)] @ (y - self.hat @ y) / (len(x) - self.hat.trace())
        )

    def steps(self, x, k):
        jumps = [(x >= at) * (k == 0) for at in self.terms.jumps]
        kinks = [(x >= at) * (x - at) ** (1 - k) for at in self.terms.kinks]
        return np.reshape([*jumps, *kinks], (-1, len(x))).T

    def seasons(self, s, j, t, k):
        """The covariance of the waves' derivatives j and k, at their local amplitudes."""
        total, own = np.zeros((len(s), len(t))), self.terms.seasons
        harmonics = [own.period[0], own.multiple[0], own.size[0], own.drift[0]] if own else []
        for period, multiple, first, step in zip(*harmonics, strict=True):
            rate = 2 * np.pi * multiple / period
            waves = rate ** (j + k) * np.cos(rate * np.subtract.outer(s, t) + (j - k) * np.pi / 2)
            total += (first + step * np.minimum.outer(s, t) / period) * waves / self.usual
        return total

    def curve(self, points, k, trend, seasonal, covariates):
        own = trend * self.spline.kernel(points, k, self.x, 0)
        own = own + seasonal * self.seasons(points, k, self.x, 0)
        free = [trend * self.spline.powers(points, k), covariates, trend * self.steps(points, k)]
        cross = np.column_stack([own, *free])
        prior = trend * self.spline.kernel(points, k, points, k)
        prior = prior + seasonal * self.seasons(points, k, points, k)
        return cross @ self.solution, (prior - cross @ self.inverse @ cross.T) * self.sigma**2


@pytest.fixture
def mixture(rng):
    x = np.sort(np.r_[0, rng.uniform(0, 10, 149)])
    weights, covariates = rng.uniform(0.5, 2, 150), rng.standard_normal((150, 2)) + 3
    y = np.sin(x / 2) + cycle(x, 1.25) * (1 + x / 4) + covariates @ [1, -2] + (x > 4)
    return x, y + 0.3 * ar1_noise(rng, 0.6, (150,)) / np.sqrt(weights), weights, covariates


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize("noise", ["independent", "ar1"])
@pytest.mark.parametrize("season", [None, 1.25, [1.25, 3.3]])
def test_everything_agrees_with_dense_algebra(mixture, order, noise, season):
    x, y, weights, covariates = mixture
    terms = {"covariates": covariates, "jumps": 4.0, "kinks": [7.0], "season": season}
    fit = batten.spline(x, y, weights=weights, lam=30.0, order=order, noise=noise, **terms)
    reference, n = Reference(fit, x, y, weights, covariates), len(x)
    assert gap(fit.fitted, reference.hat @ y) < 1e-8
    assert gap(fit.leverage, np.diag(reference.hat)) < 1e-8
    assert fit.df == pytest.approx(reference.hat.trace(), rel=1e-8)
    assert fit.sigma == pytest.approx(reference.sigma, rel=1e-8)
    sizes = np.r_[fit.coef, fit.jumps.value, fit.kinks.value]
    errors = np.r_[fit.coef_se, fit.jumps.se, fit.kinks.se]
    assert gap(sizes, reference.solution[n + order :]) < 1e-8
    assert gap(errors, fit.sigma * np.sqrt(-np.diag(reference.inverse)[n + order :])) < 1e-8
    points, none = np.array([3.3, 0.5, x[7], 9.0, 12.0]), np.zeros((5, 2))
    parts = [(fit, 1, 1), (fit.trend, 1, 0)] + ([(fit.seasonal, 0, 1)] if season else [])
    for curve, *wanted in parts:
        for k in range(min(order, 2)):
            mean, covariance = reference.curve(points, k, *wanted, none)
            assert gap(curve.se(points, k), np.sqrt(np.diag(covariance))) < 1e-8
            if not (k and wanted[1]):  # The slope of a season's mean also has that of its drift.
                assert gap(curve(points, k), mean) < 1e-8
    mean, covariance = reference.curve(points, 0, 1, 1, covariates[:5])
    assert gap(fit(points, covariates=covariates[:5]), mean) < 1e-8
    assert gap(fit.se(points, covariates=covariates[:5]), np.sqrt(np.diag(covariance))) < 1e-8


@pytest.mark.parametrize("noise", ["independent", "ar1"])
def test_the_evidence_for_seasons_differs_as_their_dense_likelihoods_do(mixture, noise):
    x, y, weights, covariates = mixture
    found, expected = [], []
    for season in 1.25, 3.3, [1.25, 3.3]:
        options = {"covariates": covariates, "season": season, "noise": noise}
        fit = batten.spline(x, y, weights=weights, lam=30.0, **options)
        own = Reference(fit, *mixture)
        bordered = -np.linalg.slogdet(own.inverse)[1]
        freedom = len(x) - len(own.inverse[len(x) :])
        expected.append(-(bordered + freedom * np.log(y @ own.solution[: len(x)])) / 2)
        found.append(evidence(fit._posterior)[0])
    assert np.diff(found) == pytest.approx(np.diff(expected), abs=1e-6)


def test_draws_have_the_posteriors_covariance(mixture):
    x, y, weights, covariates = mixture
    terms = {"covariates": covariates, "jumps": 4.0, "season": 1.25, "noise": "ar1"}
    fit, points = batten.spline(x, y, weights=weights, lam=30.0, **terms), np.r_[0.2, 0.5, 5, 11]
    mean, covariance = Reference(fit, *mixture).curve(points, 0, 1, 1, np.zeros((4, 2)))
    draws, scale = fit.sample(points, 8000, seed=0), np.sqrt(np.diag(covariance))
    assert np.abs((draws.mean(0) - mean) / scale).max() < 0.05
    assert np.abs((np.cov(draws.T) - covariance) / np.outer(scale, scale)).max() < 0.06


@pytest.mark.parametrize("criterion", ["gcv", "reml"])
def test_a_criterion_finds_the_minimum_of_its_dense_score(mixture, criterion):
    x, y, weights, covariates = mixture
    y = y - cycle(x, 1.25) * (1 + x / 4)

    def score(lam):
        fit = batten.spline(x, y, weights=weights, covariates=covariates, jumps=4, lam=lam)
        own = Reference(fit, x, y, weights, covariates)
        if criterion == "gcv":
            return own.sigma**2 / (len(x) - own.hat.trace())
        misfit = y @ own.solution[: len(x)]
        return (len(x) - 5) * np.log(misfit) - np.linalg.slogdet(own.inverse)[1]

    fit = batten.spline(x, y, weights=weights, covariates=covariates, jumps=4, criterion=criterion)
    assert score(fit.lam) < min(score(fit.lam * own) for own in (0.01, 0.1, 0.98, 1.02, 10, 100))


@pytest.fixture
def monthly(rng):
    trend, season = np.sin(MONTHS / 40) + MONTHS / 100, cycle(MONTHS) * (1 + MONTHS / 240)
    return trend, season, trend + season + 0.2 * rng.standard_normal(240)


def test_the_parts_add_up_and_are_curves(monthly):
    fit, x = batten.spline(MONTHS, monthly[2], season=12, jumps=100.5), np.linspace(-5.1, 260.1, 50)
    assert gap(fit.trend() + fit.seasonal(), fit.fitted) < 1e-12
    assert fit.season == 12
    assert fit.trend.df + fit.seasonal.df == pytest.approx(fit.df)
    for curve in fit, fit.trend, fit.seasonal:
        assert gap((curve(x + 1e-5) - curve(x - 1e-5)) / 2e-5, curve(x, 1)) < 1e-7
        area = sum(quad(curve, a, a + 0.5)[0] for a in np.arange(95, 107, 0.5))
        assert curve.integral(95, 107) == pytest.approx(area, abs=1e-9)
        assert curve.integral(230, 250) == pytest.approx(
            quad(curve, 230, 250, points=range(231, 240))[0]
        )
        assert gap(curve.to_scipy()(x[1:45]), curve(x[1:45])) < 1e-12
        dense_x = np.linspace(0, 239, 50_000)
        assert curve.maximum().value == pytest.approx(curve(dense_x).max(), abs=1e-4)
    assert np.abs(fit.seasonal.integral(MONTHS[:-12], MONTHS[12:]) / 12).max() < 0.02
    assert fit.seasonal.extrema().is_maximum.sum() in (20, 21, 40, 41)


def test_a_season_is_forecast_and_fills_gaps(monthly):
    trend, season, y = monthly
    y = np.where((MONTHS > 100) & (MONTHS < 130) | (MONTHS >= 228), np.nan, y)
    fit = batten.spline(MONTHS, y, season=12)
    assert rms((fit.fitted - trend - season)[np.isnan(y)]) < 0.2
    assert covers(fit.interval(), trend + season) > 0.9


@pytest.mark.parametrize("drift", [0.0, 1.0])
def test_trend_and_season_are_found_and_covered(rng, drift):
    trend, season = np.sin(MONTHS / 30), cycle(MONTHS) * (1 + drift * np.sin(MONTHS / 50) / 2)
    fit = batten.spline(
        MONTHS, (trend + season)[:, None] + 0.3 * rng.standard_normal((240, 40)), season=12
    )
    assert rms(fit.trend() - trend[:, None]) < 0.065
    assert rms(fit.seasonal() - season[:, None]) < (0.1 if drift else 0.055)
    assert covers(fit.trend.interval(), trend[:, None]) > 0.92
    assert covers(fit.seasonal.interval(), season[:, None]) > 0.9
    assert np.mean(fit.phi == 0) > 0.9


def test_with_a_season_correlated_noise_is_allowed_for_unless_denied(rng):
    y = (MONTHS / 100 + cycle(MONTHS))[:, None] + 0.4 * ar1_noise(rng, 0.7, (240, 150))
    fit = batten.spline(MONTHS, y, season=12)
    assert np.median(fit.phi) == pytest.approx(0.7, abs=0.07)
    assert covers(fit.trend.interval(), MONTHS[:, None] / 100) > 0.9
    assert not batten.spline(MONTHS, y, season=12, noise="independent").phi.any()
    assert batten.spline(MONTHS, y[:, 0], season=12, noise="ar1", phi=0.5).phi == pytest.approx(0.5)


def test_several_named_seasons_on_dates(rng):
    days = np.arange(24 * 70) / 24
    dates = np.datetime64("2024-01-01") + np.arange(len(days)).astype("m8[h]")
    daily, weekly = cycle(days, 1), 0.7 * np.cos(2 * np.pi * days / 7)
    y = days / 50 + daily + weekly + 0.3 * rng.standard_normal(len(days))
    fit = batten.spline(dates, y, season=["week", np.timedelta64(24, "h")])
    assert fit.season == (1, 7)
    assert max(rms(fit.seasons[1]() - daily), rms(fit.seasons[7]() - weekly)) < 0.04
    assert (
        gap(batten.spline(dates, y, season=["day", "week"], time_unit="hour").fitted, fit.fitted)
        < 1e-6
    )
    assert len(fit.plot_parts().axes) == 5


def test_a_sharp_season_gets_the_harmonics_that_it_needs(rng):
    days = np.arange(3650.0)
    season = 5 * np.exp(-(((days % 365.25 - 200) / 6) ** 2))
    fit = batten.spline(days, season + 0.3 * rng.standard_normal(3650), season=365.25)
    assert rms(fit.fitted - season) < 0.06


def test_a_short_period_is_resolved_by_irregular_x(rng):
    x = rng.uniform(0, 1000, 300)
    fit = batten.spline(x, x / 500 + cycle(x, 0.77) + 0.1 * rng.standard_normal(300), season=0.77)
    assert rms(fit.seasonal() - cycle(x, 0.77)) < 0.03


@pytest.mark.parametrize("noise", [0, 1e-9, 1e-5])
def test_clean_data_are_taken_apart_exactly(rng, noise):
    z = rng.standard_normal(240)
    y = 3 + MONTHS / 50 + cycle(MONTHS) + 2 * z + (MONTHS > 50) + noise * rng.standard_normal(240)
    fit = batten.spline(MONTHS, y, season=12, covariates=z, jumps=50.5)
    assert np.abs(fit.seasonal() - cycle(MONTHS)).max() < 1e-7 + noise
    assert [*fit.coef, *fit.jumps.value] == pytest.approx([2, 1], abs=1e-7 + noise)


@pytest.mark.parametrize("order", [2, 3, 4])
def test_a_long_gap_costs_no_accuracy(rng, order):
    x = np.r_[0:200, 10**6 : 10**6 + 200.0]
    truth, z = np.sin(x / 25) + cycle(x), rng.standard_normal(400)
    y = truth + z + 0.1 * rng.standard_normal(400)
    fit = batten.spline(x, y, season=12, covariates=z, order=order)
    assert rms(fit(x) - truth) < 0.04
    assert 0.01 < np.median(fit.se(x)) < 0.05
    assert fit.se(x).max() < 0.15
    assert fit.leverage.sum() == pytest.approx(fit.df, rel=1e-4)


def test_units_and_row_order_do_not_matter(monthly, rng):
    y, z, shuffle = monthly[2], rng.standard_normal(240), rng.permutation(240)
    fit = batten.spline(MONTHS, y + z, season=12, covariates=z, kinks=100)
    other = batten.spline(
        (MONTHS * 1e-3 + 5)[shuffle],
        1e80 * (y + z)[shuffle],
        weights=np.full(240, 7.0),
        season=12e-3,
        covariates=1e-9 * z[shuffle],
        kinks=5.1,
    )
    assert gap(other.fitted / 1e80, fit.fitted[shuffle]) < 1e-7
    assert other.coef_se / 1e89 == pytest.approx(fit.coef_se, rel=1e-6)


@pytest.mark.parametrize("given", [{"df": 9.0}, {"cutoff_period": 60.0}, {"lam": 100.0}])
def test_a_given_smoothness_is_the_trends(monthly, given):
    fit = batten.spline(MONTHS, monthly[2], season=12, **given)
    ((name, value),) = given.items()
    assert getattr(fit.trend if name == "df" else fit, name) == pytest.approx(value)
    assert rms(fit.seasonal() - monthly[1]) < 0.08


def test_intervals_for_coefficients_and_jumps_cover(rng):
    x = np.linspace(0, 1, 100)
    z = np.cos(5 * x) + rng.standard_normal(100)
    truth = np.sin(6 * x) + 0.5 * z + (x > 0.4) - 3 * np.maximum(x - 0.7, 0)
    y = truth[:, None] + 0.3 * rng.standard_normal((100, 300))
    fit = batten.spline(x, y, covariates=z, jumps=0.4, kinks=0.7)
    assert np.mean(np.abs(fit.coef - 0.5) < 1.98 * fit.coef_se) > 0.92
    for breaks, size in (fit.jumps, 1), (fit.kinks, -3):
        assert np.mean([own.lower < size < own.upper for own in breaks.values()]) > 0.92


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, dict])
def test_covariates_are_labelled_and_can_be_categories(rng, table):
    x, dose = np.linspace(0, 1, 90), rng.standard_normal(90)
    soil = np.array(["sand", "clay", "loam"])[np.arange(90) % 3]
    y = np.sin(5 * x) + 2 * dose + (soil == "sand") + 0.01 * rng.standard_normal(90)
    data = table({"x": x, "y": y, "dose": dose, "soil": soil})
    fit = batten.spline("x", "y", data=data, covariates=["dose", "soil"])
    assert fit.columns == ("dose", "soil[loam]", "soil[sand]")
    assert dict(fit.coef) == pytest.approx({"dose": 2, "soil[loam]": 0, "soil[sand]": 1}, abs=0.01)
    assert fit.coef["dose"] == fit.coef[0]
    assert rms(fit(x) - np.sin(5 * x)) < 0.01
    assert (
        gap(fit(covariates=data if table is not dict else {"dose": dose, "soil": soil}), fit.fitted)
        < 1e-12
    )
    assert fit(0.5, covariates={"soil": "sand"}) == pytest.approx(fit(0.5) + fit.coef["soil[sand]"])
    assert np.isfinite(fit.interval(x, prediction=True, covariates={"dose": 1})).all()
    with pytest.raises(batten.InputError, match="no category 'peat'"):
        fit(0.5, covariates={"soil": "peat"})
    with pytest.raises(batten.InputError, match="no covariate 'rain'"):
        fit(0.5, covariates={"rain": 1})


def test_a_declared_order_of_categories_sets_the_first(xy):
    levels = pd.Series(pd.Categorical(np.arange(60) % 2, [5, 1, 0]), name="plot")
    assert batten.spline(*xy, covariates=levels).columns == ("plot[0]",)


def test_each_of_many_series_gets_its_own_fit(monthly, rng):
    z = rng.standard_normal((240, 3))
    y = monthly[2][:, None] + z * [1, 2, 3] + ar1_noise(rng, 0.8, (240, 3)) * [0, 0, 0.5]
    y[:130, 1] = np.nan
    with pytest.warns(batten.SeriesWarning, match="no data on one side"):
        fit = batten.spline(MONTHS, y, season=12, covariates={"z": z}, jumps=100.5)
    assert fit.coef.shape == (1, 3)
    assert np.isnan(fit.trend(5.0)[1])
    assert list(fit.jumps) == [0, 2]
    for s in 0, 2:
        alone = batten.spline(MONTHS, y[:, s], season=12, covariates={"z": z[:, s]}, jumps=100.5)
        assert gap(fit.fitted[:, s], alone.fitted) < 1e-12
        assert gap(fit.trend.se()[:, s], alone.trend.se()) < 1e-9
        assert gap(fit.seasonal[s](), alone.seasonal()) < 1e-9


def test_a_series_that_cannot_have_its_terms_spares_the_rest(rng):
    y = cycle(MONTHS)[:, None] + rng.normal(0, 0.2, (240, 5))
    y[15:, 1], y[100:, 2], y[MONTHS % 12 > 0, 3] = np.nan, np.nan, np.nan
    with pytest.warns(batten.SeriesWarning):
        fit = batten.spline(MONTHS, y, season=12, jumps=120)
    assert list(fit.failures) == [1, 2, 3]
    for s in 0, 4:
        alone = batten.spline(MONTHS, y[:, s], season=12, jumps=120)
        assert gap(fit.se()[:, s], alone.se()) < 1e-9


def test_one_finely_shaped_season_does_not_swell_its_batch(rng):
    x = np.arange(1095.0)
    y = cycle(x, 365)[:, None] + rng.normal(0, 0.3, (1095, 50))
    y[:, 0] += np.tile(rng.normal(0, 3, 365), 3)
    batten.spline(x, y[:, :2], season=365)
    tracemalloc.start()
    batten.spline(x, y, season=365)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * y.nbytes  # With rows as wide as the widest series', it is over 500.


def test_a_group_may_lack_a_category(rng):
    x, group = np.tile(np.arange(30.0), 2), np.repeat(["a", "b"], 30)
    kind = np.r_[np.tile(["p", "q", "r"], 10), np.tile(["p", "q"], 15)]
    y = x / 10 + (kind == "q") + 0.01 * rng.standard_normal(60)
    fit = batten.spline(x, y, by=group, covariates=kind)
    np.testing.assert_allclose(fit.coef, [[1, 1], [0, np.nan]], atol=0.02)
    assert rms(fit.residuals) < 0.02


def test_shared_smoothness(monthly, rng):
    y = monthly[2][:, None] + 0.1 * rng.standard_normal((240, 3))
    assert np.ptp(batten.spline(MONTHS, y, season=12, shared=True).lam) == 0


def test_spikes_are_set_aside_but_a_sharp_season_is_not(rng):
    truth = MONTHS / 100 + 4 * (MONTHS % 12 == 11)
    y = truth + 0.2 * rng.standard_normal(240)
    y[[30, 100, 181]] += [5, -999, 4]
    fit = batten.spline(MONTHS, y, season=12, outliers=True)
    assert np.flatnonzero(fit.outliers).tolist() == [30, 100, 181]
    assert rms(fit.fitted - truth) < 0.07


def test_an_adaptive_trend_follows_a_peak_under_a_season(rng):
    trend = 4 * np.exp(-(((MONTHS - 150) / 5) ** 2))
    y = trend + cycle(MONTHS) + 0.2 * rng.standard_normal(240)
    plain, adaptive = (batten.spline(MONTHS, y, season=12, adaptive=own) for own in (False, True))
    assert rms(adaptive.trend() - trend) < min(0.08, 0.7 * rms(plain.trend() - trend))


def test_varying_noise_sharpens_a_coefficient(rng):
    z, size = rng.standard_normal(240), 0.05 * 20 ** (MONTHS / 240)
    y = cycle(MONTHS) + z + size * rng.standard_normal(240)
    plain, fit = (
        batten.spline(MONTHS, y, season=12, covariates=z, varying_noise=own)
        for own in (False, True)
    )
    assert fit.coef_se[0] < 0.6 * plain.coef_se[0]
    assert fit.noise(230.0) > 5 * fit.noise(10.0)


def test_terms_survive_a_pickle_and_a_file(mixture, tmp_path):
    x, y, weights, covariates = mixture
    kinds = {"z": covariates[:, 0], "kind": np.where(covariates[:, 1] > 3, "hi", "lo")}
    fit = batten.spline(
        x, y, weights=weights, season=1.25, covariates=kinds, jumps=4, subject=np.arange(150) % 9
    )
    fit.save(tmp_path / "fit")
    for other in pickle.loads(pickle.dumps(fit)), batten.load(tmp_path / "fit"):
        assert repr(other) == repr(fit)
        assert gap(other.seasonal.interval(), fit.seasonal.interval()) < 1e-9
        assert other(3.0, covariates={"kind": "lo"}) == pytest.approx(
            fit(3.0, covariates={"kind": "lo"})
        )


def test_bands_are_honest_about_a_part_of_the_cycle_that_is_never_seen(rng):
    x = (weeks := np.arange(624) / 52)[(weeks + 0.2) % 1 < 0.5]
    fit = batten.spline(x, cycle(x, 1)[:, None] + 0.2 * rng.standard_normal((len(x), 20)), season=1)
    assert covers(fit.trend.interval(6.0), 0) > 0.9
    assert covers(fit.interval(6.55), cycle(6.55, 1)) > 0.9
    assert "of the cycle has no rows" in fit[0].remarks[0]
    assert rms(fit.fitted - cycle(x, 1)[:, None]) < 0.05


@pytest.mark.parametrize("season", [168, [24, 168]])
def test_the_trend_does_not_take_a_square_wave(rng, season):
    x = np.arange(672.0)
    open_hours, trend = (x % 24 >= 8) & (x % 24 < 18) & (x // 24 % 7 < 5), np.sin(x / 150) + x / 500
    fit = batten.spline(x, trend + open_hours + 0.05 * rng.standard_normal(672), season=season)
    assert rms(fit.trend() - trend - open_hours.mean()) < 0.015


def test_a_season_is_found_in_under_two_cycles(rng):
    x = np.arange(160) / 100
    y = (np.sin(2 * np.pi * x) + x / 2)[:, None] + 0.2 * rng.standard_normal((160, 20))
    assert np.abs(batten.spline(x, y, season=1).seasonal(0.25) - 1).max() < 0.25


@pytest.mark.parametrize("noise", [0.01, 0.001])
def test_a_growing_season_with_little_noise_keeps_its_band(rng, noise):
    truth = np.sin(MONTHS / 36) + np.sin(np.pi * MONTHS / 6) * (1 + MONTHS / 120)
    fit = batten.spline(MONTHS, truth + noise * rng.standard_normal(240), season=12)
    assert covers(fit.interval(), truth) > 0.9
    assert rms(fit.fitted - truth) < 0.01


def test_a_short_record_of_dates_is_refused_in_its_own_terms():
    with pytest.raises(batten.InputError, match=r"period of 365\.25 days.*spans 397 days"):
        batten.spline(pd.date_range("2000", periods=14, freq="MS"), MONTHS[:14], season="year")


Z = np.cos(MONTHS**2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"season": 1}, "1 apart cannot resolve a season with a period of 1.*not in rows"),
        ({"season": 1.5}, "cannot resolve"),
        ({"season": 200}, "needs 1.5 cycles.*spans 239"),
        ({"season": "year"}, "needs dates or durations"),
        ({"season": "month"}, "one of 'day', 'week', 'year'"),
        ({"season": -12}, "must be positive"),
        ({"season": [12, 12]}, "same value twice"),
        ({"season": list(range(3, 20))}, "limited to 8 periods"),
        ({"season": 12, "period": 12}, "cannot be combined with period"),
        ({"season": 12, "lam": 0}, "leaves nothing for season"),
        ({"season": 12, "criterion": "loocv"}, "Leave-one-out is for a spline alone"),
        ({"covariates": {"t": 2 * MONTHS + 1}}, "'t' is already explained.*straight line.*Drop it"),
        ({"covariates": np.ones(240)}, "already explained"),
        ({"covariates": {"a": Z, "b": 3 * Z}}, "'b' is already explained"),
        ({"covariates": {"a": np.where(MONTHS == 7, np.nan, Z)}}, "'a' is missing.*row 7"),
        ({"covariates": {"a": ["p", None] * 119 + ["q"] * 2}}, r"'a\[q\]' is missing.*row 1,"),
        ({"covariates": {"a": [*Z[1:], "n/a"]}}, "must hold real numbers.*'n/a'"),
        ({"covariates": Z[1:]}, "each of the 240 rows"),
        ({"covariates": "rain"}, "there is no table"),
        ({"covariates": np.eye(240, 301)}, "limited to 300 columns"),
        ({"covariates": np.eye(240)}, "at least 242 rows"),
        ({"jumps": 240}, "jump at 240 has no data on one side.*from 0 to 239"),
        ({"jumps": 0}, "no data on one side"),
        ({"kinks": 239}, "kink at 239 has no data on one side"),
        ({"jumps": [5.2, 5.7]}, "jump at 5.7 is already explained"),
        ({"jumps": np.nan}, "must be finite"),
    ],
)
def test_bad_terms_are_refused_with_their_cause(options, message):
    with pytest.raises(batten.InputError, match=message):
        batten.spline(MONTHS, cycle(MONTHS) + Z, **options)


def test_what_a_fit_lacks(xy):
    fit = batten.spline(*xy)
    assert (fit.season, len(fit.coef), len(fit.jumps)) == (None, 0, 0)
    assert gap(fit.trend(), fit.fitted) < 1e-12
    with pytest.raises(batten.InputError, match="no season"):
        fit.seasonal()
    with pytest.raises(batten.InputError, match="not a P-spline"):
        batten.pspline(*xy, jumps=0.5)


def test_mauna_loa(data):
    table = np.loadtxt(data / "co2_mm_mlo.txt")
    x, y = table[:, 2], np.where(table[:, 3] < 0, np.nan, table[:, 3])
    fit = batten.spline(x, y, season=1)
    assert rms((y - fit.seasonal() - table[:, 5])[y > 0]) < 0.1
    lower, upper = fit.trend.interval(x[24:-24], derivative=1)
    assert (upper - lower).max() / 2 < 0.5
    assert fit.trend(np.array([1965.0, 2012.0]), 1) == pytest.approx([0.8, 2.25], abs=0.15)
