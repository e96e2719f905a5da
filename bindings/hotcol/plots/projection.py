"""Rows by their first two components, and the variance that components explain."""

from collections import Counter
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from hotcol.plots.canvas import BLUE, DARK, GREY, figure, words
from hotcol.steps.choosing import Choice
from hotcol_engine.columns import NESTED, NUMBERS, decoded
from hotcol_engine.errors import HotcolError
from hotcol_engine.graph import ANYTHING, Field, Learned, Node
from hotcol_engine.numbers import as_floats
from hotcol_engine.states.pool import States
from hotcol_engine.states.sample import RowSample
from hotcol_kernels.jit import Array

_MOST_POINTS, _MOST_CLASSES = 20_000, 10


@dataclass(eq=False, repr=False)
class _Peek(Choice):
    """Learns a sample of its columns, and of the target if that gives the colours."""

    takes = ANYTHING

    coloured: bool = False

    @property
    def supervised(self) -> bool:  # type: ignore[override]
        return self.coloured

    def needs(self, node: Node, states: States) -> tuple[RowSample]:
        return (states.get(RowSample, (*node.inputs, *states.targets), _MOST_POINTS, 0),)

    def learn(self, node: Node, states: States, *filled: Any) -> Learned:
        return {"columns": filled[0].columns(), "color": states.target}

    def kept(self, node: Node) -> list[Field]:
        return node.inputs


def _sample(step: Any, X: Any, color: Any) -> tuple[pa.Table, Field | None, list[pa.Array]]:
    if "_shown" in vars(step):
        raise HotcolError(
            "A plan's step cannot plot rows. Fit one alone, on what the steps before it give."
        )
    names = [field.name for field in step._graph.nodes[0].inputs]
    found = _Peek(names, coloured=color is not None).fit(X, color)._nodes()[0].learned
    columns = zip(names, found["columns"], strict=False)
    table = pa.table({name: as_floats(column) for name, column in columns})
    return table, found["color"], found["columns"][-1]


def plot_projection(step: Any, X: Any, color: Any) -> Any:
    table, field, colors = _sample(step, X, color)
    if field and field.kind == NESTED:
        raise HotcolError("color needs one value for each row, not a list.")
    lines = copy(step).set_output(transform="numpy").transform(table).T
    if step._graph.steps[0].keeps_sources:  # the outputs follow the first
        lines = lines[1 : 1 + len(lines) - table.num_columns]
    made, [[axes]] = figure(6.5, 5)
    x, y = lines[0], lines[1] if len(lines) > 1 else np.random.default_rng(0).random(len(table))
    stem = words(step._stem(None))
    axes.set(xlabel=f"{stem}_0", ylabel=f"{stem}_1" if len(lines) > 1 else "Spread at random")
    style = {"s": float(np.clip(8000 / len(x), 2, 18)), "linewidths": 0, "alpha": 0.8}
    if field is None:
        axes.scatter(x, y, color=BLUE, **style)
        return made
    labels = [None if v != v else v for chunk in colors for v in decoded(chunk).to_pylist()]
    counts = Counter(label for label in labels if label is not None)
    if field.kind == NUMBERS and len(counts) > _MOST_CLASSES:
        points = axes.scatter(x, y, c=as_floats(colors), plotnonfinite=True, **style)
        points.set_cmap(points.get_cmap().with_extremes(bad=GREY))
        made.colorbar(points, label=words(field.name))
        return made
    shown = sorted(label for label, _ in counts.most_common(_MOST_CLASSES))
    places = {label: place for place, label in enumerate(shown)}
    codes, handles = np.array([places.get(label, -1) for label in labels]), []
    groups = [(place, words(label), f"C{place}") for place, label in enumerate(shown)]
    groups += [(-1, "other or missing", GREY)] * bool((codes < 0).any())
    for place, _, own in groups:
        at = codes == place
        handles.append(axes.scatter(x[at], y[at], color=own, zorder=1 + (place >= 0), **style))
    options = {
        "title": words(field.name),
        "frameon": False,
        "markerscale": (30 / style["s"]) ** 0.5,
    }
    made.legend(handles, [group[1] for group in groups], loc="outside right upper", **options)
    return made


def plot_variance(shares: Array) -> Any:
    made, [[axes]] = figure(6.5, 4)
    numbers = np.arange(1, len(shares) + 1)
    axes.bar(numbers, shares, color=BLUE, label="Its own")
    axes.plot(numbers, shares.cumsum(), color=DARK, marker=".", label="With those before it")
    axes.set(xlabel="Component", ylabel="Share of the variance", ylim=(0, 1.02))
    axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    axes.legend(frameon=False)
    return made
