"""What the results of all the models have in common."""

import math
import os
import statistics
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from batten._files import whole_or_nothing
from batten._fitting.patchwork import per_series, posteriors
from batten._fitting.posterior import Posterior
from batten._fitting.selectors import ByCriterion, ByLam
from batten._inputs.frame import text_of
from batten._results.framed import Framed
from batten._results.notebook import html_list, html_table
from batten._results.remarks import remarks
from batten._results.selection import Selection
from batten._types import Floats
lazy from batten import _unpickle
lazy from batten._storage.archive import write_archive
lazy from batten._storage.state import to_state


class Result(Framed):
    """For one series, `lam`, `df` and the like are numbers.

    For many, they are laid out like the series.
    """

    @property
    def fitted(self) -> Any:
        """The fit at each row, in the caller's order, even where y is missing."""
        return self._per_row(self._posterior.expected)

    @property
    def residuals(self) -> Any:
        """y - fitted."""
        return self._per_row(self._residuals)

    @cached_property
    def _residuals(self) -> Floats:
        return self._posterior.rows.y - self._posterior.expected

    @property
    def lam(self) -> Any:
        """The penalty's multiplier against the weighted sum of squares, in the caller's units."""
        return self._per_series(self._lam())

    def _lam(self) -> Floats:
        def lam(own: Posterior) -> Floats:
            return own.selector.lam if isinstance(own.selector, ByLam) else np.exp(own.log_lam)

        with np.errstate(over="ignore"):
            return per_series(self._posterior, lam)

    @property
    def df(self) -> Any:
        """The effective degrees of freedom: the trace of the hat matrix."""
        return self._per_series(self._posterior.curve_df)

    @property
    def sigma(self) -> Any:
        """The noise at weight 1, sqrt(RSS / (n - df)). NaN if it cannot be known."""
        return self._per_series(self._posterior.sigma)

    @property
    def n(self) -> Any:
        """How many rows took part in the fit."""
        return self._frame.layout.per_series(self._posterior.n.copy())

    @cached_property
    def selection(self) -> Selection | None:
        """How lam was chosen; None if it was given."""
        selector = self._posterior.selector
        if not isinstance(selector, ByCriterion):
            return None
        return Selection(selector, self._posterior, self._frame.layout, self._workers)

    @property
    def remarks(self) -> list[str]:
        """Sentences on what is doubtful about the fit, each with its fix."""
        return list(remarks(self._posterior, self._frame))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Keep it, with its data, in a file that `batten.load` opens in any later version."""
        with whole_or_nothing(Path(path)) as file:
            self._write(file)

    def _write(self, file: Any) -> None:
        write_archive(to_state(self._posterior, self._frame, self._workers, pickling=False), file)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle names only `batten._unpickle`, so it lasts as long as a saved file does."""
        return _unpickle, (to_state(self._posterior, self._frame, self._workers, pickling=True),)

    def _heading(self) -> str:
        size = f"{math.prod(self.shape):,} series" if self.shape else f"n = {self.n:,}"
        priors = {str(own.problem.prior) for own in posteriors(self._posterior)}
        return f"{priors.pop() if len(priors) == 1 else 'Smoothing splines'}, {size}"

    def _figures(self) -> dict[str, Floats]:
        return {"df": self._posterior.curve_df, "lam": self._lam(), "sigma": self._posterior.sigma}

    def _facts(self) -> list[str]:
        sound, selection = self._posterior.fault == 0, self.selection
        facts = [f"{name} = {_typical(values[sound])}" for name, values in self._figures().items()]
        criteria = {
            str(getattr(own.selector, "criterion", "")) for own in posteriors(self._posterior)
        }
        facts.append(
            "smoothness given"
            if selection is None
            else f"chosen by {' or '.join(sorted(criteria))}"
        )
        if selection and not self.shape and selection.at_limit:
            limit = "no smoothing" if selection.limit == "rough" else "the smoothest fit"
            facts.append(f"at a limit: {limit}")
        return facts

    def _sentences(self) -> list[str]:
        return self.remarks

    def _repr_html_(self) -> str:
        figures = {"n": self._posterior.n} | {
            k: self._posterior.where_sound(own) for k, own in self._figures().items()
        }
        count, label = len(self._posterior.fault), self._frame.layout.label
        rows = (
            [*[text_of(label(s))] * bool(self.shape), *(own[s] for own in figures.values())]
            for s in range(count)
        )
        table = html_table([*["series"] * bool(self.shape), *figures], rows, count, self._heading())
        return table + html_list([*self._facts()[len(figures) - 1 :], *self._sentences()])

    def __repr__(self) -> str:
        failed = np.count_nonzero(self._posterior.fault)
        failures = [f"{failed:,} series failed: see .failures"] if failed else []
        return "\n  ".join([self._heading(), *self._facts(), *failures, *self._sentences()])


def _typical(values: Floats) -> str:
    ordered = np.sort(values[~np.isnan(values)])
    if not len(ordered):
        return "nan"
    if ordered[0] == ordered[-1]:
        return f"{ordered[0]:.4g}"
    return f"{statistics.median(ordered):.4g} (median; {ordered[0]:.4g} to {ordered[-1]:.4g})"
