"""What every plot starts from."""

from collections.abc import Iterable, Sequence
from typing import Any

from hotcol.extras import require
from hotcol.text import printable

BLUE, ORANGE, DARK, GREY = "#3b75af", "#ef8636", "#222222", "#bbbbbb"


def figure(width: float, height: float, **grid: Any) -> tuple[Any, Any]:
    """A figure and its rows of axes."""
    pyplot = require("matplotlib.pyplot", "plot", "A plot")
    made, axes = pyplot.subplots(
        figsize=(width, height), layout="constrained", squeeze=False, **grid
    )
    for own in axes.flat:
        own.spines[["top", "right"]].set_visible(False)
    return made, axes


def words(text: object, most: int = 40) -> str:
    return printable(text, most).replace("$", r"\$")


def label_ticks(axis: Any, places: Sequence[float], labels: Iterable[object], **style: Any) -> None:
    axis.set_ticks(places, list(map(words, labels)), **style)
