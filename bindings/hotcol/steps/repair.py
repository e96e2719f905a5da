"""Values in place of the missing and the extreme. All others stay exactly as they are."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hotcol.options import as_json, as_number, check_choice, is_finite, refuse
from hotcol.steps.numeric import Sampled
from hotcol_engine.buffers import texts, to_arrow
from hotcol_engine.columns import NUMBERS, TEXT, Column, describe, kind_of
from hotcol_engine.edges import quantile_of
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.graph import (
    ANYTHING,
    CATEGORIES,
    QUANTITIES,
    THE_SAME,
    Choose,
    Field,
    Graph,
    Learned,
    Made,
    Node,
)
from hotcol_engine.levels import level_type, level_values, sorted_codes
from hotcol_engine.numbers import as_floats
from hotcol_engine.own_units import as_type, clipped, filled, holding_type, one_value
from hotcol_engine.rows import Rows
from hotcol_engine.states.extremes import Extremes
from hotcol_engine.states.levels import Counts, Levels
from hotcol_engine.states.moments import Moments, Summary
from hotcol_engine.states.pool import States
from hotcol_engine.states.sample import Sample
from hotcol_engine.updating import Merger
from hotcol_engine.vocabulary import Vocabulary
from hotcol_kernels.jit import Array


@dataclass(eq=False, repr=False)
class Repair(Sampled):
    """It learns "values", a table of one row in the output's type."""

    takes, gives = QUANTITIES, THE_SAME

    def outputs(self, node: Node, states: States | None) -> list[Made]:
        if node.learned:
            return self._one(node, node.learned["values"].schema[0].type)
        return self._one(node, self._holding(node.input, False, 0))

    def facts(self, node: Node, graph: Graph) -> dict[str, Any]:
        [values] = node.learned["values"].to_pylist()
        return {key: value for key, value in values.items() if value is not None}

    def _holding(self, field: Field, fractions: bool, size: float) -> pa.DataType:
        """`size` is that of the column's largest value."""
        if self.dtype and field.kind == NUMBERS:
            return self._type("")
        blank = kind_of(field.type) != field.kind
        type_ = (pa.string() if field.kind == TEXT else pa.null()) if blank else field.type
        return holding_type(type_, fractions, size > 2**53)

    def _sizes(self, field: Field, states: States) -> tuple[Extremes, ...]:
        """What tells whether float64 holds the column, where it might not."""
        type_ = level_type(field.type)
        wide = pa.types.is_integer(type_) and type_.bit_width == 64
        return (states.get(Extremes, field),) if wide else ()

    def _settle(self, node: Node, **values: pa.Array) -> Learned:
        arrays = list(values.values())
        node.outputs[0].type = arrays[0].type
        return {"values": pa.Table.from_arrays(arrays, list(values)), "_values": arrays}

    def _values(self, node: Node) -> list[pa.Array]:
        return node.derived(
            "_values", lambda: [c.combine_chunks() for c in node.learned["values"].columns]
        )

    def _number(self, option: str, field: Field) -> float:
        """An option as a number, or as a time's nanoseconds."""
        try:
            value = getattr(self, option)
            kind, number = as_number(int(value) if isinstance(value, bool) else value)
        except TypeError, ValueError:
            kind, number = None, 0
        if kind != field.kind:
            wanted = f"of the kind of column {show(field.name)}, which holds {describe(field.type)}"
            raise refuse(self, option, wanted)
        return number


def _size(*filled: Any) -> float:
    """That of the largest value that any of these has seen."""
    ends = [end for own in filled if not isinstance(own, Sample) for end in (own.low, own.high)]
    return max((abs(end or 0) for end in ends), default=0)


