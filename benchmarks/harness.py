"""Timing batten and its peers in turn, so that a drifting machine slows both alike."""

import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

HAS_R = shutil.which("Rscript") is not None


@dataclass
class Row:
    job: str
    seconds: float
    peer: str
    peer_seconds: float
    target: float | None = None  # times faster than the peer
    note: str = ""

    @property
    def ratio(self):
        return self.peer_seconds / self.seconds

    @property
    def margin(self):
        """Below 1 is a miss."""
        return self.ratio / self.target

    def __str__(self):
        target = "" if self.target is None else f"{self.target:.3g}" + " MISSED" * (self.margin < 1)
        cells = (
            self.job,
            show(self.seconds),
            self.peer,
            show(self.peer_seconds),
            "-" if np.isnan(self.ratio) else f"{float(f'{self.ratio:.3g}'):g}",
            target,
            self.note,
        )
        return f"| {' | '.join(cells)} |"


HEADER = "| job | batten | peer | its time | times faster | target | note |\n" + "| --- " * 7 + "|"


def show(seconds):
    unit, size = ("µs", 1e-6) if seconds < 1e-3 else ("ms", 1e-3) if seconds < 1 else ("s", 1)
    return "-" if np.isnan(seconds) else f"{seconds / size:.3g} {unit}"


def local(function):
    """A timer for a Python call: it takes a number of repeats, and gives seconds for each."""

    def timer(repeats):
        start = time.perf_counter()
        for _ in range(repeats):
            function()
        return (time.perf_counter() - start) / repeats

    return timer


def race(*timers, rounds=15, seconds=0.03):
    """The best time of each, over rounds in which they take turns. Slow ones run once or twice."""
    timers = [
        timer if getattr(timer, "__name__", "") == "timer" else local(timer) for timer in timers
    ]
    best = []
    for timer in timers:
        first = timer(1)
        best.append(first if first > 8 else timer(1))
    for done in range(rounds):
        for i, timer in enumerate(timers):
            if best[i] < (2 if done < 5 else 0.25):
                best[i] = min(best[i], timer(max(int(seconds / best[i]), 1)))
    return best


def versus(job, ours, peer_name, peer, target=None, note=""):
    seconds, peer_seconds = race(ours, peer)
    return Row(job, seconds, peer_name, peer_seconds, target, note)


class R:
    """One R process, whose own clock does the timing."""

    def __init__(self):
        self.folder = tempfile.TemporaryDirectory()
        self.process = subprocess.Popen(
            ["R", "--no-echo", "--vanilla"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def ask(self, code):
        self.process.stdin.write(
            f"cat(tryCatch(suppressWarnings({{{code}}}), error=function(e) NaN), '\\n')\n"
        )
        self.process.stdin.flush()
        return float(self.process.stdout.readline())

    def put(self, **arrays):
        for name, values in arrays.items():
            path = Path(self.folder.name, name)
            np.asarray(values, float).T.tofile(path)
            shape = f"dim({name}) <- c{values.shape};" if values.ndim > 1 else ""
            self.ask(f"{name} <- readBin('{path}', 'double', {values.size}); {shape} 0")

    def get(self, code):
        path = Path(self.folder.name, "result")
        failed = np.isnan(self.ask(f"writeBin(as.double({code}), '{path}'); 0"))
        return np.nan if failed else np.fromfile(path)

    def timer(self, code):
        def timer(repeats):
            return self.ask(
                f"t0 <- Sys.time(); for (i in 1:{repeats}) {{{code}}}; as.numeric(Sys.time() - "
                f"t0, units='secs') / {repeats}"
            )

        return timer


@cache
def r_session():
    return R()


def wave(x):
    return np.sin(6 * np.pi * x) * np.exp(-x)


def sample(n, design="random", seed=0):
    rng = np.random.default_rng(seed)
    x = np.linspace(0, 1, n) if design == "even" else np.sort(rng.random(n))
    return x, wave(x) + 0.3 * rng.standard_normal(n)


def rms(error):
    return float(np.sqrt(np.mean(np.square(error))))


def geometric_mean(values):
    return np.exp(np.mean(np.log(values)))


def table(header, rows):
    print(f"| {' | '.join(header)} |\n" + "| --- " * len(header) + "|")
    for row in rows:
        print(f"| {' | '.join(cell if isinstance(cell, str) else f'{cell:.2f}' for cell in row)} |")
