"""Rules that choose lam. Each is a pure function of a `Summary`, and lower is better.

"Robust" here means steady from sample to sample. To resist outliers, pass `outliers=True`.
"""

import math
from dataclasses import dataclass
from typing import ClassVar, Protocol, runtime_checkable

import numpy as np

from batten._errors import InputError
from batten._inputs.numbers import number_in, positive, whole_number
from batten._summary import Summary
from batten._types import Floats

# The strength of the default's guard, which was set by simulation, and the n up to which it is GCV.
_GUARD, _HANDFUL = 6.0, 8


@runtime_checkable
class Criterion(Protocol):
    """Any object with this method can choose lam.

    Series that share a lam add their log scores, or their scores if it has `additive = True`.
    """

    def score(self, summary: Summary) -> Floats:
        """One score for each element of `summary.rss`. NaN and infinity rule a fit out."""


@dataclass(frozen=True)
class GCV:
    """Generalised cross-validation (Craven and Wahba 1979)."""

    def score(self, summary: Summary) -> Floats:
        return summary.rss * (summary.n / summary.residual_df**2)


@dataclass(frozen=True)
class RobustGCV:
    """GCV with a surcharge on fits of high variance. `gamma` = 1 is plain GCV."""

    gamma: float = 0.3

    def __post_init__(self) -> None:
        number_in("gamma", self.gamma, "(]", 0, 1)

    def score(self, summary: Summary) -> Floats:
        surcharged = self.gamma * summary.n + (1 - self.gamma) * summary.trace_of_square
        return summary.rss * surcharged / np.square(summary.residual_df)


@dataclass(frozen=True)
class Auto(RobustGCV):
    """The default: robust GCV, times a guard against scores that rest on few residuals.

    It also counts repeated rows once, and allows for weights that are not inverse variances. With
    8 points or fewer it is plain GCV.
    """

    gamma: float = 0.4

    def score(self, summary: Summary) -> Floats:
        n, squared = summary.n, np.square(summary.residual_df)
        # A handful of points has few residuals whatever the fit, so caution would draw a line.
        caution = (n > _HANDFUL) / 2 + (n > _HANDFUL + 1) / 2
        surcharge = (1 - self.gamma) * caution
        score = np.exp(summary.residual_trace_of_square / squared * (_GUARD * caution))
        score *= summary.trace_of_square * surcharge + n * (1 - surcharge)
        return score * summary.rss / squared


@dataclass(frozen=True)
class ModifiedGCV:
    """GCV that charges `rho` for each degree of freedom."""

    rho: float = 1.4

    def __post_init__(self) -> None:
        number_in("rho", self.rho, "[)", 1, math.inf)

    def score(self, summary: Summary) -> Floats:
        # Past its pole the formula falls again, spuriously.
        room = np.maximum(summary.residual_df - (self.rho - 1) * summary.df, 0)
        return np.asarray(summary.rss * (summary.n / room**2))


@dataclass(frozen=True)
class Cp:
    """Mallows' unbiased estimate of the risk, for noise of known `sigma` at weight 1."""

    sigma: float
    additive: ClassVar[bool] = True

    def __post_init__(self) -> None:
        positive("sigma", self.sigma)

    def variance(self, summary: Summary) -> Floats:
        return np.minimum(self.sigma / summary.unit, 1e140) ** 2

    def score(self, summary: Summary) -> Floats:
        return (
            summary.rss + self.variance(summary) * (summary.df - summary.residual_df)
        ) / summary.n


@dataclass(frozen=True)
class RobustCp(Cp):
    """Cp with the surcharge of robust GCV."""

    gamma: float = 0.3

    def __post_init__(self) -> None:
        super().__post_init__()
        number_in("gamma", self.gamma, "(]", 0, 1)

    def score(self, summary: Summary) -> Floats:
        variance = self.variance(summary) * summary.trace_of_square / summary.n
        return self.gamma * super().score(summary) + (1 - self.gamma) * variance


@dataclass(frozen=True)
class REML:
    """Restricted maximum likelihood, which is Wahba's GML."""

    def score(self, summary: Summary) -> Floats:
        return summary.penalised_rss * np.exp(
            summary.log_determinant / (summary.n - summary.null_dimension)
        )


@dataclass(frozen=True)
class AICc:
    """The corrected Akaike criterion of Hurvich, Simonoff and Tsai (1998)."""

    additive: ClassVar[bool] = True

    def score(self, summary: Summary) -> Floats:
        charge = 2 * (summary.df + 1) / np.maximum(summary.residual_df - 2, 0)
        return np.asarray(np.log(summary.rss / summary.n) + 1 + charge)


@dataclass(frozen=True)
class LOOCV:
    """The mean squared error of predicting each row from all the others."""

    def score(self, summary: Summary) -> Floats:
        return summary.leave_one_out


@dataclass(frozen=True)
class ExtendedExponential:
    """The criterion of Kou and Efron (2002), for known `sigma`. It needs the whole spectrum."""

    sigma: float
    additive: ClassVar[bool] = True

    def __post_init__(self) -> None:
        positive("sigma", self.sigma)

    def score(self, summary: Summary) -> Floats:
        constant = math.sqrt(math.pi) / (2 ** (2 / 3) * math.gamma(7 / 6))
        misfit = summary.spectral_sum(lambda b: b, lambda size: (size / self.sigma) ** (4 / 3))
        return constant * misfit - 3 * summary.spectral_sum(np.cbrt)


@dataclass(frozen=True)
class BaggedCV:
    """The mean bandwidth that `criterion` picks on random subsamples, rescaled to all the rows.

    `p`, from 1 to 2, is the power of lam in the squared bias, which sets the rescaling.
    """

    subsamples: int = 20
    fraction: float = 0.5
    seed: int = 0
    p: float = 1.0
    criterion: Criterion = LOOCV()

    def __post_init__(self) -> None:
        whole_number("subsamples", self.subsamples, 1, 10_000)
        number_in("fraction", self.fraction, "(]", 0, 1)
        whole_number("seed", self.seed, 0)
        number_in("p", self.p, "[]", 1, 2)
        object.__setattr__(self, "criterion", as_criterion(self.criterion))

    def score(self, summary: Summary) -> Floats:
        """The score on all the rows, which is shown but not minimised."""
        return self.criterion.score(summary)


NAMED: dict[str, Criterion] = {
    "auto": Auto(),
    "gcv": GCV(),
    "robust-gcv": RobustGCV(),
    "modified-gcv": ModifiedGCV(),
    "reml": REML(),
    "aicc": AICc(),
    "loocv": LOOCV(),
}


def as_criterion(value: object) -> Criterion:
    """The criterion with this name, or the value itself."""
    if isinstance(value, str) and value.lower() in NAMED:
        return NAMED[value.lower()]
    if isinstance(value, type):
        raise InputError(f"criterion must be an object, not a class. Write {value.__name__}(...).")
    if not isinstance(value, Criterion):
        raise InputError(
            f"criterion must be one of {', '.join(map(repr, NAMED))}, or an object with a method "
            f"score(summary) such as batten.Cp(sigma), but it is {value!r}."
        )
    return value


NAMED["bagged-cv"] = BaggedCV()
