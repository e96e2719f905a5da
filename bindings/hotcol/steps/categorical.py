"""Text that stays as it is, in a type that a model takes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from hotcol.options import refuse
from hotcol.steps.base import Step
from hotcol_engine.buffers import to_arrow
from hotcol_engine.columns import Column, decoded
from hotcol_engine.graph import THE_SAME, WORDS, Choose, Field, Made, Node
from hotcol_engine.levels import level_type
from hotcol_engine.rows import Rows
from hotcol_engine.states.pool import States
from hotcol_engine.tables import bits_where
from hotcol_engine.vocabulary import Vocabulary


@dataclass(eq=False, repr=False)
class AsCategorical(Step):
    """Text as a categorical of the same values, which LightGBM takes where it refuses text.

    It learns nothing, so each batch has its own dictionary. Missing values stay missing.

    >>> import pyarrow as pa
    >>> column = AsCategorical("id").fit_transform(pa.table({"id": ["a7", None]}))["id"]
    >>> column.to_pylist(), pa.types.is_dictionary(column.type)
    (['a7', None], True)
    """

    takes, gives, nullable = WORDS, THE_SAME, True

    def _check(self) -> None:
        if self.dtype is not None:
            raise refuse(self, "dtype", "None, as the values stay as they are")

    def inputs(self, choose: Choose) -> list[list[Field]]:
        for [field] in (nodes := super().inputs(choose)):
            if not field.node and pa.types.is_null(field.type):
                field.kind = None  # whatever it holds later is spelt out
        return nodes

    def inverse_transform(self, X: Any, *, to: Any = None, overwrite: bool = False) -> Any:
        """Plain text again."""
        return self._invert(X, to, overwrite)

    def inverse_type(self, node: Node) -> pa.DataType:
        return node.outputs[0].type.value_type

    def decode(self, node: Node, fields: list[Field], rows: Rows) -> list[Column]:
        return [[decoded(chunk).cast(self.inverse_type(node)) for chunk in rows.column(fields[0])]]

    def outputs(self, node: Node, states: States | None) -> list[Made]:
        own = level_type(node.input.type)
        binary = pa.types.is_binary(own) or pa.types.is_large_binary(own)
        values = (
            pa.large_binary() if binary or pa.types.is_fixed_size_binary(own) else pa.large_string()
        )
        return self._one(node, pa.dictionary(pa.int32(), values))

    def encode(self, node: Node, rows: Rows) -> list[Column]:
        vocabulary, type_ = Vocabulary(), node.outputs[0].type.value_type
        column = (
            rows.column(node.input) if node.input.kind else self.decode(node, node.inputs, rows)[0]
        )
        codes = vocabulary.add([pa.nulls(1), *column], rows.team)[1:]
        places = np.subtract(codes, 2, out=codes).view(np.int32)  # missing had the first code, 1
        validity = bits_where(places, lambda own: own >= 0, rows.team)
        np.maximum(places, 0, out=places)
        levels = vocabulary.to_table()["key"].chunk(0)[1:].cast(type_)
        return [[pa.DictionaryArray.from_arrays(to_arrow(places, validity), levels, safe=False)]]
