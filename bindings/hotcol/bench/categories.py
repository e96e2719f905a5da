"""The comparisons on columns of categories."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

import hotcol as hc
from hotcol.bench.cases import (
    ALL,
    FOLDS,
    QUERY,
    SMOOTH,
    Case,
    Peer,
    Work,
    by_column,
    in_duckdb,
    in_library,
    in_polars,
    near,
    same_groups,
)
from hotcol.bench.formats import PANDAS
from hotcol_kernels.jit import Array

BOTH = "pyarrow + NumPy"


def _is_text(work: Work) -> bool:
    return not any(map(pa.types.is_integer, work.table.schema.types))


def codes_of(column: pa.Array) -> tuple[Array, int]:
    encoded = column.dictionary_encode(null_encoding="encode")
    return encoded.indices.to_numpy(), len(encoded.dictionary)


def take(values: Array, codes: Array) -> list[pa.Array]:
    return [pa.array(values).take(codes)]


def _counting(work: Work, function: Callable[[Array, int], Any]) -> list[Peer]:
    """Small whole numbers are their own codes."""
    peers = [by_column(BOTH, lambda column: function(*codes_of(column)))]
    if not work.has_missing and all(map(pa.types.is_integer, work.table.schema.types)):
        ends = [pc.min_max(column).as_py() for column in work.table.columns]
        if all(0 <= own["min"] <= own["max"] < 10**7 for own in ends):
            peers.append(by_column("np.bincount", lambda column: function(column.to_numpy(), 0)))
    return peers


def hashes(work: Work) -> Case:
    """The peers do not even take the bucket from their hash."""

    def xxh3(rows: pl.LazyFrame) -> pl.LazyFrame:
        column = import_module("polars_hash").col
        return rows.select(column(name).nchash.xxh3_64() for name in names)

    names, peers = work.names, in_polars(lambda rows: rows.select(pl.all().hash()), "Polars hash")
    peers += in_polars(xxh3, "polars-hash", "polars_hash") if _is_text(work) else []
    return Case(hc.HashEncoder(ALL), peers, same_groups)


def frequencies(work: Work) -> Case:
    def shares(codes: Array, _: int) -> list[pa.Array]:
        return take((np.bincount(codes) / len(codes)).astype(np.float32), codes)

    query = (
        f"select share from t join (select {{c}} as k, (count(*) / {work.n_rows})::float as share "
        "from t group by all) on {c} is not distinct from k"
    )
    peers = [
        *_counting(work, shares),
        *in_polars([(pl.len().over(c) / work.n_rows).cast(pl.Float32) for c in work.names]),
        in_duckdb(query, work.names),
        in_library("category_encoders.CountEncoder", cols=work.names, normalize=True),
    ]
    return Case(
        hc.FrequencyEncoder(ALL), peers, lambda ours, theirs: np.allclose(ours, theirs, 1e-6, 0)
    )


def folded(work: Work, finish: Callable[..., Array], weights: Array | None = None) -> list[Peer]:
    """`finish` has the smoothed counts of each class in the other folds, and the prior."""
    prior, ones = np.float32(work.labels.mean()), np.ones(FOLDS, np.float32)
    fold_and_label = (2 * work.folds + work.labels).astype(np.uint8)

    def counted(codes: Array, n_levels: int) -> list[pa.Array]:
        cells = np.multiply(codes, 2 * FOLDS, dtype=np.result_type(codes, np.int32))
        cells += fold_and_label
        seen: Array = np.bincount(cells, weights, (n_levels or int(codes.max()) + 1) * 2 * FOLDS)
        seen = seen.astype(np.float32).reshape(-1, FOLDS, 2)
        no, yes = ((seen[..., n] @ ones)[:, None] - seen[..., n] for n in (0, 1))
        cells >>= 1
        return take(finish(no + SMOOTH * (1 - prior), yes + SMOOTH * prior, prior).ravel(), cells)

    return _counting(work, counted)


def target_means(work: Work) -> Case:
    """The peers' smoothing is fixed, and their prior that of all rows. hotcol estimates both."""
    names, prior, labels, folds = work.names, work.labels.mean(), work.labels, work.folds
    beside = pa.table({"y": labels, "fold": folds})

    def over(c: str) -> pl.Expr:
        y, n = pl.col("y").sum(), pl.len()
        total, count = (own.over(c) - own.over(c, "fold") for own in (y, n))
        return ((total + SMOOTH * prior) / (count + SMOOTH)).cast(pl.Float32).alias(c)

    def in_sklearn(table: Any) -> Any:
        cv = import_module("sklearn.model_selection").PredefinedSplit(folds)
        return in_library("sklearn.preprocessing.TargetEncoder", labels, smooth=SMOOTH, cv=cv).run(
            table
        )

    query = (
        f"select mean from t join (select k, f, ((sum(s) over w - s + {SMOOTH * prior}) / "
        f"(sum(n) over w - n + {SMOOTH}))::float as mean from (select {{c}} as k, fold as f, "
        "sum(y)::double as s, count(*) as n from t group by all) window w as (partition by k)) "
        "on {c} is not distinct from k and fold = f"
    )
    means, series = list(map(over, names)), pl.DataFrame(beside).get_columns()
    peers = [
        *folded(work, lambda no, yes, _: yes / (yes + no)),
        *in_polars(lambda rows: rows.with_columns(series).select(means)),
        in_duckdb(query, names)._replace(beside=beside),
        Peer("scikit-learn", PANDAS, in_sklearn, "sklearn"),
    ]
    like = hc.TargetEncoder(ALL, smooth=SMOOTH)
    return Case(hc.TargetEncoder(ALL), peers, near(work.n_rows**-0.5), labels, like)


