"""A batch as steps and states see it: columns and codes, each made when first asked for."""

import math
import threading
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import pyarrow as pa

from hotcol_engine.columns import NESTED, Column, all_missing, cut, describe, kind_of, tidy
from hotcol_engine.errors import HotcolError, nearest, show
from hotcol_engine.graph import Field
from hotcol_engine.lists import Tokens, token_type, tokens_of
from hotcol_engine.progress import Progress
from hotcol_engine.sources.base import Batch, Source
from hotcol_engine.sources.spool import Spool
from hotcol_engine.team import Team
from hotcol_engine.vocabulary import Vocabulary, missing_rows
from hotcol_kernels.jit import Array
lazy from hotcol_engine.cluster import Cluster

_Coded = tuple[Field, Vocabulary]
Keys = Callable[[], Column]  # makes the keys of a field that are not simply its values

BESIDE = "y (as given)"  # a column that travels with a source's rows, and is none of its names
_FEW_CELLS = 1 << 25  # a job of fewer has little memory to give back, and would soon fault it in
UNKNOWN = ("encode", "error")  # what may become of an unseen value


class Run:
    """What the passes of one call share."""

    def __init__(self, source: Source, team: Team, progress: Progress, training: bool) -> None:
        self.source, self.team, self.progress, self.training = source, team, progress, training
        self.crew = team  # for work on many columns at once, where short ones leave `team` alone
        self.given: dict[Field, Column] = {}  # columns that came beside the table, such as `y`
        self.roles: dict[str, Field] = {}  # which any lane of a pass over training rows may read
        self.complete: set[Vocabulary] = set()  # which hold every value of these rows
        self.spool, self.last_pass = Spool(team), False
        self.cluster: Cluster | None = None  # which then makes the passes
        self.n_rows_in_all = math.inf  # at most, with those of any other shard
        self.keeps_nans = False  # whether the result spells missing floats so, and needs no nulls
        self.unseen: Counter[Field] = Counter()
        self.remembered: dict[Hashable, Any] = {}  # what a step keeps from batch to batch
        self.lock = threading.Lock()
        self._kept: dict[Hashable, Array] = {}
        self._kept_bytes = 0
        self._all_kept: dict[Vocabulary, bool] = {}

    def role(self, name: str, role: str) -> Field:
        """The input's column of targets, weights, groups or times."""
        if name not in self.source.names and name != BESIDE:
            hint = nearest(name, self.source.names)
            raise HotcolError(
                f"The {role} {show(name)} is no column of the input{self.source.where}. {hint}"
            )
        if name not in self.roles:
            type_ = self.source.type(name)
            self.roles[name] = Field(name, type=type_, kind=kind_of(type_))
        return self.roles[name]

    def keep(self, coded: _Coded, batch: Batch, codes: Array, cheap_again: bool) -> None:
        """Keep a batch's codes for the next pass, if that pays and they fit the budget."""
        vocabulary = coded[1]
        if not (cheap_again or self.source.in_memory):
            codes = codes.astype(np.min_scalar_type(vocabulary.n_codes), copy=False)
        with self.lock:
            costly = not (cheap_again or self.source.in_memory)
            fits = costly and self._kept_bytes + codes.nbytes <= self.team.memory.kept_bytes
            if fits or self.source.in_memory:
                self._kept[coded, batch.first_row, batch.n_rows] = codes
                self._kept_bytes += codes.nbytes
            self._all_kept[vocabulary] = fits and self._all_kept.get(vocabulary, True)

    def kept(self, coded: _Coded, batch: Batch) -> Array | None:
        key = coded, batch.first_row, batch.n_rows
        codes = self._kept.pop(key, None) if self.last_pass else self._kept.get(key)
        return None if codes is None else codes.astype(np.uint32, copy=False)

    def free_indexes(self) -> None:
        """After a pass over files: a vocabulary whose codes are all kept has nothing to find."""
        for vocabulary, all_kept in self._all_kept.items():
            if all_kept and not self.source.in_memory:
                vocabulary.free_index()
        if not self.source.in_memory and (self.source.n_rows or 0) * self.source.width > _FEW_CELLS:
            pa.default_memory_pool().release_unused()


