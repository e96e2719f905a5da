"""One call of `fit`, `transform` or `fit_transform`, from the user's table to theirs."""

import math
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import xxhash

from hotcol.extras import require
from hotcol.frames import frame_of
from hotcol.inputs import Input
from hotcol.results import encode_to
from hotcol_engine import leaks
from hotcol_engine.cluster import Cluster
from hotcol_engine.columns import NESTED, tidy
from hotcol_engine.encoding import encode_all, layout_for, schema_of
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.fitting import Recipe, Target, fit
from hotcol_engine.graph import Graph, saved
from hotcol_engine.hashing import WHOLE_HASH, hash_column
from hotcol_engine.outputs.checkpoint import Checkpoint
from hotcol_engine.outputs.destination import Destination, refuse_overlap
from hotcol_engine.outputs.sinks import FolderSink, sink_for
from hotcol_engine.progress import Progress
from hotcol_engine.rows import Run
from hotcol_engine.selection import as_names
from hotcol_engine.sources.base import NOT_FOR_CLUSTERS, Source
from hotcol_engine.sources.csv.options import ReadOptions
from hotcol_engine.sources.csv.source import Expected
from hotcol_engine.sources.memory import MemorySource
from hotcol_engine.sources.paths import CSV, Files, find_files
from hotcol_engine.sparse import refuse_too_dense
from hotcol_engine.storage import PathLike
from hotcol_engine.team import Team, available_cpus
from hotcol_engine.updating import updated

# Below these, threads cost more than they gain: for a column, for a table and for a file.
_SMALL_ROWS, _SMALL_CELLS, _SMALL_BYTES = 1 << 15, 1 << 21, 1 << 14


@dataclass(frozen=True)
class Report:
    """What a call with `to=` did. `resumed` counts the rows that an earlier run had written, and
    `unseen`, per column, those of the others that have a new value.
    """

    rows: int
    columns: int
    seconds: float
    unseen: dict[str, int] = field(default_factory=dict)
    resumed: int = 0


class Call(NamedTuple):
    """How a job runs, and where its result goes."""

    to: PathLike | None = None
    overwrite: bool = False
    resume: bool = False
    client: Any = None
    progress: Progress | None = None
    threads: int | None = None
    memory_limit: float | None = None
    container: str = "default"
    save: Destination | None = None  # for the fit: being staged, and to appear with the output


def _stamps(files: Files) -> list[Any]:
    return [(str(file.path.resolve()), file.partitions, file.stamp) for file in files.files]


def _is_short(n_rows: float, names: list[str]) -> bool:
    return n_rows * (2 if len(names) > 100 else 1) < _SMALL_ROWS


def _is_small(n_rows: float, names: list[str]) -> bool:
    return _is_short(n_rows, names) and n_rows * len(names) < _SMALL_CELLS


