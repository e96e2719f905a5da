"""The hashing trick: from keys to buckets."""

import numpy as np

from hotcol_kernels.jit import BLOCK, Array, Word, kernel, stage, u64
from hotcol_kernels.keys import MISSING, Keys, KeyView, read_keys
from hotcol_kernels.machine import address_of, choose, multiply_wide, prefetch, scratch
from hotcol_kernels.murmur3 import murmur3_block
from hotcol_kernels.xxh3 import xxh3_block


@stage
def _to_buckets(hashes: Array, tags: Array, buckets: Word, missing: Word, out: Array) -> None:
    if buckets & (buckets - u64(1)):
        inverse = ~u64(0) // buckets  # Barrett reduction: the quotient is at most one short
        for row in range(len(out)):
            rest = hashes[row] - multiply_wide(hashes[row], inverse)[1] * buckets
            out[row] = choose(tags[row] == MISSING, missing, min(rest, rest - buckets))
    else:
        for row in range(len(out)):
            bucket = out.dtype.type(hashes[row] & (buckets - u64(1)))
            out[row] = choose(tags[row] != MISSING, bucket, missing)


@kernel
def hash_keys(view: KeyView, start: int, numbers: Array, secret: Array | None, out: Array) -> None:
    """Give the rows from `start` their buckets: by XXH3, or without a `secret` by Murmur3.

    `numbers` holds, as uint64, the seed, the number of buckets (0 for 2^64) and the bucket of
    missing values.
    """
    seed, buckets, missing = numbers[0], numbers[1], numbers[2]
    keys = Keys(scratch(np.uint64), scratch(np.int32), scratch(np.int64))
    hashes = scratch(np.uint64)
    for first in range(0, len(out), BLOCK):
        n_rows = min(BLOCK, len(out) - first)
        for line in range(0, BLOCK * out.itemsize, 64):
            prefetch(address_of(out) + first * out.itemsize + line)
        extent = read_keys(view, start + first, n_rows, keys)
        if secret is None:
            murmur3_block(keys, n_rows, extent.longest, seed, hashes)
        else:
            xxh3_block(keys, n_rows, extent, address_of(secret), seed, hashes)
        _to_buckets(hashes, keys.tags, buckets, missing, out[first : first + n_rows])