def evidence(work: Work) -> Case:
    peers = folded(work, lambda no, yes, prior: np.log(yes / no * ((1 - prior) / prior)))
    return Case(hc.WoEEncoder(ALL, smooth=SMOOTH), peers, near(8 * work.n_rows**-0.5), work.labels)


def sorted_codes(column: pa.Array, missing: str = "mask") -> pa.Array:
    encoded = column.dictionary_encode(null_encoding=missing)
    return pc.subtract(pc.rank(encoded.dictionary).cast(pa.int32()), 1).take(encoded.indices)


def _coding(work: Work, finish: Callable[[Any], list[Any]], missing: str = "mask") -> list[Peer]:
    """Sorted codes from 0, each way, and then what `finish` makes of each column's."""

    def enums(rows: pl.LazyFrame) -> pl.LazyFrame:
        levels = rows.select(pl.all().drop_nulls().unique().sort().implode()).collect()
        return rows.select(pl.col(s.name).cast(pl.Enum(s[0])).to_physical() for s in levels)

    def finished(peer: Peer) -> Peer:
        def run(given: Any) -> list[Any]:
            made = peer.answer(given)
            columns = made.to_arrow().columns if peer.takes == QUERY else made
            return [own for column in columns for own in finish(column)]

        return peer._replace(run=run)

    query = (
        "select n from t left join (select k, (row_number() over (order by k) - 1)::int as n from "
        "(select distinct {c} as k from t)) on {c} = k"
    )
    peers = in_polars(lambda rows: rows.select(pl.all().rank("dense") - 1), "Polars rank")
    peers += in_polars(enums, "Polars Enum")[:1] if _is_text(work) else []
    peers.append(in_duckdb(query, work.names))
    in_arrow = by_column("pyarrow", lambda column: finish(sorted_codes(column, missing)))
    return [in_arrow, *(peers if finish is _as_they_are else map(finished, peers))]


def _as_they_are(codes: Any) -> list[Any]:
    return [codes]


def labels(work: Work) -> Case:
    peers = [*_coding(work, _as_they_are), in_library("sklearn.preprocessing.OrdinalEncoder")]
    return Case(hc.LabelEncoder(ALL), peers, near(0))


def _levels(work: Work) -> pa.Array:
    chunks = [chunk for column in work.table.columns for chunk in column.chunks]
    return pa.chunked_array(chunks).unique().drop_null()[::-1]


def ordinals(work: Work) -> Case:
    order = _levels(work)
    listed, numbered = pl.Series(order), pa.table({"k": order, "n": np.arange(len(order))})
    peers = [
        by_column("pyarrow", lambda column: [pc.index_in(column, order)]),
        in_duckdb("select n from t left join o on {c} = k", work.names, o=numbered),
    ]
    if _is_text(work):
        cast = lambda rows: rows.select(pl.all().cast(pl.Enum(listed)).to_physical())  # noqa: E731
        peers += in_polars(cast, "Polars Enum")
    return Case(hc.OrdinalEncoder(ALL, order=order), peers, near(0))


def _whole(codes: Any, missing: int) -> Array:
    return np.asarray(codes.cast(pa.int32()).fill_null(missing) if codes.null_count else codes)


def binary(work: Work) -> Case:
    def digits(codes: Any) -> list[Array]:
        codes = _whole(codes, -2) + 2
        shifts = range(int(codes.max()).bit_length())[::-1]
        return [(codes & (1 << shift) != 0).view(np.uint8) for shift in shifts]

    return Case(hc.BinaryEncoder(ALL), _coding(work, digits), near(0))


