"""A fit as a description in JSON's types, and named arrays. docs/saved-fits.md is the format."""

import dataclasses
import types
import typing
from importlib import import_module
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from batten import __version__, criteria
from batten._errors import InputError
from batten._fitting.patchwork import Patch, Patchwork, Solved, posteriors
from batten._fitting.posterior import Posterior
from batten._fitting.terms import NO_TERMS
from batten._inputs.frame import Frame
from batten._inputs.rows import Rows
from batten._options import PSplineOptions, declared
from batten._parts import Along, Part, listed
from batten._storage.frames import read_frame, write_frame
from batten._storage.store import Store, require
from batten._summary import Summary
from batten._types import Floats

FORMAT, VERSION = "batten fit", 1
# What reading a description that has been tampered with can raise.
DAMAGE = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RuntimeError)
_CRITERIA = {
    name: kind
    for name, kind in vars(criteria).items()
    if isinstance(kind, type) and dataclasses.is_dataclass(kind) and hasattr(kind, "score")
}


class State(TypedDict):
    description: dict[str, Any]
    arrays: dict[str, NDArray[Any]]
    objects: list[Any]  # the caller's own, which only a pickle can carry


@dataclasses.dataclass(frozen=True, repr=False)
class AbsentCriterion:
    """In place of the user's own criterion, since a file holds no code."""

    name: str

    def __repr__(self) -> str:
        return self.name

    def score(self, summary: Summary) -> Floats:
        raise InputError(
            f"The criterion {self.name} was your own, and so was not saved. To see its scores, "
            "fit again."
        )


def to_state(posterior: Solved, frame: Frame, workers: int | None, pickling: bool) -> State:
    store = Store(objects=[] if pickling else None)
    description = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": __version__,
        "posterior": _write(posterior, "posterior", store),
        "frame": write_frame(frame, posterior.rows, store),
        "workers": workers,
    }
    return State(description=description, arrays=store.arrays, objects=store.objects or [])


def from_state(state: State, name: str) -> tuple[Solved, Frame, int | None]:
    """Kernels trust their input, so all that they rely on is checked here."""
    description, store = state["description"], Store(state["arrays"], state["objects"])
    check_version(description, name)
    for module in "curve_priors", "ridge_prior":
        import_module(f"batten._fitting.{module}")
    for option in declared(PSplineOptions).values():
        if option.revision:  # It may have parts of its own.
            import_module(f"batten._revisions.{option.revision}")
    try:
        posterior = _read_solved(description["posterior"], store)
        workers = description["workers"]
        require(workers is None or (type(workers) is int and workers > 0), "workers")
        frame = read_frame(description["frame"], posterior.rows, store)
        labels = sum(len(own.labels) for own in frame.covariates)
        each = [own.problem.terms or NO_TERMS for own in posteriors(posterior)]
        require(
            {(len(own.indicators), own.count) for own in each} == {(labels, each[0].count)},
            "covariates",
        )
        return posterior, frame, workers
    except DAMAGE as error:
        raise damaged(name, error) from error


def check_version(description: Any, name: str) -> None:
    if not isinstance(description, dict) or description.get("format") != FORMAT:
        raise InputError(f"{name} is not a saved fit. Make one with fit.save(path) or --save.")
    version = description.get("version")
    if type(version) is not int or version < 1:
        raise damaged(name, ValueError("it has no version"))
    if version > VERSION:
        raise InputError(
            f"{name} was saved by batten {str(description.get('written_by'))[:20]} in format "
            f"{version}, but batten {__version__} reads formats up to {VERSION}. Upgrade batten."
        )


def damaged(name: str, error: BaseException) -> InputError:
    cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
    return InputError(f"{name} is damaged: {cause[:200]}. Restore it from a copy, or fit again.")


def _write(value: Any, path: str, store: Store) -> Any:
    if isinstance(value, Patchwork):
        patches = [
            {
                name: _write(own, f"{path}.{p}.{name}", store)
                for name, own in patch._asdict().items()
            }
            for p, patch in enumerate(value.patches)
        ]
        return {
            "kind": "patchwork",
            "rows": _write(value.rows, f"{path}.rows", store),
            "patches": patches,
        }
    if isinstance(value, Part):
        names = [own.name for own in dataclasses.fields(typing.cast("Any", value))]
        parts = {name: _write(getattr(value, name), f"{path}.{name}", store) for name in names}
        return {"kind": value.kind} | parts
    if isinstance(value, Rows):
        names = ["x", "shares_x", "y", "weights", "starts"]
        return {name: _write(getattr(value, name), f"{path}.{name}", store) for name in names}
    if isinstance(value, np.ndarray) and value.dtype == object:
        lengths = store.put(f"{path}.lengths", np.array([len(own) for own in value]))
        return {
            "lengths": lengths,
            "values": store.put(f"{path}.values", np.concatenate(list(value))),
        }
    if isinstance(value, np.ndarray):
        return store.put(path, value)
    if isinstance(value, criteria.Criterion):
        return _write_criterion(value, store)
    return value.item() if isinstance(value, np.generic) else value


