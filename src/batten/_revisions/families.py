"""Counts, proportions and amounts: linearise about the fit, and learn the noise as it goes."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from batten._errors import InputError, option
from batten._fitting.amounts import Gamma, Growth
from batten._fitting.counts import Binomial, NegativeBinomial, Poisson
from batten._fitting.means import Mean, Residuals
from batten._fitting.posterior import Posterior
from batten._fitting.problem import Problem
from batten._fitting.scoring import converge, step
from batten._fitting.settle import Revision
from batten._inputs.frame import Frame
from batten._types import Flags, Floats

_FAMILIES: dict[str, type[Mean]] = {
    own.kind: own for own in (Poisson, NegativeBinomial, Binomial, Gamma)
}
# The smoothness is chosen again until the fit moves by less than this many standard errors, and
# the log of the noise by less than this.
_SETTLED, _SETTLED_NOISE = 0.25, 0.04


class Linearise(Revision):
    stepwise, turns, essential = True, 25, True

    def revise(self, posterior: Posterior) -> tuple[Problem, Flags]:
        problem, rows = posterior.problem, posterior.rows
        before, (change, length) = problem.family, step(posterior)
        assert isinstance(before, Mean)
        moved = replace(before, linear=before.linear + change)
        weights = rows.used_weights * (problem.trusted.used & (problem.trusted.y < np.inf))
        used, known = weights > 0, np.asarray(problem.noise.sigma)
        with np.errstate(all="ignore"):
            mean = np.where(used, moved.mean(moved.linear), 1)
            y, leverage = np.where(used, rows.y, 0), partial(_leverage, posterior)
            residuals = Residuals(rows, weights, y, mean, posterior.df, leverage)
            family, sigma = moved.learnt(residuals)
            drift = np.abs(np.log(sigma / known))
            if family is not moved:
                old, new = (own.deviation(mean, own.sizes, rows.spread) for own in (moved, family))
                drift = np.fmax(drift, rows.total(used * np.abs(np.log(new / old))) / posterior.n)
        problem = replace(problem, family=family, noise=replace(problem.noise, sigma=sigma))
        return problem, (length > _SETTLED) | (drift > _SETTLED_NOISE)

    def finish(self, posterior: Posterior) -> Posterior:
        return converge(posterior)


def _leverage(posterior: Posterior) -> Floats:
    """The spline's own, and an even share of any other df."""
    own, rows = posterior.free_curves.leverage(), posterior.rows
    return np.asarray(own + rows.spread((posterior.df - rows.total(own)) / posterior.n))


def configure(
    problem: Problem, settings: dict[str, Any], frame: Frame
) -> tuple[Problem, list[Revision]]:
    if settings["quantile"] is not None or (kind := family_in(settings)) is None:
        return problem, []
    if settings["varying_noise"]:
        raise InputError(
            f"A family or link already says how the noise varies. Drop {option('varying_noise')}."
        )
    family = kind.first(problem.rows, settings[kind.size_name])
    problem = problem.with_noise(sigma=family.least_sigma(problem.rows))
    return replace(problem, family=family), [Linearise()]


def family_in(settings: dict[str, Any]) -> type[Mean] | None:
    """None for normal noise about the spline itself."""
    name, link = settings["family"], settings["link"]
    if name is None and settings["trials"] is not None:
        name = "binomial"
    name = name or ("poisson" if settings["exposure"] is not None and link is None else "gaussian")
    kind = Growth if (name, link) == ("gaussian", "log") else _FAMILIES.get(name)
    natural = "identity" if kind is None else "logit" if kind is Binomial else "log"
    if link not in (None, natural):
        fix = option("family", "binomial") if link == "logit" else "no family"
        raise InputError(
            f"The {name} family has no {link} link. Drop {option('link')}, or pass {fix}."
        )
    for size, needs in ("exposure", "poisson"), ("trials", "binomial"):
        if settings[size] is not None and (kind is None or kind.size_name != size):
            raise InputError(
                f"The {name} family has no {option(size)}. Pass {option('family', needs)} with it."
            )
    return kind
