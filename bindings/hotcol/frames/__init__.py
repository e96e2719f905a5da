"""Tables in memory: each library's columns to Arrow, and the result back to the same library."""

import sys
from importlib import import_module
from typing import Any

import numpy as np
import pyarrow as pa

from hotcol.frames.arrow import ArrowFrame
from hotcol.frames.base import Frame
from hotcol.frames.numpy import NumPyFrame


def frame_of(table: Any) -> Frame | None:
    """None if this is no table in memory. A library that was never imported cannot have made it."""
    if isinstance(table, Frame):
        return table
    if isinstance(table, pa.Table | pa.RecordBatch | pa.Array | pa.ChunkedArray):
        return ArrowFrame(table)
    if (pd := sys.modules.get("pandas")) and isinstance(
        table, pd.DataFrame | pd.Series | pd.Index | pd.api.extensions.ExtensionArray
    ):
        from hotcol.frames.pandas import PandasFrame

        return PandasFrame(table)
    if (pl := sys.modules.get("polars")) and isinstance(table, pl.DataFrame | pl.Series):
        from hotcol.frames.polars import PolarsFrame

        return PolarsFrame(table)
    if isinstance(table, list | tuple):
        cells = np.array(table, dtype=object)
        floats = cells.size and all(type(cell) is float for cell in cells.flat)
        return NumPyFrame(cells.astype(float) if floats else cells)
    if isinstance(table, np.ndarray) or (
        hasattr(table, "__array__") and not hasattr(table, "__arrow_c_stream__")
    ):
        return NumPyFrame(np.asanyarray(table))
    return None


def empty_frame(container: str, n_rows: int) -> Frame:
    """A table without columns, which rebuilds others as "pandas", "polars", "arrow" or "numpy"."""
    table: Any = pa.Table.from_arrays([], [])
    if container == "pandas":
        table = import_module("pandas").DataFrame(index=range(n_rows))
    elif container == "polars":
        table = import_module("polars").DataFrame()
    elif container == "numpy":
        table = np.empty((n_rows, 0))
    frame = frame_of(table)
    assert frame
    return frame
