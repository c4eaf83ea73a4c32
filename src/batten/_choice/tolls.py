"""The nats of evidence that a model must earn for each departure from the plain spline.

To erase a signal is worse than to follow noise, so whatever can erase one is dear.
"""

import math
from typing import Any

import numpy as np

from batten._choice import bends, floors
from batten._choice.contest import Entry, Model
from batten._choice.periods import Calendar
from batten._fitting.posterior import Posterior
from batten._inputs.rows import Rows
from batten._revisions.codes import missing_codes
from batten._types import Flags, Floats

# The higher order has a head start: where the evidence is even, it has the smaller error. With
# few rows it is little more than a parabola, and starts as far behind. Through a link, curves are
# often straight, and it starts level.
_FEW = 30
ORDER, ADAPTIVE, CORRELATION, UNEVEN, SEASON, EXCESS = -1.0, 1.0, 1.0, 12.0, 10.0, 1.0
# A day, a week or a year was not picked from all periods to suit the data, and pays less.
KNOWN_SEASON = 5.0
# With this many df for each row, too little noise is left to call correlated.
_INTERPOLATING = 0.8
# Slower noise lets the rows stray far from the curve, where a link's working rows no longer stand
# for them, and the evidence means nothing.
_SLOW_FOR_A_LINK = 0.9
# An adaptive fit with this many df for each row cannot show that it is not following correlated
# noise. That then gets the benefit of the doubt, if it costs little but a wider band.
ROUGH_FIT, DOUBT = 0.25, 5.0
# For each row, times the log of how much worse correlated noise predicts it than the rival does.
# It has a limit, since a curve through every row predicts well when readings are held or blurred.
WORSE, MOST_FOR_WORSE = 0.7, 20.0
# More for a spike in a curve that has sharp features of its own, and for one next to another or
# at an end.
AMONG_DETAIL, IN_A_RUN = 1.0, 4.0
# On a link's scale: how far a season may rise between the rows, above its greatest at them.
_OVERSHOOT = 0.3
# Log odds beyond this mean that the rows are separated, and say nothing about a bend.
_SEPARATED = 200.0
# A count is small if its mean is less than this many times its dispersion. This share may be.
_SMALL, _MOST_SMALL = 1.0, 0.1
# Shares of the rows.
_MOST_SPIKES, _AT_A_FLOOR = 0.25, 0.2
# Loud stretches are noise if their residuals are less correlated than this, or else amount to this
# many independent rows. Otherwise they are features that the fit has missed.
_UNCORRELATED, _ENOUGH_LOUD = 0.35, 25.0


@np.errstate(all="ignore")
def tolls(calendar: Calendar, model: Model, posterior: Posterior) -> Floats:
    terms = posterior.problem.terms
    total = np.full(posterior.rows.count, ADAPTIVE * model.adaptive)
    if (correlation := posterior.problem.noise.correlation) is not None:
        # Slow noise is dearer, by the log of the rows that it takes to forget.
        phi = correlation.facts()["phi"]
        total += np.fmax(CORRELATION, np.log((1 + phi) / (1 - phi)))
        total[~large_counts(posterior)] = np.inf
        total[(phi > _SLOW_FOR_A_LINK) & (posterior.problem.link is not None)] = np.inf
        total[posterior.df > _INTERPOLATING * posterior.n] = np.inf
    if model.family == "negative-binomial":  # It has a parameter that the Poisson may not need.
        total += EXCESS
    if model.order > 2:
        total += np.where(posterior.n > _FEW, ORDER * (posterior.problem.family is None), -ORDER)
    if terms is not None and terms.seasons is not None:
        known = (terms.seasons.each[..., None] == calendar.periods).any(2)
        total += np.where(known, KNOWN_SEASON, SEASON).sum(1)
        # Each harmonic's size was fitted too.
        total += [len(own) for own in terms.seasons.multiple]
    if model.order > 2 and model.family == "binomial":
        total[posterior.rows.total(np.abs(posterior.fitted) > _SEPARATED) > 0] = np.inf
    if model.season and posterior.problem.link is not None:
        total[_overshoots(posterior)] = np.inf
    if model.varying_noise:
        total += np.where(_looks_like_noise(posterior), UNEVEN, np.inf)
        total[floors.sinks(posterior)] = np.inf
    if model.adaptive and model.family in (None, "gaussian"):
        total[floors.follows_showers(posterior)] = np.inf
    return total + _for_spikes(model, posterior) if model.outliers else total


