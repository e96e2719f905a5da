"""What the steps with many outputs, mostly zeros, share."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from hotcol.steps.base import Step
from hotcol_engine.buffers import to_arrow
from hotcol_engine.columns import Column
from hotcol_engine.graph import Made, Node
from hotcol_engine.inverse import INDICES
from hotcol_engine.lists import as_lists
from hotcol_engine.rows import Rows
from hotcol_engine.sparse import MAX_DENSE, Entries, dense, joined


@dataclass(eq=False, repr=False)
class Sparse(Step):
    """Its entries become dense columns, columns of lists, or part of a sparse matrix."""

    takes_lists = True

    @abstractmethod
    def width(self, node: Node) -> int: ...

    @abstractmethod
    def names(self, node: Node) -> list[str]: ...

    @abstractmethod
    def entries(self, node: Node, rows: Rows) -> Entries: ...

    def _announce(self, node: Node, dtype: str, lists: bool, with_values: bool) -> list[Made]:
        stem, type_ = self.stem(node), self._type(dtype)
        if lists:
            types = {"indices": INDICES} | ({"values": pa.large_list(type_)} if with_values else {})
            return [Made(f"{stem}_{tail}", own, firm=False) for tail, own in types.items()]
        if self.width(node) > MAX_DENSE:
            return [Made(f"{stem}_*", pa.null(), firm=False)]
        return [Made(name, type_, firm=False) for name in self.names(node)]

    def encode(self, node: Node, rows: Rows) -> list[Column]:
        entries, type_ = self.entries(node, rows), node.outputs[-1].type
        if not pa.types.is_nested(type_):
            columns = dense(entries, len(node.outputs), type_.to_pandas_dtype(), rows.team)
            return [[to_arrow(column)] for column in columns]
        dtype = type_.value_type.to_pandas_dtype() if len(node.outputs) > 1 else np.uint8
        indices, offsets, values = joined([entries], [0], dtype, rows.team)
        return [[as_lists(offsets, own)] for own in (indices, values)[: len(node.outputs)]]
