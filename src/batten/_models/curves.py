"""`spline` and `pspline`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from batten._errors import InputError, option
from batten._fitting import faults
from batten._fitting.angles import unwrapped
from batten._fitting.curve_priors import SplinePrior
from batten._fitting.patchwork import Solved
from batten._fitting.problem import Problem
from batten._fitting.run import Request, fit_all
from batten._fitting.segments import Segments
from batten._inputs.axis import Axis
from batten._inputs.data import folded, read_beside, read_data, read_sizes
from batten._inputs.frame import Frame
from batten._inputs.numbers import one_of, refuse
from batten._inputs.repeats import find_repeats
from batten._models.quantiles import fit_each, is_several, read_levels
from batten._models.settings import Settings, measure_lengths, read_selector, read_settings, takes
from batten._options import MAX_SEGMENTS, PSplineOptions, SmoothOptions, SplineOptions, declared
from batten._results.fit import Fit
from batten._revisions.asked import configured


@takes(SplineOptions)
def spline(x: Any, y: Any, **options: Unpack[SplineOptions]) -> Fit:
    """Fit a smoothing spline with a knot at every x, and choose its smoothness from the data.

    Bad input raises `InputError`, with the cause, the place and the fix.

    Args:
        x: Numbers, dates or durations, in any order, with ties if need be.
        y: A value for each x, or many series of them. Missing values are left out.
    """
    return _fit(*solve_named(SplineOptions, x, y, options))


@takes(PSplineOptions)
def pspline(x: Any, y: Any, **options: Unpack[PSplineOptions]) -> Fit:
    """Fit B-splines with a penalty on the differences of their coefficients.

    Args:
        x: As for `spline`.
        y: As for `spline`.
    """
    return _fit(*solve_named(PSplineOptions, x, y, options))


def _fit(solved: Solved, frame: Frame, workers: int | None) -> Fit:
    faults.report(solved, frame)
    return Fit(solved, frame, workers)


def solve_named(
    options: type, x: Any, y: Any, given: Mapping[str, Any]
) -> tuple[Solved, Frame, int | None]:
    """Just the model that is named. Also the limit on threads."""
    if not is_several(given.get("quantile")):
        request, frame = prepare(options, x, y, given)
        return fit_all(request), frame, request.workers
    problem, settings, frame = read_request(options, x, y, given)
    if options is PSplineOptions:
        raise InputError(
            f"Only smoothing splines can be kept from crossing. Fit those, or one "
            f"{option('quantile')} at a time."
        )

    def fit(level: float) -> Solved:
        return fit_all(_request(problem, settings | {"quantile": level}, frame))

    return *fit_each(fit, read_levels(settings["quantile"]), frame), settings["workers"]


def prepare(options: type, x: Any, y: Any, given: Mapping[str, Any]) -> tuple[Request, Frame]:
    """`options` is the class that declares the model's options, and `given` the caller's."""
    problem, settings, frame = read_request(options, x, y, given)
    return _request(problem, settings, frame, plain=not given), frame


def _request(problem: Problem, settings: Settings, frame: Frame, plain: bool = False) -> Request:
    problem, revisions = (problem, []) if plain else configured(problem, settings, frame)
    selector = read_selector(settings, problem, frame.layout)
    segments = _segments(settings, frame.axis) if "segments" in settings else None
    return Request(problem, selector, revisions, segments, settings["workers"])


def read_request(
    options: type, x: Any, y: Any, given: Mapping[str, Any]
) -> tuple[Problem, Settings, Frame]:
    """The plain spline's problem, and the settings with their columns and lengths as numbers."""
    settings = read_settings(options, given)
    rows, frame = read_data(
        x,
        y,
        settings["weights"],
        axis=settings["axis"],
        by=settings["by"],
        data=settings["data"],
        time_unit=settings["time_unit"],
    )
    if settings["covariates"] is not None or settings["subject"] is not None:
        beside = settings["covariates"], settings["subject"], settings["data"]
        settings["covariates"], settings["subject"], frame = read_beside(*beside, y, rows, frame)
    for name in "exposure", "trials":
        if settings[name] is not None:
            settings[name] = read_sizes(name, settings[name], settings["data"], y, rows, frame)
    # The plain spline's criterion allows for repeats itself, and its curve keeps their weight.
    if options is SmoothOptions or not _is_plain(settings):
        columns = (settings[name] for name in ("covariates", "subject", "exposure", "trials"))
        repeats = find_repeats(rows, [own for own in columns if own is not None])
        rows = rows.reweighted(~repeats) if repeats.any() else rows
    measure_lengths(options, settings, given, frame.axis)
    if settings["max_gap"] is not None:
        frame = replace(frame, max_gap=settings["max_gap"])
    if (turn := settings["wrap"]) is not None:
        _refuse_with_angles(settings)
        least = -turn / 2 if ((rows.y < 0) & (rows.y >= -turn) & rows.used).any() else 0.0
        rows, frame = unwrapped(rows, turn), replace(frame, wrap=(least, turn))
    period = settings["period"] or 0.0
    prior = SplinePrior(settings["order"], period)
    return Problem(folded(rows, period) if period else rows, prior), settings, frame


def _is_plain(settings: Settings) -> bool:
    def asks_nothing(value: Any) -> bool:
        if isinstance(value, str):
            return value in {"independent", "gaussian", "identity"}
        return value is None or value is False or (isinstance(value, list | tuple) and not value)

    options = declared(SplineOptions).items()
    return all(asks_nothing(settings[name]) for name, own in options if own.revision)


def _refuse_with_angles(settings: Settings) -> None:
    for name in "family", "link", "bounds", "pins", "subject":
        if (own := settings[name]) is not None and str(own) not in {"gaussian", "identity"}:
            raise InputError(
                f"An angle is known only to whole turns, so {option('wrap')} cannot go with "
                f"{option(name)}. Unwrap y yourself, and drop it."
            )


def _segments(settings: Settings, axis: Axis) -> Segments:
    degree, count, knots = settings["degree"], settings["segments"], settings["knots"]
    if knots is None:
        return Segments(degree, count)
    if isinstance(knots, str):
        return Segments(degree, count, one_of("knots", knots, ("even", "quantile")))
    if count is not None:
        raise InputError(
            "segments and the positions in knots each set the pieces. Pass only one of them."
        )
    breaks = axis.to_numbers(knots, "knots")
    if breaks.ndim != 1 or not 1 <= len(breaks) <= MAX_SEGMENTS + 1:
        raise InputError(
            f"knots must be a list of 1 to {MAX_SEGMENTS + 1:,} positions, but its shape is "
            f"{breaks.shape}. For a number of pieces, pass segments=."
        )
    refuse("knots", breaks, ~np.isfinite(breaks), "must be finite", "Remove it.")
    return Segments(degree, breaks=np.unique(breaks))
