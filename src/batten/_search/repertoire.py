"""The harmonics that each series has so far, with their sizes and relative drifts."""

from typing import NamedTuple

import numpy as np

from batten._search.harmonics import Cycles, unseen_share
from batten._smoothers.harmonics import MOST_HARMONICS
from batten._smoothers.joint import Joint
from batten._smoothers.joint_fit import JointFits
from batten._smoothers.joint_rows import JointRows
from batten._types import Flags, Floats, Integers

# Missing rows spread a strong wave over the higher harmonics, so those wait for the residuals.
FIRST_HARMONICS = 8
# If part of the cycle has no rows, sizes fall no faster than this power of the multiple.
_FALL = 2.5
# Rows times harmonics squared that take some seconds; and the harmonics that any series may have.
_AFFORDABLE, _ENOUGH = 2e8, 60
# A harmonic's own drift departs from its season's as if that had been seen with so many df.
_PRIOR_DF = 3.0
# Harmonics have settled when their df would change by less than 1, or by this share.
_SETTLED = 0.1
# With this many rows for each harmonic, they hardly bear on each other. Then only so many are
# searched, unless rows times harmonics squared are too few to matter.
_LONG, _MAJOR, _CHEAP = 10, 6, 1e5
_NEGLIGIBLE_DF, _GREATEST_SIZE = 0.1, 1e12


class Listed(NamedTuple):
    """A joint model, with its harmonics' sizes and relative drifts as `Variances` holds them."""

    joint: Joint
    size: Floats
    drift: Floats


class Repertoire:
    """Its arrays are by job, season and multiple. A harmonic that a job lacks has a size of 0."""

    def __init__(self, rows: JointRows, highest: Integers) -> None:
        """`highest` is the multiple that each job's rows can resolve, of each season."""
        self.rows, self.highest = rows, highest
        self.multiple = np.arange(1, highest.max(initial=1) + 1)
        self.size, self.drift = np.zeros((2, *highest.shape, len(self.multiple)))
        # Those that it has whatever the data show.
        needed = np.where(unseen_share(rows, highest), np.minimum(highest, FIRST_HARMONICS), 1)
        self.needed = self.multiple <= needed[..., None]
        self.most = np.clip(np.sqrt(_AFFORDABLE / rows.n), _ENOUGH, MOST_HARMONICS).astype(np.int64)
        self.cycles = [Cycles(rows, season) for season in range(highest.shape[1])]
        self.repeated = self._belong_to_shorter()

    def _belong_to_shorter(self) -> Flags:
        """As the seventh harmonic of a week does to the day."""
        periods, repeated = self.rows.periods[..., None], np.zeros(self.size.shape, bool)
        for season in range(len(self.cycles) - 1):
            shorter = periods[:, season, None]
            ratio = self.multiple * shorter / periods[:, season + 1 :]
            near = np.abs(ratio - ratio.round()) * self.rows.span[:, None, None] < shorter / 2
            repeated[:, season + 1 :] |= near & (ratio.round() > 0) & (self.multiple > 1)
        return repeated

    def listed(self, picked: Flags, targets: Floats | None = None) -> Listed:
        """These of the harmonics, as they now are."""
        counts = picked.sum((1, 2))
        filled = np.arange(counts.max()) < counts[:, None]
        season, multiple = np.zeros((2, *filled.shape), np.int64)
        _, season[filled], below = picked.nonzero()
        multiple[filled] = below + 1
        size, drift = np.zeros((2, *filled.shape, 1))
        size[filled, 0], drift[filled, 0] = self.size[picked], self.drift[picked]
        return Listed(Joint(self.rows, season, multiple, targets), size, drift)

    def major(self, which: Integers) -> Flags:
        """A pass costs the square of the harmonics, so a long search holds the weak ones fixed."""
        major: Flags = self.size > 0
        count, n = major[which].sum((1, 2)), self.rows.n[which]
        long = (count > _MAJOR) & (n > _LONG * count) & (n * count**2 > _CHEAP)
        if len(jobs := which[long]):
            major[jobs] &= (_ranks(self.size[jobs]) < _MAJOR) | (self.multiple == 1)
        return major

    def add(self, which: Integers, forces: Floats, highest: int) -> Floats:
        """Those that are needed or stand out in the residuals. Returns each job's evidence."""
        size, counts = self.size[which], np.zeros_like(self.highest)
        counts[which] = np.minimum(self.highest[which], highest)
        evidence, sizes = found = np.zeros((2, *size.shape))
        for season, cycles in enumerate(self.cycles):
            own = np.array(cycles.standing_out(forces, counts[:, season].copy()))
            found[:, :, season, : own.shape[2]] = own[:, which]
        evidence[self.needed[which]] = np.inf
        evidence[(size > 0) | self.repeated[which]] = 0
        room = self.most[which] - (size > 0).sum((1, 2))
        if ((new := evidence > 0).sum((1, 2)) > room).any():
            new &= _ranks(evidence) < room[:, None, None]
        # Weak harmonics drift less than strong ones, but not in proportion.
        strongest = np.maximum(sizes, size).max(2, keepdims=True)
        self.drift[which] = np.where(new, np.sqrt(sizes * strongest), self.drift[which])
        self.size[which] = self._with_floors(which, np.where(new, sizes, size))
        return np.asarray(evidence.sum((1, 2), where=new))

    def _with_floors(self, which: Integers, size: Floats) -> Floats:
        """No data can show that the harmonics which would shape an unseen stretch are small."""
        size = np.minimum(size, _GREATEST_SIZE)
        own = self.needed[which] & (size > 0)
        floors = (size * own).max(2, keepdims=True) / self.multiple**_FALL
        return np.asarray(np.maximum(size, floors * own))

    def resize(self, fits: JointFits) -> Flags:
        """By MacKay's rule, a variance grows by its roughness over its df. Says if it matters."""
        which, size = fits.which, self.size[fits.which]
        has, listed = size > 0, fits.joint.multiple[which] > 0
        shares = np.zeros((4, *size.shape))
        shares[:, has] = np.array([*fits.of_size, *fits.of_drift])[:, listed]
        roughness, fitted_df, drift_roughness, drift_df = shares
        df = np.clip(fitted_df, 1e-9, 2)
        grown = self._with_floors(which, size * np.maximum(roughness / df, 0.1))
        growth = grown / np.where(has, size, 1)
        faster = (drift_roughness + _PRIOR_DF) / (np.maximum(drift_df, 0) + _PRIOR_DF)
        new_df = 2 * growth * df / (2 - df + growth * df)
        change = np.abs(new_df - df) + np.abs(drift_df * (np.sqrt(faster) - 1))
        # With hardly any noise, a size that is far too small costs no df, but still biases the fit.
        change += np.maximum(growth - 1, 0) * df * (1 - df / 2) / _PRIOR_DF
        matters = change.sum((1, 2)) > np.maximum(1, _SETTLED * (fitted_df + drift_df).sum((1, 2)))
        kept = (new_df + drift_df > _NEGLIGIBLE_DF) | self.needed[which]
        self.size[which[matters]] = (grown * kept)[matters]
        self.drift[which[matters]] *= (faster * kept)[matters]
        return np.asarray(matters)


def _ranks(values: Floats) -> Integers:
    """Within each job, from 0 for the greatest. The first wins a tie."""
    order = np.argsort(-values.reshape(len(values), -1), kind="stable")
    return np.asarray(order.argsort().reshape(values.shape))
