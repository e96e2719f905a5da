"""From float64 numbers, NaN where missing, to other floats. Each kernel returns its findings."""

from typing import Any

import numpy as np

from hotcol_kernels.jit import BLOCK, Array, Word, formula, inline, kernel, stage, u32, u64
from hotcol_kernels.machine import choose, has_bit, scratch, unpack_bits
from hotcol_kernels.maths import expm1, log, log1p

# Findings. 1: an output is NaN, as it should be. 2: a number became NaN, or a finite one infinite.
BROKEN = 2
OPERATIONS = ("product", "ratio", "sum", "difference")
LANES = 256


@inline
def finding(given: float, made: Any) -> Word:
    broken = (given == given) & ((made != made) | ((abs(made) == np.inf) & (abs(given) < np.inf)))
    return u32(u32(given != given) | u32(u32(broken) << u32(1)))


@kernel
def read_floats(values: Array, validity: int, first_bit: int, out: Array) -> None:
    flags = scratch(np.int8)
    for first in range(0, len(values), BLOCK):
        block, own = values[first : first + BLOCK], out[first : first + BLOCK]
        unpack_bits(validity, first_bit + first, len(block), flags)
        for row in range(len(block)):
            own[row] = choose(flags[row] != 0, np.float64(block[row]), np.nan)


@stage
def _first_finite(values: Array, validity: int, first_bit: int) -> int:
    for row in range(len(values)):
        if abs(values[row]) < np.inf and has_bit(validity, first_bit + row):
            return row
    return len(values)


@kernel
def sum_moments(values: Array, validity: int, first_bit: int, factor: float) -> tuple[float, ...]:
    """Of the finite values that are not null: their number, the first, the sums of
    d = (value - first) * factor and of d^2, the least and the greatest.
    """
    counts, sums, squares = scratch(np.float64), scratch(np.float64), scratch(np.float64)
    lows, highs, flags = scratch(np.float64), scratch(np.float64), scratch(np.int8)
    start = _first_finite(values, validity, first_bit)
    shift = values[start] if start < len(values) else 0.0
    for lane in range(LANES):
        counts[lane] = sums[lane] = squares[lane] = 0.0
        lows[lane] = highs[lane] = shift
    for first in range(start & -LANES, len(values), LANES):
        block = values[first : first + LANES]
        unpack_bits(validity, first_bit + first, len(block), flags)
        for row in range(len(block)):
            value = block[row]
            finite = (abs(value) < np.inf) & (flags[row] != 0)
            step = choose(finite, value * factor - shift * factor, 0.0)
            counts[row] += choose(finite, 1.0, 0.0)
            sums[row] += step
            squares[row] += step * step
            lows[row] = choose(finite & (value < lows[row]), value, lows[row])
            highs[row] = choose(finite & (value > highs[row]), value, highs[row])
    for lane in range(LANES - 1, 0, -1):  # in pairs, into lane 0
        counts[lane >> 1] += counts[lane]
        sums[lane >> 1] += sums[lane]
        squares[lane >> 1] += squares[lane]
        lows[lane >> 1] = min(lows[lane >> 1], lows[lane])
        highs[lane >> 1] = max(highs[lane >> 1], highs[lane])
    return counts[0], shift, sums[0], squares[0], lows[0], highs[0]


@kernel
def scale(values: Array, centre: float, unit: float, out: Array) -> int:
    found = u32(0)
    for row in range(len(values)):
        out[row] = made = out.dtype.type((values[row] - centre) / unit)
        found = u32(found | finding(values[row], made))
    return int(found)


@kernel
def take_logs(values: Array, out: Array) -> int:
    found = u32(0)
    for row in range(len(values)):
        out[row] = made = out.dtype.type(log1p(values[row]))
        found = u32(found | finding(values[row], made))
    return int(found)


@kernel
def raise_logs(logs: Array, power: float, origin: float, factor: float, out: Array) -> None:
    """Needs a power that is not 0."""
    for row in range(len(logs)):
        out[row] = expm1(power * (logs[row] - origin)) * (factor / power)


@formula
def _side(value: float, above: float, below: float) -> Any:
    return choose(value < 0, below, above)


@kernel
def power_map(values: Array, divisor: float, sides: Array, out: Array) -> int:
    """factor * expm1(power * (u - origin)) + offset, with those four from the row of `sides` for
    the value's sign. u is log(value / divisor), or if that is 0 log1p(|value|).
    """
    logs, found = scratch(np.float64), u32(0)
    power, origin, factor, offset = sides[0, 0], sides[0, 1], sides[0, 2], sides[0, 3]
    power_2, origin_2, factor_2, offset_2 = sides[1, 0], sides[1, 1], sides[1, 2], sides[1, 3]
    for first in range(0, len(values), BLOCK):
        block, own = values[first : first + BLOCK], out[first : first + BLOCK]
        if divisor:
            for row in range(len(block)):
                logs[row] = log(choose(block[row] > 0, block[row] / divisor, np.nan))
        else:
            for row in range(len(block)):
                logs[row] = log1p(abs(block[row]))
        for row in range(len(block)):
            value = block[row]
            raised = expm1(
                _side(value, power, power_2) * (logs[row] - _side(value, origin, origin_2))
            )
            made = out.dtype.type(
                raised * _side(value, factor, factor_2) + _side(value, offset, offset_2)
            )
            own[row] = made
            found = u32(found | finding(value, made))
    return int(found)


@kernel
def interpolate(values: Array, bins: Array, pieces: Array, out: Array) -> int:
    """Each bin's piece has its left end, the result just there, that just after, and a slope."""
    found = u32(0)
    for row in range(len(values)):
        value, piece = values[row], u64(bins[row])
        left, slope = pieces[piece, 0], pieces[piece, 3]
        inside = pieces[piece, 2] + choose(slope != 0, (value - left) * slope, 0.0)
        out[row] = choose(value == value, choose(value == left, pieces[piece, 1], inside), np.nan)
        found = u32(found | u32(value != value))
    return int(found)


@kernel
def interact(left: Array, right: Array, operation: int, out: Array) -> int:
    """`operation` is a place in OPERATIONS."""
    results, found = scratch(np.float64), u32(0)
    for first in range(0, len(out), BLOCK):
        a, b, own = left[first : first + BLOCK], right[first : first + BLOCK], out[first:]
        if operation == 1:
            for row in range(len(a)):
                results[row] = choose(b[row] != 0, a[row] / b[row], np.nan)
        else:
            for row in range(len(a)):
                added = a[row] + choose(operation == 2, b[row], -b[row])
                results[row] = choose(operation == 0, a[row] * b[row], added)
        for row in range(len(a)):
            given = choose(
                (operation == 1) & (b[row] == 0), np.nan, abs(a[row]) / 2 + abs(b[row]) / 2
            )
            own[row] = made = out.dtype.type(results[row])
            found = u32(found | finding(given, made))
    return int(found)
