"""The options with which `spline` gives a fit again."""

from typing import Any

import numpy as np

from batten._fitting.amounts import Growth
from batten._fitting.curve_priors import PSplinePrior, curve_prior
from batten._fitting.means import Mean
from batten._fitting.posterior import Posterior
from batten._fitting.problem import Problem
from batten._fitting.quantile import Quantile
from batten._fitting.selectors import ByCriterion, ByCutoff, ByDf
from batten._inputs.frame import Frame
from batten._revisions.autocorrelation import AR1


def recipe(posterior: Posterior, frame: Frame) -> dict[str, Any]:
    """For one series. What `smooth` can choose is always there; the rest, if it was given."""
    problem, prior = posterior.problem, curve_prior(posterior.problem)
    noise, correlation, terms = problem.noise, problem.noise.correlation, problem.terms
    periods = [] if terms is None else terms.periods
    options: dict[str, Any] = {
        "order": prior.order,
        "adaptive": prior.is_adaptive,
        "noise": "independent" if correlation is None else "ar1",
        "varying_noise": noise.factor is not None and problem.family is None,
        "outliers": noise.trust is not None,
        "season": periods if len(periods) > 1 else next(iter(periods), None),
    }
    if isinstance(correlation, AR1) and correlation.optional:
        options["noise"] = None
    if isinstance(correlation, AR1) and not correlation.learnt:
        options["phi"] = float(correlation.facts()["phi"][0])
    if frame.wrap is not None:
        options["wrap"] = frame.wrap[1]
    if frame.max_gap is not None:
        options["max_gap"] = frame.max_gap
    if prior.period:
        options["period"] = prior.period
    if isinstance(prior, PSplinePrior):
        options |= {"degree": prior.degree, "knots": frame.axis.from_numbers(prior.breaks[0])}
    if frame.axis.kind != "numbers":
        options["time_unit"] = frame.axis.time_unit
    if "family" in (frame.automatic or ()):
        options["family"] = "gaussian"
    options |= family_options(problem) | _constraints(problem, frame)
    return options | _smoothness(posterior) | _columns(posterior, frame)


def family_options(problem: Problem) -> dict[str, Any]:
    family = problem.family
    if isinstance(family, Quantile):
        return {"quantile": family.level} | ({"link": "log"} if family.logged else {})
    if family is None:
        return {}
    return {"link": "log"} if isinstance(family, Growth) else {"family": family.kind}


def _constraints(problem: Problem, frame: Frame) -> dict[str, Any]:
    if (own := problem.constraints) is None:
        return {}
    places = frame.axis.from_numbers(own.pins[:, 0])
    pins = [(x, value, int(k)) for x, (_, value, k) in zip(places, own.pins.tolist(), strict=True)]
    bounds = tuple(end if abs(end) < np.inf else None for end in own.bounds.tolist())
    given = {
        "constraint": own.shapes,
        "bounds": bounds if bounds != (None, None) else None,
        "pins": pins,
    }
    return {name: value for name, value in given.items() if value}


def _smoothness(posterior: Posterior) -> dict[str, Any]:
    selector = posterior.selector
    if isinstance(selector, ByCriterion) and not selector.shared:
        return {} if selector.is_default else {"criterion": selector.criterion}
    if isinstance(selector, ByDf) and not selector.shared:
        return {"df": selector.df}
    if isinstance(selector, ByCutoff) and not selector.shared:
        return {"cutoff_period": float(selector.period[0])}
    with np.errstate(over="ignore"):
        return {"lam": float(np.exp(posterior.log_lam[0]))}


def _columns(posterior: Posterior, frame: Frame) -> dict[str, Any]:
    rows, terms, subjects = posterior.rows, posterior.problem.terms, posterior.problem.subjects
    given: dict[str, Any] = {} if rows.weights is None else {"weights": rows.weights.copy()}
    if isinstance(family := posterior.problem.family, Mean) and family.size is not None:
        given[family.size_name] = family.size.copy()
    if subjects is not None:
        given["subject"] = subjects.subject.copy()
    if terms is None:
        return given
    if terms.covariates is not None:
        labels = [label for own in frame.covariates for label in own.labels]
        columns = zip(labels, terms.covariates.T.copy(), strict=True)
        given["covariates"] = {label: own for label, own in columns if own.any()}
    breaks = {"jumps": terms.jumps, "kinks": terms.kinks}
    return given | {name: frame.axis.from_numbers(own) for name, own in breaks.items() if len(own)}
