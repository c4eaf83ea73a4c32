"""The sizes of a fit's covariates, jumps and kinks."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from batten._inputs.layout import Layout
from batten._types import Floats


class Coefficients(np.ndarray[Any, np.dtype[np.float64]]):
    """An array with a row for each coefficient, which can also be picked by its label."""

    labels: Sequence[Hashable] = ()

    def keys(self) -> list[Hashable]:
        return list(self.labels)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            if key not in self.labels:
                raise KeyError(f"There is no coefficient {key!r}. They are {self.keys()}.")
            key = self.labels.index(key)
        return np.asarray(self)[key]

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """What is worked out from it is a plain array."""
        return np.asarray(array)[()]

    def __repr__(self) -> str:
        if not self.labels:
            return repr(np.asarray(self))
        rows = zip(self.labels, np.asarray(self), strict=True)
        lines = (f"\n  {label}  {np.array2string(row, precision=5)}" for label, row in rows)
        return "Coefficients" + "".join(lines)


def labelled(values: Floats, labels: Sequence[Hashable], layout: Layout) -> Any:
    """From (series, coefficient), as the layout gives values at points."""
    laid_out = layout.per_point(values.flatten(), (len(labels),), labels)
    if not isinstance(laid_out, np.ndarray):
        return laid_out
    coefficients = np.moveaxis(laid_out, layout.axis, 0).view(Coefficients)
    coefficients.labels = tuple(labels)
    return coefficients


@dataclass(frozen=True, repr=False, eq=False)
class Breaks:
    """Jumps or kinks, by ascending x. Their places are given, so the interval is for the size."""

    x: NDArray[Any]
    value: Floats  #: by how much the curve, or at a kink its slope, rises there
    se: Floats
    lower: Floats  #: of a 95% interval
    upper: Floats

    @property
    def value_lower(self) -> Floats:
        return self.lower

    @property
    def value_upper(self) -> Floats:
        return self.upper

    def __len__(self) -> int:
        return len(self.x)

    def as_dict(self) -> dict[str, NDArray[Any]]:
        """The columns of a table."""
        return dict(vars(self))

    def __repr__(self) -> str:
        shown = {name: np.array2string(own, precision=5) for name, own in vars(self).items()}
        return "Breaks" + "".join(f"\n  {name:6} {text}" for name, text in shown.items())