class Rows:
    """One thread's view of a batch. What it makes is freed with it."""

    def __init__(self, run: Run, batch: Batch) -> None:
        self.run, self.team, self.batch = run, run.team, batch
        self.first_row, self.n_rows = batch.first_row, batch.n_rows
        self._stored: dict[Field, list[tuple[str, Column]]] = {}
        self._columns: dict[Field, Column] = {}
        self._tokens: dict[Field, Tokens] = {}
        self._codes: dict[_Coded, Array] = {}
        self._unseen: dict[Field, int] = {}

    def stored(self, field: Field) -> list[tuple[str, Column]]:
        """An input column as it is stored, in parts, each with the place that it is from."""
        if field not in self._stored:
            if field in self.run.given:
                rows = cut(self.run.given[field], self.first_row, self.first_row + self.n_rows)
                self._stored[field] = [("", rows)]
            else:
                self._stored[field] = self.batch.read(field.name, self.team)
        return self._stored[field]

    def column(self, field: Field) -> Column:
        """A column, ready for kernels."""
        if field not in self._columns:
            if node := field.node:
                self._columns.update(zip(node.outputs, node.step.encode(node, self), strict=True))
            else:
                parts = self.stored(field)
                chunks = [_checked(field, c, origin) for origin, part in parts for c in part]
                self._columns[field] = tidy(chunks)
        return self._columns[field]

    def tokens(self, field: Field) -> Tokens:
        """A column's keys: the items of its lists, or else its values."""
        if field.kind != NESTED:
            return Tokens(self.column(field))
        if field not in self._tokens:
            self._tokens[field] = checked_tokens(field, self.column(field))
        return self._tokens[field]

    def add_levels(self, field: Field, vocabulary: Vocabulary, keys: Keys | None = None) -> None:
        """Give a vocabulary the values that it lacks."""
        column = keys() if keys else self.tokens(field).keys
        vocabulary.column = field.name
        try:
            self._codes[field, vocabulary] = codes = vocabulary.add(column, self.team)
        except MemoryError:
            raise self.team.memory.refusal(field.name) from None
        self.run.complete.add(vocabulary)
        if not self.run.last_pass:
            self.run.keep((field, vocabulary), self.batch, codes, all(map(_cheap_to_read, column)))

    def done_with(self, vocabulary: Vocabulary) -> None:
        """If all rows have their codes, let the next column's index have this one's pages."""
        source = self.run.source
        if source.in_memory and self.n_rows == source.n_rows and not self.run.last_pass:
            vocabulary.free_index()

    def codes(
        self,
        field: Field,
        vocabulary: Vocabulary,
        unknown: str = "encode",
        missing: bool = False,
        keys: Keys | None = None,
    ) -> Array:
        """Each key's code. Unseen values get 0, or an error if `unknown` is "error".

        With `missing`, a missing value is never unseen: if need be, it gets the code past the last.
        """
        column = keys or (lambda: self.tokens(field).keys)
        if (coded := (field, vocabulary)) not in self._codes:
            codes = self.run.kept(coded, self.batch)
            self._codes[coded] = vocabulary.find(column(), self.team) if codes is None else codes
        codes = self._codes[coded]
        if self.run.training and vocabulary in self.run.complete:
            return codes
        n_unseen = self._count_zeros(codes)
        if n_unseen and missing and not vocabulary.missing_code:
            codes = np.where(
                missing_rows(column(), self.team), np.uint32(vocabulary.n_codes), codes
            )
            n_unseen = self._count_zeros(codes)
        if self.run.last_pass:
            self._unseen[field] = max(n_unseen, self._unseen.get(field, 0))
        if unknown == "error" and n_unseen:
            raise self._unseen_error(field, int(codes.argmin()))
        return codes

    def value(self, field: Field, row: int) -> Any:
        """One value, for a message."""
        [value] = cut(self.column(field), row, row + 1)[0].to_pylist()
        return None if field.node and value != value else value

    def shared[Result](self, key: Hashable, make: Callable[[], Result]) -> Result:
        """Something that all columns of the batch use, made once."""
        return self.team.once(self.batch.made, key, make)

    def forget(self) -> None:
        """Report the unseen values, and free what was made."""
        for field, n_rows in self._unseen.items():
            with self.run.lock:
                self.run.unseen[field] += n_rows
        for made in (self._stored, self._columns, self._tokens, self._codes, self._unseen):
            made.clear()

    def _count_zeros(self, codes: Array) -> int:
        seen: list[Any] = self.team.split(len(codes), lambda rows: np.count_nonzero(codes[rows]))
        return len(codes) - int(sum(seen))

    def _unseen_error(self, field: Field, token: int) -> HotcolError:
        offsets = self._tokens[field].offsets if field in self._tokens else None
        row = token if offsets is None else int(offsets.searchsorted(token, "right")) - 1
        crossed = field.node.inputs if field.node and field not in self._columns else []
        value = [self.value(own, row) for own in crossed] or self.value(field, row)
        return HotcolError(
            f"Column {show(field.name)} holds {show(value)} in {self.batch.place(row)}, which "
            'the fit never saw. Fit on data that has it, or leave out unknown="error".'
        )


def checked_tokens(field: Field, column: Column) -> Tokens:
    """The items of a field's lists, ready for kernels."""
    type_, found = token_type(field.type), tokens_of(column, field.name, field.type)
    own = Field(field.name, None, type_, kind_of(type_))
    return found._replace(keys=tidy([_checked(own, chunk, "its lists") for chunk in found.keys]))


def _cheap_to_read(chunk: pa.Array) -> bool:
    """Parquet's reader takes a nanosecond a row for these, and eight or more for other keys."""
    coded = pa.types.is_dictionary(chunk.type)
    return coded and not chunk.null_count and 32 * len(chunk.dictionary) < len(chunk)


def _checked(field: Field, chunk: pa.Array, origin: str) -> pa.Array:
    """The chunk, if its values are of the kind that the field was fitted on."""
    kind = kind_of(chunk.type)
    if kind == field.kind or (field.kind is None and kind != NESTED):
        return chunk
    if all_missing(chunk):
        return pa.nulls(len(chunk))
    fitted = describe(field.type) if field.kind else "only missing values"
    raise HotcolError(
        f"Column {show(field.name)} held {fitted} when fitted, but holds {describe(chunk.type)}"
        f"{f' in {origin}' if origin else ''}. Cast it to {field.kind or 'text'}, or fit again."
    )
