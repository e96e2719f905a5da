"""Writing aside and renaming, so that an output is whole or absent, and nothing else is lost."""

import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path

import pyarrow as pa

from hotcol_engine.errors import HotcolError, OutputExistsError
from hotcol_engine.sources.paths import (
    FORMATS,
    Files,
    PathLike,
    expand_home,
    is_hidden,
    table_suffix,
)

MARKER = "_hotcol.json"  # lists what hotcol wrote in a folder


def _same(left: Path, right: Path) -> bool:
    return left.samefile(right) if left.exists() and right.exists() else left == right


def refuse_overlap(output: PathLike, inputs: Files) -> None:
    """An output is never an input, inside one, or around one."""
    path = expand_home(output).resolve()
    around = [path, *path.parents]
    clashes = [f for f in inputs.folders if any(_same(f.resolve(), outer) for outer in around)]
    if path.exists():
        files = (file.path for file in inputs.files)
        clashes += [f for f in files if _same(f, path) or f.resolve().is_relative_to(path)]
    for pattern in inputs.patterns:  # the next run would read the output
        parts = Path(pattern).resolve().parts
        if "**" in parts:
            parts = parts[: parts.index("**")]
        if len(path.parts) >= len(parts) and all(map(fnmatchcase, path.parts, parts)):
            clashes.append(Path(pattern))
    if clashes:
        raise HotcolError(f"The output {output} overlaps the input {clashes[0]}. Write elsewhere.")


class Destination:
    """A file or a folder to write. Making one checks that it may be, before any work is done."""

    def __init__(self, path: PathLike, overwrite: bool, folder: bool = False) -> None:
        self._shown, self._overwrite, self._folder = os.fspath(path), overwrite, folder
        if "://" in self._shown:
            raise HotcolError(f"{path} is a URL. Write to a local path, and copy from there.")
        self.path = expand_home(path).resolve()
        with self._writing():
            self._check()

    @contextmanager
    def aside(self) -> Iterator[Path]:
        """A hidden path to write, which takes the output's place if the block succeeds."""
        staged = self._hidden_name("writing")
        try:
            with self._writing():
                self.path.parent.mkdir(parents=True, exist_ok=True)
                staged.mkdir() if self._folder else staged.touch()
                yield staged
                self._check()
                if self.path.exists():
                    shutil.copymode(self.path, staged)
                self._replace_folder(staged) if self._folder else staged.replace(self.path)
        finally:
            with suppress(OSError):
                shutil.rmtree(staged) if self._folder else staged.unlink()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except (HotcolError, MemoryError):
            raise
        except (OSError, pa.ArrowException) as error:
            raise HotcolError(f"Cannot write {self._shown}: {error}") from error

    def _hidden_name(self, purpose: str) -> Path:
        return self.path.with_name(f".{self.path.name[:40]}.{purpose}-{secrets.token_hex(4)}")

    def _check(self) -> None:
        if not self.path.exists():
            nearest = next(parent for parent in self.path.parents if parent.exists())
            if not nearest.is_dir() or not os.access(nearest, os.W_OK):
                raise HotcolError(f"Cannot write {self._shown}: {nearest} is no writable folder.")
            return
        if not (self.path.is_dir() if self._folder else self.path.is_file()):
            wanted = "folder" if self._folder else "file"
            raise OutputExistsError(f"{self._shown} exists and is not a {wanted}. Write elsewhere.")
        if self._folder and (self.path.is_mount() or Path.cwd().is_relative_to(self.path)):
            raise HotcolError(
                f"{self._shown} is a mount point or holds the working folder, so it cannot be "
                "replaced in one step. Write to a new folder inside it."
            )
        if self._folder and not any(self.path.iterdir()):
            return
        if not self._overwrite:
            raise OutputExistsError(
                f"{self._shown} exists. To replace it, pass overwrite=True (--overwrite)."
            )
        for path in self._foreign(self.path) if self._folder else []:
            is_table = path.is_dir() or table_suffix(path) in FORMATS
            if is_table and not is_hidden(path.name):
                raise OutputExistsError(
                    f"{self._shown} holds {path.name}, which hotcol did not write and would mix "
                    "with the output. Move it, or write elsewhere."
                )

    @staticmethod
    def _foreign(folder: Path) -> list[Path]:
        own: set[str] = set()
        with suppress(OSError, ValueError, KeyError, TypeError):
            own = {MARKER, *json.loads((folder / MARKER).read_text())["files"]}
        return [path for path in folder.iterdir() if path.name not in own or path.is_dir()]

    def _replace_folder(self, staged: Path) -> None:
        (staged / MARKER).write_text(json.dumps({"files": sorted(os.listdir(staged))}, indent=1))
        if not self.path.exists():
            staged.rename(self.path)
            return
        old = self.path.rename(self._hidden_name("replaced"))
        try:
            staged.rename(self.path)
        except BaseException:
            old.rename(self.path)
            raise
        for path in self._foreign(old):
            path.rename(self.path / path.name)
        shutil.rmtree(old)
