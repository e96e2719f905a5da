"""The steps of a pipeline before its model. They encode once, and their outputs are shuffled."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np

from hotcol.importance.lineage import Lineage, is_own, is_skipped, lineage_of, traced
from hotcol.importance.tables import Changed, New, as_table, rows_of
from hotcol_kernels.jit import Array


class Effect(NamedTuple):
    """What shuffling some columns does to a stage's outputs."""

    moved: list[int]  # these are shuffled the same way
    mixed: list[int]  # these must be made again


class Front:
    """`model` is what is left of the pipeline, and `tables[-1]` is its input."""

    def __init__(self, model: Any, table: Any, split: bool) -> None:
        self.model, self.tables = model, [table]
        self._stages: list[Lineage] = []
        self._outputs: list[dict[int, list[int]]] = []  # of each input, for each stage
        while split and is_own(self.model, "Pipeline") and self._take_first_step():
            pass

    @property
    def obstacle(self) -> str:
        """Why `model` is still a pipeline, if it is."""
        return f"it is not known what {type(self.model[0]).__name__} makes of which column"

    @property
    def sources(self) -> list[frozenset[int]]:
        """Of each of the model's features."""
        sources = [frozenset([number]) for number in range(self.tables[0].shape[1])]
        for stage in self._stages:
            sources = traced(stage.sources, sources)
        return sources

    def effects(self, columns: Collection[int]) -> list[Effect]:
        """On the table itself, and then on each stage."""
        effects = [Effect(list(columns), [])]
        for stage, outputs in zip(self._stages, self._outputs, strict=True):
            moved, mixed = set(effects[-1].moved), effects[-1].mixed
            reached = sorted({own for n in [*moved, *mixed] for own in outputs.get(n, ())})
            whole = {own: stage.sources[own] <= moved for own in reached}
            effects.append(Effect(*([n for n in reached if whole[n] == w] for w in (True, False))))
        return effects

    def shuffler(self) -> Callable[[list[Effect], Array], Any]:
        """For one thread: the model's input under some effects, valid until the next call."""
        changed = list(map(Changed, self.tables))

        def shuffled(effects: list[Effect], order: Array) -> Any:
            new: New = []
            for stage, before, after, table in zip(
                self._stages, effects, effects[1:], changed, strict=False
            ):
                mixed = after.mixed
                new = stage.remake(table(before.moved, order, new), mixed) if mixed else []
            return changed[-1](effects[-1].moved, order, new)

        return shuffled

    def _take_first_step(self) -> bool:
        (_, step), *rest = self.model.steps
        if not rest or is_skipped(step):
            self.model = self.model[1:] if rest else step
            return True
        table = self.tables[-1]
        few = rows_of(table, np.arange(min(2, table.shape[0] - 1)))  # never the fitted rows again
        lineage = lineage_of(step, few) if few.shape[0] else None
        if lineage is None:
            return False
        made = as_table(step.transform(table.copy() if _in_place(step) else table))
        if made.shape != (table.shape[0], len(lineage.sources)):
            return False
        self._outputs.append({})
        for output, sources in enumerate(lineage.sources):
            for source in sources:
                self._outputs[-1].setdefault(source, []).append(output)
        self._stages.append(lineage)
        self.tables.append(made)
        self.model = self.model[1:]
        return True


def _in_place(step: Any) -> bool:
    return any(key.endswith("copy") and not value for key, value in step.get_params().items())
