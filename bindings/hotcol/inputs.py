"""From whatever `X` and `y` are to a source and a target."""

import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any, Never

import pyarrow as pa

from hotcol.frames import frame_of
from hotcol.frames.arrow import ArrowFrame
from hotcol.frames.base import Frame
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.fitting import Target
from hotcol_engine.progress import Progress
from hotcol_engine.sources import paths
from hotcol_engine.sources.arrow import ArrowSource
from hotcol_engine.sources.base import Source
from hotcol_engine.sources.csv.options import ReadOptions
from hotcol_engine.sources.csv.source import CSVSource, Expected
from hotcol_engine.sources.memory import MemorySource
from hotcol_engine.sources.parquet import ParquetSource
from hotcol_engine.sources.spool import StreamSource
from hotcol_engine.storage import PathLike, shown
from hotcol_engine.team import Team


class CSV:
    """CSV files, with what they cannot say about themselves. A fit remembers these options.

    `names` are for a file without a header; `header` says whether there is one. `skip_rows`
    counts the lines above it. `types` maps columns to "text", "integer", "float", "boolean",
    "date", "timestamp", "day-first" or "month-first". `missing` lists the cells that mean no
    value (by default the empty one). `decimal` is "." or ",". `encoding` defaults to UTF-8.
    `quotes=False` makes quotes plain characters.

    >>> CSV("adult.data", names=["age", "job"], missing=["", "?"])
    CSV('adult.data', names=['age', 'job'], missing=['', '?'])
    """

    def __init__(
        self,
        path: PathLike | Sequence[PathLike],
        *,
        separator: str | None = None,
        names: Sequence[str] | None = None,
        header: bool | None = None,
        skip_rows: int | None = None,
        types: Mapping[str, Any] | None = None,
        missing: Sequence[str] | None = None,
        decimal: str | None = None,
        encoding: str | None = None,
        quotes: bool | None = None,
        **unknown: Never,
    ) -> None:
        ReadOptions.of(unknown)
        self.path = path
        options = ReadOptions(
            separator, names, header, skip_rows, types, missing, decimal, encoding, quotes
        )
        self.options = options.given()

    def __repr__(self) -> str:
        options = "".join(f", {key}={value!r}" for key, value in self.options.items())
        path = (
            list(map(shown, self.path)) if isinstance(self.path, list | tuple) else shown(self.path)
        )
        return f"CSV({path!r}{options})"


def _is_path(given: Any) -> bool:
    return isinstance(given, str | os.PathLike)


def _place(column: pa.ChunkedArray) -> list[Any]:
    """Where in memory a column starts."""
    first = [chunk for chunk in column.chunks if len(chunk)][:1]
    return [(c.offset, [buffer and buffer.address for buffer in c.buffers()]) for c in first]


