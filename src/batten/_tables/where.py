"""Keeping the rows that pass simple comparisons. They are parsed, and never evaluated."""

import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from batten._errors import InputError
from batten._tables.cells import present
from batten._tables.table import Table
from batten._tables.times import positions, typed_like
from batten._types import Flags

_ORDERINGS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_PART = r"""\s*("[^"]*"|'[^']*'|[^<>=]*?)\s*"""
_COMPARISON = re.compile(f"{_PART}(<=|>=|==|!=|<|>|=){_PART}")


class Comparison(NamedTuple):
    column: str
    sign: str
    value: str

    @classmethod
    def parse(cls, text: str) -> "Comparison":
        match = _COMPARISON.fullmatch(text)
        if not match or not match[1]:
            raise InputError(
                f"--where must compare a column with one value, as in 'step == 2' or 'time >= 60', "
                f"but it is {text!r}. Repeat it for more, and quote a name that holds <, > or =."
            )
        column, sign, value = (
            re.sub(r"""^(["'])(.*)\1$""", r"\2", part) for part in match.groups()
        )
        return cls(column, "==" if sign == "=" else sign, value)

    def __str__(self) -> str:
        return " ".join(self)


def keep_where(table: Table, comparisons: Sequence[Comparison]) -> Table:
    """A row must pass them all, except that it need equal only one of a column's values."""
    total, choices = len(table), [own for own in comparisons if own.sign == "=="]
    for column in dict.fromkeys(table.names.find(own.column) for own in choices):
        alternatives = [own for own in choices if table.names.find(own.column) == column]
        passed = np.any([equals(table, column, own.value) for own in alternatives], axis=0)
        table = _kept(table, passed, alternatives[0])
    for comparison in comparisons:
        column = table.names.find(comparison.column)
        if comparison.sign == "!=":
            table = _kept(table, ~equals(table, column, comparison.value), comparison)
        elif comparison.sign != "==":
            values = positions(replace(table, remarks=[]), column)
            limit = typed_like(values, "--where", [comparison.value], table.format)
            passed = _ORDERINGS[comparison.sign](
                values, limit[0] if values.dtype.is_numeric() else limit
            )
            table = _kept(table, passed.fill_null(False).to_numpy(), comparison)
    if comparisons:
        table.remarks.append(f"--where left out {total - len(table):,} of {total:,} rows.")
    return table


def equals(table: Table, column: int, value: str) -> Flags:
    """As numbers or times where both are, so that 2 equals 2.0; otherwise as text."""
    if table.column(column).cells.dtype.is_nested():
        raise InputError(f"Column {table.title(column)!r} holds lists, which cannot be compared.")
    text = present(table, column)
    typed = table.column(column).cells.dtype
    if not value or present(Table.of_values("", [value], table.format), 0).has_nulls():
        marks = table.column(column).cells.cast(pl.String).str.strip_chars().fill_null("")
        # NA may be a label, such as North America's.
        same = marks == value if (marks == value).any() and value else text.is_null()
        return np.asarray(same.to_numpy())
    try:
        values = positions(replace(table, remarks=[]), column)
        same = values == typed_like(values, "--where", [value], table.format)
    except InputError:
        if typed.is_temporal():
            raise
        same = text.str.to_lowercase() == value.lower() if typed == pl.Boolean else text == value
    return np.asarray(same.fill_null(False).to_numpy())


def _kept(table: Table, passed: Flags, comparison: Comparison) -> Table:
    if not passed.any():
        values = present(table, table.names.find(comparison.column)).drop_nulls()
        listed = ", ".join(repr(value[:30]) for value in values.unique(maintain_order=True).head(8))
        raise InputError(
            f"No row is left after --where {str(comparison)!r}. Among the values of "
            f"{comparison.column!r} are {listed or 'only missing ones'}."
        )
    return table.keep(passed)
