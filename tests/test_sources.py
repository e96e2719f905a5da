"""Parquet and Arrow files, and the paths that name them."""

import shutil

import polars as pl
import pyarrow as pa
import pyarrow.feather as feather
import pyarrow.parquet as pq
import pytest

import hotcol as hc
from hotcol_engine.memory import Budget
from tests.layouts import assert_same, shop_plan, shops


def write_stream(table, path):
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table, 450)


WRITERS = {
    "one.parquet": pq.write_table,
    "groups.PQ": lambda table, path: pq.write_table(table, path, row_group_size=400),
    "tiny-groups.parquet": lambda table, path: pq.write_table(table, path, row_group_size=7),
    "delta.parquet": lambda table, path: pq.write_table(
        table, path, 400, use_dictionary=False, column_encoding={"city": "DELTA_BYTE_ARRAY"}
    ),
    "polars.parquet": lambda table, path: (
        pl.from_arrow(table).cast({"city": pl.Categorical}).write_parquet(path, row_group_size=900)
    ),
    "no-extension": pq.write_table,
    "one.feather": feather.write_feather,
    "polars.arrow": lambda table, path: pl.from_arrow(table).write_ipc(path),
    "stream.arrows": write_stream,
    "one.csv": lambda table, path: pl.from_arrow(table).write_csv(path),
}


def write_parts(folder, tables):
    folder.mkdir(exist_ok=True)
    for number, table in enumerate(tables):
        pq.write_table(pa.table(table), folder / f"part-{number}.parquet")
    return folder


def read(path):
    """The rows as hotcol sees them."""
    result = hc.HashEncoder("c", suffix="_hash").fit_transform(path)
    return result.drop_columns("c_hash").to_pydict()


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same(tmp_path, request, name):
    expected = shop_plan().fit_transform(shops())
    WRITERS[name](shops(), tmp_path / name)
    assert_same(shop_plan().fit_transform(tmp_path / name), expected)
    request.getfixturevalue("small_batches")
    assert_same(shop_plan(threads=3).fit_transform(str(tmp_path / name)), expected)


@pytest.mark.parametrize("kept_bytes", [0, 10_000, 10**9])
def test_folders_globs_and_lists_are_in_natural_order(
    tmp_path, small_batches, monkeypatch, kept_bytes
):
    monkeypatch.setattr(Budget, "kept_bytes", kept_bytes)
    table = shops()
    write_parts(tmp_path, [table.slice(250 * n, 250) for n in range(12)])
    listed = [tmp_path / f"part-{n}.parquet" for n in range(12)]
    for path in (tmp_path, tmp_path / "part-*", tmp_path / "**" / "*.parquet", listed):
        assert_same(shop_plan(threads=2).fit_transform(path), shop_plan().fit_transform(table))


def test_what_spark_leaves_is_skipped(tmp_path):
    write_parts(tmp_path, [{"c": pa.nulls(0)}, {"c": ["a"]}])
    for name in ("_SUCCESS", "_metadata", ".part-1.parquet.crc", "README.md"):
        (tmp_path / name).write_text("not a table")
    (tmp_path / "part-9.parquet").touch()
    write_parts(tmp_path / "_temporary", [{"c": ["stale"]}])
    assert read(tmp_path) == read(tmp_path / "*.parquet") == {"c": ["a"]}


def test_hive_partitions_are_columns(tmp_path):
    table = {"c": list("abc"), "year": [2024, 2024, None], "zip": ["02134", "a/b", "10001"]}
    pq.write_to_dataset(pa.table(table), tmp_path, ["year", "zip"])
    assert read(tmp_path) == table
    shares = hc.FrequencyEncoder("year", normalize=False).fit_transform(tmp_path)
    assert shares["year"].to_pylist() == [2, 2, 1]


@pytest.mark.parametrize("inside", ["", "*.parquet"])
def test_a_delta_table_is_refused(tmp_path, inside):
    (write_parts(tmp_path, [{"c": [1]}]) / "_delta_log").mkdir()
    with pytest.raises(hc.HotcolError, match="Delta table"):
        read(tmp_path / inside)


