"""The ordered pass: each row is encoded from the labels that were known before its time."""

import math
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from hotcol_engine.buffers import empty, to_arrow
from hotcol_engine.columns import (
    NESTED,
    NUMBERS,
    TEXT,
    Column,
    alongside,
    cut,
    describe,
    nanoseconds,
    value_type,
)
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.graph import Field
from hotcol_engine.memory import memory_bytes
from hotcol_engine.numbers import as_floats, is_valid, numbers_of
from hotcol_engine.rows import Rows, Run
from hotcol_engine.sorting import sorting_order
from hotcol_engine.states.folds import Folds, Labels
from hotcol_engine.states.levels import Levels
from hotcol_engine.states.pool import Moved
from hotcol_engine.tables import Tally, bits_where, look_up, put_back
from hotcol_engine.team import Team
from hotcol_kernels.history import sweep
from hotcol_kernels.jit import Array

_SHARED_BYTES, _COLUMN_BYTES = 80, 4  # per row, while rows that are out of order are sorted

# Turns a (outputs + 1 x rows) array from `sweep` into the outputs.
Finish = Callable[[Array], list[Array]]


class _Timed(NamedTuple):
    """The rows of a batch, or of all, that have a time, in the order of that."""

    rows: Array | None  # None if that is all of them as they came
    times: Array
    labels: Labels


def _joined(arrays: Sequence[Array]) -> Array:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def _picked(labels: Labels, rows: Array, team: Team) -> Labels:
    return Labels(*(None if array is None else look_up(array, rows, team) for array in labels))  # type: ignore[arg-type]


