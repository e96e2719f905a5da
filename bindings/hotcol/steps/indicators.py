"""Columns of zeros and ones: one for each level, or one for each binary digit of its code."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from hotcol.options import check_choice, refuse
from hotcol.steps.coding import Pooling, codebook
from hotcol.steps.sparse import Sparse
from hotcol.text import plain_name
from hotcol_engine.buffers import empty, to_arrow
from hotcol_engine.cells import Shortcut
from hotcol_engine.codebook import NOWHERE
from hotcol_engine.columns import NESTED, Column
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.graph import Field, Made, Node
from hotcol_engine.levels import level_names, level_values
from hotcol_engine.numbers import as_floats
from hotcol_engine.rows import Rows
from hotcol_engine.sparse import Entries, joined, merged
from hotcol_engine.states.pool import States
from hotcol_kernels.gather import split_bits
from hotcol_kernels.jit import Array


def _ones(field: Field, rows: Rows) -> Array:
    """Where a column that is to be inverted holds 1."""
    numbers = as_floats(rows.column(field))
    if not ((ones := numbers == 1) | (numbers == 0)).all():
        row = int((ones | (numbers == 0)).argmin())
        raise HotcolError(
            f"Column {show(field.name)} holds {numbers[row]:g} in {rows.batch.place(row)}. Only "
            "zeros and ones can be inverted."
        )
    return ones


@dataclass(eq=False, repr=False)
class OneHotEncoder(Pooling, Sparse):
    """A uint8 column for each level, in sorted order. A column of lists has a 1 for each item.

    `drop="first"` leaves out the first. Missing is a level, if the fit saw it. Unseen values are
    zeros, unless rare levels were pooled, as in `LabelEncoder`: then they join the pool.

    For many levels, ask for a matrix with `set_output(transform="sparse")`, or with `lists` for one
    column that lists each row's indices. `plain_names` makes names that LightGBM and XGBoost take.

    >>> import pyarrow as pa
    >>> OneHotEncoder("city").fit_transform(pa.table({"city": ["Oslo", "Lima", None]})).to_pydict()
    {'city_Lima': [0, 1, 0], 'city_Oslo': [1, 0, 0], 'city_missing': [0, 0, 1]}
    """

    _: KW_ONLY
    drop: str | None = None
    lists: bool = False
    plain_names: bool = False

    def _check(self) -> None:
        super()._check()
        if self.drop is not None and str(self.drop) != "first":
            raise refuse(self, "drop", 'None or "first"')
        check_choice(self, "lists", (True, False))
        check_choice(self, "plain_names", (True, False))

    def outputs(self, node: Node, states: States | None) -> list[Made] | None:
        return (
            self._announce(node, "uint8", self.lists, False) if node.learned or self.lists else None
        )

    def width(self, node: Node) -> int:
        return max(codebook(node).size - self._n_dropped, 0)

    def names(self, node: Node) -> list[str]:
        book, stem = codebook(node), self.stem(node)
        tails = level_names(level_values(book.vocabulary, book.codes(), self.level_type_of(node)))
        pool = [f"rare_{n}" for n in range(book.pool_size)] if self.unknown_buckets else ["rare"]
        tails[book.pool_start : book.pool_start + book.pool_size] = pool[: book.pool_size]
        names = [f"{stem}_{tail}" for tail in tails[self._n_dropped :]]
        return list(map(plain_name, names)) if self.plain_names else names

    def entries(self, node: Node, rows: Rows) -> Entries:
        indices = self._places(node, node.input, rows, None)
        if self.drop:
            np.maximum(indices - 1, NOWHERE, out=indices)
        if node.input.kind != NESTED:
            return Entries(indices)
        return merged(
            [Entries(indices, rows.tokens(node.input).offsets)], np.uint8, False, rows.team
        )

    def shortcut(self, node: Node) -> Shortcut | None:
        width, n_dropped = len(node.outputs), self._n_dropped

        def indicators(place: int) -> list[int]:
            made = [0] * width
            if place >= n_dropped:
                made[place - n_dropped] = 1
            return made

        return None if self.lists else self._by_place(node, indicators)

    def decode(self, node: Node, fields: list[Field], rows: Rows) -> list[Column]:
        if fields[0].kind == NESTED:
            tokens = rows.tokens(fields[0])
            found = self._checked_places(
                node, as_floats(tokens.keys) + self._n_dropped, fields[0].name, rows
            )
            parts, shifts = [Entries(found.astype(np.int32), tokens.offsets)], [0]
        else:
            parts = [Entries(_ones(field, rows).astype(np.int32) - 1) for field in fields]
            shifts = list(range(self._n_dropped, self._n_dropped + len(fields)))
        places, offsets, _ = joined(parts, shifts, np.uint8, rows.team)
        if node.input.kind == NESTED:
            if self.drop:
                raise refuse(self, "drop", "None to restore lists: a dropped item leaves no trace")
            levels = self._levels(node, places)
            return [[pa.LargeListArray.from_arrays(to_arrow(offsets), levels)]]
        if (n_ones := np.diff(offsets)).max(initial=0) > 1:
            raise HotcolError(
                f"More than one of the columns for {show(node.input.name)} holds 1 in "
                f"{rows.batch.place(int(n_ones.argmax()))}, so its level cannot be told."
            )
        own = np.full(rows.n_rows, 0 if self.drop else NOWHERE)
        own[n_ones == 1] = places
        return [[self._levels(node, own)]]

    @property
    def _n_dropped(self) -> int:
        return int(self.drop is not None)

    def _layout(self) -> dict[str, Any]:
        return {"missing_level": True}


@dataclass(eq=False, repr=False)
class BinaryEncoder(Pooling):
    """The binary digits of each level's code, highest first, as uint8 columns.

    The codes are those of `LabelEncoder(reserve=True)`: missing is 0, rare and unseen values are 1
    (or spread over `unknown_buckets` codes from there), and the levels follow in sorted order.

    >>> import pyarrow as pa
    >>> BinaryEncoder("city").fit_transform(pa.table({"city": ["Oslo", "Lima", None]})).to_pydict()
    {'city_0': [1, 1, 0], 'city_1': [1, 0, 0]}
    """

    def outputs(self, node: Node, states: States | None) -> list[Made] | None:
        if not node.learned:
            return None
        n_bits = (codebook(node).size - 1).bit_length()
        return self._several(node, range(n_bits), self._type("uint8"))

    def encode(self, node: Node, rows: Rows) -> list[Column]:
        places, n_bits = self._places(node, node.input, rows, 0), len(node.outputs)
        out = empty(n_bits * rows.n_rows, self.dtype or "uint8").reshape(n_bits, rows.n_rows)
        rows.team.split(rows.n_rows, lambda at: split_bits(places[at], at.start, out))
        return [[to_arrow(column)] for column in out]

    def shortcut(self, node: Node) -> Shortcut:
        shifts = range(len(node.outputs))[::-1]
        return self._by_place(node, lambda place: [place >> shift & 1 for shift in shifts])

    def decode(self, node: Node, fields: list[Field], rows: Rows) -> list[Column]:
        codes = np.zeros(rows.n_rows)
        for field in fields:
            codes = 2 * codes + _ones(field, rows)
        places = self._checked_places(node, codes, f"{self.stem(node)}_*", rows)
        return [[self._levels(node, places)]]

    def _layout(self) -> dict[str, Any]:
        return {"reserve": True}
