"""The likeliest variances of joint models, for many series in step: lam, seasons and noise.

A point of a search is the level of log lam, the noise's memory and its share of the greatest reach
(see `correlation`), and the log of each season's rate of drift. The noise between neighbours is
the unit throughout, since the data settle that whatever its memory.
"""

import math
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from batten._kernels.tracing import WIDTH
from batten._search.correlation import LEVEL, MEMORY, REACH, Coordinates, long_run_variance
from batten._search.newton import descend, vertex
from batten._search.repertoire import FIRST_HARMONICS, Listed, Repertoire
from batten._smoothers.grouped import group_by
from batten._smoothers.harmonics import MOST_MULTIPLE
from batten._smoothers.joint import Variances
from batten._smoothers.joint_fit import JointFit, JointFits
from batten._smoothers.joint_rows import JointRows
from batten._types import Flags, Floats, Integers

RATES = REACH + 1
# A fall in deviance that is no evidence of anything.
_NO_EVIDENCE = 0.25
# Deviance that drift must earn, and correlation if it was not asked for: 1 and 3 nats.
_FOR_DRIFT, _FOR_CORRELATION = 2.0, 6.0
# In one cycle, the strongest harmonic's amplitude moves by at most this share of its variance.
# Any faster, and it would be a band of noise.
_FASTEST_DRIFT = 0.2
# In one row, a season moves by at most this share of the noise's variance. Any more, and it would
# follow the noise, and leave none from which to tell its size.
_FASTEST_IN_A_ROW = 0.25
# The search starts from a trend that leaves the seasons alone: its cutoff is this many periods.
_FIRST_CUTOFF = 2.0
_MOST_ROUNDS = 5
# New harmonics with this many nats for each row change the noise enough to look at all again.
_NEW_PICTURE = 0.03
# This far in log lam beyond halving its smoothest component, the spline is the polynomial.
_POLYNOMIAL = 6.0
# Rows at one x share their correlated error, so each keeps at least this much of its own.
_TIED_NUGGET = 1e-4
# Correlated noise starts from each memory and reach, with the level raised by each step times the
# order. The first memory is replaced by the faintest that would show.
_NOISES = np.array([[0.0, 0.0], [0.7, 0.0], [2.0, 0.0], [0.4, 0.4]]).repeat(4, 0)
_STIFFER = np.tile([0, 1.0, 2.5, 5.0], 4)
_ALONG = np.linspace(0, 1, WIDTH)


class Given(NamedTuple):
    """What the caller has fixed. A job's `level` is log lam, or else that for independent noise."""

    correlation: Literal["none", "if earned", "always"]
    phi: float | None = None
    level: Floats | None = None
    level_is_lam: bool = False


