"""Switching the accelerator on and off."""

import inspect
import pickle
import subprocess
import sys

import category_encoders
import numpy as np
import pandas as pd
import pytest
import sklearn
from joblib import Parallel, delayed
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder

import hotcol as hc
from hotcol import accel
from hotcol.accel import libraries

X = pd.DataFrame({"c": ["a", "b", "c", "a"] * 2000})


@pytest.fixture(autouse=True)
def _switched_off():
    accel.calls.clear()
    yield
    accel.uninstall()


def paths():
    return {path for _, path in accel.calls}


def test_earlier_names_and_models_speed_up_until_it_is_uninstalled():
    before = {kind: dict(vars(kind)) for kind in (OneHotEncoder, category_encoders.OrdinalEncoder)}
    fitted, signature = OneHotEncoder().fit(X), inspect.signature(OneHotEncoder.transform)
    accel.install()
    accel.install()
    assert inspect.signature(OneHotEncoder.transform) == signature
    fitted.transform(X)
    fitted.transform(X[:9])
    assert list(accel.calls) == [
        ("OneHotEncoder.transform", p) for p in ("hotcol", "too small to gain")
    ]
    accel.uninstall()
    assert {kind: dict(vars(kind)) for kind in before} == before


def test_subclasses_hold():
    class Public(OrdinalEncoder):
        def transform(self, X):
            return super().transform(X) + 1

    class Private(OrdinalEncoder):
        def _check_X(self, X, **options):
            return super()._check_X(X.replace("b", "a"), **options)

    accel.install()
    assert Public().fit_transform(X).max() == 3
    assert paths() == {"hotcol"}
    assert Private().fit_transform(X).max() == 1


def test_a_pickle_knows_nothing_of_hotcol():
    accel.install(strict=True)
    y = np.arange(len(X)) % 2
    for encoder in (TargetEncoder(), OneHotEncoder(), category_encoders.TargetEncoder()):
        assert b"hotcol" not in pickle.dumps([encoder.fit_transform(X, y), encoder])


def test_strict_raises_where_a_valid_call_would_fall_back(capsys):
    mixed = np.array([["a"], [None], [np.nan]], object)
    accel.install(verbose=True)
    OrdinalEncoder().fit(mixed.repeat(3000, axis=0))
    assert (
        "fit of 9,000 rows ran the original: a column mixes NaN and None" in capsys.readouterr().err
    )
    accel.install(strict=True)
    with pytest.raises(accel.UnsupportedError, match="mixes NaN and None"):
        OrdinalEncoder().fit(mixed)
    with pytest.raises(ValueError, match="Found unknown categories"):
        OrdinalEncoder().fit([["a"]]).transform([["b"]])


def test_an_untested_version_is_left_alone(monkeypatch):
    monkeypatch.setattr(sklearn, "__version__", "9.0.0")
    monkeypatch.setattr(libraries, "_said", set())
    with pytest.warns(hc.HotcolWarning, match="not with 9.0.0") as said:
        accel.install()
    accel.install()
    OrdinalEncoder().fit(X)
    assert (len(said), paths()) == (1, set())


def _paths_of_a_fit():
    accel.calls.clear()
    OrdinalEncoder().fit(X)
    return paths()


def test_workers_follow_the_parent():
    with Parallel(2) as parallel:
        accel.install()
        assert parallel(delayed(_paths_of_a_fit)() for _ in range(4)) == [{"hotcol"}] * 4
        accel.uninstall()
        assert parallel(delayed(_paths_of_a_fit)() for _ in range(4)) == [set()] * 4


@pytest.mark.parametrize("target", [["job.py"], ["-m", "job"]])
def test_the_command_runs_a_program(tmp_path, target):
    (tmp_path / "job.py").write_text(
        "import sys, category_encoders\n"
        "from sklearn.preprocessing import LabelEncoder\n"
        "print(__name__, sys.argv[1:], LabelEncoder().fit_transform(['b', 'a']))\n"
        "1 / 0"
    )
    command = [sys.executable, "-m", "hotcol.accel", "--strict", "-v", *target, "-v", "--", "-m"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "__main__ ['-v', '--', '-m'] [1 0]\n")
    assert "LabelEncoder.fit_transform of 2 rows accelerated" in done.stderr
    assert done.stderr.count("File ") == 1


def test_the_ipython_extension():
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    shell = InteractiveShell(config=Config({"HistoryManager": {"enabled": False}}), user_ns={})
    shell.run_line_magic("load_ext", "hotcol.accel")
    assert _paths_of_a_fit() == {"hotcol"}
    shell.run_line_magic("unload_ext", "hotcol.accel")
    assert not _paths_of_a_fit()


@pytest.mark.parametrize("first", ["sklearn.metrics", "sklearn.pipeline", "category_encoders"])
def test_libraries_may_be_imported_later_and_in_any_order(first):
    program = (
        f"from hotcol import accel; accel.install(strict=True); import {first}\n"
        "from sklearn.preprocessing import LabelEncoder\n"
        "LabelEncoder().fit([1]); print(*accel.calls)"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed == "('LabelEncoder.fit', 'hotcol')\n"
