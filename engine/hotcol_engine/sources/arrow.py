"""Arrow IPC files, in the file (Feather) or the stream format."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from hotcol_engine.errors import reading
from hotcol_engine.sources.base import Part
from hotcol_engine.sources.files import FileSource
from hotcol_engine.sources.paths import Files
from hotcol_engine.storage import Place, open_file


@contextmanager
def _open(path: Place, fields: list[int] | None = None) -> Iterator[Any]:
    options = pa.ipc.IpcReadOptions(use_threads=False, included_fields=fields)
    with open_file(path) as file:
        as_file = file.read(6) == b"ARROW1"
        file.seek(0)
        yield (pa.ipc.open_file if as_file else pa.ipc.open_stream)(file, options=options)


def _contents(path: Place) -> tuple[pa.Schema, list[int]]:
    with reading(path), _open(path) as reader:
        if isinstance(reader, pa.ipc.RecordBatchFileReader):
            return reader.schema, [reader.count_rows()]
        return reader.schema, [sum(batch.num_rows for batch in reader)]


class ArrowSource(FileSource):
    def __init__(self, files: Files, expected: dict[str, str]) -> None:
        super().__init__(files, [_contents(file.path) for file in files.files], expected)

    def file_parts(
        self, path: Place, groups: range, names: list[str], as_keys: Collection[str]
    ) -> Iterator[Part]:
        with _open(path) as reader:
            fields = sorted(reader.schema.get_field_index(name) for name in names)
        with _open(path, fields) as reader:
            if isinstance(reader, pa.ipc.RecordBatchFileReader):
                reader = map(reader.get_batch, range(reader.num_record_batches))
            first_row = 0
            for batch in reader:
                batch.validate(full=True)  # kernels trust offsets, and a file may be damaged
                yield from self.sliced(pa.Table.from_batches([batch]), str(path), first_row)
                first_row += batch.num_rows
