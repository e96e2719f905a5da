"""The numbers that levels are given, and the pool that rare and unseen values share."""

from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from hotcol_engine.hashing import hash_levels
from hotcol_engine.levels import sorted_codes
from hotcol_engine.vocabulary import Vocabulary
from hotcol_kernels.jit import Array

NOWHERE = -1
POOL_SALT = ""  # the same for all columns, which may share a vocabulary


class Codebook(NamedTuple):
    """A place is what users see as a code. The vocabulary's own codes follow the input's cut."""

    vocabulary: Vocabulary
    counts: Array
    places: Array  # int32 per code; NOWHERE for the pool's
    size: int  # all places lie below this
    pool_start: int
    pool_size: int

    def table(self, missing: int | None) -> Array:
        """Each code's place, and then a missing value's. It has `missing`, unless that is None."""
        table = np.append(self.places, np.int32(NOWHERE))
        if self.pool_size:
            pooled = np.flatnonzero(self.places == NOWHERE)
            table[pooled] = self.pool_start
            if self.pool_size > 1:
                table[pooled] += hash_levels(self.vocabulary, POOL_SALT, 0, self.pool_size)[pooled]
        if missing is not None:
            table[self.vocabulary.missing_code or -1] = missing
        return table

    def codes(self) -> Array:
        """Each place's code, or 0 if it is no level's own."""
        codes, own = np.zeros(self.size, np.int64), np.flatnonzero(self.places != NOWHERE)
        codes[self.places[own]] = own
        return codes


@dataclass(frozen=True)
class Numbering:
    """How to give places: to levels, then to missing, then to the pool; or as `reserve` says."""

    by_frequency: bool = False
    reserve: bool = False  # 0 for missing, then the pool, then the levels
    missing_level: bool = False
    min_count: int = 1
    max_levels: int | None = None
    rare_share: float = 0.0
    unknown_buckets: int | None = None

    def codebook(
        self, vocabulary: Vocabulary, counts: Array, kind: str | None, old: Codebook | None = None
    ) -> Codebook:
        """Places in `old`, whose vocabulary this one extends, stay as they are."""
        places, missing = np.full(len(counts), NOWHERE, np.int32), vocabulary.missing_code
        n_pooled = self.unknown_buckets or 1
        size, pool_start, pool_size = (1 + n_pooled, 1, n_pooled) if self.reserve else (0, 0, 0)
        if old:
            places[: len(old.places)] = old.places
            size, pool_start, pool_size = old.size, old.pool_start, old.pool_size
        real = np.ones(len(counts), bool)
        real[[0, missing]] = False
        waiting = real & (places == NOWHERE)
        n_waiting = np.count_nonzero(waiting)
        if (least := self._least_count(counts, real, waiting)) > 1:
            waiting &= counts >= least
        new = sorted_codes(vocabulary, np.flatnonzero(waiting), kind)
        n_rare = n_waiting - len(new)
        if self.by_frequency:
            new = new.take(_falling_order(counts.take(new)))
        if self.missing_level and missing and places[missing] == NOWHERE:
            new = np.append(new, missing)
        places[new] = np.arange(size, size + len(new), dtype=np.int32)
        size += len(new)
        if not pool_size and (n_rare or self.unknown_buckets):
            size, pool_start, pool_size = size + n_pooled, size, n_pooled
        return Codebook(vocabulary, counts, places, size, pool_start, pool_size)

    def _least_count(self, counts: Array, real: Array, waiting: Array) -> int:
        """The rows that a level needs for a place. So equal counts pool together or not at all."""
        least = self.min_count
        if self.rare_share and real.any():
            rising = np.sort(counts[real])
            most_rows = int(Fraction(str(self.rare_share)) * int(counts.sum(dtype=np.uint64)))
            n_rare = np.cumsum(rising, dtype=np.int64).searchsorted(most_rows, "right")
            least = max(least, int(rising[n_rare]) if n_rare < len(rising) else int(rising[-1]) + 1)
        if self.max_levels is not None:
            room = self.max_levels - np.count_nonzero(real & ~waiting)
            if (last_out := np.count_nonzero(waiting) - room - 1) >= 0:
                least = max(least, int(np.partition(counts[waiting], last_out)[last_out]) + 1)
        return least


def _falling_order(counts: Array) -> Array:
    """Stable. NumPy sorts 16-bit numbers by radix, many times faster than others."""
    top = counts.max(initial=0)
    return (top - counts).astype(np.min_scalar_type(top)).argsort(kind="stable")
