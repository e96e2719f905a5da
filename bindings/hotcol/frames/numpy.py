"""NumPy arrays. Their columns are x0, x1 and so on, or the fields of a structured array."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hotcol.frames.arrays import number_dtype, side_by_side, to_numpy, with_nans
from hotcol.frames.base import Frame, Output, from_python, plain
from hotcol_engine.buffers import empty
from hotcol_engine.columns import is_vector
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.levels import level_type
from hotcol_engine.team import Team
from hotcol_kernels.jit import Array


class NumPyFrame(Frame):
    container = "numpy"

    def __init__(self, given: Array) -> None:
        if given.ndim not in (1, 2) or (given.dtype.names and given.ndim == 2):
            raise HotcolError(
                f"An array must be rows, or rows by columns, not of shape {given.shape}."
            )
        given = np.asarray(given) if isinstance(given, np.matrix) else given
        self._structured = bool(given.dtype.names)
        self.unnamed, self._as_records = not self._structured, self._structured
        self._array = given[:, None] if given.ndim == 1 and not self._structured else given
        names = given.dtype.names or [f"x{n}" for n in range(self._array.shape[1])]
        super().__init__(names, len(given), given.ndim == 1 and not self._structured)

    @property
    def array(self) -> Array:
        return self._array

    def gives(self, container: str) -> bool:
        self._as_records &= container == "default"
        return super().gives(container)

    def column(self, name: str) -> pa.ChunkedArray:
        values = self._values(name)
        return from_python(name, values.astype(object) if values.dtype.kind == "T" else values)

    def rebuild(self, outputs: list[Output], team: Team) -> Any:
        alone = self.single and len(outputs) == 1

        def array(output: Output) -> Array:
            name, values, nullable = output
            if values is None:
                return self._values(name)
            if not values.type.num_fields:
                return _array(values, nullable, team)
            if is_vector(values.type):
                cells = pa.chunked_array(map(_cells, values.chunks), values.type.value_type)
                return _array(cells, False, team).reshape(-1, values.type.list_size)
            if pa.types.is_nested(values.type) and not alone:
                raise HotcolError(
                    f"Column {show(name)} holds lists, which an array of rows by columns cannot. "
                    'For indices and values, ask for set_output(transform="sparse").'
                )
            return _array(values, nullable, team)

        columns = team.map(array, outputs, leaf=False)
        if self._as_records:
            named = {output.name: column for output, column in zip(outputs, columns, strict=True)}
            fields = [(name, column.dtype, column.shape[1:]) for name, column in named.items()]
            records = np.empty(self.n_rows, fields)
            records = np.ma.array(records) if np.ma.isMaskedArray(self._array) else records
            for name, column in named.items():
                records[name] = column
            return records
        made = all(output.values is not None for output in outputs)
        if len(columns) == 1 and made:
            return columns[0] if self.single or columns[0].ndim == 2 else columns[0][:, None]
        columns = [
            own for column in columns for own in (column.T if column.ndim == 2 else [column])
        ]
        if made and (whole := side_by_side(columns)) is not None:
            return whole
        dtype, shape = _common_dtype(columns), (len(columns), self.n_rows)
        out = (
            np.empty(shape, dtype)
            if dtype.hasobject
            else empty(shape[0] * shape[1], dtype).reshape(shape)
        )

        def fill(number: int) -> None:
            column = columns[number]
            # A cast to objects would turn nanosecond times into integers.
            out[number] = np.fromiter(column, object) if column.dtype.kind in "mM" else column
            if np.ma.is_masked(column):
                out[number, np.ma.getmask(column)] = np.nan

        team.map(fill, range(len(columns)))
        return out.T

    def _values(self, name: str) -> Array:
        return self._array[name] if self._structured else self._array[:, self.position[name]]


def _cells(vectors: pa.Array) -> pa.Array:
    """A null vector's are null."""
    if vectors.null_count:
        size = vectors.type.list_size
        vectors = vectors.fill_null(pa.scalar([None] * size, vectors.type))
    return vectors.flatten()


def _array(values: pa.ChunkedArray, nullable: bool, team: Team) -> Array:
    """An output that can be missing is a float, whether or not it is here."""
    if isinstance(type_ := values.type, pa.DictionaryType):
        values = plain(values).cast(type_ := level_type(type_))
    if (dtype := number_dtype(type_)) is None:
        return np.require(values.to_numpy(), requirements="W")
    if dtype.kind == "f":
        return with_nans(values, dtype, dtype if dtype.itemsize > 2 else np.float32, team)
    if not (nullable or values.null_count):
        return to_numpy(values, dtype)
    if dtype.itemsize == 8 and _past_floats(*pc.min_max(values).as_py().values()):
        return np.array([np.nan if own is None else own for own in values.to_pylist()], object)
    return with_nans(values, dtype, np.result_type(dtype, np.float32), team)


def _past_floats(low: Any, high: Any) -> bool:
    """Whether float64 might round integers between these, which are None if there are none."""
    return max(int(high or 0), -int(low or 0)) > 2**53


def _common_dtype(columns: list[Array]) -> np.dtype[Any]:
    """One type that changes no value: objects, where no type of number will do."""
    if any(column.dtype.kind not in "biuf" for column in columns):
        return np.dtype(object)
    dtype = np.result_type(*{column.dtype for column in columns})
    if any(map(np.ma.is_masked, columns)):
        dtype = np.result_type(dtype, np.float32)
    for column in columns if dtype.kind == "f" else []:
        wide = column.dtype.kind in "iu" and column.itemsize == 8 and len(column)
        if wide and _past_floats(column.min(), column.max()):
            return np.dtype(object)
    return dtype
