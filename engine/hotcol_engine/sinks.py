"""Where encoded batches go: memory, a folder of Parquet parts, or one file."""

import math
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from hotcol_engine.buffers import texts
from hotcol_engine.columns import NESTED, decoded, is_view, kind_of
from hotcol_engine.destination import Destination
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.parquet_options import parquet_options
from hotcol_engine.sources.base import Source
from hotcol_engine.sources.paths import ARROW, CODECS, CSV, FORMATS, PARQUET, PathLike, table_suffix
from hotcol_engine.team import Team, pieces

_LEAST_PART_ROWS = 1 << 17


class Sink:
    """Any thread may `prepare` a batch. If the sink is `ordered`, commits come in row order."""

    ordered = True

    def writing(
        self, schema: pa.Schema, passed: set[str], source: Source, team: Team
    ) -> AbstractContextManager[None]:
        """The block within which batches come. If it fails, nothing is left.

        `passed` names the columns that are the input's own.
        """
        raise NotImplementedError

    def prepare(self, number: int, table: pa.Table) -> Any:
        return table

    def commit(self, prepared: Any) -> None:
        pass


class TableSink(Sink):
    table: pa.Table

    @contextmanager
    def writing(
        self, schema: pa.Schema, passed: set[str], source: Source, team: Team
    ) -> Iterator[None]:
        self._batches: list[pa.RecordBatch] = []
        yield
        self.table = pa.Table.from_batches(self._batches, schema)

    def commit(self, prepared: pa.Table) -> None:
        self._batches += prepared.to_batches()


def _flat(view: pa.DataType) -> pa.DataType:
    return pa.large_string() if pa.types.is_string_view(view) else pa.large_binary()


def _storable(table: pa.Table, keep_dictionary: Any = lambda field: True) -> pa.Table:
    """A table without dictionaries of views, which no writer takes, or others that it cannot."""
    for number, field in enumerate(table.schema):
        if not pa.types.is_dictionary(field.type):
            continue
        column, type_ = table[number], field.type.value_type
        if not keep_dictionary(field):
            column = pa.chunked_array(list(map(decoded, column.chunks)), type_)
        elif is_view(type_):
            index, ordered = field.type.index_type, field.type.ordered
            column = column.cast(pa.dictionary(index, _flat(type_), ordered))
        table = table.set_column(number, field.name, column)
    return table


def _no_rows(schema: pa.Schema) -> pa.Table:
    return pa.Table.from_batches([], schema)


def _parquet_writer(path: Path, table: pa.Table, passed: set[str]) -> pq.ParquetWriter:
    """A writer with the encodings that suit this table's columns."""
    return pq.ParquetWriter(path, table.schema, **parquet_options(table, passed))


class FolderSink(Sink):
    """Each batch is a Parquet file of its own, so that all threads write."""

    ordered = False

    def __init__(self, destination: Destination) -> None:
        self._destination = destination

    @contextmanager
    def writing(
        self, schema: pa.Schema, passed: set[str], source: Source, team: Team
    ) -> Iterator[None]:
        n_batches = math.ceil(source.n_rows / source.batch_rows) if source.n_rows else team.threads
        self._passed, self._team = passed, team
        self._n_slices = math.ceil(team.threads / n_batches)
        with self._destination.aside() as self._folder:
            yield
            if not os.listdir(self._folder):
                self._write(0, _no_rows(schema))

    def prepare(self, number: int, table: pa.Table) -> None:
        size = max(_LEAST_PART_ROWS, math.ceil(table.num_rows / self._n_slices))
        self._team.map(
            lambda n: self._write(number * self._n_slices + n, table.slice(n * size, size)),
            range(math.ceil(table.num_rows / size)),
        )

    def _write(self, number: int, table: pa.Table) -> None:
        table, path = _storable(table), self._folder / f"part-{number:06}.parquet"
        with _parquet_writer(path, table, self._passed) as writer:
            writer.write_table(table)


