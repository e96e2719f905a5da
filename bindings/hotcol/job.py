"""One call of `fit`, `transform` or `fit_transform`, from the user's table to theirs."""

import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hotcol.frames import frame_of
from hotcol.inputs import Input
from hotcol.results import encode_to
from hotcol_engine import leaks
from hotcol_engine.columns import NESTED
from hotcol_engine.destination import refuse_overlap
from hotcol_engine.encoding import encode_all, layout_for
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.fitting import Recipe, fit
from hotcol_engine.graph import Graph, saved
from hotcol_engine.progress import Progress
from hotcol_engine.rows import Run
from hotcol_engine.selection import as_names
from hotcol_engine.sinks import sink_for
from hotcol_engine.sources.csv.options import ReadOptions
from hotcol_engine.sources.csv.source import Expected
from hotcol_engine.sources.memory import MemorySource
from hotcol_engine.sources.paths import PathLike
from hotcol_engine.sparse import refuse_too_dense
from hotcol_engine.team import Team, available_cpus
from hotcol_engine.updating import updated

_SMALL_ROWS, _SMALL_BYTES = 1 << 15, 1 << 14  # below these, threads cost more than they gain


@dataclass(frozen=True)
class Report:
    """What a call with `to=` did. `unseen` counts, per column, the rows with a new value."""

    rows: int
    columns: int
    seconds: float
    unseen: dict[str, int] = field(default_factory=dict)


class Job:
    """Making one checks the paths, so that no long fit ends at an output that is taken."""

    def __init__(
        self,
        table: Any,
        threads: int | None,
        to: PathLike | None = None,
        overwrite: bool = False,
        progress: Progress | None = None,
        container: str = "default",
    ) -> None:
        self._container = container
        self._started, self._progress = time.perf_counter(), progress or Progress()
        self.input = Input(table)
        if to is not None and self.input.files:
            refuse_overlap(to, self.input.files)
        self._sink = None if to is None else sink_for(to, overwrite)
        self._lazy = self.input.lazy and to is None and container in ("default", "polars")
        self._threads = 1 if self._is_small() else threads or available_cpus()

    def fit(
        self, recipe: Recipe, y: Any, declared: str | None, read: Mapping[str, Any], encode: bool
    ) -> tuple[Graph, Any]:
        """The fitted graph and, if asked for, the training rows encoded."""
        target = self.input.target(y, declared, any(step.supervised for step in recipe.steps))
        named = [name for step in recipe.steps for name in as_names(step.columns)]
        named += [*as_names(target.name), *(recipe.categorical or [])]
        named += [name for step in recipe.steps for name in step.roles]
        later = self._lazy and not any(step.supervised for step in recipe.steps)
        lenient = [name for s in recipe.steps if s.any_kind for name in as_names(s.columns)]
        with self._running(read, Expected(named, any_kind=lenient), training=True) as run:
            graph = fit(run, recipe, target, more_passes=encode and not later)
            graph.named = not (self.input.frame and self.input.frame.unnamed)
            result = self._encode(run, graph) if encode and not later else None
        if read:  # for a later CSV file, even if this table was none
            graph.reading = {"options": ReadOptions.of(read).given(), **graph.reading}
        for node in graph.nodes:
            node.learned = saved(node.learned)
        return graph, self.transform(graph) if encode and later else result

    def update(self, graph: Graph, y: Any) -> tuple[Graph, int]:
        """A graph that has counted these rows too, and their number."""
        target = self.input.target(y, graph.target, any(step.supervised for step in graph.steps))
        if graph.target is not None and target.name != graph.target:
            raise HotcolError(
                f"The fit's target is {show(graph.target)}, not {show(target.name)}. If they are "
                "the same thing, rename the column."
            )
        with self._after(graph, training=True) as run:
            return updated(run, graph, target), run.source.n_rows or 0

    def transform(self, graph: Graph, part: bool = False) -> Any:
        """`part` says that the rows may be only some of the caller's table."""
        if self._lazy:
            from hotcol.lazy import mapped

            return mapped(self.input.given, lambda rows: Job(rows, 1).transform(graph, part=True))
        with self._after(graph, training=False) as run:
            return self._encode(run, graph, part)

    def _after(self, graph: Graph, training: bool) -> AbstractContextManager[Run]:
        rows, kinds = self.input.given, [field.kind for field in graph.inputs.values()]
        if isinstance(rows, list) and self.input.frame and kinds == [NESTED]:
            self.input.frame = frame_of(np.fromiter(rows, object))  # lists, even of one length
        self._check_width(graph)
        expected = Expected.after(graph) if self.input.files else Expected()
        return self._running(graph.reading.get("options", {}), expected, training)

    def _is_small(self) -> bool:
        if frame := self.input.frame:
            return frame.n_rows * (8 if len(frame.names) > 100 else 1) < _SMALL_ROWS
        files = self.input.files.files if self.input.files else []
        return len(files) == 1 and files[0].path.stat().st_size < _SMALL_BYTES

    def _check_width(self, graph: Graph) -> None:
        """Unnamed columns are known by position, so one too many or too few moves the rest."""
        frame = self.input.frame
        if frame and frame.unnamed and len(frame.names) != len(graph.inputs) and not graph.named:
            if len(frame.names) + 1 == len(graph.inputs) and graph.target == list(graph.inputs)[-1]:
                return
            raise HotcolError(
                f"X has {len(frame.names)} features, but hotcol is expecting {len(graph.inputs)} "
                "features as input, as in the fit. Reshape your data."
            )

    @contextmanager
    def _running(
        self, read: Mapping[str, Any], expected: Expected, training: bool
    ) -> Iterator[Run]:
        with Team(self._threads) as team:
            source = self.input.open(read, expected, team, self._progress)
            if isinstance(source, MemorySource):
                source.whole = self._sink is None
            run = Run(source, team, self._progress, training)
            with closing(source), closing(run.spool):
                yield run

    def _encode(self, run: Run, graph: Graph, part: bool = False) -> Any:
        layout = layout_for(graph, run.source)
        if not run.training:
            leaks.guard(graph, run, part)
        if self._lazy:
            from hotcol.lazy import spooled

            return spooled(
                run, layout, self.input.given, lambda rows: Job(rows, 1).transform(graph.copy())
            )
        if not self._sink:
            return encode_to(self._container, run, graph, layout, self.input.frame)
        refuse_too_dense(layout, 0)
        n_rows = encode_all(run, layout, self._sink)
        unseen = {field.name: run.unseen[field] for field in graph.fields if field in run.unseen}
        return Report(n_rows, len(layout), time.perf_counter() - self._started, unseen)
