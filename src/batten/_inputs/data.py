"""x, y and weights as the caller has them, to rows that batten owns."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from batten._errors import InputError
from batten._inputs.axis import read_axis
from batten._inputs.covariates import named_columns, number_labels, read_covariates
from batten._inputs.frame import Frame
from batten._inputs.groups import read_groups
from batten._inputs.layout import SINGLE, Layout, Wide
from batten._inputs.numbers import (
    as_numbers,
    library_of,
    refuse,
    refuse_bad_weights,
    refuse_infinity,
    whole_number,
)
from batten._inputs.rows import Rows
from batten._types import Floats

# Rows are indexed by 32-bit integers.
ROW_LIMIT = 2**31 - 2


def read_data(
    x: Any,
    y: Any,
    weights: Any = None,
    *,
    axis: int = 0,
    by: Any = None,
    data: Any = None,
    time_unit: str = "day",
) -> tuple[Rows, Frame]:
    """Infinities and negative weights are left for the kernel to find, which reads them anyway."""
    names = _name(x, "x"), _name(y, "y")
    if hasattr(data, "collect"):
        data = data.collect()
    if data is not None:
        x, y, weights, by = (
            _from_table(data, *pair)
            for pair in [("x", x), ("y", y), ("weights", weights), ("by", by)]
        )
    if type(y) is not np.ndarray or type(x) is not np.ndarray:
        keys = by if isinstance(by, list) and by and hasattr(by[0], "iloc") else [by]
        for key in keys:
            refuse_misaligned(y=y, x=x, weights=weights, by=key)
    x_axis, places = read_axis(x, time_unit)
    values = as_numbers("y", y)
    if places.ndim == 2 and 1 in places.shape:
        places = places.reshape(-1)
    axis = _check_shapes(places, values, axis)
    flat_weights = (
        None if weights is None else _flatten(_read_weights(weights, values.shape, axis), axis)
    )
    flat, places = _flatten(values, axis), places.copy()
    layout = SINGLE if values.ndim == 1 else _layout_of(y, values.shape, axis)
    if by is None:
        return Rows.on(places, flat, flat_weights), Frame(places, x_axis, layout, names)
    if values.ndim > 1:
        raise InputError(
            f"With by=, y must be one column, but its shape is {values.shape}. Fit each column in "
            "turn."
        )
    layout, starts = read_groups(by, len(places))
    flat_weights = None if flat_weights is None else layout.flatten_rows(flat_weights)
    rows = Rows.ragged(layout.flatten_rows(places), layout.flatten_rows(flat), flat_weights, starts)
    return rows, Frame(rows.x, x_axis, layout, names)


def read_beside(
    covariates: Any, subject: Any, data: Any, y: Any, rows: Rows, frame: Frame
) -> tuple[Floats | None, Floats | None, Frame]:
    """The columns of the covariates and the number of the subject, for each of the rows."""
    data = data.collect() if hasattr(data, "collect") else data
    shape, flatten = _shape_of(rows, frame.layout), partial(_along_rows, rows, frame.layout)
    if covariates is not None:
        names = [covariates] if isinstance(covariates, str) else covariates
        named = data is not None and isinstance(names, list | tuple) and len(names) != shape[0]
        columns = (
            {name: _from_table(data, "covariates", name) for name in names}
            if named
            else named_columns(covariates)
        )
        for column in columns.values():
            refuse_misaligned(y=y, covariates=column)
        covariates, described = read_covariates(columns, flatten) if columns else (None, ())
        frame = replace(frame, covariates=described)
    if subject is not None:
        subject = subject if data is None else _from_table(data, "subject", subject)
        if isinstance(subject, str):
            raise InputError(
                f"subject names the column {subject!r}, but there is no table. Pass it as data=."
            )
        refuse_misaligned(y=y, subject=subject)
        codes = number_labels("subject", subject)[1]
        subject = flatten("subject", np.where(codes < 0, np.nan, codes))
    return covariates, subject, frame


def read_sizes(name: str, sizes: Any, data: Any, y: Any, rows: Rows, frame: Frame) -> Floats:
    """The exposure or trials of each row. One number serves them all."""
    if data is not None:
        sizes = _from_table(data.collect() if hasattr(data, "collect") else data, name, sizes)
    refuse_misaligned(y=y, **{name: sizes})
    values = as_numbers(name, sizes)
    fix = "Use 0 or NaN to leave a row out."
    refuse(name, values, (values < 0) | np.isinf(values), "must be finite and not negative", fix)
    if not values.ndim:
        return np.full(len(rows.y), values)
    return _along_rows(rows, frame.layout, name, values).copy()


def _shape_of(rows: Rows, layout: Layout) -> tuple[int, ...]:
    return (len(rows.y),) if layout.is_long else np.shape(layout.per_row(rows.y))


def _along_rows(rows: Rows, layout: Layout, name: str, values: Floats) -> Floats:
    """Values that are laid out like y or like x, in the order of the rows."""
    shape = _shape_of(rows, layout)
    if values.shape == shape:
        return layout.flatten_rows(values)
    if layout.is_long or values.shape != rows.x.shape:
        raise InputError(
            f"{name} must have a value for each of the {shape[layout.axis]:,} rows, but its "
            f"shape is {values.shape}."
        )
    return np.tile(values, rows.count)


def folded(rows: Rows, period: float) -> Rows:
    """With each x as its place in the cycle."""
    refuse_infinity("x", rows.x)
    rounding = 4 * math.ulp(max(period, np.fmax.reduce(np.abs(rows.x), initial=0)))
    phases = rows.x % period
    phases[phases > period - rounding] = 0
    # Folding leaves the same place in two cycles a rounding error apart.
    return rows.at(phases).tied(lambda gaps: rounding)


def refuse_misaligned(**columns: Any) -> None:
    """Rows are paired by position, which pandas users would not expect of reordered labels."""
    labelled = {name: c for name, c in columns.items() if hasattr(c, "iloc")}
    for name, other in list(labelled.items())[1:]:
        first_name, first = next(iter(labelled.items()))
        for what, own, theirs in zip(("index", "columns"), other.axes, first.axes, strict=False):
            if len(own) == len(theirs) and not own.equals(theirs) and own.isin(theirs).all():
                raise InputError(
                    f"{name} and {first_name} have the same {what} in different orders. Reindex "
                    f"{name} to pair them by label, or pass {name}.to_numpy() to go by position."
                )


def _from_table(table: Any, argument: str, names: Any) -> Any:
    """The columns that an argument names; or the argument, if it holds values."""
    known = list(
        getattr(getattr(table, "dtype", None), "names", None) or getattr(table, "columns", table)
    )
    several = (
        isinstance(names, list) and len(names) > 0 and all(isinstance(name, str) for name in names)
    )
    if not (several or isinstance(names, str) or (type(names) is int and names in known)):
        return names
    for name in names if several else [names]:
        if name not in known:
            listed = ", ".join(map(repr, known))
            raise InputError(f"{argument} names the column {name!r}, but data has only {listed}.")
    if several and argument == "by":
        return [table[name] for name in names]
    if several and not hasattr(table, "columns"):
        return np.column_stack([table[name] for name in names])
    return table[names]


def _check_shapes(x: Floats, y: Floats, axis: int) -> int:
    if x.ndim != 1:
        raise InputError(
            f"x must be one column, but its shape is {x.shape}. For series with an x each, use by=."
        )
    if not y.ndim:
        raise InputError("y must hold a value for each x, but it is a single number.")
    if type(axis) is not int or axis != 0:
        axis = whole_number("axis", axis, -y.ndim, y.ndim - 1) % y.ndim
    if y.shape[axis] != len(x):
        fix = (
            f"Pass axis={y.shape.index(len(x))}."
            if len(x) in y.shape
            else "Give one y for each x, with NaN where it is missing."
        )
        along = f" along axis {axis}" if y.ndim > 1 else ""
        raise InputError(
            f"x and y must have the same length, but x has {len(x):,} values and y has "
            f"{y.shape[axis]:,}{along}. {fix}"
        )
    if not y.size:
        raise InputError(
            "x and y are empty, so there is nothing to fit. Pass at least a few points."
        )
    if y.size > ROW_LIMIT:
        raise InputError(
            f"One call is limited to {ROW_LIMIT:,} values of y, but there are {y.size:,}. Use "
            "batten.xarray with Dask."
        )
    return axis


def _read_weights(weights: Any, shape: tuple[int, ...], axis: int) -> Floats:
    numbers = as_numbers("weights", weights)
    if numbers.shape == shape:
        return numbers
    if numbers.shape not in {(), (shape[axis],)} and not (
        numbers.ndim == len(shape)
        and all(a in {1, b} for a, b in zip(numbers.shape, shape, strict=True))
    ):
        raise InputError(
            f"weights must have the length of x or the shape of y, {shape}, but its shape is "
            f"{numbers.shape}. Give one weight for each row."
        )
    refuse_bad_weights(numbers)
    along = [-1 if i == axis else 1 for i in range(len(shape))]
    return np.broadcast_to(numbers.reshape(along) if numbers.ndim == 1 else numbers, shape)


def _flatten(values: Floats, axis: int) -> Floats:
    """A copy with one series after another."""
    return (values if values.ndim == 1 else np.moveaxis(values, axis, -1)).flatten()


def _layout_of(y: Any, shape: tuple[int, ...], axis: int) -> Layout:
    rest, library = shape[:axis] + shape[axis + 1 :], library_of(y)
    if library == "pandas" and axis == 0:
        if not y.columns.is_unique:
            twice = y.columns[y.columns.duplicated()][0]
            raise InputError(
                f"y has two columns named {twice!r}. Rename one, or pass y.to_numpy()."
            )
        return Wide(rest, 0, tuple(y.columns), library, y.columns, y.index)
    return (
        Wide(rest, 0, tuple(y.columns), library)
        if library == "polars" and axis == 0
        else Layout(rest, axis)
    )


def _name(column: Any, default: str) -> str:
    name = getattr(column, "name", column)
    return name if isinstance(name, str) and name else default
