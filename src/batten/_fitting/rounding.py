"""Readings that were rounded have some noise, even where a curve can pass through them all."""

from typing import NamedTuple

import numpy as np

from batten._fitting.problem import Problem
from batten._inputs.rows import Rows
from batten._types import Floats

# Steps lie on a lattice if they are this near its points on average, in units of its spacing.
# Printing rounds a sensor's steps again, and steps that have no lattice give a quarter.
_ON_LATTICE = 0.1


class Rounding(NamedTuple):
    """For each series."""

    step: Floats  # 0 unless y repeats in runs, and moves by multiples of this
    run: Floats  # the mean length of those runs

    @property
    def noise(self) -> Floats:
        """The standard deviation of a rounding error."""
        return self.step / 12**0.5


def least_sigma(problem: Problem) -> Floats:
    """At which a row of the mean weight, in the quietest stretch, has the noise of rounding."""
    if problem.noise.sigma is not None:  # Working rows are not readings.
        return problem.noise.sigma
    rows, factor = problem.trusted, problem.noise.factor
    least = find_rounding(rows).noise
    if not least.any():
        return least
    variance = rows.total(rows.used_weights) / np.maximum(rows.total(rows.used), 1)
    if factor is not None:
        variance /= np.minimum.reduceat(factor, rows.starts[:-1])
    return np.asarray(least * np.sqrt(variance))


@np.errstate(all="ignore")  # A series may have no rows.
def least_table_variance(problem: Problem) -> Floats:
    """In the knots' units. Errors are shared along a run, so to a slow curve they are greater."""
    knots = problem.independent_knots
    if problem.noise.sigma is not None:
        return np.asarray((problem.noise.sigma / knots.units["y"]) ** 2 / knots.units["weight"])
    rounding = find_rounding(problem.trusted)
    variance = (rounding.noise / knots.units["y"]) ** 2 * rounding.run
    return np.asarray(variance * knots.tallies["total_weight"] / knots.tallies["n"])


def find_rounding(rows: Rows) -> Rounding:
    y = rows.y
    if rows.order is None and not (y[1:] == y[:-1]).any():
        return Rounding(np.zeros(rows.count), np.ones(rows.count))
    positions, counts = rows.sorted_positions()
    y, x, owner = y[positions], rows.x_of(positions), np.repeat(np.arange(rows.count), counts)
    # Replicates have no order, and a row that was entered twice is no run.
    onward = (np.diff(owner) == 0) & (np.diff(x) != 0)
    with np.errstate(all="ignore"):
        steps, owner = np.abs(np.diff(y))[onward], owner[1:][onward]
        moves, least = steps > 0, np.full(rows.count, np.inf)
        np.minimum.at(least, owner[moves], steps[moves])
        multiples = steps / least[owner]
        total, moving, off = (
            np.bincount(owner, weights, rows.count)
            for weights in (None, moves, np.abs(multiples - np.rint(multiples)))
        )
    rounded = (moving > 0) & (moving < total) & (off < _ON_LATTICE * moving)
    return Rounding(np.where(rounded, least, 0.0), (total + 1) / (moving + 1))
