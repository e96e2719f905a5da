"""More columns from numbers: products, other interactions, and spline bases."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from itertools import combinations, combinations_with_replacement, pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from hotcol.options import (
    as_json,
    check_choice,
    check_integer,
    check_names,
    check_text,
    is_finite,
    refuse,
)
from hotcol.steps.numeric import MAX_WIDTH, Derived, Sampled, Wide
from hotcol_engine.block import Block
from hotcol_engine.columns import Column, cut
from hotcol_engine.curves import SplineBasis, spline_cubics
from hotcol_engine.deriving import derive
from hotcol_engine.edges import even_quantiles
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.graph import Choose, Field, Graph, Learned, Made, Node
from hotcol_engine.numbers import all_wide_integers, floats_in, numbers_of
from hotcol_engine.rows import Rows
from hotcol_engine.states.pool import States
from hotcol_kernels.expansion import TERM_ROWS, multiply_terms
from hotcol_kernels.jit import Array
from hotcol_kernels.numeric import OPERATIONS, interact

MAX_KNOTS = 512


def _operand(own: Field) -> str:
    return f"({own.name})" if set(own.name) & set("*/+-^") else own.name


@dataclass(eq=False, repr=False)
class Polynomial(Derived, Wide):
    """New last columns, such as a^2 and a*b, for the products of 2 to `degree` of its columns,
    which stay. Without `interactions` there are only powers, and with "only" there are none.

    A product with a missing value is missing.

    >>> import pyarrow as pa
    >>> Polynomial(degree=2).fit_transform(pa.table({"a": [2], "b": [3]})).to_pylist()
    [{'a': 2, 'b': 3, 'a^2': 4.0, 'a*b': 6.0, 'b^2': 9.0}]
    """

    keeps_sources = True

    _: KW_ONLY
    degree: int = 2
    interactions: bool | str = True

    def checked(self) -> Any:
        if type(self.columns) is int:
            raise refuse(self, "columns", "names (the degree is given as degree=)")
        return super().checked()

    def _check(self) -> None:
        self.degree = check_integer(self, "degree", 2, 64)
        check_choice(self, "interactions", (True, False, "only"))

    def inputs(self, choose: Choose) -> list[list[Field]]:
        n, degree = len(fields := self._numbers(choose)), self.degree
        counts = {
            True: math.comb(n + degree, n) - n - 1,
            False: n * (degree - 1),
            "only": sum(math.comb(n, size) for size in range(2, degree + 1)),
        }
        if not 0 < (n_terms := counts[self.interactions]) <= MAX_WIDTH:
            raise HotcolError(
                f"Polynomial would make {n_terms:,} columns of {n:,}, and can make 1 to "
                f"{MAX_WIDTH:,}. Change its columns, degree or interactions."
            )
        return [fields]

    def outputs(self, node: Node, states: States | None) -> list[Made]:
        terms, type_, suffix = (
            self._terms(len(node.inputs)),
            self._type("float32"),
            self.suffix or "",
        )
        if self.vector:
            return [Made(f"polynomial{suffix}", pa.list_(type_, len(terms)), None, False)]

        names = list(map(_operand, node.inputs))

        def name(term: tuple[int, ...]) -> str:
            powers = ((names[number], term.count(number)) for number in dict.fromkeys(term))
            return "*".join(own if n == 1 else f"{own}^{n}" for own, n in powers)

        return [Made(name(term) + suffix, type_, None, False) for term in terms]

    def encode(self, node: Node, rows: Rows) -> list[Column]:
        factors = node.derived("_factors", lambda: self._factors(len(node.inputs)))
        block, n_lines = Block(rows, node.inputs), factors[:, 2].max() + 1

        def fill(at: slice, first: int, out: Array) -> int:
            piece, work = block.piece(at).contiguous(), np.empty((n_lines, TERM_ROWS))
            return multiply_terms(piece.places[0], piece.n_rows, factors, work, first, out)

        return derive(rows, node.inputs, len(factors), self._dtype, fill, self.vector)

    def _terms(self, n_inputs: int) -> list[tuple[int, ...]]:
        """In scikit-learn's order."""
        degrees, inputs = range(2, self.degree + 1), range(n_inputs)
        if not self.interactions:
            return [(number,) * degree for degree in degrees for number in inputs]
        pick: Any = combinations if self.interactions == "only" else combinations_with_replacement
        return [term for degree in degrees for term in pick(inputs, degree)]

    def _factors(self, n_inputs: int) -> Array:
        """For `multiply_terms`. Products that no later one needs share line 0."""
        terms = self._terms(n_inputs)
        needed = dict.fromkeys(term[:-1] for term in terms if len(term) > 2)
        lines = {term: number for number, term in enumerate(needed, 1)}
        earlier = (n_inputs + lines[term[:-1]] if len(term) > 2 else term[0] for term in terms)
        return np.array(
            [(own, t[-1], lines.get(t, 0)) for own, t in zip(earlier, terms, strict=True)]
        )


