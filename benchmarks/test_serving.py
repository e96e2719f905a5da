"""Serving

The click-log plan, fitted on 100,000 rows, against scikit-learn's `TargetEncoder` and
`KBinsDiscretizer` and category_encoders' `TargetEncoder`, without a `ColumnTransformer`'s cost. A
time is that of one call, from 200 different rows. The peers get their row as a frame, ready made.
"""

import category_encoders as ce
import numpy as np
import pyarrow as pa
import pytest
from sklearn import preprocessing

import hotcol as hc
from benchmarks.clicklog import COUNTS, IDS, click_log
from benchmarks.data import N_ROWS, hex_strings
from benchmarks.test_job import ROOT
from hotcol.bench.race import timed


def each(function, items):
    """The best mean time of a call."""
    runs = (
        timed(lambda: list(map(function, items)))[0] for _ in range(5 if N_ROWS >= 10**6 else 1)
    )
    return min(runs) / len(items)


@pytest.fixture(scope="module")
def fitted():
    train = click_log(N_ROWS // 100)
    frame, y = train.to_pandas(), train["label"].to_numpy()
    plan = hc.Plan.from_toml(ROOT / "examples/clicks.toml").fit(train)
    bins = preprocessing.KBinsDiscretizer(16, encode="ordinal").fit(frame[COUNTS].fillna(0))
    encoders = {
        "scikit-learn": preprocessing.TargetEncoder(),
        "category_encoders": ce.TargetEncoder(),
    }

    def peer(encoder):
        encoder.fit(frame[IDS], y)
        return lambda parts: (encoder.transform(parts[0]), bins.transform(parts[1]))

    return plan, {name: peer(encoder) for name, encoder in encoders.items()}


@pytest.mark.filterwarnings("ignore:Bins whose width")
@pytest.mark.parametrize(
    ("n_rows", "goal"), [(1, 120), (100, 5)], ids=["one row", "100 rows of pandas"]
)
def test_serve(fitted, record, n_rows, goal):
    (plan, peers), new = fitted, click_log(200 * n_rows, seed=1).drop("label")
    frames = [new.slice(n * n_rows, n_rows).to_pandas() for n in range(200)]
    if n_rows == 1:
        call, given = plan.transform_row, new.to_pylist()
        assert list(map(call, given)) == plan.transform(new).to_pylist()
    else:
        call, given = plan.transform, frames
    parts = [(frame[IDS], frame[COUNTS].fillna(0)) for frame in frames[:5]]
    seconds = {name: each(peer, parts) for name, peer in peers.items()}
    best = min(seconds, key=seconds.get)
    record(each(call, given), best, seconds[best], goal)


def plan_with(n_levels, n_columns):
    keys = hex_strings(np.arange(n_levels))
    train = pa.table({f"c{n}": keys for n in range(n_columns)})
    return hc.TargetEncoder().fit(train, np.arange(n_levels) % 2), train


@pytest.mark.parametrize("keys", ["the same each time", "drawn evenly"])
def test_a_million_levels(record, keys):
    """In each of 26 columns. Keys that are drawn evenly are seldom in the processor's cache."""
    calls, rng = [], np.random.default_rng(0)
    for n_levels in (N_ROWS // 10, 100):
        plan, train = plan_with(n_levels, 26)
        drawn = rng.integers(0, n_levels if keys == "drawn evenly" else 1, N_ROWS // 500)
        calls.append((plan.transform_row, train.take(drawn).to_pylist()))
    many, few = np.min([[each(*call) for call in calls] for _ in range(2)], axis=0).tolist()
    record(many, "a hundred levels", few, 1)


def test_loading_ten_million_levels(record, tmp_path):
    """Up to the answer to the first row."""
    plan, train = plan_with(N_ROWS, 1)
    plan.save(path := tmp_path / "fit")
    [row] = train[-1:].to_pylist()
    assert hc.load(path).transform_row(row) == plan.transform_row(row)
    seconds = each(lambda path: hc.load(path).transform_row(row), [path])
    record(seconds, "the time allowed", 1, 1, note=f"a file of {path.stat().st_size / 1e6:.0f} MB")
