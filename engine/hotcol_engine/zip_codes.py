"""ZIP codes as people type them, and a place for each that can be told."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hotcol_engine.buffers import texts, to_arrow
from hotcol_engine.columns import (
    NUMBERS,
    TEXT,
    Column,
    describe,
    is_string,
    kind_of,
    take,
    value_type,
)
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.keys import encode_keys
from hotcol_engine.levels import level_type, level_values
from hotcol_engine.numbers import as_floats
from hotcol_engine.tables import bits_where, look_up
from hotcol_engine.team import Team
from hotcol_engine.vocabulary import Vocabulary
from hotcol_kernels.jit import Array
from hotcol_kernels.keys import KeyView
from hotcol_kernels.zip_codes import ODD, read_zips

N_ZIPS, PER_PREFIX, _LEAST_ZIP = 100_000, 100, 100
NO_ZIP, MISSING = -1, -2
_ZIP_COUNTRIES = {"US", "AS", "FM", "GU", "MH", "MP", "PR", "PW", "VI"}  # share one system
COLUMNS = ["zip", "latitude", "longitude"]
# ZIP+4, or digits alone. The letter o is a zero; a spreadsheet adds ' before and .0 after.
_TYPED = r"^[\s']*(?:(?P<plus>[\doO]{3,5})(?:\s*\p{Pd}\s*|\s+)\d{4}"
_TYPED += r"|(?P<plain>[\doO]{3,9})(?:\.0*|-)?)\s*$"


def _from_numbers(numbers: Array) -> Array:
    """Up to five digits are a ZIP that may have lost its zeros; seven to nine are ZIP+4."""
    zips = np.where(numbers >= 10**6, np.floor(numbers / 10**4), numbers)
    known = (numbers == np.floor(numbers)) & (zips >= _LEAST_ZIP) & (zips < N_ZIPS)
    return np.where(known, zips, np.where(np.isnan(numbers), MISSING, NO_ZIP)).astype(np.int32)


def _from_text(cells: pa.Array) -> Array:
    plus, plain = pc.extract_regex(cells, _TYPED).flatten()
    digits = pc.binary_join_element_wise(plus, plain, texts([""]).cast(plus.type)[0])
    numbers = as_floats([pc.replace_substring_regex(digits, "[oO]", "0").cast(pa.int64())])
    nine = as_floats([pc.binary_length(digits)]) == 9  # which may start with zeros
    return _from_numbers(np.nan_to_num(np.where(nine, numbers // 10**4, numbers), nan=NO_ZIP))


def _by_level(chunk: pa.Array, team: Team) -> Array:
    codes = (vocabulary := Vocabulary()).add([chunk], team)
    levels = level_values(vocabulary, np.arange(vocabulary.n_codes), _plain(chunk))
    if kind_of(chunk.type) == TEXT:
        table = np.where(as_floats([levels.is_null()]), MISSING, _from_text(levels))
    else:
        table = _from_numbers(as_floats([levels]))
    return look_up(table.astype(np.int32), codes, team)


def _by_row(chunk: pa.Array, team: Team) -> Array:
    """Text. Only odd spellings need the pattern."""

    def read(view: KeyView, start: int, out: Array) -> None:
        read_zips(view, start, _LEAST_ZIP, MISSING, out)

    zips = encode_keys([chunk], read, np.int32, team)
    if len(odd := np.flatnonzero(zips == ODD)):
        zips[odd] = _by_level(take(chunk, to_arrow(odd)), team)
    return zips


def zips_of(column: Column, name: str, team: Team) -> Column:
    """The five digits as an integer, NO_ZIP for a value that is none, and null for missing."""
    found = []
    for chunk in column:
        if not (text := is_string(value_type(chunk.type))) and kind_of(chunk.type) not in (
            NUMBERS,
            None,
        ):
            raise HotcolError(f"Column {show(name)} holds {describe(chunk.type)}, not ZIP codes.")
        zips = (_by_row if text else _by_level)(chunk, team)
        found.append(to_arrow(zips, bits_where(zips, lambda own: own != MISSING, team)))
    return found


def _plain(chunk: pa.Array) -> pa.DataType:
    return pa.large_string() if kind_of(chunk.type) == TEXT else level_type(chunk.type)


def with_prefixes(table: pa.Table) -> pa.Table:
    """A row for each ZIP of a known prefix: its own first row, or else the prefix's centre."""
    table = table.filter(table[0].is_valid())
    countries = set(table["country"].unique().to_pylist() if table.num_columns > 3 else ())
    if len(countries) > 1 and (others := countries - _ZIP_COUNTRIES):
        raise HotcolError(
            f"The table has several countries, such as {show(min(map(str, others)))}, whose codes "
            "overlap. Use one country's file."
        )
    if any(kind_of(table[name].type) != NUMBERS for name in COLUMNS[1:]):
        raise HotcolError("The table's latitude and longitude must be numbers.")
    zips = as_floats(zips_of(table[0].chunks, COLUMNS[0], Team()))
    latitudes, longitudes = (as_floats(table[n].chunks) for n in (1, 2))
    if (odd := zips == NO_ZIP).any():
        raise HotcolError(
            f"The table holds {show(table[0][int(odd.argmax())].as_py())}, which is no five-digit "
            "ZIP code. Use Lookup for other postal codes."
        )
    usable = np.flatnonzero(~np.isnan(zips + latitudes + longitudes))
    zips, first = np.unique(zips[usable].astype(np.int64), return_index=True)
    latitudes, longitudes = latitudes[usable[first]], longitudes[usable[first]]
    prefixes, starts, group = np.unique(zips // PER_PREFIX, return_index=True, return_inverse=True)
    near = longitudes[starts]  # a prefix may lie on both sides of the 180th meridian
    east = np.bincount(group, (longitudes - near[group] + 180) % 360 - 180) / np.bincount(group)
    centres = np.bincount(group, latitudes) / np.bincount(group), (near + east + 180) % 360 - 180
    columns = [(prefixes[:, None] * PER_PREFIX + np.arange(PER_PREFIX)).reshape(-1)]
    for centre, own in zip(centres, (latitudes, longitudes), strict=True):
        columns.append(np.repeat(centre, PER_PREFIX))
        columns[-1][group * PER_PREFIX + zips % PER_PREFIX] = own
    return pa.Table.from_arrays(list(map(to_arrow, columns)), COLUMNS)
