"""A sample of a table, as a fit's steps saw their inputs."""

from dataclasses import replace
from typing import Any

import pyarrow as pa

from hotcol.job import ALONE, Job
from hotcol.peeking import peek
from hotcol_engine.graph import Field, Graph, needed_nodes, roots_of

_MOST_POINTS = 20_000


def sample_of(
    graph: Graph, fields: list[Field], X: Any, y: Any = None
) -> tuple[list[pa.ChunkedArray], Field | None, pa.ChunkedArray | None]:
    """Some rows of these fields; and what `y` is, with the same rows of it."""
    names = [root.name for root in roots_of(fields)]
    seen = peek(X, names, _MOST_POINTS, y, graph, ALONE)
    table = pa.table({f.name: seen.sample[f] for f in seen.fields if f in seen.sample})
    part = replace(graph, nodes=needed_nodes(graph, fields), layout=fields, keep_others=False)
    part.fingerprint = {"files": {}, "tables": []}  # the training rows are welcome
    made = Job(table, ALONE).transform(part)
    return made.columns, seen.target, seen.sample.get(seen.target) if seen.target else None
