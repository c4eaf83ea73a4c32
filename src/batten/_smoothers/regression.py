"""Ridge and Tikhonov regression on the spectral smoother."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from batten._inputs.knots import Knots
from batten._inputs.rows import Rows
from batten._smoothers.grouped import Grouped, group_by
from batten._smoothers.smoother import Solution
from batten._smoothers.spectrum import Spectrum
from batten._smoothers.tikhonov import WELL_CONDITIONED, Penalty, Tikhonov
from batten._types import Floats, Records

_CELLS_AT_ONCE = 2**21


class _Group:
    """Targets with the same weights, and so the same missing rows."""

    def __init__(
        self,
        design: Floats,
        penalty: Penalty,
        y: Floats,
        weights: Floats,
        units: Records,
        rounding: Floats,
        intercept: bool,
        log_unit: float,
    ) -> None:
        used, self.units = weights > 0, units
        self.root = np.sqrt(weights[used] / units["weight"][0])
        self.rows = design if (weights == weights[0]).all() else design[used] * self.root[:, None]
        self.centre = units["centre"] if intercept else np.zeros(len(units))
        self.y = (y[:, used] / units["y"][:, None] - self.centre[:, None]) * self.root
        square, self.targets, leftover = _compress(self.rows, self.y)
        self.tikhonov = Tikhonov(
            square, penalty, len(self.rows), log_unit + np.log(units["weight"][0])
        )
        scale = np.sqrt(units["square"])
        self.spectral = self.tikhonov.smoother(
            self.targets, leftover, rounding, scale, units["summary"], self._chunks
        )

    def _chunks(self) -> Iterator[tuple[Floats, Floats]]:
        at_once = max(_CELLS_AT_ONCE // self.rows.shape[1], 1)
        for first in range(0, len(self.rows), at_once):
            yield self.rows[first : first + at_once], self.y[:, first : first + at_once]

    def coefficients(self, a: Floats) -> Floats:
        kept = a * self.spectral.components / np.sqrt(self.units["square"][:, None])
        coefficients = self.tikhonov.coefficients(self.targets, kept)
        coefficients[0] += self.centre
        return np.asarray(coefficients * self.units["y"])


def _compress(rows: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
    """A square system with the same solutions as a tall one, and the sums of squares it omits."""
    size = rows.shape[1]
    if len(rows) <= 1.2 * size:
        return rows, y, np.zeros(len(y))
    gram = rows.T @ rows
    lengths = np.sqrt(np.diag(gram))
    if lengths.all():
        squares, directions = np.linalg.eigh(gram / lengths / lengths[:, None])
        if squares[0] * WELL_CONDITIONED > squares[-1]:  # Five times faster than QR.
            whiten = directions / lengths[:, None] / np.sqrt(squares)
            targets = (y @ rows) @ whiten
            residuals = y - (targets @ whiten.T) @ rows.T
            return (directions * np.sqrt(squares)).T * lengths, targets, (residuals**2).sum(1)
    triangle = np.asarray(np.linalg.qr(np.column_stack([rows, y.T]), mode="r"))
    return triangle[:size, :size], triangle[:size, size:].T, (triangle[size:, size:] ** 2).sum(0)


class Regression(Grouped):
    """With an intercept, it is the first column of `design`. Log lam is offset by `log_unit`."""

    def __init__(
        self,
        design: Floats,
        penalty: Penalty,
        rows: Rows,
        knots: Knots,
        intercept: bool,
        log_unit: float,
    ) -> None:
        self.design, self.penalty, self.knots, self.log_unit = design, penalty, knots, log_unit
        self.weights = np.where(knots.of_row >= 0, rows.used_weights, 0).reshape(rows.count, -1)
        y, faults = rows.y.reshape(rows.count, -1), knots.tallies["fault"]
        members = group_by(
            None if fault else weights.tobytes()
            for weights, fault in zip(self.weights, faults, strict=True)
        )
        self.groups = [
            _Group(
                design,
                penalty,
                y[m],
                self.weights[m[0]],
                knots.units[m],
                knots.tallies["rounding"][m],
                intercept,
                log_unit,
            )
            for m in members
        ]
        super().__init__(rows.count, members, [group.spectral for group in self.groups])

    def _coefficients(self, factors: list[Floats]) -> Floats:
        """(targets, columns of the design)."""
        coefficients = np.full((self.count, self.design.shape[1]), np.nan)
        for members, group, a in zip(self.members, self.groups, factors, strict=True):
            coefficients[members] = group.coefficients(a).T
        return coefficients

    def solve(self, log_lam: Floats) -> Solution:
        factors, solution = self.shrink(log_lam)
        coefficients = self._coefficients(factors)
        fitted = (coefficients @ self.design.T).reshape(-1)
        return replace(solution(fitted), coefficients=coefficients)

    def spectrum(self, s: int) -> Spectrum:
        used = self.weights[s] > 0
        root = np.sqrt(self.weights[s, used])
        design = self.design[used] * root[:, None]
        return Tikhonov(design, self.penalty, len(root), self.log_unit).spectrum(root)

    def leverage(self, log_lam: Floats) -> Floats:
        leverage = np.full(self.weights.shape, np.nan)
        factors, _ = self.shrink(log_lam)
        for members, group, a in zip(self.members, self.groups, factors, strict=True):
            leverage[members] = 0
            leverage[np.ix_(members, self.weights[members[0]] > 0)] = group.tikhonov.leverage(
                group.rows, a
            )
        return leverage.reshape(-1)
