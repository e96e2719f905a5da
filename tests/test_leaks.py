"""`transform` on the training rows would hand each its own label."""

import shutil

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
