"""Readings of an angle, with the whole turns put back that make them one curve."""

from dataclasses import replace

import numpy as np

from batten._fitting.curve_priors import SplinePrior
from batten._fitting.posterior import Posterior, solve
from batten._fitting.problem import Problem
from batten._fitting.selectors import ByCriterion
from batten._inputs.rows import Rows
from batten._types import Floats
from batten.criteria import Auto


@np.errstate(all="ignore")
def unwrapped(rows: Rows, turn: float) -> Rows:
    """Each is within half a turn of the one before, or else of the mean direction nearby.

    The first suits a quick spin, but one wild reading can make it slip a turn for good.
    """

    def fit(y: Floats) -> Posterior:
        return solve(Problem(replace(rows, y=y), SplinePrior(2, 0.0)), ByCriterion(Auto()))

    def misfit(y: Floats) -> Floats:
        likeliest = fit(y).likeliest
        return np.nan_to_num(likeliest.score, nan=np.inf)

    radians = rows.y * (2 * np.pi / turn)
    direction = np.arctan2(fit(np.sin(radians)).fitted, fit(np.cos(radians)).fitted)
    guide = _step_by_step(rows, direction * (turn / (2 * np.pi)), turn)
    stepped, guided = (
        _step_by_step(rows, rows.y, turn),
        rows.y + turn * np.rint((guide - rows.y) / turn),
    )
    y = np.where(rows.spread(misfit(guided) < misfit(stepped)), guided, stepped)
    return replace(rows, y=np.where(np.isfinite(y), y, rows.y))


def _step_by_step(rows: Rows, angles: Floats, turn: float) -> Floats:
    positions, counts = rows.sorted_positions()
    turns = np.cumsum(
        np.nan_to_num(np.rint(np.diff(angles[positions], prepend=0) / turn), posinf=0, neginf=0)
    )
    turns -= turns[(np.cumsum(counts) - counts).repeat(counts)]
    angles = angles.copy()
    angles[positions] -= turn * turns
    return angles
