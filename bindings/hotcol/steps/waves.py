"""Sines and cosines: of positions, and of anything that comes round again."""

import math
import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from hotcol.options import as_json, check_choice, check_integer, dtype_name, is_finite, refuse
from hotcol.steps.numeric import MAX_WIDTH, Derived, Wide
from hotcol_engine.buffers import for_kernel
from hotcol_engine.clocks import check_zone, whole_seconds, zone_offsets
from hotcol_engine.columns import (
    CLOCK_TIMES,
    LOCAL_TIMES,
    NUMBERS,
    ZONED_TIMES,
    Column,
    describe,
    value_type,
)
from hotcol_engine.deriving import derive, room_for
from hotcol_engine.errors import HotcolError, nearest, show
from hotcol_engine.graph import TIMES, Choose, Field, Learned, Made, Node
from hotcol_engine.numbers import all_wide_integers, floats_in, remainders_in
from hotcol_engine.rows import Rows
from hotcol_engine.states.pool import States
from hotcol_engine.team import Team, available_cpus, tiles_of
from hotcol_kernels.calendar import PARTS, calendar_turns
from hotcol_kernels.expansion import wave_table, waves
from hotcol_kernels.jit import Array

_TABLE_CELLS = 1 << 20  # for a thread at a time


def _check_positions(options: Any) -> None:
    options.dim = check_integer(options, "dim", 1, 2**16)
    check_choice(options, "layout", ("interleaved", "halves"))
    if not (is_finite(options.base) and options.base >= 1):
        raise refuse(options, "base", "a number from 1")
    options.base = float(options.base)


