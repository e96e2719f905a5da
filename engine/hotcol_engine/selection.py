"""Which columns a step's `columns` means."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

import pyarrow as pa

from hotcol_engine.columns import NESTED, NUMBERS, TEXT, describe, is_string, kind_of, value_type
from hotcol_engine.errors import HotcolError, nearest, show
from hotcol_engine.graph import Field, Step
from hotcol_engine.sources.base import Source


def as_names(columns: str | Sequence[str] | None) -> list[str]:
    return [] if columns is None else [columns] if isinstance(columns, str) else list(columns)


def matches(pattern: str, names: Sequence[str], who: str) -> list[str]:
    """The names that a glob matches."""
    if found := [name for name in names if fnmatchcase(name, pattern)]:
        return found
    raise HotcolError(f"{who}: no column matches {show(pattern)}. {nearest(pattern, names)}")


class Selector:
    """Chooses among the columns as the steps so far left them.

    `categorical` lists the numbers that are ids. None means that the step is not in a plan.
    """

    def __init__(self, source: Source, target: str | None, categorical: list[str] | None) -> None:
        self._source, self._target, self._in_plan = source, target, categorical is not None
        self._categorical = {
            name
            for pattern in categorical or []
            for name in (
                [pattern]
                if pattern in source.names
                else matches(pattern, source.names, "categorical")
            )
        }

    def select(self, step: Step, table: dict[str, Field]) -> list[Field]:
        who = type(step).__name__
        free = {
            name: field
            for name, field in table.items()
            if name != self._target and (step.numeric or not _is_statistic(field))
        }
        if step.columns is None:
            chosen = [f for f in free.values() if not self._in_plan or self._suits(step, f)]
        else:
            chosen = [
                table[name]
                for pattern in as_names(step.columns)
                for name in (
                    [pattern] if pattern in table else self._match(pattern, table, list(free), who)
                )
            ]
        if not chosen:
            wanted = "numeric" if step.numeric else "text, categorical or boolean"
            why = f" The table has no {wanted} column left." if self._in_plan else ""
            raise HotcolError(f"{who} selects no column.{why} Name some in `columns`.")
        return [self._admit(step, field) for field in dict.fromkeys(chosen)]

    def _from_target(self, field: Field) -> bool:
        if not field.node:
            return field.name == self._target
        return field.node.step.supervised or self._from_target(field.node.input)

    def _match(self, pattern: str, table: dict[str, Field], free: list[str], who: str) -> list[str]:
        if not any(fnmatchcase(name, pattern) for name in free):
            for name in (name for name in table if fnmatchcase(name, pattern)):
                raise HotcolError(
                    f"{who}: {show(pattern)} matches only columns such as {show(name)} that a glob "
                    "skips: the target, and an earlier step's frequencies or means. To encode a "
                    "column twice, give the first step a suffix=."
                )
        return matches(pattern, free, who)

    def _type(self, field: Field) -> pa.DataType:
        return field.type if field.node else self._source.type(field.name)

    def _suits(self, step: Step, field: Field) -> bool:
        type_ = self._type(field)
        category = (
            pa.types.is_dictionary(type_)
            or is_string(value_type(type_))
            or pa.types.is_boolean(type_)
            or (field.name in self._categorical and not field.node)
        )
        if not step.numeric:
            return category
        return (
            not category and kind_of(type_) == NUMBERS and (not field.node or _is_statistic(field))
        )

    def _admit(self, step: Step, field: Field) -> Field:
        """The field, with its type set, if the step can take it."""
        who, name = type(step).__name__, show(field.name)
        if field.type is None:
            field.type = self._type(field)
            field.kind = None if self._source.is_blank(field.name) else kind_of(field.type)
        if field.kind == NESTED or (step.numeric and field.kind == TEXT):
            note = "" if field.node else self._source.note(field.name)
            wanted = "numbers" if step.numeric else "one value per row"
            raise HotcolError(
                f"{who} needs {wanted}, but column {name} holds {describe(field.type)}. "
                f"{note or 'Convert it, or leave it out of `columns`.'}"
            )
        if not step.numeric and field.node and _is_statistic(field):
            raise HotcolError(
                f"{who} needs categories, but column {name} holds what an earlier "
                f"{type(field.node.step).__name__} made of them. Give that step a suffix=, "
                "so that the original column stays."
            )
        if step.supervised and self._from_target(field):
            raise HotcolError(
                f"{who} cannot encode {name}: it comes from the target, so each row would see "
                "its own label. Leave it out of `columns`."
            )
        if step.numeric and field.kind is None:
            field.kind = (
                NUMBERS if kind_of(field.type) in (None, TEXT, NESTED) else kind_of(field.type)
            )
        return field


def _is_statistic(field: Field) -> bool:
    return field.node is not None and field.node.step.statistic
