"""Object storage, against a SeaweedFS server on 127.0.0.1. `.ci/run` installs it."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import uuid
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from pyarrow import fs

import hotcol as hc
from hotcol_engine.storage import Remote, locate
from tests.layouts import assert_same, shop_plan, shops
from tests.test_cluster import started
from tests.test_faults import hotcol, stopped_at_row

WEED = shutil.which("weed", path=Path(__file__).parents[1] / "build/seaweedfs/bin")
pytestmark = pytest.mark.skipif(not WEED, reason="no S3 server: make build/seaweedfs/bin/weed")


def free_ports(n_ports):
    with ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(n_ports)
        ]
        return [server.getsockname()[1] for server in servers]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, os.environ["AWS_EC2_METADATA_DISABLED"] = tmp_path_factory.mktemp("weed"), "true"
    keys = [{"accessKey": "key", "secretKey": "hush"}]
    identity = {"name": "test", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    flags = [
        f"{own}.port{kind}" for own in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")
    ]
    ports = dict(zip(flags, free_ports(len(flags)), strict=True))
    command = [WEED, "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"]
    command += ["-s3.config=s3.json", "-s3.ip.bind=127.0.0.1", "-s3.port.iceberg=0"]
    command += ["-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-master.raftHashicorp"]
    command += ["-volume.minFreeSpace=0", *(f"-{flag}={port}" for flag, port in ports.items())]
    endpoint = f"127.0.0.1:{ports['s3.port']}"
    system = fs.S3FileSystem(
        access_key="key",
        secret_key="hush",
        region="us-east-1",
        scheme="http",
        endpoint_override=endpoint,
        allow_bucket_creation=True,
    )
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as process:
        try:
            for attempt in count():
                assert process.poll() is None
                assert attempt < 600
                with suppress(OSError), socket.create_connection(("127.0.0.1", ports["s3.port"])):
                    system.create_dir("bucket")
                    system.open_output_stream("bucket/ready").close()
                    break
                time.sleep(0.1)
            yield system, endpoint
        finally:
            process.kill()


class Store:
    def __init__(self, system, endpoint):
        self.system, self._endpoint, self.root = system, endpoint, f"bucket/{uuid.uuid4().hex}"
        for number in range(3):
            self.write(shops(1000, number), f"in/day={number}/part {number}.parquet")

    def url(self, name):
        options = f"endpoint_override={self._endpoint}&scheme=http&region=us-east-1"
        return f"s3://key:hush@{self.root}/{name}?{options}"

    def write(self, table, name):
        pq.write_table(table, f"{self.root}/{name}", filesystem=self.system)

    def read(self, name):
        return pq.read_table(f"{self.root}/{name}", filesystem=self.system)

    def names(self, name):
        found = self.system.get_file_info(fs.FileSelector(f"{self.root}/{name}", True, True))
        return sorted(info.base_name for info in found if info.is_file)


@pytest.fixture
def store(server, small_batches):
    return Store(*server)


def test_folders_globs_files_and_fits(store):
    plan, expected = shop_plan(), shop_plan().fit_transform(store.read("in").drop("day"))
    plan.fit_transform(store.url("in/"), to=store.url("out/"))
    assert_same(store.read("out").drop("day"), expected)
    assert len(store.names("out")) == 4
    assert plan.fit_transform(store.url("in/day=[12]/*.parquet"))["day"].unique().to_pylist() == [
        1,
        2,
    ]
    plan.save(store.url("fit.hotcol"))
    with pytest.raises(hc.HotcolError, match="was fitted on"):
        hc.load(store.url("fit.hotcol")).transform(store.url("in"))
    step = hc.HashEncoder("user").fit(shops())
    for name in ("one.parquet", "one.arrow", "one.csv.gz"):
        step.transform(shops(), to=store.url(name))
        assert_same(hc.DropColumns([]).fit_transform(store.url(name)), step.transform(shops()))


@pytest.mark.parametrize("output", ["out", "out.parquet"])
def test_the_command_saves_its_fit_with_the_output(store, output):
    hotcol("encode", store.url("in/"), store.url(output), "--save", store.url("fit.hotcol"))
    assert_same(store.read(output), hc.load(store.url("fit.hotcol")).transform(store.url("in/")))
    assert "fit.hotcol" in store.names("")
    assert not any(name.startswith(("output-", "lock-")) for name in store.names(""))


def test_messages_name_the_file_and_keep_the_keys(store):
    store.write(shops(5).drop("city"), "in/day=3/odd.parquet")
    for given, to, message in [
        ("in", "out/", r"not in s3://bucket/.*odd\.parquet"),
        ("none", "out/", "No file or folder matches s3://bucket"),
        ("in", "in/out/", "overlaps the input"),
        ("in/day=0", "in/day=1/", "exists"),
    ]:
        with pytest.raises(hc.HotcolError, match=message) as raised:
            shop_plan().fit_transform(store.url(given), to=store.url(to))
        assert "hush" not in str(raised.value)


def test_the_old_output_stands_until_the_marker_is_written(store, monkeypatch):
    def read():
        return hc.DropColumns([]).fit_transform(store.url("out"))

    def dying(step):
        copy_to = Remote.copy_to
        with monkeypatch.context() as patch, pytest.raises(hc.HotcolError):  # noqa: PT012
            patch.setattr(Remote, "copy_to", lambda *both: copy_to(*both) or open("/no/such"))  # noqa: SIM115
            step.fit_transform(store.url("in"), to=store.url("out/"), overwrite=True)

    dying(old := hc.HashEncoder("user"))
    with pytest.raises(hc.HotcolError, match="not complete"):
        read()
    assert old.fit_transform(store.url("in"), to=store.url("out/"), resume=True).resumed == 3000
    before = read()
    dying(new := hc.HashEncoder("user", seed=1))
    assert read() == before
    new.fit_transform(store.url("in"), to=store.url("out/"), overwrite=True)
    assert store.read("out")["user"] == read()["user"] != before["user"]
    assert len(store.names("out")) == 4


def test_resuming(store):
    plan = shop_plan(threads=1)
    stopped_at_row(
        2000, lambda: plan.fit_transform(store.url("in"), to=store.url("out/"), resume=True)
    )
    assert not [name for name in store.names("out") if name.endswith((".parquet", "_hotcol.json"))]
    assert plan.fit_transform(store.url("in"), to=store.url("out/"), resume=True).resumed == 2000
    assert_same(store.read("out"), plan.fit_transform(store.url("in")))


def test_a_lock_holds_while_its_job_lives(store, tmp_path):
    (tmp_path / "plan.toml").write_text('[[step]]\nuse = "HashEncoder"')
    stuck = "sinks.FolderSink._write = lambda *_: print(flush=True) or time.sleep(999)"
    program = (
        f"import time; from hotcol_engine.outputs import sinks; {stuck}; import hotcol.__main__"
    )
    command = ["encode", store.url("in"), store.url("out/"), "--plan", tmp_path / "plan.toml"]
    with subprocess.Popen(
        [sys.executable, "-c", program, *command], stdout=subprocess.PIPE
    ) as rival:
        try:
            rival.stdout.readline()
            with pytest.raises(hc.HotcolError, match="Another job is writing s3://bucket"):
                hc.HashEncoder("user").fit_transform(store.url("in"), to=store.url("out/"))
        finally:
            rival.send_signal(signal.SIGKILL)
    printed = subprocess.check_output([sys.executable, "-m", "hotcol", *command], text=True)
    assert ("3,000 rows" in printed, "hush" in printed) == (True, False)


def test_workers_read_and_write_the_store(store):
    with started() as client:
        shop_plan().fit_transform(store.url("in"), to=store.url("out/"), client=client)
    assert_same(store.read("out"), shop_plan().fit_transform(store.url("in")))


def test_parts_that_someone_else_put_there_are_data(store):
    step = hc.HashEncoder("user")
    step.fit_transform(store.url("in"), to=store.url("out/"))
    folder = locate(store.url("out"))
    part = next(file for file in folder.files() if file.suffix == ".parquet")
    part.copy_to(folder / "part-0000000003000-1000.parquet")
    assert len(hc.DropColumns([]).fit_transform(store.url("out"))) == 4000
    (folder / "_hotcol.json").unlink()
    for overwrite in (False, True):
        with pytest.raises(hc.HotcolError, match=r"exists|did not write"):
            step.fit_transform(store.url("in"), to=store.url("out/"), overwrite=overwrite)


def test_no_key_is_shown():
    url = "s3://key:hu/sh@bucket/x.csv?session_token=hush"
    assert repr(hc.CSV(url)) == "CSV('s3://bucket/x.csv')"
    assert "hu" not in repr(hc.Lookup("c", url))
