"""Where a file is: a local path, or an object that pyarrow's filesystems reach by a URL."""

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from hotcol_engine.errors import HotcolError

PathLike = str | os.PathLike[str]
_URL = re.compile(
    r"(?P<scheme>\w[\w+]+)://(?P<user>[^/?]*@|[^/?:]*:(?!\d{1,5}/)[^?@]*@)?"  # a key may hold /
    r"(?P<host>[^/?]*)(?P<path>[^?]*)(?P<query>.*)",
    re.S,
)


class _Stat(NamedTuple):
    st_size: int
    st_mtime_ns: int


@dataclass(frozen=True)
class Remote:
    """As much of a `Path` as hotcol uses. It is shown without the URL's keys and options."""

    system: Any = field(compare=False, repr=False)
    key: PurePosixPath
    shown: str
    listed: _Stat | None = field(default=None, compare=False)  # spares a request

    def __str__(self) -> str:
        return self.shown

    def __truediv__(self, name: str) -> Remote:
        return Remote(self.system, self.key / name, f"{self.shown}/{name}")

    @property
    def name(self) -> str:
        return self.key.name

    @property
    def suffix(self) -> str:
        return self.key.suffix

    @property
    def parts(self) -> tuple[str, ...]:
        return tuple(self.shown.split("/"))

    @property
    def parent(self) -> Remote:
        return Remote(self.system, self.key.parent, self.shown.rpartition("/")[0])

    def resolve(self) -> Remote:
        return self

    def is_file(self) -> bool:
        return bool(self.system.get_file_info(str(self.key)).is_file)

    def is_dir(self) -> bool:
        return bool(self.system.get_file_info(str(self.key)).type.name == "Directory")

    def exists(self) -> bool:
        return bool(self.system.get_file_info(str(self.key)).type.name != "NotFound")

    def stat(self) -> _Stat:
        if self.listed:
            return self.listed
        if not (info := self.system.get_file_info(str(self.key))).is_file:
            raise FileNotFoundError(f"There is no file {self}.")
        return _Stat(info.size, info.mtime_ns or 0)

    def files(self) -> list[Remote]:
        """All below it."""
        from pyarrow.fs import FileSelector

        selector = FileSelector(str(self.key), allow_not_found=True, recursive=True)
        return [
            replace(
                self / str(PurePosixPath(info.path).relative_to(self.key)),
                listed=_Stat(info.size, info.mtime_ns or 0),
            )
            for info in self.system.get_file_info(selector)
            if info.is_file
        ]

    def open(self, mode: str) -> Any:
        if mode == "rb":
            return self.system.open_input_file(str(self.key))
        if self.system.type_name not in ("s3", "gcs"):
            self.system.create_dir(str(self.key.parent))
        return self.system.open_output_stream(str(self.key), compression=None)

    def read_text(self) -> str:
        with self.open("rb") as file:
            return str(file.read().decode())

    def write_text(self, text: str) -> None:
        with self.open("wb") as file:
            file.write(text.encode())

    def unlink(self) -> None:
        self.system.delete_file(str(self.key))

    def copy_to(self, other: Remote) -> None:
        """By the store itself, in one step."""
        self.system.copy_file(str(self.key), str(other.key))


type Place = Path | Remote


def shown(given: object) -> str:
    """A path as it was given, or a URL without what may be secret."""
    url = _URL.fullmatch(text := str(given))
    return f"{url['scheme']}://{url['host']}{url['path']}" if url else text


def expand_home(path: PathLike) -> Path:
    try:
        return Path(path).expanduser()
    except RuntimeError:
        raise HotcolError(f"{path} is in no known user's home. Give the full path.") from None


def locate(given: PathLike | Remote) -> Place:
    if isinstance(given, Remote):
        return given
    if not (url := _URL.fullmatch(os.fspath(given))):
        if re.match(r"(s3|gc?s|hdfs|abfss?):/", os.fspath(given)):
            raise HotcolError("A Path has cut a URL's two slashes to one. Give the URL as text.")
        return expand_home(given)
    if url["scheme"] == "file":
        return Path(unquote(url["path"]))
    from pyarrow.fs import FileSystem

    try:
        user = (url["user"] or "").replace("/", "%2F")
        system, root = FileSystem.from_uri(f"{url['scheme']}://{user}{url['host']}/{url['query']}")
    except (pa.ArrowException, OSError, ImportError, ValueError) as error:
        why = re.sub(r"://\S*@|\?\S*", "...", str(error))
        raise HotcolError(f"Cannot reach {shown(given)}: {why}") from None
    return Remote(system, PurePosixPath(root, url["path"].strip("/")), shown(given).rstrip("/"))


def open_file(path: Place, mode: str = "rb") -> Any:
    """As one of Arrow's, which needs no GIL."""
    return pa.OSFile(os.fsencode(path), mode) if isinstance(path, Path) else path.open(mode)


def stamp(path: Place) -> tuple[int, int]:
    """What changes when a file does. A store's listing and its files agree only to the second."""
    found = path.stat()
    return found.st_size, found.st_mtime_ns // (1 if isinstance(path, Path) else 10**9)


def require_unchanged(path: Place, before: tuple[int, int]) -> None:
    try:
        same = stamp(path if isinstance(path, Path) else replace(path, listed=None)) == before
    except FileNotFoundError:
        same = False
    if not same:
        raise HotcolError(f"{path} changed while it was being read. Run again when it is at rest.")
