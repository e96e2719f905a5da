"""Dates and times as people spell them, respelt for Arrow's strict ISO 8601 parser."""

import pyarrow as pa
import pyarrow.compute as pc

from hotcol_engine.buffers import texts

_YEAR, _DAY = r"(?P<year>\d{4})", r"(?P<day>\d\d?)"
_MONTH = r"(?P<month>\d\d?|[A-Za-z]{3,9})\.?"
_TIME = (
    r"(?:(?:T|,? +)(?P<hour>\d\d?):(?P<rest>\d\d(?::\d\d(?:\.\d+)?)?) ?(?P<half>[AaPp][Mm])?"
    r" ?(?P<zone>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?"
)
ORDERS = {
    "year-first": rf"^{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}{_TIME}$",
    "day-first": rf"^{_DAY}\.?[-/. ]{_MONTH},?[-/. ]{_YEAR}{_TIME}$",
    "month-first": rf"^{_MONTH}[-/. ]{_DAY},?[-/. ]{_YEAR}{_TIME}$",
}
_NAMES = "january february march april may june july august september october november december"
_MONTHS = {"sept": "09"} | {
    spelling: f"{number:02}"
    for number, name in enumerate(_NAMES.split(), 1)
    for spelling in (name, name[:3], str(number), f"{number:02}")
}
_HOURS = (
    {"": ""}
    | {spelling: f" {hour:02}:" for hour in range(24) for spelling in (str(hour), f"{hour:02}")}
    | {
        f"{spelling}{half}": f" {hour % 12 + shift:02}:"
        for hour in range(1, 13)
        for spelling in (str(hour), f"{hour:02}")
        for half, shift in (("am", 0), ("pm", 12))
    }
)


def _mapped(cells: pa.Array, spellings: dict[str, str]) -> pa.Array:
    return texts(list(spellings.values())).take(pc.index_in(cells, texts(list(spellings))))


def as_iso(cells: pa.Array, order: str) -> pa.Array | None:
    """The cells respelt, or None if any is not a date in this order."""
    found = pc.extract_regex(cells, ORDERS[order])
    if found.null_count > cells.null_count:
        return None
    part = dict(zip(found.type.names, found.flatten(), strict=True))
    nothing, dash = texts(["", "-"])
    hour = pc.binary_join_element_wise(part["hour"], pc.ascii_lower(part["half"]), nothing)
    iso = pc.binary_join_element_wise(
        part["year"],
        dash,
        _mapped(pc.ascii_lower(part["month"]), _MONTHS),
        dash,
        pc.ascii_lpad(part["day"], 2, "0"),
        _mapped(hour, _HOURS),
        part["rest"],
        pc.replace_substring_regex(part["zone"], "UTC|GMT", "Z"),
        nothing,
    )
    return None if iso.null_count > cells.null_count else iso
