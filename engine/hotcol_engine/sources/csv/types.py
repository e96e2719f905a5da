"""The type of a column of text cells. Each batch rules out readings; the narrowest left wins.

A reading is a name in READINGS. Fitted files hold these names, so they never change.
"""

import re
from collections.abc import Collection, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hotcol_engine.buffers import byte_strings, bytes_of, for_kernel, texts
from hotcol_engine.columns import LOCAL_TIMES, NUMBERS, TEXT, ZONED_TIMES
from hotcol_engine.errors import HotcolError, nearest, show
from hotcol_engine.sources.csv.dates import ORDERS, as_iso
from hotcol_kernels.csv import DECIMAL, WHOLE, number_form

BOOLEAN, INTEGER, UNSIGNED, POINT, COMMA = "boolean", "integer", "unsigned", "point", "comma"
_TIMES = {
    "date": pa.date32(),
    "us": pa.timestamp("us"),
    "ns": pa.timestamp("ns"),
    "zoned us": pa.timestamp("us", "UTC"),
    "zoned ns": pa.timestamp("ns", "UTC"),
}
_DATES = {f"{order} {unit}": type_ for order in ORDERS for unit, type_ in _TIMES.items()}
READINGS = {
    BOOLEAN: pa.bool_(),
    INTEGER: pa.int64(),
    UNSIGNED: pa.uint64(),
    POINT: pa.float64(),
    COMMA: pa.float64(),
    **_DATES,
    TEXT: pa.string(),
}
_NUMBERS = (INTEGER, UNSIGNED, POINT, COMMA)

# What `types=` may ask for.
ASKED = {
    TEXT: [TEXT],
    BOOLEAN: [BOOLEAN],
    INTEGER: [INTEGER, UNSIGNED],
    "float": [POINT, COMMA],
    "date": [name for name in _DATES if name.endswith("date")],
    "timestamp": [name for name in _DATES if not name.endswith("date")],
    **{order: [name for name in _DATES if name.startswith(order)] for order in ORDERS},
}
_SPELLINGS = {
    TEXT: ("str", "large_string", "utf8", "categor"),
    BOOLEAN: ("bool",),
    INTEGER: ("int", "uint"),
    "float": ("float", "double", "number"),
    "timestamp": ("timestamp", "datetime"),
    "date": ("date",),
}
# What a column may be read as after a fit that saw this kind, or this reading.
_AFTER = {
    TEXT: [TEXT],
    NUMBERS: list(_NUMBERS),
    BOOLEAN: [BOOLEAN, *_NUMBERS],
    LOCAL_TIMES: [name for name in _DATES if "zoned" not in name],
    ZONED_TIMES: [name for name in _DATES if "zoned" in name],
}
# The marks and orders that would read the same cell as another value.
_RIVALS = {POINT: COMMA, COMMA: POINT, "day-first": "month-first", "month-first": "day-first"}
# How far a number may be respelt: not at all, if its value stays, or even if that is rounded.
_STRICT, _EXACT, _ROUNDED = range(3)

# Missing among numbers, booleans and dates, where they cannot be a level.
_NOT_THERE = ["", "-", "NA", "N/A", "#N/A", "<NA>", "NaN", "-NaN", "NaT", "NULL", "None", "\\N"]
_NOT_THERE += ["#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"]
NO_VALUE = {f(w) for w in _NOT_THERE for f in (str, str.lower, str.upper, str.title)}
_NO_VALUE = texts(sorted(NO_VALUE))
MINUS = "\N{MINUS SIGN}"
_AMOUNT = (
    "(?:[\\d.,']+|[\\d \u00a0\u202f]+[.,]\\d+)"  # without decimals, spaces mark a phone number
)
DEBIT = rf"^(?:\({_AMOUNT}\)|{_AMOUNT}-)$"  # an accountant's negative
_IP_ADDRESS = r"[12]?\d?\d(?:\.[012]\d\d){3}"  # those that could be grouped thousands
_EXPONENT = r"(?:[eE][-+]?(?:[0-2]?\d\d?|30[0-7]))?"
_DATE_START = r"(?:\d{4}[-/.]\w+[-/.]\d|\w+\W+\w+\W+\d{4})[ -~]*"
_MAY_BE_VALUE = re.compile(r"(?i)[-+.,\d]|inf|true|false|[a-z]{3,9}\W+\d")
_EMPTY = texts([""])
_HEAD, _AROUND = 32, 500  # cells that are tried first, and those on each side of an odd one