class Search:
    """Each step takes the jobs that it is for, as `which`, in ascending order."""

    def __init__(self, rows: JointRows, highest: Integers, given: Given, longest: Floats) -> None:
        """A job resolves multiples up to `highest`, and its noise lasts at most `longest` gaps."""
        self.rows, self.given, self.longest = rows, given, longest
        self.harmonics, self.seasons = Repertoire(rows, highest), highest.shape[1]
        self.point = np.full((rows.count, RATES + self.seasons), -np.inf)
        cutoff = _FIRST_CUTOFF * (rows.periods[:, -1] if self.seasons else rows.span / 10)
        self.point[:, LEVEL] = rows.log_lam_of(cutoff)
        self.point[:, MEMORY:RATES] = -math.log1p(-(given.phi or 0)), 0
        self.low, self.high = self.point.copy(), self.point.copy()
        self.low[:, LEVEL], self.high[:, LEVEL] = rows.roughest, rows.smoothest + _POLYNOMIAL
        if given.level is not None:
            level = np.clip(given.level, rows.roughest - _POLYNOMIAL, self.high[:, LEVEL] + 30)
            self.low[:, LEVEL] = self.high[:, LEVEL] = self.point[:, LEVEL] = level

    def run(self) -> list[JointFit]:
        """Harmonics come from the residuals, and their sizes from the fit, until both settle."""
        rows, which = self.rows, np.arange(self.rows.count)
        finished: dict[int, JointFit] = {}
        self.searched = whole = self.harmonics.listed(self.harmonics.size > 0)
        if not self.seasons:
            self._explore(which)
        # With seasons, this fit only shows the first harmonics.
        fits = self._fit(whole, which, only_means=bool(self.seasons))
        for done in range(_MOST_ROUNDS if self.seasons else 0):
            resized = self._resize(which, fits) if done else False
            highest = MOST_MULTIPLE if done else FIRST_HARMONICS
            gained = self.harmonics.add(which, fits.forces, highest)
            changed = (gained > 0) | resized
            if not changed.any():
                break
            finished |= _each(fits, ~changed)
            which, afresh = which[changed], (gained > _NEW_PICTURE * rows.n[which])[changed]
            whole = self._pick_major(which)
            self._explore(which[afresh])
            self._polish(which[~afresh])
            fits = self._fit(whole, which)
        finished |= _each(fits, np.ones(len(which), bool))
        return [finished[job] for job in range(rows.count)]

    def _fit(self, model: Listed, which: Integers, only_means: bool = False) -> JointFits:
        variances = self._variances(model, which, self.point[which, None])
        if self.given.level is None:
            variances.log_lam[self.point[which, LEVEL] >= self.high[which, LEVEL]] = np.inf
        return JointFits(model.joint, which, variances, only_means)

    def _variances(self, model: Listed, which: Integers, points: Floats) -> Variances:
        """`points` are by job, candidate and coordinate."""
        rows, level, memory = self.rows, points[..., LEVEL], points[..., MEMORY]
        size, rates = model.size[which], np.exp(points[..., RATES:]).mT
        drift = (
            model.drift[which] * rates[np.arange(len(which))[:, None], model.joint.season[which]]
        )
        if not memory.any():
            white = np.full(level.shape, -np.inf), np.ones(level.shape)
            return Variances(level.copy(), *white, size, drift)
        coordinates = Coordinates(self.longest[which, None])
        decay, nugget = coordinates.parameters(memory, points[..., REACH])
        nugget = np.where(memory > 0, np.maximum(nugget, _TIED_NUGGET * rows.tied[which, None]), 1)
        log_lam = level + memory * (self.given.level is None)
        if self.given.level is not None and not self.given.level_is_lam:
            log_lam -= np.log(long_run_variance(decay, nugget))
        with np.errstate(divide="ignore"):
            log_decay = np.log(decay) / (rows.usual_gap * rows.span)[which, None]
        unit = np.exp(-memory)[:, None]
        return Variances(log_lam, log_decay, nugget, size * unit, drift * unit)

    def _deviance(self, which: Integers, points: Floats) -> Floats:
        jobs = which.repeat(points.shape[1] // WIDTH)
        variances = self._variances(self.searched, jobs, points.reshape(len(jobs), WIDTH, -1))
        return self.searched.joint.deviance(jobs, variances).reshape(len(which), -1)

    def _pick_major(self, which: Integers) -> Listed:
        """The rest are taken from y while these are searched. Returns the model with all."""
        picked = np.zeros(self.harmonics.size.shape, bool)
        picked[which] = self.harmonics.size[which] > 0
        major, whole = picked & self.harmonics.major(which), self.harmonics.listed(picked)
        self.searched = whole
        if len(long := np.flatnonzero((picked != major).any((1, 2)))):
            targets, fits = self.rows.targets.copy(), self._fit(whole, long, only_means=True)
            for job, fit in _each(fits, np.ones(len(long), bool)).items():
                targets[fit.own_rows, -1] -= fit.seasonal_of(~major[job][picked[job]])
            self.searched = self.harmonics.listed(major, targets)
        return whole

    def _resize(self, which: Integers, fits: JointFits) -> Flags:
        resized = self.harmonics.resize(fits)
        for season in range(self.seasons if resized.any() else 0):
            own = which[resized & (self.point[which, RATES + season] > -np.inf)], RATES + season
            self.low[own], self.high[own] = self._range_of_rate(own[0], season)
        which = which[resized]
        self.point[which] = np.minimum(self.point[which], self.high[which])
        return resized

    def _line(self, which: Integers, coordinate: int, values: Floats) -> Floats:
        points = self.point[which, None].repeat(WIDTH, 1)
        points[..., coordinate] = values
        return self._deviance(which, points)

    def _explore(self, which: Integers) -> None:
        """The likelihood has plateaus and rival minima, so look along lines before descending."""
        if not len(which):
            return
        before = self.point[which]
        self._scan_drifts(which)
        if self.given.level is None:
            levels = _between(self.low[which, LEVEL], self.high[which, LEVEL])
            self.point[which, LEVEL] = _vertex(levels, self._line(which, LEVEL, levels))
        least = self._polish(which)
        if self.given.correlation != "none" and (white := self.high[which, REACH] == 0).any():
            self._try_correlation(which[white], least[white])
        # Drift was judged against other noise, or against a trend too stiff for the data.
        moved = self.point[which, :REACH] - before[:, :REACH]
        if len(stale := which[(moved[:, MEMORY] > 0.3) | (moved[:, LEVEL] < -1)]):
            self._polish(stale[self._scan_drifts(stale)])

    @np.errstate(invalid="ignore")  # A rate of 0 may stay so.
    def _scan_drifts(self, which: Integers) -> Flags:
        """Says where any season's rate has moved much."""
        moved = np.zeros(len(which), bool)
        for season in range(self.seasons):
            own, (low, high) = (which, RATES + season), self._range_of_rate(which, season)
            rates = _between(low, high)
            rates[:, 0] = -np.inf
            deviances = self._line(*own, rates)
            earned = deviances[:, 0] - deviances.min(1) > _FOR_DRIFT
            rate = np.where(earned, _vertex(rates[:, 1:], deviances[:, 1:]), -np.inf)
            moved |= np.abs(rate - self.point[own]) > 1
            self.point[own] = rate
            self.low[own], self.high[own] = np.where(earned, [low, high], -np.inf)
        return moved

    def _range_of_rate(self, which: Integers, season: int) -> tuple[Floats, Floats]:
        rows, size = self.rows, self.harmonics.size[which, season]
        drift, cycles = self.harmonics.drift[which, season], rows.span / rows.periods[:, season]
        low = -np.log((cycles * rows.total_weight)[which] * drift.max(1))
        in_a_cycle = _FASTEST_DRIFT * size.max(1) / drift.max(1)
        # Unlike a sum, this rounds alike however many zeros other jobs have made it carry.
        total = drift.cumsum(1)[:, -1]
        in_a_row = _FASTEST_IN_A_ROW / ((cycles * rows.usual_gap)[which] * total)
        return low, np.maximum(np.log(np.minimum(in_a_cycle, in_a_row)), low + 3)

    def _polish(self, which: Integers) -> Floats:
        """Returns the least deviances."""
        if not len(which):
            return np.empty(0)
        steps, least = np.full((len(which), self.point.shape[1]), 0.5), np.empty(len(which))
        steps[:, MEMORY], steps[:, REACH] = 0.05 + 0.05 * self.point[which, MEMORY], 0.03
        # Searches that move in the same coordinates share a stencil.
        for alike in group_by(map(bytes, self.high[which] > self.low[which] + 2 * steps)):
            jobs, own = which[alike], steps[alike]
            box, deviance = (self.low[jobs], self.high[jobs]), partial(self._deviance_among, jobs)
            found = descend(deviance, self.point[jobs], box, own, 10 * own, _NO_EVIDENCE)
            self.point[jobs], least[alike] = found
        return least

    def _deviance_among(self, jobs: Integers, which: Integers, points: Floats) -> Floats:
        return self._deviance(jobs[which], points)

    def _try_correlation(self, which: Integers, least: Floats) -> None:
        """A smoother trend with correlated noise is a rival to the best with independent noise."""
        given, rows, most = self.given, self.rows, Coordinates(self.longest).most_memory
        if given.phi is not None:
            if given.phi:  # Rows at one x differ by their independent part.
                tied = which[rows.tied[which]]
                self.high[tied, REACH], self.point[tied, REACH] = 1, 0.3
                self._polish(tied)
            return
        points = self.point[which, None].repeat(WIDTH, 1)
        points[..., MEMORY:RATES] = _NOISES
        points[:, :4, MEMORY] = np.minimum(2.5 / np.sqrt(rows.n[which, None]), 0.3)
        points[..., MEMORY] = np.minimum(points[..., MEMORY], most[which, None])
        points[..., REACH] += 0.1 * rows.tied[which, None]
        points[..., LEVEL] += _STIFFER * rows.order
        points[..., LEVEL] = np.minimum(points[..., LEVEL], self.high[which, LEVEL, None])
        deviances = self._deviance(which, points)
        toll = _FOR_CORRELATION * (given.correlation != "always")
        hopeful = (deviances.min(1) < least - toll / 6) | (not toll)
        if not hopeful.any():
            return
        which, white = which[hopeful], (self.point.copy(), self.high.copy())
        self.point[which] = points[hopeful, deviances[hopeful].argmin(1)]
        self.high[which, MEMORY], self.high[which, REACH] = most[which], 1
        lost = which[~(self._polish(which) < least[hopeful] - toll)]
        self.point[lost], self.high[lost] = white[0][lost], white[1][lost]


def _each(fits: JointFits, picked: Flags) -> dict[int, JointFit]:
    """By job."""
    each = (JointFit(fits, place) for place in np.flatnonzero(picked).tolist())
    return {fit.job: fit for fit in each}


def _between(low: Floats, high: Floats) -> Floats:
    return np.asarray(low[:, None] + (high - low)[:, None] * _ALONG)


def _vertex(places: Floats, values: Floats) -> Floats:
    """For rows of evenly spaced places."""
    return np.asarray(places[:, 0] + vertex(values)[0] * (places[:, 1] - places[:, 0]))
