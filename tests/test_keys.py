"""Keys are values, not storage."""

import datetime
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import hotcol as hc
from tests.layouts import applied, encoded

NUMBER_TYPES = [
    *(pa.from_numpy_dtype(np.dtype(code)) for code in "bBhHiIlLefd"),
    pa.decimal32(5, 1),
    pa.decimal128(10, 2),
    pa.decimal128(38, 9),
    pa.decimal256(60, 30),
]
COUNTS = {"normalize": False}


@pytest.mark.parametrize("type_", NUMBER_TYPES, ids=str)
def test_a_number_is_one_key_in_every_type(type_):
    values = pa.array([7.0, 0.0, None, 100.0, 5.0]).cast(type_)
    step = hc.FrequencyEncoder(**COUNTS).fit(pa.table({"c": [7, 7, 7, 0, 0, None, 100]}))
    assert applied(step, values) == [3, 2, 1, 1, 0]
    assert encoded(hc.HashEncoder(), values) == encoded(hc.HashEncoder(), [7, 0, None, 100, 5])


@pytest.mark.parametrize(
    ("values", "counts"),
    [
        (pa.array([2**53, 2**53 + 1, None]), [1, 1, 1]),
        (pa.array([-(2**63), 2**63 - 1, 0, -(2**63)]), [2, 1, 1, 2]),
        (pa.array([0.0, -0.0, np.nan, -np.nan, None]), [2, 2, 3, 3, 3]),
        (pa.array([np.inf, -np.inf, 1e300, np.inf]), [2, 1, 1, 2]),
        (pa.array([True, None, False, True]), [2, 1, 1, 2]),
        (pa.array(["", None, "\0", "\0\0", "None", ""]), [2, 1, 1, 1, 1, 2]),
        (pa.array([b"\xff", None]), [1, 1]),
        (pa.array([b"ab", b"ab", None], pa.binary(2)), [2, 2, 1]),
        (pa.array([Decimal(10**30), Decimal(10**30 + 1), None]), [1, 1, 1]),
        (pa.array([Decimal("0.1"), Decimal("0.10000000000000000001")]), [1, 1]),
        (pa.array([uuid.UUID(int=n).bytes for n in (1, 2, 1)], pa.uuid()), [2, 1, 2]),
        (pa.array([datetime.time(1), datetime.time(2), datetime.time(1)]), [2, 1, 2]),
        (pa.array([2**62, 2**62 + 1, 2**62], pa.timestamp("s")), [2, 1, 2]),
        (pa.nulls(2), [2, 2]),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_keys_are_compared_exactly(values, counts):
    assert encoded(hc.FrequencyEncoder(**COUNTS), values) == counts


@pytest.mark.parametrize(
    ("fitted", "new", "counts"),
    [
        ([-1], pa.array([2**64 - 1], pa.uint64()), [0]),
        (pa.array([2**63], pa.uint64()), [2.0**63, -(2.0**63)], [1, 0]),
        ([2**53 + 1], [2.0**53], [0]),
        ([np.float64(0.5).view(np.int64)], [0.5], [0]),
        ([0.1, 0.5], pa.array([0.1, 0.5], pa.float32()), [0, 1]),
        ([0.1], [Decimal("0.10")], [1]),
        ([1, 1, 0], [True, False], [2, 1]),
        (["a"], [b"a"], [1]),
    ],
)
def test_keys_across_types(fitted, new, counts):
    assert applied(hc.FrequencyEncoder(**COUNTS).fit(pa.table({"c": fitted})), new) == counts


@pytest.mark.parametrize("year", [1, 1969, 2024, 9999])
def test_a_time_is_its_instant(year):
    moment = pa.array([datetime.datetime(year, 3, 4)])
    types = [pa.timestamp("s"), pa.timestamp("ms"), pa.date32(), pa.date64()]
    step = hc.FrequencyEncoder().fit(pa.table({"c": moment}))
    for type_ in types + [pa.timestamp("ns")] * (1700 < year < 2200):
        assert applied(step, moment.cast(type_)) == [1]
        assert encoded(hc.HashEncoder(), moment.cast(type_)) == encoded(hc.HashEncoder(), moment)


def test_zones_do_not_matter_but_having_one_does():
    step = hc.FrequencyEncoder().fit(pa.table({"c": pa.array([5], pa.timestamp("s", "UTC"))}))
    assert applied(step, pa.array([5000], pa.timestamp("ms", "Asia/Tokyo"))) == [1]
    with pytest.raises(hc.HotcolError, match="times with a zone"):
        applied(step, pa.array([5], pa.timestamp("s")))


@pytest.mark.parametrize("step", [hc.HashEncoder, hc.FrequencyEncoder, hc.TargetEncoder])
def test_text_against_numbers_is_an_error(step):
    fitted = step("c").fit(pa.table({"c": [7, 8]}), [0, 1])
    with pytest.raises(hc.HotcolError, match="'c' held int64 when fitted, but holds text"):
        applied(fitted, ["7", "8"])


def test_a_column_that_is_all_missing_fits_any_type():
    step = hc.FrequencyEncoder(**COUNTS).fit(pa.table({"c": ["x", "y", None]}))
    assert applied(step, [np.nan, np.nan]) == applied(step, pa.nulls(2, pa.date32())) == [1, 1]
    blank = hc.FrequencyEncoder(**COUNTS).fit(pa.table({"c": [np.nan]}))
    assert applied(blank, ["x", None]) == [0, 1]


def test_there_is_one_missing_value():
    values = pd.Series(["x", None, np.nan, pd.NA, pd.NaT], dtype=object)
    assert hc.FrequencyEncoder(**COUNTS).fit_transform(values).tolist() == [1, 4, 4, 4, 4]


def test_nested_values_are_refused():
    with pytest.raises(hc.HotcolError, match="one value per row, but column 'c' holds list"):
        encoded(hc.HashEncoder(), [[1], [2]])
