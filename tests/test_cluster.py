"""A real scheduler and two worker processes on 127.0.0.1, with a cold kernel cache."""

import copy
import os
import signal
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from distributed import Client

import hotcol as hc
from hotcol_engine import cluster
from hotcol_engine.outputs.sinks import FolderSink
from tests.layouts import assert_same, every_extraction, every_step, shop_plan, shops


def started(**env):
    options = {"host": "127.0.0.1", "dashboard_address": None, "set_as_default": False}
    return Client(n_workers=2, threads_per_worker=1, env=env, **options)


@pytest.fixture(scope="module")
def client():
    with started() as client:
        yield client


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("in")
    for number in range(3):
        (folder / f"day={number}").mkdir()
        pq.write_table(shops(1500, number), folder / f"day={number}/0.parquet", row_group_size=200)
    return folder


@pytest.mark.parametrize(
    ("step", "y"),
    [
        *((step, "label") for step in every_step() + every_extraction()[:6]),
        (hc.TargetEncoder("user", weight="label"), "income"),
        (hc.TargetEncoder("day", group="user"), "city"),
        (hc.Binner("income", strategy="uniform"), None),
        (hc.Plan([hc.Cross(["city", "day"]), hc.TargetEncoder(), hc.Scaler()]), "label"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_results_equal_those_of_one_machine(client, data, tmp_path, monkeypatch, step, y):
    monkeypatch.setattr(cluster, "FAN_IN", 3)
    expected = step.fit_transform(data, y)
    later = step.transform(shops(seed=7).append_column("day", [np.ones(3000, int)]))
    assert step.fit_transform(data, y, to=tmp_path / "out", client=client).rows == 4500
    assert_same(pq.read_table(tmp_path / "out"), expected)
    assert_same(step.transform(shops(seed=7).append_column("day", [np.ones(3000, int)])), later)


def test_tables_reports_and_updates(client, data, tmp_path):
    step, first = hc.FrequencyEncoder("user"), data / "day=0"
    assert step.fit_transform(first, client=client) == step.fit_transform(first)
    reports = [
        step.transform(data, to=tmp_path / f"{n}", client=c) for n, c in enumerate([client, None])
    ]
    assert reports[0].unseen == reports[1].unseen != {}
    step.partial_fit(data / "day=1", client=client)
    both = hc.FrequencyEncoder("user").fit(data / "day=[01]")
    assert step.transform(data)["user"] == both.transform(data)["user"]


@pytest.mark.parametrize("distributed", [True, False])
def test_a_dask_dataframe(client, tmp_path, distributed):
    frame = shops().to_pandas().set_axis(np.arange(3000) * 2)
    frame.loc[:1600, "user"] = None
    X, own = dd.from_pandas(frame, npartitions=5), client if distributed else None
    expected, plan = shop_plan().fit_transform(frame), shop_plan()
    result = plan.fit_transform(X, X["label"], client=own)
    pd.testing.assert_frame_equal(
        result.compute(scheduler=own or "sync"), expected, check_dtype=False
    )
    plan.fit_transform(X[X["label"] < 9], to=tmp_path / "out", client=own)
    np.testing.assert_allclose(pq.read_table(tmp_path / "out")["city"], expected["city"], rtol=1e-6)


@pytest.mark.parametrize(
    ("step", "options", "message"),
    [
        (hc.TargetEncoder("city", time="income"), {"y": "label"}, "left out on a cluster"),
        (hc.TargetEncoder("city"), {"y": np.arange(4500)}, "y must name a column"),
        (hc.HashEncoder(), {"to": "out.parquet"}, "folder of parts"),
        (hc.HashEncoder(), {"X": shops()}, "reads Parquet or Arrow files"),
        (hc.HashEncoder(), {"client": "tcp://"}, "must be a dask.distributed.Client"),
        (hc.OrdinalEncoder("brand", order=[1]), {}, r"in row .* of .*0\.parquet"),
    ],
)
def test_refusals(client, data, step, options, message):
    with pytest.raises(hc.HotcolError, match=message):
        step.fit_transform(**{"X": data, "client": client} | options)


def test_the_command_on_a_cold_cache(data, tmp_path):
    (tmp_path / "plan.toml").write_text('[[step]]\nuse = "FrequencyEncoder"\ncolumns = "user"')
    with started(NUMBA_CACHE_DIR=str(tmp_path / "cache")) as client:
        command = [sys.executable, "-m", "hotcol", "encode", data, "out", "--plan", "plan.toml"]
        subprocess.run([*command, "--cluster", client.scheduler.address], cwd=tmp_path, check=True)
    assert list((tmp_path / "cache").rglob("*.nbc"))
    assert_same(pq.read_table(tmp_path / "out"), hc.FrequencyEncoder("user").fit_transform(data))


def _die_once_in(name, mark):
    """In the third such task of whichever worker comes to that first."""
    original, calls = getattr(cluster, name), []

    def dying(*arguments):
        result = original(*arguments)
        calls.append(1)
        if len(calls) == 3 and not os.path.exists(mark):
            Path(mark).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    setattr(cluster, name, dying)


@pytest.mark.parametrize("name", ["fill_here", "encode_here"])
def test_a_worker_is_killed(client, data, tmp_path, name):
    client.wait_for_workers(2)
    client.run(_die_once_in, name, str(tmp_path / "died"))
    shop_plan().fit_transform(data, to=tmp_path / "out", client=client)
    assert (tmp_path / "died").exists()
    assert_same(pq.read_table(tmp_path / "out"), shop_plan().fit_transform(data))


def test_a_dask_series_is_the_target_whatever_its_name():
    frame = shops().to_pandas()[["city", "income"]].fillna({"income": 0})
    X, step = dd.from_pandas(frame, npartitions=2), hc.TargetEncoder("city")
    for names in (["city"], ["city", "income"]):
        expected = step.fit_transform(frame[names], np.log1p(frame["income"]))
        result = step.fit_transform(X[names], np.log1p(X["income"]).to_frame())
        pd.testing.assert_frame_equal(result.compute(), expected, check_dtype=False)
        assert result.divisions == X.divisions
    with pytest.warns(hc.HotcolWarning, match="own label"):
        step.transform(X)
    scaler = hc.Scaler("income", dtype="float64")
    back = scaler.fit(X).inverse_transform(scaler.transform(X)).compute()
    np.testing.assert_allclose(back["income"], frame["income"], atol=1e-6)


def test_a_stopped_job_s_task_cannot_write_into_the_next(tmp_path, data, monkeypatch):
    write, stale = FolderSink._write, []

    def stop(sink, *part):
        stale.append(partial(write, copy.copy(sink), *part))
        raise KeyboardInterrupt

    def late(sink, *part):
        write(sink, *part)
        with suppress(OSError, hc.HotcolError):
            stale[0]()

    monkeypatch.setattr(FolderSink, "_write", stop)
    with pytest.raises(KeyboardInterrupt):
        hc.HashEncoder("user", seed=5, threads=1).fit_transform(data, to=tmp_path / "out")
    monkeypatch.setattr(FolderSink, "_write", late)
    (step := hc.HashEncoder("user", threads=1)).fit_transform(data, to=tmp_path / "out")
    assert_same(pq.read_table(tmp_path / "out"), step.transform(data))
