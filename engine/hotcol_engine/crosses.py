"""Combinations of columns, numbered from their columns' codes and never spelt out."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from hotcol_engine.buffers import empty, to_arrow
from hotcol_engine.columns import Column
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.graph import Field
from hotcol_engine.hashing import hash_column
from hotcol_engine.levels import sorted_codes
from hotcol_engine.rows import Rows
from hotcol_engine.sorting import sorting_order
from hotcol_engine.states.pool import Moved
from hotcol_engine.team import Team
from hotcol_engine.vocabulary import TooManyLevelsError, Vocabulary
from hotcol_kernels.crosses import join_codes, mix_sums
from hotcol_kernels.jit import Array

MAX_COMBINATIONS = 2**24

# A cross is a dict. Its "chain" has a vocabulary for each column after the first, of pairs: the
# code so far, and that column's. "vocabulary" is the last of them, and "places" numbers its codes.
Crossed = dict[str, Any]


def _pairs(left: Array, right: Array, team: Team) -> Column:
    pairs = empty(len(left), np.int64)
    team.split(len(left), lambda rows: join_codes(left[rows], right[rows], pairs[rows]))
    return [to_arrow(pairs)]


def last_pairs(
    chain: Sequence[Vocabulary], codes: Sequence[Array], add: bool, team: Team
) -> Column:
    """The keys for the chain's last vocabulary. `codes` has those of each column."""
    pairs = _pairs(codes[0], codes[1], team)
    for number, vocabulary in enumerate(chain[:-1], 2):
        so_far = vocabulary.add(pairs, team) if add else vocabulary.find(pairs, team)
        pairs = _pairs(so_far, codes[number], team)
    return pairs


def members(chain: Sequence[Vocabulary]) -> list[Array]:
    """Each column's code in every combination, from code 1."""
    found, codes = [], np.arange(1, chain[-1].n_codes)
    for vocabulary in reversed(chain):
        pairs = vocabulary.words.take(codes)
        found.append(pairs.astype(np.uint32))
        codes = (pairs >> 32).astype(np.uint32)
    return [codes, *reversed(found)]


def ranks(vocabulary: Vocabulary, kind: str | None) -> Array:
    """Each code's place in the order of the levels, with missing last."""
    codes = np.arange(1, vocabulary.n_codes)
    order = sorted_codes(vocabulary, codes[codes != vocabulary.missing_code], kind)
    out = np.full(vocabulary.n_codes, len(order), np.int64)
    out[order] = np.arange(len(order))
    return out


def numbered(chain: list[Vocabulary], column_ranks: Sequence[Array], old: Array | None) -> Crossed:
    """Number the combinations that `old` places lack, in order. Code 0 is -1."""
    old = np.full(1, -1, np.int32) if old is None else old
    keys = [
        r.take(own[len(old) - 1 :]) for r, own in zip(column_ranks, members(chain), strict=True)
    ]
    sizes = list(map(len, column_ranks))
    fit = math.prod(sizes) < 2**63
    order = sorting_order(np.ravel_multi_index(keys, sizes)) if fit else np.lexsort(keys[::-1])
    new = np.empty(len(order), np.int32)
    new[order] = np.arange(len(old) - 1, chain[-1].n_codes - 1, dtype=np.int32)
    return {"chain": chain, "vocabulary": chain[-1], "places": np.concatenate([old, new])}


def too_many(name: str) -> HotcolError:
    return HotcolError(
        f"Cross: with {show(name)} there are more than {MAX_COMBINATIONS:,} combinations, which is "
        "the limit for an exact cross. Give buckets= to hash them."
    )


class Combinations:
    """A state: the levels of some columns, and those of each group of them."""

    def __init__(
        self, fields: tuple[Field, ...], groups: tuple[tuple[Field, tuple[int, ...]], ...]
    ) -> None:
        """A group is the output, and the numbers of its columns."""
        self.fields, self._groups = fields, groups
        self.vocabularies = [Vocabulary() for _ in fields]
        for field, vocabulary in zip(fields, self.vocabularies, strict=True):
            vocabulary.column = field.name
        self.chains = [[Vocabulary(MAX_COMBINATIONS) for _ in own[1:]] for _, own in groups]

    def update(self, rows: Rows) -> None:
        columns = zip(self.fields, self.vocabularies, strict=True)
        codes = [vocabulary.add(rows.column(field), rows.team) for field, vocabulary in columns]
        for (output, own), chain in zip(self._groups, self.chains, strict=True):
            pairs = partial(last_pairs, chain, [codes[n] for n in own], True, rows.team)
            try:
                rows.add_levels(output, chain[-1], pairs)
            except TooManyLevelsError:
                raise too_many(output.name) from None
            if sum(chain[-1].n_codes - 1 for chain in self.chains) > MAX_COMBINATIONS:
                raise too_many(output.name)

    def merge(self, other: Combinations, moved: Moved) -> None:
        codes = list(map(moved.absorb, self.vocabularies, other.vocabularies, strict=True))
        for (output, own), chain, theirs in zip(
            self._groups, self.chains, other.chains, strict=True
        ):
            columns = [codes[n].take(found) for n, found in zip(own, members(theirs), strict=True)]
            try:
                chain[-1].add(last_pairs(chain, columns, True, moved.team), moved.team)
            except TooManyLevelsError:
                raise too_many(output.name) from None
            if sum(chain[-1].n_codes - 1 for chain in self.chains) > MAX_COMBINATIONS:
                raise too_many(output.name)


def hashed_crosses(
    rows: Rows, fields: Sequence[Field], groups: Sequence[Sequence[int]], seed: int, buckets: int
) -> list[Array]:
    """Each group's buckets, from the sum of its columns' salted hashes."""
    team = rows.team
    hashes = [hash_column(rows.column(f), "xxh3", f.name, seed, 2**31, team) for f in fields]

    def cross(group: Sequence[int]) -> Array:
        out = empty(rows.n_rows, np.int32)

        def fill(at: slice) -> None:
            first = hashes[group[0]][at]
            for number in group[1:-1]:
                first = first + hashes[number][at]
            mix_sums(first, hashes[group[-1]][at], buckets, out[at])

        team.split(rows.n_rows, fill)
        return out

    return list(map(cross, groups))
