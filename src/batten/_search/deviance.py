"""Minus twice the restricted log likelihood, at the likeliest noise that is not too quiet."""

from typing import Any

import numpy as np

from batten._smoothers.partial_spline import PartialSpline
from batten._smoothers.smoother import ZOOM, Smoother
from batten._types import Floats


def profiled(misfit: Any, freedom: Any, least_variance: Any) -> Any:
    """All of it but the log determinant, and the constant of the normal density."""
    variance = np.maximum(misfit / freedom, least_variance)
    return freedom * np.log(variance) + misfit / variance


def deviance_at(
    smoother: Smoother, log_lam: Floats, freedom: Any, least_variance: Floats
) -> Floats:
    """Of each series, in the knots' units, and without that constant."""
    if isinstance(smoother, PartialSpline):  # Its fit has both, at a fraction of a zoom's cost.
        log_determinant, misfit = smoother.likelihood(log_lam)
        return np.asarray(profiled(misfit, freedom, least_variance) + log_determinant)
    summary, middle = smoother.zoom(np.arange(smoother.count), log_lam), len(ZOOM) // 2
    misfit = summary.penalised_rss[:, middle] / smoother.knots.units["square"]
    return np.asarray(
        profiled(misfit, freedom, least_variance) + summary.log_determinant[:, middle]
    )
