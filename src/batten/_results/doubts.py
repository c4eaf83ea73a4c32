"""Signs that the rows are not what a fit has taken them for."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from batten._choice import bends
from batten._fitting.counts import NegativeBinomial, Poisson
from batten._fitting.curve_priors import SplinePrior, curve_prior, cutoff_period
from batten._fitting.posterior import Posterior, solve
from batten._fitting.problem import Problem
from batten._fitting.selectors import ByCriterion, ByCutoff
from batten._inputs.repeats import find_repeats
from batten._inputs.rows import Rows
from batten._revisions.codes import unreported
from batten._types import Flags, Floats
from batten.criteria import Auto

# With fewer rows than this, no sign is clear.
_FEWEST = 30
# A fit with this many df for each row may be following something other than a smooth curve.
_ROUGH = 0.2
# In standard deviations: a clear correlation, and a clear spike. A correlation also needs a size.
_CORRELATED, _SPIKY, _LEAST_CORRELATION = 3.5, 6.0, 0.1
# Runs along x have this many rows on average. They differ if neighbours in x are this many times
# further apart, in mean square, than neighbours in a run.
_SHORTEST_RUN, _DIFFERENT = 3, 2.5
# Constraints are contradicted if the misfit that they add is more than so many variances for each
# df that they take, and so many besides; and is this share of all the misfit.
_PER_DF, _CLEAR_MISFIT, _SIZEABLE = 3.0, 20.0, 0.1
_NEARLY_A_TURN = 0.85
# As a share of the range of x.
_JITTER = 0.02
# Rows that are far apart may show only a line, which is no other reading of a curve.
_LEAST_DF = 2.5
# The series whose runs are looked at, which bounds the time.
_MOST_SERIES = 20


def is_plain(posterior: Posterior) -> bool:
    """Whether the fit has none of the options that `smooth` would choose among."""
    problem, noise = posterior.problem, posterior.problem.noise
    options = (
        noise.factor,
        noise.trust,
        noise.correlation,
        problem.terms,
        problem.subjects,
        problem.family,
    )
    chosen = isinstance(posterior.selector, ByCriterion)
    return chosen and all(own is None for own in options) and not curve_prior(problem).is_adaptive


def _spiky(posterior: Posterior) -> Flags:
    return np.asarray((bends.greatest(posterior) > _SPIKY) & (posterior.n >= _FEWEST))


def _rough(posterior: Posterior) -> Flags:
    return np.asarray((posterior.df > _ROUGH * posterior.n + 8) & (posterior.n >= _FEWEST))


@np.errstate(all="ignore")
def _correlated(posterior: Posterior) -> Flags:
    excess, n = bends.excess_correlation(posterior), posterior.n
    return np.asarray(
        (excess > np.maximum(_CORRELATED / np.sqrt(n), _LEAST_CORRELATION)) & (n >= _FEWEST)
    )


@np.errstate(all="ignore")
def contradicts_constraints(posterior: Posterior) -> Flags:
    """The df that true constraints take away hold only noise."""
    curves, square = posterior.constrained, posterior.problem.independent_knots.units["square"]
    added, lost = curves.added_misfit * square, np.maximum(curves.lost_df, 1)
    variance = np.fmax(posterior.sigma / posterior.unit, 1e-9 * np.sqrt(square)) ** 2
    # A quantile may be held back by its neighbour, which is no fault of the caller's.
    own = posterior.problem.constraints
    alone = own is not None and own.floor is None and own.ceiling is None
    return np.asarray(
        (added > variance * (_PER_DF * lost + _CLEAR_MISFIT))
        & (added > _SIZEABLE * posterior.rss)
        & alone
    )


def has_repeats(posterior: Posterior) -> Flags:
    """That were left out."""
    rows = posterior.rows
    if rows.weights is None or rows.weights.all():
        return np.zeros(rows.count, bool)
    repeats = rows.total(find_repeats(replace(rows, weights=None)))
    return np.asarray((repeats > 0) & (rows.total(rows.weights == 0) >= repeats))


def has_gaps_as_zeros(posterior: Posterior) -> Flags:
    family = posterior.problem.family
    if not isinstance(family, Poisson | NegativeBinomial) or family.size is not None:
        return np.zeros(posterior.rows.count, bool)
    rows = posterior.rows
    return np.asarray(rows.total(unreported(rows) & ~posterior.problem.set_aside) > 0)


SIGNS: dict[str, Callable[[Posterior], Flags]] = {
    "the residuals are correlated, so the band may be too narrow": _correlated,
    "the size of the residuals changes along x": lambda own: (
        bends.unevenness(own) > bends.CLEARLY_UNEVEN
    ),
    "some residuals are far larger than the rest, as at spikes or sharp features": _spiky,
    "the curve is rough, as it would be with a season, local detail or correlated noise": _rough,
}


def differing_runs(rows: Rows) -> Iterator[tuple[int, int, int]]:
    """Each series in whose own order x runs back and forth and y differs between the runs.

    Also how many runs it has, and the row at which the first ends.
    """
    for s in range(0 if rows.order is None else min(rows.count, _MOST_SERIES)):
        own = rows.one(s)
        (used,) = own.used.nonzero()
        steps = np.sign(np.diff(own.x[used]))
        (moves,) = steps.nonzero()
        turns = moves[1:][steps[moves[1:]] != steps[moves[:-1]]]
        # A return to the start turns twice in a row.
        turns = turns[np.diff(turns, prepend=-2) > 1]
        if (
            not 0 < len(turns) <= len(used) / _SHORTEST_RUN - 1
            or not np.isfinite(own.y[used]).all()
            or _only_jitters(own.x[used])
        ):
            continue
        stiff = ByCutoff(np.array([np.ptp(own.x[used]) / 4]))
        residuals = own.y - solve(Problem(own, SplinePrior(2, 0.0)), stiff).fitted
        # Ties go in an order that is not the caller's.
        by_x = used[np.lexsort((np.sin(1e3 * used), own.x[used]))]
        with np.errstate(all="ignore"):
            along, across = np.delete(np.diff(residuals[used]), turns), np.diff(residuals[by_x])
            unit = np.abs(across).max()
            if np.mean((across / unit) ** 2) > _DIFFERENT * np.mean((along / unit) ** 2):
                yield s, len(turns) + 1, int(used[turns[0]])


def _only_jitters(x: Floats) -> bool:
    back = min((np.maximum.accumulate(own) - own).max() for own in (x, -x))
    return bool(back < _JITTER * np.ptp(x))


def likely_turn(rows: Rows) -> float:
    """360 or 2 pi, if y all but spans that and its long steps are nearly whole turns; or else 0."""
    y = rows.y[: _MOST_SERIES * 10_000]
    low, high = np.fmin.reduce(y), np.fmax.reduce(y)
    for turn in 360.0, math.tau:
        fits = any(
            least - 1e-3 * turn <= low and high <= least + 1.001 * turn for least in (0, -turn / 2)
        )
        if fits and high - low > _NEARLY_A_TURN * turn:
            positions, counts = rows.sorted_positions()
            steps = np.abs(np.diff(rows.y[positions[: counts[0]]])) / turn
            if np.sum(steps > _NEARLY_A_TURN) > 2 * np.sum(np.abs(steps - 0.5) < 0.15):
                return turn
    return 0.0


def smoother_reading(posterior: Posterior) -> float:
    """The cutoff period that rows further apart call for, if it is far longer; or else 0."""
    n = int(posterior.n[0])
    # Terms take many df of their own, which are no sign of anything.
    least_df = n * (_ROUGH / 2 if posterior.problem.is_spline_alone else 0.5)
    if posterior.problem.family or posterior.df[0] < least_df or n < 2 * _FEWEST:
        return 0.0
    (used,), rows = posterior.problem.trusted.in_order(), posterior.problem.trusted
    prior, cutoffs = SplinePrior(2, curve_prior(posterior.problem).period), []
    for doublings in range(1, (n // _FEWEST).bit_length()):
        picked = used[:: 2**doublings]
        thinned = Problem(Rows.on(rows.x[picked], rows.y[picked]), prior)
        fit = solve(thinned, ByCriterion(Auto()))
        if _LEAST_DF < fit.df[0] < min(_ROUGH * len(picked), posterior.df[0] / 4):
            cutoffs.append(cutoff_period(thinned, fit.log_lam)[0])
    # The rows of the first such fit are often still a little correlated.
    return float(min(max(cutoffs[:2], default=0), np.ptp(rows.x[used])))
