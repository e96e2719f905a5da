"""The peers' tables and answers, from one library's form to another's."""

from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

ARROW, POLARS, PANDAS, NUMPY = "pyarrow", "Polars", "pandas", "NumPy"


def format_of(table: Any) -> str | None:
    if isinstance(table, pa.Table | pl.DataFrame | np.ndarray):
        return ARROW if isinstance(table, pa.Table) else NUMPY if hasattr(table, "ndim") else POLARS
    return PANDAS if hasattr(table, "iloc") else None


def _named(columns: Any) -> dict[str, Any]:
    return {f"x{number}": column for number, column in enumerate(columns)}


def convert(table: Any, wanted: str) -> Any:
    """`table` may be a list of columns too. A sparse matrix stays one."""
    if (own := format_of(table)) == wanted or hasattr(table, "tocsr"):
        return table
    if own == NUMPY and wanted == PANDAS:
        import pandas as pd

        return pd.DataFrame(table, columns=list(_named(table.T)), copy=False)
    if own in (POLARS, PANDAS) and wanted == NUMPY:
        return table.to_numpy()
    if wanted == NUMPY:
        columns = [np.asarray(column) for column in (table.columns if own else table)]
        return columns[0][:, None] if len(columns) == 1 else np.array(columns).T
    if own == POLARS:
        table = table.to_arrow()
    elif own == PANDAS:
        table = pa.Table.from_pandas(table, preserve_index=False)
    elif own != ARROW:
        columns = table.T if own == NUMPY else table
        table = pa.table(_named(map(_in_arrow, columns)))
    return (
        table if wanted == ARROW else pl.DataFrame(table) if wanted == POLARS else table.to_pandas()
    )


def _in_arrow(column: Any) -> Any:
    if isinstance(column, np.ndarray):
        return pa.array(column, from_pandas=column.dtype.kind in "fO")
    return column.to_arrow() if isinstance(column, pl.Series) else column
