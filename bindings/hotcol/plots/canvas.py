"""What every plot starts from."""

from collections.abc import Iterable, Sequence
from typing import Any

from hotcol.extras import require
from hotcol.text import printable

BLUE, ORANGE, DARK, GREY = "#3b75af", "#ef8636", "#222222", "#bbbbbb"


def figure(width: float, height: float, **grid: Any) -> tuple[Any, Any]:
    """A figure and its rows of axes."""
    made = _blank(width, height)
    return made, _tidy(made, made.subplots(squeeze=False, **grid))


def rows_of_axes(width: float, height: float, n_panels: Sequence[int]) -> tuple[Any, Any]:
    """The same, with so many axes in each row."""
    made = _blank(width, height)
    grid = made.add_gridspec(len(n_panels))
    rows = [
        grid[row].subgridspec(1, n).subplots(squeeze=False)[0] for row, n in enumerate(n_panels)
    ]
    return made, _tidy(made, rows)


def _blank(width: float, height: float) -> Any:
    pyplot = require("matplotlib.pyplot", "plot", "A plot")
    return pyplot.figure(figsize=(width, height), layout="constrained")


def _tidy(made: Any, axes: Any) -> Any:
    for own in made.axes:
        own.spines[["top", "right"]].set_visible(False)
    return axes


def words(text: object, most: int = 40) -> str:
    return printable(text, most).replace("$", r"\$")


def label_ticks(axis: Any, places: Sequence[float], labels: Iterable[object], **style: Any) -> None:
    axis.set_ticks(places, list(map(words, labels)), **style)