def _integer_pattern(lenient: int) -> str:
    """Leading zeros, or a plus before many digits, mark a code or a phone number."""
    if lenient:  # but 1.000 may be a thousand
        return r"[-+]?(?:\d+(?:\.0{0,2}|\.0{4,})?|(?:0|\d{4,})\.000)"
    return r"-?(?:0|[1-9]\d*)|\+(?:0|[1-9]\d{0,6})"


def _float_pattern(reading: str, lenient: int) -> str:
    """A whole number of more than 15 digits is an id, which float64 would merge with others."""
    mark, group = (r"\.", ",") if reading == POINT else (",", r"\.")
    whole = {_STRICT: r"0|[1-9]\d{0,14}", _EXACT: r"0*\d{1,15}", _ROUNDED: r"\d+"}[lenient]
    grouped = rf"[1-9]\d{{0,2}}(?:(?:{group}|'|\xc2\xa0|\xe2\x80\xaf)\d{{3}}){{1,4}}"
    marked = rf"(?:{whole}){mark}\d*|{grouped}(?:{mark}\d*)?|(?:[1-9]\d{{15}})?{mark}\d+"
    # Phone numbers are grouped by plain spaces too, so those need decimals.
    marked += rf"|[1-9]\d{{0,2}}(?: \d{{3}}){{1,4}}(?:{mark}\d+){'?' if lenient else ''}"
    plain = rf"[-+]?{whole}" if lenient else rf"-?(?:{whole})|\+(?:0|[1-9]\d{{0,6}})"
    return rf"(?:[-+]?(?:{marked})|{plain}){_EXPONENT}|[-+]?(?i:inf|infinity)"


def type_name(asked: Any) -> str:
    """The key of ASKED for a name, or for a Python, NumPy, Arrow or Polars type."""
    name = str(getattr(asked, "__name__", asked)).lower()
    for key, starts in _SPELLINGS.items():
        name = key if name not in ASKED and name.startswith(starts) else name
    if name not in ASKED:
        raise HotcolError(f"There is no column type {show(name)}. {nearest(name, ASKED)}")
    return name


def without(cells: pa.Array, words: pa.Array) -> pa.Array:
    """The cells, null where they are one of these words."""
    if words.equals(_EMPTY):
        kept = pc.binary_length(cells).cast(pa.bool_())
        if kept.false_count and not (cells.offset or cells.null_count):  # no byte need move
            buffers = [kept.buffers()[1], *cells.buffers()[1:]]
            return pa.Array.from_buffers(cells.type, len(cells), buffers)
    else:
        kept = pc.invert(pc.is_in(cells, words))
    return pc.if_else(kept, cells, pa.nulls(1, cells.type)[0]) if kept.false_count else cells


def _form(cells: pa.Array) -> int:
    """See `number_form`. It spares the commonest spellings their patterns."""
    offsets = np.frombuffer(cells.buffers()[1], np.int32, len(cells) + 1, 4 * cells.offset)
    return number_form(for_kernel(offsets), for_kernel(bytes_of(cells)))


def _plainer(cells: pa.Array) -> pa.Array:
    """Null for the words for no value, and "-" for the minus sign that Nordic spreadsheets write.

    Plain numbers are seen to have neither at a glance.
    """
    highest = (data := bytes_of(cells)).max(initial=0)
    if (data.min(initial=255) >= ord(".") and highest <= ord("9")) or _form(cells):
        return without(cells, _EMPTY)
    signed = pc.replace_substring(cells, MINUS, "-") if highest > 127 else cells
    return without(signed, _NO_VALUE)


def _all_match(cells: pa.Array, pattern: str) -> bool:
    """One match over all cells, joined by a byte that UTF-8 lacks, beats a match for each.

    But Arrow compiles the pattern in every call, which takes longer than Python does for a few.
    So a pattern must mean the same to RE2 and to `re`.
    """
    if len(cells) <= _HEAD:
        return all(map(re.compile(pattern.encode()).fullmatch, map(str.encode, cells.to_pylist())))
    ends = pa.Array.from_buffers(pa.int64(), 2, [None, pa.py_buffer(np.array([0, len(cells)]))])
    as_list = pa.LargeListArray.from_arrays(ends, cells.cast(pa.large_binary()))
    joined = pc.binary_join(as_list, byte_strings([b"\xff"])[0])
    return bool(
        pc.match_substring_regex(joined, rf"^(?:{pattern})(?:\xff(?:{pattern}))*$")[0].as_py()
    )


def _cast(cells: pa.Array | None, type_: pa.DataType) -> pa.Array | None:
    try:
        return None if cells is None else cells.cast(type_)
    except pa.ArrowInvalid:
        return None


