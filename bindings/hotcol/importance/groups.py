"""Which columns are shuffled together, and under what name."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

from hotcol_engine.errors import HotcolError, show
from hotcol_engine.selection import matches


def groups_of(groups: Any, labels: list[Any]) -> list[tuple[str, list[int]]]:
    """The groups that are given, and then each column that is in none."""
    names = list(map(str, labels))
    place = {name: number for number, name in enumerate(names)}

    def places(column: Any) -> list[int]:
        if str(column) in place and (isinstance(column, str) or column in labels):
            return [place[str(column)]]
        if isinstance(column, str):
            return [place[name] for name in matches(column, names, "groups")]
        whole = isinstance(column, Integral) and not isinstance(column, bool)
        if whole and 0 <= int(column) < len(names):
            return [int(column)]
        raise HotcolError(
            f"groups: {show(column)} is no name or place of the {len(names)} columns."
        )

    groups = getattr(groups, "groups", [] if groups is None else groups)
    if isinstance(groups, str) or not isinstance(groups, Iterable):
        raise HotcolError("groups must be lists of columns, in a list or in a dict by name.")
    groups = groups if isinstance(groups, Mapping) else list(groups)
    flat = isinstance(groups, list) and all(
        own in place if isinstance(own, str) else not isinstance(own, Iterable) for own in groups
    )
    if flat and groups:
        raise HotcolError("groups lists each group's columns, as in [['a', 'b'], ['c', 'd']].")
    found = []
    for key, members in groups.items() if isinstance(groups, Mapping) else enumerate(groups):
        alone = isinstance(members, str) or not isinstance(members, Iterable)
        own = [number for column in ([members] if alone else members) for number in places(column)]
        if not (own := list(dict.fromkeys(own))):
            raise HotcolError(f"groups: the group {show(key)} has no column.")
        found.append(
            (str(key) if isinstance(groups, Mapping) else ", ".join(names[n] for n in own), own)
        )
    grouped = {number for _, own in found for number in own}
    return found + [(name, [number]) for number, name in enumerate(names) if number not in grouped]
