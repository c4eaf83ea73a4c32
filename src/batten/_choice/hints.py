"""Quick looks at a fit, which say for which series a costlier model is worth a try."""

import numpy as np

from batten._choice import bends
from batten._choice.periods import Calendar, find_periods
from batten._choice.tolls import ROUGH_FIT
from batten._fitting.posterior import Posterior
from batten._fitting.rounding import find_rounding, least_table_variance
from batten._inputs.rows import Rows
from batten._revisions.autocorrelation import AR1, usual_gaps
from batten._revisions.oddness import beyond_chance
from batten._revisions.prediction import Predictor
from batten._revisions.spikes import SetSpikesAside
from batten._revisions.steps import find_step
from batten._revisions.stiffness import earns_a_step, promise
from batten._search.minimum import minimise
from batten._search.objective import Objective
from batten._types import Flags, Floats
from batten.criteria import REML

# Nats that a profile's first steps must gain, unless the series is this short or this long.
PROMISING, _SHORT, _LONG = 0.5, 30, 2048
# Correlation of the residuals is worth a look from this many standard errors, within these sizes.
_CORRELATED, _SIZES = 2.3, (0.03, 0.15)
# A fit with this many df for each row is compared with one that has this typical correlation, which
# may be so many nats less likely.
_FOLLOWING, _DECAY, _NUGGET, _SLACK = 0.1, 0.6, 0.2, 1.5
# A season holds more than this many runs of equal readings.
_RUNS_IN_A_CYCLE = 4.0
# In standard deviations, short of what is beyond chance.
_IN_THE_TAIL = 0.7
# In rows of equal readings.
_LONG_RUN = 5
# It is 3 for normal noise.
_KURTOSIS = 3.6
# Rows for each distinct x.
_REPLICATED = 1.3


def uneven_noise(posterior: Posterior) -> Flags:
    return np.asarray(bends.unevenness(posterior) > bends.UNEVEN)


def spikes(posterior: Posterior) -> Flags:
    # A fit that follows every row leaves no residuals to go by.
    odd = ~(bends.greatest(posterior) < beyond_chance(posterior.n)) | (
        posterior.df > posterior.n / 2
    )
    if odd.any():
        problem = SetSpikesAside().start(posterior.problem.take(np.flatnonzero(odd)))
        odd[odd] = problem.rows.total(problem.set_aside) > 0
    return np.asarray(odd)


def periods(posterior: Posterior, calendar: Calendar) -> list[float | None]:
    """The steps that rounding leaves on a slope come round too, but are no season."""
    rows = posterior.problem.trusted
    found = find_periods(rows, calendar)
    if not any(found):
        return found
    run, gap = find_rounding(rows).run, _mean_gap(posterior)
    pairs = zip(found, np.where(run > 2, _RUNS_IN_A_CYCLE * run * gap, 0).tolist(), strict=True)
    return [period if period and period > least else None for period, least in pairs]


def _mean_gap(posterior: Posterior) -> Floats:
    """Between distinct x, with any breaks in the record cut short."""
    _, covered = usual_gaps(posterior.problem.trusted)
    return np.asarray(covered / np.maximum(posterior.problem.independent_knots.counts, 1))


@np.errstate(all="ignore")
def evenly_rough(posterior: Posterior) -> Flags:
    """A rough fit whose steps have the tails of normal noise. Local detail has longer ones."""
    rows, rough = posterior.problem.trusted, posterior.df > _FOLLOWING * posterior.n
    if not rough.any():
        return rough
    positions, counts = rows.sorted_positions()
    owner = np.arange(rows.count).repeat(counts)
    steps = np.diff(
        posterior.fitted[positions] / posterior.problem.independent_knots.units["y"][owner]
    )
    squares = steps**2 * (owner[1:] == owner[:-1])
    second, fourth = (np.bincount(owner[1:], own, rows.count) for own in (squares, squares**2))
    return np.asarray(rough & (counts * fourth < _KURTOSIS * second**2))


