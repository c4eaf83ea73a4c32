"""AR(1) noise, perhaps with an independent part, and how it is learnt."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from batten._errors import InputError, option
from batten._fitting.curve_priors import SplinePrior, curve_prior
from batten._fitting.posterior import Posterior
from batten._fitting.problem import Correlation, Noise, Problem
from batten._fitting.selectors import ByCriterion, ByLam, Selector
from batten._fitting.settle import Revision
from batten._inputs.frame import Frame
from batten._inputs.knots import Knots
from batten._inputs.rows import Rows
from batten._kernels.likelihood import IF_INDEPENDENT
from batten._kernels.process import DECAY, INTENSITY, LEAST_SHOCK, SCALE, SHOCK, VARIANCE, X
from batten._parts import per_row, per_series, put
from batten._runs import Runs
from batten._search.correlation import CorrelationSearch, Smoothness, long_run_variance
from batten._smoothers.state_space import StateSpace
from batten._types import Flags, Floats

# Noise is what forgets itself within this share of the record. Anything slower is signal.
LONGEST_MEMORY = 1 / 20
# Errors a hair apart would have to be all but equal, so x this near, in usual gaps, are tied.
_TIED = 1e-6
# A gap of more usual ones than this is a break in the record.
_BREAK = 5
# The limit on memory keeps the long-run variance from being less certain than this.
_LEAST_FREEDOM = 4.0

# A profile of stiffness is first learnt with this much correlation. With none, it would follow the
# noise, and leave no sign of any.
FIRST_GUESS = 0.3
# The lam for a given df or cutoff period depends a little on the noise, so each is found in turn.
_ROUNDS = 2


@dataclass(frozen=True, eq=False)
class AR1(Correlation, kind="ar1"):
    """Errors a distance d apart have correlation (1 - nugget) * decay ** (d / spacing).

    A periodic curve sees the mean of the errors of all the cycles. That is AR(1) too, and what a
    knot's own cycles add to it is taken as independent.
    """

    decay: Floats = per_series()
    nugget: Floats = per_series()  # 1 if the data showed no correlation
    spacing: Floats = per_series()  # the median gap
    cycles: Floats = per_series()  # how many a periodic record covers; at least 1
    unfolded: Floats | None = per_row(None)  # its x
    learnt: bool = False
    optional: bool = False  # whether it had to earn its place

    def on(self, knots: Knots, rows: Rows) -> Knots:
        table, counts = np.empty((len(knots.table), SHOCK + 1)), knots.counts
        table[:, :INTENSITY], table[:, INTENSITY] = knots.table[:, :INTENSITY], knots.intensity
        lost = -np.expm1(self._log_decays(knots))
        table[:, DECAY], table[:, SHOCK] = 1 - lost, np.maximum(lost * (2 - lost), LEAST_SHOCK)
        tied = knots.tallies["n"] > counts
        ties = knots.sum_of() if tied.any() else 1.0
        share, cycles = (
            own if len(own) == 1 else own.repeat(counts) for own in (1 - self.nugget, self.cycles)
        )
        variance = knots.table[:, VARIANCE] * ties  # Of one row, at the mean weight.
        table[:, SCALE] = np.sqrt(variance * (share / cycles))
        own_cycles = share * (1 / np.minimum(ties, cycles) - 1 / cycles)
        table[:, VARIANCE] = variance * (own_cycles + (1 - share) / ties + 1e-30)
        # Within one cycle, rows at one x share their error, and count as a single row.
        tallies, once = knots.tallies.copy(), self.cycles < 2
        tallies["n"][once], tallies["pure_error"][once] = counts[once], 0
        return replace(knots, table=table, tallies=tallies, graded=True, correlated=True)

    def _log_decays(self, knots: Knots) -> Floats:
        """Across the gap after each knot; 0 after a series' last."""
        with np.errstate(all="ignore"):
            rates = np.repeat(np.log(self.decay) / self.spacing, knots.counts)
            logs = np.diff(knots.table[:, X], append=0.0) * rates
        logs[knots.extents["stop"][knots.counts > 0] - 1] = 0
        return np.asarray(logs)

    @np.errstate(all="ignore")  # A series may have no rows.
    def efficiency(self, knots: Knots) -> Floats:
        counts, n = knots.counts, knots.tallies["n"]
        fresh = np.bincount(knots.owner, np.tanh(-self._log_decays(knots) / 2), len(counts))
        independent = np.minimum(
            np.where(counts > 1, fresh * counts / (counts - 1), 1) * self.cycles, n
        )
        return np.asarray(1 / ((1 - self.nugget) * n / independent + self.nugget))

    def freedom(self, knots: Knots, residual_df: Floats) -> Floats:
        if not self.learnt:
            return residual_df
        # By the delta method, the log of the long-run variance has a variance of 4 over the number
        # of independent rows. A fit's own df take from those.
        independent = residual_df - (1 - self.efficiency(knots)) * knots.tallies["n"]
        freedom = np.minimum(np.maximum(independent / 2, _LEAST_FREEDOM), residual_df)
        return np.where(self.nugget < 1, freedom, residual_df)

    def markov(self) -> tuple[Floats, Floats]:
        with np.errstate(divide="ignore"):
            return np.log(self.decay) / self.spacing, self.nugget

    def facts(self) -> dict[str, Floats]:
        return {"phi": (1 - self.nugget) * self.decay, "nugget": self.nugget * (self.nugget < 1)}

    def is_valid(self, rows: Rows) -> bool:
        shares = (self.decay >= 0) & (self.decay < 1) & (self.nugget >= 0) & (self.nugget <= 1)
        return bool((shares & (self.spacing > 0) & (self.cycles >= 1)).all())


