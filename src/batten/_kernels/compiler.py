"""How kernels are compiled and cached. No other module sets a Numba option."""

import gc
import hashlib
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Annotated, Any, cast, get_args

import llvmlite.binding
import numba
import numpy as np
from numba import types
from numba.core.compiler_lock import global_compiler_lock
from numpy.typing import NDArray

from batten._errors import SetupError
from batten._kernels.disk_cache import enable_cache
from batten._types import Floats, Integers

type Kernel = Callable[..., Any]

OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract"},
    "no_cfunc_wrapper": True,
    # Callers allocate, so kernels need no reference counts, which are slow to compile.
    "_nrt": False,
}


def array(dtype: Any, ndim: int, *, output: bool = False) -> Any:
    """The Numba type of a contiguous array, for a kernel's annotations."""
    return types.Array(numba.from_dtype(np.dtype(dtype)), ndim, "C", readonly=not output)


type Int = Annotated[int, types.int64]
type Flag = Annotated[bool, types.boolean]
type Float = Annotated[float, types.float64]
type Vector = Annotated[Floats, array(float, 1)]
type Matrix = Annotated[Floats, array(float, 2)]
type Cube = Annotated[Floats, array(float, 3)]
type Indices = Annotated[Integers, array(np.int64, 1)]
type IndexMatrix = Annotated[Integers, array(np.int64, 2)]
type ShortIndices = Annotated[NDArray[np.int32], array(np.int32, 1)]
type OutVector = Annotated[Floats, array(float, 1, output=True)]
type OutMatrix = Annotated[Floats, array(float, 2, output=True)]
type OutCube = Annotated[Floats, array(float, 3, output=True)]
type OutIndices = Annotated[Integers, array(np.int64, 1, output=True)]
type OutShortIndices = Annotated[NDArray[np.int32], array(np.int32, 1, output=True)]


def kernel(build: Callable[..., Kernel]) -> Callable[..., Kernel]:
    """Compile the loop that `build` returns, on first use, once for each set of constants.

    The loop may close over numbers and `tracing.Constant`s only: Numba's cache cannot recognise
    anything else. Its annotations are its one signature.
    """

    @cache
    @global_compiler_lock  # type: ignore[untyped-decorator]
    def compiled(*constants: object) -> Kernel:
        config: Any = numba.config
        if config.DISABLE_JIT:
            raise SetupError(
                "batten's loops run only when compiled, but NUMBA_DISABLE_JIT is set. Unset it."
            )
        loop = build(*constants)
        # The name keys the disk cache, which by itself misses edits to other files, and lets
        # processes that start together load each other's variant.
        loop.__qualname__ = "_".join([build.__name__, *map(str, constants), _digest()])
        parameters = inspect.signature(loop).parameters.values()
        signature = tuple(get_args(parameter.annotation.__value__)[1] for parameter in parameters)
        dispatcher: Any = numba.njit(**OPTIONS)(loop)
        enable_cache(dispatcher)
        with _without_collecting():
            dispatcher.compile(signature)
        dispatcher.disable_compile()
        return cast("Kernel", dispatcher)

    return compiled


@contextmanager
def _without_collecting() -> Iterator[None]:
    """The compiler makes so many objects that the collector would take a fifth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def inlined(function: Kernel) -> Kernel:
    """A helper that kernels share."""
    result: Kernel = numba.njit(inline="always", **OPTIONS)(function)
    return result


def in_any_order(function: Kernel) -> Kernel:
    """A helper whose sums may be regrouped, so that they can run in SIMD."""
    result: Kernel = numba.njit(**OPTIONS | {"fastmath": {"contract", "reassoc"}})(function)
    return result


@cache
def _digest() -> str:
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    config: Any = numba.config
    host = llvmlite.binding.get_host_cpu_features().flatten()
    target = f"{numba.__version__} {config.CPU_NAME} {config.CPU_FEATURES} {host}"
    return hashlib.sha256(b"".join([*sources, target.encode()])).hexdigest()[:12]
