"""A batch as steps and states see it: columns and codes, each made when first asked for."""

import threading
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from hotcol_engine.columns import NESTED, Column, all_missing, cut, describe, kind_of, tidy
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.graph import Field
from hotcol_engine.progress import Progress
from hotcol_engine.sources.base import Batch, Source
from hotcol_engine.team import Team
from hotcol_engine.vocabulary import Vocabulary
from hotcol_kernels.jit import Array

Result = TypeVar("Result")

UNKNOWN = ("encode", "error")  # what may become of an unseen value
KEPT_BYTES = 400 << 20  # of codes from the fit, which spare a later pass reading and hashing


class Run:
    """What the passes of one call share."""

    def __init__(self, source: Source, team: Team, progress: Progress, training: bool) -> None:
        self.source, self.team, self.progress, self.training = source, team, progress, training
        self.given: dict[Field, Column] = {}  # columns that came beside the table, such as `y`
        self.last_pass = False
        self.unseen: Counter[Field] = Counter()
        self.lock = threading.Lock()
        self._kept: dict[Hashable, Array] = {}
        self._kept_bytes = 0
        self._all_kept: dict[Vocabulary, bool] = {}

    def keep(self, vocabulary: Vocabulary, batch: Batch, codes: Array, cheap_again: bool) -> None:
        """Keep a batch's codes for the next pass, if that pays and they fit the budget."""
        if not (cheap_again or self.source.in_memory):
            codes = codes.astype(np.min_scalar_type(vocabulary.n_codes), copy=False)
        with self.lock:
            fits = not cheap_again and self._kept_bytes + codes.nbytes <= KEPT_BYTES
            if fits or self.source.in_memory:
                self._kept[vocabulary, batch.first_row, batch.n_rows] = codes
                self._kept_bytes += codes.nbytes
            self._all_kept[vocabulary] = fits and self._all_kept.get(vocabulary, True)
        if self.source.in_memory and batch.n_rows == self.source.n_rows:
            vocabulary.free_index()  # the next column's index can have its pages

    def kept(self, vocabulary: Vocabulary, batch: Batch) -> Array | None:
        key = vocabulary, batch.first_row, batch.n_rows
        codes = self._kept.pop(key, None) if self.last_pass else self._kept.get(key)
        return None if codes is None else codes.astype(np.uint32, copy=False)

    def free_indexes(self) -> None:
        """After a pass over files: a vocabulary whose codes are all kept has nothing to find."""
        for vocabulary, all_kept in self._all_kept.items():
            if all_kept and not self.source.in_memory:
                vocabulary.free_index()
        if not self.source.in_memory:
            pa.default_memory_pool().release_unused()


class Rows:
    """One thread's view of a batch. What it makes is freed with it."""

    def __init__(self, run: Run, batch: Batch) -> None:
        self.run, self.team, self.batch = run, run.team, batch
        self.first_row, self.n_rows = batch.first_row, batch.n_rows
        self._stored: dict[Field, list[tuple[str, Column]]] = {}
        self._columns: dict[Field, Column] = {}
        self._codes: dict[Vocabulary, Array] = {}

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

    def add_levels(self, field: Field, vocabulary: Vocabulary) -> None:
        """Give a vocabulary the values that it lacks."""
        column = self.column(field)
        self._codes[vocabulary] = codes = vocabulary.add(column, self.team)
        if not self.run.last_pass:
            self.run.keep(vocabulary, self.batch, codes, all(map(_cheap_to_read, column)))

    def codes(self, field: Field, vocabulary: Vocabulary, unknown: str = "encode") -> Array:
        """Each row's code. Unseen values get 0, or an error if `unknown` is "error"."""
        if vocabulary not in self._codes:
            codes = self.run.kept(vocabulary, self.batch)
            if codes is None:
                codes = vocabulary.find(self.column(field), self.team)
                if not self.run.training:
                    self._count_unseen(field, codes)
            self._codes[vocabulary] = codes
        codes = self._codes[vocabulary]
        if unknown == "error" and not codes.all():
            row = int(codes.argmin())
            value = cut(self.column(field), row, row + 1)[0].to_pylist()[0]
            raise HotcolError(
                f"Column {show(field.name)} holds {show(value)} in {self.batch.place(row)}, which "
                'the fit never saw. Fit on rows that have it, or leave out unknown="error".'
            )
        return codes

    def shared(self, key: Hashable, make: Callable[[], Result]) -> Result:
        """Something that all columns of the batch use, made once."""
        return self.team.once(self.batch.made, key, make)

    def forget(self) -> None:
        """Free what was made, now rather than when the last reference goes."""
        for made in (self._stored, self._columns, self._codes):
            made.clear()

    def _count_unseen(self, field: Field, codes: Array) -> None:
        seen: list[Any] = self.team.split(len(codes), lambda rows: np.count_nonzero(codes[rows]))
        with self.run.lock:
            self.run.unseen[field] += len(codes) - int(sum(seen))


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
