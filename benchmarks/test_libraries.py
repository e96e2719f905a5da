"""Categories, against the encoder libraries

`fit_transform` of a pandas frame of a million Arrow-backed strings, by levels. MinHash at a million
levels has 20,000 rows.
"""

import category_encoders as ce
import numpy as np
import pytest
import skrub
from sklearn import preprocessing
from sklearn.feature_extraction import FeatureHasher

import hotcol as hc
from benchmarks.data import N_ROWS, make_labels, make_table
from hotcol.bench.data import random_strings

levels = pytest.mark.parametrize("n_levels", [10**3, 10**6], ids=["1e3", "1e6"])


def as_matrix(step):
    return step.set_output(transform="sparse")


def same(ours, theirs):
    """scikit-learn's codes are ours; category_encoders numbers levels as they come."""
    return len(np.unique(np.c_[ours, theirs], axis=0)) == len(np.unique(ours, axis=0))


def close(ours, theirs):
    """Folds and smoothing differ, so the values agree only roughly, once levels have some rows."""
    return len(ours) < 10**6 or np.corrcoef(ours[-1000:].T, theirs[-1000:].T)[0, 1] > 0.3


def as_many(ours, theirs):
    return ours.nnz == theirs.nnz


def cases(frame):
    """Each step, its peers, and a check of their answers."""
    order = frame["c0"].unique().tolist()
    mapping = [{"col": "c0", "mapping": {level: n for n, level in enumerate(order)}}]
    ordinal, target = preprocessing.OrdinalEncoder, preprocessing.TargetEncoder()
    return {
        "label": (hc.LabelEncoder(), [ordinal(), ce.OrdinalEncoder()], same),
        "rare": (hc.LabelEncoder(min_count=2), [ordinal(min_frequency=2)], same),
        "ordinal": (
            hc.OrdinalEncoder(order=order),
            [ordinal(categories=[order]), ce.OrdinalEncoder(mapping=mapping)],
            same,
        ),
        "one-hot": (as_matrix(hc.OneHotEncoder()), [preprocessing.OneHotEncoder()], as_many),
        "binary": (hc.BinaryEncoder(), [ce.BinaryEncoder()], same),
        "frequency": (hc.FrequencyEncoder(normalize=False), [ce.CountEncoder()], same),
        "target": (hc.TargetEncoder(), [target, ce.TargetEncoder()], close),
        "time": (hc.TargetEncoder("c0", time="t"), [ce.CatBoostEncoder()], close),
        "evidence": (hc.WoEEncoder(), [ce.WOEEncoder()], close),
        "features": (as_matrix(hc.FeatureHasher()), [FeatureHasher(input_type="string")], as_many),
    }


STEPS = [
    "label",
    "rare",
    "ordinal",
    "one-hot",
    "binary",
    "frequency",
    "target",
    "time",
    "evidence",
    "features",
]


@levels
@pytest.mark.parametrize("step", STEPS)
def test_library(race, step, n_levels):
    frame = make_table("8-byte", n_levels, 1, N_ROWS // 10).to_pandas()
    ours, peers, agree = cases(frame)[step]
    labels = make_labels(len(frame)) | (frame["c0"] < "4").to_numpy()
    own = frame.assign(t=np.arange(len(frame))) if step == "time" else frame
    theirs = [[cell] for cell in frame["c0"].tolist()] if step == "features" else frame
    expected = ours.fit_transform(own, labels)

    def check(_, answer):
        if agree is as_many:
            assert agree(expected, answer)
        else:
            assert agree(expected.filter(like="c0").to_numpy(float), np.asarray(answer, float))

    calls = {
        type(peer).__module__.split(".")[0]: lambda peer=peer: peer.fit_transform(theirs, labels)
        for peer in peers
    }
    race(lambda: ours.fit_transform(own, labels), calls, 20, check)


@levels
def test_min_hash(race, n_levels):
    """On fewer rows where they are nearly all distinct, as skrub would take many minutes."""
    rng, n_rows = np.random.default_rng(0), N_ROWS // (10 if n_levels == 10**3 else 500)
    words = random_strings(rng, n_levels, 5, 30).take(rng.integers(0, n_levels, n_rows))
    column = words.to_pandas().rename("c0")
    expected = hc.MinHashEncoder().fit_transform(column)

    def check(_, answer):
        assert answer.shape == expected.shape
        assert len(answer.drop_duplicates()) == len(expected.drop_duplicates())

    peers = {"skrub": lambda: skrub.MinHashEncoder().fit_transform(column)}
    race(lambda: hc.MinHashEncoder().fit_transform(column), peers, 10, check)
