"""Whole numbers that are not negative may be counts. They then get a contest of their own."""

import math
from collections.abc import Callable, Collection, Sequence

import numpy as np

from batten._choice.choose import Chooser, Entries
from batten._choice.contest import Contest, Entry, Model
from batten._fitting.posterior import Posterior
from batten._inputs.rows import Rows
from batten._revisions.codes import missing_codes
from batten._smoothers.grouped import group_by
from batten._types import Flags, Floats

# Counts are below this, and there are at least this many of them.
_GREATEST, _FEWEST = 1e12, 10
# With less noise than this, whole numbers follow a rule.
_EXACT = 0.01
# Two counts are alike if their squared difference is below this share of its expectation. By
# chance, about three pairs in four are not; and at least this share must not be.
_ALIKE, _SCATTERED = 0.05, 0.55
# Nats by which the plain model of counts may trail the plain spline, and still be followed up.
_HOPELESS = 5.0
# Nats that it must earn in the end, unless the other curve's band goes below 0, or its noise is
# within this factor of chance.
_TOLL, _CHANCE = 3.0, 1.15
# Nats in favour of detail that leaves no overdispersion, since to erase it is the worse mistake.
_FOR_FEATURES = 8.0
# In standard deviations, overdispersion included: a count that may be a spike.
_SPIKE = 6.0


def run_contest(
    contest: Contest, first: Model, free: Collection[str], advance: Callable[[int], object]
) -> Entries:
    """Each series' best entry, of any family that it may have."""
    if "family" in free and contest.settings["exposure"] is not None:
        starts = _best_families(contest, first, "outliers" in free)
        return _followed_up(contest, starts, free)
    leaders = Chooser(contest, first, free).run(advance)
    return _with_counts(contest, first, free, leaders) if "family" in free else leaders


def _with_counts(
    contest: Contest, first: Model, free: Collection[str], leaders: Entries
) -> Entries:
    """Each series' leader, or its best model of counts if that is likelier."""
    series = np.flatnonzero(_may_be_counts(contest))
    noisy = [
        own and own.posterior.sigma[own.place] > _EXACT
        for own in (leaders[s] for s in series.tolist())
    ]
    series = series[np.array(noisy, bool)]
    if not len(series):
        return leaders
    trial = contest.part(series)
    starts: list[Model | None] = [None] * len(leaders)
    found = _best_families(trial, first, "outliers" in free)
    for s, start, entries in zip(series.tolist(), found, trial.entries, strict=True):
        plain = contest.entries[s].get(start._replace(family=first.family))
        if plain is None or entries[start].nats > _as_chances(plain) - _HOPELESS:
            starts[s] = start
    return [
        own if own and rival and own.nats > _as_chances(rival) + _toll(own, rival) else rival
        for own, rival in zip(_followed_up(contest, starts, free), leaders, strict=True)
    ]


def _best_families(contest: Contest, first: Model, sets_codes_aside: bool) -> list[Model]:
    """For each series, the plain model of counts that suits it best."""
    rows = contest.problem.rows
    coded = missing_codes(rows) & sets_codes_aside
    starts = [first._replace(outliers=True) if own else first for own in rows.total(coded).tolist()]
    binary = rows.total(rows.used & ~coded & (rows.y > 1)) == 0
    binary &= contest.settings["exposure"] is None
    pairs = list(zip(starts, binary.tolist(), strict=True))
    for family in "poisson", "negative-binomial":
        contest.enter([own._replace(family="binomial" if yes else family) for own, yes in pairs])
    return [own.model for own in contest.leaders() if own]


def _followed_up(
    contest: Contest, starts: Sequence[Model | None], free: Collection[str]
) -> Entries:
    """A family sets how the noise varies, and makes most large counts no spikes."""
    leaders: list[Entry | None] = [None] * len(starts)
    for series in group_by(starts):
        first, own = starts[series[0]], contest.part(series)
        assert first is not None
        found = Chooser(own, first, set(free) - {"varying_noise", "outliers"}).run(int)
        if first.family == "negative-binomial":  # Its excess may have been a season, or detail.
            own.enter([entry and entry.model._replace(family="poisson") for entry in found])
        if first.family != "binomial":
            for s, entry in enumerate(own.enter([_as_features(first, one, free) for one in found])):
                if entry and entry is not found[s] and not _is_overdispersed(entry):
                    own.charge(s, entry, -_FOR_FEATURES)
            own.enter([_as_spikes(entry, free) for entry in found])
        for s, entry in zip(series.tolist(), own.leaders(), strict=True):
            leaders[s] = entry
    return leaders


