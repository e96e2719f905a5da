"""What the target is, and its sums per level and fold."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from hotcol_engine.buffers import empty, to_arrow
from hotcol_engine.columns import NUMBERS, TEXT, Column, alongside, cut, describe
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.graph import Field
from hotcol_engine.hashing import mixed_seed
from hotcol_engine.numbers import numbers_of
from hotcol_engine.rows import Rows
from hotcol_engine.states.extremes import Extremes
from hotcol_engine.states.levels import Levels
from hotcol_engine.tables import Tally
from hotcol_engine.team import Team
from hotcol_engine.vocabulary import TooManyLevelsError, Vocabulary
from hotcol_kernels.jit import Array
from hotcol_kernels.rows import deal_folds
from hotcol_kernels.target import place_cells, place_numbers

MAX_CLASSES = 1000
MAX_FOLDS = 255


@dataclass(frozen=True)
class Meaning:
    """How the cells of a level and fold stand for the target.

    With `classes`, each cell counts one. Otherwise the two cells are a count and a sum. Either
    way, the mean of an output's cell, times `scale`, plus `shift`, is in the target's units.
    """

    classes: list[Any] | None
    outputs: list[int]
    shift: float = 0.0
    scale: float = 1.0
    dtype: str = "float32"

    @property
    def n_cells(self) -> int:
        return len(self.classes) if self.classes else 2

    @property
    def n_counts(self) -> int:
        """The first cells, which add up to the rows."""
        return self.n_cells if self.classes else 1


def _floats(column: Column, out: Array) -> Array:
    """A column's numbers as float64, NaN where missing."""
    for chunk, rows in alongside(column, out):
        numbers = numbers_of(chunk)
        rows[:] = numbers.values
        if numbers.validity:
            rows[~numbers.valid(np.arange(len(rows)))] = np.nan
    return out


class TargetSurvey:
    """A first look at the target. Numbers with two values are counted like two classes."""

    def __init__(self, field: Field, multiclass: bool) -> None:
        if field.kind not in (TEXT, NUMBERS, None):
            raise HotcolError(
                f"The target {show(field.name)} holds {describe(field.type)}. "
                "Turn it into numbers, booleans or text."
            )
        self.field = field
        self._as_classes = multiclass or field.kind == TEXT or pa.types.is_dictionary(field.type)
        self.vocabulary: Vocabulary | None = Vocabulary(MAX_CLASSES + 1 if self._as_classes else 3)
        self._extremes = Extremes(field)
        self._folds: dict[tuple[int, int], Folds] = {}

    def update(self, rows: Rows) -> None:
        if self.vocabulary:
            try:
                rows.add_levels(self.field, self.vocabulary)
            except TooManyLevelsError:
                if self._as_classes:
                    raise self._too_many_classes(rows.run.source.note(self.field.name)) from None
                self._go_numeric()
        if not self.vocabulary:
            self._extremes.update(rows)

    def folds(self, n_folds: int, seed: int) -> "Folds":
        """The one dealing of rows that all columns with these options share."""
        if (n_folds, seed) not in self._folds:
            self._folds[n_folds, seed] = Folds(self, n_folds, seed)
        return self._folds[n_folds, seed]

    def levels(self) -> list[Any]:
        """The target's values from code 1."""
        values = self.vocabulary.values() if self.vocabulary else []
        if self.field.kind == TEXT:
            return [v if v is None else v.decode(errors="backslashreplace") for v in values]
        return [float(v) if isinstance(v, bytes) else v for v in values]  # long decimals

    def _go_numeric(self) -> None:
        seen = np.array([value for value in self.levels() if value is not None], np.float64)
        self._extremes.add([to_arrow(seen)], Team())
        self.vocabulary = None

    @cached_property
    def meaning(self) -> Meaning:
        """Needs every batch seen."""
        classes = sorted({value for value in self.levels() if value is not None})
        if self.vocabulary and not classes:
            raise HotcolError(
                f"The target {show(self.field.name)} has no values: every row is missing."
            )
        if len(classes) > 2 and not self._as_classes:
            self._go_numeric()
        if self._extremes.infinite or math.inf in classes or -math.inf in classes:
            raise HotcolError(
                f"The target {show(self.field.name)} holds an infinite value. "
                "Clip it, or make it missing so that the row is not counted."
            )
        if len(classes) > MAX_CLASSES:
            raise self._too_many_classes()
        if self._as_classes:
            return Meaning(classes, list(range(len(classes)))[-1 if len(classes) < 3 else 0 :])
        if not self.vocabulary:
            low, high = float(self._extremes.low or 0), float(self._extremes.high or 0)
            exponent = math.frexp(max(-low, high))[1] - 1  # squares cannot overflow
            # Sums are taken from the value nearest 0, so that a large mean cancels no digits.
            shift = min(max(low, 0.0), high)
            return Meaning(None, [1], shift, math.ldexp(1, max(exponent, -1022)), "float64")
        low, high = float(classes[0]), float(classes[-1])
        size = max(abs(low), abs(high))
        fits = size in (0, 1) or 1e-30 < size < min(1e30, 16 * (high - low))
        return Meaning(
            classes, [len(classes) - 1], low, high - low, "float32" if fits else "float64"
        )

    def _too_many_classes(self, note: str = "") -> HotcolError:
        return HotcolError(
            f"The target {show(self.field.name)} has more than {MAX_CLASSES:,} classes, and each "
            "would need an output column. If it is a quantity, give it as numbers, without "
            f"multiclass=True; if not, group the classes. {note}".strip()
        )


