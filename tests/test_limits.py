"""Numbers past 32 bits, awkward keys, and the memory limit."""

import mmap
import os
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hotcol as hc
from hotcol_engine.memory import size_in_bytes
from hotcol_engine.sources import base
from hotcol_engine.tables import Tally
from hotcol_engine.team import Team
from hotcol_engine.vocabulary import Vocabulary
from tests.layouts import assert_same, shop_plan, shops


@pytest.mark.parametrize("boundary", [2**31, 2**32, 5 * 2**32])
def test_row_numbers_past_32_bits(tmp_path, monkeypatch, boundary):
    """The rows start just below the boundary, and are cut in two ways."""
    start, table = (boundary - 1500) // 5 * 5, shops()
    made = base.Source.__init__

    def far(self, *arguments):
        made(self, *arguments)
        self.first_row = start

    monkeypatch.setattr(base.Source, "__init__", far)
    pq.write_table(table, path := tmp_path / "in.parquet", row_group_size=700)
    whole = shop_plan().fit_transform(table)
    monkeypatch.setattr(base, "BATCH_ROWS", 1024)
    assert_same(shop_plan().fit_transform(path), whole)
    ids = pa.table({"id": np.arange(3000), "y": np.random.default_rng(0).normal(size=3000)})
    priors = hc.TargetEncoder("id").fit_transform(ids, "y")["id"].to_numpy().round(9).reshape(-1, 5)
    assert all(len(set(run)) == 5 for run in priors)  # each run of five goes to all five folds
    assert len({tuple(run) for run in priors[300:]}) == 5


def test_counts_past_32_bits():
    counted, other = Tally(1), Tally(1)
    for tally in (counted, other):
        tally.add(np.ones(3, np.uint32), 2, Team())
        tally._n_rows = tally.table(2)[1, 0] = 2**32 - 2
    counted.add(np.ones(5, np.uint32), 2, Team())
    other.merge(counted, np.arange(2, dtype=np.uint32), 2)
    assert (counted.table(2)[1, 0], other.table(2)[1, 0]) == (2**32 + 3, 2**33 + 1)


@pytest.mark.parametrize("boundary", [2**31, 2**32])
def test_string_offsets_past_32_bits(boundary):
    words = ["a", "a long key across the boundary", "", "a", "eight by"]
    memory, text = mmap.mmap(-1, boundary + 4096), "".join(words).encode()  # untouched, but for one
    memory[boundary - 9 : boundary - 9 + len(text)] = text
    offsets = boundary - 9 + np.cumsum([0, *map(len, words)])
    far = pa.LargeStringArray.from_buffers(5, pa.py_buffer(offsets), pa.py_buffer(memory))
    for step in (hc.HashEncoder(), hc.LabelEncoder(), hc.MinHashEncoder(n_components=2)):
        assert step.fit_transform(pa.table({"c": far})) == step.fit_transform(
            pa.table({"c": words})
        )


@pytest.mark.parametrize(
    "key",
    [
        lambda n: n << 32,
        lambda n: n << 44,
        lambda n: n * (2**32 + 1),
        lambda n: n * 2.0**-30,
        lambda n: f"{'https://example.org/' * 20}{n}",
        lambda n: f"{'x' * 150}{n:06}{'y' * 150}",
        lambda n: f"{n:08}",
    ],
)
def test_patterned_keys_spread_over_the_table(key):
    """Time is linear as long as the runs of full slots, which a search walks, stay short."""
    (vocabulary := Vocabulary()).add([pa.array(list(map(key, range(1, 200_000))))], Team())
    assert np.diff(np.flatnonzero(vocabulary._table.slots[1::2] == 0)).max() < 200


def test_sizes():
    sizes = ["2 GB", "512MiB", "1.5g", 10**8, 1e20, "much", -1]
    assert list(map(size_in_bytes, sizes)) == [2e9, 2**29, 1.5e9, 1e8, 1e20, None, None]
    with pytest.raises(hc.HotcolError, match='at least "64 MB"'):
        hc.HashEncoder(memory_limit=8).fit(shops())


def test_a_limit_bounds_batches_and_names_the_column_that_would_pass_it(tmp_path):
    table = pa.table({"few": np.arange(10**6) % 7, "id": np.arange(10**6) * 1000})
    with pytest.raises(hc.HotcolError, match=r"column 'id' .* 100 MB.*hash it first.*cluster"):
        hc.Plan([hc.FrequencyEncoder("*")], memory_limit="100 MB").fit(table)
    plan = hc.Plan([hc.HashEncoder("id", buckets=999), hc.LabelEncoder("*")], memory_limit=7e7)
    assert plan.fit_transform(table, to=tmp_path / "out").rows == 10**6
    assert len(os.listdir(tmp_path / "out")) > 2


@pytest.mark.skipif(sys.platform != "linux" or "NUMBA_BOUNDSCHECK" in os.environ, reason="ulimit")
def test_distinct_ids_under_a_cap_end_in_a_message(tmp_path):
    with pq.ParquetWriter(
        tmp_path / "in.parquet",
        pa.schema({"id": "int64"}),
        use_dictionary=False,
        column_encoding="DELTA_BINARY_PACKED",
    ) as writer:
        for start in range(60):
            writer.write_table(pa.table({"id": (np.arange(10**6) + start * 10**6) * 1000}))
    (tmp_path / "plan.toml").write_text('[[step]]\nuse = "FrequencyEncoder"\ncolumns = "id"')
    command = 'ulimit -d 3000000; exec "$0" -m hotcol encode in.parquet out --plan plan.toml'
    done = subprocess.run(["sh", "-c", command, sys.executable], cwd=tmp_path, capture_output=True)
    assert (done.returncode, b"column 'id' would pass" in done.stderr) == (1, True), done.stderr
    assert sorted(os.listdir(tmp_path)) == ["in.parquet", "plan.toml"]
