"""The share of a tree model's gain in training that splits on each column brought."""

from typing import Any

import numpy as np

from hotcol.importance.front import Front
from hotcol.importance.lineage import UNKNOWN, is_own
from hotcol.importance.readers import UnreadableError, reader_of
from hotcol.importance.tables import is_named, names_of
from hotcol_kernels.jit import Array


def impurities(front: Front) -> Array:
    """For each column of the source. A feature that mixes several gives each an equal part."""
    model, table, sources = front.model, front.tables[-1], front.sources
    if is_own(model, "Pipeline"):
        raise UnreadableError(front.obstacle)
    try:
        gains: Any = reader_of(model).impurities(model)
    except AttributeError, ValueError:
        gains = None
    if gains is None:
        raise UnreadableError(f"this {type(model).__name__} is no fitted tree model")
    fitted = list(getattr(model, "feature_names_in_", ())) if is_named(table) else []
    moved = fitted != names_of(table) and set(fitted) == set(names_of(table))
    if len(gains) != table.shape[1] or moved:
        raise UnreadableError("the model was fitted on other columns, or in another order")
    if any(UNKNOWN in own and len(own) > 2 for own in sources):
        raise UnreadableError("a branch of a ColumnTransformer does not say what it makes of which")
    shares = np.zeros(front.tables[0].shape[1])
    for gain, own in zip(gains / (np.sum(gains) or 1), sources, strict=True):
        shares[list(own - {UNKNOWN})] += gain / max(len(own - {UNKNOWN}), 1)
    return shares
