"""The commands' options, in groups."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click import option

from batten._options import AUTOMATIC, SHAPES, Option, PSplineOptions, RidgeOptions, declared

MAX_GRID = 10_000_000
FIT_OPTIONS = {
    name
    for name, own in (declared(PSplineOptions) | declared(RidgeOptions)).items()
    if not own.per_call
} | {"subject", "covariates", "derivative", "exposure", "trials"}
_Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
_OUTPUT = click.Path(dir_okay=False, writable=True, path_type=Path)
_TYPES = {"whole": int, "number": float, "length": float}


def _group(*decorators: _Decorator) -> _Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def of_fit(options: type) -> _Decorator:
    """Those that the library declares. Each is None unless it is given."""
    return _group(
        *(
            _flag(name, own)
            for name, own in declared(options).items()
            if not (own.per_call or own.by_hand)
        )
    )


def _flag(name: str, own: Option) -> _Decorator:
    spellings = [f"--{word.replace('_', '-')}" for word in (name, *own.other_spellings)]
    if own.kind == "flag":
        spellings = [f"{word}/--no-{word[2:]}" if name in AUTOMATIC else word for word in spellings]
        return option(*spellings, name, is_flag=True, default=None, help=own.help)
    if own.kind in {"periods", "places"}:
        return option(*spellings, name, multiple=True, metavar=own.metavar, help=own.help)
    kind = click.Choice(own.choices) if own.choices else _TYPES.get(own.kind, own.typed_as)
    return option(*spellings, name, type=kind, metavar=own.metavar, help=own.help)


def _columns(flag: str, text: str, **more: Any) -> _Decorator:
    return option(flag, metavar="COLUMN", multiple=True, help=text, **more)


def _derivative(flag: str, text: str) -> _Decorator:
    return option(flag, metavar="K", type=click.IntRange(0, 4), help=text)


def _count(flag: str, least: int, most: int | None, text: str, **more: Any) -> _Decorator:
    return option(flag, metavar="N", type=click.IntRange(least, most), help=text, **more)


series = _group(
    _columns("-x", "Numbers, dates or times; or twice, for a date and a time."),
    _columns("-y", "What to smooth. Repeat it for more."),
    _columns("--by", "Fit each group of rows on its own."),
    option("--sweeps", is_flag=True, help="Start a new series wherever x turns back."),
)
beside = _group(
    option(
        "--covariates",
        "--covariate",
        metavar="COLUMN",
        multiple=True,
        help="Fit its effect beside the curve. Text is taken as categories. Repeat it for more.",
    ),
    _columns("--category", "A covariate whose numbers are labels of categories."),
    option("--subject", metavar="COLUMN", help="Whose each row is. The curve is then their mean."),
    option("--exposure", metavar="COLUMN", help="The time or population behind each count."),
    option("--trials", metavar="COLUMN|=N", help="Out of how many each y is; =20 for always 20."),
)
shapes = _group(
    option(
        "--quantile",
        metavar="Q,...",
        multiple=True,
        help="Fit this quantile of y instead of its mean; or several, which never cross.",
    ),
    option("--constraint", type=click.Choice(SHAPES), multiple=True, help="The curve's shape."),
    option("--bounds", metavar="LOW HIGH", nargs=2, help="Of the curve. Either may be none."),
    option(
        "--pins",
        "--pin",
        type=(str, float),
        metavar="X VALUE",
        multiple=True,
        help="A point that the curve must meet. Repeat it for more.",
    ),
    option(
        "--pin-derivative",
        type=(str, float, int),
        metavar="X VALUE K",
        multiple=True,
        help="The same for derivative K.",
    ),
)
regression = _group(
    _columns("-y", "What to predict. Repeat it for more.", required=True),
    _columns("-x", "A predictor. By default every other column."),
    option("--intercept/--no-intercept", default=True, help="Whether to fit a free constant."),
)
fitted = option("--fitted", is_flag=True, help="Print each row's fit instead of the coefficients.")
weights = _group(
    _columns("--weights", "Inverse variances; 0 leaves a row out. One for all, or for each -y."),
    option(
        "--weight-map",
        metavar="FLAG=W,...",
        help="Read --weights as quality flags, as in 0=1,1=0.5,*=0, where * is any other.",
    ),
)
questions = _group(
    option(
        "--derivative",
        metavar="K",
        type=click.IntRange(0, 11),
        default=0,
        help="Also print derivatives 1 to K.",
    ),
    option("--trend", is_flag=True, help="Ask about the trend, without the season."),
    option(
        "--link-scale",
        is_flag=True,
        help="Ask about the curve on the link's scale. With a log link, d1 is the growth rate.",
    ),
    _count("--grid", 2, MAX_GRID, "Print N evenly spaced x instead of the rows."),
    option(
        "--at",
        metavar="X,...|FILE[:COLUMN]",
        multiple=True,
        help="Print these x instead of the rows, or those of a file's column.",
    ),
    option(
        "--interval",
        type=click.Choice(["pointwise", "simultaneous", "prediction"]),
        help="Add the columns lower and upper.",
    ),
    option(
        "--level",
        type=click.FloatRange(0, 1, min_open=True, max_open=True),
        default=0.95,
        help="Of intervals. By default 0.95.",
    ),
    _count("--draws", 0, 1000, "Add N curves drawn from the posterior.", default=0),
    _count("--seed", 0, None, "For the draws.", default=0),
    _derivative("--roots", "Print instead where derivative K crosses 0."),
    _derivative("--extrema", "Print instead the peaks and troughs of derivative K."),
    _derivative("--maximum", "Print instead each series' greatest derivative K, and where it is."),
    _derivative("--minimum", "The same for the least."),
    _derivative("--peaks", "Print instead the peaks of derivative K that the data support."),
    _derivative("--spans", "Print instead where derivative K is surely above or below 0."),
    option(
        "--cycles",
        type=float,
        metavar="SHARE",
        help="Print instead each season's start, peak and end, at this share of its rise, as 0.5.",
    ),
    option(
        "--inverse", metavar="Y,...", multiple=True, help="Print instead the x of new readings."
    ),
    option("--integral", metavar="A B", nargs=2, help="Print instead the integral from A to B."),
    option(
        "--between", metavar="A B", nargs=2, help="The range of --maximum, --minimum, --inverse."
    ),
    option("--value", type=float, help="For --roots and --spans, in place of 0."),
    option("--prominence", type=float, help="The least for --peaks."),
    option("--replicates", type=float, help="Behind each --inverse reading; inf if it is exact."),
    option("--overlay", is_flag=True, default=None, help="Plot all the series in one panel."),
    option("--plot", type=_OUTPUT, help="Draw the fit and its derivatives: .png, .svg or .pdf."),
    option("--diagnostics", type=_OUTPUT, help="Draw one series' residuals and criterion."),
)
outputs = _group(
    option("--summary", is_flag=True, help="Print one row for each series instead."),
    option("-o", "--output", type=_OUTPUT, help="Write here, as CSV or .parquet."),
)
file_format = _group(
    option("--na", metavar="CODE", multiple=True, help="One more mark for a missing value."),
    option("--encoding", metavar="NAME", help="Of text that is not UTF-8, such as cp1252."),
    option("--delimiter", metavar="CHAR", help="Between cells: a character, tab or space."),
    option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    option("--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="For 01/02/2024."),
    option("--header/--no-header", default=None, help="Whether the first row holds names."),
    _count("--skip", 0, None, "Lines to ignore at the top.", default=0),
    option("--sheet", metavar="NAME", help="Of a workbook. By default the first with the columns."),
    option("--block", metavar="N", help="Which of several tables to read, or all."),
    option("--transpose", is_flag=True, help="The series run along rows, not down columns."),
)
fitted_file = _group(
    option("--save", type=_OUTPUT, help="Keep the fit in this file, for batten apply."),
    option(
        "--where",
        metavar="TEST",
        multiple=True,
        help="Keep only the rows that pass, as in 'step == 2' or 'time >= 60'. Repeat it for more.",
    ),
    file_format,
    click.argument("file", type=click.File("rb")),
)
