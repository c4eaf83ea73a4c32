"""Every option of a fit, declared once. Python, the command, xarray and scikit-learn read this.

It loads no numerics, so that `batten --help` stays quick.
"""

import math
from dataclasses import dataclass, replace
from functools import cache
from typing import Annotated, Any, Literal, TypedDict

MAX_ORDER, MAX_DEGREE, MAX_SEGMENTS = 6, 12, 2_000
# Of the terms: columns of covariates, jumps and kinks together; and seasons.
MAX_COLUMNS, MAX_SEASONS = 300, 8
MAX_PINS, MAX_QUANTILES = 1_000, 199
SHAPES = ("increasing", "decreasing", "convex", "concave")
TIME_UNITS = (
    *("nanosecond", "microsecond", "millisecond", "second"),
    *("minute", "hour", "day", "week", "year"),
)


@dataclass(frozen=True)
class Option:
    """A "length" is a distance along x, and "periods" and "places" are lists on it.

    An "other" is checked where it is used.
    """

    help: str
    kind: Literal["flag", "whole", "number", "length", "periods", "places", "choice", "other"] = (
        "other"
    )
    default: Any = None
    limits: tuple[float, float] = (0, math.inf)
    ends: str = "[]"  # which of the limits are allowed themselves
    choices: tuple[str, ...] = ()  # of an "other", all that the command can give
    metavar: str | None = None
    typed_as: type = str  # how the command reads an "other"
    other_spellings: tuple[str, ...] = ()  # that the command accepts
    per_call: bool = False  # whether it is about one call's arrays, so that interfaces supply it
    # The module of `_revisions` that acts on it whenever it is not the default.
    revision: str | None = None
    by_hand: bool = False  # whether the command declares it itself


def _flag(text: str, revision: str | None = None) -> Option:
    return Option(text, "flag", default=False, revision=revision)


class CommonOptions(TypedDict, total=False):
    weights: Annotated[Any, Option("Inverse variances. 0 leaves a row out.", per_call=True)]
    criterion: Annotated[
        Any,
        Option(
            "How to choose the smoothness: auto (the default), gcv, robust-gcv, modified-gcv, "
            "reml, aicc, loocv or bagged-cv; or one with its numbers: batten.Cp(0.1) in "
            "Python, and cp:0.1, robust-gcv:0.3 and so on in the command.",
            metavar="NAME",
        ),
    ]
    lam: Annotated[
        Any,
        Option("Instead, the multiplier of the penalty, from 0 to infinity.", typed_as=float),
    ]
    df: Annotated[
        float | None, Option("Instead, the effective degrees of freedom.", "number", ends="[)")
    ]
    shared: Annotated[bool, _flag("Choose one lam for all the series.")]


class RidgeOptions(CommonOptions, total=False):
    standardise: Annotated[
        bool,
        Option(
            "Penalise each predictor in units of its spread.",
            "flag",
            False,
            other_spellings=("standardize",),
        ),
    ]


