"""Permutation and impurity importance, side by side."""

from typing import Any

import numpy as np

from hotcol.importance.result import Importances
from hotcol.plots.canvas import BLUE, DARK, ORANGE, figure, label_ticks, words


def plot_importances(found: Importances, top: int) -> Any:
    shown, n_panels = found.ranking[: max(top, 1)], 1 + (found.impurity is not None)
    made, [axes] = figure(3 + 3.5 * n_panels, 1.4 + 0.27 * len(shown), ncols=n_panels, sharey=True)
    rows, repeats = np.arange(len(shown)), found.importances[shown]
    axes[0].barh(rows, found.importances_mean[shown], color=BLUE)
    axes[0].scatter(
        repeats, rows.repeat(repeats.shape[1]), s=6, color=DARK, alpha=0.6, linewidths=0
    )
    axes[0].axvline(0, color=DARK, linewidth=0.8)
    axes[0].set_title("Permutation")
    axes[0].set_xlabel(f"Fall in {words(found.scoring)} from {found.baseline:.3g}")
    label_ticks(axes[0].yaxis, rows.tolist(), (found.names[number] for number in shown))
    axes[0].set_ylim(len(shown) - 0.4, -0.6)
    if found.impurity is not None:
        axes[1].barh(rows, found.impurity[shown], color=ORANGE)
        axes[1].set(title="Impurity", xlabel="Share of the gain in training")
    if len(shown) < len(found.names):
        made.suptitle(f"The top {len(shown)} of {len(found.names):,}")
    return made
