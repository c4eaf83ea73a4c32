"""Slow, obvious references in dense algebra. None of it is shared with the library."""

from math import factorial

import numpy as np
from scipy import optimize, signal
from scipy.interpolate import BSpline
from scipy.linalg import null_space


def gap(actual, expected):
    """The greatest error over the greatest value."""
    return np.abs(np.asarray(actual) - expected).max() / np.abs(expected).max()


def rms(error):
    return np.sqrt(np.mean(np.square(error)))


class Kriging:
    """The spline as generalised least squares, with an integrated Wiener process on x >= 0."""

    def __init__(self, x, y, lam, order, noise):
        self.x, self.y, self.lam, self.order = x, y, lam, order
        self.covariance, self.trend = self.kernel(x, 0, x, 0) + noise, self.powers(x, 0)
        corner = np.zeros((order, order))
        self.system = np.block([[self.covariance, self.trend], [self.trend.T, corner]])
        self.inverse = np.linalg.inv(self.system)
        self.hat = np.eye(len(x)) - noise @ self.inverse[: len(x), : len(x)]

    def kernel(self, s, j, t, k):
        nodes, weights = np.polynomial.legendre.leggauss(self.order)
        end = np.minimum.outer(s, t)[..., None]
        u, a, b = end * (nodes + 1) / 2, self.order - 1 - j, self.order - 1 - k
        integrand = (s[:, None, None] - u) ** a * (t[None, :, None] - u) ** b
        return (integrand * end / 2) @ weights / (factorial(a) * factorial(b) * self.lam)

    def powers(self, x, k):
        return np.column_stack(
            [np.polynomial.Polynomial.basis(p).deriv(k)(x) for p in range(self.order)]
        )

    def posterior(self, points, k):
        """The mean of derivative k, and its covariance over sigma^2."""
        cross = np.hstack([self.kernel(points, k, self.x, 0), self.powers(points, k)])
        weights = np.linalg.solve(self.system, cross.T)
        return self.y @ weights[: len(self.x)], self.kernel(points, k, points, k) - cross @ weights

    def minus_twice_restricted_likelihood(self):
        contrasts = null_space(self.trend.T)
        covariance, z = contrasts.T @ self.covariance @ contrasts, contrasts.T @ self.y
        return (
            len(z) * np.log(z @ np.linalg.solve(covariance, z)) + np.linalg.slogdet(covariance)[1]
        )


def ar1_covariance(x, phi, weights=1.0):
    scale = np.ones(len(x)) / np.sqrt(weights)
    return phi ** (np.abs(np.subtract.outer(x, x)) / np.median(np.diff(x))) * np.outer(scale, scale)


def periodic_basis(breaks, period, degree):
    """A function of points and a derivative, which gives periodic B-splines there."""
    n = len(breaks)
    knots = np.concatenate([breaks + cycle * period for cycle in range(-degree, degree + 2)])
    count = len(knots) - degree - 1
    spline = BSpline(knots, np.eye(n)[np.arange(count) % n], degree)
    return lambda points, k=0: spline(breaks[0] + (points - breaks[0]) % period, k)


def periodic_spline(x, y, lam, order, period):
    """The curve, as a function, and the hat matrix."""
    basis, edges = periodic_basis(x, period, 2 * order - 1), np.append(x, x[0] + period)
    nodes, weights = np.polynomial.legendre.leggauss(order)
    half = np.diff(edges)[:, None] / 2
    rough = basis((edges[:-1, None] + half * (nodes + 1)).ravel(), order) * np.sqrt(
        half * weights
    ).reshape(-1, 1)
    solve = np.linalg.pinv(np.vstack([basis(x), np.sqrt(lam) * rough]))[:, : len(x)]
    return (lambda points, k=0: basis(points, k) @ solve @ y), basis(x) @ solve


def cubic_spectrum(x):
    """The positive eigenvalues of Reinsch's penalty matrix, and their vectors."""
    h, n = np.diff(x), len(x)
    q, i = np.zeros((n, n - 2)), np.arange(n - 2)
    q[i, i], q[i + 1, i], q[i + 2, i] = 1 / h[:-1], -1 / h[:-1] - 1 / h[1:], 1 / h[1:]
    r = np.diag((h[:-1] + h[1:]) / 3) + np.diag(h[1:-1] / 6, 1) + np.diag(h[1:-1] / 6, -1)
    vectors, sizes, _ = np.linalg.svd(
        np.linalg.solve(np.linalg.cholesky(r), q.T).T, full_matrices=False
    )
    return sizes**2, vectors


