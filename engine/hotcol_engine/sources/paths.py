"""From a path, folder, glob or list to the files that it means."""

import glob
import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

from hotcol_engine.errors import HotcolError, InputNotFoundError

PathLike = str | os.PathLike[str]

PARQUET, ARROW, CSV = "Parquet", "Arrow", "CSV"
FORMATS = {
    **dict.fromkeys([".parquet", ".parq", ".pq"], PARQUET),
    **dict.fromkeys([".arrow", ".arrows", ".feather", ".ipc"], ARROW),
    **dict.fromkeys([".csv", ".tsv", ".tab", ".psv"], CSV),
}
SEPARATORS = {".tsv": "\t", ".tab": "\t", ".psv": "|"}  # where it is not the comma
CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4", ".xz": "xz", ".zip": "zip"}
_NOT_TABLES = {".xlsx", ".xls", ".ods", ".json", ".jsonl", ".ndjson", ".orc", ".avro", ".hotcol"}
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class File:
    path: Path
    partitions: dict[str, str | None]  # from folders named key=value


@dataclass(frozen=True)
class Files:
    files: list[File]
    format: str
    label: str  # the input as messages name it
    folders: list[Path]  # that were read whole
    patterns: list[str]
    outer: dict[str, str | None]  # the partitions that the whole input lies in

    def with_keys(self, names: Collection[str]) -> "Files":
        """One partition of a table has its keys above it, where any other folder may be too."""
        keys = {key: value for key, value in self.outer.items() if key in names}
        return replace(self, files=[File(f.path, keys | f.partitions) for f in self.files])


def expand_home(path: PathLike) -> Path:
    try:
        return Path(path).expanduser()
    except RuntimeError:
        raise HotcolError(f"{path} is in no known user's home. Give the full path.") from None


def table_suffix(path: Path) -> str:
    """The extension in lower case, under that of any compression."""
    name = Path(path.name.lower())
    return Path(name.stem).suffix if name.suffix in CODECS else name.suffix


def natural_order(path: Path) -> list[tuple[list[str | int], str]]:
    """A sort key under which part-2 comes before part-10."""
    return [
        ([int(run) if n % 2 else run for n, run in enumerate(re.split("([0-9]+)", part))], part)
        for part in path.parts
    ]


def is_hidden(name: str) -> bool:
    """Spark's markers and checksums, and work in progress."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _format_of(path: Path) -> str | None:
    """By the extension or, as Hive and Athena write none, by the first bytes."""
    if table_suffix(path) in FORMATS:
        return FORMATS[table_suffix(path)]
    with path.open("rb") as file:
        return {b"PAR1": PARQUET, b"ARRO": ARROW}.get(file.read(4))


def _refuse_delta(folder: Path) -> None:
    for parent in [folder.resolve(), *folder.resolve().parents]:
        if (parent / "_delta_log").is_dir():
            raise HotcolError(
                f"{parent} is a Delta table, whose folder also holds deleted and replaced rows. "
                "Read it with the deltalake package and pass the Arrow stream, or export it."
            )
        if "=" not in parent.name:
            return


def _walk(folder: Path) -> Iterator[Path]:
    _refuse_delta(folder)
    for path in folder.iterdir():
        if not is_hidden(path.name):
            yield from _walk(path) if path.is_dir() else [path]


def _tables_in(folder: Path) -> list[Path]:
    """The tables below a folder. Other files count only if there is none, as text."""
    paths = [path for path in _walk(folder) if path.stat().st_size]
    texts = [path for path in paths if table_suffix(path) in ("", ".txt", ".dat", ".data")]
    return [path for path in paths if _format_of(path)] or texts


def _expand(given: Path) -> tuple[list[Path], Path]:
    """The files, and the folder below which names are partitions."""
    if given.is_dir():
        return _tables_in(given), given
    if given.is_file():
        return [given], given.parent
    if given.exists():
        raise HotcolError(f"{given} is a pipe or a device, and is read twice. Save it to a file.")
    if "://" in str(given) or re.match(r"\w\w+:/", str(given)):
        raise HotcolError(f"{given} is a URL. Copy the files to a local folder first.")
    root = next(
        parent for parent in given.parents if parent.is_dir() or parent == given.parents[-1]
    )
    found = [
        root / name
        for name in glob.glob(str(given.relative_to(root)), root_dir=root, recursive=True)
    ]
    found = [path for path in found if not any(map(is_hidden, path.relative_to(root).parts))]
    if not found:
        raise InputNotFoundError(f"No file or folder matches {given}.")
    for folder in {path.parent for path in found}:
        _refuse_delta(folder)
    nested = (_tables_in(path) if path.is_dir() else [path] for path in found)
    return list({path: None for paths in nested for path in paths if path.stat().st_size}), root


def _partitions(folder: Path) -> dict[str, str | None]:
    pairs = (part.split("=", 1) for part in folder.parts if "=" in part)
    return {unquote(key): None if text == _NO_PARTITION else unquote(text) for key, text in pairs}


def find_files(paths: PathLike | Sequence[PathLike], format_: str | None = None) -> Files:
    """A list keeps its order. Within a folder or glob, files are in natural name order."""
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    if not listed or "" in listed:  # which would be the working folder
        raise HotcolError("The input's path is empty. Name a file, a folder or a glob.")
    given = list(map(expand_home, listed))
    label = str(given[0]) + (f" and {len(given) - 1} more" if len(given) > 1 else "")
    expanded = [_expand(path) for path in given]
    common = Path(os.path.commonpath([root.absolute() for _, root in expanded]))
    files = [
        File(path, _partitions(path.absolute().relative_to(common).parent))
        for found, _ in expanded
        for path in sorted(found, key=natural_order)
    ]
    if not files:
        raise HotcolError(f"{label} holds no Parquet, Arrow or CSV file.")
    formats = {}
    seen: dict[Path, File] = {}
    for file in files:
        if (first := seen.setdefault(file.path.resolve(), file)) is not file:
            raise HotcolError(
                f"One file is reached twice, as {first.path} and as {file.path}, which would "
                "double its rows. Give it once."
            )
        if table_suffix(file.path) in _NOT_TABLES:
            raise HotcolError(f"{file.path} is not a Parquet, Arrow or CSV file. Save it as one.")
        formats[_format_of(file.path) or CSV] = file.path
    if len(formats) > 1 or (format_ and format_ not in formats):
        found = " and ".join(f"{name} ({path})" for name, path in formats.items())
        raise HotcolError(f"Expected {format_ or 'files of one format'}, but found {found}.")
    folders = [path for path in given if path.is_dir()]
    patterns = [str(path) for path in given if not path.exists()]
    outer = _partitions(Path(os.path.normpath(common)))
    return Files(files, next(iter(formats)), label, folders, patterns, outer)
