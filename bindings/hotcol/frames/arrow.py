"""pyarrow tables, record batches and arrays."""

from typing import Any

import pyarrow as pa

from hotcol.frames.base import Frame, Output
from hotcol_engine.team import Team


class ArrowFrame(Frame):
    container = "arrow"

    def __init__(self, given: Any) -> None:
        single = isinstance(given, pa.Array | pa.ChunkedArray)
        self._kind = type(given)
        self._table = pa.Table.from_arrays([given], ["x0"]) if single else given
        super().__init__(self._table.schema.names, len(given), single)

    def gives(self, container: str) -> bool:
        self._kind = self._kind if container == "default" else pa.Table
        return super().gives(container)

    def column(self, name: str) -> pa.ChunkedArray:
        column = self._table.column(self.position[name])
        return column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])

    def rebuild(self, outputs: list[Output], team: Team) -> Any:
        schema = self._table.schema
        columns = [self.column(name) if values is None else values for name, values, _ in outputs]
        fields = [
            schema.field(self.position[name])
            if values is None
            else pa.field(name, values.type, nullable)
            for name, values, nullable in outputs
        ]
        if not issubclass(self._kind, pa.Table | pa.ChunkedArray):
            columns = [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in columns]
        if self.single and len(columns) == 1:
            return columns[0]
        # pandas' metadata would give the encoded columns their old types back.
        metadata = {key: text for key, text in (schema.metadata or {}).items() if key != b"pandas"}
        kind = pa.RecordBatch if self._kind is pa.RecordBatch else pa.Table
        return kind.from_arrays(columns, schema=pa.schema(fields, metadata or None))
