"""A column's distinct values as the libraries see them, for whom None and NaN may differ."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, wraps
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hotcol.accel.patching import DeclinedError
from hotcol.frames import frame_of
from hotcol_engine.buffers import to_arrow, zeros
from hotcol_engine.columns import NUMBERS, TEXT, is_string, tidy, value_type
from hotcol_engine.levels import sorted_codes
from hotcol_engine.numbers import is_valid
from hotcol_engine.tables import Tally
from hotcol_engine.team import Team
from hotcol_engine.vocabulary import Vocabulary
from hotcol_kernels.gather import find_first_rows
from hotcol_kernels.jit import Array

NONE, NAN, OTHER = "None", "NaN", "another missing value"
BOOLEANS = "booleans"
_SAMPLE = 1024


def spelling(value: Any) -> str:
    """Of a missing value."""
    return NONE if value is None else NAN if isinstance(value, float | np.floating) else OTHER


def _addresses(objects: Array) -> Array:
    """Needs a contiguous array."""
    return np.frombuffer(pa.foreign_buffer(objects.ctypes.data, objects.nbytes, objects), np.intp)


def _first_rows(codes: Array, n_codes: int) -> Array:
    find_first_rows(codes, rows := np.zeros(n_codes, np.int64))
    return rows


def _of_objects(objects: Array, team: Team) -> tuple[pa.ChunkedArray, set[str]]:
    """Where rows share objects, as readers arrange it, each is converted once."""
    indices, addresses = None, _addresses(objects := np.ascontiguousarray(objects))
    if len(objects) > 4 * _SAMPLE and 8 * len(np.unique(addresses[:_SAMPLE])) < 7 * _SAMPLE:
        codes = (distinct := Vocabulary()).add([to_arrow(addresses)], team)
        objects, indices = objects.take(_first_rows(codes, distinct.n_codes)), to_arrow(codes)
    keys, spellings = pa.chunked_array(_chunks(pa.array(objects, from_pandas=True))), set()
    if keys.null_count:
        missing = objects[~is_valid(keys.chunks)]
        spellings = set(map(spelling, dict(zip(map(type, missing), missing, strict=True)).values()))
    if indices is not None:
        values = keys.combine_chunks()
        keys = pa.chunked_array([pa.DictionaryArray.from_arrays(indices, values, safe=False)])
    return keys, spellings


def _chunks(array: Any) -> list[pa.Array]:
    return array.chunks if isinstance(array, pa.ChunkedArray) else [array]


def _as_array(values: Any) -> Any:
    plain = isinstance(getattr(values, "dtype", None), np.dtype)
    return np.asarray(values) if plain else values


def keys_of(values: Any, team: Team) -> tuple[pa.ChunkedArray, set[str]]:
    """A NumPy array, or a column of pandas or Polars, and how it would spell a missing value."""
    values = _as_array(values)
    if isinstance(values, np.ndarray) and values.dtype.kind in "OU":
        return _of_objects(values.astype(object, copy=False), team)
    frame = frame_of(values)
    assert frame
    inner = getattr(getattr(values.dtype, "categories", None), "dtype", values.dtype)
    if frame.container == "pandas" and str(inner).startswith(("interval", "period", "Sparse")):
        raise DeclinedError(f"a column holds {inner}")
    default = None if frame.container == "polars" else np.nan
    return frame.column(frame.names[0]), {spelling(getattr(values.dtype, "na_value", default))}


def family_of(type_: pa.DataType) -> str | None:
    type_ = value_type(type_)
    if pa.types.is_integer(type_) or pa.types.is_floating(type_):
        return NUMBERS
    if is_string(type_) or pa.types.is_boolean(type_):
        return TEXT if is_string(type_) else BOOLEANS
    if pa.types.is_null(type_):
        return None
    raise DeclinedError(f"a column holds {type_}")


class Levels:
    """Each row has a code from 1. All missing values share one, and `spellings` says which."""

    def __init__(self, values: Any, team: Team) -> None:
        self.keys, spellings = keys_of(values, team)
        self.family, self._vocabulary = family_of(self.keys.type), Vocabulary()
        self.codes = self._vocabulary.add(tidy(self.keys.chunks), team)
        self.n_codes, self.missing_code = self._vocabulary.n_codes, self._vocabulary.missing_code
        self.spellings = spellings if self.missing_code else set()
        self._placed: tuple[Any, Array] | None = None

    def require_one_spelling(self) -> None:
        if len(self.spellings) > 1:
            raise DeclinedError(f"a column mixes {' and '.join(sorted(self.spellings))}")
        if OTHER in self.spellings:
            raise DeclinedError("a column holds pd.NA or NaT")

    @cached_property
    def first_rows(self) -> Array:
        """By code. That of code 0 is row 0."""
        return _first_rows(self.codes, self.n_codes)

    def counts(self, team: Team) -> Array:
        (tally := Tally(1)).add(self.codes, self.n_codes, team)
        return tally.table(self.n_codes)[:, 0].astype(np.int64)

    def ordered(self, by_value: bool) -> Array:
        """The codes by their value or else by their first row, and missing's last."""
        codes = np.delete(np.arange(self.n_codes), [0, self.missing_code])
        if by_value:
            codes = sorted_codes(self._vocabulary, codes, TEXT if self.family == TEXT else NUMBERS)
        else:
            codes = codes.take(self.first_rows.take(codes).argsort(kind="stable"))
        return np.append(codes, self.missing_code) if self.missing_code else codes

    def remember(self, known: Any, codes: Array) -> None:
        """`known` starts with the values of these codes."""
        places = np.full(self.n_codes, -1)
        places[codes] = np.arange(len(codes))
        self._placed = known, places

    def places(self, known: Any, team: Team, spelt: bool = False) -> Array:
        """Each code's place among some distinct values, or -1. If `spelt`, None is not NaN."""
        if self._placed and self._placed[0] is known:
            return self._placed[1].copy()
        keys = keys_of(known, team)[0]
        self._require_comparable(keys)
        places, codes = np.full(self.n_codes, -1), self._vocabulary.find(tidy(keys.chunks), team)
        places[codes] = np.arange(len(codes))
        if self.missing_code and spelt:
            found = np.flatnonzero(codes == self.missing_code)
            alike = [place for place in found if {spelling(known[place])} == self.spellings]
            places[self.missing_code] = alike[0] if alike else -1
        places[0] = -1
        return places

    def _require_comparable(self, keys: pa.ChunkedArray) -> None:
        """The libraries compare integers with floats as floats, and do not agree on True and 1."""
        if len({self.family, family_of(keys.type)} - {None}) > 1 and keys.null_count < len(keys):
            raise DeclinedError(f"a column holds {self.family}, and held {family_of(keys.type)}")
        if self.family == NUMBERS and value_type(keys.type) != value_type(self.keys.type):
            for own in (keys, self.keys):
                if own.type in (pa.int64(), pa.uint64()) and _largest(own) > 2**53:
                    raise DeclinedError("integers past 2^53 meet another type")


