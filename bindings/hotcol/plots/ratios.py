"""hotcol's speed over that of the fastest peer."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hotcol.plots.canvas import BLUE, DARK, ORANGE, figure, label_ticks, words
from hotcol.text import ratio_text


def plot_ratios(bars: Sequence[tuple[str, float, str]], title: str) -> Any:
    """Each bar is some work, its ratio and its peer. A loss points left."""
    made, [[axes]] = figure(10, 1.3 + 0.3 * len(bars))
    ratios, places = np.array([bar[1] for bar in bars]), list(range(len(bars)))
    axes.barh(places, ratios - 1, left=1, color=[BLUE if own >= 1 else ORANGE for own in ratios])
    for place, (_, ratio, peer) in enumerate(bars):
        label = f"{ratio_text(ratio)} {words(peer.split(',')[0])}"
        axes.annotate(
            label, (max(ratio, 1), place), (4, 0), textcoords="offset points", va="center"
        )
    low, high = ratios.min(initial=1), ratios.max(initial=2)
    axes.set(xscale="log", xlim=(0.8 * low, high * (high / low) ** 0.55), title=title)
    axes.set(ylim=(len(bars) - 0.4, -0.6), xlabel="The fastest peer's time over hotcol's")
    ticks = [
        m * 10.0**e
        for e in range(-3, 5)
        for m in ((1, 2, 5) if high < 300 * low else (1, 3))
        if 0.8 * low <= m * 10.0**e <= 1.5 * high
    ]
    axes.set_xticks(ticks, [f"{tick:g}x" for tick in ticks])
    axes.minorticks_off()
    axes.axvline(1, color=DARK, linewidth=0.8)
    label_ticks(axes.yaxis, places, (bar[0] for bar in bars))
    return made
