"""A table's columns, as numbers and labels."""

import re

import polars as pl

from batten._errors import InputError
from batten._tables.decimal_mark import SPACING, shown_by
from batten._tables.kinds import missing_marks
from batten._tables.table import Table, blanked

# Enough cells to show the decimal mark of most columns, which spares a look at the rest.
_GLANCE = 100


def as_text(table: Table, column: int) -> pl.Series:
    """With a workbook's numbers as it shows them: 1, not 1.0."""
    cells, stored = table.column(column)
    if stored is None or not cells.has_nulls():
        return cells.cast(pl.String)
    return cells.fill_null(stored.cast(pl.String).str.strip_suffix(".0"))


def present(table: Table, column: int) -> pl.Series:
    """A column's trimmed text, with nulls for its missing marks."""
    return _without_marks(as_text(table, column), table)


def _without_marks(text: pl.Series, table: Table) -> pl.Series:
    return blanked(text.str.strip_chars(), text.str.contains(missing_marks(table.format.na)))


def numbers(table: Table, column: int) -> pl.Series:
    """Floats, with nulls where a value is missing."""
    cells, values = table.column(column)
    if cells.dtype.is_nested() or cells.dtype.is_temporal():
        raise InputError(
            f"Column {table.title(column)!r} holds {cells.dtype}, not numbers. Pick another. "
            f"{table.names.describe()}"
        )
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        values = cells.cast(pl.Float64)
    else:
        text = cells.cast(pl.String)
        values = text.cast(pl.Float64, strict=False) if values is None else values
        odd = _without_marks(text.filter(values.is_null()), table)
        if odd.null_count() < len(odd) or _dots_may_group(table, text):
            values = _spelled_otherwise(table, column, text).zip_with(text.is_not_null(), values)
    codes = pl.Series([code.replace(",", ".") for code in table.format.na], dtype=pl.String)
    codes = codes.cast(pl.Float32 if cells.dtype == pl.Float32 else pl.Float64, strict=False)
    if codes.count():
        coded = values.is_in(codes.drop_nulls().cast(pl.Float64).to_list())
        values = blanked(values, coded)
    if values.is_finite().all():
        return values
    if values.is_infinite().any():
        fix = "Correct it, or pass it to --na to leave the row out."
        table.refuse(column, values.is_infinite(), f"is not finite. {fix}")
    return values.fill_nan(None)


def _dots_may_group(table: Table, text: pl.Series) -> bool:
    """Whether 1.234 could be 1234: after semicolons, among decimal commas, or beside 850."""
    if table.format.decimal:
        return table.format.decimal == ","
    if shown_by(text.head(_GLANCE)) == "." or not text.str.contains(".", literal=True).any():
        return False
    # A comma that splits cells is hardly their decimal mark as well.
    suspect = table.delimiter == ";" or text.str.contains(r"^\s*-?[1-9][0-9][0-9]\s*$").any()
    if not suspect and table.delimiter == ",":
        return False
    return table.decimal_mark == "," or (table.decimal_mark is None and suspect)


def _spelled_otherwise(table: Table, column: int, cells: pl.Series) -> pl.Series:
    text = _without_marks(cells, table).str.to_lowercase().str.replace_all("\u2212", "-")
    text = text.str.replace(r"([0-9.,])d([-+]?[0-9]+)$", "${1}e${2}")
    for unit in r" ?%$", r"\$", r" ?€ ?", "£":  # A unit on every cell changes nothing.
        if text.drop_nulls().str.contains(unit).all():
            text = text.str.replace(unit, "")
    mark = table.format.decimal or shown_by(text) or _tables_mark(table, column, text)
    thousands = f"[{SPACING}{'.' if mark == ',' else ','}]"
    grouped = text.str.contains(
        rf"^[-+]?[1-9][0-9]{{0,2}}(?:{thousands}[0-9]{{3}})+(?:{re.escape(mark)}[0-9]*)?$"
    )
    if grouped.any():
        text = text.str.replace_all(thousands, "").zip_with(grouped.fill_null(False), text)
    if mark == ",":
        text = text.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
    values = text.cast(pl.Float64, strict=False)
    if values.null_count() > text.null_count():
        table.refuse(
            column,
            values.is_null() & text.is_not_null(),
            "is not a number. Correct it, or if it marks a missing value, pass it to --na. If the "
            "table starts lower down, pass --skip, and if another starts here, --block.",
        )
    return values


def _tables_mark(table: Table, column: int, text: pl.Series) -> str:
    """The decimal mark of a column whose own cells do not show it."""
    elsewhere = table.decimal_mark
    marks = ".," if elsewhere == "," or _dots_may_group(table, text) else ","
    doubtful = text.str.contains(rf"^[-+]?\d+[{marks.replace(elsewhere or ' ', '')}]\d{{3}}$")
    if elsewhere != "." and doubtful.any():
        table.refuse(
            column,
            doubtful,
            "could have a decimal mark or a thousands separator. Say which mark is the decimal "
            "one with --decimal.",
        )
    return elsewhere or "."


def labels(table: Table, column: int) -> pl.Series:
    cells = table.column(column).cells
    if cells.dtype.is_nested():
        raise InputError(
            f"Column {table.title(column)!r} holds {cells.dtype}, which cannot label a series."
        )
    if cells.dtype != pl.String:
        return cells
    text = as_text(table, column)
    # Labels come in runs, so a look at one of each usually shows that there is nothing to trim.
    heads = text.filter(text.ne_missing(text.shift()))
    untrimmed = heads.str.contains(r"^\s|\s$|^$").any()
    return text.str.strip_chars().replace("", None) if untrimmed else text
