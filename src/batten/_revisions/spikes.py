"""Setting spikes aside.

In the end a row is kept or dropped, so the criterion counts only real witnesses. It is dropped if
it is likelier a spike than noise about what the others predict, and stands out as far from the
rows around it: the edge of a step and the top of a peak do not.
"""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from batten._fitting.counts import Counts
from batten._fitting.posterior import Posterior
from batten._fitting.problem import Problem
from batten._fitting.selectors import Selector
from batten._fitting.settle import Revision
from batten._inputs.frame import Frame
from batten._inputs.rows import Rows
from batten._revisions.codes import faulty_counts, missing_codes, reported_late
from batten._revisions.oddness import Suspects, suspects_in
from batten._revisions.prediction import Predictor
from batten._types import Flags, Floats

# Before each verdict, rows are weighted as by Student's t with these degrees of freedom, so that
# a wrong guess can correct itself. That is needless with this many rows for each df of the fit.
_FREEDOM, _SOFT_ROUNDS, _WELL_RESOLVED = 2.0, 6, 40
# Rows this near the cutoff would flip for ever, and barely matter. Nor do a few more in a very
# long series: their squared margins must add up to this much for each row.
_BORDERLINE, _WORTH_A_FIT = 0.15, 3e-5


class SetSpikesAside(Revision):
    stepwise, guesses, turns = True, True, 8

    def __init__(self) -> None:
        # Kept for as long as their rows, since they cost several fits.
        self._known: WeakKeyDictionary[Rows, Suspects | None] = WeakKeyDictionary()

    def _suspects(self, problem: Problem) -> Suspects | None:
        rows = problem.with_noise(trust=None).weighted
        if rows not in self._known:
            coded = _no_readings(problem)
            if isinstance(problem.family, Counts):
                # A late report is no spike: it holds the counts of the days before it.
                coded = coded | problem.rows.spread(reported_late(problem.rows))
            self._known[rows] = suspects_in(rows.reweighted(~coded) if coded.any() else rows)
        return self._known[rows]

    def start(self, problem: Problem) -> Problem:
        trust = np.where(problem.set_aside, 0.0, 1.0)
        if suspects := self._suspects(problem):
            trust[suspects.positions] *= ~suspects.gross
        return problem.with_noise(trust=trust)

    def prepare(self, problem: Problem, selector: Selector) -> Problem:
        """`revise` sees y less its terms, in which a faulty count can pass for a reading."""
        if problem.terms is None or not isinstance(problem.family, Counts):
            return problem
        if not (readmitted := _no_readings(problem) & ~problem.set_aside).any():
            return problem
        return problem.with_noise(trust=1.0 - (problem.set_aside | readmitted))

    @np.errstate(all="ignore")
    def revise(self, posterior: Posterior) -> tuple[Problem, Flags]:
        problem = posterior.problem
        dropped, changed = problem.set_aside, np.zeros(problem.rows.count, bool)
        trust = np.where(dropped, 0.0, 1.0)
        if suspects := self._suspects(problem):
            own, (oddness, cutoff) = suspects.positions, _judged(posterior, suspects)
            spikes, margins = oddness > cutoff, np.abs(oddness / cutoff - 1)
            flipped = (spikes != dropped[own]) & (margins > _BORDERLINE)
            worth = suspects.total(np.where(flipped, margins**2, 0))
            trust[own], changed[suspects.series] = ~spikes, worth > _WORTH_A_FIT * suspects.n
        return problem.with_noise(trust=trust), changed


def _judged(posterior: Posterior, suspects: Suspects) -> tuple[Floats, Floats]:
    """A series that is well resolved keeps its trust, and so its first verdict."""
    predictor, own = Predictor(posterior), suspects.positions
    trust = np.where(posterior.problem.set_aside, 0.0, 1.0)
    soft = suspects.n < _WELL_RESOLVED * posterior.df[suspects.series]
    for _ in range(1 + _SOFT_ROUNDS * soft.any()):
        errors, spreads = predictor.errors(trust)
        oddness, cutoff = suspects.judge(errors[own], spreads[own], trust[own] < 0.2)
        softened = np.minimum(1, (_FREEDOM + 2) / (_FREEDOM + oddness**2))
        trust[own] = np.where(suspects.spread(soft), softened, trust[own])
    return oddness, cutoff


def _no_readings(problem: Problem) -> Flags:
    """The rows that stay aside however well the fit would predict them."""
    if isinstance(problem.family, Counts):
        return faulty_counts(problem.rows, have_sizes=problem.family.size is not None)
    return missing_codes(problem.rows)


def configure(
    problem: Problem, settings: dict[str, Any], frame: Frame
) -> tuple[Problem, list[Revision]]:
    problem = problem.with_noise(trust=1.0 - _no_readings(problem))
    # A far reading is part of what a quantile describes, so that sets only codes aside.
    return problem, [SetSpikesAside()] * (settings["quantile"] is None)
