"""A dendrogram beside the correlations in its order."""

from typing import Any

import numpy as np

from hotcol.clusters import Clusters
from hotcol.plots.canvas import BLUE, GREY, ORANGE, figure, label_ticks

_MOST_LABELS = 120


def plot_clusters(found: Clusters) -> Any:
    from scipy.cluster.hierarchy import leaves_list

    n_names = len(found.names)
    side = min(3.5 + 0.15 * n_names, 16)
    made, [[tree, heat]] = figure(1.4 * side + 2.5, side + 1, ncols=2, width_ratios=[0.4, 1])
    order = leaves_list(found.linkage) if n_names > 1 else np.arange(1)
    tips = [(0.0, float(row)) for row in order.argsort()]  # of each column, then of each join
    lines, colours = [], []
    for first, second, height, _ in found.linkage:
        (left, top), (right, bottom) = tips[int(first)], tips[int(second)]
        lines.append([(left, top), (height, top), (height, bottom), (right, bottom)])
        colours.append(BLUE if height <= found.cut else GREY)
        tips.append((height, (top + bottom) / 2))
    from matplotlib.collections import LineCollection

    tree.add_collection(LineCollection(lines, colors=colours))
    tree.axvline(found.cut, color=ORANGE, linestyle="--")
    tree.set_xlim(1.05 * max(found.cut, *(height for height, _ in tips), 1e-3), 0)
    tree.set(ylim=(n_names - 0.5, -0.5), yticks=[], title=f"{len(found.groups):,} clusters")
    tree.set_xlabel("Ward distance" if found.method == "ward" else "1 - |rho|")
    tree.spines["left"].set_visible(False)
    ordered = found.correlation[np.ix_(order, order)]
    image = heat.imshow(
        ordered, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto", interpolation="none"
    )
    heat.set(title="Spearman correlation", facecolor=GREY)
    places = range(0, n_names, -(-n_names // _MOST_LABELS))
    names = [found.names[order[place]] for place in places]
    label_ticks(heat.yaxis, places, names, fontsize=8)
    label_ticks(heat.xaxis, places, names, fontsize=8, rotation=90)
    made.colorbar(image, ax=heat, shrink=0.6)
    return made
