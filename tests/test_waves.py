import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hotcol as hc
from tests.layouts import on_array


def formula(positions, dim, base=10000):
    angles = np.c_[positions] / base ** (np.arange(dim) // 2 * 2 / dim)
    return np.where(np.arange(dim) % 2, np.cos(angles), np.sin(angles))


@pytest.mark.parametrize("start", [0, -70.5, 10**8])
@pytest.mark.parametrize(("length", "dim"), [(0, 4), (1, 1), (200, 7), (3000, 515)])
def test_the_table_follows_the_formula(length, dim, start):
    expected = formula(start + np.arange(length), dim)
    table = hc.sinusoidal_table(length, dim, start=start)
    assert (table.dtype, table.flags.writeable, table.flags.c_contiguous) == ("float32", True, True)
    np.testing.assert_allclose(table, expected, rtol=0, atol=2e-7)
    halves = hc.sinusoidal_table(length, dim, start=start, dtype="float64", layout="halves")
    expected = np.c_[expected[:, ::2], expected[:, 1::2]]
    np.testing.assert_allclose(halves, expected, rtol=0, atol=1e-11 + start * 1e-15)


@pytest.mark.parametrize(
    "options", [{"length": -1}, {"dim": 0}, {"base": 0}, {"dtype": int}, {"layout": "x"}]
)
def test_bad_tables(options):
    with pytest.raises(hc.HotcolError, match=f"sinusoidal_table: {next(iter(options))}"):
        hc.sinusoidal_table(**{"length": 2, "dim": 2} | options)


def test_positions_of_any_numbers():
    positions = np.r_[np.random.default_rng(0).normal(size=900) * 1e4, np.nan, 10**8]
    result = on_array(hc.PositionalEncoder(dim=9, base=50), positions)
    np.testing.assert_allclose(result, formula(positions, 9, 50), rtol=0, atol=1e-7)


def test_a_vector_reaches_numpy_without_a_copy(small_batches, tmp_path):
    table = pa.table({"t": [None, *range(4999)]})
    expected = hc.PositionalEncoder("t", 6).set_output(transform="numpy").fit_transform(table)
    assert not expected.flags.owndata
    step = hc.PositionalEncoder("t", 6, vector=True)
    [vectors] = step.fit_transform(table)["t"].chunks
    assert vectors.type == pa.list_(pa.float32(), 6)
    step.transform(table, to=tmp_path / "out")
    results = [
        vectors.flatten().to_numpy(zero_copy_only=True).reshape(-1, 6),
        np.stack(pq.read_table(tmp_path / "out")["t"].to_numpy()),
        np.array(step.transform(table.to_pandas())["t"].tolist(), np.float32),
        step.transform(pl.from_arrow(table))["t"].to_numpy(allow_copy=False),
        step.set_output(transform="numpy").transform(table),
    ]
    for result in results:
        np.testing.assert_array_equal(result, expected)
    assert results[-1].flags.c_contiguous
    assert list(step.get_feature_names_out()) == [f"t_{n}" for n in range(6)]


def test_harmonics_of_a_period():
    values = np.arange(-30, 30) / 2
    angles = 2 * np.pi * values / 7
    expected = np.c_[np.sin(angles), np.cos(angles), np.sin(2 * angles), np.cos(2 * angles)]
    np.testing.assert_allclose(
        on_array(step := hc.CyclicEncoder(None, 7, harmonics=2), values), expected, atol=1e-14
    )
    assert list(step.get_feature_names_out()) == ["x0_sin", "x0_cos", "x0_sin2", "x0_cos2"]


TURNS = {
    "second": lambda t: t.second / 60,
    "minute": lambda t: t.minute / 60,
    "hour": lambda t: t.hour / 24,
    "weekday": lambda t: t.day_of_week / 7,
    "day": lambda t: (t.day - 1) / t.days_in_month,
    "dayofyear": lambda t: (t.day_of_year - 1) / (365 + t.is_leap_year),
    "month": lambda t: (t.month - 1) / 12,
    "quarter": lambda t: (t.quarter - 1) / 4,
}


@pytest.mark.parametrize("n_rows", [300, 40_000])
@pytest.mark.parametrize("unit", ["s", "ns"])
@pytest.mark.parametrize("zone", [None, "UTC", "America/New_York", "Australia/Lord_Howe", "+05:45"])
def test_parts_match_pandas(zone, unit, n_rows):
    seconds = np.random.default_rng(0).integers(-(10**9), 22 * 10**8, n_rows)
    seconds[:3] = 1_710_054_000 + np.arange(-1, 2)  # New York's clocks go forward
    times = pd.Series(seconds.astype("M8[s]")).dt.as_unit(unit).mask(np.arange(n_rows) == 5)
    times = times.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else times
    result = hc.CyclicEncoder(None, list(TURNS)).fit_transform(times.rename("t"))
    for part, turns in TURNS.items():
        found = result[f"t_{part}_cos"] + 1j * result[f"t_{part}_sin"]
        np.testing.assert_allclose(found, np.exp(2j * np.pi * turns(times.dt)), atol=1e-6)


def test_the_fitted_zone_or_the_given_one_counts():
    noon = pa.table({"t": pa.array([12 * 3600], pa.timestamp("s", "UTC"))})
    elsewhere = noon.cast(pa.schema({"t": pa.timestamp("ms", "+06:00")}))
    assert hc.CyclicEncoder("t", "hour").fit(elsewhere).transform(noon)[
        "t_hour_sin"
    ].to_pylist() == [-1]
    assert hc.CyclicEncoder("t", "hour", timezone="-06:00").fit_transform(noon)[0].to_pylist() == [
        1
    ]


def test_dates_and_times_of_day():
    table = pa.table({"d": [datetime.date(1, 4, 1)], "t": [datetime.time(6, 30)], "n": [1]})
    steps = [hc.CyclicEncoder(period="month"), hc.CyclicEncoder("t", "hour")]
    assert list(hc.Plan(steps).fit_transform(table).to_pylist()[0].values()) == [1, 0, 1, 0, 1]


@pytest.mark.parametrize(
    ("options", "values", "message"),
    [
        ({"period": "hours"}, [1], "Did you mean 'hour'"),
        ({"period": "hour"}, [1], "must be a number"),
        ({"period": 24}, [datetime.date.min], "must be parts"),
        ({"period": 0}, [1], "above 0"),
        ({"period": 24}, [np.inf], "Clipper"),
        ({"period": "hour", "timezone": "Mars"}, [datetime.date.min], "a zone such as"),
        ({"period": "hour", "timezone": "UTC"}, [datetime.datetime.min], "no zone"),
    ],
)
def test_bad_cycles(options, values, message):
    with pytest.raises(hc.HotcolError, match=message):
        hc.CyclicEncoder(**options).fit_transform(pa.table({"c": values}))


def test_large_integers_keep_their_place_in_the_period():
    table = pa.table({"t": [17 * 10**17 + 250, None]})
    assert hc.CyclicEncoder("t", 1000).fit_transform(table).to_pydict() == {
        "t_sin": [1, None],
        "t_cos": [0, None],
    }
