"""A frame, in JSON's types."""

import math
from dataclasses import asdict
from importlib.util import find_spec
from typing import Any

import numpy as np

from batten._inputs.axis import SECONDS, Axis
from batten._inputs.covariates import Covariate
from batten._inputs.frame import Frame
from batten._inputs.layout import Labelled, Layout, Long, Wide
from batten._inputs.rows import Rows
from batten._options import AUTOMATIC
from batten._storage.labels import read_index, read_label, write_index, write_label
from batten._storage.store import Store, require


def write_frame(frame: Frame, rows: Rows, store: Store) -> dict[str, Any]:
    as_fitted = np.array_equal(frame.x, rows.x, equal_nan=True)
    return {
        "x": None if as_fitted else store.put("frame.x", frame.x),
        "axis": asdict(frame.axis),
        "layout": _write_layout(frame.layout, store),
        "names": list(frame.names),
        "columns": write_label(frame.columns, store),
        "covariates": write_label(tuple(map(tuple, frame.covariates)), store),
        "automatic": None if frame.automatic is None else list(frame.automatic),
        "max_gap": write_label(frame.max_gap, store),
        "wrap": write_label(frame.wrap, store),
        "title": frame.title,
    }


def read_frame(entry: Any, rows: Rows, store: Store) -> Frame:
    x = rows.x if entry["x"] is None else store.get(entry["x"], length=len(rows.x))
    axis, (x_name, y_name) = Axis(**entry["axis"]), entry["names"]
    known = axis.kind in ("numbers", "dates", "durations") and axis.time_unit in SECONDS
    whole = type(axis.origin) is int and abs(axis.origin) <= 2**64
    require(known and whole and isinstance(axis.zone, str), "the axis")
    layout, columns = (
        _read_layout(entry["layout"], rows, store),
        read_label(entry["columns"], store),
    )
    require(columns is None or isinstance(columns, tuple), "columns")
    covariates = tuple(Covariate(*own) for own in read_label(entry.get("covariates", []), store))
    automatic = None if entry.get("automatic") is None else tuple(entry["automatic"])
    require(set(automatic or ()) <= {*AUTOMATIC, "derivative"}, "automatic")
    max_gap, wrap, title = (
        read_label(entry.get(name), store) for name in ("max_gap", "wrap", "title")
    )
    require(max_gap is None or max_gap > 0, "max_gap")
    require(wrap is None or (len(wrap) == 2 and math.isfinite(sum(wrap)) and wrap[1] > 0), "wrap")
    names = str(x_name), str(y_name)
    return Frame(
        x, axis, layout, names, columns, covariates, automatic, max_gap, wrap, title and str(title)
    )


def _write_layout(layout: Layout, store: Store) -> dict[str, Any]:
    entry: dict[str, Any] = {"kind": "array", "shape": list(layout.shape), "axis": layout.axis}
    if isinstance(layout, Labelled):
        entry |= {
            "kind": "wide",
            "labels": write_label(layout.names, store),
            "library": layout.library,
            "header": write_index(layout.header, "frame.header", store),
            "index": write_index(layout.index, "frame.index", store),
        }
    if isinstance(layout, Long):
        order = None if layout.order is None else store.put("frame.order", layout.order)
        entry |= {
            "kind": "long",
            "order": order,
            "keys": list(layout.keys),
            "stacked": layout.stacked,
        }
    return entry


def _read_layout(entry: Any, rows: Rows, store: Store) -> Layout:
    shape, axis, kind = tuple(entry["shape"]), entry["axis"], entry["kind"]
    whole = len(shape) < 64 and all(type(size) is int and size > 0 for size in shape)
    require(
        whole and math.prod(shape) == rows.count and axis in range(len(shape) + 1), "the layout"
    )
    if kind == "array":
        require(rows.shares_x or not shape, "the layout")
        return Layout(shape, int(axis))
    names, library = read_label(list(entry["labels"]), store), entry["library"]
    require(shape == (len(names),) and library in ("numpy", "pandas", "polars"), "the labels")
    header = index = None
    if library == "pandas" and find_spec("pandas") is None:
        library = "numpy"
    if library == "pandas":
        header = read_index(entry["header"], len(names), store)
        index = read_index(entry["index"], len(rows.x if kind == "wide" else rows.y), store)
    if kind == "wide":
        require(rows.shares_x, "the layout")
        return Wide(shape, 0, names, library, header, index)
    order = None if entry["order"] is None else store.get(entry["order"], np.int64)
    complete = order is None or np.array_equal(np.sort(order), np.arange(len(rows.y)))
    require(kind == "long" and complete, "the layout")
    keys = tuple(map(str, entry["keys"]))
    return Long(shape, 0, names, library, header, index, order, keys, int(entry["stacked"]))
