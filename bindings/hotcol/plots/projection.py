"""Rows by their first two components, and the variance that components explain."""

from collections import Counter
from typing import Any

import numpy as np

from hotcol.plots.canvas import BLUE, DARK, GREY, figure, words
from hotcol.plots.sampling import sample_of
from hotcol_engine.columns import NUMBERS
from hotcol_engine.errors import HotcolError
from hotcol_engine.numbers import as_floats
from hotcol_kernels.jit import Array

_MOST_CLASSES = 10


def plot_projection(step: Any, X: Any, color: Any) -> Any:
    if X is None:
        raise HotcolError(f"{type(step).__name__} plots rows. Give it some: plot(X).")
    graph, [node] = step._part()
    outputs, field, colors = sample_of(graph, node.outputs[:2], X, color)
    if field and colors is None:
        raise HotcolError("color needs one value for each row, not a list.")
    if node.step.vector:
        cells = outputs[0].combine_chunks().flatten()
        lines = list(as_floats([cells]).reshape(len(outputs[0]), -1).T)
    else:
        lines = [as_floats(column.chunks) for column in outputs]
    made, [[axes]] = figure(6.5, 5)
    x, y = lines[0], lines[1] if len(lines) > 1 else np.random.default_rng(0).random(len(lines[0]))
    stem = words(step.stem(None))
    axes.set(xlabel=f"{stem}_0", ylabel=f"{stem}_1" if len(lines) > 1 else "Spread at random")
    style = {"s": float(np.clip(8000 / len(x), 2, 18)), "linewidths": 0, "alpha": 0.8}
    if field is None or colors is None:
        axes.scatter(x, y, color=BLUE, **style)
        return made
    labels = [None if v != v else v for v in colors.to_pylist()]
    counts = Counter(label for label in labels if label is not None)
    if field.kind == NUMBERS and len(counts) > _MOST_CLASSES:
        points = axes.scatter(x, y, c=as_floats(colors.chunks), plotnonfinite=True, **style)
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
