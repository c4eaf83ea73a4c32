"""The search for the correlation of noise, for many series in step.

It moves in two coordinates that the data settle almost separately. The memory is -log(1 - phi),
for the correlation phi of neighbours. The reach is the log of how much longer correlation lasts
than under plain AR(1) with that phi, which takes an independent part.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from batten._kernels.minima import SCORE
from batten._types import Flags, Floats, Integers

# A Minimum, as an array. Its score is REML's.
Scores = Floats
# From the decay and the nugget; near an earlier result, or else anywhere.
Scorer = Callable[[Floats, Floats, Scores | None], Scores]

# A rough curve with little correlation and a smooth one with much can both be minima, hence a grid
# first: of memories, and of memories with this share of the greatest reach.
_MEMORIES = (0.0, 0.7, 1.6, 3.5)
_WITH_REACH = ((0.5, 0.5), (2.5, 0.5))
# Nats of evidence that an independent part must earn. Few, as a missed one makes bands too narrow.
_FOR_A_NUGGET = 0.5
# In either coordinate: how well it is found, and how near neighbours must be to trust a parabola.
_TOLERANCE, _NEAR, _MOST_STEPS = 5e-3, 0.15, 10


class _Point(NamedTuple):
    memory: Floats
    reach: Floats
    scores: Scores


def likeliest_correlation(
    score: Scorer, longest: Floats, freedom: Integers
) -> tuple[Floats, Floats]:
    """The decay in one gap, which lasts at most `longest` gaps, and the nugget."""
    search = _Search(score, longest)
    zeros, everyone = np.zeros(len(longest)), np.ones(len(longest), bool)
    grid = [search.at(zeros + memory, zeros, None) for memory in _MEMORIES]
    plain = search.along("memory", grid, everyone)
    near = search.at(np.maximum(plain.memory, 0.2), zeros + 0.5, plain.scores)
    starts = [
        search.at(zeros + m, share * search.most_reach(zeros + m), None) for m, share in _WITH_REACH
    ]
    mixed = _best([near, *starts])
    hopeful = mixed.scores[SCORE] < plain.scores[SCORE]
    for name in ("reach", "memory") * 2 if hopeful.any() else ():
        moved = mixed._replace(**{name: getattr(mixed, name) * 0.6})
        mixed = search.along(name, [mixed, search.at(*moved)], hopeful)
    with np.errstate(all="ignore"):
        gain = freedom / 2 * np.log(plain.scores[SCORE] / mixed.scores[SCORE])
    best = _choose(hopeful & (gain > _FOR_A_NUGGET), mixed, plain)
    return search.parameters(best.memory, best.reach)


class Coordinates:
    """For noise whose memory lasts at most `longest` gaps."""

    def __init__(self, longest: Floats) -> None:
        self.longest = longest
        self.most_memory = np.minimum(-np.log(-np.expm1(-1 / longest)), 20.0)

    def most_reach(self, memory: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.clip(np.log(-np.log(-np.expm1(-memory)) * self.longest), 0, 30)

    def parameters(self, memory: Floats, reach: Floats) -> tuple[Floats, Floats]:
        phi = -np.expm1(-memory)
        decay = phi ** np.exp(-reach)
        return decay, np.where(phi > 0, 1 - phi / np.where(phi > 0, decay, 1), 0.0)


class _Search(Coordinates):
    def __init__(self, score: Scorer, longest: Floats) -> None:
        super().__init__(longest)
        self.score = score

    def at(self, memory: Floats, reach: Floats, near: Scores | None) -> _Point:
        memory = np.minimum(memory, self.most_memory)
        reach = np.minimum(reach, self.most_reach(memory))
        scores = self.score(*self.parameters(memory, reach), near)
        scores[SCORE] = np.nan_to_num(scores[SCORE], nan=np.inf, posinf=np.inf)
        return _Point(memory, reach, scores)

    def along(self, name: str, points: list[_Point], searching: Flags) -> _Point:
        """The best point on a line through these, on which one coordinate varies."""
        for _ in range(_MOST_STEPS):
            best = _best(points)
            most = self.most_memory if name == "memory" else self.most_reach(best.memory)
            places = np.array([getattr(point, name) for point in points])
            scores = np.array([point.scores[SCORE] for point in points])
            proposal = np.clip(_propose(places, scores), 0, most)
            searching = searching & (np.abs(proposal - places).min(0) > _TOLERANCE * (1 + proposal))
            if not searching.any():
                break
            points.append(_choose(searching, self.at(*best._replace(**{name: proposal})), best))
        return _best(points)


def _choose(first: Flags, one: _Point, other: _Point) -> _Point:
    return _Point(*(np.where(first, a, b) for a, b in zip(one, other, strict=True)))


def _best(points: list[_Point]) -> _Point:
    best = points[0]
    for point in points[1:]:
        best = _choose(point.scores[SCORE] < best.scores[SCORE], point, best)
    return best


def _propose(places: Floats, scores: Floats) -> Floats:
    """The vertex through each column's best point and its neighbours, or a step past an end."""
    series, best = np.arange(places.shape[1]), scores.argmin(0)
    at = places[best, series]
    below = np.where(places < at, places, -np.inf).argmax(0)
    above = np.where(places > at, places, np.inf).argmin(0)
    left, right = at - places[below, series], places[above, series] - at
    with np.errstate(all="ignore"):
        rise_left, rise_right = (
            np.log(scores[side, series] / scores[best, series]) for side in (below, above)
        )
        shift = (
            (rise_left * right**2 - rise_right * left**2)
            / (rise_left * right + rise_right * left)
            / 2
        )
    # A far neighbour makes a poor parabola, which could stall next to the best point.
    wide = np.maximum(left, right)
    probe = np.where(right > left, wide, -wide) / 8
    stalled = (wide > np.minimum(_NEAR, at / 2)) & (np.abs(shift) < np.abs(probe) / 2)
    shift = np.where(stalled, probe, np.nan_to_num(shift))
    shift = np.where(right <= 0, np.maximum(left, 0.5), shift)
    return np.asarray(at + np.where(left <= 0, np.where(at == 0, right / 8, -at / 2), shift))
