"""What the file formats share: one schema for many files, and Hive's partition columns."""

from abc import abstractmethod
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from hotcol_engine.buffers import to_arrow
from hotcol_engine.columns import Column, all_missing, describe, is_string, kind_of, value_type
from hotcol_engine.errors import HotcolError, reading, show
from hotcol_engine.sources.base import Part, Reader, Source, refuse_repeats
from hotcol_engine.sources.csv.types import partition_values
from hotcol_engine.sources.paths import Files


class FileSource(Source):
    """`contents` has each file's schema and number of rows."""

    def __init__(
        self, files: Files, contents: list[tuple[pa.Schema, int]], expected: dict[str, str]
    ) -> None:
        filled = [n for n, (_, n_rows) in enumerate(contents) if n_rows] or [0]
        self._files = [files.files[n] for n in filled]
        self._schemas = [contents[n][0] for n in filled]
        names = self._common_names()
        keys = [key for key in self._files[0].partitions if key not in names]
        self._partitions = {
            key: partition_values([file.partitions[key] for file in self._files], expected.get(key))
            for key in keys
        }
        super().__init__([*names, *keys], sum(n_rows for _, n_rows in contents), files.label)
        self.filled_files = [file.path for file in self._files] if self.n_rows else []
        self._types: dict[str, pa.DataType] = {k: v.type for k, v in self._partitions.items()}

    @abstractmethod
    def file_parts(self, path: Path, names: list[str], as_keys: Collection[str]) -> Iterator[Part]:
        """The rows of one file."""

    def type(self, name: str) -> pa.DataType:
        if name not in self._types:
            self._types[name] = self._common_type(name)
        return self._types[name]

    def parts(self, names: list[str], as_keys: Collection[str], last: bool) -> Iterator[Part]:
        stored = [name for name in names if name not in self._partitions] or self.names[:1]
        for number, path in enumerate(self.filled_files):
            with reading(path):
                for part in self.file_parts(path, stored, as_keys):
                    yield replace(part, open=partial(self._open, part, number))

    def _open(self, part: Part, number: int) -> Reader:
        read_stored = part.open()

        def read(name: str) -> Column:
            if name not in self._partitions:
                return read_stored(name)
            return [self._partitions[name].take(to_arrow(np.full(part.n_rows, number, np.int32)))]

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
        paths: dict[pa.DataType, list[Path]] = {}
        for file, schema in zip(self._files, self._schemas, strict=True):
            paths.setdefault(schema.field(name).type, []).append(file.path)
        types = [type_ for type_ in paths if kind_of(type_)] or list(paths)
        if len({kind_of(type_) for type_ in types}) > 1:
            types = [t for t in types if not self._all_missing(paths[t], name)] or types[:1]
        common = types[0]
        for type_ in types[1:]:
            if (wider := wider_type(common, type_)) is None:
                raise HotcolError(
                    f"Column {show(name)} holds {describe(types[0])} in {paths[types[0]][0]}, but "
                    f"{describe(type_)} in {paths[type_][0]}. Store it as one type."
                )
            common = wider
        return common

    def _all_missing(self, paths: list[Path], name: str) -> bool:
        for path in paths:
            with reading(path):
                for part in self.file_parts(path, [name], ()):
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
