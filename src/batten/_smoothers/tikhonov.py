"""Least squares with the penalty lam |L b|^2, brought to the spectral form."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from batten._errors import InputError
from batten._smoothers.spectral import Eigenvalues, Spectral, left_out_sums
from batten._smoothers.spectrum import Spectrum
from batten._types import Floats, Integers

EPSILON = float(np.finfo(float).eps)
# A Gram matrix with a condition number below this loses only digits that nobody needs.
WELL_CONDITIONED = 1e7
# Weighted rows of the design, and of the targets as (targets, rows), a few at a time.
type Chunks = Callable[[], Iterable[tuple[Floats, Floats]]]


@dataclass(frozen=True, eq=False)
class Penalty:
    """b = null @ free + inverse @ penalised, where |L b| = |penalised|.

    With no `inverse`, L leaves the first coefficients free and is the identity on the others.
    """

    null: Floats
    inverse: Floats | None = None

    @classmethod
    def of_matrix(cls, matrix: Floats, rank: int | None = None) -> Penalty:
        _, sizes, directions = np.linalg.svd(matrix, full_matrices=len(matrix) < matrix.shape[1])
        rank = int((sizes > sizes[0] * EPSILON * max(matrix.shape)).sum()) if rank is None else rank
        return cls(directions[rank:].T, directions[:rank].T / sizes[:rank])

    def penalised_columns(self, design: Floats) -> Floats:
        return design[:, self.null.shape[1] :] if self.inverse is None else design @ self.inverse

    def coefficients(self, penalised: Floats) -> Floats:
        """For each column of `penalised`."""
        if self.inverse is None:
            return np.vstack([np.zeros((self.null.shape[1], penalised.shape[1])), penalised])
        return self.inverse @ penalised


class Tikhonov:
    """`design` is any matrix with the Gram matrix of the n weighted rows.

    The caller's log lam is this penalty's plus `log_lam_unit`.
    """

    def __init__(
        self,
        design: Floats,
        penalty: Penalty,
        n: float,
        log_lam_unit: float,
    ) -> None:
        self.penalty, self.log_lam_unit = penalty, log_lam_unit
        free, columns = design @ penalty.null, penalty.penalised_columns(design)
        self.null_basis, triangle = np.linalg.qr(free)
        pivots, nullity = np.abs(np.diag(triangle)), free.shape[1]
        sizes = np.sqrt(np.einsum("ij,ij->j", design, design) @ penalty.null**2)
        if len(pivots) < nullity or (pivots <= 100 * EPSILON * sizes).any():
            raise InputError(
                "The fit is undetermined: some combination of the coefficients changes neither "
                "the fitted values nor the penalty. Penalise it, add rows that see it, or, if it "
                "only shifts the intercept, pass intercept=False."
            )
        self.from_null_basis = penalty.null @ np.linalg.inv(triangle)
        self.overlap = self.null_basis.T @ columns
        # Projection leaves rounding in proportion to what it removed.
        noise = EPSILON * np.linalg.norm(self.overlap)
        # Centred columns need no projection, which for a wide design is a large copy.
        centred = (np.abs(self.overlap) <= 1e-13 * np.abs(columns[:, :1]).max(initial=0)).all()
        self.columns = columns if centred else columns - self.null_basis @ self.overlap
        self.basis, self.sizes, self._directions = _decompose(
            self.columns, int(min(n, len(design))) - nullity, noise
        )
        log_determinant = 2 * np.log(pivots).sum()
        self.eigenvalues = Eigenvalues(
            -2 * np.log(self.sizes) - log_lam_unit, nullity, n, log_determinant
        )

    def _coefficients(self, components: Floats) -> Floats:
        """The coefficients whose fitted values are basis @ components."""
        if self._directions is None:
            penalised = self.columns.T @ (self.basis @ (components / self.sizes[:, None] ** 2))
        else:
            penalised = self._directions[:, : len(self.sizes)] @ (components / self.sizes[:, None])
        return self._lift(penalised)

    def _lift(self, penalised: Floats) -> Floats:
        return np.asarray(
            self.penalty.coefficients(penalised) - self.from_null_basis @ (self.overlap @ penalised)
        )

    def coefficients(self, targets: Floats, kept: Floats) -> Floats:
        """(coefficients, targets), from the targets and the shrunken components, a row each."""
        return np.asarray(
            self.from_null_basis @ (targets @ self.null_basis).T + self._coefficients(kept.T)
        )

    def smoother(
        self,
        targets: Floats,
        leftover: Floats,
        rounding: Floats,
        scale: Floats,
        unit: Floats,
        chunks: Chunks,
    ) -> Spectral:
        """`scale` turns each row of `targets` into `unit`s, and its square turns the two sums."""
        residuals = targets - (targets @ self.null_basis) @ self.null_basis.T
        components = residuals @ self.basis
        if len(self.sizes) + self.null_basis.shape[1] < len(self.basis):
            leftover = leftover + ((residuals - components @ self.basis.T) ** 2).sum(1)
        if self.eigenvalues.n <= len(self.sizes) + self.null_basis.shape[1]:
            leftover = 0 * leftover

        def left_out(which: Integers, b: Floats) -> Floats:
            to_basis = self._coefficients(np.eye(len(self.sizes)))
            total = np.zeros((len(which), len(b)))
            unpenalised = self.coefficients(targets[which], components[which])
            for rows, y in chunks():
                basis = rows @ to_basis
                slack = 1 - ((rows @ self.from_null_basis) ** 2).sum(1) - (basis**2).sum(1)
                outside = np.where(slack > 1e-9, y[which] - (rows @ unpenalised).T, 0.0)
                total += left_out_sums(
                    outside, basis, np.where(slack > 1e-9, slack, 0.0), components[which], b
                )
            return np.asarray(total * scale[which, None] ** 2)

        squared = scale**2
        return Spectral(
            self.eigenvalues,
            components * scale[:, None],
            leftover * squared,
            rounding * squared,
            unit,
            left_out,
        )

    def spectrum(self, root_weights: Floats) -> Spectrum:
        """For a design that is the rows themselves, times these."""
        return Spectrum(self.eigenvalues, self.null_basis.T, self.basis.T, root_weights)

    def covariance_root(self, log_lam: float, at_rows: bool = False) -> Floats:
        """F such that F F' is the posterior covariance of the coefficients, over sigma^2.

        `at_rows` leaves out what the rows do not see, whose rounding a tiny lam would magnify.
        """
        lam = np.exp(self.eigenvalues.finite(np.array(log_lam)) - self.log_lam_unit)
        _, sizes, directions = np.linalg.svd(self.columns)
        directions = directions[: len(self.sizes) if at_rows else None]
        seen = np.pad(sizes[: len(self.sizes)], (0, len(directions) - len(self.sizes)))
        return np.hstack([self.from_null_basis, self._lift(directions.T / np.sqrt(seen**2 + lam))])

    def cholesky_root(self, log_lam: float) -> Floats:
        """The one that does not depend on how an SVD happened to turn, so that draws do not."""
        triangle = np.linalg.qr(self.covariance_root(log_lam).T, mode="r")
        return np.asarray(triangle.T * np.where(triangle.diagonal() < 0, -1, 1))

    def leverage(self, rows: Floats, a: Floats) -> Floats:
        """For weighted rows of the design, as (rows of a, rows)."""
        basis = rows @ self._coefficients(np.eye(len(self.sizes)))
        return np.asarray(((rows @ self.from_null_basis) ** 2).sum(1) + a @ (basis**2).T)


def _decompose(columns: Floats, most: int, noise: float) -> tuple[Floats, Floats, Floats | None]:
    """The SVD, without zero singular values, of a matrix of rank `most` at most.

    A wide one that allows it goes through its Gram matrix, ten times faster, and has no right
    vectors.
    """
    if most <= 0 or not columns.size:
        return columns[:, :0], np.empty(0), np.empty((columns.shape[1], 0))
    if columns.shape[1] > 1.2 * len(columns):
        squares, basis = np.linalg.eigh(columns @ columns.T)
        if squares[-most] * WELL_CONDITIONED > squares[-1] > 1e6 * noise**2:
            return (
                np.ascontiguousarray(basis[:, : -most - 1 : -1]),
                np.sqrt(squares[: -most - 1 : -1]),
                None,
            )
    basis, sizes, directions = np.linalg.svd(columns, full_matrices=False)
    rank = min(
        int((sizes > np.sqrt(max(columns.shape)) * (EPSILON * sizes[0] + noise)).sum()), most
    )
    return basis[:, :rank], sizes[:rank], directions.T
