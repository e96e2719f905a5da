"""Scans of a CSV file's bytes."""

from hotcol_kernels.jit import Array, Word, i64, inline, kernel, stage, u64
from hotcol_kernels.machine import address_of, word_at

WHOLE, DECIMAL = 1, 2
_HIGH, _SIXES, _THREES = (u64(byte * 0x0101010101010101) for byte in (0xF0, 0x06, 0x33))

_QUOTE, _FEED, _RETURN = b'"\n\r'
_ONES, _TOPS, _QUOTES = (u64(byte * 0x0101010101010101) for byte in (1, 0x80, _QUOTE))


@stage
def _scan(text: Array, separator: int, first_counted: int) -> int:
    """Before `first_counted` line ends do not count, so it skips words that hold no quote."""
    inside, may_open, end, at = False, True, 0, 0
    while at < len(text) - 1:
        if at + 8 < first_counted:
            others = word_at(address_of(text) + at) ^ _QUOTES
            if (others - _ONES) & ~others & _TOPS == 0:
                at += 8
                byte = text[at - 1]
                may_open = (byte == separator) | (byte == _FEED) | (byte == _RETURN)
                continue
        stop = min(at + 8, len(text) - 1)
        for place in range(u64(at), u64(stop)):
            byte = text[place]
            turns = (byte == _QUOTE) & (inside | may_open)
            inside ^= turns
            alone = (byte == _RETURN) & (text[place + u64(1)] != _FEED)
            ends = (not inside) & ((byte == _FEED) | alone)
            may_open = turns | ends | (byte == separator)
            end = i64(place) + 1 if ends else end
        at = stop
    return end if end > first_counted else 0


@kernel
def last_row_end(text: Array, separator: int, usual_row: int) -> int:
    """The place after the last line end outside quotes, or 0. Needs text that starts with a row.

    As for Arrow, only a quote that starts a cell opens one, or one that doubles a closing quote.
    It takes longer if no row ends in the last `usual_row` bytes.
    """
    end = _scan(text, separator, max(len(text) - usual_row, 0))
    return end if end else _scan(text, separator, i64(0))


@inline
def _digits_end(text: Array, at: Word, stop: Word) -> Word:
    while at + u64(8) <= stop:
        word = word_at(address_of(text) + i64(at))
        if (word & _HIGH) | ((word + _SIXES) & _HIGH) >> u64(4) != _THREES:
            break
        at += u64(8)
    while at < stop and u64(text[at]) - u64(48) < u64(10):
        at += u64(1)
    return at


@kernel
def number_form(offsets: Array, text: Array) -> int:
    """WHOLE if each cell that is not empty is -?(0|[1-9]\\d{0,14}); DECIMAL if some go on with
    (\\.\\d+)?(e[-+]\\d\\d?)?; or else 0.
    """
    form = WHOLE
    for cell in range(len(offsets) - 1):
        start, stop = u64(offsets[cell]), u64(offsets[cell + 1])
        if start == stop:
            continue
        start += u64(text[start] == 45)
        at = _digits_end(text, start, stop)
        if at == start or at - start > u64(15) or (text[start] == 48 and at - start > u64(1)):
            return 0
        if at == stop:
            continue
        form = DECIMAL
        if text[at] == 46:
            start = at + u64(1)
            at = _digits_end(text, start, stop)
            if at == start:
                return 0
        if at < stop:
            if text[at] != 101 or stop - at < u64(3) or stop - at > u64(4):
                return 0
            sign = text[at + u64(1)]
            if (sign != 43 and sign != 45) or _digits_end(text, at + u64(2), stop) < stop:
                return 0
    return form
