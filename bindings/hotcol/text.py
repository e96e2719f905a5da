"""Tables and users' words as plain text."""

import re

import pyarrow as pa

REFUSED_IN_NAMES = ',:"[]{}'  # by LightGBM


def escaped(text: str) -> str:
    """With no character that could steer a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def printable(text: object, most: int = 60) -> str:
    """On one line of bounded length, with control characters escaped."""
    line = escaped(str(text)[: most + 1])
    return line if len(line) <= most else f"{line[: most - 3]}..."


def plain_name(name: str) -> str:
    """Without the characters that LightGBM or XGBoost refuses, or changes, in a feature's name."""
    return re.sub(rf"[\s\x00-\x1f{re.escape(REFUSED_IN_NAMES)}]+", "_", name.replace("<", "lt"))


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4f}" if value == 0 or 1e-4 <= abs(value) < 1e6 else f"{value:.2g}"
    return "" if value is None else f"{value:,}" if type(value) is int else printable(value)


def as_lines(table: pa.Table, most_rows: int = 30) -> str:
    """Text to the left of its column, and numbers to the right."""
    columns = []
    for field, column in zip(table.schema, table[:most_rows].columns, strict=True):
        cells = [printable(field.name), *map(_cell, column.to_pylist())]
        align = str.ljust if pa.types.is_string(field.type) else str.rjust
        columns.append([align(cell, max(map(len, cells))) for cell in cells])
    lines = ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
    more = [f"and {len(table) - most_rows:,} more"] if len(table) > most_rows else []
    return "\n".join(lines + more)


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}" if value >= 2 else f"{value:.2f}"


def ratio_text(ratio: float) -> str:
    return f"{_rounded(ratio)}x" if ratio >= 0.1 else f"{ratio:.2g}x"


def milliseconds(seconds: float) -> str:
    return f"{_rounded(seconds * 1e3)} ms" if seconds >= 1e-4 else f"{seconds * 1e3:.2g} ms"
