"""`batten ridge`."""

import warnings
from typing import Any

import numpy as np
import polars as pl

import batten
from batten._errors import InputError, SeriesWarning
from batten._tables.cells import numbers
from batten._tables.write import frame_of
from batten.cli.common import (
    at_most_one,
    check_outputs,
    open_table,
    read_criterion,
    read_weights,
    remark,
    report_left_out,
    weight_columns,
    write_result,
)


def run(options: dict[str, Any]) -> None:
    at_most_one(options, "criterion", "lam", "df")
    at_most_one(options, "summary", "fitted")
    check_outputs(options["file"], options["output"])
    criterion, table = read_criterion(options["criterion"]), open_table(options)
    targets = table.names.find_all(options["y"])
    tested = [j for j in table.names.find_all(table.format.labels) if j in table.textual]
    taken = {*targets, *weight_columns(table, options), *tested, table.index}
    predictors = table.names.find_all(options["x"]) or table.others(taken)
    if not predictors or set(predictors) & set(targets):
        raise InputError(f"-x must name columns other than -y. {table.names.describe()}")
    X, y = (
        np.column_stack([numbers(table, j) for j in columns]) for columns in (predictors, targets)
    )
    weights, complete = read_weights(table, options, len(targets)), ~np.isnan(X).any(1)
    for text in table.remarks:
        remark(text)
    if not complete.any():
        raise InputError(
            "Every row lacks a predictor. Leave out the emptiest columns, by naming the others "
            "with -x."
        )
    spread = X[complete].std(0) if options["standardise"] else np.ones(len(predictors))
    spread[spread == 0] = 1
    with warnings.catch_warnings(action="ignore", category=SeriesWarning):
        fit = batten.ridge(
            X[complete] / spread,
            y[complete],
            intercept=options["intercept"],
            weights=None if weights is None else np.column_stack(weights)[complete],
            criterion=criterion,  # type: ignore[arg-type]
            **{name: options[name] for name in ("lam", "df", "shared")},
        )
    names = [table.title(j) for j in targets]
    report_left_out(y.size - int(fit.n.sum()), y.size, "rows" if len(names) == 1 else "values")
    for label, why in fit.failures.items():
        remark(f"No fit for {names[label]}: {why}")  # type: ignore[call-overload]
    columns: list[tuple[str, object]]
    if options["summary"]:
        columns = [
            ("series", names),
            *((name, getattr(fit, name)) for name in ("n", "lam", "df", "sigma")),
        ]
    elif options["fitted"]:
        fitted = fit.predict(X / spread)
        columns = [
            pair
            for t, name in enumerate(names)
            for pair in (
                (name, y[:, t]),
                ("fit" if len(names) == 1 else f"{name}_fit", fitted[:, t]),
            )
        ]
    else:
        terms = pl.Series(["(intercept)", *(table.title(j) for j in predictors)])
        values = np.vstack([fit.intercept, fit.coef / spread[:, None]])
        columns = [
            ("term", terms),
            *zip(names if len(names) > 1 else ["coefficient"], values.T, strict=True),
        ]
        remark(
            "; ".join(
                f"{name}: df {df:.4g}, lam {lam:.4g}"
                for name, df, lam in zip(names, fit.df, fit.lam, strict=True)
            )
        )
    write_result(frame_of(columns), options["output"])
