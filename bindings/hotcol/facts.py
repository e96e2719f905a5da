"""What several steps say of themselves in a description."""

import math
from typing import Any

import numpy as np
import pyarrow as pa

from hotcol_engine.columns import CLOCK_TIMES, DURATIONS, NUMBERS, kind_of, value_type
from hotcol_engine.graph import Field, Graph
from hotcol_engine.levels import level_names, level_type, level_values, sorted_codes
from hotcol_engine.vocabulary import Vocabulary
from hotcol_kernels.jit import Array

_TOP = 5


def commonest(
    vocabulary: Vocabulary, counts: Array, type_: pa.DataType, most: int
) -> tuple[Array, pa.Array]:
    """The codes and the levels with the most rows. Equal counts are in the levels' order."""
    type_, codes = level_type(type_), np.flatnonzero(counts)
    if len(codes) > most:
        codes = codes[counts[codes] >= np.partition(counts[codes], -most)[-most]]
    missing = codes == vocabulary.missing_code
    codes = np.append(sorted_codes(vocabulary, codes[~missing], kind_of(type_)), codes[missing])
    codes = codes[np.argsort(-counts[codes].astype(float), kind="stable")[:most]]
    return codes, level_values(vocabulary, codes, type_)


def level_facts(vocabulary: Vocabulary, counts: Array, type_: pa.DataType) -> dict[str, Any]:
    missing, known = vocabulary.missing_code, counts.copy()
    known[missing] = 0
    codes, levels = commonest(vocabulary, known, type_, _TOP)
    facts = {
        "levels": vocabulary.n_levels,
        "top values": dict(zip(level_names(levels), counts[codes].tolist(), strict=True)),
    }
    return facts | ({"missing": counts.item(missing)} if missing else {})


def collision_facts(buckets: int, fields: list[Field], graph: Graph) -> dict[str, Any]:
    """Hashing counts no levels. Their number is known only if other steps counted them."""
    counted = {
        node.input: node.learned["vocabulary"].n_codes - 1
        for node in graph.nodes
        if len(node.inputs) == 1 and "vocabulary" in node.learned
    }
    stays = math.log1p(-1 / buckets) if buckets > 1 else -1e300
    if fields and all(field in counted for field in fields):
        n_levels = sum(counted[field] for field in fields)
        expected = (
            f"{-math.expm1((n_levels - 1) * stays):.2%} of {n_levels:,} levels share a bucket"
        )
    else:
        few, many = (1 + math.floor(math.log1p(-share) / stays) for share in (0.01, 0.1))
        expected = f"under 1% of up to {few:,} levels share a bucket, and under 10% of {many:,}"
    return {"buckets": buckets, "expected collisions": expected}


def as_times(numbers: list[Any], field: Field) -> list[Any]:
    """Nanoseconds as Python's times, to the microsecond. Numbers stay as they are."""
    if field.kind == NUMBERS:
        return numbers
    type_ = {DURATIONS: pa.duration("us"), CLOCK_TIMES: pa.time64("us")}.get(
        field.kind or "", pa.timestamp("us", getattr(value_type(field.type), "tz", None))
    )
    try:
        return list(pa.array([int(number) // 1000 for number in numbers], type_).to_pylist())
    except OverflowError, ValueError:  # past the year 9999
        return numbers
