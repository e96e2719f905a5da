"""Parquet files, read by row group and column."""

from collections.abc import Collection, Iterator
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from hotcol_engine.columns import is_string
from hotcol_engine.errors import reading
from hotcol_engine.sources.base import Part, Reader
from hotcol_engine.sources.files import FileSource
from hotcol_engine.sources.paths import Files
from hotcol_engine.storage import Place, open_file
from hotcol_engine.team import Team, tiles_of

_FEW_ROWS = 1 << 15  # below this, a call per column costs more than its decoding
_DICTIONARY_BYTES_PER_ROW = 3.5  # a chunk above this has fallen back to plain pages


def _open(path: Place, **options: Any) -> pq.ParquetFile:
    # Spark's INT96 timestamps overflow nanoseconds, silently, outside the years 1677 to 2262.
    return pq.ParquetFile(
        open_file(path),
        pre_buffer=False,
        coerce_int96_timestamp_unit="us",
        page_checksum_verification=True,
        **options,
    )


def _contents(path: Place) -> tuple[pa.Schema, list[int]]:
    with reading(path), _open(path) as file:
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        return _schema(file), [group.num_rows for group in groups]


def _schema(file: pq.ParquetFile) -> pa.Schema:
    """An ordered categorical that was stored without its dictionary has lost its order."""
    schema, metadata = file.schema_arrow, file.metadata
    for number, type_ in enumerate(schema.types if metadata.num_row_groups else ()):
        if getattr(type_, "ordered", False):
            field, group = schema[number], metadata.row_group(0)
            chunks = map(group.column, range(group.num_columns))
            if not any(c.has_dictionary_page for c in chunks if c.path_in_schema == field.name):
                schema = schema.set(number, field.with_type(type_.value_type))
    return schema


class ParquetSource(FileSource):
    def __init__(self, files: Files, expected: dict[str, str], team: Team) -> None:
        super().__init__(files, team.map(_contents, [file.path for file in files.files]), expected)

    def file_parts(
        self, path: Place, groups: range, names: list[str], as_keys: Collection[str]
    ) -> Iterator[Part]:
        with _open(path) as file:
            metadata, schema = file.metadata, file.schema_arrow
        text = [name for name in names if name in as_keys and is_string(schema.field(name).type)]
        first_row, most_bytes = 0, self.batch_bytes // 4
        for run, n_rows, n_bytes in self._runs(metadata, groups):
            if n_rows > 2 * self.batch_rows or n_bytes > 2 * most_bytes:
                size = max(1, min(self.batch_rows, n_rows * most_bytes // max(n_bytes, 1)))
                with _open(path, metadata=metadata, buffer_size=1 << 18) as file:
                    for batch in file.iter_batches(size, run, names, use_threads=False):
                        yield Part.of(pa.Table.from_batches([batch]), str(path), first_row)
                        first_row += batch.num_rows
            else:
                open_part = partial(_reader, path, metadata, run, n_rows, names, text, self.crew)
                yield Part(n_rows, n_bytes, open_part, str(path), first_row)
                first_row += n_rows

    def _runs(
        self, metadata: pq.FileMetaData, numbers: range
    ) -> Iterator[tuple[list[int], int, int]]:
        """Row groups, small ones together, with their rows and bytes."""
        groups, n_rows, n_bytes = [], 0, 0
        for number in numbers:
            group = metadata.row_group(number)
            groups.append(number)
            n_rows, n_bytes = n_rows + group.num_rows, n_bytes + group.total_byte_size
            if n_rows >= min(4 * _FEW_ROWS, self.batch_rows) or n_bytes >= self.batch_bytes // 16:
                yield groups, n_rows, n_bytes
                groups, n_rows, n_bytes = [], 0, 0
        if n_rows:
            yield groups, n_rows, n_bytes


def _reader(
    path: Place,
    metadata: pq.FileMetaData,
    groups: list[int],
    n_rows: int,
    names: list[str],
    text: list[str],
    crew: Team,
) -> Reader:
    if n_rows < _FEW_ROWS:
        with _open(path, metadata=metadata) as file:
            bands = [names[at] for at in tiles_of(len(names), -(-len(names) // crew.threads))]
            tables = crew.map(partial(file.read_row_groups, groups, use_threads=False), bands)
        columns = {
            name: table[name] for band, table in zip(bands, tables, strict=True) for name in band
        }
        return lambda name: columns[name].chunks
    coded = _dictionary_coded(metadata, groups, text) if n_rows >= len(groups) * _FEW_ROWS else []
    file = _open(path, metadata=metadata, read_dictionary=coded)
    return lambda name: file.read_row_groups(groups, [name], use_threads=False)[name].chunks


def _dictionary_coded(metadata: pq.FileMetaData, groups: list[int], names: list[str]) -> list[str]:
    """The columns that are stored as a dictionary throughout, and so are fastest read as one."""
    if not names:
        return []
    index = {metadata.schema.column(n).path: n for n in range(metadata.num_columns)}

    def coded(chunk: pq.ColumnChunkMetaData) -> bool:
        compact = chunk.total_uncompressed_size < _DICTIONARY_BYTES_PER_ROW * chunk.num_values
        return (
            compact and chunk.has_dictionary_page and not any("DELTA" in e for e in chunk.encodings)
        )

    row_groups = [metadata.row_group(number) for number in groups]
    return [name for name in names if all(coded(g.column(index[name])) for g in row_groups)]
