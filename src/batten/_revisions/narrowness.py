"""How far rows stand out from the features around them: steps, runs and narrow peaks.

It needs no fit, so no spike can lead it astray.
"""

from functools import reduce

import numpy as np

from batten._types import Flags, Floats, Integers

# This many rows in a row are a feature, however common spikes are.
RUN = 5
# So are this many, if spikes would form such a run in under this share of series, and each has at
# least this share of the height.
_SHORTEST_PEAK, _BY_CHANCE, _SHOULDER = 3, 0.001, 0.2


class Outline:
    """Of sorted rows. Ties are one site, and faint rows join their neighbours."""

    def __init__(self, x: Floats, y: Floats, weights: Floats) -> None:
        self.site, self.levels = _sites(x, y, weights)
        self.apart = y - self.levels[self.site]
        # How far each row is from its site, or its site from the nearer neighbour.
        self.alone = np.maximum(to_nearer_neighbour(self.levels)[self.site], np.abs(self.apart))

    def heights(self, gross: Floats, clear: Floats) -> tuple[Floats, Floats]:
        """How far each row is above, and below, any run or peak; and the most a spike there can be.

        The heights that are `gross` show how common spikes are. A peak is `clear` of the noise.
        """
        levels, own = (np.array([values, -values]) for values in (self.levels, self.apart))
        above = _above_a_run(levels)
        # Rows that merely lie between two spikes of the other sign, or one and an end, are no peak.
        rise = np.minimum(above, _above_a_run(levels + above[::-1]))
        rise[:, [0, -1]] = 0
        height = above.take(self.site, 1) + own
        clear = np.minimum.reduceat(clear, np.flatnonzero(np.diff(self.site, prepend=-1)))

        shoulder = np.maximum(clear, _SHOULDER * rise)

        def in_peaks(length: int) -> Flags:
            return np.asarray(_held_by_a_run(rise, length) > shoulder).take(self.site, 1)

        rate = ((height > gross) & ~in_peaks(_SHORTEST_PEAK)).any(0).mean()
        rare = [k for k in range(_SHORTEST_PEAK, RUN) if len(clear) * rate**k < _BY_CHANCE]
        in_peak = in_peaks(rare[0]) if rare else False
        return np.where(in_peak, own, height), np.where(
            in_peak, own, np.maximum(height, self.alone)
        )


def _sites(x: Floats, y: Floats, weights: Floats) -> tuple[Integers, Floats]:
    """Each row's site, and each site's weighted median."""
    if weights.min() == weights.max() and (x[1:] > x[:-1]).all():
        return np.arange(len(x)), y
    firsts = np.flatnonzero(np.append(True, x[1:] > x[:-1]))
    knot_weights = np.add.reduceat(weights, firsts)
    halves = np.floor(np.cumsum(knot_weights / (0.5 * np.median(weights))))
    of_knot = np.cumsum(np.append(0, halves[1:] > halves[:-1]))
    site = np.repeat(of_knot, np.diff(firsts, append=len(x)))
    ranked = np.lexsort((y, site))
    running = np.cumsum((weights / np.bincount(site, weights)[site])[ranked])
    middles = np.arange(site[-1] + 1) + 0.5
    lower, upper = (y[ranked[np.searchsorted(running, middles + own)]] for own in (-1e-6, 1e-6))
    return site, (lower + upper) / 2


def to_nearer_neighbour(values: Floats) -> Floats:
    steps = np.abs(np.diff(values, prepend=np.inf, append=np.inf))
    return np.minimum(steps[:-1], steps[1:])


def _above_a_run(values: Floats) -> Floats:
    return values - _held_by_a_run(values, RUN)


def _held_by_a_run(values: Floats, length: int) -> Floats:
    """The highest level that some run of this length through each value keeps, along the rows."""
    length = min(length, values.shape[1])
    runs = values.shape[1] - length + 1
    floors = reduce(np.minimum, (values[:, i : runs + i] for i in range(length)))
    held = np.full(values.shape, -np.inf)
    for i in range(length):
        np.maximum(held[:, i : runs + i], floors, out=held[:, i : runs + i])
    return held
