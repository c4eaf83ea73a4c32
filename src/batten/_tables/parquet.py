"""A Parquet file, to a table. What pandas has noted in it is honoured."""

import io
import json
import os
from typing import Any

import numpy as np
import polars as pl

from batten._errors import InputError
from batten._tables.format import Format
from batten._tables.names import Names
from batten._tables.table import Column, Table, blanked

# A pandas Period counts these from 1970: NumPy's unit, and how many of it.
_PERIODS = {
    "Y-DEC": ("Y", 1),
    "A-DEC": ("Y", 1),
    "Q-DEC": ("M", 3),
    "M": ("M", 1),
    "D": ("D", 1),
    "h": ("h", 1),
    "min": ("m", 1),
    "s": ("s", 1),
}


def parquet_table(content: bytes, form: Format) -> Table:
    # Polars would panic at an offset such as +05:30, and warn of periods. It has no other switches.
    os.environ["POLARS_IGNORE_TIMEZONE_PARSE_ERROR"] = "1"
    os.environ["POLARS_UNKNOWN_EXTENSION_TYPE_BEHAVIOR"] = "load_as_storage"
    try:
        frame = pl.read_parquet(io.BytesIO(content))
        notes = json.loads(pl.read_parquet_metadata(io.BytesIO(content)).get("pandas", "{}"))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError) as error:
        raise InputError(f"The Parquet file is damaged: {error}. Write it again.") from error
    series = dict(zip(frame.columns, frame.get_columns(), strict=True))
    described = {own["field_name"]: own for own in notes.get("columns", [])}
    index = []
    for level in notes.get("index_columns", []):
        if isinstance(level, dict):  # Evenly spaced whole numbers are noted, not stored.
            if level["name"] is not None:
                index.append(str(level["name"]))
                series[index[-1]] = pl.Series(
                    level["start"] + level["step"] * np.arange(len(frame))
                )
        elif described[level]["name"] is not None or _holds_times(described[level]):
            index.append(level)
        else:
            del series[level]
    fields = list(series)
    names = [
        "" if described.get(field, {}).get("name", field) is None else field for field in fields
    ]

    def column(j: int) -> Column:
        kind = described.get(fields[j], {}).get("numpy_type", "")
        return Column(_readable(series[fields[j]].alias(""), names[j], kind))

    default_x = fields.index(index[-1]) if index else None
    return Table(
        Names.of([names]), column, np.arange(1, len(frame) + 1), form, "Row", index=default_x
    )


def _holds_times(description: Any) -> bool:
    """A nameless index only numbers the rows, unless it dates them."""
    return bool(description["numpy_type"].startswith(("datetime", "timedelta", "period")))


def _readable(values: pl.Series, name: str, kind: str) -> pl.Series:
    if kind.startswith("period["):
        if (frequency := kind[len("period[") : -1]) not in _PERIODS:
            raise InputError(
                f"Column {name!r} holds pandas periods of frequency {frequency}. Convert them with "
                "to_timestamp() before you write the file."
            )
        unit, count = _PERIODS[frequency]
        ordinals = values.to_physical()
        starts = (ordinals.fill_null(0).to_numpy() * count).astype(f"M8[{unit}]")
        dates = pl.Series(starts.astype("M8[D]" if unit in "YMD" else "M8[us]"))
        return blanked(dates, ordinals.is_null())
    zone = getattr(values.dtype, "time_zone", None)
    if zone and zone[0] in "+-":
        return values.to_physical().cast(pl.Datetime(values.dtype.time_unit, "UTC"))  # type: ignore[attr-defined]
    if values.dtype == pl.Binary:
        try:
            return values.cast(pl.String)
        except pl.exceptions.PolarsError as error:
            raise InputError(
                f"Column {name!r} holds bytes that are not UTF-8 text. Decode them before you "
                "write the file."
            ) from error
    return values
