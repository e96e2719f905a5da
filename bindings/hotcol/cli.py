"""The `hotcol` command."""

import gc
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

import hotcol
from hotcol.commands.paths import check_save, data_and_output, refuse_same, sole_writer
from hotcol.commands.reading import Reading, option, reads_tables
from hotcol.commands.terminal import say, showing_progress, summarise
from hotcol_engine.errors import HotcolError

app = typer.Typer(
    help="Turn table columns into model features.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Paths = Annotated[
    list[str],
    typer.Argument(
        help="DATA is Parquet, CSV or Arrow files: paths, a folder or a glob. OUTPUT is a "
        ".parquet, .arrow or .csv file, or a folder for Parquet parts.",
        metavar="DATA... OUTPUT",
    ),
]
Fitted = Annotated[Path, typer.Argument(help="A file from `encode --save`.")]
Overwrite = Annotated[bool, option("Replace an existing output.", "--overwrite")]
Target = Annotated[str | None, option("The target column, in place of the plan's.")]


@contextmanager
def _on_threads(steps: Any, threads: int | None) -> Iterator[None]:
    """This run's limit is not the next machine's, so it is not saved."""
    planned, steps.threads = steps.threads, steps.threads if threads is None else threads
    yield
    steps.threads = planned
    steps._adopt(steps._graph)


@contextmanager
def _loaded(fitted: Path, reading: Reading, data: list[str]) -> Iterator[tuple[Any, Any]]:
    """The fit, and the data as it reads them."""
    with _on_threads(steps := hotcol.load(fitted), reading.threads):
        yield steps, reading.table(data, steps._graph.reading.get("options", {}))


@app.command()
@reads_tables
def encode(
    reading: Reading,
    paths: Paths,
    plan: Annotated[Path, option("The TOML file that lists the steps.")],
    target: Target = None,
    save: Annotated[str | None, option("Write the fit to this file, for `apply`.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Fit a plan on training data, and write it encoded, with out-of-fold target means."""
    data, output = data_and_output(paths, overwrite)
    refuse_same(output=output, plan=plan, fit=save)
    steps = hotcol.Plan.from_toml(plan)
    table = reading.table(data, steps.read or {})
    if save is not None:
        check_save(save, data, overwrite)
    with showing_progress() as progress, _on_threads(steps, reading.threads):
        report = steps._fit(table, target, True, output, overwrite, progress)
    if save:
        steps.save(save, overwrite=overwrite)
    summarise(report, output)


@app.command()
@reads_tables
def apply(reading: Reading, fitted: Fitted, paths: Paths, overwrite: Overwrite = False) -> None:
    """Encode new data with a saved fit."""
    data, output = data_and_output(paths, overwrite)
    refuse_same(output=output, fit=fitted)
    with showing_progress() as progress, _loaded(fitted, reading, data) as (steps, table):
        report = steps._transform(table, output, overwrite, progress)
    summarise(report, output)


@app.command()
@reads_tables
def update(
    reading: Reading,
    fitted: Fitted,
    data: Annotated[list[str], typer.Argument(help="Files that the fit has not counted yet.")],
    target: Target = None,
    save: Annotated[str | None, option("Write the fit here, and leave FITTED as it is.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Count more training data in a saved fit. Codes already given stay."""
    if save is not None:
        check_save(save, data, overwrite)
    with sole_writer(fitted):
        with showing_progress() as progress, _loaded(fitted, reading, data) as (steps, table):
            n_rows = steps._update(table, target, progress)
        steps.save(save or fitted, overwrite=overwrite or not save)
    say(f"Counted {n_rows:,} more rows in {save or fitted}.", sys.stdout)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"hotcol {hotcol.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, option("Show the version.", "--version", callback=_print_version)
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
