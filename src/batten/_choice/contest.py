"""The models that have been tried on each series, and how they stand."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from batten._fitting.curve_priors import SplinePrior, curve_prior
from batten._fitting.evidence import evidence
from batten._fitting.posterior import Posterior
from batten._fitting.problem import Problem
from batten._fitting.run import Request, default_criterion, fit_block
from batten._fitting.selectors import ByCriterion, Selector
from batten._inputs.frame import Frame
from batten._parts import take
from batten._revisions.asked import configured
from batten._smoothers.grouped import group_by
from batten._types import Floats, Integers

_NATS = attrgetter("nats")


class Model(NamedTuple):
    """The options of `spline` that `smooth` can choose."""

    order: int = 2
    adaptive: bool = False
    noise: str = "independent"
    varying_noise: bool = False
    outliers: bool = False
    season: tuple[float, ...] = ()
    family: str | None = None


class Entry(NamedTuple):
    nats: float  # its evidence, less its tolls
    model: Model
    posterior: Posterior
    place: int  # of the series in that

    @property
    def spline(self) -> Entry:
        """With any terms taken from y. That is worked out once, for all the series of its fit."""
        spline = self.posterior.spline
        return self if spline is self.posterior else self._replace(posterior=spline)

    @property
    def phi(self) -> float:
        correlation = self.posterior.problem.noise.correlation
        return 0.0 if correlation is None else float(correlation.facts()["phi"][self.place])

    @property
    def df(self) -> float:
        return float(self.posterior.df[self.place])

    @property
    def n(self) -> int:
        return int(self.posterior.n[self.place])

    @property
    def sigma(self) -> float:
        return float(self.posterior.sigma[self.place])

    @property
    def drift_df(self) -> float:
        """Of any seasons."""
        fit = self.posterior.fits[self.place]
        return 0.0 if fit is None else float(fit.drift_df.sum())


class Contest:
    """`tolls` says how many nats each series of a fit must earn for its model."""

    def __init__(
        self,
        problem: Problem,
        settings: dict[str, Any],
        frame: Frame,
        tolls: Callable[[Model, Posterior], Floats | float],
    ) -> None:
        self.problem, self.settings, self.frame, self.tolls = problem, settings, frame, tolls
        self.entries: list[dict[Model, Entry]] = [{} for _ in range(problem.rows.count)]
        self._tried: list[dict[Model, Entry]] = [{} for _ in self.entries]
        self._seen: set[int] = set()

    def part(self, series: Integers | slice) -> Contest:
        """A new one, for some of the series."""
        (rows, picked), settings = self.problem.rows.take(series), self.settings.copy()
        frame = self.frame if rows.shares_x else replace(self.frame, x=self.frame.x[picked])
        for name in "covariates", "subject", "exposure", "trials":
            settings[name] = None if settings[name] is None else settings[name][picked]
        return Contest(replace(self.problem, rows=rows), settings, frame, self.tolls)

    def rerun(self, series: Integers) -> Contest:
        """A new one for some of the series, which repeats none of the fits made so far."""
        part = self.part(series)
        part._tried = [self._tried[s] for s in series.tolist()]
        return part

    def having(self, settings: dict[str, Any]) -> Contest:
        """A new one, with these other settings."""
        return Contest(self.problem, self.settings | settings, self.frame, self.tolls)

    def fit(
        self,
        model: Model,
        series: Integers,
        selector: Selector | None = None,
        seasons: Sequence[tuple[float, ...]] = (),
    ) -> Posterior:
        """Exactly as `spline` would. `seasons` gives each series periods of its own."""
        own = self if len(series) == len(self.entries) else self.part(series)
        settings = own.settings | model._asdict() | {"season": list(model.season) or None}
        prior = SplinePrior(model.order, curve_prior(self.problem).period)
        problem, revisions = configured(Problem(own.problem.rows, prior), settings, own.frame)
        if len(set(seasons)) > 1:
            problem = problem.with_seasons(own_periods=np.array(seasons))
        selector = selector and take(selector, self.problem.rows, series)
        if selector is None or (isinstance(selector, ByCriterion) and selector.is_default):
            selector = ByCriterion(
                default_criterion(problem), bool(selector and selector.pools), True
            )
        return fit_block(Request(problem, selector, revisions))

    def enter(self, models: Sequence[Model | None]) -> list[Entry | None]:
        """One for each series, or None."""
        pairs = zip(self.tried(models), self.entries, strict=True)
        return [own and known.setdefault(own.model, own) for own, known in pairs]

    def tried(self, models: Sequence[Model | None]) -> list[Entry | None]:
        """The same, but they do not yet compete. No model is fitted to a series twice."""
        # Models that differ only in their periods are fitted together.
        kinds = (
            None if own is None or own in known else own._replace(season=(0,) * len(own.season))
            for own, known in zip(models, self._tried, strict=True)
        )
        for series in group_by(kinds):
            alike = [own for s in series.tolist() if (own := models[s])]
            posterior = self.fit(alike[0], series, seasons=[own.season for own in alike])
            nats = (evidence(posterior) - self.tolls(alike[0], posterior)).tolist()
            for place, (s, model) in enumerate(zip(series.tolist(), alike, strict=True)):
                self._tried[s][model] = Entry(nats[place], model, posterior, place)
        return [own and known[own] for own, known in zip(models, self._tried, strict=True)]

    def has_tried(self, s: int, model: Model) -> bool:
        return model in self._tried[s]

    def charge(self, s: int, entry: Entry, nats: float) -> None:
        self.entries[s][entry.model] = entry._replace(nats=entry.nats - nats)

    def first_look(self, entries: Sequence[Entry | None]) -> list[Entry | None]:
        """Those that are not adaptive, and have not been passed here before."""
        fresh = [
            own if own and not own.model.adaptive and id(own) not in self._seen else None
            for own in entries
        ]
        self._seen.update(map(id, fresh))
        return fresh

    def leaders(self, **among: Any) -> list[Entry | None]:
        """Each series' best entry, of those with these options. The first wins a tie."""
        if not among:
            return [max(known.values(), key=_NATS, default=None) for known in self.entries]
        options, wanted = attrgetter(*among), attrgetter(*among)(Model(**among))
        return [
            max(
                (own for own in known.values() if options(own.model) == wanted),
                key=_NATS,
                default=None,
            )
            for known in self.entries
        ]


def together(entries: Sequence[Entry | None]) -> Iterator[tuple[Integers, Posterior]]:
    """The series whose entries come from one fit, and that fit of just those."""
    for series in group_by(own and id(own.posterior) for own in entries):
        own = [entry for s in series.tolist() if (entry := entries[s]) is not None]
        yield series, own[0].posterior.part(np.array([entry.place for entry in own]))
