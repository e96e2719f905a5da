"""Text that stays as it is, in a type that a model takes."""

from dataclasses import dataclass

import pyarrow as pa

from hotcol.options import refuse
from hotcol.steps.base import Step
from hotcol_engine.columns import Column
from hotcol_engine.graph import THE_SAME, WORDS, Made, Node
from hotcol_engine.levels import level_type
from hotcol_engine.own_units import as_type
from hotcol_engine.rows import Rows
from hotcol_engine.states.pool import States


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

    def outputs(self, node: Node, states: States | None) -> list[Made]:
        own = level_type(node.input.type)
        binary = pa.types.is_binary(own) or pa.types.is_large_binary(own)
        values = (
            pa.large_binary() if binary or pa.types.is_fixed_size_binary(own) else pa.large_string()
        )
        return self._one(node, pa.dictionary(pa.int32(), values))

    def encode(self, node: Node, rows: Rows) -> list[Column]:
        name, type_ = node.input.name, node.outputs[0].type.value_type

        def coded(chunk: pa.Array) -> pa.Array:
            return as_type(chunk, type_, name).dictionary_encode()

        return [rows.team.map(coded, rows.column(node.input))]
