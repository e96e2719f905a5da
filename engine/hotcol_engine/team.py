"""The threads of one call. Work nests: whoever has nothing to do helps with what is open."""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sized
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from functools import cache, cached_property
from itertools import count
from operator import itemgetter
from pathlib import Path
from typing import Any, cast

from hotcol_engine.memory import Budget

PIECE_ROWS = 1 << 19  # long enough to hide a hand-over between threads, short enough to balance
_LEAST_PIECE_ROWS = 1 << 16


@cache
def _quota() -> float:
    """The CPUs that the container's control group (version 2, or 1) allows."""
    root = Path("/sys/fs/cgroup")
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            quota, period = map(int, " ".join((root / file).read_text() for file in files).split())
            if quota > 0:
                return quota / period
    return math.inf


def available_cpus() -> int:
    """The CPUs that this process may use."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min(cpus or 1, _quota()))


class _Job:
    """One function over a sequence of items, which any thread may take from."""

    def __init__(self, function: Callable[[Any], Any], items: Iterable[Any], leaf: bool) -> None:
        self.function, self.items, self.leaf = function, iter(items), leaf
        self.numbers, self.lock = count(), threading.Lock()
        self.results: dict[int, Any] = {}
        self.errors: dict[int, BaseException] = {}
        self.open, self.helpers = True, 0

    def drain(self, team: Team) -> None:
        number = -1
        try:
            while self.open:
                with self.lock:
                    number = next(self.numbers)
                    if team.stopped:
                        raise CancelledError
                    item = next(self.items, self)
                if item is self:
                    break
                self.results[number] = self.function(item)
                del item  # a batch must not outlive its work while the next is read
        except Exception as error:
            self.errors[number] = error
        finally:
            self.open = False


class Team:
    """Threads that start when first needed and end with the `with` block.

    Nothing outlives a call, so a fork or a concurrent call finds no pool in a bad state.
    """

    def __init__(self, threads: int = 1, memory_limit: float | None = None) -> None:
        self.threads, self.stopped, self._memory_limit = threads, False, memory_limit
        self.idle = threads - 1  # a hint: threads that could help right now
        self._workers: list[threading.Thread] = []
        self._jobs: list[_Job] = []
        self._changed = threading.Condition()

    @cached_property
    def memory(self) -> Budget:
        return Budget(self._memory_limit, self.threads)

    def alone(self) -> Team:
        """One thread, on the same budget."""
        if self.threads == 1:
            return self
        team = Team()
        team.memory = self.memory
        return team

    def __enter__(self) -> Team:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()
        for worker in self._workers:
            worker.join()

    def map[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item], leaf: bool = True
    ) -> list[Result]:
        """The results in order. Unless `leaf` is false, `function` must not wait for other work."""
        if self.threads == 1 or (isinstance(items, Sized) and len(items) < 2):
            return list(map(function, items))
        job = _Job(function, items, leaf)
        with self._changed:
            self._jobs.append(job)
            self._changed.notify_all()
            while len(self._workers) < self.threads - 1:
                self._workers.append(threading.Thread(target=self._work, name="hotcol"))
                self._workers[-1].start()
        try:
            job.drain(self)
            self._help(lambda: not job.helpers, after=None if leaf else job)
        except BaseException:  # Ctrl-C
            self._stop()
            raise
        finally:
            with self._changed:
                self._jobs.remove(job)
        if job.errors:
            raise job.errors[min(job.errors)]
        return [job.results[number] for number in range(len(job.results))]

    def split[Result](
        self, n_rows: int, function: Callable[[slice], Result], cost: int = 1
    ) -> list[Result]:
        """Run `function` over pieces of rows that each cost about `cost` plain rows."""
        if 0 < n_rows * cost <= min(_LEAST_PIECE_ROWS, PIECE_ROWS):
            return [function(slice(0, n_rows))]
        return self.map(function, pieces(n_rows, cost))

    def in_turn[Item, Result](
        self,
        items: Iterable[tuple[Hashable, Item]],
        prepare: Callable[[Item], Result],
        commit: Callable[[Result], None],
    ) -> None:
        """Prepare items in any order, and commit those of one key in the order given."""
        if self.threads == 1:
            deque(map(commit, map(prepare, map(itemgetter(1), items))), 0)  # which holds no batch
            return
        last: dict[Hashable, Future[None]] = {}

        def queue() -> Iterator[tuple[Item, Future[None] | None, Future[None]]]:
            for key, item in items:
                before, last[key] = last.get(key), Future()
                yield item, before, last[key]

        def run(task: tuple[Item, Future[None] | None, Future[None]]) -> None:
            item, before, done = task

            def both() -> None:
                prepared = prepare(item)
                if before:
                    self._wait(before)
                commit(prepared)

            self._settle(done, both)

        self.map(run, queue(), leaf=False)

    def once[Result](
        self, made: dict[Any, Future[Any]], key: Hashable, make: Callable[[], Result]
    ) -> Result:
        """What `make` returns, made by the first thread to ask. The others help it meanwhile."""
        if (future := made.get(key)) and future.done():
            return cast(Result, future.result())
        mine: Future[Result] = Future()
        future = made.setdefault(key, mine)
        if future is mine:
            self._settle(mine, make)
        return self._wait(future)

    def _settle[Result](self, future: Future[Result], make: Callable[[], Result]) -> None:
        try:
            future.set_result(make())
        except BaseException as error:
            future.set_exception(error if isinstance(error, Exception) else CancelledError())
            raise
        finally:
            with self._changed:
                self._changed.notify_all()

    def _wait[Result](self, future: Future[Result]) -> Result:
        self._help(future.done)
        return future.result()

    def _work(self) -> None:
        with self._changed:
            self.idle -= 1
        self._help(lambda: self.stopped, any_job=True)

    def _help(
        self, done: Callable[[], bool], after: _Job | None = None, any_job: bool = False
    ) -> None:
        """Until `done`, work on leaves and on jobs opened `after` ours: neither can wait for us."""
        while True:
            with self._changed:
                while not done():
                    first = 0 if any_job else self._jobs.index(after) if after else len(self._jobs)
                    jobs = (
                        j for n, j in enumerate(self._jobs) if j.open and (j.leaf or n >= first)
                    )
                    if job := next(jobs, None):
                        job.helpers += 1
                        break
                    self.idle += 1
                    self._changed.wait()
                    self.idle -= 1
                else:
                    return
            try:
                job.drain(self)
            finally:
                with self._changed:
                    job.helpers -= 1
                    self._changed.notify_all()

    def _stop(self) -> None:
        with self._changed:
            self.stopped = True
            self._changed.notify_all()


def pieces(n_rows: int, cost: int = 1) -> list[slice]:
    """Rows cut the same way for any number of threads, so that sums repeat to the last bit."""
    size = max(1, min(PIECE_ROWS, max(_LEAST_PIECE_ROWS, n_rows * cost // 8)) // cost)
    return tiles_of(n_rows, size)


def tiles_of(n_rows: int, size: int) -> list[slice]:
    if 0 < n_rows <= size:
        return [slice(0, n_rows)]
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]
