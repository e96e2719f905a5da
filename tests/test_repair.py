import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.impute import SimpleImputer

import hotcol as hc
from tests.layouts import applied, encoded, on_array, shops

STRATEGIES = ["mean", "median", "most_frequent"]
DAY = datetime.date(2024, 1, 1)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_imputing_matches_scikit_learn(strategy):
    numbers = np.column_stack(shops().select(["brand", "income"]).columns)
    step, peer = (
        hc.Imputer(strategy=strategy, indicator=True),
        SimpleImputer(strategy=strategy, add_indicator=True),
    )
    result = step.fit_transform(numbers)
    np.testing.assert_allclose(result[:, [0, 2, 1, 3]], peer.fit_transform(numbers), rtol=1e-12)
    np.testing.assert_array_equal(step.inverse_transform(result), numbers)


@pytest.mark.parametrize("type_", ["int8", "uint64", "float32", "float64"])
def test_every_layout(layout, type_):
    values = layout(pa.array([1, None, 4, 1] * 3, type_))
    assert encoded(hc.Imputer(), values) == [1, 2, 4, 1] * 3
    assert encoded(hc.Imputer(strategy="most_frequent"), values) == [1, 1, 4, 1] * 3
    assert encoded(hc.Clipper(lower=1.5, upper=3), values) == [1.5, None, 3, 1.5] * 3


def test_text_in_every_layout(layout):
    values = layout(pa.array(["b", None, "a long level of text", "b"] * 3))
    assert encoded(hc.Imputer(strategy="most_frequent"), values)[:3] == [
        "b",
        "b",
        "a long level of text",
    ]
    assert encoded(hc.Imputer(value="?"), values)[:2] == ["b", "?"]


@pytest.mark.parametrize(
    "values",
    [
        [20240131],
        [1_700_000_000_123_456_789, 1_700_000_000_123_456_790],
        [0.1],
        [Decimal("12345678901234000.00")],
        [DAY],
        [pd.Timestamp(1_700_000_000_123_456_789)],
        [datetime.timedelta(1)],
        [True],
    ],
)
@pytest.mark.parametrize(
    "step", [*(hc.Imputer(strategy=s) for s in STRATEGIES), hc.Clipper(quantiles=(0, 1))], ids=repr
)
def test_the_values_present_stay_as_they_are(step, values):
    type_ = pa.timestamp("ns") if isinstance(values[0], pd.Timestamp) else None
    *present, last = encoded(step, pa.array([*values, None], type_))
    assert present == values
    assert (last is None) == isinstance(step, hc.Clipper)


def test_constants_of_each_kind():
    assert encoded(hc.Imputer(value=DAY), [None, datetime.date.min]) == [DAY, datetime.date.min]
    assert encoded(hc.Imputer(value=-1), [None, True]) == [-1, 1]
    assert encoded(hc.Imputer(value=False), [None, True]) == [False, True]
    assert encoded(hc.Imputer(value=0.5), [None, 1]) == [0.5, 1]
    assert [encoded(hc.Imputer(value=v), pa.nulls(1))[0] for v in (0, "?")] == [0, "?"]
    with pytest.raises(hc.HotcolError, match="kind of column 'c'"):
        encoded(hc.Imputer("c", value=0), ["a"])
    with pytest.raises(hc.HotcolError, match="no value to take the mean"):
        encoded(hc.Imputer(), [np.nan])


def test_later_values_are_never_rounded_to_the_fitted_type():
    step = hc.Imputer(value=0).fit(pa.table({"c": pa.array([1], pa.int8())}))
    assert applied(step, [1000.0, np.nan]) == [1000, 0]
    for fitted, new in (
        ([1], [2.5]),
        ([1.5], [2**53 + 1]),
        ([DAY], [datetime.datetime(2024, 1, 1, 5)]),
    ):
        with pytest.raises(hc.HotcolError, match="cannot hold"):
            applied(hc.Imputer(strategy="most_frequent").fit(pa.table({"c": fitted})), new)


def test_a_filled_column_is_what_it_was_to_later_steps():
    steps = [hc.Imputer(strategy="most_frequent", indicator=True), hc.LabelEncoder(), hc.Scaler()]
    result = hc.Plan(steps, categorical="brand").fit_transform(shops(), "label")
    assert list(map(str, result.schema.types)) == [
        *["int32", "uint8"] * 3,
        "float",
        "uint8",
        "int64",
    ]


@pytest.mark.parametrize("strategy", ["mean", "most_frequent"])
def test_imputers_are_updated_exactly(strategy, tmp_path):
    hc.Imputer("brand", strategy=strategy).fit(shops()).save(tmp_path / "fit")
    whole = hc.Imputer("brand", strategy=strategy).fit(pa.concat_tables([shops(), shops(seed=1)]))
    assert hc.load(tmp_path / "fit").partial_fit(shops(seed=1)).values_ == pytest.approx(
        whole.values_
    )


@pytest.mark.parametrize("shares", [(0.01, 0.99), (None, 0.5), (0.333, None)])
@pytest.mark.parametrize("name", ["brand", "income"])
def test_clipping_matches_numpy(shares, name):
    values, step = shops()[name].to_numpy(), hc.Clipper(quantiles=shares)
    bounds = [q and np.nanquantile(values, q) for q in shares]
    np.testing.assert_allclose(on_array(step, values)[:, 0], values.clip(*bounds), rtol=1e-12)
    np.testing.assert_allclose(step.fit_transform(shops()[name]), values.clip(*bounds), rtol=1e-12)
    assert step.bounds_["x0"] == pytest.approx(tuple(bounds))


def test_bounds_of_each_kind():
    assert encoded(hc.Clipper(upper=DAY), [datetime.date.max, None]) == [DAY, None]
    assert encoded(hc.Clipper(lower=0.5), [0, 2**60 + 1]) == [1, 2**60 + 1]
    assert encoded(hc.Clipper(lower=0), [Decimal("-0.5"), Decimal("1.5")]) == [0, Decimal("1.5")]
    assert encoded(hc.Clipper(lower=-np.inf, upper=1), [-np.inf, np.inf, np.nan]) == [
        -np.inf,
        1,
        None,
    ]


@pytest.mark.parametrize(
    "options",
    [
        {"upper": 0, "lower": 1},
        {"quantiles": (0.9, 0.1)},
        {"quantiles": (0, 1), "lower": 0},
        {"lower": DAY},
    ],
)
def test_bad_bounds(options):
    with pytest.raises(hc.HotcolError, match=f"{next(iter(options))} must be"):
        encoded(hc.Clipper(**options), [1])


@pytest.mark.parametrize("strategy", ["mean", "most_frequent"])
def test_an_update_may_be_all_missing(strategy):
    step = hc.Imputer(strategy=strategy).fit(pa.table({"c": [2.0]}))
    assert step.partial_fit(pa.table({"c": [np.nan]})).values_ == {"c": 2}


def test_the_ends_of_a_type():
    assert encoded(hc.Clipper(lower=-1, upper=1e30), pa.array([2**64 - 1], pa.uint64())) == [
        2**64 - 1
    ]
    with pytest.raises(hc.HotcolError, match="too large"):
        encoded(hc.Imputer(dtype="float32"), [1e300, -1e300])
