"""The period of a season that a series may have, from the peaks of its periodogram."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from batten._inputs.axis import CYCLES, Axis
from batten._inputs.rows import Rows
from batten._smoothers.grouped import group_by
from batten._smoothers.harmonics import turns_of
from batten._types import Floats, Integers

# A wave that comes round fewer times than this is part of the trend, unless the calendar has it.
_LEAST_CYCLES, _LEAST_OF_CALENDAR = 3.8, 1.9
# So is one of more rows than this, which the spline follows well and far more quickly.
_LONGEST = 1000
# Fewer distinct x than this cannot show two cycles.
_FEWEST = 11
# In cycles a row.
_FASTEST = 0.42
# The spectrum is worked out at this many points for each that the record resolves, and its level is
# the median of this many resolved ones.
_FINE, _LEVEL = 2, 15
# A peak must stand this far above the greatest that noise would have, as its level is unsure too.
_CLEAR = 6.5
# The highest peak may be this harmonic of the season. Each harmonic must earn this in log power.
_HIGHEST, _TOLL = 14, 1.3
# A period is rounded to whole rows if the peak loses less than this many nats, and to the calendar
# if the phase moves by less than this share of a cycle over the record; or by less than one
# cycle, for a period that is off by no more than one of the shares below.
_ROUNDING_LOSS, _NEAR_CALENDAR = 3.0, 0.35
_NEAR, _NEAR_IN_TIME = 0.01, 0.05
# Whole periods of up to this many rows are common: weeks, months and hours.
_USUAL_ROWS = 24
# In cycles over the record.
_APART = 2.0
# Uneven rows are laid on a grid with at most this many points for each.
_SPARSEST = 4


class Calendar(NamedTuple):
    """Periods that are likely in themselves."""

    periods: Sequence[float]
    is_certain: bool  # whether x is known to be time


def calendar_of(axis: Axis) -> Calendar:
    """Plain numbers are often years or days."""
    if axis.kind == "numbers":
        return Calendar([1.0, 365.25], is_certain=False)
    return Calendar([axis.period("season", name) for name in CYCLES], is_certain=True)


def find_periods(rows: Rows, calendar: Calendar) -> list[float | None]:
    """For each series."""
    if rows.shares_x and rows.used.all():
        order = slice(None) if rows.order is None else rows.order
        step, values = _on_grid(rows.x[order], rows.y.reshape(rows.count, -1)[:, order])
        return _on_grids(np.full(rows.count, step), values, calendar)
    found: list[float | None] = [None] * rows.count
    grids = [_on_grid(rows.x_of(own), rows.y[own][None]) for own in rows.in_order()]
    for series in group_by(values.shape[1] for _, values in grids):
        steps, each = zip(*(grids[s] for s in series.tolist()), strict=True)
        periods = _on_grids(np.array(steps), np.concatenate(each), calendar)
        for s, period in zip(series.tolist(), periods, strict=True):
            found[s] = period
    return found


def _on_grids(step: Floats, values: Floats, calendar: Calendar) -> list[float | None]:
    """A series' values are its `step` apart."""
    found: list[float | None] = [None] * len(values)
    if not values.size:
        return found
    steps = np.diff(values)
    steps = (steps - steps.mean(1, keepdims=True)) / (np.abs(steps).max(1, keepdims=True) + 1e-300)
    size = steps.shape[1]
    # The taper keeps a steep trend from spilling over the spectrum.
    steps *= np.minimum(
        np.minimum(np.arange(1, size + 1), np.arange(size, 0, -1)) / (0.1 * size), 1
    )
    length = _fast_length(_FINE * size)
    power = np.abs(np.fft.rfft(steps, length)) ** 2
    excess = power / _level(power)
    cycles = np.arange(power.shape[1]) * (size / length)
    expected = np.zeros(power.shape, bool)
    for period in calendar.periods:
        own = size * step[:, None] / period
        if (in_record := (own >= _LEAST_OF_CALENDAR) & (own < size)).any():
            expected |= (np.abs(cycles - own) < 0.5) & in_record
    allowed = expected | (cycles >= max(_LEAST_CYCLES, size / _LONGEST))
    # Rows that merely alternate are noise of a kind.
    leading = allowed & (cycles < _FASTEST * size)
    is_top = (power >= np.roll(power, 1, 1)) & (power >= np.roll(power, -1, 1))
    peaks = excess * (leading & is_top)
    peaks[peaks < _CLEAR + math.log(size / 2) * ~expected] = 0
    if not len(series := np.flatnonzero(peaks.any(1))):
        return found
    steps, peak = steps[series], peaks[series].argmax(1)
    frequency, nats = _refined(steps, peak / length), excess[series, peak]
    multiple = _which_harmonic(excess[series], frequency * length)
    periods = multiple / frequency
    in_rows = _to_whole_rows(steps, periods, multiple, nats)
    for job in np.flatnonzero(allowed[series, np.rint(length / periods).astype(int)]).tolist():
        s = int(series[job])
        cycles_seen = size / periods[job] * min(multiple[job], 2)
        known = _in_calendar(periods[job] * step[s], cycles_seen, calendar)
        found[s] = known or float(f"{in_rows[job] * step[s]:.12g}")
    return found