def _parse(cells: pa.Array, reading: str) -> pa.Array | None:
    """None if a cell does not fit. Numbers must have matched their pattern."""
    type_ = READINGS[reading]
    if reading == COMMA:
        cells = pc.replace_substring(pc.replace_substring(cells, ".", ""), ",", ".")
    if reading in _DATES:
        order = reading.split()[0]
        if order == "year-first" and _cast(cells[:_HEAD], type_) and (iso := _cast(cells, type_)):
            return iso
        return _cast(as_iso(cells, order), type_)
    if _cast(cells[:_HEAD], type_) and (plain := _cast(cells, type_)):
        return plain
    decoration = "[,' \u00a0\u202f]" if reading in (POINT, COMMA) else r"^\+|\.0*$"
    return _cast(pc.replace_substring_regex(cells, decoration, ""), type_)


def parse(cells: pa.Array, reading: str | None) -> pa.Array:
    """The values of cells that all fit this reading. None is for a column with no value at all."""
    if reading == TEXT:
        return cells
    if reading is None or not len(cells):
        return pa.nulls(len(cells), READINGS.get(reading or "", pa.null()))
    return _parse(_plainer(cells), reading)


def _fitting(cells: pa.Array, readings: Collection[str], lenient: int) -> set[str]:
    """Those of the readings that fit every cell. Needs some cells, and none null."""
    found = {TEXT}
    if not _MAY_BE_VALUE.match(cells[0].as_py()):
        return found.intersection(readings)
    form = _form(cells)
    may_be_whole = set(readings) & set(_NUMBERS) and (form != DECIMAL or lenient)
    if may_be_whole and (form == WHOLE or _all_match(cells, _integer_pattern(lenient))):
        digits = pc.max(pc.binary_length(cells)).as_py()
        if digits <= 15 and not lenient:
            found |= {INTEGER, POINT, COMMA}
            found |= set() if pc.starts_with(cells, "-").true_count else {UNSIGNED}
            return found.intersection(readings)
        found |= {name for name in (INTEGER, UNSIGNED) if _parse(cells, name) is not None}
    found |= {POINT} if form else set()
    left = set(readings) - found
    if BOOLEAN in left and _all_match(cells, "(?i:true|false)" + ("|0|1" if lenient else "")):
        found.add(BOOLEAN)
    found |= {n for n in left & {POINT, COMMA} if _all_match(cells, _float_pattern(n, lenient))}
    if (dates := left.intersection(_DATES)) and _all_match(cells, _DATE_START):
        found |= {name for name in dates if _parse(cells, name) is not None}
    return found.intersection(readings)


