"""`transform` on the training rows would hand each its own label."""

import shutil

import pandas as pd
import pyarrow.parquet as pq
import pytest

import hotcol as hc
from tests.layouts import shop_plan, shops


def test_the_fitted_files_are_refused_wherever_they_move(tmp_path):
    (folder := tmp_path / "train").mkdir()
    for part in range(2):
        pq.write_table(shops(seed=part), folder / f"{part}.parquet")
    shop_plan().fit(folder).save(tmp_path / "fit")
    plan = hc.load(tmp_path / "fit")
    for path in (folder, shutil.copy(folder / "1.parquet", tmp_path / "copy.parquet")):
        with pytest.raises(hc.HotcolError, match="fit_transform"):
            plan.transform(path, to=tmp_path / "out")
    assert not (tmp_path / "out").exists()
    pq.write_table(shops(seed=2), folder / "1.parquet")
    assert len(plan.transform(folder / "1.parquet")) == 3000


def test_the_fitted_rows_in_memory_warn(library):
    plan = shop_plan().fit(shops())
    with pytest.warns(hc.HotcolWarning, match="fit_transform") as caught:
        plan.transform(library(shops().drop_columns("label")))
    assert caught[0].filename == __file__
    plan.transform(shops(seed=1))


def test_steps_without_a_target_may_transform_their_rows(tmp_path):
    pq.write_table(shops(), path := tmp_path / "train.parquet")
    step = hc.FrequencyEncoder("city")
    assert step.fit_transform(path, "label").equals(step.transform(path))


def test_the_target_stays_the_target_when_y_holds_values():
    table = shops().set_column(4, "label", shops()["label"].cast("str"))
    frame, y = table.to_pandas(), shops()["label"].to_numpy()
    results = [
        hc.Plan([hc.TargetEncoder()], target="label").fit_transform(frame, y),
        hc.TargetEncoder().fit_transform(frame, frame["label"] == "1"),
        hc.TargetEncoder().fit_transform(table, table["label"]).to_pandas(),
    ]
    assert all(result["label"].equals(frame["label"]) for result in results)
    assert hc.Plan([hc.TargetEncoder()], target="label").fit(frame.drop(columns="label"), y)


def test_a_default_label_does_not_make_a_column_the_target():
    result = hc.TargetEncoder().fit_transform(
        pd.DataFrame({0: list("aabbab")}), pd.DataFrame([0, 1, 0, 1, 1, 1])
    )
    assert result[0].dtype == "float32"


def test_bins_of_target_means_are_not_target_encoded():
    steps = [hc.TargetEncoder("city"), hc.Binner("city"), hc.TargetEncoder("city")]
    with pytest.raises(hc.HotcolError, match="comes from the target"):
        hc.Plan(steps).fit(shops(), "label")


def test_a_target_given_as_values_is_dropped_with_the_rest():
    frame = shops().to_pandas()
    plan = hc.Plan([hc.TargetEncoder("city")], remainder="drop")
    assert list(plan.fit_transform(frame, frame["label"])) == ["city"]


def test_a_named_y_marks_its_column_in_files_too(tmp_path):
    pq.write_table(shops(), path := tmp_path / "train.parquet")
    result = hc.TargetEncoder().fit_transform(path, shops().to_pandas()["label"])
    assert result["label"].equals(shops()["label"])
