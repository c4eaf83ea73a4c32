"""Plots of fits. They draw what the results report, and compute nothing of their own."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import matplotlib.dates
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from batten._errors import InputError

if TYPE_CHECKING:
    from batten._results.curve import Curve
    from batten._results.fit import Fit
    from batten._results.selection import Selection

MAX_SERIES = 100
CURVE, DATA, ACCENT = "#1f5fa8", "#555555", "#c2410c"
_PRIMES = ("", "\N{PRIME}", "\N{DOUBLE PRIME}", "\N{TRIPLE PRIME}")


def curves(
    fit: "Curve",
    derivative: int | Sequence[int] = 0,
    ax: Any = None,
    level: float = 0.95,
    simultaneous: bool = False,
    titles: Sequence[str] | None = None,
) -> Any:
    """The axes drawn on: one, or an array of them.

    Of many series, the first MAX_SERIES are drawn.
    """
    derivatives = list(derivative) if isinstance(derivative, Sequence) else [derivative]
    labels = fit.labels[:MAX_SERIES] if fit.shape else []
    fits = [fit[label] for label in labels] or [fit]
    axes = _grid(len(fits), len(derivatives)) if ax is None else np.array(ax, object, ndmin=1)
    if axes.size != len(fits) * len(derivatives):
        raise InputError(
            f"ax must hold {len(fits) * len(derivatives)} axes, one for each series and "
            f"derivative, but it holds {axes.size}."
        )
    axes = axes.reshape(len(fits), len(derivatives))
    for i, (one, stack) in enumerate(zip(fits, axes, strict=True)):
        for panel, k in zip(stack, derivatives, strict=True):
            _draw_curve(one, k, panel, level, simultaneous)
            if len(fits) == 1 or len(derivatives) > 1:
                _label(panel.set_ylabel, _quantity(fit.names, k), len(fits))
        if labels:
            _label(stack[0].set_title, titles[i] if titles else _text(labels[i]), len(fits))
    _finish(fit, axes, derivatives, own_figure=ax is None)
    if len(fits) == 1:
        axes[0, 0].legend(frameon=False, fontsize="small")
    return axes.item() if axes.size == 1 else axes.squeeze()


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


def _draw_curve(fit: "Curve", derivative: int, ax: Any, level: float, simultaneous: bool) -> None:
    _tidy(ax)
    if fit.failures:
        ax.text(0.5, 0.5, "no fit", ha="center", va="center", transform=ax.transAxes)
        return
    x, df = fit.x, fit._random.df[0]
    ordered = np.sort(x[x == x])
    # A season has more breaks than rows only where it needs them.
    count = int(min(max(500, 10 * df, 2 * (len(fit.knots) - len(ordered))), 20_000))
    # Points of the data too, so that a cluster gets its share of the resolution.
    grid = np.union1d(fit.grid(count), ordered[:: max(len(ordered) // count, 1)])
    grid = np.union1d(grid, fit._frame.axis.from_numbers(fit._random.pieces.corners))
    if derivative == 0 and (dots := fit._dots()):
        _draw_points(ax, x, *dots)
    if derivative < fit.order:
        band = fit.interval(grid, derivative, level, simultaneous)
        name = f"{100 * level:g}% {'simultaneous' if simultaneous else 'pointwise'} band"
        ax.fill_between(
            _plottable(grid), *band, color=CURVE, alpha=0.22, linewidth=0, label=name, zorder=3
        )
    ax.plot(
        _plottable(grid),
        fit(grid, derivative),
        color=CURVE,
        linewidth=1.4,
        label=f"fit, df = {df:.1f}",
        zorder=4,
    )
    _mark_times(ax, x)


def _draw_points(ax: Any, x: Any, y: Any, outliers: Any) -> None:
    x, size = _plottable(x), float(np.clip(45 / math.sqrt(len(x)), 0.6, 4))
    ax.plot(
        x[~outliers],
        y[~outliers],
        "o",
        color=DATA,
        markersize=size,
        markeredgewidth=0,
        alpha=0.75,
        label="data",
        rasterized=len(x) > 5000,
    )
    if outliers.any():
        ax.plot(
            x[outliers], y[outliers], "x", color=ACCENT, markersize=max(size, 3), label="set aside"
        )


def parts(fit: "Fit", level: float, simultaneous: bool = False) -> Any:
    shown = [fit, *([fit.trend, *fit.seasons.values()] if fit.seasons else [])]
    *panels, last = _grid(1, len(shown) + 1)[0]
    last.figure.set_size_inches(9, 1 + 1.8 * (len(shown) + 1))
    for curve, panel in zip(shown, panels, strict=True):
        _draw_curve(curve, 0, panel, level, simultaneous)
        _label(panel.set_ylabel, curve.names[1].removeprefix(f"{fit.names[1]}, "))
    panels[0].legend(frameon=False, fontsize="small")
    _draw_points(_tidy(last), fit.x, fit.residuals, fit.outliers)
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
    setter(text, parse_math=False, usetex=False, **({"fontsize": "small"} if panels > 1 else {}))


def _quantity(names: tuple[str, str], derivative: int) -> str:
    return names[1] + (
        _PRIMES[derivative] if derivative < len(_PRIMES) else f", derivative {derivative}"
    )


def _text(label: Any) -> str:
    return ", ".join(map(str, label)) if isinstance(label, tuple) else str(label)
