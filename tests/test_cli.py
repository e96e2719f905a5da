import json
import os
import pty
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.csv as arrow_csv
import pyarrow.feather as feather
import pyarrow.parquet as pq
import pytest

import hotcol as hc
from hotcol import cli
from hotcol.bench import categories
from hotcol.commands.paths import sole_writer
from tests.layouts import assert_same, shops

PLAN = """
target = "label"

[[step]]
use = "TargetEncoder"
columns = ["city", "user"]

[[step]]
use = "Binner"
columns = "inc*"
"""
HOTCOL = [sys.executable, "-m", "hotcol"]
ENCODE = ["encode", "train.parquet", "out.parquet", "--plan", "plan.toml"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "plan.toml").write_text(PLAN)
    pq.write_table(shops(), "train.parquet")
    pq.write_table(shops(100, seed=1), "new.parquet")


@pytest.fixture
def run(monkeypatch, capsys):
    """The command's exit code and all that it printed."""

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["hotcol", *arguments])
        monkeypatch.setattr(
            cli, "stop_promptly", lambda: None
        )  # its watcher would outlive the test
        with pytest.raises(SystemExit) as exit_:
            cli.main()
        return exit_.value.code, "".join(capsys.readouterr())

    return call


def test_a_fit_may_be_saved_in_a_new_output_folder(run):
    assert run("encode", "train.parquet", "out", "--save", "out/fit.hotcol")[0] == 0
    assert [path.name for path in Path("out").glob("*hotcol*") if path.name[0] != "_"] == [
        "fit.hotcol"
    ]
    assert hc.load("out/fit.hotcol").steps
    assert run("encode", "train.parquet", "out")[0] == 1


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
@pytest.mark.parametrize("suffix", [".csv", ".parquet", "/"])
def test_file_names_that_are_not_utf8(run, suffix):
    name = b"caf\xe9".decode(errors="surrogateescape")
    assert run("encode", "train.parquet", name + suffix, "--save", f"{name}.hotcol")[0] == 0
    assert run("encode", name + suffix, "again.parquet", "--save", "again.hotcol")[0] == 0
    assert (len(pq.read_table("again.parquet")), bool(hc.load(f"{name}.hotcol").steps)) == (
        3000,
        True,
    )


def test_encode_then_apply(run):
    plan = hc.Plan.from_toml("plan.toml")
    code, text = run(*ENCODE, "--save", "fit.hotcol")
    assert (code, "Wrote 3,000 rows" in text, "rows/s" in text) == (0, True, True)
    assert_same(pq.read_table("out.parquet"), plan.fit_transform(shops()))

    code, text = run("apply", "fit.hotcol", "new.parquet", "new/")
    assert_same(pq.read_table("new"), plan.transform(shops(100, seed=1)))
    known = set(shops()["user"].to_pylist())
    n_unseen = sum(user not in known for user in shops(100, seed=1)["user"].to_pylist())
    assert f"user: {n_unseen} rows" in text

    code, text = run("apply", "fit.hotcol", "train.parquet", "again/")
    assert (code, "hotcol encode" in text) == (1, True)


