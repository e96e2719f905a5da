"""One call of `fit`, `transform` or `fit_transform`, from the user's table to theirs."""

import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from hotcol.frames.base import Output
from hotcol.inputs import Input
from hotcol_engine import leaks
from hotcol_engine.destination import refuse_overlap
from hotcol_engine.encoding import encode_all, encode_batch, layout_for
from hotcol_engine.errors import HotcolError
from hotcol_engine.fitting import Recipe, fit
from hotcol_engine.graph import Graph
from hotcol_engine.progress import Progress
from hotcol_engine.rows import Run
from hotcol_engine.selection import as_names
from hotcol_engine.sinks import TableSink, sink_for
from hotcol_engine.sources.base import Batch
from hotcol_engine.sources.csv.options import ReadOptions
from hotcol_engine.sources.csv.source import Expected
from hotcol_engine.sources.memory import MemorySource
from hotcol_engine.sources.paths import PathLike
from hotcol_engine.team import Team, available_cpus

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
    ) -> None:
        self._started, self._progress = time.perf_counter(), progress or Progress()
        self.input = Input(table)
        if to is not None and self.input.files:
            refuse_overlap(to, self.input.files)
        self._sink = None if to is None else sink_for(to, overwrite)
        self._threads = 1 if self._is_small() else threads or available_cpus()

    def fit(
        self, recipe: Recipe, y: Any, declared: str | None, read: Mapping[str, Any], encode: bool
    ) -> tuple[Graph, Any]:
        """The fitted graph and, if asked for, the training rows encoded."""
        target = self.input.target(y, declared, any(step.supervised for step in recipe.steps))
        named = [name for step in recipe.steps for name in as_names(step.columns)]
        named += [*as_names(target.name), *(recipe.categorical or [])]
        with self._running(read, Expected(named), training=True) as run:
            graph = fit(run, recipe, target, more_passes=encode)
            result = self._encode(run, graph) if encode else None
        if read:  # for a later CSV file, even if this table was none
            graph.reading = {"options": ReadOptions.of(read).given(), **graph.reading}
        for node in graph.nodes:
            node.learned = {key: value for key, value in node.learned.items() if key[0] != "_"}
        return graph, result

    def transform(self, graph: Graph) -> Any:
        expected = Expected.after(graph)
        with self._running(graph.reading.get("options", {}), expected, training=False) as run:
            self._check_width(graph)
            return self._encode(run, graph)

    def _is_small(self) -> bool:
        if frame := self.input.frame:
            return frame.n_rows * (8 if len(frame.names) > 100 else 1) < _SMALL_ROWS
        files = self.input.files.files if self.input.files else []
        return len(files) == 1 and files[0].path.stat().st_size < _SMALL_BYTES

    def _check_width(self, graph: Graph) -> None:
        """Unnamed columns are known by position, so one too many or too few moves the rest."""
        frame = self.input.frame
        if (
            frame
            and frame.unnamed
            and len(frame.names) != len(graph.inputs)
            and "x0" in graph.inputs
        ):
            if len(frame.names) + 1 == len(graph.inputs) and graph.target == list(graph.inputs)[-1]:
                return
            raise HotcolError(
                f"X has {len(frame.names)} columns, but the fit had {len(graph.inputs)}."
            )

    @contextmanager
    def _running(
        self, read: Mapping[str, Any], expected: Expected, training: bool
    ) -> Iterator[Run]:
        with Team(self._threads) as team:
            source = self.input.open(read, expected, team, self._progress)
            if isinstance(source, MemorySource):
                source.whole = self._sink is None
            with closing(source):
                yield Run(source, team, self._progress, training)

    def _encode(self, run: Run, graph: Graph) -> Any:
        layout = layout_for(graph, run.source)
        if not run.training:
            leaks.guard(graph, run)
        if self._sink:
            n_rows = encode_all(run, layout, self._sink)
            unseen = {
                field.name: run.unseen[field] for field in graph.fields if field in run.unseen
            }
            return Report(n_rows, len(layout), time.perf_counter() - self._started, unseen)
        if not (frame := self.input.frame):
            encode_all(run, layout, sink := TableSink())
            return sink.table
        run.last_pass = True
        made = [field for field in layout if field.node]
        batch = next(run.source.batches([]), None) or Batch(0, 0, [])
        columns = dict(zip(made, encode_batch(run, batch, made), strict=True))
        outputs = [
            Output(
                field.name, pa.chunked_array(columns[field], field.type), field.node.step.nullable
            )
            if field.node
            else Output(field.name, None, False)
            for field in layout
        ]
        return frame.rebuild(outputs, run.team)
