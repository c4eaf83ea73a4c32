"""One series' smoothing spline under constraints, as a banded quadratic programme.

The curve is a spline on given breaks. A polynomial lies within the range of its Bernstein
coefficients, so a limit on those holds over its whole segment.
"""

from collections.abc import Sequence
from functools import cache
from math import comb, perm
from typing import NamedTuple

import numpy as np

from batten._inputs.knots import Knots
from batten._kernels.banded import HARD
from batten._kernels.belief import DIFFUSE
from batten._kernels.process import X, Y
from batten._smoothers.band import Band, Triangle, Unknowns, ascending
from batten._smoothers.bsplines import Basis, BSplines
from batten._smoothers.compression import segment_triangles
from batten._smoothers.shapes import Steps
from batten._types import Floats

# Relative to the size of the curve: what a limit keeps in hand against rounding, and the least by
# which limits must be missed to contradict each other.
_MARGIN, _MISSED = 2e-13, 1e-7
# The variance of a link in the chain of errors. With less, its leverage would be lost to rounding.
_NEARLY_EXACT = 1e-9


class Limit(NamedTuple):
    """`sign` times a derivative, less `bound`, is not negative."""

    derivative: int
    sign: float
    bound: Floats | float = 0.0  # a number, or the coefficients of a spline on the same breaks


class Answer(NamedTuple):
    triangle: Triangle  # with the limits that bind
    df: float
    rss: float
    contradicted: bool


