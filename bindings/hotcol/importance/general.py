"""The path on which the model itself predicts."""

import queue
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import product
from typing import Any

from sklearn import config_context, get_config
from threadpoolctl import threadpool_limits

from hotcol.importance.compiled import Found
from hotcol.importance.front import Effect, Front
from hotcol.importance.scorers import Scorers
from hotcol_engine.importance.scoring import Scores, tabulated
from hotcol_engine.progress import Progress
from hotcol_engine.team import Team
from hotcol_kernels.jit import Array


def is_thread_safe(model: Any) -> bool:
    """Whether all of its code is scikit-learn's or hotcol's."""
    parts = [model, *(model.get_params().values() if hasattr(model, "get_params") else ())]
    code = (part for part in parts if part is model or callable(part) or hasattr(part, "fit"))
    libraries = ("sklearn.", "hotcol.steps", "hotcol.plan", "numpy", "builtins")
    return all(str(getattr(part, "__module__", "")).startswith(libraries) for part in code)


def general_scores(
    front: Front,
    scorers: Scorers,
    effects: list[list[Effect]],
    orders: Array,
    team: Team,
    progress: Progress,
) -> Iterator[Found]:
    score, config = scorers.of_model(front.model), get_config()
    shufflers: queue.LifoQueue[Any] = queue.LifoQueue()
    for _ in range(team.threads):
        shufflers.put(front.shuffler())

    def shuffled_score(task: tuple[list[Effect], Array]) -> Scores:
        shuffled = shufflers.get()
        try:
            with config_context(**config):  # which is each thread's own
                return score(shuffled(*task))
        finally:
            shufflers.put(shuffled)
            progress.advance(1)

    with threadpool_limits(1, "blas") if team.threads > 1 else nullcontext():
        unshuffled = shuffled_score((front.effects([]), orders[0]))
        scores = team.map(shuffled_score, list(product(effects, orders)))
    yield list(range(len(effects))), slice(None), tabulated(unshuffled, scores, len(effects))
