import datetime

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
from hotcol_engine import sparse
from tests.layouts import applied, assert_same, shops


def matrix(step):
    return step.set_output(transform="sparse")


@pytest.mark.parametrize("drop", [None, "first"])
def test_one_hot_matches_scikit_learn(drop):
    frame = shops().select(["city", "brand"]).drop_null().to_pandas()
    peer = preprocessing.OneHotEncoder(drop=drop)
    expected, dense = peer.fit_transform(frame), hc.OneHotEncoder(drop=drop).fit_transform(frame)
    assert list(dense) == list(peer.get_feature_names_out())
    assert set(dense.dtypes) == {np.dtype("uint8")}
    assert (dense.to_numpy() == expected.toarray()).all()
    step = matrix(hc.OneHotEncoder(drop=drop))
    assert (step.fit_transform(frame) != expected).nnz == 0
    assert list(step.get_feature_names_out()) == list(dense)


def test_every_layout(layout):
    values = pa.array(["b", None, "a long level of text", "b"] * 3)
    result = hc.OneHotEncoder().fit_transform(pa.table({"c": layout(values)}))[:4].to_pydict()
    assert result == {
        "c_a long level of text": [0, 0, 1, 0],
        "c_b": [1, 0, 0, 1],
        "c_missing": [0, 1, 0, 0],
    }


def test_every_library_gives_the_same(library):
    def encode(table):
        return hc.Plan([hc.OneHotEncoder("brand"), hc.BinaryEncoder("city")]).fit_transform(table)

    table = shops(500).select(["brand", "city"])
    assert_same(encode(library(table)), encode(table))


def test_names_are_unique():
    table = pa.table({"p": ["q_r", "None", "missing", None], "p_q": ["r"] * 4, "p_None": [1] * 4})
    names = hc.OneHotEncoder(["p", "p_q"]).fit_transform(table).column_names
    assert names == ["p_None_2", "p_missing", "p_q_r", "p_missing_2", "p_q_r_2", "p_None"]


def test_names_do_not_depend_on_the_storage():
    day = datetime.datetime(2024, 1, 30)
    for values in (pa.array([day.date()]), pa.array([day]), pa.array([day], pa.timestamp("s"))):
        assert hc.OneHotEncoder().fit_transform(pa.table({"c": values})).column_names == [
            "c_2024-01-30"
        ]
    assert hc.OneHotEncoder().fit_transform(pa.table({"c": [7.0, 0.5]})).column_names == [
        "c_0.5",
        "c_7",
    ]


def test_unseen_values_are_zeros_or_join_the_pool():
    train, new = pa.table({"c": list("aab")}), pa.table({"c": ["z", None]})
    assert hc.OneHotEncoder().fit(train).transform(new).to_pydict() == {
        "c_a": [0, 0],
        "c_b": [0, 0],
    }
    pooled = hc.OneHotEncoder(min_count=2).fit(train).transform(new)
    assert pooled.to_pydict() == {"c_a": [0, 0], "c_rare": [1, 1]}
    spread = (
        hc.OneHotEncoder(unknown_buckets=3)
        .fit(train)
        .transform(shops().select([2]).rename_columns(["c"]))
    )
    assert [name for name in spread.column_names if any(spread[name].to_pylist())] == [
        "c_rare_0",
        "c_rare_1",
        "c_rare_2",
    ]
    with pytest.raises(hc.HotcolError, match="'z' in row 0"):
        hc.OneHotEncoder(unknown="error").fit(train).transform(new)


LISTS = st.lists(
    st.none() | st.lists(st.sampled_from([*"abcd", None]), max_size=90), min_size=1, max_size=8
)
LIST_FORMS = [
    lambda rows: pa.array([["x"], *rows], pa.list_(pa.string()))[1:],
    lambda rows: pa.array(rows, pa.large_list_view(pa.string())),
    lambda rows: pl.Series("c", rows, pl.List(pl.String)),
    lambda rows: pl.Series("c", rows, pl.List(pl.Categorical)),
]


@pytest.mark.parametrize("form", LIST_FORMS)
@given(rows=LISTS)
def test_lists_become_multi_hot(form, rows):
    sets = [{None} if row is None else set(row) for row in rows]
    levels = sorted(set().union(*sets), key=lambda level: level or "z")
    if levels:
        step = matrix(hc.OneHotEncoder())
        result = step.fit_transform(form(rows))
        assert result.toarray().tolist() == [[level in own for level in levels] for own in sets]
        dense = step.set_output(transform="arrow").transform(form(rows))
        assert (np.column_stack(dense.columns) == result.toarray()).all()
        assert list(map(set, step.inverse_transform(dense)[0].to_pylist())) == sets