class Job:
    """Making one checks the paths, so that no long fit ends at an output that is taken."""

    def __init__(self, table: Any, call: Call) -> None:
        self._call, self._started = call, time.perf_counter()
        self.input, to = Input(table), call.to
        if to is not None and self.input.files:
            refuse_overlap(to, self.input.files)
        self._sink = None if to is None else sink_for(to, call.overwrite)
        if self._sink and self._sink.destination:
            self._sink.destination.follower = call.save
        self._lazy = self.input.lazy and to is None and call.container in ("default", "polars")
        self._threads = 1 if self._is_small() else call.threads or available_cpus()
        if call.resume and not (self._sink and self.input.files):
            raise HotcolError("resume=True needs files to read, and to= to write.")
        self._cluster = self._checked_cluster() if call.client or self.input.partitioned else None

    def fit(
        self,
        recipe: Recipe,
        y: Any,
        declared: str | None,
        read: Mapping[str, Any],
        encode: bool,
        fitted: Callable[[Graph], None] = lambda graph: None,
        expected: Expected | None = None,
    ) -> tuple[Graph, Any]:
        """The fitted graph and, if asked for, the training rows encoded. `fitted` comes between."""
        steps: list[Any] = list(recipe.steps)
        target = self.input.target(y, declared, steps)
        named = [name for step in steps for name in as_names(step.columns)]
        named += [*as_names(target.name), *(recipe.categorical or [])]
        named += [name for step in steps for name in step.roles]
        later = self._lazy and not any(step.supervised for step in steps)
        lenient = [name for s in steps if s.any_kind for name in as_names(s.columns)]
        expected = expected or Expected(named, any_kind=lenient)
        with (
            self._checkpoint(lambda: _plan_of(recipe, target, read)) as checkpoint,
            self._running(steps, read, expected, training=True) as run,
        ):
            if not (graph := checkpoint and checkpoint.fitted(steps, run)):
                graph = fit(run, recipe, target, more_passes=encode and not later)
                graph.named = not (self.input.frame and self.input.frame.unnamed)
                if read:  # for a later CSV file, even if this table was none
                    graph.reading = {"options": ReadOptions.of(read).given(), **graph.reading}
                if checkpoint:
                    checkpoint.keep(graph, time.perf_counter() - self._started)
            fitted(graph)
            result = self._encode(run, graph) if encode and not later else None
        for node in graph.nodes:
            node.learned = saved(node.learned)
        return graph, self.transform(graph) if encode and later else result

    def update(self, graph: Graph, y: Any) -> tuple[Graph, int]:
        """A graph that has counted these rows too, and their number."""
        target = self.input.target(y, graph.target, graph.steps)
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

            return mapped(self.input.given, lambda rows: Job(rows, ALONE).transform(graph, True))
        with (
            self._checkpoint(lambda: sorted(origin.hex() for origin in graph.origins)),
            self._after(graph, training=False) as run,
        ):
            return self._encode(run, graph, part)

    def _checked_cluster(self) -> Cluster:
        distributed, client = require("distributed", "dask", "A cluster"), self._call.client
        if not self.input.partitioned and (not self.input.files or self.input.files.format == CSV):
            raise HotcolError(NOT_FOR_CLUSTERS)
        if self._sink and not isinstance(self._sink, FolderSink):
            raise HotcolError("A cluster writes a folder of parts. End the output's name in /.")
        if client is None:
            with suppress(ValueError):
                client = distributed.get_client()
        elif not isinstance(client, distributed.Client):
            raise HotcolError(f"client must be a dask.distributed.Client, not {show(client)}.")
        return Cluster(client)

    @contextmanager
    def _checkpoint(self, plan: Callable[[], Any]) -> Iterator[Checkpoint | None]:
        """The output is claimed before any work. Only a job on files can be resumed."""
        destination, files = self._sink and self._sink.destination, self.input.files
        if not destination:
            yield None
            return
        with destination.claimed(self._call.resume):
            job = files and {
                "the input": [_stamps(files), self.input.options],
                "the plan or the fit": plan(),
                "hotcol's version": sys.modules["hotcol"].__version__,
            }
            yield Checkpoint(destination, job, self._call.resume) if job else None

    def _after(self, graph: Graph, training: bool) -> AbstractContextManager[Run]:
        rows, kinds = self.input.given, [field.kind for field in graph.inputs.values()]
        if isinstance(rows, list) and self.input.frame and kinds == [NESTED]:
            self.input.frame = frame_of(np.fromiter(rows, object))  # lists, even of one length
        self._check_width(graph)
        expected = Expected.after(graph) if self.input.files else Expected()
        return self._running(graph.steps, graph.reading.get("options", {}), expected, training)

    def _is_small(self) -> bool:
        if frame := self.input.frame:
            return _is_small(frame.n_rows, frame.names)
        files = self.input.files.files if self.input.files else []
        return len(files) == 1 and files[0].stamp[0] < _SMALL_BYTES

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
        self, steps: list[Any], read: Mapping[str, Any], expected: Expected, training: bool
    ) -> Iterator[Run]:
        progress = self._call.progress or Progress()
        with Team(self._threads, self._call.memory_limit) as team:
            if self._cluster and self.input.partitioned:
                from hotcol.partitions import DaskSource

                source: Source = DaskSource(self.input.given, self._cluster.client, training)
            else:
                source = self.input.open(read, expected, team, progress)
            n_rows = math.inf if source.n_rows is None or self._cluster else source.n_rows
            if _is_small(n_rows, source.names):
                team.threads = 1
            if short := _is_short(n_rows, source.names):
                source.crew = team
            if isinstance(source, MemorySource):
                source.whole = self._sink is None
            if self._sink or not source.in_memory:
                source.batch_bytes = team.memory.batch_bytes
            source.most_rows = min([source.most_rows, *(step.most_rows for step in steps)])
            run = Run(source, team.alone() if short else team, progress, training)
            run.cluster, run.crew, run.n_rows_in_all = self._cluster, team, n_rows
            with closing(source), closing(run.spool):
                yield run

    def _encode(self, run: Run, graph: Graph, part: bool = False) -> Any:
        layout, container = layout_for(graph, run.source), self._call.container
        if not run.training:
            leaks.guard(graph, run, part)
        if self._lazy:
            from hotcol.lazy import spooled

            return spooled(
                run, layout, self.input.given, lambda rows: Job(rows, ALONE).transform(graph.copy())
            )
        if not self._sink and self.input.partitioned and container in ("default", "pandas"):
            from hotcol.partitions import encoded

            return encoded(run, layout, schema_of(layout, run.source))
        if not self._sink:
            return encode_to(container, run, graph, layout, self.input.frame)
        refuse_too_dense(layout, 0)
        n_rows = encode_all(run, layout, self._sink)
        unseen = {field.name: run.unseen[field] for field in graph.fields if field in run.unseen}
        seconds, resumed = time.perf_counter() - self._started, getattr(self._sink, "n_kept", 0)
        return Report(n_rows, len(layout), seconds, unseen, resumed)


ALONE = Call(threads=1)


def _plan_of(recipe: Recipe, target: Target, read: Mapping[str, Any]) -> Any:
    """All but the input that decides what a fit learns."""
    steps: list[Any] = list(recipe.steps)
    given = [target.values, *target.others] if target.values else []
    hashes = (hash_column(tidy(own), "xxh3", "", 0, WHOLE_HASH, Team()) for own in given)
    return [
        [step.deciding_options() for step in steps],
        [_stamps(find_files(path)) for step in steps for path in step.other_files()],
        [recipe.categorical, recipe.keep_others, ReadOptions.of(read).given(), target.name],
        [xxhash.xxh3_64_hexdigest(own.tobytes()) for own in hashes],
    ]
