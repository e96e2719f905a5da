import io
from itertools import combinations

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr

import hotcol as hc
from tests.layouts import assert_same, shops


def related(n_rows=3000, n_columns=12):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(n_rows, n_columns)).cumsum(axis=1) * rng.choice([-1, 1], n_columns)
    return pa.table(list(values.T.copy()), [f"c{n}" for n in range(n_columns)])


@given(st.integers(0, 99), st.integers(1, 40), st.sampled_from([0, 0.2]))
def test_spearman_matches_pandas(seed, n_levels, gaps):
    rng = np.random.default_rng(seed)
    values = rng.integers(0, n_levels, (60, 4)) - n_levels // 2 * 1.0
    values[:, 1:][rng.random((60, 3)) < gaps], values[:, 3] = np.nan, values[:, 3] * -0.5
    found = hc.correlation_clusters(frame := pd.DataFrame(values))
    np.testing.assert_allclose(found.correlation, frame.corr("spearman"), atol=1e-12)


def test_layouts_and_long_columns(layout):
    table = related(9000, 3)
    found = hc.correlation_clusters(
        pa.table([layout(column.chunk(0)) for column in table.columns], table.column_names),
        columns="*",
    )
    np.testing.assert_allclose(found.correlation, spearmanr(np.asarray(table)).statistic)


def test_wide_integers_infinities_and_text():
    table = {"id": [2**60 + n for n in (0, 2, 1)], "x": [-np.inf, np.inf, 0], "word": list("abc")}
    assert hc.correlation_clusters(pa.table(table), 1).groups == [["id", "x"]]
    with pytest.raises(hc.HotcolError, match="needs numbers"):
        hc.correlation_clusters(pa.table(table), columns=["x", "word"])


@pytest.mark.parametrize("threshold", [0, 0.7, 0.9, 1])
def test_every_pair_in_a_cluster_reaches_the_threshold(threshold):
    found = hc.correlation_clusters(related(), threshold)
    assert sorted(name for group in found.groups for name in group) == sorted(found.names)
    strengths = np.abs(found.correlation)
    assert all(strengths[np.ix_(own, own)].min() >= threshold for own in found.places)
    assert all(strengths[np.ix_(*two)].min() < threshold for two in combinations(found.places, 2))


def test_what_is_dropped():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 500))
    rows = np.arange(500)
    frame = pd.DataFrame(
        {
            "gaps": np.where(rows < 9, np.nan, x),
            "x": x,
            "minus": -x,
            "weak": 0.3 * x + noise,
            "constant": 1,
            "blank": np.nan,
            "three": np.where(rows < 3, x, np.nan),
            "word": "a",
        }
    )
    result = hc.DropCorrelated().fit_transform(frame)
    pd.testing.assert_frame_equal(result, frame.drop(columns=["gaps", "minus"]))


def test_the_sample_is_the_same_however_it_is_cut(small_batches, tmp_path):
    pq.write_table(table := related(9000), path := tmp_path / "in.parquet", row_group_size=700)
    fits = [hc.DropCorrelated(sample_size=900).fit(X).clusters_ for X in (table, path)]
    np.testing.assert_array_equal(fits[0].correlation, fits[1].correlation)
    assert set(fits[0].n_present) == {900}


def test_later_steps_see_what_is_left(tmp_path):
    table = shops().append_column("twice", pa.array(shops()["income"].to_pandas() * 2))
    steps = [hc.OneHotEncoder("city"), hc.DropCorrelated(), hc.DropColumns("city_c*"), hc.Scaler()]
    plan = hc.Plan(steps, target="label")
    result = plan.fit_transform(table)
    assert not [name for name in result.column_names if name.startswith(("city_c", "twice"))]
    assert result["income"].type == pa.float32()
    plan.save(tmp_path / "fit")
    loaded = hc.load(tmp_path / "fit")
    assert_same(loaded.transform(table.drop("twice")), result)
    assert ["income", "twice"] in loaded.steps_[1].clusters_.groups


def test_a_selection_keeps_its_order_and_the_target():
    plan = hc.Plan([hc.LabelEncoder("city"), hc.SelectColumns(["user", "c*"])], remainder="drop")
    assert plan.fit_transform(shops(), "label").column_names == ["user", "city", "label"]
    new = shops().select(["city", "user"]).append_column("new", shops()["brand"])
    assert plan.transform(new).column_names == ["user", "city"]
    with pytest.raises(hc.HotcolError, match="'user' was fitted, but is absent"):
        plan.transform(new.drop("user"))


def test_chosen_columns_are_not_converted():
    frame = pd.DataFrame({"mixed": [1, "a"], "lists": [[1], []], "n": pd.array([1, None])})
    pd.testing.assert_frame_equal(hc.DropColumns("lists").fit_transform(frame), frame.iloc[:, ::2])
    pd.testing.assert_frame_equal(hc.DropColumns([]).fit_transform(frame), frame)
    assert hc.SelectColumns("x1").fit_transform(np.eye(2)).tolist() == [[0], [1]]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (hc.DropColumns(), "columns must be"),
        (hc.DropColumns("citty"), "Did you mean 'city'"),
        (hc.DropColumns("*"), "no column"),
        (hc.SelectColumns("city", suffix="_x"), "suffix must be None"),
        (hc.DropCorrelated(threshold=2), "from 0 to 1"),
    ],
)
def test_bad_options(step, message):
    with pytest.raises(hc.HotcolError, match=message):
        step.fit_transform(shops())


@pytest.mark.parametrize("n_columns", [1, 12])
def test_the_plot_keeps_clusters_together(n_columns):
    found = hc.correlation_clusters(related(n_columns=n_columns))
    (figure := found.plot()).savefig(io.BytesIO())
    shown = [label.get_text() for label in figure.axes[1].get_yticklabels()]
    assert all(np.ptp([shown.index(name) for name in own]) < len(own) for own in found.groups)
