"""Rows that can be had only once, or only slowly, kept for further passes."""

import tempfile
import threading
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial
from typing import IO

import pyarrow as pa

from hotcol_engine.errors import HotcolError, reading
from hotcol_engine.sources.base import Part, Reader, Source
from hotcol_engine.team import Team


class Spool:
    """Tables in memory up to a budget, and past it in a temporary file that has no name."""

    def __init__(self, team: Team) -> None:
        self._team, self._held, self._lock = team, 0, threading.Lock()
        self._file: IO[bytes] | None = None

    def add(self, table: pa.Table) -> Callable[[], pa.Table]:
        """Keep a table. Returns the function that gives it back."""
        with self._lock:
            self._held += table.get_total_buffer_size()
            if self._held <= self._team.memory.spool_bytes:
                return lambda: table
            try:
                self._file = self._file or tempfile.TemporaryFile(prefix="hotcol-")  # noqa: SIM115
                start = self._file.seek(0, 2)
                with pa.ipc.new_stream(self._file, table.schema) as writer:
                    writer.write_table(table)
            except OSError as error:
                raise HotcolError(
                    f"Cannot keep the rows in {tempfile.gettempdir()} between passes: {error}. "
                    "Set TMPDIR to a folder with more room."
                ) from error
            return partial(self._read, self._file, start, self._file.tell() - start)

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _read(self, file: IO[bytes], start: int, size: int) -> pa.Table:
        buffer = pa.allocate_buffer(size)
        with self._lock:
            file.seek(start)
            file.readinto(buffer)  # type: ignore[attr-defined]
        return pa.ipc.open_stream(buffer).read_all()


class StreamSource(Source):
    """An Arrow stream. It is spooled only if a second pass follows."""

    def __init__(self, stream: pa.RecordBatchReader, team: Team) -> None:
        super().__init__(stream.schema.names, None)
        self._stream, self._spool = stream, Spool(team)
        self._spooled: list[Part] = []

    def type(self, name: str) -> pa.DataType:
        return self._stream.schema.field(name).type

    def parts(self, names: list[str], as_keys: Collection[str], last: bool) -> Iterator[Part]:
        if self.n_rows is not None:
            yield from self._spooled
            return
        n_rows = 0
        with reading("the stream"):
            for batch in self._stream:
                for start in range(0, batch.num_rows, self.batch_rows):
                    table = pa.Table.from_batches([batch.slice(start, self.batch_rows)])
                    part = Part.of(table, first_row=n_rows + start)
                    if not last:
                        again = partial(_reader, self._spool.add(table))
                        self._spooled.append(replace(part, open=again))
                    yield part
                n_rows += batch.num_rows
        self.n_rows = n_rows

    def close(self) -> None:
        self._spool.close()


def _reader(fetch: Callable[[], pa.Table]) -> Reader:
    return Part.of(fetch()).open()
