"""A fitted curve, or many, with the data and the noise that go with it."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from batten._errors import InputError, option
from batten._fitting.counts import NegativeBinomial
from batten._fitting.curve_priors import curve_prior, cutoff_period
from batten._fitting.patchwork import per_point, per_row, per_series, posteriors
from batten._fitting.posterior import Posterior
from batten._fitting.quantile import Quantile
from batten._inputs.numbers import as_numbers, number_in, refuse, refuse_infinity, whole_number
from batten._inputs.points import Points
from batten._inputs.repeats import with_repeats
from batten._results import residuals
from batten._results.curve import Curve
from batten._results.findings import findings, model_facts
from batten._results.framed import within_workers
from batten._results.landmarks.inverse import find_inverse
from batten._results.landmarks.places import Places
from batten._results.landmarks.survey import Found, Survey
from batten._results.landmarks.timing import Readings
from batten._results.points import read_points
from batten._results.recipe import family_options, recipe
from batten._results.remarks import about_gaps
from batten._results.result import Result
from batten._results.with_terms import OnLink, WithTerms
from batten._types import Flags, Floats
lazy from batten import plots


class Fit(WithTerms, Result):
    """What `smooth`, `spline` and `pspline` return. Call it to evaluate the curve.

    Wherever x may be left out, the result is at the fitted rows, laid out like `fitted`.
    """

    def __call__(self, x: Any = None, derivative: int = 0, *, covariates: Any = None) -> Any:
        """The curve with its seasons, or a derivative of it.

        Beyond the data its trend is a polynomial of degree order - 1. Covariates are 0, or of their
        first category, but for those in `covariates`: one value of each, or one for each x.
        """
        if covariates is None:
            return Curve.__call__(self, x, derivative)
        return self._at_covariates(x, covariates)(x, derivative)

    def se(self, x: Any = None, derivative: int = 0, *, covariates: Any = None) -> Any:
        """Wahba's Bayesian standard error, which allows for bias on average along x."""
        return Curve.se(self._given(x, covariates), x, derivative)

    def _given(self, x: Any, covariates: Any) -> Curve:
        return self if covariates is None else self._at_covariates(x, covariates)

    def __getitem__(self, key: Any) -> Fit:
        series, frame = self._frame.select(key, self._posterior.rows)
        return Fit(self._posterior.take(series), frame, self._workers)

    @property
    def y(self) -> Any:
        y = self._posterior.rows.y
        return self._per_row(self._frame.wrapped(y) if self._wraps else y)

    @property
    def fitted(self) -> Any:
        """The fit at each row, in the caller's order, even where y is missing."""
        fitted = self._posterior.expected
        if self._wraps or self._frame.max_gap is not None:
            fitted = self._frame.wrapped(fitted) if self._wraps else fitted.copy()
            fitted = self._blank_gaps(fitted, self._posterior.rows.points)
        return self._per_row(fitted)

    @property
    def leverage(self) -> Any:
        """The diagonal of the hat matrix. It is 0 for a row that took no part."""
        return self._per_row(self._leverage)

    @cached_property
    @within_workers
    def _leverage(self) -> Floats:
        return self._blank_failures(self._random.leverage(), self._posterior.rows.points)

    @property
    def cutoff_period(self) -> Any:
        """The period, in units of x, of the wave that the fit halves."""
        return self._per_series(self._cutoff_periods())

    def _cutoff_periods(self) -> Floats:
        return per_series(self._posterior, lambda own: cutoff_period(own.problem, own.log_lam))

    def local_period(self, x: Any = None) -> Any:
        """The cutoff period at each x. It can vary only with adaptive or varying_noise."""
        return self._answer(x, partial(self._at_points, residuals.local_periods))

    def _at_points(self, ask: Callable[[Posterior, Points], Floats], points: Points) -> Floats:
        each = posteriors(self._posterior)
        return per_point(self._posterior, points, lambda p, own: ask(each[p], own))

    @property
    def model(self) -> dict[Any, Any]:
        """The options with which `spline(x, y, **model)` gives this fit again.

        For many series, a dictionary of them by label.
        """
        if not self.shape:
            return recipe(self._first, self._frame)
        return {
            label: recipe(posteriors(self._posterior.take(np.array([s])))[0], self._frame)
            for s, label in enumerate(self.labels)
        }

    @property
    def findings(self) -> list[str]:
        """Sentences on how the model that `smooth` chose departs from the plain spline."""
        return list(findings(self._posterior, self._frame))

    def _sentences(self) -> list[str]:
        return self.findings + self.remarks

    @cached_property
    def link(self) -> OnLink:
        """The curve on its spline's own scale. For a log link, its slope is the growth rate."""
        linked = all(own.problem.link for own in posteriors(self._posterior))
        if not (linked or self._wraps):
            whose = "A series here" if self.shape else "This fit"
            raise InputError(
                f"{whose} has no link: its spline is on the scale of y. For growth rates, fit with "
                f"{option('link', 'log')} or a {option('family')}."
            )
        names = {own.problem.link.name for own in posteriors(self._posterior) if own.problem.link}
        x_name, y_name = self.names
        frame = replace(self._frame, names=(x_name, " ".join([*sorted(names), y_name])), wrap=None)
        return OnLink(self._posterior, frame, self._workers)

    @property
    def family(self) -> Any:
        """Its name; or that of each series, if `smooth` has chosen several."""

        def of(own: Posterior) -> Any:
            return np.full(
                own.rows.count, family_options(own.problem).get("family", "gaussian"), object
            )

        names = per_series(self._posterior, of)
        return names[0] if len(set(names)) == 1 else self._frame.layout.per_series(names)

    @property
    def theta(self) -> Any:
        """Of the negative binomial, whose variance is mean + mean^2 / theta. NaN for any other."""
        return self._per_series(self._thetas())

    def _thetas(self) -> Floats:
        def of(own: Posterior) -> Floats:
            family = own.problem.family
            known = isinstance(family, NegativeBinomial)
            return family.theta(own.rows) if known else np.full(own.rows.count, np.nan)  # type: ignore[union-attr]

        return per_series(self._posterior, of)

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
        def fact(name: str, own: Posterior) -> Floats:
            correlation = own.problem.noise.correlation
            return np.zeros(own.rows.count) if correlation is None else correlation.facts()[name]

        correlated = any(own.problem.noise.correlation for own in posteriors(self._posterior))
        names = ("phi", "nugget") if correlated else ()
        return {name: per_series(self._posterior, partial(fact, name)) for name in names}

    @property
    def outliers(self) -> Any:
        """For each row, whether it was set aside."""
        return self._per_row(with_repeats(self._posterior.rows, self._set_aside()))

    def _set_aside(self) -> Flags:
        return per_row(self._posterior, lambda own: own.problem.set_aside)

    def noise(self, x: Any = None) -> Any:
        """The standard deviation of a new observation's noise at weight 1."""
        return self._answer(x, self._random.noise_levels)

    @property
    def standardised_residuals(self) -> Any:
        """The residuals over the noise that the fit expects at each row."""
        return self._per_row(per_row(self._posterior, residuals.standardised))

    def autocorrelation(self, lags: int = 30) -> Floats:
        """Of one series' standardised residuals, in order of x, at lags of 0, 1, ... rows."""
        self._one_series("autocorrelation()")
        return residuals.autocorrelation(self._first, whole_number("lags", lags, 0))

    def interval(
        self,
        x: Any = None,
        derivative: int = 0,
        level: float = 0.95,
        simultaneous: bool = False,
        *,
        prediction: bool = False,
        weights: Any = 1.0,
        covariates: Any = None,
    ) -> tuple[Any, Any]:
        """(lower, upper) for the curve at each x, or for the whole of it if `simultaneous`.

        With `prediction`, it is for a new observation at each x, of these `weights`, from a new
        subject if there are any. A simultaneous band may be centred on a rougher fit than this one.
        """
        curve = self._given(x, covariates)
        if not prediction:
            return Curve.interval(curve, x, derivative, level, simultaneous)
        if derivative or simultaneous:
            raise InputError(
                "A prediction interval is for one new y. Drop derivative= and simultaneous=, or "
                "prediction=."
            )
        if isinstance(self._first.problem.family, Quantile):
            raise InputError(
                "A quantile says nothing more about a new y. For an interval, fit two, such as "
                "the quantiles 0.025 and 0.975."
            )
        return self._prediction(curve, x, number_in("level", level, "()", 0, 1), weights)

    @within_workers
    def _prediction(self, curve: Any, x: Any, level: float, weights: Any) -> tuple[Any, Any]:
        points, lay_out = read_points(self._posterior.rows, self._frame, x)
        new_weights = np.resize(self._new_weights(weights, x), points.size)
        lower, upper = curve._shown(
            np.array(curve._random.prediction(points, level, new_weights)), points, 0
        )
        return lay_out(lower), lay_out(upper)

    def inverse(
        self, y: Any, replicates: float = 1, level: float = 0.95, *, between: Any = None
    ) -> Any:
        """Calibration: for each new reading, its `x`, with `lower` and `upper`, as `Landmarks`.

        Each y is the mean of this many `replicates`; `math.inf` takes it as exact, as for an EC50.
        `x` is NaN if the curve never has that value, or has it in two distinct places `between`
        these x.
        """
        return self._tables(self._inverse(y, replicates, level, between=between))

    def _inverse(
        self, y: Any, replicates: float = 1, level: float = 0.95, *, between: Any = None
    ) -> Found:
        readings, ends = as_numbers("y", y).ravel(), self._range(between)
        refuse_infinity("y", readings)
        replicates = number_in("replicates", replicates, "(]", 0, math.inf)
        if replicates < math.inf and isinstance(self._first.problem.family, Quantile):
            raise InputError("A quantile says nothing about a new y. Pass replicates=math.inf.")

        def find(survey: Survey) -> Found:
            curve: Any = survey.curve

            def band(points: Points) -> Any:
                if replicates == math.inf:
                    return curve.band(points, 0, survey.multiple)
                return curve.prediction(points, survey.level, np.full(points.size, replicates))

            return find_inverse(survey, readings, band, ends)

        return self._find(find, 0, level)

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

    @property
    def remarks(self) -> list[str]:
        """Sentences on what is doubtful about the fit, each with its fix."""
        kinks, remarks = len(self._terms.kinks), super().remarks
        if kinks and self._random.order < 3 and self._random.displaced()[:, -kinks:].any():
            remarks.append(
                "The curve bends near a kink, and at this order the kink takes up part of that "
                f"bend. Its interval allows for this, but {option('order', 3)} gives a better size."
            )
        return remarks + list(about_gaps(self._gaps, self._frame))

    def plot_diagnostics(self) -> Any:
        """A figure of one series' fit, its residuals, their autocorrelation, and the criterion."""
        self._one_series("plot_diagnostics()")
        return plots.diagnostics(self)

    def _dots(self) -> tuple[Any, Any]:
        y = self._readings(on_link=False)
        return self._per_row(self._frame.wrapped(y) if self._wraps else y), self.outliers

    def _seasonal_readings(self) -> Readings | None:
        # Rows lie off a quantile, and off a mean of subjects, whatever the cycle does.
        problem = self._first.problem
        if (
            not self._periods
            or self._wraps
            or problem.subjects
            or isinstance(problem.family, Quantile)
        ):
            return None
        rows = replace(self._posterior.rows, y=self._readings(on_link=False))
        rows = rows.reweighted(~self._set_aside() & rows.spread(self._posterior.fault == 0))
        positions, counts = rows.sorted_positions()
        places = Places(np.arange(rows.count).repeat(counts), rows.x_of(positions))
        return Readings(places, rows.y[positions], rows.used_weights[positions])

    def _extra_columns(self, x: Any, chosen_too: bool = False) -> dict[str, Any]:
        """What the given options add to a table of the curve at x, or else at the rows."""
        problem, columns = self._first.problem, {}
        chosen = () if chosen_too else self._frame.automatic or ()
        if self._periods and "season" not in chosen:
            columns = {"trend": self.trend(x), "seasonal": self.seasonal(x)}
            if len(self.seasons) > 1:
                columns |= {f"seasonal_{period:g}": own(x) for period, own in self.seasons.items()}
        if x is None and self._has_row_effects:
            columns["fitted"] = self.fitted
        if curve_prior(problem).is_adaptive and "adaptive" not in chosen:
            columns["local_period"] = self.local_period(x)
        if (
            problem.noise.factor is not None
            and "varying_noise" not in chosen
            and not problem.family
        ):
            columns["noise"] = self.noise(x)
        if problem.noise.trust is not None and "outliers" not in chosen and x is None:
            columns["outlier"] = self.outliers
        return columns

    @property
    def _has_row_effects(self) -> bool:
        """Whether `fitted` holds more than the curve at each row's x."""
        problem = self._first.problem
        sized = getattr(problem.family, "size", None) is not None
        return bool(self.columns) or problem.subjects is not None or sized

    def _maps(self) -> dict[str, Any]:
        """What the options add to a table with a row for each series."""
        figures = {} if "noise" in (self._frame.automatic or ()) else self._noise_facts()
        if "family" not in (self._frame.automatic or ()):
            figures |= self._family_facts()
        for name, (value, error) in self._named_effects().items():
            figures |= {name: value, f"{name}_se": error}
        return {name: self._per_series(own) for name, own in figures.items()}

    def _figures(self) -> dict[str, Floats]:
        figures = super()._figures() | {"cutoff period": self._cutoff_periods()}
        return figures | self._noise_facts() | self._family_facts()

    def _family_facts(self) -> dict[str, Floats]:
        families = (own.problem.family for own in posteriors(self._posterior))
        return (
            {"theta": self._thetas()}
            if any(isinstance(own, NegativeBinomial) for own in families)
            else {}
        )

    def _facts(self) -> list[str]:
        facts, problem, axis = super()._facts(), self._first.problem, self._frame.axis
        if period := curve_prior(problem).period:
            facts.append(f"periodic, with period {period:g}")
        if axis.kind != "numbers":
            facts.append(f"x is measured in {axis.time_unit}s")
        if problem.noise.trust is not None and "outliers" not in (self._frame.automatic or ()):
            aside = np.count_nonzero(self._set_aside())
            facts.append(f"{aside:,} rows set aside as outliers")
        return facts + list(model_facts(self._posterior, self._frame)) + self._term_facts()
