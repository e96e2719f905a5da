"""Columns that give the target away, as far as a sample of the rows shows it."""

import math

import numpy as np
import pyarrow as pa

from hotcol.steps.binning import Binner
from hotcol.steps.label import LabelEncoder
from hotcol.steps.target import TargetEncoder
from hotcol.text import printable
from hotcol_engine.buffers import to_arrow
from hotcol_engine.columns import TEXT, kind_of
from hotcol_engine.levels import level_names
from hotcol_engine.numbers import as_floats
from hotcol_engine.team import Team
from hotcol_engine.vocabulary import missing_rows
from hotcol_kernels.jit import Array

_EXPLAINED = 0.85  # of the target's variance, on rows held out
_LEAST_ROWS, _MOST_CLASSES = 30, 12
_LEAST_SHARE, _CHANCE = 0.02, 1e-9  # of the rows that all have one class; that they do so by luck


class Giveaways:
    """A quantity counts by its ranks, so that a few huge values decide nothing."""

    def __init__(self, target: pa.ChunkedArray, as_classes: bool, threads: int | None) -> None:
        self._threads = threads
        self._rows = to_arrow(np.flatnonzero(~missing_rows(target.chunks, Team())))
        self._classes: list[str] = []
        self._outcomes: list[Array] = []
        if len(target := target.take(self._rows)) < _LEAST_ROWS:
            return
        coder = LabelEncoder(order="frequency" if as_classes else "sorted", threads=threads)
        self._codes = as_floats(coder.set_output(transform="arrow").fit_transform(target)[0].chunks)
        self._codes = self._codes.astype(np.int64)
        self._counts = counts = np.bincount(self._codes)
        if as_classes or len(counts) <= _MOST_CLASSES:
            self._classes = level_names(coder.vocabulary()["level"].combine_chunks())
        if as_classes and len(counts) > 2:
            self._outcomes = [1.0 * (self._codes == n) for n in range(len(counts))[:_MOST_CLASSES]]
        elif len(counts) > 1:
            self._outcomes = [(counts.cumsum() - counts / 2)[self._codes]]

    def reason(self, column: pa.ChunkedArray, n_levels: float, is_id: bool) -> str | None:
        """Why the column seems to hold the answer, if it does."""
        if not self._outcomes:
            return None
        column = column.take(self._rows)
        bins = min(max(len(column) // 20, 4), 128)
        ordered = kind_of(column.type) not in (TEXT, None) and not is_id
        if ordered and n_levels > bins:
            column = (
                Binner(bins=bins, threads=self._threads)
                .set_output(transform="arrow")
                .fit_transform(column)[0]
            )
        if (share := self._explained(column)) >= _EXPLAINED:
            return f"alone it explains {share:.0%} of the target's variance"
        missing = missing_rows(column.chunks, Team())
        for rows, when in ((~missing, "has a value"), (missing, "is missing")):
            codes = self._codes[rows] if self._classes else self._codes[:0]
            if len(codes) >= _LEAST_SHARE * len(rows) and codes.min() == codes.max():
                luck = len(codes) * math.log(self._counts[codes[0]] / len(rows))
                if luck < math.log(_CHANCE):
                    return f"wherever it {when}, the target is {printable(self._classes[codes[0]])}"
        return None

    def _explained(self, column: pa.ChunkedArray) -> float:
        step, errors = (
            TargetEncoder(dtype="float64", threads=self._threads).set_output(transform="numpy"),
            0.0,
        )
        for outcome in self._outcomes:
            errors += np.mean((step.fit_transform(column, outcome)[:, 0] - outcome) ** 2)
        return float(1 - errors / sum(outcome.var() for outcome in self._outcomes))
