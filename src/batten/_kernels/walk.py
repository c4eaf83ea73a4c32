"""The filter's walk along a series' knots, in either direction."""

from typing import Any

from batten._kernels.compiler import inlined
from batten._kernels.process import X, blank_knot, gap_terms
from batten._kernels.tracing import read


@inlined
def knot_at(process: Any, table: Any, k: int) -> Any:
    return read(table, k, blank_knot(process))


@inlined
def gap_before(process: Any, table: Any, extent: Any, k: int, backward: int) -> Any:
    """The terms of the `Gap` that a filter crosses to arrive at knot k.

    The forward filter starts at the first knot, and the backward one at the seam after the last.
    A gap before the first knot has no width, and that knot's intensity.
    """
    left = k - 1 + backward
    outside = left < extent["start"]
    intensity, decay, shock = gap_terms(process, knot_at(process, table, left + outside))
    if outside:
        width, decay, shock = 0.0, 1.0, 0.0
    elif left + 1 < extent["stop"]:
        width = (table[left + 1, X] - table[left, X]) * extent["shrink"]
    else:
        width = extent["seam"]
    return width, intensity, decay, shock