def test_csv_options_are_kept_for_apply(run, tmp_path):
    (tmp_path / "a.txt").write_text("Å:7:1:0\nÅ:07:?:1\n", "cp1252")
    (tmp_path / "b.txt").write_text("Å:7:?\n", "cp1252")
    options = "--separator : --names city,user,income,y --missing ? --type user=text --target y"
    arguments = [*options.split(), "--encoding", "cp1252", "--plan", "plan.toml", "--save", "fit"]
    assert run("encode", "a.txt", "a.parquet", *arguments)[0] == 0
    code, text = run("apply", "fit", "b.txt", "b.parquet")
    assert (code, "Unseen values: none" in text) == (0, True)
    [row] = pq.read_table("b.parquet").to_pylist()
    assert row == {"city": 0.5, "user": pytest.approx(0.5, abs=1e-3), "income": None}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([*ENCODE, "--target", "lable"], "Did you mean 'label'?"),
        ([*ENCODE, "--threads", "0"], "threads must be"),
        ([*ENCODE, "--save", "new.parquet", "--overwrite"], "such as fit.hotcol"),
        ([*ENCODE, "--save", "fits/"], "such as fit.hotcol"),
        (["encode", "train.parquet", "--plan", "plan.toml"], "output is missing"),
        (["encode", "train.parquet", "-", *ENCODE[3:]], "cannot be '-'"),
        (["encode", "", *ENCODE[2:]], "path is empty"),
        (["encode", "~nouser/a.csv", *ENCODE[2:]], "no known user"),
        ([*ENCODE[:-1], "~nouser/plan.toml"], "no known user"),
        ([*ENCODE, "--save", "train.parquet", "--overwrite"], "overlaps the input"),
        ([*ENCODE, "--save", "plan.toml", "--overwrite"], "Keep them apart"),
        ([*ENCODE, "--save", "out.parquet"], "Keep them apart"),
        ([*ENCODE, "--separator", ";"], "Expected CSV"),
        ([*ENCODE[:-1], "absent.toml"], "no plan file"),
        (["encode", "absent.csv", *ENCODE[2:]], "No file or folder"),
        (["apply", "plan.toml", "new.parquet", "out/"], "not a fitted file"),
    ],
)
def test_errors_exit_with_1_and_write_nothing(run, arguments, message):
    before = sorted(os.listdir())
    code, text = run(*arguments)
    assert code == 1
    assert message in text
    assert sorted(os.listdir()) == before


@pytest.mark.parametrize("suffix", ["csv", "parquet", "arrow"])
def test_a_forgotten_output_replaces_no_data(run, tmp_path, suffix):
    write = {"csv": arrow_csv.write_csv, "parquet": pq.write_table, "arrow": feather.write_feather}
    names = [f"{name}.{suffix}" for name in "abc"]
    for seed, name in enumerate(names):
        write[suffix](shops(100, seed=seed), name)
    before = (tmp_path / names[2]).read_bytes()
    for arguments in (names, [*names, "--overwrite"], names[1:]):
        code, text = run("encode", *arguments, *ENCODE[3:])
        assert (code, "Was the output left out?" in text) == (1, True)
    assert (tmp_path / names[2]).read_bytes() == before
    for _ in range(2):
        assert run("encode", names[0], f"out.{suffix}", *ENCODE[3:], "--overwrite")[0] == 0


def test_missing_adds_to_the_plan_and_to_the_fit(run, tmp_path):
    plan = '[read]\nmissing = ["?"]\n[[step]]\nuse = "HashEncoder"\ncolumns = "c"'
    (tmp_path / "plan.toml").write_text(plan)
    (tmp_path / "a.csv").write_text('c,d\nx,?\nx,!\nx,"%\n')
    options = ["--missing", "!", "--no-quotes", "--save", "fit"]
    assert run("encode", "a.csv", *ENCODE[2:], *options)[0] == 0
    assert pq.read_table("out.parquet")["d"].to_pylist() == [None, None, '"%']
    assert run("apply", "fit", "a.csv", "b.parquet", "--missing", '"%')[0] == 0
    assert pq.read_table("b.parquet")["d"].null_count == 3


def test_users_text_cannot_steer_the_terminal(run):
    name = "[red]\x1b[2J"
    hc.FrequencyEncoder().fit(pa.table({name: [1]})).save("fit")
    pq.write_table(pa.table({name: [2]}), "odd.parquet")
    assert r"[red]\x1b[2J: 1 rows" in run("apply", "fit", "odd.parquet", "out/")[1]


def test_a_terminal_shows_bars_and_a_pipe_does_not():
    screen, terminal = pty.openpty()
    subprocess.run([*HOTCOL, *ENCODE], stderr=terminal, env=os.environ | {"TERM": "xterm"})
    assert b"Reading the target" in os.read(screen, 1 << 16)
    os.close(terminal)
    os.close(screen)
    command = [sys.executable, "-X", "importtime", *HOTCOL[1:], *ENCODE, "--overwrite"]
    piped = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Reading the target" not in piped.stderr
    assert " pandas" not in piped.stderr  # its import would be a third of a small job's time


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGHUP])
def test_a_first_run_says_that_it_compiles_and_a_stop_leaves_nothing(tmp_path, stop):
    (tmp_path / "plan.toml").write_text('[[step]]\nuse = "HashEncoder"')
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    with subprocess.Popen([*HOTCOL, *ENCODE], stderr=subprocess.PIPE, env=env) as process:
        assert b"Compiling" in process.stderr.readline()
        time.sleep(0.1)
        process.send_signal(stop)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode != 0
    assert not list(tmp_path.glob("*out.parquet*"))


