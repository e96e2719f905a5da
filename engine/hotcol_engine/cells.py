"""Single Python values, for the steps that can encode one without making a column of it."""

import struct
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hotcol_engine.buffers import for_kernel
from hotcol_engine.keys import MAX_KEY_BYTES
from hotcol_kernels.jit import Array
from hotcol_kernels.keys import FLOATS, OFFSETS, SIGNED_INTS

# From a str, an int64 or a float that is not NaN, of its column's kind, to a node's outputs. None
# leaves the value to the step's `encode`, as for an error.
type Shortcut = Callable[[Any], Sequence[Any] | None]

_whole, _real = struct.Struct("<q").pack, struct.Struct("<d").pack


def is_plain(value: Any, text: bool) -> bool:
    """Whether a shortcut takes this value, in a column of text or of numbers."""
    kind = type(value)
    if text:
        return kind is str and len(value) < MAX_KEY_BYTES // 4
    return -(2**63) <= value < 2**63 if kind is int else kind is float and value == value


def key_of(value: Any) -> tuple[int, bytes]:
    """See `hotcol_kernels.cells`."""
    if type(value) is str:
        return OFFSETS, value.encode()
    return (SIGNED_INTS, _whole(value)) if type(value) is int else (FLOATS, _real(value))


def by_code(vocabulary: Any, tables: Sequence[Array], unknown: str) -> Shortcut:
    """For outputs that are each a table's entry."""
    code_of, entries = vocabulary.finder(), [table.item for table in tables]

    def shortcut(value: Any) -> list[Any] | None:
        code = code_of(value)
        return [entry(code) for entry in entries] if code or unknown != "error" else None

    return shortcut


def by_float(function: Callable[[Array, Array], int], dtype: str) -> Shortcut:
    """For a function that `map_floats` takes."""

    def shortcut(value: Any) -> list[Any] | None:
        out = np.empty(1, dtype)
        return None if function(for_kernel(np.array([value], float)), out) else out.tolist()

    return shortcut
