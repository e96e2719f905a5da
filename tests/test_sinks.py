"""Outputs are whole or absent, and replace nothing that they should not."""

import os
import uuid

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv as arrow_csv
import pyarrow.feather as feather
import pyarrow.parquet as pq
import pytest

import hotcol as hc
from hotcol_engine.outputs import local, sinks
from tests.layouts import assert_same, shop_plan, shops

READERS = {
    "parts": pq.read_table,
    "run-1.5/": lambda path: pl.read_parquet(f"{path}*.parquet").to_arrow(),
    "out.parquet": pq.read_table,
    "out.arrow": feather.read_table,
    "out.csv": arrow_csv.read_csv,
    "deep/out.csv.gz": arrow_csv.read_csv,
    "out.tsv": lambda path: arrow_csv.read_csv(
        path, parse_options=arrow_csv.ParseOptions(delimiter="\t")
    ),
}
SMALL = pa.table({"c": ["a", "b"]})


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", READERS)
def test_every_output_holds_the_rows_in_order(tmp_path, small_batches, monkeypatch, name):
    monkeypatch.setattr(sinks, "_LEAST_PART_ROWS", 100)
    table, plan, path = shops(13_000), shop_plan(threads=3), f"{tmp_path}/{name}"
    report = plan.fit_transform(table, to=path)
    assert (report.rows, report.columns) == (13_000, 6)
    assert_same(READERS[name](path), shop_plan().fit_transform(table))


@pytest.mark.parametrize("name", READERS)
def test_no_rows_keep_their_columns(tmp_path, name):
    hc.HashEncoder().fit(SMALL).transform(SMALL[:0], to=(path := f"{tmp_path}/{name}"))
    assert READERS[name](path).to_pydict() == {"c": []}


@pytest.mark.parametrize("name", ["parts", "out.parquet", "out.arrow", "out.csv"])
def test_labels_and_categoricals_are_written(tmp_path, small_batches, library, name):
    step = hc.Binner("income", edges=[20_000], labels=["low", "high"])
    step.fit_transform(library(shops()), to=tmp_path / name)
    found = hc.HashEncoder("label").fit_transform(tmp_path / name)
    expected = step.fit_transform(shops())
    assert_same(found.select(["city", "income"]), expected.select(["city", "income"]))


