"""The right smooth curve through noisy data, with derivatives and error bands."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from batten._forking import LOADING

if TYPE_CHECKING:
    from batten import theory as theory
    from batten._errors import InputError as InputError
    from batten._errors import SeriesWarning as SeriesWarning
    from batten._models.automatic import smooth as smooth
    from batten._models.curves import pspline as pspline
    from batten._models.curves import spline as spline
    from batten._models.loading import load as load
    from batten._models.ridge import ridge as ridge
    from batten._results.curve import Curve as Curve
    from batten._results.effects import Breaks as Breaks
    from batten._results.fit import Fit as Fit
    from batten._results.landmarks.table import Landmarks as Landmarks
    from batten._results.landmarks.table import Peak as Peak
    from batten._results.points import Each as Each
    from batten._results.ridge_fit import RidgeFit as RidgeFit
    from batten._results.selection import Selection as Selection
    from batten._summary import Summary as Summary
    from batten.criteria import GCV as GCV
    from batten.criteria import LOOCV as LOOCV
    from batten.criteria import REML as REML
    from batten.criteria import AICc as AICc
    from batten.criteria import Auto as Auto
    from batten.criteria import BaggedCV as BaggedCV
    from batten.criteria import Cp as Cp
    from batten.criteria import Criterion as Criterion
    from batten.criteria import ExtendedExponential as ExtendedExponential
    from batten.criteria import ModifiedGCV as ModifiedGCV
    from batten.criteria import RobustCp as RobustCp
    from batten.criteria import RobustGCV as RobustGCV

__version__ = "0.1.0"

# Names load on first use, so that `import batten` and `batten --help` do not wait for Numba.
_HOMES = {
    "_errors": ["InputError", "SeriesWarning"],
    "_models.automatic": ["smooth"],
    "_models.curves": ["spline", "pspline"],
    "_models.loading": ["load"],
    "_models.ridge": ["ridge"],
    "_results.curve": ["Curve"],
    "_results.effects": ["Breaks"],
    "_results.fit": ["Fit"],
    "_results.landmarks.table": ["Landmarks", "Peak"],
    "_results.points": ["Each"],
    "_results.ridge_fit": ["RidgeFit"],
    "_results.selection": ["Selection"],
    "_summary": ["Summary"],
    "criteria": [
        "AICc",
        "Auto",
        "BaggedCV",
        "Cp",
        "Criterion",
        "ExtendedExponential",
        "GCV",
        "LOOCV",
        "ModifiedGCV",
        "REML",
        "RobustCp",
        "RobustGCV",
    ],
}
_SUBMODULES = ("criteria", "plots", "sklearn", "theory", "xarray")
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
__all__ = [*_HOME_OF]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"batten.{name}")
    if name not in _HOME_OF:
        raise AttributeError(f"module 'batten' has no attribute {name!r}")
    with LOADING:
        globals()[name] = getattr(import_module(f"batten.{_HOME_OF[name]}"), name)
    return globals()[name]


def _unpickle(state: Any) -> Any:
    """Pickles of every version name this function, so it must stay here."""
    return import_module("batten._models.loading").restored(state, "The pickled fit")


def __dir__() -> list[str]:
    return [*__all__, "theory"]
