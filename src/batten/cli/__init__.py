"""The command line. This module only declares it, so that --help need not load the numerics."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from batten import __version__
from batten._errors import InputError, SetupError, as_flags

MAX_GRID = 10_000_000
_OUTPUT = click.Path(dir_okay=False, writable=True, path_type=Path)
_CRITERIA = (
    "auto (the default), gcv, robust-gcv[:GAMMA], modified-gcv[:RHO], reml, aicc, loocv, "
    "bagged-cv, cp:SIGMA, robust-cp:SIGMA[:GAMMA] or extended-exponential:SIGMA."
)
_Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def _options(*decorators: _Decorator) -> _Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


class _Command(click.Command):
    def parse_args(self, context: click.Context, arguments: list[str]) -> list[str]:
        """Of an option that is given twice, click would keep the last in silence."""
        given = self.make_parser(context).parse_args(list(arguments))[2]
        for own in given:
            once = isinstance(own, click.Option) and not own.multiple
            if once and given.count(own) > 1 and not context.resilient_parsing:
                raise click.UsageError(f"{own.opts[-1]} was given twice. Pass it once.", context)
        return super().parse_args(context, arguments)

    def invoke(self, context: click.Context) -> Any:
        if workers := context.params.get("workers"):
            os.environ.setdefault("POLARS_MAX_THREADS", str(workers))
        with as_flags(context.params.keys() - {"x", "y", "weights"}):
            return super().invoke(context)


_smoothness = _options(
    click.option(
        "--weights",
        metavar="COLUMN",
        multiple=True,
        help="Inverse variances; 0 leaves a row out. One for all, or one for each -y.",
    ),
    click.option(
        "--weight-map",
        metavar="FLAG=W,...",
        help="Read --weights as quality flags, as in 0=1,1=0.5,*=0, where * is any other.",
    ),
    click.option("--criterion", metavar="NAME", help=f"How to choose the smoothness: {_CRITERIA}"),
    click.option("--lam", type=float, help="Instead, the penalty's multiplier."),
    click.option("--df", type=float, help="Instead, the degrees of freedom."),
)
_files = _options(
    click.option("--shared", is_flag=True, help="Choose one lam for all the series."),
    click.option("--summary", is_flag=True, help="Print one row for each series instead."),
    click.option("-o", "--output", type=_OUTPUT, help="Write here, as CSV or .parquet."),
    click.option(
        "--where",
        metavar="TEST",
        multiple=True,
        help="Keep only the rows that pass, as in 'step == 2' or 'time >= 60'. Repeat it for more.",
    ),
    click.option("--transpose", is_flag=True, help="The series run along rows, not down columns."),
    click.option("--encoding", metavar="NAME", help="Of text that is not UTF-8, such as cp1252."),
    click.option("--block", metavar="N", help="Which of several tables to read, or all."),
    click.option("--na", metavar="CODE", multiple=True, help="One more mark for a missing value."),
    click.option("--delimiter", metavar="CHAR", help="Between cells: a character, tab or space."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option(
        "--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="For dates like 01/02/2024."
    ),
    click.option("--header/--no-header", default=None, help="Whether the first row holds names."),
    click.option(
        "--skip", metavar="N", type=click.IntRange(0), default=0, help="Lines to ignore at the top."
    ),
    click.option(
        "--sheet", metavar="NAME", help="Of a workbook. By default the first with the columns."
    ),
    click.argument("file", type=click.File("rb")),
)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="batten")
def batten() -> None:
    """Draw the right smooth curve through noisy data, with derivatives and error bands.

    \b
    Examples:
      batten smooth data.csv -x time -y angle --derivative 2 --plot angle.png
      batten ridge data.csv -y yield
    """


@batten.command(cls=_Command)
@click.option(
    "-x",
    metavar="COLUMN",
    multiple=True,
    help="Numbers, dates or times; or twice, for a date and a time.",
)
@click.option("-y", metavar="COLUMN", multiple=True, help="What to smooth. Repeat it for more.")
@click.option("--by", metavar="COLUMN", multiple=True, help="Fit each group of rows on its own.")
@click.option("--sweeps", is_flag=True, help="Start a new series wherever x turns back.")
@click.option(
    "--derivative",
    metavar="K",
    type=click.IntRange(0, 11),
    default=0,
    help="Also print derivatives 1 to K.",
)
@click.option(
    "--order",
    metavar="M",
    type=int,
    help="The penalised derivative, 1 to 6. By default K + 1, and at least 2.",
)
@_smoothness
@click.option(
    "--cutoff-period", metavar="P", type=float, help="Instead, the period that the fit halves."
)
@click.option(
    "--noise",
    type=click.Choice(["independent", "ar1"]),
    default="independent",
    help="ar1 allows for correlated errors.",
)
@click.option("--phi", type=float, help="Their correlation, if it is known.")
@click.option("--outliers", is_flag=True, help="Set spikes aside, and mark them in a column.")
@click.option("--varying-noise", is_flag=True, help="Let the size of the noise change along x.")
@click.option("--period", metavar="P", type=float, help="Make the curve periodic.")
@click.option(
    "--time-unit",
    metavar="UNIT",
    help="For derivatives and periods: second, minute, hour, day, week or year. By default "
    "days for dates, seconds for times.",
)
@click.option("--pspline", is_flag=True, help="Fit a P-spline. The next three options imply it.")
@click.option("--segments", metavar="N", type=int, help="How many pieces it has.")
@click.option("--degree", type=int, help="Their degree.")
@click.option("--knots", type=click.Choice(["even", "quantile"]), help="Where they meet.")
@click.option(
    "--grid",
    metavar="N",
    type=click.IntRange(2, MAX_GRID),
    help="Print N evenly spaced x instead of the rows.",
)
@click.option(
    "--interval",
    type=click.Choice(["pointwise", "simultaneous", "prediction"]),
    help="Add the columns lower and upper.",
)
@click.option(
    "--level",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.95,
    help="Of intervals. By default 0.95.",
)
@click.option(
    "--draws",
    metavar="N",
    type=click.IntRange(0, 1000),
    default=0,
    help="Add N curves drawn from the posterior.",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="For the draws.")
@click.option(
    "--roots",
    metavar="K",
    type=click.IntRange(0, 4),
    help="Print instead where derivative K crosses 0.",
)
@click.option(
    "--extrema",
    metavar="K",
    type=click.IntRange(0, 4),
    help="Print instead the peaks and troughs of derivative K.",
)
@click.option(
    "--maximum",
    metavar="K",
    type=click.IntRange(0, 4),
    help="Print instead each series' greatest value of derivative K, and where it is.",
)
@click.option("--minimum", metavar="K", type=click.IntRange(0, 4), help="The same for the least.")
@click.option("--between", metavar="A B", nargs=2, help="Look for it only between these x.")
@click.option("--plot", type=_OUTPUT, help="Draw the fit and its derivatives: .png, .svg or .pdf.")
@click.option("--diagnostics", type=_OUTPUT, help="Draw one series' residuals and criterion.")
@click.option("--workers", metavar="N", type=click.IntRange(1), help="The most threads to use.")
@_files
def smooth(**options: Any) -> None:
    """Smooth a column of FILE, and print the curve with its standard errors as CSV.

    FILE is a text table, Parquet or a workbook; - is standard input. A COLUMN is a name, or a
    number from 1, and 2-5 means those four. A table of two columns needs neither -x nor -y.

    \b
    Examples:
      batten smooth spectrum.txt
      batten smooth motion.csv -x time -y angle --derivative 2 --plot angle.png
      batten smooth growth.csv -x age -y height --by child --maximum 1 --between 8 18
      batten smooth ndvi.csv -x date -y ndvi --by site --outliers --summary
      batten smooth co2.txt -x 3 -y 4 --na -99.99 --cutoff-period 10 -o trend.csv
    """
    from batten.cli import smoothing

    _run(smoothing.run, options)


@batten.command(cls=_Command)
@click.option(
    "-y",
    metavar="COLUMN",
    multiple=True,
    required=True,
    help="What to predict. Repeat it for more.",
)
@click.option(
    "-x", metavar="COLUMN", multiple=True, help="A predictor. By default every other column."
)
@click.option(
    "--intercept/--no-intercept", default=True, help="Whether to fit an unpenalised constant."
)
@click.option(
    "--standardise",
    "--standardize",
    is_flag=True,
    help="Penalise each predictor in units of its spread.",
)
@click.option("--fitted", is_flag=True, help="Print each row's fit instead of the coefficients.")
@_smoothness
@_files
def ridge(**options: Any) -> None:
    """Regress a column of FILE on others with a ridge penalty, and print the coefficients as CSV.

    \b
    Examples:
      batten ridge economy.csv -y Employed --standardise
      batten ridge spectra.csv -y protein -y fat --summary
    """
    from batten.cli import regression

    _run(regression.run, options)


def _run(command: Callable[[dict[str, Any]], None], options: dict[str, Any]) -> None:
    # Importing Polars installs a handler under which Ctrl-C can print a panic.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    command(options)


def main() -> None:
    # The libraries' objects live to the end, and tracing them again and again slows a short run.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    if hasattr(signal, "SIGPIPE"):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        batten.main(prog_name="batten", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except (click.Abort, KeyboardInterrupt):
        sys.exit(130)
    except (InputError, SetupError, OSError) as error:
        sys.exit(f"Error: {error}")
    except MemoryError:
        sys.exit("Error: There is not enough memory. Split the file, or ask for a smaller --grid.")
