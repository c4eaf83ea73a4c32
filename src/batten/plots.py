"""Plots of fits. They draw what the results report, and compute nothing of their own."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import matplotlib.dates
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.cbook import normalize_kwargs
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from batten._errors import InputError
from batten._inputs.frame import text_of
from batten._results.landmarks.table import PLACES, Peak

if TYPE_CHECKING:
    from batten._results.curve import Curve
    from batten._results.fit import Fit
    from batten._results.selection import Selection

MAX_SERIES = 100
# Matplotlib's first two colours, whatever its style.
CURVE, DATA, ACCENT = "C0", "#555555", "C1"
_PRIMES = ("", "\N{PRIME}", "\N{DOUBLE PRIME}", "\N{TRIPLE PRIME}")
# Of a name: the letters on a line of a small panel's title, and on one of any other.
_NARROW, _WIDE = 24, 48
# In ranges of the other rows: how far beyond them one that was set aside is drawn, at most.
_FARTHEST = 0.5
_MOST_IN_A_LEGEND, _NAMED = 20, "batten curve"


class Band(NamedTuple):
    level: float = 0.95
    simultaneous: bool = False
    prediction: bool = False  # which is for the values alone


_USUAL = Band()


def curves(
    fit: "Curve",
    derivative: int | Sequence[int] = 0,
    ax: Any = None,
    band: Band = _USUAL,
    titles: Sequence[str] | None = None,
    *,
    marks: Any = (),
    overlay: bool | None = None,
    style: Mapping[str, Any] | None = None,
) -> Any:
    """The axes drawn on: one, or an array of them.

    Of many series, the first MAX_SERIES are drawn.
    """
    derivatives = list(derivative) if isinstance(derivative, Sequence) else [derivative]
    labels = fit.labels[:MAX_SERIES] if fit.shape else []
    fits, titles = [fit[label] for label in labels] or [fit], titles or list(map(text_of, labels))
    if band.prediction and not hasattr(fit, "residuals"):
        raise InputError("Only a whole fit predicts new readings. Plot that, or drop prediction=.")
    are_quantiles = getattr(fit._first.problem.family, "kind", "") == "quantile"
    if overlay is None:
        given_one_set = ax is not None and np.size(ax) == len(derivatives)
        overlay = given_one_set or (are_quantiles and _share_rows(fits))
    stacks = 1 if overlay else len(fits)
    axes = _grid(stacks, len(derivatives)) if ax is None else np.array(ax, object, ndmin=1)
    if axes.size != stacks * len(derivatives):
        raise InputError(
            f"ax must hold {stacks * len(derivatives)} axes, one for each series and derivative, "
            f"or {len(derivatives)} to overlay them, but it holds {axes.size}."
        )
    axes, one_set_of_rows = axes.reshape(stacks, len(derivatives)), overlay and _share_rows(fits)
    for i, one in enumerate(fits):
        stack, own = axes[0 if overlay else i], dict(style or {})
        name = titles[i] if labels and overlay else None if labels else one._frame.title
        for panel, k in zip(stack, derivatives, strict=True):
            dots = (
                "none"
                if one_set_of_rows and i
                else "grey"
                if one_set_of_rows or not name
                else "own"
            )
            own["color"] = _draw_curve(one, k, panel, band, name, own, dots)
            if stacks == 1 or len(derivatives) > 1:
                _label(panel.set_ylabel, _quantity(fit.names, k), stacks)
        _draw_marks(stack[-1], one, _marks_of(marks, fit, i), own["color"])
        if labels and not overlay:
            _label(stack[0].set_title, titles[i], stacks)
    _finish(fit, axes, derivatives, own_figure=ax is None)
    if stacks == 1 and len(fits) <= _MOST_IN_A_LEGEND:
        _legend(axes[0, 0])
    return axes.item() if axes.size == 1 else axes.squeeze()


def _share_rows(fits: Sequence["Curve"]) -> bool:
    first, *others = (own._posterior.rows for own in fits)
    return bool(others) and all(np.array_equal(first.y, own.y, equal_nan=True) for own in others)


def _legend(ax: Any) -> None:
    """Each label once. Those that start with _ would otherwise be left out."""
    named = {own.get_label(): own for own in ax.get_children() if own.get_gid() == _NAMED}
    handles, labels = ax.get_legend_handles_labels()
    named |= dict(zip(labels, handles, strict=True))
    legend = ax.legend(named.values(), [" "] * len(named), frameon=False, fontsize="small")
    for text, label in zip(legend.get_texts(), named, strict=True):
        text.set(text=_fitted_in(label, _WIDE), parse_math=False, usetex=False)


def _finish(fit: "Curve", axes: Any, derivatives: Sequence[int], own_figure: bool) -> None:
    figure, count = axes[0, 0].figure, math.prod(fit.shape)
    if len(axes) == 1:
        _label(axes[0, -1].set_xlabel, fit.names[0])
    elif own_figure:
        _label(figure.supxlabel, fit.names[0])
        if len(derivatives) == 1:
            _label(figure.supylabel, _quantity(fit.names, derivatives[0]))
        if count > MAX_SERIES:
            figure.suptitle(f"The first {MAX_SERIES} of {count:,} series")


def _grid(series: int, stacked: int) -> Any:
    """Axes as (series, stacked). Each series' panels sit one above the other."""
    if series == 1:
        return plt.subplots(
            stacked,
            sharex=True,
            squeeze=False,
            figsize=(8, 1.8 + 2.2 * stacked),
            layout="constrained",
        )[1].T
    columns = min(series, math.ceil(math.sqrt(series * stacked * 0.9)))
    rows = math.ceil(series / columns)
    size = max(2.2 * columns, 8), max(1.5 * rows * stacked + 0.6, 3)
    axes = plt.subplots(rows * stacked, columns, squeeze=False, figsize=size, layout="constrained")[
        1
    ]
    by_series = axes.reshape(rows, stacked, columns).swapaxes(1, 2).reshape(-1, stacked)
    for panel in by_series.flat:
        panel.tick_params(labelsize="x-small")
    for unused in by_series[series:].flat:
        unused.remove()
    return by_series[:series]


