"""Sentences on what is doubtful about a fit, each with its fix."""

from collections.abc import Iterator

import numpy as np

from batten._errors import option
from batten._fitting.curve_priors import CurvePrior
from batten._fitting.posterior import Posterior
from batten._fitting.selectors import ByCriterion
from batten._inputs.frame import Frame
from batten._types import Flags

# x that covers less than this share of a period says little about a cycle.
_LITTLE_OF_A_CYCLE = 0.25


def remarks(posterior: Posterior, frame: Frame) -> Iterator[str]:
    prior, sound = posterior.problem.prior, posterior.fault == 0
    if isinstance(prior, CurvePrior) and prior.period and sound.any():
        span = float(np.nanmax(frame.x) - np.nanmin(frame.x))
        if span < _LITTLE_OF_A_CYCLE * prior.period:
            yield (
                f"x spans only {span:g}, but {option('period', prior.period)} makes the curve "
                "repeat along x. If it is y that wraps round, as an angle does, unwrap y and drop "
                f"{option('period')}."
            )
    unsmoothed = sound & (posterior.log_lam == -np.inf)
    if isinstance(posterior.selector, ByCriterion) and unsmoothed.any():
        yield (
            f"{_whose(unsmoothed, frame)} the criterion found nothing to smooth away. If the data "
            f"are noisy, set the smoothness yourself, with {option('df')}."
        )


def _whose(series: Flags, frame: Frame) -> str:
    return f"In {series.sum():,} of {len(series):,} series" if frame.layout.shape else "Here"
