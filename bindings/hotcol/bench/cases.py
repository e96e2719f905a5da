"""What a comparison is made of. Peers get their best idiom, and the cores that hotcol has."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from hotcol.bench.formats import ARROW, NUMPY, PANDAS, POLARS, convert
from hotcol_engine.levels import level_type
from hotcol_engine.states.folds import dealt
from hotcol_engine.team import Team, available_cpus
from hotcol_kernels.jit import Array

QUERY, SQL = "a query of Polars", "a database of DuckDB"  # what else a peer may take
ALL, FOLDS, SMOOTH = "x*", 5, 20
_CHECKED_COLUMNS, _CHECKED_ROWS, _POOL_ROWS = 8, 200_000, 5000

Agree = Callable[[Array, Array], bool]  # of one column of hotcol's answer, and a peer's


class Work:
    """Columns of one kind, named x0, x1 and so on, and a label of 0 or 1 for each row."""

    def __init__(self, columns: Iterable[Any], labels: Array | None = None) -> None:
        self.table = convert(list(columns), ARROW).combine_chunks()
        self.names, self.n_rows = self.table.column_names, len(self.table)
        self._labels = labels

    @cached_property
    def labels(self) -> Array:
        given = self._labels
        return (
            np.random.default_rng(1).random(self.n_rows) < 0.25 if given is None else given
        ).astype("i1")

    @cached_property
    def folds(self) -> Array:
        """hotcol's own. Peers are handed them, while its time includes dealing them."""
        return dealt(0, self.n_rows, FOLDS, 0, Team()).astype(np.int8)

    @cached_property
    def has_missing(self) -> bool:
        return any(column.null_count for column in self.table.columns)


class Peer(NamedTuple):
    """`run` goes from what the peer `takes` to a table, a list of columns, a matrix or a query."""

    name: str
    takes: str
    run: Callable[[Any], Any]
    needs: str = "numpy"  # a module
    engine: Any = "streaming"  # for a query
    beside: pa.Table | None = None  # more columns for a database's table

    def answer(self, given: Any) -> Any:
        made = self.run(given)
        return made.collect(engine=self.engine) if isinstance(made, pl.LazyFrame) else made

    def taken(self, table: Any, stored: bool = False) -> Any:
        """The table as this peer takes it. DuckDB is faster on one that is `stored` in it."""
        if self.takes != SQL:
            return (
                convert(table, POLARS).lazy() if self.takes == QUERY else convert(table, self.takes)
            )
        database = import_module("duckdb").connect() if stored else _database()
        database.execute("set enable_progress_bar = false")
        table = convert(table, ARROW)
        for name in self.beside.column_names if self.beside else []:
            table = table.append_column(name, self.beside[name])  # type: ignore[index]
        database.register("given" if stored else "t", table)
        if stored:
            database.execute("set preserve_insertion_order = false; create table t as from given")
        return database


