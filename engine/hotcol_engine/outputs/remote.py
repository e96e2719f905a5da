"""An output in an object store. That cannot rename, so a folder's marker is written last."""

import json
import os
import random
import secrets
import socket
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import xxhash

from hotcol_engine.outputs.destination import Destination
from hotcol_engine.sources.paths import MARKER, PUBLISHING, REMOTE_WORK, in_transit
from hotcol_engine.storage import PathLike, Place, Remote, locate
from hotcol_engine.team import Team

LEASE = 30.0  # seconds after which a lock that is not renewed counts for nothing
_COPIES = 8  # at once


def _host() -> str:
    """The same for processes that can see each other's ids."""
    space = os.stat("/proc/self/ns/pid").st_ino if os.path.exists("/proc/self/ns/pid") else 0
    return xxhash.xxh32_hexdigest(f"{socket.gethostname()} {space}".encode())


def _has_died(lock: str) -> bool:
    _, host, process, _ = lock.split("-")
    if host == _host() and os.name == "posix":
        try:
            os.kill(int(process), 0)
        except OSError as error:
            return isinstance(error, ProcessLookupError)
    return False


class RemoteDestination(Destination):
    path: Remote
    work: Remote

    def __init__(self, path: PathLike, overwrite: bool, folder: bool) -> None:
        place = locate(path)
        assert isinstance(place, Remote)
        self.path = place
        self.work = place / REMOTE_WORK if folder else place.parent / f".{place.name}.hotcol"
        super().__init__(path, overwrite, folder)

    @property
    def part_suffix(self) -> str:
        return f".{self.key}-part"  # so that no reader's glob takes one

    def clear(self) -> None:
        stay = ("lock-", PUBLISHING)
        self._each(Remote.unlink, [f for f in self.work.files() if not f.name.startswith(stay)])

    def parts(self) -> list[Place]:
        return [file for file in self.work.files() if file.suffix == self.part_suffix]

    @contextmanager
    def writing_part(self, name: str) -> Iterator[Place]:
        yield self.work / f"{name}{self.part_suffix}"

    def _entries(self) -> list[Place]:
        """Not what is left of a job that died while it published."""
        depth, files = len(self.path.parts), self.path.files()
        left = {
            file.name for file in in_transit(files) if file.parent == self.path
        } - self._listed()
        return [self.path / n for n in {f.parts[depth] for f in files} - {REMOTE_WORK, *left}]

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Each job writes a lock and then looks for others, so of two, at least one sees both."""
        lock = self.work / f"lock-{_host()}-{os.getpid()}-{secrets.token_hex(4)}"
        done = threading.Event()

        def renew() -> None:
            while not done.wait(LEASE / 6):
                with suppress(OSError):
                    lock.write_text("")

        with self.writing():
            if not any(self._take(lock) for _ in range(4)):
                raise self._busy()
        (renewing := threading.Thread(target=renew, name="hotcol", daemon=True)).start()
        try:
            yield
        finally:
            done.set()
            renewing.join()
            with suppress(OSError):
                lock.unlink()
                if not self.work.files():
                    self.work.system.delete_dir(str(self.work.key))

    def _take(self, lock: Remote) -> bool:
        lock.write_text("")
        since = lock.stat().st_mtime_ns - LEASE * 1e9  # by the store's own clock
        others = [f for f in self.work.files() if f.name.startswith("lock-") and f != lock]
        if any(f.stat().st_mtime_ns > since and not _has_died(f.name) for f in others):
            lock.unlink()
            time.sleep(random.SystemRandom().uniform(0, 0.3))
            return False
        self._each(Remote.unlink, others)
        return True

    def _prepare(self) -> None:
        pass

    def _commit(self) -> None:
        if not self.is_folder:
            with self._appearing():
                (self.work / self.staged.name).copy_to(self.path)
            return
        token, parts = secrets.token_hex(4), self.parts()
        names = {
            part: f"{part.name.removesuffix(self.part_suffix)}-{token}.parquet" for part in parts
        }
        moving = [*(self._listed() - {MARKER}), *names.values()]
        (self.work / f"{PUBLISHING}{token}").write_text(json.dumps({"files": moving}))
        self._each(lambda part: part.copy_to(self.path / names[part]), parts)
        with self._appearing():
            self._mark(self.path, list(names.values()))
            self.resumable = self.resumed = False
        files, new = self.path.files(), set(names.values())
        old = in_transit(files).intersection(files)
        self._each(Remote.unlink, [f for f in old if f.parent == self.path and f.name not in new])
        self._each(Remote.unlink, [f for f in self.work.files() if f.name.startswith(PUBLISHING)])

    @staticmethod
    def _each(request: Any, files: Sequence[Place]) -> None:
        with Team(_COPIES) as team:
            team.map(request, files)
