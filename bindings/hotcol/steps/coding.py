"""What the steps that number levels share: the codebook, rare levels, and the way back."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa

from hotcol.facts import level_facts
from hotcol.options import check_choice, check_integer, is_finite, refuse
from hotcol.steps.base import Step
from hotcol_engine.buffers import to_arrow
from hotcol_engine.cells import Shortcut, by_code
from hotcol_engine.codebook import NOWHERE, POOL_SALT, Codebook, Numbering
from hotcol_engine.columns import NESTED, Column, describe, kind_of
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.graph import Field, Graph, Learned, Node
from hotcol_engine.hashing import by_hash, hash_column
from hotcol_engine.levels import level_type, level_values
from hotcol_engine.numbers import as_floats
from hotcol_engine.rows import UNKNOWN, Rows
from hotcol_engine.sources.files import wider_type
from hotcol_engine.states.levels import Counts, Levels
from hotcol_engine.states.pool import States
from hotcol_engine.tables import bits_where, look_up
from hotcol_engine.updating import Merger
from hotcol_engine.vocabulary import Vocabulary
from hotcol_kernels.jit import Array

_NULL = -2  # the place of a value that stays missing
_FIELDS_OF = itemgetter(*Codebook._fields)


def codebook(node: Node) -> Codebook:
    return Codebook._make(_FIELDS_OF(node.learned))


@dataclass(eq=False, repr=False)
class Coded(Step):
    """A step whose nodes learn a `Codebook`."""

    _: KW_ONLY
    unknown: str = "encode"

    @property
    def cardinalities_(self) -> dict[str, int]:
        """For each column, how many codes there are: all lie below this."""
        return {name: learned["size"] for name, learned in self._learned().items()}

    def vocabulary(self, column: str | None = None) -> pa.Table:
        """The `code`, `level` and training `count` of each level that has a code of its own."""
        node = self._chosen(column, {f.name: node for node in self._nodes() for f in node.inputs})
        book = codebook(node)
        places = np.flatnonzero(codes := book.codes())
        levels = level_values(book.vocabulary, codes[places], self.level_type_of(node))
        counts = book.counts[codes[places]].astype(np.int64)
        return pa.table({"code": to_arrow(places), "level": levels, "count": to_arrow(counts)})

    def inverse_transform(self, X: Any, *, to: Any = None, overwrite: bool = False) -> Any:
        """The levels that an output stands for. Rare and unseen values come back as missing.

        After `drop="first"`, unseen ones come back as the first level, which they look like.
        """
        return self._invert(X, to, overwrite)

    def _check(self) -> None:
        check_choice(self, "unknown", UNKNOWN)

    def verify(self, node: Node) -> bool:
        book = codebook(node)
        pooled = 0 <= book.pool_start <= book.pool_start + book.pool_size <= book.size < 2**31
        typed = book.places.dtype == np.int32 and book.places.ndim == book.counts.ndim == 1
        return pooled and typed and NOWHERE <= book.places.min() <= book.places.max() < book.size

    def inverse_type(self, node: Node) -> pa.DataType:
        type_ = self.level_type_of(node)
        return pa.large_list(type_) if node.input.kind == NESTED else type_

    def level_type_of(self, node: Node) -> pa.DataType:
        types = [level_type(field.type) for field in node.inputs if field.kind]
        common = types[0] if types else level_type(node.input.type)
        for type_ in types:
            if (wider := common if type_ == common else wider_type(common, type_)) is None:
                raise HotcolError(
                    f"{type(self).__name__}: columns of {describe(common)} and {describe(type_)} "
                    "cannot share a vocabulary. Give them one type."
                )
            common = wider
        return common

    def _places(self, node: Node, field: Field, rows: Rows, missing: int | None) -> Array:
        """Each key's place as int32. A missing one gets `missing`, unless that is None."""
        book = codebook(node)
        codes = rows.codes(field, book.vocabulary, self.unknown, missing is not None)
        places = look_up(node.derived("_table", lambda: book.table(missing)), codes, rows.team)
        if book.pool_size > 1 and not codes.all():
            hashes = hash_column(
                rows.tokens(field).keys, "xxh3", POOL_SALT, 0, book.pool_size, rows.team
            )
            places += hashes * (codes == 0)
        return places

    def shortcut(self, node: Node) -> Shortcut | None:
        return self._by_place(node, lambda place: [place])

    def _by_place(self, node: Node, outputs: Callable[[int], list[Any]]) -> Shortcut:
        """For outputs that follow from a key's place."""
        book = codebook(node)
        places = by_code(book.vocabulary, [book.table(None)], self.unknown)
        hashed = book.pool_size > 1 and by_hash("xxh3", POOL_SALT, 0, book.pool_size)
        pool = range(book.pool_start, book.pool_start + book.pool_size)

        def shortcut(value: Any) -> list[Any] | None:
            if (found := places(value)) is None:
                return None
            if hashed and found[0] in pool:
                found = [pool[own] for own in hashed(value) or []]
            made = outputs(found[0])
            return list(map(float, made)) if floats else made

        floats = self._gives_floats
        return shortcut

    def facts(self, node: Node, graph: Graph) -> dict[str, Any]:
        book = codebook(node)
        facts = level_facts(book.vocabulary, book.counts, self.level_type_of(node))
        pooled = book.places == NOWHERE
        pooled[[0, book.vocabulary.missing_code]] = False
        return facts | ({"pooled levels": int(pooled.sum())} if book.pool_size else {})

    def _codes_or_null(self, node: Node, field: Field, rows: Rows) -> Column:
        places = self._places(node, field, rows, _NULL)
        any_null = (
            len(places) and min(rows.team.split(len(places), lambda at: places[at].min())) == _NULL
        )
        validity = bits_where(places, lambda own: own != _NULL, rows.team) if any_null else None
        return [to_arrow(places.astype(self.dtype or "int32", copy=False), validity)]

    def _levels(self, node: Node, places: Array) -> pa.Array:
        """Needs places in range, or NOWHERE."""
        book, type_ = codebook(node), self.level_type_of(node)
        levels = node.derived(
            "_levels", lambda: level_values(book.vocabulary, np.append(0, book.codes()), type_)
        )
        return levels.take(to_arrow(places + 1))

    def _checked_places(self, node: Node, numbers: Array, name: str, rows: Rows) -> Array:
        """Numbers from a table that is to be inverted, with NOWHERE for the missing."""
        numbers, size = np.nan_to_num(numbers, nan=NOWHERE, posinf=np.inf), node.learned["size"]
        if not (
            right := (numbers >= NOWHERE) & (numbers < size) & (numbers == np.floor(numbers))
        ).all():
            row = int(right.argmin())
            raise HotcolError(
                f"Column {show(name)} holds {numbers[row]:g} in {rows.batch.place(row)}, which is "
                f"no code: those of this {type(self).__name__} end at {size - 1}."
            )
        return numbers.astype(np.int64)

    def decode(self, node: Node, fields: list[Field], rows: Rows) -> list[Column]:
        places = (
            self._checked_places(node, as_floats(rows.column(f)), f.name, rows) for f in fields
        )
        return [[self._levels(node, own)] for own in places]