@dataclass
class Case:
    step: Any
    peers: list[Peer]
    agree: Agree
    y: Array | None = None
    like: Any = None  # a step that gives the peers' answer, where they do less than `step`
    sorted_by: Callable[[Array], Any] | None = None  # for peers whose columns are in another order

    def only(self, *starts: str) -> Case:
        """With the peers whose names start so."""
        self.peers = [peer for peer in self.peers if peer.name.startswith(starts)]
        return self

    def installed(self) -> list[Peer]:
        return [peer for peer in self.peers if find_spec(peer.needs)]

    def calls(self, work: Work) -> dict[str, Callable[[], Any]]:
        """Each peer gets the table in its own form, before the clock starts."""
        taken: dict[str, Any] = {}

        def call(peer: Peer) -> Callable[[], Any]:
            if peer.takes not in taken:
                taken[peer.takes] = peer.taken(work.table, stored=True)
            return lambda: peer.answer(taken[peer.takes])

        return {peer.name: call(peer) for peer in self.installed()}

    def check(self, work: Work) -> Callable[[str, Any], bool]:
        """Whether a peer's answer is hotcol's. DuckDB may reorder the rows, which only helps it."""
        ours = (self.like or self.step).fit_transform(work.table, self.y)

        def check(peer: str, answer: Any) -> bool:
            if hasattr(ours, "tocsr"):
                return answer.shape == ours.shape and self.agree(ours, answer)
            own, theirs = (convert(table, ARROW).columns for table in (ours, answer))
            if len(own) < len(theirs) or len(own[0]) != len(theirs[0]):
                return False
            own = own[-len(theirs) :]  # sources that stay come first
            if key := self.sorted_by:
                return sorted(map(key, own)) == sorted(map(key, theirs))
            pairs = list(zip(own, theirs, strict=True))[:: -(len(own) // _CHECKED_COLUMNS + 1)]
            arrange = (lambda c: np.sort(np.asarray(c))) if peer == "DuckDB" else _some
            return all(self.agree(arrange(left), arrange(right)) for left, right in pairs)

        return check


def _some(column: pa.ChunkedArray) -> Array:
    some = column.take(np.arange(0, len(column), len(column) // _CHECKED_ROWS + 1))
    return np.asarray(
        some.cast(level_type(some.type)) if pa.types.is_dictionary(some.type) else some
    )


def near(tolerance: float, share: float = 1) -> Agree:
    """Where each draws its own sample, only a `share` of the rows need be."""

    def agree(ours: Array, theirs: Array) -> bool:
        close = np.isclose(theirs.astype(float), ours, tolerance, tolerance, equal_nan=True)
        return bool(close.mean() >= share)

    return agree


def same_groups(ours: Array, theirs: Array) -> bool:
    """Codes or hashes that part the rows alike, but for a few collisions."""
    left, right = (np.unique(own[:20_000], return_inverse=True)[1] for own in (ours, theirs))
    n_pairs = len(np.unique(left * 20_000 + right))
    return bool(n_pairs <= 1.03 * (min(left.max(), right.max()) + 1) + 1)


def correlated(ours: Array, theirs: Array) -> bool:
    """Components, whose sign and scale are a matter of convention."""
    return bool(abs(np.corrcoef(ours, theirs)[0, 1]) > 0.99)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(available_cpus())


@cache
def _database() -> Any:
    return import_module("duckdb").connect()


def by_column(name: str, function: Callable[[pa.Array], Sequence[Any]]) -> Peer:
    """A column per thread, if they are long enough for that to pay."""

    def run(table: pa.Table) -> list[Any]:
        arrays = [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]
        each: Any = _pool().map if len(arrays) > 1 and len(table) >= _POOL_ROWS else map
        return [column for made in each(function, arrays) for column in made]

    return Peer(name, ARROW, run)


def in_numpy(function: Callable[[Array], Any]) -> Peer:
    return Peer("NumPy", NUMPY, function)


def in_polars(query: Any, name: str = "Polars", needs: str = "polars") -> list[Peer]:
    """On each of its engines. `query` is a function of a lazy frame, or a list of expressions."""
    if isinstance(query, list):
        named = [own.alias(f"y{number}") for number, own in enumerate(query)]
        return in_polars(lambda rows: rows.select(named), name, needs)
    return [Peer(f"{name}, {own}", QUERY, query, needs, own) for own in ("streaming", "in-memory")]


def in_duckdb(query: str, names: list[str], **others: pa.Table) -> Peer:
    """A query for each column, {c}, of the table t."""

    def run(database: Any) -> list[Any]:
        for name, table in others.items():
            database.register(name, table)
        made = (database.sql(query.format(c=name)).to_arrow_table() for name in names)
        return [column for table in made for column in table.columns]

    return Peer("DuckDB", SQL, run, "duckdb")


def in_library(path: str, y: Array | None = None, takes: str = PANDAS, **options: Any) -> Peer:
    """The `fit_transform` of a class of scikit-learn's kind."""
    module, name = path.rsplit(".", 1)
    package = module.split(".")[0]

    def run(table: Any) -> Any:
        made = getattr(import_module(module), name)(**options).fit_transform(table, y)
        return made[0] if isinstance(made, tuple) else made  # PLS gives y's scores too

    return Peer(package.replace("sklearn", "scikit-learn"), takes, run, package)
