"""The series that `batten smooth` was asked for, as one long column each of x, y and weights."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from batten._errors import InputError
from batten._inputs.axis import read_axis
from batten._inputs.groups import read_groups
from batten._inputs.sweeps import number_sweeps
from batten._tables.cells import labels, numbers
from batten._tables.table import Table
from batten._tables.times import on_days, positions
from batten._types import Integers
from batten.cli.common import read_weights, weight_columns

# Names are kept beside their columns: Polars would take one such as ^t$ for a pattern.
Named = tuple[str, pl.Series]


@dataclass(frozen=True)
class Selected:
    """Series s is y column s // groups in group s % groups."""

    x_name: str
    x: pl.Series
    ys: list[Named]
    weights: list[pl.Series] | None  # for each y
    by: list[Named]
    group_of_row: Integers
    first_rows: Integers

    @classmethod
    def of(cls, table: Table, options: dict[str, Any]) -> "Selected":
        by = table.names.find_all(options["by"])
        xs, ys = _x_and_ys(table, options, by)
        keys = [(table.title(j), labels(table, j)) for j in by]
        group_of_row, first_rows = _groups(keys, len(table))
        values = [(table.title(j, "y" if len(ys) == 1 else ""), numbers(table, j)) for j in ys]
        x = positions(table, xs[0]) if len(xs) == 1 else on_days(table, *xs)
        if options["sweeps"]:
            keys.append(("sweep", _sweeps(x, group_of_row)))
            group_of_row, first_rows = _groups(keys, len(table))
            table.remarks.append(f"Found {len(first_rows):,} sweep{'s' * (len(first_rows) > 1)}.")
        elif x.dtype == pl.Duration and options["period"] is None:
            _refuse_midnight(table, xs[0], x, group_of_row)
        weights = read_weights(table, options, len(ys))
        return cls(table.title(xs[0], "x"), x, values, weights, keys, group_of_row, first_rows)

    @property
    def groups(self) -> int:
        return len(self.first_rows)

    @property
    def count(self) -> int:
        return self.groups * len(self.ys)

    @property
    def series_of_value(self) -> Integers:
        """For the rows of each y column in turn."""
        return (self.group_of_row + self.groups * np.arange(len(self.ys))[:, None]).reshape(-1)

    def arguments(self) -> dict[str, Any]:
        """For `spline` or `pspline`."""
        x_name, y_name = self.x_name, self.ys[0][0] if len(self.ys) == 1 else "y"
        y_name += " " * (x_name == y_name)
        columns = {
            x_name: pl.concat([self.x] * len(self.ys)),
            y_name: pl.concat([y for _, y in self.ys]),
        }
        return {
            "x": x_name,
            "y": y_name,
            "data": columns,
            "weights": None if self.weights is None else pl.concat(self.weights),
            "by": self.series_of_value if self.count > 1 else None,
        }

    def left_out(self) -> int:
        """How many values of y can take no part."""
        absent = [y.is_null() | self.x.is_null() for _, y in self.ys]
        for i, weights in enumerate(self.weights or []):
            absent[i] |= weights.fill_null(0) == 0
        return int(sum(own.sum() for own in absent))

    def keys(self, series: Integers) -> list[tuple[str, object]]:
        """The columns that say which series each row of a table is about."""
        rows = self.first_rows[series % self.groups]
        columns: list[tuple[str, object]] = [(name, key.gather(rows)) for name, key in self.by]
        if len(self.ys) > 1:
            names = pl.Series([name for name, _ in self.ys])
            columns.append(("series", names.gather(series // self.groups)))
        return columns

    def title(self, s: int) -> str:
        parts = [str(key[int(self.first_rows[s % self.groups])]) for _, key in self.by]
        return ", ".join(parts + ([self.ys[s // self.groups][0]] if len(self.ys) > 1 else []))


def _groups(keys: list[Named], rows: int) -> tuple[Integers, Integers]:
    """The group of each row, and the first row of each group."""
    if not keys:
        return np.zeros(rows, np.int64), np.zeros(1, np.int64)
    layout, starts = read_groups([key for _, key in keys], rows)
    group_of_row = layout.per_row(np.repeat(np.arange(len(starts) - 1), np.diff(starts)))
    return group_of_row, starts[:-1] if layout.order is None else layout.order[starts[:-1]]


def _sweeps(x: pl.Series, group_of_row: Integers) -> pl.Series:
    places, sweeps = read_axis(x, "day")[1], np.empty(len(x), np.int64)
    by_group = np.argsort(group_of_row, kind="stable")
    for rows in np.split(by_group, np.cumsum(np.bincount(group_of_row))[:-1]):
        sweeps[rows] = number_sweeps(places[rows])
    return pl.Series(sweeps)


def _x_and_ys(table: Table, options: dict[str, Any], by: list[int]) -> tuple[list[int], list[int]]:
    xs, ys = table.names.find_all(options["x"]), table.names.find_all(options["y"])
    if len(xs) > 2:
        raise InputError("-x is one column, or a column of dates and one of times.")
    if not xs and table.index is not None and table.index not in {*by, *ys}:
        xs = [table.index]
    free = table.others({*by, *xs, *ys, *weight_columns(table, options)})
    needed = (not xs) + (not ys)
    if len(free) > needed:  # Columns of remarks are no candidates.
        free = [j for j in free if j not in table.textual]
    if len(free) > needed:  # Nor are those that only pick the rows.
        free = [j for j in free if j not in table.names.find_all(table.format.labels)]
    if needed and len(free) != needed:
        wide = 0 in table.textual and len(table.names) > len(table)
        raise InputError(
            f"Say which columns to use, with -x and -y. {table.names.describe()}"
            + " If series run along rows, pass --transpose." * wide
        )
    return xs or free[:1], ys or free[-1:]


def _refuse_midnight(table: Table, column: int, clock: pl.Series, groups: Integers) -> None:
    steps = pl.DataFrame({"t": clock, "g": groups}).select(pl.col("t").diff().over("g"))["t"]
    wraps = steps.dt.total_seconds() < -12 * 3600
    if wraps.any() and (clock.dt.total_hours() < 24).all():
        fix = (
            "Name a column of dates too, as in -x Date -x Time; or for a daily cycle, pass "
            "--period 86400; or if each run starts again, pass --sweeps."
        )
        table.refuse(column, wraps, f"seems to be past midnight. {fix}")
