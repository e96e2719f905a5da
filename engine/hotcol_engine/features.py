"""The hashing trick for many columns, tokens and weights, into one space."""

import numpy as np

from hotcol_engine.buffers import empty, texts
from hotcol_engine.columns import NUMBERS, Column, describe, kind_of, tidy
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.graph import Field
from hotcol_engine.hashing import WHOLE_HASH, hash_column
from hotcol_engine.numbers import as_floats, is_valid
from hotcol_engine.rows import Rows
from hotcol_engine.sparse import Entries
from hotcol_kernels.jit import Array
from hotcol_kernels.sparse import sign_hashes


def _weights(column: Column, name: str) -> Array:
    """A missing weight is 0."""
    for chunk in (chunk for chunk in column if kind_of(chunk.type) not in (NUMBERS, None)):
        raise HotcolError(
            f"The weights in column {show(name)} are {describe(chunk.type)}, not numbers."
        )
    weights = as_floats(tidy(column))
    if not np.isfinite(weights).all():
        if np.isinf(weights).any():
            raise HotcolError(f"Column {show(name)} holds an infinite weight. Clip it.")
        weights[np.isnan(weights)] = 0
    return weights


def _token_weights(rows: Rows, field: Field, weight: Field) -> Array:
    """A weight for each token, from one for each row or from lists as long as the tokens'."""
    offsets, given = rows.tokens(field).offsets, rows.tokens(weight)
    weights = _weights(given.keys, weight.name)
    if given.offsets is None:
        return weights if offsets is None else np.repeat(weights, np.diff(offsets))
    offsets = np.arange(rows.n_rows + 1) if offsets is None else offsets
    lengths, given_lengths = np.diff(offsets), np.diff(given.offsets)
    if (same := lengths == given_lengths).all():
        return weights
    wrong = ~same & is_valid(rows.column(field)) & is_valid(rows.column(weight))
    if wrong.any():
        row = int(wrong.argmax())
        raise HotcolError(
            f"Column {show(field.name)} has {lengths[row]} tokens in {rows.batch.place(row)}, but "
            f"{show(weight.name)} has {given_lengths[row]} weights. Give one for each."
        )
    spread = np.zeros(offsets[-1])
    spread[np.repeat(same, lengths)] = weights[np.repeat(same, given_lengths)]
    return spread


def hashed_entries(
    rows: Rows,
    field: Field,
    weight: Field | None,
    seed: int,
    buckets: int,
    signed: bool,
    dtype: str,
) -> Entries:
    """A column's features, in any order. One that is its own weight is one feature, keyed ""."""
    tokens, team = rows.tokens(field), rows.team
    keys = [texts([""])] if weight is field else tokens.keys
    hashes = hash_column(keys, "xxh3", field.name, seed, WHOLE_HASH, team).view(np.uint64)
    weights = _weights(tokens.weights, field.name) if tokens.weights else None
    if weight:
        given = _token_weights(rows, field, weight)
        weights = given if weights is None else weights * given
        hashes = np.full(len(given), hashes[0]) if weight is field else hashes
    if weights is not None and np.abs(weights).max(initial=0) > np.finfo(dtype).max:
        raise HotcolError(f"A weight of column {show(field.name)} is too large for {dtype}.")
    indices, values = empty(len(hashes), np.int32), empty(len(hashes), dtype)

    def fill(at: slice) -> None:
        values[at] = 1 if weights is None else weights[at]
        sign_hashes(hashes[at], np.uint64(buckets), signed, indices[at], values[at])

    team.split(len(hashes), fill)
    return Entries(indices, tokens.offsets, values)
