"""The kind of table that goes in comes out, with the same answer."""

import copy
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from itertools import product

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import hotcol as hc
from tests.layouts import assert_same, shop_plan, shops
from tests.reference import bucket


def test_every_library_gives_the_same(library):
    table, new, plan = library(shops()), library(shops(100, seed=1)), shop_plan()
    before, result = copy.deepcopy(table), plan.fit_transform(table)
    assert type(result) is type(table)
    assert table.equals(before)
    reference = shop_plan()
    assert_same(result, reference.fit_transform(shops()))
    assert_same(reference.transform(new), reference.transform(shops(100, seed=1)))
    assert len(plan.transform(new[:0])) == 0


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_threads_and_batches_change_nothing(request, threads):
    table = shops()
    expected = shop_plan().fit_transform(table)
    request.getfixturevalue("small_batches")
    plan = shop_plan(threads=threads)
    assert_same(plan.fit_transform(table), expected)
    assert_same(plan.fit_transform(table.to_reader(333)), expected)
    assert_same(plan.fit_transform(duckdb.from_arrow(table)), expected)


def test_a_stream_with_y_beside_it(small_batches):
    table, step = shops(), hc.TargetEncoder("city")
    expected = step.fit_transform(table, "label")
    assert_same(step.fit_transform(table.to_reader(100), table["label"].to_numpy()), expected)
    with pytest.raises(hc.HotcolError, match="y has 10 values"):
        step.fit(table.to_reader(100), table["label"][:10])


def test_pandas_keeps_its_index_labels_and_other_columns():
    frame = pd.DataFrame({0: ["a", "b", "a"], "odd": [1, "x", {}]}, index=[9, 9, 2])
    result = hc.FrequencyEncoder(0, normalize=False).fit_transform(frame)
    pd.testing.assert_frame_equal(result, frame.replace({0: {"a": 2, "b": 1}}).astype({0: int}))
    result.iloc[0, 0], result.iloc[0, 1] = 5, "written"
    assert frame.iloc[0].tolist() == ["a", 1]


def test_a_pandas_type_does_not_depend_on_the_rows():
    step = hc.Binner(edges=[1]).fit(pd.Series([0.0]))
    assert step.transform(pd.Series([2.0])).dtype == step.transform(pd.Series([np.nan])).dtype


def test_a_series_of_x_as_y_is_not_a_feature():
    frame = shops().to_pandas()
    result = hc.TargetEncoder().fit_transform(frame, frame["label"])
    assert result["label"].equals(frame["label"])


def test_python_objects():
    numbers = pd.Series([1, 1.0, True, Decimal(1), 2**70, None], dtype=object)
    assert hc.FrequencyEncoder(normalize=False).fit_transform(numbers).tolist() == [4] * 4 + [1, 1]
    with pytest.raises(hc.HotcolError, match=r"'c' holds 7 \(int\) and '7' \(str\)"):
        hc.HashEncoder().fit(pd.DataFrame({"c": [7, "7"]}))


def counts(values):
    return list(hc.FrequencyEncoder(normalize=False).fit_transform(values))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([date(2020, 1, 1), datetime(2020, 1, 1), datetime(2020, 1, 1, 6), None], [2, 2, 1, 1]),
        ([pd.Timestamp(1), pd.Timestamp(2), pd.NaT], [1, 1, 1]),
        ([pd.Timestamp(1, tz="UTC"), pd.Timestamp(1, tz="Asia/Tokyo")], [2, 2]),
        ([pd.Timedelta(1), pd.Timedelta(2), timedelta(0)], [1, 1, 1]),
        ([2**60, 2.0**60, 1], [2, 2, 1]),
        ([2**60, 2.0**60, 2**60 + 1, 0.1, Decimal("0.1")], [2, 2, 1, 2, 2]),
        ([Decimal("Infinity"), Decimal(1), None, Decimal("NaN")], [1, 1, 2, 2]),
    ],
)
def test_objects_are_neither_merged_nor_split(values, expected):
    assert counts(pd.Series(values, dtype=object)) == expected


@pytest.mark.parametrize("number", [0.1 + 0.2, 2.0**60, 2.0**70, Decimal("0.1")])
@pytest.mark.parametrize("other", [True, Decimal("1.5"), 0.5])
def test_a_bucket_does_not_depend_on_the_other_objects(number, other):
    alone, beside = (pd.Series(values, dtype=object) for values in ([number], [number, other]))
    assert hc.HashEncoder().fit_transform(alone)[0] == hc.HashEncoder().fit_transform(beside)[0]


@pytest.mark.parametrize(
    ("values", "blamed"),
    [
        ([date(1970, 1, 8), 7], r"1970-01-08 \(date\) and 7 \(int\)"),
        ([datetime(2020, 1, 1), datetime(2020, 1, 1, tzinfo=UTC)], r"2020.* and .*\+00:00"),
        ([np.inf, 2**70, None], rf"inf \(float\) and {2**70}"),
        (["b", "\ud800", "a"], r"'\\ud800'"),
        ([2**300, 1], str(2**300)[:20]),
    ],
)
def test_objects_that_no_type_holds_are_named(values, blamed):
    with pytest.raises(hc.HotcolError, match=f"holds {blamed}"):
        counts(pd.Series(values, dtype=object))


