"""What joint models say at given variances: their terms, and how sure they are."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from batten._kernels import joint as kernels
from batten._kernels.belief import disturbances
from batten._kernels.joint import (
    BEGIN,
    DRIFT,
    EACH,
    END,
    FREE,
    GAP,
    LEAST_CROSSED,
    REACH,
    SCALE,
    SIZE,
    STATES,
    VARIANCE,
    WAVES,
)
from batten._smoothers.grouped import group_by
from batten._smoothers.harmonics import Harmonics, Waves
from batten._smoothers.joint import NO_SHOCKS, Joint, Stops, Variances
from batten._smoothers.joint_pass import Pass
from batten._smoothers.joint_rows import GREATEST_FOR_VARIANCES, GREATEST_GROWTH
from batten._types import Flags, Floats, Integers

# Random numbers and draws that are held at once.
_NOISE_AT_ONCE, _DRAWS_AT_ONCE = 2**23, 64


class Question(NamedTuple):
    """A derivative at some x, of a sum of the model's parts."""

    x: Floats
    derivative: int
    spline: bool
    periods: Sequence[float]  # of the seasons
    columns: Floats  # the free columns' own derivatives, at each x


class Shares(NamedTuple):
    """For each harmonic: its part of the penalty over sigma^2, and its share of the df."""

    roughness: Floats
    df: Floats


class JointFits:
    """Of some of a joint model's jobs, with one candidate each. Arrays are padded as its are."""

    def __init__(
        self, joint: Joint, which: Integers, variances: Variances, only_means: bool = False
    ) -> None:
        """With `only_means` it has the terms and the likelihood, but no df or RSS."""
        self.joint, self.which, self.variances = joint, which, variances
        self.jobs, self.settings = joint.prepared(which, variances)
        lead, (count, widest) = 1 + joint.rows.order, (len(which), joint.multiple.shape[1])
        sums = np.zeros((count, kernels.LIKELIHOOD + 1, lead + 2 * widest))
        self.forces, self.log_determinant = np.zeros(len(joint.targets)), np.empty(count)
        # By place: its mixing of the targets, and its last amplitudes.
        self.ends: dict[int, tuple[Floats, Floats]] = {}
        for alike in group_by(self.jobs[:, FREE].tolist()):
            found = Pass(joint.rows.order, self.jobs[alike], self.settings[alike], joint.stops)
            sums[alike, :, : found.states] = found.smooth(self.forces, only_means)
            self.log_determinant[alike] = found.log_determinant
            ends = zip(found.mixing, found.last_amplitudes, strict=True)
            self.ends.update(zip(alike.tolist(), ends, strict=True))
        self.log_determinant += sums[:, kernels.LIKELIHOOD, 0]
        self.rss, self.residual_df = sums[:, kernels.ROUGHNESS, 0], sums[:, kernels.SHARE, 0]
        least = joint.rows.rounding[which] + 1e-200
        self.misfit = np.maximum(sums[:, kernels.LIKELIHOOD, 1], least)
        variance = np.maximum(self.rss, least) / np.maximum(self.residual_df, 1e-3)
        paired = (sums[..., lead::2] + sums[..., lead + 1 :: 2]).swapaxes(0, 1)
        paired[::2] /= variance[:, None]
        self.of_drift = Shares(*paired[:2] * self.settings[:, DRIFT::2, 0])
        self.of_size = Shares(*paired[2:4] * variances.size[..., 0])


