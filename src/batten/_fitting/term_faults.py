"""Telling the caller why a series cannot have its terms or its subjects."""

import numpy as np

from batten._errors import option
from batten._fitting.design import LEAST_CYCLES, Flaw
from batten._fitting.problem import Problem
from batten._fitting.subjects import LEAST_SUBJECTS
from batten._fitting.terms import Terms
from batten._inputs.frame import Frame


def about_terms(problem: Problem, frame: Frame) -> str:
    """For the problem of one series."""
    flaw, terms = problem.design.flaws[0], problem.terms
    assert terms is not None
    if flaw.kind in {"short", "aliased"}:
        return _about_season(flaw, terms.periods[flaw.which], frame)
    if flaw.kind == "few":
        return (
            f"The spline and its terms need at least {flaw.which:,} rows, but there are "
            f"{flaw.figure:,.0f}. Add rows, or drop some terms."
        )
    name, is_covariate = _column(terms, frame, flaw.which), flaw.which < len(terms.indicators)
    if flaw.kind == "missing":
        return (
            f"{name} is missing or infinite in row {flaw.figure:.0f}, counting from 0. Fill it in, "
            "or leave that row out."
        )
    if flaw.kind == "one-sided":
        x = problem.weighted.points.every_x[problem.weighted.used]
        return (
            f"{name} has no data on one side: the rows run from {frame.axis.show(x.min())} to "
            f"{frame.axis.show(x.max())}. Move it between two rows, or drop it."
        )
    if is_covariate:
        return (
            f"{name} is already explained by the spline and the covariates before it: it is "
            f"constant, {_null_space(problem)}, or a sum of those. Drop it."
        )
    return (
        f"{name} is already explained by the other terms: too few rows lie between it and the next "
        "break or the end, or a covariate changes just there. Drop one of them."
    )


def _null_space(problem: Problem) -> str:
    degree = problem.prior.null_dimension - 1
    return "a straight line in x" if degree == 1 else f"a polynomial in x of degree {degree}"


def _column(terms: Terms, frame: Frame, j: int) -> str:
    names = [f"The covariate {label!r}" for own in frame.covariates for label in own.labels]
    names += [f"The jump at {frame.axis.show(x)}" for x in terms.jumps]
    return [*names, *(f"The kink at {frame.axis.show(x)}" for x in terms.kinks)][j]


def _about_season(flaw: Flaw, period: float, frame: Frame) -> str:
    shown, figure = frame.axis.show_length(period), frame.axis.show_length(flaw.figure)
    if flaw.kind == "short":
        return (
            f"A season with a period of {shown} needs {LEAST_CYCLES:g} cycles to be told from the "
            f"trend, but x spans {figure}. Give the period in the unit of x; or for one cycle with "
            f"no trend, pass it as {option('period')}."
        )
    named = ", or as 'day', 'week' or 'year'" * (frame.axis.kind != "numbers")
    return (
        f"Rows that are {figure} apart cannot resolve a season with a period of {shown}: it needs "
        f"at least two in a cycle, at different phases. Give the period in the unit of x{named}, "
        "not in rows."
    )


def about_subjects(problem: Problem) -> str:
    """For the problem of one series."""
    assert problem.subjects is not None
    subject, used = problem.subjects.subject, problem.weighted.used
    if (missing := np.isnan(subject) & used).any():
        return (
            f"The subject is missing in row {missing.argmax()}, counting from 0. Fill it in, or "
            "leave that row out."
        )
    return (
        f"It takes at least {LEAST_SUBJECTS} subjects to show how they differ, but these rows have "
        f"{len(np.unique(subject[used]))}. Drop {option('subject')}, or add others' rows."
    )
