"""Runs of any lengths, laid end to end in one array."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from batten._types import Floats, Integers


def number_runs(lengths: Integers) -> tuple[Integers, Integers]:
    """For each element: its run, and its place in that."""
    run = np.arange(len(lengths)).repeat(lengths)
    return run, np.arange(len(run)) - (np.cumsum(lengths) - lengths)[run]


class Runs:
    """Run r has n[r] elements. What it gives for one run does not depend on the others."""

    def __init__(self, n: Integers) -> None:
        self.n, self.count, self.starts = n, len(n), np.zeros(len(n) + 1, np.int64)
        n.cumsum(out=self.starts[1:])
        self.firsts, self.lasts = self.starts[:-1], self.starts[1:] - 1

    def spread(self, per_run: NDArray[Any]) -> NDArray[Any]:
        """Each run's value on each of its elements. A single run's is left to broadcast."""
        return per_run if self.count == 1 else per_run.repeat(self.n, 0)

    def total(self, values: NDArray[Any]) -> NDArray[Any]:
        """No run may be empty."""
        kind = np.int64 if values.dtype == bool else None
        return np.asarray(np.add.reduceat(values, self.firsts, dtype=kind))

    def by_length(self) -> Iterator[tuple[Integers, Integers | slice]]:
        """The runs of each length but 0, and their elements."""
        distinct = set(self.n.tolist())
        for length in distinct - {0}:
            (runs,) = (self.n == length).nonzero()
            if len(distinct) == 1:
                yield runs, slice(None)
            else:
                yield runs, (self.firsts[runs, None] + np.arange(length)).ravel()

    def sorted(self, values: Floats) -> Floats:
        """Within each run."""
        ordered = np.empty(len(values))
        for runs, elements in self.by_length():
            ordered[elements] = np.sort(values[elements].reshape(len(runs), -1)).ravel()
        return ordered

    def quantile(self, values: Floats, level: float = 0.5) -> Floats:
        """NaN for a run that is empty, or that holds a NaN."""
        quantiles = np.full(self.count, np.nan)
        for runs, elements in self.by_length():
            ordered = np.sort(values[elements].reshape(len(runs), -1))
            below, share = divmod(level * (ordered.shape[1] - 1), 1)
            own = ordered[:, int(below)]
            if share:
                own = own * (1 - share) + ordered[:, int(below) + 1] * share
            quantiles[runs] = np.where(np.isnan(ordered[:, -1]), np.nan, own)
        return quantiles
