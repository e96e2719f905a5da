"""The benchmarks run, and their answers agree with the peers', on a few rows."""

import os
import subprocess
import sys
from pathlib import Path


def test_the_benchmarks_agree_with_their_peers():
    command = [sys.executable, "-m", "pytest", "-q", "benchmarks", "--untimed"]
    done = subprocess.run(
        [*command, "-k", "not (wide or first or 39 or 8])"],
        cwd=Path(__file__).parents[1],
        env=os.environ | {"HOTCOL_BENCH_ROWS": "20000"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout
