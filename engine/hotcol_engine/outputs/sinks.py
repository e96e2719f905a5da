"""Where encoded batches go: memory, a folder of Parquet parts, or one file."""

import math
import os
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from hotcol_engine.buffers import NUMBER_DTYPES, texts
from hotcol_engine.columns import NESTED, decoded, is_view, kind_of, value_type
from hotcol_engine.errors import HotcolError, reading, show
from hotcol_engine.outputs.destination import Destination, WriteError, destination_for
from hotcol_engine.outputs.parquet_footer import JoinedParquet
from hotcol_engine.outputs.parquet_options import parquet_options
from hotcol_engine.sources.base import Source
from hotcol_engine.sources.paths import (
    ARROW,
    CODECS,
    CSV,
    FORMATS,
    PARQUET,
    SEPARATORS,
    table_suffix,
)
from hotcol_engine.storage import PathLike, Place, locate, open_file, shown
from hotcol_engine.team import Team, pieces, tiles_of

_LEAST_PART_ROWS = 1 << 17
_MARK = {b"written_by": b"hotcol"}  # in the metadata of a Parquet or Arrow file


class Sink:
    """Any thread may `prepare` a batch. If the sink is `ordered`, commits come in row order."""

    ordered = True
    destination: Destination | None = None

    def writing(
        self, schema: pa.Schema, passed: set[str], source: Source, team: Team
    ) -> AbstractContextManager[None]:
        """The block within which batches come. If it fails, nothing is left.

        `passed` names the columns that are the input's own.
        """
        raise NotImplementedError

    def has(self, first_row: int, n_rows: int) -> bool:
        """Whether an earlier run left these rows. If not, they must come."""
        return False

    def prepare(self, first_row: int, table: pa.Table) -> Any:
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
        if type(field.type) is pa.DataType:  # a plain one
            continue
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
    except pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError:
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
        with suppress(OSError, pa.ArrowException), open_file(path) as file:
            return not _MARK.items() <= (read_schema(file).metadata or {}).items()
    return False


def _no_rows(schema: pa.Schema) -> pa.Table:
    return pa.Table.from_batches([], schema)


def _write_parquet(table: pa.Table, file: Any, passed: set[str]) -> None:
    """With the encodings that suit its columns."""
    schema, options = table.schema.with_metadata(_MARK), parquet_options(table, passed)
    with _naming_column(table, pq.write_table), pq.ParquetWriter(file, schema, **options) as writer:
        writer.write_table(table)


def _slices_per_batch(source: Source, team: Team) -> int:
    """How many it takes to give all threads one to write."""
    n_batches = math.ceil(source.n_rows / source.batch_rows) if source.n_rows else team.threads
    return math.ceil(team.threads / n_batches)


def _slices(table: pa.Table, n_slices: int) -> list[slice]:
    return tiles_of(len(table), max(_LEAST_PART_ROWS, math.ceil(len(table) / n_slices)))


class FolderSink(Sink):
    """Each batch is a Parquet file of its own, named by its rows, so that all threads write."""

    ordered = False
    destination: Destination

    def __init__(self, destination: Destination) -> None:
        self.destination, self.n_kept = destination, 0

    @contextmanager
    def writing(
        self, schema: pa.Schema, passed: set[str], source: Source, team: Team
    ) -> Iterator[None]:
        self._passed, self.team, self._n_slices = passed, team, _slices_per_batch(source, team)
        with self.destination.aside():
            self._earlier = sorted(filter(None, team.map(_whole_part, self.destination.parts())))
            yield
            if not (rows := sorted(map(_rows_of, self.destination.parts()))):
                self._write(0, _no_rows(schema))
            elif [start for start, _ in rows] + [source.n_rows] != [0, *(stop for _, stop in rows)]:
                raise WriteError(
                    f"Some parts of {self.destination.shown} are not there. Do all the workers "
                    "see that folder?"
                )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"team": None, "_n_slices": 1, "n_kept": 0}

    def has(self, first_row: int, n_rows: int) -> bool:
        end = first_row + n_rows
        first = bisect_right(self._earlier, first_row, key=lambda part: part[1])
        parts = self._earlier[first : bisect_left(self._earlier, end, key=lambda part: part[0])]
        if [*(part[0] for part in parts), end] == [first_row, *(part[1] for part in parts)]:
            self.n_kept += n_rows
            return True
        for part in parts:  # from a run that cut the rows another way, or did not end this batch
            with suppress(FileNotFoundError):
                part[2].unlink()
        return False

    def prepare(self, first_row: int, table: pa.Table) -> None:
        slices = _slices(table, self._n_slices)
        self.team.map(lambda at: self._write(first_row + at.start, table[at]), slices)

    def _write(self, first_row: int, table: pa.Table) -> None:
        table, name = _storable(table), f"part-{first_row:013}-{len(table)}"
        with (
            self.destination.writing(),
            self.destination.writing_part(name) as path,
            open_file(path, "wb") as file,
        ):
            _write_parquet(table, file, self._passed)
        self.destination.resumable = self.destination.described


def _rows_of(part: Place) -> tuple[int, int]:
    first_row, n_rows = map(int, re.findall(r"\d+", part.name)[:2])
    return first_row, first_row + n_rows


def _whole_part(path: Place) -> tuple[int, int, Place] | None:
    """Its rows. One that was cut short is removed."""
    start, stop = _rows_of(path)
    with suppress(OSError, pa.ArrowException), open_file(path) as file:
        if pq.read_metadata(file).num_rows == stop - start > 0:
            return start, stop, path
    path.unlink()
    return None


class FileSink(Sink):
    """One file. Threads encode ahead while one of them writes."""

    destination: Destination

    def __init__(self, destination: Destination) -> None:
        self.destination = destination
        self._writer: Any = None

    @contextmanager
    def writing(
        self, schema: pa.Schema, passed: set[str], source: Source, team: Team
    ) -> Iterator[None]:
        self._passed, self._team, self._n_slices = passed, team, _slices_per_batch(source, team)
        with self.destination.aside() as path, open_file(path, "wb") as self._file:
            try:
                self._check(schema)
                yield
                if self._writer is None:
                    self.commit(self.prepare(0, _no_rows(schema)))
            except BaseException:
                with suppress(Exception):
                    self._writer.close()
                raise
            self._writer.close()

    def _check(self, schema: pa.Schema) -> None:
        """Refuse bad types before any work. Every format holds plain numbers."""
        if odd := [field for field in schema if field.type.id not in NUMBER_DTYPES]:
            self.prepare(0, _no_rows(pa.schema(odd)))


class ParquetSink(FileSink):
    """Threads make whole files in memory, whose row groups become those of the one."""

    def prepare(self, first_row: int, table: pa.Table) -> list[pa.Buffer]:
        slices = _slices(table := _storable(table), self._n_slices) or [slice(0, 0)]
        return self._team.map(lambda at: self._in_memory(table[at]), slices)

    def commit(self, prepared: list[pa.Buffer]) -> None:
        self._writer = self._writer or JoinedParquet(self._file)
        for part in prepared:
            self._writer.add(part)

    def _in_memory(self, table: pa.Table) -> pa.Buffer:
        _write_parquet(table, file := pa.BufferOutputStream(), self._passed)
        return file.getvalue()


class ArrowSink(FileSink):
    """The format allows one dictionary per column: a step's ordered labels, and no others."""

    def prepare(self, first_row: int, table: pa.Table) -> pa.Table:
        return _storable(
            table, lambda f: f.name not in self._passed and getattr(f.type, "ordered", False)
        )

    def commit(self, prepared: pa.Table) -> None:
        schema = prepared.schema.with_metadata(_MARK)
        self._writer = self._writer or pa.ipc.new_file(self._file, schema)
        self._writer.write_table(prepared)


class CSVSink(FileSink):
    def __init__(self, destination: Destination, separator: str, codec: str | None) -> None:
        super().__init__(destination)
        self._separator, self._codec = separator, codec

    def prepare(self, first_row: int, table: pa.Table) -> list[pa.Buffer]:
        table = _storable(table, lambda field: False)
        for number, field in enumerate(table.schema):
            if is_view(field.type) or value_type(field.type) != field.type:
                table = table.set_column(number, field.name, _for_csv(table[number]))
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
                include_header=first_row == rows.start == 0,
                batch_size=1 << 13,
                delimiter=self._separator,
            )
            with _naming_column(table[rows], arrow_csv.write_csv):
                arrow_csv.write_csv(table[rows], text := pa.BufferOutputStream(), options)
            return text.getvalue()

        return self._team.map(as_text, pieces(table.num_rows, table.num_columns) or [slice(0, 0)])

    def commit(self, prepared: list[pa.Buffer]) -> None:
        self._writer = self._writer or pa.output_stream(self._file, compression=self._codec)
        for buffer in prepared:
            self._writer.write(buffer)


def sink_for(path: PathLike, overwrite: bool) -> Sink:
    """By the extension: a path without one is a folder."""
    name = locate(path)
    suffix, codec = table_suffix(name), CODECS.get(name.suffix.lower())
    with reading(name):
        is_folder = name.is_dir() or shown(path).endswith(("/", os.sep))
    if is_folder or (not name.suffix[1:].isalpha() and suffix not in FORMATS and not codec):
        return FolderSink(destination_for(path, overwrite, folder=True))
    format_ = FORMATS.get(suffix)
    if format_ == CSV and codec not in ("xz", "zip"):
        return CSVSink(destination_for(path, overwrite), SEPARATORS.get(suffix, ","), codec)
    if format_ in (PARQUET, ARROW) and not codec and suffix != ".arrows":
        return (ParquetSink if format_ == PARQUET else ArrowSink)(destination_for(path, overwrite))
    raise HotcolError(
        f"Cannot write {shown(path)}: end the name in .parquet, .arrow, .csv or .tsv (the last "
        "two also with .gz, .bz2 or .zst), or in / for a folder of Parquet parts."
    )
