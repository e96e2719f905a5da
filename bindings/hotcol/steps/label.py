"""A whole number for each level: in an order that is learned, or in one that is given."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from hotcol.frames.base import from_python
from hotcol.options import as_json, check_choice, refuse
from hotcol.steps.coding import Coded, Pooling
from hotcol_engine.buffers import to_arrow
from hotcol_engine.codebook import Codebook
from hotcol_engine.columns import NUMBERS, TEXT, Column, describe, is_string, kind_of
from hotcol_engine.errors import HotcolError, nearest, show
from hotcol_engine.graph import Choose, Field, Learned, Made, Node
from hotcol_engine.levels import level_type
from hotcol_engine.rows import Rows
from hotcol_engine.sources.files import wider_type
from hotcol_engine.states.order import Order
from hotcol_engine.states.pool import States
from hotcol_engine.vocabulary import Vocabulary
from hotcol_kernels.jit import Array


def _require_sign(step: Coded) -> None:
    if step.dtype and np.dtype(step.dtype).kind == "u":
        raise refuse(step, "dtype", "a signed type, which holds -1 for unseen values")


@dataclass(eq=False, repr=False)
class LabelEncoder(Pooling):
    """Codes from 0, in the levels' sorted order or, with `order="frequency"`, commonest first.

    Missing values stay missing and unseen ones are -1. Levels with fewer than `min_count` rows,
    past the commonest `max_levels`, or among the rarest that hold `rare_share` of the rows, share
    the code after the last, and then unseen values do too. `unknown_buckets` hashes both over that
    many codes.

    `reserve` is for embedding tables: 0 is missing, then come the codes for rare and unseen values,
    then the levels. `shared` gives all the columns one vocabulary.

    >>> import pyarrow as pa
    >>> encoder = LabelEncoder("city").fit(pa.table({"city": ["Oslo", "Lima", "Oslo"]}))
    >>> encoder.transform(pa.table({"city": ["Lima", "Oslo", "Pune", None]}))["city"].to_pylist()
    [0, 1, -1, None]
    """

    _: KW_ONLY
    order: str = "sorted"
    reserve: bool = False
    shared: bool = False

    @property
    def nullable(self) -> bool:
        return not self.reserve

    def _check(self) -> None:
        super()._check()
        if not isinstance(self.order, str):
            raise refuse(self, "order", '"sorted" or "frequency" (OrdinalEncoder takes a list)')
        check_choice(self, "order", ("sorted", "frequency"))
        check_choice(self, "reserve", (True, False))
        check_choice(self, "shared", (True, False))
        if not self.reserve:
            _require_sign(self)

    def inputs(self, choose: Choose) -> list[list[Field]]:
        return [choose(self.columns, self.takes)] if self.shared else super().inputs(choose)

    def outputs(self, node: Node, states: States | None) -> list[Made]:
        self.level_type_of(node)  # refuses columns that cannot share
        names = (f"{field.name}{self.suffix or ''}" for field in node.inputs)
        return [Made(name, self._type("int32"), number) for number, name in enumerate(names)]

    def encode(self, node: Node, rows: Rows) -> list[Column]:
        if not self.reserve:
            return [self._codes_or_null(node, field, rows) for field in node.inputs]
        places = (self._places(node, field, rows, 0) for field in node.inputs)
        return [[to_arrow(own.astype(self.dtype or "int32", copy=False))] for own in places]

    def _layout(self) -> dict[str, Any]:
        return {"by_frequency": self.order == "frequency", "reserve": self.reserve}

    def _numbered(
        self, node: Node, vocabulary: Vocabulary, counts: Array, old: Codebook | None
    ) -> Learned:
        learned = super()._numbered(node, vocabulary, counts, old)
        self._require_room(learned["size"] - 1)
        return learned


@dataclass(eq=False, repr=False)
class OrdinalEncoder(Coded):
    """Codes from 0 in the `order` given: one list for all columns, or a list for each by name.

    A column without one must be an ordered categorical. A training value outside the order is an
    error; later it is unseen, and gets -1. Missing values stay missing.

    >>> import pyarrow as pa
    >>> encoder = OrdinalEncoder("size", order=["small", "medium", "large"])
    >>> encoder.fit_transform(pa.table({"size": ["large", None, "small"]}))["size"].to_pylist()
    [2, None, 0]
    """

    nullable = True

    _: KW_ONLY
    order: Sequence[Any] | Mapping[str, Sequence[Any]] | None = None

    def _check(self) -> None:
        super()._check()
        _require_sign(self)
        if isinstance(self.order, Mapping):
            self.order = {str(name): self._plain(order) for name, order in self.order.items()}
        elif self.order is not None:
            self.order = self._plain(self.order)

    def _plain(self, order: Any) -> Any:
        """Text as Arrow holds it, since there may be millions of levels; others as JSON does."""
        if isinstance(order, list) and order and isinstance(order[0], str):
            with suppress(pa.ArrowException, UnicodeError):
                order = pa.array(order, pa.large_string())
        if isinstance(order, pa.Array | pa.ChunkedArray) and is_string(order.type):
            order = pa.chunked_array(order if isinstance(order, pa.ChunkedArray) else [order])
            plain = not order.null_count
        else:
            plain = isinstance(order := as_json(order), list) and (
                all(isinstance(level, str) for level in order)
                or all(isinstance(level, int | float) and level == level for level in order)
            )
        if not plain or not len(order):
            raise refuse(self, "order", "a list of levels of one kind, or one for each column")
        return order

    def inputs(self, choose: Choose) -> list[list[Field]]:
        named = list(self.order) if isinstance(self.order, dict) else []
        fields = choose(named if named and self.columns is None else self.columns, self.takes)
        names = [field.name for field in fields]
        for name in (name for name in named if name not in names):
            raise HotcolError(
                f"OrdinalEncoder: order names {show(name)}, not one of its columns. "
                f"{nearest(name, names)}"
            )
        return [[field] for field in fields]

    def outputs(self, node: Node, states: States | None) -> list[Made]:
        field = node.input
        if self._given(field) is None and not getattr(field.type, "ordered", False):
            raise HotcolError(
                f"OrdinalEncoder needs an order for column {show(field.name)}: give order=[...], "
                "or make it an ordered categorical. For codes in sorted order, use LabelEncoder."
            )
        return self._one(node, self._type("int32"))

    def needs(self, node: Node, states: States) -> tuple[Order]:
        return (states.get(Order, node.input, partial(self._order, node.input), states.team),)

    def learn(self, node: Node, states: States, *filled: Any) -> Learned:
        book = filled[0].codebook()
        self._require_room(book.size - 1)
        learned: Learned = book._asdict()
        return learned

    def encode(self, node: Node, rows: Rows) -> list[Column]:
        return [self._codes_or_null(node, node.input, rows)]

    def _given(self, field: Field) -> Any:
        return self.order.get(field.name) if isinstance(self.order, dict) else self.order

    def _order(self, field: Field) -> Column | None:
        """The given levels as values of the column's kind. Dates come as text."""
        if (given := self._given(field)) is None:
            return None
        values = from_python("order", np.array(given, object)) if isinstance(given, list) else given
        if field.kind is None:
            field.type, field.kind = values.type, kind_of(values.type)
        if field.kind not in (TEXT, NUMBERS) and kind_of(values.type) == TEXT:
            with suppress(pa.ArrowException):
                values = values.cast(level_type(field.type))
        if kind_of(values.type) != field.kind:
            raise HotcolError(
                f"OrdinalEncoder: the order holds {describe(values.type)}, but column "
                f"{show(field.name)} holds {describe(field.type)}. Give levels of its kind, or "
                "the column the order's (in a CSV file: types=, or --type)."
            )
        if field.kind == NUMBERS and not field.node:  # to hold the levels that no row has
            field.type = wider_type(field.type, values.type) or field.type
        return list(values.chunks)
