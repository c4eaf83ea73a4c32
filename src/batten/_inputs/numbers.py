"""Arrays and options as float64, or an error that says why not."""

import math
import numbers
import re
from decimal import Decimal
from typing import Any

import numpy as np
import numpy.ma  # Now, while forks wait, and not at first use.
from numpy.typing import NDArray

from batten._errors import InputError, option
from batten._types import Flags, Floats

_NUMERAL = re.compile(r"\s*[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?\s*")


def library_of(values: Any) -> str:
    """Which package made an object, without importing any."""
    return type(values).__module__.partition(".")[0]


def is_missing(value: Any) -> bool:
    if value is None or value is np.ma.masked or type(value).__name__ in {"NAType", "NaTType"}:
        return True
    return isinstance(value, float | np.floating | np.datetime64 | np.timedelta64) and bool(
        value != value
    )


def missing_objects(array: NDArray[Any], mask: Flags | None) -> Flags:
    """Which elements are missing, or hidden by the mask."""
    missing = np.array([is_missing(value) for value in array.flat], bool).reshape(array.shape)
    return missing if mask is None else mask | missing


def place(name: str, shape: tuple[int, ...], flat_index: int) -> str:
    """An element as the caller would index it."""
    index = ", ".join(map(str, np.unravel_index(flat_index, shape)))
    return f"{name}[{index}]" if shape else name


def refuse(name: str, values: NDArray[Any], bad: Flags, problem: str, fix: str) -> None:
    """Raise for the first bad element, if there is one."""
    if bad.any():
        first = int(bad.argmax())
        value = values.flat[first]
        shown = value.item() if isinstance(value, np.generic) else value
        raise InputError(
            f"{name} {problem}, but {place(name, values.shape, first)} is {shown!r}. {fix}"
        )


def as_array(name: str, values: Any) -> tuple[NDArray[Any], Flags | None]:
    """A NumPy array of whatever type the values have, and the mask that hid any of them."""
    if isinstance(values, np.ma.MaskedArray):
        return values.data, np.ma.getmaskarray(values)
    if library_of(values) == "scipy":
        raise InputError(f"{name} must be dense, but it is a sparse matrix. Pass {name}.toarray().")
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(
            f"{name} must be a regular array, but its parts differ in length. Pad them with NaN, "
            "or put all the rows in one list and label their series with by=."
        ) from error
    # NumPy turns a whole list into text for one string, which would hide where that is.
    return np.asarray(values, dtype=object) if array.dtype.kind in "US" else array, None


def as_numbers(name: str, values: Any) -> Floats:
    """Real numbers as float64, with NaN where one is missing. May share the caller's memory."""
    if type(values) is np.ndarray and values.dtype == np.float64:
        return values
    array, mask = as_array(name, values)
    if array.dtype.kind == "O":
        mask = missing_objects(array, mask)
        real = [isinstance(value, numbers.Real | Decimal | np.bool_) for value in array.flat]
        bad = np.asarray(~np.array(real, bool).reshape(array.shape) & ~mask)
        _refuse_text(name, array, bad)
        array = np.where(mask, np.nan, array)
    elif array.dtype.kind == "c":
        bad = array.imag != 0 if array.imag.any() else np.ones(array.shape, bool)
        refuse(name, array, bad, "must be real", "Pass the real and imaginary parts separately.")
    elif array.dtype.kind not in "fiub":
        refuse(
            name, array, np.ones(array.shape, bool), "must hold real numbers", "Convert it first."
        )
    try:
        floats = array.astype(np.float64, copy=False)
    except OverflowError as error:
        raise InputError(f"{name} holds a number too large for float64. Rescale it.") from error
    return floats if mask is None else np.where(mask, np.nan, floats)


def _refuse_text(name: str, array: NDArray[Any], bad: Flags) -> None:
    """One stray mark turns a whole column of numbers into text, so point at the mark."""
    marks = bad.copy()
    marks[bad] = [not _NUMERAL.fullmatch(str(value)) for value in array[bad]]
    fix = "Convert it, or use NaN for a missing value." + " Dates work once parsed." * (name == "x")
    refuse(name, array, marks if marks.any() else bad, "must hold real numbers", fix)


def refuse_infinity(name: str, values: Floats) -> None:
    refuse(name, values, np.isinf(values), "must be finite", "Use NaN to leave a row out.")


def refuse_bad_weights(weights: Floats) -> None:
    fix = "Pass 1 / variance for each row, or 0 to leave a row out."
    refuse("weights", weights, weights < 0, "cannot be negative", fix)
    refuse(
        "weights",
        weights,
        np.isinf(weights),
        "must be finite",
        "Use a large weight to pin a point.",
    )


def whole_number(name: str, value: Any, least: int, most: float = math.inf) -> int:
    whole = isinstance(value, int | np.integer) and not isinstance(value, bool)
    if not (whole and least <= value <= most):
        limits = f"of at least {least}" if most == math.inf else f"from {least} to {most:,}"
        raise InputError(f"{option(name)} must be a whole number {limits}, but it is {value!r}.")
    return int(value)


def _is_real(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool | np.timedelta64)


def within(values: Any, interval: str, low: float, high: float) -> Any:
    """For a number or an array. `interval` is "[]", "[)", "(]" or "()"."""
    above = values >= low if interval[0] == "[" else values > low
    below = values <= high if interval[1] == "]" else values < high
    return above & below


def number_in(name: str, value: Any, interval: str, low: float, high: float) -> float:
    """A real number between `low` and `high`. `interval` is "[]", "[)", "(]" or "()"."""
    real = _is_real(value)
    number = float(value) if real else math.nan
    if not within(number, interval, low, high):
        limits = f"{interval[0]}{low:g}, {high:g}{interval[1]}"
        raise InputError(f"{option(name)} must be a number in {limits}, but it is {value!r}.")
    return number


def positive(name: str, value: Any) -> float:
    if _is_real(value) and not 0 < float(value) < math.inf:
        raise InputError(f"{option(name)} must be positive and finite, but it is {value!r}.")
    return number_in(name, value, "()", 0, math.inf)


def one_of(name: str, value: Any, choices: Any) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(
            f"{option(name)} must be one of {', '.join(map(repr, choices))}, but it is {value!r}."
        )
    return value
