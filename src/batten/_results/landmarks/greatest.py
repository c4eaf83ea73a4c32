"""The greatest or least value of a curve over a range, and where it might truly be."""

from dataclasses import replace
from statistics import NormalDist

import numpy as np

from batten._kernels.relief import count_wins
from batten._results.landmarks.places import Places
from batten._results.landmarks.survey import Found, Survey
from batten._types import Floats

# Each is also used with its sign changed.
_DRAWS = 128
# The draws are compared at these shares of the way to where a peak has fallen by some standard
# errors; and over the whole range, at this many even places and this many of the highest others.
_NEAR, _FALLEN, _EVEN, _RIVALS = 1.45 ** -np.arange(14.0), 5.0, 8, 6
_HALVINGS = 2.0 ** -np.arange(16.0)


def find_greatest(survey: Survey, sign: float, between: Floats | None) -> Found:
    """A row for each series that has any of the range. `sign` is -1 for the least."""
    (first, last), period, turns = survey.ends, survey.period, survey.turns
    low, high = np.full((2, survey.count), np.nan)
    low[first.series], high[first.series] = first.x, last.x
    if between is not None:
        low, high = (
            (0 * low + between[:, None])
            if period
            else (np.maximum(low, between[0]), np.minimum(high, between[1]))
        )
        turns = turns.moved(between[0] + (turns.x - between[0]) % period) if period else turns
        turns = Places.merged(
            [turns, first.moved(low[first.series]), first.moved(high[first.series])]
        )
        within = (turns.x >= low[turns.series]) & (turns.x <= high[turns.series])
        turns = turns.pick(within & ~survey.gaps.hold(turns))
    ranked = turns.pick(np.lexsort((-sign * survey.values(turns), turns.series)))
    tops, lasts = ranked.firsts, ranked.lasts
    best = ranked.pick(tops)
    rivals = ranked.x[np.minimum(tops[:, None] + np.arange(1, _RIVALS + 1), lasts[:, None])]
    low, high, unknown = low[best.series], high[best.series], np.full((4, len(tops)), np.nan)
    at_end = np.isin(best.keys, survey.gaps.edges.keys)
    if period and between is None:
        low, high = best.x - period / 2, best.x + period / 2
        rivals = low[:, None] + (rivals - low[:, None]) % period
    at_end |= (best.x == low) | (best.x == high)
    others = np.hstack([rivals, np.linspace(low, high, _EVEN, axis=1)])
    ends = intervals(survey, sign, best, low, high, others) if survey.is_uncertain else unknown
    table = Found(best.series, {"x": best.x, "value": survey.values(best)})
    table.columns.update(zip(("lower", "upper", "value_lower", "value_upper"), ends, strict=True))
    table.columns["at_end"] = at_end
    return table


def intervals(
    survey: Survey, sign: float, tops: Places, low: Floats, high: Floats, others: Floats
) -> Floats:
    """For the place and the value of each top within a range: rows of lower and upper ends.

    They hold the level's share of the tops of draws from the posterior. `others` are more places
    to compare.
    """
    if not len(tops.x):
        return np.empty((4, 0))
    near = _around(survey, sign, tops, low, high)
    x = np.sort(np.hstack([near, others]))
    places = Places.of_rows(tops.series, x)
    heights = np.where(survey.gaps.hold(places), -np.inf, sign * survey.values(places))
    errors = survey.curve.errors(places.points(survey.count), survey.derivative, _DRAWS)
    share, multiple = (1 - survey.level) / 2, survey.multiple[tops.series]
    # Student's t is wider than the draws' normal.
    widening = (multiple / -NormalDist().inv_cdf(share)).repeat(x.shape[1])
    wins, greatest = np.zeros(x.shape), np.empty((len(x), 2 * _DRAWS))
    count_wins()(heights, widening, errors, wins, greatest)
    # A place stands for those around it, but a far one for no more than the peak's own do.
    halves = np.minimum(np.diff(x, prepend=-np.inf), np.diff(x, append=np.inf)) / 2
    halves = np.minimum(halves, np.ptp(near, 1, keepdims=True) * (_NEAR[0] - _NEAR[1]) / 4)
    wins /= np.maximum(wins.sum(1, keepdims=True), 1)
    lower, upper = (
        np.clip(_quantile(x, halves, wins, own), low, high) for own in (share, 1 - share)
    )
    # The top of a flat curve's draws is always above it, so that sets only the outer end.
    rank = round((1 - share) * (2 * _DRAWS - 1))
    outer = sign * np.partition(greatest, rank)[:, rank]
    # Smoothing lowers a peak, so the interval holds a rougher fit's too.
    rougher = replace(survey, curve=survey.curve.less_biased(survey.derivative))
    (least, most), (lowest, highest) = survey.band(tops), rougher.band(tops)
    least, most = np.fmin(least, lowest), np.fmax(most, highest)
    values = (least, np.maximum(most, outer)) if sign > 0 else (np.minimum(least, outer), most)
    found = np.array([np.minimum(lower, tops.x), np.maximum(upper, tops.x), *values])
    return np.where(multiple > 0, found, np.nan)


def _around(survey: Survey, sign: float, tops: Places, low: Floats, high: Floats) -> Floats:
    """Places that close in on each top from both sides."""
    reach = np.column_stack([low, high]) - tops.x[:, None]
    trials = tops.x[:, None, None] + reach[..., None] * _HALVINGS
    heights = survey.values(Places.of_rows(tops.series, trials.reshape(len(reach), -1)))
    falls = sign * (survey.values(tops)[:, None, None] - heights.reshape(trials.shape))
    fallen = falls > _FALLEN * survey.errors(tops)[:, None, None]
    reach *= np.where(fallen, _HALVINGS, 1).min(2)
    near = (reach[..., None] * _NEAR).reshape(len(reach), -1)
    places: Floats = np.column_stack([tops.x[:, None] + near, tops.x])
    return np.clip(places, low[:, None], high[:, None], out=places)


@np.errstate(all="ignore")
def _quantile(x: Floats, halves: Floats, shares: Floats, level: float) -> Floats:
    """Of each row's histogram, whose cells have these middles and half widths."""
    rows, totals = np.arange(len(x)), np.cumsum(shares, 1)
    cell = rows, (totals >= level).argmax(1)
    return np.asarray(x[cell] + halves[cell] * (1 - 2 * (totals[cell] - level) / shares[cell]))