class SplineOptions(CommonOptions, total=False):
    """Revisions take their turns in the order of their options."""

    cutoff_period: Annotated[
        Any, Option("Instead, the period of the wave that the fit halves.", "length", metavar="P")
    ]
    order: Annotated[
        int,
        Option(
            "The penalised derivative, from 1 to 6. It should be above any derivative wanted.",
            "whole",
            default=2,
            limits=(1, MAX_ORDER),
            metavar="M",
        ),
    ]
    period: Annotated[
        Any, Option("Make the curve periodic. x may come from any cycle.", "length", metavar="P")
    ]
    family: Annotated[
        str | None,
        Option(
            "What y is: counts (poisson or negative-binomial), successes (binomial), positive "
            "amounts (gamma), or a curve plus normal noise (gaussian).",
            "choice",
            choices=("gaussian", "poisson", "negative-binomial", "binomial", "gamma"),
            metavar="NAME",
            revision="families",
        ),
    ]
    link: Annotated[
        str | None,
        Option(
            "The scale of the spline: log for measurements that grow by factors. Each family has "
            "its own.",
            "choice",
            choices=("identity", "log", "logit"),
            revision="families",
        ),
    ]
    exposure: Annotated[
        Any,
        Option(
            "The time or population behind each count. The curve is then a rate.",
            per_call=True,
            revision="families",
        ),
    ]
    trials: Annotated[
        Any,
        Option(
            "Out of how many each y is. The curve is then a proportion.",
            per_call=True,
            revision="families",
        ),
    ]
    quantile: Annotated[
        Any,
        Option(
            "Fit this quantile of y instead of its mean; or several, which never cross.",
            revision="quantiles",
            by_hand=True,
        ),
    ]
    constraint: Annotated[
        Any,
        Option(
            "Make the curve increasing, decreasing, convex or concave; or a list of those.",
            revision="constraints",
            by_hand=True,
        ),
    ]
    bounds: Annotated[
        Any,
        Option(
            "Keep the curve between (lower, upper). Either may be None.",
            revision="constraints",
            by_hand=True,
        ),
    ]
    pins: Annotated[
        Any,
        Option(
            "Points that the curve must meet, each (x, value) or (x, value, derivative).",
            revision="constraints",
            by_hand=True,
        ),
    ]
    subject: Annotated[
        Any,
        Option(
            "Whose each row is, in repeated measures. The curve is then the mean of the subjects.",
            per_call=True,
            revision="subjects",
        ),
    ]
    season: Annotated[
        Any,
        Option(
            "Fit a season beside the trend: its period, or day, week or year; or several.",
            "periods",
            metavar="P",
            revision="terms",
        ),
    ]
    covariates: Annotated[
        Any,
        Option(
            "Columns of numbers or categories, whose effects are fitted beside the curve.",
            per_call=True,
            revision="terms",
        ),
    ]
    jumps: Annotated[
        Any,
        Option(
            "Where the curve may jump. A row at such an x lies after the jump.",
            "places",
            metavar="X",
            other_spellings=("jump",),
            revision="terms",
        ),
    ]
    kinks: Annotated[
        Any,
        Option(
            "Where its slope may jump.",
            "places",
            metavar="X",
            other_spellings=("kink",),
            revision="terms",
        ),
    ]
    outliers: Annotated[bool, _flag("Set spikes aside, and say which.", "spikes")]
    varying_noise: Annotated[
        bool, _flag("Let the size of the noise change along x.", "noise_profile")
    ]
    adaptive: Annotated[
        bool, _flag("Let the smoothness vary along x, to follow sharp features.", "stiffness")
    ]
    noise: Annotated[
        Literal["independent", "ar1"] | None,
        Option(
            "ar1 allows for errors that are correlated along x. By default they are independent, "
            "unless there is a season and the data show otherwise.",
            "choice",
            choices=("independent", "ar1"),
            revision="autocorrelation",
        ),
    ]
    phi: Annotated[
        float | None,
        Option(
            "Their correlation one median gap apart. It is estimated unless given.",
            "number",
            limits=(0, 1),
            ends="[)",
            revision="autocorrelation",
        ),
    ]
    wrap: Annotated[
        float | None,
        Option(
            "y is an angle, and this is a whole turn, such as 360.",
            "number",
            ends="()",
            metavar="TURN",
        ),
    ]
    max_gap: Annotated[
        Any,
        Option(
            "The curve is NaN in any longer gap in x. By default it is drawn, but gives no "
            "landmarks in a gap that the data cannot bridge.",
            "length",
            metavar="D",
        ),
    ]
    time_unit: Annotated[
        str,
        Option(
            "For dates and durations, the unit of derivatives, integrals and periods.",
            "choice",
            default="day",
            choices=TIME_UNITS,
            metavar="UNIT",
        ),
    ]
    axis: Annotated[int, Option("The axis of y that runs along x.", default=0, per_call=True)]
    by: Annotated[
        Any,
        Option(
            "A column of labels, or several, that splits a long table into series.", per_call=True
        ),
    ]
    data: Annotated[
        Any, Option("A table. x, y and the other columns may then be given by name.", per_call=True)
    ]
    workers: Annotated[
        int | None,
        Option("The most threads to use.", "whole", limits=(1, math.inf), metavar="N"),
    ]


class SmoothOptions(SplineOptions, total=False):
    derivative: Annotated[
        int,
        Option(
            "The highest derivative that you will ask for. The order is then at least one more.",
            "whole",
            default=0,
            limits=(0, MAX_ORDER - 1),
        ),
    ]


# The options that `smooth` chooses unless they are given. There, their default is "auto".
AUTOMATIC = ("family", "order", "adaptive", "noise", "varying_noise", "outliers", "season")
# Those that each set the smoothness.
SMOOTHNESS = ("criterion", "lam", "df", "cutoff_period")


class PSplineOptions(SplineOptions, total=False):
    segments: Annotated[
        int | None,
        Option(
            "How many pieces a P-spline has. By default 40, doubled until they do not limit it.",
            "whole",
            limits=(1, MAX_SEGMENTS),
            metavar="N",
        ),
    ]
    degree: Annotated[
        int, Option("The degree of its pieces.", "whole", default=3, limits=(0, MAX_DEGREE))
    ]
    knots: Annotated[
        Any,
        Option(
            "Where they meet: even, quantile, or in Python at given positions.",
            choices=("even", "quantile"),
        ),
    ]


@cache
def declared(options: type) -> dict[str, Option]:
    """Those of one of the classes above, by name."""
    known = {name: hint.__metadata__[0] for name, hint in options.__annotations__.items()}
    chosen = AUTOMATIC if options is SmoothOptions else ()
    return known | {name: replace(known[name], default="auto") for name in chosen}
