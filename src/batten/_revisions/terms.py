"""Seasons, covariates, jumps and kinks, and how the variances that go with them are learnt."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from batten._errors import InputError, option
from batten._fitting.problem import Problem
from batten._fitting.selectors import ByCriterion, ByDf, ByLam, Selector
from batten._fitting.settle import Revision
from batten._fitting.terms import Design, Seasons, Terms
from batten._inputs.frame import Frame
from batten._options import MAX_COLUMNS
from batten._parts import listed
from batten._revisions.autocorrelation import AR1, LONGEST_MEMORY, with_ar1
from batten._search.variances import Given, Search
from batten._smoothers.joint_fit import JointFit
from batten._smoothers.partial_spline import PartialSpline

_NAMES = "season", "covariates", "jumps", "kinks"


@dataclass
class LearnVariances(Revision):
    """The seasons' and the noise's, afresh for each problem: all other revisions bear on them."""

    correlation: Literal["none", "if earned", "always"]
    phi: float | None
    turns = 0

    def prepare(self, problem: Problem, selector: Selector) -> Problem:
        terms, fits = problem.terms, {}
        assert terms is not None
        levels = _levels(problem, selector)
        for s, design in enumerate(problem.designs):
            if isinstance(design, Design):
                joint = design.joint
                given = Given(self.correlation, self.phi, levels[s], isinstance(selector, ByLam))
                fits[s] = Search(
                    joint, design.multiples, given, LONGEST_MEMORY / joint.usual_gap
                ).run()
        problem = _with_variances(problem, terms, fits)
        assert isinstance(problem.smoother, PartialSpline)
        problem.smoother.known.update(fits)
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


def _levels(problem: Problem, selector: Selector) -> list[Any]:
    """For each series, the log lam that a given smoothness means for the spline alone."""
    if isinstance(selector, ByCriterion):
        return [None] * problem.rows.count
    if isinstance(selector, ByDf) and problem.terms is not None:
        selector = replace(selector, df=selector.df - problem.terms.count)
    alone = replace(problem, terms=None).with_noise(correlation=None)
    log_lam = selector.choose(alone, alone.smoother).log_lam
    return list(np.resize(np.nan_to_num(log_lam), problem.rows.count))


def _with_variances(problem: Problem, terms: Terms, fits: dict[int, JointFit]) -> Problem:
    count, noise, seasons = problem.rows.count, problem.noise.correlation, terms.seasons
    likeliest, decay, nugget = np.zeros(count), np.zeros(count), np.ones(count)
    lists, spacing = [[np.empty(0)] * count for _ in range(4)], np.ones(count)
    for s, fit in fits.items():
        found, spacing[s] = fit.variances, fit.joint.usual_gap * fit.joint.span
        likeliest[s], nugget[s] = found.log_lam[0], found.nugget[0]
        decay[s] = np.exp(found.log_decay[0] * spacing[s])
        for column, own in zip(lists, (*fit.harmonics, found.size[0], found.drift[0]), strict=True):
            column[s] = np.ascontiguousarray(own)
    if seasons is not None:
        seasons = Seasons(seasons.periods, *map(listed, lists))
    if isinstance(noise, AR1):
        noise = replace(noise, decay=decay, nugget=nugget, spacing=spacing)
    return problem.with_variances(noise, replace(terms, seasons=seasons, likeliest=likeliest))
