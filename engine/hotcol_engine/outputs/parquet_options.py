"""How to encode each column of a Parquet output. Writing is a third of a job on files.

BYTE_STREAM_SPLIT would be faster still, but Spark's default reader has long refused it.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa

from hotcol_engine.buffers import values_of
from hotcol_engine.columns import value_type

_SAMPLE_ROWS = 1 << 13
_MOST_DISTINCT = 0.4  # of the sample; past it a dictionary takes long and barely halves the size


def _encoding(column: pa.ChunkedArray, short: bool) -> str | None:
    """None is a dictionary, which the writer gives up by itself once that passes a megabyte."""
    type_ = column.type
    if not (pa.types.is_integer(type_) or pa.types.is_floating(type_)):
        return None
    if len(column) < _SAMPLE_ROWS:
        return "PLAIN" if pa.types.is_floating(type_) and short else None
    if type_.byte_width == 1:
        return "DELTA_BINARY_PACKED"
    head = column[:_SAMPLE_ROWS].combine_chunks()
    values = np.sort(values_of(head, f"u{type_.byte_width}"))
    return "PLAIN" if np.count_nonzero(np.diff(values)) > _MOST_DISTINCT * _SAMPLE_ROWS else None


def parquet_options(table: pa.Table, passed: Collection[str], short: bool) -> dict[str, Any]:
    """Only the input's own columns, `passed`, are compressed: outputs are packed codes or noise.

    `short` says that no more rows follow, so that a dictionary would cost time and save little.
    """
    options: dict[str, Any] = {"compression": "snappy", "write_batch_size": 1 << 14}
    if any(pa.types.is_nested(value_type(type_)) for type_ in table.schema.types):
        return options  # the options below would have to name every leaf of such a column
    names = table.column_names
    encodings = {
        name: _encoding(own, short) for name, own in zip(names, table.columns, strict=True)
    }
    return options | {
        "compression": {name: "snappy" if name in passed else "none" for name in names},
        "use_dictionary": [name for name in names if not encodings[name]],
        "column_encoding": {name: encodings[name] for name in names if encodings[name]},
        "write_statistics": [name for name in names if name in passed],
    }
