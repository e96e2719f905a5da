"""The hashing trick over a column."""

from functools import lru_cache
from typing import Any

import numpy as np
import xxhash

from hotcol_engine.buffers import byte_strings
from hotcol_engine.cells import Shortcut, key_of
from hotcol_engine.columns import Column
from hotcol_engine.keys import KeyArray, encode_keys
from hotcol_engine.team import Team
from hotcol_engine.vocabulary import Vocabulary, listed_keys
from hotcol_kernels.cells import bucket_of
from hotcol_kernels.hashing import hash_keys
from hotcol_kernels.jit import Array
from hotcol_kernels.keys import KeyView
from hotcol_kernels.xxh3 import make_secret

ALGORITHMS = {"xxh3": 64, "murmur3": 32}  # bits of each one's seed and hash
WHOLE_HASH = 2**64  # as the number of buckets
MISSING_BYTES = b"\xff"  # no text is spelt so in UTF-8


class _Encoder:
    def __init__(self, algorithm: str, seed: int, buckets: int, missing: int = 0) -> None:
        self._numbers = np.array([seed, buckets, missing], np.uint64)
        self._secret = make_secret(seed) if algorithm == "xxh3" else None

    def __call__(self, view: KeyView, start: int, out: Array) -> None:
        hash_keys(view, start, self._numbers, self._secret, out)

    def of_value(self, value: Any) -> list[int]:
        return [bucket_of(*key_of(value), self._numbers, self._secret)]


def hash_bytes(algorithm: str, key: bytes, seed: int) -> int:
    """One key's whole hash, unsigned."""
    if algorithm == "xxh3":
        return xxhash.xxh3_64_intdigest(key, seed)
    array, out = KeyArray(byte_strings([key])), np.empty(1, np.uint32)
    _Encoder(algorithm, seed, 2**32)(array.view, 0, out)
    return int(out[0])


@lru_cache(maxsize=4096)
def _salted(algorithm: str, salt: str, seed: int, buckets: int) -> _Encoder:
    seed = hash_bytes(algorithm, salt.encode(), seed)
    missing = hash_bytes(algorithm, MISSING_BYTES, seed) % buckets
    return _Encoder(algorithm, seed, buckets % WHOLE_HASH, missing)


def mixed_seed(seed: int, purpose: bytes) -> np.uint64:
    """A seed for row numbers. Neighbouring seeds, or two uses of one, must not draw alike."""
    return np.uint64(hash_bytes("xxh3", purpose, seed))


def bucket_dtype(buckets: int) -> str:
    return "int32" if buckets <= 2**31 else "int64"


def hash_column(
    column: Column, algorithm: str, salt: str, seed: int, buckets: int, team: Team
) -> Array:
    """Each row's bucket: hash(key, seed=hash(salt, seed)) mod buckets."""
    dtype = bucket_dtype(buckets)
    encode = _salted(algorithm, salt, seed, buckets)
    return encode_keys(column, encode, f"u{dtype}", team).view(dtype)


def by_hash(algorithm: str, salt: str, seed: int, buckets: int) -> Shortcut | None:
    """`hash_column` for one value."""
    return _salted(algorithm, salt, seed, buckets).of_value if buckets <= 2**31 else None


def murmur3_hashes(column: Column, team: Team) -> Array:
    """Each key's whole hash with seed 0, signed."""
    return encode_keys(column, _Encoder("murmur3", 0, 2**32), np.uint32, team).view(np.int32)


def hash_levels(vocabulary: Vocabulary, salt: str, seed: int, buckets: int) -> Array:
    """What `hash_column` gives each level, by code."""
    out = np.zeros(vocabulary.n_codes, f"u{bucket_dtype(buckets)}")
    if len(out) > 1:
        levels = listed_keys(vocabulary.to_table())
        _salted("xxh3", salt, seed, buckets)(levels.view, 0, out[1:])
    return out.view(bucket_dtype(buckets))
