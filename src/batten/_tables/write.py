"""Results to files, with text that stays text."""

import io
from collections.abc import Sequence
from typing import Any, BinaryIO

import polars as pl

# What a spreadsheet would run as a formula. A plain number with a sign is safe.
_FORMULA = r"^[=+\-@\t\r]"


def frame_of(columns: Sequence[tuple[str, Any]]) -> pl.DataFrame:
    """A table whose names are made unique. Later columns, which are ours, keep theirs."""
    names: dict[str, None] = {}
    for name, _ in reversed(columns):
        while name in names:
            name += "_input"
        names[name] = None
    series = (
        pl.Series(name, values, nan_to_null=True)
        for name, (_, values) in zip(reversed(names), columns, strict=True)
    )
    return pl.DataFrame(list(series))


def write_table(frame: pl.DataFrame, file: BinaryIO, parquet: bool) -> None:
    if parquet:
        # Polars would report a full disk as an error of its own.
        frame.write_parquet(buffer := io.BytesIO())
        file.write(buffer.getbuffer())
    else:
        _for_csv(frame).write_csv(file)
    file.flush()


def _for_csv(frame: pl.DataFrame) -> pl.DataFrame:
    columns = []
    for column, name in zip(frame.get_columns(), _defused(pl.Series(frame.columns)), strict=True):
        column = column.alias("")  # Polars would take a name such as ^t$ for a pattern.
        if column.dtype in (pl.String, pl.Categorical, pl.Enum):
            column = _defused(column.cast(pl.String))
        elif column.dtype == pl.Duration:
            column = _as_clock(column)
        elif isinstance(column.dtype, pl.Datetime):
            column = column.dt.to_string(
                "%Y-%m-%dT%H:%M:%S%.f" + ("%:z" if column.dtype.time_zone else "")
            )
        columns.append((name, column))
    return frame_of(columns)


def _defused(text: pl.Series) -> pl.Series:
    risky = text.str.contains(_FORMULA) & ~text.str.contains(
        r"^[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?$"
    )
    return ("'" + text).zip_with(risky.fill_null(False), text) if risky.any() else text


def _as_clock(durations: pl.Series) -> pl.Series:
    nanoseconds = durations.dt.total_nanoseconds()
    hours, rest = nanoseconds.abs() // (3600 * 10**9), nanoseconds.abs() % (3600 * 10**9)
    clock = hours.cast(pl.String).str.zfill(2) + rest.cast(pl.Time).dt.to_string(":%M:%S%.f")
    return ("-" + clock).zip_with((nanoseconds < 0).fill_null(False), clock)
