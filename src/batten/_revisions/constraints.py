"""Shapes, bounds and pins: what the caller said, checked, and applied once the rest is learnt."""

from dataclasses import replace
from typing import Any

import numpy as np

from batten._errors import InputError, option
from batten._fitting.constrain import constrain
from batten._fitting.constraints import Constraints
from batten._fitting.links import Link
from batten._fitting.posterior import Posterior
from batten._fitting.problem import Problem
from batten._fitting.settle import Revision
from batten._inputs.axis import Axis
from batten._inputs.frame import Frame
from batten._inputs.numbers import number_in, one_of, whole_number
from batten._options import MAX_ORDER, MAX_PINS, SHAPES
from batten._types import Floats

NAMES = "constraint", "bounds", "pins"


class Constrain(Revision):
    turns, essential = 0, True

    def finish(self, posterior: Posterior) -> Posterior:
        assert posterior.problem.constraints is not None
        return constrain(posterior, posterior.problem.constraints)


def configure(
    problem: Problem, settings: dict[str, Any], frame: Frame
) -> tuple[Problem, list[Revision]]:
    own = read_constraints(settings, frame.axis)
    if not (own.slope or own.bend or len(own.pins) or np.isfinite(own.bounds).any()):
        return problem, []
    _refuse_the_model(own, settings)
    _refuse_contradictions(own, frame.axis, not (settings["jumps"] or settings["period"]))
    if problem.link is not None:
        _refuse_the_link(own, problem.link)
    return replace(problem, constraints=own), [Constrain()]


def read_constraints(settings: dict[str, Any], axis: Axis) -> Constraints:
    """With no breaks yet."""
    given = settings["constraint"]
    given = [] if given is None else given if isinstance(given, list | tuple | set) else [given]
    shapes = {one_of("constraint", own, SHAPES) for own in given}
    signs = []
    for positive, negative in SHAPES[:2], SHAPES[2:]:
        if {positive, negative} <= shapes:
            raise InputError(
                f"{option('constraint')} cannot be both {positive} and {negative}. Drop one."
            )
        signs.append((positive in shapes) - (negative in shapes))
    slope, bend = signs
    return Constraints(slope, bend, _bounds(settings["bounds"]), _pins(settings["pins"], axis))


def _bounds(given: Any) -> Floats:
    if given is None:
        return np.array([-np.inf, np.inf])
    if not _is_list(given) or len(given) != 2:
        raise InputError(
            f"bounds must be (lower, upper), with None for no bound, but it is {given!r}."
        )
    lower, upper = (
        far if own is None else number_in("bounds", own, "[]", -np.inf, np.inf)
        for own, far in zip(given, (-np.inf, np.inf), strict=True)
    )
    if not lower < upper:
        raise InputError(
            f"{option('bounds')} leave no room: the lower is {lower:g} and the upper {upper:g}. "
            "Give the lower first."
        )
    return np.array([lower, upper])


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _pins(given: Any, axis: Axis) -> Floats:
    """By ascending x."""
    if given is None or (_is_list(given) and not len(given)):
        return np.empty((0, 3))
    pins = given if _is_list(given) and _is_list(given[0]) else [given]
    if len(pins) > MAX_PINS:
        raise InputError(
            f"{option('pins')} are limited to {MAX_PINS:,}, but there are {len(pins):,}. Pass the "
            "rest as rows of great weight."
        )
    rows = []
    for pin in pins:
        x = axis.to_numbers(pin[0], "pins") if _is_list(pin) and len(pin) in {2, 3} else np.nan
        if np.ndim(x) or not np.isfinite(x):
            raise InputError(
                f"Each of pins must be (x, value) or (x, value, derivative), but one is {pin!r}."
            )
        derivative = pin[2] if len(pin) == 3 else 0
        if isinstance(derivative, float) and derivative.is_integer():  # As in an array of pins.
            derivative = int(derivative)
        value = number_in("A pin's value", pin[1], "()", -np.inf, np.inf)
        rows.append((x, value, whole_number("A pin's derivative", derivative, 0, MAX_ORDER - 1)))
    return np.unique(np.array(rows, float), axis=0)


def least_order(own: Constraints) -> int:
    return max(int(own.pins[:, 2].max(initial=0)) + 1, 2 * abs(own.bend))


def _refuse_the_model(own: Constraints, settings: dict[str, Any]) -> None:
    name = option(next(name for name in NAMES if settings[name] is not None))
    if "segments" in settings:
        raise InputError(f"{name} is for a smoothing spline, not a P-spline. Fit one of those.")
    if settings["period"] and (own.slope or own.bend):
        raise InputError(
            f"A curve that repeats and has a {option('constraint')} could only be flat. Drop it, "
            f"or pass the period as {option('season')} to constrain the trend."
        )
    if settings["order"] < (least := least_order(own)):
        raise InputError(
            f"A curve of order {settings['order']} has too few derivatives for this "
            f"{'pin' if least > 2 or not own.bend else 'shape'}. Pass {option('order', least)}."
        )


def _refuse_contradictions(own: Constraints, axis: Axis, unbroken: bool) -> None:
    """The plain ones. The rest show when the curve is solved for."""

    def show(pin: Floats) -> str:
        of = f" for derivative {pin[2]:.0f}" * bool(pin[2])
        return f"{pin[1]:g}{of} at {axis.show(pin[0])}"

    for derivative in range(MAX_ORDER):
        pins, (low, high) = own.pins[own.pins[:, 2] == derivative], own.range_of(derivative)
        for pin in pins[(pins[:, 1] < low) | (pins[:, 1] > high)]:
            name = option("constraint" if derivative else "bounds")
            raise InputError(f"The pin of {show(pin)} contradicts {name}. Change one of them.")
        sign = {0: own.slope, 1: own.bend}.get(derivative, 0) * unbroken
        widths, rises = np.diff(pins[:, :2], axis=0).T
        for i in np.flatnonzero((widths == 0) | (sign * rises < 0)):
            what = option("constraint") if widths[i] else "each other"
            raise InputError(
                f"The pins of {show(pins[i])} and {show(pins[i + 1])} contradict {what}. Change "
                "or drop one."
            )


def _refuse_the_link(own: Constraints, link: Link) -> None:
    (low, high), (_, values, derivatives) = link.range, own.pins.T
    if own.bend:
        raise InputError(
            f"With the {link.name} link, a spline that bends one way need not make y do so. Drop "
            f"convex or concave from {option('constraint')}, or drop the family and link."
        )
    if ((derivatives > 1) | ((derivatives == 1) & (values != 0))).any():
        raise InputError(
            f"With the {link.name} link, {option('pins')} can hold values, or a slope of 0. Drop "
            "the others."
        )
    values = values[derivatives == 0]
    if own.bounds[0] >= high or own.bounds[1] <= low or ((values <= low) | (values >= high)).any():
        raise InputError(
            f"With the {link.name} link the curve is always strictly between {low:g} and {high:g}, "
            f"so it cannot meet these {option('pins')} or {option('bounds')}. Move them inside."
        )
