"""A plan as TOML. The standard library reads that, but writes neither it nor comments."""

import os
import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, fields
from typing import Any

from hotcol.options import as_json, refuse
from hotcol.text import printable
from hotcol_engine.sources.csv.options import ReadOptions

_WIDTH = 100


def as_toml(plan: Any) -> str:
    """With the plan's `notes` and `reasons` as comments."""
    top = {key: value for key, value in _given(plan).items() if key not in ("steps", "read")}
    blocks = [[line for note in plan.notes for line in _comment(noted(*note))]]
    blocks.append(_lines(top | ({} if plan.steps else {"step": []})))
    if plan.read:
        blocks.append(["[read]", *_lines(as_json(ReadOptions.of(plan.read).given()))])
    for step in plan.steps:
        reason = _comment(plan.reasons.get(step, ""))
        blocks.append([*reason, "[[step]]", *_lines({"use": type(step).__name__} | _given(step))])
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def noted(note: str, names: Sequence[str], most: int | None = None) -> str:
    more = f" and {len(names) - most:,} more" if most and len(names) > most else ""
    return f"{note}: {', '.join(printable(name, 200) for name in names[:most])}{more}"


def _given(estimator: Any) -> dict[str, Any]:
    """The options that differ from their defaults."""
    given = {}
    for option in sorted(fields(estimator), key=lambda option: bool(option.kw_only)):
        value = getattr(estimator, option.name)
        if option.name == "table" and value is not None:
            if not isinstance(value, str | os.PathLike):
                raise refuse(estimator, "table", "a file's path, to be written as TOML")
            value = value if "://" in str(value) else os.path.abspath(os.path.expanduser(value))
        if option.default is not MISSING and (value := as_json(value)) != as_json(option.default):
            if value is None or (isinstance(value, list) and None in value):
                raise refuse(estimator, option.name, "given in numbers to be written as TOML")
            given[option.name] = value
    return given


def _comment(text: str) -> list[str]:
    return textwrap.wrap(text, _WIDTH, initial_indent="# ", subsequent_indent="#   ")


def _lines(options: Mapping[str, Any]) -> list[str]:
    lines = []
    for key, value in options.items():
        if len(line := f"{key} = {_value(value)}") > _WIDTH and isinstance(value, list):
            line = "\n".join([f"{key} = [", *(f"    {_value(item)}," for item in value), "]"])
        lines.append(line)
    return lines


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{_value(key)} = {_value(own)}' for key, own in value.items())} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, str):
        escaped = re.sub(r'["\\]', r"\\\g<0>", value)
        return '"' + "".join(c if c.isprintable() else f"\\U{ord(c):08X}" for c in escaped) + '"'
    return str(value).lower()
