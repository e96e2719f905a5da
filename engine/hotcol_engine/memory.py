"""How much memory there is."""

import math
import os
from contextlib import suppress
from functools import cache
from pathlib import Path


@cache
def memory_bytes() -> float:
    """The machine's, or what the container's control group (version 2, or 1) allows."""
    limits = [math.inf]
    with suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return min(limits)
