"""Runs of any lengths, laid end to end in one array."""

from collections.abc import Iterator

import numpy as np

from batten._types import Floats, Integers


def number_runs(lengths: Integers) -> tuple[Integers, Integers]:
    """For each element: its run, and its place in that."""
    run = np.arange(len(lengths)).repeat(lengths)
    return run, np.arange(len(run)) - (np.cumsum(lengths) - lengths)[run]


def run_starts(lengths: Integers) -> Integers:
    """Where each starts, and where the last one ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=starts[1:])
    return starts


def equal_runs(lengths: Integers) -> Iterator[tuple[Integers, Integers | slice]]:
    """The runs of each length, and their elements."""
    distinct = set(lengths.tolist())
    if len(distinct) == 1:
        yield np.arange(len(lengths)), slice(None)
        return
    starts = run_starts(lengths)
    for length in distinct:
        (runs,) = (lengths == length).nonzero()
        yield runs, (starts[runs, None] + np.arange(length)).ravel()


def sorted_runs(values: Floats, lengths: Integers) -> Floats:
    ordered = np.empty(len(values))
    for runs, elements in equal_runs(lengths):
        ordered[elements] = np.sort(values[elements].reshape(len(runs), -1)).ravel()
    return ordered


def run_medians(values: Floats, lengths: Integers) -> Floats:
    return run_quantiles(values, lengths, 0.5)


def run_quantiles(values: Floats, lengths: Integers, level: float) -> Floats:
    """NaN for a run that is empty or has one."""
    quantiles = np.full(len(lengths), np.nan)
    for runs, elements in equal_runs(lengths):
        if length := int(lengths[runs[0]]):
            ordered = np.sort(values[elements].reshape(len(runs), length))
            below, share = divmod(level * (length - 1), 1)
            own = ordered[:, int(below)]
            if share:
                own = own * (1 - share) + ordered[:, int(below) + 1] * share
            quantiles[runs] = np.where(np.isnan(ordered[:, -1]), np.nan, own)
    return quantiles
