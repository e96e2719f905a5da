"""CSV files as a source: parsed once, into a spool of text, while their types are voted on."""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import pyarrow as pa

from hotcol_engine.columns import TEXT
from hotcol_engine.errors import HotcolError, nearest, show, warn
from hotcol_engine.progress import Progress
from hotcol_engine.sources.base import Part, Reader, refuse_repeats
from hotcol_engine.sources.csv.cells import clean_columns, raw_tables
from hotcol_engine.sources.csv.layout import Layout, find_layout
from hotcol_engine.sources.csv.options import ReadOptions
from hotcol_engine.sources.csv.types import COMMA, READINGS, Votes, decimal_marks, parse
from hotcol_engine.sources.files import FileSource
from hotcol_engine.sources.paths import Files
from hotcol_engine.sources.spool import Spool
from hotcol_engine.team import Team


@dataclass
class Expected:
    """What the caller knows of the columns before the files are read."""

    names: list[str] = field(default_factory=list)  # a header may spell these in another case
    types: dict[str, str] = field(default_factory=dict)  # the reading, or kind, that a fit saw
    target: str | None = None


class CSVSource(FileSource):
    def __init__(
        self, files: Files, options: ReadOptions, expected: Expected, team: Team, progress: Progress
    ) -> None:
        self._options, self._expected, self._spool = options, expected, Spool()
        self._known = [*expected.names, *(options.types or {})]
        self._layouts: dict[Path, Layout] = {}
        self._unnamed: set[str] = set()
        self._votes: dict[str, Votes] = {}
        self._notes: dict[str, str] = {}
        self._lock = threading.Lock()
        self._tables: dict[Path, list[tuple[int, int, Callable[[], pa.Table]]]] = defaultdict(list)
        progress.start("Reading CSV", None)
        try:
            for path, table in team.map(
                partial(self._survey, progress), self._raw(files), leaf=False
            ):
                self._tables[path].append(table)
            self._readings = self._decide(files.label)
            paths = dict.fromkeys(file.path for file in files.files)
            if len(paths) < len(files.files):
                raise HotcolError(f"A CSV file is listed twice in {files.label}.")
            files = replace(files, files=[f for f in files.files if f.path in self._layouts])
            super().__init__(
                files, [self._contents(file.path) for file in files.files], expected.types
            )
        except BaseException:
            self.close()
            raise
        types = {name: reading for name, reading in self._readings.items() if reading}
        self.reading = {"options": options.given(), "types": types}

    def file_parts(self, path: Path, names: list[str], as_keys: Collection[str]) -> Iterator[Part]:
        first_row = 0
        for n_rows, n_bytes, fetch in self._tables[path]:
            yield Part(n_rows, n_bytes, partial(self._reader, fetch), str(path), first_row)
            first_row += n_rows

    def note(self, name: str) -> str:
        return self._notes.get(name, "")

    def close(self) -> None:
        self._spool.close()

    def _reader(self, fetch: Callable[[], pa.Table]) -> Reader:
        table = fetch()
        return lambda name: [parse(cells, self._readings[name]) for cells in table[name].chunks]

    def _raw(self, files: Files) -> Iterator[tuple[Path, pa.Table]]:
        for path in (file.path for file in files.files):
            if layout := find_layout(path, self._options, self._known, self._expected.target):
                self._layouts[path] = layout
                self._name_columns(path, layout)
                for table in raw_tables(path, layout, self._options):
                    yield path, table

    def _name_columns(self, path: Path, layout: Layout) -> None:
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
                asked, fitted = (
                    (self._options.types or {}).get(name),
                    self._expected.types.get(name),
                )
                self._votes[name] = Votes(asked, fitted, self._options.decimal)
                self._known.append(name)

    def _survey(
        self, progress: Progress, task: tuple[Path, pa.Table]
    ) -> tuple[Path, tuple[int, int, Callable[[], pa.Table]]]:
        path, layout = task[0], self._layouts[task[0]]
        columns = clean_columns(task[1], layout, self._options)
        for name, cells in zip(layout.names, columns, strict=True):
            votes = self._votes[name]
            votes.count(cells, self._lock)
            if not votes.readings:
                raise self._misfit(name, path)
        table = pa.Table.from_arrays(columns, layout.names)
        progress.advance(table.num_rows)
        return path, (table.num_rows, table.get_total_buffer_size(), self._spool.add(table))

    def _misfit(self, name: str, path: Path) -> HotcolError:
        asked = (self._options.types or {}).get(name)
        wanted = f"is to be read as {asked}" if asked else "held no text when fitted"
        return HotcolError(
            f"Column {show(name)} {wanted}, but holds {show(self._votes[name].obstacle)} in "
            f"{path}. Correct that cell, or list it in missing=."
        )

    def _decide(self, label: str) -> dict[str, str | None]:
        if not self._layouts:
            raise HotcolError(f"{label} is empty: it has neither a header nor rows.")
        for name in self._options.types or {}:
            if name not in self._votes and name not in self._expected.types:
                hint = nearest(name, self._votes)
                raise HotcolError(
                    f"types names {show(name)}, which is not a column in {label}. {hint}"
                )
        marks, separator = (
            decimal_marks(self._votes.values()),
            next(iter(self._layouts.values())).separator,
        )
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
                self._notes[name] = (
                    f"Column {show(name)} of {label} is read as text because it holds "
                    f"{show(votes.obstacle)}. If that stands for no value, list it in missing=; "
                    "or give the column's type in types=."
                )
                if votes.surprising:
                    warn(self._notes[name])
        return readings

    def _contents(self, path: Path) -> tuple[pa.Schema, int]:
        names = [name for name in self._layouts[path].names if name in self._readings]
        types = [READINGS.get(self._readings[name] or "", pa.null()) for name in names]
        return pa.schema(zip(names, types, strict=True)), sum(
            table[0] for table in self._tables[path]
        )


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
