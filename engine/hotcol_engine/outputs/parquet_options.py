"""How to encode each column of a Parquet output. Writing is a third of a job on files.

BYTE_STREAM_SPLIT would be faster still, but Spark's default reader has long refused it.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa

from hotcol_engine.buffers import NUMBER_DTYPES, values_of
from hotcol_engine.columns import value_type

_SAMPLE_ROWS = 1 << 13
_MOST_DISTINCT = 0.4  # of the sample; past it a dictionary takes long and barely halves the size


def _encoding(column: pa.ChunkedArray) -> str | None:
    """None is a dictionary, which the writer gives up by itself once that passes a megabyte."""
    if (dtype := NUMBER_DTYPES.get(column.type.id)) is None:
        return None
    if dtype.kind != "f" and len(column) < _SAMPLE_ROWS:
        return None
    if dtype.itemsize == 1:
        return "DELTA_BINARY_PACKED"
    head = column[:_SAMPLE_ROWS]
    head = head.chunk(0) if head.num_chunks == 1 else head.combine_chunks()
    values = np.sort(values_of(head, f"u{dtype.itemsize}"))
    n_distinct = np.count_nonzero(values[1:] != values[:-1])
    return "PLAIN" if n_distinct > _MOST_DISTINCT * len(values) else None


def parquet_options(table: pa.Table, passed: Collection[str]) -> dict[str, Any]:
    """Only the input's own columns, `passed`, are compressed: outputs are packed codes or noise."""
    options: dict[str, Any] = {"compression": "snappy", "write_batch_size": 1 << 14}
    options["write_page_index"] = False  # `JoinedParquet` could not move one
    if any(pa.types.is_nested(value_type(type_)) for type_ in table.schema.types):
        return options  # the options below would have to name every leaf of such a column
    names = table.column_names
    encodings = {name: _encoding(own) for name, own in zip(names, table.columns, strict=True)}
    return options | {
        "compression": {name: "snappy" if name in passed else "none" for name in names},
        "use_dictionary": [name for name in names if not encodings[name]],
        "column_encoding": {name: encodings[name] for name in names if encodings[name]},
        "write_statistics": [name for name in names if name in passed],
    }