def _draw_curve(
    fit: "Curve",
    derivative: int,
    ax: Any,
    band: Band,
    name: str | None = None,
    style: Mapping[str, Any] | None = None,
    dots: str = "grey",
) -> Any:
    """Returns its colour. Its `dots` are "grey", in its "own" colour, or "none"."""
    _tidy(ax)
    if fit.failures:
        if name is None:
            ax.text(0.5, 0.5, "no fit", ha="center", va="center", transform=ax.transAxes)
        return None
    x, grid = _shown_x(fit), _places(fit)
    style = normalize_kwargs(dict(style or {}), Line2D)
    style = {
        "linewidth": 1.4,
        "zorder": 4,
        "label": name or f"fit, df = {fit._random.df[0]:.1f}",
    } | style
    values = np.asarray(fit(grid, derivative))
    if fit._wraps and not derivative:  # No line joins the two ends of a turn.
        values[1:][np.abs(np.diff(values)) > np.nanmax(values) / 2 - np.nanmin(values) / 2] = np.nan
    (line,) = ax.plot(_plottable(grid), values, gid=_NAMED, **style)
    colour = line.get_color()
    if derivative == 0 and dots != "none" and (readings := fit._dots()):
        _draw_points(ax, x, *readings, colour if dots == "own" else None)
    if derivative < fit.order:
        predicts = band.prediction and not derivative
        more: dict[str, Any] = {"prediction": True} if predicts else {}
        ends = fit.interval(grid, derivative, band.level, band.simultaneous, **more)
        kind = "prediction" if predicts else "simultaneous" if band.simultaneous else "pointwise"
        label = None if name else f"{100 * band.level:g}% {kind} band"
        lower, upper = (np.where(np.isnan(values), np.nan, own) for own in ends)
        ax.fill_between(
            _plottable(grid),
            lower,
            upper,
            color=colour,
            alpha=0.22,
            linewidth=0,
            label=label,
            zorder=3,
        )
    _mark_times(ax, x)
    return colour


def _shown_x(fit: "Curve", x: Any = None) -> Any:
    """The rows' x, or some other. Those of a periodic curve are folded into its first cycle."""
    axis, period = fit._frame.axis, fit._random.pieces.period
    x = np.asarray(fit.x if x is None else x)
    if not period:
        return x
    start = np.nanmin(fit._frame.x) // period * period
    return axis.from_numbers(start + (axis.to_numbers(x) - start) % period)


