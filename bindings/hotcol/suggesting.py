"""A plan that is chosen from the data."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa

from hotcol.giveaways import Giveaways
from hotcol.inputs import CSV
from hotcol.job import Call
from hotcol.options import check_names
from hotcol.peeking import Peeked, peek
from hotcol.plan import Plan
from hotcol.steps.base import Step
from hotcol.steps.binning import Binner
from hotcol.steps.categorical import AsCategorical
from hotcol.steps.frequency import FrequencyEncoder
from hotcol.steps.indicators import OneHotEncoder
from hotcol.steps.target import TargetEncoder
from hotcol.steps.waves import CyclicEncoder
from hotcol.text import REFUSED_IN_NAMES
from hotcol_engine.columns import (
    CLOCK_TIMES,
    DURATIONS,
    NESTED,
    NUMBERS,
    TEXT,
    is_string,
    value_type,
)
from hotcol_engine.errors import HotcolError, show, warn
from hotcol_engine.graph import Field
from hotcol_engine.numbers import as_floats
from hotcol_engine.selection import names_meant
from hotcol_engine.sources.csv.types import partition_values
from hotcol_engine.team import Team
from hotcol_engine.vocabulary import Vocabulary

FEW_LEVELS, MOST_CLASSES = 10, 20
_SAMPLE_ROWS, _LEAST_ID_ROWS = 1 << 17, 10
_ID_REPEATS = 0.02  # other rows that hold a row's value, on average
_ID_NAME = re.compile(r"(?:^|[\W_])(?i:id|key|index)$|[a-z]I[Dd]$")

FEW = f"Up to {FEW_LEVELS} levels"
MANY = "Many levels"
MOMENTS, DATES, CLOCKS, LENGTHS = "Timestamps", "Dates", "Times of day", "Durations"
IDS, CONSTANTS = "Row ids, left alone", "Constants, left alone"
KEPT, LISTS = "Numbers, kept", "Nested values, left alone"
_PARTS = {
    MOMENTS: ["month", "day", "weekday", "hour"],
    DATES: ["month", "day", "weekday"],
    CLOCKS: ["hour", "minute"],
}


def suggest(
    X: Any,
    y: Any = None,
    *,
    categorical: str | Sequence[str] | None = None,
    threads: int | None = None,
    memory_limit: int | str | None = None,
    client: Any = None,
) -> Plan:
    """A plan for a table or for files, not yet fitted. `print(plan.to_toml())` gives its reasons.

    `categorical` names the numbers that are ids. It warns of a column that gives the target away.
    It reads all the rows, so it uses a stream up.

    >>> import pyarrow as pa
    >>> suggest(pa.table({"size": ["S", "L", "S"], "price": [3.5, 8.0, 4.0]})).steps
    [OneHotEncoder(['size'], plain_names=True)]
    """
    plan = Plan([], categorical=categorical, threads=threads, memory_limit=memory_limit)
    return filled_in(plan, X, y, plan._here(Call(client=client))._replace(container="default"))


def filled_in(plan: Plan, X: Any, y: Any, call: Call) -> Plan:
    """The plan, which had no steps, with those that suit the table."""
    seen = peek(X, ["*"], _SAMPLE_ROWS, y, call=call)
    names = [field.name for field in (*seen.fields, seen.target) if field]
    plan.categorical = check_names(plan, "categorical")
    declared = set(names_meant(plan.categorical or [], names, "categorical"))
    if seen.target and seen.target.kind not in (TEXT, NUMBERS):
        raise HotcolError(
            f"The target {show(seen.target.name)} must hold numbers, booleans or text, one a row."
        )
    sorts = {field: _sort_of(field, seen, field.name in declared) for field in seen.fields}
    groups: dict[str, list[str]] = defaultdict(list)
    for field, sort in sorts.items():
        groups[sort].append(field.name)
    text = [f.name for f in sorts if sorts[f] in (IDS, CONSTANTS) and f.kind in (TEXT, None)]
    reasoned = _steps(groups, text, seen)
    plan.steps, plan.target = list(reasoned), str(y) if isinstance(y, str | int) else None
    plan.read = X.options or None if isinstance(X, CSV) else None
    notes = [(sort, groups[sort]) for sort in (KEPT, IDS, CONSTANTS, LISTS) if groups[sort]]
    for note, applies in _ADVICE.items():
        if found := [field.name for field, sort in sorts.items() if applies(field, sort, seen)]:
            notes.append((note, found))
    for name, reason in _giveaways(seen, sorts, call.threads).items():
        notes.append((f"Gives the target away, as {reason}", [name]))
        warn(
            f"Column {show(name)} seems to give the target away: {reason}. Unless it is known "
            "when a prediction is made, drop it."
        )
    plan.reasons, plan.notes = reasoned, notes
    return plan


def _sort_of(field: Field, seen: Peeked, declared: bool) -> str:
    if field.kind == NESTED:
        return LISTS
    n_levels, column = seen.n_levels[field], seen.sample[field]
    if n_levels + (field in seen.with_missing) == 1:
        return CONSTANTS
    if field.kind not in (TEXT, NUMBERS) and not declared:
        if field.kind in (DURATIONS, CLOCK_TIMES):
            return LENGTHS if field.kind == DURATIONS else CLOCKS
        return MOMENTS if np.nansum(as_floats(column.chunks) % 86_400e9) else DATES
    # Beside a missing value, pandas has no type for booleans that a model takes.
    unsure = pa.types.is_boolean(value_type(field.type)) and field in seen.with_missing
    if field.kind == TEXT or declared or unsure or pa.types.is_dictionary(field.type):
        if not declared and _is_distinct(column, seen.n_rows):
            return IDS
        return FEW if n_levels <= FEW_LEVELS else MANY
    values = _whole_numbers(column)
    counting = len(values) and np.ptp(values) < 2 * seen.n_rows
    numbered = counting or (len(values) and _ID_NAME.search(field.name))
    return IDS if numbered and _is_distinct(column, seen.n_rows) else KEPT


def _whole_numbers(column: pa.ChunkedArray) -> Any:
    """The finite values, or none if any has a fraction."""
    values = as_floats(column.chunks)
    values = values[np.isfinite(values)]
    return values if (values % 1 == 0).all() else values[:0]


def _is_distinct(column: pa.ChunkedArray, n_rows: int) -> bool:
    """A sample keeps few of the equal pairs, so each stands for many. Missing is a value."""
    counts, size = np.bincount(Vocabulary().add(column.chunks, Team())), len(column)
    if size < _LEAST_ID_ROWS:
        return False
    repeats = (counts @ (counts - 1)) / size * (n_rows - 1) / (size - 1)
    return bool(repeats < _ID_REPEATS)


def _may_be_id(field: Field, sort: str, seen: Peeked) -> bool:
    """Named as one; or large numbers that repeat, as few measurements do."""
    if sort != KEPT or not len(values := _whole_numbers(seen.sample[field])):
        return False
    large = np.median(values) >= 10_000 and 4 * len(np.unique(values)) < len(values)
    return bool(large or _ID_NAME.search(field.name))


def _may_be_dates(field: Field, sort: str, seen: Peeked) -> bool:
    if sort not in (IDS, MANY) or not is_string(seen.sample[field].type):
        return False
    first = seen.sample[field].drop_null()[:1000].to_pylist()
    return bool(pa.types.is_temporal(partition_values(first, None).type))


def _stops_models(field: Field, sort: str, seen: Peeked) -> bool:
    odd_type = field.kind not in (TEXT, NUMBERS, None) or pa.types.is_decimal(field.type)
    odd_name = set(field.name) & set(REFUSED_IN_NAMES) and sort != FEW
    return bool(odd_name or (odd_type and sort in (KEPT, IDS, CONSTANTS, LISTS)))


_ADVICE = {
    "Whole numbers that may be ids; if so, declare them categorical": _may_be_id,
    "Text that looks like dates; parse it to get calendar parts": _may_be_dates,
    "LightGBM refuses these names or types; rename, convert or drop them": _stops_models,
}


def _n_classes(seen: Peeked) -> float:
    """0 for a quantity."""
    if not seen.target or not (
        seen.target.kind == TEXT or pa.types.is_dictionary(seen.target.type)
    ):
        return 0
    return seen.n_levels[seen.target]


def _steps(groups: Mapping[str, list[str]], text: list[str], seen: Peeked) -> dict[Step, str]:
    """Each with its reason."""
    steps: dict[Step, str] = {}
    if groups[FEW]:
        steps[OneHotEncoder(groups[FEW], plain_names=True)] = f"{FEW}: a column for each"
    if groups[MANY] and seen.target and _n_classes(seen) <= MOST_CLASSES:
        step = TargetEncoder(groups[MANY], plain_names=_n_classes(seen) > 2)
        steps[step] = f"{MANY}: the target's mean for each, from other rows"
    elif groups[MANY]:
        why = f"the target has over {MOST_CLASSES} classes" if seen.target else "there is no target"
        steps[FrequencyEncoder(groups[MANY])] = f"{MANY}, and {why}: how common each is"
    if times := groups[MOMENTS] + groups[DATES]:
        taken = {field.name for field in (*seen.fields, seen.target) if field}
        suffixes = (f"_period{n if n > 1 else ''}" for n in count(1))
        suffix = next(own for own in suffixes if taken.isdisjoint(name + own for name in times))
        steps[Binner(times, bins=1024, strategy="uniform", suffix=suffix)] = (
            "How early or late each time is"
        )
    for sort, parts in _PARTS.items():
        if groups[sort]:
            steps[CyclicEncoder(groups[sort], parts)] = f"{sort}: their calendar parts, on circles"
    if groups[LENGTHS]:
        steps[Binner(groups[LENGTHS], bins=256)] = f"{LENGTHS}: how short or long each is"
    if text:
        steps[AsCategorical(text)] = "Text that is left alone: the same values, as categoricals"
    return steps


def _giveaways(seen: Peeked, sorts: Mapping[Field, str], threads: int | None) -> dict[str, str]:
    if not seen.target:
        return {}
    check = Giveaways(seen.sample[seen.target], bool(_n_classes(seen)), threads)
    reasons = {
        field.name: check.reason(seen.sample[field], seen.n_levels[field], sort in (FEW, MANY))
        for field, sort in sorts.items()
        if sort not in (LISTS, CONSTANTS)
    }
    return {name: reason for name, reason in reasons.items() if reason}
