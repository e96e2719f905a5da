"""A first look at the target."""

import math
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from hotcol_engine.buffers import to_arrow
from hotcol_engine.columns import NUMBERS, TEXT, describe
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.graph import Field
from hotcol_engine.meaning import Meaning
from hotcol_engine.rows import Rows
from hotcol_engine.states.extremes import Extremes
from hotcol_engine.states.pool import Moved
from hotcol_engine.team import Team
from hotcol_engine.vocabulary import TooManyLevelsError, Vocabulary

MAX_CLASSES = 1000


class TargetSurvey:
    """Its values, while they may be classes, and then its extremes."""

    def __init__(self, field: Field, multiclass: bool) -> None:
        if field.kind not in (TEXT, NUMBERS, None):
            raise HotcolError(
                f"The target {show(field.name)} holds {describe(field.type)}. "
                "Turn it into numbers, booleans or text."
            )
        self.field, self.fields = field, [field]
        self._as_classes = multiclass or field.kind == TEXT or pa.types.is_dictionary(field.type)
        self.vocabulary: Vocabulary | None = Vocabulary(MAX_CLASSES + 1 if self._as_classes else 3)
        self._extremes = Extremes(field)

    def update(self, rows: Rows) -> None:
        if self.vocabulary:
            try:
                rows.add_levels(self.field, self.vocabulary)
            except TooManyLevelsError:
                self._overflow(rows.run.source.note(self.field.name))
        if not self.vocabulary:
            self._extremes.update(rows)

    def merge(self, other: TargetSurvey, moved: Moved) -> None:
        if self.vocabulary and other.vocabulary:
            with suppress(TooManyLevelsError):
                moved.absorb(self.vocabulary, other.vocabulary)
                return
        for own in (own for own in (self, other) if own.vocabulary):
            own._overflow("")
        self._extremes.merge(other._extremes, moved)

    def _overflow(self, note: str) -> None:
        if self._as_classes:
            raise self._too_many_classes(note) from None
        self._go_numeric()

    def levels(self) -> list[Any]:
        """The target's values from code 1."""
        values = self.vocabulary.values() if self.vocabulary else []
        if self.field.kind == TEXT:
            return [v if v is None else v.decode(errors="backslashreplace") for v in values]
        return [float(v) if isinstance(v, bytes) else v for v in values]  # long decimals

    def _go_numeric(self) -> None:
        seen = np.array([value for value in self.levels() if value is not None], np.float64)
        self._extremes.add([to_arrow(seen)], Team())
        self.vocabulary = None

    @cached_property
    def meaning(self) -> Meaning:
        """Needs every batch seen."""
        classes = sorted({value for value in self.levels() if value is not None})
        if self.vocabulary and not classes:
            raise HotcolError(
                f"The target {show(self.field.name)} has no values: every row is missing."
            )
        if len(classes) > 2 and not self._as_classes:
            self._go_numeric()
        if self._extremes.infinite or math.inf in classes or -math.inf in classes:
            raise HotcolError(
                f"The target {show(self.field.name)} holds an infinite value. "
                "Clip it, or make it missing so that the row is not counted."
            )
        if len(classes) > MAX_CLASSES:
            raise self._too_many_classes()
        if self._as_classes:
            return Meaning(classes, None)
        if self.vocabulary:
            return Meaning(classes, [float(classes[0]), float(classes[-1])])
        return Meaning(None, [float(self._extremes.low or 0), float(self._extremes.high or 0)])

    def _too_many_classes(self, note: str = "") -> HotcolError:
        return HotcolError(
            f"The target {show(self.field.name)} has more than {MAX_CLASSES:,} classes, and each "
            "would need an output column. If it is a quantity, give it as numbers, without "
            f"multiclass=True; if not, group the classes. {note}".strip()
        )
