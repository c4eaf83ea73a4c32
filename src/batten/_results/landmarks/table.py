"""Landmarks as users get them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from batten._errors import InputError
from batten._results.notebook import html_table

# The columns that hold a place along x.
PLACES = ("x", "lower", "upper", "start", "peak", "end")


class Landmarks:
    """A table, by ascending x, whose columns are attributes. It also acts as its first column.

    `lower` and `upper` bound the place `x`. Any other interval is named after its column, as
    `value_lower` and `value_upper` are.
    """

    __slots__ = ("_columns",)

    def __init__(self, columns: Mapping[str, NDArray[Any] | str]) -> None:
        """A column that cannot be known holds the reason."""
        self._columns = columns

    def __getattr__(self, name: str) -> NDArray[Any]:
        if name.startswith("_") or name not in self._columns:
            raise AttributeError(f"These landmarks have no {name}. as_dict() has their columns.")
        if isinstance(column := self._columns[name], str):
            raise InputError(column)
        return column

    def __dir__(self) -> list[str]:
        return [*self.as_dict(), "as_dict"]

    def as_dict(self) -> dict[str, NDArray[Any]]:
        """The columns of a table."""
        return {name: own for name, own in self._columns.items() if not isinstance(own, str)}

    @property
    def _first(self) -> Any:
        return next(iter(self._columns.values()))

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray[Any]:
        return np.array(self._first, dtype)

    def __len__(self) -> int:
        return len(self._first)

    def __iter__(self) -> Iterator[Any]:
        yield from self._first

    def __getitem__(self, key: Any) -> Any:
        return self._first[key]

    def __repr__(self) -> str:
        width = max(map(len, self._columns))
        shown = {
            k: np.array2string(v, precision=5, threshold=12) for k, v in self.as_dict().items()
        }
        return "Landmarks" + "".join(f"\n  {name:{width}} {text}" for name, text in shown.items())

    def _repr_html_(self) -> str:
        columns = self.as_dict()
        return html_table(list(columns), zip(*columns.values(), strict=True), len(self))


@dataclass(frozen=True, eq=False)
class Peak:
    """Each is laid out like `df`. It unpacks as its first four."""

    x: Any
    value: Any
    lower: Any  #: of the interval for x
    upper: Any
    value_lower: Any
    value_upper: Any
    at_end: Any  #: whether it is at an end of the range, beyond which the curve may go further

    def as_dict(self) -> dict[str, Any]:
        return dict(vars(self))

    def __len__(self) -> int:
        return 4

    def __getitem__(self, key: Any) -> Any:
        return (self.x, self.value, self.lower, self.upper)[key]
