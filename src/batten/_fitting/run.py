"""Fitting any number of series: in blocks, on threads, and with whatever must be learnt first."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from batten import _threads
from batten._fitting.curve_priors import CurvePrior
from batten._fitting.posterior import Posterior, solve
from batten._fitting.problem import Problem
from batten._fitting.segments import Segments
from batten._fitting.selectors import ByCriterion, ByLam, Selector
from batten._fitting.settle import Revision, settle
from batten._inputs.rows import Rows
from batten._parts import concatenate, take
from batten._progress import progress
from batten._smoothers.shared_design import Batch, SharedDesign
from batten._types import Integers
from batten.criteria import NAMED, Auto, Criterion

# Small enough to stay in cache and to answer Ctrl-C, large enough to hide Python's overhead.
_BLOCK_ROWS = 2**16
# A shorter series costs about as much as one of this length.
_SHORTEST = 128


@dataclass(frozen=True, slots=True, eq=False)
class Request:
    """What was asked for. A P-spline learns its noise and segments from the smoothing spline."""

    problem: Problem
    selector: Selector
    revisions: Sequence[Revision] = ()
    segments: Segments | None = None
    workers: int | None = None


def default_criterion(problem: Problem) -> Criterion:
    if problem.noise.correlation or problem.family or (problem.terms and problem.terms.seasons):
        return NAMED["reml"]
    if problem.constraints:  # They take out the wiggles that the usual one guards against.
        return NAMED["reml"]
    # In a regression df is often a large part of n, where the robust surcharge does harm.
    return NAMED["auto"] if isinstance(problem.prior, CurvePrior) else Auto(gamma=1.0)


def fit_all(request: Request) -> Posterior:
    if request.workers is None:
        return _fit_in_blocks(request)
    with _threads.limited(request.workers):
        return _fit_in_blocks(request)


def _fit_in_blocks(request: Request) -> Posterior:
    """Blocks depend on the data alone, so that the number of threads cannot change a result."""
    problem, rows = request.problem, request.problem.rows
    if rows.count == 1 or not isinstance(problem.prior, CurvePrior):
        return fit_block(request)
    plain = not (
        request.revisions or request.segments or problem.noise.correlation or problem.terms
    )
    design = problem.prior.shared_design(rows) if plain else None
    size = _BLOCK_ROWS * (4 if design else 1)
    if problem.subjects is not None:  # Each series is a job of its own anyway.
        size = 1
    edges = block_edges(rows, size)
    if request.selector.pools or len(edges) == 2:
        return fit_block(request, design)

    def block(i: int) -> Posterior:
        series = slice(edges[i], edges[i + 1])
        selector = take(request.selector, rows, series)
        own = replace(request, problem=problem.take(series), selector=selector)
        return fit_block(own, design).take(slice(None))  # Without its working memory.

    with progress(rows.count, "series") as advance:
        parts = _threads.each(block, len(edges) - 1, lambda i: advance(edges[i + 1] - edges[i]))
    return concatenate(parts, [part.rows for part in parts], rows)


def block_edges(rows: Rows, size: int) -> Integers:
    """The first series of each block, and the end. They are even, of at most about `size` rows."""
    cost = np.cumsum(np.maximum(np.diff(rows.starts), _SHORTEST))
    size = math.ceil(cost[-1] / math.ceil(cost[-1] / size))
    return np.concatenate([[0], np.flatnonzero(np.diff((cost - 1) // size)) + 1, [rows.count]])


def fit_block(request: Request, design: SharedDesign | None = None) -> Posterior:
    problem, selector, segments = request.problem, request.selector, request.segments
    if not (request.revisions or segments):
        complete = design is not None and np.isfinite(problem.rows.y).all()
        return solve(
            problem, selector, Batch(design, problem.rows) if design and complete else None
        )
    usual = ByCriterion(default_criterion(problem), is_default=True)
    settled, learning = None, _while_learning(request, usual)
    if request.revisions:
        settled = settle(problem, learning, request.revisions)
        if learning is selector and segments is None:
            return finished(settled, request.revisions)
        problem = settled.problem
    if segments is not None:

        def pilot() -> Posterior:
            return settled if settled and learning is usual else solve(problem, usual)

        problem = replace(problem, prior=segments.prior(problem, selector, pilot))
    essential = [own for own in request.revisions if own.essential]
    return finished(settle(problem, selector, essential, afresh=False), essential)


def finished(posterior: Posterior, revisions: Sequence[Revision]) -> Posterior:
    for revision in reversed(revisions):
        posterior = revision.finish(posterior)
    return posterior


def _while_learning(request: Request, usual: ByCriterion) -> Selector:
    """The noise is judged at the smoothness that was given, or else at the default's."""
    selector = request.selector
    if isinstance(selector, ByCriterion):
        return (
            selector if selector.is_default and not (selector.shared or request.segments) else usual
        )
    # A P-spline's lam means nothing to a smoothing spline.
    return usual if isinstance(selector, ByLam) and request.segments else selector
