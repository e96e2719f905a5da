"""What steps learned of their columns: a row of one or two panels for each."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from hotcol.facts import commonest
from hotcol.job import ALONE, Job
from hotcol.plots.canvas import BLUE, DARK, GREY, ORANGE, label_ticks, rows_of_axes, words
from hotcol.plots.sampling import sample_of
from hotcol.steps.binning import Binner
from hotcol.steps.expansion import Spline
from hotcol.steps.numeric import Reversible
from hotcol.steps.supervised import Supervised
from hotcol.steps.waves import PositionalEncoder
from hotcol_engine.buffers import to_arrow
from hotcol_engine.columns import LOCAL_TIMES, NUMBERS, ZONED_TIMES
from hotcol_engine.errors import HotcolError
from hotcol_engine.graph import Field, Graph, Node
from hotcol_engine.levels import level_names
from hotcol_engine.numbers import as_floats
from hotcol_engine.selection import as_names, names_meant
from hotcol_engine.team import Team
from hotcol_kernels.jit import Array

_MOST_ROWS, _MOST_LEVELS, _MOST_CLASSES = 12, 15, 10


def plot_learned(graph: Graph, nodes: list[Node], X: Any, columns: Any) -> Any:
    nodes = [node for node in nodes if isinstance(node.step, tuple(_DRAWN))]
    if not nodes:
        raise HotcolError(
            "There is nothing to plot: that takes bins, target means, scales, splines or "
            "positions. An extraction plots from steps_, and describe() shows every step."
        )
    names = names_meant(
        as_names(columns) or ["*"],
        [node.input.name for node in nodes],
        "Of the columns that can be plotted",
    )
    nodes = [node for node in nodes if node.input.name in names]
    shown = nodes[: _MOST_ROWS if columns is None else 4 * _MOST_ROWS]
    fields = list(dict.fromkeys(n.input for n in shown if not isinstance(n.step, Supervised)))
    sampled = sample_of(graph, fields, X)[0] if X is not None and fields else []
    values = {f: _finite(own) for f, own in zip(fields, sampled, strict=False)}
    panels = [_panels(node, values.get(node.input)) for node in shown]
    made, rows = rows_of_axes(9, 0.4 + 3.2 * len(shown), list(map(len, panels)))
    for node, draws, row in zip(shown, panels, rows, strict=True):
        for draw, axes in zip(draws, row, strict=True):
            draw(axes, node, values.get(node.input))
        row[0].set_title(f"{type(node.step).__name__}: {words(node.input.name)}", loc="left")
    if len(shown) < len(nodes):
        made.suptitle(f"The first {len(shown)} of {len(nodes):,}")
    return made


def _finite(column: pa.ChunkedArray) -> Array | None:
    values = as_floats([chunk for chunk in column.chunks if chunk.null_count < len(chunk)])
    return values[np.isfinite(values)] if np.isfinite(values).any() else None


def _panels(node: Node, values: Array | None) -> list[Callable[..., None]]:
    with_rows, without = next(own for kind, own in _DRAWN.items() if isinstance(node.step, kind))
    return list(without if values is None else with_rows)


def _outputs(node: Node, values: Array) -> Array:
    """What the node makes of some floats, as (rows x outputs)."""
    own = Node(
        node.step, [Field(node.input.name, None, pa.float64(), NUMBERS)], learned=node.learned
    )
    own.outputs = [replace(field, node=own) for field in node.outputs]
    graph = Graph([node.step], {own.input.name: own.input}, [own], own.outputs, None, False)
    table = pa.Table.from_arrays([to_arrow(values)], [own.input.name])
    made: Array = Job(table, ALONE._replace(container="numpy")).transform(graph)
    return made


def _histogram(axes: Any, values: Array, label: str, *include: float, color: str = BLUE) -> None:
    """A tail that would squeeze all else into a corner is cut, and the label says so."""
    low, high = np.quantile(values, [0.005, 0.995])
    low, high = min([low, *include]), max([high, *include])
    if not 0 < 2 * (high - low) < np.ptp(values):
        low, high = min([values.min(), *include]), max([values.max(), *include])
    n_outside = np.count_nonzero((values < low) | (values > high))
    margin = 0 if high - low > 1e-12 * abs(high) else max(abs(high) * 1e-3, 0.5)
    axes.hist(values, 60, range=(low - margin, high + margin), color=color)
    outside = f" ({n_outside:,} of {len(values):,} rows lie outside)" if n_outside else ""
    axes.set(xlabel=words(label) + outside, ylabel="Rows")


def _bins(axes: Any, node: Node, values: Array | None) -> None:
    field, edges = node.input, np.array(node.learned["edges"], float)
    unit = 86_400e9 if field.kind in (LOCAL_TIMES, ZONED_TIMES) else 1e9  # days, or seconds
    unit, edges = (1, edges) if field.kind == NUMBERS else (unit, edges / unit)
    label = field.name + " in seconds" * (unit == 1e9)
    if values is None:
        margin = 0.05 * ((len(edges) and np.ptp(edges)) or 1)
        ends = [edges.min(initial=np.inf) - margin, edges.max(initial=-np.inf) + margin]
        axes.stairs(
            range(len(edges) + 1),
            np.sort([*edges, *(ends if len(edges) else [0, 1])]),
            baseline=None,
            color=BLUE,
        )
        axes.set(xlabel=words(label), ylabel="Bin")
    else:
        _histogram(axes, values / unit, label, *edges[:1], *edges[-1:])
        style = {"color": ORANGE, "linewidth": 1 if len(edges) < 40 else 0.3}
        axes.vlines(edges, 0, 1, transform=axes.get_xaxis_transform(), **style)
    if unit > 1e9:
        from matplotlib.dates import ConciseDateFormatter

        axes.xaxis_date()
        axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator()))


def _shown_levels(node: Node) -> tuple[Array, list[str]]:
    """The commonest, by their first output."""
    step: Any = node.step
    vocabulary, counts = node.learned["vocabulary"], step.counts(node)
    codes, levels = commonest(vocabulary, counts, node.input.type, _MOST_LEVELS)
    names, order = (
        level_names(levels),
        step.tables(node, Team())[0][codes, 0].argsort(kind="stable"),
    )
    return codes[order], [names[place] for place in order]


def _means(axes: Any, node: Node, _: Any) -> None:
    step: Any = node.step
    (codes, names), tables = _shown_levels(node), step.tables(node, Team())[:_MOST_CLASSES]
    places = list(range(len(codes)))
    dots = [axes.plot(table[codes, 0], places, "o", markersize=5)[0] for table in tables]
    if len(tables) > 1:
        classes = map(words, node.learned["meaning"]["classes"][:_MOST_CLASSES])
        axes.legend(
            dots,
            list(classes),
            loc="upper left",
            bbox_to_anchor=(1, 1),
            frameon=False,
            fontsize="small",
        )
    else:
        axes.axvline(tables[0][0, 0], color=DARK, linewidth=0.8, linestyle="--")
    label_ticks(
        axes.yaxis,
        places,
        [own if len(own) < 28 else f"{own[:25]}..." for own in names],
        fontsize="small",
    )
    axes.grid(axis="y", color=GREY, linewidth=0.3)
    value = "Weight of evidence" if type(step).__name__ == "WoEEncoder" else "Smoothed mean"
    axes.set(xlabel=value + " (dashed: unseen)" * (len(tables) == 1), ylim=(-0.6, len(codes) - 0.4))


def _counts(axes: Any, node: Node, _: Any) -> None:
    step: Any = node.step
    codes, n_levels = _shown_levels(node)[0], node.learned["vocabulary"].n_codes - 1
    axes.barh(range(len(codes)), step.counts(node)[codes], color=GREY)
    some = f" (the commonest {len(codes)} of {n_levels:,} levels)" * (len(codes) < n_levels)
    label = ("Weight" if step.weight else "Rows") + some
    axes.set(xlabel=label, yticks=[], ylim=(-0.6, len(codes) - 0.4))


def _before(axes: Any, node: Node, values: Array) -> None:
    _histogram(axes, values, "Before")


def _after(axes: Any, node: Node, values: Array) -> None:
    power = f", with lambda {node.learned['lambda']:.3g}" if "lambda" in node.learned else ""
    _histogram(axes, _outputs(node, values)[:, 0].astype(float), f"After{power}", color=ORANGE)


def _curve(axes: Any, node: Node, _: Any) -> None:
    step: Any = node.step
    uniform = getattr(step, "output_distribution", None) == "uniform"
    results = np.linspace(0, 1, 200) if uniform else np.linspace(-2.5, 2.5, 200)
    with np.errstate(all="ignore"):
        axes.plot(step._inverse(node)(results), results, color=BLUE)
    axes.set(xlabel="Before", ylabel="After")


def _basis(axes: Any, node: Node, values: Array | None) -> None:
    knots = np.array(node.learned["knots"])
    grid = np.interp(np.linspace(0, len(knots) - 1, 40 * len(knots)), range(len(knots)), knots)
    axes.plot(grid, _outputs(node, grid))
    axes.vlines(
        knots, 0, 1, transform=axes.get_xaxis_transform(), color=GREY, linewidth=0.6, zorder=0
    )
    axes.set(xlabel=f"{words(node.input.name)} (grey: knots)", ylabel="Each output")


def _positions(axes: Any, node: Node, values: Array | None) -> None:
    step: Any = node.step
    low, high = (0, 127) if values is None or not np.ptp(values) else (values.min(), values.max())
    positions = np.linspace(low, high, int(np.clip(high - low + 1, 64, 512)))
    extent = (-0.5, step.dim - 0.5, high, low)
    image = axes.imshow(
        _outputs(node, positions),
        "RdBu_r",
        vmin=-1,
        vmax=1,
        aspect="auto",
        extent=extent,
        interpolation="nearest",
    )
    axes.set(xlabel="Entry", ylabel="Position")
    axes.xaxis.get_major_locator().set_params(integer=True)
    axes.figure.colorbar(image, ax=axes)


# The panels with a sample of the column, and without.
_DRAWN: dict[type, tuple[Any, Any]] = {
    Binner: ([_bins], [_bins]),
    Supervised: ([_means, _counts], [_means, _counts]),
    Reversible: ([_before, _after], [_curve]),
    Spline: ([_basis], [_basis]),
    PositionalEncoder: ([_positions], [_positions]),
}
