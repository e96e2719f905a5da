"""Each row's fold, and the target's sums per level and fold."""

from contextlib import suppress
from functools import reduce
from typing import NamedTuple

import numpy as np

from hotcol_engine.buffers import empty, zeros
from hotcol_engine.columns import NESTED, NUMBERS, cut, describe
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.graph import Field
from hotcol_engine.hashing import hash_column, hash_levels, mixed_seed
from hotcol_engine.numbers import as_floats
from hotcol_engine.rows import Rows
from hotcol_engine.states.levels import Levels
from hotcol_engine.states.pool import Moved
from hotcol_engine.states.target import TargetSurvey
from hotcol_engine.tables import Tally, look_up
from hotcol_engine.team import Team
from hotcol_engine.vocabulary import TooManyLevelsError, Vocabulary
from hotcol_kernels.jit import Array
from hotcol_kernels.rows import deal_folds
from hotcol_kernels.target import count_weighted, place_cells, place_numbers

MAX_FOLDS = 255
DEALT_GROUPS = 4096  # more than these are spread evenly enough by their hash alone
_GROUP_SALT = "group"


class Labels(NamedTuple):
    """What a batch's rows add to their levels."""

    cells: Array  # past the last if a row has no target
    values: Array | None  # of a numeric target, rescaled
    weights: Array | None


class Groups:
    """Rows that share a fold. A few groups are dealt out in turn, so that no fold is empty."""

    def __init__(self, field: Field) -> None:
        if field.kind == NESTED:
            raise HotcolError(f"The group {show(field.name)} must have one value per row.")
        self.fields = [field]
        self.vocabulary: Vocabulary | None = Vocabulary(DEALT_GROUPS)

    def update(self, rows: Rows) -> None:
        try:
            if self.vocabulary:
                rows.add_levels(self.fields[0], self.vocabulary)
        except TooManyLevelsError:
            self.vocabulary = None

    def merge(self, other: Groups, moved: Moved) -> None:
        if self.vocabulary and other.vocabulary:
            with suppress(TooManyLevelsError):
                moved.absorb(self.vocabulary, other.vocabulary)
                return
        self.vocabulary = None

    def folds(self, rows: Rows, n_folds: int, seed: int) -> Array:
        if not self.vocabulary:
            column = rows.column(self.fields[0])
            return hash_column(column, "xxh3", _GROUP_SALT, seed, n_folds, rows.team).astype("u1")
        hashes = hash_levels(self.vocabulary, _GROUP_SALT, seed, 2**63)
        table = np.zeros(len(hashes), np.uint8)
        table[1 + hashes[1:].argsort()] = np.arange(len(hashes) - 1) % n_folds
        return look_up(table, rows.codes(self.fields[0], self.vocabulary), rows.team)


class Dealer:
    """Each row's fold. All columns share one dealing."""

    def __init__(self, n_folds: int, seed: int, groups: Groups | None) -> None:
        self.n_folds, self._seed, self.groups = n_folds, seed, groups

    def folds(self, rows: Rows) -> Array:
        return rows.shared((self, "folds"), lambda: self._deal(rows))

    def _deal(self, rows: Rows) -> Array:
        if self.n_folds == 1:
            return zeros(rows.n_rows, np.uint8)
        if self.groups:
            return self.groups.folds(rows, self.n_folds, self._seed)
        return dealt(rows.first_row, rows.n_rows, self.n_folds, self._seed, rows.team)


