"""Weights that turn the filter's two numbers at a few lams into a whole curve of summaries.

With b = 1 / (1 + exp(s - t)) for a component halved at log lam = s, the filter gives
L(t) = -sum log(1 - b) and Q(t) = sum b y^2. Then n - df = L', tr (I - A)^2 = L' - L'' and
RSS = Q - Q'.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.polynomial import chebyshev

from batten._kernels.tracing import WIDTH
from batten._smoothers.smoother import ZOOM
from batten._types import Floats, Integers

# How far a survey's outputs go beyond its nodes, and their greatest step.
_TAILS, _OUTPUT_STEP = 7.5, 0.5
# Nodes behind each output, and how far from them a component still matters.
_POINTS, _REACH = 12, 12.0
# Errors fall as exp(-pi^2 / spacing): from a few per cent at 1.5 to 1e-4 at 0.75.
_SPACINGS = (0.75, 1.0, 1.25, 1.5)
_OF_A_CONSTANT = np.array([1.0, 0.0, 0.0, 1.0, 1.0])


@dataclass(frozen=True)
class Stencil:
    """Output f weights the value at node first[f], and the steps from it to the next nodes.

    The last axis of `weights` is L, L', L' - L'', Q and Q - Q'.
    """

    nodes: Floats
    outputs: Floats
    first: Integers
    weights: Floats

    def interpolate(self, values: Floats) -> Floats:
        """Any function that behaves like L, from the nodes to the outputs."""
        return np.asarray(self.apply(values)[0])

    def apply(self, values: Floats) -> Floats:
        """Each of the five kinds of weight, on rows of values at the nodes."""
        steps = values[:, self.first[:, None] + np.arange(self.weights.shape[1])]
        steps[..., 1:] -= steps[..., :1]
        return np.ascontiguousarray(np.einsum("sfp,fpk->ksf", steps, self.weights))


@cache
def window() -> Stencil:
    """Exact to rounding: L and Q are analytic within pi of the real axis."""
    half = 0.75
    nodes = chebyshev.chebpts1(WIDTH)
    series = np.linalg.inv(chebyshev.chebvander(nodes, WIDTH - 1))
    value, slope, bend = (
        chebyshev.chebval(ZOOM / half, chebyshev.chebder(series, k)).T / half**k for k in range(3)
    )
    weights = np.stack([value, slope, slope - bend, value, value - slope], axis=-1)
    weights[:, 0] = _OF_A_CONSTANT
    return Stencil(half * nodes, ZOOM, np.zeros(len(ZOOM), np.int64), np.ascontiguousarray(weights))


def survey(extent: float, fine: bool) -> Stencil:
    """Good enough to show where the minima are, if every s lies between 0 and `extent`."""
    margin, widest = (3.0, 1.0) if fine else (1.0, _SPACINGS[-1])
    groups = max(math.ceil(((extent + margin) / widest + 1) / WIDTH), 1)
    needed = (extent + margin) / (groups * WIDTH - 1)
    return _survey(groups, _SPACINGS[bisect_left(_SPACINGS, needed, hi=len(_SPACINGS) - 1)], margin)


def survey_onward(extent: float, fine: bool) -> Stencil:
    """The same where s may also lie below 0. Its outputs start at 0."""
    whole = survey(extent + (_POINTS // 2) * _SPACINGS[1 if fine else -1], fine)
    origin = whole.nodes[_POINTS // 2]
    kept = whole.outputs >= origin - 1e-9
    return Stencil(
        whole.nodes - origin, whole.outputs[kept] - origin, whole.first[kept], whole.weights[kept]
    )


@cache
def _survey(groups: int, spacing: float, margin: float) -> Stencil:
    count, between = groups * WIDTH, math.ceil(spacing / _OUTPUT_STEP)
    (rough, inner, smooth), half = _survey_weights(spacing, margin), _POINTS // 2
    intervals = count - _POINTS - 1
    tail = len(rough) - half * between
    weights = np.concatenate([rough, *[inner] * intervals, smooth])
    outputs = (np.arange(len(weights)) - tail) * spacing / between
    first = np.clip((np.arange(len(weights)) - tail) // between - half + 1, 0, count - _POINTS)
    return Stencil(np.arange(count) * spacing - margin, outputs - margin, first, weights)


@cache
def _survey_weights(spacing: float, margin: float) -> tuple[Floats, Floats, Floats]:
    """For outputs at the rough end, in one inner interval, and at the smooth end."""
    nodes, between = np.arange(_POINTS, dtype=float) * spacing, math.ceil(spacing / _OUTPUT_STEP)
    step, half = spacing / between, _POINTS // 2
    edge = step * np.arange(-round(_TAILS / step), half * between, dtype=float)
    return (
        _fit_weights(nodes, edge, margin - 1.5, nodes[-1] + _REACH),
        _fit_weights(
            nodes, nodes[half - 1] + step * np.arange(between), -_REACH, nodes[-1] + _REACH
        ),
        _fit_weights(nodes, nodes[-1] - np.append(edge, half * spacing)[::-1], -_REACH, nodes[-1]),
    )


def _fit_weights(nodes: Floats, outputs: Floats, lowest: float, highest: float) -> Floats:
    """Least relative error for one component with any s in a range, and so for any sum of them.

    Polynomials would not do: near interpolation the outputs are tiny differences of exponentials.
    """
    s = np.arange(lowest, highest + 0.1, 0.25)[:, None]
    log_term, misfit_term = np.logaddexp(0, nodes - s), 1 / (1 + np.exp(s - nodes))
    at = outputs[:, None, None] - s
    a, b = 1 / (1 + np.exp(at)), 1 / (1 + np.exp(-at))

    def solve(terms: Floats, targets: list[Floats]) -> Floats:
        importance = 1 / (np.maximum(a, 1e-8) * b * np.maximum(b, 1e-5))
        q, r = np.linalg.qr(terms * importance)
        return np.asarray(
            np.linalg.solve(r, q.swapaxes(1, 2) @ (np.concatenate(targets, -1) * importance))
        )

    log_steps = log_term[:, 1:] - log_term[:, :1]
    misfit_steps = misfit_term[:, 1:] - misfit_term[:, :1]
    weights = np.tile(_OF_A_CONSTANT, (len(outputs), _POINTS, 1))
    weights[:, 1:, :3] = solve(log_steps, [np.logaddexp(0, at) - log_term[:, :1], b, b * b])
    if lowest > -_REACH:  # No component lies beyond the rough end, so Q has no constant part.
        weights[..., 3:] = solve(np.hstack([misfit_term[:, :1], misfit_steps]), [b, b * b])
    else:
        weights[:, 1:, 3:] = solve(
            misfit_steps, [b - misfit_term[:, :1], b * b - misfit_term[:, :1]]
        )
    return weights
