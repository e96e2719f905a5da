"""Target means with weights, groups and times, and the weight of evidence."""

import datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hotcol as hc
from hotcol_engine.states import folds, history
from tests import reference
from tests.layouts import applied, assert_same, shops


def means(step, **columns):
    return step.fit_transform(pa.table(columns), "y")["c"].to_pylist()


def flipped(table, rows):
    labels = table["label"].to_numpy()
    return table.set_column(4, "label", [np.where(rows, 1 - labels, labels)])


def test_a_weight_counts_a_row_that_often():
    table = pa.table({"c": ["a", "a"], "y": [1, 0], "w": [3, 1]})
    assert applied(hc.TargetEncoder(weight="w", smooth=0).fit(table, "y"), ["a"]) == [0.75]


@pytest.mark.parametrize("target", ["label", "income"])
def test_weighted_folds_match_the_reference(small_batches, target):
    table = shops(300).append_column("w", [np.arange(300) % 4 / 2])
    result = hc.TargetEncoder("city", weight="w", smooth=3).fit_transform(table, target)
    rows, dealt = (
        list(zip(*table.select(["city", target, "w"]).to_pydict().values(), strict=True)),
        reference.folds_of(300),
    )
    others = [
        [r for r, f in zip(rows, dealt, strict=True) if f != n and r[1] is not None]
        for n in range(5)
    ]
    expected = [
        reference.weighted_mean(others[f], r[0], 3) for r, f in zip(rows, dealt, strict=True)
    ]
    assert result["city"].to_pylist() == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("target", ["label", "income"])
@pytest.mark.parametrize("weight", [1e-6, 1000])
def test_equal_weights_of_any_size_change_nothing(weight, target):
    table = shops().append_column("w", [[weight] * 3000])
    expected = hc.TargetEncoder("brand").fit_transform(table, target)
    assert_same(hc.TargetEncoder("brand", weight="w").fit_transform(table, target), expected)


@pytest.mark.parametrize("n_dealt", [10, 4096], ids=["hashed", "dealt"])
def test_a_group_never_sees_its_own_labels(small_batches, monkeypatch, tmp_path, n_dealt):
    monkeypatch.setattr(folds, "DEALT_GROUPS", n_dealt)
    plan, table = hc.Plan([hc.TargetEncoder("brand", group="city")], remainder="drop"), shops()
    own = np.array(table["city"].to_pylist()) == "city-1"
    pq.write_table(flipped(table, own), tmp_path / "in.parquet", row_group_size=700)
    before, after = (
        plan.fit_transform(t, "label")["brand"].to_numpy() for t in (table, tmp_path / "in.parquet")
    )
    assert (before[own] == after[own]).all()
    assert (before[~own] != after[~own]).mean() > 0.5


def test_two_groups_are_enough():
    step = hc.TargetEncoder(group="g", smooth=0)
    assert means(step, c=["a"] * 4, g=[1, 1, 2, 2], y=[0, 0, 1, 1]) == [1, 1, 0, 0]
    assert applied(step, ["a"]) == [0.5]  # without the group's column


def test_only_later_rows_move_when_a_label_does():
    step, table = hc.TargetEncoder(time="t", smooth=1), {"c": ["a"] * 4, "t": [1, 2, 2, 3]}
    assert means(step, **table, y=[1, 0, 0, 1]) == pytest.approx([None, 1, 1, 1 / 3])
    assert means(step, **table, y=[1, 1, 0, 1]) == pytest.approx([None, 1, 1, 2 / 3])


ROW = st.tuples(
    st.sampled_from(["a", "b", None]),
    st.none() | st.integers(0, 3),
    st.sampled_from([0, 1, 2.5]),
    st.none() | st.integers(-4, 4),
)


