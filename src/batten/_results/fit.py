"""A fitted curve, or many, with the data and the noise that go with it."""

from typing import Any

import numpy as np

from batten._errors import InputError
from batten._fitting.curve_priors import curve_prior, cutoff_period
from batten._forking import cached_property
from batten._inputs.numbers import as_numbers, refuse, whole_number
from batten._inputs.points import Points
from batten._results import residuals
from batten._results.curve import Curve
from batten._results.framed import within_workers
from batten._results.random_curve import FittedCurve
from batten._results.result import Result
from batten._types import Floats


class Fit(Curve, Result):
    """What `spline` and `pspline` return. Call it to evaluate the curve.

    Wherever x may be left out, the result is at the fitted rows, laid out like `fitted`.
    """

    @cached_property
    def _random(self) -> FittedCurve:
        return FittedCurve(self._posterior)

    def __getitem__(self, key: Any) -> "Fit":
        series, frame = self._frame.select(key, self._posterior.rows)
        return Fit(self._posterior.take(series), frame, self._workers)

    @property
    def y(self) -> Any:
        return self._per_row(self._posterior.rows.y)

    @property
    def leverage(self) -> Any:
        """The diagonal of the hat matrix. It is 0 for a row that took no part."""
        return self._per_row(self._leverage)

    @cached_property
    @within_workers
    def _leverage(self) -> Floats:
        return self._blank_failures(self._posterior.curves.leverage(), self._posterior.rows.points)

    @property
    def cutoff_period(self) -> Any:
        """The period, in units of x, of the wave that the fit halves."""
        return self._per_series(self._cutoff_periods())

    def _cutoff_periods(self) -> Floats:
        return cutoff_period(self._posterior.problem, self._posterior.log_lam)

    def local_period(self, x: Any = None) -> Any:
        """The cutoff period at each x. It can vary only with adaptive or varying_noise."""
        stiffness = getattr(self._posterior.problem.prior, "stiffness", None)

        def periods(points: Points) -> Floats:
            overall: Floats = points.spread(self._cutoff_periods())
            if stiffness is not None:
                overall *= residuals.between_rows(self._posterior, stiffness, points) ** (
                    0.5 / self.order
                )
            return overall

        return self._answer(x, periods)

    @property
    def nugget(self) -> Any:
        """The share of correlated errors' variance that is independent: 0 unless noise="ar1"."""
        return self._noise_fact("nugget")

    @property
    def phi(self) -> Any:
        """The correlation of errors one median gap apart: 0 unless noise="ar1"."""
        return self._noise_fact("phi")

    def _noise_fact(self, name: str) -> Any:
        return self._per_series(self._noise_facts().get(name, np.zeros(self._posterior.rows.count)))

    def _noise_facts(self) -> dict[str, Floats]:
        correlation = self._posterior.problem.noise.correlation
        return {} if correlation is None else correlation.facts()

    @property
    def outliers(self) -> Any:
        """For each row, whether outliers=True set it aside."""
        trust = self._posterior.problem.noise.trust
        return self._per_row(
            np.zeros(len(self._posterior.rows.y), bool) if trust is None else trust == 0
        )

    def noise(self, x: Any = None) -> Any:
        """The standard deviation of a new observation's noise at weight 1."""
        return self._answer(x, lambda points: residuals.noise_levels(self._posterior, points))

    @property
    def standardised_residuals(self) -> Any:
        """The residuals over the noise that the fit expects at each row."""
        return self._per_row(residuals.standardised(self._posterior))

    def autocorrelation(self, lags: int = 30) -> Floats:
        """Of one series' standardised residuals, in order of x, at lags of 0, 1, ... rows."""
        self._one_series("autocorrelation()")
        return residuals.autocorrelation(self._posterior, whole_number("lags", lags, 0))

    def interval(
        self,
        x: Any = None,
        derivative: int = 0,
        level: float = 0.95,
        simultaneous: bool = False,
        *,
        prediction: bool = False,
        weights: Any = 1.0,
    ) -> tuple[Any, Any]:
        """(lower, upper) for the curve at each x, or for the whole of it if `simultaneous`.

        With `prediction`, it is for a new observation at each x, of these `weights`. A simultaneous
        band may be centred on a rougher fit than this one.
        """
        if not prediction:
            return super().interval(x, derivative, level, simultaneous)
        if derivative or simultaneous:
            raise InputError(
                "A prediction interval is for one new y. Drop derivative= and simultaneous=, or "
                "prediction=."
            )

        def noise(points: Points) -> Floats:
            new_weights = np.resize(self._new_weights(weights, x), points.size)
            return np.asarray(
                residuals.noise_levels(self._posterior, points) / np.sqrt(new_weights)
            )

        return self._band(x, derivative, level, False, noise)

    def _new_weights(self, weights: Any, x: Any) -> Floats:
        numbers, fix = as_numbers("weights", weights), "Pass 1 / variance for each new row."
        refuse("weights", numbers, ~(numbers > 0), "must be positive", fix)
        if numbers.ndim and numbers.shape != np.shape(self.x if x is None else x):
            raise InputError(
                "weights must be one number or have the shape of x, but its shape is "
                f"{numbers.shape}."
            )
        long_rows = numbers.ndim and x is None and self._frame.layout.is_long
        return self._frame.layout.flatten_rows(numbers) if long_rows else numbers

    def plot_diagnostics(self) -> Any:
        """A figure of one series' fit, its residuals, their autocorrelation, and the criterion."""
        from batten import plots

        self._one_series("plot_diagnostics()")
        return plots.diagnostics(self)

    def _dots(self) -> tuple[Any, Any]:
        return self.y, self.outliers

    def _extra_columns(self, x: Any) -> dict[str, Any]:
        """What the options add to a table of the curve at x, or at the rows if that is None."""
        noise, columns = self._posterior.problem.noise, {}
        if curve_prior(self._posterior.problem).is_adaptive:
            columns["local_period"] = self.local_period(x)
        if noise.factor is not None:
            columns["noise"] = self.noise(x)
        if noise.trust is not None and x is None:
            columns["outlier"] = self.outliers
        return columns

    def _figures(self) -> dict[str, Floats]:
        return super()._figures() | {"cutoff period": self._cutoff_periods()} | self._noise_facts()

    def _facts(self) -> list[str]:
        facts, problem, axis = super()._facts(), self._posterior.problem, self._frame.axis
        if period := curve_prior(problem).period:
            facts.append(f"periodic, with period {period:g}")
        if axis.kind != "numbers":
            facts.append(f"x is measured in {axis.time_unit}s")
        if problem.noise.trust is not None:
            facts.append(
                f"{np.count_nonzero(problem.noise.trust == 0):,} rows set aside as outliers"
            )
        return facts
