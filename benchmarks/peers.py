"""Each peer's best idiom. A peer gets the table in its own format, before the clock starts.

Every function returns {peer: call}, and each call a list of columns. For target means the peers
are handed their folds and a fixed smoothing, while hotcol's time includes making both.
"""

from concurrent.futures import ThreadPoolExecutor

import duckdb
import numpy as np
import polars as pl
import polars_hash
import pyarrow as pa
from sklearn.preprocessing import KBinsDiscretizer

from hotcol_engine.team import available_cpus

FOLDS, SMOOTH = 5, 20
_POOL = ThreadPoolExecutor(available_cpus())


def per_column(function, columns):
    """A column per thread."""
    return lambda: list(_POOL.map(function, columns))


def polars_engines(name, query):
    return {
        f"{name} {engine}": lambda engine=engine: query.collect(engine=engine).get_columns()
        for engine in ("streaming", "in-memory")
    }


def in_duckdb(table, query, **others):
    """One query per column. Rows may come back in another order, which only helps."""
    database = duckdb.connect()
    database.execute("set enable_progress_bar = false; set preserve_insertion_order = false")
    for name, given in {"t": table, **others}.items():
        database.register("given", given)
        database.execute(f"create table {name} as from given")
    names = [name for name in table.column_names if name.startswith("c")]
    return lambda: [database.sql(query.format(c=c)).to_arrow_table()[0] for c in names]


def codes_of(column):
    encoded = column.chunk(0).dictionary_encode(null_encoding="encode")
    return encoded.indices.to_numpy(), len(encoded.dictionary)


def _dense_codes(column):
    return column.chunk(0).to_numpy(), None


def _counting(function, table, dense):
    calls = {"pyarrow + NumPy": per_column(lambda c: function(*codes_of(c)), table.columns)}
    if dense:
        calls["np.bincount"] = per_column(lambda c: function(*_dense_codes(c)), table.columns)
    return calls


def take(values, codes):
    return pa.array(values).take(codes)


def polars_hashes(table):
    """Polars' own hash, without even taking the bucket from it."""
    return polars_engines("Polars hash", pl.from_arrow(table).lazy().select(pl.all().hash()))


def xxh3_hashes(table):
    hashes = [polars_hash.col(name).nchash.xxh3_64() for name in table.column_names]
    return polars_engines("polars-hash", pl.from_arrow(table).lazy().select(hashes))


def frequencies(table, dense=False):
    def shares(codes, _):
        return take((np.bincount(codes) / len(codes)).astype(np.float32), codes)

    over = [(pl.len().over(c) / len(table)).cast(pl.Float32).alias(c) for c in table.column_names]
    query = (
        f"select share from t join (select {{c}} as k, (count(*) / {len(table)})::float as share "
        "from t group by all) on {c} is not distinct from k"
    )
    return {
        **_counting(shares, table, dense),
        **polars_engines("Polars", pl.from_arrow(table).lazy().select(over)),
        "DuckDB": in_duckdb(table, query),
    }


def target_means(table, labels, folds, dense=False):
    """`folds` gives each row's. The prior is that of all rows."""
    prior, ones = np.float32(labels.mean()), np.ones(FOLDS, np.float32)
    fold_and_label = (2 * folds + labels).astype(np.uint8)

    def means(codes, n_levels):
        cells = codes * (2 * FOLDS)
        cells += fold_and_label
        seen = np.bincount(cells, minlength=(n_levels or codes.max() + 1) * 2 * FOLDS)
        seen = seen.astype(np.float32).reshape(-1, FOLDS, 2)
        total, count = seen[..., 1], seen[..., 0] + seen[..., 1]
        others = [(own @ ones)[:, None] - own for own in (total, count)]
        cells >>= 1
        return take(((others[0] + SMOOTH * prior) / (others[1] + SMOOTH)).ravel(), cells)

    def over(c):
        y, n = pl.col("y").sum(), pl.len()
        mean = (y.over(c) - y.over(c, "fold") + SMOOTH * prior) / (
            n.over(c) - n.over(c, "fold") + SMOOTH
        )
        return mean.cast(pl.Float32).alias(c)

    whole = table.append_column("y", [labels]).append_column("fold", [folds.astype(np.int8)])
    query = (
        f"select mean from t join (select k, f, ((sum(s) over w - s + {SMOOTH * prior}) / "
        f"(sum(n) over w - n + {SMOOTH}))::float as mean from (select {{c}} as k, fold as f, "
        "sum(y)::double as s, count(*) as n from t group by all) window w as (partition by k)) "
        "on {c} is not distinct from k and fold = f"
    )
    return {
        **_counting(means, table, dense),
        **polars_engines(
            "Polars", pl.from_arrow(whole).lazy().select(map(over, table.column_names))
        ),
        "DuckDB": in_duckdb(whole, query),
    }


def quantile_bins(table, bins):
    """Edges come from a strided sample as large as hotcol's, which is cheaper than a random one."""
    columns, frame = [column.to_numpy() for column in table.columns], pl.from_arrow(table)
    matrix = np.stack(columns).T

    def edges_of(values):
        sample = np.sort(values[:: max(1, len(values) >> 18)])
        return sample[np.arange(1, bins) * len(sample) // bins]

    def compare(values):
        edges, out = edges_of(values), np.zeros(len(values), np.uint8)
        for start in range(0, len(values), 2**17):
            block, counted = values[start : start + 2**17], out[start : start + 2**17]
            for edge in edges:
                counted += (block >= edge).view(np.uint8)
        return out

    def in_polars(expression):
        def call():
            found = zip(frame.columns, map(edges_of, columns), strict=True)
            query = frame.lazy().select(expression(pl.col(c), e).alias(c) for c, e in found)
            return query.collect(engine="streaming").get_columns()

        return call

    discretizer = KBinsDiscretizer(bins, encode="ordinal", random_state=0)
    return {
        "NumPy comparisons": per_column(compare, columns),
        "NumPy searchsorted": per_column(lambda v: edges_of(v).searchsorted(v, "right"), columns),
        "Polars search_sorted": in_polars(lambda c, e: pl.lit(e).search_sorted(c, "right")),
        "Polars comparisons": in_polars(
            lambda c, e: pl.sum_horizontal((c >= edge).cast(pl.UInt8) for edge in e)
        ),
        "scikit-learn": lambda: list(discretizer.fit_transform(matrix).T),
    }
