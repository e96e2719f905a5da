"""Columns of pandas frames, worked on by level."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hotcol.accel.levels import Levels, each_level
from hotcol.accel.matrices import bits_of
from hotcol.accel.patching import DeclinedError, team_for
from hotcol_engine.buffers import to_arrow
from hotcol_engine.columns import TEXT, take
from hotcol_engine.tables import look_up
from hotcol_engine.team import Team
from hotcol_kernels.jit import Array

LEAST_ROWS = 20_000
Use = Callable[[Any, Any, Levels, Team], Any]


def each_column(X: Any, names: Sequence[Any], use: Use, remember: bool = True) -> list[Any]:
    """What `use` makes of each column's name, its values and their levels."""
    names = list(names)
    if not X.columns.is_unique or len(set(names)) < len(names) or X.columns.nlevels > 1:
        raise DeclinedError("two columns have one name")
    columns = [X[name] for name in names]
    with team_for(len(X)) as team:

        def work(number: int, levels: Levels) -> Any:
            return use(names[number], columns[number], levels, team)

        if remember:
            return each_level(columns, team, work, names)
        return team.map(lambda n: work(n, Levels(columns[n], team)), range(len(names)), leaf=False)


def set_columns(X: Any, names: Sequence[Any], columns: Sequence[Array]) -> Any:
    for name, values in zip(names, columns, strict=True):
        X[name] = pd.Series(values, X.index, copy=False)
    return X


def one_of_each(values: Any, levels: Levels) -> Any:
    """A row for each code. That of code 0 repeats the first."""
    return values.take(levels.first_rows).reset_index(drop=True)


def spread(by_code: Any, levels: Levels, team: Team) -> Array:
    """From what the library made of `one_of_each`, every row's."""
    table = np.ascontiguousarray(by_code)
    bits_of(table.dtype)
    return look_up(table, levels.codes, team)


def level_index(levels: Levels, values: Any, codes: Array, like: Any) -> Any:
    """The levels of these codes, in the type of the library's index of a few, and without its
    Python loop. None unless they are plain numbers or text.
    """
    rows = levels.first_rows.take(codes)
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "iuf":
        return pd.Index(values.to_numpy().take(rows), like.dtype)
    if levels.family != TEXT or like.dtype != "str" or values.dtype == "category":
        return None
    keys = take(levels.keys.combine_chunks(), to_arrow(rows))
    return pd.Index(pd.array(keys.cast("large_string"), like.dtype))
