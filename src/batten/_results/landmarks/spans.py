"""Where a curve or a derivative is surely above or below a value."""

import numpy as np

from batten._results import bands
from batten._results.landmarks.places import Places
from batten._results.landmarks.survey import NEARLY, Found, Survey
from batten._types import Floats, Integers


def find_spans(survey: Survey, value: float) -> Found:
    """Where the simultaneous band leaves it out."""
    curve = survey.curve.less_biased(survey.derivative)
    multiple = bands.simultaneous_multiple(survey.level, curve, survey.derivative)

    def clearance(places: Places) -> Floats:
        """How far the band is above the value, and how far below."""
        lower, upper = curve.band(places.points(survey.count), survey.derivative, multiple)
        # A bound's own band touches it, to rounding.
        return np.array([lower - value, value - upper]) - 1e-9 * (upper - lower)

    grid = Places.merged([Places.of_rows(*survey.grid()), survey.turns])
    grid = grid.pick(~survey.gaps.hold(grid))
    above, below = clearance(grid) > 0
    signs = above.astype(np.int64) - below
    joined = ~survey.gaps.part(grid)
    same = joined & (np.diff(signs) == 0)

    def edges(inner: Integers, step: int) -> Floats:
        x, (open_,) = grid.x[inner], np.append(joined, False)[inner - (step < 0)].nonzero()
        side = (signs[inner[open_]] < 0).astype(np.int64)

        def excess(which: Integers, places: Places) -> Floats:
            return np.asarray(clearance(places)[side[which], np.arange(len(which))])

        x[open_] = survey.solve(
            excess, grid.pick(inner[open_]), grid.x[inner[open_] + step], NEARLY
        ).x
        return x

    firsts, lasts = (
        np.flatnonzero((signs != 0) & ~own[: len(signs)])
        for own in (np.append(False, same), np.append(same, False))
    )
    series, start, end, sign = (
        grid.series[firsts],
        edges(firsts, -1),
        edges(lasts, 1),
        signs[firsts],
    )
    kept = np.ones(len(series), bool)
    if survey.period and len(series):  # One that runs through the seam is a single span.
        first, last = Places(series, start).firsts, Places(series, start).lasts
        through = (first < last) & (sign[first] == sign[last])
        through &= end[last] - start[first] > (1 - 1e-12) * survey.period
        end[last[through]], kept[first[through]] = end[first[through]] + survey.period, False
    return Found(series[kept], {"start": start[kept], "end": end[kept], "sign": sign[kept]})
