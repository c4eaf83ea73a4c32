"""The revisions that some settings ask for."""

from importlib import import_module
from typing import Any

from batten._fitting.problem import Problem
from batten._fitting.settle import Revision
from batten._inputs.frame import Frame
from batten._options import SplineOptions, declared


def configured(
    problem: Problem, settings: dict[str, Any], frame: Frame
) -> tuple[Problem, list[Revision]]:
    """The problem as they want it at the start, and the revisions in the order of their turns."""
    names = {
        own.revision: None
        for name, own in declared(SplineOptions).items()
        if own.revision and settings[name] is not own.default
    }
    revisions: list[Revision] = []
    for name in names:
        problem, own = import_module(f"batten._revisions.{name}").configure(
            problem, settings, frame
        )
        revisions += own
    return problem, revisions
