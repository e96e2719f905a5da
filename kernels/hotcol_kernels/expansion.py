"""From float64 numbers to many outputs each. `out` is (outputs x rows), and filled from `first`."""

import numpy as np

from hotcol_kernels.jit import BLOCK, Array, kernel, u32, u64
from hotcol_kernels.machine import address_of, choose, load, scratch
from hotcol_kernels.maths import sine
from hotcol_kernels.numeric import finding

TERM_ROWS = 1024
_ANCHOR_ROWS = 64  # the recurrence's error grows as the square of this


@kernel
def waves(values: Array, rates: Array, phases: Array, top: int, first: int, out: Array) -> int:
    """Outputs from `top` are sines of the values times their rates, in turns."""
    found = u32(0)
    for start in range(0, len(values), BLOCK):
        block = values[start : start + BLOCK]
        for wave in range(len(rates)):
            own, rate, phase = out[top + wave, first + start :], rates[wave], phases[wave]
            for row in range(len(block)):
                own[row] = sine(block[row] * rate, phase)
        for row in range(len(block)):
            found = u32(found | finding(block[row], block[row] - block[row]))
    return int(found)


@kernel
def wave_table(start: float, rates: Array, phases: Array, out: Array) -> None:
    """`waves` of the whole steps from `start`, as (rows x outputs).

    From two exact rows, sin(a + w) = 2 cos(w) sin(a) - sin(a - w) gives those that follow.
    """
    now, before = scratch(np.float64), scratch(np.float64)
    cosines, sines = scratch(np.float64), scratch(np.float64)
    for left in range(0, len(rates), BLOCK):
        own_rates, own_phases = rates[left : left + BLOCK], phases[left : left + BLOCK]
        for wave in range(len(own_rates)):
            cosines[wave], sines[wave] = sine(own_rates[wave], 0.25), sine(own_rates[wave], 0.0)
        for anchor in range(0, len(out), _ANCHOR_ROWS):
            for wave in range(len(own_rates)):
                turns = (start + anchor) * own_rates[wave]
                turns = turns - np.rint(turns) + own_phases[wave]
                now[wave] = sine(turns, 0.0)
                before[wave] = now[wave] * cosines[wave] - sine(turns, 0.25) * sines[wave]
            for row in range(anchor, min(anchor + _ANCHOR_ROWS, len(out))):
                cells = out[row, left:]
                for wave in range(len(own_rates)):
                    value = now[wave]
                    cells[wave], now[wave] = value, 2 * cosines[wave] * value - before[wave]
                    before[wave] = value


@kernel
def cubic_pieces(
    values: Array, bins: Array, lefts: Array, tops: Array, cubics: Array, first: int, out: Array
) -> int:
    """In each bin, the outputs from its top are cubics of the distance from its left, and the
    others 0. `cubics` is (bins x outputs x 4), highest power first.
    """
    found = u32(0)
    for start in range(0, len(values), BLOCK):
        block, own_bins, at = values[start : start + BLOCK], bins[start:], u64(first + start)
        for output in range(len(out)):
            own = out[output, at:]
            for row in range(len(block)):
                own[row] = choose(block[row] == block[row], 0.0, np.nan)
        for row in range(u64(len(block))):
            piece = u64(own_bins[row])
            step, top, total = block[row] - lefts[piece], u64(tops[piece]), 0.0
            for output in range(u64(cubics.shape[1])):
                made = cubics[piece, output, 0] * step + cubics[piece, output, 1]
                made = (made * step + cubics[piece, output, 2]) * step + cubics[piece, output, 3]
                out[top + output, at + row] = made
                total += abs(made)
            found = u32(found | finding(block[row], out.dtype.type(total)))
    return int(found)


@kernel
def multiply_terms(
    addresses: Array, n_rows: int, factors: Array, work: Array, first: int, out: Array
) -> int:
    """Each output is the product of an earlier term and an input, whose float64 are at an address.

    `factors` (outputs x 3) has the term's number, counting the inputs and then the lines of `work`;
    the input's; and the line that keeps the product. `work` is (lines x TERM_ROWS).
    """
    found, n_inputs = u32(0), len(addresses)
    for start in range(0, n_rows, TERM_ROWS):
        for output in range(len(out)):
            earlier, right = factors[output, 0], addresses[factors[output, 1]] + 8 * start
            if earlier < n_inputs:
                left = addresses[earlier] + 8 * start
            else:
                left = address_of(work[earlier - n_inputs])
            term, own = work[factors[output, 2]], out[output, first + start :]
            for row in range(min(TERM_ROWS, n_rows - start)):
                a, b = load(left, np.float64, row), load(right, np.float64, row)
                term[row] = product = a * b
                own[row] = made = out.dtype.type(product)
                found = u32(found | finding(abs(a) / 2 + abs(b) / 2, made))
    return int(found)
