import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.preprocessing import TargetEncoder

import hotcol as hc
from tests import reference
from tests.layouts import LAYOUTS, applied, encoded

LEVELS = st.sampled_from(["a", "b", "c", "a much longer level", None])
TARGETS = {"binary": st.integers(0, 1), "numbers": st.integers(-50, 50).map(lambda n: n / 4)}


def sample(n_rows=200, n_levels=8):
    rng = np.random.default_rng(0)
    levels = rng.integers(0, n_levels, n_rows)
    return levels, levels % 3 + rng.normal(size=n_rows)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("smooth", ["auto", 0, 2.5])
@given(data=st.data(), folds=st.integers(2, 12), seed=st.integers(0, 2**64 - 1))
def test_means_match_the_reference(target, smooth, data, folds, seed):
    counted = data.draw(st.lists(st.tuples(LEVELS, TARGETS[target]), min_size=2, max_size=60))
    rest = data.draw(st.lists(st.tuples(LEVELS, st.none()), max_size=5))
    values, y = map(list, zip(*counted, *rest, strict=True))
    step = hc.TargetEncoder(folds=folds, smooth=smooth, seed=seed)
    expected = reference.out_of_fold(values, y, folds, smooth, seed)
    assert_allclose(encoded(step, pa.array(values, pa.string()), y), expected, 1e-5, 1e-6)
    new = [*values, "unseen"]
    assert_allclose(applied(step, new), reference.target_means(values, y, new, smooth), 1e-5, 1e-6)


def test_every_layout(layout):
    levels, y = sample(700)
    values = pa.array([f"level {n}" if n else None for n in levels])
    numbers, words = pa.array(y, mask=y > 3), pa.array(np.where(y > 1, "yes", "no").tolist())
    for target, stored in ((numbers, LAYOUTS["chunked"](numbers)), (words, layout(words))):
        expected = encoded(hc.TargetEncoder(), values, target)
        assert_allclose(encoded(hc.TargetEncoder(), layout(values), stored), expected)


@pytest.mark.parametrize("kind", ["continuous", "binary", "multiclass"])
def test_transform_matches_scikit_learn(kind):
    levels, y = sample(300_000, 70_000)
    y = {"continuous": y, "binary": y > 1, "multiclass": np.array(list("xyz"))[y.astype(int) % 3]}
    X, new = levels[:, None], np.arange(-5, 70_000)[:, None]
    expected = TargetEncoder(smooth=3, target_type=kind).fit(X, y[kind]).transform(new)
    found = hc.TargetEncoder(smooth=3, threads=3).fit(X, y[kind]).transform(new)
    assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("n_levels", [50, 70_000])
@pytest.mark.parametrize("binary", [False, True])
def test_large_folds_equal_fits_on_the_other_rows(n_levels, binary):
    levels, y = sample(300_000, n_levels)
    y, own = y > 1 if binary else y, reference.folds_of(len(y)) == 3
    found = hc.TargetEncoder(threads=3).fit_transform(levels, y)
    expected = hc.TargetEncoder().fit(levels[~own], y[~own]).transform(levels[own])
    assert_allclose(found[own], expected, atol=1e-6)


def smoothing_of(sizes, effects, weights=1.0):
    """The m for levels of these sizes and true means, with a variance of 1 within them."""
    levels = np.repeat(np.arange(len(sizes)), sizes)
    y = effects[levels] + np.random.default_rng(1).normal(size=len(levels))
    table = pa.table({"c": levels, "w": np.broadcast_to(weights, len(sizes))[levels]})
    return hc.TargetEncoder("c", weight="w").fit(table, y).smooth_["c"][0]


@pytest.mark.parametrize("m", [0.25, 4])
def test_auto_finds_the_ratio_of_the_variances(m):
    rng = np.random.default_rng(0)
    sizes, effects = rng.geometric(0.2, 20_000), rng.normal(0, m**-0.5, 20_000)
    assert smoothing_of(sizes, effects) == pytest.approx(m, rel=0.1)


def test_a_huge_level_does_not_flatten_the_small_ones():
    effects = np.r_[0, np.random.default_rng(0).normal(size=3000)]
    assert smoothing_of([100_000] + [3] * 3000, effects) == pytest.approx(1, rel=0.1)


@pytest.mark.parametrize("weight", [1, 1e-9, 1e-320])
def test_tiny_levels_do_not_flatten_the_large_ones(weight):
    effects, weights = np.r_[np.tile([-1, 1], 10), [0] * 3000], [1.0] * 20 + [weight] * 3000
    assert smoothing_of([1000] * 20 + [1] * 3000, effects, weights) < 1.3


@pytest.mark.parametrize("outlier", [7.0, 1e6, -1e12])
@pytest.mark.parametrize("row", [0, 1, 57])
def test_a_label_never_reaches_its_own_fold(row, outlier):
    levels, y = sample()
    before = hc.TargetEncoder().fit_transform(levels, y)
    y[row] = outlier
    after, folds = hc.TargetEncoder().fit_transform(levels, y), reference.folds_of(len(y))
    own = folds == folds[row]
    assert_allclose(after[own], before[own], rtol=1e-9)
    assert not np.allclose(after[~own], before[~own])


