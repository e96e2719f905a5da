"""A table in memory."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from hotcol_engine.buffers import arrow_type, empty, for_kernel, to_arrow
from hotcol_engine.columns import Column, all_missing, cut
from hotcol_engine.sources.base import Part, Source
from hotcol_engine.team import Team
from hotcol_kernels.gather import take_columns
from hotcol_kernels.jit import Array


class MemorySource(Source):
    """`convert` gives a column in Arrow. It is called once, and only for columns that are used."""

    in_memory = True

    def __init__(
        self,
        names: Sequence[str],
        n_rows: int,
        convert: Callable[[str], pa.ChunkedArray],
        floats: Array | None = None,
    ) -> None:
        """`floats` is the table as an array of float32 or float64, if it is one."""
        super().__init__(names, n_rows)
        self._floats = floats
        self._n_rows, self._convert = n_rows, convert
        self._columns: dict[str, tuple[pa.DataType, Column]] = {}
        self.whole = True  # false while writing files, whose parts must stay small

    def type(self, name: str) -> pa.DataType:
        if self._floats is not None:
            return arrow_type(self._floats.dtype)
        return self._column(name)[0]

    def cells(self, names: Sequence[str]) -> tuple[Array, Array] | None:
        return None if self._floats is None else (self._floats, self._numbers(names))

    def _numbers(self, names: Sequence[str]) -> Array:
        return np.array([self._places[name] for name in names], np.int64)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}

    @cached_property
    def _first_known(self) -> list[bool]:
        """Whether each column starts with a number, as far as the array shows."""
        if self._floats is None or not self._n_rows:
            return [False] * len(self.names)
        return list((~np.isnan(self._floats[0])).tolist())

    def is_blank(self, name: str) -> bool:
        if self._first_known[self._places[name]]:
            return False
        return self._n_rows > 0 and all(map(all_missing, self._column(name)[1]))

    @property
    def batch_rows(self) -> int:
        return max(self._n_rows, 1) if self.whole else super().batch_rows

    def parts(self, names: list[str], as_keys: Collection[str], last: bool) -> Iterator[Part]:
        for start in range(0, self._n_rows, self.batch_rows):
            stop = min(start + self.batch_rows, self._n_rows)
            read = partial(self._rows, start, stop)
            yield Part(stop - start, 0, lambda read=read: read, "", start, True)  # type: ignore[misc]

    def expect(self, names: Iterable[str], team: Team) -> None:
        """The columns of a row-major array are copied out in one pass, instead of one for each."""
        if self._floats is None or not self._floats.flags.c_contiguous or not self._n_rows:
            return
        names = [n for n in dict.fromkeys(names) if n in self._places and n not in self._columns]
        if len(names) < 2:
            return
        array, numbers = for_kernel(np.asarray(self._floats)), self._numbers(names)
        lines = empty(len(names) * len(array), array.dtype).reshape(len(names), -1)

        def copy(at: slice) -> None:
            take_columns(array[at], numbers, at.start, lines)

        team.split(len(array), copy, min(len(names), 64))
        for name, line in zip(names, lines, strict=True):
            self._columns[name] = arrow_type(array.dtype), [to_arrow(line)]

    def _rows(self, start: int, stop: int, name: str) -> Column:
        chunks = self._column(name)[1]
        return chunks if stop - start == self._n_rows else cut(chunks, start, stop)

    def _column(self, name: str) -> tuple[pa.DataType, Column]:
        if name not in self._columns:
            array = self._convert(name)
            self._columns[name] = array.type, array.chunks
        return self._columns[name]