def one_hot(work: Work) -> Case:
    def scatter(codes: Any) -> list[Array]:
        codes = _whole(codes, pc.max(codes).as_py() + 1 if codes.null_count else 0)
        out = np.zeros((codes.max() + 1, len(codes)), np.uint8)
        out[codes, np.arange(len(codes))] = 1
        return list(out)

    peers = [
        *_coding(work, scatter, "encode"),
        Peer("Polars dummies", QUERY, lambda rows: rows.collect().to_dummies()),
        in_library("sklearn.preprocessing.OneHotEncoder", sparse_output=False, dtype=np.uint8),
    ]
    return Case(hc.OneHotEncoder(ALL), peers, near(0), sorted_by=lambda c: pc.sum(c).as_py())


def sparse_one_hot(work: Work) -> Case:
    """Needs one column, without missing values."""

    def matrix(codes: Any) -> list[Any]:
        starts = np.arange(len(codes) + 1, dtype=np.int32)
        entries = np.ones(len(codes), np.float32), np.asarray(codes), starts
        return [import_module("scipy.sparse").csr_matrix(entries)]

    def alone(peer: Peer) -> Peer:
        return peer._replace(run=lambda given: peer.run(given)[0])

    peers = list(map(alone, _coding(work, matrix)))
    step = hc.OneHotEncoder(ALL).set_output(transform="sparse")
    return Case(step, peers, lambda ours, theirs: (ours.sum(0) == theirs.sum(0)).all())


def hashed_features(work: Work) -> Case:
    names, hashed = work.names, [pl.col(name).hash(n) for n, name in enumerate(work.names)]

    def matrix(rows: pl.LazyFrame) -> Any:
        query = rows.select(hashed).select(
            index=pl.concat_arr((pl.all() % 2**20).cast(pl.Int32)),
            sign=pl.concat_arr((pl.all() < 2**63).cast(pl.Float32) * 2 - 1),
        )
        index, sign = (
            own.to_numpy(writable=True).ravel() for own in query.collect(engine="streaming")
        )
        starts = np.arange(0, len(index) + 1, len(names), dtype=np.int32)
        made = import_module("scipy.sparse").csr_matrix(
            (sign, index, starts), (len(starts) - 1, 2**20)
        )
        made.sum_duplicates()
        return made

    def agree(ours: Any, theirs: Any) -> bool:
        return bool(abs(ours.nnz / theirs.nnz - 1) < 5e-3)

    step = hc.FeatureHasher(ALL).set_output(transform="sparse")
    return Case(step, [Peer("Polars + SciPy", QUERY, matrix)], agree)


def hashed_cross(work: Work) -> Case:
    peers = in_polars([pl.struct(pl.all()).hash() % 2**20])
    return Case(hc.Plan([hc.Cross(ALL, buckets=2**20)], remainder="drop"), peers, same_groups)


def lookups(work: Work) -> Case:
    keys, names = _levels(work), work.names
    known = pa.table({"key": keys, "a": np.arange(len(keys)) / 7, "b": np.arange(len(keys))})
    values, other = known.select(["a", "b"]), pl.DataFrame(known).lazy()

    def joined(rows: pl.LazyFrame) -> pl.LazyFrame:
        def join(name: str) -> pl.LazyFrame:
            both = rows.join(other, left_on=name, right_on="key", how="left", maintain_order="left")
            return both.select(pl.col("a", "b").name.prefix(name))

        return join(names[0]) if len(names) == 1 else pl.concat(map(join, names), how="horizontal")

    peers = [
        *in_polars(joined),
        by_column("pyarrow", lambda column: values.take(pc.index_in(column, keys)).columns),
        in_duckdb("select a, b from t left join o on {c} = key", names, o=known),
    ]
    return Case(hc.Lookup(ALL, known, key="key"), peers, near(0))


def min_hashes(work: Work) -> Case:
    def in_skrub(table: Any) -> Any:
        skrub = import_module("skrub")
        return skrub.ApplyToCols(skrub.MinHashEncoder(n_components=4)).fit_transform(table)

    def agree(ours: Array, theirs: Array) -> bool:
        return 0.2 < len(np.unique(ours)) / len(np.unique(theirs)) < 5

    peers = [Peer("skrub", PANDAS, in_skrub, "skrub")]
    return Case(hc.MinHashEncoder(ALL, n_components=4), peers, agree)


def categoricals(work: Work) -> Case:
    peers = [by_column("pyarrow", lambda column: [column.dictionary_encode()])]
    peers += in_polars(lambda rows: rows.select(pl.all().cast(pl.Categorical)))
    return Case(hc.AsCategorical(ALL), peers, lambda ours, theirs: (ours == theirs).all())
