"""Covariates as the caller has them, to columns of numbers."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from batten._errors import InputError, option
from batten._inputs.numbers import as_array, as_numbers, library_of, missing_objects
from batten._options import MAX_COLUMNS
from batten._types import Floats


class Covariate(NamedTuple):
    """One of categories has a column for each but the first."""

    name: Hashable
    categories: tuple[Hashable, ...] | None = None

    @property
    def labels(self) -> list[Hashable]:
        if self.categories is None:
            return [self.name]
        return [f"{self.name}[{category}]" for category in self.categories[1:]]

    @property
    def indicators(self) -> list[bool]:
        return [self.categories is not None] * len(self.labels)

    def columns(self, values: Any) -> Floats:
        """Along a new last axis. NaN where the value is missing."""
        name = f"the covariate {self.name!r}"
        if self.categories is None:
            return as_numbers(name, values)[..., None]
        found, codes = number_labels(name, values)
        if unknown := [own for own in found if own not in self.categories]:
            raise InputError(
                f"The covariate {self.name!r} has no category {unknown[0]!r}. Pass one of "
                f"{', '.join(map(repr, self.categories[:20]))}."
            )
        places = np.array([*map(self.categories.index, found), np.nan])[codes][..., None]
        return np.where(np.isnan(places), np.nan, places == np.arange(1, len(self.categories)))


def number_labels(name: str, values: Any) -> tuple[list[Any], NDArray[np.int64]]:
    """The distinct labels in their own order, and each value's place among them; -1 if missing."""
    array, mask = as_array(name, values)
    if array.dtype.kind == "O":
        missing = missing_objects(array, mask)
        present = array[~missing].tolist()
        labels = sorted(set(present), key=lambda label: (type(label).__name__, label))
        places = {label: place for place, label in enumerate(labels)}
        codes = np.array([places[label] for label in present], np.int64)
    else:
        missing = (array != array) | (False if mask is None else mask)
        distinct, codes = np.unique(array[~missing], return_inverse=True)
        labels = list(distinct) if distinct.dtype.kind in "mM" else distinct.tolist()
    every = np.full(array.shape, -1)
    every[~missing] = codes
    return labels, every


def named_columns(covariates: Any) -> dict[Hashable, Any]:
    """Columns with no names are numbered from 0."""
    if isinstance(covariates, Mapping):
        return dict(covariates)
    if library_of(covariates) == "pyarrow" and hasattr(covariates, "column_names"):
        return {name: covariates[name] for name in covariates.column_names}
    if names := list(getattr(covariates, "columns", ())):
        if len(set(names)) < len(names):
            raise InputError("Two covariates have the same name. Rename one.")
        return {name: covariates[name] for name in names}
    if fields := getattr(getattr(covariates, "dtype", None), "names", None):
        return {name: covariates[name] for name in fields}
    if isinstance(covariates, str):
        raise InputError(
            f"covariates names the column {covariates!r}, but there is no table. Pass it as data=."
        )
    array, mask = as_array("covariates", covariates)
    if array.ndim == 2:
        return dict(enumerate((array if mask is None else np.ma.array(array, mask=mask)).T))
    return {getattr(covariates, "name", None) or 0: covariates}


def read_covariates(
    columns: Mapping[Hashable, Any], flatten: Callable[[str, Floats], Floats]
) -> tuple[Floats, tuple[Covariate, ...]]:
    """A row of columns for each of the rows, which `flatten` puts one column in the order of."""
    covariates = tuple(_described(name, values) for name, values in columns.items())
    flat = [
        flatten(f"The covariate {covariate.name!r}", column)
        for covariate, values in zip(covariates, columns.values(), strict=True)
        for column in np.moveaxis(covariate.columns(values), -1, 0)
    ]
    return np.column_stack(flat), covariates


def _described(name: Hashable, values: Any) -> Covariate:
    declared, array = _declared_categories(values), as_array(f"The covariate {name!r}", values)[0]
    if declared is None and not (array.dtype.kind == "O" and _is_text(array.ravel())):
        return Covariate(name)
    found = number_labels(f"The covariate {name!r}", values)[0]
    if len(found) > MAX_COLUMNS + 1:
        raise InputError(
            f"The covariate {name!r} has {len(found):,} categories, but a fit is limited to "
            f"{MAX_COLUMNS} columns. If it names individuals, pass it as {option('subject')}."
        )
    if len(found) < 2:
        raise InputError(
            f"The covariate {name!r} has fewer than two categories, so the spline already explains "
            "it. Drop it."
        )
    present = set(found)
    return Covariate(name, tuple(own for own in declared or found if own in present))


def _is_text(values: NDArray[Any]) -> bool:
    """A stray word among numbers is a mistake, and no category."""
    present = values[~missing_objects(values, None)]
    return len(present) > 0 and all(isinstance(value, str | bytes) for value in present)


def _declared_categories(values: Any) -> Sequence[Any] | None:
    dtype = getattr(values, "dtype", None)
    if library_of(values) == "pandas" and hasattr(dtype, "categories"):
        return list(getattr(dtype, "categories", ()))
    if library_of(values) == "polars" and type(dtype).__name__ == "Enum":
        return list(getattr(dtype, "categories", ()))
    return None


def new_columns(covariates: Sequence[Covariate], given: Any) -> Floats:
    """For values at which a fit is asked. Those left out are 0, or their first category."""
    names = [own.name for own in covariates]
    if not names:
        raise InputError("This fit has no covariates. Drop covariates=.")
    if hasattr(given, "iloc") and given.ndim == 1 and set(given.index) <= set(names):
        given = dict(given)
    if isinstance(given, Mapping) or hasattr(given, "columns"):
        columns = named_columns(given)
        if not set(columns) & set(names) or (
            isinstance(given, Mapping) and set(columns) - set(names)
        ):
            unknown = next((name for name in columns if name not in names), None)
            raise InputError(
                f"There is no covariate {unknown!r}. They are {', '.join(map(repr, names))}."
            )
    else:
        array = as_array("covariates", given)[0]
        array = array[..., None] if len(names) == 1 and array.shape[1:] != (1,) else array
        if array.shape[-1:] != (len(names),):
            raise InputError(
                f"covariates must have a value for each of {', '.join(map(repr, names))}, but its "
                f"shape is {array.shape}. Pass a dictionary to name only some."
            )
        columns = dict(zip(names, np.moveaxis(array, -1, 0), strict=True))
    parts = [
        own.columns(columns[own.name]) if own.name in columns else np.zeros(len(own.labels))
        for own in covariates
    ]
    try:
        shape = np.broadcast_shapes(*(part.shape[:-1] for part in parts))
    except ValueError as error:
        raise InputError(
            "The covariates differ in length. Give each one value, or one for each x."
        ) from error
    return np.concatenate([np.broadcast_to(part, (*shape, part.shape[-1])) for part in parts], -1)
