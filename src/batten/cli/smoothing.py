"""`batten smooth`."""

import warnings
from typing import Any

import polars as pl

import batten
from batten._errors import SeriesWarning
from batten._models.derivatives import degree_for, order_for
from batten._options import MAX_ORDER, SMOOTHNESS, PSplineOptions, SplineOptions, declared
from batten._results.fit import Fit
from batten.cli import answering
from batten.cli.common import (
    describe_fit,
    given_settings,
    open_table,
    remark,
    report_left_out,
    writing,
)
from batten.cli.series import Selected
from batten.cli.terms import read_shapes, read_terms

# Tracing the criterion costs about twenty fits.
_ROWS_FOR_RIVALS = 20_000


def run(options: dict[str, Any]) -> None:
    answering.check_questions(options, options["file"])
    settings = given_settings(PSplineOptions, options)
    is_pspline = options["pspline"] or bool(settings.keys() - declared(SplineOptions).keys())
    is_plain = options["plain"] or is_pspline or bool(settings.keys() & set(SMOOTHNESS))
    highest = min(answering.highest_derivative(options), MAX_ORDER - 1)
    if is_plain or answering.highest_derivative(options) > highest:
        settings.setdefault("order", order_for(highest))
    if not is_plain:
        settings["derivative"] = highest
    if is_pspline:
        settings.setdefault("degree", degree_for(settings["order"]))
    table = open_table(options)
    selected = Selected.of(table, options)
    settings |= read_terms(table, selected, options) | read_shapes(selected, options)
    for text in table.remarks:
        remark(text)
    answering.check_size(selected, options)
    at = answering.read_at(selected, options)
    settings.setdefault("time_unit", "second" if selected.x.dtype == pl.Duration else "day")
    model: Any = batten.pspline if is_pspline else batten.spline if is_plain else batten.smooth
    with warnings.catch_warnings(action="ignore", category=SeriesWarning):
        fit = model(**selected.arguments(), **settings)
    unit = "rows" if len(selected.ys) == 1 else "values"
    report_left_out(selected.left_out(), len(selected.x) * len(selected.ys), unit)
    if isinstance(levels := settings.get("quantile"), list):
        fit, selected = selected.for_quantiles(fit, levels)
    describe_fit(fit, selected.title)
    if is_plain:
        _mention_rivals(fit)
    write = answering.answer(fit, selected, at, options)
    if options["save"]:
        with writing(options["save"]) as file:
            selected.labelled(fit)._write(file)
    write()


def _mention_rivals(fit: Fit) -> None:
    if (
        fit.selection
        and fit.season is None
        and not fit._first.problem.family
        and not fit.shape
        and fit.n <= _ROWS_FOR_RIVALS
    ):
        for rival in fit.selection.rivals:
            if 0 < rival.lam < float("inf") and rival.df < fit.df / 2:
                remark(
                    f"The criterion also has a minimum at a smoother scale: --df {rival.df:.3g}."
                )
