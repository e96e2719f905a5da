"""Slow, plain statements of what the steps must give."""

import datetime
import math
import struct
from collections import Counter, defaultdict
from fractions import Fraction

import numpy as np
import xxhash


def level(value):
    """One missing value, and True as 1."""
    return None if value is None or value != value else value


def key_bytes(value):
    value = level(value)
    if value is None:
        return b"\xff"
    if isinstance(value, str | bytes):
        return value.encode() if isinstance(value, str) else value
    if isinstance(value, datetime.date):
        value = int(np.datetime64(value.isoformat()[:26], "us").astype(int)) * 1000
    if math.isfinite(value) and value == int(value) and -(2**63) <= value < 2**64:
        return (int(value) % 2**64).to_bytes(8, "little")
    return struct.pack("<d", value)


def bucket(value, salt, buckets=2**20, seed=0, function=xxhash.xxh3_64_intdigest):
    return function(key_bytes(value), function(salt.encode(), seed)) % buckets


def counts(fitted, new):
    seen = Counter(map(level, fitted))
    return [seen[level(value)] for value in new]


def mix(state):
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        state = (state ^ (state >> shift)) * factor % 2**32
    return state


def row_hashes(numbers, seed, purpose):
    numbers, seed = np.asarray(numbers, np.uint64), xxhash.xxh3_64_intdigest(purpose, seed)
    key = mix(((numbers >> 32) + (seed >> 32)) % 2**32)
    return mix((numbers * 0x9E3779B9 + seed) % 2**32 ^ key)


def folds_of(n_rows, n_folds=5, seed=0, first_row=0):
    rows = np.arange(first_row, first_row + n_rows)
    offsets = (row_hashes(rows // n_folds, seed, b"folds") >> 8) * n_folds >> 24
    return (rows + offsets.astype(int)) % n_folds


def auto_smoothing(groups):
    """Variance within the groups over that between them: by rows (ANOVA) or by groups, if more."""
    n, k = sum(map(len, groups)), len(groups)
    if n == k or k == 1:
        return 1e4
    means, mean = [sum(g) / len(g) for g in groups], sum(map(sum, groups)) / n
    within = sum((y - m) ** 2 for g, m in zip(groups, means, strict=True) for y in g) / (n - k)
    square = sum(len(g) * (m - mean) ** 2 for g, m in zip(groups, means, strict=True)) / (k - 1)
    by_rows = (square - within) / ((n - Fraction(sum(len(g) ** 2 for g in groups), n)) / (k - 1))
    chance = sum(within / len(g) - within / n for g in groups)
    between = max(by_rows, (sum((m - mean) ** 2 for m in means) - chance) / k)
    return min(max(within / between, 0.01), 1e4) if between > 0 else 1e4


def target_means(fitted, targets, new, smooth="auto"):
    groups = defaultdict(list)
    for value, y in zip(fitted, targets, strict=True):
        if level(y) is not None:
            groups[level(value)].append(Fraction(y))
    prior = sum(map(sum, groups.values())) / sum(map(len, groups.values()))
    m = Fraction(auto_smoothing(list(groups.values())) if smooth == "auto" else smooth)
    means = {key: (sum(ys) + m * prior) / (len(ys) + m) for key, ys in groups.items()}
    return [float(means.get(level(value), prior)) for value in new]


def out_of_fold(values, targets, n_folds=5, smooth="auto", seed=0):
    folds, out = folds_of(len(values), n_folds, seed), np.zeros(len(values))
    for fold in set(folds):
        own, others = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
        fitted, ys = ([column[row] for row in others] for column in (values, targets))
        out[own] = target_means(fitted, ys, [values[row] for row in own], smooth)
    return out


def bins(values, edges):
    return [None if level(v) is None else sum(v >= edge for edge in edges) for v in values]


def label_codes(
    fitted, new, min_count=1, max_levels=math.inf, rare_share=0, unknown_buckets=None, reserve=False
):
    seen = Counter(value for value in fitted if value is not None)

    def is_rare(count):
        as_common = sum(n >= count for n in seen.values())
        as_rare = sum(n for n in seen.values() if n <= count)
        small = as_rare <= Fraction(str(rare_share)) * len(fitted)
        return count < min_count or as_common > max_levels or small

    kept, n_pooled = sorted(v for v in seen if not is_rare(seen[v])), unknown_buckets or 1
    pooled = reserve or unknown_buckets or len(kept) < len(seen)

    def code(value):
        if value is None:
            return 0 if reserve else None
        if value in kept:
            return kept.index(value) + reserve * (1 + n_pooled)
        return (1 if reserve else len(kept)) + bucket(value, "", n_pooled) if pooled else -1

    return list(map(code, new))


def weighted_mean(rows, key, smooth):
    """Of (key, target, weight) rows, or None if they have no weight."""
    total = sum(w for _, _, w in rows)
    if not total:
        return None
    prior, own = sum(y * w for _, y, w in rows) / total, [row for row in rows if row[0] == key]
    weight = sum(w for _, _, w in own)
    return (sum(y * w for _, y, w in own) + smooth * prior) / (weight + smooth) if weight else prior