def test_update_counts_each_file_once(run, tmp_path):
    (tmp_path / "plan.toml").write_text(PLAN + 'strategy = "uniform"')
    run(*ENCODE, "--save", "fit.hotcol")
    code, text = run("update", "fit.hotcol", "new.parquet")
    assert (code, "Counted 100 more rows in fit.hotcol." in text) == (0, True)
    whole = hc.Plan.from_toml("plan.toml").fit(["train.parquet", "new.parquet"])
    assert_same(hc.load("fit.hotcol").transform(shops(seed=2)), whole.transform(shops(seed=2)))
    saved = (tmp_path / "fit.hotcol").read_bytes()
    for name in ("train.parquet", "new.parquet"):
        code, text = run("update", "fit.hotcol", name)
        assert (code, f"{name} was counted already" in text) == (1, True)
    assert (tmp_path / "fit.hotcol").read_bytes() == saved


def test_an_update_spoils_no_other_work(run, tmp_path):
    hc.FrequencyEncoder("city").fit("train.parquet").save(fit := tmp_path / "fit.hotcol")
    fit.chmod(0o600)
    with sole_writer(fit):
        assert "Another process" in run("update", "fit.hotcol", "new.parquet")[1]
    assert run("update", "fit.hotcol", "new.parquet", "--save", "plan.toml", "--overwrite")[0] == 1
    assert run("update", "fit.hotcol", "new.parquet")[0] == 0
    assert ((tmp_path / "plan.toml").read_text(), fit.stat().st_mode & 0o777) == (PLAN, 0o600)


def test_encode_chooses_the_plan_that_suggest_prints(run, capsys):
    options = "--target", "label", "--categorical", "brand"
    code, text = run("encode", "train.parquet", "chosen.parquet", *options)
    assert (code, "TargetEncoder: city, brand, user" in text) == (0, True)
    code, text = run("suggest", "train.parquet", *options)
    assert (code, "# Numbers, kept: income" in text) == (0, True)
    Path("plan.toml").write_text(text[text.index("#") :])
    assert run(*ENCODE)[0] == 0
    assert pq.read_table("out.parquet").equals(pq.read_table("chosen.parquet"))
    assert "--categorical" in run("suggest", "train.parquet", "--categorial", "brand")[1]


def test_inspect(run):
    run(*ENCODE, "--save", "fit.hotcol")
    code, text = run("inspect", "fit.hotcol", "--plot", "fit.png")
    assert (code, text) == (0, f"{hc.load('fit.hotcol').describe()}\n")
    assert Path("fit.png").read_bytes().startswith(b"\x89PNG")
    assert "exists" in run("inspect", "fit.hotcol", "--plot", "fit.png")[1]
    assert json.loads(run("inspect", "fit.hotcol", "--json")[1])["target"] == "label"


@pytest.mark.parametrize("data", [["--rows", "2000"], ["train.parquet", "--target", "label"]])
def test_bench_times_the_peers_that_agree(run, data):
    options = "--only", "frequency,target,bins", "--json", "b.json", "--chart", "b.svg"
    code, text = run("bench", *data, *options)
    assert (code, "left out" in text, "Peak memory" in text, "polars 2" in text) == (
        0,
        False,
        True,
        True,
    )
    results = json.loads(Path("b.json").read_text())["results"]
    assert [own["case"] for own in results] == ["frequency", "target", "bins"]
    for peer in results[0]["peers"].values():
        assert peer["ratio"] == peer["seconds"] / results[0]["seconds"]
    assert {"DuckDB", "category_encoders"} <= results[0]["peers"].keys()
    assert "<svg" in Path("b.svg").read_text()


def test_bench_leaves_out_a_peer_that_differs(run, monkeypatch):
    monkeypatch.setattr(categories, "take", lambda values, codes: [pa.array(values[codes] + 0.01)])
    code, text = run("bench", "--rows", "500", "--only", "frequency")
    assert (code, bool(re.search(r"pyarrow \+ NumPy +left out: its answer differs", text))) == (
        0,
        True,
    )
    assert "Did you mean 'frequency'" in run("bench", "--only", "frequence")[1]
    assert "need DATA" in run("bench", "--target", "label")[1]
