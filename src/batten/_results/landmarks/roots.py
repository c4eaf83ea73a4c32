"""Where a curve or a derivative crosses a value, or turns, and how sure that is."""

from dataclasses import replace

import numpy as np

from batten._results import bands
from batten._results.landmarks.places import Places
from batten._results.landmarks.survey import NEARLY, Found, Survey
from batten._types import Flags, Floats


def find_roots(survey: Survey, value: float) -> Found:
    found, rising = survey.crossings(value, with_ends=survey.is_uncertain)
    return _table(survey, survey, found, rising, value)


def find_extrema(survey: Survey) -> Found:
    slope = replace(survey, derivative=survey.derivative + 1)
    return _table(survey, slope, *slope.crossings(0.0), 0.0)


def _table(reported: Survey, crossing: Survey, found: Places, rising: Flags, value: float) -> Found:
    table = Found(found.series, {"x": found.x, "value": reported.values(found)})
    table.columns.update(rising=rising, is_maximum=~rising)
    missing = bands.needs_order(crossing.derivative, crossing.curve.order)
    ends = _doubt_around(crossing, found, value) if crossing.is_uncertain else (missing, missing)
    table.columns.update(zip(("lower", "upper"), ends, strict=True))
    if reported is not crossing:
        ends = reported.band(found) if reported.is_uncertain else (missing, missing)
        table.columns.update(zip(("value_lower", "value_upper"), ends, strict=True))
    return table


def _doubt_around(survey: Survey, roots: Places, value: float) -> tuple[Floats, Floats]:
    """The stretch around each root on which the band holds the value, within the data."""
    if not len(roots.x):
        return roots.x, roots.x

    def margin(places: Places) -> Floats:
        errors = survey.errors(places) * survey.multiple[places.series]
        return np.abs(survey.values(places) - value) - errors

    series, x = survey.grid()
    series, x = series[has := np.isin(series, roots.series)], x[has]
    if survey.period:
        x = np.hstack([x - survey.period, x, x + survey.period])
    # The curve is furthest from the value about midway between two roots.
    pairs = np.flatnonzero(np.diff(roots.series) == 0)
    middles = roots.pick(pairs).moved(roots.x[pairs] / 2 + roots.x[pairs + 1] / 2)
    grid = Places.merged([Places.of_rows(series, x), roots, middles])
    sure, own, numbers = (
        margin(grid) > 0,
        grid.keys.searchsorted(roots.keys),
        np.arange(len(grid.x)),
    )
    sure[own] = False
    ends = []
    for step in 1, -1:
        stops = sure | (np.diff(grid.series[::step], prepend=-1)[::step] != 0)
        nearest = (
            step * np.maximum.accumulate(np.where(stops, step * numbers, -len(sure))[::step])
        )[::step][own]
        end, open_ = grid.x[nearest], sure[nearest]
        inner = grid.x[nearest[open_] + step]
        end[open_] = survey.solve(
            lambda _, at: margin(at), grid.pick(nearest[open_]), inner, NEARLY
        ).x
        ends.append(np.where(survey.multiple[roots.series] > 0, end, np.nan))
    return ends[0], ends[1]
