"""Where CSV text can be cut between rows."""

from hotcol_kernels.jit import Array, kernel

_QUOTE, _FEED, _RETURN = b'"\n\r'


@kernel
def last_row_end(text: Array, separator: int) -> int:
    """The place after the last line end outside quotes, or 0. Needs text that starts with a row.

    As for Arrow, only a quote that starts a cell opens one, or one that doubles a closing quote.
    """
    inside, may_open, end = False, True, 0
    for at in range(len(text) - 1):
        byte = text[at]
        turns = (byte == _QUOTE) & (inside | may_open)
        inside ^= turns
        ends = (not inside) & ((byte == _FEED) | ((byte == _RETURN) & (text[at + 1] != _FEED)))
        may_open = turns | ends | (byte == separator)
        end = at + 1 if ends else end
    return end
