"""CSV files as a source: parsed once, into a spool of text, while their types are voted on."""

import re
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import partial
from glob import escape
from typing import Any

import pyarrow as pa

from hotcol_engine.columns import TEXT, Column, value_type
from hotcol_engine.errors import HotcolError, nearest, show, warn
from hotcol_engine.graph import Graph
from hotcol_engine.progress import Progress
from hotcol_engine.sources.base import Part, Reader, refuse_repeats
from hotcol_engine.sources.csv.cells import check_quotes, clean_columns, may_hold_rows, raw_tables
from hotcol_engine.sources.csv.layout import Layout, find_layout, fitted_skip
from hotcol_engine.sources.csv.options import ReadOptions
from hotcol_engine.sources.csv.types import (
    BOOLEAN,
    COMMA,
    DEBIT,
    INTEGER,
    POINT,
    READINGS,
    UNSIGNED,
    Votes,
    parse,
)
from hotcol_engine.sources.files import FileSource
from hotcol_engine.sources.paths import Files
from hotcol_engine.sources.spool import Spool
from hotcol_engine.storage import Place
from hotcol_engine.team import Team


@dataclass
class Expected:
    """What the caller knows of the columns before the files are read."""

    names: list[str] = field(default_factory=list)  # a header may spell these in another case
    types: dict[str, str] = field(default_factory=dict)  # the reading, or kind, that a fit saw
    target: str | None = None
    passed: Collection[str] = ()  # the columns that no step of the fit reads
    fitted: bool = False
    any_kind: Collection[str] = ()  # globs of the columns that a step reads as text or numbers

    @classmethod
    def after(cls, graph: Graph) -> Expected:
        kinds = {
            name: BOOLEAN if column.type and value_type(column.type) == pa.bool_() else column.kind
            for name, column in graph.inputs.items()
            if column.kind
        }
        types = kinds | graph.reading.get("types", {})
        passed = types.keys() - kinds.keys()
        any_kind = [escape(node.input.name) for node in graph.nodes if node.step.any_kind]
        return cls(list(graph.inputs), types, graph.target, passed, True, any_kind)


def _merged(kept: Mapping[str, Any], given: Mapping[str, Any], expected: Expected) -> ReadOptions:
    """`kept` are the options of the plan or of the fit, and those `given` come first."""
    options = ReadOptions.of({**kept, **given})
    if "types" in kept and "types" in given:
        options.types = {**(ReadOptions.of(kept).types or {}), **given["types"]}
    if expected.fitted:
        options.skip_rows = given.get("skip_rows")  # the fit's is checked against each file
        unnamed = [name for n, name in enumerate(expected.names) if name == f"x{n}"]
        if unnamed and not options.names and False in (kept.get("header"), options.header):
            options.names, options.header = unnamed, given.get("header")
    return options


