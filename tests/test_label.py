import datetime
from collections import Counter
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import preprocessing

import hotcol as hc
from hotcol_engine.sorting import sorting_order
from tests import reference
from tests.layouts import applied, encoded, shops

VALUES = {
    "text": st.text("ab\0é", max_size=12),
    "long text": st.text("ab", max_size=20).map("https://example.org/".__add__),
    "bytes": st.binary(max_size=10),
    "integers": st.integers(-(2**63), 2**63 - 1),
    "floats": st.floats(allow_nan=False) | st.sampled_from([2.0**63, 2.0**64, 1.0]),
    "decimals": st.decimals(-(10**25), 10**25, places=3),
    "dates": st.dates(),
    "timestamps": st.datetimes(),
    "durations": st.timedeltas(datetime.timedelta(-(10**7)), datetime.timedelta(10**7)),
    "clock": st.times(),
    "booleans": st.booleans(),
}


@pytest.mark.parametrize("kind", VALUES)
@given(data=st.data())
def test_codes_follow_the_sorted_levels_and_lead_back(kind, data):
    values = data.draw(st.lists(st.none() | VALUES[kind], min_size=1, max_size=30))
    levels, step = sorted(set(values) - {None}), hc.LabelEncoder()
    result = step.fit_transform(pa.table({"c": values}))
    assert result["c"].to_pylist() == [v if v is None else levels.index(v) for v in values]
    assert step.vocabulary()["level"].to_pylist() == levels
    assert step.inverse_transform(result)["c"].to_pylist() == values


def test_every_layout(layout):
    values = pa.array(["b", None, "a long level of text", "a", "b", None, "c"] * 3)
    assert encoded(hc.LabelEncoder(), layout(values)) == [2, None, 1, 0, 2, None, 3] * 3
    step = hc.LabelEncoder().fit(pa.table({"c": ["b", "c"]}))
    assert applied(step, layout(values))[:4] == [0, None, -1, -1]


def test_matches_scikit_learn():
    users = shops(20_000).select(["user", "brand"]).drop_null().to_pandas()
    expected = preprocessing.OrdinalEncoder().fit_transform(users)
    assert (hc.LabelEncoder().fit_transform(users).to_numpy() == expected).all()


def test_every_missing_value_stays_missing():
    column = pd.Series(["x", None, np.nan, pd.NA], dtype=object)
    assert pa.array(hc.LabelEncoder().fit_transform(column)).to_pylist() == [0, None, None, None]
    step = hc.LabelEncoder(unknown="error").fit(pa.table({"c": ["x", "y"]}))
    assert applied(step, [np.nan, np.nan]) == [None, None]


def test_large_integers_stay_apart():
    assert encoded(hc.LabelEncoder(), [2**53, 2**53 + 1, None]) == [0, 1, None]
    unsigned = pa.array([2**64 - 1, 2**64 - 2, 1], pa.uint64())
    assert encoded(hc.LabelEncoder(), unsigned) == [2, 1, 0]


@pytest.mark.parametrize("step", [hc.LabelEncoder, hc.OneHotEncoder, hc.BinaryEncoder])
def test_text_is_not_numbers(step):
    with pytest.raises(hc.HotcolError, match=r"'c' held int64.*holds text"):
        step().fit(pa.table({"c": [7, 8]})).transform(pa.table({"c": ["7", "8"]}))


def test_frequency_order_breaks_ties_by_value():
    assert encoded(hc.LabelEncoder(order="frequency"), list("cbbaddd")) == [3, 1, 1, 2, 0, 0, 0]


@given(
    values=st.lists(st.none() | st.integers(0, 12), min_size=1, max_size=60),
    options=st.fixed_dictionaries(
        {},
        optional={
            "min_count": st.integers(1, 5),
            "max_levels": st.integers(1, 8),
            "rare_share": st.sampled_from([0.05, 0.1, 0.3, 0.9]),
            "unknown_buckets": st.integers(1, 4),
            "reserve": st.booleans(),
        },
    ),
)
def test_rare_and_unseen_values_match_the_reference(values, options):
    step, new = hc.LabelEncoder(**options), [*range(20), None]
    assert encoded(step, values) == reference.label_codes(values, values, **options)
    assert applied(step, new) == reference.label_codes(values, new, **options)
    assert max(code or 0 for code in applied(step, new)) < max(step.cardinalities_["c"], 1)


def test_equal_counts_pool_together_or_not_at_all():
    values = list("aaabbccd")
    assert encoded(hc.LabelEncoder(max_levels=2), values) == [0, 0, 0, 1, 1, 1, 1, 1]
    assert encoded(hc.LabelEncoder(rare_share=0.5), values) == [0, 0, 0, 1, 1, 2, 2, 3]


def test_a_shared_vocabulary(small_batches, tmp_path):
    trips = pa.table({"from": ["NY", "LA"] * 1500, "n": [1] * 3000, "to": ["SF", "NY"] * 1500})
    pq.write_table(trips, tmp_path / "trips.parquet", row_group_size=700)
    step = hc.LabelEncoder(["from", "to"], shared=True, reserve=True)
    result = step.fit_transform(tmp_path / "trips.parquet")
    assert result[-2:].to_pydict() == {"from": [3, 2], "n": [1, 1], "to": [4, 3]}
    assert step.cardinalities_ == {"from": 5, "to": 5}
    counts = Counter(trips["from"].to_pylist() + trips["to"].to_pylist())
    assert step.vocabulary("to").to_pylist() == [
        {"code": code, "level": level, "count": counts[level]}
        for code, level in enumerate(sorted(counts), 2)
    ]
    assert step.inverse_transform(result).equals(trips)
    with pytest.raises(hc.HotcolError, match="cannot share"):
        hc.LabelEncoder(shared=True).fit(trips)


