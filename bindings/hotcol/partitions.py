"""Dask DataFrames, in and out."""

from collections.abc import Collection, Iterator
from itertools import accumulate
from typing import Any

import dask
import dask.dataframe as dd
import pyarrow as pa

from hotcol.frames.base import Output
from hotcol.frames.pandas import PandasFrame
from hotcol_engine.columns import describe, kind_of
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.fitting import Target
from hotcol_engine.graph import Field
from hotcol_engine.rows import BESIDE, Run
from hotcol_engine.sources.base import Part, Shard, Source
from hotcol_engine.sources.files import widest_type
from hotcol_engine.sources.memory import MemorySource
from hotcol_engine.sparse import refuse_too_dense
from hotcol_engine.team import Team


class _Partition(MemorySource):
    def __init__(self, partition: Any, types: Any, n_rows: int) -> None:
        if (frame := PandasFrame(partition)).n_rows != n_rows:
            raise HotcolError(
                "The Dask DataFrame has other rows each time it is computed. Call its persist()."
            )
        super().__init__(frame.names, frame.n_rows, frame.column)
        self._types, self.whole = types, False

    def type(self, name: str) -> pa.DataType:
        return self._types.field(name).type


def _contents(partition: Any) -> tuple[int, list[tuple[pa.DataType, bool]]]:
    frame = PandasFrame(partition)
    source = MemorySource(frame.names, frame.n_rows, frame.column)
    blank = [
        not frame.n_rows or (kind_of(source.type(n)) and source.is_blank(n)) for n in frame.names
    ]
    return frame.n_rows, [
        (source.type(n), bool(b)) for n, b in zip(frame.names, blank, strict=True)
    ]


def _common(name: str, found: Collection[tuple[pa.DataType, bool]]) -> pa.DataType:
    """Of each partition's type, and whether that has no values."""
    filled = [type_ for type_, blank in found if not blank and kind_of(type_)]
    return widest_type(
        filled or [type_ for type_, _ in found][:1],
        lambda common, type_: (
            f"Column {show(name)} holds {describe(common)} in one partition, and "
            f"{describe(type_)} in another. Give it one type."
        ),
    )


class DaskSource(Source):
    def __init__(self, frame: Any, client: Any, training: bool) -> None:
        if training:  # computed again, the rows might come in another order, and so in other folds
            frame = client.persist(frame) if client else frame.persist()
        self.meta, self.partitions = frame._meta, frame.to_delayed()
        found = dask.compute(*map(dask.delayed(_contents), self.partitions), scheduler=client)
        self._sizes = [n_rows for n_rows, _ in found]
        names, self.divisions = PandasFrame(self.meta).names, frame.divisions
        super().__init__([name for name in names if name != BESIDE], sum(self._sizes))
        columns = zip(names, zip(*(types for _, types in found), strict=True), strict=True)
        self._client = client
        self._schema = pa.schema((name, _common(name, own)) for name, own in columns)

    def type(self, name: str) -> pa.DataType:
        return self._schema.field(name).type

    def parts(self, names: list[str], as_keys: Collection[str], last: bool) -> Iterator[Part]:
        raise HotcolError("A Dask DataFrame gives a Dask DataFrame, or files: not a matrix.")

    def head(self) -> Source:
        partition, *rest = self.shards()[0].arguments
        return _Partition(partition.compute(scheduler=self._client), *rest)

    def shards(self) -> list[Shard]:
        found = zip(accumulate(self._sizes, initial=0), self._sizes, self.partitions, strict=False)
        return [
            Shard(at, size, _Partition, (own, self._schema, size))
            for at, size, own in found
            if size
        ]


def with_target(frame: Any, y: Any, declared: str | None) -> tuple[Any, Target]:
    """A frame whose partitions carry `y`, which is matched by its index."""
    if isinstance(y, dd.DataFrame) and len(y.columns) == 1:
        y = y[y.columns[0]]
    if not isinstance(y, dd.Series):
        raise HotcolError("Beside a Dask DataFrame, y must be a column's name or a Dask Series.")
    name = declared or (str(y.name) if y.name in frame.columns else None)
    return frame.assign(**{BESIDE: y}), Target(name, optional=True, beside=True)


def _rebuilt(partition: Any, table: pa.Table, made: dict[str, bool]) -> Any:
    """`made` says of each output of a step whether it can be missing."""
    outputs = [
        Output(name, table[name] if name in made else None, made.get(name, False))
        for name in table.column_names
    ]
    return PandasFrame(partition).rebuild(outputs, Team())


def encoded(run: Run, layout: list[Field], schema: pa.Schema) -> Any:
    """Nothing is encoded until the result is computed."""
    source: Any = run.source
    assert run.cluster
    refuse_too_dense(layout, 0)
    made = {field.name: bool(field.node.step.nullable) for field in layout if field.node}
    meta = _rebuilt(source.meta, pa.Table.from_batches([], schema), made)
    pairs = zip(source.shards(), run.cluster.tables(run, layout), strict=True)
    partitions = [dask.delayed(_rebuilt)(shard.arguments[0], table, made) for shard, table in pairs]
    return (
        dd.from_delayed(
            partitions,
            meta,
            source.divisions if len(partitions) == len(source.partitions) else None,
            verify_meta=False,
        )
        if partitions
        else dd.from_pandas(meta, 1)
    )
