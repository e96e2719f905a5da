import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hotcol as hc
from benchmarks.data import make_table
from hotcol_engine.tables import Tally
from hotcol_engine.team import Team
from tests import reference
from tests.layouts import applied, encoded

KEYS = {
    pa.string(): st.text("ab\0é", max_size=3) | st.text("ab", min_size=8, max_size=40),
    pa.int64(): st.integers(-3, 3) | st.integers(-(2**63), 2**63 - 1),
    pa.float64(): st.floats() | st.sampled_from([0.0, -0.0, 1.5]),
}


@pytest.mark.parametrize("type_", KEYS, ids=str)
@given(data=st.data())
def test_counts_match_the_reference(type_, data):
    fitted, new = (data.draw(st.lists(KEYS[type_] | st.none(), min_size=1)) for _ in range(2))
    step = hc.FrequencyEncoder(normalize=False)
    assert encoded(step, pa.array(fitted, type_)) == reference.counts(fitted, fitted)
    assert applied(step, pa.array(new + fitted, type_)) == reference.counts(fitted, new + fitted)


@pytest.mark.parametrize("values", [["a", "b" * 30, None, "a"], [5, 2**40, None, 5]])
def test_every_layout(layout, values):
    step = hc.FrequencyEncoder()
    assert encoded(step, layout(pa.array(values * 300))) == [0.5, 0.25, 0.25, 0.5] * 300
    assert applied(step, layout(pa.array(values[:3]))) == [0.5, 0.25, 0.25]
    assert applied(step, layout(pa.array(values)[:0])) == []


@pytest.mark.parametrize("kind", ["8-byte", "long-nulls", "dense-int", "sorted"])
@pytest.mark.parametrize("n_levels", [100, 200_000])
def test_large_columns_match_polars(kind, n_levels):
    frame = pl.from_arrow(make_table(kind, n_levels, 1, 600_000))
    found = hc.FrequencyEncoder(normalize=False, threads=4).fit_transform(frame)
    assert found["c0"].equals(frame.select(pl.len().over("c0").cast(pl.Int64)).to_series())


def test_unseen_values():
    step = hc.FrequencyEncoder().fit(pa.table({"c": ["a", "b"]}))
    assert applied(step, ["z", None, "a"]) == [0, 0, 0.5]
    step.set_params(unknown="error").fit(pa.table({"c": ["a", "b"]}))
    with pytest.raises(hc.HotcolError, match="'c' holds 'z' in row 1"):
        applied(step, ["a", "z"])


def test_output_types():
    steps = [hc.FrequencyEncoder(**o) for o in ({}, {"normalize": False}, {"dtype": float})]
    types = [step.fit_transform(pa.array(["a"])).type for step in steps]
    assert types == [pa.float32(), pa.int64(), pa.float64()]


def test_a_count_never_wraps():
    with pytest.raises(hc.HotcolError, match="holds 300 exactly"):
        encoded(hc.FrequencyEncoder(normalize=False, dtype="uint8"), ["a"] * 300)
    tally, codes = Tally(1), np.ones(2**24, np.uint32)
    with Team(2) as team:
        for _ in range(257):
            tally.add(codes, 2, team)
    assert tally.table(2)[1, 0] == 2**32 + 2**24