class LearnCorrelation(Revision):
    patient = True

    def without_a_fit(self, problem: Problem, selector: Selector) -> Problem | None:
        before = _ar1(problem)
        if (before.cycles >= 2).any():
            return None
        return problem.with_variances(replace(before, **_learn(problem, selector)))

    def revise(self, posterior: Posterior) -> tuple[Problem, Flags]:
        problem, rows = posterior.problem, posterior.rows
        before = _ar1(problem)
        found, many = before, before.cycles >= 2
        for series in np.flatnonzero(~many), np.flatnonzero(many):
            if len(series):
                own = posterior if len(series) == rows.count else posterior.take(series)
                learnt = (
                    _from_residuals(own) if many[series[0]] else _learn(own.problem, own.selector)
                )
                found = put(found, rows, series, replace(_ar1(own.problem), **learnt))
        moved = np.abs(np.log((1 - found.facts()["phi"]) / (1 - before.facts()["phi"]))) > 0.01
        return problem.with_noise(correlation=found), moved | (found.nugget != before.nugget)


def configure(
    problem: Problem, settings: dict[str, Any], frame: Frame
) -> tuple[Problem, list[Revision]]:
    if settings["noise"] != "ar1" and settings["phi"] is not None:
        raise InputError(
            f"{option('phi')} is the correlation of AR(1) noise. Pass {option('noise', 'ar1')} too."
        )
    # With terms, the correlation is learnt together with their variances.
    if settings["noise"] != "ar1" or problem.terms is not None:
        return problem, []
    return with_ar1(problem, settings, frame), [LearnCorrelation()] * (settings["phi"] is None)


def with_ar1(problem: Problem, settings: dict[str, Any], frame: Frame) -> Problem:
    period, count = settings["period"], problem.rows.count
    with np.errstate(all="ignore"):
        rows = problem.rows.tied(lambda gaps: _TIED * np.sort(gaps)[3 * len(gaps) // 4])
        record = rows.at(frame.x) if period else rows
        spacing, covered = usual_gaps(record)
    cycles = np.maximum(covered / period, 1) if period else np.ones(count)
    unfolded = record.points.every_x if period else None
    learnt = settings["phi"] is None
    phi = np.full(count, FIRST_GUESS * settings["adaptive"] if learnt else settings["phi"])
    noise = AR1(phi, np.zeros(count), spacing, cycles, unfolded, learnt, settings["noise"] is None)
    return replace(problem, rows=rows).with_noise(correlation=noise)


def usual_gaps(rows: Rows) -> tuple[Floats, Floats]:
    """For each series: its median gap, and how much of x it covers."""
    positions, counts = rows.sorted_positions()
    gaps, owner = np.diff(rows.x_of(positions)), np.arange(rows.count).repeat(counts)
    counted = (gaps > 0) & (gaps < np.inf) & (owner[1:] == owner[:-1])
    gaps, owner = gaps[counted], owner[1:][counted]
    runs = Runs(np.bincount(owner, minlength=rows.count))
    spacing = np.where(runs.n, runs.quantile(gaps), 1.0)
    covered = np.bincount(owner, np.minimum(gaps, _BREAK * runs.spread(spacing)), rows.count)
    return spacing, covered + spacing * (runs.n > 0)


def _ar1(problem: Problem) -> AR1:
    assert isinstance(problem.noise.correlation, AR1)
    return problem.noise.correlation


def _from_residuals(posterior: Posterior) -> dict[str, Any]:
    """Folded, the errors of several cycles look like signal. In their own order, they do not."""
    rows, noise, count = posterior.problem.weighted, _ar1(posterior.problem), posterior.rows.count
    residuals = Rows.apart(
        np.asarray(noise.unfolded), rows.y - posterior.fitted, rows.weights, rows.starts
    )
    once = Noise(correlation=replace(noise, cycles=np.ones(count)))
    return _learn(Problem(residuals, SplinePrior(1, 0.0), once), ByLam(np.full(count, np.inf)))


def _learn(problem: Problem, selector: Selector) -> dict[str, Any]:
    """By restricted likelihood: with lam, or at the smoothness that was given."""
    noise, knots, rows = _ar1(problem), problem.independent_knots, problem.weighted
    on_trial = replace(noise, nugget=np.zeros(rows.count)).on(knots, rows)
    on_trial.table[:, IF_INDEPENDENT] = knots.table[:, VARIANCE]
    # Tied rows count once in the range of lam too, so that they change nothing about the search.
    on_trial.tallies["total_weight"] *= knots.counts / np.maximum(knots.tallies["n"], 1)
    smoother = StateSpace(rows, on_trial, curve_prior(problem).order)
    occupied = knots.occupied_share()
    longest = LONGEST_MEMORY * occupied * knots.extents["span"] / noise.spacing

    def search(given: Smoothness | None) -> AR1:
        decay, nugget = CorrelationSearch(smoother, noise.spacing, longest, occupied, given).run()
        return replace(noise, decay=decay, nugget=nugget)

    if isinstance(selector, ByCriterion):
        noise = search(None)
    else:
        is_lam = isinstance(selector, ByLam)
        for _ in range(1 if is_lam else _ROUNDS):
            trial = problem.with_variances(noise)
            level = np.resize(selector.choose(trial, trial.smoother).log_lam, rows.count)
            if not is_lam:
                level += np.log(long_run_variance(noise.decay, noise.nugget))
            noise = search(Smoothness(np.nan_to_num(level), is_lam))
    return {"decay": noise.decay, "nugget": noise.nugget}
