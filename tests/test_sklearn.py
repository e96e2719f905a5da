import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import hotcol as hc
from tests.layouts import every_extraction, every_step, name_of, shops

OWN_WORDS = "It is refused, in other words than scikit-learn's."
EXPECTED_FAILURES = {
    "check_complex_data": OWN_WORDS,
    "check_estimators_empty_data_messages": f"{OWN_WORDS} Steps that learn nothing need no rows.",
    "check_fit1d": "A one-dimensional array is one column.",
}
BY_NAME = "Columns are found by name, so a fit on a table does not transform a bare array."
SAMPLED = "A second partial_fit is refused: what a sample gave cannot be updated exactly."
SAMPLING = (hc.Clipper, hc.PowerTransformer, hc.QuantileTransformer, hc.Spline)

CHECKED = [
    hc.HashEncoder(),
    hc.FrequencyEncoder(),
    hc.TargetEncoder(),
    hc.Binner(),
    hc.LabelEncoder(),
    hc.OneHotEncoder(),
    hc.BinaryEncoder(),
    hc.FeatureHasher(buckets=8),
    hc.SimHashEncoder(),
    hc.Cross(buckets=8),
    hc.Imputer(),
    hc.Scaler(),
    hc.Clipper(),
    hc.PowerTransformer(),
    hc.QuantileTransformer(),
    hc.Polynomial(),
    hc.Spline(),
    hc.PositionalEncoder(),
    hc.CyclicEncoder(period=3),
    hc.PCA(),
    hc.PLS(n_components=1),
    hc.Plan([hc.Binner(), hc.OneHotEncoder("*")]),
]


def expected_failures(estimator):
    if "Binner" in repr(estimator) or isinstance(estimator, SAMPLING):
        checks = ["check_fit_score_takes_y", "check_n_features_in_after_fitting"]
        return EXPECTED_FAILURES | dict.fromkeys(checks, SAMPLED)
    if isinstance(estimator, hc.Scaler):
        checks = ["check_estimator_sparse_array", "check_estimator_sparse_matrix"]
        return EXPECTED_FAILURES | dict.fromkeys(checks, "They set with_mean on any Scaler.")
    if isinstance(estimator, hc.PCA | hc.PLS):
        return EXPECTED_FAILURES | {"check_estimators_nan_inf": OWN_WORDS}
    if isinstance(estimator, hc.Cross):
        return EXPECTED_FAILURES | {"check_fit2d_1feature": OWN_WORDS}
    return EXPECTED_FAILURES


@pytest.mark.filterwarnings("ignore")
@estimator_checks.parametrize_with_checks(CHECKED, expected_failed_checks=expected_failures)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform,
        *(
            pytest.param(check, marks=pytest.mark.xfail(reason=BY_NAME, raises=hc.HotcolError))
            for check in (
                estimator_checks.check_set_output_transform_pandas,
                estimator_checks.check_global_output_transform_pandas,
                estimator_checks.check_set_output_transform_polars,
            )
        ),
    ],
)
@pytest.mark.parametrize("estimator", CHECKED, ids=repr)
def test_checks_of_names_and_outputs(estimator, check):
    check(type(estimator).__name__, estimator)


@pytest.mark.parametrize("step", every_step() + every_extraction(), ids=name_of)
def test_every_step_clones_pickles_saves_and_names_its_outputs(step, tmp_path):
    train, new = (shops(seed=seed).to_pandas() for seed in (0, 1))
    y, new = train.pop("label"), new.drop(columns="label").set_axis(range(3000, 0, -1))
    fitted = clone(make_pipeline(step)).fit(train, y)
    expected = fitted.transform(new)
    assert list(expected) == list(fitted.get_feature_names_out())
    assert expected.index.equals(new.index)
    fitted[0].save(tmp_path / "fit")
    for copy in (pickle.loads(pickle.dumps(fitted)), hc.load(tmp_path / "fit")):
        pd.testing.assert_frame_equal(copy.transform(new), expected)


def test_a_grid_search_over_nested_options():
    frame = shops().to_pandas()
    y = frame["brand"].fillna(0).to_numpy() % 2
    steps = [hc.TargetEncoder("brand"), hc.OneHotEncoder("city"), hc.FeatureHasher("user", 64)]
    plan = hc.Plan(steps, remainder="drop").set_output(transform="sparse")
    grid = {"plan__targetencoder__smooth": [1e9, 1], "plan__steps__1__min_count": [50]}
    search = GridSearchCV(make_pipeline(plan, LogisticRegression()), grid, cv=2, n_jobs=2)
    best = search.fit(frame, y).best_estimator_[0]
    assert (best.steps[0].smooth, best.steps[1].min_count, steps[0].smooth) == (1, 50, "auto")
    assert search.best_score_ > 0.95
    with pytest.raises(hc.HotcolError, match="Did you mean 'targetencoder__folds'"):
        plan.set_params(targetencode__folds=2)


@pytest.mark.parametrize("container", ["default", "pandas", "polars"])
def test_in_a_column_transformer(container):
    frame = shops().select(["city", "brand", "income"]).to_pandas().set_axis(range(3000, 0, -1))
    both = make_column_transformer(
        (hc.TargetEncoder(), ["brand"]), (hc.OneHotEncoder(max_levels=1), ["city"])
    ).set_output(transform=container)
    result = both.fit_transform(frame, shops()["label"].to_numpy())
    names = [
        "targetencoder__brand",
        *(f"onehotencoder__city_{n}" for n in ("city-1", "missing", "rare")),
    ]
    assert list(both.get_feature_names_out()) == names
    assert result.shape == (3000, 4)
    assert container == "default" or list(result.columns) == names


def test_names_given_to_an_array():
    step = hc.OneHotEncoder("x1").fit(np.array([[0, 1], [0, 2]]))
    assert list(step.get_feature_names_out(["a", "b"])) == ["a", "b_1", "b_2"]
    assert not hasattr(step, "feature_names_in_")


CONTAINERS = {
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "arrow": pa.Table,
    "numpy": np.ndarray,
    "sparse": sparse.csr_matrix,
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_any_table_gives_any_output(library, container):
    table = shops(200).select(["city", "income", "label"])
    step = hc.LabelEncoder("city")
    expected = np.column_stack(step.fit_transform(table).columns)
    result = step.set_output(transform=container).fit_transform(library(table), "label")
    assert type(result) is CONTAINERS[container]
    if container in ("numpy", "sparse"):  # without the target
        result, expected = sparse.csr_matrix(result).toarray(), expected[:, :2]
    else:
        result = np.column_stack(pa.table(result).columns)
    np.testing.assert_array_equal(result, expected)
    assert len(step.get_feature_names_out()) == expected.shape[1]


def test_the_global_setting_and_the_libraries_own_error():
    with sklearn.config_context(transform_output="pandas"):
        assert list(hc.HashEncoder().fit_transform(np.ones((2, 1)))) == ["x0"]
    with pytest.raises(sklearn.exceptions.NotFittedError):
        hc.HashEncoder().transform(np.ones((2, 1)))
