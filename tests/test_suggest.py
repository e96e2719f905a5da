"""Plans that are chosen from the data, and plans as TOML."""

import datetime
import tomllib
import warnings

import lightgbm
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hotcol as hc
from tests.layouts import every_extraction, every_step, name_of, shops


def mixed(n_rows=3000):
    rng = np.random.default_rng(0)
    seconds = rng.integers(10**9, 16 * 10**8, n_rows)
    return pa.table(
        {
            "row": np.arange(n_rows),
            "key": [f"k{n}" for n in range(n_rows)],
            "same": ["a"] * n_rows,
            "nothing": pa.nulls(n_rows),
            "size": rng.choice(["$1,000: [low]", "<5", "a b", "a_b"], n_rows),
            "flag": pa.array(rng.random(n_rows) < 0.5, mask=rng.random(n_rows) < 0.1),
            "city": [f"c{n}" for n in rng.integers(0, 50, n_rows)],
            "shop_id": rng.integers(0, 100, n_rows),
            "price": rng.lognormal(size=n_rows),
            "at": pa.array(seconds, pa.timestamp("s", "Europe/Oslo")),
            "day": pa.array((seconds // 86_400).astype("i4"), pa.date32()),
            "wait": pa.array(seconds % 999, pa.duration("s")),
            "y": rng.integers(0, 2, n_rows),
        }
    )


def chosen(plan):
    return [(type(step).__name__, *step.columns) for step in plan.steps]


def test_each_kind_of_column_gets_its_step(tmp_path):
    plan = hc.suggest(table := mixed(), "y")
    assert chosen(plan) == [
        ("OneHotEncoder", "size", "flag"),
        ("TargetEncoder", "city"),
        ("Binner", "at", "day"),
        ("CyclicEncoder", "at"),
        ("CyclicEncoder", "day"),
        ("Binner", "wait"),
        ("AsCategorical", "key", "same", "nothing"),
    ]
    assert [names for _, names in plan.notes] == [
        ["shop_id", "price"], ["row", "key"], ["same", "nothing"], ["shop_id"]
    ]  # fmt: skip
    plan.fit_transform(table, to=tmp_path / "out.parquet")
    out = pq.read_table(tmp_path / "out.parquet")
    for name in ("row", "key", "same", "nothing", "shop_id", "price", "y"):
        assert out[name].to_pylist() == table[name].to_pylist()
    frame = pd.read_parquet(tmp_path / "out.parquet")
    model = lightgbm.LGBMClassifier(n_estimators=2, verbose=-1).fit(
        frame.drop(columns="y"), frame["y"]
    )
    assert model.feature_name_ == frame.columns.drop("y").tolist()


def test_every_source_gives_the_same_plan(small_batches, tmp_path, library):
    pq.write_table(table := mixed().drop("flag"), tmp_path / "in.parquet", row_group_size=500)
    plans = [hc.suggest(given, "y") for given in (table, library(table), tmp_path / "in.parquet")]
    assert len({plan.to_toml() for plan in plans}) == 1


def test_without_a_target_or_with_many_classes_levels_are_counted():
    assert ("FrequencyEncoder", "city") in chosen(hc.suggest(mixed()))
    assert ("FrequencyEncoder", "city") in chosen(hc.suggest(mixed(), np.arange(3000).astype(str)))


def test_declared_ids_are_encoded():
    assert ("TargetEncoder", "city", "shop_id") in chosen(
        hc.suggest(mixed(), "y", categorical="shop*")
    )
    with pytest.raises(hc.HotcolError, match="Did you mean 'shop_id'"):
        hc.suggest(mixed(), "y", categorical="shopid")
    with pytest.raises(hc.HotcolError, match="Did you mean 'price'"):
        hc.suggest(mixed(), "prise")


def test_what_a_sample_would_miss(monkeypatch):
    """A rare level, and ids that repeat too seldom to do so often in a sample."""
    monkeypatch.setattr(hc.suggesting, "_SAMPLE_ROWS", 3000)
    rows = np.arange(100_000)
    table = pa.table(
        {"rare": ["a"] * 99_999 + ["b"], "pairs": (rows // 2).astype(str), "id": rows.astype(str)}
    )
    assert chosen(hc.suggest(table)) == [
        ("OneHotEncoder", "rare"), ("FrequencyEncoder", "pairs"), ("AsCategorical", "id")
    ]  # fmt: skip


@pytest.mark.parametrize("kind", ["quantity", "classes"])
def test_a_column_that_gives_the_target_away_is_pointed_out(kind):
    amount = np.random.default_rng(1).lognormal(size=3000, sigma=3)
    y = amount if kind == "quantity" else np.array(["a", "b", "c"])[np.digitize(amount, [0.3, 3])]
    with pytest.warns(hc.HotcolWarning, match="'tax' seems to give the target away") as found:
        plan = hc.suggest(mixed().append_column("tax", [amount / 5]), y)
    assert (len(found), "Gives the target away" in plan.to_toml()) == (1, True)


def test_a_table_of_numbers_needs_no_step(tmp_path):
    plan = hc.suggest(table := pa.table({"a": [1.5, 2.5], "y": [0, 1]}), "y")
    (tmp_path / "plan.toml").write_text(plan.to_toml())
    hc.Plan.from_toml(tmp_path / "plan.toml").fit(table).save(tmp_path / "fit")
    assert hc.load(tmp_path / "fit").transform(table).equals(table)


TARGETS = {
    "titanic3.csv": ("survived", {}, ["boat", "body"]),
    "AmesHousing.csv": ("SalePrice", {}, []),
    "adult.data.gz": ("x14", {"header": False}, []),
    "adult.test.gz": ("target", {}, []),
    "amazon_access_train.csv.gz": ("ACTION", {}, []),
    "employee_salaries.csv.gz": ("current_annual_salary", {}, []),
    "open_payments.csv.gz": ("status", {}, []),
    "midwest_survey.csv.gz": ("Census_Region", {}, []),
    "criteo_2k.tsv": ("x0", {"header": False}, []),
    "nyc_taxis.csv": ("tip", {}, []),
}


@pytest.mark.parametrize("name", TARGETS)
def test_public_tables_train_a_model_as_they_come_out(data, tmp_path, name):
    target, options, giveaways = TARGETS[name]
    with warnings.catch_warnings(action="ignore"):
        plan = hc.suggest(hc.CSV(data / name, **options), target)
        plan.fit_transform(data / name, to=tmp_path / "out.parquet")
    assert [names[0] for note, names in plan.notes if "away" in note] == giveaways
    X = pd.read_parquet(tmp_path / "out.parquet")
    y = X.pop(target)
    kind = lightgbm.LGBMRegressor if y.nunique() > 20 else lightgbm.LGBMClassifier
    model = kind(n_estimators=10, verbose=-1).fit(X[::2], y[::2])
    assert model.score(X[1::2], y[1::2]) > 0.4


@pytest.mark.parametrize("step", every_step() + every_extraction(), ids=name_of)
def test_every_step_comes_back_from_toml(tmp_path, step):
    plan = step if isinstance(step, hc.Plan) else hc.Plan([step], target="label")
    if getattr(step, "table", None) is not None:
        with pytest.raises(hc.HotcolError, match="a file's path"):
            plan.to_toml()
        return
    (tmp_path / "plan.toml").write_text(plan.to_toml())
    assert hc.Plan.from_toml(tmp_path / "plan.toml").describe_options() == plan.describe_options()


@given(st.text(st.characters(exclude_categories=["Cs"]), min_size=1))
def test_any_name_stays_text_in_toml(name):
    table = pa.table({f"c{name}": ["a", "b"], f"n{name}": [1.5, 2.5]})
    text = hc.suggest(table).to_toml()
    assert tomllib.loads(text) == {
        "step": [{"use": "OneHotEncoder", "columns": [f"c{name}"], "plain_names": True}]
    }
    assert all(line.isprintable() for line in text.split("\n"))


def test_a_misspelt_option_gets_the_nearest(tmp_path):
    with pytest.raises(TypeError, match="Did you mean 'folds'"):
        hc.TargetEncoder(fold=3)
    with pytest.raises(hc.HotcolError, match="Did you mean 'separator'"):
        hc.CSV("a.csv", seperator=";")
    (tmp_path / "plan.toml").write_text('[[steps]]\nuse = "Binner"\n[[setp]]')
    with pytest.raises(hc.HotcolError, match="Did you mean 'step'"):
        hc.Plan.from_toml(tmp_path / "plan.toml")


@pytest.mark.parametrize("name", ["out/", "out.parquet", "out.arrow", "out.csv"])
def test_text_stays_as_it_is_in_a_categorical(small_batches, tmp_path, layout, name):
    users = shops()["user"].combine_chunks()
    hc.AsCategorical().fit_transform(pa.table({"user": layout(users)}), to=tmp_path / name)
    found = hc.SelectColumns("user").fit_transform(tmp_path / name)
    assert found[0].to_pylist() == users.to_pylist()


def test_what_needs_the_users_hand_is_noted():
    days = [f"2020-{n // 28 + 1:02}-{n % 28 + 1:02}" for n in range(99)]
    table = pa.table({"day": days, "a:b": np.arange(99) / 2, "on": pa.array([0] * 99, pa.date32())})
    notes = {note.split()[0]: names for note, names in hc.suggest(table).notes}
    assert (notes["Text"], notes["LightGBM"]) == (["day"], ["a:b", "on"])
    with pytest.raises(hc.HotcolError, match="no column but the target"):
        hc.suggest(table.select(["day"]), "day")


def test_a_plan_with_dates_or_an_empty_column_goes_on():
    table = mixed().drop("wait")
    plan = hc.suggest(table, "y").fit(table[:2000]).partial_fit(table[2000:])
    later = table[:2].set_column(3, "nothing", [[1.5, None]])
    assert plan.transform(later)["nothing"].to_pylist() == ["1.5", None]


def test_a_categorical_is_text_again_and_a_delay_comes_back_from_toml(tmp_path):
    step, users = hc.AsCategorical(), shops().select(["user"])
    assert step.inverse_transform(step.fit_transform(users)).to_pylist() == users.to_pylist()
    plan = hc.Plan([hc.TargetEncoder("city", time="at", delay=datetime.timedelta(days=200))])
    (tmp_path / "plan.toml").write_text(plan.to_toml())
    again = hc.Plan.from_toml(tmp_path / "plan.toml")
    assert again.fit_transform(mixed(), "y")["city"] == plan.fit_transform(mixed(), "y")["city"]


def test_missing_is_neither_a_level_nor_a_class(monkeypatch):
    monkeypatch.setattr(hc.suggesting, "_SAMPLE_ROWS", 1000)
    rng = np.random.default_rng(0)
    columns = {
        name: [*rng.integers(0, n, 50_000).astype(str), None]
        for name, n in (("a", 10), ("b", 11), ("y", 20))
    }
    assert chosen(hc.suggest(pa.table(columns), "y")) == [
        ("OneHotEncoder", "a"),
        ("TargetEncoder", "b"),
    ]