class Programme:
    """Its sums of squares and its lam are in the knots' units; all else is in the caller's."""

    def __init__(
        self,
        knots: Knots,
        s: int,
        order: int,
        breaks: Floats,
        limits: Sequence[Limit],
        pins: Floats,
        steps: Steps | None,
    ) -> None:
        """The limits and pins are on the sum of the spline and any `steps`, but for those that
        another spline sets.
        """
        extent, units, widths = knots.extents[s], knots.units[s], breaks[1:] - breaks[:-1]
        self.span, self.unit, self.centre = extent["span"], units["y"], units["centre"]
        splines = BSplines(
            widths * (len(widths) / widths.sum()), 2 * order - 1, order, knots.period > 0
        )
        self.basis, self.unknowns = Basis(breaks, splines), Unknowns(splines, knots.correlated)
        self.halves, self.period, self.steps = widths / (2 * self.span), knots.period, steps
        self.n, self.errors = knots.tallies["n"][s], self.unknowns.size - splines.size
        self.data, self.penalty = self._data(knots, s), self._penalty(knots, s, order)
        # Of the change in the curve over one segment, if it is a line.
        self.variance = 1 / (knots.tallies["total_weight"][s] * len(widths) ** 2)
        self.pins = self._pins(pins) if len(pins) else None
        bands = [self._limit(own) for own in limits]
        self.limits = ascending(*bands) if bands else None
        sizes = [np.abs(own.rows[:, -1]).max() for own in (self.pins,) if own is not None]
        self.size = max([np.abs(knots.table[extent["start"] : extent["stop"], Y]).max(), *sizes])
        if self.limits is not None:
            self.size = max(
                self.size, self.limits.rows[:, -1].max(), 1e-3 * abs(self.centre), 1e-30
            )
            self.limits.rows[:, -1] += _MARGIN * self.size

    def _on_segments(self, coefficients: Floats, variance: Floats, target: Floats | float) -> Band:
        """The same number of rows on each."""
        count, each, width = coefficients.shape
        segments = np.arange(count).repeat(each)
        return self.unknowns.band(
            segments, coefficients.reshape(-1, width), variance.ravel(), target
        )

    def _data(self, knots: Knots, s: int) -> Triangle:
        rows, misfit = segment_triangles(knots, s, self.basis)
        if knots.correlated:  # The errors' chain starts with one of variance 1.
            start = np.zeros((len(rows), 1, rows.shape[2]))
            start[:, 0, 0], start[0, 0, 0], start[:, 0, 2] = DIFFUSE, 1.0, 1.0
            rows = np.concatenate([rows, start], axis=1)
            np.maximum(rows[..., 0], _NEARLY_EXACT, out=rows[..., 0])
        variance, target = rows[..., 0], rows[..., -1].ravel()
        band = self._on_segments(rows[..., 1:-1] @ self.unknowns.of_all, variance, target)
        return self.unknowns.triangle(band, misfit + knots.tallies["pure_error"][s])

    def _penalty(self, knots: Knots, s: int, order: int) -> Band:
        """At a lam of 1."""
        variance = self.halves ** (2 * order - 1)
        if knots.graded:
            own, breaks = slice(*knots.bounds[s : s + 2]), self.basis.breaks
            x = knots.table[own, X]
            places = np.union1d(x, breaks)
            gaps = np.maximum(np.searchsorted(x, places[:-1], "right") - 1, 0)
            amounts = knots.intensity[own][gaps] * np.diff(places)
            variance *= np.add.reduceat(amounts, np.searchsorted(places, breaks[:-1])) / np.diff(
                breaks
            )
        rows = _roughness(order) @ self.unknowns.of_powers
        return self.unknowns.triangle(self._on_segments(rows, variance.repeat(order), 0.0)).band

    def at(self, x: Floats, derivative: int) -> Band:
        """Rows for a derivative at places within the breaks, in units of the span."""
        start = self.basis.breaks[0]
        segments, powers = self.basis.powers(
            start + (x - start) % self.period if self.period else x
        )
        powers = powers @ _differentiated(powers.shape[1], derivative)
        powers /= self.halves[segments, None] ** derivative
        rows = np.einsum("rp,rpb->rb", powers, self.unknowns.of_powers[segments])
        return self.unknowns.band(segments, rows, 0.0, 0.0)

    def _in_table(self, values: Floats | float, derivative: int) -> Floats:
        scaled = np.asarray(values) / self.unit * self.span**derivative
        return np.asarray(scaled if derivative else scaled - self.centre)

    def _pins(self, pins: Floats) -> Band:
        bands = []
        for derivative in np.unique(pins[:, 2]).astype(int).tolist():
            x, values, _ = pins[pins[:, 2] == derivative].T
            if self.steps is not None:
                values = values - self.steps.at(x, derivative)
            bands.append(self.at(x, derivative))
            bands[-1].rows[:, -1] = self._in_table(values, derivative)
        band = _normalised(ascending(*bands))
        band.rows[:, 0] = HARD * self.variance
        return band

    def _limit(self, limit: Limit) -> Band:
        (derivative, sign, bound), splines = limit, self.basis.splines
        bernstein = _bernstein(splines.degree + 1, derivative)
        rows = bernstein @ self.unknowns.of_powers
        count, each, _ = rows.shape
        if np.ndim(bound):
            local = self._in_table(bound, 0)[splines.columns, None]
            bounds = (bernstein @ splines.centred @ local)[..., 0]
        else:
            bounds = np.full((count, each), self._in_table(bound, derivative))
        kept = np.ones((count, each), bool)
        if self.steps is not None and derivative < 2 and not np.ndim(bound):
            bounds -= self._steps(derivative, each)
        elif each > 1:  # Where a curve is smooth, the coefficients at a break lie between others.
            kept[:-1, -1], kept[1:, 0] = False, each == 2
        band = self.unknowns.band(kept.nonzero()[0], sign * rows[kept], 0.0, sign * bounds[kept])
        return _normalised(band)

    def _steps(self, derivative: int, each: int) -> Floats:
        """Their Bernstein coefficients, which are their values: they are straight on a segment."""
        assert self.steps is not None
        left = self.basis.breaks[:-1]
        values, slopes = (self.steps.at(left, derivative + k)[:, None] for k in (0, 1))
        across = np.diff(self.basis.breaks)[:, None] * np.linspace(0, 1, each)
        scale = (self.halves[:, None] * self.span) ** derivative / self.unit
        return np.asarray((values + slopes * across) * scale)

    def free(self, lam: float) -> Triangle:
        return self.data.merged(self.penalty.scaled(1 / lam))

    def pinned(self, free: Triangle) -> Triangle:
        if self.pins is None:
            return free
        return free.merged(self.pins)

    def solve(self, free: Triangle, accuracy: float) -> Answer:
        """To within `accuracy` standard errors, about."""
        triangle, missed = self.limited(self.pinned(free), free.misfit, accuracy)
        if self.pins is not None:
            errors = triangle.predict(self.pins)[0] - self.pins.rows[:, -1]
            missed = max(missed, np.abs(errors).max())
        return Answer(triangle, *self.totals(triangle), not missed <= _MISSED * self.size)

    def limited(self, triangle: Triangle, misfit: float, accuracy: float) -> tuple[Triangle, float]:
        if self.limits is None:
            return triangle, 0.0
        return triangle.within(
            self.limits, self.variance, _MARGIN * self.size, accuracy**2 * misfit / self.n
        )

    def totals(self, triangle: Triangle) -> tuple[float, float]:
        """The df and the residual sum of squares."""
        (values, variances), weights = triangle.predict(self.data.band), 1 / self.data.rows[:, 0]
        values -= self.data.rows[:, -1]
        return float(variances @ weights - self.errors), float(
            values**2 @ weights + self.data.misfit
        )

    def coefficients(self, triangle: Triangle) -> Floats:
        """Of the B-splines, less the centre and over the unit of y."""
        return triangle.solution[self.unknowns.of_coefficients]


def _normalised(band: Band) -> Band:
    """So that each row's error is in the units of the unknowns."""
    band.rows[:, 1:] /= np.abs(band.rows[:, 1:-1]).sum(1, keepdims=True)
    return band


@cache
def _differentiated(terms: int, derivative: int) -> Floats:
    """From a polynomial's coefficients to its derivative's."""
    return np.eye(terms, k=derivative) * [perm(power, derivative) for power in range(terms)]


@cache
def _roughness(order: int) -> Floats:
    """Rows whose squares add up to the integral of the squared derivative, from -1 to 1."""
    nodes, weights = np.polynomial.legendre.leggauss(order)
    powers = np.vander(nodes, 2 * order, increasing=True)
    return np.asarray(np.sqrt(weights)[:, None] * powers @ _differentiated(2 * order, order))


@cache
def _bernstein(terms: int, derivative: int) -> Floats:
    """From a polynomial's coefficients to its derivative's Bernstein coefficients."""
    degree, power = terms - 1 - derivative, np.polynomial.polynomial.polypow
    basis = [
        comb(degree, j) * np.convolve(power([0.5, 0.5], j), power([0.5, -0.5], degree - j))
        for j in range(degree + 1)
    ]
    differentiated = _differentiated(terms, derivative)[: degree + 1]
    return np.linalg.solve(np.transpose(basis), differentiated).astype(float)