def test_unseen_values_are_counted_but_missing_ones_are_not(tmp_path):
    step = hc.LabelEncoder().fit(pa.table({"c": ["a"]}))
    assert step.transform(pa.table({"c": ["a", "b", None]}), to=tmp_path / "out").unseen == {"c": 1}


def test_a_number_that_is_no_code_is_not_inverted():
    step = hc.LabelEncoder().fit(pa.table({"c": ["a", "b"]}))
    assert step.inverse_transform(np.array([1.0, -1, np.nan])).tolist() == ["b", None, None]
    for wrong in (2, 0.5, -3):
        with pytest.raises(hc.HotcolError, match="no code"):
            step.inverse_transform(pa.table({"c": [wrong]}))


@pytest.mark.parametrize(
    "options",
    [{"order": ["a"]}, {"min_count": 0}, {"rare_share": 1}, {"dtype": "uint8"}, {"dtype": "int8"}],
)
def test_bad_options(options):
    with pytest.raises(hc.HotcolError, match=next(iter(options))):
        encoded(hc.LabelEncoder(**options), list(range(200)))


SIZES = ["lo", "mid", "hi"]


def test_an_order_for_all_columns_or_for_each():
    table = pa.table({"a": ["hi", None, "lo"], "b": [3, 1, 2], "c": ["mid"] * 3})
    step = hc.OrdinalEncoder(["a", "c"], order=SIZES)
    assert step.fit_transform(table).to_pydict() == {
        "a": [2, None, 0],
        "b": [3, 1, 2],
        "c": [1] * 3,
    }
    assert step.inverse_transform(step.transform(table)).equals(table)
    step = hc.OrdinalEncoder(order={"a": SIZES, "b": [3.0, 2, 1]})
    assert step.fit_transform(table).select(["a", "b"])[0:].to_pydict()["b"] == [0, 2, 1]
    assert step.transform(table.set_column(0, "a", [["xl"] * 3]))["a"].to_pylist() == [-1] * 3


@pytest.mark.parametrize(
    "order", [[datetime.date(2024, 5, 1), datetime.date(2023, 1, 1)], [Decimal("2.5"), Decimal(1)]]
)
def test_an_order_of_other_kinds_survives_saving(order, tmp_path):
    hc.OrdinalEncoder(order=order).fit(pa.table({"c": order})).save(tmp_path / "fit")
    assert applied(hc.load(tmp_path / "fit"), order[::-1]) == [1, 0]


def test_an_ordered_categorical_has_its_own_order(tmp_path):
    values = ["hi", "lo", None, "hi"]
    in_pandas = pd.DataFrame({"c": pd.Categorical(values, SIZES, ordered=True)})
    in_polars = pl.DataFrame({"c": pl.Series(values, dtype=pl.Enum(SIZES))})
    in_pandas.to_parquet(tmp_path / "pandas.parquet")
    in_polars.write_parquet(tmp_path / "polars.parquet")
    in_polars.write_ipc(tmp_path / "polars.arrow")
    for table in (in_pandas, in_polars, in_polars.lazy(), *tmp_path.iterdir()):
        result = hc.OrdinalEncoder().fit_transform(table)
        result = result.collect() if isinstance(result, pl.LazyFrame) else result
        assert pa.table(result)["c"].to_pylist() == [2, 0, None, 2], table


@pytest.mark.parametrize(
    ("order", "message"),
    [
        (None, "LabelEncoder"),
        (["lo", "hi"], "'mid' in row 1.*order lacks"),
        (["lo", "mid", "lo"], "twice"),
        ([1, 2], "holds int64"),
        ({"d": SIZES}, "order names 'd'"),
        ("lo", "a list of levels"),
    ],
)
def test_bad_orders(order, message):
    with pytest.raises(hc.HotcolError, match=message):
        encoded(hc.OrdinalEncoder("c", order=order), ["lo", "mid"])


def test_an_order_that_a_file_has_lost_is_not_made_up(tmp_path):
    frame = pd.DataFrame({"c": pd.Categorical(["hi", "lo"], SIZES, ordered=True)})
    frame.to_parquet(path := tmp_path / "plain.parquet", use_dictionary=False)
    with pytest.raises(hc.HotcolError, match="needs an order"):
        hc.OrdinalEncoder().fit(path)
    assert hc.OrdinalEncoder(order=SIZES, suffix="#").fit_transform(path).to_pylist()[0] == {
        "c": "hi",
        "c#": 2,
    }


def test_shared_levels_come_back_in_a_type_that_holds_them_all():
    step = hc.LabelEncoder(shared=True).fit(pa.table({"a": pa.array([1], pa.int8()), "b": [300]}))
    swapped = pa.table({"a": [300], "b": [1]})
    assert step.inverse_transform(step.transform(swapped)).equals(swapped)


def test_an_array_gets_the_type_that_is_asked_for():
    step = hc.LabelEncoder(dtype="int32")
    codes = step.fit_transform(np.array([3, 5, 3]))
    assert (codes.dtype, step.inverse_transform(codes).dtype) == ("int32", "int64")


@pytest.mark.parametrize("dtype", ["i8", "u8", "f8"])
@pytest.mark.parametrize("step", [1, 2**50])
def test_the_order_of_many_numbers(dtype, step):
    rng = np.random.default_rng(0)
    values = (rng.integers(-5000, 5000, 20_000) * step + rng.integers(0, 3, 20_000)).astype(dtype)
    assert (values[sorting_order(values)] == np.sort(values)).all()
