"""The command's terms, subjects, sizes and constraints, as the library takes them."""

from collections.abc import Callable
from typing import Any

import polars as pl

from batten._errors import InputError
from batten._tables.cells import labels, numbers, present
from batten._tables.format import Format
from batten._tables.table import Table
from batten._tables.times import typed_like
from batten.cli.series import Selected


def read_terms(table: Table, selected: Selected, options: dict[str, Any]) -> dict[str, Any]:
    terms: dict[str, Any] = {}
    if periods := _split(options["season"]):
        terms["season"] = [_period(text) for text in periods if text.lower() != "none"]
    for name in "jumps", "kinks":
        if places := _split(options[name]):
            form = Format(date_order=options["date_order"])
            terms[name] = typed_like(selected.x, f"--{name[:-1]}", places, form)

    def stacked(column: int, read: Callable[[Table, int], pl.Series]) -> pl.Series:
        values = read(table, column)
        if (missing := values.is_null() & selected.in_use()).any():
            table.refuse(column, missing, "is missing. Fill it in, or drop the row with --where.")
        return pl.concat([values] * len(selected.ys))

    named = table.names.find_all(options["category"])
    covariates = {
        table.title(j): stacked(j, _categories if j in named or j in table.textual else numbers)
        for j in dict.fromkeys([*table.names.find_all(options["covariates"]), *named])
    }
    if covariates:
        terms["covariates"] = covariates
    if options["subject"]:
        terms["subject"] = stacked(table.names.find(options["subject"]), labels)
    for name in "exposure", "trials":
        if (text := options[name]) and text.startswith("="):
            terms[name] = _number(name, text[1:])
        elif text:
            terms[name] = pl.concat([numbers(table, table.names.find(text))] * len(selected.ys))
    return terms


def read_shapes(selected: Selected, options: dict[str, Any]) -> dict[str, Any]:
    """The quantiles and constraints."""
    levels = read_numbers("quantile", options["quantile"])
    bounds = [
        None if own.lower() == "none" else _number("bounds", own) for own in options["bounds"] or ()
    ]
    pins: list[Any] = [*((*own, 0) for own in options["pins"]), *options["pin_derivative"]]
    form = Format(date_order=options["date_order"])
    given = {
        "quantile": levels[0] if len(levels) == 1 else levels,
        "constraint": list(options["constraint"]),
        "bounds": bounds,
        "pins": [(typed_like(selected.x, "--pin", [x], form)[0], y, k) for x, y, k in pins],
    }
    return {name: value for name, value in given.items() if value != []}


def read_numbers(name: str, given: tuple[str, ...]) -> list[float]:
    return [_number(name, text) for text in _split(given)]


def _number(name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError as error:
        raise InputError(f"--{name} takes numbers, but {text!r} is not one.") from error


def _split(given: tuple[str, ...]) -> list[str]:
    return [value.strip() for text in given for value in text.split(",")]


def _period(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text.lower()


def _categories(table: Table, column: int) -> pl.Series:
    """In the order of their numbers, if they are numbers."""
    text = present(table, column)
    distinct = text.drop_nulls().unique()
    if distinct.is_empty():
        raise InputError(f"Column {table.title(column)!r} is empty. Drop it from the covariates.")
    values = distinct.cast(pl.Float64, strict=False)
    ordered = distinct.sort() if values.has_nulls() else distinct.gather(values.arg_sort())
    return text.cast(pl.Enum(ordered))
