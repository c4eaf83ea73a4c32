"""Sharing work among threads. Kernels release the GIL, and never start threads themselves."""

import math
import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba

from batten._forking import LOADING

T = TypeVar("T")

# Waking a thread costs about as much as this much work, in nanoseconds.
WORTH_A_THREAD = 120_000
CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")

_workers: ContextVar[int | None] = ContextVar("workers", default=None)


class limited:
    """Within this block, the calling thread's work uses at most `workers` threads."""

    def __init__(self, workers: int | None) -> None:
        self.workers = workers

    def __enter__(self) -> None:
        self.token = _workers.set(self.workers or _workers.get())

    def __exit__(self, *_: object) -> None:
        _workers.reset(self.token)


def available() -> int:
    """How many threads the calling thread may keep busy."""
    config: Any = numba.config
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    cpus = min(cpus, _quota() or cpus)
    if (workers := _workers.get()) is not None:
        return min(workers, cpus)
    # Dask already runs a task on every core.
    dask_worker = sys.modules.get("distributed.worker")
    if hasattr(getattr(dask_worker, "thread_state", None), "execution_state"):
        return 1
    return int(min(cpus, config.NUMBA_NUM_THREADS))


@cache
def _quota() -> int | None:
    """How many CPUs' worth of time a container or a scheduler allows, if it sets a limit."""
    folders = [CGROUPS, CGROUPS / "cpu"]
    with suppress(OSError):
        own = Path(OWN_CGROUPS.read_text().splitlines()[-1].rpartition(":/")[2])
        folders += [CGROUPS / group for group in (own, *own.parents)]
    quotas = []
    for folder in folders:
        for names in ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]:
            with suppress(OSError, ValueError):  # No such file, or "max".
                words = " ".join((folder / name).read_text() for name in names).split()
                allowed, period = map(int, words)
                quotas += [math.ceil(allowed / period)] if allowed > 0 else []
    return min(quotas, default=None)


@cache
def _pool() -> Executor:
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="batten")


def _offer(task: Callable[..., object], *arguments: int) -> Future[object]:
    """Let another thread run a task, unless it is cancelled first."""
    future: Future[object] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(task(*arguments))
            except BaseException as error:
                future.set_exception(error)

    with suppress(RuntimeError):  # The main thread has ended, or no more threads can start.
        _pool().submit(copy_context().run, run)
    return future


def spread(task: Callable[[int, int], object], count: int, nanoseconds: float) -> None:
    """Call task(first, last) on ranges that cover `count` items, which cost that much in all."""
    parts = (
        1
        if nanoseconds < 2 * WORTH_A_THREAD
        else min(available(), count, int(nanoseconds / WORTH_A_THREAD))
    )
    if parts <= 1:
        task(0, count)
        return
    ranges = [(count * i // parts, count * (i + 1) // parts) for i in range(parts)]
    others = [_offer(task, *limits) for limits in ranges[1:]]
    task(*ranges[0])
    for other, limits in zip(others, ranges[1:], strict=True):
        # A pool that is busy with other callers' work must not hold this one up.
        if other.cancel():
            task(*limits)
        else:
            other.result()


def each(task: Callable[[int], T], count: int, done: Callable[[int], object]) -> list[T]:
    """[task(i) for i in range(count)], each on one thread, calling done(i) as they finish."""
    results: dict[int, T] = {}
    pending, stop = iter(range(count)), threading.Event()

    def work(*_: int) -> None:
        try:
            with limited(1):
                while not stop.is_set() and (i := next(pending, None)) is not None:
                    results[i] = task(i)
                    done(i)
        finally:
            stop.set()  # After an error or Ctrl-C, the others end with the task in hand.

    with _one_blas_thread():
        spread(work, count, count * WORTH_A_THREAD)
    return [results[i] for i in range(count)]


@cache
def _blas() -> tuple[Any, threading.Lock]:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController(), threading.Lock()


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """BLAS has one setting for the process, which only the thread that changed it may restore."""
    with LOADING:
        controller, in_use = _blas()
    if not in_use.acquire(blocking=False):
        yield
        return
    try:
        with controller.limit(limits=1, user_api="blas"):
            yield
    finally:
        in_use.release()


if hasattr(os, "register_at_fork"):
    # A forked child has none of its parent's threads.
    os.register_at_fork(after_in_child=_pool.cache_clear)
    os.register_at_fork(after_in_child=_blas.cache_clear)
