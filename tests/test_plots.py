"""What the pictures hold, and what a notebook shows."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex

import batten

X = np.linspace(0, 10, 100)
Y = np.sin(X)[:, None] + np.random.default_rng(0).normal(0, 0.2, (100, 3)) + [0, 1, 2]


def legend(ax):
    return [own.get_text() for own in ax.get_legend().get_texts()]


def curves(ax):
    return [own for own in ax.lines if own.get_linestyle() != "None"]


def test_colours_and_labels_are_matplotlibs():
    ax = batten.spline(X, Y[:, 0]).plot(c="green", label="mine", lw=3)
    (line,) = curves(ax)
    assert (line.get_color(), line.get_linewidth(), "mine" in legend(ax)) == ("green", 3, True)
    assert to_hex(ax.collections[0].get_facecolor()) == to_hex("green")


@pytest.mark.parametrize("how", ["overlay", "ax", "in turn"])
def test_groups_overlay_in_their_own_colours_with_their_names(how):
    names = ["_control", "$5 dose$", "high"]
    fit, ax = batten.spline(X, pd.DataFrame(Y, columns=names)), plt.subplots()[1]
    if how == "in turn":
        for one in fit:
            one.plot(ax=ax)
    else:
        ax = fit.plot(overlay=True) if how == "overlay" else fit.plot(ax=ax)
    assert sorted(legend(ax)) == sorted(names)
    assert len({own.get_color() for own in curves(ax)}) == 3
    ax.figure.canvas.draw()


def test_quantiles_share_a_panel_and_their_dots():
    ax = batten.spline(X, Y[:, 0], quantile=[0.1, 0.9]).plot()
    assert (len(curves(ax)), len(ax.lines), {"0.1", "0.9"} <= set(legend(ax))) == (2, 3, True)


def test_the_band_is_the_one_asked_for(smooth, tmp_path):
    fit = batten.spline(X, Y[:, 0])
    ax = fit.plot(prediction=True, level=0.9)
    top = ax.collections[0].get_paths()[0].vertices[:, 1].max()
    assert top == pytest.approx(fit.interval(prediction=True, level=0.9)[1].max(), abs=0.01)
    content = pd.DataFrame({"x": X, "y": Y[:, 0]}).to_csv(index=False)
    smooth(content, "--interval", "prediction", "--plot", tmp_path / "a.svg")
    assert "95% prediction band" in (tmp_path / "a.svg").read_text()


def test_landmarks_and_rows_set_aside_are_marked():
    fit = batten.smooth(X, np.where(np.arange(100) % 40, Y[:, 0], -999))
    ax = fit.plot(marks=[fit.peaks(), fit.minimum(), fit.spans()])
    marked = [own.get_xdata().tolist() for own in ax.lines if own.get_markeredgecolor() == "black"]
    assert marked == [fit.peaks().x.tolist(), [fit.minimum().x]]
    assert len(ax.patches) == len(fit.spans())
    assert ("set aside" in legend(ax), ax.get_ylim()[0] > -5) == (True, True)


def test_a_periodic_fit_is_folded_into_one_cycle():
    fit = batten.spline(X + 100, Y[:, 0], period=2 * np.pi)
    ax = fit.plot(marks=fit.cycles())
    assert np.ptp(np.concatenate([own.get_xdata() for own in ax.lines])) == pytest.approx(2 * np.pi)


def test_long_names_do_not_overlap():
    names = [
        f"a very long name of an instrument's channel, as exported, number {k}" for k in range(9)
    ]
    axes = batten.spline(X, pd.DataFrame(np.tile(Y, 3), columns=names)).plot()
    axes[0].figure.canvas.draw()
    boxes = [own.title.get_window_extent() for own in axes]
    assert all(own.count_overlaps(boxes) == 1 for own in boxes)
    assert len({own.get_title() for own in axes}) == 9


def test_a_notebook_shows_a_short_table_with_text_escaped():
    fit = batten.spline(X, pd.DataFrame(np.tile(Y, 10), columns=[f"<b>{k}" for k in range(30)]))
    page = fit._repr_html_()
    assert ("<b>" in page, "&lt;b&gt;0" in page, "10 more" in page) == (False, True, True)
    assert fit["<b>0"].peaks()._repr_html_().count("<tr>") == 3
