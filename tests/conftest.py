import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from hotcol import job
from hotcol_engine import team, vocabulary
from hotcol_engine.memory import Budget
from hotcol_engine.sources import base, parquet
from tests.layouts import LAYOUTS, LIBRARIES

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("HOTCOL_TEST_EXAMPLES", 40)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")
if os.environ.get("HOTCOL_TEST_GUARD"):
    from tests.guarding import guard_everything

    guard_everything()


@pytest.fixture(params=LAYOUTS)
def layout(request):
    """A function from a plain Arrow array to the same values, stored another way."""
    return LAYOUTS[request.param]


@pytest.fixture(params=LIBRARIES)
def library(request):
    """A function from a pyarrow table to another library's."""
    return LIBRARIES[request.param]


@pytest.fixture
def small_batches(monkeypatch):
    """Makes a few thousand rows take the paths of billions: batches, threads and the spool."""
    monkeypatch.setattr(base, "BATCH_ROWS", 1024)
    monkeypatch.setattr(parquet, "_FEW_ROWS", 256)
    monkeypatch.setattr(Budget, "spool_bytes", 1 << 12)
    monkeypatch.setattr(team, "PIECE_ROWS", 300)
    monkeypatch.setattr(job, "_SMALL_ROWS", 0)
    monkeypatch.setattr(job, "_SMALL_BYTES", 0)
    monkeypatch.setattr(vocabulary, "_FEW_ROWS", 200)


@pytest.fixture(scope="session")
def data():
    """The folder of public tables and format test files."""
    folder = Path(os.environ.get("HOTCOL_TEST_DATA", "no such folder"))
    if not folder.is_dir():
        pytest.skip("HOTCOL_TEST_DATA names no folder")
    return folder.resolve()
