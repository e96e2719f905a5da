"""What hash collisions cost a linear model. Draws build/collisions.png, for docs/quality.md."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.preprocessing import OneHotEncoder

import hotcol as hc
from benchmarks.test_quality import SMOKE, load, show, split

TABLES = ["Amazon access", "open payments"]
POWERS = [8, 14, 20] if SMOKE else [8, 10, 11, 12, 13, 14, 15, 16, 17, 18, 20]
SEEDS = range(1 if SMOKE else 5)  # of both the split and the hash


def held_out_loss(matrix, y, seed):
    train, test = split(y, seed)
    matrix = matrix[:, np.unique(matrix.indices)]  # empty buckets would only slow the solver
    model = LogisticRegression(solver="liblinear").fit(matrix[train], y[train])
    return log_loss(y[test], model.predict_proba(matrix[test]))


def shared(levels, buckets, seed):
    """The share of the distinct values of all columns whose bucket holds another."""
    step = hc.HashEncoder(buckets=buckets, seed=seed)
    found = [step.fit_transform(levels[[name]].drop_duplicates())[name] for name in levels]
    return pd.concat(found).duplicated(keep=False).mean()


def measure(levels, y, buckets):
    def loss(seed):
        step = hc.FeatureHasher(buckets=buckets, seed=seed).set_output(transform="sparse")
        return held_out_loss(step.fit_transform(levels).tocsr(), y, seed)

    return {
        "expected": 1 - (1 - 1 / buckets) ** (levels.nunique().sum() - 1),
        "shared": np.mean([shared(levels, buckets, seed) for seed in SEEDS]),
        "log loss": np.mean([loss(seed) for seed in SEEDS]),
    }


def draw(axes, title, curve, exact):
    axes.axhline(exact, color="grey", linestyle="--", linewidth=1, label="one-hot: no collisions")
    axes.plot(curve["shared"], curve["log loss"], "o-", markersize=4, label="hashed, by buckets")
    for power, point in curve.drop([17, 18], errors="ignore").iterrows():  # too close to label
        place = point["shared"], point["log loss"]
        axes.annotate(f"$2^{{{power}}}$", place, (-1, 4), textcoords="offset points", ha="right")
    axes.set(title=title, xlabel="distinct values that share a bucket", ylabel="held-out log loss")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.margins(0.09)
    axes.legend(loc="upper left", frameon=False)


def test_log_loss_by_collisions(capsys, tmp_path):
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    for name, axes in zip(TABLES, figure.subplots(1, len(TABLES)), strict=True):
        levels, _, y = load(name)
        one_hot = OneHotEncoder().fit_transform(levels)
        exact = np.mean([held_out_loss(one_hot, y, seed) for seed in SEEDS])
        curve = pd.DataFrame({power: measure(levels, y, 2**power) for power in POWERS}).T
        curve["over one-hot"] = curve["log loss"] / exact - 1
        title = f"{name}: {one_hot.shape[1]:,} distinct values"
        text = curve.rename_axis(columns="log2 buckets").to_string(float_format="{:.4f}".format)
        show(capsys, f"{title}, one-hot log loss {exact:.4f}", text)
        assert curve["shared"].tolist() == pytest.approx(curve["expected"].tolist(), abs=0.03)
        assert curve["over one-hot"].iloc[-1] == pytest.approx(0, abs=0.01)
        draw(axes, title, curve, exact)
    folder = tmp_path if SMOKE else Path(__file__).parents[1] / "build"
    folder.mkdir(exist_ok=True)
    figure.savefig(folder / "collisions.png", dpi=90)
