"""A column's distinct values, and how many rows hold each."""

from hotcol_engine.graph import Field
from hotcol_engine.rows import Rows
from hotcol_engine.tables import Tally
from hotcol_engine.vocabulary import Vocabulary
from hotcol_kernels.jit import Array


class Levels:
    """The vocabulary that all steps on a column share."""

    def __init__(self, field: Field) -> None:
        self.field, self.vocabulary = field, Vocabulary()

    def update(self, rows: Rows) -> None:
        rows.add_levels(self.field, self.vocabulary)


class Counts:
    """Rows per code."""

    def __init__(self, levels: Levels) -> None:
        self.field, self.vocabulary, self._tally = levels.field, levels.vocabulary, Tally(1)

    def update(self, rows: Rows) -> None:
        codes = rows.codes(self.field, self.vocabulary)
        self._tally.add(codes, self.vocabulary.n_codes, rows.team)

    def counts(self) -> Array:
        return self._tally.table(self.vocabulary.n_codes).reshape(-1)
