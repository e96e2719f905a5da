"""The pass that applies a fitted graph, to memory or to a sink."""

from collections import defaultdict
from collections.abc import Sequence

import pyarrow as pa

from hotcol_engine.columns import Column, all_missing, decoded
from hotcol_engine.errors import HotcolError, nearest, show
from hotcol_engine.graph import Field, Graph
from hotcol_engine.rows import Rows, Run
from hotcol_engine.sinks import Sink
from hotcol_engine.sources.base import Batch, Source


def layout_for(graph: Graph, source: Source) -> list[Field]:
    """The output's columns: those of the fit in its order, then any that it never saw."""
    present = set(source.names)
    for node in graph.nodes:
        name = node.input.root.name
        if name not in present and name != graph.target:
            hint = nearest(name, source.names)
            raise HotcolError(
                f"Column {show(name)} was fitted, but is absent{source.where}. {hint}"
            )
    layout = [field for field in graph.layout if field.root.name in present]
    others = [name for name in source.names if name not in graph.inputs and graph.keep_others]
    if clashes := sorted({field.name for field in layout}.intersection(others)):
        raise HotcolError(
            f"Column {show(clashes[0])}{source.where} has the name of an output. Rename or drop it."
        )
    return layout + [Field(name) for name in others]


def encode_batch(run: Run, batch: Batch, fields: Sequence[Field]) -> list[Column]:
    """These columns of one batch. Each input column, with all that is made of it, is a task."""
    lanes: dict[Field, list[Field]] = defaultdict(list)
    for field in fields:
        lanes[field.root].append(field)
    made: dict[Field, Column] = {}

    def encode(lane: list[Field]) -> None:
        rows = Rows(run, batch)
        for field in lane:
            made[field] = rows.column(field) if field.node else _passed_through(rows, field)
        run.progress.advance(batch.n_rows / len(lanes))

    run.team.map(encode, list(lanes.values()), leaf=False)
    return [made[field] for field in fields]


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
    schema = schema_of(layout, run.source)
    names = [field.root.name for field in layout]
    passed = {field.name for field in layout if not field.node}
    sizes = []

    def prepare(numbered: tuple[int, Batch]) -> object:
        number, batch = numbered
        columns = encode_batch(run, batch, layout)
        sizes.append(batch.n_rows)
        arrays = map(pa.chunked_array, columns, schema.types)
        return sink.prepare(number, pa.Table.from_arrays(list(arrays), schema=schema))

    run.last_pass = True
    run.progress.start("Encoding", run.source.n_rows)
    batches = run.source.batches(names, as_keys=set(names) - passed, last=True)
    tasks = ((None if sink.ordered else n, (n, batch)) for n, batch in enumerate(batches))
    with sink.writing(schema, passed, run.source, run.team):
        run.team.in_turn(tasks, prepare, sink.commit)
    return sum(sizes)
