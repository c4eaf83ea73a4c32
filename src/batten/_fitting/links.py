"""How the spline's scale relates to that of y."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from batten._types import Floats

# A spline beyond this, either way, gives the limit of y exactly.
LIMIT = 750.0
# Where rows say more, one step of the linearisation goes no further than this.
_LONGEST_STEP = 4.0


class Link(ABC):
    name: str
    range: tuple[float, float]  # of y

    @abstractmethod
    def of(self, mean: Floats) -> Floats: ...

    @abstractmethod
    def mean(self, linear: Floats) -> Floats: ...

    @abstractmethod
    def towards(self, linear: Floats, target: Floats) -> Floats:
        """As far as it is safe to go in one step."""

    @abstractmethod
    def _slope(self, linear: Floats, means: Sequence[Floats]) -> Floats:
        """The Taylor coefficient of d mean / d linear that matches the last of the mean's."""

    def compose(self, linear: Sequence[Floats]) -> tuple[list[Floats], list[Floats]]:
        """From the spline's Taylor coefficients along x, those of the mean and of its slope."""
        means = [self.mean(linear[0])]
        slopes = [self._slope(linear[0], means)]
        for j in range(1, len(linear)):
            means.append(np.sum([i / j * linear[i] * slopes[j - i] for i in range(1, j + 1)], 0))
            slopes.append(self._slope(linear[0], means))
        return means, slopes


class _Log(Link):
    name, range = "log", (0.0, np.inf)

    @np.errstate(divide="ignore")
    def of(self, mean: Floats) -> Floats:
        return np.asarray(np.log(mean))

    @np.errstate(over="ignore")
    def mean(self, linear: Floats) -> Floats:
        return np.asarray(np.exp(linear))

    def towards(self, linear: Floats, target: Floats) -> Floats:
        return np.maximum(np.minimum(target, linear + _LONGEST_STEP), -LIMIT)

    def _slope(self, linear: Floats, means: Sequence[Floats]) -> Floats:
        return means[-1]


class _Logit(Link):
    name, range = "logit", (0.0, 1.0)

    @np.errstate(divide="ignore")
    def of(self, mean: Floats) -> Floats:
        return np.asarray(np.log(mean) - np.log1p(-mean))

    @np.errstate(over="ignore")
    def mean(self, linear: Floats) -> Floats:
        return np.asarray(1 / (1 + np.exp(-linear)))

    def towards(self, linear: Floats, target: Floats) -> Floats:
        nearest = np.maximum(np.abs(linear) - _LONGEST_STEP, -_LONGEST_STEP / 2)
        side = np.where(linear < 0, -1.0, 1.0)
        return np.asarray(side * np.clip(side * target, nearest, LIMIT))

    def _slope(self, linear: Floats, means: Sequence[Floats]) -> Floats:
        p, q, j = means[0], self.mean(-linear), len(means) - 1
        if not j:
            return p * q
        return np.asarray(means[j] * (q - p) - sum(means[i] * means[j - i] for i in range(1, j)))


LOG, LOGIT = _Log(), _Logit()
