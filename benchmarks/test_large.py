"""Inputs of awkward shapes, as processes, and a cluster of two beside one of one."""

import os
from collections import Counter

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq
import pytest
from distributed import Client, get_task_stream

import hotcol as hc
from benchmarks import billion
from benchmarks.clicklog import click_log, write_click_log
from benchmarks.data import N_ROWS
from benchmarks.test_job import ROOT, remove, size
from hotcol.bench.race import timed

NAMES = [*billion.IDS, *billion.COUNTS]


def test_the_billion_at_a_small_size(tmp_path, capsys):
    billion.main(tmp_path, min(N_ROWS, 200_000))
    assert "DuckDB agrees" in capsys.readouterr().out
    assert not os.listdir(tmp_path)


def one_group(path, table, times):
    """Arrow's writer ends a group at 2^26 rows, and Polars' where it is told."""
    whole = pl.concat([pl.from_arrow(table)] * times, rechunk=False)
    path = path.with_suffix(".parquet")
    whole.write_parquet(path, compression="snappy", row_group_size=len(whole))
    assert pq.read_metadata(path).num_row_groups == 1
    return path


def small_files(path, table, times):
    path.mkdir()
    for number in range(100 * times):
        pq.write_table(
            table.slice(number % 100 * len(table) // 100, len(table) // 100),
            path / f"{number}.parquet",
        )
    return path


def csv(path, table, times):
    arrow_csv.write_csv(
        table, text := pa.BufferOutputStream(), arrow_csv.WriteOptions(include_header=False)
    )
    with (path := path.with_suffix(".csv")).open("wb") as file:
        file.write(",".join(table.column_names).encode() + b"\n")
        file.writelines([text.getvalue()] * times)
    return path


@pytest.mark.parametrize(
    ("write", "sizes"), [(one_group, (64, 256)), (small_files, (100, 400)), (csv, (26, 260))]
)
def test_memory_is_flat(tmp_path, record, write, sizes):
    """A million rows many times over. The smaller size fills the budget for kept codes too."""
    table, runs = click_log(N_ROWS // 10, names=NAMES), []
    for own in sizes if N_ROWS >= 10**7 else (1, 2):
        data = write(tmp_path / "in", table, own)
        runs.append((*billion.encode(tmp_path, data), own, size(data)))
        assert pq.read_table(tmp_path / "out", columns=["label"]).num_rows == own * len(table)
        remove(data)
    remove(tmp_path / "out")
    (fewer, low, some, _), (seconds, peak, all_, n_bytes) = runs
    note = f"{n_bytes / 1e9:.1f} GB in; the peak at {some / all_:.0%} is {low / 1e6:.0f} MB"
    record(seconds, "fewer rows, scaled up", fewer * all_ / some, None, peak, note)


def test_two_workers(tmp_path, record):
    write_click_log(data := tmp_path / "in", 10 * N_ROWS, names=NAMES)
    (tmp_path / "plan.toml").write_text(billion.PLAN)
    plan, seconds = hc.Plan.from_toml(tmp_path / "plan.toml"), {}
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    for n_workers in (1, 2) if N_ROWS >= 10**7 else (2,):
        with Client(n_workers=n_workers, **options) as client:

            def job(given=data, client=client):
                return plan.fit_transform(given, to=tmp_path / "out", overwrite=True, client=client)

            job(sorted(data.iterdir())[:4])
            seconds[n_workers], report = min((timed(job) for _ in range(2)), key=lambda run: run[0])
            assert report.rows == 10 * N_ROWS
    remove(data)
    remove(tmp_path / "out")
    record(seconds[2], "one worker", seconds.get(1, np.nan), 1.6)


def test_cluster_costs(tmp_path, record):
    """Where one worker's time goes in the whole click-log job. The rest is the client's."""
    write_click_log(data := tmp_path / "in", N_ROWS)
    plan, seconds = hc.Plan.from_toml(ROOT / "examples/clicks.toml"), Counter()
    with Client(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as own:
        plan.fit_transform(sorted(data.iterdir())[:1], to=tmp_path / "first", client=own)
        with get_task_stream(own) as stream:
            total, report = timed(lambda: plan.fit_transform(data, to=tmp_path / "out", client=own))
    assert report.rows == N_ROWS
    for task in stream.data:
        seconds[task["key"].split("-")[0]] += sum(
            s["stop"] - s["start"] for s in task["startstops"]
        )
    note = ", ".join(f"{name} {own:.2f} s" for name, own in seconds.most_common(4))
    record(total, "its tasks", seconds.total(), note=note)
    remove(data)
    remove(tmp_path / "out")
