"""The race that every benchmark runs, and the table of results."""

import gc
import platform
import time
from collections import defaultdict
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import pyarrow as pa
import pytest

from benchmarks.measured import resident_bytes
from hotcol_engine.team import available_cpus

ROUNDS = 5
LONG = 4  # seconds: a peer that takes longer is timed once
PACKAGES = [
    "hotcol",
    "numba",
    "numpy",
    "pyarrow",
    "polars",
    "polars-hash",
    "duckdb",
    "scikit-learn",
    "category_encoders",
    "skrub",
    "lightgbm",
]
_lines = []
_outclassed = defaultdict(set)  # peers four times behind the best on one column are spared eight


def timed(call):
    gc.collect()
    started = time.perf_counter()
    result = call()
    return time.perf_counter() - started, result


def _peak_bytes(call):
    """How far a call raises the resident size, on Linux."""
    with suppress(OSError):
        pa.default_memory_pool().release_unused()
        Path("/proc/self/clear_refs").write_text("5")
        before = resident_bytes("VmRSS")
        call()
        return resident_bytes() - before
    return float("nan")


@pytest.fixture
def record(request):
    """Add a line to the closing table."""

    def add(seconds, peer, peer_seconds, goal=None, peak=float("nan"), note=""):
        ratio = peer_seconds / seconds
        verdict = "" if goal is None else f"goal {goal:g}x{'' if ratio >= goal else ' MISSED'}"
        name = request.node.name.removeprefix("test_")
        _lines.append(
            f"{name:42} {seconds * 1e3:9.2f} ms {peak / 1e6:5.0f} MB"
            f"  {peer:24} {peer_seconds * 1e3:9.2f} ms {ratio:6.2f}x  {verdict} {note}"
        )

    return add


@pytest.fixture
def race(request, benchmark, record):
    """Check each peer's answer, then time the fastest in turns with hotcol. Best rounds count."""

    params = request.node.callspec.params if hasattr(request.node, "callspec") else {}
    work = {key: value for key, value in params.items() if key != "n_columns"}
    outclassed = _outclassed[request.node.originalname, repr(work)]

    def run(ours, peers, goal=None, check=lambda peer, answer: None, note=""):
        ours()
        if benchmark.disabled:
            for peer, call in peers.items():
                check(peer, call())
            return
        seconds = {}
        for peer in (peer for peer in peers if peer not in outclassed):
            seconds[peer], answer = timed(peers[peer])
            check(peer, answer)
            del answer
            if seconds[peer] < 2:  # a first call can be many times slower, on fresh pages
                seconds[peer] = min(seconds[peer], timed(peers[peer])[0])
        outclassed.update(peer for peer in seconds if seconds[peer] > 4 * min(seconds.values()))
        near = min(2 * min(seconds.values()), LONG)
        rivals = [peer for peer in seconds if seconds[peer] < near]

        def rivals_turn():
            for peer in rivals:
                seconds[peer] = min(seconds[peer], timed(peers[peer])[0])
            time.sleep(0.02)  # their threads spin for a moment
            ours()

        rounds = ROUNDS if min(seconds.values()) < 1 else 2
        benchmark.pedantic(ours, setup=rivals_turn, rounds=rounds)
        best = min(seconds, key=seconds.get)
        benchmark.extra_info.update(seconds)
        record(benchmark.stats["min"], best, seconds[best], goal, _peak_bytes(ours), note)

    return run


def pytest_terminal_summary(terminalreporter):
    if _lines:
        terminalreporter.section("hotcol's time and peak memory, the fastest peer, and the ratio")
        versions = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
        for line in [
            *_lines,
            f"{available_cpus()} CPUs, Python {platform.python_version()}, {versions}",
        ]:
            terminalreporter.line(line.rstrip())
