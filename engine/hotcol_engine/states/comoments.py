"""The means of some columns and the sums of their products, for each class if there are any."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hotcol_engine.block import Block, Piece, new_tile, padded
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.graph import Field
from hotcol_engine.numbers import floats_in
from hotcol_engine.rows import Rows
from hotcol_engine.states.pool import Moved
from hotcol_engine.states.target import TargetSurvey
from hotcol_kernels.jit import Array
from hotcol_kernels.matrices import add_comoments, add_outer_products

_ONE_GROUP = np.empty(0, np.uint32)


class Scatter(NamedTuple):
    counts: Array  # of each group
    means: Array  # (groups x columns)
    products: Array  # of the distances from the group's mean, added over the groups

    @classmethod
    def of(cls, piece: Piece, groups: Array = _ONE_GROUP, n_groups: int = 1) -> Scatter:
        """`groups` has each row's from 1, or 0 if it does not count."""
        width, counts = len(piece.places[0]), np.zeros(n_groups + 1)
        shifts, sums = np.zeros((width, n_groups + 1)), np.zeros((n_groups + 1, width))
        products, tile = np.zeros((padded(width),) * 2), new_tile(width)
        add_comoments(piece.places, piece.n_rows, groups, counts, shifts, sums, products, tile)
        with np.errstate(all="ignore"):
            steps = sums[1:] / np.maximum(counts[1:, None], 1)
            add_outer_products(products, -steps, sums[1:], whole := np.empty((width, width)))
            return cls(counts[1:], shifts.T[1:] + steps, whole)

    def joined(self, other: Scatter) -> Scatter:
        counts, gaps = self.counts + other.counts, other.means - self.means
        shares, products = (
            (other.counts / np.maximum(counts, 1))[:, None],
            self.products + other.products,
        )
        add_outer_products(products, gaps * shares * self.counts[:, None], gaps, products)
        return Scatter(counts, self.means + gaps * shares, products)

    @property
    def covariance(self) -> Array:
        return self.products / max(self.counts.sum() - 1, 1)


class Comoments:
    """Of some features and then some targets. A row with a missing target or class is left out."""

    def __init__(
        self,
        who: str,
        features: Sequence[Field],
        targets: Sequence[Field] = (),
        classes: TargetSurvey | None = None,
    ) -> None:
        self.fields, self._targets, self._who, self._classes = features, targets, who, classes
        self.scatter: Scatter | None = None

    def update(self, rows: Rows) -> None:
        block = Block(rows, [*self.fields, *self._targets], self._who)
        rows.team.memory.claim(self, 64 * len(block.fields) ** 2, self.fields[0].name)
        groups, n_groups = self._groups(rows)

        def scatter_of(at: slice) -> Scatter:
            own, piece = groups[at], block.piece(at)
            if self._targets:
                present = ~np.isnan([floats_in(rows.column(f), at) for f in self._targets]).any(0)
                own = own if present.all() else np.array(present, np.uint32)
            found = Scatter.of(piece, own, n_groups)
            if not np.isfinite(found.products).all():
                whole = np.isfinite(piece.lines()[: len(self.fields)]).all()
                raise block.refusal(at, n_columns=0 if whole else len(self.fields))
            return found

        block.crew.in_turn(((0, at) for at in block.tiles()), scatter_of, self._add)

    def merge(self, other: Comoments, moved: Moved) -> None:
        if other.scatter:
            self._add(other.scatter)

    def _add(self, scatter: Scatter) -> None:
        with np.errstate(all="ignore"):
            self.scatter = self.scatter.joined(scatter) if self.scatter else scatter

    def _groups(self, rows: Rows) -> tuple[Array, int]:
        if not (vocabulary := self._classes and self._classes.vocabulary):
            return _ONE_GROUP, 1
        assert self._classes
        codes = rows.codes(self._classes.field, vocabulary)
        if vocabulary.missing_code:
            codes = np.where(codes == vocabulary.missing_code, np.uint32(0), codes)
        return codes, vocabulary.n_codes - 1

    def result(self) -> Scatter:
        assert self.scatter
        if not self.scatter.counts.any():
            raise HotcolError(f"{self._who}: no row has a value of every target.")
        if not (finite := np.isfinite(self.scatter.products.diagonal())).all():
            name = show([*self.fields, *self._targets][int(finite.argmin())].name)
            raise HotcolError(f"Column {name} is too large for {self._who}. Use a Scaler first.")
        return self.scatter