class FileSink(Sink):
    """One file. Threads encode ahead while one of them writes."""

    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        self._writer: Any = None

    @contextmanager
    def writing(
        self, schema: pa.Schema, passed: set[str], source: Source, team: Team
    ) -> Iterator[None]:
        self._passed, self._team = passed, team
        with self._destination.aside() as self._path:
            try:
                nothing = self.prepare(0, _no_rows(schema))  # refuses bad types before any work
                yield
                if self._writer is None:
                    self.commit(nothing)
            except BaseException:
                with suppress(Exception):
                    self._writer.close()
                raise
            self._writer.close()


class ParquetSink(FileSink):
    def prepare(self, number: int, table: pa.Table) -> pa.Table:
        return _storable(table)

    def commit(self, prepared: pa.Table) -> None:
        self._writer = self._writer or _parquet_writer(self._path, prepared, self._passed)
        self._writer.write_table(prepared)


class ArrowSink(FileSink):
    """The format allows one dictionary per column: a step's labels, but not an input's many."""

    def prepare(self, number: int, table: pa.Table) -> pa.Table:
        return _storable(table, lambda field: field.name not in self._passed)

    def commit(self, prepared: pa.Table) -> None:
        self._writer = self._writer or pa.ipc.new_file(self._path, prepared.schema)
        self._writer.write_table(prepared)


class CSVSink(FileSink):
    def __init__(self, destination: Destination, separator: str, codec: str | None) -> None:
        super().__init__(destination)
        self._separator, self._codec = separator, codec

    def prepare(self, number: int, table: pa.Table) -> list[pa.Buffer]:
        table = _storable(table, lambda field: False)
        for number_, field in enumerate(table.schema):
            if is_view(field.type):
                table = table.set_column(
                    number_, field.name, table[number_].cast(_flat(field.type))
                )
            if kind_of(field.type) == NESTED:
                raise HotcolError(
                    f"Column {show(field.name)} holds {field.type}, which CSV cannot. "
                    "Write Parquet or Arrow."
                )
        if table.num_columns == 1 and table[0].null_count:  # an empty line would be no row at all
            cells = table[0].cast(pa.string()).fill_null(texts([""])[0])
            table = table.set_column(0, table.column_names[0], cells)

        def as_text(rows: slice) -> pa.Buffer:
            options = arrow_csv.WriteOptions(
                include_header=number == rows.start == 0,
                batch_size=1 << 13,
                delimiter=self._separator,
            )
            arrow_csv.write_csv(table[rows], text := pa.BufferOutputStream(), options)
            return text.getvalue()

        return self._team.map(as_text, pieces(table.num_rows, table.num_columns) or [slice(0, 0)])

    def commit(self, prepared: list[pa.Buffer]) -> None:
        self._writer = self._writer or pa.output_stream(self._path, compression=self._codec)
        for buffer in prepared:
            self._writer.write(buffer)


def sink_for(path: PathLike, overwrite: bool) -> Sink:
    """By the extension: a path without one is a folder."""
    name = Path(path)
    suffix, codec = table_suffix(name), CODECS.get(name.suffix.lower())
    is_folder = name.is_dir() or os.fspath(path).endswith(("/", os.sep))
    if is_folder or (not name.suffix[1:].isalpha() and suffix not in FORMATS and not codec):
        return FolderSink(Destination(path, overwrite, folder=True))
    format_ = FORMATS.get(suffix)
    if format_ == CSV and codec not in ("xz", "zip"):
        separator = {".csv": ",", ".psv": "|"}.get(suffix, "\t")
        return CSVSink(Destination(path, overwrite), separator, codec)
    if format_ in (PARQUET, ARROW) and not codec and suffix != ".arrows":
        return (ParquetSink if format_ == PARQUET else ArrowSink)(Destination(path, overwrite))
    raise HotcolError(
        f"Cannot write {path}: end the name in .parquet, .arrow, .csv or .tsv (the last two also "
        "with .gz, .bz2 or .zst), or in / for a folder of Parquet parts."
    )
