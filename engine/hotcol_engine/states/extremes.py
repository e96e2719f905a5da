"""The least and greatest finite value of a column."""

import numpy as np

from hotcol_engine.columns import Column
from hotcol_engine.deriving import out_of_domain
from hotcol_engine.graph import Field
from hotcol_engine.numbers import Numbers, as_floats, numbers_of
from hotcol_engine.rows import Rows
from hotcol_engine.states.pool import Moved
from hotcol_engine.team import Team, pieces
from hotcol_kernels.bins import find_extremes
from hotcol_kernels.jit import BLOCK


class Extremes:
    """`low` and `high` are exact Python numbers (nanoseconds for times), or None without any."""

    def __init__(self, field: Field) -> None:
        self.fields, self.infinite = [field], False
        self.low: float | None = None
        self.high: float | None = None

    def update(self, rows: Rows) -> None:
        self.add(rows.column(self.fields[0]), rows.team)

    def merge(self, other: Extremes, moved: Moved) -> None:
        ends = [end for own in (self, other) for end in (own.low, own.high) if end is not None]
        self.low, self.high = min(ends, default=None), max(ends, default=None)
        self.infinite |= other.infinite

    def add(self, column: Column, team: Team) -> None:
        tasks = [(n, piece) for n in map(numbers_of, column) for piece in pieces(len(n.values))]
        found = [] if self.low is None else [self.low, self.high]
        for ends in team.map(lambda task: self._ends(*task), tasks):
            found += ends
        self.low, self.high = min(found, default=None), max(found, default=None)  # type: ignore[type-var]

    def _ends(self, numbers: Numbers, rows: slice) -> list[float]:
        dtype = numbers.values.dtype
        limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
        lows, highs = np.full(BLOCK, limits.max, dtype), np.full(BLOCK, limits.min, dtype)
        first_bit = numbers.array.offset + rows.start
        if find_extremes(numbers.values[rows], numbers.validity, first_bit, lows, highs):
            self.infinite = True
        low, high = lows.min().item(), highs.max().item()
        return [low * numbers.nanoseconds, high * numbers.nanoseconds] if low <= high else []


class Positive(Extremes):
    """Refuses a value that is not, and says why."""

    def __init__(self, field: Field, why: str) -> None:
        super().__init__(field)
        self._why = why

    def update(self, rows: Rows) -> None:
        super().update(rows)
        if self.low is not None and self.low <= 0:
            row = int((as_floats(rows.column(self.fields[0])) <= 0).argmax())
            raise out_of_domain(rows, self.fields[0], row, self._why)
