"""What the curve is known to do: rise, bend one way, stay within bounds or meet some points."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from batten._fitting.links import Link
from batten._inputs.rows import Rows
from batten._options import MAX_ORDER, MAX_PINS, SHAPES
from batten._parts import Part, per_series
from batten._smoothers.programme import Limit
from batten._types import Floats


@dataclass(frozen=True, eq=False)
class Constraints(Part, kind="constraints"):
    slope: int  # the sign that it must have, or 0
    bend: int  # likewise
    bounds: Floats  # the lower and the upper, on the scale of y
    pins: Floats  # rows of x, value and derivative
    # Of the spline. None while the rest of the model is learnt, without the constraints.
    breaks: NDArray[Any] | None = per_series(None, dtype=list)
    # A neighbouring quantile, as coefficients on those breaks.
    floor: NDArray[Any] | None = per_series(None, dtype=list)
    ceiling: NDArray[Any] | None = per_series(None, dtype=list)

    @property
    def shapes(self) -> list[str]:
        return [
            name
            for name, sign in zip(
                SHAPES, (self.slope, -self.slope, self.bend, -self.bend), strict=True
            )
            if sign > 0
        ]

    def through(self, link: Link | None) -> Self:
        """On the spline's scale."""
        if link is None:
            return self
        pins, on_values = self.pins.copy(), self.pins[:, 2] == 0
        pins[on_values, 1] = link.of(pins[on_values, 1])
        return replace(self, bounds=link.of(np.clip(self.bounds, *link.range)), pins=pins)

    def breaks_of(self, s: int) -> Floats:
        """None for a series that has no fit."""
        assert self.breaks is not None
        return np.asarray(self.breaks[s])

    def limits(self, s: int) -> list[Limit]:
        lower, upper = self.bounds.tolist()
        limits = [Limit(0, 1, lower)] * (lower > -np.inf) + [Limit(0, -1, upper)] * (upper < np.inf)
        limits += [Limit(k, sign) for k, sign in ((1, self.slope), (2, self.bend)) if sign]
        neighbours = (1, self.floor), (-1, self.ceiling)
        return limits + [
            Limit(0, sign, own[s]) for sign, own in neighbours if own is not None and len(own[s])
        ]

    def range_of(self, derivative: int) -> tuple[float, float]:
        if not derivative:
            return self.bounds[0], self.bounds[1]
        sign = {1: self.slope, 2: self.bend}.get(derivative, 0)
        return 0.0 if sign > 0 else -np.inf, 0.0 if sign < 0 else np.inf

    def is_valid(self, rows: Rows) -> bool:
        if self.bounds.shape != (2,) or self.pins.shape[1:] != (3,) or len(self.pins) > MAX_PINS:
            return False
        pins = np.isfinite(self.pins).all() and np.isin(self.pins[:, 2], range(MAX_ORDER)).all()
        every = () if self.breaks is None else self.breaks
        breaks = all(np.isfinite(own).all() and (np.diff(own) > 0).all() for own in every)
        return bool(pins and breaks and {self.slope, self.bend} <= {-1, 0, 1})


NO_CONSTRAINTS = Constraints(0, 0, np.array([-np.inf, np.inf]), np.empty((0, 3)))