def detail(posterior: Posterior) -> Flags:
    """On a long series the whole profile is quicker than a hint, as it is learnt on bins."""
    long = posterior.problem.independent_knots.counts > _LONG
    return _or_promising(long | (posterior.n <= _SHORT), posterior)


@np.errstate(all="ignore")
def hidden_detail(posterior: Posterior) -> Flags:
    """Correlated noise that has taken a sharp feature has a tail that noise would not."""
    residuals, owner = bends.residuals(posterior)
    squares = np.bincount(owner, residuals**2, posterior.rows.count) / posterior.n
    greatest = np.zeros(posterior.rows.count)
    np.maximum.at(greatest, owner, np.abs(residuals))
    return _or_promising(
        greatest > (beyond_chance(posterior.n) - _IN_THE_TAIL) * np.sqrt(squares), posterior
    )


def missed_step(posterior: Posterior) -> Flags:
    problem = posterior.problem
    step = find_step(problem.smoother.knots, posterior.details, least_table_variance(problem))
    wanted = step.is_worth_a_look
    if wanted.any():
        wanted[wanted] = earns_a_step(posterior.part(np.flatnonzero(wanted)))
    return wanted


def _or_promising(wanted: Flags, posterior: Posterior) -> Flags:
    """Those, and the series for which the first moves towards a profile gain anything."""
    if not wanted.all():
        wanted[~wanted] = promise(posterior.part(np.flatnonzero(~wanted))) > PROMISING
    return wanted


@np.errstate(all="ignore")
def correlation(posterior: Posterior) -> Flags:
    """A smooth fit leaves it in the residuals. A rough one may have followed it."""
    knots, n, df = posterior.problem.independent_knots, posterior.n, posterior.df
    wanted = (bends.excess_correlation(posterior) > np.clip(_CORRELATED / np.sqrt(n), *_SIZES)) | (
        df > ROUGH_FIT * n
    )
    if (unsure := ~wanted & (df > _FOLLOWING * n)).any():
        wanted[unsure] = _gain_from_correlation(posterior.part(np.flatnonzero(unsure))) > -_SLACK
    if wanted.any():
        wanted &= ~_is_switching(posterior.problem.trusted)
    # Replicates show the noise themselves, and are seldom a time series.
    return np.asarray(wanted & (n - knots.tallies["repeats"] < _REPLICATED * knots.counts))


def _is_switching(rows: Rows) -> Flags:
    """Rounded readings creep through many levels, a step at a time. A switch leaps between few."""
    rounding = find_rounding(rows)
    switching = rounding.run > _LONG_RUN
    for s in np.flatnonzero(switching).tolist():
        own = rows.one(s)
        y = own.y[own.sorted_positions()[0]]
        moves = np.abs(np.diff(y))[y[1:] != y[:-1]]
        switching[s] = len(np.unique(y)) <= 2 or np.median(moves) > 1.5 * moves.min()
    return np.asarray(switching)


def _gain_from_correlation(posterior: Posterior) -> Floats:
    problem, ones = posterior.problem, np.ones(posterior.rows.count)
    knots = problem.independent_knots
    spacing = _mean_gap(posterior)
    trial = problem.with_variances(AR1(_DECAY * ones, _NUGGET * ones, spacing, ones))
    score = minimise(Objective(trial.smoother, REML())).score
    gain = (posterior.n - problem.null_dimension) / 2 * np.log(posterior.likeliest.score / score)
    # Rows that share their error count once, which leaves the scores nothing in common.
    return np.where(knots.counts < posterior.n, np.inf, gain)


@np.errstate(all="ignore")
def prediction_error(posterior: Posterior) -> Floats:
    """The weighted mean square, of predicting each row from all the others, in the knots' units."""
    rows, knots = posterior.problem.trusted, posterior.problem.independent_knots
    errors = Predictor(posterior).errors()[0] / rows.spread(knots.units["y"])
    return rows.total(np.where(rows.used, errors**2, 0) * rows.used_weights) / rows.total(
        rows.used_weights
    )
