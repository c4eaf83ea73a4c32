"""Readings that are not a curve plus normal noise, as working rows that are."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from batten._fitting.links import Link
from batten._inputs.rows import Rows
from batten._parts import Part, per_row
from batten._types import Flags, Floats


@dataclass(frozen=True, eq=False)
class Family(Part, ABC):
    """A spline through the working rows is one step of Fisher's scoring, from `linear`."""

    linear: Floats = per_row()  # the fit so far, on the spline's scale

    # In standard errors: the fit has settled when a step is shorter than this.
    tolerance: ClassVar[float]
    # Or than this, relative to the size of the working values.
    negligible: ClassVar[float] = 1e-9
    # In whole steps.
    longest_stride: ClassVar[float] = 1.0

    @property
    def link(self) -> Link | None:
        """None if the spline is on the scale of y."""
        return None

    def mean(self, linear: Floats) -> Floats:
        """For each row, on the scale of y."""
        return linear if self.link is None else self.link.mean(linear)

    @abstractmethod
    def score(self, rows: Rows) -> tuple[Floats, Floats]:
        """The slope of each row's log likelihood, and its information. NaN if it has none."""

    def impossible(self, rows: Rows) -> Flags:
        """The rows that it cannot have given."""
        return np.zeros(len(rows.y), bool)

    def refuse(self, rows: Rows, impossible: Flags) -> None:
        """Raise for the first of those in one series."""

    def working(self, rows: Rows) -> Rows:
        with np.errstate(all="ignore"):
            slope, information = self.score(rows)
            y = self.linear + slope / information
        np.copyto(y, rows.y, where=np.isinf(rows.y))  # For the kernel to report.
        return replace(rows.reweighted(information), y=y)