class Folds:
    """Each row's fold, and its cell among those of its level."""

    def __init__(self, survey: TargetSurvey, n_folds: int, seed: int) -> None:
        self.field, self.meaning, self.n_folds = survey.field, survey.meaning, n_folds
        self.width = n_folds * self.meaning.n_cells
        self._vocabulary, self._seed = survey.vocabulary, mixed_seed(seed, b"folds")
        self._cycle = (np.arange(2 * n_folds + 8) % n_folds).astype(np.uint8)
        self._cell_dtype = np.uint8 if self.width <= 128 else np.uint32
        cell_of = {value: cell for cell, value in enumerate(self.meaning.classes or [])}
        cells = [cell_of.get(value, self.width) for value in [None, *survey.levels()]]
        self._offsets = np.array(cells, np.uint32)
        self._squares: dict[int, Array] = {}

    def squares(self) -> Array:
        """Each fold's sum of squares of a numeric target."""
        return np.sum([self._squares[row] for row in sorted(self._squares)], axis=0)

    def folds(self, rows: Rows) -> Array:
        return rows.shared((self, "folds"), lambda: self._deal(rows))

    def cells(self, rows: Rows) -> tuple[Array, Array | None]:
        """Each row's cell, past the last if it has no target, and for numbers its value."""
        return rows.shared((self, "cells"), lambda: self._place(rows))

    def _deal(self, rows: Rows) -> Array:
        first_run, skipped = divmod(rows.first_row, self.n_folds)
        n_runs = -(-(skipped + rows.n_rows) // self.n_folds)
        out = empty(n_runs * self.n_folds, np.uint8)

        def deal(runs: slice) -> None:
            own = out[runs.start * self.n_folds : runs.stop * self.n_folds]
            deal_folds(first_run + runs.start, self.n_folds, self._seed, self._cycle, own)

        rows.team.split(n_runs, deal)
        return out[skipped : skipped + rows.n_rows]

    def _place(self, rows: Rows) -> tuple[Array, Array | None]:
        folds, cells = self.folds(rows), empty(rows.n_rows, self._cell_dtype)
        if self._vocabulary:
            codes, n_cells = rows.codes(self.field, self._vocabulary), self.meaning.n_cells
            rows.team.split(
                rows.n_rows,
                lambda at: place_cells(codes[at], self._offsets, folds[at], n_cells, cells[at]),
            )
            return cells, None
        column, values = rows.column(self.field), empty(rows.n_rows, np.float64)
        factor = 1 / self.meaning.scale

        def place(at: slice) -> Array:
            own, squares = (
                _floats(cut(column, at.start, at.stop), values[at]),
                np.zeros(self.n_folds),
            )
            place_numbers(own, factor, self.meaning.shift * factor, folds[at], cells[at], squares)
            return squares

        self._squares[rows.first_row] = np.sum(rows.team.split(rows.n_rows, place), axis=0)
        return cells, values


class TargetSums:
    """The target's cells for each code and fold."""

    def __init__(self, levels: Levels, folds: Folds) -> None:
        self.field, self.vocabulary, self.folds = levels.field, levels.vocabulary, folds
        self._tally = Tally(folds.width, sums=folds.meaning.classes is None)

    def update(self, rows: Rows) -> None:
        codes = rows.codes(self.field, self.vocabulary)
        self._tally.add(codes, self.vocabulary.n_codes, rows.team, *self.folds.cells(rows))

    def table(self) -> Array:
        """(codes x folds x cells)"""
        n_codes = self.vocabulary.n_codes
        return self._tally.table(n_codes).reshape(n_codes, self.folds.n_folds, -1)