@dataclass(eq=False, repr=False)
class Interaction(Derived):
    """A new last column, `name` or such as a*b, for the "product", "ratio", "sum" or "difference"
    of two, which stay. The last two are float64. A missing value or a zero divisor gives missing.

    >>> import pyarrow as pa
    >>> loans = pa.table({"debt": [30, 5], "income": [60, 0]})
    >>> Interaction("debt", "income", op="ratio").fit_transform(loans)["debt/income"].to_pylist()
    [0.5, None]
    """

    keeps_sources = True

    columns: str | Sequence[str] | None = field(default=None, kw_only=True)  # a and b, as a list
    a: str | Sequence[str] | None = None
    b: str | None = None
    op: str = "product"
    _: KW_ONLY
    name: str | None = None

    def _check(self) -> None:
        check_choice(self, "op", OPERATIONS)
        if self.name is not None:
            check_text(self, "name")
        if pair := [*(check_names(self, "a") or []), *(check_names(self, "b") or [])]:
            if self.columns not in (None, pair):
                raise refuse(self, "columns", "left out when there are a and b")
            self.columns, self.a, self.b = pair, None, None

    def inputs(self, choose: Choose) -> list[list[Field]]:
        if len(fields := self._numbers(choose)) != 2:
            raise HotcolError(
                f"Interaction needs two different columns, and has {len(fields)}. For squares and "
                "for all products, use Polynomial."
            )
        return [fields]

    def outputs(self, node: Node, states: States | None) -> list[Made]:
        name = self.name or "*/+-"[OPERATIONS.index(self.op)].join(map(_operand, node.inputs))
        return [Made(f"{name}{self.suffix or ''}", self._type(self._dtype), None, bool(self.name))]

    def encode(self, node: Node, rows: Rows) -> list[Column]:
        columns, operation = list(map(rows.column, node.inputs)), OPERATIONS.index(self.op)
        whole = self.op == "difference" and all(map(all_wide_integers, columns))

        def fill(at: slice, _: int, out: Array) -> int:
            found = interact(
                floats_in(columns[0], at), floats_in(columns[1], at), operation, out[0, at]
            )
            if whole:  # two large integers, such as epoch nanoseconds, may lie close together
                left, right = (
                    np.concatenate(
                        [numbers_of(c).values.view("i8") for c in cut(own, at.start, at.stop)]
                    )
                    for own in columns
                )
                np.copyto(out[0, at], left - right, where=np.abs(out[0, at]) < 2**62)
            return found

        return derive(rows, node.inputs, 1, self._dtype, fill)

    @property
    def _dtype(self) -> str:
        return self.dtype or ("float64" if self.op in ("sum", "difference") else "float32")


@dataclass(eq=False, repr=False)
class Spline(Derived, Wide, Sampled):
    """A basis of smooth curves, with which a linear model can bend. All are straight past the ends.

    `knots` lists them, the ends included, or is how many to put at quantiles; equal ones merge. The
    `basis` is "b-spline", with knots + `degree` - 1 columns, or "natural" cubic, with one for each
    knot: 1 there, and 0 at the others. Missing values stay missing.

    >>> import pyarrow as pa
    >>> Spline("x", knots=[0, 10], degree=1).fit_transform(pa.table({"x": [2.5, 20]})).to_pydict()
    {'x_0': [0.75, -1.0], 'x_1': [0.25, 2.0]}
    """

    _: KW_ONLY
    knots: int | Sequence[float] = 5
    degree: int = 3
    basis: str = "b-spline"

    @property
    def knots_(self) -> dict[str, list[float]]:
        return {name: list(learned["knots"]) for name, learned in self._learned().items()}

    @property
    def learns(self) -> bool:
        return isinstance(self.knots, int)

    def _check(self) -> None:
        super()._check()
        check_choice(self, "basis", ("b-spline", "natural"))
        self.degree = check_integer(self, "degree", 3 if self.basis == "natural" else 1, 3)
        self.knots = knots = as_json(self.knots)
        if not isinstance(knots, list):
            check_integer(self, "knots", 2, MAX_KNOTS)
        elif (
            not 2 <= len(knots) <= MAX_KNOTS
            or not all(map(is_finite, knots))
            or any(a >= b for a, b in pairwise(map(float, knots)))
        ):
            raise refuse(self, "knots", f"a number of knots, or a rising list of 2 to {MAX_KNOTS}")

    def outputs(self, node: Node, states: States | None) -> list[Made] | None:
        knots = node.learned.get("knots", self.knots)
        return None if isinstance(knots, int) else self._floats(node, range(self._width(knots)))

    def needs(self, node: Node, states: States) -> tuple[Any, ...]:
        return (self._sample(node, states),) if self.learns else ()

    def learn(self, node: Node, states: States, *filled: Any) -> Learned:
        knots = np.array(self.knots, float)
        if isinstance(self.knots, int):
            values = filled[0].sorted_values()
            knots = np.unique(even_quantiles(values, self.knots)) if len(values) else np.zeros(1)
            knots = knots if len(knots) > 1 else np.append(knots, knots + max(abs(knots[0]), 1))
        if not (
            np.diff(knots).min() > 1e-90
            and knots[-1] - knots[0] < 1e90
            and np.diff((knots - knots[0]) / np.ptp(knots)).all()
        ):
            raise HotcolError(
                f"The knots of column {show(node.input.name)} are too close or too far apart: "
                f"{show(knots.tolist())}. Use a Scaler or a Clipper first."
            )
        tops, cubics = spline_cubics(knots, self.degree, self.basis == "natural")
        return {"knots": knots.tolist(), "tops": tops, "cubics": cubics}

    def encode(self, node: Node, rows: Rows) -> list[Column]:
        knots, column = node.learned["knots"], rows.column(node.input)
        tables, width = (node.learned["tops"], node.learned["cubics"]), self._width(knots)
        basis = node.derived("_basis", lambda: SplineBasis(knots, *tables, width))

        def fill(at: slice, first: int, out: Array) -> int:
            return basis(floats_in(column, at), first, out)

        return derive(rows, node.inputs, width, self._dtype, fill, self.vector)

    def facts(self, node: Node, graph: Graph) -> dict[str, Any]:
        return {"knots": node.learned["knots"]}

    def _width(self, knots: Sequence[float]) -> int:
        return len(knots) + (self.degree - 1) * (self.basis == "b-spline")
