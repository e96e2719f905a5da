import gzip

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from safetensors.numpy import save_file
from sklearn.base import clone

import hotcol as hc

MATRIX = np.array([[0.5, -1], [2, 3], [4, 8]], np.float32)
WORDS = ["the", '"', "São Paulo"]
TEXT = "".join(f"{word} {a} {b} \n" for word, (a, b) in zip(WORDS, MATRIX, strict=True))
NAN = [np.nan] * 2


def vectors(step, values):
    return step.set_output(transform="numpy").fit_transform(pa.table({"c": values}))


@pytest.mark.parametrize("vector", [False, True])
def test_rows_by_index_and_means_of_lists(small_batches, layout, vector):
    matrix, ids = np.random.default_rng(0).normal(size=(50, 600)), np.arange(1200) % 53 - 1
    result = vectors(hc.Embedding("c", matrix, vector=vector), layout(pa.array(ids)))
    known = (ids >= 0) & (ids < 50)
    assert (result[known] == matrix[ids[known]]).all()
    assert np.isnan(result[~known]).all()
    result = vectors(
        hc.Embedding("c", MATRIX, vector=vector), [[0, 1, 1, 2], [None, 2, 7], [], None]
    )
    np.testing.assert_array_equal(result, np.float32([[2.125, 3.25], [4, 8], NAN, NAN]))


def word2vec(words):
    rows = (
        word.encode() + b" " + row.tobytes() + b"\n"
        for word, row in zip(words, MATRIX, strict=True)
    )
    return b"3 2\n" + b"".join(rows)


FILES = {
    "glove.txt": TEXT.encode(),
    "old.txt": TEXT.replace("\n", "\r").encode(),
    "words.vec": f"\ufeff3 2\n{TEXT}\n".replace("\n", "\r\n").encode(),
    "tabs.tsv.gz": gzip.compress(TEXT.replace(" 0.5 ", "\t5e-1\t").encode()),
    "words.bin": word2vec(["the", '"', "São_Paulo"]),
}


@pytest.mark.parametrize("name", FILES)
def test_files_of_words_are_read_and_kept(tmp_path, name):
    (path := tmp_path / name).write_bytes(FILES[name])
    words = [word.replace(" ", "_") if "bin" in name else word for word in WORDS]
    step, table = hc.Embedding("c", path), pa.table({"c": [*words, "?"]})
    np.testing.assert_array_equal(vectors(step, table[0]), [*MATRIX, NAN])
    step.save(tmp_path / "fit")
    path.unlink()
    np.testing.assert_array_equal(
        clone(hc.load(tmp_path / "fit")).fit_transform(table), [*MATRIX, NAN]
    )


def test_matrices_from_files_and_frames(tmp_path):
    np.save(tmp_path / "a.npy", MATRIX.astype(np.float16))
    save_file({"bias": MATRIX[0], "table": MATRIX}, tmp_path / "one.safetensors")
    save_file({"other": -MATRIX, "table": MATRIX}, tmp_path / "two.safetensors")
    header = b'{"t": {"dtype": "BF16", "shape": [3, 2], "data_offsets": [0, 12]}}'
    brain = len(header).to_bytes(8, "little") + header + MATRIX.view("u2")[:, 1::2].tobytes()
    (tmp_path / "brain.safetensors").write_bytes(brain)
    for name in ("a.npy", "one.safetensors", "brain.safetensors"):
        assert (vectors(hc.Embedding("c", tmp_path / name), [2, 0]) == MATRIX[[2, 0]]).all()
    step = hc.Embedding("c", tmp_path / "two.safetensors", levels=WORDS)
    with pytest.raises(hc.HotcolError, match="tensor="):
        vectors(step, WORDS)
    assert (vectors(step.set_params(tensor="table"), WORDS) == MATRIX).all()
    assert (vectors(hc.Embedding("c", pd.DataFrame(MATRIX, WORDS)), WORDS) == MATRIX).all()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", TEXT + "short 1.0\n", "'short 1.0' is not a word and 2"),
        ("a.txt", TEXT + "long 1.0 2.0 3.0\n", "'long 1.0 2.0 3.0' is not"),
        ("a.txt", "4 2\n" + TEXT, "first line says 4"),
        ("a.txt", "", "empty"),
        ("a.txt", "a,1,2\n", "not a word and numbers"),
        ("a.bin", word2vec("abc")[:-5], "ends after 2"),
        ("a.npy", b"nonsense", "Cannot read"),
        ("a.safetensors", b"nonsense", "Cannot read"),
    ],
)
def test_damaged_files(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    with pytest.raises(hc.HotcolError, match=message):
        vectors(hc.Embedding("c", tmp_path / name), ["a"])


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (hc.Embedding("c", MATRIX), "levels="),
        (hc.Embedding("c", MATRIX, levels=["a"]), "a list of 3"),
        (hc.Embedding("c", {"a": [1], "b": [1, 2]}), "one length"),
        (hc.Embedding("c", MATRIX, levels=WORDS, unknown="error"), "never saw"),
    ],
)
def test_bad_tables(step, message):
    with pytest.raises(hc.HotcolError, match=message):
        vectors(step, ["a"])


def test_a_table_of_levels_and_lists():
    table = pa.table({"word": WORDS, "vector": MATRIX.tolist()})
    assert (vectors(hc.Embedding("c", table), WORDS) == MATRIX).all()
    with pytest.raises(hc.HotcolError, match="one of lists"):
        vectors(hc.Embedding("c", pa.table({"id": [10], "x": [0.5]})), [10])
