"""Where encoded batches go: memory, a folder of Parquet parts, or one file."""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from hotcol_engine.buffers import texts
from hotcol_engine.columns import NESTED, decoded, is_view, kind_of, value_type
from hotcol_engine.destination import Destination
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.parquet_options import parquet_options
from hotcol_engine.sources.base import Source
from hotcol_engine.sources.paths import (
    ARROW,
    CODECS,
    CSV,
    FORMATS,
    PARQUET,
    SEPARATORS,
    PathLike,
    table_suffix,
)
from hotcol_engine.team import Team, pieces

_LEAST_PART_ROWS = 1 << 17
_MARK = {b"written_by": b"hotcol"}  # in the metadata of a Parquet or Arrow file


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


def _plain(type_: pa.DataType, keep_dictionary: bool) -> pa.DataType:
    """The type without views in its dictionaries, or without dictionaries, at any depth."""
    if pa.types.is_dictionary(type_):
        values = _flat(type_.value_type) if is_view(type_.value_type) else type_.value_type
        return pa.dictionary(type_.index_type, values, type_.ordered) if keep_dictionary else values
    fields = map(type_.field, range(type_.num_fields))
    inner = [field.with_type(_plain(field.type, keep_dictionary)) for field in fields]
    if pa.types.is_struct(type_):
        return pa.struct(inner)
    if pa.types.is_large_list(type_):
        return pa.large_list(*inner)
    if pa.types.is_list(type_) or pa.types.is_fixed_size_list(type_):
        return pa.list_(inner[0], getattr(type_, "list_size", -1))
    return type_


def _storable(table: pa.Table, keep_dictionary: Any = lambda field: True) -> pa.Table:
    """A table without dictionaries of views, which no writer takes, or others that it cannot."""
    for number, field in enumerate(table.schema):
        if pa.types.is_dictionary(field.type) and not keep_dictionary(field):
            chunks = list(map(decoded, table[number].chunks))
            column = pa.chunked_array(chunks, field.type.value_type)
        elif (type_ := _plain(field.type, True)) != field.type:
            column = table[number].cast(type_)
        else:
            column = table[number]
        if not keep_dictionary(field) and (type_ := _plain(column.type, False)) != column.type:
            column = column.cast(type_)  # in a second step, as views cannot be taken from
        if column.type != field.type:
            table = table.set_column(number, field.name, column)
    return table


def _for_csv(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if isinstance(column.type, pa.UuidType):
        return pa.chunked_array([[u and str(u) for u in column.to_pylist()]], pa.string())
    if isinstance(column.type, pa.BaseExtensionType):
        column = pa.chunked_array([c.storage for c in column.chunks], column.type.storage_type)
    return column.cast(_flat(column.type)) if is_view(column.type) else column


@contextmanager
def _naming_column(table: pa.Table, write: Callable[[pa.Table, Any], object]) -> Iterator[None]:
    """Arrow's writers do not say which column they refuse, so each is then tried alone."""
    try:
        yield
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError):
        for field in table.schema:
            try:
                write(table.select([field.name]), pa.MockOutputStream())
            except pa.ArrowException as error:
                raise HotcolError(
                    f"Column {show(field.name)} holds {field.type}, which this format cannot "
                    f"({error}). Cast or drop it, or write Arrow."
                ) from None
        raise


def is_foreign(path: Path) -> bool:
    """Whether this is a readable Parquet or Arrow file that hotcol did not write."""
    for read_schema in (
        pq.read_schema,
        lambda file: pa.ipc.open_file(file).schema,
        lambda file: pa.ipc.open_stream(file).schema,
    ):
        with suppress(OSError, pa.ArrowException), pa.OSFile(str(path)) as file:
            return not _MARK.items() <= (read_schema(file).metadata or {}).items()
    return False


def _no_rows(schema: pa.Schema) -> pa.Table:
    return pa.Table.from_batches([], schema)


def _parquet_writer(path: Path, table: pa.Table, passed: set[str]) -> pq.ParquetWriter:
    """A writer with the encodings that suit this table's columns."""
    return pq.ParquetWriter(
        path, table.schema.with_metadata(_MARK), **parquet_options(table, passed)
    )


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
        with (
            _naming_column(table, pq.write_table),
            _parquet_writer(path, table, self._passed) as writer,
        ):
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
        with _naming_column(prepared, pq.write_table):
            self._writer = self._writer or _parquet_writer(self._path, prepared, self._passed)
            self._writer.write_table(prepared)


class ArrowSink(FileSink):
    """The format allows one dictionary per column: a step's labels, but not an input's many."""

    def prepare(self, number: int, table: pa.Table) -> pa.Table:
        return _storable(table, lambda field: field.name not in self._passed)

    def commit(self, prepared: pa.Table) -> None:
        schema = prepared.schema.with_metadata(_MARK)
        self._writer = self._writer or pa.ipc.new_file(self._path, schema)
        self._writer.write_table(prepared)


class CSVSink(FileSink):
    def __init__(self, destination: Destination, separator: str, codec: str | None) -> None:
        super().__init__(destination)
        self._separator, self._codec = separator, codec

    def prepare(self, number: int, table: pa.Table) -> list[pa.Buffer]:
        table = _storable(table, lambda field: False)
        for number_, field in enumerate(table.schema):
            if is_view(field.type) or value_type(field.type) != field.type:
                table = table.set_column(number_, field.name, _for_csv(table[number_]))
            if kind_of(field.type) == NESTED:
                raise HotcolError(
                    f"Column {show(field.name)} holds {field.type}, which CSV cannot. "
                    "Write Parquet or Arrow."
                )
        if table.num_columns == 1 and table[0].null_count:  # an empty line would be no row at all
            with _naming_column(table, arrow_csv.write_csv):
                cells = table[0].cast(pa.string()).fill_null(texts([""])[0])
            table = table.set_column(0, table.column_names[0], cells)

        def as_text(rows: slice) -> pa.Buffer:
            options = arrow_csv.WriteOptions(
                include_header=number == rows.start == 0,
                batch_size=1 << 13,
                delimiter=self._separator,
            )
            with _naming_column(table[rows], arrow_csv.write_csv):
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
        return CSVSink(Destination(path, overwrite), SEPARATORS.get(suffix, ","), codec)
    if format_ in (PARQUET, ARROW) and not codec and suffix != ".arrows":
        return (ParquetSink if format_ == PARQUET else ArrowSink)(Destination(path, overwrite))
    raise HotcolError(
        f"Cannot write {path}: end the name in .parquet, .arrow, .csv or .tsv (the last two also "
        "with .gz, .bz2 or .zst), or in / for a folder of Parquet parts."
    )
