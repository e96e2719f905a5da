"""From a path, folder, glob or list to the files that it means."""

import glob
import json
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from hotcol_engine.errors import HotcolError, InputNotFoundError, reading
from hotcol_engine.storage import PathLike, Place, Remote, locate, stamp

PARQUET, ARROW, CSV = "Parquet", "Arrow", "CSV"
FORMATS = {
    **dict.fromkeys([".parquet", ".parq", ".pq"], PARQUET),
    **dict.fromkeys([".arrow", ".arrows", ".feather", ".ipc"], ARROW),
    **dict.fromkeys([".csv", ".tsv", ".tab", ".psv"], CSV),
}
SEPARATORS = {".tsv": "\t", ".tab": "\t", ".psv": "|"}  # where it is not the comma
CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4", ".xz": "xz", ".zip": "zip"}
_NOT_TABLES = {".xlsx", ".xls", ".ods", ".json", ".jsonl", ".ndjson", ".orc", ".avro", ".hotcol"}
MARKER = "_hotcol.json"  # lists what hotcol wrote in a folder
PUBLISHING = "publishing-"  # in that work: the parts that a job is replacing, and their successors
REMOTE_WORK = "_hotcol-work"  # in a folder of a store, while hotcol writes that
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class File:
    path: Place
    partitions: dict[str, str | None]  # from folders named key=value
    stamp: tuple[int, int]


@dataclass(frozen=True)
class Files:
    files: list[File]
    format: str
    label: str  # the input as messages name it
    folders: list[Place]  # that were read whole
    patterns: list[str]
    outer: dict[str, str | None]  # the partitions that the whole input lies in

    def with_keys(self, names: Collection[str]) -> Files:
        """One partition of a table has its keys above it, where any other folder may be too."""
        keys = {key: value for key, value in self.outer.items() if key in names}
        return replace(self, files=[replace(f, partitions=keys | f.partitions) for f in self.files])


def table_suffix(path: Place) -> str:
    """The extension in lower case, under that of any compression."""
    name = Path(path.name.lower())
    return Path(name.stem).suffix if name.suffix in CODECS else name.suffix


def natural_order(path: Place) -> list[tuple[list[str | int], str]]:
    """A sort key under which part-2 comes before part-10."""
    return [
        ([int(run) if n % 2 else run for n, run in enumerate(re.split("([0-9]+)", part))], part)
        for part in path.parts
    ]


