"""ISO 8601 text as a time of the kind that a fit saw."""

from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from hotcol_engine.buffers import texts
from hotcol_engine.errors import HotcolError, show


def from_iso(text: str, type_: pa.DataType, name: str) -> pa.Array:
    """An array of one. Text that is finer than the type keeps its digits, and text without an
    offset is in the type's zone.
    """
    zone, clock = getattr(type_, "tz", None), pa.types.is_time(type_)
    with suppress(UnicodeError):
        cell = texts([f"1970-01-01T{text}" if clock else text.strip()])
        finer = [pa.timestamp(unit, own) for own in {zone: 0, None: 0} for unit in ("us", "ns")]
        for own in finer if clock or not pa.types.is_temporal(type_) else [type_, *finer]:
            with suppress(pa.ArrowInvalid):
                found = cell.cast(own)
                if clock:
                    return found.cast(pa.time64(own.unit))
                return pc.assume_timezone(found, zone) if zone and not own.tz else found
    example = "06:30:00" if clock else f"2024-04-01T06:30:00{'+02:00' if zone else ''}"
    example = example[:10] if pa.types.is_date(type_) else example
    raise HotcolError(
        f"Column {show(name)} held {type_} when fitted, and {show(text)} is no such time. Give "
        f"ISO 8601 text such as {example}{', with its offset' if zone else ', with no offset'}."
    )
