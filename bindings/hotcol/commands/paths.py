"""Mistakes in a command's paths that would cost the user a file."""

import json
import os
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from hotcol.extras import require
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.outputs.destination import Destination, destination_for, refuse_overlap
from hotcol_engine.outputs.local import held
from hotcol_engine.outputs.sinks import is_foreign
from hotcol_engine.sources.paths import CSV, FORMATS, Files, find_files, table_suffix
from hotcol_engine.storage import locate, shown


def data_and_output(paths: list[str], overwrite: bool) -> tuple[list[str], str]:
    *data, output = paths
    if not data:
        raise HotcolError(f"The output is missing. Name a file or a folder after {shown(output)}.")
    if output in ("", "-"):
        raise HotcolError(f"The output cannot be {show(output)}. Name a file or a folder.")
    if isinstance(path := locate(output), Path) and path.is_file():
        refuse_overlap(output, files := find_files(data))
        _refuse_data_as_output(data, path, files, overwrite)
    return data, output


def _refuse_data_as_output(data: list[str], output: Path, files: Files, overwrite: bool) -> None:
    """If the output is forgotten after a shell's glob, the last of the data stands in for it."""
    folder, suffix = output.parent.resolve(), table_suffix(output)
    beside = [file.path for file in files.files if file.path.parent.resolve() == folder]
    alike = [file for file in beside if table_suffix(file) == suffix]
    names = [*(file.name for file in alike), output.name]
    orders = (str, str.casefold, lambda name: re.sub(r"[\W_]", "", name.casefold()))  # by locale
    globbed = (
        len(data) > 1 and len(alike) > 1 and any(names == sorted(names, key=k) for k in orders)
    )
    if (beside and is_foreign(output)) or (globbed and files.format == CSV):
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
    given = [(role, locate(path).resolve()) for role, path in paths.items() if path]
    for role, path in given:
        for other, outer in given:
            if (
                role != other
                and path.parts[: len(outer.parts)] == outer.parts
                and (path == outer or other != "output")
            ):
                raise HotcolError(
                    f"The {role} and the {other} are both at {outer}. Keep them apart."
                )


def checked_save(save: str, data: list[str], overwrite: bool) -> Destination:
    """Before the work, so that it does not end at a name that cannot be used."""
    if save:
        refuse_overlap(save, find_files(data))
    name = shown(save)
    if name in ("", "-") or name.endswith(("/", os.sep)) or table_suffix(Path(name)) in FORMATS:
        raise HotcolError(f"--save takes a name such as fit.hotcol, not {show(name)}.")
    destination = destination_for(save, overwrite)
    if (path := destination.path).exists() and path.stat().st_size:
        with path.open("rb") as file:
            if not zipfile.is_zipfile(file):
                raise HotcolError(
                    f"{name} is not a fitted file, so it is not replaced. Save elsewhere."
                )
    return destination


@contextmanager
def sole_writer(given: str) -> Iterator[None]:
    """Of two updates at once, the later would undo the earlier."""
    path = locate(given)
    with (
        held(path, "rb")
        if isinstance(path, Path) and path.is_file()
        else nullcontext(True) as alone
    ):
        if not alone:
            raise HotcolError(f"Another process is updating {path}. Try again when it is done.")
        yield


def picture_at(path: str | None, overwrite: bool) -> Callable[[Callable[[], Any]], None]:
    """Checks the path before the work. What it gives saves a figure there, if there is a path."""
    if path is None:
        return lambda draw: None
    if (format_ := Path(path).suffix[1:].lower()) not in ("png", "svg", "pdf"):
        raise HotcolError(f"A picture's name ends in .png, .svg or .pdf, unlike {show(path)}.")
    require("matplotlib", "plot", "A plot").use("agg")
    destination = destination_for(path, overwrite)

    def save(draw: Callable[[], Any]) -> None:
        with destination.aside() as staged, staged.open("wb") as file:
            draw().savefig(file, format=format_, dpi=100)

    return save


def json_at(path: str | None, overwrite: bool) -> Callable[[Any], None]:
    """The same for JSON."""
    if path is None:
        return lambda results: None
    if not path.lower().endswith(".json"):
        raise HotcolError(f"--json takes a name such as results.json, not {show(path)}.")
    destination = destination_for(path, overwrite)

    def save(results: Any) -> None:
        with destination.aside() as staged:
            staged.write_text(json.dumps(results, indent=1))

    return save