@pytest.mark.parametrize("make", [pd.array, pd.Index])
def test_bare_pandas_arrays_are_series(make):
    assert counts(make([2**53, 2**53 + 1, None], dtype="Int64")) == [1, 1, 1]


def test_a_bare_categorical_y_gives_classes():
    step = hc.TargetEncoder().fit(
        pd.DataFrame({"c": list("aabbab")}), pd.Categorical([1, 2, 3] * 2)
    )
    assert list(step.classes_) == [1, 2, 3]


@pytest.mark.parametrize("wrap", [pd.Series, pd.Categorical])
def test_a_period_is_its_start(wrap):
    step = hc.FrequencyEncoder().fit(wrap(pd.PeriodIndex(["2020-01"], freq="M")))
    days = pd.PeriodIndex(["1971-08-24", "2020-01-01"], freq="D")  # the first has the same ordinal
    assert step.transform(wrap(days)).tolist() == [0, 1]


def test_intervals_of_integers_and_floats_are_the_same():
    step = hc.FrequencyEncoder().fit(pd.cut([1, 7], [0, 5, 10]))
    assert step.transform(pd.cut([1, 7], [0.0, 5.0, 10.5])).tolist() == [0.5, 0]


def test_pandas_without_copy_on_write_gets_copies(monkeypatch):
    monkeypatch.setattr("hotcol.frames.pandas._COPY_ON_WRITE", False)
    frame = pd.DataFrame({"c": ["a"], "n": [1.0]})
    assert not np.shares_memory(hc.HashEncoder("c").fit_transform(frame)["n"], frame["n"])


def test_a_polars_column_may_have_an_empty_name():
    frame = pl.DataFrame({"": [1], "a": [1]})
    for columns in (None, "a"):
        assert hc.HashEncoder(columns).fit_transform(frame).columns == ["", "a"]


def test_numpy_times_pass_through_as_times():
    X = np.array([[1, 2]], "M8[ns]")
    assert repr(hc.FrequencyEncoder("x0").fit_transform(X)[0, 1]) == repr(X[0, 1])


def test_numpy_fields_keep_their_masks_and_shapes():
    records = np.ones(2, [("a", "i4"), ("b", "f4", (2,))])
    assert hc.HashEncoder("a").fit_transform(records)["b"].tolist() == [[1, 1], [1, 1]]
    masked = np.ma.array(records, mask=[(0, (0, 1)), (1, (0, 0))])
    result = hc.FrequencyEncoder("a").fit_transform(masked)
    assert (result["a"].tolist(), result["b"].tolist()) == ([0.5, 0.5], [[1, None], [1, 1]])
    with pytest.raises(hc.HotcolError, match="one value per row"):
        hc.HashEncoder("b").fit(records)


def test_a_numpy_type_does_not_depend_on_the_rows():
    step = hc.Binner(edges=[2], labels=[10, 20]).fit(np.ones(1))
    assert step.transform(np.ones(1)).dtype == step.transform(np.array([np.nan])).dtype


def test_a_polars_frame_is_not_rechunked():
    part = pl.DataFrame({"c": ["a"] * 100_000})
    hc.FrequencyEncoder().fit_transform(frame := part.vstack(part))
    assert frame.n_chunks() == 2


def test_polars_types_that_arrow_lacks():
    frame = pl.DataFrame({"c": pl.Series([2**100], dtype=pl.Int128), "other": [object()]})
    assert hc.FrequencyEncoder("c").fit_transform(frame).rows() == [(1.0, frame["other"][0])]
    assert counts(pl.Series([2**127 - 1, 2**127 - 2, None], dtype=pl.Int128)) == [1, 1, 1]


@pytest.mark.parametrize("dtype", [object, "U5", "S5", np.dtypes.StringDType()], ids=str)
def test_numpy_text(dtype):
    found = hc.HashEncoder().fit_transform(np.array([["a", "bc"], ["def", "a"]], dtype))
    assert found.tolist() == [
        [bucket("a", "x0"), bucket("bc", "x1")],
        [bucket("def", "x0"), bucket("a", "x1")],
    ]


@pytest.mark.parametrize(
    "arrange",
    [np.ascontiguousarray, np.asfortranarray, lambda X: X.astype(">f8"), lambda X: X[::-1][::-1]],
)
def test_numpy_memory_orders(small_batches, arrange):
    X = np.random.default_rng(0).normal(size=(1500, 11))
    np.testing.assert_array_equal(hc.Binner(edges=[0]).fit_transform(arrange(X)), X >= 0)


def test_numpy_columns_that_pass_through_lose_nothing():
    X = np.array([[1, 2**60 + 1], [1, 5]])
    assert hc.FrequencyEncoder("x0").fit_transform(X).tolist() == [[1, 2**60 + 1], [1, 5]]


