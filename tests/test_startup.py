"""Imports, compilation and its cache."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import python

import batten

FIT = (
    "import numpy as np, batten; x = np.linspace(0, 1, 50); print(batten.spline(x, np.sin(6 * "
    "x) + np.cos(999 * x * x) / 9, order={}).df)"
)


def expected(order):
    x = np.linspace(0, 1, 50)
    return batten.spline(x, np.sin(6 * x) + np.cos(999 * x * x) / 9, order=order).df


def test_import_and_help_load_no_numerics():
    code = (
        "import sys, batten.cli; batten.cli.batten(['smooth', '--help'], "
        "standalone_mode=False); print({'numba', 'numpy', 'polars'} & {*sys.modules})"
    )
    output = python(code)
    assert "Examples:" in output
    assert output.endswith("set()")


def test_cold_processes_that_start_together_agree_and_leave_a_cache(tmp_path):
    orders = [1, 2, 2, 1]
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(
            lambda order: python(FIT.format(order), NUMBA_CACHE_DIR=str(tmp_path)), orders
        )
    assert list(map(float, found)) == list(map(expected, orders))
    for order in 1, 2:
        log = python(FIT.format(order), NUMBA_CACHE_DIR=str(tmp_path), NUMBA_DEBUG_CACHE="1")
        assert "data loaded" in log
        assert "saved" not in log
        assert float(log.split()[-1]) == expected(order)


def test_no_writable_folder():
    read_only = (
        "import os, tempfile\ndef refuse(*a, **k): raise PermissionError\nos.makedirs = "
        "tempfile.TemporaryFile = refuse\nlistdir = os.listdir\n"
        "os.listdir = lambda path: refuse() if 'cache' in str(path) else listdir(path)\n"
    )
    assert float(python(read_only + FIT.format(2))) == expected(2)


def test_code_for_a_cpu_without_wide_registers_agrees(tmp_path):
    found = python(
        FIT.format(2),
        NUMBA_CACHE_DIR=str(tmp_path),
        NUMBA_CPU_NAME="generic",
        NUMBA_CPU_FEATURES="",
    )
    assert float(found) == pytest.approx(expected(2), rel=1e-8)


def test_memory_for_each_point(rng):
    x, y, weights = rng.random((3, 400_000))
    batten.spline(x, y).df  # noqa: B018
    for options in {}, {"weights": weights, "criterion": "gcv"}:
        tracemalloc.start()
        batten.spline(x, y, **options).fitted  # noqa: B018
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak <= 120 * len(x)
