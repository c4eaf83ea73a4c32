"""A spline with terms beside it, for any number of series: Wahba's partial spline.

To the search for lam, a season is just more correlated noise, and a free column is one more
direction that is not penalised.
"""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from batten._errors import InputError, option
from batten._inputs.knots import Knots
from batten._inputs.rows import Rows
from batten._kernels.tracing import WIDTH
from batten._smoothers import stencils
from batten._smoothers.joint import Joint, Variances
from batten._smoothers.joint_fit import JointFit, JointFits
from batten._smoothers.smoother import Solution
from batten._smoothers.state_space import FEW_KNOTS
from batten._summary import Elementwise, Summary
from batten._types import Floats, Integers


def refuse_with_terms(what: str) -> NoReturn:
    raise InputError(
        f"{what} is for a spline alone. With a season, covariates, jumps or kinks, drop it or use "
        f"{option('criterion', 'reml')}."
    )


class PartialSpline:
    """A series with no fit is no job of `joint`.

    `variances` are all but lam. `rest` solves the spline alone, for y less offsets.
    """

    def __init__(
        self,
        rows: Rows,
        knots: Knots,
        joint: Joint,
        variances: Variances,
        rest: Callable[[Floats, Floats], Floats],
    ) -> None:
        self.rows, self.knots, self.joint, self.rest = rows, knots, joint, rest
        self.count, self.variances, self.series = rows.count, variances, joint.rows.series
        self.job = np.full(self.count, -1)
        self.job[self.series] = np.arange(len(self.series))
        self.known: list[JointFit | None] = [None] * self.count  # the latest of each series
        self._offsets: tuple[Sequence[JointFit | None], Floats] = [], np.empty(0)

    def _each(self, per_job: Any) -> Floats:
        return np.asarray(np.append(per_job, np.nan)[self.job])

    def _at(self, jobs: Integers, log_lam: Floats) -> Variances:
        return Variances(log_lam, *(own[jobs] for own in self.variances[1:]))

    @property
    def _components(self) -> Integers:
        """At least as many as lam acts on, for each job."""
        rows = self.joint.rows
        return np.asarray(np.minimum(rows.knot_counts - rows.order, rows.n - rows.null_dimension))

    @property
    def most_df(self) -> Floats:
        return self._each(self.joint.rows.null_dimension + self._components)

    def survey(self, which: Integers) -> Summary:
        roughest = np.nan_to_num(self._each(self.joint.rows.roughest)[which])
        extent = np.fmax.reduce(self._each(self.joint.rows.smoothest)[which] - roughest, initial=0)
        fewest = int(self.knots.counts[which].min())
        stencil = stencils.survey_onward(extent, fine=fewest <= FEW_KNOTS)
        return self._summarise(which, roughest, stencil)

    def zoom(self, which: Integers, centres: Floats) -> Summary:
        return self._summarise(which, centres, stencils.window())

    def _summarise(self, which: Integers, origins: Floats, stencil: stencils.Stencil) -> Summary:
        """The stencil is for L = sum log(1 + lam d), which is the log determinant plus a line."""
        rows, sound = self.joint.rows, self.job[which] >= 0
        figures = rows.n, rows.null_dimension, self._components, rows.square, rows.summary_unit
        n, null, free, square, unit = (self._each(own)[which, None] for own in figures)
        logs, misfits = found = np.full((2, len(which), len(stencil.nodes)), np.nan)
        if sound.any():
            jobs = self.job[which[sound]].repeat(len(stencil.nodes) // WIDTH)
            candidates = self._at(jobs, (origins[sound, None] + stencil.nodes).reshape(-1, WIDTH))
            found[:, sound] = np.reshape(
                self.joint.likelihood(jobs, candidates), (2, -1, len(stencil.nodes))
            )
        logs -= (n - null) * np.log(self._each(rows.lightness)[which, None])
        log_determinant, slack, slack_2 = stencil.apply(logs + free * stencil.nodes)[:3]
        penalised, rss = np.maximum(stencil.apply(misfits)[3:], 1e-16 * misfits[:, :1])
        slack = np.clip(slack, 1e-100, free + 1e-100)
        slack_2 = np.clip(slack_2, slack**2 / (free + 1e-100), slack)
        return Summary(
            log_lam=origins[:, None] + stencil.outputs,
            rss=rss * square,
            df=null + free - slack,
            residual_df=n - null - free + slack,
            trace_of_square=null + free - 2 * slack + slack_2,
            residual_trace_of_square=n - null - free + slack_2,
            log_determinant=log_determinant - free * stencil.outputs,
            penalised_rss=penalised * square,
            n=n,
            null_dimension=null,
            unit=unit,
            extras=_NoExtras(),
        )

    def spectrum(self, s: int) -> NoReturn:
        refuse_with_terms("The spectrum")

    def fits(self, log_lam: Floats) -> list[JointFit | None]:
        wanted = (self.job >= 0) & ~np.isnan(log_lam)
        known = np.array([np.nan if own is None else own.log_lam for own in self.known])
        if len(stale := np.flatnonzero(wanted & (known != log_lam))):
            jobs = self.job[stale]
            fits = JointFits(self.joint, jobs, self._at(jobs, log_lam[stale, None]))
            for place, s in enumerate(stale.tolist()):
                self.known[s] = JointFit(fits, place)
        return [own if yes else None for own, yes in zip(self.known, wanted.tolist(), strict=True)]

    def likelihood(self, log_lam: Floats) -> tuple[Floats, Floats]:
        """Each series' log determinant, and its misfit in the knots' units."""
        found, rows = np.full((2, self.count), np.nan), self.joint.rows
        for s, fit in enumerate(self.fits(log_lam)):
            if fit is not None:
                found[:, s] = fit.fits.log_determinant[fit.place], fit.fits.misfit[fit.place]
        lightness, freedom = self._each(rows.lightness), self._each(rows.n - rows.null_dimension)
        return found[0] - freedom * np.log(lightness), found[1] * lightness

    def offsets(self, fits: Sequence[JointFit | None]) -> Floats:
        """What the terms add to each row. The latest are kept, so do not write to them."""
        if fits == self._offsets[0]:
            return self._offsets[1]
        rows, offsets = self.rows, np.zeros(len(self.rows.y))
        for s, fit in enumerate(fits):
            if fit is None:
                continue
            x, own = rows.points.own(s)
            if len(fit.harmonics.period):
                offsets[fit.positions] = fit.seasonal_of() * fit.rows.y_unit[fit.job]
                if len(fit.x) < len(x):
                    others = np.ones(len(x), bool)
                    others[fit.positions - own.start] = False
                    offsets[own][others] = fit.waves(fit.harmonics.period > 0).at(x[others])
            if fit.rows.columns:
                offsets[own] += fit.rows.columns[fit.job] @ fit.coefficients
        self._offsets = fits, offsets
        return offsets

    def within_limits(self, log_lam: Floats) -> Floats:
        """An interpolant would leave nothing for the terms, so the roughest fit stops short."""
        return np.where(log_lam == -np.inf, self._each(self.joint.rows.roughest), log_lam)

    def solve(self, log_lam: Floats) -> Solution:
        fits, totals, rows = self.fits(log_lam), np.zeros((4, self.count)), self.joint.rows
        for s, fit in enumerate(fits):
            if fit is not None:
                job, left = fit.job, max(fit.fits.residual_df[fit.place], 0)
                rss = fit.fits.rss[fit.place] * rows.square[job]
                totals[:, s] = rows.n[job] - left, left, rss, rows.summary_unit[job]
        offsets = self.offsets(fits)
        return Solution(self.rest(offsets, self.within_limits(log_lam)) + offsets, *totals)


class _NoExtras:
    def leave_one_out(self) -> Floats:
        refuse_with_terms("Leave-one-out")

    def spectral_sum(self, of_shrinkage: Elementwise, of_sizes: Elementwise | None) -> Floats:
        refuse_with_terms("This criterion")
