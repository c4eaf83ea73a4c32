"""The one loop in which a posterior revises its own problem."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from batten._fitting.posterior import Posterior, solve
from batten._fitting.problem import Problem
from batten._fitting.selectors import Selector
from batten._parts import put, take
from batten._types import Flags


class Revision(ABC):
    """What it does to a series must depend on that series alone."""

    # How many times it may revise one series.
    turns: ClassVar[int] = 3
    # Whether it takes one step at a time. If not, only another's change calls for it again.
    stepwise: ClassVar[bool] = False
    # Whether it waits until those before it have settled, as it could take their work for its own.
    patient: ClassVar[bool] = False

    def start(self, problem: Problem) -> Problem:
        """A first guess, from the rows alone."""
        return problem

    @abstractmethod
    def revise(self, posterior: Posterior) -> tuple[Problem, Flags]:
        """A better problem, and for which series it is different enough to be solved."""


def settle(problem: Problem, selector: Selector, revisions: Sequence[Revision]) -> Posterior:
    for revision in revisions:
        problem = revision.start(problem)
    posterior = solve(problem, selector)
    due = np.ones((len(revisions), problem.rows.count), bool)
    turns = np.array([[revision.turns] * problem.rows.count for revision in revisions])
    while due.any():
        for r, revision in enumerate(revisions):
            due &= (turns > 0) & (posterior.fault == 0)
            asked = due[r] & ~(revision.patient & due[:r].any(0))
            due[r], turns[r] = due[r] & ~asked, turns[r] - asked
            if asked.any():
                posterior, moved = _revised(posterior, revision, asked)
                due |= moved
                due[r, asked] &= revision.stepwise
    return posterior


def _revised(posterior: Posterior, revision: Revision, asked: Flags) -> tuple[Posterior, Flags]:
    """With the series that were asked about revised, and which of them have changed."""
    series, rows, selector = np.flatnonzero(asked), posterior.rows, posterior.selector
    problem, changed = revision.revise(posterior if asked.all() else posterior.take(series))
    moved = np.zeros(rows.count, bool)
    moved[series[changed]] = True
    if moved.all():
        return solve(problem, selector), moved
    if not moved.any():
        return posterior, moved
    series, problem = series[changed], problem.take(np.flatnonzero(changed))
    if selector.pools:
        return solve(put(posterior.problem, rows, series, problem), selector), moved
    return put(posterior, rows, series, solve(problem, take(selector, rows, series))), moved
