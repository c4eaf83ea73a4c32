"""`smooth`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

from batten import _threads
from batten._choice.all_series import choose_all
from batten._choice.contest import Contest, Model
from batten._choice.tolls import tolls
from batten._fitting import faults
from batten._fitting.patchwork import Solved
from batten._inputs.frame import Frame
from batten._inputs.numbers import whole_number
from batten._models.curves import read_request
from batten._models.derivatives import order_for
from batten._models.settings import Settings, read_selector, takes
from batten._options import AUTOMATIC, MAX_ORDER, SmoothOptions
from batten._results.fit import Fit
from batten._revisions.asked import configured


@takes(SmoothOptions)
def smooth(x: Any, y: Any, **options: Unpack[SmoothOptions]) -> Fit:
    """Fit the right smooth curve: look at the data, and pick a model for each series by evidence.

    It chooses each of `order`, `adaptive`, `noise`, `varying_noise`, `outliers` and `season` that
    is left as "auto". `print(fit)` says what it found, and `fit.model` holds the choices.

    Args:
        x: Numbers, dates or durations, in any order, with ties if need be.
        y: A value for each x, or many series of them. Missing values are left out.
    """
    solved, frame, workers = choose(x, y, options)
    faults.report(solved, frame, stacklevel=3)
    return Fit(solved, frame, workers)


def choose(x: Any, y: Any, given: Mapping[str, Any]) -> tuple[Solved, Frame, int | None]:
    """Also the limit on threads."""
    left = [name for name in AUTOMATIC if _is_auto(given.get(name, "auto"))]
    derivative = whole_number("derivative", given.get("derivative", 0), 0, MAX_ORDER - 1)
    plain = Model(order_for(derivative))._asdict() | {"season": None}
    start = {**given, **{name: plain[name] for name in left}}
    if "noise" in left and given.get("phi") is not None:
        start["noise"] = "ar1"
    problem, settings, frame = read_request(SmoothOptions, x, y, start)
    settings["noise"] = settings["noise"] or "independent"
    free = [name for name in left if not _is_implied(name, settings)]
    by_derivative = ["derivative"] * ("order" in left and settings["order"] > 2)
    frame = replace(frame, automatic=(*free, *by_derivative))
    selector = read_selector(settings, configured(problem, settings, frame)[0], frame.layout)
    options: Any = {name: settings[name] for name in AUTOMATIC}
    first = Model(**options)._replace(season=tuple(settings["season"] or ()))
    with _threads.limited(settings["workers"]):
        solved = choose_all(Contest(problem, settings, frame, tolls), first, free, selector)
    return solved, frame, settings["workers"]


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def _is_implied(name: str, settings: Settings) -> bool:
    """Whether the other options leave no choice of this one."""
    # A lam or a df would mean something else at another order, or with a profile.
    smoothness = settings["lam"] is not None or settings["df"] is not None
    implied = {
        "order": smoothness or settings["order"] > 2,
        "adaptive": smoothness or settings["cutoff_period"] is not None,
        "noise": settings["phi"] is not None,
        "season": settings["period"] is not None,
    }
    return bool(implied.get(name))
