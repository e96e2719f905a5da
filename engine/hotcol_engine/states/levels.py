"""The distinct values of a column, or of several together, and how many rows hold each."""

from hotcol_engine.graph import Field
from hotcol_engine.rows import Rows
from hotcol_engine.states.pool import Moved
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

    def merge(self, other: Levels, moved: Moved) -> None:
        moved.absorb(self.vocabulary, other.vocabulary)


class Counts:
    """Rows per code. Each token of a list counts."""

    def __init__(self, levels: Levels) -> None:
        self.fields, self.vocabulary, self._tally = levels.fields, levels.vocabulary, Tally(1)
        self.vocabulary.level_bytes += 32  # its count, and its place while levels are sorted

    def update(self, rows: Rows) -> None:
        for field in self.fields:
            self._tally.add(rows.codes(field, self.vocabulary), self.vocabulary.n_codes, rows.team)

    def merge(self, other: Counts, moved: Moved) -> None:
        self._tally.merge(other._tally, moved[self.vocabulary], self.vocabulary.n_codes)

    def counts(self) -> Array:
        return self._tally.table(self.vocabulary.n_codes).reshape(-1)
