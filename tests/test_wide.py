"""Tables of many short columns, where threads share the work on all of them and not on each."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq
import pytest

import hotcol as hc
from hotcol import job
from hotcol.frames import frame_of
from hotcol_engine.similarity import random_planes
from hotcol_engine.sources import memory
from hotcol_engine.sources.csv import cells

X = np.random.default_rng(0).gamma(2, size=(6000, 23)).round(3)
STEPS = {
    "scale": lambda: hc.Scaler(),
    "some": lambda: hc.Clipper(["x20", "x3", "x4", "x11"]),
    "powers": lambda: hc.Polynomial(degree=4, interactions=False),
    "products": lambda: hc.Polynomial(["x1", "x9", "x2"], degree=4),
    "planes": lambda: hc.SimHashEncoder(bits=5),
    "components": lambda: hc.PCA(n_components=3),
}


def table_of(array):
    return pa.table({f"x{n}": line for n, line in enumerate(array.T)})


@pytest.fixture
def wide(monkeypatch):
    monkeypatch.setattr(job, "_SMALL_CELLS", 0)
    monkeypatch.setattr(cells, "BLOCK_BYTES", 1 << 16)
    monkeypatch.setattr(cells, "_COLUMN_BYTES", 1 << 14)


@pytest.mark.parametrize("form", ["rows", "columns", "strided", "mixed", "parquet", "csv"])
@pytest.mark.parametrize("step", STEPS)
def test_threads_and_layouts_change_nothing(tmp_path, wide, step, form):
    table, given = table_of(X), tmp_path / f"in.{form}"
    if form == "mixed":  # some columns can be read in place, and some cannot
        halves = pa.chunked_array([X[:77, 2], X[77:, 2]])
        given = table.set_column(2, "x2", halves).set_column(
            9, "x9", pa.array(np.r_[0, X[:, 9]])[1:]
        )
    elif form in ("parquet", "csv"):
        (pq.write_table if form == "parquet" else arrow_csv.write_csv)(table, given)
    else:
        given = {"rows": X, "columns": np.asfortranarray(X), "strided": X.repeat(2, 0)[::2]}[form]
    expected = STEPS[step]().set_params(threads=1).fit_transform(table)
    found = STEPS[step]().set_params(threads=3).fit_transform(given)
    np.testing.assert_allclose(np.asarray(found), np.asarray(expected), 1e-5, 1e-6)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("n_columns", [1, 4, 23])
def test_sides_of_planes_are_those_of_a_product(n_columns, dtype):
    points = (X[:, :n_columns] - 2).astype(dtype)
    expected = points @ random_planes(n_columns, 5, 0)[:, :5] > 0
    assert (hc.SimHashEncoder(bits=5).fit_transform(points) == expected).all()


def test_a_row_major_array_keeps_its_precision_and_its_gaps():
    given = np.where(X > 6, np.nan, X).astype("f4")
    found = hc.Clipper(lower=1, upper=3).fit_transform(given)
    assert found.dtype == given.dtype
    np.testing.assert_array_equal(found, given.clip(1, 3))


def test_gaps_reach_later_steps_whatever_the_output():
    frame = pd.DataFrame({"a": [1.0, np.nan, 3.0, 3.0]})
    plan = hc.Plan([hc.Scaler("a"), hc.Clipper("a", upper=0), hc.LabelEncoder("a", suffix="_n")])
    assert plan.fit_transform(frame)["a_n"].tolist() == [0, pd.NA, 1, 1]
    for container in ("arrow", "polars"):
        found = pa.table(plan.set_output(transform=container).transform(frame))
        assert [column.null_count for column in found.columns] == [1, 1]


def test_columns_that_are_read_in_place_are_not_copied(monkeypatch):
    copied, take_columns = [], memory.take_columns

    def spy(values, numbers, *others):
        copied.append(numbers.tolist())
        take_columns(values, numbers, *others)

    monkeypatch.setattr(memory, "take_columns", spy)
    steps = [hc.Binner(["x0", "x7"], suffix="_b"), hc.PCA([f"x{n}" for n in range(23)], 2)]
    assert hc.Plan(steps, remainder="drop").fit_transform(X).shape == (len(X), 4)
    assert copied == [[0, 7]]


def frames_of(array):
    """The same 40 columns, as pandas may hold them."""
    labels = [f"x{n}" for n in range(array.shape[1])]
    whole = pd.DataFrame(array, columns=labels)
    changed = whole.copy()
    changed["x39"] = array[:, 39].copy()
    return {
        "one block": whole,
        "row-major": pd.DataFrame(array, columns=labels, copy=False),
        "backwards": pd.DataFrame(array[::-1, ::-1].copy(), columns=labels[::-1]).iloc[::-1, ::-1],
        "two blocks": changed,
        "a block each": pd.DataFrame(dict(zip(labels, array.T.copy(), strict=True)), copy=False),
    }


@pytest.mark.parametrize("dtype", ["float32", "float64", "int16", ">f8"])
@pytest.mark.parametrize("step", STEPS)
def test_the_blocks_of_a_pandas_frame_change_nothing(step, dtype):
    array = (X.reshape(-1, 40)[:500] * 3).astype(dtype)
    expected = STEPS[step]().fit_transform(table_of(array.astype(array.dtype.newbyteorder("="))))
    for form, frame in frames_of(array).items():
        frame.index = frame.index * 2
        found = STEPS[step]().fit_transform(frame)
        assert found.index.equals(frame.index), form
        assert found.columns.tolist() == expected.column_names, form
        np.testing.assert_allclose(found.to_numpy(float), np.asarray(expected), 1e-5, 1e-5)
        found.iloc[0] = 0
        assert (frame.to_numpy() == array).all(), form


def test_only_a_frame_of_one_block_is_read_as_an_array():
    frames = frames_of(X.reshape(-1, 40))
    shared = [form for form, frame in frames.items() if frame_of(frame).array is not None]
    assert shared == ["one block", "row-major", "backwards"]


def test_a_blank_column_of_a_wide_frame_takes_any_kind_later():
    frame = pd.DataFrame(np.where(np.arange(40) == 7, np.nan, X.reshape(-1, 40)))
    step = hc.FrequencyEncoder("7").fit(frame)
    assert step.transform(frame.astype({7: object}).fillna({7: "text"}))[7].eq(0).all()
