"""An output on a file system, which takes its place by a rename."""

import ctypes
import os
import secrets
import shutil
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import xxhash

from hotcol_engine.errors import HotcolError
from hotcol_engine.outputs.destination import JOB, Destination, committing
from hotcol_engine.storage import PathLike, Place, locate

_LOCK, _REPLACED = "lock", "replaced"
_open: set[LocalDestination] = set()
_CACHED_BYTES, _WRITE_LAG = 1 << 30, 16  # of an output; in parts


@contextmanager
def held(path: Path, mode: str) -> Iterator[bool]:
    """Whether this is the one process with a file's lock. That ends with the process."""
    with path.open(mode) as file:
        alone = True
        if sys.platform != "win32":
            import fcntl

            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                alone = os.path.samestat(os.fstat(file.fileno()), path.stat())
            except BlockingIOError, FileNotFoundError:
                alone = False
            except OSError:  # a file system without locks
                pass
        yield alone


def _exchange(left: Path, right: Path) -> bool:
    """Swap two folders in one step, if the system can."""
    swap = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    here, exchange = -100, 2  # AT_FDCWD and RENAME_EXCHANGE
    return bool(swap and not swap(here, os.fsencode(left), here, os.fsencode(right), exchange))


def abandon() -> None:
    """Just before the process ends: remove the work that cannot be resumed, and commit no more."""
    committing.acquire()
    for own in list(_open):
        if not (own.resumable or own.resumed):
            shutil.rmtree(own.work, ignore_errors=True)


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target, follow_symlinks=False)
    except OSError:
        shutil.copy2(source, target, follow_symlinks=False)


def _uncache(path: Path) -> None:
    """Start writing a file's pages to the disk, and free those that are there already."""
    with suppress(OSError), path.open("rb") as file:
        if hasattr(os, "posix_fadvise"):
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _remove(path: Path) -> None:
    shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()


class LocalDestination(Destination):
    path: Path
    work: Path

    def __init__(self, path: PathLike, overwrite: bool, folder: bool) -> None:
        self.path = Path(str(locate(path))).resolve()
        digest = xxhash.xxh32_hexdigest(os.fsencode(self.path.name))
        self.work = self.path.parent / f".{self.path.name[:40]}.hotcol-{digest}"
        self._n_bytes, self._cached = 0, deque[Path]()
        super().__init__(path, overwrite, folder)

    @property
    def staged(self) -> Path:
        return self.work / f"output-{self.key}"

    def clear(self) -> None:
        for path in (path for path in self.work.iterdir() if path.name != _LOCK):
            _remove(path)

    def parts(self) -> list[Place]:
        return list(self.staged.glob("part-*.parquet"))

    @contextmanager
    def writing_part(self, name: str) -> Iterator[Place]:
        yield (unfinished := self.work / f"part-{secrets.token_hex(8)}")
        self._n_bytes += unfinished.stat().st_size
        part = unfinished.replace(self.staged / f"{name}.parquet")
        # A long output would push the input out of the system's cache, and take a fresh page for
        # each that it writes.
        if self._n_bytes > _CACHED_BYTES:
            _uncache(part)
            self._cached.append(part)
            if len(self._cached) > _WRITE_LAG:
                _uncache(self._cached.popleft())

    def _entries(self) -> list[Place]:
        return list(self.path.iterdir())

    def _check(self) -> None:
        nearest = next(parent for parent in (*self.path.parents, self.path) if parent.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise HotcolError(f"Cannot write {self.shown}: {nearest} is no writable folder.")
        if self.is_folder and (self.path.is_mount() or Path.cwd().is_relative_to(self.path)):
            raise HotcolError(
                f"{self.shown} is a mount point or holds the working folder, so it cannot be "
                "replaced in one step. Write to a new folder inside it."
            )
        super()._check()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        new_folders = [parent for parent in self.path.parents if not parent.exists()]
        with self.writing():
            self.work.mkdir(parents=True, exist_ok=True)
        with held(self.work / _LOCK, "ab") as alone:
            if not alone:
                raise self._busy()
            try:
                if (self.work / _REPLACED).exists() and not self.path.exists():
                    (self.work / _REPLACED).rename(self.path)  # a job died between two renames
                _open.add(self)
                yield
            finally:
                _open.discard(self)
                with suppress(OSError):
                    (self.work / _LOCK).unlink()
                    for folder in (self.work, *new_folders):
                        folder.rmdir()

    def _prepare(self) -> None:
        if self.is_folder:
            self.staged.mkdir(exist_ok=True)
            for path in set(self.staged.iterdir()).difference(self.parts()):
                _remove(path)

    def _commit(self) -> None:
        with committing, self._appearing():
            self._take_place()

    def _take_place(self) -> None:
        staged, exists = self.staged, self.path.exists()
        if exists:
            shutil.copymode(self.path, staged)
        if self.is_folder:
            self._mark(staged, os.listdir(staged))
        for path in map(Path, map(str, self._foreign() if exists and self.is_folder else [])):
            if path.is_dir() and not path.is_symlink():
                shutil.copytree(path, staged / path.name, symlinks=True, copy_function=_link)
            else:
                _link(str(path), str(staged / path.name))
        self.resumable = self.resumed = False
        (self.work / JOB).unlink(missing_ok=True)  # or old parts could pass for finished ones
        if not (exists and self.is_folder):
            staged.replace(self.path)
        elif not _exchange(staged, self.path):
            self.path.rename(self.work / _REPLACED)
            try:
                staged.rename(self.path)
            except BaseException:
                (self.work / _REPLACED).rename(self.path)
                raise
