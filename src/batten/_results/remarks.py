"""Sentences on what is doubtful about a fit, each with its fix."""

from collections.abc import Callable, Iterator

import numpy as np

from batten._errors import in_command, option
from batten._fitting.curve_priors import CurvePrior
from batten._fitting.patchwork import Solved, per_series, posteriors
from batten._fitting.posterior import Posterior
from batten._fitting.selectors import ByCriterion
from batten._inputs.frame import Frame
from batten._results import doubts
from batten._results.landmarks.places import Gaps
from batten._search.harmonics import unseen_share
from batten._types import Flags

# x that covers less than this share of a period says little about a cycle.
_LITTLE_OF_A_CYCLE = 0.25
# More runs along x than this are subjects rather than sweeps.
_MOST_SWEEPS = 4


def remarks(solved: Solved, frame: Frame) -> Iterator[str]:
    first = posteriors(solved)[0]
    prior, sound = first.problem.prior, solved.fault == 0

    def where(doubt: Callable[[Posterior], Flags]) -> str:
        """The start of a sentence, or nothing if no series has it."""
        series = per_series(solved, doubt) & sound
        many = f"In {series.sum():,} of {len(series):,} series"
        return (many if frame.layout.shape else "Here") * bool(series.any())

    chosen = isinstance(first.selector, ByCriterion)
    if chosen and (whose := where(lambda own: own.log_lam == -np.inf)):
        yield (
            f"{whose} the criterion found nothing to smooth away. If the data are noisy, set the "
            f"smoothness yourself, with {option('df')}."
        )
    if not (isinstance(prior, CurvePrior) and sound.any()):
        return
    if frame.wrap is None:
        yield from _about_turns(solved)
    if prior.period:
        yield from _about_period(prior.period, frame)
    elif first.problem.subjects is None:
        yield from _about_runs(solved, frame)
    if first.problem.is_constrained and (whose := where(doubts.contradicts_constraints)):
        yield (
            f"{whose} the rows lie far further from the curve than they would without its "
            f"constraints, and its band does not allow for that. Check {option('constraint')}, "
            f"{option('bounds')} and {option('pins')}."
        )
    if whose := where(doubts.has_repeats):
        yield f"{whose} some rows only repeat others, and were left out so that each counts once."
    if whose := where(doubts.has_gaps_as_zeros):
        yield (
            f"{whose} zeros lie among large counts, as on days with no report. If those days' "
            "counts were lost, make them missing values. If they came later, only a Poisson fit "
            "with no season is sure to keep the total."
        )
    if not frame.layout.shape:
        yield from _about_seasons(first, frame)
    if not frame.layout.shape and chosen and frame.automatic is not None:
        yield from _about_filtering(first, frame)
    if frame.automatic is None and doubts.is_plain(first):
        signs = [(sign, whose) for sign, doubt in doubts.SIGNS.items() if (whose := where(doubt))]
        fix = (
            "Drop --plain to allow for that." if in_command() else "batten.smooth allows for that."
        )
        yield from (f"{whose} {sign}. {fix}" for sign, whose in signs[:1])


def about_gaps(gaps: Gaps, frame: Frame) -> Iterator[str]:
    if frame.max_gap is not None or not len(gaps.ends):
        return
    widest = int((gaps.ends - gaps.starts.x).argmax())
    start, end = map(frame.axis.show, (gaps.starts.x[widest], gaps.ends[widest]))
    whose = f" in series {frame.layout.label(gaps.starts.series[widest])!r}" * bool(
        frame.layout.shape
    )
    others = f", nor {len(gaps.ends) - 1:,} more" * (len(gaps.ends) > 1)
    yield (
        f"The data cannot bridge the gap from {start} to {end}{whose}{others}. The curve there is "
        f"a guess, and gives no landmarks. To leave it blank, pass {option('max_gap')}."
    )


def _about_turns(solved: Solved) -> Iterator[str]:
    if turn := doubts.likely_turn(solved.rows):
        yield (
            f"y leaps by about {turn:.4g} at times, as an angle does when it wraps round. If it is "
            f"one, pass {option('wrap', turn)}."
        )


def _about_period(period: float, frame: Frame) -> Iterator[str]:
    span = float(np.nanmax(frame.x) - np.nanmin(frame.x))
    if span < _LITTLE_OF_A_CYCLE * period:
        yield (
            f"x spans only {span:g}, but {option('period', period)} makes the curve repeat along "
            f"x. If it is y that wraps round, as an angle does, pass {option('wrap', period)} "
            "instead."
        )


def _about_runs(solved: Solved, frame: Frame) -> Iterator[str]:
    for s, runs, row in doubts.differing_runs(solved.rows):
        whose = f"In series {frame.layout.label(s)!r}, " * bool(frame.layout.shape)
        place = frame.axis.show(solved.rows.one(s).x[row])
        turn = f"{whose}{frame.names[0]} turns back after row {row + 1:,}, at {place}"
        subjects = f"If they are subjects, pass {option('subject')}, or the band is too narrow."
        sweeps = (
            "If they are sweeps, fit each with --sweeps, or pick one with --where."
            if in_command()
            else "If they are sweeps, fit each with by=, as --sweeps and --where do in the command."
        )
        fixes = f"{sweeps} {subjects}" if runs <= _MOST_SWEEPS else f"{subjects} {sweeps}"
        yield f"{turn}, and its {runs:,} runs differ, but one curve is fitted to them all. {fixes}"
        return


def _about_seasons(posterior: Posterior, frame: Frame) -> Iterator[str]:
    terms = posterior.problem.terms
    if terms is None or 0 not in (design := posterior.problem.design).rows.series:
        return
    for period, share in zip(
        terms.periods, unseen_share(design.rows, design.highest)[0], strict=True
    ):
        if share:
            yield (
                f"In the season of {frame.axis.show_length(period)}, {share:.0%} of the cycle has "
                "no rows. The fit there, and so the trend's level, are guesses that may be further "
                "off than their bands. Rely on the trend's changes, and on the rest of the cycle."
            )


def _about_filtering(posterior: Posterior, frame: Frame) -> Iterator[str]:
    if cutoff := doubts.smoother_reading(posterior):
        terms = posterior.problem.terms
        no_season = f" and {option('season', 'none')}" * bool(terms and terms.seasons)
        yield (
            "The curve follows fine detail, and is right if that is signal. But noise that was "
            "already filtered or interpolated looks the same. For that reading, pass "
            f"{option('cutoff_period', float(f'{cutoff:.2g}'))}{no_season}."
        )
