"""Which columns a step's `columns` means."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase, translate

import pyarrow as pa

from hotcol_engine.columns import (
    LOCAL_TIMES,
    NESTED,
    NUMBERS,
    TEXT,
    ZONED_TIMES,
    describe,
    is_string,
    kind_of,
    value_type,
)
from hotcol_engine.errors import HotcolError, nearest, show
from hotcol_engine.graph import (
    ANYTHING,
    CATEGORIES,
    CHOICE,
    QUANTITIES,
    STATISTICS,
    THE_SAME,
    TIMES,
    UNREAD,
    VALUES,
    WORDS,
    Field,
    Step,
)
from hotcol_engine.lists import token_type
from hotcol_engine.sources.base import Source
from hotcol_engine.sparse import is_wide


def as_names(columns: str | Sequence[str] | None) -> list[str]:
    return [] if columns is None else [columns] if isinstance(columns, str) else list(columns)


def matches(pattern: str, names: Sequence[str], who: str) -> list[str]:
    """The names that a glob matches."""
    if found := list(filter(re.compile(translate(pattern)).match, names)):
        return found
    raise HotcolError(f"{who}: no column matches {show(pattern)}. {nearest(pattern, names)}")


def names_meant(patterns: Sequence[str], names: Sequence[str], who: str) -> list[str]:
    """A pattern that is a name is literal, and any other a glob."""
    known = set(names)
    return [n for own in patterns for n in ([own] if own in known else matches(own, names, who))]


class Selector:
    """Chooses among the columns as the steps so far left them.

    `categorical` lists the numbers that are ids. None means that the step is not in a plan.
    """

    def __init__(
        self, source: Source, roles: set[str], target: str | None, categorical: list[str] | None
    ) -> None:
        self._source, self._target, self._in_plan = source, target, categorical is not None
        self._skipped, self._settled = roles, set[Field]()
        self._categorical = set(names_meant(categorical or [], source.names, "categorical"))

    def select(
        self, step: Step, table: dict[str, Field], columns: list[str] | None, takes: str
    ) -> list[Field]:
        who = type(step).__name__
        if columns and all(name in table for name in columns):
            return self._admitted(step, takes, [table[name] for name in dict.fromkeys(columns)])
        free = [
            name
            for name, field in table.items()
            if name not in self._skipped
            and not name.startswith("__index_level_")  # how pandas stores its index in a file
            and (not field.node or _may_be_chosen(field, takes))
        ]
        if columns is None and step.gives == CHOICE and not self._in_plan:
            names = [name for name in free if self._holds_numbers(table[name])]
        elif columns is None:
            names = [name for name in free if not self._in_plan or self._suits(takes, table[name])]
        else:
            names = [name for pattern in columns for name in _match(pattern, table, free, who)]
        if not names:
            wanted = {QUANTITIES: "numeric", WORDS: "text", TIMES: "time"}.get(
                takes, "text, categorical or boolean"
            )
            why = f" The table has no {wanted} column left." if self._in_plan or free else ""
            raise HotcolError(f"{who} selects no column.{why} Name some in `columns`.")
        return self._admitted(step, takes, [table[name] for name in dict.fromkeys(names)])

    def _admitted(self, step: Step, takes: str, fields: list[Field]) -> list[Field]:
        return fields if takes == UNREAD else [self._admit(step, takes, field) for field in fields]

    def _holds_numbers(self, field: Field) -> bool:
        try:
            type_ = self._type(field)
        except HotcolError:  # Python objects of mixed types
            return False
        return kind_of(type_) == NUMBERS and not pa.types.is_dictionary(type_)

    def _type(self, field: Field) -> pa.DataType:
        return field.type if field.node else self._source.type(field.name)

    def _suits(self, takes: str, field: Field) -> bool:
        try:
            type_, origin = self._type(field), _origin(field)
        except HotcolError:  # Python objects of mixed types, which are no numbers
            if takes == QUANTITIES:
                return False
            raise
        if takes == TIMES:
            return kind_of(type_) in (LOCAL_TIMES, ZONED_TIMES)
        if takes == WORDS:
            return is_string(value_type(type_))
        category = (
            pa.types.is_dictionary(type_)
            or is_string(value_type(type_))
            or pa.types.is_boolean(type_)
            or ((own := _unchanged(field)).name in self._categorical and not own.node)
            or origin == CATEGORIES
        )
        if takes == CATEGORIES or (takes == ANYTHING and category):
            return category
        return not category and kind_of(type_) == NUMBERS and origin in (VALUES, STATISTICS)

    def _admit(self, step: Step, takes: str, field: Field) -> Field:
        """The field, with its type set, if the step can take it."""
        who, kind = type(step).__name__, field.kind
        if not field.node and field not in self._settled:
            field.type = self._type(field)
            kind = kind_of(field.type)
            if (kind != NESTED or not step.takes_lists) and self._source.is_blank(field.name):
                kind = None
            if not step.any_kind:
                field.kind = kind
                self._settled.add(field)
        if field.node and is_wide(field):
            raise HotcolError(
                f"{who} cannot take {show(field.name)}, which stands for too many columns."
            )
        if kind == NESTED and step.takes_lists:
            kind = kind_of(token_type(field.type))
        refusing = (QUANTITIES, TIMES) if kind == TEXT else (WORDS,) if kind else ()
        if kind == NESTED or takes in refusing:
            note = "" if field.node else self._source.note(field.name)
            wanted = "one value or list per row" if step.takes_lists else "one value per row"
            raise HotcolError(
                f"{who} needs {wanted if takes in (CATEGORIES, ANYTHING) else takes}, but column "
                f"{show(field.name)} holds {describe(field.type)}. "
                f"{note or 'Convert it, or leave it out of `columns`.'}"
            )
        if takes in (CATEGORIES, WORDS) and field.node and _origin(field) == STATISTICS:
            raise HotcolError(
                f"{who} needs categories, but column {show(field.name)} holds what an earlier "
                f"{type(field.node.step).__name__} made of them. Give that step a suffix=, "
                "so that the original column stays."
            )
        roles = step.roles if step.gives == VALUES else []
        named = roles and any(root.name in roles for root in field.roots)
        if named or (step.supervised and step.gives != CHOICE and self._from_target(step, field)):
            raise HotcolError(
                f"{who} cannot encode {show(field.name)}: it comes from the target, so each row "
                "would see its own label. Leave it out of `columns`."
            )
        if field.kind is None and takes == TIMES:
            field.kind = ZONED_TIMES if kind_of(field.type) == ZONED_TIMES else LOCAL_TIMES
        if field.kind is None and takes in (QUANTITIES, WORDS):
            own = kind_of(field.type)
            field.kind = TEXT if takes == WORDS else NUMBERS if own in (None, TEXT, NESTED) else own
        return field

    def _from_target(self, step: Step, field: Field) -> bool:
        """Only means per level could single out a row's label in what another step made of it."""
        per_level = field.node and step.gives == STATISTICS
        nodes = [field.node, *field.node.ancestors()] if field.node and per_level else []
        return any(root.name == self._target for root in field.roots) or any(
            node.step.supervised or self._target in node.step.roles for node in nodes
        )


def _may_be_chosen(field: Field, takes: str) -> bool:
    """Whether an earlier step's output may be chosen without its name."""
    if takes == UNREAD:
        return True
    return not is_wide(field) and (takes in (QUANTITIES, ANYTHING) or _origin(field) != STATISTICS)


def _match(pattern: str, table: dict[str, Field], free: list[str], who: str) -> list[str]:
    if pattern in table:
        return [pattern]
    if not any(fnmatchcase(name, pattern) for name in free):
        for name in (name for name in table if fnmatchcase(name, pattern)):
            raise HotcolError(
                f"{who}: {show(pattern)} matches only columns such as {show(name)} that a glob "
                "skips: the target and other roles, and an earlier step's frequencies or means. To "
                "encode a column twice, give the first step a suffix=."
            )
    return matches(pattern, free, who)


def _unchanged(field: Field) -> Field:
    """The field before any filling or clipping."""
    node = field.node
    same = node and node.step.gives == THE_SAME and field is node.outputs[0]
    return _unchanged(node.input) if node and same else field


def _origin(field: Field) -> str:
    node = _unchanged(field).node
    return node.step.gives if node else VALUES
