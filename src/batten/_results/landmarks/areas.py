"""How unsure the integral of a curve is."""

import numpy as np

from batten._results.landmarks.places import Places
from batten._results.landmarks.survey import Survey
from batten._types import Floats

# A standard error is known to 1 part in the root of twice this.
_DRAWS = 256
# Even places from the least limit to the greatest, which may lie beyond the data.
_EVEN = 9


def integral_errors(survey: Survey, a: Floats, b: Floats) -> Floats:
    """(series, pair of limits), from draws of the curve's error."""
    (series, x), found = survey.grid(), np.full((survey.count, len(a)), np.nan)
    (known,) = (~np.isnan(a + b)).nonzero()
    if not (len(series) and len(known)):
        return found
    limits = np.array([a[known], b[known]])
    low, high, period = limits.min(), limits.max(), survey.period
    if period:  # Whole cycles add the same error again.
        cycles, limits = np.divmod(limits, period)
        low, high, x = 0.0, period, x % period
    extra = np.concatenate([limits.ravel(), np.linspace(low, high, _EVEN)])
    x = np.hstack([np.tile(extra, (len(x), 1)), np.clip(x[:, ::2], low, high)])
    order = np.argsort(x, kind="stable")
    x, ranks = np.take_along_axis(x, order, 1), np.argsort(order)[:, : limits.size]
    errors = survey.curve.errors(Places.of_rows(series, x).points(survey.count), 0, _DRAWS)
    errors = errors.reshape(*x.shape, _DRAWS)
    areas, halves = np.zeros((x.shape[1], len(x), _DRAWS)), np.diff(x) / 2
    for k in range(1, x.shape[1]):
        areas[k] = areas[k - 1] + (errors[:, k] + errors[:, k - 1]) * halves[:, k - 1, None]
    ends = areas[ranks, np.arange(len(x))[:, None]].reshape(len(x), 2, -1, _DRAWS)
    between = ends[:, 1] - ends[:, 0]
    if period:
        between += (cycles[1] - cycles[0])[:, None] * areas[-1, :, None]
    found[np.ix_(series, known)] = np.sqrt(np.mean(between**2, -1))
    return found