@given(
    rows=st.lists(ROW, max_size=25),
    delay=st.sampled_from([0, 1, 2.5]),
    in_order=st.booleans(),
    type_=st.sampled_from(["int8", "float32"]),
)
def test_times_match_the_reference(rows, delay, in_order, type_):
    rows = [("a", 1, 1, 0), *rows]
    rows = sorted(rows, key=lambda row: row[3] or 0) if in_order else rows
    c, y, w, t = zip(*rows, strict=True)
    step = hc.TargetEncoder("c", time="t", weight="w", delay=delay, smooth=2)

    def mean(key, time):
        known = [r[:3] for r in rows if None not in (r[1], r[3], time) and r[3] + delay < time]
        return reference.weighted_mean(known, key, 2)

    result = means(step, c=c, y=y, w=w, t=pa.array(t, type_))
    expected = np.array(list(map(mean, c, t, strict=True)), float)
    np.testing.assert_allclose(np.array(result, float), expected, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("in_order", [True, False])
@pytest.mark.parametrize("delay", ["36 hours", datetime.timedelta(days=40), np.timedelta64(0, "h")])
@pytest.mark.parametrize("target", ["label", "city"])
def test_times_from_files_equal_those_in_memory(small_batches, tmp_path, in_order, delay, target):
    days = np.random.default_rng(0).integers(0, 90, 5000).astype("M8[D]")
    table = shops(5000).append_column(
        "day", [pa.array(np.sort(days) if in_order else days, mask=np.arange(5000) % 97 == 0)]
    )
    pq.write_table(table, tmp_path / "in.parquet", row_group_size=700)
    plan = hc.Plan(
        [hc.TargetEncoder("brand", time="day", delay=delay), hc.Binner("brand*", suffix="_bin")]
    )
    expected = plan.fit_transform(table, target)
    assert_same(plan.fit_transform(tmp_path / "in.parquet", target), expected)
    assert 52 < expected[1].null_count < 3000
    plan.save(tmp_path / "fit")
    assert not hc.load(tmp_path / "fit").transform(shops(seed=1))[1].null_count


def test_rows_out_of_order_must_fit_in_memory(monkeypatch):
    monkeypatch.setattr(history, "memory_bytes", lambda: 100)
    step, table = hc.TargetEncoder(time="t"), {"c": ["a"] * 3, "y": [0, 1, 0]}
    assert means(step, **table, t=[1, 2, 3]) == [None, 0, 0.5]
    with pytest.raises(hc.HotcolError, match=r"not in the order of 't' .row 2.*Sort"):
        means(step, **table, t=[1, 3, 2])


@pytest.mark.parametrize(
    ("options", "column", "message"),
    [
        ({"weight": "r"}, [1, -1], "is -1 in row 1"),
        ({"weight": "r"}, [1, None], "is None in row 1"),
        ({"weight": "r"}, [0, 0], "weight 0"),
        ({"weight": "s"}, [1, 1], "weight 's' is no column"),
        ({"group": "y"}, [1, 1], "cannot also be"),
        ({"group": "r"}, [1, 1], "more groups"),
        ({"time": "r"}, ["a", "b"], "holds text"),
        ({"time": "r", "delay": "1d"}, [1, 2], "delay must be a number"),
        ({"time": "r", "delay": 1}, [datetime.date.min] * 2, "delay must be a timedelta"),
        ({"time": "r", "delay": "1 month"}, [1, 2], "delay must be"),
        ({"delay": 1}, [1, 2], "time must be"),
        ({"time": "r", "group": "r"}, [1, 2], "group must be"),
    ],
)
def test_bad_roles(options, column, message):
    with pytest.raises(hc.HotcolError, match=message):
        means(hc.TargetEncoder("c", **options), c=["a", "b"], y=[0, 1], r=column)


def log_odds(share):
    return np.log(share / (1 - share))


def test_evidence_is_the_log_odds_of_the_same_folds():
    table, dealt = shops(), reference.folds_of(3000)
    steps = [hc.TargetEncoder("brand", suffix="_mean", dtype="float64"), hc.WoEEncoder("brand")]
    result, y = hc.Plan(steps).fit_transform(table, "label"), table["label"].to_numpy()
    priors = np.array([y[dealt != fold].mean() for fold in range(5)])[dealt]
    expected = log_odds(result["brand_mean"].to_numpy()) - log_odds(priors)
    np.testing.assert_allclose(result["brand"], expected, atol=1e-6)


@pytest.mark.parametrize("options", [{}, {"smooth": 1e-9}, {"time": "t"}])
def test_evidence_is_finite_for_a_level_with_one_class(options):
    step = hc.WoEEncoder("c", **options)
    result = means(step, c=["a", "b"] * 50, y=["yes", "no"] * 50, t=range(100))
    assert np.isfinite(result[1:]).all()
    assert result[-2] > 1 > -1 > result[-1]
    assert applied(step, ["new"]) == pytest.approx([0], abs=1e-12)


def test_evidence_needs_two_classes():
    with pytest.raises(hc.HotcolError, match="two values"):
        hc.WoEEncoder("city").fit(shops(), "income")


def test_a_label_exactly_as_old_as_the_delay_is_not_known():
    step = hc.TargetEncoder(time="t", delay=0.1)
    assert means(step, c=["a"] * 4, t=[0.1, 0.2, 0.3, 0.4], y=[1, 2, 4, 8]) == [None, None, 1, 1.5]
