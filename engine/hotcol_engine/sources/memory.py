"""A table in memory."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial

import pyarrow as pa

from hotcol_engine.columns import Column, all_missing, cut
from hotcol_engine.sources.base import Part, Source


class MemorySource(Source):
    """`convert` gives a column in Arrow. It is called once, and only for columns that are used."""

    in_memory = True

    def __init__(
        self, names: Sequence[str], n_rows: int, convert: Callable[[str], pa.ChunkedArray]
    ) -> None:
        super().__init__(names, n_rows)
        self._n_rows, self._convert = n_rows, convert
        self._columns: dict[str, tuple[pa.DataType, Column]] = {}
        self.whole = True  # false while writing files, whose parts must stay small

    def type(self, name: str) -> pa.DataType:
        return self._column(name)[0]

    def is_blank(self, name: str) -> bool:
        return self._n_rows > 0 and all(map(all_missing, self._column(name)[1]))

    @property
    def batch_rows(self) -> int:
        return max(self._n_rows, 1) if self.whole else super().batch_rows

    def parts(self, names: list[str], as_keys: Collection[str], last: bool) -> Iterator[Part]:
        for start in range(0, self._n_rows, self.batch_rows):
            stop = min(start + self.batch_rows, self._n_rows)
            read = partial(self._rows, start, stop)
            yield Part(stop - start, 0, lambda read=read: read, "", start, True)  # type: ignore[misc]

    def _rows(self, start: int, stop: int, name: str) -> Column:
        chunks = self._column(name)[1]
        return chunks if stop - start == self._n_rows else cut(chunks, start, stop)

    def _column(self, name: str) -> tuple[pa.DataType, Column]:
        if name not in self._columns:
            array = self._convert(name)
            self._columns[name] = array.type, array.chunks
        return self._columns[name]
