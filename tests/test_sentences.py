"""TextEmbedding, with a real model. `make model` fetches it; without it these tests skip."""

import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hotcol as hc
from hotcol.steps.extraction import sentences

MODEL = Path(__file__).parents[1] / "build/model"
pytestmark = pytest.mark.skipif(not (MODEL / "modules.json").exists(), reason="needs `make model`")
TEXTS = [
    "The parcel arrived two days late.",
    "Delivery of my package was delayed.",
    "She plays the cello in an orchestra.",
    "A woman performs music on a string instrument.",
]


def test_paraphrases_are_nearer_than_unrelated_sentences():
    vectors = hc.TextEmbedding(model=MODEL).fit_transform(np.c_[TEXTS])
    np.testing.assert_allclose(vectors, sentences._model(str(MODEL))[0].encode(TEXTS), atol=1e-5)
    alike = vectors @ vectors.T
    assert min(alike[0, 1], alike[2, 3]) > 0.4 > 0.2 > alike[:2, 2:].max()


def test_each_distinct_text_is_computed_once(small_batches, tmp_path, monkeypatch):
    table = pa.table({"note": [*TEXTS, None, ""] * 500})
    pq.write_table(table, tmp_path / "in.parquet", row_group_size=300)
    model, asked = sentences._model(str(MODEL))[0], []
    encode = model.encode
    monkeypatch.setattr(model, "encode", lambda own, **kw: asked.extend(own) or encode(own, **kw))
    plan = hc.Plan(
        [hc.TextEmbedding(model=MODEL, n_components=8), hc.Imputer(), hc.PCA(n_components=2)]
    )
    assert plan.fit_transform(tmp_path / "in.parquet").shape == (3000, 2)
    assert sorted(asked) == sorted([*TEXTS, ""])
    result = hc.TextEmbedding(model=MODEL, n_components=2).fit_transform(table)
    assert result["note_1"].is_null().to_pylist() == table["note"].is_null().to_pylist()


def test_a_saved_fit_knows_its_model(tmp_path):
    shutil.copytree(MODEL, folder := tmp_path / "model")
    step = hc.TextEmbedding(model=folder, vector=True).fit(table := pa.table({"note": TEXTS}))
    step.save(tmp_path / "fit")
    assert hc.load(tmp_path / "fit").transform(table) == step.transform(table)
    changed = sentences._model(str(folder))[0]
    next(changed.parameters()).data *= -1
    changed.save(str(folder))
    sentences._model.cache_clear()
    with pytest.raises(hc.HotcolError, match="other vectors than it did in the fit"):
        hc.load(tmp_path / "fit").transform(table)
    with pytest.raises(hc.HotcolError, match="cannot load the model"):
        hc.TextEmbedding(model=tmp_path).fit(table)
