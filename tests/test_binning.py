import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import KBinsDiscretizer

import hotcol as hc
from tests import reference
from tests.layouts import applied, encoded

STRATEGIES = ["quantile", "uniform", "kmeans"]
NUMBERS = {
    pa.float64(): st.floats(),
    pa.float32(): st.floats(width=32),
    pa.int8(): st.integers(-128, 127),
    pa.int64(): st.integers(-(2**63), 2**63 - 1),
    pa.uint64(): st.integers(0, 2**64 - 1),
}
EDGES = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(2**64), 2**64)


@pytest.mark.parametrize(
    ("values", "bins", "expected"),
    [
        ([3, 3, 3, 8, 8, 8], 3, [0, 0, 0, 1, 1, 1]),
        ([0] * 9 + [5, 9], 4, [0] * 9 + [1, 1]),
        ([1, 2] + [9] * 9, 4, [0, 0] + [1] * 9),
        ([0] + [1] * 50 + [2] * 49, 2, [0] * 51 + [1] * 49),
        ([0, 1, 2, 3, 3, 3, 4, 5, 6, 7], 2, [0] * 6 + [1] * 4),
        ([1e-9, 2e-9, 3e-9, 4e-9], 2, [0, 0, 1, 1]),
        ([1, 2, np.nan, 3, 4], 2, [0, 0, None, 1, 1]),
        ([2**62, 2**62 + 1, 2**62 + 2, 2**62 + 3], 2, [0, 0, 1, 1]),
        ([-np.inf, 1, 2, np.inf], 2, [0, 0, 1, 1]),
        ([5, 5, 5], 4, [0, 0, 0]),
        ([None, None], 4, [None, None]),
        ([True, False, None], 2, [1, 0, None]),
        ([Decimal("0.1"), Decimal("0.3")], 2, [0, 1]),
    ],
)
def test_quantile_cases(values, bins, expected):
    assert encoded(hc.Binner(bins=bins), values) == expected


@pytest.mark.parametrize("type_", NUMBERS, ids=str)
@given(data=st.data())
def test_given_edges_compare_exactly(type_, data):
    values = data.draw(st.lists(NUMBERS[type_] | st.none(), min_size=1))
    own = [value for value in values if value is not None and np.isfinite(float(value))]
    edges = sorted({*data.draw(st.lists(EDGES, min_size=1, max_size=40)), *own[:3]})
    assert encoded(hc.Binner(edges=edges), pa.array(values, type_)) == reference.bins(values, edges)


@pytest.mark.parametrize("type_", NUMBERS, ids=str)
@pytest.mark.parametrize("strategy", STRATEGIES)
@given(data=st.data(), bins=st.integers(2, 20))
def test_learned_edges_rise_and_part_the_values(type_, strategy, data, bins):
    values = data.draw(st.lists(NUMBERS[type_] | st.none(), min_size=1))
    step = hc.Binner(bins=bins, strategy=strategy)
    found, edges = encoded(step, pa.array(values, type_)), step.edges_["c"]
    assert found == reference.bins(values, edges)
    assert edges == sorted(set(edges))
    assert len(edges) < bins
    finite = {value for value in values if value is not None and np.isfinite(float(value))}
    assert (len(set(reference.bins(finite, edges))) > 1) == (len(finite) > 1)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_every_layout(layout, strategy):
    values = pa.array(np.arange(900.0) % 70, mask=np.arange(900) % 11 == 0)
    step = hc.Binner("c", strategy=strategy, sample_size=200)
    assert encoded(step, layout(values)) == encoded(step, values)


@pytest.mark.parametrize("bins", [2, 16, 17, 256, 257, 5000])
@pytest.mark.parametrize("strategy", ["quantile", "uniform"])
def test_bins_match_scikit_learn(strategy, bins):
    X = np.random.default_rng(0).lognormal(size=(20_011, 2))
    peer = KBinsDiscretizer(bins, encode="ordinal", strategy=strategy, subsample=None)
    found = hc.Binner(bins=bins, strategy=strategy).fit_transform(X)
    np.testing.assert_array_equal(found, peer.fit_transform(X))


def test_kmeans_is_as_tight_as_scikit_learns():
    X = np.random.default_rng(0).lognormal(size=(5000, 1))

    def spread(step):
        bins = step.fit_transform(X)
        return sum(X[bins == n].var() * (bins == n).sum() for n in np.unique(bins))

    peer = KBinsDiscretizer(8, encode="ordinal", strategy="kmeans")
    assert spread(hc.Binner(bins=8, strategy="kmeans")) < 1.05 * spread(peer)


@pytest.mark.parametrize("missing", [0, 0.9])
def test_the_sample_is_the_rows_that_hash_lowest(small_batches, missing):
    rng = np.random.default_rng(0)
    values = np.where(rng.random(20_000) < missing, np.nan, rng.normal(size=20_000))
    rows = np.flatnonzero(~np.isnan(values))
    lowest = rows[np.argsort(reference.row_hashes(rows, 4, b"sample"))[:500]]
    expected = hc.Binner(sample_size=None).fit(values[lowest]).edges_
    for table in (values, pa.table({"x0": values}).to_reader(777)):
        assert hc.Binner(sample_size=500, seed=4).fit(table).edges_ == expected


def test_bins_are_closed_on_the_left_and_open_at_the_ends():
    incomes = [-1e99, 34_999.99, 35_000, 100_000, np.inf]
    assert encoded(hc.Binner(edges=[35_000, 100_000]), incomes) == [0, 0, 1, 2, 2]


