"""pandas frames and series."""

import threading
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hotcol.frames.arrays import number_dtype, side_by_side, to_numpy, with_nans
from hotcol.frames.base import Frame, Output, from_python, plain
from hotcol_engine.columns import is_vector
from hotcol_engine.team import Team
from hotcol_kernels.jit import Array

_COPY_ON_WRITE = int(pd.__version__.split(".")[0]) >= 3
_MANY_COLUMNS = 32  # from here on, a Series for each costs more than looking for one array


class PandasFrame(Frame):
    container = "pandas"

    def __init__(self, given: Any) -> None:
        if not isinstance(given, pd.DataFrame | pd.Series):
            given = pd.Series(given, dtype=given.dtype, copy=False)
        single = isinstance(given, pd.Series)
        self._frame = (
            given.to_frame("x0" if given.name is None else given.name) if single else given
        )
        self._labels = self._frame.columns.tolist()
        super().__init__([str(label) for label in self._labels], len(given), single)
        self.index = given.index.view()  # to be renamed apart from the input's
        self._lock = threading.Lock()

    @cached_property
    def array(self) -> Array | None:
        frame = self._frame
        if len(self.names) < _MANY_COLUMNS:
            return None
        with self._lock:
            dtype, *others = set(frame.dtypes.tolist())
            numbers = not others and isinstance(dtype, np.dtype) and dtype.kind in "iuf"
            whole = numbers and all(_is_one_array(frame.iloc[:1, :end]) for end in (2, None))
            return frame.to_numpy() if whole else None

    def column(self, name: str) -> pa.ChunkedArray:
        if self.array is not None:
            return from_python(name, self.array[:, self.position[name]])
        series = self._series(name)
        if isinstance(series.dtype, np.dtype):
            return from_python(name, series.to_numpy())
        if isinstance(own := series.array, pd.arrays.ArrowExtensionArray):
            return own.__arrow_array__()
        if isinstance(own, pd.Categorical):
            levels = own.categories
            if isinstance(levels, pd.IntervalIndex):
                levels = np.array([_interval_text(level) for level in levels], object)
            elif isinstance(levels, pd.PeriodIndex):
                levels = levels.to_timestamp()
            codes, values = own.codes, from_python(name, levels).combine_chunks()
            indices = pa.array(codes, mask=codes < 0 if len(codes) and codes.min() < 0 else None)
            array = pa.DictionaryArray.from_arrays(indices, values, ordered=own.ordered, safe=False)
            return pa.chunked_array([array])
        if isinstance(series.dtype, pd.SparseDtype):
            series = series.sparse.to_dense()
        elif isinstance(series.dtype, pd.PeriodDtype):  # Arrow would keep only their ordinals
            series = series.dt.start_time
        return from_python(
            name, series.to_numpy() if isinstance(series.dtype, np.dtype) else series
        )

    def rebuild(self, outputs: list[Output], team: Team) -> Any:
        def column(output: Output) -> Any:
            if output.values is not None:
                return _array(output.values, output.nullable, team)
            series = self._series(output.name)
            return series if _COPY_ON_WRITE else series.copy()

        columns, labels = list(map(column, outputs)), self._labels_of([o.name for o in outputs])
        if self.single and len(columns) == 1:
            return pd.Series(columns[0], self.index, name=labels.tolist()[0], copy=False)
        if (whole := side_by_side(columns)) is not None:
            return pd.DataFrame(whole, self.index, labels, copy=False)
        frame = pd.DataFrame(dict(enumerate(columns)), self.index, copy=False)
        frame.columns = labels
        return frame

    def _labels_of(self, names: list[str]) -> Any:
        """The input's own, of whatever type, and the name of their axis."""
        axis, places = self._frame.columns, list(map(self.position.get, names))
        if None not in places:
            return axis.take(places)
        labels = [
            n if at is None else self._labels[at] for n, at in zip(names, places, strict=True)
        ]
        all_text = all(isinstance(label, str) for label in labels)
        return pd.Index(labels, name=axis.name, dtype=None if all_text else object)

    def _series(self, name: str) -> Any:
        label = self._labels[at := self.position[name]]
        with self._lock:  # pandas fills its caches on first use, and not safely
            findable = self._frame.columns.is_unique and not callable(label)
            return self._frame[label] if findable else self._frame.iloc[:, at]  # 3 times as slow


def _is_one_array(frame: Any) -> bool:
    """If not, `to_numpy` copies."""
    return bool(np.may_share_memory(frame.to_numpy(), frame.iloc[:, 0].to_numpy()))


def _interval_text(interval: Any) -> str:
    """The same for ends of 5 and of 5.0."""
    ends = (interval.left, interval.right)
    inside = ", ".join(str(end).removesuffix(".0") for end in ends)
    return "(["[interval.closed_left] + inside + ")]"[interval.closed_right]


def _array(values: pa.ChunkedArray, nullable: bool, team: Team) -> Any:
    if (dtype := number_dtype(values.type)) is None:
        if is_vector(values.type):
            return pd.arrays.ArrowExtensionArray(values)
        nullables = {pa.bool_(): pd.BooleanDtype()} if nullable else {}
        return plain(values).to_pandas(types_mapper=nullables.get).array.copy()  # writable
    if dtype.kind == "f":
        return with_nans(values, dtype, dtype, team)
    numbers = to_numpy(values, dtype)
    return pd.arrays.IntegerArray(numbers, _missing(values)) if nullable else numbers


def _missing(values: pa.ChunkedArray) -> Array:
    if not values.null_count:
        return np.zeros(len(values), bool)
    bits = values.is_null().combine_chunks()
    flags = np.unpackbits(np.frombuffer(bits.buffers()[1], np.uint8), bitorder="little")
    return flags[bits.offset :][: len(bits)].view(bool)
