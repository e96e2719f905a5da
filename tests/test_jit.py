"""The disk cache of compiled kernels."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import hotcol_kernels

KERNEL = """
from hotcol_kernels.helper import number
from hotcol_kernels.jit import kernel

@kernel
def answer():
    return number()
"""
HELPER = "from hotcol_kernels.jit import inline\n@inline\ndef number():\n    return {}\n"
CALL = "from hotcol_kernels.main import answer; print(answer(), len(answer.stats.cache_hits))"


def package(tmp_path):
    (folder := tmp_path / "hotcol_kernels").mkdir()
    for name in ("__init__.py", "jit.py"):
        shutil.copy(Path(hotcol_kernels.__file__).with_name(name), folder)
    (folder / "main.py").write_text(KERNEL)
    (folder / "helper.py").write_text(HELPER.format(1))
    return folder


def call(tmp_path, cache):
    env = os.environ | {"NUMBA_CACHE_DIR": cache, "XDG_CACHE_HOME": cache, "HOME": cache}
    command = [sys.executable, "-B", "-c", CALL]
    return subprocess.check_output(command, cwd=tmp_path, env=env, text=True).split()


def test_a_changed_helper_in_another_file_is_compiled_again(tmp_path):
    folder, cache = package(tmp_path), str(tmp_path / "cache")
    assert [call(tmp_path, cache), call(tmp_path, cache)] == [["1", "0"], ["1", "1"]]
    (folder / "helper.py").write_text(HELPER.format(2))
    assert call(tmp_path, cache) == ["2", "0"]


def test_kernels_run_without_a_writable_cache_folder(tmp_path):
    (blocked := package(tmp_path) / "__pycache__").touch()
    assert call(tmp_path, str(blocked / "cache")) == ["1", "0"]