def _position_waves(options: Any) -> tuple[Array, Array]:
    """Each output's turns per step, and its phase."""
    entries = np.arange(options.dim)
    if options.layout == "halves":
        entries = np.concatenate([entries[::2], entries[1::2]])
    return options.base ** (-(entries // 2 * 2) / options.dim) / math.tau, entries % 2 / 4


def sinusoidal_table(
    length: int,
    dim: int,
    base: float = 10000,
    start: float = 0,
    dtype: Any = "float32",
    layout: str = "interleaved",
    *,
    threads: int | None = None,
) -> Array:
    """A row for each position t from `start`: entry 2k is sin(t / base^(2k / dim)), and entry
    2k + 1 the cosine. With `layout="halves"` all the sines come first.

    >>> sinusoidal_table(2, 3, dtype="float64").round(3).tolist()
    [[0.0, 1.0, 0.0], [0.841, 0.54, 0.002]]
    """
    options = type("sinusoidal_table", (SimpleNamespace,), {})(**locals())
    _check_positions(options)
    length, dim = check_integer(options, "length", 0, 2**53), options.dim
    threads = available_cpus() if threads is None else check_integer(options, "threads", 1, 4096)
    if not is_finite(start):
        raise refuse(options, "start", "a number")
    if dtype_name(dtype) not in ("float32", "float64"):
        raise refuse(options, "dtype", "float32 or float64")
    out, rates = (
        room_for(length, dim, dtype_name(dtype)).reshape(length, dim),
        _position_waves(options),
    )
    with Team(threads) as team:
        tiles = tiles_of(length, max(_TABLE_CELLS // dim // 64, 1) * 64)
        team.map(lambda rows: wave_table(float(start + rows.start), *rates, out[rows]), tiles)
    return out


@dataclass(eq=False, repr=False)
class PositionalEncoder(Derived, Wide):
    """The `dim` entries of `sinusoidal_table` for any numbers. Missing values stay missing.

    >>> import pyarrow as pa
    >>> PositionalEncoder("t", 2).fit_transform(pa.table({"t": [0, None]})).to_pydict()
    {'t_0': [0.0, None], 't_1': [1.0, None]}
    """

    dim: int = 16
    _: KW_ONLY
    base: float = 10000
    layout: str = "interleaved"

    def _check(self) -> None:
        check_integer(self, "dim", 1, MAX_WIDTH)
        _check_positions(self)

    def outputs(self, node: Node, states: States | None) -> list[Made]:
        return self._floats(node, range(self.dim))

    def encode(self, node: Node, rows: Rows) -> list[Column]:
        column, rates = (
            rows.column(node.input),
            node.derived("_waves", lambda: _position_waves(self)),
        )

        def fill(at: slice, first: int, out: Array) -> int:
            return waves(floats_in(column, at), *rates, 0, first, out)

        return derive(rows, node.inputs, self.dim, self._dtype, fill, self.vector)


@dataclass(eq=False, repr=False)
class CyclicEncoder(Derived, Wide):
    """The sine and cosine of 2 pi value / `period`, and of up to `harmonics` times that.

    For times, `period` names one or more parts, each counted from 0: "second", "minute", "hour",
    "weekday" (from Monday), "day" (of its month), "dayofyear", "month" or "quarter". They are read
    in the fitted column's zone, or in `timezone`. Missing values stay missing.

    >>> import pyarrow as pa
    >>> CyclicEncoder("hour", 24).fit_transform(pa.table({"hour": [6, 12]})).to_pydict()
    {'hour_sin': [1.0, 0.0], 'hour_cos': [0.0, -1.0]}
    """

    period: float | str | Sequence[str] | None = None
    _: KW_ONLY
    harmonics: int = 1
    timezone: str | None = None

    def _check(self) -> None:
        self.harmonics = check_integer(self, "harmonics", 1, 1024)
        self.period = period = as_json(
            [self.period] if isinstance(self.period, str) else self.period
        )
        if isinstance(period, list) and period and all(isinstance(p, str) for p in period):
            for part in (part for part in period if part not in PARTS):
                raise HotcolError(
                    f"CyclicEncoder: a time has no part {show(part)}. {nearest(str(part), PARTS)}"
                )
            self.period = list(dict.fromkeys(period))
        elif not (is_finite(period) and period > 1e-300):
            raise refuse(self, "period", 'a number above 0, or parts of a time such as "hour"')
        if self.timezone is not None:
            self.timezone = re.sub(r"^UTC(?=[-+])", "", str(self.timezone))
            if not check_zone(self.timezone):
                raise refuse(self, "timezone", 'a zone such as "Europe/Oslo" or "+01:00"')

    def inputs(self, choose: Choose) -> list[list[Field]]:
        fields = choose(self.columns, TIMES if self._parts else self.takes)
        clock = set(self._parts) <= set(PARTS[:3])
        kinds = [ZONED_TIMES, LOCAL_TIMES, *[CLOCK_TIMES] * clock] if self._parts else [NUMBERS]
        for field in fields:
            holds = f"column {show(field.name)}, which holds {describe(field.type)}"
            if field.kind not in kinds:
                wanted = "a number" if field.kind == NUMBERS else 'parts such as "hour" that suit'
                raise refuse(self, "period", f"{wanted}{' for' * (field.kind == NUMBERS)} {holds}")
            if self.timezone and field.kind != ZONED_TIMES:
                raise refuse(self, "timezone", f"left out for {holds} with no zone to convert from")
        return [[field] for field in fields]

    def outputs(self, node: Node, states: States | None) -> list[Made]:
        times = ["", *range(2, self.harmonics + 1)]
        parts = [f"{part}_" for part in self._parts] or [""]
        return self._floats(
            node, [f"{p}{f}{n}" for p in parts for n in times for f in ("sin", "cos")]
        )

    def learn(self, node: Node, states: States, *filled: Any) -> Learned:
        return {"zone": self.timezone or getattr(value_type(node.input.type), "tz", None)}

    def encode(self, node: Node, rows: Rows) -> list[Column]:
        column, parts, zone = rows.column(node.input), self._parts, node.learned["zone"]
        rates, phases = node.derived("_waves", self._waves)
        period: Any = self.period
        exact = not parts and period % 1 == 0 and period < 2**63 and all_wide_integers(column)
        whole = int(period) if exact else 0
        offsets = zone_offsets(column, zone, rows.team) if zone not in (None, "UTC") else None

        def fill(at: slice, first: int, out: Array) -> int:
            if not parts:
                values = remainders_in(column, at, whole) if whole else floats_in(column, at)
                return waves(values, rates, phases, 0, first, out)
            seconds, found = whole_seconds(column, at), 0
            if offsets:
                seconds += offsets(seconds)
            for number, part in enumerate(parts):
                calendar_turns(seconds, PARTS.index(part), turns := np.empty(len(seconds)))
                found |= waves(for_kernel(turns), rates, phases, number * len(rates), first, out)
            return found

        return derive(
            rows, node.inputs, len(rates) * max(len(parts), 1), self._dtype, fill, self.vector
        )

    def _waves(self) -> tuple[Array, Array]:
        entries, period = np.arange(2 * self.harmonics), self.period
        return (entries // 2 + 1) / (
            period if isinstance(period, int | float) else 1
        ), entries % 2 / 4

    @property
    def _parts(self) -> list[str]:
        return self.period if isinstance(self.period, list) else []
