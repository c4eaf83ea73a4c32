"""A fit's options, checked."""

import math
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from batten._errors import InputError, option
from batten._inputs.axis import NUMBERS, Axis
from batten._inputs.knots import Knots
from batten._inputs.layout import SINGLE, Layout
from batten._inputs.numbers import as_numbers, number_in, one_of, refuse, whole_number
from batten._inputs.rows import Rows
from batten._smoothers.shared_design import SharedDesign
from batten._smoothers.smoother import Curves, Smoother
from batten._smoothers.spectrum import Spectrum
from batten._types import Floats, Integers
from batten.criteria import NAMED, Auto, Criterion, as_criterion

MAX_ORDER = 6


class Family(Protocol):
    """A model, set up for some series."""

    def smoother(self, knots: Knots, linked: bool) -> Smoother:
        """On the knots that it was set up with, on a subsample's, or with links added."""

    def curves(self, smoother: Any, log_lam: Floats) -> Curves: ...

    def spectrum(self, smoother: Any) -> Spectrum:
        """Of a single series, on its used rows."""

    @property
    def log_penalty_unit(self) -> Floats | float:
        """The log of the penalty over the integral of the squared derivative."""


class Model(Protocol):
    @property
    def order(self) -> int:
        """The penalised derivative; 0 if there is none."""

    @property
    def period(self) -> float:
        """0 unless the model is periodic."""

    @property
    def null_dimension(self) -> int: ...

    @property
    def fewest(self) -> int:
        """How many distinct x a fit needs."""

    def family(self, rows: Rows, knots: Knots) -> Family: ...

    def shortcut(self, rows: Rows) -> SharedDesign | None:
        """What all the series can share, if that is faster."""


@dataclass(slots=True)
class Recipe:
    """Lam is chosen by `criterion`, unless it is None: then by one of the next three."""

    model: Model
    criterion: Criterion | None
    lam: float | Floats | None = None
    df: float | None = None
    cutoff_period: float | None = None
    shared: bool = False
    correlated: bool = False
    phi: float | None = None
    outliers: bool = False
    varying_noise: bool = False
    workers: int | None = None

    def take(self, series: Integers | slice) -> "Recipe":
        """For some of the series, which may have a lam each."""
        return replace(self, lam=self.lam[series]) if isinstance(self.lam, np.ndarray) else self


def make_recipe(
    model: Model,
    axis: Axis = NUMBERS,
    layout: Layout = SINGLE,
    *,
    criterion: Any = None,
    lam: Any = None,
    df: Any = None,
    cutoff_period: Any = None,
    shared: Any = False,
    noise: Any = "independent",
    phi: Any = None,
    outliers: Any = False,
    varying_noise: Any = False,
    workers: Any = None,
) -> Recipe:
    rules = {"criterion": criterion, "lam": lam, "df": df, "cutoff_period": cutoff_period}
    given = [name for name, value in rules.items() if value is not None]
    if len(given) > 1:
        raise InputError(f"{' and '.join(given)} each set the smoothness. Pass only one of them.")
    for name, flag in ("shared", shared), ("outliers", outliers), ("varying_noise", varying_noise):
        if not isinstance(flag, (bool, np.bool_)):
            raise InputError(f"{name} must be True or False, but it is {flag!r}.")
    correlated = one_of("noise", noise, ("independent", "ar1")) == "ar1"
    if phi is not None and not correlated:
        raise InputError(
            f"{option('phi')} is the correlation of AR(1) noise. Pass {option('noise', 'ar1')} too."
        )
    if correlated and model.period:
        raise InputError(
            f"{option('noise', 'ar1')} cannot be combined with {option('period')}, because folding "
            "x into one cycle loses the order in which errors follow each other. Drop one of them. "
            f"To smooth correlated noise out of a periodic curve, pass {option('cutoff_period')}."
        )
    if not given or (isinstance(criterion, str) and criterion == "auto"):
        # In a regression df is often a large part of n, where the robust surcharge does harm.
        criterion = (
            NAMED["reml"] if correlated else NAMED["auto"] if model.order else Auto(gamma=1.0)
        )
    elif criterion is not None:
        criterion = as_criterion(criterion)
    return Recipe(
        model,
        criterion,
        None if lam is None else _read_lam(lam, layout),
        None if df is None else number_in("df", df, "[)", 0, math.inf),
        None if cutoff_period is None else axis.length("cutoff_period", cutoff_period),
        shared,
        correlated,
        None if phi is None else number_in("phi", phi, "[)", 0, 1),
        outliers,
        varying_noise,
        None if workers is None else whole_number("workers", workers, 1),
    )


def _read_lam(lam: Any, layout: Layout) -> float | Floats:
    if np.ndim(lam) == 0 and not hasattr(lam, "columns"):
        return number_in("lam", lam[()] if isinstance(lam, np.ndarray) else lam, "[]", 0, math.inf)
    shape, values = layout.shape, as_numbers("lam", layout.in_order(lam))
    if values.shape not in {shape, (1, *shape)}:
        raise InputError(
            f"lam must be one number, or one for each series, {shape}, but its shape is "
            f"{values.shape}."
        )
    refuse("lam", values, values < 0, "cannot be negative", "Pass 0 to interpolate.")
    return values.flatten()
