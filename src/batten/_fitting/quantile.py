"""The check loss of a quantile, with its corner rounded, as a family."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from batten._errors import option
from batten._fitting.family import Family
from batten._fitting.links import LOG, Link
from batten._inputs.numbers import refuse
from batten._inputs.rows import Rows
from batten._parts import per_row, per_series
from batten._types import Flags, Floats


def rounded_step(z: Floats) -> Floats:
    """From 0 to 1. Its slope is itself times its complement."""
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * z))


@dataclass(frozen=True, eq=False)
class Quantile(Family, kind="quantile"):
    rounding: Floats = per_row()  # the width of the step from below the curve to above it
    # That step's mean, which differs from the level by what rounding adds; and its mean slope.
    share: Floats = per_series()
    slope: Floats = per_series()
    level: float = 0.5
    logged: bool = False  # whether the spline is of the quantile's log

    tolerance: ClassVar[float] = 0.05
    negligible: ClassVar[float] = 1e-6
    # Far from its place, a curve is pulled no harder than near it.
    longest_stride: ClassVar[float] = 30.0

    @property
    def link(self) -> Link | None:
        return LOG if self.logged else None

    def on_scale(self, y: Floats) -> Floats:
        with np.errstate(invalid="ignore"):
            return LOG.of(y) if self.logged else y

    def score(self, rows: Rows) -> tuple[Floats, Floats]:
        below = rounded_step((self.linear - self.on_scale(rows.y)) / self.rounding)
        slope = (rows.spread(self.share) - below) * self.rounding * rows.spread(1 / self.slope)
        return slope, np.ones(len(slope))

    def impossible(self, rows: Rows) -> Flags:
        return np.asarray((rows.y <= 0) & self.logged)

    def refuse(self, rows: Rows, impossible: Flags) -> None:
        problem = f"must be positive for a quantile with {option('link', 'log')}"
        refuse("y", rows.y, impossible, problem, "Drop the link, and pass bounds instead.")

    def is_valid(self, rows: Rows) -> bool:
        return 0 < self.level < 1
