"""Joining Parquet files into one, so that its row groups can be encoded on many threads.

pyarrow writes a file on one thread. It can join footers, but not move the offsets in them, so
`_moved` does that, in the footer's own encoding: Thrift's compact protocol.
"""

from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

_MAGIC = b"PAR1"  # at both ends of a file
# Thrift's kinds of value. A Parquet footer has no sets and no maps.
_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _STRUCT = *range(1, 10), 12
# The way to each offset, by the field numbers of parquet.thrift.
_OFFSET = "an offset"
_COLUMN_META_DATA = {9: _OFFSET, 10: _OFFSET, 11: _OFFSET}  # of data, index and dictionary pages
_COLUMN_CHUNK = {2: _OFFSET, 3: _COLUMN_META_DATA}
_ROW_GROUP = {1: _COLUMN_CHUNK, 5: _OFFSET}
_FILE_META_DATA = {4: _ROW_GROUP}


class JoinedParquet:
    """Takes files of one schema, without page indexes or bloom filters, in the order of rows."""

    def __init__(self, file: Any) -> None:
        self._file, self._n_bytes = file, 0
        self._metadata: pq.FileMetaData | None = None
        file.write(_MAGIC)

    def add(self, part: pa.Buffer) -> None:
        end = part.size - 8 - int.from_bytes(part[-8:-4], "little")
        footer = _moved(part[end:-8].to_pybytes(), self._n_bytes)
        metadata = pq.read_metadata(
            pa.BufferReader(footer + len(footer).to_bytes(4, "little") + _MAGIC)
        )
        self._file.write(part[len(_MAGIC) : end])
        self._n_bytes += end - len(_MAGIC)
        if self._metadata is None:
            self._metadata = metadata
        else:
            self._metadata.append_row_groups(metadata)

    def close(self) -> None:
        assert self._metadata is not None
        self._metadata.write_metadata_file(footer := pa.BufferOutputStream())
        self._file.write(footer.getvalue()[len(_MAGIC) :])


def _moved(footer: bytes, distance: int) -> bytes:
    """With that much added to each offset. 0 stands for none, and stays."""
    if not distance:
        return footer
    parts, done, starts = [], 0, list[int]()
    _skip(footer, 0, _STRUCT, _FILE_META_DATA, starts)
    for start in starts:
        twice, stop = _number(footer, start)
        parts += [footer[done:start], _as_bytes(twice and twice + 2 * distance)]
        done = stop
    return b"".join([*parts, footer[done:]])


def _number(data: bytes, at: int) -> tuple[int, int]:
    """Seven bits to a byte, lowest first, and where it ends. A signed one is stored doubled."""
    number = shift = 0
    while (byte := data[at]) > 127:
        number, shift, at = number | (byte & 127) << shift, shift + 7, at + 1
    return number | byte << shift, at + 1


def _as_bytes(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _as_bytes(number >> 7)


def _skip(data: bytes, at: int, kind: int, way: Any, starts: list[int]) -> int:
    """Where a value ends. The offsets in it, to which `way` leads, are listed in `starts`."""
    if _I16 <= kind <= _I64:
        if way is _OFFSET:
            starts.append(at)
        return _number(data, at)[1]
    if kind == _STRUCT:
        field = 0
        while header := data[at]:
            field, at = field + (header >> 4), at + 1
            if header < 16:
                twice, at = _number(data, at)
                field = twice >> 1
            if header & 15 > _FALSE:
                at = _skip(data, at, header & 15, way and way.get(field), starts)
        return at + 1
    if kind == _LIST:
        kind, size = data[at] & 15, data[at] >> 4
        size, at = _number(data, at + 1) if size == 15 else (size, at + 1)
        for _ in range(size):
            at = _skip(data, at, kind, way, starts)
        return at
    if kind == _BINARY:
        return sum(_number(data, at))
    return at + {_TRUE: 1, _FALSE: 1, _BYTE: 1, _DOUBLE: 8}[kind]
