"""Polars' lazy frames, in and out."""

import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import polars as pl
import pyarrow as pa
from polars.io.plugins import register_io_source

from hotcol_engine.encoding import encode_all
from hotcol_engine.graph import Field
from hotcol_engine.outputs.sinks import Sink
from hotcol_engine.rows import Run
from hotcol_engine.sources.spool import Spool
from hotcol_engine.sparse import refuse_too_dense

Transform = Callable[[pl.DataFrame], pl.DataFrame]


def _in_arrow(frame: pl.DataFrame) -> pa.Table:
    frame = frame.cast(
        dict.fromkeys([pl.Int128, pl.UInt128], pl.Decimal(38, 0))
    )  # Arrow has neither
    return frame.to_arrow(compat_level=pl.CompatLevel.newest())


def _no_rows(lazy: pl.LazyFrame) -> pl.DataFrame:
    return pl.DataFrame(schema=lazy.collect_schema())


def as_stream(lazy: pl.LazyFrame) -> pa.RecordBatchReader:
    def batches() -> Iterator[pa.RecordBatch]:
        for frame in lazy.collect_batches(engine="streaming"):
            yield from _in_arrow(frame).to_batches()

    return pa.RecordBatchReader.from_batches(_in_arrow(_no_rows(lazy)).schema, batches())


def mapped(lazy: pl.LazyFrame, transform: Transform) -> pl.LazyFrame:
    """Nothing runs until it is collected, and then in batches on Polars' threads."""
    schema = transform(_no_rows(lazy)).schema
    return lazy.map_batches(transform, schema=schema, slice_pushdown=True, streamable=True)


class _SpoolSink(Sink):
    def __init__(self, run: Run) -> None:
        self._spool = Spool(run.team)
        self.tables: list[Callable[[], pa.Table]] = []
        weakref.finalize(self, self._spool.close)

    @contextmanager
    def writing(self, *_: Any) -> Iterator[None]:
        yield

    def commit(self, prepared: pa.Table) -> None:
        self.tables.append(self._spool.add(prepared))


def spooled(
    run: Run, layout: list[Field], lazy: pl.LazyFrame, transform: Transform
) -> pl.LazyFrame:
    """The training rows, encoded now. A query that ran again might give its rows in another order,
    and so in other folds than those whose labels were left out for them.
    """
    refuse_too_dense(layout, 0)
    schema, sink = transform(_no_rows(lazy)).schema, _SpoolSink(run)
    encode_all(run, layout, sink)

    def read(
        columns: list[str] | None, predicate: pl.Expr | None, n_rows: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        for fetch in sink.tables:
            frame = pl.DataFrame(fetch()).cast(schema)
            if n_rows is not None:
                frame = frame.head(n_rows)
                n_rows -= len(frame)
            frame = frame if predicate is None else frame.filter(predicate)
            yield frame if columns is None else frame.select(columns)
            if n_rows == 0:
                break

    return register_io_source(read, schema=schema)
