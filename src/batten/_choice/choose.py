"""Which models are tried on each series, and in what order."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any, cast

import numpy as np

from batten._choice import hints
from batten._choice.contest import Contest, Entry, Model, together
from batten._choice.periods import calendar_of, is_new
from batten._choice.tolls import for_worse_prediction, large_counts
from batten._fitting.curve_priors import curve_prior
from batten._fitting.posterior import Posterior
from batten._revisions.codes import faulty_counts, missing_codes

# The fewest rows from which each option can be learnt.
_FEWEST = {
    "order": 10,
    "adaptive": 10,
    "noise": 20,
    "varying_noise": 30,
    "outliers": 10,
    "season": 12,
}
# If a profile earns this many nats, the curve has sharp features, which suit the lower order.
SHARP = 12.0
# Correlation changes nothing else about a model below this many standard errors, or this size.
_CLEAR, _SLIGHT = 2.2, 0.1
# Noise this slow can take a whole curve, and leave no hint of the detail that it had.
_SLOW = 0.85
# Nats beyond which correlated noise cannot account for what a model has earned.
_FIRM, _FIRM_PER_ROW = 25.0, 0.02
# Rows below which every model with correlated noise is tried, and above which only one order is.
_SHORT, _LONG = 150, 20_000
# The share of the leader's error in predicting each row, below which correlation is plainly better.
_PREDICTS_BETTER = 0.97
_MOST_SEASONS = 3
# The df from which a season's drift may be following the noise.
_DRIFTING, _DRIFTING_PER_ROW = 12.0, 0.02
STEPS = 6
COUNTS = "poisson", "negative-binomial", "binomial"

type Entries = Sequence[Entry | None]


def starts_of(contest: Contest, first: Model, free: Collection[str]) -> list[Model]:
    """A code for a missing value is no reading, however well some model could explain it."""
    rows = contest.problem.rows
    if "outliers" not in free:
        return [first] * rows.count
    sized = any(contest.settings[name] is not None for name in ("exposure", "trials"))
    coded = faulty_counts(rows, sized) if first.family in COUNTS else missing_codes(rows)
    return [first._replace(outliers=True) if own else first for own in rows.total(coded).tolist()]


class Chooser:
    """`free` names the options that are left to it. The rest are as in the first model."""

    def __init__(self, contest: Contest, first: Model, free: Collection[str]) -> None:
        self.contest, self.first, self.free = contest, first, free
        rows = contest.problem.rows
        self.n = rows.total(rows.used).tolist()
        self._known: dict[object, dict[tuple[int, Model], Any]] = {}  # what each hint has said
        self._first_periods: list[Any] = [None] * rows.count
        self.higher = max(first.order, 3) if "order" in free else first.order
        self.starts = starts_of(contest, first, free)

    def run(self, advance: Callable[[int], object]) -> Entries:
        self.contest.enter(self.starts)
        for step in (
            self._order,
            self._spikes,
            self._seasons,
            self._loudness,
            self._detail,
            self._correlation,
        ):
            step()
            advance(1)
        self._season_under_noise()
        self._steps()
        self._without_idle_seasons()
        self._without_idle_outliers()
        return self.contest.leaders()

    def _open(self, name: str, entries: Entries) -> Entries:
        """Those of the entries that may try a change of this option."""
        if name not in self.free:
            return [None] * len(entries)
        pairs = zip(entries, self.n, strict=True)
        return [
            own if own and n >= _FEWEST[name] and own.nats > -np.inf else None for own, n in pairs
        ]

    def _hinted(self, hint: Callable[[Posterior], Any], entries: Entries) -> list[Any]:
        """What it says of each entry's spline, or None where there is no entry."""
        known = self._known.setdefault(hint, {})
        fresh = [
            own if own and (s, own.model) not in known else None for s, own in enumerate(entries)
        ]
        for series, alone in together([own and own.spline for own in fresh]):
            for s, answer in zip(series.tolist(), hint(alone), strict=True):
                known[s, cast("Entry", fresh[s]).model] = answer
        return [own and known[s, own.model] for s, own in enumerate(entries)]

    def _where(self, hint: Callable[[Posterior], Any], entries: Entries) -> Entries:
        return _only(entries, self._hinted(hint, entries))

    def _try(self, entries: Entries, **change: Any) -> Entries:
        if not (models := {own.model for own in entries if own}):
            return entries
        changed = {model: model._replace(**change) for model in models}
        return self.contest.enter([own and changed[own.model] for own in entries])

    def _order(self) -> None:
        self._try(self._open("order", self.contest.leaders()), order=self.higher)

    def _spikes(self) -> None:
        self._try(
            self._where(hints.spikes, self._open("outliers", self.contest.leaders())), outliers=True
        )

    def _seasons(self) -> None:
        likely = calendar_of(self.contest.frame.axis)
        pending = self._open("season", self.contest.leaders())
        for known in range(_MOST_SEASONS):
            periods = self._hinted(lambda own: hints.periods(own, likely), pending)
            periods = [
                own and period and is_new(period, own.model.season, _span(own)) and period
                for own, period in zip(pending, periods, strict=True)
            ]
            if not any(periods):
                break
            self._first_periods = self._first_periods if known else periods
            self.contest.enter(
                [
                    own.model._replace(season=tuple(sorted({*own.model.season, period})))
                    if own and period
                    else None
                    for own, period in zip(pending, periods, strict=True)
                ]
            )
            pending = [
                own if own and len(own.model.season) > known else None
                for own in self.contest.leaders()
            ]
            if not known:  # What stood out may have been the season's own peak, or hidden by it.
                seasonal = self._open("outliers", pending)
                self._try(
                    _only(seasonal, [not own.outliers for own in self.starts]), outliers=False
                )
                self._try(self._where(hints.spikes, seasonal), outliers=True)

    def _loudness(self) -> None:
        entries = self._open("varying_noise", self.contest.leaders())
        self._try(self._where(hints.uneven_noise, entries), varying_noise=True)

    def _detail(self) -> None:
        """Local detail is first the rival of each departure so far, and then may join them."""
        first, contest = self.first, self.contest
        contest.first_look(self._plainly_correlated())
        plain = contest.leaders(
            varying_noise=first.varying_noise, season=first.season, outliers=first.outliers
        )
        sharp = self._adapt(plain)
        # Without detail, the rows of a real peak may have been set aside.
        spiky = contest.leaders(outliers=True) if "outliers" in self.free else [None] * len(plain)
        self._try(_only(sharp, spiky), outliers=True)
        self._adapt(contest.leaders(varying_noise=first.varying_noise, adaptive=False))
        # Uneven noise must have beaten detail on its own: with both, it takes the finest detail.
        self._adapt(contest.leaders())

    def _plainly_correlated(self) -> Entries:
        """The leaders whose roughness is just correlated noise, so that they need no profile.

        With independent noise, one would follow it at great cost, and then lose.
        """
        leaders = self._open("noise", self.contest.leaders())
        simple = [
            own
            and n >= _SHORT
            and own.model == self.first._replace(order=own.model.order)
            and not own.model.family
            for own, n in zip(leaders, self.n, strict=True)
        ]
        leaders = self._where(
            hints.correlation, self._where(hints.evenly_rough, _only(leaders, simple))
        )
        if not any(leaders):
            return leaders
        fits = self.contest.tried(
            [own and own.model._replace(noise="ar1", order=self.higher) for own in leaders]
        )
        errors = self._hinted(hints.prediction_error, leaders)
        better = [
            own and error < _PREDICTS_BETTER * theirs and _SLIGHT < own.phi < _SLOW
            for own, error, theirs in zip(
                fits, self._hinted(hints.prediction_error, fits), errors, strict=True
            )
        ]
        return _only(leaders, better)

    def _adapt(self, entries: Entries) -> Entries:
        entries = self._open("adaptive", self.contest.first_look(entries))
        entries = self._where(hints.detail, entries)
        lower = self._try(entries, adaptive=True, order=self.first.order)
        mild = [
            one and other and _has_profile(other) and other.nats < one.nats + SHARP
            for one, other in zip(entries, lower, strict=True)
        ]
        self._try(_only(entries, mild), adaptive=True, order=self.higher)
        return lower

    def _correlation(self) -> None:
        """It is tried with the best model so far, and as the rival of its season and its detail."""
        first, contest = self.first, self.contest
        leaders = self._open("noise", contest.leaders())
        if first.family is not None:
            leaders = self._where(large_counts, leaders)
        seasonal = [own and own.model.season != first.season for own in leaders]
        short = [n < _SHORT for n in self.n]
        # A season's drift can follow the noise and leave no hint of it, as can a short trend.
        hinted = self._hinted(hints.correlation, leaders)
        drifting = [
            own and own.drift_df > _DRIFTING + _DRIFTING_PER_ROW * n
            for own, n in zip(leaders, self.n, strict=True)
        ]
        best = _only(leaders, _either(hinted, _only(seasonal, _either(short, drifting))))
        rivals = self._where(
            hints.correlation, _only(contest.leaders(season=first.season), seasonal)
        )
        unsure = _only(leaders, _either(best, rivals))
        if not any(unsure):
            return
        correlated = partial(
            self._try_correlated, unsure, self._hinted(hints.prediction_error, unsure), set()
        )
        even = {"adaptive": first.adaptive, "varying_noise": first.varying_noise}
        plain = _only(contest.leaders(season=first.season, **even), unsure)
        # Detail that has earned little may be the noise itself, and is costly to fit with it.
        firm = [
            one and other and one.nats > other.nats + _FIRM + _FIRM_PER_ROW * n
            for one, other, n in zip(unsure, plain, self.n, strict=True)
        ]
        joined = correlated(_only(best, _either(firm, short, seasonal)))
        # Detail of which correlated noise leaves nothing was that noise, however much it earned.
        flat = [own and own.model.adaptive and not _has_profile(own) for own in joined]
        correlated(_only(best, seasonal), **even)
        doubtful = _either([not own for own in firm], flat, seasonal, short)
        higher = correlated(_only(plain, doubtful), order=self.higher)
        clear = [
            own and own.phi > max(_CLEAR / n**0.5, _SLIGHT)
            for own, n in zip(higher, self.n, strict=True)
        ]
        plain, higher = _only(plain, clear), _only(higher, clear)
        # Correlated noise may in turn have taken detail, which suits the lower order or a profile.
        slow = [own and own.phi > _SLOW for own in higher]
        detailed = _only(plain, _either(slow, short, self._hinted(hints.hidden_detail, higher)))
        # Or it has lost to the plain spline only by its order, for which a long gap is dear.
        beaten = [own is leader for own, leader in zip(plain, contest.leaders(), strict=True)]
        lower = _only(plain, _either(detailed, beaten))
        correlated(_only(lower, [n < _LONG for n in self.n]), order=first.order)
        correlated(self._open("adaptive", detailed), order=first.order, adaptive=True)

    def _try_correlated(
        self,
        leaders: Entries,
        errors: list[float],
        charged: set[tuple[int, Model]],
        entries: Entries,
        **change: Any,
    ) -> Entries:
        """Each is charged once, by how it predicts beside the leader with independent noise."""
        tried = self._try(entries, noise="ar1", **change)
        new = _only(tried, [own and (s, own.model) not in charged for s, own in enumerate(tried)])
        for s, error in enumerate(self._hinted(hints.prediction_error, new)):
            if (own := new[s]) and (rival := leaders[s]):
                charged.add((s, own.model))
                ratio = error / (errors[s] + 1e-300)
                self.contest.charge(s, own, for_worse_prediction(ratio, self.n[s], own, rival))
        return tried

    def _season_under_noise(self) -> None:
        """A season that lost to a rough curve may win once that has been taken for noise."""
        leaders = self._open("season", self.contest.leaders())
        self.contest.enter(
            [
                own.model._replace(season=(period,))
                if own and period and own.model.noise == "ar1" and not own.model.season
                else None
                for own, period in zip(leaders, self._first_periods, strict=True)
            ]
        )

    def _steps(self) -> None:
        """A step that was smoothed over leaves no hint of detail, and looks like correlation."""
        if self.first.order != 2:
            return
        leaders = self._open("adaptive", self.contest.leaders())
        untried = [
            own and not self.contest.has_tried(s, own.model._replace(adaptive=True, order=2))
            for s, own in enumerate(leaders)
        ]
        missed = self._where(hints.missed_step, _only(leaders, untried))
        self._try(missed, adaptive=True, order=2)
        self._try(self._open("noise", missed), adaptive=True, order=2, noise="independent")

    def _without_idle_seasons(self) -> None:
        """A second one may have stood in for the noise or the detail that was found after it."""
        leaders = self._open("season", self.contest.leaders())
        for dropped in range(_MOST_SEASONS):
            self.contest.enter([own and _without_season(own.model, dropped) for own in leaders])

    def _without_idle_outliers(self) -> None:
        def idle(own: Posterior) -> Any:
            return own.rows.total(own.problem.set_aside) == 0

        leaders = self._open("outliers", self.contest.leaders())
        self._try(
            self._where(idle, [own if own and own.model.outliers else None for own in leaders]),
            outliers=False,
        )


def _only(entries: Sequence[Any], wanted: Sequence[Any]) -> list[Any]:
    return [own if yes else None for own, yes in zip(entries, wanted, strict=True)]


def _without_season(model: Model, dropped: int) -> Model | None:
    if len(model.season) <= max(dropped, 1):
        return None
    return model._replace(season=model.season[:dropped] + model.season[dropped + 1 :])


def _has_profile(entry: Entry) -> bool:
    found = curve_prior(entry.posterior.problem).has_profile
    return bool(np.broadcast_to(found, entry.posterior.rows.count)[entry.place])


def _either(*reasons: Sequence[Any]) -> list[bool]:
    return [any(own) for own in zip(*reasons, strict=True)]


def _span(entry: Entry) -> float:
    return float(entry.posterior.problem.independent_knots.extents["span"][entry.place])
