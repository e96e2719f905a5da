"""What each table library provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from hotcol_engine.buffers import to_arrow, values_of
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.team import Team
from hotcol_kernels.jit import Array


class Output(NamedTuple):
    """A column of the result. Without `values` it is the input's own, which is not converted."""

    name: str
    values: pa.ChunkedArray | None
    nullable: bool  # whether the step can give missing values, in this table or any other


class Frame(ABC):
    """A table, or a single column, of one library."""

    unnamed = False  # whether its columns are known only by position

    def __init__(self, names: Sequence[str], n_rows: int, single: bool) -> None:
        self.names, self.n_rows, self.single = list(names), n_rows, single
        self.position = {name: number for number, name in enumerate(names)}

    @abstractmethod
    def column(self, name: str) -> pa.ChunkedArray:
        """One column in Arrow, without a copy where that is possible."""

    @abstractmethod
    def rebuild(self, outputs: list[Output], team: Team) -> Any:
        """The same kind of table with these columns."""


def from_python(name: str, values: Any) -> pa.ChunkedArray:
    """A NumPy or pandas column in Arrow."""
    if type(values) is np.ndarray and values.dtype.kind in "iuf" and values.itemsize <= 8:
        return pa.chunked_array([to_arrow(np.ascontiguousarray(values))])  # kernels know NaN
    try:
        array = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, UnicodeError) as error:
        array = _from_mixed(name, values, error)
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])


def _from_mixed(name: str, values: Any, error: Exception) -> pa.Array:
    """Python numbers that no one integer or float type holds are decimals. Nothing else mixes."""
    items = [item.item() if isinstance(item, np.generic) else item for item in values]
    items = [None if _is_missing(item) else item for item in items]
    examples = {type(item): item for item in items if item is not None}
    with suppress(pa.ArrowException, ArithmeticError):
        if examples.keys() <= {bool, int, float, Decimal}:
            exact = (
                Decimal(repr(i) if isinstance(i, float) else i) if i is not None else i
                for i in items
            )
            return pa.array(list(exact))
    with suppress(pa.ArrowException, OverflowError, UnicodeError):
        if len(examples) == 1:
            return pa.array(items)
    mixed = " and ".join(f"{show(item)} ({type_.__name__})" for type_, item in examples.items())
    raise HotcolError(
        f"Column {show(name)} holds {mixed}, which is not one type that Arrow has ({error}). "
        "Convert it to text or to numbers."
    )


def _is_missing(item: Any) -> bool:
    return (
        item is None
        or type(item).__name__ in ("NAType", "NaTType")
        or (isinstance(item, float) and item != item)
    )


def to_numpy(values: pa.ChunkedArray) -> tuple[Array, Array | None]:
    """A step's numbers as a writable array, and which of them are missing if any is."""
    dtype = values.type.to_pandas_dtype()
    parts = [values_of(chunk, dtype) for chunk in values.chunks]
    joined = parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, dtype), *parts])
    if not values.null_count:
        return np.require(joined, requirements="W"), None
    bits = values.is_null().combine_chunks()
    missing = np.unpackbits(np.frombuffer(bits.buffers()[1], np.uint8), bitorder="little")
    return np.require(joined, requirements="W"), missing[bits.offset :][: len(bits)].view(bool)