def test_labels_make_an_ordered_categorical():
    step, values = hc.Binner(edges=[10], labels=["low", "high"]), [20, None, 3]
    assert encoded(step, values) == ["high", None, "low"]
    assert step.fit_transform(pl.Series(values)).dtype == pl.Enum(["low", "high"])
    assert step.fit_transform(pd.Series(values)).dtype == pd.CategoricalDtype(["low", "high"], True)
    assert step.fit_transform(np.array([20, np.nan])).tolist() == ["high", None]
    with pytest.raises(hc.HotcolError, match="too many equal values for 3 bins"):
        encoded(hc.Binner(bins=3, labels=list("abc")), [1, 1, 2])


@pytest.mark.parametrize("options", [{"edges": [datetime.date(2024, 1, 3)]}, {"bins": 2}])
def test_times_in_any_unit(options):
    days = pa.array([datetime.date(2024, 1, day) for day in (1, 2, 4, 5)])
    step = hc.Binner(**options)
    assert encoded(step, days) == applied(step, days.cast(pa.timestamp("ns"))) == [0, 0, 1, 1]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_value_that_fills_a_bin_has_it_alone(sign):
    values = sign * np.array([*range(10), *[50] * 30, *range(100, 160)])
    found = hc.Binner(bins=4).fit_transform(values)
    assert (found == found[10]).sum() == 30
    assert len(set(found)) == 4


@pytest.mark.parametrize("values", [[0, 5e-324], [-1.7e308, 1.7e308]])
def test_kmeans_over_extreme_ranges(values):
    assert encoded(hc.Binner(strategy="kmeans"), values) == [0, 1]


@pytest.mark.parametrize("edge", [2**53, 2**53 + 1, 2**53 + 3, -(2**100) - 1, 2**127 - 1])
def test_long_decimals_compare_exactly(edge):
    step, values = hc.Binner(edges=[edge]), [edge - 1, edge, None]
    assert encoded(step, pa.array(values, pa.decimal256(50, 2))) == [0, 1, None]
    assert step.fit_transform(pl.Series(values, dtype=pl.Int128)).to_list() == [0, 1, None]


@pytest.mark.parametrize(
    ("edges", "values"),
    [
        ([pd.Timestamp(500)], pa.array([499, 500], pa.timestamp("ns"))),
        ([pd.Timestamp(500, tz="Asia/Tokyo")], pa.array([499, 500], pa.timestamp("ns", "UTC"))),
        (np.array([500], "M8[ns]"), pa.array([499, 500], pa.timestamp("ns"))),
        (np.array(["1970-02"], "M8[M]"), pa.array([30, 31], pa.date32())),
        ([datetime.timedelta(1)], pa.array([86_399, 86_400], pa.duration("s"))),
        ([pd.Timedelta(-5)], pa.array([-6, -5], pa.duration("ns"))),
        (np.array([-5], "m8[ns]"), pa.array([-6, -5], pa.duration("ns"))),
        ([np.timedelta64(10**6, "D")], pa.array([0, 86_400 * 10**6], pa.duration("s"))),
        ([datetime.time(12)], pa.array([43_199, 43_200], pa.time32("s"))),
        ([Decimal("0.3")], [Decimal("0.29"), Decimal("0.3")]),
        ([Decimal(2**53 + 1)], [2**53, 2**53 + 1]),
        (pa.array([2]), [1, 2]),
        ([np.float32(0.7)], pa.array([0.6, 0.7], pa.float32())),
    ],
)
def test_edges_of_any_type_survive_a_file(tmp_path, edges, values):
    step = hc.Binner(edges=edges)
    assert encoded(step, values) == [0, 1]
    step.save(tmp_path / "fit")
    loaded = hc.load(tmp_path / "fit")
    assert applied(loaded, values) == encoded(loaded, values) == [0, 1]


@pytest.mark.parametrize("blank", [pa.nulls(1), pa.array([np.nan]), pa.nulls(1, pa.string())])
def test_a_column_without_values_takes_the_kind_of_the_edges(blank):
    step = hc.Binner(edges=[datetime.date(2020, 1, 1)])
    assert encoded(step, blank) == [None]
    assert applied(step, [datetime.date(2021, 1, 1)]) == [1]
    with pytest.raises(hc.HotcolError, match="the edges are dates or times"):
        encoded(step, [None, 1.0])


def test_too_few_labels_point_to_bins():
    with pytest.raises(hc.HotcolError, match="bins="):
        encoded(hc.Binner(labels=["a", "b"]), [1, 2])


def test_text_is_refused():
    with pytest.raises(hc.HotcolError, match="needs numbers, but column 'c' holds text"):
        encoded(hc.Binner(), ["1"])


@pytest.mark.parametrize(
    "options",
    [
        {"bins": 1},
        {"strategy": "median"},
        {"edges": [2, 1]},
        {"edges": []},
        {"edges": [0, np.inf]},
        {"edges": [10**400]},
        {"edges": [Decimal("NaN")]},
        {"edges": [np.timedelta64(1, "M")]},
        {"edges": [datetime.time(1, tzinfo=datetime.UTC)]},
        {"bins": 10, "edges": [1]},
        {"strategy": "kmeans", "edges": [1]},
        {"labels": ["a"]},
        {"dtype": "int8", "bins": 200},
    ],
)
def test_bad_options(options):
    with pytest.raises(hc.HotcolError, match=f"{next(iter(options))} must be"):
        encoded(hc.Binner(**options), [1, 2])
