"""A fitted curve, or many."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from batten._errors import InputError
from batten._forking import cached_property
from batten._inputs.numbers import as_numbers, number_in, refuse, whole_number
from batten._results import bands, residuals
from batten._results.landmarks import find_landmarks
from batten._results.peaks import Peak, checked_range, find_peak
from batten._results.points import MAX_VALUES, Points, finite_numbers
from batten._results.result import Result
from batten._smoothers.pieces import Pieces
from batten._threads import limited
from batten._types import Floats, Integers


class Fit(Result):
    """What `spline` and `pspline` return. Call it to evaluate the curve.

    Wherever x may be left out, the result is at the fitted rows, laid out like `fitted`.
    """

    @property
    def order(self) -> int:
        """The penalised derivative."""
        return self._estimate.recipe.model.order

    @property
    def x(self) -> Any:
        """The fitted x: the column that the series share, or else one for each row."""
        data = self._data
        if data.layout.is_long:
            return self._per_row(data.axis.from_numbers(np.resize(data.x, len(data.rows.y))))
        return data.axis.from_numbers(data.x)

    @property
    def y(self) -> Any:
        return self._per_row(self._data.rows.y)

    @property
    def names(self) -> tuple[str, str]:
        """Of x and y, for plots."""
        return self._data.names

    @property
    def standardised_residuals(self) -> Any:
        """The residuals over the noise that the fit expects at each row."""
        return self._per_row(residuals.standardised(self._data.rows, self._estimate))

    def autocorrelation(self, lags: int = 30) -> Floats:
        """Of one series' standardised residuals, in order of x, at lags of 0, 1, ... rows."""
        self._one_series("autocorrelation()")
        return residuals.autocorrelation(
            self._data.rows, self._estimate, whole_number("lags", lags, 0)
        )

    def grid(self, count: int) -> Any:
        """Evenly spaced x from the first to the last."""
        x = self._data.x[np.isfinite(self._data.x)]
        x = x if len(x) else np.full(1, np.nan)
        return self._data.axis.from_numbers(
            np.linspace(x.min(), x.max(), whole_number("count", count, 2, MAX_VALUES))
        )

    @property
    def knots(self) -> Any:
        """Where one series' polynomial pieces meet."""
        return self._data.axis.from_numbers(self._one_series("knots").breaks)

    @property
    def segments(self) -> Any:
        """How many pieces there are. A P-spline's lam means the same only on the same pieces."""
        return self._data.layout.per_series(np.maximum(np.diff(self._pieces.bounds) - 1, 0))

    @property
    def leverage(self) -> Any:
        """The diagonal of the hat matrix. It is 0 for a row that took no part."""
        return self._per_row(self._leverage)

    @cached_property
    def _leverage(self) -> Floats:
        with limited(self._estimate.recipe.workers):
            return self._blank_failures(self._estimate.curves.leverage(), self._data.rows.starts)

    @property
    def cutoff_period(self) -> Any:
        """The period, in units of x, of the wave that the fit halves."""
        return self._per_series(self._cutoff_periods())

    def _cutoff_periods(self) -> Floats:
        return self._estimate.design.cutoff_period(self._estimate.log_lam)

    @property
    def phi(self) -> Any:
        """The correlation of errors one median gap apart: 0 unless noise="ar1"."""
        phi = self._estimate.phi
        return self._per_series(np.zeros(self._data.rows.count) if phi is None else phi)

    @property
    def outliers(self) -> Any:
        """For each row, whether outliers=True set it aside."""
        flags = self._estimate.outliers
        return self._per_row(np.zeros(len(self._data.rows.y), bool) if flags is None else flags)

    def __call__(self, x: Any = None, derivative: int = 0) -> Any:
        """The curve, or a derivative of it.

        Beyond the data it is a polynomial of degree order - 1.
        """
        derivative = whole_number("derivative", derivative, 0)
        if isinstance(x, float) and self._is_plain and abs(x) < math.inf:
            return self._pieces.at_one(x, derivative)
        return self._answer(x, lambda points: self._pieces(points.x, points.starts, derivative))

    def se(self, x: Any = None, derivative: int = 0) -> Any:
        """Wahba's Bayesian standard error, which allows for bias on average along x."""
        derivative = self._uncertain(derivative)
        return self._answer(
            x, partial(bands.standard_errors, self._estimate, derivative=derivative)
        )

    def noise(self, x: Any = None) -> Any:
        """The standard deviation of a new observation's noise at weight 1."""
        return self._answer(x, partial(bands.noise_levels, self._estimate))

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
        derivative, level = self._uncertain(derivative), number_in("level", level, "()", 0, 1)
        if prediction and (derivative or simultaneous):
            raise InputError(
                "A prediction interval is for one new y. Drop derivative= and simultaneous=, or "
                "prediction=."
            )
        estimate, points = self._estimate, Points.of(self._data, x)
        with limited(estimate.recipe.workers):
            if simultaneous:
                estimate = bands.for_simultaneous(estimate, derivative)
                multiple = bands.simultaneous_multiple(level, estimate, derivative)
            else:
                multiple = bands.pointwise_multiple(level, estimate)
            centre = estimate.curves.pieces(points.x, points.starts, derivative)
            errors = bands.standard_errors(estimate, points, derivative)
        if prediction:
            root_weights = np.sqrt(self._new_weights(weights, x, points))
            errors = np.hypot(errors, bands.noise_levels(estimate, points) / root_weights)
        errors *= points.spread(multiple)
        return points.lay_out(centre - errors), points.lay_out(centre + errors)

    def sample(
        self, x: Any = None, count: int = 1, derivative: int = 0, seed: Any = None
    ) -> Floats:
        """Curves drawn from the posterior at this lam and sigma, along a new first axis."""
        derivative, count = self._uncertain(derivative), whole_number("count", count, 1)
        points = Points.of(self._data, x, count)
        with limited(self._estimate.recipe.workers):
            draws = bands.draws(self._estimate, points, derivative, count, seed)
        return np.array([np.asarray(points.lay_out(draw)) for draw in draws])

    def integral(self, a: Any, b: Any) -> Any:
        """The integral of the curve from a to b, which may be arrays."""
        ends = [finite_numbers(self._data, name, end) for name, end in (("a", a), ("b", b))]
        if len({end.shape for end in ends if end.ndim}) > 1:
            raise InputError(
                f"a and b must have the same shape, but they have {ends[0].shape} and "
                f"{ends[1].shape}."
            )
        both, count = np.array(np.broadcast_arrays(*ends)), self._data.rows.count
        starts = np.arange(count + 1) * both[0].size
        values = self._pieces.integral(both.reshape(-1), 2 * starts).reshape(count, 2, -1)
        areas = self._blank_failures((values[:, 1] - values[:, 0]).reshape(-1), starts)
        return self._data.layout.per_point(areas, both.shape[1:], b if np.ndim(b) else a)

    def roots(self, derivative: int = 0, level: float = 0.95, *, value: float = 0.0) -> Any:
        """Where the curve, or a derivative, crosses `value` within the data, as `Landmarks`.

        For many series, a dictionary of them by label.
        """
        derivative = whole_number("derivative", derivative, 0)
        value = number_in("value", value, "()", -math.inf, math.inf)
        return self._landmarks(derivative, derivative, value, level)

    def extrema(self, derivative: int = 0, level: float = 0.95) -> Any:
        """The local maxima and minima of the curve, or of a derivative, laid out as `roots` are."""
        derivative = whole_number("derivative", derivative, 0)
        return self._landmarks(derivative + 1, derivative, 0.0, level)

    def maximum(self, derivative: int = 0, level: float = 0.95, *, between: Any = None) -> Peak:
        """The greatest value of the curve or a derivative, within the data or `between` two x.

        It may be at an end of that range. The interval for its place comes from the posterior.
        """
        return self._peak(derivative, 1.0, between, level)

    def minimum(self, derivative: int = 0, level: float = 0.95, *, between: Any = None) -> Peak:
        """The least value, as `maximum` gives the greatest."""
        return self._peak(derivative, -1.0, between, level)

    def to_scipy(self) -> Any:
        """One series as a `scipy.interpolate.PPoly`. Dates become `time_unit`s since 1970."""
        return self._one_series("to_scipy()").to_scipy(self._data.axis.offset)

    def plot(
        self,
        derivative: int | list[int] = 0,
        *,
        ax: Any = None,
        level: float = 0.95,
        simultaneous: bool = False,
    ) -> Any:
        """The data, the curve and its band. Several derivatives or series get a panel each."""
        from batten import plots

        return plots.curves(self, derivative, ax, level, simultaneous)

    def plot_diagnostics(self) -> Any:
        """A figure of one series' fit, its residuals, their autocorrelation, and the criterion."""
        from batten import plots

        self._one_series("plot_diagnostics()")
        return plots.diagnostics(self)

    def __getitem__(self, key: Any) -> "Fit":
        """Some of the series, by index or by label."""
        series, layout = self._data.layout.select(key)
        data = self._data
        rows, picked = data.rows.take(series)
        x = data.x if len(data.x) < len(data.rows.y) else data.x[picked]
        x_name, y_name = data.names
        if data.layout.is_wide and not layout.shape:
            y_name = str(data.layout.label(series[0]))
        part = replace(data, rows=rows, x=x, layout=layout, names=(x_name, y_name))
        return Fit(part, self._estimate.take(series))

    def __iter__(self) -> Iterator["Fit"]:
        if not self.shape:
            raise TypeError(
                "This fit has only one series. Call it to evaluate it, or read .fitted."
            )
        return (
            self[label] for label in (self.labels if len(self.shape) == 1 else range(self.shape[0]))
        )

    def __getstate__(self) -> dict[str, Any]:
        return {"_data": self._data, "_estimate": self._estimate}

    @cached_property
    def _pieces(self) -> Pieces:
        with limited(self._estimate.recipe.workers):
            return self._estimate.curves.pieces

    @cached_property
    def _is_plain(self) -> bool:
        return not self.shape and self._data.axis.is_identity and not self._estimate.fault[0]

    def _answer(self, x: Any, ask: Callable[[Points], Floats]) -> Any:
        points = Points.of(self._data, x)
        with limited(self._estimate.recipe.workers):
            return points.lay_out(self._blank_failures(ask(points), points.starts))

    def _blank_failures(self, values: Floats, starts: Integers) -> Floats:
        if np.count_nonzero(self._estimate.fault):
            values[np.repeat(self._estimate.fault != 0, np.diff(starts))] = np.nan
        return values

    def _uncertain(self, derivative: int) -> int:
        """A derivative that has a standard error."""
        derivative = whole_number("derivative", derivative, 0)
        if derivative >= self.order:
            raise InputError(bands.needs_order(derivative, self.order))
        return derivative

    def _new_weights(self, weights: Any, x: Any, points: Points) -> Floats:
        numbers = as_numbers("weights", weights)
        refuse(
            "weights",
            numbers,
            ~(numbers > 0),
            "must be positive",
            "Pass 1 / variance for each new row.",
        )
        if numbers.ndim and numbers.shape != np.shape(self.x if x is None else x):
            raise InputError(
                "weights must be one number or have the shape of x, but its shape is "
                f"{numbers.shape}."
            )
        if numbers.ndim and x is None and self._data.layout.is_long:
            numbers = self._data.layout.flatten_rows(numbers)
        return np.resize(numbers, points.size)

    def _one_series(self, what: str) -> Pieces:
        if self.shape:
            raise InputError(
                f"{what} is for one series, but this fit has many. Pick one first: "
                f"fit[{self._data.layout.label(0)!r}]."
            )
        if self._estimate.fault[0]:
            raise InputError(f"This series has no fit. {self.failures[()]}")
        return self._pieces

    def _peak(self, derivative: int, sign: float, between: Any, level: float) -> Peak:
        derivative = whole_number("derivative", derivative, 0)
        level = number_in("level", level, "()", 0, 1)
        data, found = self._data, np.full((4, self._data.rows.count), np.nan)
        ends = None if between is None else checked_range(finite_numbers(data, "between", between))
        for s in np.flatnonzero(self._estimate.fault == 0):
            one = self._estimate.take(np.array([s])) if self.shape else self._estimate
            with limited(one.recipe.workers):
                found[:, s] = find_peak(one, derivative, sign, ends, level)
        x, lower, upper = map(data.axis.from_numbers, found[[0, 2, 3]])
        return Peak(
            *(
                data.layout.per_series(v) if self.shape else v[0]
                for v in (x, found[1], lower, upper)
            )
        )

    def _landmarks(self, crossing: int, reported: int, value: float, level: float) -> Any:
        level = number_in("level", level, "()", 0, 1)
        if not self.shape:
            self._one_series("Finding roots")
            with limited(self._estimate.recipe.workers):
                return find_landmarks(
                    self._estimate, self._data.axis, crossing, reported, value, level
                )
        sound = map(self._data.layout.label, np.flatnonzero(self._estimate.fault == 0).tolist())
        return {label: self[label]._landmarks(crossing, reported, value, level) for label in sound}

    def _facts(self) -> dict[str, Floats]:
        facts = super()._facts() | {"cutoff period": self._cutoff_periods()}
        return facts if self._estimate.phi is None else facts | {"phi": self._estimate.phi}

    def _remarks(self) -> list[str]:
        remarks, data, flags = super()._remarks(), self._data, self._estimate.outliers
        if data.period:
            remarks.append(f"periodic, with period {data.period:g}")
        if data.axis.kind != "numbers":
            remarks.append(f"x is measured in {data.axis.time_unit}s")
        if flags is not None:
            remarks.append(f"{flags.sum():,} rows set aside as outliers")
        return remarks
