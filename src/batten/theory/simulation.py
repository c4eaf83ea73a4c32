"""Criteria compared on simulated data, through the same search as a real fit."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from batten._errors import InputError
from batten._fitting import problem as fitting
from batten._fitting.run import Request, fit_all
from batten._inputs.layout import SINGLE
from batten._inputs.numbers import positive, whole_number
from batten._models.settings import read_selector
from batten._progress import progress
from batten._types import Floats
from batten.theory.problem import Problem

MAX_VALUES = 10**8
_VALUES_AT_ONCE = 2**18
_USUAL = ("gcv", "robust-gcv", "modified-gcv", "reml", "auto")


@dataclass(frozen=True, eq=False)
class Outcome:
    """One criterion's choice in each replicate.

    An inefficiency is an error over the least for any lam.
    """

    lam: Floats
    df: Floats
    prediction_inefficiency: Floats
    sobolev_inefficiency: Floats  #: NaN where Sobolev error is not defined


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Mapping[str, Outcome]):
    """The outcomes by name. `y` has a row for each replicate."""

    y: Floats
    outcomes: dict[str, Outcome]

    def __getitem__(self, name: str) -> Outcome:
        return self.outcomes[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.outcomes)

    def __len__(self) -> int:
        return len(self.outcomes)

    def __repr__(self) -> str:
        width = max(map(len, self))
        lines = [
            f"{len(self.y):,} replicates: median (95th percentile)",
            f"{'':{width}}  {'df':>16}  {'prediction':>16}  {'Sobolev':>16}",
        ]
        for name, own in self.items():
            columns = own.df, own.prediction_inefficiency, own.sobolev_inefficiency
            cells = (f"{np.median(v):.3g} ({np.quantile(v, 0.95):.3g})" for v in columns)
            lines.append("  ".join([f"{name:{width}}", *(f"{cell:>16}" for cell in cells)]))
        return "\n".join(lines)


def simulate(
    problem: Problem,
    criteria: Iterable[Any] | Mapping[str, Any] = _USUAL,
    replicates: int = 1000,
    seed: Any = 0,
    *,
    kappa: float = 1.0,
) -> Simulation:
    """Each criterion sees the same data.

    They are named by their keys, if they come in a dictionary.
    """
    criteria = [criteria] if isinstance(criteria, str) or hasattr(criteria, "score") else criteria
    named = dict(criteria) if isinstance(criteria, Mapping) else {str(own): own for own in criteria}
    if not named:
        raise InputError("criteria is empty. Name at least one.")
    settings = ({"criterion": criterion, "shared": False} for criterion in named.values())
    selectors = [read_selector(own, problem.design, SINGLE) for own in settings]
    y = problem.sample(whole_number("replicates", replicates, 1, MAX_VALUES // problem.n), seed)
    kappa, results = positive("kappa", kappa), np.full((4, len(named), replicates), np.nan)
    at_once = max(_VALUES_AT_ONCE // problem.n, 1)
    with progress(replicates * len(named), "fits") as advance:
        for first in range(0, replicates, at_once):
            part = slice(first, first + at_once)
            replicated = _with_data(problem.design, y[part])
            lam, df, prediction, sobolev = results[:, :, part]
            for i, selector in enumerate(selectors):
                posterior = fit_all(Request(replicated, selector))
                lam[i], df[i] = np.exp(posterior.log_lam), posterior.df
                advance(len(posterior.df))
            prediction[:] = problem.inefficiency(lam, y=y[part])
            if problem.has_sobolev:
                sobolev[:] = problem.inefficiency(lam, "sobolev", kappa=kappa, y=y[part])
    return Simulation(y, {name: Outcome(*results[:, i]) for i, name in enumerate(named)})


def _with_data(design: fitting.Problem, y: Floats) -> fitting.Problem:
    """A series for each row of y."""
    copies = design.take(np.zeros(len(y), np.int64))
    padded = np.full((len(y), len(design.rows.y)), np.nan)
    padded[:, design.weighted.used] = y
    return replace(copies, rows=replace(copies.rows, y=padded.reshape(-1)))
