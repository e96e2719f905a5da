"""FeatureHasher."""

from itertools import chain, compress, repeat
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.feature_extraction import FeatureHasher

from hotcol.accel.patching import DeclinedError, accelerate, team_for
from hotcol.accel.sklearn.protocol import csr, transforms
from hotcol_engine.buffers import empty, to_arrow, values_of
from hotcol_engine.hashing import murmur3_hashes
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
    if input_type == "dict":
        keys = list(chain.from_iterable(rows))
        values = list(chain.from_iterable(map(dict.values, rows)))
    elif input_type == "pair":
        if set(map(len, pairs := list(chain.from_iterable(rows)))) - {2}:
            raise DeclinedError("a feature is no pair")
        keys, values = (list(map(itemgetter(side), pairs)) for side in (0, 1))
    else:
        raise DeclinedError(f"the input type is {input_type}")
    return *_valued(keys, values), _lengths(rows)


def _valued(keys: list[Any], values: list[Any]) -> tuple[pa.Array, Array | None]:
    """A value that is text joins its key, and counts 1."""
    kinds = set(map(type, values))
    texts = {kind for kind in kinds if issubclass(kind, str)}
    if not all(issubclass(kind, int | float | np.integer | np.floating) for kind in kinds - texts):
        raise DeclinedError("a value is neither text nor a number")
    if not texts:
        return pa.array(keys, pa.large_binary()), np.fromiter(values, float, len(values))
    names, numbers = pa.array(keys), None
    if not pa.types.is_string(names.type) or names.null_count or texts - {str, np.str_}:
        raise DeclinedError("a key is not plain text, and its value is text")
    if kinds == texts:
        words = pa.array(values, pa.string())
    else:
        is_text = list(map(isinstance, values, repeat(str)))
        flags, numbers = np.frombuffer(bytes(is_text), bool), np.ones(len(values))
        numbers[~flags] = np.fromiter(compress(values, (~flags).tobytes()), float)
        places = pa.array(flags.cumsum() - 1, mask=~flags)
        words = pa.array(list(compress(values, is_text)), pa.string()).take(places)
    return pc.binary_join_element_wise(names, words, "=", null_handling="skip"), numbers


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
