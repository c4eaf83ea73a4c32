"""Keeping quantiles in order: from the middle outwards, each is bounded by the one before."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from batten._fitting.constrain import constrain, constrained_at
from batten._fitting.constraints import NO_CONSTRAINTS
from batten._fitting.posterior import Posterior
from batten._fitting.scoring import converge
from batten._parts import listed
from batten._types import Floats

# Terms are compared at the rows, and at this many places on each segment.
_PLACES = 4


def uncrossed(fits: Sequence[Posterior], levels: Sequence[float]) -> list[Posterior]:
    """Of the same series, one for each level."""
    fits, order = list(fits), np.argsort(levels).tolist()
    if len(fits) == 1:
        return fits
    middle = int(np.abs(np.sort(levels) - 0.5).argmin())
    if fits[order[middle]].problem.constraints is None:
        fits[order[middle]] = constrain(fits[order[middle]], NO_CONSTRAINTS)
    for chain, sign in (order[middle:], 1), (order[middle::-1], -1):
        for inner, outer in pairwise(chain):
            fits[outer] = _beyond(fits[outer], fits[inner], sign)
    return fits


def _beyond(outer: Posterior, inner: Posterior, sign: int) -> Posterior:
    constraints, curves = inner.problem.constraints, inner.constrained
    assert constraints is not None
    edges = [curves.coefficients(s) for s in range(inner.rows.count)]
    if inner.problem.terms is not None:
        edges = [own + sign * _room(outer, inner, s, sign, len(own)) for s, own in enumerate(edges)]
    sides = {"floor": None, "ceiling": None, "floor" if sign > 0 else "ceiling": listed(edges)}
    return converge(constrained_at(outer, replace(constraints, **sides)))  # type: ignore[arg-type]


def _room(outer: Posterior, inner: Posterior, s: int, sign: int, size: int) -> Floats:
    """For each coefficient, the most by which the terms bring the curves together on its support."""
    own, theirs = outer.fits[s], inner.fits[s]
    if not size or own is None or theirs is None:
        return np.zeros(size)
    basis, (x, part) = inner.constrained.solved[s][0].basis, inner.rows.points.own(s)
    breaks = basis.breaks
    between = breaks[:-1, None] + np.outer(np.diff(breaks), np.linspace(0, 1 - 1e-9, _PLACES))
    closer = np.zeros(between.size)
    for side, posterior, fit in (sign, inner, theirs), (-sign, outer, own):
        closer += side * posterior.problem.steps(fit).at(between.ravel())
        if len(fit.harmonics.period):
            closer += side * fit.waves(fit.harmonics.period > 0).at(between.ravel())
    most = closer.reshape(between.shape).max(1)
    at_rows = sign * np.asarray(inner.offsets - outer.offsets)[part]
    inside = (x >= breaks[0]) & (x <= breaks[-1]) & ~np.isnan(at_rows)
    np.maximum.at(most, basis.powers(x[inside])[0], at_rows[inside])
    room = np.full(size, -np.inf)
    np.maximum.at(room, basis.splines.columns, most[:, None])
    return room
