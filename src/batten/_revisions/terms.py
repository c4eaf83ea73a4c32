"""Seasons, covariates, jumps and kinks, and how the variances that go with them are learnt."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from batten._errors import InputError, option
from batten._fitting.problem import Problem
from batten._fitting.selectors import ByCriterion, ByDf, ByLam, Selector
from batten._fitting.settle import Revision
from batten._fitting.terms import Seasons, Terms
from batten._inputs.frame import Frame
from batten._options import MAX_COLUMNS
from batten._parts import listed
from batten._revisions.autocorrelation import AR1, LONGEST_MEMORY, with_ar1
from batten._search.variances import Given, Search
from batten._smoothers.joint_fit import JointFit
from batten._smoothers.partial_spline import PartialSpline
from batten._types import Floats

_NAMES = "season", "covariates", "jumps", "kinks"


@dataclass
class LearnVariances(Revision):
    """The seasons' and the noise's, afresh for each problem: all other revisions bear on them."""

    correlation: Literal["none", "if earned", "always"]
    phi: float | None
    turns = 0

    def prepare(self, problem: Problem, selector: Selector) -> Problem:
        design = problem.design
        rows, levels = design.rows, _levels(problem, selector)
        levels = None if levels is None else levels[rows.series]
        given = Given(self.correlation, self.phi, levels, isinstance(selector, ByLam))
        longest = LONGEST_MEMORY * problem.independent_knots.occupied_share()[rows.series]
        longest /= rows.usual_gap
        fits = Search(rows, design.highest, given, longest).run() if rows.count else []
        problem = _with_variances(problem, fits)
        assert isinstance(problem.smoother, PartialSpline)
        for s, fit in zip(rows.series.tolist(), fits, strict=True):
            problem.smoother.known[s] = fit
        return problem


def configure(
    problem: Problem, settings: dict[str, Any], frame: Frame
) -> tuple[Problem, list[Revision]]:
    periods, covariates = settings["season"], settings["covariates"]
    jumps, kinks = (np.asarray(settings[name] or [], float) for name in ("jumps", "kinks"))
    indicators = np.array(
        [own for covariate in frame.covariates for own in covariate.indicators], float
    )
    nothing = listed([np.empty(0)] * problem.rows.count)
    seasons = Seasons(np.array(periods), *[nothing] * 4) if periods else None
    terms = Terms(jumps, kinks, indicators, covariates, seasons)
    _refuse_what_cannot_be(terms, settings)
    problem = replace(problem, terms=terms)
    if settings["noise"] == "ar1" or (periods and settings["noise"] is None):
        correlation: Any = "always" if settings["noise"] else "if earned"
        return with_ar1(problem, settings, frame), [LearnVariances(correlation, settings["phi"])]
    return problem, [LearnVariances("none", None)] if periods else []


def _refuse_what_cannot_be(terms: Terms, settings: dict[str, Any]) -> None:
    name = option(next(name for name in _NAMES if settings[name] is not None))
    if "segments" in settings:
        raise InputError(f"{name} is for a smoothing spline, not a P-spline. Fit one of those.")
    if settings["period"]:
        raise InputError(
            f"{name} cannot be combined with {option('period')}, which leaves no trend. Pass the "
            f"period as {option('season')} instead."
        )
    if terms.count > MAX_COLUMNS:
        raise InputError(
            f"Covariates, jumps and kinks are limited to {MAX_COLUMNS} columns in all, but these "
            f"make {terms.count:,}. Use fewer."
        )
    if settings["lam"] is not None and np.any(np.asarray(settings["lam"]) == 0):
        raise InputError(
            f"With {option('lam', 0.0)} the spline passes through every row, and leaves nothing "
            f"for {name}. Pass a greater one."
        )


def _levels(problem: Problem, selector: Selector) -> Floats | None:
    """For each series, the log lam that a given smoothness means for the spline alone."""
    if isinstance(selector, ByCriterion):
        return None
    if isinstance(selector, ByDf) and problem.terms is not None:
        selector = replace(selector, df=selector.df - problem.terms.count)
    alone = replace(problem, terms=None).with_noise(correlation=None)
    log_lam = selector.choose(alone, alone.smoother).log_lam
    return np.resize(np.nan_to_num(log_lam), problem.rows.count)


def _with_variances(problem: Problem, fits: list[JointFit]) -> Problem:
    terms, rows = problem.terms, problem.design.rows
    assert terms is not None
    count, noise, seasons = problem.rows.count, problem.noise.correlation, terms.seasons
    likeliest, log_decay, nugget = np.zeros(count), np.full(count, -np.inf), np.ones(count)
    lists, spacing = [[np.empty(0)] * count for _ in range(4)], np.ones(count)
    spacing[rows.series] = rows.usual_gap * rows.span
    for s, fit in zip(rows.series.tolist(), fits, strict=True):
        likeliest[s], log_decay[s], nugget[s] = (
            own[fit.place, 0] for own in fit.fits.variances[:3]
        )
        for column, own in zip(lists, (*fit.harmonics, fit.size, fit.drift), strict=True):
            column[s] = own
    if seasons is not None:
        period, multiple, size, drift = map(listed, lists)
        seasons = replace(seasons, period=period, multiple=multiple, size=size, drift=drift)
    if isinstance(noise, AR1):
        noise = replace(noise, decay=np.exp(log_decay * spacing), nugget=nugget, spacing=spacing)
    return problem.with_variances(noise, replace(terms, seasons=seasons, likeliest=likeliest))
