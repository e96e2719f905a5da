"""FeatureHasher."""

from contextlib import suppress
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.feature_extraction import FeatureHasher

from hotcol.accel.patching import DeclinedError, accelerate, team_for
from hotcol.accel.sklearn.protocol import csr, transforms
from hotcol_engine.buffers import empty, to_arrow, values_of
from hotcol_engine.columns import NUMBERS, TEXT, kind_of
from hotcol_engine.hashing import murmur3_hashes
from hotcol_engine.numbers import as_floats
from hotcol_engine.team import Team, tiles_of
from hotcol_kernels.jit import Array

LEAST_ROWS = 2000
_TILE_ROWS = 1 << 14  # one thread hashes and sorts while another reads Python's objects


def _lengths(rows: Any) -> Array:
    return np.r_[0, np.fromiter(map(len, rows), np.int64, len(rows)).cumsum()]


def _features(rows: Any, input_type: str) -> tuple[pa.Array, Array | None, Array]:
    """Keys, their values, and where each row's start."""
    kinds = set(map(type, rows))
    if not all(
        issubclass(kind, dict if input_type == "dict" else list | tuple | np.ndarray)
        for kind in kinds
    ):
        raise DeclinedError(f"the rows are of {sorted(kind.__name__ for kind in kinds)}")
    if input_type == "string":
        lists = pa.array(rows, pa.large_list(pa.large_binary()))
        return lists.values, None, values_of(lists.offsets, np.int64)
    if input_type == "dict" and kinds == {dict}:
        with suppress(pa.ArrowException):
            if any(isinstance(value, str) for value in rows[0].values()):
                return _of_records(rows)
            # Two flat lists convert a quarter faster than the dicts do as maps.
            keys = pa.array(list(chain.from_iterable(rows)), pa.binary())
            values = pa.array(list(chain.from_iterable(map(dict.values, rows))), pa.float64())
            return keys, _numbers(values), _lengths(rows)
    if input_type not in ("dict", "pair"):
        raise DeclinedError(f"the input type is {input_type}")
    pairs = list(chain.from_iterable(map(dict.items, rows) if input_type == "dict" else rows))
    if set(map(len, pairs)) - {2}:
        raise DeclinedError("a feature is no pair")
    keys, values = (pa.array(list(map(itemgetter(side), pairs))) for side in (0, 1))
    if pa.types.is_string(values.type) and not values.null_count:
        return pc.binary_join_element_wise(keys, values, "="), None, _lengths(rows)
    if kind_of(keys.type) not in (TEXT, None):
        raise DeclinedError("a key is not text")
    return keys.cast(pa.large_binary()), _numbers(values), _lengths(rows)


def _numbers(values: pa.Array) -> Array:
    if values.null_count or kind_of(values.type) not in (NUMBERS, None):
        raise DeclinedError("the values mix text and numbers, or one is neither")
    return as_floats([values])


def _of_records(rows: Any) -> tuple[pa.Array, Array, Array]:
    """Dicts that all have the first one's keys. A text value joins its key, and counts 1."""
    types = {k: pa.string() if isinstance(v, str) else pa.float64() for k, v in rows[0].items()}
    if set(map(type, types)) != {str}:
        raise DeclinedError("a key is not plain text, and a value is text")
    columns = pa.array(rows, pa.struct(types)).flatten()
    if sum(map(len, rows)) != len(rows) * len(types) or any(own.null_count for own in columns):
        raise pa.ArrowInvalid("The keys differ.")
    keys = [
        pc.binary_join_element_wise(name, own, "=")
        if own.type == pa.string()
        else pa.repeat(name, len(own))
        for name, own in zip(types, columns, strict=True)
    ]
    values = [np.ones(len(own)) if own.type == pa.string() else _numbers(own) for own in columns]
    by_row = np.arange(len(rows) * len(types)).reshape(len(types), -1).T.ravel()
    offsets = np.arange(len(rows) + 1) * len(types)
    return pa.concat_arrays(keys).take(to_arrow(by_row)), np.column_stack(values).ravel(), offsets


@transforms
def _hash(original: Any, self: Any, raw_X: Any) -> Any:
    if not isinstance(raw_X, list | tuple | np.ndarray) and not hasattr(raw_X, "iloc"):
        raise DeclinedError(f"the input is a {type(raw_X).__name__}, which may be read only once")
    if np.dtype(self.dtype) not in (np.float32, np.float64):
        raise DeclinedError(f"the output's type is {np.dtype(self.dtype)}")
    rows = raw_X if isinstance(raw_X, list) else list(raw_X)

    def block(tile: slice) -> Any:
        keys, values, offsets = _features(rows[tile], self.input_type)
        if keys.null_count:
            raise DeclinedError("a key is None")
        if values is not None and not values.all():
            offsets = np.r_[0, (kept := values != 0).cumsum()].take(offsets)
            keys, values = keys.take(to_arrow(np.flatnonzero(kept))), values[kept]
        hashes = murmur3_hashes([keys], Team())
        signs = (hashes >> 31 | 1) if self.alternate_sign else np.ones(len(hashes), np.int32)
        indices = (np.abs(hashes).view(np.uint32) % np.uint32(self.n_features)).view(np.int32)
        values = signs if values is None else values * signs
        made = csr(values.astype(self.dtype, copy=False), indices, offsets, self.n_features)
        made.sum_duplicates()
        return made

    with team_for(len(rows)) as team:
        blocks = team.map(block, tiles_of(len(rows), _TILE_ROWS))
    starts = np.cumsum([0, *(own.nnz for own in blocks)])
    offsets = [[0], *(own.indptr[1:] + start for own, start in zip(blocks, starts, strict=False))]
    values = np.concatenate([own.data for own in blocks], out=empty(starts[-1], self.dtype))
    indices = np.concatenate([own.indices for own in blocks], out=empty(starts[-1], np.int32))
    made = csr(values, indices, np.concatenate(offsets), self.n_features)
    made.has_canonical_format = True
    return made


def patch() -> None:
    accelerate(FeatureHasher, "transform", _hash, LEAST_ROWS)
