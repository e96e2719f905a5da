"""How to encode each column of a Parquet output."""

from typing import Any

import pyarrow as pa


def parquet_options(table: pa.Table) -> dict[str, Any]:
    return {"compression": "snappy"}