def _is_overdispersed(entry: Entry) -> bool:
    return bool(entry.model.family != "poisson" or entry.posterior.sigma[entry.place] > _CHANCE)


def _as_features(first: Model, entry: Entry | None, free: Collection[str]) -> Model | None:
    """Overdispersion can swallow a short outbreak, and leave no hint of it."""
    if not (entry and "adaptive" in free and _is_overdispersed(entry)):
        return None
    return entry.model._replace(
        family="poisson", adaptive=True, order=first.order, noise=first.noise
    )


def _as_spikes(entry: Entry | None, free: Collection[str]) -> Model | None:
    if not (entry and "outliers" in free and _is_overdispersed(entry)):
        return None
    posterior, own = _one(entry)
    scores = (
        posterior.problem.working.y - posterior.fitted,
        np.sqrt(posterior.problem.weighted.used_weights),
    )
    residuals = scores[0][own] * scores[1][own] / posterior.sigma[entry.place]
    return (
        entry.model._replace(family="poisson", outliers=True)
        if np.nanmax(residuals) > _SPIKE
        else None
    )


def _may_be_counts(contest: Contest) -> Flags:
    rows = contest.problem.rows
    y = rows.y
    other = (y != np.rint(y)) & rows.used
    if (rows.total(other) > 0).all():
        return np.zeros(rows.count, bool)
    other |= ((y < 0) | (y > _GREATEST)) & rows.used & ~missing_codes(rows)
    whole = (rows.total(other) == 0) & (rows.total(rows.used) >= _FEWEST)
    return np.asarray(whole & (_is_scattered(rows) | (rows.total(rows.used & (y > 1)) == 0)))


@np.errstate(all="ignore")
def _is_scattered(rows: Rows) -> Flags:
    """Chance seldom leaves neighbouring counts alike, as a sensor's whole readings often are."""
    positions, counts = rows.sorted_positions()
    y, owner = rows.y[positions], np.arange(rows.count).repeat(counts)
    totals = (y[1:] + y[:-1]) * (owner[1:] == owner[:-1])
    pairs, apart = (
        np.bincount(owner[1:], own, rows.count)
        for own in (totals > 0, (totals > 0) & (np.diff(y) ** 2 > _ALIKE * totals))
    )
    return np.asarray(apart > _SCATTERED * pairs)


def _one(entry: Entry) -> tuple[Posterior, slice]:
    return entry.posterior, entry.posterior.rows.points.own(entry.place)[1]


def _deviations(entry: Entry) -> Floats:
    """Of the noise of each row that takes part."""
    posterior, own = _one(entry)
    rows = posterior.problem.weighted
    weights = np.ones(own.stop - own.start) if rows.weights is None else rows.weights[own]
    return np.asarray(
        posterior.sigma[entry.place] / np.sqrt(weights[(weights > 0) & ~np.isnan(rows.y[own])])
    )


@np.errstate(all="ignore")
def _as_chances(entry: Entry) -> float:
    """Its evidence, with no whole number taken as more than certain."""
    excess = -np.log(math.sqrt(math.tau) * _deviations(entry))
    return float(entry.nats - np.nansum(np.maximum(excess, 0)))


def _toll(counts: Entry, entry: Entry) -> float:
    if not _is_overdispersed(counts):
        return 0.0
    posterior, own = _one(entry)
    error = posterior.sigma[entry.place] * math.sqrt(
        posterior.df[entry.place] / max(posterior.n[entry.place], 1)
    )
    return 0.0 if np.nanmin(posterior.fitted[own], initial=np.inf) < 2 * error else _TOLL