def test_numpy_masks_and_fields():
    masked = np.ma.array([1, 5, 9], mask=[0, 1, 0])
    np.testing.assert_array_equal(hc.Binner(edges=[3]).fit_transform(masked), [0, np.nan, 1])
    records = np.array([("a", 1), ("a", 2)], [("c", "U1"), ("n", int)])
    assert hc.FrequencyEncoder("c").fit_transform(records).tolist() == [(1, 1), (1, 2)]


def test_an_array_must_keep_its_width():
    with pytest.raises(hc.HotcolError, match="X has 3 features, but hotcol is expecting 2"):
        hc.Binner("x1").fit(np.eye(2)).transform(np.eye(3))


@pytest.mark.parametrize("X", [None, 5, {"a": [1]}, np.zeros((1, 1, 1))], ids=type)
def test_what_is_no_table_is_refused(X):
    with pytest.raises(hc.HotcolError, match=r"X cannot be|rows by columns"):
        hc.HashEncoder().fit(X)


def test_any_arrow_column_passes_through_without_a_copy():
    table = pa.table({"c": ["a"], "m": pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8()))})
    result = hc.HashEncoder("c").fit_transform(table)
    assert result["m"].chunk(0).buffers()[1].address == table["m"].chunk(0).buffers()[1].address


@pytest.mark.parametrize("dtype", [">f4", ">f8", ">i4", ">u2"])
def test_big_endian_pandas_columns_keep_their_values(dtype):
    frame = pd.DataFrame({"a": np.array([1, 2, 300], dtype), "key": ["p", "p", "q"]})
    assert hc.Clipper("a", upper=9).fit_transform(frame)["a"].tolist() == [1, 2, 9]
    native = frame.astype({"a": dtype[1:]})
    fits = [hc.TargetEncoder("key").fit(own[["key"]], own["a"]) for own in (frame, native)]
    assert fits[0].transform_row({"key": "q"}) == fits[1].transform_row({"key": "q"})


def test_big_endian_cells_and_lookup_tables():
    cells = np.arange(-6.0, 6).reshape(3, 4)
    found = [pd.DataFrame({"v": list(cells.astype(dtype))}) for dtype in (">f8", "<f8")]
    pd.testing.assert_frame_equal(*map(hc.SimHashEncoder("v").fit_transform, found))
    table = {"c": np.array([1, 2], ">i4"), "v": np.array([0.5, 1.5], ">f8")}
    assert hc.Lookup("c", table).fit_transform(pa.table({"c": [2]}))["c_v"].to_pylist() == [1.5]


def test_renaming_the_results_index_leaves_the_inputs_alone():
    frame = pd.DataFrame({"a": [1.0, 2.0]})
    hc.Scaler().fit_transform(frame).index.name = "row"
    assert frame.index.name is None


def passing_table():
    times = np.array([1, 2], "M8[ns]")
    coded = pa.DictionaryArray.from_arrays(np.array([0, 1], "i1"), ["p", "q"])
    vectors = pa.array([[1.0, 2.0], [3.0, 4.0]], pa.list_(pa.float64(), 2))
    return pa.table({"b": [3.0, 4.0], "n": [5, 6], "t": times, "c": coded, "v": vectors})


@pytest.mark.parametrize(
    ("container", "name"), [*product(["pandas", "numpy"], "bntc"), ("numpy", "v")]
)
def test_a_write_into_the_result_leaves_the_input_alone(container, name):
    given = passing_table()
    found = hc.SelectColumns(name).set_output(transform=container).fit_transform(given)
    cells = getattr(found, "iloc", found)
    cells[0, 0] = cells[1, 0]
    assert given.equals(passing_table())


@pytest.mark.parametrize("container", ["pandas", "polars", "arrow"])
def test_a_write_into_the_input_leaves_the_result_alone(container):
    given = np.asfortranarray([[1.0, 3.0], [2.0, 4.0]])
    found = hc.Scaler("x0").set_output(transform=container).fit_transform(given)
    given[:] = 0
    assert np.asarray(found["x1"]).tolist() == [3, 4]


@pytest.mark.parametrize(
    "labels",
    [
        pd.Index([None, "c1"], dtype=object),
        pd.Index([pd.NA, "c1"], dtype="string"),
        pd.Index([1, True], dtype=object),
        pd.Index([("a",), ("b", 0)], tupleize_cols=False),
        pd.Index(["a", "b"], name="feature"),
        pd.MultiIndex.from_tuples([("a", 1), ("a", 2)], names=["kind", "number"]),
    ],
)
def test_pandas_labels_and_their_axis_stay(labels):
    frame = pd.DataFrame([[1.0, 3.0], [2.0, 5.0]], columns=labels)
    found = (step := hc.Scaler()).fit_transform(frame)
    pd.testing.assert_index_equal(found.columns, labels)
    pd.testing.assert_frame_equal(step.inverse_transform(found), frame)
    more = hc.Scaler(suffix="_z").fit_transform(frame).columns
    assert (more.tolist()[::2], more.name) == (labels.tolist(), labels.name)
