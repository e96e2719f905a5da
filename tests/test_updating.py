"""`partial_fit` and `merge`."""

import copy
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hotcol as hc
from tests.layouts import applied, assert_same, shops


def plan():
    steps = [
        hc.Cross(["city", "brand"], name="both", buckets=500),
        hc.FrequencyEncoder(["user", "both"], suffix="_n", normalize=False),
        hc.TargetEncoder(["user", "both"], weight="w"),
        hc.WoEEncoder("brand"),
        hc.Binner("user", edges=[0.5]),
        hc.Binner("income", strategy="uniform"),
        hc.Lookup("city", pa.table({"city": ["0"], "size": [1]})),
    ]
    return hc.Plan(steps, target="label")


def rows(seed):
    return shops(seed=seed).append_column("w", [np.arange(3000) % 3])


@pytest.mark.parametrize("how", ["partial_fit", "merge", "load"])
def test_it_equals_one_fit_on_all_the_rows(small_batches, tmp_path, how):
    parts, grown = [rows(seed) for seed in range(3)], plan()
    grown.partial_fit(parts[0])
    for number, part in enumerate(parts[1:]):
        if how == "load":
            grown.save(tmp_path / "fit", overwrite=True)
            grown = hc.load(tmp_path / "fit")
            pq.write_table(part, part := tmp_path / f"{number}.parquet")
        grown.merge(plan().fit(part)) if how == "merge" else grown.partial_fit(part)
    assert_same(grown.transform(rows(9)), plan().fit(pa.concat_tables(parts)).transform(rows(9)))
    with pytest.raises(hc.HotcolError) if how == "load" else pytest.warns(hc.HotcolWarning):
        grown.transform(part)


def test_merging_leaves_the_other_alone():
    first, second = plan().fit(rows(0)), plan().fit(rows(1))
    before = pickle.dumps(second)
    first.merge(second).partial_fit(rows(2))
    assert pickle.dumps(second) == before


TARGETS = {
    "numbers": st.integers(0, 3),
    "far from zero": st.integers(0, 9).map(lambda n: 1e8 + n),
    "any size": st.sampled_from([-1e6, 0.001, 5, 1e3]),
    "two classes": st.sampled_from(["no", "yes"]),
}


@pytest.mark.parametrize("kind", TARGETS)
@given(data=st.data())
def test_a_target_may_show_its_kind_late(kind, data):
    row = st.fixed_dictionaries({"c": st.sampled_from("abc"), "y": TARGETS[kind]})
    parts = data.draw(st.lists(st.lists(row, min_size=1, max_size=6), min_size=2, max_size=4))
    tables, grown = list(map(pa.Table.from_pylist, parts)), hc.TargetEncoder(smooth=1)
    for table in tables:
        grown.partial_fit(table, "y")
    whole = hc.TargetEncoder(smooth=1).fit(pa.Table.from_pylist(sum(parts, [])), "y")  # noqa: RUF017
    new = list("abcdefg") * 5
    assert applied(grown, new) == pytest.approx(applied(whole, new), rel=1e-12, abs=1e-7)


def test_smoothing_is_that_of_all_the_rows():
    table = shops(6000)
    table = table.set_column(
        3, "y", [table["brand"].fill_null(0).to_numpy() % 7 + np.arange(6000) % 5 + 1e6]
    )
    grown = (
        hc.TargetEncoder("brand")
        .fit(table[:2], "y")
        .partial_fit(table[2:900])
        .partial_fit(table[900:])
    )
    assert grown.smooth_["brand"] == pytest.approx(
        hc.TargetEncoder("brand").fit(table, "y").smooth_["brand"]
    )


def column(values):
    return pa.table({"c": list(values)})


def test_codes_never_move():
    step = hc.LabelEncoder(min_count=2).fit(column("mmzzr"))
    assert applied(step, list("mzr")) == [0, 1, 2]
    step.partial_fit(column("bbrq"))
    assert applied(step, list("mzqbr?")) == [0, 1, 2, 3, 4, 2]
    assert step.vocabulary()["count"].to_pylist() == [2, 2, 2, 2]
    capped = (
        hc.LabelEncoder(max_levels=2, reserve=True).fit(column("m")).partial_fit(column("aabbb"))
    )
    assert applied(capped, list("mab")) == [2, 1, 3]


