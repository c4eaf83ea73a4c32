"""P-splines on the spectral smoother."""

from collections.abc import Iterator, Sequence

import numpy as np

from batten._inputs.knots import Knots
from batten._inputs.rows import Rows
from batten._kernels.process import VARIANCE, X, Y
from batten._smoothers.bsplines import Basis
from batten._smoothers.compression import compressed
from batten._smoothers.grouped import Grouped, group_by
from batten._smoothers.pieces import Pieces
from batten._smoothers.smoother import Solution, refuse_correlated
from batten._smoothers.spectral import Spectral
from batten._smoothers.spectrum import Spectrum
from batten._smoothers.tikhonov import Penalty, Tikhonov
from batten._types import Floats, Integers

# Numbers held at once in dense rows of the basis.
DENSE_CELLS = 2**20


class _Group:
    """Series with the same knots, weights and basis."""

    def __init__(self, rows: Rows, knots: Knots, members: Integers, basis: Basis) -> None:
        self.rows, self.knots, self.members, self.basis = rows, knots, members, basis
        self.units, tallies = knots.units[members], knots.tallies[members]
        self.starts = knots.extents["start"][members]
        self.own_knots = slice(self.starts[0], knots.extents["stop"][members[0]])
        self.table = knots.table[self.own_knots]
        if len(members) > 1:
            root = self.table[:, VARIANCE] ** -0.5
            design = basis.rows(self.table[:, X]) * root[:, None]
            self.targets = knots.table[self.starts[:, None] + np.arange(len(root)), Y] * root
            misfit = 0.0
        else:
            design, self.targets, misfit = compressed(knots, members[0], basis)
        self.penalty: Penalty = basis.splines.penalty
        if knots.graded:
            self.penalty = basis.graded_penalty(self.table[:, X], knots.intensity[self.own_knots])
        log_lam_unit = np.log(self.units["weight"][0])
        self.tikhonov = Tikhonov(design, self.penalty, tallies["n"][0], log_lam_unit)
        self.spectral: Spectral = self.tikhonov.smoother(
            self.targets,
            tallies["pure_error"] + misfit,
            tallies["rounding"],
            np.sqrt(self.units["square"]),
            self.units["summary"],
            self._chunks,
        )

    def _chunks(self) -> Iterator[tuple[Floats, Floats]]:
        if self.knots.correlated:
            refuse_correlated("Leave-one-out")
        scaled, starts = self.knots.scaled_rows(self.rows)
        x = np.repeat(self.table[:, X], np.diff(starts)[self.own_knots])
        at_once = DENSE_CELLS // self.basis.splines.size
        for first in range(0, len(x), at_once):
            places = x[first : first + at_once]
            picked = scaled[starts[self.starts, None] + first + np.arange(len(places))]
            root = np.sqrt(picked[0, :, 0])
            yield self.basis.rows(places) * root[:, None], picked[..., 1] * root


class Penalised(Grouped):
    """`bases` has one for each series, or None where there is nothing to fit."""

    def __init__(self, rows: Rows, knots: Knots, bases: Sequence[Basis | None]) -> None:
        self.rows, self.knots, self.bases = rows, knots, bases
        members = group_by(self._key(s) for s in range(len(bases)))
        self.groups = [_Group(rows, knots, m, basis) for m in members if (basis := bases[m[0]])]
        super().__init__(len(bases), members, [group.spectral for group in self.groups])

    def _key(self, s: int) -> object:
        basis, knots = self.bases[s], self.knots
        if basis is None:
            return None
        start, stop = knots.extents["start"][s], knots.extents["stop"][s]
        tied = knots.tallies["n"][s] > stop - start
        large = (stop - start) * basis.splines.size > DENSE_CELLS
        if knots.graded or tied or large or len(self.bases) == 1:
            return s
        design = knots.table[start:stop, [X, VARIANCE]]
        return basis.breaks.tobytes(), design.tobytes(), knots.units["weight"][s]

    def assemble(self, taylor: Sequence[Floats], outer_terms: int) -> Pieces:
        """All the series' pieces, from each group's (break, power, member)."""
        sizes = [len(basis.breaks) if basis else 0 for basis in self.bases]
        bounds = np.append(0, np.cumsum(sizes))
        breaks, spans = np.empty(bounds[-1]), np.ones(self.count)
        coefficients = np.empty((bounds[-1], taylor[0].shape[1] if taylor else 1))
        for group, own in zip(self.groups, taylor, strict=True):
            cells = bounds[group.members] + np.arange(len(own))[:, None]
            breaks[cells], coefficients[cells] = group.basis.breaks[:, None], own.swapaxes(1, 2)
            spans[group.members] = group.basis.breaks[-1] - group.basis.breaks[0]
        return Pieces(breaks, bounds, coefficients, spans, outer_terms, self.knots.period)

    def pieces(self, factors: Sequence[Floats]) -> Pieces:
        taylor = []
        for group, a in zip(self.groups, factors, strict=True):
            kept = a * group.spectral.components / np.sqrt(group.units["square"][:, None])
            own = group.basis.splines.taylor(group.tikhonov.coefficients(group.targets, kept))
            own[:, 0] += group.units["centre"]
            taylor.append(own * group.units["y"])
        return self.assemble(taylor, self.groups[0].basis.splines.order if self.groups else 1)

    def solve(self, log_lam: Floats) -> Solution:
        factors, solution = self.shrink(log_lam)
        return solution(self.pieces(factors)(self.rows.points))

    def spectrum(self, s: int) -> Spectrum:
        group, rows = self.groups[self.group[s]], self.rows.one(s)
        root = np.sqrt(rows.used_weights[rows.used])
        design = group.basis.rows(rows.x[rows.used]) * root[:, None]
        return Tikhonov(design, group.penalty, len(root), 0.0).spectrum(root)
