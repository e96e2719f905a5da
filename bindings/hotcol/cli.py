"""The `hotcol` command."""

import gc
import json
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

import hotcol
from hotcol import options
from hotcol.commands.paths import (
    checked_save,
    data_and_output,
    json_at,
    picture_at,
    refuse_same,
    sole_writer,
)
from hotcol.commands.reading import Reading, option, reads_tables
from hotcol.commands.terminal import say, showing_progress, stop_promptly, summarise, tell_choice
from hotcol.extras import require
from hotcol.job import Call, Job
from hotcol.suggesting import filled_in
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
Fitted = Annotated[str, typer.Argument(help="A file from `encode --save`.", metavar="FITTED")]
Overwrite = Annotated[bool, option("Replace an existing output.", "--overwrite")]
Resume = Annotated[bool, option("Go on where the same command stopped.", "--resume")]
Target = Annotated[str | None, option("The target column, in place of the plan's.")]
Categorical = Annotated[
    list[str] | None, option("Numbers that are ids: a,b,c or globs. Repeatable.", metavar="NAMES")
]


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
    plan: Annotated[Path | None, option("A TOML file of steps. Default: `suggest`'s.")] = None,
    target: Target = None,
    categorical: Categorical = None,
    save: Annotated[str | None, option("Write the fit to this file, for `apply`.")] = None,
    overwrite: Overwrite = False,
    resume: Resume = False,
) -> None:
    """Fit steps on training data, and write it encoded, with out-of-fold target means."""
    data, output = data_and_output(paths, overwrite)
    refuse_same(output=output, plan=plan, fit=save)
    steps = hotcol.Plan.from_toml(plan) if plan else hotcol.Plan([])
    steps.categorical = _listed(categorical) or steps.categorical
    table = reading.table(data, steps.read or {})
    fit = None if save is None else checked_save(save, data, overwrite)
    with (
        _calling(steps, reading, to=output, overwrite=overwrite, resume=resume, save=fit) as call,
        fit.staging() if fit else nullcontext(),
    ):
        if plan is None:
            Job(table, call)  # refuses a bad output before the pass that chooses
            tell_choice(filled_in(steps, table, target, call._replace(to=None, resume=False)))
        report = steps._fit(table, target, True, call)
    summarise(report, output)


def _listed(names: list[str] | None) -> list[str] | None:
    return names and [name.strip() for own in names for name in own.split(",")]


@app.command()
@reads_tables
def suggest(
    reading: Reading,
    data: Annotated[list[str], typer.Argument(help="Parquet, CSV or Arrow files.")],
    target: Annotated[str | None, option("The target column.")] = None,
    categorical: Categorical = None,
) -> None:
    """Print the plan that `encode` would choose, as TOML to edit and give to --plan."""
    steps = hotcol.Plan([], categorical=_listed(categorical))
    with _calling(steps, reading) as call:
        filled_in(steps, reading.table(data, {}), target, call)
    sys.stdout.buffer.write(steps.to_toml().encode())  # TOML is UTF-8, whatever the terminal is


@app.command()
def inspect(
    fitted: Fitted,
    as_json: Annotated[bool, option("Print all of it, as JSON.", "--json")] = False,
    plot: Annotated[str | None, option("Draw it in this .png, .svg or .pdf file.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Show what a fit learned: levels, top values, edges, collisions, outputs and size."""
    save, steps = picture_at(plot, overwrite), hotcol.load(fitted)
    save(steps.plot)
    described = steps.describe()
    say(
        json.dumps(options.as_json(vars(described)), indent=1) if as_json else described, sys.stdout
    )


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


@app.command()
@reads_tables
def bench(
    reading: Reading,
    data: Annotated[list[str] | None, typer.Argument(help="Default: a generated table.")] = None,
    target: Annotated[str | None, option("The target column. Default: random labels.")] = None,
    columns: Annotated[
        list[str] | None, option("Those to use: a,b,c or globs.", metavar="NAMES")
    ] = None,
    categorical: Categorical = None,
    rows: Annotated[int, typer.Option(help="To generate, or to sample at most.", min=100)] = 10**6,
    only: Annotated[
        list[str] | None, option("The steps to time, such as hash,target.", metavar="STEPS")
    ] = None,
    as_json: Annotated[str | None, option("Write the results to this file.", "--json")] = None,
    chart: Annotated[str | None, option("Draw them in this .png, .svg or .pdf file.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Time hotcol beside the peers that are installed, after checking that the answers agree."""
    from hotcol.bench import command

    if reading.threads or reading.cluster:
        raise HotcolError("All sides run on this process's CPUs. Limit those, as with taskset.")
    names = command.checked_names(_listed(only))
    save_chart, save_json = picture_at(chart, overwrite), json_at(as_json, overwrite)
    if data:
        with _calling(hotcol.Plan([]), reading) as call:
            chosen = _listed(columns) or ["*"], _listed(categorical) or []
            works, used = command.sampled(reading.table(data, {}), rows, target, *chosen, call)
    elif target or columns or categorical:
        raise HotcolError("--target, --columns and --categorical need DATA to choose from.")
    else:
        works, used = command.generated(rows), {}
    results = command.run(works, used, names, lambda line: say(line, sys.stdout))
    save_json(results)
    save_chart(lambda: command.chart(results))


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
