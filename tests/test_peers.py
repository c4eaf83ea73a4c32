"""The conversions of lam that the manual gives for other packages."""

import shutil
import subprocess

import csaps
import numpy as np
import pytest
from conftest import need
from dense import gap

import batten

LAM = "m$sp / m$smooth[[1]]$S.scale"


@pytest.fixture
def sample(rng):
    x = 5 + 3 * (np.arange(80) + rng.uniform(0, 0.8, 80)) / 80
    return x, np.sin(3 * x) + rng.normal(0, 0.2, 80), rng.uniform(1, 4, 80)


@pytest.fixture
def r(sample, tmp_path):
    need(shutil.which("Rscript"), "R with mgcv is not installed")
    np.savetxt(tmp_path / "data", np.transpose(sample), header="x y w", comments="")

    def run(code):
        script = (
            f"library(mgcv); attach(read.table('data', TRUE)); options(digits=15); cat({{{code}}})"
        )
        done = subprocess.run(
            ["Rscript", "-e", script], cwd=tmp_path, capture_output=True, text=True, check=True
        )
        return np.array(done.stdout.split(), float)

    return run


def test_csaps(sample):
    x, y, w = sample
    assert (
        gap(
            batten.spline(x, y, weights=w, lam=(1 - 0.9) / 0.9).fitted,
            csaps.csaps(x, y, x, weights=w, smooth=0.9),
        )
        < 1e-10
    )


def test_smooth_spline(sample, r):
    x, y, w = sample
    theirs = r("smooth.spline(x, y, w, lambda=1e-3, all.knots=TRUE)$y")
    # R's penalty has 0.3330 in place of a third.
    assert (
        gap(batten.spline(x, y, weights=w, lam=1e-3 * np.ptp(x) ** 3 * w.mean()).fitted, theirs)
        < 1e-4
    )


def test_mgcv_cubic_regression_spline(sample, r):
    x, y, w = sample
    lam, *theirs = r(
        f"m <- gam(y ~ s(x, bs='cr', k=80), weights=w, method='REML'); c({LAM}, fitted(m))"
    )
    assert gap(batten.spline(x, y, weights=w, lam=lam).fitted, theirs) < 1e-8
    assert batten.spline(x, y, weights=w, criterion="reml").lam == pytest.approx(lam, rel=1e-3)


@pytest.mark.parametrize(("degree", "order"), [(3, 2), (2, 1), (5, 3)])
def test_mgcv_p_spline_at_equal_knots_and_df(sample, r, degree, order):
    x, y, w = sample
    knots = f"min(x) - 1e-12 + (diff(range(x)) + 2e-12) / 17 * (-{degree}:{17 + degree})"
    term = f"s(x, bs='ps', k={17 + degree}, m=c({degree - 1}, {order}))"
    model = f"m <- gam(y ~ {term}, knots=list(x={knots}), weights=w, method='REML')"
    errors = "predict(m, se.fit=TRUE)$se.fit / sqrt(m$sig2)"
    df, lam, *theirs = r(f"{model}; c(sum(m$edf), {LAM}, fitted(m), {errors})")
    options = {"segments": 17, "degree": degree, "order": order, "weights": w}
    fit = batten.pspline(x, y, df=df, **options)
    assert gap([*fit.fitted, *fit.se() / fit.sigma], theirs) < 1e-7
    assert fit.lam == pytest.approx(lam, rel=1e-6)
    assert batten.pspline(x, y, criterion="reml", **options).lam == pytest.approx(lam, rel=1e-3)


def test_mgcvs_gamma_is_modified_gcvs_rho(sample, r):
    x, y, _ = sample
    knots = "min(x) - 1e-12 + (diff(range(x)) + 2e-12) / 17 * (-3:20)"
    (df,) = r(f"sum(gam(y ~ s(x, bs='ps', k=20), knots=list(x={knots}), gamma=1.4)$edf)")
    fit = batten.pspline(x, y, segments=17, criterion=batten.ModifiedGCV(1.4))
    assert fit.df == pytest.approx(df, rel=1e-4)


@pytest.mark.parametrize("family", ["poisson", "negative-binomial", "binomial", "gamma"])
def test_mgcvs_families_at_equal_lam(sample, r, rng, family):
    x, _, w = sample
    size, mean = rng.integers(1, 12, 80), np.exp(np.sin(3 * x))
    y, options = rng.poisson(size * rng.gamma(2, mean / 2)), {"exposure": size}
    response = "k ~ offset(log(size)) +"
    if family == "binomial":
        y, options, response = (
            rng.binomial(size, mean / 3),
            {"trials": size},
            "cbind(k, size - k) ~",
        )
    y = y + 0.5 * (family == "gamma")
    fit = batten.spline(x, y, family=family, weights=w, lam=0.2, **options)
    name = {"gamma": "Gamma('log')", "negative-binomial": f"negbin({fit.theta!r})"}.get(
        family, family
    )
    given = f"k <- c{tuple(y.tolist())}; size <- c{tuple(size.tolist())}"
    model = f"gam({response} s(x, bs='cr', k=80), family={name}, weights=w"
    scale = f"s <- {model}, fit=FALSE)$smooth[[1]]$S.scale"
    theirs = r(f"{given}; {scale}; fitted({model}, sp=0.2 * s, control=list(epsilon=1e-13)))")
    assert gap(fit(x) if family == "binomial" else fit.fitted, theirs) < 1e-5
