"""The other categorical steps, against what Polars, DuckDB and pyarrow can do of them."""

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from scipy.sparse import csr_matrix

import hotcol as hc
from benchmarks.cases import agrees_with
from benchmarks.data import N_ROWS, make_labels, make_table
from benchmarks.peers import FOLDS, SMOOTH, codes_of, in_duckdb, polars_engines, take
from tests.reference import folds_of

pytestmark = pytest.mark.parametrize("n_levels", [10**3, 10**6], ids=["1e3", "1e6"])
GOAL = 2


def sorted_codes(column):
    encoded = pa.chunked_array(column).chunk(0).dictionary_encode()
    return pc.subtract(pc.rank(encoded.dictionary).cast(pa.int32()), 1).take(encoded.indices)


def enum_codes(series, order):
    query = series.to_frame().lazy().select(pl.all().cast(pl.Enum(order)).to_physical())
    return query.collect(engine="streaming").to_series()


def code_peers(table, finish=lambda codes: [codes]):
    """Sorted codes from 0, each way, and then what `finish` makes of them."""
    frame = pl.from_arrow(table)
    ranked = frame.lazy().select(pl.all().rank("dense") - 1)
    query = "select n from t join (select k, (row_number() over (order by k) - 1)::int as n from "
    duck = in_duckdb(table, query + "(select distinct {c} as k from t)) on {c} = k")
    calls = {
        "pyarrow": lambda: sorted_codes(table[0]),
        "Polars Enum": lambda: enum_codes(frame["c0"], frame["c0"].unique().sort()),
        "Polars rank": lambda: ranked.collect().to_series(),
        "DuckDB": lambda: duck()[0],
    }
    return {peer: lambda call=call: finish(call().to_numpy()) for peer, call in calls.items()}


def race_step(race, step, table, peers, tolerance=0, y=None):
    def ours():
        return step.fit_transform(table, y)

    made = [name for name in ours().column_names if name not in table.column_names]
    race(ours, peers, GOAL, agrees_with(ours().select(made or [0]), tolerance))


def test_label(race, n_levels):
    table = make_table("8-byte", n_levels, 1)
    race_step(race, hc.LabelEncoder(), table, code_peers(table))


def test_ordinal(race, n_levels):
    table = make_table("8-byte", n_levels, 1)
    order, series = table[0].unique()[::-1], pl.from_arrow(table)["c0"]
    listed, numbered = pl.Series(order), pa.table({"k": order, "n": np.arange(len(order))})
    peers = {
        "pyarrow": lambda: [pc.index_in(table[0], order)],
        "Polars Enum": lambda: [enum_codes(series, listed)],
        "DuckDB": in_duckdb(table, "select n from t left join o on {c} = k", o=numbered),
    }
    race_step(race, hc.OrdinalEncoder(order=order), table, peers)


def test_binary(race, n_levels):
    def digits(codes):
        codes = codes + 2
        shifts = range(int(codes.max()).bit_length())[::-1]
        return [(codes & (1 << shift) != 0).view(np.uint8) for shift in shifts]

    table = make_table("8-byte", n_levels, 1)
    race_step(race, hc.BinaryEncoder(), table, code_peers(table, digits))


def race_matrix(race, step, table, peers, agree):
    def ours():
        return step.set_output(transform="sparse").fit_transform(table)

    expected = ours()

    def check(_, answer):
        assert answer.shape == expected.shape
        assert agree(answer, expected)

    race(ours, peers, GOAL, check)


def test_one_hot(race, n_levels):
    def matrix(codes):
        starts = np.arange(len(codes) + 1, dtype=np.int32)
        return csr_matrix((np.ones(len(codes), np.float32), codes, starts))

    table = make_table("8-byte", n_levels, 1)
    peers = code_peers(table, matrix)
    race_matrix(race, hc.OneHotEncoder(), table, peers, lambda a, b: (a.sum(0) == b.sum(0)).all())


