"""The rows of a CSV file, as tables of text."""

import codecs
import csv
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from hotcol_engine.buffers import bytes_of, texts, values_of
from hotcol_engine.errors import HotcolError, reading, show
from hotcol_engine.sources.csv.layout import (
    MAX_ROW_BYTES,
    Layout,
    encoding_error,
    open_bytes,
    open_text,
    row_reader,
)
from hotcol_engine.sources.csv.options import ReadOptions
from hotcol_engine.sources.csv.types import MINUS, without
from hotcol_engine.storage import Place
from hotcol_engine.team import Team
from hotcol_kernels.csv import last_row_end

_TABLE_ROWS, _TABLE_BYTES = 1 << 16, 1 << 26
BLOCK_BYTES = MAX_ROW_BYTES * 15 // 16  # with the start of a row before it, one block to Arrow too
_COLUMN_BYTES = 1 << 18  # of each column in a table, so a wide one is made of several blocks
_LINE_END = re.compile(b"[\r\n]")
_NO_QUOTES = "If quotes are plain characters in this file, give quotes=False (--no-quotes)."

_Block = tuple[memoryview, bool]


def _ragged(path: Place, layout: Layout, n_cells: int, text: str) -> HotcolError:
    return HotcolError(
        f"A row of {path} has {n_cells} cells where the table has {len(layout.names)}: "
        f"{show(text)}. Check its quotes, or whether the file was cut short. If "
        f"{show(layout.separator)} is not the separator, or the table starts further down, give "
        "separator= or skip_rows=." + (f" {_NO_QUOTES}" if '"' in text else "")
    )


@contextmanager
def _arrow_options(
    path: Place, layout: Layout, options: ReadOptions, ascii_: bool
) -> Iterator[tuple[Any, ...]]:
    """For Arrow's parser, on UTF-8 from the first row. What that raises within is explained."""
    ragged = []

    def judge(row: arrow_csv.InvalidRow) -> str:
        if not row.text.replace(layout.separator, "").strip():
            return "skip"
        ragged.append(_ragged(path, layout, row.actual_columns, row.text))
        return "error"

    read = arrow_csv.ReadOptions(
        use_threads=False,
        block_size=MAX_ROW_BYTES,
        column_names=[str(n) for n in range(len(layout.names))],
    )
    parse = arrow_csv.ParseOptions(
        delimiter=layout.separator,
        quote_char=options.quotes is not False and '"',
        newlines_in_values=True,
        ignore_empty_lines=not layout.blank_rows,
        invalid_row_handler=judge,
    )
    convert = arrow_csv.ConvertOptions(
        check_utf8=not ascii_,
        default_column_type=pa.string(),
        null_values=[""],
        strings_can_be_null=layout.blank_rows,
        quoted_strings_can_be_null=False,
    )
    with reading(path):
        try:
            yield read, parse, convert
        except pa.ArrowInvalid as error:
            if ragged:
                raise ragged[0] from None
            if "UTF8" in str(error):
                raise encoding_error(path, error) from None
            if "straddl" in str(error):
                raise _too_long(path) from None
            raise


def _too_long(path: Place) -> HotcolError:
    return HotcolError(
        f"A row of {path} is longer than {MAX_ROW_BYTES >> 20} MiB. Look for a quote that is "
        "never closed, or save the table as Parquet."
    )


def _blocks(path: Place, layout: Layout, options: ReadOptions, size: int) -> Iterator[_Block]:
    """Whole rows in UTF-8, which any thread can parse, and whether they are the last."""
    with open_bytes(path) as raw:
        stream = pa.transcoding_input_stream(
            pa.input_stream(raw), options.encoding or "utf8", "utf8"
        )
        text, n_skipped, first = stream.read(size), layout.skipped_lines, True
        while text:
            ahead, start = stream.read(size), 0
            if 0 < len(ahead) < size:
                text, ahead = text + ahead, stream.read(size)
            while n_skipped and (line := _LINE_END.search(text, start, len(text) - bool(ahead))):
                start, n_skipped = (
                    line.end() + text.startswith(b"\r\n", line.start()),
                    n_skipped - 1,
                )
            stop = len(text)
            if ahead:
                stop = start if n_skipped else _last_row_end(text, start, layout, options)
                if len(text) - stop > MAX_ROW_BYTES:
                    raise _too_long(path)
            if stop > start:
                block = memoryview(text)[start:stop]
                marked = not first and text.startswith(codecs.BOM_UTF8, start)  # Arrow drops one
                yield memoryview(codecs.BOM_UTF8 + block) if marked else block, not ahead
                first = False
            text = text[stop:] + ahead


