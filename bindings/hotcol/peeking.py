"""A look at a table of any size in one pass: a sample of its rows, and which levels are few."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa

from hotcol.job import Call, Job
from hotcol.steps.choosing import Choice
from hotcol_engine.columns import NESTED, Column, decoded, kind_of
from hotcol_engine.errors import HotcolError
from hotcol_engine.fitting import Recipe
from hotcol_engine.graph import Choose, Field, Graph, Learned, Node
from hotcol_engine.levels import level_type
from hotcol_engine.sources.csv.source import Expected
from hotcol_engine.states.folds import Groups
from hotcol_engine.states.pool import States
from hotcol_engine.states.sample import RowSample


class Peeked(NamedTuple):
    fields: list[Field]
    n_rows: int
    sample: dict[Field, pa.ChunkedArray]  # of the target and the fields that are not nested
    n_levels: dict[Field, float]  # of all rows, without missing; infinite past a few thousand
    with_missing: set[Field]  # among those of finitely many levels
    target: Field | None


@dataclass(eq=False, repr=False)
class _Peek(Choice):
    n_rows: int = 0
    most_cells: int = 0
    with_target: bool = False

    @property
    def supervised(self) -> bool:  # type: ignore[override]
        return self.with_target

    def inputs(self, choose: Choose) -> list[list[Field]]:
        try:
            return super().inputs(choose)
        except HotcolError as error:
            alone = self.columns == ["*"]
            why = (
                "there is no column but the target."
                if alone
                else str(error).removeprefix("_Peek: ")
            )
            raise HotcolError(f"Cannot look at the table: {why}") from None

    def needs(self, node: Node, states: States) -> tuple[Any, ...]:
        for field in node.inputs:
            field.type = states.run.source.type(field.name)
            field.kind = kind_of(field.type)
        flat = tuple(field for field in (*node.inputs, *states.targets) if field.kind != NESTED)
        size = min(self.n_rows, max(self.most_cells // max(len(flat), 1), 1000))
        few = [states.get(Groups, field) for field in flat]
        return (states.get(RowSample, flat, size, 0), *few) if flat else ()

    def learn(self, node: Node, states: States, *filled: Any) -> Learned:
        sample = zip(filled[0].fields, filled[0].columns(), strict=True) if filled else ()
        found = {state.fields[0]: state.vocabulary for state in filled[1:]}
        n_levels = {field: own.n_levels if own else math.inf for field, own in found.items()}
        missing = {field for field, own in found.items() if own and own.missing_code}
        columns = {field: _plain(column, field) for field, column in sample}
        n_rows = states.run.source.n_rows or 0
        return {"peeked": Peeked(node.inputs, n_rows, columns, n_levels, missing, states.target)}

    def kept(self, node: Node) -> list[Field]:
        return node.inputs


def _plain(column: Column, field: Field) -> pa.ChunkedArray:
    type_ = level_type(field.type)
    return pa.chunked_array([decoded(chunk).cast(type_) for chunk in column], type_)


def peek(
    X: Any,
    columns: list[str],
    n_rows: int,
    y: Any = None,
    after: Graph | None = None,
    call: Call | None = None,
    most_cells: int = 2**24,
) -> Peeked:
    """`n_rows` is the most to sample, and CSV files are read as the fit `after` would."""
    step: Any = _Peek(columns, n_rows=n_rows, most_cells=most_cells, with_target=y is not None)
    read = after.reading.get("options", {}) if after else {}
    job = Job(X, call or Call())
    graph, _ = job.fit(
        Recipe([step]), y, None, read, False, expected=Expected.after(after) if after else None
    )
    peeked: Peeked = graph.nodes[0].learned["peeked"]
    return peeked
