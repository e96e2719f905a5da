"""The share of a tree model's gain in training that splits on each column brought."""

from typing import Any

import numpy as np

from hotcol.importance.front import Front
from hotcol.importance.lineage import UNKNOWN
from hotcol.importance.readers import reader_of
from hotcol_kernels.jit import Array


def impurities(front: Front) -> Array | None:
    """For each column of the source. A feature that mixes several gives each an equal part."""
    try:
        gains: Any = reader_of(front.model).impurities(front.model)
    except (AttributeError, ValueError):  # it has no trees, or was not fitted
        return None
    if gains is None or len(gains) != front.tables[-1].shape[1]:
        return None
    shares = np.zeros(front.tables[0].shape[1])
    for gain, sources in zip(gains / (np.sum(gains) or 1), front.sources, strict=True):
        own = list(sources - {UNKNOWN})
        shares[own] += gain / max(len(own), 1)
    return shares
