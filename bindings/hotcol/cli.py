"""The `hotcol` command."""

import gc
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

import hotcol
from hotcol.commands.paths import checked_save, data_and_output, refuse_same, sole_writer
from hotcol.commands.reading import Reading, option, reads_tables
from hotcol.commands.terminal import say, showing_progress, stop_promptly, summarise
from hotcol.extras import require
from hotcol.job import Call
from hotcol_engine.errors import HotcolError
from hotcol_engine.storage import shown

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
Fitted = Annotated[str, typer.Argument(help="A file from `encode --save`.")]
Overwrite = Annotated[bool, option("Replace an existing output.", "--overwrite")]
Resume = Annotated[bool, option("Go on where the same command stopped.", "--resume")]
Target = Annotated[str | None, option("The target column, in place of the plan's.")]


@contextmanager
def _calling(steps: Any, reading: Reading, **call: Any) -> Iterator[Call]:
    """This run's limits are not the next machine's, so they are not saved."""
    limits = {"threads": reading.threads, "memory_limit": reading.memory_limit}
    own = replace(steps, **{name: value for name, value in limits.items() if value is not None})
    call |= {"threads": own._threads(), "memory_limit": own._memory_limit()}
    with ExitStack() as stack:
        if reading.cluster:
            distributed = require("distributed", "dask", "--cluster")
            try:
                client = distributed.Client(reading.cluster, timeout=10)
            except ValueError as error:
                raise HotcolError(
                    f"--cluster takes an address such as tcp://host:8786 ({error})."
                ) from None
            call["client"] = stack.enter_context(client)
        yield Call(progress=stack.enter_context(showing_progress()), **call)


@app.command()
@reads_tables
def encode(
    reading: Reading,
    paths: Paths,
    plan: Annotated[Path, option("The TOML file that lists the steps.")],
    target: Target = None,
    save: Annotated[str | None, option("Write the fit to this file, for `apply`.")] = None,
    overwrite: Overwrite = False,
    resume: Resume = False,
) -> None:
    """Fit a plan on training data, and write it encoded, with out-of-fold target means."""
    data, output = data_and_output(paths, overwrite)
    refuse_same(output=output, plan=plan, fit=save)
    steps = hotcol.Plan.from_toml(plan)
    table = reading.table(data, steps.read or {})
    with (
        _calling(steps, reading, to=output, overwrite=overwrite, resume=resume) as call,
        nullcontext() if save is None else checked_save(save, data, overwrite).aside() as staged,
    ):
        report = steps._fit(table, target, True, call, staged)
    summarise(report, output)


@app.command()
@reads_tables
def apply(
    reading: Reading,
    fitted: Fitted,
    paths: Paths,
    overwrite: Overwrite = False,
    resume: Resume = False,
) -> None:
    """Encode new data with a saved fit."""
    data, output = data_and_output(paths, overwrite)
    refuse_same(output=output, fit=fitted)
    steps = hotcol.load(fitted)
    with _calling(steps, reading, to=output, overwrite=overwrite, resume=resume) as call:
        report = steps._transform(_as_fitted(steps, reading, data), call)
    summarise(report, output)


def _as_fitted(steps: Any, reading: Reading, data: list[str]) -> Any:
    return reading.table(data, steps._graph.reading.get("options", {}))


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
        checked_save(save, data, overwrite)
    with sole_writer(fitted):
        with _calling(steps := hotcol.load(fitted), reading) as call:
            n_rows = steps._update(_as_fitted(steps, reading, data), target, call)
        steps.save(save or fitted, overwrite=overwrite or not save)
    say(f"Counted {n_rows:,} more rows in {shown(save or fitted)}.", sys.stdout)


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
    stop_promptly()
    warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
    try:
        app(prog_name="hotcol")
    except (HotcolError, OSError, MemoryError) as error:
        say(f"Error: {str(error) or 'out of memory.'}")
        sys.exit(1)
