"""The pass that applies a fitted graph, to memory or to a sink."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from hotcol_engine.columns import Column, all_missing, decoded
from hotcol_engine.errors import HotcolError, nearest, show
from hotcol_engine.graph import Field, Graph, Node, lanes_of, roots_of
from hotcol_engine.outputs.sinks import Sink, TableSink
from hotcol_engine.rows import Rows, Run
from hotcol_engine.sources.base import Batch, Source


def layout_for(graph: Graph, source: Source) -> list[Field]:
    """The output's columns: those of the fit in its order, then any that it never saw."""
    present = set(source.names)
    for name in (root.name for node in graph.nodes for root in node.required):
        if name not in present and name != graph.target:
            hint = nearest(name, source.names)
            raise HotcolError(
                f"Column {show(name)} was fitted, but is absent{source.where}. {hint}"
            )
    absent = {root for root in roots_of(graph.layout) if root.name not in present}
    layout = [field for field in graph.layout if not absent or absent.isdisjoint(field.roots)]
    others = [name for name in source.names if name not in graph.inputs and graph.keep_others]
    refuse_output_names(others, {field.name for field in layout}, source.where)
    if not layout and not others:
        raise HotcolError("The result has no column: the steps made none, and none passes through.")
    return layout + [Field(name) for name in others]


def refuse_output_names(others: Iterable[str], outputs: Container[str], where: str) -> None:
    for name in (name for name in others if name in outputs):
        raise HotcolError(
            f"Column {show(name)}{where} has the name of an output. Rename or drop it."
        )


def in_lanes[Span: Field | Node](
    run: Run, batch: Batch, spans: Sequence[Span], make: Callable[[Rows, Span], Any]
) -> list[Any]:
    """What `make` gives each span. An input column, with all that is made of it, is a task."""
    lanes = lanes_of(spans, lambda span: span.roots)
    made: dict[Span, Any] = {}

    def encode(lane: list[Span]) -> None:
        rows = Rows(run, batch)
        for span in lane:
            made[span] = make(rows, span)
        rows.forget()
        run.progress.advance(batch.n_rows / len(lanes))

    run.team.map(encode, lanes, leaf=False)
    return [made[span] for span in spans]


def output_column(rows: Rows, field: Field) -> Column:
    return rows.column(field) if field.node else _passed_through(rows, field)


def last_batches(run: Run, layout: Sequence[Field | Node]) -> Iterator[Batch]:
    """Start the pass that makes these outputs."""
    names = [*(root.name for root in roots_of(layout)), *run.roles]
    passed = {span.name for span in layout if isinstance(span, Field) and not span.node}
    run.source.expect((span.roots[0].name for span in layout if len(span.roots) == 1), run.crew)
    run.last_pass, run.source.width = True, max(run.source.width, len(layout))
    run.progress.start("Encoding", run.source.n_rows)
    return run.source.batches(names, as_keys=set(names) - passed, last=True)


def _passed_through(rows: Rows, field: Field) -> Column:
    """An input column in the one type that all its files agree on."""
    type_, chunks = rows.run.source.type(field.name), []
    for origin, part in rows.stored(field):
        for chunk in part:
            try:
                chunks.append(chunk if chunk.type == type_ else _converted(chunk, type_))
            except pa.ArrowException as error:
                raise HotcolError(
                    f"Column {show(field.name)} is {chunk.type} in {origin} and {type_} in other "
                    f"files, which cannot hold its values ({error}). Store it as one type."
                ) from None
    return chunks


def _converted(chunk: pa.Array, type_: pa.DataType) -> pa.Array:
    return pa.nulls(len(chunk), type_) if all_missing(chunk) else decoded(chunk).cast(type_)


def schema_of(layout: Sequence[Field], source: Source) -> pa.Schema:
    return pa.schema(
        pa.field(f.name, f.type, f.node.step.nullable) if f.node else (f.name, source.type(f.name))
        for f in layout
    )


def encode_all(run: Run, layout: Sequence[Field], sink: Sink) -> int:
    """Encode every batch into a sink. Returns the number of rows."""
    schema, passed = schema_of(layout, run.source), {f.name for f in layout if not f.node}
    run.source.width = max(run.source.width, len(layout))
    with sink.writing(schema, passed, run.source, run.team):
        n_rows = (run.cluster.encode if run.cluster else encode_here)(run, layout, sink)
        run.source.require_unchanged()
    return n_rows


def encode_here(run: Run, layout: Sequence[Field], sink: Sink) -> int:
    """On this process's threads, into a sink that is open."""
    schema, sizes = schema_of(layout, run.source), []

    def tasks() -> Iterator[tuple[int | None, Batch]]:
        for batch in last_batches(run, layout):
            sizes.append(batch.n_rows)
            if sink.has(batch.first_row, batch.n_rows):
                run.progress.advance(batch.n_rows)
            else:
                yield None if sink.ordered else batch.first_row, batch

    def prepare(batch: Batch) -> object:
        columns = in_lanes(run, batch, layout, output_column)
        arrays = map(pa.chunked_array, columns, schema.types, strict=True)
        return sink.prepare(batch.first_row, pa.Table.from_arrays(list(arrays), schema=schema))

    run.team.in_turn(tasks(), prepare, sink.commit)
    return sum(sizes)


def encode_table(run: Run, layout: Sequence[Field]) -> pa.Table:
    """These columns of every batch, in memory."""
    encode_all(run, layout, sink := TableSink())
    return sink.table
