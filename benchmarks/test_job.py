"""The whole job

`hotcol encode` as a process, on a click log of 10 million rows: 26 five-fold target encodings and
13 columns in 16 bins, from Parquet to Parquet. "polars" and "duckdb" are the job as people write
it, and the other two are hand-tuned scripts. The small jobs have 1,000 rows; the first one
compiles.
"""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

from benchmarks.clicklog import write_click_log
from benchmarks.data import N_ROWS
from hotcol.bench.race import timed
from hotcol_engine.outputs.sinks import sink_for
from hotcol_engine.sources.parquet import ParquetSource
from hotcol_engine.sources.paths import find_files
from hotcol_engine.team import Team, available_cpus

ROOT = Path(__file__).parents[1]
GOALS = {"polars": 7, "duckdb": 7, "tuned-polars": 2, "tuned-hybrid": 2}


@pytest.fixture(scope="module")
def clicks(tmp_path_factory):
    write_click_log(folder := tmp_path_factory.mktemp("clicks"), N_ROWS)
    yield folder
    shutil.rmtree(folder)


def remove(output):
    shutil.rmtree(output) if output.is_dir() else output.unlink(missing_ok=True)


def run(module, *arguments, output, env=None):
    """A process's seconds and peak bytes."""
    remove(output)
    started = time.perf_counter()
    command = [sys.executable, "-m", "benchmarks.measured", module, *map(str, arguments)]
    printed = subprocess.check_output(command, cwd=ROOT, env=env)
    return time.perf_counter() - started, int(printed.split()[-1])


def encode(folder, output, env=None):
    plan = ROOT / "examples/clicks.toml"
    return run("hotcol", "encode", folder, output, "--plan", plan, output=output, env=env)


def size(path):
    return sum(file.stat().st_size for file in (path.iterdir() if path.is_dir() else [path]))


def check(ours, theirs, in_order):
    """The peers take other folds, smoothing and samples, so columns agree only roughly."""
    for name in ("label", "c1", "i1"):
        left, right = (pq.read_table(path, columns=[name])[0].to_numpy() for path in (ours, theirs))
        assert len(left) == len(right)
        if not in_order:
            left, right = np.sort(left), np.sort(right)
        assert np.corrcoef(left, right)[0, 1] > (0.95 if len(left) >= 10**6 else 0.5)


@pytest.mark.parametrize("peer", GOALS)
def test_job(clicks, tmp_path, record, peer):
    ours, theirs, own_runs, peer_runs = tmp_path / "ours", tmp_path / "theirs.parquet", [], []
    for _ in range(3 if "tuned" in peer else 1):
        peer_runs.append(run("benchmarks.peer_job", peer, clicks, theirs, output=theirs))
        own_runs += [encode(clicks, ours), encode(clicks, ours)]
    check(ours, theirs, in_order=peer != "duckdb")
    note = f"output {size(ours) / 1e6:.0f} MB against {size(theirs) / 1e6:.0f}"
    note += f", its peak {min(peak for _, peak in peer_runs) / 1e6:.0f} MB"
    peak = max(peak for _, peak in own_runs[-2:])
    record(min(own_runs)[0], peer, min(peer_runs)[0], GOALS[peer], peak, note)
    remove(ours)
    remove(theirs)


def test_job_beside_its_reading_and_writing(clicks, tmp_path, record):
    """One read of the input and one write of the output, as hotcol makes them, on all threads."""
    output, again = tmp_path / "out", tmp_path / "again"
    seconds, peak = min(encode(clicks, output) for _ in range(3))
    tables = [pq.read_table(path) for path in sorted(output.glob("*.parquet"))]
    first_rows = np.cumsum([0, *map(len, tables)]).tolist()
    with Team(available_cpus()) as team:
        source = ParquetSource(find_files(clicks), {}, team)

        def read():
            batches = source.batches(source.names, as_keys=source.names)
            tasks = ((batch, name) for batch in batches for name in source.names)
            team.map(lambda task: len(task[0].read(task[1], team)), tasks, leaf=False)

        def write():
            sink = sink_for(again, overwrite=False)
            with sink.writing(tables[0].schema, {"label"}, source, team):
                team.map(
                    lambda task: sink.prepare(*task),
                    zip(first_rows, tables, strict=False),
                    leaf=False,
                )

        reading, writing = min(timed(read)[0] for _ in range(3)), np.inf
        for _ in range(3):
            writing = min(writing, timed(write)[0])
            assert pq.read_table(again, columns=["label"]).num_rows == N_ROWS
            remove(again)
    remove(output)
    note = f"read {reading:.2f} s, write {writing:.2f} s"
    record(seconds, "reading and writing", reading + writing, peak=peak, note=note)


@pytest.mark.parametrize(("cache", "limit"), [("warm", 1), ("first", 30)])
def test_small_job(tmp_path, record, cache, limit):
    write_click_log(tmp_path / "small", 1000)
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")} if cache == "first" else None
    runs = [encode(tmp_path / "small", tmp_path / "out", env) for _ in range(1 if env else 5)]
    assert pq.read_table(tmp_path / "out").shape == (1000, 40)
    record(min(runs)[0], "the time allowed", limit, 1, min(runs)[1])
