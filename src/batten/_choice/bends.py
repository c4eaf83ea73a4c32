"""What the second differences of a fit's residuals say about its noise."""

from collections.abc import Callable
from functools import wraps
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from batten._fitting.posterior import Posterior
from batten._runs import number_runs
from batten._types import Floats, Integers

# The size of the noise is compared between blocks of this many rows. For normal noise the log of a
# block's median bend has this variance, and the median is this many standard deviations.
_BLOCK, _BLOCK_VARIANCE, _NORMAL_MEDIAN = 12, 0.185, 0.6745
# Of `unevenness`: what calls for a closer look, and what leaves no doubt.
UNEVEN, CLEARLY_UNEVEN = 3.0, 12.0


class _Bends(NamedTuple):
    medians: Floats  # of their sizes in each block
    owner: Integers  # of each block
    greatest: Floats  # for each series


def _once_for_each_fit[T](ask: Callable[[Posterior], T]) -> Callable[[Posterior], T]:
    known: WeakKeyDictionary[Posterior, T] = WeakKeyDictionary()

    @wraps(ask)
    def remembered(posterior: Posterior) -> T:
        if posterior not in known:
            known[posterior] = ask(posterior)
        return known[posterior]

    return remembered


@_once_for_each_fit
def residuals(posterior: Posterior) -> tuple[Floats, Integers]:
    """Of the rows that take part, weighted and by ascending x; and the series of each."""
    rows = posterior.problem.trusted
    positions, counts = rows.sorted_positions()
    own = posterior.residuals[positions]
    owner = np.arange(rows.count).repeat(counts)
    units = posterior.problem.independent_knots.units
    if rows.weights is not None:
        own *= np.sqrt(rows.weights[positions] / units["weight"][owner])
    return own / units["y"][owner], owner


def neighbour_correlation(values: Floats, owner: Integers, count: int) -> Floats:
    products = values[1:] * values[:-1] * (owner[1:] == owner[:-1])
    return np.asarray(
        np.bincount(owner[1:], products, count) / np.bincount(owner, values**2, count)
    )


@np.errstate(all="ignore")
def excess_correlation(posterior: Posterior) -> Floats:
    """Of neighbouring residuals, over what a fit of this df leaves in independent noise."""
    correlation = neighbour_correlation(*residuals(posterior), posterior.rows.count)
    return np.asarray(correlation + posterior.df / posterior.n)


@_once_for_each_fit
def _bends(posterior: Posterior) -> _Bends:
    (values, of_row), count = residuals(posterior), posterior.rows.count
    counts, sizes = np.bincount(of_row, minlength=count), np.zeros(len(values) + 1)
    sizes[: max(len(values) - 2, 0)] = np.abs(values[2:] - 2 * values[1:-1] + values[:-2]) * (
        of_row[2:] == of_row[:-2]
    )
    starts, blocks = np.cumsum(counts) - counts, np.maximum(counts - 2, 0) // _BLOCK
    owner, within = number_runs(blocks)
    firsts = starts[owner] + within * (counts[owner] - 2) // blocks[owner]
    ordered = np.sort(sizes[firsts[:, None] + np.arange(_BLOCK)])
    medians = (ordered[:, _BLOCK // 2 - 1] + ordered[:, _BLOCK // 2]) / 2
    return _Bends(medians, owner, np.maximum.reduceat(sizes, starts))


@np.errstate(all="ignore")
def unevenness(posterior: Posterior) -> Floats:
    """About the nats of evidence that the noise changes size. Medians see past lone features."""
    (medians, owner, _), count = _bends(posterior), posterior.rows.count
    blocks = np.bincount(owner, minlength=count)
    logs = np.log(medians + 1e-3 * (np.bincount(owner, medians, count) / blocks)[owner])
    logs -= (np.bincount(owner, logs, count) / blocks)[owner]
    excess = np.bincount(owner, logs**2, count) / _BLOCK_VARIANCE - (blocks - 1)
    return np.asarray(excess / 2 - 2 * np.sqrt(np.maximum(blocks - 4, 0) / 2))


@np.errstate(all="ignore")
def greatest(posterior: Posterior) -> Floats:
    """Each series' greatest, in standard deviations. NaN if it has too few rows to tell."""
    (medians, owner, most), count = _bends(posterior), posterior.rows.count
    usual = np.bincount(owner, medians, count) / np.bincount(owner, minlength=count)
    return np.asarray(most * _NORMAL_MEDIAN / usual)
