import io
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import hypothesis
import matplotlib
import numpy as np
import polars as pl
import pytest
import threadpoolctl

from batten import cli

matplotlib.use("agg")
hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None
)
hypothesis.settings.load_profile("seeded")

# Test processes already fill the cores, and BLAS threads that wait for one spin.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
threadpoolctl.threadpool_limits(1)

ROOT = Path(__file__).parent.parent
CASES = ROOT / "tests" / "cases"


def need(available, reason):
    """Skip without something optional, except in CI, which must have it."""
    if not available:
        (pytest.fail if os.environ.get("BATTEN_REQUIRE_ALL") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("BATTEN_DATA", ROOT.parent / "shared" / "data"))
    need(folder.is_dir(), "the public data files are not here: point BATTEN_DATA at their folder")
    return folder


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def xy(rng):
    x = np.linspace(0, 1, 60)
    return x, np.sin(6 * x) + 0.1 * rng.standard_normal(60)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def table(self):
        assert self.status == 0, self.err
        return pl.read_csv(io.StringIO(self.out), infer_schema_length=None)


@pytest.fixture
def run(monkeypatch, capfd):
    """The command line, in this process."""

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["batten", *map(str, arguments)])
        monkeypatch.setattr(cli.signal, "signal", lambda *_: None)
        monkeypatch.setattr(cli.gc, "set_threshold", lambda *_: None)
        status, message = 0, ""
        try:
            cli.main()
        except SystemExit as stop:
            status, message = (1, stop.code) if isinstance(stop.code, str) else (stop.code, "")
        out, err = capfd.readouterr()
        return Run(status, out, err + message)

    return call


@pytest.fixture
def smooth(run, tmp_path):
    """`batten smooth` on a file with this content."""

    def call(content, *options):
        path = tmp_path / "table"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return run("smooth", path, *options)

    return call


def python(code, **environment):
    """What some code prints in a new process."""
    command = [sys.executable, "-c", code]
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | environment, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