@dataclass(eq=False, repr=False)
class Pooling(Coded):
    """A step that counts levels, and lets rare and unseen ones share codes."""

    learns = True

    _: KW_ONLY
    min_count: int = 1
    max_levels: int | None = None
    rare_share: float = 0.0
    unknown_buckets: int | None = None

    def _check(self) -> None:
        super()._check()
        self.min_count = check_integer(self, "min_count", 1, 2**62)
        for option, most in (("max_levels", 2**31 - 2), ("unknown_buckets", 2**30)):
            if getattr(self, option) is not None:
                setattr(self, option, check_integer(self, option, 1, most))
        if not (is_finite(self.rare_share) and 0 <= self.rare_share < 1):
            raise refuse(self, "rare_share", "a share of the rows, from 0 to below 1")
        self.rare_share = float(self.rare_share)

    def needs(self, node: Node, states: States) -> tuple[Counts]:
        return (states.get(Counts, states.get(Levels, *node.inputs)),)

    def learn(self, node: Node, states: States, *filled: Any) -> Learned:
        return self._numbered(node, filled[0].vocabulary, filled[0].counts(), None)

    def combine(self, node: Node, other: Learned, merger: Merger) -> Learned:
        return self._numbered(node, *merger.add(node.learned, other, "counts"), codebook(node))

    def _numbered(
        self, node: Node, vocabulary: Vocabulary, counts: Array, old: Codebook | None
    ) -> Learned:
        pooling = ("min_count", "max_levels", "rare_share", "unknown_buckets")
        numbering = Numbering(**{name: getattr(self, name) for name in pooling}, **self._layout())
        return numbering.codebook(
            vocabulary, counts, kind_of(self.level_type_of(node)), old
        )._asdict()

    @abstractmethod
    def _layout(self) -> dict[str, Any]:
        """The other options of `Numbering`."""
