"""The path on which kernels run the model."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from hotcol.importance.front import Effect, Front
from hotcol.importance.lineage import is_own
from hotcol.importance.readers import Reading, UnreadableError, reader_of
from hotcol.importance.scorers import Scorers
from hotcol.importance.tables import is_sparse, rows_of
from hotcol_engine.importance.model import MOST_ORDERS, Shuffles
from hotcol_engine.importance.scoring import Judge, Scores, raw_scores
from hotcol_engine.progress import Progress
from hotcol_engine.team import Team, tiles_of
from hotcol_kernels.jit import Array

_CHECKED_ROWS = 256

Found = tuple[list[int], slice, Scores]  # some groups and repeats, with `Judge.scores` of them


def compile_model(front: Front, scorers: Scorers) -> tuple[Reading, Any]:
    """The model and its input as kernels take them, if they then predict as the model does."""
    if not scorers.need_only_predictions:
        raise UnreadableError("the scoring calls the model itself")
    model, table = front.model, front.tables[-1]
    if is_own(model, "Pipeline"):
        raise UnreadableError(front.obstacle)
    try:
        reading = reader_of(model).read(model)
        values = reading.matrix(table)
        rows = _rows_to_check(values, reading)
        raw = raw_scores(reading.model, values[rows])
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise UnreadableError(f"reading the model failed: {error}") from error
    for method in map(str, set(scorers.methods.values())):
        theirs = np.asarray(getattr(model, method)(rows_of(table, rows)))
        if not _agree(reading.head.respond(method, raw), theirs, reading.path == "linear"):
            raise UnreadableError(f"the model's own {method} differs from that of its reading")
    return reading, values


def _rows_to_check(values: Any, reading: Reading) -> Array:
    """Rows from all over, and for each column one that is missing and one that is infinite."""
    n_rows = values.shape[0]
    rows = [np.arange(0, n_rows, -(-n_rows // _CHECKED_ROWS))]
    if reading.path == "linear":
        if not reading.model.is_finite_on(values):  # type: ignore[attr-defined]
            raise UnreadableError("some values are missing or infinite")
    elif not np.isfinite(values).all():
        rows += [np.isnan(values).argmax(axis=0), np.isinf(values).argmax(axis=0)]
    return np.unique(np.concatenate(rows))


def _agree(ours: Array, theirs: Array, rounded: bool) -> bool:
    """Linear scores are `rounded` otherwise, which may move a label that is on the edge."""
    if ours.size != theirs.size:
        return False
    ours = ours.reshape(theirs.shape)
    if theirs.dtype.kind != "f":
        return bool((ours == theirs).all())
    tolerance = (1e-5 if theirs.dtype == np.float32 else 1e-11) * (10 if rounded else 1)
    return bool((np.abs(ours - theirs) <= tolerance * np.abs(theirs).max()).all())


def compiled_scores(
    compiled: tuple[Reading, Any],
    front: Front,
    scorers: Scorers,
    effects: list[list[Effect]],
    orders: Array,
    team: Team,
    progress: Progress,
) -> Iterator[Found]:
    reading, values = compiled
    metrics = scorers.of_raw_scores(front.model, reading.head)
    judge = Judge(reading.model, values, *metrics, team, progress)
    features = [np.array([*own[-1].moved, *own[-1].mixed], int) for own in effects]
    plain = {number: features[number] for number, own in enumerate(effects) if not own[-1].mixed}
    shuffled = front.shuffler()
    for repeats in tiles_of(len(orders), MOST_ORDERS):
        for batch in judge.batches(plain, len(orders)):
            shuffles = Shuffles([features[number] for number in batch], orders[repeats])
            yield batch, repeats, judge.scores(shuffles)
        for number in (number for number in range(len(effects)) if number not in plain):
            tables = (shuffled(effects[number], order) for order in orders[repeats])
            source = _stacked(reading.matrix(table)[:, features[number]] for table in tables)
            in_turn = np.arange(source.shape[0], dtype=orders.dtype).reshape(orders[repeats].shape)
            yield [number], repeats, judge.scores(Shuffles([features[number]], in_turn, source))


def _stacked(matrices: Iterable[Any]) -> Any:
    if is_sparse((parts := list(matrices))[0]):
        from scipy.sparse import vstack

        return vstack(parts, format="csr")
    return np.ascontiguousarray(np.vstack(parts))
