"""The passes that score a compiled model under every shuffle."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from hotcol_engine.buffers import empty
from hotcol_engine.importance.metrics import Summed
from hotcol_engine.importance.model import MOST_GROUPS, MOST_ORDERS, Model, Shuffles
from hotcol_engine.progress import Progress
from hotcol_engine.team import Team, tiles_of
from hotcol_kernels.gather import transpose
from hotcol_kernels.jit import Array

KEPT_BYTES = 1 << 28  # of the raw scores that wait for a metric that needs them whole

Scores = dict[Hashable, Any]


class Judge:
    """`summed` metrics are added up block by block. `whole` gives any others, from raw scores."""

    def __init__(
        self,
        model: Model,
        values: Any,
        summed: Mapping[Hashable, Summed],
        whole: Callable[[Array], Scores] | None,
        team: Team,
        progress: Progress,
    ) -> None:
        self._model, self._values, self._summed, self._whole = model, values, summed, whole
        self._team, self._progress, self._n_rows = team, progress, values.shape[0]

    def batches(self, groups: Mapping[int, Array], n_orders: int) -> Iterator[list[int]]:
        """The groups that one pass can take: few enough, and with no feature in common."""
        most = MOST_GROUPS
        if self._whole:
            each = 8 * self._n_rows * self._model.n_outputs * min(n_orders, MOST_ORDERS)
            most = min(most, max(KEPT_BYTES // each, 1))
        batch, taken = list[int](), set[int]()
        for number, features in groups.items():
            if len(batch) == most or not taken.isdisjoint(own := features.tolist()):
                yield batch
                batch, taken, own = [], set(), features.tolist()
            batch.append(number)
            taken.update(own)
        if batch:
            yield batch

    def scores(self, shuffles: Shuffles) -> Scores:
        """For each metric, (groups x 1 + orders): first as the rows are, then for each order."""
        one_pass = self._model.over(self._values, shuffles, exact_ties=bool(self._whole))
        cells, n_outputs = one_pass.cells, self._model.n_outputs
        wanted = np.sort(np.r_[cells[0, 0], cells[:, 1:].reshape(-1)])
        kept: dict[str, Array] = {}

        def score(piece: slice) -> Array:
            sums = np.zeros((len(self._summed), one_pass.n_cells))
            for rows, raw in one_pass.blocks(piece):
                for metric, own in zip(self._summed.values(), sums, strict=True):
                    metric.add(raw, rows, own)
                if self._whole:
                    if not kept:  # the first to come knows their type
                        room = empty(len(wanted) * n_outputs * self._n_rows, raw.dtype)
                        kept.setdefault("raw", room.reshape(n_outputs, len(wanted), -1))
                    own = raw if len(wanted) == raw.shape[2] else raw.take(wanted, axis=2)
                    for output in range(n_outputs):
                        transpose(own[output], 0, rows.start, kept["raw"][output])
            self._progress.advance((len(wanted) - 1) * (piece.stop - piece.start) / self._n_rows)
            return sums

        size = max(one_pass.piece_rows, self._n_rows >> 12)
        sums = np.sum(self._team.map(score, tiles_of(self._n_rows, size)), axis=0)
        found: Scores = {
            name: metric.finish(own)[cells]
            for (name, metric), own in zip(self._summed.items(), sums, strict=True)
        }
        if self._whole:
            by_cell = self._team.map(self._whole, kept["raw"].transpose(1, 0, 2))
            shuffled = [by_cell[place] for place in wanted.searchsorted(cells[:, 1:].reshape(-1))]
            found |= tabulated(by_cell[0], shuffled, len(cells))
        return found


def tabulated(unshuffled: Scores, shuffled: Sequence[Scores], n_groups: int) -> Scores:
    """As `Judge.scores` gives them, from those of each group's shuffles in turn."""
    return {
        key: np.c_[np.full(n_groups, own), np.reshape([s[key] for s in shuffled], (n_groups, -1))]
        for key, own in unshuffled.items()
    }


def raw_scores(model: Model, values: Any) -> Array:
    """(outputs x rows), of the rows as they are."""
    n_rows = values.shape[0]
    one_pass = model.over(values, Shuffles([np.arange(1)], np.empty((0, n_rows), np.uint32)), False)
    return np.hstack([raw[:, :, 0].copy() for _, raw in one_pass.blocks(slice(0, n_rows))])
