"""Smoothing a DataArray along one dimension.

On a Dask array it is lazy. Needs the `xarray` extra.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from batten._errors import InputError
from batten._fitting import faults
from batten._inputs.axis import read_axis
from batten._inputs.covariates import named_columns
from batten._inputs.numbers import one_of, whole_number
from batten._models.automatic import choose
from batten._models.curves import solve_named
from batten._models.derivatives import degree_for, order_for
from batten._models.quantiles import is_several, read_levels
from batten._options import MAX_ORDER, SMOOTHNESS, PSplineOptions, SmoothOptions, SplineOptions
from batten._results.fit import Fit
from batten._results.landmarks.maps import QUESTIONS, SINGLE, Maps

_MODELS: dict[str, type] = {
    "smooth": SmoothOptions,
    "spline": SplineOptions,
    "pspline": PSplineOptions,
}
_ONTO, _WEIGHTS = "__batten_onto__", "__batten_weights__"
_SIZES = {"exposure": "__batten_exposure__", "trials": "__batten_trials__"}
_IN_UNITS_OF_Y = {"se", "sigma", "noise", "trend", "seasonal", "fitted", "jump"}
_PACKING = {"_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned"}
# These describe the values as they were stored, and would be wrong for the results.
_STALE = _PACKING | {"valid_range", "valid_min", "valid_max", "actual_range", "bounds"}


def smooth(
    array: xr.DataArray,
    dim: Hashable,
    *,
    onto: Any = None,
    derivative: int = 0,
    se: bool = False,
    weights: xr.DataArray | None = None,
    model: Literal["smooth", "spline", "pspline"] | None = None,
    **options: Any,
) -> xr.Dataset:
    """Fit every series along `dim`.

    Args:
        onto: A new coordinate to evaluate at. By default the array's own.
        derivative: Also give derivatives up to this one, as `d1`, `d2`, ... The order is then at
            least one more, unless it is passed.
        se: Also give standard errors, as `se`, `d1_se`, ...
        weights: Inverse variances, on any of the array's dimensions.
        model: The function that fits each series. It is "smooth" unless a criterion, lam, df or
            cutoff period is given, and then "spline".
        options: Those of that function. `covariates` may be DataArrays on any
            of the array's dimensions, or names of its coordinates. `subject` may name a coordinate
            along `dim`, or another dimension, over which the mean is then taken. `exposure` and
            `trials` are given as covariates are. Several quantiles add the dimension `quantile`.

    Returns:
        `fit`, and maps of `df`, `sigma`, `lam` and `n`. A series with no fit is NaN, with n = 0.
    """
    return _fitted(array, dim, _Curves(derivative, se), derivative, onto, weights, model, options)


def landmarks(
    array: xr.DataArray,
    dim: Hashable,
    question: str,
    arguments: Mapping[str, Any] | None = None,
    *,
    of: Literal["fit", "trend", "link"] = "fit",
    most: int = 10,
    weights: xr.DataArray | None = None,
    model: Literal["smooth", "spline", "pspline"] | None = None,
    **options: Any,
) -> xr.Dataset:
    """Maps of what a method of each series' fit gives, such as "maximum" or "peaks".

    Args:
        arguments: The method's, as in `{"derivative": 1}`.
        of: Which curve to ask.
        most: How many a series may have. They lie along the dimension `landmark`, padded with NaN.
        options: As for `smooth`.

    Returns:
        The columns of the landmarks. Their `x`, `lower` and `upper` are `at`, `at_lower` and
        `at_upper`.
    """
    question, arguments = one_of("question", question, QUESTIONS), dict(arguments or {})
    size = (
        np.size(arguments.get("y", 0)) if question == "inverse" else whole_number("most", most, 1)
    )
    maps = Maps(question, arguments, 1 if question in SINGLE else size)
    asked = whole_number("derivative", arguments.get("derivative", int(question == "spans")), 0, 4)
    derivative = asked + (question in {"extrema", *SINGLE})
    ask = _Landmarks(maps, one_of("of", of, ("fit", "trend", "link")), "landmark")
    return _fitted(array, dim, ask, derivative, None, weights, model, options)


def cycles(
    array: xr.DataArray,
    dim: Hashable,
    threshold: float = 0.5,
    *,
    length: Any = "year",
    weights: xr.DataArray | None = None,
    model: Literal["smooth", "spline", "pspline"] | None = None,
    **options: Any,
) -> xr.Dataset:
    """Maps of the `start`, `peak`, `end`, `value`, `amplitude` and `area` of each season.

    Args:
        threshold: As for `Fit.cycles`.
        length: Of a cycle. Each has a place along the dimension `cycle`, which for years is the
            year in which the series usually peaks. Of two seasons in one, the greater is kept.
        options: As for `smooth`.
    """
    _check(array, dim)
    index = array[dim].to_index()
    axis, x = read_axis(_positions(array[dim], None)[0], options.get("time_unit", "day"))
    period, start, first = axis.period("length", length), np.nanmin(x), 0
    if isinstance(length, str) and length == "year" and hasattr(index, "year"):
        first = index.min().year
        start -= (
            period
            * (index.min().dayofyr if isinstance(index, xr.CFTimeIndex) else index.min().dayofyear)
            / 365.25
        )
    # A season that peaks early in the first period may belong to the one before.
    size = int((np.nanmax(x) - start) / period) + 3
    if size > len(x) + 3:
        raise InputError(
            f"length={length!r} is shorter than the gaps along {dim!r}. Check its unit."
        )
    ask = _Landmarks(
        Maps("cycles", {"threshold": threshold}, size, (period, start - period)), "fit", "cycle"
    )
    found = _fitted(array, dim, ask, 0, None, weights, model, options)
    return found.assign_coords(cycle=np.arange(size) + first - 1)


@dataclass(frozen=True)
class _Curves:
    derivative: int
    se: bool

    def __call__(self, fit: Fit, onto: Any) -> dict[str, NDArray[Any]]:
        outputs = {}
        for k in range(self.derivative + 1):
            as_fitted = not (k or onto is not None or fit._has_row_effects)
            outputs[f"d{k}" if k else "fit"] = fit.fitted.copy() if as_fitted else fit(onto, k)
            if self.se:
                outputs[f"d{k}_se" if k else "se"] = fit.se(onto, k)
        maps = {name: getattr(fit, name) for name in ("df", "sigma", "lam", "n")}
        maps = {name: np.asarray(own) for name, own in (maps | fit._maps()).items()}
        return outputs | fit._extra_columns(onto) | maps


@dataclass(frozen=True)
class _Landmarks:
    maps: Maps
    of: str
    dim: str

    def __call__(self, fit: Fit, onto: Any) -> dict[str, NDArray[Any]]:
        return self.maps.of(fit if self.of == "fit" else getattr(fit, self.of))


def _check(array: xr.DataArray, dim: Hashable) -> None:
    if not isinstance(array, xr.DataArray):
        raise InputError(
            f"array must be a DataArray, but it is a {type(array).__name__}. From a Dataset, pick "
            "one variable."
        )
    if dim not in array.dims:
        raise InputError(
            f"dim must be one of the array's dimensions, {array.dims}, but it is {dim!r}."
        )


def _fitted(
    array: xr.DataArray,
    dim: Hashable,
    ask: _Curves | _Landmarks,
    derivative: int,
    onto: Any,
    weights: xr.DataArray | None,
    model: str | None,
    options: dict[str, Any],
) -> xr.Dataset:
    _check(array, dim)
    array = _unpacked(array)
    fields = _take_fields(options, array, dim)
    if weights is not None:
        fields[_WEIGHTS] = _on_array("weights", weights, array)
    for name in _SIZES:
        if np.ndim(own := _coordinate(name, options.get(name), array)):
            own = own if isinstance(own, xr.DataArray) else xr.DataArray(own, dims=[dim])
            fields[_SIZES[name]], options[name] = _on_array(name, own, array), None
    inputs = [array, *fields.values()]
    core = [dim]
    if isinstance(subject := options.get("subject"), str) and subject in set(array.dims) - {dim}:
        core, onto = [subject, dim], array[dim] if onto is None else onto
        options["subject"] = np.arange(array.sizes[subject]).repeat(array.sizes[dim])
    elif isinstance(subject, str | xr.DataArray):
        options["subject"] = _along("subject", subject, array, dim)
    for name in {"jumps", "kinks"} & options.keys():
        if options[name] is not None and isinstance(array[dim].to_index(), xr.CFTimeIndex):
            options[name] = _positions(array[dim], np.ravel(options[name]))[1]
    lazy = any(own.chunks is not None for own in inputs)
    if lazy and options.get("shared"):
        raise InputError(
            "shared=True needs all the series at once. Fit a loaded sample with it, and pass the "
            "lam that it finds."
        )
    if {"axis", "by", "data"} & options.keys() or np.ndim(options.get("lam", 0)):
        raise InputError(
            "Along a named dimension, axis=, by=, data= and a lam for each series do not apply. "
            "Drop them."
        )
    given = any(options.get(name) is not None for name in SMOOTHNESS)
    model = model or ("spline" if given else "smooth")
    if whole_number("derivative", derivative, 0, 11) < MAX_ORDER and model == "smooth":
        options["derivative"] = derivative
    else:
        options.setdefault("order", order_for(derivative))
    if model == "pspline":
        options.setdefault("degree", degree_for(whole_number("order", options["order"], 1)))
    if lazy:
        options["workers"] = 1
    job = _Job(
        one_of("model", model, _MODELS),
        *_positions(array[dim], onto),
        ask,
        not lazy,
        options,
        tuple(fields),
        array.sizes[core[0]] if len(core) > 1 else None,
    )
    # A trial on one empty series raises any error in the options now, and names the outputs.
    empty = np.full((1, *(array.sizes[own] for own in core)), np.nan)
    trial = replace(job, warn=False).outputs(*[empty] * len(inputs))
    levels = {"quantile": read_levels(own)} if is_several(own := options.get("quantile")) else {}
    along: list[list[Hashable]]
    sizes: dict[Hashable, int] = {name: len(own) for name, own in levels.items()}
    if isinstance(ask, _Landmarks):
        sizes |= {} if ask.maps.question in SINGLE else {ask.dim: ask.maps.size}
        along, onto = [list(sizes)] * len(trial), None
    else:
        along = [
            [*[dim if onto is None else _ONTO] * (values.ndim > 1 + len(levels)), *levels]
            for values in trial.values()
        ]
        sizes |= {} if onto is None else {_ONTO: len(job.onto)}
    if clashes := {*trial, *sizes} & {*array.dims, *array.coords}:
        raise InputError(f"The array's {clashes.pop()!r} has the name of a result. Rename it.")
    results = xr.apply_ufunc(
        job,
        *(_whole_along(own, core) for own in inputs),
        input_core_dims=[core] * len(inputs),
        output_core_dims=along,
        dask="parallelized",
        output_dtypes=[values.dtype for values in trial.values()],
        dask_gufunc_kwargs={"output_sizes": sizes},
        keep_attrs="override",
    )
    named = dict(zip(trial, results, strict=True))
    return _assemble(named, array, dim, onto, options.get("time_unit", "day")).assign_coords(levels)


@dataclass(frozen=True)
class _Job:
    """What each chunk is put through. The last axis runs along x."""

    model: str
    x: Any
    onto: Any
    ask: _Curves | _Landmarks
    warn: bool
    options: dict[str, Any]
    fields: tuple[Hashable, ...]  # the names of the inputs after y: weights, or covariates
    subjects: int | None  # how many lie along the axis before x, if that is theirs
    __name__ = "batten"  # Dask names its tasks by this.

    def __call__(self, *inputs: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        return tuple(self.outputs(*inputs).values())

    def outputs(self, y: NDArray[Any], *others: NDArray[Any]) -> dict[str, NDArray[Any]]:
        x, given = self.x, self.options.copy()
        shape = y.shape if self.subjects is None else (*y.shape[:-2], -1)
        fields = {
            name: np.broadcast_to(own, y.shape).reshape(shape)
            for name, own in zip(self.fields, others, strict=True)
        }
        y, given["axis"], given["weights"] = y.reshape(shape), -1, fields.pop(_WEIGHTS, None)
        given |= {name: fields[key] for name, key in _SIZES.items() if key in fields}
        if self.subjects is not None:
            x = x.take(np.tile(np.arange(len(x)), self.subjects))
        if given.get("covariates") is not None:
            given["covariates"] = {
                name: fields[name]
                if name in fields
                else own
                if self.subjects is None
                else np.tile(own, self.subjects)
                for name, own in given["covariates"].items()
            }
        if self.model == "smooth":
            posterior, frame, workers = choose(x, y, given)
        else:
            posterior, frame, workers = solve_named(_MODELS[self.model], x, y, given)
        # A chunk may well be all ocean, which is no reason to stop.
        if self.warn:
            faults.report(posterior, frame)
        return self.ask(Fit(posterior, frame, workers), self.onto)


def _unpacked(array: xr.DataArray) -> xr.DataArray:
    """With fill values as NaN and in its own units, if it was opened without decoding."""
    if not _PACKING & array.attrs.keys():
        return array
    packed = xr.Dataset({"packed": (array.dims, array.data, array.attrs)})
    decoded = xr.decode_cf(packed, decode_times=False, decode_timedelta=False, decode_coords=False)
    return array.copy(deep=False, data=decoded["packed"].data)


def _on_array(name: str, field: Any, array: xr.DataArray) -> xr.DataArray:
    if not isinstance(field, xr.DataArray) or not set(field.dims) <= set(array.dims):
        raise InputError(
            f"{name} must be a DataArray on some of the array's dimensions, {array.dims}."
        )
    try:
        return xr.align(_unpacked(field), array, join="exact", copy=False)[0].broadcast_like(array)
    except ValueError as error:
        raise InputError(
            f"{name} and the array have different coordinates. Use {name}.reindex_like(array)."
        ) from error


def _coordinate(name: str, field: Any, array: xr.DataArray) -> Any:
    """The coordinate that it names, or else itself."""
    if isinstance(field, str) and field not in array.coords:
        raise InputError(
            f"{name} names {field!r}, but the array's coordinates are {list(array.coords)}."
        )
    return array[field] if isinstance(field, str) else field


def _along(name: str, field: Any, array: xr.DataArray, dim: Hashable) -> NDArray[Any]:
    """A value for each x."""
    field = _coordinate(name, field, array)
    if field.dims != (dim,):
        raise InputError(f"{name} must lie along {dim!r} alone, but it lies along {field.dims}.")
    return _on_array(name, field, array[dim]).to_numpy()


def _take_fields(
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
        column = _coordinate("covariates", column, array)
        if not isinstance(column, xr.DataArray):
            continue
        if column.dims == (dim,):
            columns[name] = _along("covariates", column, array, dim)
        elif column.dtype.kind in "fiub":
            fields[name], columns[name] = _on_array("covariates", column, array), None
        else:
            raise InputError(
                f"The covariate {name!r} holds categories, so it must lie along {dim!r} alone. "
                "Pass an array of 0 and 1 for each category but the first."
            )
    options["covariates"] = columns
    return fields


def _positions(coordinate: xr.DataArray, onto: Any) -> tuple[Any, Any]:
    """x and `onto` as the library takes them: other calendars become time since the start."""
    index = coordinate.to_index()
    new = None if onto is None else onto.to_index() if isinstance(onto, xr.DataArray) else onto
    if new is not None and np.ndim(new) != 1:
        raise InputError(f"onto must be one-dimensional, but its shape is {np.shape(new)}.")
    if isinstance(index, xr.CFTimeIndex):
        return index - index[0], None if new is None else type(index)(new) - index[0]
    return index, new


def _whole_along(array: xr.DataArray, core: list[Hashable]) -> xr.DataArray:
    if array.chunks is None or all(len(array.chunksizes[dim]) == 1 for dim in core):
        return array
    return array.chunk({own: -1 if own in core else "auto" for own in array.dims})


def _assemble(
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
        dataset = dataset.rename({_ONTO: dim}).assign_coords({dim: new_coordinate})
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
