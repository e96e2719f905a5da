"""Where the table in a CSV file starts, what separates its cells, and how its columns are named."""

import codecs
import csv
import io
import lzma
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import pairwise, takewhile
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from hotcol_engine.errors import HotcolError, reading, show
from hotcol_engine.sources.csv.options import ReadOptions
from hotcol_engine.sources.paths import CODECS, table_suffix

MAX_ROW_BYTES = 1 << 22
_SEPARATORS = ",;\t|"
_HEAD_LINES, _HEAD_CHARACTERS = 500, 1 << 20
_VALUE = re.compile(r"[-+]?[.,]?\d[\d.,:/T -]*([eE][-+]?\d+)?Z?")  # a number or a date


@dataclass
class Layout:
    separator: str
    names: list[str]  # "" where a column has none
    header: list[str]  # the row of names as the file has it, if it has one
    skipped_lines: int  # before the first row of data
    has_rows: bool
    spaced_quotes: bool  # a space comes between a separator and a quote


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """A file's bytes, decompressed as its extension says."""
    codec = CODECS.get(path.suffix.lower())
    try:
        with reading(path), _decompressed(path, codec) as stream:
            yield stream
    except (zipfile.BadZipFile, lzma.LZMAError, zlib.error) as error:
        raise HotcolError(f"Cannot read {path}: {error}") from error
    except UnicodeError as error:
        raise encoding_error(path, error) from None


def _decompressed(path: Path, codec: str | None) -> Any:
    if codec == "xz":
        return lzma.open(path)
    if codec != "zip":
        return pa.input_stream(str(path), compression=codec)
    with zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if not re.search(r"^__MACOSX|/$", name)]
        if len(members) != 1:
            raise HotcolError(f"{path} holds {len(members)} files, not one. Unpack it first.")
        return archive.open(members[0])


@contextmanager
def open_text(path: Path, options: ReadOptions) -> Iterator[IO[str]]:
    encoding = codecs.lookup(options.encoding or "utf-8").name
    with open_bytes(path) as stream:
        yield io.TextIOWrapper(stream, "utf-8-sig" if encoding == "utf-8" else encoding, newline="")


def encoding_error(path: Path, cause: object) -> HotcolError:
    return HotcolError(
        f"{path} is not text in the expected encoding ({cause}). The default is UTF-8: give "
        'encoding="cp1252", "utf-16" or whichever it was saved in (--encoding).'
    )


def _head(path: Path, options: ReadOptions) -> list[str]:
    lines: list[str] = []
    with open_text(path, options) as text:
        for _ in range(options.skip_rows or 0):
            if not text.readline():
                break
        size = 0
        while len(lines) < _HEAD_LINES and (size < _HEAD_CHARACTERS or len(lines) < 20):
            if not (line := text.readline(MAX_ROW_BYTES)):
                break
            lines.append(line)
            size += len(line)
    return lines


def _split(lines: list[str], separator: str, spaces: bool = True) -> list[tuple[int, list[str]]]:
    """Rows of trimmed cells, each with the number of lines up to its end."""
    reader, rows = csv.reader(lines, delimiter=separator, skipinitialspace=spaces), []
    with suppress(csv.Error):  # a cell too long for Python's reader ends the sample
        for cells in reader:
            rows.append((reader.line_num, [cell.strip() for cell in cells]))
    return rows


def _usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """The most common number of cells, and how many rows have it."""
    widths = Counter(len(cells) for cells in rows if any(cells))
    return max(widths.items(), key=lambda item: item[::-1], default=(0, 0))


def _sniff(lines: list[str], default: str) -> str:
    """The sniffer chooses among the separators that give the most rows of one width.

    Left to itself, it takes the decimal commas of a semicolon file for separators.
    """
    scores = {}
    for separator in (s for s in _SEPARATORS if any(s in line for line in lines)):
        rows = [cells for _, cells in _split(lines, separator) if any(cells)]
        width, n_rows = _usual_width(rows)
        table = rows[next((n for n, cells in enumerate(rows) if len(cells) == width), 0) :]
        if width > 1 and (n_rows >= 0.8 * len(table) or len(rows[0]) > 1):
            scores[separator] = n_rows, width
    most = max(scores.values(), default=(0, 0))[0]
    best = sorted((s for s in scores if scores[s][0] == most), key=scores.__getitem__, reverse=True)
    sniffer = csv.Sniffer()
    # Commas are common inside cells, and the others are not.
    sniffer.preferred = sorted(best, key=lambda separator: separator in ",|")
    try:
        sample = "\n".join(line.rstrip("\r\n")[:1000].replace('"', "") for line in lines[:20])
        return sniffer.sniff(sample.replace("'", ""), "".join(best)).delimiter if best else default
    except csv.Error:
        return sniffer.preferred[0]