def dealt(first_row: int, n_rows: int, n_folds: int, seed: int, team: Team) -> Array:
    """The folds of rows that belong to no group."""
    first_run, skipped = divmod(first_row, n_folds)
    n_runs = -(-(skipped + n_rows) // n_folds)
    out, mixed = empty(n_runs * n_folds, np.uint8), mixed_seed(seed, b"folds")
    cycle = (np.arange(2 * n_folds + 8) % n_folds).astype(np.uint8)

    def deal(runs: slice) -> None:
        own = out[runs.start * n_folds : runs.stop * n_folds]
        deal_folds(first_run + runs.start, n_folds, mixed, cycle, own)

    team.split(n_runs, deal)
    return out[skipped : skipped + n_rows]


class Folds:
    """Each row's cell among those of its level, by its fold and its target."""

    def __init__(self, survey: TargetSurvey, dealer: Dealer, weight: Field | None) -> None:
        if weight and weight.kind != NUMBERS:
            raise HotcolError(
                f"The weight {show(weight.name)} holds {describe(weight.type)}. Give numbers."
            )
        self.field, self.meaning, self.n_folds = survey.field, survey.meaning, dealer.n_folds
        self.width, self.weight, self.dealer = self.n_folds * self.meaning.n_cells, weight, dealer
        self._vocabulary = survey.vocabulary
        self._cell_dtype = np.uint8 if self.width <= 128 else np.uint32
        cell_of = {value: cell for cell, value in enumerate(self.meaning.classes or [])}
        cells = [cell_of.get(value, self.width) for value in [None, *survey.levels()]]
        self._offsets = np.array(cells, np.uint32)
        self._moments: dict[int, Array] = {}

    def moments(self) -> Array:
        """For each fold, a numeric target's sum of squares, and with weights the rows counted."""
        total: Array = reduce(np.add, map(self._moments.__getitem__, sorted(self._moments)))
        return total

    def merge(self, other: Folds) -> None:
        self._moments |= other._moments

    def labels(self, rows: Rows) -> Labels:
        return rows.shared((self, "labels"), lambda: self._place(rows))

    def _place(self, rows: Rows) -> Labels:
        folds, cells = self.dealer.folds(rows), empty(rows.n_rows, self._cell_dtype)
        weights, n_cells = self._weights(rows), self.meaning.n_cells
        codes = rows.codes(self.field, self._vocabulary) if self._vocabulary else None
        column = rows.column(self.field) if codes is None else []
        values = empty(rows.n_rows, np.float64) if codes is None else None
        factor = 1 / self.meaning.scale if codes is None else 1.0

        def place(at: slice) -> Array:
            moments, own = np.zeros((2, self.n_folds)), None if weights is None else weights[at]
            if codes is not None:
                place_cells(codes[at], self._offsets, folds[at], n_cells, cells[at])
            elif values is not None:
                as_floats(cut(column, at.start, at.stop), values[at])
                shift = self.meaning.shift * factor
                place_numbers(values[at], own, factor, shift, folds[at], cells[at], moments[0])
            if own is not None:
                count_weighted(own, folds[at], cells[at], self.width, moments[1])
            return moments

        self._moments[rows.first_row] = np.sum(rows.team.split(rows.n_rows, place), axis=0)
        return Labels(cells, values, weights)

    def _weights(self, rows: Rows) -> Array | None:
        if not self.weight:
            return None
        weights = as_floats(rows.column(self.weight))
        if not 0 <= weights.min() <= weights.max() < 1e100:
            row = int(((weights >= 0) & (weights < 1e100)).argmin())
            raise HotcolError(
                f"The weight {show(self.weight.name)} is {show(rows.value(self.weight, row))} in "
                f"{rows.batch.place(row)}. Give each row a finite weight from 0."
            )
        return weights


class TargetSums:
    """The target's cells for each code and fold."""

    def __init__(self, levels: Levels, folds: Folds) -> None:
        self.fields, self.vocabulary, self.folds = levels.fields, levels.vocabulary, folds
        self._tally = Tally(folds.width, sums=not folds.meaning.classes or bool(folds.weight))
        means = 4 * folds.n_folds * len(folds.meaning.outputs)
        self.vocabulary.level_bytes += 3 * self._tally.level_bytes // 2 + means

    def update(self, rows: Rows) -> None:
        codes = rows.codes(self.fields[0], self.vocabulary)
        self._tally.add(codes, self.vocabulary.n_codes, rows.team, *self.folds.labels(rows))

    def merge(self, other: TargetSums, moved: Moved) -> None:
        self.folds.merge(other.folds)
        self._tally.merge(other._tally, moved[self.vocabulary], self.vocabulary.n_codes)

    def table(self) -> Array:
        """(codes x folds x cells)"""
        n_codes = self.vocabulary.n_codes
        return self._tally.table(n_codes).reshape(n_codes, self.folds.n_folds, -1)
