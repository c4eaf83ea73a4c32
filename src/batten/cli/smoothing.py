"""`batten smooth`."""

import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import batten
from batten._errors import InputError, SeriesWarning
from batten._models.derivatives import degree_for, order_for
from batten._results.fit import Fit
from batten._tables.write import frame_of
from batten.cli import MAX_GRID, tabulate
from batten.cli.common import (
    at_most_one,
    check_outputs,
    open_table,
    read_criterion,
    remark,
    report_left_out,
    write_result,
    writing,
)
from batten.cli.series import Selected

_SMOOTHNESS = ("lam", "df", "cutoff_period")
_PASSED_ON = (*_SMOOTHNESS, "noise", "phi", "outliers", "varying_noise", "period", "shared")
_PICTURES = (".png", ".svg", ".pdf", ".jpg", ".jpeg", ".eps", ".tif", ".tiff", ".webp")
_TURNS = ("extrema", "maximum", "minimum")
# Tracing the criterion costs about twenty fits.
_ROWS_FOR_RIVALS = 20_000
_FAILURES_SHOWN = 10


def run(options: dict[str, Any]) -> None:
    at_most_one(options, "criterion", *_SMOOTHNESS)
    at_most_one(options, "summary", "grid", "roots", *_TURNS)
    pictures = [path for path in (options["plot"], options["diagnostics"]) if path]
    for path in pictures:
        if path.suffix.lower() not in _PICTURES:
            raise InputError(
                f"Cannot tell what kind of picture {path} is. End its name in one of "
                f"{', '.join(_PICTURES)}."
            )
    if options["between"] and options["maximum"] is None and options["minimum"] is None:
        raise InputError("--between is the range for --maximum or --minimum. Pass one of them.")
    settings = _settings(options)
    check_outputs(options["file"], options["output"], *pictures)
    table = open_table(options)
    selected = Selected.of(table, options)
    for text in table.remarks:
        remark(text)
    _check_size(selected, options)
    unit = options["time_unit"] or ("second" if selected.x.dtype == pl.Duration else "day")
    model = batten.pspline if "degree" in settings else batten.spline
    with warnings.catch_warnings(action="ignore", category=SeriesWarning):
        fit = model(**selected.arguments(), **settings, time_unit=unit)
    _describe(fit, selected, options)
    frame = frame_of(tabulate.columns(fit, selected, options))
    if pictures:
        _draw(fit, selected, options)
    write_result(frame, options["output"])


def _settings(options: dict[str, Any]) -> dict[str, Any]:
    turns = [options[name] + 1 for name in _TURNS if options[name] is not None]
    highest = max(options["derivative"], options["roots"] or 0, *turns)
    order = order_for(highest) if options["order"] is None else options["order"]
    settings = {name: options[name] for name in (*_PASSED_ON, "workers")}
    settings |= {"order": order, "criterion": read_criterion(options["criterion"])}
    basis = {name: options[name] for name in ("segments", "degree", "knots")}
    given = {name: value for name, value in basis.items() if value is not None}
    if given or options["pspline"]:
        settings |= {"degree": degree_for(order)} | given
    return settings


def _check_size(selected: Selected, options: dict[str, Any]) -> None:
    if (options["grid"] or 0) * selected.count > 10 * MAX_GRID:
        raise InputError(
            f"--grid is limited to {10 * MAX_GRID:,} points over all the series, and there are "
            f"{selected.count:,} series. Lower it."
        )
    if options["diagnostics"] and selected.count > 1:
        raise InputError(
            f"--diagnostics is for one series, but there are {selected.count:,}. Use --plot, or "
            "pick one."
        )


def _describe(fit: Fit, selected: Selected, options: dict[str, Any]) -> None:
    unit = "rows" if len(selected.ys) == 1 else "values"
    report_left_out(selected.left_out(), len(selected.x) * len(selected.ys), unit)
    failures = list(fit.failures.items())
    for s, why in failures[:_FAILURES_SHOWN]:
        remark(f"No fit for {selected.title(s)}: {why}")  # type: ignore[arg-type]
    if len(failures) > _FAILURES_SHOWN:
        remark(f"In all, {len(failures):,} series have no fit.")
    if options["derivative"] >= fit.order:
        remark(
            f"Derivatives from {fit.order} up have no standard error at this order. For "
            "derivative K, use --order K + 1."
        )
    heading, *facts = (
        line.strip() for line in repr(fit).replace(": see .failures", "").splitlines()
    )
    remark(f"{heading}: {'; '.join(facts)}.")
    if fit.selection and not fit.shape and fit.n <= _ROWS_FOR_RIVALS:
        for rival in fit.selection.rivals:
            if 0 < rival.lam < np.inf and rival.df < fit.df / 2:
                remark(
                    f"The criterion also has a minimum at a smoother scale: --df {rival.df:.3g}."
                )


def _draw(fit: Fit, selected: Selected, options: dict[str, Any]) -> None:
    os.environ.pop("MPLBACKEND", None)  # It may name one that only a notebook has.
    import matplotlib

    matplotlib.use("agg")
    from batten import plots

    def save(figure: Any, path: Path) -> None:
        with (
            writing(path) as file,
            warnings.catch_warnings(action="ignore", category=UserWarning),
        ):
            figure.savefig(file, format=path.suffix[1:].lower(), dpi=130)

    if options["plot"]:
        titles = [selected.title(s) for s in range(min(selected.count, plots.MAX_SERIES))]
        derivatives = range(
            max(options[name] or 0 for name in ("derivative", "roots", *_TURNS)) + 1
        )
        axes = plots.curves(
            fit, derivatives, None, options["level"], options["interval"] == "simultaneous", titles
        )
        save(np.ravel(axes)[0].figure, options["plot"])
    if options["diagnostics"]:
        save(fit.plot_diagnostics(), options["diagnostics"])
