"""batten inside other people's processes: threads, forks, containers and Numba's cache."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import python

from batten import _threads

FIT = "import numpy as np, batten; print(batten.spline(np.arange(9), np.arange(9) % 3, df=4).df)"
LARGE = "x = np.linspace(0, 1, 300_000); y = np.cos(1e7 * x * x)\n"
needs_posix = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and signals")


@pytest.fixture(scope="module")
def warm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    python(FIT, NUMBA_CACHE_DIR=str(folder))
    return folder


def log_of(code, folder):
    log = python(code, NUMBA_CACHE_DIR=str(folder), NUMBA_DEBUG_CACHE="1")
    assert float(log.split()[-1]) == pytest.approx(4)
    return log


def test_damaged_cache_files_are_compiled_again(warm, tmp_path):
    shutil.copytree(warm, tmp_path, dirs_exist_ok=True)
    indexes, data = (sorted(tmp_path.rglob(f"*.{kind}")) for kind in ("nbi", "nbc"))
    for path, share in (indexes[0], 0), (indexes[1], 0.5), (data[2], 0), (data[3], 0.5):
        path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    assert log_of(FIT, tmp_path).count("data saved") == 4
    assert "saved" not in log_of(FIT, tmp_path)


def test_a_warm_cache_is_loaded_where_nothing_can_be_written(warm):
    refuse = (
        "import tempfile\ndef no(*a, **k): raise PermissionError\ntempfile.TemporaryFile = no\n"
    )
    assert "data loaded" in log_of(refuse + FIT, warm)


def test_a_numba_without_its_private_loader_uses_the_ordinary_cache(warm):
    renamed = """
from numba.core.caching import Cache
load = Cache._load_overload
del Cache._load_overload
Cache.load_overload = lambda self, signature, context: load(self, signature, context)
"""
    assert "data loaded" in log_of(renamed + FIT, warm)


def command(*arguments, **environment):
    return subprocess.run(
        [sys.executable, "-m", "batten", *map(str, arguments)],
        input="x,y\n1,1\n2,4\n3,2\n4,5\n",
        capture_output=True,
        text=True,
        env=os.environ | environment,
    )


def test_a_disabled_compiler_is_named():
    done = command("smooth", "-", NUMBA_DISABLE_JIT="1")
    assert (done.returncode, done.stderr[:7]) == (1, "Error: ")
    assert "NUMBA_DISABLE_JIT is set" in done.stderr


@pytest.mark.parametrize("backend", ["module://not_installed", "inline"])
def test_the_picture_is_drawn_whatever_backend_is_named(tmp_path, backend):
    assert command("smooth", "-", "--plot", tmp_path / "p.png", MPLBACKEND=backend).returncode == 0
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_full_disk_is_named(tmp_path, name):
    (tmp_path / name).symlink_to("/dev/full")
    done = command("smooth", "-", "-o", tmp_path / name)
    assert (done.returncode, "No space left" in done.stderr) == (1, True)
    assert "Traceback" not in done.stderr


@needs_posix
@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGHUP"])
def test_nothing_stays_of_a_write_that_is_stopped(tmp_path, name):
    (tmp_path / "in.csv").write_text("x,y\n1,1\n2,4\n3,2\n4,5\n")
    code = f"""
import signal, polars, batten.cli
signal.signal(signal.{name}, signal.SIG_DFL)
def write(_, file):
    file.write(b"half")
    signal.raise_signal(signal.{name})
polars.DataFrame.write_csv = write
batten.cli.main()"""
    arguments = "smooth", "in.csv", "-o", "out.csv"
    done = subprocess.run([sys.executable, "-c", code, *arguments], cwd=tmp_path)
    assert done.returncode == 128 + getattr(signal, name)
    assert os.listdir(tmp_path) == ["in.csv"]


def test_blas_is_as_it_was_after_batches_that_overlap():
    code = """
import threading, numpy, threadpoolctl
from batten import _threads
threads = lambda: [own["num_threads"] for own in threadpoolctl.threadpool_info()]
before, during = threads(), []
first_in, second_in, first_out = (threading.Event() for _ in range(3))
def first():
    _threads.each(lambda i: (during.extend(threads()), first_in.set(), second_in.wait()), 1, id)
    first_out.set()
threading.Thread(target=first).start()
first_in.wait()
_threads.each(lambda i: (second_in.set(), first_out.wait()), 1, id)
print(set(during), threads() == before)"""
    assert python(code, OPENBLAS_NUM_THREADS="2") == "{1} True"


@pytest.mark.parametrize("used_before", [True, False])
def test_a_large_fit_in_a_thread_that_outlives_the_main_one(used_before):
    code = f"""
import threading, numpy as np, batten
{LARGE}
if {used_before}:
    batten.spline(x, y)
def late():
    threading.main_thread().join()
    print(round(batten.spline(x, y, df=9).df))
threading.Thread(target=late).start()"""
    assert python(code) == "9"


@needs_posix
@pytest.mark.parametrize("doing", ["'numba.core' in sys.modules", "compiling.is_set()"])
def test_a_fork_while_another_thread_loads_or_compiles(tmp_path, doing):
    code = f"""
import os, signal, sys, threading, time, numpy as np, batten
fit = lambda: batten.spline(np.arange(9), np.arange(9) % 3, order=1, lam=1.0).n
compiling = threading.Event()
threading.setprofile(lambda frame, *_: frame.f_code.co_name == "compile_extra" and compiling.set())
threading.Thread(target=fit).start()
while not {doing}:
    time.sleep(0.001)
if not (child := os.fork()):
    signal.alarm(60)
    os._exit(fit())
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))"""
    assert python(code, NUMBA_CACHE_DIR=str(tmp_path)) == "9"


@pytest.mark.parametrize(
    ("files", "threads"),
    [
        ({"cpu.max": "150000 100000"}, 2),
        ({"cpu.max": "max 100000", "jobs/cpu.max": "300000 100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 8),
    ],
)
def test_threads_stay_within_a_containers_quota(tmp_path, monkeypatch, files, threads):
    for name, text in (files | {"own": "0::/jobs/7\n"}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(_threads, "CGROUPS", tmp_path)
    monkeypatch.setattr(_threads, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(_threads, "_quota", _threads._quota.__wrapped__)
    with _threads.limited(8):
        assert _threads.available() == threads


def test_one_worker_holds_for_every_question():
    code = f"""
import threading, numpy as np, batten
{LARGE}
fit = batten.spline(x, np.sin(9 * x) + y, workers=1)
fit.leverage, fit.se(), fit.sample(x[::999]), fit.selection.rivals, fit.roots().lower
fit.maximum(), fit.integral(0, 1), fit.interval(x, simultaneous=True), fit.cutoff_period
print(threading.active_count())"""
    assert python(code) == "1"
