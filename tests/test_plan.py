import pickle

import numpy as np
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import hotcol as hc
from tests.layouts import assert_same, shop_plan, shops

MIXED = pa.table(
    {
        "text": ["a", "b", "a", "b"],
        "flag": [True, False, True, True],
        "id": [1, 2, 3, 3],
        "size": [1.5, 2.5, 3.5, 4.5],
        "tags": [[1], [], None, [2]],
        "y": [0, 1, 1, 0],
    }
)


def changed(plan, table=MIXED):
    result = plan.fit_transform(table, "y")
    return [name for name in table.column_names if not result[name].equals(table[name])]


def test_a_plan_equals_its_steps_one_after_another():
    table = expected = shops()
    for step in shop_plan().steps:
        expected = step.fit_transform(expected, "label")
    assert expected.column_names == ["city", "city_share", "brand", "user", "income", "label"]
    assert_same(shop_plan().fit_transform(table), expected)


def test_later_steps_are_fitted_on_out_of_fold_values():
    table = shops()
    plan = hc.Plan([hc.TargetEncoder("brand"), hc.Binner("brand")]).fit(table, "label")
    means = hc.TargetEncoder("brand").fit_transform(table, "label")
    assert plan.steps_[1].edges_ == hc.Binner("brand").fit(means).edges_


@pytest.mark.parametrize("first", [hc.Binner("income"), hc.HashEncoder("income", buckets=9)])
def test_codes_can_be_encoded_again(small_batches, first):
    table, second = shops(), hc.TargetEncoder("income")
    expected = second.fit_transform(first.fit_transform(table), "label")
    assert_same(hc.Plan([first, second]).fit_transform(table.to_reader(500), "label"), expected)


def test_none_in_a_plan_picks_by_type():
    assert changed(hc.Plan([hc.HashEncoder()])) == ["text", "flag"]
    assert changed(hc.Plan([hc.Binner()])) == ["id", "size"]
    assert changed(hc.Plan([hc.HashEncoder()], categorical=["id"])) == ["text", "flag", "id"]
    assert changed(hc.Plan([hc.Binner()], categorical="i*")) == ["size"]
    codes_stay = hc.Plan([hc.HashEncoder(), hc.Binner()]).fit(MIXED, "y")
    assert list(codes_stay.steps_[1].edges_) == ["id", "size"]


def test_none_alone_is_every_column_but_the_target():
    table = MIXED.drop_columns("tags")
    assert changed(hc.HashEncoder(), table) == ["text", "flag", "id", "size"]


def test_a_name_is_literal_before_it_is_a_glob():
    table = pa.table({"a*": ["x"], "ab": ["x"], "a[0]": ["x"], "y": [1]})
    assert changed(hc.HashEncoder(["a*", "a[0]"]), table) == ["a*", "a[0]"]
    assert changed(hc.HashEncoder("*"), table) == ["a*", "ab", "a[0]"]


def test_a_glob_skips_statistics():
    steps = [hc.FrequencyEncoder("text", suffix="_share"), hc.HashEncoder("text*")]
    assert hc.Plan(steps).fit_transform(MIXED)["text_share"].to_pylist() == [0.5] * 4


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([hc.HashEncoder("txet")], "no column matches 'txet'. Did you mean 'text'"),
        ([hc.HashEncoder([])], "selects no column"),
        ([hc.HashEncoder(), hc.HashEncoder()], "no text, categorical or boolean column left"),
        ([hc.FrequencyEncoder("text"), hc.HashEncoder("text")], "suffix="),
        ([hc.TargetEncoder("y")], "comes from the target"),
        ([hc.Binner("y", suffix="2"), hc.TargetEncoder("y2")], "comes from the target"),
        ([hc.HashEncoder("id", suffix="2")] * 2, "'id2' would replace a column"),
        ([LogisticRegression()], "steps must be"),
    ],
)
def test_bad_plans(steps, message):
    with pytest.raises(hc.HotcolError, match=message):
        hc.Plan(steps).fit(MIXED, "y")


