"""Calibration: the x at which the curve has some values, as new readings would."""

from collections.abc import Callable

import numpy as np

from batten._inputs.points import Points
from batten._results.landmarks.places import Places
from batten._results.landmarks.survey import NEARLY, Found, Survey
from batten._types import Floats, Integers

# Readings times places, which bounds the memory.
_AT_ONCE = 2**22


def find_inverse(
    survey: Survey,
    readings: Floats,
    band: Callable[[Points], tuple[Floats, Floats]],
    between: Floats | None,
) -> Found:
    """A row for each series and reading. Its interval is where `band` holds it."""
    series, x = survey.grid()
    if between is not None:
        x = np.sort(
            np.clip(between[0] + (x - between[0]) % survey.period if survey.period else x, *between)
        )
        x = np.clip(x, *(own.x[:, None] for own in survey.ends)) if not survey.period else x
    grid = Places.of_rows(series, x)
    tables = [
        own.reshape(x.shape) for own in (survey.values(grid), *band(grid.points(survey.count)))
    ]
    found, size = (
        np.full((3, len(series), len(readings)), np.nan),
        max(_AT_ONCE // max(x.size, 1), 1),
    )
    for first in range(0, len(readings), size):
        own = readings[first : first + size]
        found[..., first : first + size] = _inverted(survey, band, series, x, tables, own)
    place, lower, upper = found.reshape(3, -1)
    columns = {"x": place, "value": np.tile(readings, len(series)), "lower": lower, "upper": upper}
    return Found(series.repeat(len(readings)), dict(columns))


def _inverted(
    survey: Survey,
    band: Callable[[Points], tuple[Floats, Floats]],
    series: Integers,
    x: Floats,
    tables: list[Floats],
    readings: Floats,
) -> Floats:
    """(place, lower or upper; series; reading). A cell lies between two places of the grid."""
    mean, lowest, highest = (own[:, None] for own in tables)
    y = readings[:, None]
    over, side = mean > y, (lowest > y).astype(np.int8) - (highest < y)
    crosses = over[..., 1:] != over[..., :-1]
    touches = (side[..., 1:] * side[..., :-1] <= 0) & ~np.isnan(y)
    found = np.full((3, *crosses.shape[:2]), np.nan)

    # Crossings that the band tells apart leave it open which is meant.
    parts = np.cumsum(side[..., :-1] != 0, -1)
    alone = np.where(crosses, parts, -1).max(-1) == np.where(crosses, parts, x.size).min(-1)
    # Where the band swells in a gap between standards, it may hold the reading again far away.
    touches &= ~alone[..., None] | (parts == np.where(crosses, parts, -1).max(-1, keepdims=True))
    s, r = alone.nonzero()
    middle = (2 * np.cumsum(crosses[s, r], -1) > crosses[s, r].sum(-1, keepdims=True)).argmax(-1)
    places = survey.where(readings[r], Places(series[s], x[s, middle]), x[s, middle + 1])
    found[0, s, r] = np.where(survey.gaps.hold(places), np.nan, places.x)

    s, r = (touches.any(-1) & (survey.multiple[series, None] > 0)).nonzero()
    last = x.shape[1] - 1
    for end, step, outer in (
        (1, 1, touches[s, r].argmax(-1)),
        (2, -1, last - touches[s, r, ::-1].argmax(-1)),
    ):
        found[end, s, r], sides = x[s, outer], side[s, r, outer]
        t, q, cell, sides = (own[sides != 0] for own in (s, r, outer, sides))

        def excess(
            which: Integers, at: Places, y: Floats = readings[q], sides: Integers = sides
        ) -> Floats:
            lower, upper = band(at.points(survey.count))
            return np.where(sides[which] > 0, lower - y[which], y[which] - upper)

        found[end, t, q] = survey.solve(
            excess, Places(series[t], x[t, cell]), x[t, cell + step], NEARLY
        ).x
    return found