def test_many_levels_cost_little_and_are_refused_dense(tmp_path):
    table, step = pa.table({"c": np.arange(100_000) * 7}), hc.OneHotEncoder()
    for call in (step.fit_transform, lambda t: step.fit_transform(t, to=tmp_path / "out")):
        with pytest.raises(hc.HotcolError, match=r'100,000 dense.*"sparse".*max_levels'):
            call(table)
    assert not (tmp_path / "out").exists()
    matrix(step).fit(table).save(tmp_path / "fit")
    assert (tmp_path / "fit").stat().st_size < 30 * 100_000
    step = hc.load(tmp_path / "fit")
    result = step.transform(table)
    assert (result.indices == np.arange(100_000)).all()
    assert step.get_feature_names_out()[-1] == "c_699993"
    assert (step.inverse_transform(result)[:, 0] == table["c"]).all()


def test_a_dense_result_larger_than_memory_is_refused(monkeypatch):
    monkeypatch.setattr(sparse, "memory_bytes", lambda: 10**5)
    with pytest.raises(hc.HotcolError, match="more than there is"):
        hc.OneHotEncoder("brand").fit_transform(shops())


def test_files_give_the_same_in_every_form(small_batches, tmp_path):
    table = shops(5000).select(["brand", "income", "label"])
    pq.write_table(table, path := tmp_path / "in.parquet")
    dense = hc.OneHotEncoder("brand").fit_transform(table)
    hc.OneHotEncoder("brand").fit_transform(path, to=tmp_path / "out")
    assert_same(pq.read_table(tmp_path / "out"), dense)
    features = np.column_stack(dense.drop_columns("label").columns)
    result = matrix(hc.OneHotEncoder("brand")).fit_transform(path, "label")
    np.testing.assert_array_equal(result.toarray(), features)
    step = hc.OneHotEncoder("brand", lists=True)
    step.fit_transform(path, to=tmp_path / "lists.parquet")
    lists = pq.read_table(tmp_path / "lists.parquet")["brand_indices"].to_pylist()
    assert lists == [[index] for index in features[:, :-1].argmax(axis=1)]
    assert step.inverse_transform(tmp_path / "lists.parquet").equals(table)


def test_text_cannot_go_in_a_sparse_matrix():
    with pytest.raises(hc.HotcolError, match=r"'city' holds text.*remainder"):
        matrix(hc.OneHotEncoder("brand")).fit_transform(shops())


@pytest.mark.parametrize("container", ["default", "numpy", "sparse"])
@pytest.mark.parametrize(
    "step", [hc.OneHotEncoder(), hc.OneHotEncoder(drop="first"), hc.BinaryEncoder()], ids=repr
)
def test_the_way_back(step, container):
    table = shops(400).select(["city", "user"])
    back = step.set_output(transform=container).inverse_transform(step.fit_transform(table))
    assert (
        np.column_stack(table.columns)
        == (back if container != "default" else np.column_stack(back.columns))
    ).all()


def test_two_ones_cannot_be_inverted():
    step = hc.OneHotEncoder().fit(pd.DataFrame({"c": ["a", "b"]}))
    assert step.inverse_transform(np.array([[0, 0], [0, 1]])).tolist() == [[None], ["b"]]
    for wrong, message in (
        ([[1, 1]], "More than one"),
        ([[0.5, 0]], "zeros and ones"),
        ([[1]], "has 2"),
    ):
        with pytest.raises(hc.HotcolError, match=message):
            step.inverse_transform(np.array(wrong))


@pytest.mark.parametrize("options", [{}, {"min_count": 12}, {"unknown_buckets": 5}])
def test_binary_digits_are_those_of_reserved_codes(options):
    train, new = (shops(seed=seed).select(["user"]).rename_columns(["c"]) for seed in (0, 1))
    codes = applied(hc.LabelEncoder(reserve=True, **options).fit(train), new["c"])
    digits = np.column_stack(hc.BinaryEncoder(**options).fit(train).transform(new).columns)
    assert (digits @ 2 ** np.arange(digits.shape[1])[::-1]).tolist() == codes
    assert digits[:, 0].any() or options


def test_later_steps_see_the_indicators():
    table = pa.table({"c": list("abab"), "n": [1.0, 2, 3, 4], "cost": [1, 1, 2, 2]})
    steps = [hc.OneHotEncoder("c"), hc.Binner(bins=2), hc.FrequencyEncoder("c_?", normalize=False)]
    result = hc.Plan(steps).fit_transform(table).to_pydict()
    assert result == {"c_a": [2] * 4, "c_b": [2] * 4, "n": [0, 0, 1, 1], "cost": [0, 0, 1, 1]}


def test_a_plan_leads_back_through_its_steps():
    table = shops(300).select(["city", "brand", "income"])
    steps = [
        hc.FrequencyEncoder("city", suffix="_n"),
        hc.LabelEncoder("city"),
        hc.BinaryEncoder("c?ty"),
    ]
    plan = hc.Plan(steps)
    assert plan.inverse_transform(plan.fit_transform(table)).equals(table)
    plan = hc.Plan([*steps, hc.Binner("income")])
    with pytest.raises(hc.HotcolError, match="'income' cannot be restored: its Binner"):
        plan.inverse_transform(plan.fit_transform(table))
