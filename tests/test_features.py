from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hotcol as hc
from tests.layouts import shops
from tests.reference import bucket


def hashed(table, **options):
    return hc.FeatureHasher(**options).set_output(transform="sparse").fit_transform(table)


def expected(rows, buckets, signed=True):
    """Each row is a list of (column, key, weight)."""
    out = np.zeros((len(rows), buckets))
    for row, features in enumerate(rows):
        for column, key, weight in features:
            whole = bucket(key, column, 2**64)
            out[row, whole % buckets] += (weight or 0) * (-1 if signed and whole >> 63 else 1)
    return out


@given(
    rows=st.lists(
        st.tuples(
            st.none() | st.text(max_size=3),
            st.none() | st.lists(st.integers(0, 50), max_size=100),
            st.none() | st.integers(-3, 3),
        ),
        min_size=1,
        max_size=6,
    ),
    buckets=st.sampled_from([1, 7, 64]),
    signed=st.booleans(),
)
def test_columns_lists_and_numbers_match_the_reference(rows, buckets, signed):
    schema = pa.schema({"a": pa.string(), "b": pa.list_(pa.int8()), "n": pa.int64()})
    table = pa.table(list(map(list, zip(*rows, strict=True))), schema=schema)
    features = [
        [("a", a, 1), *(("b", token, 1) for token in ([None] if b is None else b)), ("n", "", n)]
        for a, b, n in rows
    ]
    options = {"buckets": buckets, "signed": signed, "numeric": "n"}
    result = hashed(table, **options)
    assert (result.toarray() == expected(features, buckets, signed)).all()
    assert all((np.diff(row.indices) > 0).all() and row.data.all() for row in result)
    dense = hc.FeatureHasher(**options).fit_transform(table)
    assert (np.column_stack(dense.columns) == result.toarray()).all()


def test_swapped_values_give_other_rows():
    first, second = hashed(pa.table({"from": ["NY", "LA"], "to": ["LA", "NY"]}))
    assert not set(first.indices) & set(second.indices)


def test_buckets_are_the_hash_encoders():
    users = shops().select(["user"])
    assert (
        hashed(users, buckets=1000).indices == hc.HashEncoder(buckets=1000).fit_transform(users)[0]
    ).all()
    assert 0.45 < Counter(hashed(users).data)[1] / len(users) < 0.55


WEIGHTED = [{"x": 2.0, "y": 0.5}, {}, {"y": -1.0}]
AS_MAP = pa.table({"t": pa.array(WEIGHTED, pa.map_(pa.string(), pa.float64()))})
AS_LISTS = pa.table({"t": [list(r) for r in WEIGHTED], "w": [list(r.values()) for r in WEIGHTED]})


@pytest.mark.parametrize(
    ("table", "weights"),
    [
        (AS_MAP, None),
        (pl.from_arrow(AS_MAP), None),
        (pd.DataFrame({"t": WEIGHTED}), None),
        (AS_LISTS, {"t": "w"}),
    ],
)
def test_tokens_with_weights(table, weights):
    features = [[("t", *pair) for pair in row.items()] for row in WEIGHTED]
    assert (hashed(table, buckets=32, weights=weights).toarray() == expected(features, 32)).all()


def test_one_weight_for_a_row():
    table = pa.table({"t": [["x", "y"], ["x"]], "w": [3, None]})
    features = [[("t", "x", 3), ("t", "y", 3)], []]
    assert (hashed(table, buckets=32, weights={"t": "w"}).toarray() == expected(features, 32)).all()


def test_many_buckets_are_written_as_lists(small_batches, tmp_path):
    table = shops().select(["city", "user", "label"])
    hc.Plan([hc.FeatureHasher()]).fit_transform(table, "label", to=tmp_path / "out")
    result, matrix = pq.read_table(tmp_path / "out"), hashed(table.drop_columns("label"))
    assert result.column_names == ["hashed_indices", "hashed_values", "label"]
    assert result["hashed_indices"].to_pylist() == [row.indices.tolist() for row in matrix]
    assert result["hashed_values"].to_pylist() == [row.data.tolist() for row in matrix]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"t": [["x"]], "w": [[1, 2]]}, {"weights": {"t": "w"}}, "1 tokens in row 0.*2 weights"),
        ({"t": ["x"], "w": [np.inf]}, {"numeric": "w"}, "infinite"),
        ({"t": ["x"]}, {"numeric": "t"}, "needs numbers"),
        ({"t": ["x"], "w": [1]}, {"weights": {"u": "w"}}, "weights names 'u'"),
        ({"t": [{"a": "b"}]}, {}, "one value or list per row"),
    ],
)
def test_bad_input(columns, options, message):
    with pytest.raises(hc.HotcolError, match=message):
        hashed(pa.table(columns), **options)


def test_pandas_is_told_how_to_get_many_buckets():
    with pytest.raises(hc.HotcolError, match="sparse"):
        hc.FeatureHasher().fit_transform(pd.DataFrame({"c": ["a"]}))


def test_a_row_is_hashed_alone_as_among_others():
    rows = [{"d": 1}, None, {}, {"d": None, "e": 2}]
    step = hc.FeatureHasher(buckets=8).set_output(transform="numpy")
    together = step.fit_transform(pd.DataFrame({"c": rows}))
    assert [
        step.transform(pd.DataFrame({"c": [row]}))[0].tolist() for row in rows
    ] == together.tolist()
    together = step.fit_transform([["a", "b"], ["c"]])
    assert (step.transform([["a", "b"]]) == together[:1]).all()


def test_a_missing_list_of_weights_is_zeros():
    table = pa.table({"t": [["x", "y"], None, ["z"]], "w": [None, [], [2]]})
    features = [[], [], [("t", "z", 2)]]
    assert (hashed(table, buckets=32, weights={"t": "w"}).toarray() == expected(features, 32)).all()
