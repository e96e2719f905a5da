"""The same passes as Dask tasks: one per shard of rows, and a fixed tree that merges states.

States travel as bytes, so no task changes its inputs, and any can be run again.
"""

import copy
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager
from dataclasses import dataclass
from operator import getitem
from typing import Any

import pyarrow as pa

from hotcol_engine.encoding import encode_here, encode_table
from hotcol_engine.errors import HotcolError
from hotcol_engine.fitting import fill_here
from hotcol_engine.graph import Field
from hotcol_engine.outputs.destination import WriteError
from hotcol_engine.outputs.sinks import FolderSink, Sink
from hotcol_engine.progress import Progress
from hotcol_engine.rows import Run
from hotcol_engine.shipping import Context
from hotcol_engine.sources.base import Shard
from hotcol_engine.states.pool import Moved, State
from hotcol_engine.team import Team

FAN_IN, MOST_BUNDLES = 8, 32  # of the tree; and of the lanes that are merged apart


@dataclass
class _Pass:
    """What all tasks of a pass share. Dask sends it to each worker once."""

    context: Context
    roles: bytes
    work: Any  # bundles of empty states, or a layout, packed by the context
    sink: FolderSink | None
    training: bool
    memory_limit: float | None

    def team(self) -> Team:
        return Team(1, self.memory_limit or _share_of_worker())

    @contextmanager
    def running(self, first_row: int, open_shard: Any, arguments: Any) -> Iterator[Run]:
        with self.team() as team, closing(source := open_shard(*arguments)):
            source.first_row, source.batch_bytes = first_row, team.memory.batch_bytes
            run = Run(source, team, Progress(), self.training)
            run.roles, run.last_pass = self.context.unpack(self.roles), True
            yield run
            source.require_unchanged()


def _share_of_worker() -> float | None:
    from distributed import get_worker

    try:
        worker = get_worker()
    except ValueError:
        return None
    return 0.6 * (worker.memory_manager.memory_limit or 0) / worker.state.nthreads or None


def _fill(shared: _Pass, first_row: int, open_shard: Any, *arguments: Any) -> list[bytes]:
    bundles = shared.context.unpack(shared.work)
    with shared.running(first_row, open_shard, arguments) as run:
        fill_here(run, [state for bundle in bundles for state in bundle])
    return list(map(shared.context.pack, bundles))


def _take_in(states: Sequence[State], packed: bytes, context: Context, team: Team) -> None:
    moved = Moved(team)
    for own, other in zip(states, context.unpack(packed), strict=True):
        own.merge(other, moved)


def _merge(shared: _Pass, first: bytes, *others: bytes) -> bytes:
    states, team = shared.context.unpack(first), shared.team()
    for packed in others:
        _take_in(states, packed, shared.context, team)
    return shared.context.pack(states)


def _write(shared: _Pass, first_row: int, open_shard: Any, *arguments: Any) -> tuple[Any, ...]:
    """Returns the unseen rows by the number of their field, and the rows that were there."""
    sink = copy.copy(shared.sink)
    assert sink
    with shared.running(first_row, open_shard, arguments) as run:
        sink.team = run.team
        encode_here(run, shared.context.unpack(shared.work), sink)
    return shared.context.pack(run.unseen), sink.n_kept


def _table(shared: _Pass, first_row: int, open_shard: Any, *arguments: Any) -> pa.Table:
    with shared.running(first_row, open_shard, arguments) as run:
        return encode_table(run, shared.context.unpack(shared.work))


class Cluster:
    """Without a `client`, Dask's default scheduler runs the tasks."""

    def __init__(self, client: Any) -> None:
        self.client = client

    def fill(self, run: Run, lanes: list[list[State]]) -> int:
        """Returns the number of rows."""
        from dask import delayed

        n_bundles = min(len(lanes), MOST_BUNDLES)
        bundles = [[s for lane in lanes[n::n_bundles] for s in lane] for n in range(n_bundles)]
        context, shared, leaves, shards = self._tasks(run, _fill, bundles, None)
        roots = []
        for number in range(n_bundles if leaves else 0):
            level = [delayed(getitem)(leaf, number) for leaf in leaves]
            while len(level) > 1:
                starts = range(0, len(level), FAN_IN)
                level = [delayed(_merge)(shared, *level[at : at + FAN_IN]) for at in starts]
            roots += level
        ends = [delayed(len)(leaf) for leaf in leaves]
        filled = self._compute([*ends, *roots], shards, run.progress)[len(ends) :]
        tasks = zip(bundles, filled, strict=False)
        run.team.map(lambda task: _take_in(*task, context, run.team), tasks, leaf=False)
        return sum(shard.n_rows for shard in shards)

    def encode(self, run: Run, layout: Sequence[Field], sink: Sink) -> int:
        """Workers write the parts of a folder. Any other sink is given their tables in order."""
        run.progress.start("Encoding", run.source.n_rows)
        if isinstance(sink, FolderSink):
            sink.destination.resumable = sink.destination.described
            context, _, tasks, shards = self._tasks(run, _write, list(layout), sink)
            for unseen, n_kept in self._compute(tasks, shards, run.progress):
                run.unseen += Counter(context.unpack(unseen))
                sink.n_kept += n_kept
        else:
            _, _, tasks, shards = self._tasks(run, _table, list(layout), None)
            for shard, table in zip(
                shards, self._compute(tasks, shards, run.progress), strict=True
            ):
                sink.commit(sink.prepare(shard.first_row, table))
        return sum(shard.n_rows for shard in shards)

    def tables(self, run: Run, layout: Sequence[Field]) -> list[Any]:
        """A task for each shard, which gives its rows encoded when it is computed."""
        return self._tasks(run, _table, list(layout), None)[2]

    def _tasks(
        self, run: Run, task: Any, work: Any, sink: FolderSink | None
    ) -> tuple[Context, Any, list[Any], list[Shard]]:
        from dask import delayed

        if run.given:
            raise HotcolError("On a cluster, y must name a column of X.")
        shards, context = run.source.shards(), Context([work, run.roles])
        packed = context.pack(run.roles), context.pack(work)
        # A copy holds the fit as it is now, even in this process.
        own = _Pass(copy.copy(context), *packed, sink, run.training, run.team.memory.given)
        shared = delayed(own, pure=False, traverse=False)
        tasks = [
            delayed(task, pure=False)(shared, shard.first_row, shard.open, *shard.arguments)
            for shard in shards
        ]
        return context, shared, tasks, shards

    def _compute(self, tasks: list[Any], shards: list[Shard], progress: Progress) -> list[Any]:
        """The first tasks each end with one of the shards."""
        import dask
        from distributed import KilledWorker, as_completed

        if not self.client:
            return list(dask.compute(*tasks))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # scattered data can be lost
            futures = self.client.compute(tasks, optimize_graph=False)
        sizes = {future.key: shard.n_rows for future, shard in zip(futures, shards, strict=False)}
        try:
            for future in as_completed(futures, loop=self.client.loop):
                if future.status != "finished":
                    future.result()
                progress.advance(sizes.get(future.key, 0))
            return list(self.client.gather(futures))
        except (KilledWorker, CancelledError) as error:
            raise WriteError(f"The cluster could not finish the job: {error}") from error
        finally:
            self.client.cancel(futures)
