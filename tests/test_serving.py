"""One row at a time gives what a batch does."""

import collections
import copy
import datetime
import pickle
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hotcol as hc
from tests.layouts import every_extraction, every_step, name_of, shop_plan, shops

VARIANTS = [
    shop_plan(remainder="drop"),
    hc.TargetEncoder("brand", time="income"),
    hc.FrequencyEncoder("brand", normalize=False, dtype="float64"),
    hc.HashEncoder(buckets=1000, algorithm="murmur3"),
    hc.HashEncoder("user", buckets=2**40),
    hc.HashEncoder("user", dtype="float64"),
    hc.LabelEncoder("user"),
    hc.LabelEncoder("user", reserve=True, min_count=3, unknown_buckets=4, dtype="float32"),
    hc.OneHotEncoder("user", max_levels=5, dtype="float32"),
    hc.OneHotEncoder("user", lists=True),
    hc.Binner("brand", edges=[10, 99.5], labels=["a", "b", "c"]),
    hc.Binner("income", bins=300, dtype="float32"),
    hc.Plan([hc.Binner("income"), hc.Cross(["income", "city"]), hc.TargetEncoder()]),
    hc.Plan([hc.Imputer("income"), hc.Scaler("income"), hc.Binner("income", edges=[0])]),
    hc.Plan([hc.FrequencyEncoder("user", suffix="_n"), hc.DropColumns("user")]),
]


@pytest.mark.parametrize("step", every_step() + every_extraction() + VARIANTS, ids=name_of)
def test_every_step_gives_the_batchs_values_and_types(step):
    step.fit(shops(400), "label")
    for row in shops(40, seed=1).drop("label").to_pylist():
        [expected] = step.transform(pa.Table.from_pylist([row])).to_pylist()
        assert repr(step.transform_row(row)) == repr(expected)


ODD = st.one_of(
    st.integers(-(2**63), 2**64 - 1),
    st.floats(),
    st.booleans(),
    st.sampled_from([None, 7, 7.0, -0.0, 2**53 + 1, Decimal("7.00"), np.float32(0.7), np.int8(7)]),
)


@given(
    number=ODD, text=st.one_of(st.text(max_size=300), st.sampled_from([None, np.nan, pd.NA, "a"]))
)
def test_any_value_is_the_batchs(number, text):
    train = pa.table({"n": [7, 0, 2**53 + 1, 1, None], "t": ["a", "a", "", "é" * 9, None]})
    steps = [hc.FrequencyEncoder(suffix="_f"), hc.HashEncoder(["n", "t"], suffix="_h")]
    steps += [hc.Binner("n", edges=[0.7, 7, 2**53 + 1], suffix="_b"), hc.LabelEncoder(["n", "t"])]
    plan = hc.Plan(steps, categorical="n", remainder="drop").fit(train)
    frame = pd.DataFrame(
        {"n": pd.Series([number], dtype=object), "t": pd.Series([text], dtype=object)}
    )
    [expected] = copy.copy(plan).set_output(transform="arrow").transform(frame).to_pylist()
    assert plan.transform_row({"n": number, "t": text}) == expected


def test_an_absent_key_is_an_error_but_the_target_may_be():
    plan, [row] = shop_plan().fit(shops()), shops(1, seed=1).to_pylist()
    assert plan.transform_row(row)["label"] == row.pop("label")
    assert "label" not in plan.transform_row(row)
    with pytest.raises(hc.HotcolError, match=r"no key 'city'.*Did you mean 'City'"):
        plan.transform_row({name.replace("city", "City"): own for name, own in row.items()})
    with pytest.raises(hc.HotcolError, match="no key 'city'"):
        plan.transform_row(collections.defaultdict(str))
    with pytest.raises(hc.HotcolError, match="no key 'brand'"):  # which only passes through
        hc.HashEncoder("city").fit(shops()).transform_row({"city": "a"})
    with pytest.raises(hc.HotcolError, match="takes a dict"):
        plan.transform_row([row])


def test_new_keys_pass_through_unless_an_output_has_their_name():
    step = hc.FrequencyEncoder("a", suffix="_n").fit(pa.table({"a": ["x"]}))
    assert step.transform_row({"id": [1], "a": "x"}) == {"a": "x", "a_n": 1, "id": [1]}
    with pytest.raises(hc.HotcolError, match="name of an output"):
        step.transform_row({"a": "x", "a_n": 0})


@pytest.mark.parametrize(
    ("step", "value", "message"),
    [
        (hc.FrequencyEncoder("brand"), "7", "held int64 when fitted, but holds text"),
        (hc.LabelEncoder("city"), 7, "held text when fitted"),
        (hc.LabelEncoder("city"), "\ud800", "valid text"),
        (hc.TargetEncoder("city", unknown="error"), "Pune", "never saw"),
        (hc.LogTransformer("brand"), -3, "Clipper"),
    ],
)
def test_errors_are_the_batchs(step, value, message):
    step.fit(shops().select([step.columns, "label"]), "label")
    with pytest.raises(hc.HotcolError, match=message):
        step.transform_row({step.columns: value})


OSLO = ZoneInfo("Europe/Oslo")
MOMENT = datetime.datetime(2024, 4, 1, 6, 30)


@pytest.mark.parametrize(
    ("value", "spellings", "bad"),
    [
        (MOMENT, ["2024-04-01T06:30:00", "2024-04-01 06:30"], "2024-04-01T06:30Z"),
        (
            MOMENT.replace(tzinfo=OSLO),
            ["2024-04-01T04:30:00Z", "2024-04-01T06:30"],
            "2024-10-27T02:30",
        ),
        (MOMENT.date(), ["2024-04-01", "2024-04-01T00:00:00"], "04/01/2024"),
        (MOMENT.time(), ["06:30", "06:30:00.000"], "noon"),
    ],
)
def test_iso_text_is_the_fitted_time(value, spellings, bad):
    steps = [hc.FrequencyEncoder("t", suffix="_n"), hc.CyclicEncoder("t", "hour")]
    plan = hc.Plan(steps).fit(table := pa.table({"t": [value]}))
    for given_ in (value, *spellings):
        assert [plan.transform_row({"t": given_})] == plan.transform(table).to_pylist()
    with pytest.raises(hc.HotcolError, match="ISO 8601"):
        plan.transform_row({"t": bad})


def test_a_plan_that_has_served_is_updated_pickled_and_shared():
    step = hc.FrequencyEncoder("a", normalize=False).fit(pa.table({"a": ["x"]}))
    assert step.transform_row({"a": "y"}) == {"a": 0}
    assert step.partial_fit(pa.table({"a": ["y"] * 2})).transform_row({"a": "y"}) == {"a": 2}
    assert pickle.loads(pickle.dumps(step)).transform_row({"a": "y"}) == {"a": 2}
    plan, new = shop_plan().fit(shops()), shops(2000, seed=1)
    with ThreadPoolExecutor(8) as pool:
        assert (
            list(pool.map(plan.transform_row, new.to_pylist())) == plan.transform(new).to_pylist()
        )
