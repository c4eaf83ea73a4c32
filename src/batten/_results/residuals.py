"""What a posterior says about the noise."""

import numpy as np

from batten._fitting.curve_priors import curve_prior, cutoff_period
from batten._fitting.posterior import Posterior
from batten._inputs.points import Points
from batten._types import Floats


def noise_levels(posterior: Posterior, points: Points) -> Floats:
    """The standard deviation of a new observation at weight 1."""
    noise: Floats = points.spread(posterior.sigma)
    factor = posterior.problem.noise.factor
    if factor is not None:
        noise *= np.sqrt(between_rows(posterior, factor, points))
    return noise


def local_periods(posterior: Posterior, points: Points) -> Floats:
    """The cutoff period at each point."""
    prior = curve_prior(posterior.problem)
    periods: Floats = points.spread(cutoff_period(posterior.problem, posterior.log_lam))
    if (stiffness := getattr(prior, "stiffness", None)) is not None:
        periods *= between_rows(posterior, stiffness, points) ** (0.5 / prior.order)
    return periods


def between_rows(posterior: Posterior, per_row: Floats, points: Points) -> Floats:
    """A positive profile that is known at the rows of the fit, interpolated by its logarithm."""
    rows, period = posterior.problem.trusted, curve_prior(posterior.problem).period or None
    logs = np.full(points.size, np.nan)
    for s, used in enumerate(rows.in_order()):
        if len(used):
            x, part = points.own(s)
            logs[part] = np.interp(x, rows.x_of(used), np.log(per_row[used]), period=period)
    return np.asarray(np.exp(logs))


@np.errstate(all="ignore")
def readings(posterior: Posterior, effects: Floats, on_link: bool) -> Floats:
    """Each y over its size, less these effects on the spline's scale."""
    problem, link = posterior.problem, posterior.problem.link
    y = problem.rows.y / getattr(problem.family, "sizes", 1.0)
    if link is None:
        return np.asarray(y - effects)
    linear = link.of(y) - effects
    if on_link:
        return np.where(np.isfinite(linear), linear, np.nan)
    return np.where(np.isnan(linear), y, link.mean(linear))


def standardised(posterior: Posterior) -> Floats:
    """Rows that were set aside are measured too."""
    rows, factor = posterior.problem.working, posterior.problem.noise.factor
    weights = rows.used_weights / (1.0 if factor is None else factor)
    with np.errstate(all="ignore"):
        scaled = (rows.y - posterior.fitted) * np.sqrt(weights) / rows.spread(posterior.sigma)
    return np.where(weights > 0, scaled, np.nan)


def autocorrelation(posterior: Posterior, lags: int) -> Floats:
    (ordered,) = posterior.problem.trusted.in_order()
    values = standardised(posterior)[ordered]
    values = values - values.mean()
    products = np.array(
        [values[lag:] @ values[: len(values) - lag] for lag in range(min(lags + 1, len(values)))]
    )
    with np.errstate(invalid="ignore"):
        return np.asarray(products / products[0])
