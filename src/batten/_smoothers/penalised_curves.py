"""A P-spline's pieces and posterior."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
lazy from scipy.linalg import solve_banded

from batten._inputs.points import Points
from batten._kernels.process import DECAY, SCALE, SHOCK, VARIANCE, X
from batten._smoothers.penalised import DENSE_CELLS, Penalised
from batten._smoothers.pieces import Pieces
from batten._smoothers.tikhonov import Tikhonov
from batten._types import Floats


class PenalisedCurves:
    def __init__(self, smoother: Penalised, log_lam: Floats) -> None:
        self.smoother, self.log_lam = smoother, log_lam

    @cached_property
    def pieces(self) -> Pieces:
        return self.smoother.pieces(self.smoother.shrink(self.log_lam)[0])

    def _random_curves(self, s: int, root_of: Callable[[Tikhonov, float], Floats]) -> Floats:
        """(break, power, curve). Times sigma and normal factors, they sum to a posterior error."""
        group = self.smoother.groups[self.smoother.group[s]]
        root = root_of(group.tikhonov, self.log_lam[s]) / np.sqrt(group.units["weight"][0])
        return np.asarray(group.basis.splines.taylor(root))

    @cached_property
    def _parts(self) -> list[Pieces]:
        return self._independent_parts(at_rows=False)

    def _independent_parts(self, at_rows: bool) -> list[Pieces]:
        """The random curves, reduced on each segment to as few curves as it has terms."""
        reduced, root_of = [], partial(Tikhonov.covariance_root, at_rows=at_rows)
        for group in self.smoother.groups:
            curves = (
                np.pad(
                    self._random_curves(s, root_of).swapaxes(1, 2),
                    ((0, 0), (0, self.pieces.terms), (0, 0)),
                )
                for s in group.members
            )
            reduced.append(np.stack([np.linalg.qr(own, mode="r") for own in curves], axis=-1))
        return [
            self.smoother.assemble([r[:, i] for r in reduced], self.pieces.outer_terms)
            for i in range(self.pieces.terms)
        ]

    def deviation(self, points: Points, derivative: int) -> Floats:
        at_rows = points.at_rows and not (derivative or self.smoother.knots.left_out)
        parts = self._independent_parts(True) if at_rows else self._parts
        return _root_sum_of_squares(parts, points, derivative)

    def leverage(self) -> Floats:
        rows, knots = self.smoother.rows, self.smoother.knots
        if knots.correlated:
            per_knot = [self._correlated_leverage(s) for s in np.flatnonzero(knots.counts).tolist()]
            return knots.share_among_rows(np.concatenate([np.empty(0), *per_knot]), rows)
        deviation = _root_sum_of_squares(self._independent_parts(True), rows.points, 0)
        return np.where(rows.used, deviation**2 * rows.used_weights, 0.0)

    def _correlated_leverage(self, s: int) -> Floats:
        """The diagonal of G G' over the noise's covariance, where G G' is that of the fit."""
        group = self.smoother.groups[self.smoother.group[s]]
        root = group.tikhonov.covariance_root(self.log_lam[s], at_rows=True)
        splines, (segments, powers) = group.basis.splines, group.basis.powers(group.table[:, X])
        leverage, at_once = np.zeros(len(powers)), max(DENSE_CELLS // powers.size, 1)
        for first in range(0, root.shape[1], at_once):
            polynomials = splines.centred @ root[splines.columns, first : first + at_once]
            columns = np.einsum("kp,kpc->kc", powers, polynomials[segments])
            leverage += (columns * _over_covariance(group.table, columns)).sum(1)
        return leverage

    def draw(
        self,
        s: int,
        x: Floats,
        derivative: int,
        sigma: float,
        count: int,
        rng: np.random.Generator,
    ) -> Floats:
        own = self.pieces.part(s)
        curves = self._random_curves(s, Tikhonov.cholesky_root)
        errors = (
            sigma * (curves @ factors) for factors in rng.standard_normal((count, curves.shape[2]))
        )
        return np.array(
            [
                replace(own, coefficients=own.coefficients + error).at(x, derivative)
                for error in errors
            ]
        )


def _root_sum_of_squares(parts: list[Pieces], points: Points, derivative: int) -> Floats:
    return np.asarray(np.hypot.reduce([part(points, derivative) for part in parts], initial=0))


def _over_covariance(table: Floats, columns: Floats) -> Floats:
    """Solve with the covariance of correlated noise, whose correlated part has a banded inverse."""
    scale, decay, shock = table[:, SCALE], table[:-1, DECAY], table[:-1, SHOCK]
    diagonal = np.append(1, 1 / shock) + np.append(decay**2 / shock, 0)
    beside = -decay / shock
    scaled = columns / scale[:, None]
    pulled = diagonal[:, None] * scaled
    pulled[1:] += beside[:, None] * scaled[:-1]
    pulled[:-1] += beside[:, None] * scaled[1:]
    bands = np.array([np.append(0, beside), diagonal, np.append(beside, 0)])
    bands *= table[:, VARIANCE] / scale**2
    bands[1] += 1
    return np.asarray(solve_banded((1, 1), bands, pulled) / scale[:, None])
