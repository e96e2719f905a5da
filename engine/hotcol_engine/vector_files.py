"""Tables of learned vectors, as other tools save them."""

import io
import re
from collections.abc import Iterator
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hotcol_engine.buffers import byte_strings, to_arrow, values_of
from hotcol_engine.errors import HotcolError, InputNotFoundError, nearest, reading, show
from hotcol_engine.sources.csv.layout import open_bytes
from hotcol_engine.sources.paths import table_suffix
from hotcol_engine.storage import PathLike, expand_home
from hotcol_kernels.jit import Array

_LINES, _LINE_BYTES = 1 << 12, 1 << 22
_HEADER = re.compile(rb"\s*(\d+)\s+(\d+)\s*")
_NUMBER = re.compile(rb"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def read_vectors(given: PathLike, tensor: str | None) -> tuple[pa.Array | None, Array]:
    """The words, if the format has any, and the matrix."""
    if not (path := expand_home(given)).is_file():
        raise InputNotFoundError(f"There is no file of vectors {given}.")
    suffix = table_suffix(path)
    if suffix == ".safetensors":
        return None, _from_safetensors(path, tensor)
    with open_bytes(path) as stream:
        file = io.BufferedReader(stream)  # type: ignore[type-var]
        try:
            if suffix == ".npy":
                return None, np.load(io.BytesIO(file.read()), allow_pickle=False)
            parts = list(_from_binary(file) if suffix == ".bin" else _from_text(file))
            if not parts:
                raise ValueError("it is empty")
        except ValueError as error:
            raise HotcolError(
                f"Cannot read vectors from {path}: {error}. The formats are .npy, .safetensors, "
                "word2vec's .bin, and text with a word and its numbers on each line."
            ) from None
    words, matrices = zip(*parts, strict=True)
    return pa.concat_arrays(words), np.concatenate(matrices)


def _from_safetensors(path: Path, tensor: str | None) -> Array:
    try:
        import safetensors
    except ImportError:
        raise HotcolError(f"Reading {path} needs an extra: pip install safetensors") from None
    try:
        with reading(path), safetensors.safe_open(path, "numpy") as file:
            names = [n for n in file.keys() if len(file.get_slice(n).get_shape()) == 2]  # noqa: SIM118
            if (name := names[0] if tensor is None and len(names) == 1 else tensor) not in names:
                raise HotcolError(
                    f"Name a matrix of {path} in tensor=. {nearest(tensor or '', names)}"
                )
            if file.get_slice(name).get_dtype() != "BF16":
                matrix: Array = file.get_tensor(name)
                return matrix
            raw: Any = dict(safetensors.deserialize(path.read_bytes()))[
                name
            ]  # NumPy lacks the type
    except safetensors.SafetensorError as error:
        raise HotcolError(f"Cannot read {path}: {error}") from None
    halves = np.frombuffer(raw["data"], np.uint16).astype(np.uint32)
    return (halves << 16).view(np.float32).reshape(raw["shape"])


def _from_binary(file: IO[bytes]) -> Iterator[tuple[pa.Array, Array]]:
    if not (header := _HEADER.fullmatch(file.readline(64))):
        raise ValueError("it does not start with the numbers of words and dimensions")
    data, at, size = file.read(), 0, 4 * int(header[2])
    words, vectors = list[bytes](), bytearray()
    for _ in range(int(header[1])):
        if not 0 <= (end := data.find(b" ", at)) < len(data) - size:
            raise ValueError(f"it ends after {len(words):,} words")
        words.append(data[at:end].lstrip(b"\n"))
        vectors += data[end + 1 : (at := end + 1 + size)]
    if data[at:].strip():
        raise ValueError("it has more than its first line says, as text under this name would")
    yield byte_strings(words), np.frombuffer(vectors, "<f4").reshape(len(words), size // 4)


def _from_text(file: IO[bytes]) -> Iterator[tuple[pa.Array, Array]]:
    """GloVe's, or word2vec's with a first line of sizes. A word may hold spaces."""
    ended = io.TextIOWrapper(file, "latin-1")  # for any line end; the bytes stay as they are
    lines = (
        line.encode("latin-1").strip() for line in iter(lambda: ended.readline(_LINE_BYTES), "")
    )
    head = list(islice(lines := filter(None, lines), 2))  # type: ignore[assignment]
    if not head:
        return
    head[0] = head[0].removeprefix(b"\xef\xbb\xbf")
    header = _HEADER.fullmatch(head[0])
    head, n_words = head[1:] if header else head, 0
    first = head[0].split() if head else []
    width = int(header[2]) if header else len(list(takewhile(_NUMBER.fullmatch, first[:0:-1])))
    if not width:
        raise ValueError(f"{show(head[0].decode(errors='replace'))} is not a word and numbers")
    rows = chain(head, lines)
    while block := list(islice(rows, _LINES)):
        text = byte_strings(block).view(pa.large_string())
        cells = pc.ascii_split_whitespace(text, max_splits=width, reverse=True)
        words = pc.list_element(cells, to_arrow(np.zeros(1, np.int64))[0])
        # A word that ends in a number is the start of a longer vector.
        longer = pc.match_substring_regex(words.view(pa.large_binary()), r"\s[-+]?\d*\.\d+\S*$")
        wrong = values_of(pc.list_value_length(cells).cast(pa.int64()), np.int64) != width + 1
        if (wrong := wrong | values_of(longer.cast(pa.uint8()), bool)).any():
            line = block[int(wrong.argmax())].decode(errors="replace")
            raise ValueError(f"{show(line)} is not a word and {width} numbers")
        numbers = pc.list_slice(cells, 1).flatten().cast(pa.float32())
        n_words += len(block)
        yield words.view(pa.large_binary()), values_of(numbers, np.float32).reshape(-1, width)
    if header and n_words != int(header[1]):
        raise ValueError(f"it has {n_words:,} words, and its first line says {int(header[1]):,}")
