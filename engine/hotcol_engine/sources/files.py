"""What the file formats share: one schema for many files, and Hive's partition columns."""

import copy
import threading
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa

from hotcol_engine.buffers import to_arrow
from hotcol_engine.columns import Column, all_missing, describe, is_string, kind_of, value_type
from hotcol_engine.errors import HotcolError, reading, show
from hotcol_engine.sources.base import Part, Reader, Shard, Source, refuse_repeats
from hotcol_engine.sources.csv.types import partition_values
from hotcol_engine.sources.paths import Files
from hotcol_engine.storage import Place, require_unchanged

SHARD_ROWS, LEAST_SHARDS = 1 << 24, 8


class FileSource(Source):
    """`contents` has each file's schema, and the rows of each group that can be read alone."""

    def __init__(
        self, files: Files, contents: list[tuple[pa.Schema, list[int]]], expected: dict[str, str]
    ) -> None:
        filled = [n for n, (_, sizes) in enumerate(contents) if any(sizes)] or [0]
        self._files = [files.files[n] for n in filled]
        self._schemas = [contents[n][0] for n in filled]
        self._sizes = [contents[n][1] for n in filled]
        self._groups = [range(len(sizes)) for sizes in self._sizes]  # those that this source reads
        names = self._common_names()
        keys = [key for key in self._files[0].partitions if key not in names]
        self._partitions = {
            key: partition_values([file.partitions[key] for file in self._files], expected.get(key))
            for key in keys
        }
        super().__init__([*names, *keys], sum(map(sum, self._sizes)), files.label)
        self.filled_files = [file.path for file in self._files] if self.n_rows else []
        self._types: dict[str, pa.DataType] = {k: v.type for k, v in self._partitions.items()}
        self._held: dict[tuple[Any, ...], Column] = {}  # numbers, for the next pass
        self._input_bytes, self._held_bytes = sum(file.stamp[0] for file in self._files), 0
        self._is_shard = False  # which makes one pass

    @abstractmethod
    def file_parts(
        self, path: Place, groups: range, names: list[str], as_keys: Collection[str]
    ) -> Iterator[Part]:
        """Some groups of rows of one file, counted from the first of those."""

    def type(self, name: str) -> pa.DataType:
        if name not in self._types:
            self._types[name] = self._common_type(name)
        return self._types[name]

    def parts(self, names: list[str], as_keys: Collection[str], last: bool) -> Iterator[Part]:
        stored = [name for name in names if name not in self._partitions] or self.names[:1]
        for number, path in enumerate(self.filled_files):
            groups = self._groups[number]
            before = sum(self._sizes[number][: groups.start])
            require_unchanged(path, self._files[number].stamp)
            with reading(path):
                for part in self.file_parts(path, groups, stored, as_keys):
                    opener = partial(self._open, part, number, last or self._is_shard)
                    yield replace(part, open=opener, first_row=before + part.first_row)

    def require_unchanged(self) -> None:
        for file in self._files:
            require_unchanged(file.path, file.stamp)

    def shards(self) -> list[Shard]:
        """Runs of groups. They depend on the files alone, and so does the order of every sum."""
        for name in self.names:
            self.type(name)
        size = min(SHARD_ROWS, (self.n_rows or 0) // LEAST_SHARDS)
        shards, groups, first_row, n_rows = [], dict[int, range](), 0, 0
        for number, sizes in enumerate(self._sizes):
            for group, own in enumerate(sizes):
                groups[number] = range(
                    groups[number].start if number in groups else group, group + 1
                )
                if (n_rows := n_rows + own) and (
                    n_rows >= size or first_row + n_rows == self.n_rows
                ):
                    shards.append(
                        Shard(first_row, n_rows, copy.copy, (self._only(groups, n_rows),))
                    )
                    groups, first_row, n_rows = {}, first_row + n_rows, 0
        return shards

    def _only(self, groups: dict[int, range], n_rows: int) -> FileSource:
        shard, numbers = copy.copy(self), list(groups)
        shard._files = [
            replace(self._files[n], path=self._files[n].path.resolve()) for n in numbers
        ]
        shard._sizes, shard._schemas = [self._sizes[n] for n in numbers], []
        shard._partitions = {
            k: v.take(to_arrow(np.array(numbers))) for k, v in self._partitions.items()
        }
        shard._held, shard._is_shard = {}, True
        shard._groups, shard.n_rows = list(groups.values()), n_rows
        shard.filled_files = [file.path for file in shard._files]
        return shard

    def _open(self, part: Part, number: int, last: bool) -> Reader:
        """The numbers of a small input are decoded once. Text has its codes kept instead."""
        lock, opened, most_bytes = threading.Lock(), cache(part.open), self.batch_bytes // 4

        def read(name: str) -> Column:
            if name in self._partitions:
                rows = np.full(part.n_rows, number, np.int32)
                return [self._partitions[name].take(to_arrow(rows))]
            key = number, part.first_row, part.n_rows, name
            if column := (self._held.pop if last else self._held.get)(key, None):
                return column
            with lock:
                read_stored = opened()
            column = read_stored(name)
            small = max(self._input_bytes, self._held_bytes) < most_bytes
            if small and not last and all(pa.types.is_primitive(chunk.type) for chunk in column):
                self._held[key] = column
                self._held_bytes += sum(chunk.get_total_buffer_size() for chunk in column)
            return column

        return read

    def _common_names(self) -> list[str]:
        first, names = self._files[0], self._schemas[0].names
        for file, schema in zip(self._files, self._schemas, strict=True):
            refuse_repeats(schema.names, f" in {file.path}")
            own, expected = {*schema.names, *file.partitions}, {*names, *first.partitions}
            if odd := sorted(own ^ expected or set(schema.names) ^ set(names)):
                has, lacks = (file, first) if odd[0] in own else (first, file)
                raise HotcolError(
                    f"Column {show(odd[0])} is in {has.path} but not in {lacks.path}. "
                    "Files that are read together need the same columns."
                )
        return list(names)

    def _common_type(self, name: str) -> pa.DataType:
        paths: dict[pa.DataType, list[Place]] = {}
        for file, schema in zip(self._files, self._schemas, strict=True):
            paths.setdefault(schema.field(name).type, []).append(file.path)
        types = [type_ for type_ in paths if kind_of(type_)] or list(paths)
        if len({kind_of(type_) for type_ in types}) > 1:
            types = [t for t in types if not self._all_missing(paths[t], name)] or types[:1]
        return widest_type(
            types,
            lambda _, type_: (
                f"Column {show(name)} holds {describe(types[0])} in {paths[types[0]][0]}, but "
                f"{describe(type_)} in {paths[type_][0]}. Store it as one type."
            ),
        )

    def _all_missing(self, paths: list[Place], name: str) -> bool:
        chosen = set(paths)
        for file, groups in zip(self._files, self._groups, strict=True):
            with reading(file.path):
                for part in (
                    self.file_parts(file.path, groups, [name], ()) if file.path in chosen else ()
                ):
                    if not all(map(all_missing, part.open()(name))):
                        return False
        return True


def wider_type(left: pa.DataType, right: pa.DataType) -> pa.DataType | None:
    """A type for the values of both, if there is one."""
    left, right = value_type(left), value_type(right)
    if kind_of(left) != kind_of(right):
        return None
    if is_string(left) and is_string(right):
        return left if left == right else pa.large_string()
    try:
        schemas = [pa.schema([("column", type_)]) for type_ in (left, right)]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        return None


def widest_type(
    types: Sequence[pa.DataType], why_not: Callable[[pa.DataType, pa.DataType], str]
) -> pa.DataType:
    """One that holds the values of all. `why_not` has the message for two that disagree."""
    common = types[0]
    for type_ in types[1:]:
        if (wider := wider_type(common, type_) if type_ != common else common) is None:
            raise HotcolError(why_not(common, type_))
        common = wider
    return common
