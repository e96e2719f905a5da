"""Mistakes in a command's paths that would cost the user a file."""

import os
import re
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hotcol_engine.destination import Destination, refuse_overlap
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.sinks import is_foreign
from hotcol_engine.sources.paths import CSV, FORMATS, Files, expand_home, find_files, table_suffix


def data_and_output(paths: list[str], overwrite: bool) -> tuple[list[str], str]:
    *data, output = paths
    if not data:
        raise HotcolError(f"The output is missing. Name a file or a folder after {output}.")
    if output in ("", "-"):
        raise HotcolError(f"The output cannot be {show(output)}. Name a file or a folder.")
    if expand_home(output).is_file():
        refuse_overlap(output, files := find_files(data))
        _refuse_data_as_output(data, output, files, overwrite)
    return data, output


def _refuse_data_as_output(data: list[str], output: str, files: Files, overwrite: bool) -> None:
    """If the output is forgotten after a shell's glob, the last of the data stands in for it."""
    path = expand_home(output)
    folder, suffix = path.parent.resolve(), table_suffix(path)
    beside = [file.path for file in files.files if file.path.parent.resolve() == folder]
    alike = [file for file in beside if table_suffix(file) == suffix]
    names = [*(file.name for file in alike), path.name]
    orders = (str, str.casefold, lambda name: re.sub(r"[\W_]", "", name.casefold()))  # by locale
    globbed = (
        len(data) > 1 and len(alike) > 1 and any(names == sorted(names, key=k) for k in orders)
    )
    if (beside and is_foreign(path)) or (globbed and files.format == CSV):
        raise HotcolError(
            f"{output} exists, and seems to be data like the files beside it. Was the output left "
            "out? It comes last. If this file is to be replaced, delete it first."
        )
    if alike and not overwrite:
        raise HotcolError(
            f"{output} exists. Was the output left out? It comes last. If this is the output, "
            "--overwrite replaces it."
        )


def refuse_same(**paths: str | Path | None) -> None:
    """No path may be another, or inside it."""
    given = [(role, expand_home(path).resolve()) for role, path in paths.items() if path]
    for role, path in given:
        for other, outer in given:
            if (
                role != other
                and path.is_relative_to(outer)
                and (path == outer or other != "output")
            ):
                raise HotcolError(
                    f"The {role} and the {other} are both at {outer}. Keep them apart."
                )


def check_save(save: str, data: list[str], overwrite: bool) -> None:
    """Before the work, so that it does not end at a name that cannot be used."""
    refuse_overlap(save, find_files(data))
    if save in ("", "-") or save.endswith(("/", os.sep)) or table_suffix(Path(save)) in FORMATS:
        raise HotcolError(f"--save takes a name such as fit.hotcol, not {show(save)}.")
    path = Destination(save, overwrite).path
    if path.exists() and path.stat().st_size and not zipfile.is_zipfile(path):
        raise HotcolError(f"{save} is not a fitted file, so it is not replaced. Save elsewhere.")


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """Of two updates at once, the later would undo the earlier. The lock ends with the process."""
    if sys.platform == "win32" or not (path := expand_home(path)).is_file():
        yield
        return
    import fcntl

    with path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            alone = os.path.samestat(os.fstat(file.fileno()), path.stat())
        except BlockingIOError:
            alone = False
        if not alone:
            raise HotcolError(f"Another process is updating {path}. Try again when it is done.")
        yield