def textbook_scores(name, d, vectors, y, lam, sigma):
    """A criterion of the cubic spline at each lam, from its definition."""
    n, t = len(y), y @ vectors
    b = 1 / (1 + 1 / np.outer(lam, d))
    rss, slack, mu2 = b**2 @ t**2, b.sum(1), (2 + ((1 - b) ** 2).sum(1)) / n
    df, gcv = n - slack, rss * n / slack**2
    caution = np.interp(n, [8, 10], [0, 1])
    cp = rss / n + sigma**2 * (2 * df / n - 1)
    with np.errstate(all="ignore"):
        return {
            "auto": lambda: (
                (1 - 0.6 * caution * (1 - mu2))
                * gcv
                * np.exp(6 * caution * (b**2).sum(1) / slack**2)
            ),
            "gcv": lambda: gcv,
            "robust-gcv": lambda: (0.3 + 0.7 * mu2) * gcv,
            "modified-gcv": lambda: np.where(
                df < n / 1.4, rss / n / (1 - 1.4 * df / n) ** 2, np.inf
            ),
            "reml": lambda: b @ t**2 / np.exp(np.log(b).sum(1) / (n - 2)),
            "aicc": lambda: np.where(
                slack > 2, np.exp(np.log(rss / n) + 1 + 2 * (df + 1) / (slack - 2)), np.inf
            ),
            "loocv": lambda: ((((b * t) @ vectors.T) / (b @ vectors.T**2)) ** 2).mean(1),
            "cp": lambda: cp + 2 * sigma**2,
            "robust-cp": lambda: 0.3 * cp + 0.7 * sigma**2 * mu2 + 2 * sigma**2,
            "ee": lambda: (
                (1.20357 * b * np.abs(t / sigma) ** (4 / 3) - 3 * np.cbrt(b)).sum(1) + 3 * n
            ),
        }[name]()


def ar1_noise(rng, phi, shape):
    return signal.lfilter(
        [np.sqrt(1 - phi**2)], [1, -phi], rng.standard_normal((shape[0] + 100, *shape[1:])), axis=0
    )[100:]


def constrained_spline(x, y, lam, limits=(), pins=(), order=2, noise=None, period=None):
    """A dense quadratic programme on many B-splines, with its limits on a far finer grid.

    A limit is (derivative, sign, bound), and a pin (x, value, derivative). Returns a function.
    """
    places = np.union1d(x, [pin[0] for pin in pins])
    edges = np.append(places, places[0] + period) if period else places
    breaks = np.interp(np.arange(0, len(edges) - 0.99, 0.125), np.arange(len(edges)), edges)
    degree = 2 * order - 1
    if period:
        basis = periodic_basis(breaks[:-1], period, degree)
    else:
        knots = np.pad(breaks, degree, "edge")
        basis = BSpline(knots, np.eye(len(knots) - degree - 1), degree)
    (nodes, weights), half = np.polynomial.legendre.leggauss(order), np.diff(breaks)[:, None] / 2
    rough = basis((breaks[:-1, None] + half * (nodes + 1)).ravel(), order)
    rough *= np.sqrt(lam * half * weights).reshape(-1, 1)
    whiten = np.linalg.inv(np.linalg.cholesky(np.eye(len(x)) if noise is None else noise))
    design = np.vstack([whiten @ basis(x), rough, *(1e6 * basis(at, k) for at, _, k in pins)])
    target = np.r_[whiten @ y, np.zeros(len(rough)), [1e6 * pin[1] for pin in pins]]
    q, r = np.linalg.qr(design)
    coefficients = np.linalg.solve(r, q.T @ target)
    if limits:  # Lawson and Hanson's least distance.
        grid = np.interp(np.arange(0, len(breaks) - 0.99, 0.25), np.arange(len(breaks)), breaks)
        rows = np.vstack([sign * basis(grid, k) for k, sign, _ in limits])
        short = np.repeat([sign * own for _, sign, own in limits], len(grid)) - rows @ coefficients
        system = np.vstack([np.linalg.solve(r.T, rows.T), short])
        system /= np.linalg.norm(system, axis=0)
        last = np.eye(len(system))[-1]
        residual = system @ optimize.lsq_linear(system, last, (0, np.inf), "bvls", 1e-15).x - last
        coefficients += np.linalg.solve(r, -residual[:-1] / residual[-1])
    return lambda points, k=0: basis(points, k) @ coefficients