def _last_row_end(text: bytes, start: int, layout: Layout, options: ReadOptions) -> int:
    """A last carriage return may yet be followed by its line feed."""
    if options.quotes is not False and text.find(b'"', start) >= 0:
        start += 3 * text.startswith(codecs.BOM_UTF8, start)
        return start + last_row_end(
            np.frombuffer(text, np.uint8)[start:], ord(layout.separator), 1 << 16
        )
    return max(text.rfind(b"\n", start) + 1 or text.rfind(b"\r", start, -1) + 1, start)


def _parse(
    path: Place, layout: Layout, options: ReadOptions, team: Team, blocks: list[_Block]
) -> pa.Table:
    def parse(block: memoryview) -> pa.Table:
        ascii_ = bool(np.frombuffer(block, np.uint8).max(initial=0) < 128)
        with _arrow_options(path, layout, options, ascii_) as arrow_options:
            return arrow_csv.read_csv(pa.BufferReader(pa.py_buffer(block)), *arrow_options)

    table = pa.concat_tables(team.map(parse, [block for block, _ in blocks]))
    if layout.blank_rows and table[0].null_count:  # from empty lines
        table = pa.Table.from_arrays([table[0].fill_null(texts([""])[0])], ["0"])
    if blocks[-1][1] and len(table):
        _check_end(path, table.slice(max(len(table) - _TABLE_ROWS, 0)), options)
    return table


def _without_blank_end(blocks: Iterable[_Block]) -> Iterator[memoryview]:
    """Blank lines are held back until a value follows them."""
    held = bytearray()
    for block, _ in blocks:
        end = len(block)
        while end and not (tail := bytes(block[max(end - 4096, 0) : end])).strip():
            end -= len(tail)
        if end:
            line = _LINE_END.search(block, end - len(tail) + len(tail.rstrip()))
            end = line.end() + (block[line.start() :][:2] == b"\r\n") if line else len(block)
            yield memoryview(held + block[:end]) if held else block[:end]
            held.clear()
        held += block[end:]


def _parse_spaced(path: Place, layout: Layout, options: ReadOptions) -> Iterator[pa.RecordBatch]:
    """For `a, "b, c"`: Arrow's parser sees a quote only straight after a separator."""
    names = [str(n) for n in range(len(layout.names))]
    with open_text(path, options) as text:
        lines = islice(text, layout.skipped_lines, None)
        reader = row_reader(lines, layout.separator, skipinitialspace=True)
        try:
            while rows := list(islice(reader, 4096)):
                rows = [cells for cells in rows if any(map(str.strip, cells))]
                if odd := next((cells for cells in rows if len(cells) != len(names)), None):
                    raise _ragged(path, layout, len(odd), layout.separator.join(odd))
                if rows:
                    yield pa.RecordBatch.from_arrays(
                        list(map(texts, zip(*rows, strict=True))), names
                    )
        except csv.Error as error:
            raise HotcolError(f"Cannot read {path}: {error}. Look for an unclosed quote.") from None


