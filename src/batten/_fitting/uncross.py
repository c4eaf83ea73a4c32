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
from batten._smoothers.shapes import Part
from batten._types import Floats

# Terms are compared at the rows, and at this many places between any two of their breaks.
_PLACES = 5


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
    bounded = constrained_at(outer, replace(constraints, **sides), outer.log_lam)  # type: ignore[arg-type]
    # More steps would move the terms, for which room has just been made.
    return converge(bounded) if outer.problem.terms is None else bounded


def _room(outer: Posterior, inner: Posterior, s: int, sign: int, size: int) -> Floats:
    """For each coefficient, how far the terms bring the curves together on its support."""
    own, theirs = outer.fits[s], inner.fits[s]
    if not size or own is None or theirs is None:
        return np.zeros(size)
    basis, (x, rows) = inner.constrained.solved[s][0].basis, inner.rows.points.own(s)
    breaks = basis.breaks
    fits = (sign, inner, theirs), (-sign, outer, own)
    parts: list[tuple[int, Part]] = [
        (side, posterior.problem.steps(fit)) for side, posterior, fit in fits
    ]
    parts += [
        (side, fit.waves(fit.harmonics.period > 0))
        for side, _, fit in fits
        if len(fit.harmonics.period)
    ]
    places = np.unique(np.concatenate([breaks, *(part.breaks for _, part in parts)]))
    places = places[(places >= breaks[0]) & (places <= breaks[-1])]
    between = places[:-1, None] + np.outer(np.diff(places), np.linspace(0, 1 - 1e-9, _PLACES))
    closer = sum(side * part.at(between.ravel()) for side, part in parts)
    closer = np.reshape(closer, between.shape)
    # Between those places, a wave passes their line by less than this.
    beyond = np.abs(np.diff(closer, 2)).max(1) / 4
    most = np.full(len(breaks) - 1, -np.inf)
    np.maximum.at(most, basis.powers(places[:-1])[0], closer.max(1) + beyond)
    at_rows = sign * np.asarray(inner.offsets - outer.offsets)[rows]
    inside = (x >= breaks[0]) & (x <= breaks[-1]) & ~np.isnan(at_rows)
    np.maximum.at(most, basis.powers(x[inside])[0], at_rows[inside])
    room = np.full(size, -np.inf)
    np.maximum.at(room, basis.splines.columns, most[:, None])
    return room
