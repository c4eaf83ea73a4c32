"""Numba's disk cache, made quicker to load and harder to break.

This leans on private names. In a Numba without them, the ordinary cache serves.
"""

import os
from contextlib import suppress
from functools import cache
from typing import Any

from numba.core.caching import FunctionCache

from batten._progress import say_compiling


def enable_cache(dispatcher: Any) -> None:
    with suppress(RuntimeError):  # There is no folder for it.
        try:
            dispatcher._cache = _cache_class()(dispatcher.py_func)
        except AttributeError:
            dispatcher.enable_caching()


@cache
def _cache_class() -> Any:
    ordinary = FunctionCache._impl_class

    def read_only(locator: Any) -> Any:
        """The same place, taken if it exists, even though nothing can be added."""
        exists = {"ensure_cache_path": lambda self: os.listdir(self.get_cache_path())}
        return type(locator.__name__, (locator,), exists)

    class Places(ordinary):  # type: ignore[misc, valid-type]
        _locator_classes = (*ordinary._locator_classes, *map(read_only, ordinary._locator_classes))

    class Cache(FunctionCache):  # type: ignore[misc]
        _impl_class = Places

        def load_overload(self, signature: Any, context: Any) -> Any:
            # The public method first loads the whole compiler, which doubles the time to a fit.
            load: Any = getattr(self, "_load_overload", super().load_overload)
            try:
                found = load(signature, context)
            except Exception:  # A damaged file can raise anything, and costs only a compilation.
                found = None
                with suppress(OSError):
                    self.flush()
            if found is None:
                say_compiling()
            return found

        def save_overload(self, signature: Any, result: Any) -> None:
            with suppress(Exception):  # So does a full disk, or a damaged file that must stay.
                super().save_overload(signature, result)

    return Cache
