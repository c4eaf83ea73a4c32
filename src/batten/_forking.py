"""A fork waits for other threads to finish loading or compiling, whose locks it would inherit."""

# SciPy needs this, and it cannot be imported once the main thread has ended.
import concurrent.futures.thread  # noqa: F401

# Hooks run in reverse order, and logging's takes a lock that the compiler needs to finish.
import logging  # noqa: F401
import os
import sys
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING or sys.version_info >= (3, 12):
    from functools import cached_property as cached_property
else:

    class cached_property:
        """Python 3.11's own holds one lock for all instances, which a fork could inherit."""

        def __init__(self, compute: Callable[[Any], Any]) -> None:
            self.compute, self.__doc__ = compute, compute.__doc__

        def __get__(self, instance: Any, _: Any = None) -> Any:
            if instance is None:
                return self
            return vars(instance).setdefault(self.compute.__name__, self.compute(instance))


LOADING = threading.RLock()
_held: list[Any] = []


def _wait() -> None:
    LOADING.acquire()
    _held.append(LOADING)
    compiling = getattr(sys.modules.get("numba.core.compiler_lock"), "global_compiler_lock", None)
    if compiling is not None:
        compiling.acquire()
        _held.append(compiling)


def _resume() -> None:
    while _held:
        lock = _held.pop()
        lock.release()
        if lock is LOADING:  # The next thread to fork may already be adding its own.
            return


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_wait, after_in_parent=_resume, after_in_child=_resume)
