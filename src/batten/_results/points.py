"""Where a fit is asked about, and how the answers go back."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from batten._errors import InputError
from batten._inputs.frame import Frame
from batten._inputs.numbers import refuse_infinity
from batten._inputs.points import Points
from batten._inputs.rows import Rows
from batten._types import Floats

MAX_VALUES = 10**9


@dataclass(frozen=True, eq=False)
class Each:
    """An x for each series, laid out like `df` or by label. As x, it gives one answer for each."""

    x: Any


def for_each(frame: Frame, x: Any) -> Floats:
    if isinstance(x, dict):
        labels = [frame.layout.label(s) for s in range(math.prod(frame.layout.shape))]
        if unknown := x.keys() - labels:
            raise InputError(f"Each names {unknown.pop()!r}, but no series has that label.")
        x = np.array([x.get(label) for label in labels], object).reshape(frame.layout.shape)
    shape, x = frame.layout.shape, frame.layout.in_order(x)
    numbers = finite_numbers(frame, "x", x.to_numpy().ravel() if hasattr(x, "columns") else x)
    if numbers.shape != shape:
        raise InputError(
            f"Each needs one x for each series, {shape}, but its shape is {numbers.shape}."
        )
    return numbers.flatten()


def read_points(
    rows: Rows, frame: Frame, x: Any, repeats: int = 1
) -> tuple[Points, Callable[[Floats], Any]]:
    """With no x, the fitted rows. Also a function that lays their answers out for the caller.

    `repeats` is how many answers each point will get.
    """
    lay_out: Callable[[Floats], Any]
    if x is None:
        points, lay_out = rows.points, frame.layout.per_row
    elif isinstance(x, Each):
        numbers = for_each(frame, x.x)
        points = Points(numbers, np.arange(rows.count + 1), shared=False)
        lay_out = frame.layout.per_series
    else:
        numbers = finite_numbers(frame, "x", x)
        points = Points.for_all(numbers.ravel(), rows.count)
        lay_out = partial(frame.layout.per_point, shape=numbers.shape, points=x)
    if repeats * points.size > MAX_VALUES:
        raise InputError(
            f"One call is limited to {MAX_VALUES:,} values, but this asks for "
            f"{repeats * points.size:,}. Ask for them in parts."
        )
    return points, lay_out


def finite_numbers(frame: Frame, name: str, x: Any) -> Floats:
    numbers = frame.axis.to_numbers(x, name)
    refuse_infinity(name, numbers)
    return numbers
