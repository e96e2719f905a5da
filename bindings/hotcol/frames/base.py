"""What each table library provides."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from hotcol_engine.buffers import to_arrow
from hotcol_engine.columns import is_view
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.levels import level_type
from hotcol_engine.team import Team
from hotcol_kernels.jit import Array

_UNCONVERTIBLE = (pa.ArrowException, ArithmeticError, TypeError, ValueError)


class Output(NamedTuple):
    """A column of the result. Without `values` it is the input's own, which is not converted."""

    name: str
    values: pa.ChunkedArray | None
    nullable: bool  # whether the step can give missing values, in this table or any other


class Frame(ABC):
    """A table, or a single column, of one library."""

    container: str  # its name for `set_output`
    unnamed = False  # whether its columns are known only by position

    def __init__(self, names: Sequence[str], n_rows: int, single: bool) -> None:
        self.n_rows, self.single = n_rows, single
        self.rename(names)

    def rename(self, names: Sequence[str]) -> None:
        """Know the columns by these names."""
        self.names, self.position = list(names), {name: n for n, name in enumerate(names)}

    def gives(self, container: str) -> bool:
        """Whether `rebuild` gives that. Any but the default is a table, even of one column."""
        if container != "default":
            self.single = False
        return container in ("default", self.container)

    @property
    def array(self) -> Array | None:
        """The table as (rows x columns), if it lies in memory as one NumPy array."""
        return None

    @property
    def floats(self) -> Array | None:
        """That array, if kernels can read it where it lies."""
        array: Any = self.array
        plain = type(array) in (np.ndarray, np.memmap) and array.flags.aligned
        return array if plain and array.dtype in (np.float32, np.float64) else None

    @abstractmethod
    def column(self, name: str) -> pa.ChunkedArray:
        """One column in Arrow, without a copy where that is possible."""

    @abstractmethod
    def rebuild(self, outputs: list[Output], team: Team) -> Any:
        """The same kind of table with these columns."""


def is_swapped(dtype: Any) -> bool:
    """Whether it has the other byte order than this machine's, which Arrow and pandas refuse."""
    return isinstance(dtype, np.dtype) and not dtype.isnative


def native(values: Any) -> Any:
    """The same, unless it is a column in the other byte order."""
    swapped = is_swapped(getattr(values, "dtype", None))
    return values.astype(values.dtype.newbyteorder("=")) if swapped else values


def from_python(name: str, values: Any) -> pa.ChunkedArray:
    """A NumPy or pandas column in Arrow."""
    values = native(values)
    flat = type(values) is np.ndarray and values.ndim == 1
    if flat and values.dtype.kind in "iuf" and values.itemsize <= 8:
        return pa.chunked_array([to_arrow(np.ascontiguousarray(values))])  # kernels know NaN
    try:
        array = pa.array(values, _map_type(values), from_pandas=True)
    except _UNCONVERTIBLE:
        array = None
    if array is None or (values.dtype == object and _may_be_cut(values, array)):
        array = _from_mixed(name, values)
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])


def _map_type(values: Any) -> pa.DataType | None:
    """Dicts of numbers are tokens with weights. Arrow would make a field of every token."""
    if values.dtype != object or values.ndim != 1:
        return None
    first = next((item for item in values if not _is_missing(item) and not _is_empty(item)), None)
    if first is None and any(map(_is_empty, values)):
        return pa.map_(pa.string(), pa.float64())
    if isinstance(first, dict) and all(isinstance(value, Real | None) for value in first.values()):
        return pa.map_(pa.array(list(first)).type, pa.float64())
    return None


def _is_empty(item: Any) -> bool:
    return isinstance(item, dict) and not item


def _may_be_cut(values: Any, array: pa.Array) -> bool:
    """Arrow cuts what follows a time to that time's type, and drops pandas' nanoseconds."""
    if not pa.types.is_temporal(array.type):
        return False
    present = np.asarray(values)[np.asarray(array.is_valid())]
    type_, *others = set(map(type, present))
    if others or type_.__module__ not in ("datetime", "numpy"):
        return True
    return type_ is datetime and len({item.tzinfo is None for item in present}) > 1


def _from_mixed(name: str, values: Any) -> pa.Array:
    """Python objects that Arrow's own conversion refuses or changes."""
    items = [item.item() if isinstance(item, np.generic) else native(item) for item in values]
    items = [None if _is_missing(item) else item for item in items]
    if (array := _in_one_type(items)) is not None:
        return array
    # The shortest start that fails ends with the value to blame.
    stop = bisect_left(range(len(items)), True, key=lambda n: _in_one_type(items[:n]) is None)
    examples = {_form(item): item for item in items[:stop] if item is not None}.values()
    mixed = " and ".join(f"{show(item)} ({type(item).__name__})" for item in examples)
    raise HotcolError(
        f"Column {show(name)} holds {mixed}, which no one type of Arrow's holds exactly. "
        "Convert it to valid text, or to one type of number or time."
    )


def _form(item: Any) -> tuple[type, bool]:
    return type(item), getattr(item, "tzinfo", None) is not None


def _in_one_type(items: list[Any]) -> pa.Array | None:
    """Numbers mix, and so do dates and timestamps that agree on having a zone. Nothing else."""
    forms = {_form(item) for item in items if item is not None}
    types, zoned = {form[0] for form in forms}, {form[1] for form in forms}
    if types <= {bool, int, float, Decimal}:
        for type_ in (float, Decimal):
            with suppress(*_UNCONVERTIBLE):
                return pa.array([i if i is None else _recast(i, type_) for i in items])
        return None
    with suppress(*_UNCONVERTIBLE):
        fine = any(getattr(i, "nanosecond", 0) or getattr(i, "nanoseconds", 0) for i in items)
        unit = "ns" if fine else "us"  # microseconds reach further
        if all(issubclass(type_, date) for type_ in types) and len(zoned) == 1:
            moments = [datetime.combine(i, time()) if type(i) is date else i for i in items]
            return pa.array(moments, pa.timestamp(unit, "UTC" if True in zoned else None))
        if all(issubclass(type_, timedelta) for type_ in types):
            return pa.array(items, pa.duration(unit))
        if len(forms) == 1:
            return pa.array(items)
    return None


def _recast(number: Any, type_: type) -> Any:
    """The float or decimal that has the number's key, so that its neighbours change nothing."""
    if isinstance(number, float) == (type_ is float):
        return type_(number)
    if -(2**63) <= number < 2**64 and number == int(number):
        if type_(number) == number:
            return type_(number)
    elif type(number)(short := Decimal(f"{float(number):.15g}")) == number:
        return type_(short)
    raise ValueError(number)


def _is_missing(item: Any) -> bool:
    return (
        item is None
        or type(item).__name__ in ("NAType", "NaTType")
        or (isinstance(item, float) and item != item)
        or (isinstance(item, Decimal) and item.is_nan())
    )


def plain(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without a dictionary of views, which pyarrow cannot convert."""
    if pa.types.is_dictionary(type_ := values.type) and is_view(type_.value_type):
        return values.cast(pa.dictionary(pa.int32(), level_type(type_), type_.ordered))
    return values
