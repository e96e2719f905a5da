"""The same calls with and without the accelerator, and what must then be equal."""

import re
import warnings
from collections import Counter
from contextlib import contextmanager

import numpy as np
import pandas as pd
import polars as pl
from hypothesis import strategies as st
from scipy import sparse

from hotcol.accel import libraries, patching


@contextmanager
def accelerated():
    """Even tiny inputs. Yields the paths that were taken."""
    patching.calls.clear()
    libraries.switch(patching.Settings(tiny=True, strict=False, verbose=False))
    try:
        yield patching.calls
    finally:
        libraries.switch(None)


def _outcome(call):
    np.random.seed(0)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = call()
        except Exception as error:
            return type(error), str(error)[:40]
    said = Counter((warning.category, str(warning.message)) for warning in caught)
    return result, set(said), np.random.random(), said.total()


def assert_alike(ours, theirs, tolerance=1e-9):
    assert type(ours) is type(theirs)
    close = {"rtol": tolerance, "atol": tolerance}
    if isinstance(ours, pd.DataFrame):
        pd.testing.assert_frame_equal(ours, theirs, check_index_type=True, **close)
    elif isinstance(ours, pd.Series):
        pd.testing.assert_series_equal(ours, theirs, check_index_type=True, **close)
    elif isinstance(ours, pl.DataFrame):
        assert_alike(ours.to_pandas(), theirs.to_pandas(), tolerance)
    elif sparse.issparse(ours):
        parts = ((own.shape, own.data, own.indices, own.indptr) for own in (ours, theirs))
        assert_alike(*parts, tolerance)
    elif isinstance(ours, np.ndarray):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        assert ours.flags.writeable == theirs.flags.writeable
        if ours.dtype == object:
            assert_alike(ours.tolist(), theirs.tolist(), tolerance)
        elif ours.dtype.kind == "f":
            assert ours.flags.c_contiguous == theirs.flags.c_contiguous
            tolerance = max(tolerance, 4 * float(np.finfo(ours.dtype).eps))
            np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)
        else:
            np.testing.assert_array_equal(ours, theirs)
    elif isinstance(ours, list | tuple):
        assert len(ours) == len(theirs), (ours, theirs)
        for own, other in zip(ours, theirs, strict=True):
            assert_alike(own, other, tolerance)
    elif isinstance(ours, dict):
        assert sorted(map(str, ours)) == sorted(map(str, theirs))
        for key in (key for key in ours if not pd.isna(key)):
            assert_alike(ours[key], theirs[key], tolerance)
    elif hasattr(ours, "get_params") or hasattr(ours, "split_") or hasattr(ours, "n_splits"):
        assert_alike(vars(ours), vars(theirs), tolerance)
    elif hasattr(ours, "tck"):
        assert_alike(ours.tck, theirs.tck, tolerance)
    elif isinstance(ours, float | np.floating):
        np.testing.assert_allclose(ours, theirs, **close)
    else:
        assert ours is theirs or ours == theirs


def same(call, tolerance=1e-9):
    """Returns the paths that the accelerator took."""
    theirs = _outcome(call)
    with accelerated() as paths:
        ours = _outcome(call)
    assert_alike(ours[:3], theirs[:3], tolerance)
    taken = {path for _, path in paths}
    if len(theirs) > 2:  # a valid call falls back for a reason, and not by a fault of ours
        assert not any(re.match(r"(?!Arrow)\w+Error: ", path) for path in taken), taken
        assert ours[3] <= theirs[3]  # warnings
    return taken


def lifecycle(make, train, new, y=None):
    """All that a user sees of an estimator."""

    def call():
        fitted, other = make(), make()
        first = fitted.fit_transform(train) if y is None else fitted.fit_transform(train, y)
        return first, fitted, fitted.transform(new), other.fit(train, y)

    return call


WORDS = ["b", "a", "", "é", "nan", "a long word past eight bytes", "Z", "10"]
KINDS = {
    "str": lambda picks: pd.Series(_pick(WORDS, picks, None), dtype="str"),
    "string": lambda picks: pd.Series(_pick(WORDS, picks, None), dtype="string"),
    "objects, None": lambda picks: pd.Series(_pick(WORDS, picks, None), dtype=object),
    "objects, NaN": lambda picks: pd.Series(_pick(WORDS, picks, np.nan), dtype=object),
    "objects, both": lambda picks: pd.Series(
        _pick([*WORDS[1:], None], picks, np.nan), dtype=object
    ),
    "number objects": lambda picks: pd.Series(
        _pick([3, 1, 2.5, 0, 7, 9, -1, 4], picks, np.nan), dtype=object
    ),
    "category": lambda picks: pd.Series(_pick(WORDS, picks, None), dtype="category"),
    "ordered": lambda picks: pd.Series(pd.Categorical(_pick(WORDS, picks, None), WORDS, True)),
    "number category": lambda picks: pd.Series(
        _pick(range(9, 0, -1), picks, None), dtype="category"
    ),
    "int": lambda picks: pd.Series([(5 - pick) * 2**55 + 1 for pick in picks]),
    "int8": lambda picks: pd.Series(picks, dtype="int8"),
    "nullable": lambda picks: pd.Series(_pick(range(8), picks, None), dtype="Int64"),
    "float": lambda picks: pd.Series(_pick(np.arange(8) / -2, picks, np.nan)),
    "float32": lambda picks: pd.Series(_pick(np.arange(8) / 10, picks, np.nan), dtype="float32"),
    "bool": lambda picks: pd.Series([pick % 2 == 0 for pick in picks]),
}


def _pick(values, picks, missing):
    return [missing if pick < 0 else values[pick] for pick in picks]


@st.composite
def tables(draw):
    """A frame to fit, one to transform, which may hold new and missing values, and a target."""
    kinds = draw(st.lists(st.sampled_from(sorted(KINDS)), min_size=1, max_size=2))
    rng, frames = np.random.default_rng(draw(st.integers(0, 999))), []
    for n_rows in (30, 12):
        lowest, highest = draw(st.integers(-1, 0)), draw(st.sampled_from([1, 4, 8]))
        picks = rng.integers(lowest, highest, (len(kinds), n_rows)).tolist()
        columns = {f"c{n}": KINDS[kind](picks[n]) for n, kind in enumerate(kinds)}
        frames.append(pd.DataFrame(columns).set_axis(np.arange(n_rows)[::-1] * 2))
    return *frames, pd.Series(rng.permutation(30) % 2, frames[0].index)
