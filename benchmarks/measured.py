"""Run a module, then print its peak resident bytes: python -m benchmarks.measured MODULE ARGS..."""

import atexit
import re
import runpy
import sys
from pathlib import Path


def resident_bytes(field="VmHWM"):
    """From Linux's /proc, or 0. `getrusage` would count the parent's memory at the fork.

    hotcol's own copy would bring hotcol into the peers' processes.
    """
    status = Path("/proc/self/status")
    return (
        int(re.search(rf"{field}:\s*(\d+)", status.read_text())[1]) << 10 if status.exists() else 0
    )


if __name__ == "__main__":
    atexit.register(lambda: print(resident_bytes()))
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
