"""A column of weights, or of quality flags that stand for weights."""

import math
from collections.abc import Mapping

import numpy as np
import polars as pl

from batten._errors import InputError
from batten._tables.cells import numbers, present
from batten._tables.table import Table
from batten._tables.where import equals

ANY_OTHER = "*"


def parse_weight_map(text: str) -> dict[str, float]:
    weights = {}
    for pair in text.split(","):
        flag, equal_sign, weight = pair.rpartition("=")
        try:
            number = float(weight)
        except ValueError:
            number = math.nan
        if not (equal_sign and 0 <= number < math.inf) or flag.strip() in weights:
            raise InputError(
                f"--weight-map must give each flag one weight of 0 or more, as in 0=1,1=0.5,*=0, "
                f"but it has {pair!r}."
            )
        weights[flag.strip()] = number
    return weights


def weights(table: Table, column: int, of_flag: Mapping[str, float] | None) -> pl.Series:
    """Null where the cell is missing, unless the map has a weight for that."""
    if of_flag is None:
        values = numbers(table, column)
        if (values < 0).any():
            fix = "Use 1 / variance, or 0 to leave the row out."
            table.refuse(column, values < 0, f"is a negative weight. {fix}")
        return values
    flagged = present(table, column).is_not_null().to_numpy()
    mapped = np.where(flagged, of_flag.get(ANY_OTHER, np.nan), np.nan)
    matches = {flag: equals(table, column, flag) for flag in of_flag if flag != ANY_OTHER}
    for flag, rows in matches.items():
        mapped[rows] = of_flag[flag]
    if not any(rows.any() for rows in matches.values()):
        table.remarks.append(f"No flag of --weight-map is in column {table.title(column)!r}.")
    if (unknown := flagged & np.isnan(mapped)).any():
        fix = f"Add it, or give all other flags a weight, as in {ANY_OTHER}=0."
        table.refuse(column, pl.Series(unknown), f"is not in --weight-map. {fix}")
    return pl.Series(mapped, nan_to_null=True)
