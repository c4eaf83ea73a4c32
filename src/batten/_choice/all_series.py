"""Choosing for any number of series: in blocks, on threads, and at any given smoothness."""

from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from batten import _threads
from batten._choice.choose import STEPS
from batten._choice.contest import Contest, Entry, Model
from batten._choice.counts import run_contest
from batten._fitting.patchwork import Patch, Solved, patched
from batten._fitting.posterior import Posterior
from batten._fitting.run import block_edges
from batten._fitting.selectors import Selector
from batten._inputs.rows import Rows
from batten._parts import concatenate
from batten._progress import progress
from batten._smoothers.grouped import group_by
from batten._types import Integers

# Large enough to hide Python's overhead, and small enough to hold several fits of each series.
_BLOCK_ROWS = 2**18

type Won = list[tuple[Model, Patch]]


def choose_all(whole: Contest, first: Model, free: Collection[str]) -> dict[Model, Patch]:
    """Models are judged at their own default smoothness."""
    return _by_model(_in_blocks(whole, first, free))


def refit(whole: Contest, models: dict[Model, Integers], selector: Selector) -> Solved:
    """The models that won, at another smoothness or with other settings."""
    rows = whole.problem.rows
    if selector.pools:  # One lam needs one model: the commonest.
        model = max(models, key=lambda own: len(models[own]))
        if len({own.family for own in models}) > 1 and whole.settings["exposure"] is None:
            model = model._replace(family=None)  # The rest may not be counts.
        model = model._replace(outliers=any(own.outliers for own in models))
        return whole.fit(model, np.arange(rows.count), selector)
    refitted = [Patch(own, whole.fit(model, own, selector)) for model, own in models.items()]
    return patched(rows, refitted)


def _in_blocks(whole: Contest, first: Model, free: Collection[str]) -> Won:
    edges = block_edges(whole.problem.rows, _BLOCK_ROWS)

    def block(i: int, advance: Callable[[int], object] = int) -> Won:
        contest, won = whole.part(slice(edges[i], edges[i + 1])), []
        leaders = run_contest(contest, first, free, advance)
        for series in group_by(own and (id(own.posterior), own.model) for own in leaders):
            alike = [own for s in series.tolist() if (own := leaders[s])]
            # Of many blocks, each is kept without its working memory.
            whole_fit = len(edges) == 2 and len(alike) == alike[0].posterior.rows.count
            kept = alike[0].posterior if whole_fit else _taken(alike)
            won.append((alike[0].model, Patch(series + edges[i], kept)))
        return won

    if len(edges) == 2:
        with progress(STEPS, "steps") as advance:
            return block(0, advance)
    with progress(edges[-1], "series") as advance:
        parts = _threads.each(block, len(edges) - 1, lambda i: advance(edges[i + 1] - edges[i]))
    return [own for part in parts for own in part]


def _taken(alike: list[Entry]) -> Posterior:
    """From a fit whose other series may have other periods."""
    taken = alike[0].posterior.take(np.array([own.place for own in alike]))
    if not (season := alike[0].model.season):
        return taken
    problem = taken.problem.with_seasons(periods=np.array(season), own_periods=None)
    return replace(taken, problem=problem)


def _by_model(won: Won) -> dict[Model, Patch]:
    """One patch for each, with its series in order."""
    patches = {}
    for places in group_by(model for model, _ in won):
        series = np.concatenate([won[i][1].series for i in places])
        parts = [won[i][1].posterior for i in places]
        posterior, their_rows = parts[0], [part.rows for part in parts]
        if len(parts) > 1:
            posterior = concatenate(parts, their_rows, Rows.joined(their_rows))
        if (np.diff(series) < 0).any():
            posterior = posterior.take(np.argsort(series))
        patches[won[places[0]][0]] = Patch(np.sort(series), posterior)
    return patches