def test_nested_columns_pass_but_not_into_csv(tmp_path):
    table = SMALL.append_column("s", [[{"x": [1.5]}, None]])
    hc.HashEncoder("c").fit_transform(table, to=tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet")["s"].to_pylist() == table["s"].to_pylist()
    with pytest.raises(hc.HotcolError, match=r"'s' holds struct.* which CSV cannot"):
        hc.HashEncoder("c").fit_transform(table, to=tmp_path / "out.csv")
    assert os.listdir(tmp_path) == ["out.parquet"]


def test_a_lone_csv_column_keeps_its_missing_rows(tmp_path):
    hc.Binner(edges=[1]).fit_transform(pa.table({"c": [0, None, 2]}), to=tmp_path / "out.csv")
    assert hc.Binner(edges=[1]).fit_transform(tmp_path / "out.csv")["c"].to_pylist() == [0, None, 1]


def test_the_report_counts_unseen_rows(tmp_path):
    step = hc.FrequencyEncoder().fit(SMALL)
    assert step.transform(pa.table({"c": list("azzy")}), to=tmp_path / "out").unseen == {"c": 3}


@pytest.mark.parametrize("name", ["parts", "out.parquet", "out.arrow", "out.csv"])
def test_an_output_is_replaced_only_on_request_and_only_whole(tmp_path, small_batches, name):
    step, path = hc.FrequencyEncoder(unknown="error", threads=2), tmp_path / name
    step.fit_transform(SMALL, to=path)
    before = contents(tmp_path)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        step.transform(SMALL, to=path)
    with pytest.raises(hc.HotcolError, match="never saw"):
        step.transform(pa.table({"c": ["a"] * 5000 + ["z"]}), to=path, overwrite=True)
    assert contents(tmp_path) == before
    step.transform(SMALL[:1], to=path, overwrite=True)
    assert len(READERS[name](path)) == 1
    assert os.listdir(tmp_path) == [name]


def test_overwrite_spares_what_hotcol_did_not_write(tmp_path, small_batches):
    step, folder = hc.HashEncoder(), tmp_path / "out"
    step.fit_transform(pa.table({"c": range(5000)}), to=folder)
    (folder / "notes.txt").write_text("mine")
    step.fit_transform(SMALL, to=folder, overwrite=True)
    assert sorted(os.listdir(folder)) == [
        "_hotcol.json",
        "notes.txt",
        "part-0000000000000-2.parquet",
    ]
    pq.write_table(SMALL, folder / "mine.parquet")
    before = contents(tmp_path)
    with pytest.raises(hc.HotcolError, match=r"mine\.parquet, which hotcol did not write"):
        step.fit_transform(SMALL, to=folder, overwrite=True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("given", "to"),
    [
        ("in/a.parquet", "in/a.parquet"),
        ("in/a.parquet", "link/a.parquet"),
        ("in/a.parquet", "in"),
        ("in", "in/out"),
        ("in", "link/b.parquet"),
        ("in/*.parquet", "in/b.parquet"),
    ],
)
def test_an_output_is_never_an_input_or_inside_one(tmp_path, given, to):
    (tmp_path / "in").mkdir()
    (tmp_path / "link").symlink_to("in")
    pq.write_table(SMALL, tmp_path / "in/a.parquet")
    before = contents(tmp_path)
    with pytest.raises(hc.HotcolError, match="overlaps the input"):
        hc.HashEncoder().fit_transform(tmp_path / given, to=tmp_path / to, overwrite=True)
    assert contents(tmp_path) == before


def test_an_unknown_extension_is_refused(tmp_path):
    with pytest.raises(hc.HotcolError, match=r"end the name in \.parquet"):
        hc.HashEncoder().fit_transform(SMALL, to=tmp_path / "out.xlsx")


@pytest.mark.parametrize("name", ["parts", "out.parquet", "out.arrow"])
def test_nested_categoricals_are_written(tmp_path, name):
    types = {"l": pl.List(pl.Categorical), "s": pl.Struct({"k": pl.Categorical})}
    table = pl.DataFrame({"c": ["a", "b"], "l": [["x", "y"], None], "s": [{"k": "x"}, None]})
    hc.HashEncoder("c").fit_transform(table.cast(types), to=tmp_path / name)
    assert (
        READERS[name](tmp_path / name).drop_columns("c").to_pylist() == table.drop("c").to_dicts()
    )


def test_csv_takes_what_has_a_plain_form_and_names_the_rest(tmp_path):
    key, step = uuid.UUID(int=2**127), hc.HashEncoder("c")
    columns = {"u": pa.array([key.bytes, None], pa.uuid()), "j": pa.array(["{}", "[]"], pa.json_())}
    step.fit_transform(pa.table({"c": ["a", "b"], **columns}), to=tmp_path / "out.csv")
    found = arrow_csv.read_csv(tmp_path / "out.csv").select(["u", "j"])
    assert found.to_pydict() == {"u": [str(key), ""], "j": ["{}", "[]"]}
    with pytest.raises(hc.HotcolError, match="'raw' holds binary"):
        step.fit_transform(SMALL.append_column("raw", [[b"\xff", b""]]), to=tmp_path / "raw.csv")


def test_parquet_names_a_column_that_it_cannot_hold(tmp_path):
    table = SMALL.append_column("span", pa.nulls(2, pa.month_day_nano_interval()))
    with pytest.raises(hc.HotcolError, match="'span' holds month_day_nano"):
        hc.HashEncoder("c").fit_transform(table, to=tmp_path / "out.parquet")


def test_a_long_output_leaves_the_cache_and_stays_whole(tmp_path, small_batches, monkeypatch):
    advised, uncache = [], local._uncache
    monkeypatch.setattr(local, "_CACHED_BYTES", 10_000)
    monkeypatch.setattr(local, "_uncache", lambda path: advised.append(uncache(path) or path))
    table = pa.table({"c": np.arange(40_000)})
    hc.HashEncoder().fit_transform(table, to=tmp_path / "out")
    assert pq.read_table(tmp_path / "out")[0].equals(hc.HashEncoder().fit_transform(table)[0])
    assert len(advised) > len(set(advised)) > 16


@pytest.mark.parametrize("threads", [1, 3])
def test_row_groups_from_many_threads_make_one_parquet_file(tmp_path, small_batches, threads):
    """Offsets grow past one, two and three bytes, and each reader trusts others of them."""
    rng, n = np.random.default_rng(0), 9000
    columns = {f"x{number}": rng.random(n) for number in range(40)}
    columns["text"] = pa.array(rng.integers(0, 9, n).astype(str), mask=rng.random(n) < 0.1)
    columns["none"], columns["flag"] = pa.nulls(n, pa.int8()), rng.random(n) < 0.5
    for more in ({}, {"nested": [[{"a": row}] * (row % 3) for row in range(n)]}):
        table, step, path = (
            pa.table(columns | more),
            hc.Scaler("x1*", threads=threads),
            tmp_path / "o.parquet",
        )
        step.fit_transform(table, to=path, overwrite=True)
        expected = step.transform(table).to_pylist()
        assert (metadata := pq.read_metadata(path)).num_row_groups == 9
        assert metadata.row_group(8).column(0).statistics.max == columns["x0"][8192:].max()
        assert pq.read_table(path).to_pylist() == expected
        assert pl.read_parquet(path).to_dicts() == expected
        assert duckdb.read_parquet(str(path)).to_arrow_table().to_pylist() == expected


def test_short_batches_of_few_floats_keep_their_dictionary(tmp_path, small_batches):
    table = pa.table({"k": np.arange(5000) % 3, "x": np.random.default_rng(0).random(5000)})
    hc.FrequencyEncoder("k").fit_transform(table, to=tmp_path / "o.parquet")
    group = pq.read_metadata(tmp_path / "o.parquet").row_group(0)
    assert [group.column(n).has_dictionary_page for n in (0, 1)] == [True, False]
