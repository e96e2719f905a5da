"""Where the table in a CSV file starts, what separates its cells, and how its columns are named."""

import codecs
import csv
import io
import lzma
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile
from typing import IO, Any

import pyarrow as pa

from hotcol_engine.errors import HotcolError, reading, show
from hotcol_engine.sources.csv.options import ReadOptions
from hotcol_engine.sources.csv.types import MINUS, NO_VALUE
from hotcol_engine.sources.paths import CODECS, SEPARATORS, table_suffix
from hotcol_engine.storage import Place, open_file

MAX_ROW_BYTES = 1 << 22
_SEPARATORS = ",;\t|"
_HEAD_LINES, _HEAD_CHARACTERS = 500, 1 << 20
_MOST_TITLES = 20  # not counting comments, which start with #
_VALUE = re.compile(rf"[-+{MINUS}]?[.,]?\d[\d.,:/T -]*([eE][-+{MINUS}]?\d+)?Z?")  # number or date
_WORD = re.compile(r"(?i)(?!inf(inity)?$)[^\W\d]")


@dataclass
class Layout:
    separator: str
    names: list[str]  # "" where a column has none
    header: list[str]  # the row of names as the file has it, if it has one
    skipped_lines: int  # before the first row of data
    has_rows: bool
    spaced_quotes: bool  # a space comes between a separator and a quote
    blank_rows: bool  # an empty line is a row, as in a table of one column


@contextmanager
def open_bytes(path: Place) -> Iterator[IO[bytes]]:
    """A file's bytes, decompressed as its extension says."""
    codec = CODECS.get(path.suffix.lower())
    try:
        with reading(path), _decompressed(path, codec) as stream:
            yield stream
    except (zipfile.BadZipFile, lzma.LZMAError, zlib.error) as error:
        raise HotcolError(f"Cannot read {path}: {error}") from error
    except UnicodeError as error:
        raise encoding_error(path, error) from None


def _decompressed(path: Place, codec: str | None) -> Any:
    if codec == "xz":
        return lzma.open(open_file(path))
    if codec != "zip":
        return pa.input_stream(open_file(path), compression=codec)
    with zipfile.ZipFile(open_file(path)) as archive:
        members = [name for name in archive.namelist() if not re.search(r"^__MACOSX|/$", name)]
        if len(members) != 1:
            raise HotcolError(f"{path} holds {len(members)} files, not one. Unpack it first.")
        return archive.open(members[0])


@contextmanager
def open_text(path: Place, options: ReadOptions) -> Iterator[IO[str]]:
    encoding = codecs.lookup(options.encoding or "utf-8").name
    with open_bytes(path) as stream:
        yield io.TextIOWrapper(stream, "utf-8-sig" if encoding == "utf-8" else encoding, newline="")


def encoding_error(path: Place, cause: object) -> HotcolError:
    return HotcolError(
        f"{path} is not text in the expected encoding ({cause}). The default is UTF-8: give "
        'encoding="cp1252", "utf-16" or whichever it was saved in (--encoding).'
    )


def _head(path: Place, options: ReadOptions) -> list[str]:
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


