"""OneHotEncoder, BinaryEncoder, CountEncoder and HashingEncoder."""

import copy
import hashlib
from functools import wraps
from typing import Any

import category_encoders as library
import numpy as np
import pandas as pd
from category_encoders import utils

from hotcol.accel.categories.frames import LEAST_ROWS, each_column, one_of_each, set_columns, spread
from hotcol.accel.levels import Levels
from hotcol.accel.patching import DeclinedError, accelerate, replace, team_for
from hotcol_engine.buffers import empty, zeros
from hotcol_engine.columns import NUMBERS, TEXT
from hotcol_engine.tables import look_up
from hotcol_engine.team import Team, tiles_of
from hotcol_kernels.gather import split_bits
from hotcol_kernels.jit import Array
from hotcol_kernels.tally import tally


def _blocks(original: Any, self: Any, X_in: Any, cols: Any = None) -> Any:
    """Each ordinal column becomes its rows of a table."""
    tables, names = (
        {own["col"]: own["mapping"] for own in self.mapping},
        original(self, X_in[:1]).columns,
    )

    def block(name: Any, ordinals: Any, levels: Levels, team: Team) -> list[Array]:
        rows = tables[name].reindex(one_of_each(ordinals, levels).fillna(utils.MISSING_SENTINEL))
        return [spread(column, levels, team) for _, column in rows.items()]

    made = dict(zip(tables, each_column(X_in, list(tables), block, remember=False), strict=True))
    index = X_in.iloc[:, :0].set_index(X_in.index).index  # which pandas may turn into a range
    columns = [
        own
        for name, column in X_in.items()
        for own in (
            [pd.Series(v, index, copy=False) for v in made[name]] if name in made else [column]
        )
    ]
    joined = pd.concat(columns, axis=1).set_axis(names, axis=1)
    return joined.set_axis(index) if isinstance(self, library.BaseNEncoder) else joined


def _with_digits(original: Any) -> Any:
    @wraps(original)
    def digits(self: Any) -> Any:
        """The library works out each level's digits in Python."""
        mappings = [own["mapping"] for own in self.ordinal_encoder.category_mapping]
        usual = self.handle_unknown != "indicator" and self.handle_missing in ("value", "error")
        if type(self) is not library.BinaryEncoder or self.base != 2 or not usual:
            return original(self)
        tables = []
        for name, values in zip(self.ordinal_encoder.cols, mappings, strict=True):
            values = values[values > 0] if self.handle_missing == "value" else values
            bits = np.empty((self.calc_required_digits(values), len(values)), np.uint8)
            split_bits(np.arange(1, len(values) + 1, dtype=np.uint32), 0, bits)
            names = [f"{name}_{digit}" for digit in range(len(bits))]
            table = pd.DataFrame(bits.T.astype(int), values, names, copy=False)
            policies = self.handle_unknown, self.handle_missing
            table = utils.finalize_encoding_mapping(table, values, *policies, 0)
            tables.append({"col": name, "mapping": table})
        return tables

    return digits


def _fit_counts(original: Any, self: Any, X_in: Any, y: Any) -> None:
    mappings = {own["col"]: own["mapping"] for own in self.ordinal_encoder.mapping}

    def counted(name: Any, ordinals: Any, levels: Levels, team: Team) -> Any:
        codes, known = levels.ordered(by_value=False), mappings[name]
        counts = levels.counts(team).take(codes)
        order = (-counts).argsort(kind="stable")
        numbers = ordinals.to_numpy().take(levels.first_rows.take(codes.take(order)))
        if known.index.dtype == "str" and numbers.min() > 0 and known.index[:1].notna().all():
            index = known.index.take(numbers - 1).rename(name)
        else:
            index = pd.Index(numbers, name=name).map({v: k for k, v in known.to_dict().items()})
        if self._normalize[name]:
            return pd.Series(counts.take(order) / len(ordinals), index, name="proportion")
        return pd.Series(counts.take(order), index, name="count")

    self.mapping = dict(zip(self.cols, each_column(X_in, self.cols, counted, False), strict=True))
    for name in (name for name in self.cols if self._handle_missing[name] == "return_nan"):
        self.mapping[name][np.nan] = np.nan
    if any(size is not None for size in self._min_group_size.values()):
        self.combine_min_categories(X_in)


