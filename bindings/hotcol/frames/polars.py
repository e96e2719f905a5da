"""Polars frames and series."""

from typing import Any

import polars as pl
import pyarrow as pa

from hotcol.frames.base import Frame, Output, from_python
from hotcol_engine.team import Team

_VIEWS = pl.CompatLevel.newest()


class PolarsFrame(Frame):
    container = "polars"

    def __init__(self, given: pl.DataFrame | pl.Series) -> None:
        self._columns = [given] if isinstance(given, pl.Series) else given.get_columns()
        single = isinstance(given, pl.Series)
        names = [series.name or ("x0" if single else "") for series in self._columns]
        super().__init__(names, len(given), single)

    def column(self, name: str) -> pa.ChunkedArray:
        series = self._columns[self.position[name]]
        if (kind := type(series.dtype)) is pl.Object:
            return from_python(name, series.to_numpy())
        if kind is pl.Int128 or kind is pl.UInt128:
            try:
                series = series.cast(pl.Decimal(38, 0))
            except pl.exceptions.InvalidOperationError:  # 39 digits: too many for Polars' decimals
                digits = series.cast(pl.String).to_arrow()
                return pa.chunked_array([digits.cast(pa.decimal256(39, 0))])
        # Any other way out copies the strings, or joins the caller's chunks.
        chunks = series.get_chunks() if series.n_chunks() > 1 else [series]
        return pa.chunked_array([c.to_arrow(compat_level=_VIEWS) for c in chunks])

    def rebuild(self, outputs: list[Output], team: Team) -> Any:
        columns = [
            self._columns[self.position[name]] if values is None else _series(name, values)
            for name, values, _ in outputs
        ]
        if self.single and len(columns) == 1:
            return columns[0]
        frame = pl.DataFrame(columns)
        frame.columns = [output.name for output in outputs]  # Polars renames "" to column_0
        return frame


def _series(name: str, values: pa.ChunkedArray) -> pl.Series:
    if not values.num_chunks:
        return pl.Series(name, pa.nulls(0, values.type))
    if getattr(values.type, "ordered", False) and values.chunks[-1].dictionary.equals(
        values.chunk(0).dictionary
    ):
        labels = pl.Series(name, values.chunk(0).dictionary)
        if labels.dtype == pl.String:
            labels = labels.cast(pl.Enum(labels))
        return labels.gather(_series(name, pa.chunked_array([c.indices for c in values.chunks])))
    chunks = [pl.Series(name, chunk) for chunk in values.chunks]
    return chunks[0] if len(chunks) == 1 else pl.concat(chunks, rechunk=False)
