"""What a job leaves beside its finished parts, so that a later one can go on."""

import json
from contextlib import suppress
from typing import Any

import xxhash

from hotcol_engine import fitted_file
from hotcol_engine.errors import HotcolError
from hotcol_engine.graph import Graph, Step, learned_bytes
from hotcol_engine.outputs.destination import JOB, Destination
from hotcol_engine.rows import Run
from hotcol_engine.states.pool import States

_BYTES_PER_SECOND, _SHARE = 1e9, 0.03  # a fit is kept if writing it takes this share of its time
_NODE_BYTES = 150_000  # as slow to write as a node's small tables
_SHORT, _LONG = 0.05, 30.0  # seconds: or never, or always


class Checkpoint:
    """Needs the destination claimed. `job` has, by their names, all that decides the output."""

    def __init__(self, destination: Destination, job: dict[str, Any], resume: bool) -> None:
        self._destination, self._resume, self._fit = destination, resume, destination.work / "fit"
        now, before = json.loads(json.dumps(job)), None
        if resume:
            with suppress(OSError, ValueError):
                before = json.loads((destination.work / JOB).read_text())
        destination.key = xxhash.xxh3_64_hexdigest(json.dumps(now).encode())
        destination.resumed, destination.described = before is not None, True
        for what in (what for what in now if before and before.get(what) != now[what]):
            raise HotcolError(
                f"Cannot resume {destination.shown}: {what} changed since that run. Start again "
                "without resume=True (--resume)."
            )
        with destination.writing():
            if before is None:
                destination.clear()
                (destination.work / JOB).write_text(json.dumps(job))

    def fitted(self, steps: list[Step], run: Run) -> Graph | None:
        """The earlier run's fit, ready for the training rows, if it was written whole."""
        if not self._destination.resumed:
            return None
        try:
            graph = fitted_file.read(self._fit, lambda _: (None, steps))[1]
        except HotcolError:
            return None
        states = States(run, None)
        for node in graph.nodes:
            node.step.take_up(node, node.learned.pop("_held"), states)
        return graph

    def keep(self, graph: Graph, seconds: float) -> None:
        """`seconds` is how long the fit took. One that is not kept is made again, the same."""
        held = [node.step.held(node) for node in graph.nodes]
        if None in held or (seconds < _SHORT and not self._resume):
            return
        n_bytes = sum(learned_bytes(node.learned) + _NODE_BYTES for node in graph.nodes)
        if (
            self._resume
            or seconds > _LONG
            or n_bytes < _BYTES_PER_SECOND * (_SHARE * seconds + 0.005)
        ):
            copy = graph.copy()
            for node, own in zip(copy.nodes, held, strict=True):
                node.learned["held"] = own
            with self._destination.writing():
                fitted_file.write(self._fit, copy, {})
            self._destination.resumable = True
