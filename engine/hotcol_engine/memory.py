"""How much memory there is, and how a job shares out its limit."""

import math
import os
import re
import threading
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from weakref import WeakKeyDictionary

from hotcol_engine.errors import HotcolError, show

LEAST_LIMIT = 64 * 10**6
_DEFAULT_SHARE = 0.8


def _groups() -> list[Path]:
    """The folders of the process's control group and of those around it, version 2 or 1."""
    root = Path("/sys/fs/cgroup")
    folders = [root, root / "memory"]
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, kinds, path = line.split(":", 2)
            if kinds in ("", "memory"):
                own = Path(path.lstrip("/"))
                folders += [root / kinds / part for part in (own, *own.parents)]
    return folders


@cache
def memory_bytes() -> float:
    """The machine's, or what the container allows."""
    limits = [math.inf]
    with suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in (
        own / name for own in _groups() for name in ("memory.max", "memory.limit_in_bytes")
    ):
        with suppress(OSError, ValueError):
            limits.append(int(path.read_text()))
    return min(limits)


def _room() -> float:
    """What the process may take beyond what it has, under any `ulimit` too."""
    try:
        import resource

        pages = [
            int(n) * resource.getpagesize() for n in Path("/proc/self/statm").read_text().split()
        ]
    except ImportError, OSError:
        return memory_bytes()
    caps = (
        (resource.getrlimit(kind)[0], used)
        for kind, used in ((resource.RLIMIT_AS, pages[0]), (resource.RLIMIT_DATA, pages[5]))
    )
    return min(
        [memory_bytes() - pages[1] + pages[2], *(cap - used for cap, used in caps if cap > 0)]
    )


def size_in_bytes(size: object) -> float | None:
    """Of a number, or of text such as "2 GB" or "512MiB"."""
    found = re.fullmatch(r"\s*(\d+\.?\d*(?:e\+?\d+)?) *(?:([kmgt])(i)?)?b?\s*", str(size), re.I)
    if not found:
        return None
    return float(found[1]) * (1024 if found[3] else 1000) ** " kmgt".index(
        (found[2] or " ").lower()
    )


class OverBudgetError(HotcolError):
    """What is learned would not fit."""


class Budget:
    """Batches, the spools and the kept codes are bounded by their shares. States claim the rest."""

    def __init__(self, limit: float | None, threads: int) -> None:
        self.given, self._threads, self._lock = limit, threads, threading.Lock()
        self._claims: WeakKeyDictionary[object, tuple[float, str]] = WeakKeyDictionary()
        self._total = 0.0  # at least that of the claims

    @cached_property
    def limit(self) -> float:
        return self.given or max(_DEFAULT_SHARE * _room(), LEAST_LIMIT)

    @property
    def batch_bytes(self) -> int:
        """For one thread's batch, with all that is made of it."""
        return int(min(self.limit / 4 / self._threads, 1 << 30))

    @property
    def spool_bytes(self) -> int:
        return int(min(self.limit / 16, 1 << 28))

    @property
    def kept_bytes(self) -> int:
        """For codes from the fit, which spare a later pass reading and hashing."""
        return int(min(self.limit / 8, 400 << 20))

    def claim(self, state: object, n_bytes: float, column: str) -> None:
        """Before a state grows to this size. The claim ends with the state."""
        if n_bytes < 1 << 18:
            return
        others = self._threads * self.batch_bytes + self.spool_bytes + self.kept_bytes
        with self._lock:
            self._total += n_bytes - self._claims.get(state, (0, ""))[0]
            self._claims[state] = n_bytes, column
            if self._total > self.limit - others:
                self._total = sum(size for size, _ in self._claims.values())
            if self._total > self.limit - others:
                raise self.refusal(max(self._claims.values())[1])

    def refusal(self, column: str) -> OverBudgetError:
        return OverBudgetError(
            f"What is learned of column {show(column)} would pass the memory limit of "
            f"{self.limit / 1e6:,.0f} MB. If it holds ids that are nearly all distinct, hash it "
            "first, with a HashEncoder; a sample can have a lower sample_size. Or raise "
            "memory_limit= (--memory-limit), or run on a cluster of larger machines (--cluster)."
        )