def _count(original: Any, self: Any, X: Any) -> Any:
    """The library encodes a row of each level or, for text, only those that it must judge."""

    def counts(name: Any, values: Any, levels: Levels, team: Team) -> Array:
        levels.require_one_spelling()
        alone, rows, known = copy.copy(self), one_of_each(values, levels), self.mapping[name]
        alone.cols = [name]
        if (
            levels.family != TEXT
            or known.index.dtype != "str"
            or name in self._min_group_categories
        ):
            return spread(original(alone, rows.to_frame(name))[name], levels, team)
        places, missing = levels.places(known.index, team), levels.missing_code
        kinds = np.where(places < 0, 1, 0)
        kinds[missing] = 2
        kinds[0], places[0] = kinds[levels.codes[0]], places[levels.codes[0]]
        present, firsts = np.unique(kinds, return_index=True)
        alone.mapping = {name: known.iloc[np.unique(places[firsts].clip(0))]}
        judged = original(alone, rows.take(firsts).to_frame(name))[name].to_numpy()
        table = known.to_numpy().take(places).astype(judged.dtype)
        for kind, value in zip(present, judged, strict=True):
            table[(kinds == kind) & (kind > 0)] = value
        return spread(table, levels, team)

    return set_columns(X, self.cols, each_column(X, self.cols, counts))


def _hash(original: Any, self: Any, df: Any, N: int) -> Any:
    """One digest for each distinct value."""
    dtypes, make = set(df.dtypes), getattr(hashlib, self.hash_method)
    plain = all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in dtypes)
    common = np.result_type(*dtypes) if plain else np.dtype(object)

    def buckets(name: Any, values: Any, levels: Levels, team: Team) -> Array:
        if levels.family == NUMBERS and not isinstance(values.dtype, np.dtype):
            raise DeclinedError(f"a column holds numbers as {values.dtype}")
        if values.dtype.kind == "f" and np.signbit(values[values == 0]).any():
            raise DeclinedError("a column holds -0.0")
        levels.require_one_spelling()
        if values.dtype == object and levels.family == NUMBERS:
            raise DeclinedError("a column's equal values may be spelt differently")
        found = [
            N if value is None else int.from_bytes(make(str(value).encode()).digest()) % N
            for value in one_of_each(values, levels).to_numpy(common)
        ]
        return look_up(np.array(found, np.uint32), levels.codes, team)

    columns, made = (
        each_column(df, df.columns, buckets),
        empty(len(df) * N, np.int64).reshape(-1, N),
    )
    size = max(1, (1 << 15) // N)
    rows = np.arange(1, size + 1, dtype=np.uint32)

    def count(piece: slice) -> None:
        for tile in tiles_of(piece.stop - piece.start, size):
            at, n_rows = piece.start + tile.start, tile.stop - tile.start
            counts = zeros((n_rows + 1) * N, np.int64)  # row 0 takes what has no bucket
            for column in columns:
                tally(rows[:n_rows], column[at : at + n_rows], None, None, N, 0, 1, counts)
            made[at : at + n_rows] = counts[N:].reshape(n_rows, N)

    with team_for(len(df)) as team:
        team.split(len(df), count)
    return pd.DataFrame(made, df.index, copy=False)


def patch() -> None:
    accelerate(library.OneHotEncoder, "get_dummies", _blocks, LEAST_ROWS, "transform")
    accelerate(library.BaseNEncoder, "basen_encode", _blocks, LEAST_ROWS, "transform")
    digits = _with_digits(library.BaseNEncoder.fit_base_n_encoding)
    replace(library.BaseNEncoder, "fit_base_n_encoding", digits)
    accelerate(library.CountEncoder, "_fit_count_encode", _fit_counts, LEAST_ROWS, "fit")
    accelerate(library.CountEncoder, "_transform", _count, LEAST_ROWS // 10, "transform")
    for name in ("hashing_trick_with_np_parallel", "hashing_trick_with_np_no_parallel"):
        accelerate(library.HashingEncoder, name, _hash, LEAST_ROWS // 10, "transform")
