"""Telling the caller about series that could not be fitted."""

import warnings
from collections.abc import Hashable

import numpy as np

from batten._errors import InputError, SeriesWarning, option
from batten._fitting.design import DF_TOO_HIGH, NO_LAM
from batten._fitting.estimate import Estimate
from batten._inputs.layout import Layout
from batten._inputs.numbers import refuse, refuse_bad_weights, refuse_infinity
from batten._inputs.rows import Rows
from batten._kernels.knots import BAD_VALUE, GREATEST_Y


def reason(rows: Rows, estimate: Estimate, s: int) -> str:
    """Why series s has no fit. `rows` are the caller's, and places count from the series' start."""
    own, model = rows.part(s, s + 1), estimate.recipe.model
    if estimate.fault[s] == BAD_VALUE:
        try:
            refuse_infinity("x", own.x)
            refuse_infinity("y", own.y)
            refuse_bad_weights(own.weights)
            refuse(
                "y",
                own.y,
                (np.abs(own.y) > GREATEST_Y) & own.used,
                f"is limited to {GREATEST_Y:g} in size",
                "Rescale it.",
            )
        except InputError as error:
            return str(error)
        return "The range of x is too large or too small for float64. Rescale it."
    if estimate.fault[s] == NO_LAM:
        return "Its lam is NaN. Give it a number."
    distinct = len(np.unique(own.x[own.used]))
    if estimate.fault[s] == DF_TOO_HIGH:
        return (
            f"{option('df', estimate.recipe.df)} is more than these data allow, with {distinct} "
            "distinct x. Lower it."
        )
    if not distinct:
        return (
            "There is nothing to fit: every row has a missing x or y, or its weight is zero. "
            "Pass some complete rows."
        )
    return (
        f"A fit of order {model.order} needs at least {model.fewest} distinct x, but the rows that "
        f"are not missing have {distinct}. Add points, or lower the order."
    )


def failures(rows: Rows, estimate: Estimate, layout: Layout) -> dict[Hashable, str]:
    return {
        layout.label(s): reason(rows, estimate, s) for s in np.flatnonzero(estimate.fault).tolist()
    }


def report(rows: Rows, estimate: Estimate, layout: Layout) -> None:
    """Raise if no series could be fitted, and warn once if only some could."""
    failed = np.count_nonzero(estimate.fault)
    if not failed:
        return
    first = int(estimate.fault.astype(bool).argmax())
    why = reason(rows, estimate, first)
    if not layout.shape:
        raise InputError(why)
    why = f"In series {layout.label(first)!r}: {why}"
    if failed == rows.count:
        raise InputError(f"No series could be fitted. {why}")
    message = (
        f"{failed:,} of {rows.count:,} series could not be fitted, and are NaN; fit.failures "
        f"lists them. {why}"
    )
    warnings.warn(message, SeriesWarning, stacklevel=4)
