"""The arrays that a description refers to by name."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray


def require(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(f"{what} is not as it should be")


@dataclass
class Store:
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)
    objects: list[Any] | None = None  # None in a file, which can hold none

    def put(self, name: str, array: NDArray[Any]) -> str:
        self.arrays[name] = array
        return name

    def get(
        self, name: str, dtype: Any = float, ndim: int | None = 1, length: int | None = None
    ) -> NDArray[Any]:
        """None allows any."""
        array = self.arrays[name]
        right = (dtype is None or array.dtype == dtype) and ndim in (None, array.ndim)
        require(right and length in (None, len(array)), name)
        return np.ascontiguousarray(array)

    def keep(self, value: object) -> int | None:
        """The number of an object that JSON cannot describe, if it can be kept."""
        if self.objects is None:
            return None
        self.objects.append(value)
        return len(self.objects) - 1

    def kept(self, number: int) -> Any:
        return (self.objects or [])[number]
