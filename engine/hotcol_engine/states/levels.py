"""The distinct values of a column, or of several together, and how many rows hold each."""

from hotcol_engine.graph import Field
from hotcol_engine.rows import Rows
from hotcol_engine.tables import Tally
from hotcol_engine.vocabulary import Vocabulary
from hotcol_kernels.jit import Array


class Levels:
    """The vocabulary that all steps on a column share."""

    def __init__(self, *fields: Field) -> None:
        self.fields, self.vocabulary = fields, Vocabulary()

    def update(self, rows: Rows) -> None:
        for field in self.fields:
            rows.add_levels(field, self.vocabulary)
        rows.done_with(self.vocabulary)


class Counts:
    """Rows per code. Each token of a list counts."""

    def __init__(self, levels: Levels) -> None:
        self.fields, self.vocabulary, self._tally = levels.fields, levels.vocabulary, Tally(1)

    def update(self, rows: Rows) -> None:
        for field in self.fields:
            self._tally.add(rows.codes(field, self.vocabulary), self.vocabulary.n_codes, rows.team)

    def counts(self) -> Array:
        return self._tally.table(self.vocabulary.n_codes).reshape(-1)
