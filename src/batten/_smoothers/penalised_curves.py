"""A P-spline's pieces and posterior."""

from dataclasses import replace

import numpy as np

from batten._forking import cached_property
from batten._kernels.process import LINK, LINKED, ROOT_WEIGHT, VARIANCE, X
from batten._smoothers.penalised import DENSE_CELLS, Penalised
from batten._smoothers.pieces import Pieces
from batten._types import Floats, Integers


class PenalisedCurves:
    def __init__(self, smoother: Penalised, log_lam: Floats) -> None:
        self.smoother, self.log_lam = smoother, log_lam

    @cached_property
    def pieces(self) -> Pieces:
        return self.smoother.pieces(self.smoother.shrink(self.log_lam)[0])

    def _random_curves(self, s: int, at_rows: bool = False) -> Floats:
        """(break, power, curve). Times sigma and normal factors, they sum to a posterior error."""
        group = self.smoother.groups[self.smoother.group[s]]
        root = group.tikhonov.covariance_root(self.log_lam[s], at_rows) / np.sqrt(
            group.series["weight_unit"][0]
        )
        return np.asarray(group.basis.splines.taylor(root))

    @cached_property
    def _parts(self) -> list[Pieces]:
        return self._independent_parts(at_rows=False)

    def _independent_parts(self, at_rows: bool) -> list[Pieces]:
        """The random curves, reduced on each segment to as few curves as it has terms."""
        reduced = []
        for group in self.smoother.groups:
            curves = (
                np.pad(
                    self._random_curves(s, at_rows).swapaxes(1, 2),
                    ((0, 0), (0, self.pieces.terms), (0, 0)),
                )
                for s in group.members
            )
            reduced.append(np.stack([np.linalg.qr(own, mode="r") for own in curves], axis=-1))
        return [
            self.smoother.assemble([r[:, i] for r in reduced], self.pieces.outer_terms)
            for i in range(self.pieces.terms)
        ]

    def deviation(self, points: Floats, starts: Integers, derivative: int) -> Floats:
        at_rows = points is self.smoother.rows.x and not (
            derivative or self.smoother.knots.left_out
        )
        return _root_sum_of_squares(
            self._independent_parts(True) if at_rows else self._parts, points, starts, derivative
        )

    def leverage(self) -> Floats:
        rows = self.smoother.rows
        if self.smoother.variant == LINKED:
            return self._linked_leverage()
        deviation = _root_sum_of_squares(self._independent_parts(True), rows.x, rows.starts, 0)
        return np.where(rows.used, deviation**2 * rows.used_weights, 0.0)

    def _linked_leverage(self) -> Floats:
        knots, per_knot = self.smoother.knots, []
        for group in self.smoother.groups:
            table = group.table
            root = group.tikhonov.covariance_root(self.log_lam[group.members[0]], at_rows=True)
            at_once = DENSE_CELLS // len(root)
            for first in range(0, len(table), at_once):
                near = np.clip(
                    np.arange(first - 1, min(first + at_once, len(table)) + 1), 0, len(table) - 1
                )
                own = table[near]
                errors = group.basis.rows(own[:, X]) @ root * own[:, [ROOT_WEIGHT]]
                pulls = np.diff(errors, axis=0) / own[1:, [LINK]]
                direct = errors[1:-1] / (own[1:-1, [VARIANCE]] * own[1:-1, [ROOT_WEIGHT]] ** 2)
                per_knot.append((errors[1:-1] * (direct - np.diff(pulls, axis=0))).sum(1))
        return knots.share_among_rows(np.concatenate([np.empty(0), *per_knot]), self.smoother.rows)

    def draw(
        self,
        s: int,
        points: Floats,
        derivative: int,
        sigma: float,
        count: int,
        rng: np.random.Generator,
    ) -> Floats:
        own = self.pieces.part(s)
        curves = self._random_curves(s)
        errors = (
            sigma * (curves @ factors) for factors in rng.standard_normal((count, curves.shape[2]))
        )
        return np.array(
            [
                replace(own, coefficients=own.coefficients + error).at(points, derivative)
                for error in errors
            ]
        )


def _root_sum_of_squares(
    parts: list[Pieces], points: Floats, starts: Integers, derivative: int
) -> Floats:
    values = [part(points, starts, derivative) for part in parts]
    return np.asarray(np.hypot.reduce(values, initial=0))
