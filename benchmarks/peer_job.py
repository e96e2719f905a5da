"""The click-log job by a peer: python -m benchmarks.peer_job PEER FOLDER OUT.parquet

5-fold out-of-fold target means of c1..c26, 16 quantile bins of i1..i13, the label kept,
Snappy Parquet. The peers take the cheapest folds (row number mod 5) and fixed smoothing.

polars, duckdb: the usual group-by and join; they stream, and DuckDB may reorder rows.
tuned-polars, tuned-hybrid: the fastest scripts found; they hold the whole output in memory.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from glob import glob

NAMES = os.environ.get("HOTCOL_BENCH_COLUMNS", "").split()  # if not all
IDS = [name for name in NAMES if name[0] == "c"] or [f"c{n}" for n in range(1, 27)]
COUNTS = [name for name in NAMES if name[0] == "i"] or [f"i{n}" for n in range(1, 14)]
QUANTILES = [n / 16 for n in range(1, 16)]
SMOOTH = 20


def with_polars(folder: str, output: str) -> None:
    import polars as pl

    log = pl.scan_parquet(f"{folder}/*.parquet").with_row_index("fold")
    log = log.with_columns((pl.col("fold") % 5).cast(pl.UInt8))
    prior = log.select(pl.col("label").mean()).collect().item()
    encoded = log
    for name in IDS:
        total, count = pl.col("total"), pl.col("count")
        mean = (total.sum().over(name) - total + SMOOTH * prior) / (
            count.sum().over(name) - count + SMOOTH
        )
        table = log.group_by(name, "fold").agg(total=pl.col("label").sum(), count=pl.len())
        table = table.select(name, "fold", mean=mean.cast(pl.Float32)).collect(engine="streaming")
        encoded = (
            encoded.join(
                table.lazy(), on=[name, "fold"], how="left", nulls_equal=True, maintain_order="left"
            )
            .drop(name)
            .rename({"mean": name})
        )
    for name in COUNTS:
        values = log.select(name).drop_nulls().collect().to_series().sort()
        edges = values.gather([int(q * len(values)) for q in QUANTILES]).unique().sort()
        bins = sum((pl.col(name) >= edge).cast(pl.UInt8) for edge in edges)
        encoded = encoded.with_columns(bins.alias(name))
    encoded.drop("fold").sink_parquet(output, compression="snappy")


def with_duckdb(folder: str, output: str) -> None:
    import duckdb

    db = duckdb.connect()
    db.execute("set enable_progress_bar = false")
    db.execute(
        "create view log as select *, (file_row_number % 5)::tinyint as fold "
        f"from read_parquet('{folder}/*.parquet', file_row_number = true)"
    )
    [(prior,)] = db.sql("select avg(label) from log").fetchall()
    columns, joins = ["label"], []
    for name in COUNTS:
        [(edges,)] = db.sql(f"select quantile_disc({name}, {QUANTILES}) from log").fetchall()
        bins = " + ".join(f"({name} >= {edge})::utinyint" for edge in sorted(set(edges)))
        columns.append(f"{bins} as {name}")
    for name in IDS:
        db.execute(
            f"create table {name} as select key, fold, "
            f"((sum(total) over w - total + {SMOOTH * prior})"
            f" / (sum(n) over w - n + {SMOOTH}))::float as mean from "
            f"(select coalesce({name}, '') as key, fold, sum(label)::double as total,"
            " count(*) as n from log group by all) window w as (partition by key)"
        )
        columns.append(f"{name}.mean as {name}")
        joins.append(
            f"left join {name} on coalesce(log.{name}, '') = {name}.key and log.fold = {name}.fold"
        )
    query = f"select {', '.join(columns)} from log {' '.join(joins)}"
    db.execute(f"copy ({query}) to '{output}' (compression snappy)")


def with_tuned_polars(folder: str, output: str) -> None:
    import polars as pl

    log = pl.scan_parquet(f"{folder}/*.parquet")
    base = log.select("label", fold=pl.int_range(pl.len(), dtype=pl.UInt32) % 5).collect()
    prior = base["label"].mean()

    def target_means(name: str) -> pl.Series:
        as_codes = pl.col(name).fill_null("").cast(pl.Categorical(pl.Categories.random()))
        codes = log.select(as_codes.to_physical()).collect(engine="streaming")[name]
        cells, n_cells = codes * 5 + base["fold"], (codes.max() + 1) * 5
        groups = base.with_columns(cell=cells).lazy().group_by("cell")
        sums = groups.agg(total=pl.col("label").sum(), count=pl.len()).collect(engine="streaming")
        level = pl.int_range(n_cells, dtype=pl.UInt32, eager=True) // 5

        def other_folds(statistic: str) -> pl.Series:
            own = pl.zeros(n_cells, pl.Float32, eager=True)
            own = own.scatter(sums["cell"], sums[statistic].cast(pl.Float32))
            return own.reshape((-1, 5)).arr.sum().gather(level) - own

        means = (other_folds("total") + SMOOTH * prior) / (other_folds("count") + SMOOTH)
        return means.gather(cells).alias(name)

    def bins(name: str) -> pl.Series:
        column = log.select(name).collect()
        sample = column[name].gather_every(38).drop_nulls().sort()
        edges = sample.gather([int(q * len(sample)) for q in QUANTILES]).unique()
        index = sum((pl.col(name) >= edge).cast(pl.UInt8) for edge in edges)
        return column.lazy().select(index.alias(name)).collect(engine="streaming")[name]

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        columns = [base["label"], *map(bins, COUNTS), *pool.map(target_means, IDS)]
    pl.DataFrame(columns).write_parquet(output, compression="snappy")


def with_tuned_hybrid(folder: str, output: str) -> None:
    """pyarrow's dictionaries, NumPy's counting and Polars' writer, a column per thread."""
    import numpy as np
    import polars as pl
    import pyarrow as pa
    import pyarrow.parquet as pq

    files = sorted(glob(f"{folder}/*.parquet"))
    metadata = pq.read_metadata(files[0])
    label = pl.read_parquet(files, columns=["label"])["label"]
    n_rows, prior = len(label), np.float32(label.mean())
    fold_and_label = (np.arange(n_rows) % 5 * 2 + label.to_numpy()).astype(np.uint8)

    def read_codes(name: str) -> tuple[np.ndarray, int]:
        chunk = metadata.row_group(0).column(metadata.schema.names.index(name))
        few = chunk.total_uncompressed_size < 3 * chunk.num_values
        readers = (pq.ParquetFile(file, read_dictionary=[name] if few else None) for file in files)
        column = pa.concat_tables(r.read([name], use_threads=False) for r in readers)[0]
        column = column.unify_dictionaries() if few else column.dictionary_encode()
        missing = len(column.chunks[-1].dictionary)
        codes = [part.indices.fill_null(missing).to_numpy() for part in column.chunks]
        return np.concatenate(codes), missing + 1

    def target_means(name: str) -> pl.Series:
        cells, n_levels = read_codes(name)
        cells *= 10
        cells += fold_and_label
        seen = np.bincount(cells, minlength=n_levels * 10).astype(np.float32).reshape(-1, 5, 2)
        total, count, ones = seen[..., 1], seen[..., 0] + seen[..., 1], np.ones(5, np.float32)
        means = ((total @ ones)[:, None] - total + SMOOTH * prior) / (
            (count @ ones)[:, None] - count + SMOOTH
        )
        cells >>= 1
        return pl.Series(name, pa.array(means.ravel()).take(cells))

    def bins(name: str) -> pl.Series:
        column = pl.read_parquet(files, columns=[name])[name].rechunk()
        sample = column.gather_every(38).drop_nulls().to_numpy()
        edges = np.unique(np.quantile(sample, QUANTILES, method="lower"))
        values, index = column.fill_null(0).to_numpy(), np.zeros(n_rows, np.uint8)
        for start in range(0, n_rows, 2**17):
            block = slice(start, start + 2**17)
            for edge in edges:
                index[block] += (values[block] >= edge).view(np.uint8)
        buffers = [column.to_arrow().buffers()[0], pa.py_buffer(index)]
        return pl.Series(name, pa.Array.from_buffers(pa.uint8(), n_rows, buffers))

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        columns = [label, *pool.map(bins, COUNTS), *pool.map(target_means, IDS)]
    pl.DataFrame(columns).write_parquet(output, compression="snappy")


PEERS = {
    "polars": with_polars,
    "duckdb": with_duckdb,
    "tuned-polars": with_tuned_polars,
    "tuned-hybrid": with_tuned_hybrid,
}

if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    PEERS[sys.argv[1]](*sys.argv[2:])