def _on_grid(x: Floats, y: Floats) -> tuple[float, Floats]:
    """The spacing of an even grid, and y on it: ties by their mean, and gaps by straight lines.

    With too few distinct x for any season, the grid is empty.
    """
    firsts = np.flatnonzero(np.append(True, x[1:] > x[:-1]))
    if len(firsts) < _FEWEST:
        return 1.0, y[:, :0]
    if len(firsts) < len(x):
        x, y = x[firsts], np.add.reduceat(y, firsts, axis=1) / np.diff(firsts, append=len(x))
    median = float(np.median(np.diff(x)))
    own = _main_stretch(x, median)
    x, y, gaps = x[own], y[:, own], np.diff(x[own])
    usual = max(median, (x[-1] - x[0]) / (_SPARSEST * len(x)))
    size = round((x[-1] - x[0]) / usual)
    if np.abs(gaps / usual - np.rint(gaps / usual)).mean() < 0.1:  # Rows lie on a lattice.
        size = int(np.rint(gaps / usual).sum())
    if size == len(gaps) and np.ptp(gaps) < usual / 4:
        return float(gaps.mean()), y
    grid, step = np.linspace(x[0], x[-1], size + 1, retstep=True)
    return float(step), np.array([np.interp(grid, x, own) for own in y])


def _main_stretch(x: Floats, usual_gap: float) -> slice:
    """Without what lies beyond a gap that would fill much of the grid, as a mistyped date does."""
    first, last = 0, len(x)
    while (span := x[last - 1] - x[first]) > _SPARSEST * (last - first) * usual_gap:
        cut = first + 1 + int(np.diff(x[first:last]).argmax())
        if x[cut] - x[cut - 1] < span / 3 or max(cut - first, last - cut) < _FEWEST:
            break
        first, last = (first, cut) if cut - first > last - cut else (cut, last)
    return slice(first, last)


def _fast_length(least: int) -> int:
    """An even one with only small factors."""
    return min(odd << max((least - 1) // odd, 1).bit_length() for odd in (1, 3, 5, 9, 15))


def _level(power: Floats) -> Floats:
    """The mean that noise would have near each frequency, from medians of overlapping blocks."""
    resolved = power[:, ::_FINE]
    width = min(_LEVEL + 2 * int(resolved.shape[1] ** 0.5 / 2), resolved.shape[1])
    firsts = np.unique(
        np.minimum(np.arange(0, resolved.shape[1], max(width // 2, 1)), resolved.shape[1] - width)
    )
    medians = np.sort(resolved[:, firsts[:, None] + np.arange(width)])[..., width // 2]
    place = np.interp(
        np.arange(power.shape[1]), _FINE * (firsts + width // 2), np.arange(len(firsts))
    )
    before, share = place.astype(int), place % 1
    after = np.minimum(before + 1, len(firsts) - 1)
    level = (medians[:, before] * (1 - share) + medians[:, after] * share) / math.log(2)
    # The trend's own power falls steeply, which no median of higher frequencies would show.
    low = min(width * _FINE // 2, power.shape[1])
    for below in range(2 * _FINE, min(3 * _FINE + 1, low)):
        level[:, below:low] = np.maximum(level[:, below:low], power[:, : low - below])
    return np.asarray(level + 1e-12 * power.max(1, keepdims=True) + 1e-300)


def _power(steps: Floats, frequency: Floats) -> Floats:
    """Of each series, at its own frequency in cycles a row."""
    turns = np.repeat(turns_of(frequency, 1.0).view(complex), steps.shape[1], 1)
    return np.asarray(np.abs((steps * turns.cumprod(1)).sum(1)) ** 2)


def _refined(steps: Floats, frequency: Floats) -> Floats:
    """The top of the peak that is near it."""
    for width in 0.25 / steps.shape[1], 0.05 / steps.shape[1]:
        left, middle, right = (
            np.log(_power(steps, frequency + k * width) + 1e-300) for k in (-1, 0, 1)
        )
        bend = 2 * middle - left - right
        shift = (right - left) / np.where(bend > 0, 2 * bend, np.inf)
        frequency = frequency + width * np.clip(shift, -2, 2)
    return np.minimum(frequency, 0.5)


def _which_harmonic(excess: Floats, place: Floats) -> Integers:
    """Of its season each peak is: the choice whose other harmonics stand out most."""
    choices, harmonics = np.arange(1, _HIGHEST + 1)[:, None], np.arange(1, 3 * _HIGHEST + 1)
    places = np.rint(harmonics * place[:, None, None] / choices).astype(int)
    counted = (harmonics <= 3 * choices) & (places < excess.shape[1])
    gains = np.log1p(excess[np.arange(len(place))[:, None, None], places * counted]) - _TOLL
    worth = np.where(places[..., 0] < _LEAST_OF_CALENDAR * _FINE, -np.inf, (gains * counted).sum(2))
    return np.asarray(worth.argmax(1) + 1)


def _to_whole_rows(steps: Floats, period: Floats, multiple: Integers, nats: Floats) -> Floats:
    """Where the peak loses little by it."""
    whole = np.maximum(period.round(), 2)
    loss = nats * (1 - _power(steps, multiple / whole) / _power(steps, multiple / period))
    # A long period is near some whole number anyway, so that says less.
    return np.where(loss < _ROUNDING_LOSS * np.minimum(_USUAL_ROWS / period, 1) ** 2, whole, period)


def _in_calendar(period: float, cycles: float, calendar: Calendar) -> float | None:
    """The one that so many cycles cannot tell from this period, if any."""
    near = _NEAR_IN_TIME if calendar.is_certain else _NEAR
    for own in calendar.periods:
        if abs(period / own - 1) * cycles < (1 if abs(own / period - 1) < near else _NEAR_CALENDAR):
            return own
    return None


def is_new(period: float, known: Sequence[float], span: float) -> bool:
    """Whether the record can tell it from the harmonics of some seasons, and from their drift."""
    return all(abs(1 / period - max(round(own / period), 1) / own) * span > _APART for own in known)