class CSVSource(FileSource):
    def __init__(
        self,
        files: Files,
        kept: Mapping[str, Any],
        given: Mapping[str, Any],
        expected: Expected,
        team: Team,
        progress: Progress,
    ) -> None:
        options = _merged(kept, given, expected)
        self._options, self._expected, self._spool = options, expected, Spool(team)
        self._fitted_skip = kept.get("skip_rows") if options.skip_rows is None else None
        marks = {POINT, COMMA}.intersection(expected.types.values())
        self._mark = "." if marks == {POINT} else "," if marks == {COMMA} else None
        self._suspects: set[Place] = set()  # files where a cell may have taken in rows
        self._known = [*expected.names, *(options.types or {})]
        self._layouts: dict[Place, Layout] = {}
        self._unnamed: set[str] = set()
        self._votes: dict[str, Votes] = {}
        self._notes: dict[str, str] = {}
        self._lock = threading.Lock()
        self._tables: dict[Place, list[tuple[int, int, Callable[[], pa.Table]]]] = defaultdict(list)
        progress.start("Reading CSV", None)
        try:
            for path, table in team.map(
                partial(self._survey, progress), self._raw(files, team), leaf=False
            ):
                self._tables[path].append(table)
            for path in sorted(self._suspects, key=str):
                check_quotes(path, self._layouts[path], options)
            self._readings = self._decide(files.label)
            files = replace(files, files=[f for f in files.files if f.path in self._layouts])
            super().__init__(
                files, [self._contents(file.path) for file in files.files], expected.types
            )
        except BaseException:
            self.close()
            raise
        types = {name: reading for name, reading in self._readings.items() if reading}
        self.reading = {"options": options.given(), "types": types}

    def file_parts(
        self, path: Place, groups: range, names: list[str], as_keys: Collection[str]
    ) -> Iterator[Part]:
        first_row = 0
        for n_rows, n_bytes, fetch in self._tables[path]:
            yield Part(n_rows, n_bytes, partial(self._reader, fetch, names), str(path), first_row)
            first_row += n_rows

    def note(self, name: str) -> str:
        return self._notes.get(name, "")

    def close(self) -> None:
        self._spool.close()

    def _reader(self, fetch: Callable[[], pa.Table], names: list[str]) -> Reader:
        table = fetch()

        def read(name: str) -> Column:
            return [parse(cells, self._readings[name]) for cells in table[name].chunks]

        if self.crew.threads == 1:
            return read
        return dict(zip(names, self.crew.map(read, names), strict=True)).__getitem__

    def _raw(self, files: Files, team: Team) -> Iterator[tuple[Place, Callable[[], pa.Table]]]:
        for path in (file.path for file in files.files):
            options = self._options
            if (skip := self._fitted_skip) is not None:
                options = replace(
                    options, skip_rows=skip and fitted_skip(path, options, self._known, skip)
                )
            if layout := find_layout(path, options, self._known, self._expected.target):
                self._layouts[path] = layout
                self._name_columns(path, layout)
                for table in raw_tables(path, layout, self._options, team):
                    yield path, table

    def _name_columns(self, path: Place, layout: Layout) -> None:
        """Spell names as the caller, or an earlier file, does."""
        absent = {
            name.casefold(): name for name in reversed(self._known) if name not in layout.names
        }
        for n, name in enumerate(layout.names):
            if not name:
                layout.names[n] = f"x{n}" if f"x{n}" not in layout.names else f"x{n}_unnamed"
                self._unnamed.add(layout.names[n])
            elif name not in self._known:
                layout.names[n] = absent.pop(name.casefold(), name)
        refuse_repeats(layout.names, f" in {path}")
        for name in layout.names:
            if name not in self._votes:
                self._votes[name] = self._new_votes(name)
                self._known.append(name)

    def _new_votes(self, name: str) -> Votes:
        asked, fitted = (self._options.types or {}).get(name), self._expected.types.get(name)
        # Whole numbers showed no mark at the fit, so they take that of its other columns.
        decimal = self._options.decimal or (self._mark if fitted in (INTEGER, UNSIGNED) else None)
        return Votes(asked, fitted, decimal, name in self._expected.passed)

    def _survey(
        self, progress: Progress, task: tuple[Place, Callable[[], pa.Table]]
    ) -> tuple[Place, tuple[int, int, Callable[[], pa.Table]]]:
        path, layout = task[0], self._layouts[task[0]]
        columns = clean_columns(task[1](), layout, self._options)
        for name, cells in zip(layout.names, columns, strict=True):
            if path not in self._suspects and may_hold_rows(cells, layout):
                self._suspects.add(path)
            votes = self._votes[name]
            votes.count(cells, self._lock)
            if not votes.readings:
                raise self._misfit(name, path)
        table = pa.Table.from_arrays(columns, layout.names)
        progress.advance(table.num_rows)
        return path, (table.num_rows, table.get_total_buffer_size(), self._spool.add(table))

    def _misfit(self, name: str, path: Place) -> HotcolError:
        asked = (self._options.types or {}).get(name)
        wanted = f"is to be read as {asked}" if asked else "is to be read as at the fit"
        return HotcolError(
            f"Column {show(name)} {wanted}, but holds {show(self._votes[name].obstacle)} in "
            f"{path}. Correct that cell, list it in missing= (--missing), or say how to read the "
            "column with types= (--type) or decimal= (--decimal)."
        )

    def _decide(self, label: str) -> dict[str, str | None]:
        if not self._layouts and (skip := self._options.skip_rows):
            raise HotcolError(f"{label} has nothing below line {skip:,}. Give a lower skip_rows.")
        if not self._layouts:
            raise HotcolError(f"{label} is empty: it has neither a header nor rows.")
        known = self._expected.names
        for name in self._options.types or {}:
            if name not in self._votes and not (self._expected.fitted and name in known):
                hint = nearest(name, self._votes)
                raise HotcolError(
                    f"types names {show(name)}, which is not a column in {label}. {hint}"
                )
        separators = {layout.separator for layout in self._layouts.values()}
        separator = separators.pop() if len(separators) == 1 else ""
        marks = {votes.mark(separator) for votes in self._votes.values()}
        readings: dict[str, str | None] = {}
        for name, votes in self._votes.items():
            if name in self._unnamed and not votes.has_cells and name not in self._expected.names:
                continue  # left by a separator at the end of each row
            choices = votes.choices(marks, separator)
            readings[name] = choices[0] if len(choices) == 1 else TEXT
            if len(choices) > 1:
                self._notes[name] = _ambiguity(name, label, choices)
                if TEXT not in votes.readings:
                    raise HotcolError(self._notes[name])
                warn(f"{self._notes[name]} Until then it is read as text.")
            elif readings[name] == TEXT and votes.obstacle is not None:
                self._notes[name] = _stray(name, label, votes.obstacle)
                if votes.surprising and not self._takes_text(name):
                    warn(self._notes[name])
        return readings

    def _takes_text(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self._expected.any_kind)

    def _contents(self, path: Place) -> tuple[pa.Schema, list[int]]:
        names = [name for name in self._layouts[path].names if name in self._readings]
        types = [READINGS.get(self._readings[name] or "", pa.null()) for name in names]
        n_rows = sum(table[0] for table in self._tables[path])
        return pa.schema(zip(names, types, strict=True)), [n_rows]


def _stray(name: str, label: str, cell: str) -> str:
    remedy = (
        "If that stands for no value, list it in missing=; or give the column's type in types=."
    )
    if re.match(DEBIT, cell):
        remedy = "If that is a negative number, save the file with a minus before each."
    return f"Column {show(name)} of {label} is read as text because it holds {show(cell)}. {remedy}"


def _ambiguity(name: str, label: str, choices: list[str | None]) -> str:
    if COMMA in choices:
        return (
            f"In column {show(name)} of {label}, the mark in numbers such as 1,234 or 1.234 may "
            'set off decimals or thousands. Give decimal="," or decimal="." (--decimal).'
        )
    return (
        f"The dates in column {show(name)} of {label} may have the day or the month first. Give "
        f'types={{{show(name)}: "day-first"}} or "month-first" (--type).'
    )