def row_reader(lines: Iterable[str], separator: str, **dialect: Any) -> Any:
    """Python's reader. Its limit on a cell is the process's, so it is raised and never lowered."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))
    return csv.reader(lines, delimiter=separator, **dialect)


def _split(
    lines: list[str], separator: str, options: ReadOptions, spaces: bool = True
) -> list[tuple[int, list[str]]]:
    """Rows of trimmed cells, each with the number of lines up to its end."""
    quoting = csv.QUOTE_NONE if options.quotes is False else csv.QUOTE_MINIMAL
    reader, rows = row_reader(lines, separator, skipinitialspace=spaces, quoting=quoting), []
    with suppress(csv.Error):  # a cell too long for Python's reader ends the sample
        for cells in reader:
            rows.append((reader.line_num, list(map(str.strip, cells))))
    return rows


def _usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """The most common number of cells, and how many rows have it."""
    widths = Counter(len(cells) for cells in rows if any(cells))
    return max(widths.items(), key=lambda item: item[::-1], default=(0, 0))


def _default_separator(path: Place) -> str:
    return SEPARATORS.get(table_suffix(path), ",")


def _sniff(lines: list[str], default: str, options: ReadOptions) -> str:
    """The sniffer chooses among the separators that give the most rows of one width.

    Left to itself, it takes the decimal commas of a semicolon file for separators.
    """
    scores = {}
    for separator in (s for s in _SEPARATORS if any(s in line for line in lines)):
        rows = [cells for _, cells in _split(lines, separator, options) if any(cells)]
        width, n_rows = _usual_width(rows)
        table = rows[next((n for n, cells in enumerate(rows) if len(cells) == width), 0) :]
        if width > 1 and (n_rows >= 0.8 * len(table) or len(rows[0]) > 1):
            scores[separator] = n_rows, width
    most = max(scores.values(), default=(0, 0))[0]
    best = sorted((s for s in scores if scores[s][0] == most), key=scores.__getitem__, reverse=True)
    if len(best) < 2:
        return best[0] if best else default
    sniffer = csv.Sniffer()
    # Commas are common inside cells, and the others are not.
    sniffer.preferred = sorted(best, key=lambda separator: separator in ",|")
    try:
        sample = "\n".join(line.rstrip("\r\n")[:1000].replace('"', "") for line in lines[:20])
        return sniffer.sniff(sample.replace("'", ""), "".join(best)).delimiter
    except csv.Error:
        return sniffer.preferred[0]


def _is_title(rows: list[list[str]], at: int, width: int, n_used: int) -> bool:
    """Whether a row above the header is a title or a note, padded with separators or not."""

    def complete(cells: list[str]) -> bool:
        return sum(map(bool, cells[1:])) + 1 >= n_used and any(cells)

    cells = rows[at]
    filled = list(map(bool, cells))
    if complete(cells) or (len(cells) == width and filled == sorted(filled)):
        return False  # pandas leaves the names of an index empty
    above = takewhile(lambda row: not complete(row), rows[at:])
    set_apart = not all(map(any, above)) and any(map(complete, rows[at : at + 50]))
    sparse = 2 * sum(map(bool, cells)) <= n_used or len(cells) < width - 1
    return sparse or set_apart or cells[0].startswith("#") or cells[0].endswith(":")


def _n_known(cells: list[str], known: Collection[str]) -> int:
    """`known` is in folded case."""
    return sum(name in known for name in {cell.casefold() for cell in cells})


def _first_row(rows: list[list[str]], width: int, n_used: int, known: Collection[str]) -> int:
    """The header's place, below any titles. In doubt a row is kept."""
    filled = [n for n, cells in enumerate(rows) if any(cells)]
    top = filled[: _MOST_TITLES + 1 + sum(rows[n][0].startswith("#") for n in filled)]
    at = max(top, key=lambda n: (_n_known(rows[n], known), len(rows[n]) > 1))
    if (
        _n_known(rows[at], known)
        and (  # as a name, and not as a value in a row of data
            all(sum(map(bool, cells)) < sum(map(bool, rows[at])) for cells in rows[:at])
            or not any(rows[at - 1])
            or _heads_numbers(rows[at], [cells for cells in rows[at + 1 :] if any(cells)])
        )
    ):
        return at
    tables = (n for n in top if _n_known(rows[n], known) or not _is_title(rows, n, width, n_used))
    at = next(tables, top[0])
    shapes = [tuple(map(bool, cells)) for cells in rows]
    # Notes that an empty row sets apart may be shaped like each other, but not like the data.
    start = 0 if any(rows[at - 1]) else at
    for n in (n for n in top if n < at and len(rows[n]) == width and sum(shapes[n]) > 1):
        if shapes[n] in shapes[max(start, n + 1) :]:
            return n
    return at


def _columns(first: list[str], below: list[list[str]]) -> list[tuple[str, list[str]]]:
    """Each cell of a row, with the values under it."""
    columns = ([c for c in cells if c not in NO_VALUE] for cells in zip(*below, strict=False))
    return list(zip(first, columns, strict=False))


def _above_numbers(columns: list[tuple[str, list[str]]]) -> list[str]:
    return [top for top, cells in columns if top and cells and all(map(_VALUE.fullmatch, cells))]


def _heads_numbers(first: list[str], below: list[list[str]], missing: Collection[str] = ()) -> bool:
    """Whether a row has words above the columns of numbers, as a header does."""
    tops = set(_above_numbers(_columns(first, below))).difference(NO_VALUE, missing)
    return bool(tops) and all(_WORD.match(top) for top in tops)


def _looks_like_data(first: list[str], below: list[list[str]]) -> bool:
    pairs = _columns(first, below)
    numeric = _above_numbers(pairs)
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


