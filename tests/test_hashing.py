import datetime
import mmap
import sys
from ctypes import CDLL, c_size_t, c_void_p

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.utils import murmurhash3_32

import hotcol as hc
from hotcol_engine.hashing import hash_bytes
from tests.layouts import applied, encoded
from tests.reference import bucket


def murmur3(key, seed):
    return murmurhash3_32(key, seed, positive=True)


def every_length(longest):
    rng = np.random.default_rng(0)
    return [rng.bytes(n) for n in rng.permutation(longest + 1)]


@pytest.mark.parametrize("type_", [pa.binary(), pa.large_binary(), pa.binary_view()], ids=str)
@pytest.mark.parametrize("seed", [0, 2**64 - 1])
def test_xxh3_equals_xxhash_at_every_length(type_, seed):
    keys = [*every_length(2200), b"x" * 100_000]
    found = encoded(hc.HashEncoder(buckets=2**63, seed=seed), pa.array(keys, type_))
    assert found == [bucket(key, "c", 2**63, seed) for key in keys]


@pytest.mark.parametrize("length", [0, 1, 3, 4, 7, 8, 9, 16, 17, 33])
def test_blocks_of_one_length(length):
    keys = [np.random.default_rng(n).bytes(length) for n in range(1100)]
    assert encoded(hc.HashEncoder(), keys) == [bucket(key, "c") for key in keys]


@pytest.mark.parametrize("keys", [[*every_length(300), None], [7, -1, None], [0.5, 7.0]])
def test_murmur3_equals_scikit_learn(keys):
    found = encoded(hc.HashEncoder(buckets=2**32, seed=9, algorithm="murmur3"), keys)
    assert found == [bucket(key, "c", 2**32, 9, murmur3) for key in keys]


def test_murmur3_known_values():
    hashes = [
        hash_bytes("murmur3", key, 3120602769)
        for key in (b"where_townberkeley", b"where_townmartinez")
    ]
    assert np.array(hashes, np.uint32).view(np.int32).tolist() == [1166288024, -157684639]


@pytest.mark.parametrize(
    ("value", "xxh3", "murmur"),
    [
        ("Oslo", 672358, 930986),
        ("Z\u00fcrich and its lake", 33269, 779855),
        (7, 399751, 871648),
        (-1, 149323, 338680),
        (0.5, 255062, 13535),
        (True, 819543, 761747),
        (None, 340947, 955469),
        (datetime.date(2024, 2, 29), 899090, 6597),
    ],
)
def test_hashes_never_change(value, xxh3, murmur):
    assert encoded(hc.HashEncoder(), [value]) == [xxh3]
    assert encoded(hc.HashEncoder(algorithm="murmur3"), [value]) == [murmur]


@given(st.integers(1, 2**63), st.lists(st.text(max_size=20) | st.none(), min_size=1))
def test_any_number_of_buckets(buckets, values):
    found = encoded(hc.HashEncoder(buckets=buckets), pa.array(values, pa.string()))
    assert found == [bucket(value, "c", buckets) for value in values]


@pytest.mark.parametrize(
    "values", [["a", None, "a long key, outside any view", ""], [7, None, -3], [0.5, None, 2.0]]
)
def test_every_layout(layout, values):
    found = encoded(hc.HashEncoder(), layout(pa.array(values * 300)))
    assert found == [bucket(value, "c") for value in values] * 300


def test_a_whole_number_keeps_its_bucket_as_a_float():
    step = hc.HashEncoder()
    [seven] = encoded(step, [7])
    assert applied(step, [7.0, np.nan]) == [seven, bucket(None, "c")]


def test_an_enum_is_its_values():
    columns = [
        pl.Series("c", ["b"] * 3, t) for t in (str, pl.Enum(["a", "b"]), pl.Enum(["b", "a"]))
    ]
    assert {hc.HashEncoder().fit_transform(column)[0] for column in columns} == {bucket("b", "c")}


def test_the_salt_is_the_name_unless_given():
    trips = pd.DataFrame({"from": ["NY"], "to": ["NY"]})
    assert hc.HashEncoder().fit_transform(trips).iloc[0].nunique() == 2
    shared = hc.HashEncoder(salt="").fit_transform(trips)
    assert shared.iloc[0].tolist() == [bucket("NY", "")] * 2


@pytest.mark.parametrize(
    ("options", "type_"),
    [({}, pa.int32()), ({"buckets": 2**31 + 1}, pa.int64()), ({"dtype": "u4"}, pa.uint32())],
)
def test_output_type(options, type_):
    assert hc.HashEncoder(**options).fit_transform(pa.array(["a"])).type == type_


@pytest.mark.parametrize(
    "options",
    [{"buckets": 0}, {"buckets": 1.5}, {"seed": -1}, {"algorithm": "md5"}, {"dtype": "int8"}],
)
def test_bad_options(options):
    with pytest.raises(hc.HotcolError, match=f"HashEncoder: {next(iter(options))} must be"):
        encoded(hc.HashEncoder(**options), ["a"])


@pytest.mark.skipif(sys.platform != "linux", reason="needs mprotect")
@pytest.mark.parametrize("length", [1, 3, 7, 8, 9, 13, 17, 40, 130, 250])
@pytest.mark.parametrize("algorithm", ["xxh3", "murmur3"])
def test_no_byte_past_the_buffer_is_read(length, algorithm):
    pages = pa.py_buffer(mmap.mmap(-1, 2 * mmap.PAGESIZE))
    assert CDLL(None).mprotect(c_void_p(pages.address + mmap.PAGESIZE), c_size_t(1), 0) == 0
    offsets = pa.py_buffer(np.array([0, length, 2 * length], np.int32))
    last_bytes = pages[mmap.PAGESIZE - 2 * length : mmap.PAGESIZE]
    keys = pa.Array.from_buffers(pa.binary(), 2, [None, offsets, last_bytes])
    step = hc.HashEncoder(algorithm=algorithm)
    assert encoded(step, keys) == encoded(step, [bytes(length)] * 2)
    assert encoded(hc.FrequencyEncoder(), keys) == [1, 1]