def _largest(integers: pa.ChunkedArray) -> int:
    return max(abs(end or 0) for end in pc.min_max(integers).as_py().values())


_scope = threading.local()


@contextmanager
def remembering() -> Iterator[None]:
    """Within one call of a library's, which reads its columns several times."""
    outermost = not hasattr(_scope, "known")
    _scope.known = getattr(_scope, "known", {})
    try:
        yield
    finally:
        if outermost:
            del _scope.known


def with_memory(method: Any) -> Any:
    @wraps(method)
    def remembered(*args: Any, **kwargs: Any) -> Any:
        with remembering():
            return method(*args, **kwargs)

    return remembered


def _contents(values: Any) -> Any:
    """Something that is equal only for equal columns while those live, or None."""
    values = _as_array(values)
    if isinstance(values, np.ndarray):
        own = np.ascontiguousarray(values)
        return own.dtype, (_addresses(own) if own.dtype == object else own).tobytes()
    if not (frame := frame_of(values)) or str(values.dtype) not in ("str", "String"):
        return None
    chunks = frame.column(frame.names[0]).chunks
    return [
        (c.offset, len(c), [buffer and buffer.address for buffer in c.buffers()]) for c in chunks
    ]


def each_level(
    columns: Sequence[Any], team: Team, use: Callable[[int, Levels], Any], names: Any = None
) -> list[Any]:
    """What `use` makes of each column's number and levels."""
    known = getattr(_scope, "known", None)

    def work(number: int) -> Any:
        values, key = columns[number], number if names is None else names[number]
        if known is None or (contents := _contents(values)) is None:
            return use(number, Levels(values, team))
        if key not in known or known[key][0] != contents:
            alive = np.array(values) if values.dtype == object else values
            known[key] = contents, Levels(values, team), alive
        return use(number, known[key][1])

    return team.map(work, range(len(columns)), leaf=False)


def sums_by(
    codes: Array, n_codes: int, values: Array, team: Team, weights: Array | None = None
) -> tuple[Array, Array]:
    """Each code's rows, and the sum of their values."""
    (tally := Tally(2, sums=True)).add(
        codes, n_codes, team, zeros(len(codes), "u1"), values, weights
    )
    counts, sums = tally.table(n_codes).T
    return counts, sums