def test_drop_keeps_the_outputs_and_the_target():
    plan = hc.Plan([hc.HashEncoder("text", suffix="_h")], remainder="drop")
    assert plan.fit_transform(MIXED, "y").column_names == ["text_h", "y"]
    assert plan.transform(MIXED.drop_columns(["y", "id"])).column_names == ["text_h"]


def test_columns_are_found_by_name():
    plan, new = shop_plan().fit(shops()), shops(50, seed=1)
    expected = plan.transform(new)
    assert plan.transform(new.select(new.column_names[::-1])).equals(expected)
    assert plan.transform(new.drop_columns("label")).equals(expected.drop_columns("label"))
    assert plan.transform(new.append_column("more", new["city"])).column_names[-1] == "more"
    with pytest.raises(hc.HotcolError, match="'city' was fitted, but is absent"):
        plan.transform(new.drop_columns("city"))
    with pytest.raises(hc.HotcolError, match="2 columns are named 'city'"):
        plan.transform(new.append_column("city", new["city"]))


def test_no_rows():
    plan, none = shop_plan(), shops()[:0]
    with pytest.raises(hc.HotcolError, match="no rows to fit on"):
        plan.fit(none)
    assert plan.fit_transform(shops()).schema == plan.transform(none).schema


def test_a_failed_fit_leaves_the_last_one():
    step = hc.FrequencyEncoder("text")
    with pytest.raises(hc.NotFittedError):
        step.transform(MIXED)
    expected = step.fit_transform(MIXED)
    with pytest.raises(hc.HotcolError):
        step.fit(shops())
    assert step.transform(MIXED).equals(expected)


def test_a_plan_file(tmp_path):
    (path := tmp_path / "plan.toml").write_text(
        '\ufefftarget = "y"\r\nremainder = "drop"\r\n[read]\r\nmissing = ["?"]\r\n'
        '[[step]]\r\nuse = "Binner"\r\ncolumns = "size"\r\nedges = [2, 3.5]\r\n'
    )
    expected = hc.Plan(
        [hc.Binner("size", edges=[2, 3.5])], remainder="drop", target="y", read={"missing": ["?"]}
    )
    assert repr(hc.Plan.from_toml(path)) == repr(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", r"needs a \[\[step\]\]"),
        ("[[step]", "line 1|end of document"),
        ("[[step]]\nbins = 2", "needs use ="),
        ('[[step]]\nuse = "binner"', "Did you mean 'Binner'"),
        ('[[step]]\nuse = "Binner"\nbin = 2', "Did you mean 'bins'"),
        ('[[step]]\nuse = "Binner"\nbins = "2"', "bins must be a whole number"),
        ('taget = "y"\n[[step]]\nuse = "Binner"', "Did you mean 'target'"),
        ('[read]\nsep = ";"\n[[step]]\nuse = "Binner"', "no read option 'sep'"),
    ],
)
def test_bad_plan_files(tmp_path, text, message):
    (tmp_path / "plan.toml").write_text(text)
    with pytest.raises(hc.HotcolError, match=rf"plan\.toml: .*({message})"):
        hc.Plan.from_toml(tmp_path / "plan.toml")


def test_clone_and_pickle():
    plan, new = shop_plan().fit(shops()), shops(50, seed=1)
    assert repr(clone(plan)) == repr(plan)
    assert pickle.loads(pickle.dumps(plan)).transform(new).equals(plan.transform(new))


def test_in_a_scikit_learn_pipeline():
    X = np.random.default_rng(0).integers(0, 20, (400, 1))
    y = X[:, 0] % 2
    model = make_pipeline(hc.TargetEncoder(), LogisticRegression()).fit(X[:300], y[:300])
    assert model.score(X[300:], y[300:]) == 1


def test_a_stored_index_is_no_feature(tmp_path):
    shops(3).to_pandas().set_axis([9, 4, 7]).to_parquet(path := tmp_path / "indexed.parquet")
    assert hc.HashEncoder().fit_transform(path)["__index_level_0__"].to_pylist() == [9, 4, 7]
