import polars as pl
import pyarrow.parquet as pq
import pytest

import hotcol as hc
from tests.layouts import assert_same, every_extraction, every_step, name_of, shop_plan, shops


@pytest.mark.parametrize("step", every_step() + every_extraction(), ids=name_of)
def test_every_step_gives_the_same_from_files_and_lazily(small_batches, tmp_path, step):
    pq.write_table(shops(), path := tmp_path / "in.parquet", row_group_size=700)
    expected = step.fit_transform(shops(), "label")
    assert step.transform(shops()[:0]).schema == expected.schema
    step.fit_transform(path, "label", to=tmp_path / "out")
    assert_same(pq.read_table(tmp_path / "out"), expected)
    lazy = step.fit_transform(pl.scan_parquet(path), "label")
    assert isinstance(lazy, pl.LazyFrame)
    assert_same(lazy.collect(engine="streaming"), expected)
    new = shops(seed=1)
    assert_same(step.transform(pl.from_arrow(new).lazy()).collect(), step.transform(new))


def test_transform_reads_only_what_is_collected():
    sizes = []

    def spy(frame):
        sizes.append(len(frame))
        return frame

    source = pl.LazyFrame({"c": range(2_000_000)}).map_batches(spy, streamable=True)
    lazy = hc.LabelEncoder().fit(pl.DataFrame({"c": [1]})).transform(source)
    assert (lazy.collect_schema(), sizes) == ({"c": pl.Int32}, [])
    assert lazy.filter(pl.col("c") == 0).collect(engine="streaming").height == 1
    assert max(sizes) < sum(sizes) == 2_000_000


def test_training_rows_keep_their_folds_though_the_query_shuffles():
    frame = (
        pl.from_arrow(shops()).with_columns(pl.col("user").cast(pl.Categorical)).with_row_index()
    )
    lazy = hc.TargetEncoder("brand").fit_transform(
        frame.lazy().sort(pl.int_range(pl.len()).shuffle()), "label"
    )
    result = lazy.collect()
    assert result.equals(hc.TargetEncoder("brand").fit_transform(frame[result["index"]], "label"))
    some = lazy.head(100).filter(pl.col("label") == 1).select("brand").collect()
    assert some.equals(result.head(100).filter(pl.col("label") == 1).select("brand"))


def test_the_fitted_rows_warn():
    lazy = pl.from_arrow(shops()).lazy()
    with pytest.warns(hc.HotcolWarning, match="fit_transform"):
        shop_plan().fit(lazy).transform(lazy).collect()


def test_a_type_that_arrow_lacks_passes_through():
    frame = pl.from_arrow(shops()).with_columns(big=pl.lit(2**100, pl.Int128))
    lazy = hc.TargetEncoder("city").fit_transform(frame.lazy(), "label")
    assert lazy.collect()["big"].equals(frame["big"], check_dtypes=True)
