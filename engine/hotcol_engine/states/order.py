"""Levels in an order that is given, or that is a categorical's own."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from hotcol_engine.codebook import NOWHERE, Codebook
from hotcol_engine.columns import Column, length, tidy
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.graph import Field
from hotcol_engine.rows import Rows
from hotcol_engine.states.pool import Moved
from hotcol_engine.tables import Tally
from hotcol_engine.team import Team
from hotcol_engine.vocabulary import Vocabulary


class Order:
    """Refuses any other value. Codes 1 to n are the order's, and n + 1 is missing."""

    def __init__(self, field: Field, given: Callable[[], Column | None], team: Team) -> None:
        self.fields, self._vocabulary, self._tally = [field], Vocabulary(), Tally(1)
        self._given = given()
        if self._given:
            self._start(self._given, team)

    def update(self, rows: Rows) -> None:
        [field], vocabulary = self.fields, self._vocabulary
        if not self._given:
            self._follow(rows)
        rows.add_levels(field, vocabulary)
        codes = rows.codes(field, vocabulary)
        if vocabulary.n_codes - 1 > vocabulary.missing_code:
            row = int((codes > vocabulary.missing_code).argmax())
            raise HotcolError(
                f"Column {show(field.name)} holds {show(rows.value(field, row))} in "
                f"{rows.batch.place(row)}, which its order lacks. Add it, or correct the value."
            )
        self._tally.add(codes, vocabulary.n_codes, rows.team)

    def merge(self, other: Order, moved: Moved) -> None:
        n_codes, codes = self._vocabulary.n_codes, moved.absorb(self._vocabulary, other._vocabulary)
        if n_codes > 1 and not np.array_equal(codes, np.arange(n_codes)):
            raise self._changing("")
        self._tally.merge(other._tally, codes, len(codes))

    def _changing(self, origin: str) -> HotcolError:
        return HotcolError(
            f"The categories of column {show(self.fields[0].name)} change"
            f"{origin and f' in {origin}'}, so their order is not known. Give order=[...]."
        )

    def codebook(self) -> Codebook:
        n_codes = self._vocabulary.n_codes
        places = np.arange(-1, n_codes - 1, dtype=np.int32)
        places[-1] = NOWHERE
        counts = self._tally.table(n_codes).reshape(-1)
        return Codebook(self._vocabulary, counts, places, n_codes - 2, 0, 0)

    def _start(self, levels: Column, team: Team) -> None:
        codes = self._vocabulary.add([*tidy(levels), pa.nulls(1)], team)
        if codes[-1] != len(codes):
            raise HotcolError(
                f"The order of column {show(self.fields[0].name)} holds a level twice, or a "
                "missing value. List each level once."
            )

    def _follow(self, rows: Rows) -> None:
        """Take the order from the first dictionary. Others may only be the same."""
        [field], vocabulary = self.fields, self._vocabulary
        stored = [("", rows.column(field))] if field.node else rows.stored(field)
        for origin, chunk in ((origin, chunk) for origin, part in stored for chunk in part):
            levels = [chunk.dictionary] if pa.types.is_dictionary(chunk.type) else []
            if vocabulary.n_codes == 1:
                self._start(levels, rows.team)
            expected = np.arange(1, vocabulary.missing_code)
            if length(levels) and not np.array_equal(
                vocabulary.find(tidy(levels), rows.team), expected
            ):
                raise self._changing(origin)