def _write_criterion(criterion: Any, store: Store) -> Any:
    name = type(criterion).__name__
    if _CRITERIA.get(name) is not type(criterion):
        return {"name": repr(criterion), "object": store.keep(criterion)}
    given = {name: _write(value, "", store) for name, value in vars(criterion).items()}
    return {"name": name, "parameters": given}


def _read_criterion(entry: Any, store: Store) -> Any:
    if "parameters" not in entry:
        kept = entry["object"]
        return AbsentCriterion(str(entry["name"])) if kept is None else store.kept(kept)
    given = {
        name: _read_criterion(value, store) if isinstance(value, dict) else value
        for name, value in entry["parameters"].items()
    }
    return _CRITERIA[entry["name"]](**given)


def _read_solved(entry: Any, store: Store) -> Solved:
    if entry["kind"] != "patchwork":
        return _read_posterior(entry, store)
    rows = _read_rows(entry["rows"], store)
    patches = [
        Patch(store.get(own["series"], np.int64), _read_posterior(own["posterior"], store))
        for own in entry["patches"]
    ]
    every = np.sort(np.concatenate([series for series, _ in patches]))
    require(np.array_equal(every, np.arange(rows.count)), "patches")
    for series, own in patches:
        require(np.array_equal(np.diff(rows.starts)[series], np.diff(own.rows.starts)), "patches")
    return Patchwork(rows, patches)


def _read_posterior(entry: Any, store: Store) -> Posterior:
    posterior: Posterior = _read_part(
        entry, Posterior, _read_rows(entry["problem"]["rows"], store), store
    )
    return posterior


def _read_rows(entry: Any, store: Store) -> Rows:
    x, y, starts = (
        store.get(entry["x"]),
        store.get(entry["y"]),
        store.get(entry["starts"], np.int64),
    )
    weights = None if entry["weights"] is None else store.get(entry["weights"], length=len(y))
    lengths = np.diff(starts)
    in_range = len(starts) > 1 and (starts >= 0).all() and starts[0] == 0 and starts[-1] == len(y)
    require(in_range and (lengths > 0).all(), "starts")
    require((lengths == len(x)).all() if entry["shares_x"] else len(x) == len(y), "x")
    return Rows.on(x, y, weights) if entry["shares_x"] else Rows.apart(x, y, weights, starts)


def _read_part(entry: Any, expected: type[Part], rows: Rows, store: Store) -> Any:
    kind: Any = Part.kinds[entry["kind"]]
    require(issubclass(kind, expected), expected.__name__)
    hints, values = typing.get_type_hints(kind), {}
    for field in dataclasses.fields(kind):
        # Older files lack the fields that came later, all of which have defaults.
        if field.name in entry:
            along = field.metadata.get("along")
            values[field.name] = _read(entry[field.name], hints[field.name], along, rows, store)
    require(entry.keys() == {"kind", *values}, entry["kind"])
    part = kind(**values)
    require(part.is_valid(rows), entry["kind"])
    return part


def _read(entry: Any, hint: Any, along: Along | None, rows: Rows, store: Store) -> Any:
    if typing.get_origin(hint) in (typing.Union, types.UnionType):
        if entry is None:
            return None
        hint = typing.get_args(hint)[0]
    if along is not None:
        length = len(rows.y) if along.axis == "rows" else rows.count
        if along.dtype is list:
            return _read_lists(entry, length, store)
        return store.get(entry, along.dtype, along.ndim, length)
    if hint in (bool, int, float, str):
        require(type(entry) is hint or (hint is float and type(entry) is int), str(entry)[:20])
        return hint(entry)
    if hint is Rows:
        return rows
    if hint is criteria.Criterion:
        return _read_criterion(entry, store)
    if hint == Floats:
        return store.get(entry, ndim=None)
    return _read_part(entry, hint, rows, store)


def _read_lists(entry: Any, count: int, store: Store) -> NDArray[Any]:
    lengths, values = (
        store.get(entry["lengths"], np.int64, length=count),
        store.get(entry["values"]),
    )
    require(
        ((lengths >= 0) & (lengths <= len(values))).all() and lengths.sum() == len(values),
        "lengths",
    )
    return listed(np.split(values, np.cumsum(lengths)[:-1]))
