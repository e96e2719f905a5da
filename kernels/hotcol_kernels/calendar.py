"""How far round its cycle a part of a time is."""

import numpy as np

from hotcol_kernels.jit import Array, i64, inline, kernel
from hotcol_kernels.machine import choose

PARTS = ("second", "minute", "hour", "weekday", "day", "dayofyear", "month", "quarter")
_MONTH_DAYS = np.array([31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
_DAYS_BEFORE = np.cumsum(_MONTH_DAYS) - _MONTH_DAYS


@inline
def _date(days: int) -> tuple[int, int, int]:
    """The month and the day from 0, and 1 in a leap year. Counted from March, that day is last."""
    in_era = (days + 719_468) % 146_097
    year = (in_era - in_era // 1460 + in_era // 36_524 - in_era // 146_096) // 365
    in_year = in_era - (365 * year + year // 4 - year // 100)
    month = (5 * in_year + 2) // 153
    year += month >= 10
    leap = (year % 4 == 0) & ((year % 100 != 0) | (year % 400 == 0))
    return (month + 2) % 12, in_year - (153 * month + 2) // 5, i64(leap)


@kernel
def calendar_turns(seconds: Array, part: int, out: Array) -> None:
    """From whole local seconds since 1970, as float64. `part` is a place in PARTS."""
    if part < 4:
        unit, count = (1.0, 60.0, 3600.0, 86_400.0)[part], (60.0, 60.0, 24.0, 7.0)[part]
        for row in range(len(seconds)):
            units = np.floor(seconds[row] / unit) + (3 if part == 3 else 0)  # from a Thursday
            out[row] = (units - count * np.floor(units / count)) / count
        return
    for row in range(len(seconds)):
        present = seconds[row] == seconds[row]
        month, day, leap = _date(i64(np.floor(choose(present, seconds[row], 0.0) / 86_400)))
        if part == 4:
            turns = day / (_MONTH_DAYS[month] + leap * (month == 1))
        elif part == 5:
            turns = (_DAYS_BEFORE[month] + leap * (month > 1) + day) / (365 + leap)
        else:
            turns = month / 12 if part == 6 else month // 3 / 4
        out[row] = choose(present, turns, np.nan)
