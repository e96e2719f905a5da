import numpy as np
import pyarrow as pa
import pytest

import hotcol as hc
from tests.layouts import assert_same, shops


def hashes(step, columns):
    return np.column_stack(step.fit_transform(pa.table(columns)).columns)


def grams(text, low, high):
    found = {text[at : at + n] for n in range(low, high + 1) for at in range(len(text) - n + 1)}
    return found or {text}


@pytest.mark.parametrize("sizes", [(1, 1), (2, 4), (3, 3)])
@pytest.mark.parametrize(
    "pair",
    [
        ("Police Officer II", "Police Officer III"),
        ("Senior Librarian", "Library Assistant"),
        ("größe", "grüße"),
        ("東京都港区", "東京都北区"),
        ("abab", "bababa"),
        ("a", "b"),
        ("", "a"),
    ],
)
def test_min_hashes_collide_as_jaccard_says(pair, sizes):
    first, second = hashes(hc.MinHashEncoder(n_components=4000, ngram_range=sizes), {"c": pair})
    left, right = (grams(text, *sizes) for text in pair)
    jaccard = len(left & right) / len(left | right)
    assert np.mean(first == second) == pytest.approx(jaccard, abs=0.03 * (0 < jaccard < 1))


def test_min_hashes_of_every_layout(layout):
    values = pa.array(["a long level of text", None, "", "x"] * 3)
    result = hashes(hc.MinHashEncoder(), {"c": layout(values)})
    assert (result == hashes(hc.MinHashEncoder(n_components=40), {"c": values})[:, :30]).all()
    assert len(np.unique(result, axis=0)) == 4


def test_min_hashes_never_change():
    assert hashes(hc.MinHashEncoder(n_components=2), {"c": ["Oslo", None]}).tolist() == [
        [348348168, 43812299],
        [703865728, 1911380607],
    ]


def test_min_hashes_need_text():
    plan = hc.Plan([hc.MinHashEncoder(n_components=1)], remainder="drop")
    assert plan.fit_transform(shops()).column_names == ["city_0", "user_0"]
    with pytest.raises(hc.HotcolError, match="needs text"):
        hc.MinHashEncoder("brand").fit(shops())


@pytest.mark.parametrize("degrees", [0, 10, 45, 90, 150, 180])
def test_sim_hashes_differ_as_the_angle_says(degrees):
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(20, 2)))[0].T
    angle = np.radians(degrees)
    turned = 3 * (np.cos(angle) * basis[0] + np.sin(angle) * basis[1])
    first, second = hashes(hc.SimHashEncoder(bits=4000), {"v": [basis[0], turned]})
    assert np.mean(first != second) == pytest.approx(degrees / 180, abs=0.025)


def test_columns_and_lists_make_one_vector(small_batches):
    points = np.random.default_rng(0).normal(size=(3000, 3))
    apart = hashes(hc.SimHashEncoder(bits=40), dict(zip("xyz", points.T, strict=True)))
    fixed = pa.FixedSizeListArray.from_arrays(points[:, 1:].ravel(), 2)
    assert (apart == hashes(hc.SimHashEncoder(bits=40), {"x": points[:, 0], "v": fixed})).all()
    packed = hashes(hc.SimHashEncoder(bits=40, packed=True), {"v": list(points)})
    assert (packed[:, 0] == apart @ 2 ** np.arange(40)[::-1]).all()


def test_missing_vectors_stay_missing_and_others_need_one_length():
    step = hc.SimHashEncoder(bits=8, packed=True)
    result = step.fit_transform(pa.table({"v": [None, [1.0, None], [1.0, 2.0]]}))
    assert_same(result, pa.table({"simhash": [None, None, 63]}))
    with pytest.raises(hc.HotcolError, match=r"3 numbers in row 1.*had 2"):
        step.transform(pa.table({"v": [[1, 2], [1, 2, 3]]}))
