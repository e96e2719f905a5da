"""What a CSV file cannot say about itself."""

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from hotcol_engine.errors import HotcolError, nearest, show
from hotcol_engine.sources.csv.types import type_name


@dataclass
class ReadOptions:
    """None leaves a matter to the file."""

    separator: str | None = None
    names: Sequence[str] | None = None
    header: bool | None = None
    skip_rows: int | None = None
    types: Mapping[str, Any] | None = None
    missing: Sequence[str] | None = None
    decimal: str | None = None
    encoding: str | None = None
    quotes: bool | None = None

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> ReadOptions:
        known = [field.name for field in fields(cls)]
        for key in given:
            _require(key in known, f"There is no read option {show(key)}. {nearest(key, known)}")
        return cls(**given)

    def __post_init__(self) -> None:
        if self.separator in ("\\t", "tab"):
            self.separator = "\t"
        separator = "," if self.separator is None else self.separator
        usable = isinstance(separator, str) and len(separator.encode()) == 1
        _require(
            usable and separator not in '"\r\n\0',
            f"separator must be one ASCII character, not {show(separator)}.",
        )
        _require(self.decimal in (None, ".", ","), 'decimal must be "." or ",".')
        _require(self.header in (None, True, False), "header must be true or false.")
        _require(self.quotes in (None, True, False), "quotes must be true or false.")
        rows = self.skip_rows or 0
        _require(isinstance(rows, int) and rows >= 0, "skip_rows must be a number of lines.")
        self.names, self.missing = _texts("names", self.names), _texts("missing", self.missing)
        if self.types is not None:
            _require(isinstance(self.types, Mapping), "types must map column names to types.")
            self.types = {name: type_name(type_) for name, type_ in self.types.items()}
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError, TypeError:
            raise HotcolError(f"There is no text encoding {show(self.encoding)}.") from None

    def given(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if value is not None}


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise HotcolError(message)


def _texts(option: str, given: Any) -> list[str] | None:
    if given is None:
        return None
    items = list(given) if isinstance(given, Sequence) and not isinstance(given, str) else [given]
    _require(all(isinstance(item, str) for item in items), f"{option} must be a list of texts.")
    return items
