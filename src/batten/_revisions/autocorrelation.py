"""AR(1) noise, and the correlation that has the greatest restricted likelihood."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from batten._errors import InputError, option
from batten._fitting.posterior import Posterior
from batten._fitting.problem import Correlation, Problem
from batten._fitting.settle import Revision
from batten._inputs.frame import Frame
from batten._inputs.knots import Knots
from batten._inputs.rows import Rows
from batten._kernels.process import VARIANCE, X, Y
from batten._parts import per_series
from batten._search.minimum import Minimum, minimise, minimise_near
from batten._search.objective import Objective
from batten._smoothers.smoother import Scanner
from batten._types import Flags, Floats
from batten.criteria import REML


@dataclass(frozen=True, eq=False)
class AR1(Correlation, kind="ar1"):
    phi: Floats = per_series()

    def on(self, knots: Knots, rows: Rows) -> Knots:
        steps = np.diff(knots.table[:, X], append=0.0)
        for own in np.split(steps, knots.bounds[1:-1]):
            own[-1:] = 0
            own /= np.median(own[:-1]) if len(own) > 1 else 1
        variance = knots.table[:, VARIANCE] * knots.sum_of()
        rate = np.maximum(
            np.log(self.phi, out=np.full(len(self.phi), -1e300), where=self.phi > 0)[knots.owner]
            * steps,
            -200,
        )
        columns = knots.table[:, X], knots.table[:, Y], 1e-30 * variance, knots.intensity
        table = np.column_stack(
            [*columns, np.sqrt(variance), np.exp(rate), 1e-15 - np.expm1(2 * rate)]
        )
        tallies = knots.tallies.copy()
        tallies["n"], tallies["pure_error"], tallies["repeats"] = knots.counts, 0, 0
        return replace(knots, table=table, tallies=tallies, graded=True, correlated=True)

    def efficiency(self, knots: Knots) -> Floats:
        return np.asarray(knots.counts / knots.tallies["n"] * (1 - self.phi) / (1 + self.phi))

    def facts(self) -> dict[str, Floats]:
        return {"phi": self.phi}


class LearnCorrelation(Revision):
    def revise(self, posterior: Posterior) -> tuple[Problem, Flags]:
        problem, count = posterior.problem, posterior.rows.count
        phi = estimate_phi(lambda phi: problem.with_noise(correlation=AR1(phi)).smoother, count)
        return problem.with_noise(correlation=AR1(phi)), np.ones(count, bool)


def configure(
    problem: Problem, settings: dict[str, Any], frame: Frame
) -> tuple[Problem, list[Revision]]:
    if settings["noise"] != "ar1":
        raise InputError(
            f"{option('phi')} is the correlation of AR(1) noise. Pass {option('noise', 'ar1')} too."
        )
    if settings["period"]:
        raise InputError(f"{option('noise', 'ar1')} cannot be combined with {option('period')}.")
    with np.errstate(invalid="ignore"):
        rows = problem.rows.tied(lambda gaps: 1e-6 * np.quantile(gaps, 0.75))
    phi = np.full(rows.count, settings["phi"] or 0.0)
    problem = replace(problem, rows=rows).with_noise(correlation=AR1(phi))
    return problem, [LearnCorrelation()] if settings["phi"] is None else []


# The search is in memory = -log(1 - phi), in which the likelihood is nearer a parabola. A rough
# curve with little correlation and a smooth one with much can both be minima, hence a grid first.
_GRID = (0.0, 0.7, 1.6, 3.5)
_MOST_MEMORY, _TOLERANCE, _MOST_STEPS = 12.0, 2e-3, 12


def estimate_phi(scanner_at: Callable[[Floats], Scanner], count: int) -> Floats:
    """For each series. `scanner_at` takes a phi for each."""

    def objective(memory: Floats) -> Objective:
        return Objective(scanner_at(-np.expm1(-memory)), REML())

    memories = np.tile(np.array(_GRID)[:, None], count)
    minima = np.array([minimise(objective(memory)) for memory in memories])
    series, searching = np.arange(count), np.ones(count, bool)
    for _ in range(_MOST_STEPS):
        best = minima[:, 1].argmin(0)
        proposal = _propose(memories, minima[:, 1])
        searching &= np.abs(proposal - memories[best, series]) > _TOLERANCE
        if not searching.any():
            break
        found = np.array(minimise_near(objective(proposal), Minimum(*minima[best, :, series].T)))
        found[1, ~searching] = np.inf
        memories, minima = np.vstack([memories, proposal]), np.concatenate([minima, found[None]])
    return np.asarray(-np.expm1(-memories[minima[:, 1].argmin(0), series]))


def _propose(memories: Floats, scores: Floats) -> Floats:
    """The vertex through each column's best point and its neighbours, or a step past an end."""
    series, best = np.arange(memories.shape[1]), scores.argmin(0)
    at = memories[best, series]
    below = np.where(memories < at, memories, -np.inf).argmax(0)
    above = np.where(memories > at, memories, np.inf).argmin(0)
    left, right = at - memories[below, series], memories[above, series] - at
    with np.errstate(all="ignore"):
        rise_left, rise_right = (
            np.log(scores[side, series] / scores[best, series]) for side in (below, above)
        )
        shift = (
            (rise_left * right**2 - rise_right * left**2)
            / (rise_left * right + rise_right * left)
            / 2
        )
    # A far neighbour makes a poor parabola, which could stall next to the best point.
    lopsided = np.maximum(left, right) > 4 * np.minimum(left, right)
    wide_side = np.where(right > left, 1.0, -1.0) * np.minimum(left, right)
    shift = np.where(
        lopsided & (np.abs(shift) < np.abs(wide_side) / 2), wide_side * 1.5, np.nan_to_num(shift)
    )
    shift = np.where(
        at == 0, right / 8, np.where(right <= 0, np.minimum(2.5, _MOST_MEMORY - at), shift)
    )
    return np.asarray(at + shift)
