"""Landmarks as arrays of a fixed size for each series, which is what a map needs."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from batten._errors import InputError
from batten._results.landmarks.questions import Questions, padded
from batten._results.landmarks.survey import Found
from batten._types import Integers

SINGLE = ("maximum", "minimum")
QUESTIONS = ("roots", "extrema", *SINGLE, "peaks", "spans", "cycles", "inverse")
_NAMES = {"x": "at", "lower": "at_lower", "upper": "at_upper"}


@dataclass(frozen=True)
class Maps:
    """A question with its arguments, and the `size` slots of each series."""

    question: str
    arguments: dict[str, Any]
    size: int
    # If cycles have a slot for each period: its length, and where the first slot starts.
    calendar: tuple[float, float] | None = None

    def of(self, curve: Questions) -> dict[str, NDArray[Any]]:
        found: Found = getattr(curve, f"_{self.question}")(**self.arguments)
        count = len(curve._random.failed)
        if self.calendar is None:
            slots = np.arange(len(found.series)) - found.series.searchsorted(found.series)
        else:
            found, slots = self._by_period(found, count)
        if (slots >= self.size).any():
            raise InputError(
                f"A series has {slots.max() + 1:,} {self.question}, but there is room for "
                f"{self.size:,}. Pass a greater most=."
            )
        shape = curve.shape if self.question in SINGLE else (*curve.shape, self.size)
        columns = curve._columns(padded(found, slots, count, self.size))
        if self.calendar is not None:
            columns["seasons"] = np.zeros((count, self.size), np.int64)
            np.add.at(columns["seasons"], (found.series, slots), 1)
        return {_NAMES.get(name, name): own.reshape(shape) for name, own in columns.items()}

    def _by_period(self, found: Found, count: int) -> tuple[Found, Integers]:
        """A cycle goes with the nearest of its series' usual peaks, even across New Year.

        They come by ascending amplitude, so that of two in one period the greater keeps the slot.
        """
        assert self.calendar is not None
        (period, start), order = self.calendar, np.argsort(found.columns["amplitude"])
        columns: dict[str, Any] = {
            name: np.asarray(own)[order] for name, own in found.columns.items()
        }
        series, turns = found.series[order], (columns["peak"] - start) / period
        sines, cosines = (
            np.bincount(series, columns["amplitude"] * wave(math.tau * turns), count)
            for wave in (np.sin, np.cos)
        )
        usual = np.arctan2(sines, cosines) / math.tau % 1
        return Found(series, columns), np.rint(turns - usual[series]).astype(np.int64)
