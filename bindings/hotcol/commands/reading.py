"""The options of every command that reads a table."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import wraps
from typing import Annotated, Any

import typer

from hotcol.inputs import CSV
from hotcol_engine.errors import HotcolError, show
from hotcol_engine.sources.csv.options import ReadOptions


def option(help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, show_default=False, **more)


@dataclass
class Reading:
    threads: Annotated[int | None, option("Default: every CPU that this process may use.")] = None
    memory_limit: Annotated[
        str | None, option("Such as 8GB. Default: most of what this process may use.")
    ] = None
    cluster: Annotated[str | None, option("Run on the Dask scheduler at tcp://HOST:PORT.")] = None
    separator: Annotated[str | None, option("CSV: the character between cells, or 'tab'.")] = None
    names: Annotated[str | None, option("CSV: a,b,c for a file with no header.")] = None
    header: Annotated[
        bool | None, option("CSV: whether a row names the columns.", "--header/--no-header")
    ] = None
    skip_rows: Annotated[int | None, option("CSV: the lines above the table.")] = None
    types: Annotated[
        list[str] | None,
        option("CSV: such as zip=text. Repeatable.", "--type", metavar="COLUMN=TYPE"),
    ] = None
    missing: Annotated[
        list[str] | None,
        option("CSV: one more cell that means no value. Repeatable.", metavar="CELL"),
    ] = None
    decimal: Annotated[str | None, option("CSV: the decimal mark, . or ,")] = None
    encoding: Annotated[str | None, option("CSV: the text encoding. Default: UTF-8.")] = None
    quotes: Annotated[
        bool | None, option("CSV: whether quotes enclose cells.", "--quotes/--no-quotes")
    ] = None

    def table(self, data: list[str], kept: Mapping[str, Any]) -> Any:
        """The paths, as a `CSV` if any option for one was given. `kept` are a plan's or a fit's."""
        usual, names, types = ReadOptions.of(kept).missing, self.names, self.types or []
        if odd := [pair for pair in types if "=" not in pair]:
            raise HotcolError(f"--type takes COLUMN=TYPE, not {show(odd[0])}.")
        options: dict[str, Any] = vars(self) | {
            "names": None if names is None else [name.strip() for name in names.split(",")],
            "types": dict(pair.rsplit("=", 1) for pair in types) or None,
            "missing": self.missing and [*([""] if usual is None else usual), *self.missing],
        }
        del options["threads"], options["memory_limit"], options["cluster"]
        table = CSV(data, **options)
        return table if table.options else data


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command these options in place of its first argument, a `Reading`."""
    shared = inspect.signature(Reading).parameters

    @wraps(command)
    def run(**given: Any) -> None:
        command(Reading(**{name: given.pop(name) for name in shared}), **given)

    parameters = [*list(inspect.signature(command).parameters.values())[1:], *shared.values()]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
