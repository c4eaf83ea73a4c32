"""`load`."""

import os

from batten._fitting.patchwork import posteriors
from batten._fitting.ridge_prior import RidgePrior
from batten._results.fit import Fit
from batten._results.ridge_fit import RidgeFit
from batten._storage.archive import read_archive
from batten._storage.state import State, from_state


def load(path: str | os.PathLike[str]) -> Fit | RidgeFit:
    """A fit that was kept with `fit.save(path)`. It runs no code from the file, and fits nothing.

    Raises:
        InputError: If the file is damaged, is no saved fit, or is from a newer batten.
    """
    with open(path, "rb") as file:
        return restored(read_archive(file.read(), os.fspath(path)), os.fspath(path))


def restored(state: State, name: str) -> Fit | RidgeFit:
    posterior, frame, workers = from_state(state, name)
    kind = RidgeFit if isinstance(posteriors(posterior)[0].problem.prior, RidgePrior) else Fit
    return kind(posterior, frame, workers)
