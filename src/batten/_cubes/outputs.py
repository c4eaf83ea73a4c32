"""Results as a Dataset, with their units."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import xarray as xr

from batten._cubes.inputs import PACKING

ONTO, WEIGHTS = "__batten_onto__", "__batten_weights__"
_IN_UNITS_OF_Y = {"se", "sigma", "noise", "trend", "seasonal", "fitted", "jump"}
# These describe the values as they were stored, and would be wrong for the results.
_STALE = PACKING | {"valid_range", "valid_min", "valid_max", "actual_range", "bounds"}


def assemble(
    results: dict[str, xr.DataArray], array: xr.DataArray, dim: Hashable, onto: Any, time_unit: str
) -> xr.Dataset:
    coordinate = array[dim]
    per = coordinate.attrs.get("units") if coordinate.dtype.kind in "fiu" else time_unit
    for name, result in results.items():
        result.attrs, k = {}, int(name[1:].partition("_")[0]) if name[1:2].isdigit() else 0
        if name == "fit":
            result.attrs = _current(array.attrs)
        elif k or name.partition("_")[0] in _IN_UNITS_OF_Y:
            result.attrs = _units(array.attrs.get("units"), per, k)
    dataset = xr.Dataset(results, attrs=_current(array.attrs))
    if onto is not None:
        new = onto.to_index() if isinstance(onto, xr.DataArray) else onto
        if coordinate.dtype.kind == "M" and np.asarray(new).dtype.kind == "U":
            new = np.asarray(new, coordinate.dtype)
        new_coordinate = dim, new, _current(coordinate.attrs)
        dataset = dataset.rename({ONTO: dim}).assign_coords({dim: new_coordinate})
    return dataset.transpose(*array.dims, ..., missing_dims="ignore")


def _current(attributes: dict[Any, Any]) -> dict[Any, Any]:
    return {name: value for name, value in attributes.items() if name not in _STALE}


def _units(of_y: Any, of_x: Any, derivative: int) -> dict[str, str]:
    """The attribute for a difference in y over a power of one in x, as CF spells it."""
    if not of_y or (derivative and not of_x):
        return {}
    above, below = (str(units).partition(" since ")[0].strip() for units in (of_y, of_x))
    if not derivative or below == "1":
        return {"units": above}
    is_one_word = below.replace("_", "").isalpha()
    return {"units": f"{above} {below if is_one_word else f'({below})'}-{derivative}"}