class JointFit:
    """One of those, by its place among them."""

    def __init__(self, fits: JointFits, place: int) -> None:
        self.fits, self.place, self.job = fits, place, int(fits.which[place])
        self.joint, self.rows = fits.joint, fits.joint.rows
        begin, end, self._first_wave, _, self._states, self._free, _ = fits.jobs[place].tolist()
        self._mixing, self._last_amplitudes = fits.ends[place]
        self.own_rows, self.order = slice(begin, end), self.rows.order
        self._amplitudes = slice(self._states - 1 - self.order)
        self._harmonics = slice(self._amplitudes.stop // 2)
        self.settings = fits.settings[place, :, 0]

    @cached_property
    def harmonics(self) -> Harmonics:
        own = self.job, self._harmonics
        return Harmonics(self.joint.period[own], self.joint.multiple[own].astype(float))

    @property
    def x(self) -> Floats:
        """Of its used rows, ascending."""
        return self.rows.x[self.own_rows]

    @property
    def positions(self) -> Integers:
        return self.rows.positions[self.own_rows]

    @property
    def log_lam(self) -> float:
        return float(self.fits.variances.log_lam[self.place, 0])

    @property
    def size(self) -> Floats:
        return self.fits.variances.size[self.place, self._harmonics, 0]

    @property
    def drift(self) -> Floats:
        return self.fits.variances.drift[self.place, self._harmonics, 0]

    @property
    def drift_df(self) -> Floats:
        """For each harmonic."""
        return self.fits.of_drift.df[self.place, self._harmonics]

    @property
    def seasonal_df(self) -> Floats:
        """For each harmonic."""
        return np.asarray(self.fits.of_size.df[self.place, self._harmonics] + self.drift_df)

    @property
    def coefficients(self) -> Floats:
        """Of the free columns."""
        rows, mixing = self.rows, self._of_columns(self._mixing)
        per_unit = rows.least_squares[self._columns] - mixing[:, 0]
        return np.asarray(per_unit * rows.y_unit[self.job] / rows.spreads[self._columns])

    @property
    def root(self) -> Floats:
        """Its rows' products are the coefficients' covariances over sigma^2."""
        root = self._of_columns(self._mixing)[:, 1:]
        return np.asarray(root / self.rows.spreads[self._columns][:, None] / self._weight_unit**0.5)

    @property
    def _columns(self) -> tuple[int, slice]:
        """Where its own are, in the rows' figures for the free columns."""
        return self.job, slice(self.rows.spreads.shape[1] - self.rows.widths[self.job], None)

    def _of_columns(self, mixing: Floats) -> Floats:
        return mixing[self._free - self.rows.widths[self.job] : self._free]

    @property
    def _weight_unit(self) -> float:
        return float(self.rows.weight_unit[self.job])

    @property
    def _span(self) -> float:
        return float(self.rows.span[self.job])

    @property
    def _drifts(self) -> Floats:
        """Of each amplitude, over the span."""
        return self.settings[DRIFT::2][self._harmonics].repeat(2)

    @property
    def stops(self) -> Stops:
        (table, waves, targets), own = self.joint.stops, self.own_rows
        shape = own.stop - own.start, self._amplitudes.stop
        waves = waves[self._first_wave :][: shape[0] * shape[1]].reshape(shape)
        return Stops(table[own], waves, targets[own, self._columns[1]])

    def _pass(self, stops: Stops, asked: Floats, shocks: Floats = NO_SHOCKS) -> Pass:
        jobs = self.fits.jobs[self.place : self.place + 1].copy()
        fitted = stops.targets.shape[1] - self.rows.widths[self.job]
        jobs[0, [BEGIN, END, WAVES]] = 0, len(asked), 0
        jobs[0, SIZE] = jobs[0, STATES] + jobs[0, FREE] + fitted
        stops = Stops(*map(np.ascontiguousarray, stops))
        return Pass(self.order, jobs, self.settings[None, :, None], stops, asked, shocks)

    @cached_property
    def amplitudes(self) -> Floats:
        """At each row, from the last back: a step is its variance times the later rows' pull."""
        (table, waves, _), drifts = self.stops, self._drifts
        last = self._last_amplitudes[self._amplitudes]
        if not drifts.any():
            return np.broadcast_to(last, waves.shape)
        steps = np.cumsum((waves * self.fits.forces[self.own_rows, None])[:0:-1], 0)
        steps *= table[:0:-1, GAP, None] * drifts
        amplitudes = np.zeros(waves.shape)
        np.cumsum(steps, 0, out=amplitudes[-2::-1] if len(steps) else None)
        return np.asarray(np.subtract(last, amplitudes, out=amplitudes))

    def seasonal_of(self, picked: Flags | None = None) -> Floats:
        """Of some harmonics or all, at each used row, in the joint's unit of y."""
        columns = slice(None) if picked is None else picked.repeat(2)
        return np.asarray(
            np.einsum("ij,ij->i", self.amplitudes[:, columns], self.stops.waves[:, columns])
        )

    def waves(self, picked: Flags) -> Waves:
        x, amplitudes = self.x, np.ascontiguousarray(self.amplitudes).view(complex)
        rows = np.flatnonzero(np.append(True, x[1:] > x[:-1]))
        if not self.drift[picked].any():
            rows = np.unique(rows[[0, -1]])
        own = amplitudes[rows][:, picked].conj() * self.rows.y_unit[self.job]
        return Waves(self.harmonics.some(picked), x[rows], own)

    def leverage(self) -> Floats:
        stops = self.stops
        asked = np.hstack([np.zeros((len(stops.table), 1 + self.order)), stops.waves])
        asked[:, 1] = 1
        found = self._pass(stops, asked)
        report, answered = found.answer()
        left = stops.targets[:, :-1] @ self._of_columns(found.mixing[0]) - answered
        return np.asarray(report[:, kernels.OWN_WEIGHT] + (left * report[:, EACH:])[:, 1:].sum(1))

    def variance_of(self, question: Question) -> Floats:
        """Over sigma^2."""
        stops, asked, at, columns = self._with_points(question)
        stops, power = stops._replace(table=stops.table.copy()), 1 / (2 * self.order - 1)
        stops.table[:, LEAST_CROSSED : REACH + 1] *= (
            GREATEST_FOR_VARIANCES / GREATEST_GROWTH
        ) ** power
        found = self._pass(stops, asked)
        report, answered = found.answer()
        left = answered[at, 1:] - columns @ self._of_columns(found.mixing[0])[:, 1:]
        before = np.einsum("ij,ij->i", found.answers[at, : self._states], asked[at])
        variance = np.maximum(before - report[at, kernels.SHRINKAGE], 0)
        variance += np.square(left).sum(1)
        for size, loading in self._before_the_data(question):
            variance += size * loading**2
        return np.asarray(variance / self._weight_unit)

    def draw_errors(self, question: Question, count: int, rng: np.random.Generator) -> Floats:
        """As (count, x), over sigma: what the smoother makes of data from its own model."""
        (table, waves, targets), asked, at, columns = self._with_points(question)
        out = np.empty((count, len(at)))
        at_once = int(np.clip(_NOISE_AT_ONCE // asked.size, 1, _DRAWS_AT_ONCE))
        for first in range(0, count, at_once):
            draws = min(at_once, count - first)
            shocks = self._shocks(table, draws, rng)
            spread = np.sqrt(np.where(table[:, SCALE] > 0, table[:, VARIANCE], 0))
            noise = rng.standard_normal((len(table), draws)) * spread[:, None]
            noise *= self.settings[kernels.NUGGET] ** 0.5
            stops = Stops(table, waves, np.hstack([targets[:, :-1], noise]))
            found = self._pass(stops, asked, shocks)
            fitted = self._of_columns(found.mixing[0])[:, :draws]
            out[first : first + draws] = (found.answer()[1][at, :draws] - columns @ fitted).T
        for size, loading in self._before_the_data(question):
            out += rng.standard_normal((count, 1)) * np.sqrt(size) * loading
        return np.asarray(out / self._weight_unit**0.5)

    def _shocks(self, table: Floats, draws: int, rng: np.random.Generator) -> Floats:
        """(stop, draw, state): the state's random steps. The first holds its start."""
        order, settings, gaps = self.order, self.settings, table[:, GAP]
        shocks = rng.standard_normal((len(table), draws, self._states))
        variances = np.ones((len(table), shocks.shape[2]))
        variances[1:, 0] = -np.expm1(2 * settings[kernels.LOG_DECAY] * gaps[1:])
        variances[:, 1 + order :] = gaps[:, None] * self._drifts
        variances[0, 1 + order :] = self.size.repeat(2)
        shocks *= np.sqrt(variances)[:, None]
        reach = np.maximum(table[:, LEAST_CROSSED], table[:, REACH] * settings[kernels.BANDWIDTH])
        intensity = table[:, kernels.INTENSITY, None] * settings[kernels.PER_LAM]
        parts = disturbances(order, np.minimum(gaps, reach)[:, None], intensity)
        for k, (size, direction) in enumerate(parts, 1):
            shocks[..., k] *= np.sqrt(size)
            for i, entry in enumerate(direction[:-1], 1):
                shocks[..., i] += entry * shocks[..., k]
        return shocks

    def _with_points(self, question: Question) -> tuple[Stops, Floats, Integers, Floats]:
        """Stops at the rows and the points, what is asked at each, and which are the points.

        A point before the data stops at their start, and asks for the extrapolation from there.
        Last come the question's free columns, in the units of the targets.
        """
        x, k, order = self.x, question.derivative, self.order
        within = np.maximum(question.x, x[0])
        same = np.array_equal(within, x)
        (table, waves, targets), at = (
            (self.stops, np.arange(len(x))) if same else self._stops_at(within)
        )
        asked = np.zeros((len(table), 1 + order + waves.shape[1]))
        step = np.full(len(at), self._span**-k)
        for j in range(order - k if question.spline else 0):
            asked[at, 1 + k + j] = step
            step = step * (question.x - within) / self._span / (j + 1)
        asked[at, 1 + order :] = self._waves_of(question)
        # The spline carries the level that centring took from the columns.
        columns = question.columns - self.rows.centres[self._columns] * (question.spline and not k)
        return Stops(table, waves, targets), asked, at, columns / self.rows.spreads[self._columns]

    def _stops_at(self, x: Floats) -> tuple[Stops, Integers]:
        """The rows' stops with these among them, which read nothing; and where they are."""
        n = len(self.x)
        every_x = np.concatenate([self.x, x])
        ascending = np.argsort(every_x, kind="stable")
        is_row, at = ascending < n, np.argsort(ascending)[n:]
        next_row = np.minimum(np.cumsum(is_row) - is_row, n - 1)
        table, waves, targets = (own[next_row] for own in self.stops)
        gaps = np.diff(every_x[ascending], prepend=self.x[0]) / self._span
        table[:, LEAST_CROSSED : REACH + 1] *= (gaps / (table[:, GAP] + 1e-100))[:, None]
        table[every_x[ascending] > self.x[-1], LEAST_CROSSED] = np.inf
        table[:, GAP], table[at, VARIANCE], table[at, SCALE] = gaps, 1e200, 0
        return Stops(table, waves, targets), at

    def _waves_of(self, question: Question) -> Floats:
        wanted = np.isin(self.harmonics.period, question.periods)
        return (self.harmonics.at(question.x, question.derivative) * wanted).view(float)

    def _before_the_data(self, question: Question) -> Iterator[tuple[Floats, Floats]]:
        """The independent parts of the change from the first row back to each point."""
        k = question.derivative
        distance = np.maximum(self.x[0] - question.x, 0) / self._span
        if not distance.any():
            return
        intensity = self.stops.table[0, kernels.INTENSITY] * self.settings[kernels.PER_LAM]
        for size, direction in disturbances(self.order, distance, intensity)[k:] * question.spline:
            yield size, direction[k] * self._span**-k
        for drift, loading in zip(self._drifts, self._waves_of(question).T, strict=True):
            yield drift * distance, loading
