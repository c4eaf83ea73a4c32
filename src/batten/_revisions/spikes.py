"""Setting spikes aside.

In the end a row is kept or dropped, so the criterion counts only real witnesses. It is dropped if
it is more likely a spike than noise about the curve that the others predict, unless it belongs to
a feature: the edge of a step, or a narrow peak. Errors are always those of prediction without the
row itself, which interpolation cannot shrink.
"""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from batten._fitting.posterior import Posterior, solve
from batten._fitting.problem import Problem
from batten._fitting.settle import Revision
from batten._inputs.frame import Frame
from batten._types import Flags, Floats

# Fewer rows than this in a row can be a spike.
RUN = 5
# In standard deviations: the first guess, and the least that is ever called a spike.
_GROSS, _LEAST_CUTOFF = 6.0, 2.5
_FEWEST_ROWS, _SOFT_ROUNDS, _MOST_ROUNDS = 2 * RUN, 8, 18
# With this many rows for each degree of freedom, no few of them can lead the curve astray.
_WELL_RESOLVED = 40
# How many runs of a length the other spikes must be expected to form, for one to be a peak.
_TOO_RARE = 0.002
# So many rows that spikes all but never fill half of them.
_STRETCH, _CLEARLY_LOUDER = 30, 3
# For standard normal noise: of its size, and of the step to a row's nearer neighbour.
_NORMAL_MEDIAN, _NORMAL_QUARTILE, _NORMAL_STEP = 0.6745, 0.3186, 0.55


class SetSpikesAside(Revision):
    turns = 2

    def revise(self, posterior: Posterior) -> tuple[Problem, Flags]:
        return _resist(posterior), np.ones(posterior.rows.count, bool)


def configure(
    problem: Problem, settings: dict[str, Any], frame: Frame
) -> tuple[Problem, list[Revision]]:
    return problem.with_noise(trust=np.ones(len(problem.rows.y))), [SetSpikesAside()]


def _resist(posterior: Posterior) -> Problem:
    rows = posterior.problem.with_noise(trust=None).weighted
    weights, ordered = rows.used_weights, rows.in_order()
    trust = np.ones(len(weights))
    with np.errstate(all="ignore"):
        unsettled = {
            s: _Series(rows.y[own], weights[own])
            for s, own in enumerate(ordered)
            if len(own) >= _FEWEST_ROWS
        }
        for done in range(_MOST_ROUNDS):
            for s, series in unsettled.items():
                trust[ordered[s]] = series.trust
            estimate = solve(posterior.problem.with_noise(trust=trust.copy()), posterior.selector)
            errors, spreads = predicted_errors(estimate, weights, trust)
            soft = (estimate.n < _WELL_RESOLVED * estimate.df) & (done < _SOFT_ROUNDS)
            unsettled = {
                s: own
                for s, own in unsettled.items()
                if own.revise(errors[ordered[s]], spreads[ordered[s]], soft[s])
            }
            if not unsettled:
                break
    return estimate.problem


def predicted_errors(
    estimate: Posterior, weights: Floats, trust: Floats | float = 1.0
) -> tuple[Floats, Floats]:
    """Each row's weighted error as predicted without it, and its standard deviation over sigma.

    The fit had these weights times `trust`.
    """
    variance = estimate.curves.deviation(estimate.rows.points, 0) ** 2 * weights
    slack = np.maximum(1 - variance * trust, 1e-5)  # Less would magnify rounding.
    errors = (estimate.rows.y - estimate.fitted) * np.sqrt(weights) / slack
    return errors, np.sqrt(1 + variance / slack)


