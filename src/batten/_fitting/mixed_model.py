"""A problem's mean, as the columns of a mixed model."""

from typing import NamedTuple

import numpy as np

from batten._fitting.curve_priors import curve_prior
from batten._fitting.problem import Problem
from batten._smoothers.harmonics import NO_HARMONICS, Harmonics
from batten._smoothers.joint_fit import Question
from batten._smoothers.mixed import Bases, Mixed
from batten._types import Floats, Integers

# Of each season. Any higher matter little to a subject's smooth departure.
_HARMONICS = 6


class MixedModel(NamedTuple):
    mixed: Mixed
    harmonics: Harmonics

    def rows(self, question: Question) -> Floats:
        """Of its design, for what is asked."""
        x, derivative, harmonics = question.x, question.derivative, self.harmonics
        waves = harmonics.at(x, derivative) * np.isin(harmonics.period, question.periods)
        columns = np.hstack([question.columns, waves.view(float)])
        return self.mixed.rows(x, derivative, question.spline, columns)


def mixed_model(
    raw: Problem, s: int, used: Integers, subject: Floats, breaks: Floats
) -> MixedModel:
    """Of series s of a problem that lacks its subjects, on its `used` rows."""
    rows, prior = raw.weighted, curve_prior(raw)
    x, columns, harmonics = rows.x_of(used), np.empty((len(used), 0)), NO_HARMONICS
    if raw.terms is not None and s in (design := raw.design).rows.series:
        job = int(design.rows.series.searchsorted(s))
        frequencies: dict[float, tuple[float, int]] = {}
        for period, highest in zip(design.rows.periods[job], design.highest[job], strict=True):
            # The highest may have a sine that no row sees.
            for multiple in range(1, max(min(highest - 1, _HARMONICS), 1) + 1):
                frequencies.setdefault(float(f"{multiple / period:.9g}"), (period, multiple))
        if frequencies:
            harmonics = Harmonics(*np.array(list(frequencies.values())).T)
        if design.rows.columns:
            columns = design.rows.columns[job][used - rows.starts[s]]
        columns = np.hstack([columns, harmonics.at(x).view(float)])
    bases = Bases(breaks, max(3, prior.order), bool(prior.period))
    numbers = np.unique(subject, return_inverse=True)[1]
    return MixedModel(
        Mixed(bases, x, rows.y[used], rows.used_weights[used], numbers, columns), harmonics
    )