class Votes:
    """The readings that a column's cells so far allow."""

    def __init__(
        self, asked: str | None, fitted: str | None, decimal: str | None, passed: bool = False
    ) -> None:
        """`asked` is a key of ASKED; `fitted` is the reading, or the kind, that a fit saw.

        A column that is `passed` through, read by no step, may leave its fitted type.
        """
        self._fitted = fitted if fitted in READINGS else None
        if asked:
            allowed = ASKED[asked]
        elif passed and fitted != TEXT:
            allowed = list(READINGS)
        elif fitted in (POINT, COMMA):
            allowed = ASKED["float"]
        else:
            family = (names for kind, names in _AFTER.items() if fitted == kind or fitted in names)
            allowed = next(family, list(READINGS))
        self._lenient = _STRICT if TEXT in allowed else _ROUNDED if asked else _EXACT
        style = (self._fitted or TEXT).split()[0]
        mark = {".": POINT, ",": COMMA}.get(decimal or "")
        settled = (mark, None if asked in ORDERS or (mark and style in _NUMBERS) else style)
        barred = [_RIVALS[name] for name in settled if name in _RIVALS]
        self._allowed = [name for name in allowed if name.split()[0] not in barred]
        self.readings = set(self._allowed)
        self.has_cells = self._has_values = self._has_points = self._has_commas = False
        self._all_addresses = True
        self.obstacle: str | None = None  # the cell that ruled out the last reading but text
        self.surprising = False  # nearly all cells around it were numbers

    def count(self, cells: pa.Array, lock: Any) -> None:
        """Rule readings out. Threads that share `lock` may count batches at once."""
        self.has_cells |= cells.null_count < len(cells)
        if not (before := set(self.readings)) - {TEXT}:
            return
        if before - {TEXT} == {POINT} and self._has_values and _form(cells):
            return
        # If the first values are text, the rest need no look: enough are here to explain it.
        start = _plainer(cells[: 2 * _AROUND]).drop_null()
        fitting = _fitting(start[:_HEAD], before, self._lenient) if len(start) else before
        only_text = not fitting - {TEXT} and len(start) >= _HEAD + _AROUND
        if not len(cells := start if only_text else _plainer(cells).drop_null()):
            return
        if fitting - {TEXT} and (len(cells) > _HEAD or len(cells) > len(start)):
            fitting = _fitting(cells, fitting, self._lenient)
        marked = COMMA in fitting and INTEGER not in fitting
        commas = marked and (self._has_commas or pc.match_substring(cells, ",").true_count > 0)
        points = marked and POINT in fitting and pc.match_substring(cells, ".").true_count > 0
        addresses = marked and self._all_addresses and _all_match(cells, _IP_ADDRESS)
        with lock:
            self._has_values = True
            self._has_commas |= commas
            self._has_points |= points
            self._all_addresses &= addresses
            self.readings &= fitting
            if not self.readings - {TEXT} and self.obstacle is None:
                self._explain(cells, before)

    def _explain(self, cells: pa.Array, before: set[str]) -> None:
        """Find the first cell after which only text was left."""
        low, high = 0, len(cells)
        while high - low > 1:
            middle = min((low + high) // 2, 2 * low + 1)
            if left := _fitting(cells[low:middle], before, self._lenient) - {TEXT}:
                low, before = middle, left
            else:
                high = middle
        self.obstacle = cells[low].as_py()
        around = cells[max(low - _AROUND, 0) : low + _AROUND]

        def n_like(pattern: str) -> int:
            return int(pc.match_substring_regex(around, pattern).true_count)

        numbers = n_like(rf"^[-+]?{_AMOUNT}$")
        if numbers < len(around) and numbers + n_like(DEBIT) >= 0.9 * len(around):
            money = n_like(r"[.,]\d\d[-)]$") == len(around)
            self.surprising = bool(numbers or money) and not n_like(r"^0\d|^\d{16}")

    def mark(self, separator: str) -> str | None:
        """The decimal mark that this column shows its file to have, as POINT or COMMA."""
        left = self.readings - {TEXT}
        if left == {POINT} or (left == {POINT, COMMA} and self._has_points and separator == ","):
            return POINT
        return COMMA if left == {COMMA} and self._has_commas else None

    def choices(self, marks: Collection[str | None], separator: str) -> list[str | None]:
        """The narrowest reading that fits; two if it is ambiguous, none if none fits.

        `marks` has the `mark` of each of the file's columns.
        """
        left: list[str | None] = [name for name in self._allowed if name in self.readings]
        if self._fitted and self._fitted in left:
            return [self._fitted]
        if not self._has_values and self._allowed != [TEXT]:
            return [left[0] if self._lenient else TEXT if self.has_cells else None]
        if left[:2] == [POINT, COMMA] and (self._has_points or self._has_commas):
            return self._mark_choices({POINT, COMMA}.intersection(marks), separator)
        if left == [COMMA, TEXT]:
            foreign = POINT in marks if self._has_commas else COMMA not in marks
            if self._all_addresses or (foreign and POINT in self._allowed and separator != ";"):
                return [TEXT]  # lists such as "1,2", or codes such as 555.123.456
        if left and left[0] in _DATES:
            return self._date_choices([name for name in left if name in _DATES])
        return left[:1]

    def _mark_choices(self, marks: set[str], separator: str) -> list[str | None]:
        """For cells such as 1.125 or 1,125."""
        if self._has_points and separator != ";":  # "1,2" in another column may be a list
            return [POINT] if separator == "," or COMMA not in marks else [POINT, COMMA]
        if len(marks) == 1:
            return [*marks]
        return [COMMA] if self._has_commas and separator == ";" else [POINT, COMMA]

    def _date_choices(self, left: list[Any]) -> list[str | None]:
        narrowest = {name.split()[0]: name for name in reversed(left)}
        order = (self._fitted or TEXT).split()[0]
        return [narrowest[order]] if order in narrowest else sorted(narrowest.values())


def partition_values(values: Sequence[str | None], fitted: str | None) -> pa.Array:
    """The value of a Hive partition key for each file."""
    cells = without(texts(["\0" if value is None else value for value in values]), texts(["\0"]))
    votes = Votes(None, fitted, ".")
    votes.count(cells, nullcontext())
    choices = votes.choices((), ",")
    return parse(cells, choices[0] if len(choices) == 1 else TEXT)
