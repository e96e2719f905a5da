"""Real processes that are killed, stopped and starved, and inputs that change under them."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hotcol as hc
from hotcol import cli
from hotcol_engine import fitting
from hotcol_engine.outputs import local, sinks
from tests.layouts import assert_same, shop_plan, shops

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
PLAN = """target = "label"
[[step]]
use = "TargetEncoder"
columns = ["city", "brand"]
seed = {}
[[step]]
use = "Binner"
columns = "income"
"""
ENCODE = ["encode", "in", "out", "--plan", "plan.toml", "--save", "fit", "--overwrite"]


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch, small_batches):
    monkeypatch.chdir(tmp_path)
    os.mkdir("in")
    for number in range(3):
        pq.write_table(shops(1000, number), f"in/{number}.parquet")
    Path("plan.toml").write_text(PLAN.format(0))


def hotcol(*arguments):
    cli.app(list(arguments), standalone_mode=False)


def in_a_child(call):
    """Its exit code, or minus the signal that ended it."""
    if not (child := os.fork()):
        try:
            call()
        except BaseException as error:
            os._exit(1 if isinstance(error, hc.HotcolError) else 2)
        os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def dying_at(number, call):
    """Kill the process just before its n-th change to a file or a folder."""

    def run():
        changes, here = count(), os.getcwd()

        def watch(event, arguments):
            changing = event.split(".")[-1] in (
                "rename",
                "mkdir",
                "remove",
                "rmdir",
                "link",
                "open",
            )
            if changing and here in str(arguments[0]) and next(changes) == number:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(watch)
        call()

    return run


def outputs():
    return pq.read_table("out"), Path("fit").read_bytes()


@pytest.mark.parametrize("swapping", [True, False])
def test_a_kill_at_any_point_leaves_the_old_or_the_new_and_can_be_resumed(monkeypatch, swapping):
    monkeypatch.setattr(local, "_exchange", local._exchange if swapping else lambda *_: False)
    hotcol(*ENCODE)
    Path("out/_notes").write_text("mine")
    old = outputs()
    shutil.copytree("out", "old")
    Path("plan.toml").write_text(PLAN.format(1))
    hotcol(*ENCODE)
    new = outputs()
    for number in count():
        shutil.rmtree("out")
        shutil.copytree("old", "out")
        Path("fit").write_bytes(old[1])
        if not (code := in_a_child(dying_at(number, lambda: hotcol(*ENCODE, "--resume")))):
            break
        assert code == -signal.SIGKILL
        if swapping or os.path.exists("out"):
            assert outputs()[0] in (old[0], new[0])
        assert Path("fit").read_bytes() in (old[1], new[1])
        hotcol(*ENCODE, "--resume")
        assert outputs()[0] == new[0]
        assert hc.load("fit").steps[0].seed == 1
        assert Path("out/_notes").read_text() == "mine"
        assert sorted(os.listdir()) == ["fit", "in", "old", "out", "plan.toml"]
    assert number > 12


@pytest.mark.parametrize("output", ["out", "out.parquet"])
def test_ctrl_c_as_the_output_appears_lets_the_fit_follow(monkeypatch, output):
    command = [output if word == "out" else word for word in ENCODE]
    hotcol(*command)
    old, take_place = pq.read_table(output), local.LocalDestination._take_place
    Path("plan.toml").write_text(PLAN.format(1))

    def interrupted(self):
        take_place(self)
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(local.LocalDestination, "_take_place", interrupted)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell may ignore it
    try:
        assert cli.app(command, standalone_mode=False) == 130
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)
    assert pq.read_table(output) != old
    assert hc.load("fit").steps[0].seed == 1


def stopped_at_row(first_row, call):
    write = sinks.FolderSink._write

    def stopping(self, row, table):
        if row >= first_row:
            raise KeyboardInterrupt
        write(self, row, table)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(sinks.FolderSink, "_write", stopping)
        call()


@pytest.mark.parametrize("role", [{}, {"group": "user"}, {"time": "income"}])
def test_a_resumed_run_keeps_the_fit_and_the_finished_parts(monkeypatch, role):
    plan = hc.Plan([hc.TargetEncoder("city", **role), hc.OneHotEncoder("brand")], threads=1)
    expected = plan.fit_transform("in", "label")
    stopped_at_row(2000, lambda: plan.fit_transform("in", "label", to="out", resume=True))
    assert not os.path.exists("out")
    if "time" not in role:
        monkeypatch.setattr(fitting, "_fill", None)
    assert plan.fit_transform("in", "label", to="out", resume=True).resumed == 2000
    assert pq.read_table("out").to_pydict() == expected.to_pydict()


def test_a_resumed_run_may_cut_the_rows_another_way(monkeypatch):
    step = hc.FrequencyEncoder("city", threads=1).fit(shops())
    stopped_at_row(2000, lambda: step.transform("in", to="out"))
    monkeypatch.setattr("hotcol_engine.sources.base.BATCH_ROWS", 3000)
    step.transform("in", to="out", resume=True)
    assert_same(pq.read_table("out"), step.transform("in"))


def test_a_changed_plan_or_input_is_not_resumed_and_loses_nothing():
    plan = shop_plan(threads=1)
    stopped_at_row(1000, lambda: plan.fit_transform("in", to="out"))
    with pytest.raises(hc.HotcolError, match="the plan or the fit changed"):
        shop_plan(remainder="drop").fit_transform("in", to="out", resume=True)
    os.rename("in/2.parquet", "aside")
    with pytest.raises(hc.HotcolError, match="the input changed"):
        plan.fit_transform("in", to="out", resume=True)
    os.rename("aside", "in/2.parquet")
    assert plan.fit_transform("in", to="out", resume=True).resumed == 1000


@pytest.mark.parametrize("most_bytes", [100, 3000, 9000])
@pytest.mark.parametrize("output", ["out", "out.parquet", "out.csv"])
def test_a_full_disk_keeps_the_old_output_and_fit(most_bytes, output):
    command = [output if word == "out" else word for word in ENCODE]
    hotcol(*command)
    files = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    def starved():
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))
        hotcol(*command)

    assert in_a_child(starved) == 1
    assert {path: path.read_bytes() for path in files} == files


def test_ctrl_c_ends_a_command_that_is_busy():
    """It is stuck in a call that looks for no signal, and would be for hours."""
    stuck = "import hashlib; sinks.FolderSink._write = lambda *_: print(flush=True) or "
    stuck += "hashlib.pbkdf2_hmac('sha1', b'', b'', 2**31 - 1)"
    # A shell starts a job in the background with Ctrl-C ignored, and children inherit that.
    program = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
    program += f"from hotcol_engine.outputs import sinks; {stuck}; import hotcol.__main__"
    with subprocess.Popen(
        [sys.executable, "-c", program, *ENCODE], stdout=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    assert not {"out", "fit"} & set(os.listdir())


@pytest.mark.parametrize("change", [lambda path: pq.write_table(shops(1000, 9), path), os.unlink])
def test_an_input_that_changes_between_passes(monkeypatch, change):
    writing = sinks.FolderSink.writing
    monkeypatch.setattr(
        sinks.FolderSink, "writing", lambda *a: change("in/1.parquet") or writing(*a)
    )
    with pytest.raises(hc.HotcolError, match=r"1\.parquet changed while"):
        shop_plan().fit_transform("in", to="out")
    assert sorted(os.listdir()) == ["in", "plan.toml"]


@pytest.mark.parametrize("damage", [lambda b: b[:-99], lambda b: b[:9] + bytes(5000) + b[5009:]])
def test_a_truncated_or_corrupt_file_is_named(damage):
    (path := Path("in/1.parquet")).write_bytes(damage(path.read_bytes()))
    with pytest.raises(hc.HotcolError, match=r"Cannot read in/1\.parquet"):
        shop_plan().fit_transform("in", to="out")


def test_columns_in_another_order_and_of_another_width():
    expected, table = shop_plan().fit_transform("in"), pq.read_table("in/1.parquet")
    table = table.set_column(1, "brand", table["brand"].cast(pa.int32()))
    pq.write_table(table.select(table.column_names[::-1]), "in/1.parquet")
    assert shop_plan().fit_transform("in") == expected


def test_of_two_jobs_at_one_output_one_is_refused(monkeypatch):
    codes, writing = [], sinks.FolderSink.writing

    def with_a_rival(*arguments):
        codes.append(subprocess.run([sys.executable, "-m", "hotcol", *ENCODE], capture_output=True))
        return writing(*arguments)

    monkeypatch.setattr(sinks.FolderSink, "writing", with_a_rival)
    shop_plan().fit_transform("in", to="out")
    assert (codes[0].returncode, b"Another job is writing out" in codes[0].stderr) == (1, True)
    assert_same(pq.read_table("out"), shop_plan().fit_transform("in"))


def test_one_fit_serves_many_threads_and_a_fork():
    shop_plan().fit(shops()).save("fit")
    expected, plan = hc.load("fit").transform("in"), hc.load("fit")
    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(lambda _: plan.transform("in") == expected, range(24)))
    assert in_a_child(lambda: plan.transform("in", to="out")) == 0
    assert_same(pq.read_table("out"), expected)


def test_a_read_only_install(tmp_path):
    """Permissions would not stop root, so a file stands where each cache folder would be."""
    for package in ("hotcol", "hotcol_engine", "hotcol_kernels"):
        source = Path(sys.modules[package].__file__).parent
        shutil.copytree(source, f"site/{package}", ignore=shutil.ignore_patterns("__pycache__"))
    (blocked := tmp_path / "site/hotcol_kernels/__pycache__").touch()
    Path("plan.toml").write_text('[[step]]\nuse = "Binner"\ncolumns = "income"\nedges = [9]')
    nowhere = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"], str(blocked / "cache"))
    before, env = set(Path("site").rglob("*")), os.environ | nowhere | {"PYTHONPATH": "site"}
    subprocess.run([sys.executable, "-B", "-m", "hotcol", *ENCODE], env=env, check=True)
    assert (set(Path("site").rglob("*")), len(pq.read_table("out"))) == (before, 3000)
