"""The curves of a posterior that has terms or subjects: its whole mean, or some of its parts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from batten._fitting.mixed_model import MixedModel, mixed_model
from batten._fitting.posterior import Posterior
from batten._fitting.terms import NO_TERMS, Terms
from batten._inputs.points import Points
from batten._smoothers.joint_fit import Question
from batten._smoothers.mixed import MOST_GROUPS, Spread
from batten._smoothers.shapes import Levels, Steps, Sum, Summand, step_columns
from batten._types import Flags, Floats, Integers

# Of a spline's posterior variance, about this share stands for its bias, which no jackknife sees.
_BIAS = 0.25
# Between its breaks, a season turns no more often than a polynomial with this many terms.
_WAVE_TERMS = 5


class Parts(NamedTuple):
    """Which of them a curve adds up. The trend is the spline with its jumps and kinks."""

    trend: bool = True
    periods: tuple[float, ...] | None = None  # None for all the seasons
    covariates: Floats | None = None  # their columns: one row, or one for each answer; None is 0
    starts: Sequence[int] = ()  # of each series' answers, if so


WHOLE = Parts()


class Between:
    """For each series, how unsure its mean is because subjects differ. Worked out on first use."""

    def __init__(self, posterior: Posterior) -> None:
        self.subjects, self.raw = (
            posterior.problem.subjects,
            replace(posterior.problem, subjects=None),
        )
        self.known: dict[int, tuple[MixedModel, Spread]] = {}

    def __getitem__(self, s: int) -> tuple[MixedModel, Spread]:
        if s not in self.known:
            assert self.subjects is not None
            subjects, used = self.subjects, self._used[s]
            model = mixed_model(self.raw, s, used, subjects.subject[used], subjects.breaks[s])
            self.known[s] = model, Spread(model.mixed, subjects.variances[s], subjects.lam[s])
        return self.known[s]

    @cached_property
    def _used(self) -> list[Integers]:
        return self.raw.weighted.in_order()

    @cached_property
    def freedom(self) -> Floats:
        """Of the jackknife."""
        assert self.subjects is not None
        counts = [len(np.unique(self.subjects.subject[used])) for used in self._used]
        return np.minimum(counts, MOST_GROUPS) - 1.0

    def widened(self, s: int, question: Question, variance: Floats, sigma: float) -> Floats:
        """A variance that took the deviations as given, with theirs. Both are over sigma²."""
        mixed, spread = self[s]
        rows = mixed.rows(question)
        jackknife, modelled = (
            np.square(rows @ own / sigma).sum(1) for own in (spread.jackknife, spread.modelled)
        )
        return np.asarray(np.maximum(np.maximum(jackknife + _BIAS * variance, modelled), variance))


@dataclass(eq=False)
class TermCurves:
    posterior: Posterior
    parts: Parts
    between: Between | None

    @property
    def _terms(self) -> Terms:
        return self.posterior.problem.terms or NO_TERMS

    @property
    def _periods(self) -> list[float]:
        return self._terms.periods if self.parts.periods is None else list(self.parts.periods)

    def _present(self, s: int) -> Flags:
        problem = self.posterior.problem
        return np.ones(0, bool) if problem.terms is None else problem.design.present[s]

    @property
    def _sound(self) -> list[int]:
        return list(np.flatnonzero(self.posterior.fault == 0).tolist())

    @cached_property
    def df(self) -> Floats:
        """Of each series: in a first row that of the trend, and in a second the seasons'."""
        posterior = self.posterior
        seasons = [
            0
            if fit is None
            else fit.seasonal_df[np.isin(fit.harmonics.period, self._periods)].sum()
            for fit in posterior.fits
        ]
        return np.array([(posterior.curve_df - posterior.seasonal_df) * self.parts.trend, seasons])

    @cached_property
    def coefficients(self) -> Floats:
        """(series, free column). NaN for a category that a series lacks."""
        coefficients = np.full((self.posterior.rows.count, self._terms.count), np.nan)
        for s in self._sound:
            if (fit := self.posterior.fits[s]) is not None:
                coefficients[s, self._present(s)] = fit.coefficients
        return coefficients

    def coefficient_errors(self) -> Floats:
        errors = np.full(self.coefficients.shape, np.nan)
        for s in self._sound:
            if (fit := self.posterior.fits[s]) is None:
                continue
            sigma, variance = self.posterior.sigma[s], np.square(fit.root).sum(1)
            if self.between is not None:
                each = Question(fit.x[[0] * len(variance)], 0, False, [], np.eye(len(variance)))
                variance = self.between.widened(s, each, variance, sigma)
            errors[s, self._present(s)] = sigma * np.sqrt(variance)
        return errors

    @cached_property
    def pieces(self) -> Sum:
        posterior, terms, spline = self.posterior, self._terms, self.posterior.curves.pieces
        summands: list[list[Summand]] = [[] for _ in range(posterior.rows.count)]
        ranges = np.full((len(summands), 2), np.nan)
        for s in self._sound:
            own, fit = spline.part(s), posterior.fits[s]
            ranges[s] = own.breaks[[0, -1]]
            if self.parts.trend:
                sizes = self.coefficients[s, len(terms.indicators) :]
                summands[s] += [Summand(own), Summand(Steps(terms.jumps, terms.kinks, sizes))]
            else:  # A series with no season has one of 0.
                summands[s].append(Summand(Levels(np.empty(0), np.empty(0))))
            if self.parts.covariates is not None:
                coefficients = self.coefficients[s, : len(terms.indicators)]
                summands[s].append(Summand(Levels(self._covariates(s), coefficients)))
            if fit is not None and self._periods:
                summands[s].append(Summand(fit.waves(np.isin(fit.harmonics.period, self._periods))))
        jumps = terms.jumps[: len(terms.jumps) * self.parts.trend]
        count = max(spline.terms, _WAVE_TERMS * bool(self._periods))
        return Sum(
            summands, ranges, count, np.append(jumps, np.nextafter(jumps, -np.inf)), spline.period
        )

    def _covariates(self, s: int) -> Floats:
        given = np.asarray(self.parts.covariates)
        return given if given.ndim == 1 else given[self.parts.starts[s] : self.parts.starts[s + 1]]

    def _question(self, s: int, x: Floats, derivative: int) -> Question:
        terms, covariates = self._terms, np.zeros((len(x), len(self._terms.indicators)))
        if self.parts.covariates is not None and not derivative:
            covariates += self._covariates(s)
        steps = step_columns(terms.jumps, terms.kinks, x, derivative) * self.parts.trend
        columns = np.hstack([covariates, steps])[:, self._present(s)]
        return Question(x, derivative, self.parts.trend, self._periods, columns)

    def deviation(self, points: Points, derivative: int) -> Floats:
        posterior, variance = self.posterior, np.zeros(points.size)
        if self.parts.trend:  # The spline's own is a floor, and keeps its digits in any gap.
            variance = posterior.curves.deviation(points, derivative) ** 2
        for s in self._sound:
            x, part = points.own(s)
            if not len(x):
                continue
            question = self._question(
                s, np.where(np.isnan(x), self.pieces.ranges[s, 0], x), derivative
            )
            if (fit := posterior.fits[s]) is not None:
                variance[part] = np.maximum(variance[part], fit.variance_of(question))
            if self.between is not None:
                sigma = posterior.sigma[s]
                variance[part] = self.between.widened(s, question, variance[part], sigma)
            variance[part][np.isnan(x)] = np.nan
        return np.sqrt(variance)

    def leverage(self) -> Floats:
        posterior = self.posterior
        if posterior.problem.terms is None:
            return posterior.curves.leverage()
        leverage = np.zeros(len(posterior.rows.y))
        for fit in filter(None, posterior.fits):
            leverage[fit.positions] = fit.leverage()
        return leverage

    def draw(
        self, s: int, x: Floats, derivative: int, sigma: float, count: int, rng: np.random.Generator
    ) -> Floats:
        posterior, question = self.posterior, self._question(s, x, derivative)
        mean = self.pieces.part(s).at(x, derivative)
        if (fit := posterior.fits[s]) is None:
            errors = (
                posterior.curves.draw(s, x, derivative, sigma, count, rng) - mean
            ) * self.parts.trend
        else:
            errors = sigma * fit.draw_errors(question, count, rng)
        if self.between is None:
            return np.asarray(mean + errors)
        model, spread = self.between[s]
        modes = model.rows(question) @ spread.jackknife
        errors = _BIAS**0.5 * errors + rng.standard_normal((count, modes.shape[1])) @ modes.T
        # Scaled to the standard errors, which have floors that these parts lack.
        points = Points(
            x, np.where(np.arange(posterior.rows.count + 1) > s, len(x), 0), shared=False
        )
        given = sigma * replace(self, between=None).deviation(points, derivative)
        drawn = np.sqrt(_BIAS * given**2 + np.square(modes).sum(1)) + 1e-300
        return np.asarray(mean + errors * (sigma * self.deviation(points, derivative) / drawn))