def test_dense_one_hot(race, n_levels):
    """With 1,000 levels on a tenth of the rows, or with 10 levels: a million would not fit."""
    n_levels, n_rows = (1000, N_ROWS // 10) if n_levels == 1000 else (10, N_ROWS)
    table = make_table("8-byte", n_levels, 1, n_rows)

    def scatter(codes):
        out = np.zeros((codes.max() + 1, len(codes)), np.uint8)
        out[codes, np.arange(len(codes))] = 1
        return out

    frame = pl.from_arrow(table)
    peers = code_peers(table, scatter) | {
        "Polars dummies": lambda: frame.to_dummies().get_columns()
    }
    race_step(race, hc.OneHotEncoder(), table, peers)


def test_feature_hasher(race, n_levels):
    table = make_table("8-byte", n_levels, 4)
    hashes = pl.from_arrow(table).lazy().select(pl.col(f"c{n}").hash(n) for n in range(4))
    query = hashes.select(
        index=pl.concat_arr((pl.all() % 2**20).cast(pl.Int32)),
        sign=pl.concat_arr((pl.all() < 2**63).cast(pl.Float32) * 2 - 1),
    )

    def in_polars():
        index, sign = (
            own.to_numpy(writable=True).ravel() for own in query.collect(engine="streaming")
        )
        starts = np.arange(0, len(index) + 1, 4, dtype=np.int32)
        matrix = csr_matrix((sign, index, starts), (len(table), 2**20))
        matrix.sum_duplicates()
        return matrix

    peers = {"Polars + SciPy": in_polars}
    race_matrix(race, hc.FeatureHasher(), table, peers, lambda a, b: abs(a.nnz / b.nnz - 1) < 1e-3)


@pytest.mark.parametrize("buckets", [None, 2**20], ids=["exact", "hashed"])
def test_cross(race, n_levels, buckets):
    table = make_table("8-byte", round(n_levels**0.5), 2)
    frame, both = pl.from_arrow(table).lazy(), pl.struct(pl.all())
    if buckets:
        peers = polars_engines("Polars", frame.select(both.hash() % buckets))
        peers["DuckDB"] = in_duckdb(
            table.rename_columns(["c0", "d"]), f"select hash(c0, d) % {buckets} from t"
        )
        return race_step(race, hc.Cross(buckets=buckets), table, peers, tolerance=buckets)

    def counted():
        left, right = (sorted_codes(column).to_numpy() for column in table.columns)
        pairs = left * (right.max() + 1) + right
        return [take(np.cumsum(np.bincount(pairs) > 0, dtype=np.int32) - 1, pairs)]

    def joined():
        levels = frame.unique().sort("c0", "c1").with_row_index()
        codes = frame.join(levels, ["c0", "c1"], maintain_order="left").select("index")
        return codes.collect(engine="streaming").get_columns()

    race_step(race, hc.Cross(), table, {"pyarrow + NumPy": counted, "Polars": joined})


def test_lookup(race, n_levels):
    table = make_table("8-byte", n_levels, 1)
    keys = table[0].unique()[::-1]
    known = pa.table({"c0": keys, "a": np.arange(len(keys)) / 7, "b": np.arange(len(keys))})
    join = (
        pl.from_arrow(table)
        .lazy()
        .join(pl.from_arrow(known).lazy(), "c0", "left", maintain_order="left")
    )
    peers = {
        **polars_engines("Polars", join.select("a", "b")),
        "pyarrow": lambda: known.select(["a", "b"]).take(pc.index_in(table[0], keys)).columns,
        "DuckDB": in_duckdb(table, "select b, a from t left join o using ({c})", o=known),
    }
    race_step(race, hc.Lookup("c0", known), table, peers)


@pytest.mark.parametrize("kind", ["evidence", "weight"])
def test_folded(race, n_levels, kind):
    """The peer is handed its folds. Its prior is that of all rows."""
    table, labels = make_table("8-byte", n_levels, 1), make_labels()
    weights = np.random.default_rng(2).random(N_ROWS) if kind == "weight" else None
    own, prior = (2 * folds_of(N_ROWS) + labels).astype(np.uint8), np.float32(labels.mean())

    def counted():
        codes, n_codes = codes_of(table[0])
        cells = codes * (2 * FOLDS)
        cells += own
        seen = np.bincount(cells, weights, n_codes * 2 * FOLDS).astype("f4").reshape(-1, FOLDS, 2)
        no, yes = ((seen[..., n] @ np.ones(FOLDS, "f4"))[:, None] - seen[..., n] for n in (0, 1))
        no, yes = no + SMOOTH * (1 - prior), yes + SMOOTH * prior
        values = np.log(yes / no * ((1 - prior) / prior)) if weights is None else yes / (yes + no)
        cells >>= 1
        return [take(values.ravel(), cells)]

    step = hc.WoEEncoder(smooth=SMOOTH)
    if weights is not None:
        step, table = (
            hc.TargetEncoder(smooth=SMOOTH, weight="w"),
            table.append_column("w", [weights]),
        )
    race_step(race, step, table, {"pyarrow + NumPy": counted}, 8 * N_ROWS**-0.5, labels)


@pytest.mark.parametrize("order", ["sorted", "shuffled"])
def test_time(race, n_levels, order):
    """No two times are equal, which spares the peers a search."""
    times = np.arange(N_ROWS) if order == "sorted" else np.random.default_rng(2).permutation(N_ROWS)
    table = make_table("8-byte", n_levels, 1).append_column("t", [times])
    table = table.append_column("y", [make_labels()])
    y, by = pl.col("y").cast(pl.Int32), {} if order == "sorted" else {"order_by": "t"}
    total, count = y.cum_sum() - y, pl.int_range(pl.len())
    prior = (total / count).over(**by) if by else total / count
    mean = (total.over("c0", **by) + SMOOTH * prior) / (count.over("c0", **by) + SMOOTH)
    before = "order by t rows between unbounded preceding and 1 preceding"
    query = (
        f"select ((coalesce(sum(y) over own, 0) + {SMOOTH} * avg(y) over ({before})) / (count(y) "
        f"over own + {SMOOTH}))::float from t window own as (partition by {{c}} {before})"
    )
    peers = polars_engines("Polars", pl.from_arrow(table).lazy().select(mean.cast(pl.Float32)))
    peers["DuckDB"] = in_duckdb(table, query)
    race_step(race, hc.TargetEncoder("c0", time="t", smooth=SMOOTH), table, peers, 1e-6, "y")
