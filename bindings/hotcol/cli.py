"""The `hotcol` command."""

import gc
import os
import re
import signal
import sys
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

import hotcol
from hotcol.terminal import say, showing_progress, summarise
from hotcol_engine.destination import Destination, refuse_overlap
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.sinks import is_foreign
from hotcol_engine.sources.csv.options import ReadOptions
from hotcol_engine.sources.paths import CSV, FORMATS, Files, expand_home, find_files, table_suffix

app = typer.Typer(
    help="Turn table columns into model features.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _option(help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, show_default=False, **more)


Paths = Annotated[
    list[str],
    typer.Argument(
        help="DATA is Parquet, CSV or Arrow files: paths, a folder or a glob. OUTPUT is a "
        ".parquet, .arrow or .csv file, or a folder for Parquet parts.",
        metavar="DATA... OUTPUT",
    ),
]
Overwrite = Annotated[bool, _option("Replace an existing output.", "--overwrite")]
Threads = Annotated[int | None, _option("Default: every CPU that this process may use.")]
Separator = Annotated[str | None, _option("CSV: the character between cells, or 'tab'.")]
Names = Annotated[str | None, _option("CSV: a,b,c for a file with no header.")]
Header = Annotated[
    bool | None, _option("CSV: whether a row names the columns.", "--header/--no-header")
]
SkipRows = Annotated[int | None, _option("CSV: the lines above the table.")]
Types = Annotated[
    list[str] | None, _option("CSV: COLUMN=TYPE, such as zip=text. Repeatable.", "--type")
]
Missing = Annotated[
    list[str] | None, _option("CSV: one more cell that means no value. Repeatable.")
]
Decimal = Annotated[str | None, _option("CSV: the decimal mark, . or ,")]
Encoding = Annotated[str | None, _option("CSV: the text encoding. Default: UTF-8.")]
Quotes = Annotated[
    bool | None, _option("CSV: whether quotes enclose cells.", "--quotes/--no-quotes")
]


def _data_and_output(paths: list[str], overwrite: bool) -> tuple[list[str], str]:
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


def _table(
    data: list[str],
    kept: Mapping[str, Any],
    names: str | None,
    types: list[str] | None,
    missing: list[str] | None,
    **more: Any,
) -> Any:
    """The paths, as a `CSV` if any option for one was given. `kept` are the plan's or the fit's."""
    usual = ReadOptions.of(kept).missing
    if odd := [pair for pair in types or [] if "=" not in pair]:
        raise HotcolError(f"--type takes COLUMN=TYPE, not {show(odd[0])}.")
    table = hotcol.CSV(
        data,
        names=None if names is None else [name.strip() for name in names.split(",")],
        types=dict(pair.rsplit("=", 1) for pair in types) if types else None,
        missing=[*([""] if usual is None else usual), *missing] if missing else None,
        **more,
    )
    return table if table.options else data


def _refuse_same(**paths: str | Path | None) -> None:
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


@app.command()
def encode(
    paths: Paths,
    plan: Annotated[Path, _option("The TOML file that lists the steps.")],
    target: Annotated[str | None, _option("The target column, in place of the plan's.")] = None,
    save: Annotated[str | None, _option("Write the fit to this file, for `apply`.")] = None,
    overwrite: Overwrite = False,
    threads: Threads = None,
    separator: Separator = None,
    names: Names = None,
    header: Header = None,
    skip_rows: SkipRows = None,
    types: Types = None,
    missing: Missing = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    quotes: Quotes = None,
) -> None:
    """Fit a plan on training data, and write it encoded, with out-of-fold target means."""
    data, output = _data_and_output(paths, overwrite)
    _refuse_same(output=output, plan=plan, fit=save)
    steps = hotcol.Plan.from_toml(plan)
    table = _table(
        data,
        steps.read or {},
        names,
        types,
        missing,
        separator=separator,
        header=header,
        skip_rows=skip_rows,
        decimal=decimal,
        encoding=encoding,
        quotes=quotes,
    )
    if save is not None:
        refuse_overlap(save, find_files(data))
        if save in ("", "-") or save.endswith(("/", os.sep)) or table_suffix(Path(save)) in FORMATS:
            raise HotcolError(f"--save takes a name such as fit.hotcol, not {show(save)}.")
        Destination(save, overwrite)
    planned, steps.threads = steps.threads, steps.threads if threads is None else threads
    with showing_progress() as progress:
        report = steps._fit(table, target, True, output, overwrite, progress)
    if save:
        steps.threads = planned  # this run's limit is not the next machine's
        steps._adopt(steps._graph)
        steps.save(save, overwrite=overwrite)
    summarise(report, output)


@app.command()
def apply(
    fitted: Annotated[Path, typer.Argument(help="A file from `encode --save`.")],
    paths: Paths,
    overwrite: Overwrite = False,
    threads: Threads = None,
    separator: Separator = None,
    names: Names = None,
    header: Header = None,
    skip_rows: SkipRows = None,
    types: Types = None,
    missing: Missing = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    quotes: Quotes = None,
) -> None:
    """Encode new data with a saved fit."""
    data, output = _data_and_output(paths, overwrite)
    _refuse_same(output=output, fit=fitted)
    with showing_progress() as progress:
        steps = hotcol.load(fitted)
        table = _table(
            data,
            steps._graph.reading.get("options", {}),
            names,
            types,
            missing,
            separator=separator,
            header=header,
            skip_rows=skip_rows,
            decimal=decimal,
            encoding=encoding,
            quotes=quotes,
        )
        steps.threads = steps.threads if threads is None else threads
        report = steps._transform(table, output, overwrite, progress)
    summarise(report, output)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"hotcol {hotcol.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, _option("Show the version.", "--version", callback=_print_version)
    ] = False,
) -> None:
    pass


def main() -> None:
    """Run the command. Errors in the input end it with a message and exit code 1."""
    gc.freeze()  # the libraries' objects, which each collection and the exit would walk again
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that work in progress is removed
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
    try:
        app(prog_name="hotcol")
    except (HotcolError, OSError, MemoryError) as error:
        say(f"Error: {str(error) or 'out of memory.'}")
        sys.exit(1)