@dataclass(eq=False, repr=False)
class Imputer(Repair):
    """Missing values become the column's "mean", "median" or "most_frequent" value, or the
    "constant" `value`. The last two take text too. `indicator` adds a column <name>_missing.

    Integers become float64 for a mean or a median. Those too large for that stay integers, as times
    stay times, and the new value is rounded.

    >>> import pyarrow as pa
    >>> Imputer("n", indicator=True).fit_transform(pa.table({"n": [1, None, 2]})).to_pydict()
    {'n': [1.0, 1.5, 2.0], 'n_missing': [0, 1, 0]}
    """

    _: KW_ONLY
    strategy: str = "mean"
    value: Any = None
    indicator: bool = False

    @property
    def values_(self) -> dict[str, Any]:
        """What each column's missing values become."""
        return {name: own["values"][0][0].as_py() for name, own in self._learned().items()}

    @property
    def learns(self) -> bool:
        return self.strategy != "constant"

    def inverse_transform(self, X: Any, *, to: Any = None, overwrite: bool = False) -> Any:
        """With an `indicator`, the missing values again."""
        return self._invert(X, to, overwrite)

    def _check(self) -> None:
        super()._check()
        check_choice(self, "strategy", ("mean", "median", "most_frequent", "constant"))
        check_choice(self, "indicator", (True, False))
        if self.value is not None and self.strategy == Imputer.strategy:
            self.strategy = "constant"
        self.value = as_json(self.value)
        if (self.value is None) == (self.strategy == "constant"):
            raise refuse(self, "value", 'given for strategy="constant", and only then')

    def inputs(self, choose: Choose) -> list[list[Field]]:
        takes = ANYTHING if self.strategy == "most_frequent" else QUANTITIES
        if self.strategy == "constant":
            takes = (
                ANYTHING if self.columns else CATEGORIES if isinstance(self.value, str) else takes
            )
        fields = choose(self.columns, takes)
        for field in (field for field in fields if field.kind is None and self.value is not None):
            own = kind_of(field.type)
            field.kind = (
                NUMBERS
                if not isinstance(self.value, str)
                else own
                if own not in (None, NUMBERS)
                else TEXT
            )
        return [[field] for field in fields]

    def outputs(self, node: Node, states: States | None) -> list[Made]:
        marks = self._several(node, ["missing"] * self.indicator, pa.uint8())
        return super().outputs(node, states) + marks

    def needs(self, node: Node, states: States) -> tuple[Any, ...]:
        field = node.input
        if self.strategy == "mean":
            return (states.get(Moments, field),)
        if self.strategy == "most_frequent":
            return (states.get(Counts, states.get(Levels, field)),)
        if self.strategy == "median":
            return self._sample(node, states), *self._sizes(field, states)
        return self._sizes(field, states) if isinstance(self.value, float) else ()

    def learn(self, node: Node, states: States, *filled: Any) -> Learned:
        field = node.input
        more = bool(node.learned)  # rows for `combine`, which need not have a value themselves
        if self.strategy == "mean":
            found = filled[0].summary
            return {"summary": list(found)} if more else self._from_summary(node, found)
        if self.strategy == "most_frequent":
            counted = {"vocabulary": filled[0].vocabulary, "counts": filled[0].counts()}
            return counted if more else self._from_counts(node, **counted)
        size = _size(*filled)
        if self.strategy == "median":
            self._require_values(field, len(values := filled[0].sorted_values()))
            median = quantile_of(values, 0.5) * filled[0].nanoseconds
            return self._settle(node, fill=one_value(median, self._holding(field, True, size)))
        if field.kind == TEXT and isinstance(self.value, str):
            return self._settle(
                node, fill=as_type(texts([self.value]), self._holding(field, False, 0), field.name)
            )
        number = self._number("value", field)
        other = number not in (0, 1) and pa.types.is_boolean(level_type(field.type))
        return self._settle(
            node, fill=one_value(number, self._holding(field, other or number % 1 != 0, size))
        )

    def why_not_updated(self) -> str | None:
        return super().why_not_updated() if self.strategy == "median" else None

    def combine(self, node: Node, other: Learned, merger: Merger) -> Learned:
        if self.strategy == "most_frequent":
            return self._from_counts(node, *merger.add(node.learned, other, "counts"))
        return self._from_summary(
            node, Summary(*node.learned["summary"]).joined(Summary(*other["summary"]))
        )

    def encode(self, node: Node, rows: Rows) -> list[Column]:
        [fill] = self._values(node)
        column, marks = filled(
            rows.column(node.input), fill, node.input.name, self.indicator, rows.team
        )
        return [column] if marks is None else [column, [to_arrow(marks)]]

    def inverse_type(self, node: Node) -> pa.DataType | None:
        return node.outputs[0].type if self.indicator else None

    def decode(self, node: Node, fields: list[Field], rows: Rows) -> list[Column]:
        type_ = node.outputs[0].type
        values = pa.chunked_array(
            [as_type(c, type_, fields[0].name) for c in rows.column(fields[0])], type_
        )
        marked = to_arrow(np.nan_to_num(as_floats(rows.column(fields[1])))).cast(pa.bool_())
        return [pc.if_else(marked, pa.nulls(1, type_)[0], values).chunks]

    def _require_values(self, field: Field, n_values: int) -> None:
        if not n_values:
            raise HotcolError(
                f"Column {show(field.name)} has no value to take the {self.strategy} "
                "of. Give the Imputer a value=, or leave the column out."
            )

    def _from_summary(self, node: Node, found: Summary) -> Learned:
        self._require_values(field := node.input, found.n_values)
        type_ = self._holding(field, True, _size(found))
        return self._settle(node, fill=one_value(found.mean, type_)) | {"summary": list(found)}

    def _from_counts(self, node: Node, vocabulary: Vocabulary, counts: Array) -> Learned:
        real, field = counts.copy(), node.input
        real[vocabulary.missing_code] = 0
        self._require_values(field, real.max())
        best = sorted_codes(vocabulary, np.flatnonzero(real == real.max()), field.kind)[:1]
        value = level_values(vocabulary, best, level_type(field.type))
        fill = as_type(value, self._holding(field, False, 0), field.name)
        return self._settle(node, fill=fill) | {"vocabulary": vocabulary, "counts": counts}