@pytest.mark.parametrize("n_folds", [2, 5, 9, 255])
def test_distinct_ids_get_their_folds_prior(n_folds):
    y, folds = sample(1000)[1], reference.folds_of(1000, n_folds)
    assert np.ptp(np.bincount(folds)) <= 1
    found = hc.TargetEncoder(folds=n_folds).fit_transform(np.arange(1000), y)
    assert_allclose(found, [y[folds != fold].mean() for fold in folds])


def test_whole_number_prices_are_not_classes():
    table, prices = pa.table({"c": list("aabb")}), [100, 250, 300, 475]
    assert hc.TargetEncoder().fit_transform(table, prices).schema.types == [pa.float64()]
    classes = hc.TargetEncoder(multiclass=True).fit_transform(table, prices)
    assert classes.column_names == ["c_100", "c_250", "c_300", "c_475"]


@pytest.mark.parametrize(("shift", "scale"), [(1e8, 1), (0, 1e300), (0, 1e-300)])
def test_sums_neither_cancel_nor_overflow(shift, scale):
    levels, y = sample()
    moved = hc.TargetEncoder().fit_transform(levels, y * scale + shift)
    assert_allclose((moved - shift) / scale, hc.TargetEncoder().fit_transform(levels, y), atol=1e-7)


@pytest.mark.parametrize(
    "y",
    [
        [False, True, True, True],
        ["no", "yes", "yes", "yes"],
        pd.Series(pd.Categorical([3, 9, 9, 9], categories=[9, 5, 3])),
        np.array([[0.0], [1.0], [1.0], [1.0]]),
    ],
)
def test_two_classes_give_the_share_of_the_later(y):
    step = hc.TargetEncoder(smooth=0).fit(pa.table({"c": list("aabb")}), y)
    result = step.transform(pa.table({"c": list("abz")}))["c"]
    assert (result.to_pylist(), result.type) == ([0.5, 1, 0.75], pa.float32())


def test_classes_get_a_column_each_with_unique_names():
    table = pa.table({"p": list("aab"), "p_q": list("ccc"), "y": ["q_r", "r", "q"]})
    step = hc.TargetEncoder()
    result = step.fit_transform(table, "y")
    assert step.classes_ == ["q", "q_r", "r"]
    assert len(set(result.column_names)) == 7
    assert_allclose(sum(column.to_numpy() for column in result.columns[:3]), 1, rtol=1e-6)


def test_a_target_that_turns_out_numeric_late(small_batches, tmp_path):
    levels, y = sample(5000)
    y[:4000] = y[:4000] > 1
    table = pa.table({"c": levels, "y": y})
    found = hc.TargetEncoder().fit_transform(table.to_reader(700), "y")["c"]
    assert_allclose(found, reference.out_of_fold(levels, y))


def test_pandas_indexes_must_agree():
    X = pd.DataFrame({"c": list("aabb")}, index=[3, 1, 2, 0])
    y = pd.Series([0, 0, 1, 1], index=X.index)
    assert hc.TargetEncoder(smooth=0, folds=4).fit_transform(X, y)["c"].tolist() == [0, 0, 1, 1]
    with pytest.raises(hc.HotcolError, match=r"\[3, 1, 2, 0\] and y has \[0, 1, 2, 3\]"):
        hc.TargetEncoder().fit(X, y.sort_index())


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1.0, np.inf], "'price' holds an infinite value"),
        ([1.0, 2.0, 3.0, 4.0, -np.inf], "'price' holds an infinite value"),
        ([f"class {n}" for n in range(3000)], "'price' has more than 1,000 classes"),
        ([np.nan, None], "'price' has no values"),
        ([1.0, None], "'price' has values in only one fold"),
        (pa.array([1, 2], pa.date32()), "'price' holds date32"),
    ],
)
def test_bad_targets(y, message):
    with pytest.raises(hc.HotcolError, match=message):
        hc.TargetEncoder().fit_transform(pa.table({"c": ["a"] * len(y), "price": y}), "price")


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "needs a target"),
        ("Y", "Did you mean 'y'"),
        ([1], "y has 1 values, but X has 2 rows"),
        ([1, 0, 1], "y has 3 values, but X has 2 rows"),
        (np.eye(2), "not 2 columns"),
    ],
)
def test_y_must_fit_the_table(y, message):
    with pytest.raises(hc.HotcolError, match=message):
        hc.TargetEncoder("c").fit(pa.table({"c": ["a", "b"], "y": [0, 1]}), y)


@pytest.mark.parametrize("options", [{"folds": 1}, {"smooth": -1}, {"smooth": "x"}, {"dtype": int}])
def test_bad_options(options):
    with pytest.raises(hc.HotcolError, match=f"{next(iter(options))} must be"):
        encoded(hc.TargetEncoder(**options), ["a", "b"], [0, 1])


def test_huge_first_targets_leave_the_small_ones_their_digits():
    y = np.r_[np.full(3000, 1e12), np.tile([0.1, 0.2, 0.3, 0.4], 25_000)]
    step = hc.TargetEncoder(smooth=0).fit(pa.table({"c": ["big"] * 3000 + ["s"] * 100_000}), y)
    assert applied(step, ["s"]) == pytest.approx([0.25], rel=1e-9)