class Timeline:
    """A first look at the times: whether they are in order."""

    def __init__(self, field: Field) -> None:
        if field.kind in (TEXT, NESTED, None):
            raise HotcolError(
                f"The time {show(field.name)} holds {describe(field.type)}. Give dates, timestamps "
                "or numbers."
            )
        self.field, self.fields, self.n_rows = field, [field], 0
        self.disorder: str | None = None  # the first row that is earlier than the one before
        type_ = value_type(field.type)
        self._real = pa.types.is_floating(type_) or pa.types.is_decimal(type_)
        self._unit, self._signed = nanoseconds(type_), not pa.types.is_unsigned_integer(type_)
        self._last = np.empty(0, float if self._real else np.uint64)
        self._largest = 0.0
        self.n_readers, self.made = 0, dict[Any, Future[Any]]()

    def update(self, rows: Rows) -> None:
        self.n_rows += rows.n_rows
        if self._real:
            sizes = np.abs(self.read(rows)[1])
            self._largest = sizes.max(initial=self._largest, where=sizes < np.inf)
        if self.disorder is None:
            present, times = self.read(rows)
            falls = np.append(times[:1] < self._last[: len(times)], times[1:] < times[:-1])
            if falls.any():
                at = int(falls.argmax()) + len(times) - len(falls)
                self.disorder = rows.batch.place(at if present is None else int(present[at]))
            self._last = times[-1:].copy() if len(times) else self._last

    def merge(self, other: Timeline, moved: Moved) -> None:
        raise HotcolError("Rows that are encoded by time must be read in one run.")

    def delay(self, delay: float, is_duration: bool) -> Any:
        """In the units of `read`. A duration comes in nanoseconds."""
        if delay and is_duration == (self.field.kind == NUMBERS):
            wanted = "a number" if is_duration else 'a timedelta, or text such as "2 days"'
            raise HotcolError(
                f"The time {show(self.field.name)} holds {describe(self.field.type)}, so delay "
                f"must be {wanted}."
            )
        if self._real:  # 0.4 - 0.3 is above 0.1 only by rounding
            return np.float64(delay and delay + 4 * math.ulp(self._largest))
        return np.uint64(min(math.floor(Fraction(delay) / self._unit), 2**64 - 1))

    def read(self, rows: Rows) -> tuple[Array | None, Array]:
        """The rows that have a time, unless all do, and those times as float64 or uint64."""
        column = rows.column(self.field)
        if self._real:
            times = as_floats(column)
            present = ~np.isnan(times)
        else:
            times, present = empty(rows.n_rows, np.uint64), np.ones(rows.n_rows, bool)
            for (chunk, own), (_, flags) in zip(
                *(alongside(column, a) for a in (times, present)), strict=True
            ):
                numbers = numbers_of(chunk)
                own.view(np.int64)[:] = numbers.values
                own *= np.uint64(max(numbers.nanoseconds // self._unit, 1))
                if numbers.validity:
                    flags[:] = is_valid([numbers.array])
            times ^= np.uint64(self._signed << 63)
        return (None, times) if present.all() else (np.flatnonzero(present), times[present])

    def require_room(self) -> None:
        """For one more column to be encoded."""
        self.n_readers += 1
        size = self.n_rows * (_SHARED_BYTES + _COLUMN_BYTES * self.n_readers)
        if self.disorder and size > memory_bytes() / 2:
            raise HotcolError(
                f"The rows are not in the order of {show(self.field.name)} ({self.disorder} is "
                f"earlier than the one before), and putting {self.n_rows:,} rows in order would "
                f"take {size / 1e9:,.1f} GB of memory. Sort the input by that column."
            )


class History:
    """A column's outputs for the training rows, made while they are fitted and kept until needed.

    Rows in time order stream through: only the labels within the delay wait in memory.
    """

    def __init__(
        self,
        levels: Levels,
        folds: Folds,
        timeline: Timeline,
        delay: Any,
        smooth: float,
        finish: Finish,
    ) -> None:
        timeline.require_room()
        self.fields, self._vocabulary, self._folds = levels.fields, levels.vocabulary, folds
        self._timeline, self._delay, self._smooth, self._finish = timeline, delay, smooth, finish
        self._sums, self._n_known = Tally(folds.width, sums=True), 0
        self._waiting = deque[tuple[_Timed, Array]]()  # with their codes
        self._starts: list[int] = []
        self._results: list[Callable[[], pa.Table]] = []

    def update(self, rows: Rows) -> None:
        timed = rows.shared((self._timeline, self._folds), lambda: self._timed(rows))
        codes = rows.codes(self.fields[0], self._vocabulary)
        self._waiting.append((timed, codes if timed.rows is None else codes.take(timed.rows)))
        self._starts.append(rows.first_row)
        if not self._timeline.disorder:
            self._keep(rows.run, self._sweep(rows.n_rows, rows.run))

    def merge(self, other: History, moved: Moved) -> None:
        self._timeline.merge(other._timeline, moved)

    def close(self, run: Run) -> None:
        """Needs every batch seen."""
        if self._timeline.disorder:
            made = self._timeline.made
            order, timed = run.team.once(made, self._folds, lambda: self._in_order(run.team))
            codes = _joined([codes for _, codes in self._waiting])
            self._waiting = deque([(timed, look_up(codes, order, run.team))])
            table = self._sweep(self._timeline.n_rows, run)
            for start, stop in zip(self._starts, [*self._starts[1:], len(table)], strict=True):
                self._keep(run, table[start:stop])
        self._waiting.clear()
        self._sums = Tally(1)

    def outputs(self, rows: Rows) -> list[Column]:
        first = bisect_right(self._starts, rows.first_row) - 1
        last = bisect_right(self._starts, rows.first_row + rows.n_rows - 1)
        table = pa.concat_tables(fetch() for fetch in self._results[first:last])
        start = rows.first_row - self._starts[first]
        return [cut(column.chunks, start, start + rows.n_rows) for column in table.columns]

    def _timed(self, rows: Rows) -> _Timed:
        (present, times), labels = self._timeline.read(rows), self._folds.labels(rows)
        return _Timed(
            present, times, labels if present is None else _picked(labels, present, rows.team)
        )

    def _in_order(self, team: Team) -> tuple[Array, _Timed]:
        batches = [timed for timed, _ in self._waiting]
        times = _joined([timed.times for timed in batches])
        order = sorting_order(times)
        arrays = zip(*(timed.labels for timed in batches), strict=True)
        labels = Labels(*(None if a[0] is None else _joined(a) for a in arrays))  # type: ignore[arg-type]
        rows = order
        if len(times) < self._timeline.n_rows:
            own = (np.arange(len(t.times)) if t.rows is None else t.rows for t in batches)
            rows = np.concatenate([a + b for a, b in zip(own, self._starts, strict=True)])[order]
        return order, _Timed(rows, look_up(times, order, team), _picked(labels, order, team))

    def _sweep(self, n_rows: int, run: Run) -> pa.Table:
        """Encode the rows that came last. No row's own label is old enough, so some always wait."""
        (places, times, _), codes = self._waiting[-1]
        shape = len(self._folds.meaning.outputs) + 1, len(times)
        out, row = empty(shape[0] * shape[1], np.float64).reshape(shape), 0
        sums = self._sums.table(self._vocabulary.n_codes)
        while row < len(times):
            known, known_codes = self._waiting[0]
            row, self._n_known = sweep(
                times, codes, row, self._delay,
                known.times, known_codes, *known.labels, self._n_known,
                sums, self._smooth, out,
            )  # fmt: skip
            if self._n_known == len(known.times):
                self._waiting.popleft()
                self._n_known = 0
        columns = []
        for values in self._finish(out):
            if places is not None:
                values = put_back(values, places, n_rows, run.team)
            columns.append(to_arrow(values, bits_where(values, lambda v: v == v, run.team)))
        return pa.Table.from_arrays(columns, list(map(str, range(len(columns)))))

    def _keep(self, run: Run, table: pa.Table) -> None:
        self._results.append((lambda: table) if run.source.in_memory else run.spool.add(table))