def is_hidden(name: str) -> bool:
    """Spark's markers and checksums, and work in progress."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _format_of(path: Place) -> str | None:
    """By the extension or, as Hive and Athena write none, by the first bytes."""
    if table_suffix(path) in FORMATS:
        return FORMATS[table_suffix(path)]
    with path.open("rb") as file:
        return {b"PAR1": PARQUET, b"ARRO": ARROW}.get(file.read(4))


def _delta_refusal(folder: Place) -> HotcolError:
    return HotcolError(
        f"{folder} is a Delta table, whose folder also holds deleted and replaced rows. "
        "Read it with the deltalake package and pass the Arrow stream, or export it."
    )


def _refuse_delta(folder: Place) -> None:
    folder = folder.resolve()
    while not (folder / "_delta_log").is_dir():
        if "=" not in folder.name:
            return
        folder = folder.parent
    raise _delta_refusal(folder)


def _walk(folder: Path) -> Iterator[Path]:
    _refuse_delta(folder)
    for path in folder.iterdir():
        if not is_hidden(path.name):
            yield from _walk(path) if path.is_dir() else [path]


def _tables_among(found: Iterable[Place]) -> list[Place]:
    """Other files count only if there is no table, as text."""
    paths = [path for path in found if path.stat().st_size]
    texts = [path for path in paths if table_suffix(path) in ("", ".txt", ".dat", ".data")]
    return [path for path in paths if _format_of(path)] or texts


def _listed_in(record: Remote, folder: Remote) -> set[Remote]:
    try:
        return {folder / name for name in json.loads(record.read_text())["files"]}
    except ValueError, KeyError, TypeError:
        raise HotcolError(f"{record} is damaged: it should list the parts of {folder}.") from None


def in_transit(files: list[Remote]) -> set[Remote]:
    """The old and the new parts of the jobs that began to publish, and have not finished."""
    records = (f for f in files if f.parent.name == REMOTE_WORK and f.name.startswith(PUBLISHING))
    return {part for record in records for part in _listed_in(record, record.parent.parent)}


def _current(files: list[Remote]) -> list[Remote]:
    """A store cannot swap a folder in one step, so of parts in transit only the listed count."""
    folders = {f.parent for f in files if f.name == MARKER}
    for work in (f.parent.parent for f in files if f.parent.name == REMOTE_WORK):
        if work not in folders:
            raise HotcolError(f"{work} is an output of hotcol's that is not complete.")
    stale = in_transit(files).difference(*(_listed_in(own / MARKER, own) for own in folders))
    return [f for f in files if f not in stale]


def _matches(parts: Sequence[str], pattern: Sequence[str]) -> bool:
    """Whether a glob matches a file, or a folder that it is in."""
    if pattern and pattern[0] == "**":
        return any(_matches(parts[skipped:], pattern[1:]) for skipped in range(len(parts)))
    return not pattern or (
        bool(parts) and fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])
    )


def _expand_remote(given: Remote) -> tuple[list[Place], Place]:
    if given.is_file():
        return [given], given.parent
    root = given
    while re.search(r"[*[]", str(root.key)) and not root.is_dir():
        root = root.parent
    depth, everything = len(root.parts), root.files()
    _refuse_delta(root)
    for file in (file for file in everything if "_delta_log" in file.parts[depth:]):
        if _matches(file.parts[depth:], given.parts[depth:]):
            raise _delta_refusal(file.parent.parent)
    chosen = [file for file in everything if _matches(file.parts[depth:], given.parts[depth:])]
    near = {file.parent for file in chosen}
    marks = [f for f in everything if f.parent in near or f.parent.parent in near]
    current = set(_current([*chosen, *marks]))
    found = [f for f in chosen if f in current and not any(map(is_hidden, f.parts[depth:]))]
    if not found:
        raise InputNotFoundError(f"No file or folder matches {given}.")
    return _tables_among(found), root


def _expand(given: Place) -> tuple[list[Place], Place]:
    """The files, and the folder below which names are partitions."""
    if isinstance(given, Remote):
        with reading(given):
            return _expand_remote(given)
    if given.is_dir():
        return _tables_among(_walk(given)), given
    if given.is_file():
        return [given], given.parent
    if given.exists():
        raise HotcolError(f"{given} is a pipe or a device, and is read twice. Save it to a file.")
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
    nested = (_tables_among(_walk(path)) if path.is_dir() else [path] for path in found)
    return list({path: None for paths in nested for path in paths if path.stat().st_size}), root


def _parts(path: Place) -> tuple[str, ...]:
    return Path(os.path.abspath(path)).parts if isinstance(path, Path) else path.parts


def _partitions(folders: Sequence[str]) -> dict[str, str | None]:
    pairs = (part.split("=", 1) for part in folders if "=" in part)
    return {unquote(key): None if text == _NO_PARTITION else unquote(text) for key, text in pairs}


def find_files(paths: PathLike | Sequence[PathLike], format_: str | None = None) -> Files:
    """A list keeps its order. Within a folder or glob, files are in natural name order."""
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    if not listed or "" in listed:  # which would be the working folder
        raise HotcolError("The input's path is empty. Name a file, a folder or a glob.")
    given = list(map(locate, listed))
    label = str(given[0]) + (f" and {len(given) - 1} more" if len(given) > 1 else "")
    expanded = [_expand(path) for path in given]
    levels = zip(*(_parts(root) for _, root in expanded), strict=False)
    common = [names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels)]
    files = [
        File(path, _partitions(_parts(path)[len(common) : -1]), stamp(path))
        for found, _ in expanded
        for path in sorted(found, key=natural_order)
    ]
    if not files:
        raise HotcolError(f"{label} holds no Parquet, Arrow or CSV file.")
    formats = {}
    seen: dict[Place, File] = {}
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
    outer = _partitions(common)
    return Files(files, next(iter(formats)), label, folders, patterns, outer)