class Input:
    """`X`, sorted into files, a table in memory or a stream, but not yet read."""

    def __init__(self, given: Any) -> None:
        self.given, self.options = given, {}
        self.files: paths.Files | None = None
        self.frame: Frame | None = None
        self.lazy = isinstance(given, getattr(sys.modules.get("polars"), "LazyFrame", ()))
        self.partitioned = isinstance(
            given, getattr(sys.modules.get("dask.dataframe"), "DataFrame", ())
        )
        if self.partitioned:
            return
        if isinstance(given, CSV):
            self.files, self.options = paths.find_files(given.path, paths.CSV), given.options
        elif _is_path(given) or (
            isinstance(given, list | tuple) and given and all(map(_is_path, given))
        ):
            self.files = paths.find_files(given)
        elif not (frame := frame_of(given)) and not (
            self.lazy or hasattr(given, "__arrow_c_stream__")
        ):
            sparse = " Sparse input is not supported." if hasattr(given, "tocsr") else ""
            raise HotcolError(
                f"X cannot be a {type(given).__name__}.{sparse} Pass a pyarrow, Polars or pandas "
                "table, a NumPy array, an Arrow stream, or the path of Parquet, CSV or Arrow files."
            )
        else:
            self.frame = frame

    def open(
        self, read: Mapping[str, Any], expected: Expected, team: Team, progress: Progress
    ) -> Source:
        """`read` holds the CSV options of the plan or of the fit. Those of a `CSV` come first."""
        if self.frame:
            frame = self.frame
            return MemorySource(frame.names, frame.n_rows, frame.column, frame.floats)
        if self.lazy:
            from hotcol.lazy import as_stream

            return StreamSource(as_stream(self.given), team)
        if not self.files:
            return StreamSource(pa.RecordBatchReader.from_stream(self.given), team)
        files = self.files.with_keys(expected.names)
        if files.format == paths.PARQUET:
            return ParquetSource(files, expected.types, team)
        if files.format == paths.ARROW:
            return ArrowSource(files, expected.types)
        return CSVSource(files, read, self.options, expected, team, progress)

    def target(self, y: Any, declared: str | None, steps: Sequence[Any]) -> Target:
        """The target that `y` names or holds. `declared` is the plan's own."""
        if y is None or isinstance(y, str | int):
            return Target(declared if y is None else str(y))
        if self.partitioned and hasattr(y, "dask"):
            from hotcol.partitions import with_target

            self.given, target = with_target(self.given, y, declared)
            return target
        given, needed = frame_of(y), [step for step in steps if step.supervised]
        if given and len(given.names) > 1 and needed and all(s.takes_many_targets for s in needed):
            return self._targets(y, given, declared)
        if given is None or len(given.names) != 1:
            if not needed:
                return Target(declared, optional=True)
            found = f"{len(given.names)} columns" if given else f"a {type(y).__name__}"
            raise HotcolError(f"y must be a column's name or one column of values, not {found}.")
        name = declared or self._column_behind(y, given)
        if not needed:
            return Target(name, optional=True)
        require_equal_indexes(self.given, y)
        values = given.column(given.names[0])
        return Target(name, values.chunks or [pa.nulls(0, values.type)], optional=True)

    def _targets(self, y: Any, given: Frame, declared: str | None) -> Target:
        require_equal_indexes(self.given, y)
        columns = map(given.column, given.names)
        values, *others = (own.chunks or [pa.nulls(0, own.type)] for own in columns)
        return Target(declared, values, optional=True, others=others, names=self._names(given))

    def _names(self, given: Frame) -> list[str]:
        """Those of y's columns that are more than numbers which X happens to have too."""
        frame = self.frame
        return [
            name
            for name in ([] if given.unnamed else given.names)
            if not name.isdigit()
            or (frame and name in frame.position and frame.column(name).equals(given.column(name)))
        ]

    def _column_behind(self, y: Any, given: Frame) -> str | None:
        """The column of X that `y` comes from, which must not be encoded as a feature."""
        frame, name = self.frame, given.names[0]
        if frame and isinstance(y, pa.Array | pa.ChunkedArray) and isinstance(frame, ArrowFrame):
            place = _place(given.column(name))
            return next((n for n in frame.names if _place(frame.column(n)) == place), None)
        by_chance = name == "x0" or name.isdigit()
        if not frame:
            return None if by_chance else name
        if name not in frame.position or given.unnamed:
            return None
        return None if by_chance and not frame.column(name).equals(given.column(name)) else name


def require_equal_indexes(X: Any, y: Any) -> None:
    pd = sys.modules.get("pandas")
    if pd and all(isinstance(table, pd.DataFrame | pd.Series) for table in (X, y)):
        left, right = X.index, y.index
        if len(left) == len(right) and not left.equals(right):
            raise HotcolError(
                f"X has the index {show(left[:5].tolist())} and y has "
                f"{show(right[:5].tolist())} (first rows shown), but they are matched by "
                "position. Align them with y.loc[X.index], or pass y.to_numpy() if the "
                "positions are right."
            )