def _places(fit: "Curve") -> Any:
    """Enough to draw the curve."""
    axis, pieces, x = fit._frame.axis, fit._random.pieces, np.sort(fit._frame.x)
    x = x[~np.isnan(x)]
    # A season has more breaks than rows only where it needs them.
    count = int(min(max(500, 10 * fit._random.df[0], 2 * (len(pieces.breaks) - len(x))), 20_000))
    if pieces.period:
        start = x[0] // pieces.period * pieces.period
        return axis.from_numbers(np.linspace(start, start + pieces.period, count))
    even = np.linspace(min(x[0], pieces.breaks[0]), max(x[-1], pieces.breaks[-1]), count)
    # Points of the data too, so that a cluster gets its share of the resolution.
    return axis.from_numbers(
        np.unique(np.concatenate([even, x[:: max(len(x) // count, 1)], pieces.corners]))
    )


def _marks_of(marks: Any, fit: "Curve", s: int) -> list[dict[str, Any]]:
    """The columns of each table of landmarks, for one series."""
    tables = []
    for own in marks if isinstance(marks, list | tuple) else [marks]:
        if isinstance(own, Peak):
            tables.append(
                {name: np.ravel(column)[s : s + 1] for name, column in own.as_dict().items()}
            )
        elif (table := own.get(fit.labels[s]) if isinstance(own, dict) else own) is not None:
            tables.append(table.as_dict())
    return tables


def _draw_marks(ax: Any, fit: "Curve", tables: list[dict[str, Any]], colour: Any) -> None:
    """Spans and cycles are shaded. A place is a dot, on a bar for its interval."""
    for table in tables:
        places = {
            name: _plottable(_shown_x(fit, own)) for name, own in table.items() if name in PLACES
        }
        for i in range(len(table.get("start", ()))):
            shade = ACCENT if "sign" in table and table["sign"][i] < 0 else colour
            start, end = places["start"][i], places["end"][i]
            first, last = (start, end) if start < end else _plottable(_places(fit)[[0, -1]])
            for ends in [(start, end)] if start < end else [(first, end), (start, last)]:
                ax.axvspan(*ends, color=shade, alpha=0.12, linewidth=0, zorder=0)
        if "value" in table:
            x = places.get("x", places.get("peak"))
            ax.plot(
                x,
                table["value"],
                "o",
                color=colour,
                markeredgecolor="black",
                markersize=5,
                zorder=6,
            )
        if "lower" in places:
            whole = places["lower"] <= places["upper"]
            ax.hlines(
                *(own[whole] for own in (table["value"], places["lower"], places["upper"])),
                "black",
                linewidth=1,
                zorder=5,
            )


def _draw_points(ax: Any, x: Any, y: Any, outliers: Any, colour: Any = None) -> None:
    x, size = _plottable(np.asarray(x)), float(np.clip(45 / math.sqrt(len(x)), 0.6, 4))
    y, outliers = np.asarray(y), np.asarray(outliers)
    ax.plot(
        x[~outliers],
        y[~outliers],
        "o",
        color=colour or DATA,
        markersize=size,
        markeredgewidth=0,
        alpha=0.5 if colour else 0.75,
        label=None if colour else "data",
        rasterized=len(x) > 5000,
    )
    if outliers.any():
        # A code such as -999 would flatten the picture, so it is drawn at the edge.
        low, high = np.nanmin(y[~outliers]), np.nanmax(y[~outliers])
        shown = np.clip(
            y[outliers], low - _FARTHEST * (high - low), high + _FARTHEST * (high - low)
        )
        ax.plot(x[outliers], shown, "x", color="C3", markersize=max(size, 4), label="set aside")


def parts(fit: "Fit", band: Band) -> Any:
    shown = [fit, *([fit.trend, *fit.seasons.values()] if fit.seasons else [])]
    *panels, last = _grid(1, len(shown) + 1)[0]
    last.figure.set_size_inches(9, 1 + 1.8 * (len(shown) + 1))
    for curve, panel in zip(shown, panels, strict=True):
        _draw_curve(curve, 0, panel, band if curve is fit else band._replace(prediction=False))
        _label(panel.set_ylabel, curve.names[1].removeprefix(f"{fit.names[1]}, "))
    _legend(panels[0])
    _draw_points(_tidy(last), _shown_x(fit), fit.residuals, fit.outliers)
    last.axhline(0, color=CURVE, linewidth=1)
    last.set_ylabel("residual")
    _label(last.set_xlabel, fit.names[0])
    _mark_times(last, fit.x)
    return last.figure


def criterion(selection: "Selection", chosen_df: float, ax: Any = None) -> Any:
    ax = _tidy(plt.subplots(figsize=(6, 4), layout="constrained")[1] if ax is None else ax)
    df, score = selection.df, np.where(np.isfinite(selection.score), selection.score, np.nan)
    ax.plot(df, score, color=CURVE)
    if len(df) and not np.isnan(score).all():
        ax.plot(
            chosen_df,
            np.interp(chosen_df, df[::-1], score[::-1]),
            "o",
            color=ACCENT,
            label=f"chosen, df = {chosen_df:.1f}",
        )
        if rivals := selection.rivals:
            ax.plot(
                [r.df for r in rivals],
                [r.score for r in rivals],
                "o",
                color=ACCENT,
                fillstyle="none",
                label="rival minimum",
            )
        least = np.nanmin(score)
        if least > 0 and np.nanmax(score) > 10 * least:
            ax.set(yscale="log", ylim=(0.8 * least, 1.25 * min(np.nanmax(score), 1e3 * least)))
        ax.legend(frameon=False, fontsize="small")
    ax.set(xscale="log", xlabel="df")
    ax.xaxis.set(
        major_locator=LogLocator(subs=(1, 2, 5) if df.max(initial=1) < 2000 else (1,)),
        major_formatter=StrMethodFormatter("{x:g}"),
        minor_formatter=NullFormatter(),
    )
    _label(ax.set_ylabel, str(selection.criterion))
    return ax


def diagnostics(fit: "Fit") -> Any:
    columns = fit._extra_columns(None, chosen_too=True)
    labels = {"local_period": "local cutoff period", "noise": "noise"}
    profiles = {label: columns[name] for name, label in labels.items() if name in columns}
    panels = [["curve", "spread"], ["memory", "choice"]]
    panels += [(list(profiles) * 2)[:2]] if profiles else []
    figure, axes = plt.subplot_mosaic(panels, figsize=(11, 3.5 * len(panels)), layout="constrained")  # type: ignore[arg-type]
    curve, spread, memory, choice = (axes[name] for name in (*panels[0], *panels[1]))
    x = np.asarray(fit.x)
    for label, values in profiles.items():
        order = np.argsort(x)
        _tidy(axes[label]).semilogy(_plottable(x)[order], np.asarray(values)[order], color=CURVE)
        axes[label].set_ylabel(label)
        _label(axes[label].set_xlabel, fit.names[0])
        _mark_times(axes[label], x)
    curves(fit, ax=curve)
    _draw_points(_tidy(spread), fit.x, fit.standardised_residuals, fit.outliers)
    spread.axhline(0, color=CURVE, linewidth=1)
    spread.set_ylabel("standardised residual")
    _label(spread.set_xlabel, fit.names[0])
    _mark_times(spread, fit.x)
    correlation = fit.autocorrelation()
    lags = np.arange(len(correlation))
    _tidy(memory).axhspan(
        -2 / math.sqrt(fit.n),
        2 / math.sqrt(fit.n),
        color=CURVE,
        alpha=0.15,
        linewidth=0,
        label="independent noise",
    )
    memory.vlines(lags[1:], 0, correlation[1:], color=DATA, linewidth=2)
    if fit.phi:
        expected = fit.phi * (fit.phi / (1 - fit.nugget)) ** (lags[1:] - 1)
        memory.plot(lags[1:], expected, color=ACCENT, label=f"AR(1), phi = {fit.phi:.2f}")
    memory.set(xlabel="lag, in rows", ylabel="autocorrelation of the residuals")
    memory.legend(frameon=False, fontsize="small")
    if fit.selection is None:
        choice.text(0.5, 0.5, "The smoothness was given.", ha="center", va="center")
        choice.set_axis_off()
    else:
        fit.selection.plot(choice)
    return figure


def stability(gamma: Any, probability: Any, ax: Any = None) -> Any:
    ax = _tidy(plt.subplots(figsize=(6, 4), layout="constrained")[1] if ax is None else ax)
    ax.plot(gamma, probability, color=CURVE)
    ax.set(xlabel="gamma (1 is plain GCV)", ylabel="chance of reversal", ylim=(0, None))
    ax.set_title("Plug-in estimate: the fit stands in for the truth", fontsize="medium")
    return ax


def _tidy(ax: Any) -> Any:
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _plottable(x: Any) -> Any:
    return x / np.timedelta64(1, "s") if x.dtype.kind == "m" else x


def _mark_times(ax: Any, x: Any) -> None:
    if x.dtype.kind == "M":
        locator = matplotlib.dates.AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
        formatter = matplotlib.dates.ConciseDateFormatter(locator)  # type: ignore[no-untyped-call]
        ax.xaxis.set(major_locator=locator, major_formatter=formatter)
    elif x.dtype.kind == "m":
        ax.xaxis.set_major_formatter("{x:g} s")


def _label(setter: Any, text: str, panels: int = 1) -> None:
    """Names come from users, so a $ in one is not mathematics."""
    text = _fitted_in(text, _NARROW if panels > 1 else _WIDE)
    setter(text, parse_math=False, usetex=False, **({"fontsize": "small"} if panels > 1 else {}))


def _fitted_in(text: str, width: int) -> str:
    """On two lines. Names often differ only at an end, so it is the middle that goes."""
    if len(text) > 2 * width:
        text = f"{text[: width - 1]}\N{HORIZONTAL ELLIPSIS}{text[-width:]}"
    lines = textwrap.wrap(text, width) if len(text) > width else [text]
    return "\n".join(lines if len(lines) <= 2 else [text[:width], text[width:]])


def _quantity(names: tuple[str, str], derivative: int) -> str:
    return names[1] + (
        _PRIMES[derivative] if derivative < len(_PRIMES) else f", derivative {derivative}"
    )
