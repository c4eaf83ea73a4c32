"""Draw the manual's gallery of simulated cases: python -m benchmarks.gallery."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import batten
from benchmarks.curves import HELD_OUT, bump
from benchmarks.evidence import autoregressive
from benchmarks.harness import rms


def cases(rng):
    x = np.linspace(0, 1, 300)
    wave, noise = np.sin(7 * x), rng.standard_normal((5, 300))
    season = x**2 + (1 + x) * np.exp(np.cos(np.arange(300) * np.pi / 6)) / 4
    peak = 0.5 * x + 3 * bump(x, 0.6, 0.012)
    coded = np.where(np.arange(300) % 47 == 20, -9.99, wave + 0.1 * noise[2])
    yield "a narrow peak", x, peak, peak + 0.12 * noise[0]
    yield (
        "a bouncing ball",
        x,
        HELD_OUT["bouncing ball"](x),
        HELD_OUT["bouncing ball"](x) + 0.02 * noise[4],
    )
    yield "correlated noise", x, wave, wave + 0.3 * autoregressive(rng, 0.7, 300, 1)[:, 0]
    yield "a season", x, season, season + 0.15 * noise[1]
    yield "a code for missing values", x, wave, coded
    yield "noise that grows", x, wave, wave + 0.02 * 50**x * noise[3]
    yield "rounded readings", x, 20 + 0.6 * x, np.round(20 + 0.6 * x, 1)


if __name__ == "__main__":
    each = list(cases(np.random.default_rng(0)))
    figure, rows = plt.subplots(len(each), 2, figsize=(10, 14), sharey="row", layout="constrained")
    for (name, x, truth, y), panels in zip(each, rows, strict=True):
        for model, panel in zip((batten.spline, batten.smooth), panels, strict=True):
            fit = model(x, y)
            fit.plot(ax=panel).get_legend().remove()
            panel.plot(x, truth, color="#c2410c", linewidth=0.8, zorder=5)
            title = f"{name}: {model.__name__}, RMS error {rms(fit.fitted - truth):.2g}"
            panel.set(xlabel="", ylabel="", xticks=[])
            panel.set_title(title, fontsize="medium")
    figure.savefig(Path(__file__).parents[1] / "docs" / "figures" / "gallery.png", dpi=80)
