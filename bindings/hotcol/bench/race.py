"""Timing warm calls in turns, after a check of the answers. The best round of each counts."""

import gc
import math
import platform
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import pyarrow as pa
from llvmlite.binding import get_host_cpu_name

from hotcol_engine.team import available_cpus

Call = Callable[[], Any]

_BRIEF, _REPEATS = 0.005, 10  # a call of so few seconds is repeated in each round
_PACKAGES = (
    "hotcol numba numpy pyarrow polars polars-hash duckdb pandas scikit-learn "
    "category_encoders skrub"
)


def timed(call: Call, repeats: int = 1) -> tuple[float, Any]:
    """A brief call is repeated."""
    gc.collect()
    best = math.inf
    for _ in range(repeats):
        started = time.perf_counter()
        result = call()
        if (best := min(best, time.perf_counter() - started)) > _BRIEF:
            break
    return best, result


def _seconds(call: Call) -> float:
    return timed(call, _REPEATS)[0]


def resident_bytes(field: str = "VmHWM") -> int:
    """From Linux's /proc. `getrusage` would count the parent's memory at a fork."""
    [kilobytes] = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) << 10


def peak_bytes(call: Call) -> int | None:
    """How far a call raises the resident size, on Linux. Pages that an allocator kept are free."""
    with suppress(OSError):
        pa.default_memory_pool().release_unused()
        Path("/proc/self/clear_refs").write_text("5")
        before = resident_bytes("VmRSS")
        call()
        return max(resident_bytes() - before, 0)
    return None


def machine() -> dict[str, Any]:
    versions, processor = {"Python": platform.python_version()}, platform.machine()
    for name in _PACKAGES.split():
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    with suppress(OSError, IndexError):
        processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    processor += f", {get_host_cpu_name()}"  # a virtual machine's own name hides the generation
    return {"cpus": available_cpus(), "processor": processor, "versions": versions}


def as_line(machine: Mapping[str, Any]) -> str:
    versions = ", ".join(f"{name} {own}" for name, own in machine["versions"].items())
    return f"{machine['cpus']} CPUs ({machine['processor']}); {versions}"


class Race:
    """`seconds` has each peer's best time so far. One that takes half of `long` has no second
    trial, and one that takes all of it no further round.
    """

    def __init__(self, ours: Call, long: float = 4) -> None:
        self._ours, self._peers, self._long = ours, dict[str, Call](), long
        self.seconds: dict[str, float] = {}

    def enter(self, peer: str, call: Call, agrees: Callable[[str, Any], object]) -> bool:
        """A peer races unless the check of its answer is False."""
        seconds, answer = timed(call, _REPEATS)
        if agrees(peer, answer) is False:
            return False
        del answer
        # A first call can be many times slower, on fresh pages.
        self.seconds[peer] = min(seconds, _seconds(call)) if seconds < self._long / 2 else seconds
        self._peers[peer] = call
        return True

    def run(self, rounds: int = 5) -> float:
        """hotcol's time. The peers that are near the fastest run between its rounds."""
        best, fastest = math.inf, min(self.seconds.values(), default=0)
        rivals = [peer for peer, own in self.seconds.items() if own < min(2 * fastest, self._long)]
        for _ in range(rounds if fastest < 1 else min(rounds, 2)):
            for peer in rivals:
                self.seconds[peer] = min(self.seconds[peer], _seconds(self._peers[peer]))
            time.sleep(0.02 * (fastest > _BRIEF))  # their threads spin for a moment
            best = min(best, _seconds(self._ours))
            if best < self._long / 16:  # again, now that it has its pages back
                best = min(best, _seconds(self._ours))
        return best
