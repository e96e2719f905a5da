"""Checks of options, and their form in a file."""

import datetime
import math
import re
from collections.abc import Collection, Iterable, Mapping
from decimal import Decimal
from fractions import Fraction
from numbers import Integral, Real
from typing import Any

import numpy as np
import pyarrow as pa

from hotcol_engine.columns import (
    CLOCK_TIMES,
    DURATIONS,
    LOCAL_TIMES,
    NUMBERS,
    ZONED_TIMES,
    is_string,
)
from hotcol_engine.errors import HotcolError, show

_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)


def refuse(owner: object, option: str, wanted: str) -> HotcolError:
    value = getattr(owner, option)
    return HotcolError(f"{type(owner).__name__}: {option} must be {wanted}, not {show(value)}.")


def check_integer(owner: object, option: str, low: int, high: int) -> int:
    value = getattr(owner, option)
    if not isinstance(value, Integral) or isinstance(value, bool) or not low <= int(value) <= high:
        raise refuse(owner, option, f"a whole number from {low:,} to {high:,}")
    return int(value)


def check_choice(owner: object, option: str, choices: Collection[Any]) -> None:
    value = getattr(owner, option)
    if not isinstance(value, str | bool | np.bool_) or value not in choices:
        raise refuse(owner, option, " or ".join(map(repr, choices)))


def check_text(owner: object, option: str) -> None:
    if not isinstance(value := getattr(owner, option), str) or not value:
        raise refuse(owner, option, "text")


def check_names(owner: object, option: str) -> list[str] | None:
    """A name or several, as a list. An integer is the name of a pandas column labelled so."""
    value = getattr(owner, option)
    if value is None:
        return None
    names = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not all(isinstance(name, str | Integral) and not isinstance(name, bool) for name in names):
        raise refuse(owner, option, "a column's name, a glob, or a list of those")
    return [str(name) for name in names]


def is_finite(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def dtype_name(dtype: Any) -> str | None:
    """NumPy's name for a NumPy, Arrow or Polars type of number; None for anything else."""
    name = dtype.to_pandas_dtype() if isinstance(dtype, pa.DataType) else dtype
    if "polars" in type(name).__module__:
        name = str(name).lower()
    try:
        found = np.dtype(name)
    except TypeError, ValueError:
        return None
    return found.name if found.kind in "iu" or found.name in ("float32", "float64") else None


def as_json(value: Any) -> Any:
    """Options in a form that JSON holds, and that their owner accepts again."""
    if hasattr(value, "describe_options"):
        return value.describe_options()
    if isinstance(value, pa.Scalar):
        return as_json(value.as_py())
    if isinstance(value, pa.ChunkedArray) and is_string(value.type):
        return value.to_pylist()
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, np.datetime64):
        return str(value + np.timedelta64(0, "D"))  # a month or a year as its first day
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return _duration_text(value)
    if isinstance(value, Decimal):
        return int(value) if value.is_finite() and value == int(value) else float(value)
    if value is None or isinstance(value, str | bool | int | float):
        return value
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Mapping):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, type):
        return [as_json(item) for item in value]
    return dtype_name(value) or str(getattr(value, "__name__", value))


def _duration_text(value: Any) -> str:
    """ISO 8601, in seconds. NaT, months and years have no length, and come out as they print."""
    if isinstance(value, datetime.timedelta):
        count = value // datetime.timedelta.resolution * 1000 + getattr(value, "nanoseconds", 0)
    elif np.isnat(value) or not np.can_cast(value.dtype, "m8[ns]"):
        return str(value)
    else:
        seconds, rest = divmod(value, np.timedelta64(1, "s"))  # nanoseconds alone could overflow
        count = int(seconds) * 10**9 + int(rest // np.timedelta64(1, "ns"))
    return f"{'-' * (count < 0)}PT{abs(count) // 10**9}.{abs(count) % 10**9:09}S"


_UNITS = (
    {"ns": 1, "us": 10**3, "ms": 10**6}
    | {
        spelling: seconds * 10**9
        for unit, seconds in dict(second=1, minute=60, hour=3600, day=86_400, week=604_800).items()  # noqa: C408
        for spelling in (unit, f"{unit}s", unit[:3], unit[0])
    }
)


def check_duration(owner: object, option: str) -> tuple[float, bool]:
    """A number from 0, and whether it is the nanoseconds of a duration."""
    value = getattr(owner, option)
    amount, is_duration = value, isinstance(value, np.timedelta64) or not is_finite(value)
    if isinstance(value, datetime.timedelta):
        amount = value // datetime.timedelta.resolution * 1000
    elif isinstance(value, str) and re.fullmatch(r"PT\d+\.\d+S", value):  # as `as_json` writes it
        amount = as_number(value)[1]
    elif isinstance(value, str | np.timedelta64):
        units = {"nanoseconds": 1, "microseconds": 10**3, "milliseconds": 10**6} | _UNITS
        found = re.fullmatch(r"\s*(\d+(?:\.\d+)?) *([a-z]+)\s*", str(value), re.IGNORECASE)
        if found and found[2] != "M" and found[2].lower() in units:  # M might be months
            amount = int(Fraction(found[1]) * units[found[2].lower()])
    if isinstance(amount, np.timedelta64) or not is_finite(amount) or amount < 0:
        raise refuse(
            owner, option, 'a number from 0, a timedelta, or text such as "2 days" or "6h"'
        )
    return int(amount) if isinstance(amount, Integral) else float(amount), is_duration


def as_number(edge: Any) -> tuple[str, float]:
    """The kind and value of an edge as `as_json` left it. Times are in nanoseconds."""
    if is_finite(edge):
        return NUMBERS, edge
    if duration := re.fullmatch(r"(-?)PT(\d+(?:\.\d+)?)S", edge):
        return DURATIONS, math.ceil(Fraction("".join(duration.groups())) * 10**9)
    clock = re.fullmatch(r"\d\d:[\d:.]+", edge)
    moment = datetime.datetime.fromisoformat(f"1970-01-01T{edge}" if clock else edge)
    since = moment.replace(tzinfo=moment.tzinfo or datetime.UTC) - _EPOCH
    finer = re.search(r"\.\d{6}(\d{1,3})", edge)  # digits that `datetime` drops
    return (
        CLOCK_TIMES if clock else ZONED_TIMES if moment.tzinfo else LOCAL_TIMES,
        since // datetime.timedelta.resolution * 1000 + int(finer[1].ljust(3, "0") if finer else 0),
    )