def test_a_column_may_widen():
    step = hc.LabelEncoder().fit(pa.table({"c": pa.array([None], pa.null())}))
    for values in (pa.array([5], pa.int8()), [1000], [0.5]):
        step.partial_fit(pa.table({"c": values}))
    assert step.vocabulary()["level"].to_pylist() == [5, 1000, 0.5]
    with pytest.raises(hc.HotcolError, match="holds text"):
        step.partial_fit(column("a"))


def test_combinations_are_appended():
    first, second = shops(), shops(seed=1)
    step = hc.Cross(["city", "brand", "label"], name="c")
    before = step.fit_transform(first)["c"]
    step.partial_fit(second)
    assert step.transform(first)["c"].equals(before)
    codes = step.transform(second)["c"]
    assert step.vocabulary().take(codes).equals(second.select(["city", "brand", "label"]))


def test_indicators_take_more_rows_of_the_same_levels():
    for step in (hc.OneHotEncoder(min_count=2), hc.BinaryEncoder(min_count=2)):
        before = step.fit_transform(column("aabbc"))
        assert step.partial_fit(column("abd")).transform(column("aabbc")).equals(before)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (hc.Binner("income"), "sample"),
        (
            hc.Plan([hc.LabelEncoder("user"), hc.FrequencyEncoder("user")]),
            "output of an earlier LabelEncoder",
        ),
        (hc.OneHotEncoder("user"), "output columns"),
        (hc.BinaryEncoder("user"), "output columns"),
        (hc.TargetEncoder("brand"), "output columns"),
    ],
    ids=repr,
)
def test_what_would_not_be_exact_is_refused(estimator, message):
    before = estimator.fit(shops(20), "city").transform(shops(seed=2))
    with pytest.raises(hc.HotcolError, match=f"{message}.*Call fit"):
        estimator.partial_fit(shops(seed=1))
    assert estimator.transform(shops(seed=2)).equals(before)


def test_only_equal_fits_on_other_rows_merge(tmp_path):
    pq.write_table(shops(), path := tmp_path / "in.parquet")
    step = hc.FrequencyEncoder("c*").fit(path)
    others = {
        "normalize = True and False": hc.FrequencyEncoder("c*", normalize=False).fit(shops()),
        "same file": hc.FrequencyEncoder("c*").fit(path),
        "count twice": copy.deepcopy(step),
        "only one of the fits": hc.FrequencyEncoder("c*").fit(column("a")),
        "not fitted": hc.FrequencyEncoder("c*"),
    }
    for message, other in others.items():
        with pytest.raises(hc.HotcolError, match=message):
            step.merge(other)
    with pytest.raises(hc.HotcolError, match="counted already"):
        step.partial_fit(path)


def test_a_log_that_has_grown_is_not_counted_again(tmp_path):
    (log := tmp_path / "log.csv").write_text("c,n\na,1\nb,2\n")
    step = hc.FrequencyEncoder("c", normalize=False).fit(log)
    log.write_text("c,n\na,1\nb,2\na,3\n")
    with pytest.raises(hc.HotcolError, match="before it grew"):
        step.partial_fit(log)
    log.write_text("c,n\na,4\nb,5\na,6\n")
    assert applied(step.partial_fit(log).partial_fit(column("")), ["a"]) == [3]


def test_the_target_stays_the_same_column():
    with pytest.raises(hc.HotcolError, match="target is 'label', not 'income'"):
        hc.TargetEncoder("city").fit(shops(), "label").partial_fit(shops(seed=1), "income")


def test_equal_lookups_merge_though_they_hold_nan():
    first, second = (
        hc.Lookup("c", pa.table({"c": ["a"], "n": [np.nan]})).fit(column("a")) for _ in range(2)
    )
    assert first.merge(second) is first