def for_worse_prediction(ratio: float, n: float, own: Entry, rival: Entry) -> float:
    """Correlated noise can swallow any signal, so it must also predict each row from the others."""
    rough = rival.model.adaptive and rival.df > ROUGH_FIT * n
    harmless = own.model.adaptive or ratio <= 1
    worse = min(WORSE * n * math.log(ratio), MOST_FOR_WORSE) if ratio > 1 else 0.0
    return worse - DOUBT * (rough and harmless and own.phi > 0)


def _for_spikes(model: Model, posterior: Posterior) -> Floats:
    """A row that is set aside could have been any row, and anywhere in the range of y."""
    rows = posterior.rows
    y = np.where(rows.used, rows.y, np.nan)
    spread = np.fmax.reduceat(y, rows.starts[:-1]) - np.fmin.reduceat(y, rows.starts[:-1])
    positions, n = rows.sorted_positions()
    aside, owner = posterior.problem.set_aside[positions], np.arange(len(n)).repeat(n)
    above = (y - posterior.expected)[positions] > 0
    follows = aside[1:] & aside[:-1] & (above[1:] == above[:-1]) & (owner[1:] == owner[:-1])
    count = np.bincount(owner, aside, len(n))
    in_runs = np.bincount(owner[1:], follows, len(n)).astype(float)
    # Nothing beyond an end shows that the curve does not go there.
    at_end = (np.diff(owner, prepend=-1) != 0) | (np.diff(owner, append=-1) != 0)
    in_runs += np.bincount(owner, aside & at_end, len(n))
    each = np.log(spread * n / count) + 1 + AMONG_DETAIL * model.adaptive
    # With none to set aside, it must not tie with the same model that never looked.
    nats = np.where(count > 0, count * each + IN_A_RUN * in_runs, 1.0)
    return np.where(_are_stray(rows, count), nats, np.inf)


def _are_stray(rows: Rows, count: Any) -> Flags:
    """Spikes are few. Beside a floor of exact zeros, as in rainfall, readings look like them."""
    coded = missing_codes(rows)
    readings = rows.reweighted(~coded)
    at_ends = [rows.total(floors.heights(readings, sign) == 0) for sign in (1, -1)]
    n = rows.total(readings.used)
    has_floor = np.maximum(*at_ends) > _AT_A_FLOOR * n
    return np.asarray(count - rows.total(coded) <= np.where(has_floor, 2, _MOST_SPIKES * n))


def large_counts(posterior: Posterior) -> Flags:
    """Or no counts. The residuals of a run of zeros are all alike, but no sign of correlation."""
    if (sigma := posterior.problem.noise.sigma) is None:
        return np.ones(posterior.rows.count, bool)
    rows = posterior.problem.trusted
    small = rows.used & (rows.used_weights < rows.spread(_SMALL * sigma**2))
    return np.asarray(rows.total(small) <= _MOST_SMALL * posterior.n)


def _overshoots(posterior: Posterior) -> Flags:
    """To reach a day that always has no count, a season's log swings far up between the others."""
    found = np.zeros(posterior.rows.count, bool)
    for s, fit in enumerate(posterior.fits):
        if fit is not None and len(fit.harmonics.period):
            waves, x = fit.waves(fit.harmonics.period > 0), np.unique(fit.x)
            found[s] = waves.at(x[1:] / 2 + x[:-1] / 2).max() > waves.at(x).max() + _OVERSHOOT
    return found


def _looks_like_noise(posterior: Posterior) -> Flags:
    rows, (residuals, owner) = posterior.problem.trusted, bends.residuals(posterior)
    correlation = bends.neighbour_correlation(residuals, owner, rows.count)
    factor = np.asarray(posterior.problem.noise.factor) * rows.used
    independent = (
        rows.total(factor) ** 2 / rows.total(factor**2) * (1 - correlation) / (1 + correlation)
    )
    return np.asarray((correlation < _UNCORRELATED) | (independent > _ENOUGH_LOUD))