@dataclass(eq=False, repr=False)
class Clipper(Repair):
    """Values below `lower` or above `upper` become that bound. Without either, the bounds are the
    column's `quantiles`, of which one may be None. Missing values stay missing.

    Integers become float64 for quantiles, and for a bound that is not whole. Those too large for
    that stay integers, as times stay times, and the bounds are rounded inwards.

    >>> import pyarrow as pa
    >>> Clipper("n", lower=0).fit_transform(pa.table({"n": [-5, None, 7]}))["n"].to_pylist()
    [0, None, 7]
    """

    nullable = True

    _: KW_ONLY
    lower: Any = None
    upper: Any = None
    quantiles: Sequence[float | None] = (0.01, 0.99)

    @property
    def bounds_(self) -> dict[str, tuple[Any, Any]]:
        rows = {name: own["values"].to_pylist()[0] for name, own in self._learned().items()}
        return {name: (row["lower"], row["upper"]) for name, row in rows.items()}

    @property
    def learns(self) -> bool:
        return self.lower is None and self.upper is None

    def _check(self) -> None:
        super()._check()
        self.lower, self.upper, self.quantiles = as_json([self.lower, self.upper, self.quantiles])
        shares = self.quantiles if isinstance(self.quantiles, list) else []
        given = [share for share in shares if share is not None]
        if (
            len(shares) != 2
            or not all(map(is_finite, given))
            or sorted([0, *given, 1]) != [0, *given, 1]
        ):
            raise refuse(self, "quantiles", "a lower and an upper share, from 0 to 1")
        if not self.learns and tuple(shares) != Clipper.quantiles:
            raise refuse(self, "quantiles", "left out when there is a lower or an upper bound")

    def needs(self, node: Node, states: States) -> tuple[Any, ...]:
        if self.learns:
            return self._sample(node, states), *self._sizes(node.input, states)
        return self._sizes(node.input, states) if self._fractions(node.input) else ()

    def learn(self, node: Node, states: States, *filled: Any) -> Learned:
        field, bounds = node.input, self._given(node.input)
        if self.learns:
            values, unit = filled[0].sorted_values(), filled[0].nanoseconds
            bounds = [
                None if q is None or not len(values) else quantile_of(values, q) * unit
                for q in self.quantiles
            ]
        size = _size(*filled)
        boolean = pa.types.is_boolean(level_type(field.type))
        type_ = self._holding(field, self.learns or boolean or self._fractions(field), size)
        if pa.types.is_integer(type_):  # a bound outside the type's range changes nothing
            limits, (low, high) = np.iinfo(type_.to_pandas_dtype()), bounds
            bounds = [low and max(low, limits.min), high and min(high, limits.max)]
        low, high = (
            pa.nulls(1, type_) if bound is None else one_value(bound, type_, rounding)
            for bound, rounding in zip(bounds, (math.ceil, math.floor), strict=True)
        )
        # Both may lie between the same two units.
        crossed = not pa.types.is_floating(type_) and pc.greater(low, high).true_count
        return self._settle(node, lower=high if crossed else low, upper=low if crossed else high)

    def encode(self, node: Node, rows: Rows) -> list[Column]:
        field, bounds = node.input, [None if own.null_count else own for own in self._values(node)]
        return [clipped(rows.column(field), bounds, node.outputs[0].type, field.name, rows.run)]

    def _given(self, field: Field) -> list[Any]:
        low, high = (
            None if getattr(self, option) in (None, open_end) else self._number(option, field)
            for option, open_end in (("lower", -math.inf), ("upper", math.inf))
        )
        if low is not None and high is not None and low > high:
            raise refuse(self, "upper", f"at least {show(self.lower)}")
        return [low, high]

    def _fractions(self, field: Field) -> bool:
        return any(bound % 1 for bound in self._given(field) if bound)