def test_files_may_store_a_column_differently(tmp_path):
    parts = [
        {"c": pa.array([1], pa.int8()), "s": ["x"]},
        {"s": [float("nan")], "c": [300]},
        {"c": [1.5], "s": pa.array(["y"]).dictionary_encode()},
    ]
    assert read(write_parts(tmp_path, parts)) == {"c": [1, 300, 1.5], "s": ["x", None, "y"]}


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ([{"c": [1]}, {"c": ["1"]}], r"'c' holds int64 in .*part-0.* text in .*part-1"),
        ([{"c": [1]}, {"c": [1], "d": [1]}], r"'d' is in .*part-1.* but not in .*part-0"),
        ([{"c": [2**60 + 1]}, {"c": [0.5]}], "cannot hold its values"),
        ([], "holds no Parquet, Arrow or CSV file"),
    ],
)
def test_files_that_do_not_agree(tmp_path, parts, message):
    with pytest.raises(hc.HotcolError, match=message):
        read(write_parts(tmp_path, parts))


def test_an_error_names_the_file(tmp_path):
    step = hc.FrequencyEncoder("c", unknown="error").fit(pa.table({"c": ["a"]}))
    with pytest.raises(hc.HotcolError, match=r"held text when fitted, but holds int64 in .*part-0"):
        step.transform(write_parts(tmp_path / "numbers", [{"c": [1]}]))
    with pytest.raises(hc.HotcolError, match=r"'z' in row 1 of .*part-1"):
        step.transform(write_parts(tmp_path / "new", [{"c": ["a"]}, {"c": ["a", "z"]}]))


@pytest.mark.parametrize("name", ["one.parquet", "one.feather", "stream.arrows"])
def test_a_file_that_was_cut_short(tmp_path, name):
    WRITERS[name](shops(), path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:-2000])
    with pytest.raises(hc.HotcolError, match=f"Cannot read .*{name}"):
        shop_plan().fit(path)


def test_paths_that_are_no_tables(tmp_path):
    with pytest.raises(FileNotFoundError, match="No file or folder matches"):
        read(tmp_path / "absent.csv")
    (tmp_path / "book.xlsx").write_text("x")
    with pytest.raises(hc.HotcolError, match="not a Parquet, Arrow or CSV file"):
        read(tmp_path / "book.xlsx")
    shutil.copy(tmp_path / "book.xlsx", write_parts(tmp_path, [{"c": [1]}]) / "more.csv")
    with pytest.raises(hc.HotcolError, match="files of one format"):
        read(tmp_path)


def test_brackets_in_a_folder_name_are_no_glob(tmp_path):
    folder = write_parts(tmp_path / "run [1]", [{"c": [1]}])
    assert read(folder) == read(folder / "*.parquet") == {"c": [1]}


@pytest.mark.parametrize("name", ["one.parquet", "one.feather", "one.csv"])
def test_a_file_that_is_reached_twice_is_refused(tmp_path, name):
    (folder := tmp_path / "data").mkdir()
    WRITERS[name](pa.table({"c": ["a"]}), folder / name)
    (tmp_path / "link").symlink_to("data")
    for path in ([folder, folder / name], [folder / name, folder / "../data" / name], tmp_path):
        with pytest.raises(hc.HotcolError, match="reached twice"):
            read(path)


@pytest.mark.parametrize("inside", ["", "*.parquet"])
def test_one_partition_keeps_the_fitted_keys(tmp_path, inside):
    pq.write_to_dataset(pa.table({"c": list("abc"), "m": [1, 2, 2]}), tmp_path / "run=7", ["m"])
    step = hc.FrequencyEncoder("m", normalize=False).fit(tmp_path / "run=7")
    assert step.transform(tmp_path / "run=7/m=1" / inside).to_pylist() == [{"c": "a", "m": 1}]


def test_numbers_of_a_small_file_are_decoded_once(tmp_path, small_batches, monkeypatch):
    pq.write_table(table := shops(), tmp_path / "in.parquet", row_group_size=1000)
    asked, read = [], pq.ParquetFile.read_row_groups

    def counted(file, groups, names, **options):
        asked.extend((group, name) for group in groups for name in names)
        return read(file, groups, names, **options)

    monkeypatch.setattr(pq.ParquetFile, "read_row_groups", counted)
    step = hc.Scaler("income")
    assert_same(step.fit_transform(tmp_path / "in.parquet"), step.fit_transform(table))
    assert [own for own in sorted(asked) if "income" in own] == [(n, "income") for n in range(3)]
