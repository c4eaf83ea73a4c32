"""The peaks that the data support, with their sizes."""

import numpy as np

from batten._results.bands import simultaneous_multiple
from batten._results.landmarks.greatest import intervals
from batten._results.landmarks.relief import Relief
from batten._results.landmarks.survey import Found, Survey
from batten._types import Flags

# Slow noise leaves few degrees of freedom for the level, but a season's falls are quick and repeat.
_SEASONAL_FREEDOM = 30.0


@np.errstate(all="ignore")
def find_peaks(survey: Survey, least: float, seasonal: Flags) -> Found:
    relief = Relief.of(survey)
    freedom = np.where(seasonal, _SEASONAL_FREEDOM, 0.0)
    multiple = simultaneous_multiple(survey.level, survey.curve, survey.derivative, freedom)
    peaks, left, right, prominence = relief.clear_peaks(least, multiple)
    own = relief.is_own[peaks]
    peaks, left, right, prominence = peaks[own], left[own], right[own], prominence[own]
    tops, heights, x = relief.places.pick(peaks), relief.heights, relief.places.x
    sides = [relief.passes(peaks, own, heights[peaks] - prominence / 2) for own in (left, right)]
    width = sides[1].x - sides[0].x
    table = Found(tops.series, {"x": tops.x, "value": heights[peaks]})
    table.columns.update(prominence=prominence, width=width)
    others = np.column_stack([own.x for own in sides])
    ends = intervals(survey, 1.0, tops, x[left], x[right], others)
    table.columns.update(zip(("lower", "upper", "value_lower", "value_upper"), ends, strict=True))

    error = relief.of_falls(peaks, np.where(heights[left] > heights[right], left, right))
    # A side moves by its own error over its slope, and both move with the level at half height.
    runs = np.array([1 / np.abs(survey.values(own, 1)) for own in sides])
    of_sides = np.hypot(*(survey.errors(own) * run for own, run in zip(sides, runs, strict=True)))
    of_width = np.hypot(of_sides, error / 2 * runs.sum(0))
    for name, value, spread in ("prominence", prominence, error), ("width", width, of_width):
        margin = spread * survey.multiple[tops.series]
        table.columns[f"{name}_lower"] = np.maximum(value - margin, 0)
        table.columns[f"{name}_upper"] = value + margin
    return table
