"""How far rows stand out from the features around them: steps, runs and narrow peaks.

It needs no fit, so no spike can lead it astray.
"""

from functools import reduce
from itertools import pairwise

import numpy as np

from batten._runs import Runs
from batten._types import Flags, Floats, Integers

# This many rows in a row are a feature, however common spikes are.
RUN = 5
# So are this many, if spikes would form such a run in under this share of series, and each has at
# least this share of the height.
_SHORTEST_PEAK, _BY_CHANCE, _SHOULDER = 3, 0.001, 0.2


class Outline:
    """Of some series' sorted rows. Ties are one site, and faint rows join their neighbours."""

    def __init__(self, rows: Runs, x: Floats, y: Floats, weights: Floats) -> None:
        self.rows, self.sites, self.site, self.levels = rows, rows, np.arange(len(x)), y
        onward = (x[1:] > x[:-1]) & (weights[1:] == weights[:-1])
        onward[rows.lasts[:-1]] = True
        if not onward.all():
            each = (slice(*ends) for ends in pairwise(rows.starts.tolist()))
            sites, levels = zip(
                *(_sites(x[own], y[own], weights[own]) for own in each), strict=True
            )
            self.sites, self.levels = Runs(np.array(list(map(len, levels)))), np.concatenate(levels)
            self.site = np.concatenate(sites) + rows.spread(self.sites.firsts)
        self.apart = y - self.levels[self.site]
        # How far each row is from its site, or its site from the nearer neighbour.
        nearer = to_nearer_neighbour(self.sites, self.levels)
        self.alone = np.maximum(nearer[self.site], np.abs(self.apart))

    def heights(self, gross: Floats, clear: Floats) -> tuple[Floats, Floats]:
        """How far each row is above, and below, any run or peak; and the most a spike there can be.

        The heights that are `gross` show how common spikes are. A peak is `clear` of the noise.
        """
        levels, own = (np.array([values, -values]) for values in (self.levels, self.apart))
        rows, sites, above = self.rows, self.sites, self._above_a_run(levels)
        # Rows that merely lie between two spikes of the other sign, or one and an end, are no peak.
        rise = np.minimum(above, self._above_a_run(levels + above[::-1]))
        rise[:, sites.firsts] = rise[:, sites.lasts] = 0
        height = above.take(self.site, 1) + own
        clear = np.minimum.reduceat(clear, np.flatnonzero(np.diff(self.site, prepend=-1)))

        shoulder = np.maximum(clear, _SHOULDER * rise)

        def in_peaks(length: int) -> Flags:
            return np.asarray(self._held_by_a_run(rise, length) > shoulder).take(self.site, 1)

        in_shortest = in_peaks(_SHORTEST_PEAK)
        rate = rows.total(((height > gross) & ~in_shortest).any(0)) / rows.n
        in_peak = in_shortest & rows.spread(sites.n * rate**_SHORTEST_PEAK < _BY_CHANCE)
        for length in range(_SHORTEST_PEAK + 1, RUN):
            in_peak |= in_peaks(length) & rows.spread(sites.n * rate**length < _BY_CHANCE)
        return np.where(in_peak, own, height), np.where(
            in_peak, own, np.maximum(height, self.alone)
        )

    def _above_a_run(self, values: Floats) -> Floats:
        return values - self._held_by_a_run(values, RUN)

    def _held_by_a_run(self, values: Floats, length: int) -> Floats:
        """The highest level that some run of this length through each site keeps."""
        sites, count = self.sites, values.shape[1]
        padded = np.hstack([values, values[:, [-1] * length]])
        floors = reduce(np.minimum, (padded[:, i : count + i] for i in range(length)))
        # No run crosses into the next series. One with fewer sites is a single run.
        too_late = np.maximum(sites.lasts[:, None] - np.arange(length - 1), sites.firsts[:, None])
        floors[:, too_late] = -np.inf
        held = np.minimum.reduceat(values, sites.firsts, 1).repeat(sites.n, 1)
        for i in range(min(length, count)):
            np.maximum(held[:, i:], floors[:, : count - i], out=held[:, i:])
        return held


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


def to_nearer_neighbour(runs: Runs, values: Floats) -> Floats:
    steps = np.empty(len(values) + 1)
    steps[1:-1], steps[runs.starts] = np.abs(values[1:] - values[:-1]), np.inf
    return np.minimum(steps[:-1], steps[1:])