def _is_title(rows: list[list[str]], at: int, width: int, n_used: int) -> bool:
    """Whether a row above the header is a title or a note, padded with separators or not."""

    def complete(cells: list[str]) -> bool:
        return sum(map(bool, cells[1:])) + 1 >= n_used and any(cells)

    cells = rows[at]
    if complete(cells):
        return False
    above = takewhile(lambda row: not complete(row), rows[at:])
    set_apart = not all(map(any, above)) and any(map(complete, rows[at : at + 50]))
    sparse = 2 * sum(map(bool, cells)) <= n_used or len(cells) < width - 1
    return sparse or set_apart or cells[0].startswith("#") or cells[0].endswith(":")


def _looks_like_data(first: list[str], below: list[list[str]]) -> bool:
    columns = [[cell for cell in cells if cell] for cells in zip(*below, strict=False)]
    pairs = list(zip(first, columns, strict=False))
    numeric = [top for top, cells in pairs if top and cells and all(map(_VALUE.fullmatch, cells))]
    if not numeric:
        return 2 * sum(top in cells for top, cells in pairs) > len(first)
    if not all(map(_VALUE.fullmatch, numeric)):
        return False
    counted = [str(n) for n in range(len(first))]  # pandas' names for unnamed columns
    years = len(numeric) > 1 and all(re.fullmatch(r"(19|20)\d\d", top) for top in numeric)
    years = years and all(a < b for a, b in pairwise(numeric))
    years = years and not all(
        len(cell) == 4 for top, cells in pairs if top in numeric for cell in cells
    )
    return not years and (len(first) < 2 or first not in (counted, ["", *counted[:-1]]))


def find_layout(
    path: Path, options: ReadOptions, known: Collection[str], optional: str | None
) -> Layout | None:
    """None for a file with nothing in it.

    `known` are names that the caller expects, and the file may lack the `optional` one.
    """
    lines = _head(path, options)
    separator = options.separator or _sniff(lines, "\t" if table_suffix(path) == ".tsv" else ",")
    numbered = _split(lines, separator)
    rows = [cells for _, cells in numbered]
    width = _usual_width(rows)[0]
    if not width:
        return None
    n_used = sum(map(any, zip(*(cells for cells in rows if len(cells) == width), strict=True)))
    names = list(options.names or [])
    if len(names) == width + 1 and optional in names:
        names.remove(optional)
    headless = options.header is False or bool(names and not options.header)
    at = 0
    while not any(rows[at]) or (
        options.skip_rows is None
        and any(map(any, rows[at + 1 :]))
        and (len(rows[at]) == 1 < width if headless else _is_title(rows, at, width, n_used))
    ):
        at += 1
    first, below = rows[at], [cells for cells in rows[at + 1 :] if any(cells) and cells != rows[at]]
    if headless and options.header is None:
        headless = (
            2 * sum(a.casefold() == b.casefold() for a, b in zip(first, names, strict=False))
            <= width
        )
    elif options.header is None and not set(known) & set(first) and _looks_like_data(first, below):
        raise HotcolError(
            f"The first row of {path} looks like data, not names: {show(separator.join(first))}. "
            "Give names=[...], or header=False for x0, x1 and so on, or header=True if these are "
            "the names (on the command line: --names, --no-header, --header)."
        )
    if names and not n_used <= len(names) <= width:
        raise HotcolError(
            f"names has {len(names)} entries, but the rows of {path} have {width} cells."
        )
    names = names or ([f"x{n}" for n in range(width)] if headless else list(first))
    # A separator may end the rows of data and not the header, or the other way round.
    while len(names) > width and not names[-1]:
        names.pop()
    if not any(any(cells[len(names) :]) for cells in below):
        names += [""] * (width - len(names))
    if not headless and width > 1 and at + 1 < len(rows) and not "".join(rows[at + 1]).strip("-"):
        at += 1  # a rule under the header, or a row of units that has none
    start = (numbered[at - 1][0] if at else 0) if headless else numbered[at][0]
    spaced = separator != " " and numbered != _split(lines, separator, spaces=False)
    has_rows = len(lines) > start
    start += options.skip_rows or 0
    return Layout(separator, names, [] if headless else first, start, has_rows, spaced)
