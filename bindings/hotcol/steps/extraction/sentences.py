"""Texts as the vectors that a language model gives them."""

import os
import threading
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from hotcol.extras import require
from hotcol.options import check_integer, refuse
from hotcol.steps.embedding import rows_of
from hotcol.steps.numeric import Wide
from hotcol_engine.buffers import for_kernel
from hotcol_engine.columns import Column
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.graph import VALUES, WORDS, Learned, Made, Node
from hotcol_engine.rows import Rows
from hotcol_engine.states.pool import States
from hotcol_engine.vocabulary import Vocabulary
from hotcol_kernels.jit import Array

_PROBE = "A sentence by which to know the model again."
_CALL_TEXTS = 4096
_lock = threading.RLock()  # a model uses all cores, and its tokenizer takes one caller


@lru_cache(maxsize=2)
def _model(name: str) -> tuple[Any, Array]:
    """A model, and its vector for the probe. No code that comes with it is run."""
    library = require("sentence_transformers", "text", "TextEmbedding")
    try:
        model = library.SentenceTransformer(name, device="cpu", trust_remote_code=False)
        return model, np.asarray(model.encode(_PROBE, show_progress_bar=False), np.float32)
    except Exception as error:  # each file format has its own
        raise HotcolError(f"TextEmbedding cannot load the model {show(name)}: {error}") from error


@dataclass(eq=False, repr=False)
class TextEmbedding(Wide):
    """A sentence vector for each text, from a `model` on Hugging Face or in a folder.

    Each distinct text is computed once. `n_components` keeps only the first numbers of a vector,
    which suits models that were trained for it. A fit names its model, and does not hold it.
    """

    takes, gives, nullable = WORDS, VALUES, True

    model: Any = "sentence-transformers/all-MiniLM-L6-v2"
    _: KW_ONLY
    n_components: int | None = None

    def _check(self) -> None:
        self._require_floats()
        if not isinstance(self.model, str | os.PathLike) or not str(self.model):
            raise refuse(self, "model", "a name on Hugging Face, or a folder")
        folder = os.path.expanduser(self.model)
        self.model = os.path.abspath(folder) if os.path.isdir(folder) else os.fspath(self.model)
        if self.n_components is not None:
            self.n_components = check_integer(self, "n_components", 1, 2**14)

    def outputs(self, node: Node, states: States | None) -> list[Made]:
        probe = (node.learned or self.learn(node, states))["probe"]
        if (self.n_components or 0) > len(probe):
            raise refuse(self, "n_components", f"at most {len(probe)}, the model's width")
        return self._floats(node, range(self.n_components or len(probe)))

    def learn(self, node: Node, states: States | None, *filled: Any) -> Learned:
        with _lock:
            return {"probe": _model(self.model)[1]}

    def encode(self, node: Node, rows: Rows) -> list[Column]:
        probe, vocabulary = node.learned["probe"], Vocabulary()
        codes = vocabulary.add(rows.column(node.input), rows.team)
        if vocabulary.missing_code:
            codes = np.where(codes == vocabulary.missing_code, np.uint32(0), codes)
        texts, width = vocabulary.values(), self.n_components or len(probe)
        with _lock:
            known: dict[bytes, Array] = rows.run.remembered.setdefault(self.model, {})
            new = [text for text in texts if text is not None and text not in known]
            known.update(zip(new, self._vectors(new, probe), strict=True))
            table = np.zeros((len(texts), width), self.dtype or "float32")
            for row, text in zip(table, texts, strict=True):
                row[:] = 0 if text is None else known[text][:width]
            if len(known) * (probe.nbytes + 400) > rows.team.memory.kept_bytes:
                known.clear()
        return rows_of(for_kernel(table), codes, None, self.vector, rows)

    def _vectors(self, texts: list[bytes], probe: Array) -> list[Array]:
        model, now = _model(self.model)
        if now.shape != probe.shape or np.linalg.norm(now - probe) > 1e-2 * np.linalg.norm(probe):
            raise HotcolError(
                f"The model {show(self.model)} gives other vectors than it did in the fit. "
                "Restore it, or fit again."
            )
        found: list[Array] = []
        for start in range(0, len(texts), _CALL_TEXTS):
            own = [text.decode(errors="replace") for text in texts[start : start + _CALL_TEXTS]]
            found.extend(model.encode(own, show_progress_bar=False))
        return found
