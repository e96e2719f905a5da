"""Other categorical steps

Against what Polars, DuckDB and pyarrow can do of them, on 10 million 8-byte strings, by levels.
Dense one-hot has 1,000 levels on a million rows, where both sides zero a gigabyte, and then 10
levels.
"""

import numpy as np
import polars as pl
import pytest

import hotcol as hc
from benchmarks.data import N_ROWS, make_work
from hotcol.bench import categories
from hotcol.bench.cases import (
    ARROW,
    SMOOTH,
    Case,
    Peer,
    Work,
    in_duckdb,
    in_polars,
    near,
)

levels = pytest.mark.parametrize("n_levels", [10**3, 10**6], ids=["1e3", "1e6"])
GOAL, ENGINES = 2, ("pyarrow", "Polars", "DuckDB")


@levels
@pytest.mark.parametrize(
    "name",
    ["labels", "ordinals", "binary", "sparse_one_hot", "hashed_features", "lookups", "evidence"],
)
def test_step(race_case, name, n_levels):
    work = make_work("8-byte", n_levels, 4 if name == "hashed_features" else 1)
    race_case(getattr(categories, name)(work).only(*ENGINES), work, GOAL)


@pytest.mark.parametrize("n_levels", [1000, 10])
def test_dense_one_hot(race_case, n_levels):
    work = make_work("8-byte", n_levels, 1, N_ROWS // (10 if n_levels == 1000 else 1))
    race_case(categories.one_hot(work).only(*ENGINES), work, GOAL)


@levels
def test_hashed_cross(race_case, n_levels):
    work = make_work("8-byte", round(n_levels**0.5), 2)
    case = categories.hashed_cross(work)
    case.agree = lambda ours, theirs: 0.98 < len(np.unique(ours)) / len(np.unique(theirs)) < 1.02
    case.peers.append(in_duckdb(f"select hash(x0, x1) % {2**20} from t", ["x0"]))
    race_case(case, work, GOAL)


@levels
def test_exact_cross(race_case, n_levels):
    def counted(table):
        left, right = (categories.sorted_codes(c.chunk(0)).to_numpy() for c in table.columns)
        pairs = left * (right.max() + 1) + right
        return categories.take(np.cumsum(np.bincount(pairs) > 0, dtype=np.int32) - 1, pairs)

    def joined(rows):
        levels = rows.unique().sort("x0", "x1").with_row_index()
        return rows.join(levels, ["x0", "x1"], maintain_order="left").select("index")

    peers = [Peer("pyarrow + NumPy", ARROW, counted), *in_polars(joined)]
    race_case(Case(hc.Cross(), peers, near(0)), make_work("8-byte", round(n_levels**0.5), 2), GOAL)


@levels
def test_weighted_target(race_case, n_levels):
    work, weights = make_work("8-byte", n_levels, 1), np.random.default_rng(2).random(N_ROWS)
    [peer] = categories.folded(work, lambda no, yes, _: yes / (yes + no), weights)
    peer = peer._replace(run=lambda table, run=peer.run: run(table.select(["x1"])))
    step = hc.TargetEncoder("x1", smooth=SMOOTH, weight="x0")
    case = Case(step, [peer], near(8 * N_ROWS**-0.5), work.labels)
    race_case(case, Work([weights, work.table[0]]), GOAL)


@levels
@pytest.mark.parametrize("order", ["sorted", "shuffled"])
def test_target_by_time(race_case, order, n_levels):
    """No two times are equal, which spares the peers a search."""
    times = np.arange(N_ROWS) if order == "sorted" else np.random.default_rng(2).permutation(N_ROWS)
    keys = make_work("8-byte", n_levels, 1)
    work = Work([times, keys.labels, keys.table[0]])
    y, by = pl.col("x1").cast(pl.Int32), {} if order == "sorted" else {"order_by": "x0"}
    total, count = y.cum_sum() - y, pl.int_range(pl.len())
    prior = (total / count).over(**by) if by else total / count
    mean = (total.over("x2", **by) + SMOOTH * prior) / (count.over("x2", **by) + SMOOTH)
    before = "order by x0 rows between unbounded preceding and 1 preceding"
    query = (
        f"select ((coalesce(sum(x1) over own, 0) + {SMOOTH} * avg(x1) over ({before})) / "
        f"(count(x1) over own + {SMOOTH}))::float from t window own as "
        f"(partition by {{c}} {before})"
    )
    peers = [*in_polars([mean.cast(pl.Float32)]), in_duckdb(query, ["x2"])]
    step = hc.TargetEncoder("x2", time="x0", smooth=SMOOTH)
    race_case(Case(step, peers, near(1e-6), "x1"), work, GOAL)