def fitted_skip(path: Place, options: ReadOptions, known: Collection[str], skip: int) -> int | None:
    """The lines that a fit skipped, or None if this file has no such lines above its table."""
    lines, known = _head(path, options), {name.casefold() for name in known}
    rest = _head(path, replace(options, skip_rows=skip))
    separator = options.separator or _sniff(rest, _default_separator(path), options)
    above, table = (
        [cells for _, cells in _split(part, separator, options) if any(cells)]
        for part in (lines[:skip], rest)
    )
    if not table or not above:
        return None
    if not options.names:
        return skip if _n_known(table[0], known) > _n_known(above[-1], known) else None
    if len(above[-1]) < _usual_width(table)[0] or (len(table[0]) > 1 and not any(above[-1][1:])):
        return skip
    first, *below = table if options.header else [above[-1], *table]
    if _n_known(first, known) or _heads_numbers(first, below, options.missing or ()):
        return skip
    if _looks_like_data(first, below):
        return None
    raise HotcolError(
        f"The fit had skip_rows={skip}, but in {path} that would drop what may be a row: "
        f"{show(separator.join(above[-1]))}. Give this file's skip_rows (--skip-rows), or 0."
    )


def find_layout(
    path: Place, options: ReadOptions, known: Collection[str], optional: str | None
) -> Layout | None:
    """None for a file with nothing in it.

    `known` are names that the caller expects, and the file may lack the `optional` one.
    """
    lines, default = _head(path, options), _default_separator(path)
    separator = options.separator or _sniff(lines, default, options)
    numbered = _split(lines, separator, options)
    rows, known = [cells for _, cells in numbered], {name.casefold() for name in known}
    width = _usual_width(rows)[0]
    if not width:
        return None
    n_used = sum(map(any, zip(*(cells for cells in rows if len(cells) == width), strict=True)))
    names = list(options.names or [])
    least = width if names == [f"x{n}" for n in range(len(names))] else n_used
    if len(names) == width + 1 and optional in names:
        names.remove(optional)
    if names and not least <= len(names) <= width:
        raise HotcolError(
            f"The rows of {path} have {width} cells, but names has, or the fit had, {len(names)} "
            "columns. They are matched by position: give this file's in names= (--names)."
        )
    headless = options.header is False or bool(names and not options.header)
    at = top = next(n for n, cells in enumerate(rows) if any(cells))
    if options.skip_rows is None and headless:
        at = next(n for n, cells in enumerate(rows) if any(cells) and not len(cells) == 1 < width)
    elif options.skip_rows is None:
        at = _first_row(rows, width, n_used, known)
    first, below = rows[at], [cells for cells in rows[at + 1 :] if any(cells) and cells != rows[at]]
    if not headless and n_used > 1 and separator not in (options.separator, default, "\t"):
        # One column of lists, such as a|b, if a name stands above them and nothing else is one.
        word = at == top + 1 and len(rows[top]) == 1 and rows[top][0].isidentifier()
        if len(first) == 1 or (
            word and not (_n_known(first, known) or _heads_numbers(first, below))
        ):
            return find_layout(path, replace(options, separator=default), known, optional)
    if headless and options.header is None:
        headless = (
            2 * sum(a.casefold() == b.casefold() for a, b in zip(first, names, strict=False))
            <= width
        )
        if headless and _heads_numbers(first, below, options.missing or ()):
            raise HotcolError(
                f"The first row of {path} looks like a header: {show(separator.join(first))}. Give "
                "header=True (--header) to replace its names, or header=False (--no-header) if "
                "it is data."
            )
    elif options.header is None and not _n_known(first, known) and _looks_like_data(first, below):
        raise HotcolError(
            f"The first row of {path} looks like data, not names: {show(separator.join(first))}. "
            "Give names=[...], or header=False for x0, x1 and so on, or header=True if these are "
            "the names (on the command line: --names, --no-header, --header)."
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
    spaced = separator != " " and any(' "' in line for line in lines)
    spaced = spaced and numbered != _split(lines, separator, options, spaces=False)
    has_rows = len(lines) > start
    start += options.skip_rows or 0
    # Python's writer can end each line so on Windows, which is no sign of a missing value.
    blank_rows = len(names) == 1 and "\r\r\n" not in "".join(lines[:3])
    return Layout(separator, names, [] if headless else first, start, has_rows, spaced, blank_rows)
