"""Times as the seconds that a clock in some zone shows."""

from collections.abc import Callable
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hotcol_engine.bins import Bins
from hotcol_engine.buffers import for_kernel, to_arrow, values_of
from hotcol_engine.columns import Column, alongside, cut
from hotcol_engine.numbers import numbers_of
from hotcol_engine.states.extremes import Extremes
from hotcol_engine.team import Team
from hotcol_kernels.jit import Array
from hotcol_kernels.numeric import read_floats

_DAY, _FEW_ROWS, _MOST_DAYS = 86_400, 1 << 14, 1 << 18
# Arrow knows the changes of clocks until 2037, and Python the rule for the years to 9999.
_LAST_LISTED, _LAST_KNOWN = 67 * 365 * _DAY, 8000 * 365 * _DAY


def _offsets(seconds: Array, zone: str) -> Array:
    """A zone's lead over UTC at some instants."""
    local = pc.local_timestamp(to_arrow(seconds).view(pa.timestamp("s", zone)))
    offsets = values_of(local, np.int64) - seconds
    late = np.flatnonzero(
        (seconds > _LAST_LISTED) & (seconds < _LAST_KNOWN) & (zone[:1] not in "+-")
    )
    for at in late:
        offset = datetime.fromtimestamp(int(seconds[at]), ZoneInfo(zone)).utcoffset()
        offsets[at] = offset.total_seconds() if offset else 0
    return offsets


def check_zone(zone: str) -> bool:
    try:
        _offsets(np.zeros(1, np.int64), zone)
    except pa.ArrowException:
        return False
    return bool(zone)


def zone_offsets(column: Column, zone: str, team: Team) -> Callable[[Array], Array]:
    """A function from the column's seconds to the zone's lead. Arrow takes long for each row, so
    for many it is asked once a day, and then for the second of each change.
    """

    def directly(seconds: Array) -> Array:
        return _offsets(np.nan_to_num(seconds).astype(np.int64), zone)

    if sum(map(len, column)) < _FEW_ROWS:
        return directly
    (span := Extremes(None)).add(column, team)  # type: ignore[arg-type]
    first, last = (int(end or 0) // 10**9 for end in (span.low, span.high))
    if last - first > _MOST_DAYS * _DAY:
        return directly
    days = np.arange(first, last + _DAY + 1, _DAY)
    offsets = _offsets(days, zone)
    changes = np.flatnonzero(np.diff(offsets))
    before, after = days[changes], days[changes + 1]
    while (after - before > 1).any():
        middle = (before + after) // 2
        early = _offsets(middle, zone) == offsets[changes]
        before, after = np.where(early, middle, before), np.where(early, after, middle)
    bins, table = Bins(after.tolist(), "uint16"), offsets[np.append(0, changes + 1)].astype(float)
    return lambda seconds: table.take(bins.of_floats(for_kernel(seconds)))


def whole_seconds(column: Column, rows: slice) -> Array:
    """Some rows' seconds since 1970 or midnight, rounded down, as float64. NaN where missing."""
    out = np.empty(rows.stop - rows.start)
    for chunk, own in alongside(cut(column, rows.start, rows.stop), out):
        array, values, validity, nanoseconds = numbers_of(chunk)
        values = values.astype(np.int64, copy=False) if values.dtype.kind != "f" else values
        seconds = (
            values * (nanoseconds // 10**9)
            if nanoseconds > 10**9
            else values // (10**9 // nanoseconds)
        )
        read_floats(for_kernel(seconds), validity, array.offset, own)
    return out
