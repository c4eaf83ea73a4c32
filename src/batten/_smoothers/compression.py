"""One series' rows on a basis of B-splines, compressed to a square system."""

import numpy as np

from batten._inputs.knots import Knots
from batten._kernels.process import process_of
from batten._kernels.segments import compress
from batten._smoothers.bsplines import Basis
from batten._types import Floats


def segment_triangles(knots: Knots, s: int, basis: Basis) -> tuple[Floats, float]:
    """(segment, row, entry), as `_kernels.segments` describes; and the misfit that they omit."""
    terms = basis.splines.degree + 1
    size = terms + 2 * knots.correlated
    triangles = np.empty((len(basis.breaks) - 1, size * (size + 2)))
    run = compress(process_of(1, False, False, knots.correlated), terms)
    misfit = run(knots.table, knots.extents[s : s + 1], basis.breaks, triangles)
    return triangles.reshape(-1, size, size + 2), misfit


def compressed(knots: Knots, s: int, basis: Basis) -> tuple[Floats, Floats, float]:
    """A design and a target with the same solutions as series s, and the misfit that they omit."""
    triangles, misfit = segment_triangles(knots, s, basis)
    size, errors = triangles.shape[1], 2 * knots.correlated
    rows = triangles.reshape(-1, size + 2)
    design = basis.splines.place(np.arange(len(rows)) // size, rows[:, 1 + errors : -1])
    system, variances = np.column_stack([design, rows[:, -1]]), rows[:, 0]
    if errors:
        system, variances = _without_errors(system, variances, rows[::size, 2])
    square = np.asarray(np.linalg.qr(system / np.sqrt(variances[:, None]), mode="r"))
    return square[:, :-1], square[None, :, -1], misfit


def _without_errors(system: Floats, variances: Floats, carried: Floats) -> tuple[Floats, Floats]:
    """Filter out the errors that link each segment to the one before.

    A segment's first row gives its last error, less `carried` times the error before it. Its
    second row is about that earlier error.
    """
    size = len(system) // len(carried)
    error, error_variance = np.zeros(system.shape[1]), 1.0
    for first, share in zip(range(0, len(system), size), carried.tolist(), strict=True):
        seen, seen_variance = system[first + 1].copy(), variances[first + 1]
        total = error_variance + seen_variance
        system[first + 1], variances[first + 1] = seen - error, total
        earlier = (seen_variance / total) * error + (error_variance / total) * seen
        error = system[first] - share * earlier
        error_variance = variances[first] + share**2 * error_variance * (seen_variance / total)
    kept = np.arange(len(system)) % size > 0
    return system[kept], variances[kept]
