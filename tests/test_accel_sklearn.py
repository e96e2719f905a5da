from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import config_context
from sklearn import preprocessing as library
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_extraction import FeatureHasher
from sklearn.inspection import permutation_importance
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsRegressor

from hotcol.accel.sklearn.protocol import OLDER
from tests.differential import KINDS, accelerated, lifecycle, same, tables

many = settings(max_examples=4 * settings().max_examples)
FORMS = st.sampled_from([lambda X: X] * 3 + [pd.DataFrame.to_numpy, pl.from_pandas])
RARE = {
    "min_frequency": st.sampled_from([None, 4, 0.2]),
    "max_categories": st.sampled_from([None, 3]),
}


def options(**choices):
    return st.fixed_dictionaries(
        {},
        optional={k: st.sampled_from(v) if isinstance(v, list) else v for k, v in choices.items()},
    )


def categories_of(frame):
    return [
        own[: len(own) // 2 + 1].tolist() for own in library.OrdinalEncoder().fit(frame).categories_
    ]


@many
@given(
    tables(),
    FORMS,
    options(dtype=[np.float32, np.int16], encoded_missing_value=[-5], **RARE),
    st.sampled_from([None, -1, np.nan]),
)
def test_ordinal(data, form, chosen, unknown):
    if unknown is not None:
        chosen |= {"handle_unknown": "use_encoded_value", "unknown_value": unknown}
    same(lifecycle(lambda: library.OrdinalEncoder(**chosen), form(data[0]), form(data[1])))


@many
@given(
    tables(),
    FORMS,
    options(drop=["first", "if_binary"], sparse_output=[False], dtype=[np.float32, bool], **RARE),
    st.sampled_from(["error", "ignore", "infrequent_if_exist", "warn"]),
    st.booleans(),
)
def test_one_hot(data, form, chosen, unknown, listed):
    def make():
        categories = categories_of(data[0]) if listed else "auto"
        return library.OneHotEncoder(categories=categories, handle_unknown=unknown, **chosen)

    same(lifecycle(make, form(data[0]), form(data[1])))


@many
@given(
    tables(),
    FORMS,
    options(smooth=[0, 2.5], cv=[2]),
    st.sampled_from(["binary", "text", "classes", "far", "single"]),
    st.booleans(),
)
def test_target(data, form, chosen, target, listed):
    train, new, y = data
    noise = np.random.default_rng(0).normal(size=len(y))
    y = {
        "binary": y,
        "text": y.map({0: "no", 1: "yes"}),
        "classes": np.arange(len(y)) % 3,
        "far": 1e8 + noise,
        "single": noise.astype(np.float32),
    }[target]

    def make():
        return library.TargetEncoder(categories_of(train) if listed else "auto", **chosen)

    same(lifecycle(make, form(train), form(new), y), 1e-14 if target == "far" else 1e-9)


def test_masks_as_folds():
    X, y, mask = np.arange(60)[:, None] % 7, np.arange(60) / 9, np.arange(60) % 2 == 0
    even, odd = np.flatnonzero(mask), np.flatnonzero(~mask)
    expected = library.TargetEncoder(cv=[(even, odd), (odd, even)]).fit_transform(X, y)
    with accelerated():
        found = library.TargetEncoder(cv=[(mask, ~mask), (~mask, mask)]).fit_transform(X, y)
    np.testing.assert_allclose(found, expected)


@given(tables(), st.sampled_from([lambda y: y, list, np.asarray]))
def test_labels(data, form):
    train, new = form(data[0]["c0"]), form(data[1]["c0"])
    encoder = library.LabelEncoder
    same(lambda: (encoder().fit_transform(train), encoder().fit(train)))
    same(lambda: encoder().fit(train).transform(new))


@pytest.mark.parametrize("kind", sorted(set(KINDS) - {"objects, both", "string"}))
@pytest.mark.parametrize("output", ["default", "pandas"])
def test_long_columns_take_the_fast_path(kind, output):
    picks = np.random.default_rng(0).integers(-1, 8, 40_000).tolist()
    X, y = pd.DataFrame({"a": KINDS[kind](picks), "b": picks}), np.arange(40_000) % 2
    for make in (library.OrdinalEncoder, library.TargetEncoder):
        with config_context(transform_output=output):
            assert same(lifecycle(make, X, X[::3], y)) == {"hotcol"}


@st.composite
def numbers(draw):
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    values = rng.lognormal(size=(260, 2)) - draw(st.sampled_from([0, 1.5]))
    values[200:] *= 2
    values = (values * 3).round() + 1 if draw(st.booleans()) else values
    values[rng.random(values.shape) < draw(st.sampled_from([0, 0, 0.1]))] = np.nan
    values = values.astype(draw(st.sampled_from([float, float, np.float32])))
    form = draw(st.sampled_from([np.array, np.asfortranarray, pd.DataFrame]))
    return form(values[:200]), form(values[200:])


@many
@given(
    numbers(),
    options(
        n_bins=[2, 40, [3, 7]],
        encode=["ordinal", "onehot-dense"],
        strategy=["uniform", "kmeans"],
        quantile_method=["linear"],
        subsample=[50],
        dtype=[np.float32],
    ),
)
def test_bins(data, chosen):
    same(lifecycle(lambda: library.KBinsDiscretizer(**chosen), *data))


@many
@given(numbers(), options(output_distribution=["normal"], subsample=[50, None], copy=[False]))
def test_quantiles(data, chosen):
    def call():
        train, new = (own.copy() for own in data)
        return lifecycle(
            lambda: library.QuantileTransformer(n_quantiles=40, **chosen), train, new
        )(), new

    same(call)


@pytest.mark.skipif(OLDER, reason="it takes no weights")
@pytest.mark.parametrize("subsample", [50, None])
def test_weighted_quantiles(subsample):
    X, weights = np.random.default_rng(0).random((200, 2)), np.arange(200) % 3
    make = partial(library.QuantileTransformer, n_quantiles=9, subsample=subsample)
    assert same(lambda: make().fit(X, sample_weight=weights)) == {"the quantiles come from weights"}


@many
@given(numbers(), options(method=["box-cox"], standardize=[False], copy=[False]))
def test_powers(data, chosen):
    def call():
        train, new = (own.copy() for own in data)
        return lifecycle(lambda: library.PowerTransformer(**chosen), train, new)(), new

    same(call, 1e-6)


@many
@given(
    numbers(),
    options(
        degree=[0, 1, 2, 4],
        knots=["quantile"],
        extrapolation=["error", "linear", "continue", "periodic"],
        include_bias=[False],
        order=["F"],
        handle_missing=["zeros"],
    ),
)
def test_splines(data, chosen):
    same(lifecycle(lambda: library.SplineTransformer(**chosen), *data))


@pytest.mark.parametrize("degree", [1, 2, 3])
def test_periodic_splines_on_knots_that_rounding_would_wrap(degree):
    X = np.random.default_rng(0).normal(size=(50, 40))
    make = partial(
        library.SplineTransformer, degree=degree, knots="quantile", extrapolation="periodic"
    )
    assert same(lifecycle(make, X, X * 1.5)) == {"hotcol"}


KEYS = st.text("abé", max_size=10) | st.sampled_from([b"a", np.str_("b")])
VALUES = st.sampled_from([0, 1, -2.5, True, "x", "", np.float32(0.1)])


@many
@given(
    st.tuples(st.just("string"), st.lists(st.lists(KEYS), min_size=1))
    | st.tuples(st.just("pair"), st.lists(st.lists(st.tuples(KEYS, VALUES)), min_size=1))
    | st.tuples(st.just("dict"), st.lists(st.dictionaries(KEYS, VALUES), min_size=1)),
    options(n_features=[3, 2**31 - 1], dtype=[np.float32, int], alternate_sign=[False]),
)
def test_hasher(data, chosen):
    same(lambda: FeatureHasher(input_type=data[0], **chosen).transform(data[1]))


def test_the_hasher_joins_its_tiles():
    rows = [{"a": n, "b": str(n % 7)} for n in range(40_000)]
    for own in (rows, [{str(n % 9): n / 2} for n in range(99)], [{"a": "b"}, {"c": "d"}]):
        assert same(lambda own=own: FeatureHasher().transform(own)) == {"hotcol"}


@pytest.mark.parametrize("model", [Ridge(), RandomForestRegressor(4), KNeighborsRegressor()])
@pytest.mark.parametrize("chosen", [{}, {"max_samples": 0.5, "scoring": ["r2", "neg_max_error"]}])
def test_importance(model, chosen):
    X = np.random.default_rng(0).normal(size=(200, 3))
    model.fit(X, X[:, 0])
    paths = same(lambda: permutation_importance(model, X, X[:, 0], **chosen))
    assert (paths == {"hotcol"}) != isinstance(model, KNeighborsRegressor)


@pytest.mark.parametrize("method", ["box-cox", "yeo-johnson"])
def test_lambdas_of_long_columns(method):
    X = np.random.default_rng(0).gamma([0.5, 2, 30], size=(3000, 3))
    assert same(lifecycle(lambda: library.PowerTransformer(method), X, X), 1e-6) == {"hotcol"}


def test_folds_that_repeat_rows():
    X, y = np.arange(90)[:, None] % 4, np.random.default_rng(0).normal(size=90)
    cv = [(np.r_[train, train[::3]], test) for train, test in KFold(3).split(X)]
    assert same(lambda: library.TargetEncoder(cv=cv).fit_transform(X, y))
