"""pandas frames and series."""

import threading
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hotcol.frames.base import Frame, Output, from_python, to_numpy
from hotcol_engine.team import Team


class PandasFrame(Frame):
    def __init__(self, given: Any) -> None:
        single = isinstance(given, pd.Series)
        self._frame = (
            given.to_frame("x0" if given.name is None else given.name) if single else given
        )
        self._labels = self._frame.columns.tolist()
        super().__init__([str(label) for label in self._labels], len(given), single)
        self.index = given.index
        self._lock = threading.Lock()

    def column(self, name: str) -> pa.ChunkedArray:
        series = self._series(name)
        if isinstance(series.dtype, pd.CategoricalDtype):
            levels = series.cat.categories
            levels = levels.astype(str) if isinstance(levels, pd.IntervalIndex) else levels
            codes, values = series.array.codes, from_python(name, levels).combine_chunks()
            indices = pa.array(codes, mask=codes < 0 if len(codes) and codes.min() < 0 else None)
            array = pa.DictionaryArray.from_arrays(
                indices, values, ordered=series.cat.ordered, safe=False
            )
            return pa.chunked_array([array])
        if isinstance(series.dtype, pd.SparseDtype):
            series = series.sparse.to_dense()
        return from_python(
            name, series.to_numpy() if isinstance(series.dtype, np.dtype) else series
        )

    def rebuild(self, outputs: list[Output], team: Team) -> Any:
        columns = {}
        for name, values, nullable in outputs:
            label = self._labels[self.position[name]] if name in self.position else name
            if values is None:
                columns[label] = self._series(name)
            else:
                columns[label] = pd.Series(
                    _array(values, nullable), self.index, name=label, copy=False
                )
        if self.single and len(columns) == 1:
            return next(iter(columns.values()))
        return pd.DataFrame(columns, index=self.index, copy=False)

    def _series(self, name: str) -> Any:
        with self._lock:  # pandas fills its caches on first use, and not safely
            return self._frame[self._labels[self.position[name]]]


def _array(values: pa.ChunkedArray, nullable: bool) -> Any:
    if pa.types.is_dictionary(values.type):
        return values.to_pandas().array
    numbers, missing = to_numpy(values)
    if numbers.dtype.kind == "f":
        return numbers if missing is None else np.where(missing, np.nan, numbers)
    if not nullable:
        return numbers
    return pd.arrays.IntegerArray(
        numbers, np.zeros(len(numbers), bool) if missing is None else missing
    )