def raw_tables(
    path: Place, layout: Layout, options: ReadOptions, team: Team
) -> Iterator[Callable[[], pa.Table]]:
    """What gives the cells as they stand, a column of text for each of the layout's names."""
    if not layout.has_rows:
        return
    most_bytes = max(team.memory.batch_bytes // 16, 1 << 20)
    size = min(BLOCK_BYTES, most_bytes)
    n_together = max(min(_COLUMN_BYTES * len(layout.names), most_bytes) // size, 1)
    if layout.spaced_quotes:
        for own in _gathered(path, _parse_spaced(path, layout, options), options):
            yield partial(pa.Table.from_batches, own)
        return
    blocks = _blocks(path, layout, options, size)
    if layout.blank_rows:
        pairs = pairwise(chain(_without_blank_end(blocks), [None]))
        blocks = ((block, after is None) for block, after in pairs if block)
    while together := list(islice(blocks, n_together)):
        yield partial(_parse, path, layout, options, team, together)


def _gathered(
    path: Place, batches: Iterable[pa.RecordBatch], options: ReadOptions
) -> Iterator[list[pa.RecordBatch]]:
    held: list[pa.RecordBatch] = []
    n_rows = n_bytes = 0
    for batch in batches:
        if not batch.num_rows:
            continue
        if n_rows >= _TABLE_ROWS or n_bytes >= _TABLE_BYTES:
            yield held
            held, n_rows, n_bytes = [], 0, 0
        held.append(batch)
        n_rows, n_bytes = n_rows + batch.num_rows, n_bytes + batch.get_total_buffer_size()
    if held:
        _check_end(path, held[-1], options)
        yield held


def _check_end(path: Place, batch: pa.RecordBatch | pa.Table, options: ReadOptions) -> None:
    """A quote left open in the last column takes in the rest of the file, with no other sign."""
    last = batch.columns[-1][-1].as_py()
    if "\n" in last or "\r" in last:
        tail = ""
        with open_text(path, options) as text:
            while chunk := text.read(1 << 20):
                tail = (tail + chunk)[-len(last) :]
        if tail == last or not tail.rstrip().endswith('"'):
            raise HotcolError(
                f"A quote in {path} is never closed, before {show(last)}. Close it. {_NO_QUOTES}"
            )
    first, others = batch.columns[0], [cells[-1].as_py() for cells in batch.columns[1:]]
    total = first[-1].as_py()
    is_total = total.strip().casefold().rstrip(":") in ("total", "totals", "grand total", "sum")
    figures = any(others) and not any(map(str.isalpha, "".join(others)))
    if is_total and figures and len(first) > 1 and total not in first[:-1].to_pylist():
        raise HotcolError(
            f"The last row of {path} starts with {show(total)}, and seems to sum the others. "
            "Remove it or, if it is a row like the rest, move it up."
        )


def may_hold_rows(cells: pa.Array, layout: Layout) -> bool:
    """Whether a cell has line breaks, and for each of them the separators of a row."""
    if bytes_of(cells).min(initial=255) > ord("\r"):
        return False
    cells = cells.filter(pc.or_(*(pc.match_substring(cells, end) for end in "\r\n")))
    breaks = values_of(pc.count_substring_regex(cells, r"[\r\n]+"), "i4")
    separators = values_of(pc.count_substring(cells, layout.separator), "i4")
    return bool((separators == breaks * (len(layout.names) - 1)).any())


def check_quotes(path: Place, layout: Layout, options: ReadOptions) -> None:
    """A stray quote takes in the rows up to the next one, which then ends no cell. A slow pass."""
    with open_text(path, options) as text:
        lines = islice(text, layout.skipped_lines, None)
        reader = row_reader(
            lines, layout.separator, skipinitialspace=layout.spaced_quotes, strict=True
        )
        while True:
            start = reader.line_num + 1
            try:
                if next(reader, None) is None:
                    return
            except csv.Error:
                if reader.line_num > start:
                    raise HotcolError(
                        f"A quote on line {layout.skipped_lines + start:,} of {path} is never "
                        f"closed, and takes in the rows below. Close it. {_NO_QUOTES}"
                    ) from None


def clean_columns(table: pa.Table, layout: Layout, options: ReadOptions) -> list[pa.Array]:
    """Cells without the spaces around them, and null where missing. Empty rows are left out.

    So are repeats of the header, which joining files leaves.
    """
    columns = [_trimmed(column.combine_chunks()) for column in table.columns]
    if len(columns) == 1:  # here "" is how a missing value is written, and only spaces are no row
        spaces = pc.utf8_is_space(table[0].combine_chunks())
        columns = [columns[0].filter(pc.invert(spaces))] if spaces.true_count else columns
    else:
        for row in ([""] * len(columns), layout.header):
            if row and (found := _rows_equal_to(columns, row)) is not None:
                columns = [column.filter(pc.invert(found)) for column in columns]
    words = [cell.strip() for cell in ([""] if options.missing is None else options.missing)]
    missing = texts(words + [MINUS + word[1:] for word in words if re.match(r"-\d", word)])
    return [without(column, missing) for column in columns]


def _trimmed(cells: pa.Array) -> pa.Array:
    spaceless = bytes_of(cells).view("i1").min(initial=127) > ord(" ")  # and all ASCII
    return cells if spaceless else pc.utf8_trim_whitespace(cells)


def _rows_equal_to(columns: list[pa.Array], row: list[str]) -> pa.Array | None:
    found = None
    for column, cell in zip(columns, texts(row), strict=False):
        equal = pc.equal(column, cell)
        found = equal if found is None else pc.and_(found, equal)
        if not found.true_count:
            return None
    return found
