"""Sources, the parts that they are read in, and the batches that passes see."""

import threading
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, NamedTuple

import pyarrow as pa

from hotcol_engine.columns import Column, cut
from hotcol_engine.errors import HotcolError, reading, show
from hotcol_engine.storage import Place
from hotcol_engine.team import Team

BATCH_ROWS = 1 << 20
_CELL_BYTES = 16  # of a batch's memory: for a value as read, its code and its output
NOT_FOR_CLUSTERS = (
    "A cluster reads Parquet or Arrow files, or a Dask DataFrame. Convert the input to one of "
    "those, or run on this machine."
)

Reader = Callable[[str], Column]


@dataclass
class Part:
    """Rows that are stored together. `open` gives a reader that any thread may call."""

    n_rows: int
    n_bytes: int
    open: Callable[[], Reader]
    origin: str = ""  # the file, if there is one
    first_row: int = 0  # in that file
    in_memory: bool = False  # so opening it costs nothing, and cannot fail

    @classmethod
    def of(cls, table: pa.Table, origin: str = "", first_row: int = 0) -> Part:
        """Rows that are read already."""
        size = table.get_total_buffer_size()
        return cls(table.num_rows, size, lambda: lambda name: table[name].chunks, origin, first_row)

    def split(self, size: int) -> Iterator[Part]:
        """Itself or, if it has far more rows, parts of `size` that share one reading of it."""
        if self.n_rows <= 2 * size:
            yield self
            return
        lock, opened = threading.Lock(), cache(lambda: cache(self.open()))

        def read(start: int, name: str) -> Column:
            with lock:
                return cut(opened()(name), start, start + size)

        for start in range(0, self.n_rows, size):
            n_rows, own = min(size, self.n_rows - start), partial(read, start)
            n_bytes = self.n_bytes * n_rows // self.n_rows
            yield Part(n_rows, n_bytes, lambda own=own: own, self.origin, self.first_row + start)  # type: ignore[misc]


@dataclass
class Batch:
    first_row: int  # in the whole input
    n_rows: int
    parts: list[Part]
    made: dict[Any, Future[Any]] = field(default_factory=dict)  # see `Team.once`

    def read(self, name: str, team: Team) -> list[tuple[str, Column]]:
        """A column of each part, with the part's origin."""
        if len(self.parts) == 1 and self.parts[0].in_memory:
            return [("", self.parts[0].open()(name))]

        def open_part(part: Part) -> tuple[str, Reader]:
            with reading(part.origin or "the table"):
                return part.origin, part.open()

        def read_part(opened: tuple[str, Reader]) -> tuple[str, Column]:
            with reading(opened[0] or "the table"):
                return opened[0], opened[1](name)

        readers = team.once(self.made, "readers", lambda: team.map(open_part, self.parts))
        return team.map(read_part, readers) if len(readers) < 64 else list(map(read_part, readers))

    def place(self, row: int) -> str:
        """A row of the batch as a message names it."""
        for part in self.parts:
            if row < part.n_rows:
                break
            row -= part.n_rows
        return f"row {part.first_row + row:,}{f' of {part.origin}' if part.origin else ''} (from 0)"


class Shard(NamedTuple):
    """Rows for one task of a cluster. `open(*arguments)` gives them as a source, anywhere."""

    first_row: int
    n_rows: int
    open: Callable[..., Source]
    arguments: tuple[Any, ...]


class Source(ABC):
    """A table that can be read, column by column, any number of times."""

    in_memory = False  # if so, it is one batch
    crew = Team()  # to read a part's columns together, if only one thread asks for them

    def __init__(self, names: Sequence[str], n_rows: int | None, origin: str = "") -> None:
        self.names, self.n_rows = list(names), n_rows
        self.width = len(self.names)  # or the output's, if that is more: batches shrink with it
        self.most_rows = BATCH_ROWS  # in a batch
        self.first_row = 0  # in the whole input, of which this may be a shard
        self.batch_bytes = 1 << 30  # for a batch and all that is made of it
        self.where = f" in {origin}" if origin else ""
        self.filled_files: list[Place] = []  # the files that hold rows
        self.reading: dict[str, Any] = {}  # what a later CSV file must be read with
        refuse_repeats(names, self.where)

    @abstractmethod
    def type(self, name: str) -> pa.DataType:
        """The type that holds all of a column's values."""

    @abstractmethod
    def parts(self, names: list[str], as_keys: Collection[str], last: bool) -> Iterator[Part]:
        """The rows in order. Columns in `as_keys` may come as dictionaries if that is faster."""

    def is_blank(self, name: str) -> bool:
        """Whether a column is known to hold only missing values."""
        return False

    def cells(self, names: Sequence[str]) -> tuple[Any, Any] | None:
        """A NumPy array of floats that is the whole table, and where these columns are in it."""
        return None

    def expect(self, names: Iterable[str], team: Team) -> None:  # noqa: B027
        """Before a pass: these columns will each be read alone, and not through `cells`."""

    def head(self) -> Source | None:
        """Its first rows, if they can be looked at without using them up."""
        return self if self.in_memory else None

    def note(self, name: str) -> str:
        """Why a column has its type, if that was inferred."""
        return ""

    def require_unchanged(self) -> None:  # noqa: B027
        """After a pass: refuse files that are no longer those that were listed."""

    def shards(self) -> list[Shard]:
        raise HotcolError(NOT_FOR_CLUSTERS)

    def close(self) -> None:  # noqa: B027
        """Remove temporary files."""

    @property
    def batch_rows(self) -> int:
        return max(1024, min(self.most_rows, self.batch_bytes // _CELL_BYTES // max(self.width, 1)))

    def batches(
        self, names: Sequence[str], as_keys: Collection[str] = (), last: bool = False
    ) -> Iterator[Batch]:
        """Small parts come joined. `last` promises that no further pass follows."""
        batch, n_bytes, most_bytes = Batch(self.first_row, 0, []), 0, self.batch_bytes // 4
        parts = self.parts(list(dict.fromkeys(names)), as_keys, last)
        for part in (piece for whole in parts for piece in whole.split(self.batch_rows)):
            full = (
                batch.n_rows + part.n_rows > self.batch_rows or n_bytes + part.n_bytes > most_bytes
            )
            if batch.parts and full:
                yield batch
                batch, n_bytes = Batch(batch.first_row + batch.n_rows, 0, []), 0
            if part.n_rows:
                batch.parts.append(part)
                batch.n_rows, n_bytes = batch.n_rows + part.n_rows, n_bytes + part.n_bytes
        if batch.parts:
            yield batch

    def sliced(self, table: pa.Table, origin: str = "", first_row: int = 0) -> Iterator[Part]:
        """Rows that are read already, in parts of at most a batch."""
        for start in range(0, table.num_rows, self.batch_rows):
            yield Part.of(table.slice(start, self.batch_rows), origin, first_row + start)


def refuse_repeats(names: Sequence[str], where: str) -> None:
    if len(set(names)) < len(names):
        [(name, times)] = Counter(names).most_common(1)
        raise HotcolError(
            f"{times} columns{where} are named {show(name)}. Give each a name of its own."
        )
