"""A DataArray and its fields, as the library takes them."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from batten._errors import InputError
from batten._inputs.covariates import named_columns

PACKING = {"_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned"}


def check_array(array: xr.DataArray, dim: Hashable) -> None:
    if not isinstance(array, xr.DataArray):
        raise InputError(
            f"array must be a DataArray, but it is a {type(array).__name__}. From a Dataset, pick "
            "one variable."
        )
    if dim not in array.dims:
        raise InputError(
            f"dim must be one of the array's dimensions, {array.dims}, but it is {dim!r}."
        )


def unpacked(array: xr.DataArray) -> xr.DataArray:
    """With fill values as NaN and in its own units, if it was opened without decoding."""
    if not PACKING & array.attrs.keys():
        return array
    packed = xr.Dataset({"packed": (array.dims, array.data, array.attrs)})
    decoded = xr.decode_cf(packed, decode_times=False, decode_timedelta=False, decode_coords=False)
    return array.copy(deep=False, data=decoded["packed"].data)


def on_array(name: str, field: Any, array: xr.DataArray) -> xr.DataArray:
    if not isinstance(field, xr.DataArray) or not set(field.dims) <= set(array.dims):
        raise InputError(
            f"{name} must be a DataArray on some of the array's dimensions, {array.dims}."
        )
    try:
        return xr.align(unpacked(field), array, join="exact", copy=False)[0].broadcast_like(array)
    except ValueError as error:
        raise InputError(
            f"{name} and the array have different coordinates. Use {name}.reindex_like(array)."
        ) from error


def named_field(name: str, field: Any, array: xr.DataArray) -> Any:
    """The coordinate that it names, or else itself."""
    if isinstance(field, str) and field not in array.coords:
        raise InputError(
            f"{name} names {field!r}, but the array's coordinates are {list(array.coords)}."
        )
    return array[field] if isinstance(field, str) else field


def along_dim(name: str, field: Any, array: xr.DataArray, dim: Hashable) -> NDArray[Any]:
    """A value for each x."""
    field = named_field(name, field, array)
    if field.dims != (dim,):
        raise InputError(f"{name} must lie along {dim!r} alone, but it lies along {field.dims}.")
    return on_array(name, field, array[dim]).to_numpy()


def take_fields(
    options: dict[str, Any], array: xr.DataArray, dim: Hashable
) -> dict[Hashable, xr.DataArray]:
    """The covariates that differ between series. In the options they leave only their names."""
    given = options.get("covariates")
    if given is None:
        return {}
    if isinstance(given, str | xr.DataArray):
        given = [given]
    if isinstance(given, list) and all(isinstance(own, str | xr.DataArray) for own in given):
        given = {getattr(own, "name", own) or i: own for i, own in enumerate(given)}
    columns, fields = named_columns(given), {}
    for name, column in columns.items():
        column = named_field("covariates", column, array)
        if not isinstance(column, xr.DataArray):
            continue
        if column.dims == (dim,):
            columns[name] = along_dim("covariates", column, array, dim)
        elif column.dtype.kind in "fiub":
            fields[name], columns[name] = on_array("covariates", column, array), None
        else:
            raise InputError(
                f"The covariate {name!r} holds categories, so it must lie along {dim!r} alone. "
                "Pass an array of 0 and 1 for each category but the first."
            )
    options["covariates"] = columns
    return fields


def positions(coordinate: xr.DataArray, onto: Any) -> tuple[Any, Any]:
    """x and `onto` as the library takes them: other calendars become time since the start."""
    index = coordinate.to_index()
    new = None if onto is None else onto.to_index() if isinstance(onto, xr.DataArray) else onto
    if new is not None and np.ndim(new) != 1:
        raise InputError(f"onto must be one-dimensional, but its shape is {np.shape(new)}.")
    if isinstance(index, xr.CFTimeIndex):
        return index - index[0], None if new is None else type(index)(new) - index[0]
    return index, new


def whole_along(array: xr.DataArray, core: list[Hashable]) -> xr.DataArray:
    if array.chunks is None or all(len(array.chunksizes[dim]) == 1 for dim in core):
        return array
    return array.chunk({own: -1 if own in core else "auto" for own in array.dims})
