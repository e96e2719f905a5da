"""The same values, stored in every way that they may come."""

from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

import hotcol as hc


def _sliced(array):
    """Three rows in, so that bitmaps start inside a byte."""
    filler = pa.concat_arrays([array[:1]] * 3) if len(array) else pa.nulls(3, array.type)
    return pa.concat_arrays([filler, array, filler])[3 : 3 + len(array)]


def _chunks(array):
    cuts = [0, 0, len(array) // 3, len(array) // 3 + 1, len(array)]
    return [array[start:stop] for start, stop in pairwise(cuts)]


def _messy_dictionary(array):
    """With a null entry, repeated and unused entries, and garbage under null indices."""
    encoded = array.dictionary_encode()
    n = len(encoded.dictionary)
    entries = pa.concat_arrays([encoded.dictionary, pa.nulls(1, array.type), encoded.dictionary])
    odd = np.arange(len(array)) % 2 == 1
    missing = array.is_null().to_numpy(zero_copy_only=False)
    indices = encoded.indices.fill_null(0).to_numpy() + odd * (n + 1)
    indices = np.where(missing, np.where(odd, 999_999, n), indices).astype(np.int32)
    return pa.DictionaryArray.from_arrays(
        pa.array(indices, mask=missing & odd), entries, safe=False
    )


def _text_as(type_):
    return lambda array: array.cast(type_) if array.type == pa.string() else array


def _unaligned(array):
    """Buffers at odd addresses, with nothing to spare after their last byte."""
    moved = [buffer and pa.py_buffer(b"\0" + buffer.to_pybytes())[1:] for buffer in array.buffers()]
    return pa.Array.from_buffers(array.type, len(array), moved, offset=array.offset)


LAYOUTS = {
    "plain": lambda array: array,
    "sliced": _sliced,
    "chunked": lambda array: pa.chunked_array(_chunks(array), array.type),
    "unaligned": _unaligned,
    "large": lambda array: _sliced(_text_as(pa.large_string())(array)),
    "view": lambda array: _sliced(_text_as(pa.string_view())(array)),
    "dictionary": lambda array: _sliced(array.dictionary_encode()),
    "dictionaries": lambda array: pa.chunked_array(c.dictionary_encode() for c in _chunks(array)),
    "messy dictionary": _messy_dictionary,
    "run-end": pc.run_end_encode,
}


def _categorical(frame):
    return frame.with_columns(pl.col(pl.String).cast(pl.Categorical))


def _objects(frame):
    return frame.astype(dict.fromkeys(frame.select_dtypes("str"), object))


LIBRARIES = {
    "pyarrow": lambda table: table,
    "record batch": lambda table: table.combine_chunks().to_batches()[0],
    "Polars": pl.from_arrow,
    "Polars chunks": lambda table: pl.from_arrow(table[:7]).vstack(pl.from_arrow(table[7:])),
    "Polars categorical": lambda table: _categorical(pl.from_arrow(table)),
    "pandas": lambda table: table.to_pandas(),
    "pandas objects": lambda table: _objects(table.to_pandas()),
    "pandas categorical": lambda table: table.to_pandas(strings_to_categorical=True),
    "pandas Arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "pandas nullable": lambda table: table.to_pandas().convert_dtypes(),
}


def encoded(step, values, y=None):
    """What a step makes of one column, named c, as a list."""
    return step.fit_transform(pa.table({"c": values}), y)["c"].to_pylist()


def applied(step, values):
    return step.transform(pa.table({"c": values}))["c"].to_pylist()


def shops(n_rows=3000, seed=0):
    """A table with a column for each step, all with nulls."""
    rng = np.random.default_rng(seed)

    def some(values):
        return pa.array(values, mask=rng.random(n_rows) < 0.05)

    cities = np.array([f"{'city-' * (n % 5)}{n}" for n in range(40)], object)
    return pa.table(
        {
            "city": some(cities[rng.zipf(1.3, n_rows) % 40]),
            "brand": some(rng.integers(0, 300, n_rows)),
            "user": some(np.array([f"u{n}" for n in rng.integers(0, 2000, n_rows)], object)),
            "income": some(rng.lognormal(10, 1, n_rows).round(2)),
            "label": rng.integers(0, 2, n_rows),
        }
    )


def shop_plan(**options):
    steps = [
        hc.FrequencyEncoder("city", suffix="_share"),
        hc.TargetEncoder(["city", "brand"]),
        hc.Binner("income", bins=8, sample_size=500),
        hc.HashEncoder("us*"),
    ]
    return hc.Plan(steps, target="label", **options)


def assert_same(result, expected):
    """The same columns with the same values, whatever library holds them."""
    result = pa.table(result)
    assert result.column_names == expected.column_names
    for name in expected.column_names:
        if pa.types.is_floating(expected[name].type):
            np.testing.assert_allclose(
                result[name], expected[name], rtol=1e-6, atol=1e-12, err_msg=name
            )
        else:
            assert result[name].to_pylist() == expected[name].to_pylist(), name


def every_step():
    """One of each, for `shops`."""
    places = pa.table({"zip": [101, 102], "latitude": [1.0, 2.0], "longitude": [3.0, 4.0]})
    return [
        hc.HashEncoder("user"),
        hc.FrequencyEncoder("user"),
        hc.TargetEncoder("user", group="city"),
        hc.WoEEncoder("user"),
        hc.Binner("income"),
        hc.LabelEncoder(["city", "user"], shared=True, min_count=2, unknown_buckets=3),
        hc.OrdinalEncoder("brand", order=list(range(300))[::-1]),
        hc.OneHotEncoder("city", drop="first"),
        hc.BinaryEncoder("user"),
        hc.FeatureHasher(["city", "user"], 16, numeric="income"),
        hc.MinHashEncoder("city", n_components=3),
        hc.SimHashEncoder(["brand", "income"], bits=3),
        hc.Cross(["city", "brand", "user"], order=2),
        hc.Lookup("brand", places, key="zip"),
        hc.ZipEncoder("brand", places),
        hc.Imputer(["brand", "income"], indicator=True),
        hc.Imputer("city", strategy="most_frequent"),
        hc.Scaler("income"),
        hc.Clipper("brand", sample_size=500),
        hc.LogTransformer("brand"),
        hc.PowerTransformer("income", method="box-cox", sample_size=500),
        hc.QuantileTransformer("brand", output_distribution="normal"),
        hc.Polynomial(["brand", "income"], degree=3),
        hc.Interaction("income", "brand", op="ratio"),
        hc.Spline("income"),
        hc.PositionalEncoder("brand", 3),
        hc.CyclicEncoder("brand", 7, harmonics=2),
        hc.Embedding("brand", np.arange(400.0).reshape(200, 2)),
        hc.AsCategorical("user"),
        hc.SelectColumns(["income", "city"]),
        hc.DropColumns("user"),
        hc.DropCorrelated(threshold=0, sample_size=500),
    ]


def on_array(step, values, fitted=None):
    """What a step makes of a column of numbers, as float64 (rows x outputs)."""
    step.set_params(dtype="float64").fit(np.c_[values if fitted is None else fitted])
    return step.transform(np.c_[values])


def every_extraction():
    """Those of numbers, each in a plan that makes `shops` fit for it."""
    few = {"sample_size": 60}
    steps = [
        hc.PCA(),
        hc.LDA(),
        hc.PLS(),
        hc.CCA(n_components=1),
        hc.ICA(),
        hc.NMF(),
        hc.LLE(**few),
    ]
    steps += [hc.TSNE(**few), hc.Autoencoder(hidden=3, max_iter=2, **few)]
    return [
        hc.Plan([hc.Imputer(strategy="median"), hc.LogTransformer("income"), step])
        for step in steps
    ]


def name_of(estimator):
    return type(getattr(estimator, "steps", [estimator])[-1]).__name__
