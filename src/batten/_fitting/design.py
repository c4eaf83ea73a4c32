"""Which series can have their terms, and their rows as the joint filter wants them."""

import math
from typing import NamedTuple

import numpy as np

from batten._fitting.terms import Seasons, Terms
from batten._inputs.knots import Knots
from batten._inputs.rows import Rows
from batten._kernels.joint import GAP
from batten._smoothers.harmonics import MOST_MULTIPLE, turns_of
from batten._smoothers.joint import Joint, Variances
from batten._smoothers.joint_rows import JointRows
from batten._types import Flags, Floats, Integers

# With less of the record than this many periods, a season cannot be told from the trend.
LEAST_CYCLES = 1.5
# A column is explained if no more than this share of it is left, which rounding in a file can be.
_EXPLAINED = 1e-6
# Rows lie on a lattice if their gaps agree this well, on a circle of one usual gap. If they do not,
# they resolve waves shorter than two gaps, up to this multiple.
_ON_LATTICE, _BETWEEN_GAPS = 0.8, 6
# Rows whose phases agree this well see only one point of the cycle.
_ONE_PHASE = 0.98


class Flaw(NamedTuple):
    """Why a series cannot have its terms."""

    kind: str  # "short", "aliased", "one-sided", "missing", "few" or "explained"
    which: int  # the season, or the free column
    figure: float = math.nan  # the span, the usual gap, or a row


class Design:
    """The jobs of `rows` are the series that have knots and no flaw."""

    def __init__(self, terms: Terms, rows: Rows, knots: Knots, order: int) -> None:
        self.flaws: dict[int, Flaw] = {}
        # Which of the free columns each series has: it may lack a category.
        self.present: Flags = np.ones((rows.count, terms.count), bool)
        sound, columns = knots.tallies["fault"] == 0, {}
        for s, used in enumerate(rows.in_order() if terms.count else ()):
            if sound[s]:
                own = terms.columns(rows, s)
                self._check_columns(terms, rows, s, used, own[used - rows.starts[s]], order)
                columns[s] = own[:, self.present[s]]
        periods = np.empty((rows.count, 0)) if terms.seasons is None else terms.seasons.each

        def lay_out() -> None:
            sound[list(self.flaws)] = False
            series = np.flatnonzero(sound)
            free = [columns[s] for s in series.tolist()] if columns else []
            self.rows = JointRows(rows, knots, series, order, periods[series], free)
            self.highest = _highest_multiples(self.rows)  # for each job and season

        lay_out()
        self._check_jobs()
        if sound[list(self.flaws)].any():  # Those flaws show only once the rows are laid out.
            lay_out()

    def _check_columns(
        self, terms: Terms, rows: Rows, s: int, used: Integers, columns: Floats, order: int
    ) -> None:
        """The `used` rows are by ascending x, and the columns are on those."""
        (low, high), first_step = rows.x_of(used[[0, -1]]), len(terms.indicators)
        sides = np.r_[
            (terms.jumps > low) & (terms.jumps <= high), (terms.kinks > low) & (terms.kinks < high)
        ]
        self.present[s, :first_step] = columns[:, :first_step].any(0) | (terms.indicators == 0)
        if not np.isfinite(columns).all():
            row, column = np.argwhere(~np.isfinite(columns))[0]
            self.flaws[s] = Flaw("missing", column, used[row] - rows.starts[s])
        elif not sides.all():
            self.flaws[s] = Flaw("one-sided", first_step + int(sides.argmin()))
        elif len(used) < (least := order + self.present[s].sum()):
            self.flaws[s] = Flaw("few", least, len(used))

    def _check_jobs(self) -> None:
        rows = self.rows
        covered, gap = rows.x[rows.lasts] - rows.x[rows.firsts], rows.usual_gap * rows.span
        short = (covered + gap)[:, None] < LEAST_CYCLES * rows.periods
        short |= rows.knot_counts[:, None] < 2
        explained, unresolved = rows.novelty <= _EXPLAINED, short | (self.highest == 0)
        for job in np.flatnonzero(explained.any(1) | unresolved.any(1)).tolist():
            s = int(rows.series[job])
            if explained[job].any():
                from_the_end = explained[job].argmax() - explained.shape[1]
                self.flaws[s] = Flaw("explained", self.present[s].nonzero()[0][from_the_end])
            elif short[job, season := int(unresolved[job].argmax())]:
                self.flaws[s] = Flaw("short", season, covered[job])
            else:
                self.flaws[s] = Flaw("aliased", season, gap[job])

    def model(
        self, seasons: Seasons | None, log_decay: Floats, nugget: Floats
    ) -> tuple[Joint, Variances]:
        """With each series' harmonics and noise. Its log lam is 0."""
        rows, series = self.rows, self.rows.series
        lists = [np.empty((4, 0))] * rows.count
        if seasons is not None:
            fields = seasons.period, seasons.multiple, seasons.size, seasons.drift
            lists = list(map(np.array, zip(*(own[series] for own in fields), strict=True)))
        padded = np.zeros((4, rows.count, max((own.shape[1] for own in lists), default=0)))
        for job, own in enumerate(lists):
            padded[:, job, : own.shape[1]] = own
        period, multiple, size, drift = padded
        season = (period[..., None] > rows.periods[:, None]).sum(2)
        noise = np.zeros((rows.count, 1)), log_decay[series, None], nugget[series, None]
        variances = Variances(*noise, size[..., None], drift[..., None])
        return Joint(rows, season, multiple.astype(np.int64)), variances


def _highest_multiples(rows: JointRows) -> Integers:
    """That distinct x can tell from the lower ones; 0 if they cannot see the first."""

    def agreement(turns: Floats, counted: Flags) -> Floats:
        total = np.abs(rows.total(turns.view(complex)[:, 0] * counted))
        return np.asarray(total / np.maximum(rows.total(counted), 1))

    # Months are a little shorter than their median.
    highest = rows.periods / (2 * rows.usual_gap * rows.span)[:, None] + 0.15
    highest = np.minimum(highest, MOST_MULTIPLE).astype(np.int64)
    between = np.minimum(_BETWEEN_GAPS, rows.knot_counts // 10)[:, None]
    if (between > highest).any():
        gaps = rows.table[:, GAP]
        even = agreement(turns_of(gaps, rows.spread(rows.usual_gap)), gaps > 0) > _ON_LATTICE
        highest = np.maximum(highest, between * ~even[:, None])
    for season, turns in enumerate(rows.turns):
        highest[agreement(turns, rows.is_new) > _ONE_PHASE, season] = 0
    return np.asarray(highest)
