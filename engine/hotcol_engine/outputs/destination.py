"""Writing aside, so that an output is whole or absent, and nothing else is lost."""

import json
import re
import secrets
import signal
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from fnmatch import fnmatchcase
from pathlib import Path

import pyarrow as pa

from hotcol_engine.errors import HotcolError, OutputExistsError, reading
from hotcol_engine.sources.paths import FORMATS, MARKER, Files, is_hidden, table_suffix
from hotcol_engine.storage import PathLike, Place, locate, shown

JOB = "job.json"  # in the work: what it is the work of
_WORK = re.compile(r"\..+\.hotcol(-\w{8})?")  # that of another output, such as a fit saved inside
committing = threading.RLock()  # a process that is about to end waits for it


class WriteError(HotcolError):
    """The output could not be written, which may mend, as a full disk does."""


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ctrl-C and its kin take effect after the block."""
    stop, caught = signal.default_int_handler, list[int]()
    main = threading.current_thread() is threading.main_thread()  # no other is interrupted
    held = [own for own in signal.valid_signals() if main and signal.getsignal(own) is stop]
    try:
        for own in held:
            signal.signal(own, lambda number, _: caught.append(number))
        with committing:
            yield
    finally:
        for own in held:
            signal.signal(own, stop)
    if caught:
        raise KeyboardInterrupt


def _same(left: Place, right: Place) -> bool:
    if isinstance(left, Path) and isinstance(right, Path) and left.exists() and right.exists():
        return left.samefile(right)
    return left == right


def _around(path: Place) -> list[Place]:
    return [path] if len(path.parts) < 2 else [path, *_around(path.parent)]


def refuse_overlap(output: PathLike, inputs: Files) -> None:
    """An output is never an input, inside one, or around one."""
    path = locate(output).resolve()
    clashes: list[object] = [
        f for f in inputs.folders if any(_same(f.resolve(), outer) for outer in _around(path))
    ]
    with reading(path):
        exists = path.exists()
    if exists:
        files = (file.path for file in inputs.files)
        clashes += [f for f in files if _same(f, path) or path in _around(f.resolve())]
    for pattern in inputs.patterns:  # the next run would read the output
        parts = tuple(pattern.split("/")) if "://" in pattern else Path(pattern).resolve().parts
        if "**" in parts:
            parts = parts[: parts.index("**")]
        if len(path.parts) >= len(parts) and all(map(fnmatchcase, path.parts, parts, strict=False)):
            clashes.append(pattern)
    if clashes:
        raise HotcolError(
            f"The output {shown(output)} overlaps the input {clashes[0]}. Write elsewhere."
        )


class Destination(ABC):
    """A file or a folder to write. Making one checks that it may be, before any work is done.

    All is written in the hidden folder `work`, which belongs to one job at a time.
    """

    path: Place
    work: Place

    def __init__(self, path: PathLike, overwrite: bool, folder: bool) -> None:
        self.shown, self._overwrite, self.is_folder = shown(path), overwrite, folder
        self._claimed = self.described = False  # whether the work says what job it is of
        self.resumable = False  # whether to keep the work after a stop
        self.resumed = False  # or after anything
        self.follower: Destination | None = None  # is staged already, and goes in with this one
        # Names the job's parts, as a stopped job's tasks on a cluster may go on writing theirs.
        self.key = secrets.token_hex(8)
        with self.writing():
            self._check()

    @property
    def staged(self) -> Place:
        return self.work / f"output-{self.key}"

    @contextmanager
    def claimed(self, resume: bool = False) -> Iterator[None]:
        """The block of a job. Unless it may `resume`, what an earlier one left is removed."""
        if self._claimed:
            yield
            return
        with self._locked():
            self._claimed, keep = True, False
            try:
                with self.writing():
                    self._check()
                    if not resume:
                        self.clear()
                yield
            except BaseException as error:
                in_the_input = isinstance(error, HotcolError) and not isinstance(error, WriteError)
                keep = self.resumed or (self.resumable and not in_the_input)
                raise
            finally:
                self._claimed = False
                with suppress(OSError):
                    if not keep:
                        self.clear()

    @contextmanager
    def staging(self) -> Iterator[Place]:
        """A hidden path to write, which is gone after the block."""
        with self.claimed(), self.writing():
            self._prepare()
            yield self.staged

    @contextmanager
    def aside(self) -> Iterator[Place]:
        """A hidden path to write, which takes the output's place if the block succeeds."""
        with self.staging() as staged:
            yield staged
            for own in filter(None, (self, self.follower)):
                own._check()
            self._commit()

    @contextmanager
    def _appearing(self) -> Iterator[None]:
        """The step of `_commit` that shows the output. No interrupt parts it from its follower."""
        with _uninterrupted() if self.follower else nullcontext():
            yield
            if self.follower:
                with self.follower.writing():
                    self.follower._commit()

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except HotcolError, MemoryError:
            raise
        except (OSError, pa.ArrowException) as error:
            raise WriteError(f"Cannot write {self.shown}: {error}") from error

    def _busy(self) -> HotcolError:
        return HotcolError(f"Another job is writing {self.shown}. Wait for it, or write elsewhere.")

    def _check(self) -> None:
        if not self.path.exists():
            return
        if not (self.path.is_dir() if self.is_folder else self.path.is_file()):
            wanted = "folder" if self.is_folder else "file"
            raise OutputExistsError(f"{self.shown} exists and is not a {wanted}. Write elsewhere.")
        if self.is_folder and all(_WORK.fullmatch(own.name) for own in self._entries()):
            return
        if not self._overwrite:
            raise OutputExistsError(
                f"{self.shown} exists. To replace it, pass overwrite=True (--overwrite)."
            )
        for path in self._foreign() if self.is_folder else []:
            if not is_hidden(path.name) and (table_suffix(path) in FORMATS or path.is_dir()):
                raise OutputExistsError(
                    f"{self.shown} holds {path.name}, which hotcol did not write and would mix "
                    "with the output. Move it, or write elsewhere."
                )

    def _listed(self) -> set[str]:
        with suppress(OSError, ValueError, KeyError, TypeError):
            return {MARKER, *json.loads((self.path / MARKER).read_text())["files"]}
        return set()

    def _foreign(self) -> list[Place]:
        own = self._listed()
        local = isinstance(self.path, Path)
        return [
            path for path in self._entries() if path.name not in own or (local and path.is_dir())
        ]

    @staticmethod
    def _mark(folder: Place, names: list[str]) -> None:
        (folder / MARKER).write_text(json.dumps({"files": sorted(names)}, indent=1))

    @abstractmethod
    def clear(self) -> None:
        """Empty the work, but for its lock."""

    @abstractmethod
    def parts(self) -> list[Place]:
        """Those of a folder that are aside."""

    @abstractmethod
    def writing_part(self, name: str) -> AbstractContextManager[Place]:
        """Where to write a part. Any thread or worker may ask."""

    @abstractmethod
    def _entries(self) -> list[Place]:
        """What a folder at the output's place holds."""

    @abstractmethod
    def _locked(self) -> AbstractContextManager[None]: ...

    @abstractmethod
    def _prepare(self) -> None: ...

    @abstractmethod
    def _commit(self) -> None: ...


def destination_for(path: PathLike, overwrite: bool, folder: bool = False) -> Destination:
    from hotcol_engine.outputs.local import LocalDestination
    from hotcol_engine.outputs.remote import RemoteDestination

    kind = LocalDestination if isinstance(locate(path), Path) else RemoteDestination
    return kind(path, overwrite, folder)
