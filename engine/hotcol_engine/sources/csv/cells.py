"""The rows of a CSV file, as tables of text."""

import csv
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from hotcol_engine.buffers import bytes_of, texts
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.sources.csv.layout import (
    MAX_ROW_BYTES,
    Layout,
    encoding_error,
    open_bytes,
    open_text,
)
from hotcol_engine.sources.csv.options import ReadOptions
from hotcol_engine.sources.csv.types import without

_TABLE_ROWS, _TABLE_BYTES = 1 << 16, 1 << 26


def _ragged(path: Path, layout: Layout, n_cells: int, text: str) -> HotcolError:
    return HotcolError(
        f"A row of {path} has {n_cells} cells where the table has {len(layout.names)}: "
        f"{show(text)}. Check its quotes, or whether the file was cut short. If "
        f"{show(layout.separator)} is not the separator, or the table starts further down, give "
        "separator= or skip_rows=."
    )


def _parse(path: Path, layout: Layout, options: ReadOptions) -> Iterator[pa.RecordBatch]:
    ragged = []

    def judge(row: arrow_csv.InvalidRow) -> str:
        if not row.text.replace(layout.separator, "").strip():
            return "skip"
        ragged.append(_ragged(path, layout, row.actual_columns, row.text))
        return "error"

    read = arrow_csv.ReadOptions(
        use_threads=False,
        block_size=MAX_ROW_BYTES,
        skip_rows=layout.skipped_lines,
        column_names=[str(n) for n in range(len(layout.names))],
        encoding=options.encoding or "utf8",
    )
    parse = arrow_csv.ParseOptions(
        delimiter=layout.separator, newlines_in_values=True, invalid_row_handler=judge
    )
    with open_bytes(path) as stream:
        try:
            convert = arrow_csv.ConvertOptions(default_column_type=pa.string())
            yield from arrow_csv.open_csv(stream, read, parse, convert)
        except pa.ArrowInvalid as error:
            if ragged:
                raise ragged[0] from None
            if "UTF8" in str(error):
                raise encoding_error(path, error) from None
            if "straddl" in str(error):
                raise HotcolError(
                    f"A row of {path} is longer than {MAX_ROW_BYTES >> 20} MiB. Look for a quote "
                    "that is never closed, or save the table as Parquet."
                ) from None
            raise


def _parse_spaced(path: Path, layout: Layout, options: ReadOptions) -> Iterator[pa.RecordBatch]:
    """For `a, "b, c"`: Arrow's parser sees a quote only straight after a separator."""
    names = [str(n) for n in range(len(layout.names))]
    with open_text(path, options) as text:
        lines = islice(text, layout.skipped_lines, None)
        reader = csv.reader(lines, delimiter=layout.separator, skipinitialspace=True)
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


def raw_tables(path: Path, layout: Layout, options: ReadOptions) -> Iterator[pa.Table]:
    """The cells as they stand, a column of text for each of the layout's names."""
    held: list[pa.RecordBatch] = []
    n_rows = n_bytes = 0
    parse = _parse_spaced if layout.spaced_quotes else _parse
    for batch in parse(path, layout, options) if layout.has_rows else ():
        if not batch.num_rows:
            continue
        if n_rows >= _TABLE_ROWS or n_bytes >= _TABLE_BYTES:
            yield pa.Table.from_batches(held)
            held, n_rows, n_bytes = [], 0, 0
        held.append(batch)
        n_rows, n_bytes = n_rows + batch.num_rows, n_bytes + batch.get_total_buffer_size()
    if held:
        _check_end(path, held[-1], options)
        yield pa.Table.from_batches(held)


def _check_end(path: Path, batch: pa.RecordBatch, options: ReadOptions) -> None:
    """A quote left open in the last column takes in the rest of the file, with no other sign."""
    last = batch.columns[-1][-1].as_py()
    if "\n" in last or "\r" in last:
        tail = ""
        with open_text(path, options) as text:
            while chunk := text.read(1 << 20):
                tail = (tail + chunk)[-len(last) :]
        if tail == last or not tail.rstrip().endswith('"'):
            raise HotcolError(f"A quote in {path} is never closed, before {show(last)}. Close it.")
    first, others = batch.columns[0], [cells[-1].as_py() for cells in batch.columns[1:]]
    total = first[-1].as_py()
    is_total = total.strip().casefold().rstrip(":") in ("total", "totals", "grand total", "sum")
    figures = any(others) and not any(map(str.isalpha, "".join(others)))
    if is_total and figures and len(first) > 1 and total not in first[:-1].to_pylist():
        raise HotcolError(
            f"The last row of {path} starts with {show(total)}, and seems to sum the others. "
            "Remove it or, if it is a row like the rest, move it up."
        )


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
    missing = texts(
        [cell.strip() for cell in ([""] if options.missing is None else options.missing)]
    )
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
