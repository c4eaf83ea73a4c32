"""Smoothness that varies along x: a stiffness for each gap, learnt by marginal likelihood."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from batten._errors import InputError, option
from batten._fitting.curve_priors import SplinePrior, curve_prior
from batten._fitting.posterior import Posterior
from batten._fitting.problem import Problem
from batten._fitting.rounding import least_table_variance
from batten._fitting.settle import Revision
from batten._inputs.frame import Frame
from batten._inputs.knots import Knots
from batten._kernels.process import X, Y
from batten._revisions.bins import Bins
from batten._revisions.climb import Climber, Profile
from batten._types import Flags, Floats, Integers

# With fewer knots than the order plus this, there is no profile to learn.
_SPARE_KNOTS = 6
# A long series starts with this many bins, or with so many for each df of its plain fit. It ends
# with so many for each of its own.
_BINS, _FIRST_BINS_PER_DF, _BINS_PER_DF = 1024, 4, 8
_MOST_REFINEMENTS = 6
# A random walk rounds off the valleys beside a peak. This deepens them again.
_CONTRAST = 1.15


class LearnStiffness(Revision):
    patient, turns = True, 2

    def revise(self, posterior: Posterior) -> tuple[Problem, Flags]:
        problem, rows = posterior.problem, posterior.rows
        spline, counts = _spline(problem), problem.independent_knots.counts
        stiffness, level = np.ones(len(rows.y)), np.full(rows.count, np.nan)
        cost = np.zeros(rows.count)
        for series, own, bins in _groups(posterior, counts >= spline.order + _SPARE_KNOTS):
            picked = slice(None) if own is posterior else rows.take(series)[1]
            stiffness[picked], level[series], cost[series] = _learn(own, bins)
        was_flat = np.isnan(np.asarray(spline.likeliest))
        prior = SplinePrior(spline.order, spline.period, stiffness, level, cost)
        return replace(problem, prior=prior), ~(was_flat & np.isnan(level))


def configure(
    problem: Problem, settings: dict[str, Any], frame: Frame
) -> tuple[Problem, list[Revision]]:
    if "segments" in settings:
        raise InputError(
            f"A P-spline has too few pieces to follow local detail, so it cannot be "
            f"{option('adaptive', True)}. Fit a smoothing spline."
        )
    spline, unknown = curve_prior(problem), np.full(problem.rows.count, np.nan)
    prior = SplinePrior(spline.order, spline.period, likeliest=unknown)
    return replace(problem, prior=prior), [LearnStiffness()]


def promise(posterior: Posterior) -> Floats:
    """The nats that a few moves towards a profile gain, for each series."""
    nats = np.zeros(posterior.rows.count)
    for series, own, climber in _climbers(posterior, curve_prior(posterior.problem).order):
        nats[series] = climber.promise(own.likeliest.log_lam, own.log_lam)
    return nats


def earns_a_step(posterior: Posterior) -> Flags:
    """Whether a cubic with this noise would, for each series."""
    earned = np.zeros(posterior.rows.count, bool)
    for series, _, climber in _climbers(posterior, 2):
        profile = climber.with_steps(climber.flat(), np.ones(len(series), bool))
        earned[series] = profile.roughness > 0
    return earned


def _climbers(posterior: Posterior, order: int) -> Iterator[tuple[Integers, Posterior, Climber]]:
    for series, own, bins in _groups(posterior, np.ones(posterior.rows.count, bool)):
        problem, knots = own.problem, own.problem.smoother.knots
        if bins is not None:
            knots = _binned(knots, bins, own.fitted).knots()
        yield series, own, Climber(problem.weighted, knots, order, least_table_variance(problem))


def _groups(
    posterior: Posterior, wanted: Flags
) -> Iterator[tuple[Integers, Posterior, int | None]]:
    """The short series together, then each long one with the number of bins that it starts on."""
    bins = np.maximum(_BINS, _FIRST_BINS_PER_DF * posterior.df)
    long = wanted & (posterior.problem.independent_knots.counts > 2 * bins)
    for series in [np.flatnonzero(wanted & ~long), *np.flatnonzero(long)[:, None]]:
        if len(series):
            yield series, posterior.part(series), int(bins[series[0]]) if long[series[0]] else None


def _binned(knots: Knots, count: int, fitted: Floats) -> Bins:
    """Narrow wherever a fit with a flat profile misses the rows."""
    bins, in_table = Bins(knots, count), knots.of(fitted) / knots.units["y"] - knots.units["centre"]
    bins.split_misfits(knots.table[:, Y] - in_table)
    return bins


def _spline(problem: Problem) -> SplinePrior:
    assert isinstance(problem.prior, SplinePrior)
    return problem.prior


def _learn(posterior: Posterior, bins: int | None) -> tuple[Floats, Floats, Floats]:
    """The stiffness at each row; its log lam, or NaN if it is flat; and its cost in evidence."""
    spline, problem = _spline(posterior.problem), posterior.problem
    if spline.stiffness is not None:
        problem = replace(problem, prior=SplinePrior(spline.order, spline.period))
    rows, knots, order = problem.weighted, problem.smoother.knots, spline.order
    audible = (posterior.audible_sigma / knots.units["y"]) ** 2 / knots.units["weight"]
    least_variance = np.maximum(least_table_variance(problem), audible)
    if spline.stiffness is None and (sigma := problem.noise.sigma) is not None:
        least_variance /= np.maximum(sigma, 1) ** 2  # A flat fit's overdispersion may be detail.
    if bins is None:
        climber = Climber(rows, knots, order, least_variance)
        profile, log_lam = climber.best(), climber.log_lam
    else:
        flat = posterior if spline.stiffness is None else problem.smoother.solve(posterior.log_lam)
        profile, log_lam = _on_bins(problem, _binned(knots, bins, flat.fitted), least_variance)
    return *_as_stiffness(profile, log_lam, knots, order), profile.cost


def _on_bins(problem: Problem, bins: Bins, least_variance: Floats) -> tuple[Profile, Floats]:
    """Choose the roughness on wide bins, then split those that the curve turns within."""
    rows, order, knots = problem.weighted, curve_prior(problem).order, bins.knots()
    climber = Climber(rows, knots, order, least_variance)
    profile, log_lam = climber.best(), climber.log_lam
    log_intensity, roughness = profile.log_intensity, profile.roughness.item()
    for _ in range(_MOST_REFINEMENTS if roughness else 0):
        shares = climber.shares(log_intensity)
        if not bins.split(_BINS_PER_DF * np.maximum(shares, np.roll(shares, 1))):
            break
        coarse, knots = knots, bins.knots()
        log_intensity = _in_gaps(knots.table[:, X], coarse.table[:, X], log_intensity)
        climber = Climber(rows, knots, order, least_variance)
        log_intensity, _ = climber.climb(log_intensity + climber.log_lam - log_lam, roughness)
        log_lam = climber.log_lam
    log_intensity = _in_gaps(bins.places, knots.table[:, X], log_intensity)
    return profile._replace(log_intensity=log_intensity), log_lam


def _in_gaps(x: Floats, coarse_x: Floats, values: Floats) -> Floats:
    """For the gap after each x, from the values of the gaps between the coarse ones."""
    middles = np.append((x[:-1] + x[1:]) / 2, x[-1])
    return np.interp(middles, (coarse_x[:-1] + coarse_x[1:]) / 2, values[:-1])


def _as_stiffness(
    profile: Profile, log_lam: Floats, knots: Knots, order: int
) -> tuple[Floats, Floats]:
    """Scaled so that the plain spline at the same lam has about the same df."""
    starts, counts = knots.extents["start"], knots.counts
    greatest = np.maximum.reduceat(profile.log_intensity, starts)
    frequency = np.exp(
        (profile.log_intensity - greatest.repeat(counts)) * (_CONTRAST / (2 * order))
    )
    widths = np.diff(knots.table[:, X], append=0.0)
    widths[knots.extents["stop"] - 1] = 0
    mean = np.add.reduceat(frequency * widths, starts) / np.add.reduceat(widths, starts)
    stiffness = np.where((profile.roughness > 0).repeat(counts), mean.repeat(counts) / frequency, 1)
    likeliest = log_lam - greatest - 2 * order * np.log(mean)
    per_row = np.append(stiffness ** (2 * order), 1.0)[knots.of_row]
    return per_row, np.where(profile.roughness > 0, likeliest, np.nan)
