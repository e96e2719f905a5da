import pickle

import numpy as np
import pyarrow as pa
import pytest
import xxhash

from benchmarks.data import KINDS
from hotcol_engine.team import Team
from hotcol_engine.vocabulary import TooManyLevelsError, Vocabulary
from hotcol_kernels import xxh3

N_ROWS = 400_000
SHAPES = {
    **KINDS,
    "rising": lambda rng, n, k: np.arange(n) * k // n - 50,
    "falling": lambda rng, n, k: -np.arange(n) * k // n,
    "dense, then far": lambda rng, n, k: rng.integers(0, k, n) << 40 * (np.arange(n) > n // 2),
    "dense with nulls": lambda rng, n, k: pa.array(rng.integers(0, k, n), mask=rng.random(n) < 0.1),
    "whole and not": lambda rng, n, k: rng.integers(0, k, n) / 2,
    "near the ends": lambda rng, n, k: rng.integers(0, k, n) + (2**63 - k // 2 - 1),
    "skewed": lambda rng, n, k: pa.array(rng.zipf(1.2, n) % k).cast(pa.string()),
}


def by_first_appearance(array):
    return array.dictionary_encode(null_encoding="encode").indices.to_numpy() + 1


def assert_same_levels(codes, array):
    """Rows have equal codes exactly if their values are equal, and no row has none."""
    assert codes.all()
    np.testing.assert_array_equal(by_first_appearance(pa.array(codes)), by_first_appearance(array))


@pytest.mark.parametrize("n_levels", [3, 2000, 150_000])
@pytest.mark.parametrize("shape", SHAPES)
def test_codes_match_pyarrow_on_any_number_of_threads(shape, n_levels):
    array = pa.array(SHAPES[shape](np.random.default_rng(0), N_ROWS, n_levels))
    for threads in (1, 3):
        with Team(threads) as team:
            vocabulary = Vocabulary()
            head = vocabulary.add([array[:999]], team)
            codes = np.append(head, vocabulary.add([array[999:70_000], array[70_000:]], team))
            assert_same_levels(codes, array)
            assert vocabulary.n_codes == codes.max() + 1 == len(array.unique()) + 1
            np.testing.assert_array_equal(vocabulary.find([array], team), codes)
    copy = pickle.loads(pickle.dumps(vocabulary))
    np.testing.assert_array_equal(copy.find([array], Team()), codes)


def test_unseen_keys_get_code_0():
    vocabulary = Vocabulary()
    vocabulary.add([pa.array(np.arange(0, 5000, 2))], Team())
    wanted = np.arange(-10_000, 20_000)
    found = vocabulary.find([pa.array(wanted)], Team()) > 0
    np.testing.assert_array_equal(found, (wanted % 2 == 0) & (wanted >= 0) & (wanted < 5000))


def test_keys_with_one_digest_stay_apart():
    # XXH3 multiplies by a key's first word xor the secret's, so this one blots out the second.
    start = xxh3.make_secret(0)[:1].tobytes()
    keys = [start + n.to_bytes(8, "little") + b"the same ending." for n in range(50)]
    assert len(set(map(xxhash.xxh3_64_intdigest, keys))) == 1
    vocabulary, array = Vocabulary(), pa.array(keys[:40] * 100)
    assert_same_levels(vocabulary.add([array], Team()), array)
    assert not vocabulary.find([pa.array(keys[40:])], Team()).any()


def test_unused_dictionary_entries_are_not_levels():
    vocabulary = Vocabulary()
    vocabulary.add([pa.DictionaryArray.from_arrays([2, 2, 2, 2], ["a", "b", "c"])], Team())
    assert vocabulary.values() == [b"c"]


def test_the_limit():
    with pytest.raises(TooManyLevelsError, match="more than 10 levels"):
        Vocabulary(10).add([pa.array(range(11))], Team())