class _Series:
    """The used rows of one series, by ascending x."""

    def __init__(self, y: Floats, weights: Floats) -> None:
        root = np.sqrt(weights)
        above, below = _narrow_part(y) * root, _narrow_part(-y) * root
        # The edge of a step is level with its neighbour, and with a whole run of rows.
        alone = _to_nearer_neighbour(y) * root
        self.above, self.below = np.maximum(above, alone), np.maximum(below, alone)
        self.in_peak, self.stage = np.zeros(len(y), bool), "guessed"
        # The least noise to assume: half the step to which y was rounded, or rounding error.
        levels = np.unique(y)
        rounded = 2 < len(levels) < len(y) / 2
        step = np.diff(levels).min() if rounded else 1e-10 * abs(levels[len(levels) // 2])
        self.least_noise = (step / 2 + 1e-300) * root.mean()
        # The first guess needs no fit, so that gross spikes never get to steer one.
        bends = np.pad(np.abs(np.diff(y, 2)) * root[1:-1], 1, "edge") / (_NORMAL_QUARTILE * 6**0.5)
        noise = max(np.quantile(bends, 0.25), self.least_noise)
        gross = np.maximum(above, below) > _GROSS * noise * _loudness(alone, noise)
        self.trust = np.where(gross & (gross.mean() < 0.6), 0.0, 1.0)

    def revise(self, errors: Floats, spreads: Floats, soft: bool) -> bool:
        """Update `trust`, and say whether that calls for another fit."""
        doubted, scores, n = self.trust < 0.2, errors / spreads, len(errors)
        noise = max(np.median(np.abs(scores[~doubted])) / _NORMAL_MEDIAN, self.least_noise)
        if not np.isfinite(noise):
            return False
        loudness = _loudness(_to_nearer_neighbour(scores), noise)
        scores, apart = scores / loudness, np.where(errors > 0, self.above, self.below) / loudness
        # The odds that a row is ordinary, if spikes are as common and as large as those so far.
        reach = np.clip(np.median(np.abs(errors[doubted])) / noise, 5, 30) if doubted.any() else 5
        odds = n / (doubted.sum() + 0.3) * reach / spreads
        cutoff = noise * np.sqrt(np.maximum(2 * np.log(odds), _LEAST_CUTOFF**2)) * (1 + 5 / n)
        self._mark_peaks(scores / cutoff, errors, doubted)
        oddness = np.where(self.in_peak, 0, np.minimum(np.abs(scores), apart))
        # Student's weights let a wrong first guess correct itself.
        if soft and self.stage != "hard":
            trust = np.minimum(1, 4 / (2 + (oddness / noise) ** 2))
            if self.stage == "guessed" or np.abs(np.log(trust / self.trust)).max() > 0.2:
                self.trust, self.stage = trust, "soft"
                return True
        excess = oddness / cutoff
        # Rows on the borderline would flip for ever, and barely matter.
        if self.stage == "soft" or (np.abs(excess[(excess > 1) != doubted] - 1) > 0.15).any():
            self.trust, self.stage = np.where(excess > 1, 0.0, 1.0), "hard"
            return True
        return False

    def _mark_peaks(self, scores: Floats, errors: Floats, doubted: Flags) -> None:
        """Runs that rise and fall like a hill, and are too long for spikes to form by chance."""
        signs = np.sign(scores) * (np.abs(scores) > 0.5)
        edges = np.flatnonzero(np.diff(signs, prepend=0, append=0))
        spikes, n = np.count_nonzero(doubted), len(scores)
        for i in np.flatnonzero((np.diff(edges) >= 3) & (signs[edges[:-1]] != 0)):
            run = slice(edges[i], edges[i + 1])
            heights = np.abs(errors[run])
            length = np.count_nonzero(doubted[run] & (heights > 0.25 * heights.max()))
            by_chance = n * ((spikes - doubted[run].sum()) / n) ** length
            if length >= 3 and by_chance < _TOO_RARE and _is_a_hill(heights):
                self.in_peak[run] = True


def _is_a_hill(heights: Floats) -> bool:
    """One rise and one fall, with low ends and a shoulder beside the top."""
    top, heights = heights.argmax(), heights / heights.max()
    if max(heights[0], heights[-1]) >= 0.7:
        return False
    climbs = np.diff(heights) * np.where(np.arange(len(heights) - 1) < top, 1, -1)
    return bool(heights[[top - 1, top + 1]].max() > 0.35 and climbs.min() > -0.1)


def _to_nearer_neighbour(values: Floats) -> Floats:
    steps = np.abs(np.diff(values, prepend=np.inf, append=np.inf))
    return np.minimum(steps[:-1], steps[1:])


def _loudness(steps: Floats, noise: float) -> Floats:
    """The noise of the loudest stretch that holds each row, over `noise`: 1 unless clearly more.

    Without this, a flat baseline would make spikes of all the rows that are not on it.
    """
    length, hop = min(_STRETCH, len(steps)), _STRETCH // 3
    starts = np.clip(np.arange(-2 * hop, len(steps), hop), 0, len(steps) - length)
    medians = np.sort(sliding_window_view(steps, length)[starts])[:, (length - 1) // 2]
    loudest = sliding_window_view(medians, 3).max(1).repeat(hop)[: len(steps)]
    ratio = loudest / (_NORMAL_STEP * noise)
    return np.asarray(np.maximum(ratio * np.minimum(ratio / _CLEARLY_LOUDER, 1) ** 2, 1))


def _narrow_part(values: Floats) -> Floats:
    """How far each value rises above the highest level that a run of rows through it keeps."""
    shifts = range(RUN)
    floors = np.pad(
        np.minimum.reduce([values[i : len(values) - RUN + 1 + i] for i in shifts]),
        RUN - 1,
        constant_values=-np.inf,
    )
    return np.asarray(values - np.maximum.reduce([floors[i : len(values) + i] for i in shifts]))
