"""Any of the splines as dense generalised least squares, in 600-bit arithmetic.

Derivative m is a polynomial of degree m - 1 on each gap, with independent coefficients in an
orthonormal basis. A periodic curve has m more readings, free of noise: that its derivatives agree
at both ends. None of this algebra is shared with the library.
"""

from math import comb, factorial

import gmpy2
import numpy as np
from gmpy2 import mpfr

gmpy2.get_context().precision = 600
exactly = np.vectorize(lambda value: mpfr(float(value)), otypes=[object])


def ar1(x, phi, weights, share=1.0):
    """The covariance of errors of which this share is correlated, by phi in a median gap."""
    x, scale = exactly(x), np.array([1 / gmpy2.sqrt(w) for w in exactly(weights)])
    steps = abs(np.subtract.outer(x, x)) / mpfr(float(np.median(np.diff(x))))
    correlation = mpfr(share) * mpfr(phi) ** steps + np.diag([1 - mpfr(share)] * len(x))
    return correlation * np.outer(scale, scale)


def independent(weights):
    return np.diag(1 / exactly(weights))


def inverse(matrix):
    """By Gauss and Jordan, with pivoting."""
    size = len(matrix)
    work = np.hstack([matrix, exactly(np.eye(size))])
    for j in range(size):
        pivot = j + np.argmax(abs(work[j:, j]))
        work[[j, pivot]] = work[[pivot, j]]
        row = work[j] / work[j, j]
        work -= np.outer(work[:, j], row)
        work[j] = row
    return work[:, size:]


class Precise:
    """x is increasing. `stiffness` multiplies lam on the gap after each x."""

    def __init__(self, x, y, lam, order, noise, period=None, stiffness=None):
        n, self.order, x = len(x), order, exactly(x)
        self.edges = np.append(x, x[0] + mpfr(period)) if period else x
        lams = mpfr(float(lam)) * exactly(np.ones(n) if stiffness is None else stiffness)
        self.variances = np.repeat(1 / lams[: len(self.edges) - 1], order)
        design = self._design(x, 0)
        for k in range(order if period else 0):
            ends = self._design(self.edges[[0, -1]], k)
            design = np.vstack([design, ends[1] - ends[0]])
        trend, random = design[:, :order], design[:, order:]
        covariance = (random * self.variances) @ random.T
        covariance[:n, :n] += noise
        self.inverse = inverse(np.block([[covariance, trend], [trend.T, 0 * trend[:order]]]))
        solution = self.inverse[:, :n] @ exactly(y)
        pulls = solution[:-order]
        self.coefficients = np.append(solution[-order:], self.variances * (pulls @ random))
        self.random, residuals = random, noise @ pulls[:n]
        self.fitted = (exactly(y) - residuals).astype(float)
        self.leverage = (1 - (noise * self.inverse[:n, :n]).sum(1)).astype(float)
        self.rss = float(residuals @ pulls[:n])

    def __call__(self, points, derivative=0):
        return (self._design(exactly(points), derivative) @ self.coefficients).astype(float)

    def variance(self, rows, derivative=0):
        """Over sigma squared, at some of the fitted x."""
        design = self._design(self.edges[rows], derivative)
        trend, random = design[:, : self.order], design[:, self.order :]
        cross = np.hstack([(random * self.variances) @ self.random.T, trend])
        prior = (random * random) @ self.variances
        return (prior - ((cross @ self.inverse) * cross).sum(1)).astype(float)

    def _design(self, points, derivative):
        return np.array([self._row(t, derivative) for t in points])

    def _row(self, t, k):
        m = self.order

        def power(base, exponent):
            return base**exponent / factorial(exponent) if exponent >= 0 else mpfr(0)

        row = [power(t - self.edges[0], j - k) for j in range(m)]
        for left, right in zip(self.edges[:-1], self.edges[1:], strict=True):
            width = right - left
            if t < left:
                row += [mpfr(0)] * m
                continue
            # The m-fold integral of ((u - left) / width)^p, which stops growing at `right`.
            monomials = []
            for p in range(m):
                if t < right:
                    value = power(t - left, p + m - k)
                else:
                    terms = (power(width, p + m - j) * power(t - right, j - k) for j in range(k, m))
                    value = sum(terms, mpfr(0))
                monomials.append(value * factorial(p) / width**p)
            for degree in range(m):  # Legendre's polynomials on the gap.
                weights = ((-1) ** p * comb(degree, p) * comb(degree + p, p) for p in range(m))
                total = sum(a * b for a, b in zip(weights, monomials, strict=True))
                row.append(total * gmpy2.sqrt((2 * degree + 1) / width))
        return row
