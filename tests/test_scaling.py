import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from sklearn import preprocessing

import hotcol as hc
from tests.layouts import applied, encoded, on_array

RNG = np.random.default_rng(0)
SHAPES = {
    "skewed": RNG.lognormal(size=3000),
    "mixed signs": RNG.normal(1, 3, 3000) ** 3,
    "negative": -RNG.gamma(2, 30, 3000),
    "counts": RNG.poisson(2, 3000).astype(float),
}
shapes = pytest.mark.parametrize("shape", SHAPES)
PEERS = [
    (hc.Scaler(), preprocessing.StandardScaler(), 1e-12),
    (hc.Scaler(method="min-max"), preprocessing.MinMaxScaler(), 1e-12),
    (hc.Scaler(method="robust"), preprocessing.RobustScaler(), 1e-12),
    (hc.PowerTransformer(), preprocessing.PowerTransformer(), 1e-6),
    (
        hc.PowerTransformer(standardize=False),
        preprocessing.PowerTransformer(standardize=False),
        1e-6,
    ),
    (hc.QuantileTransformer(), preprocessing.QuantileTransformer(), 1e-9),
    (
        hc.QuantileTransformer(output_distribution="normal", n_quantiles=50),
        preprocessing.QuantileTransformer(output_distribution="normal", n_quantiles=50),
        1e-9,
    ),
]


@shapes
@pytest.mark.parametrize(("step", "peer", "tolerance"), PEERS, ids=repr)
def test_there_and_back_as_in_scikit_learn(step, peer, tolerance, shape):
    train = np.r_[np.nan, SHAPES[shape]]
    new = np.r_[train, train[:500] * 1.1 + 0.1, -0.5, 0.5]
    peer.fit(np.c_[train])
    if hasattr(peer, "quantiles_"):  # ours are NumPy's default ones, and the peer's are not
        peer.quantiles_ = np.nanquantile(np.c_[train], peer.references_, axis=0)
    expected = peer.transform(np.c_[new])
    result = on_array(step, new, train)
    np.testing.assert_allclose(result, expected, rtol=tolerance, atol=tolerance)
    back = peer.inverse_transform(expected)
    np.testing.assert_allclose(step.inverse_transform(result), back, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize(
    "step",
    [hc.Scaler(), hc.LogTransformer(), hc.PowerTransformer(), hc.QuantileTransformer()],
    ids=repr,
)
@pytest.mark.parametrize("type_", ["uint8", "int64", "float32", "float64"])
def test_every_layout_and_type(layout, step, type_):
    values = [3, None, 0, 200, 3, 17] * 3
    result = encoded(step, layout(pa.array(values, type_)))
    assert result == encoded(step, [np.nan if value is None else value for value in values])
    assert [value is None for value in result] == [value is None for value in values]
    assert encoded(step, pa.nulls(2)) == [None, None]


def test_a_scaler_at_the_edges_of_floats():
    assert encoded(hc.Scaler(), [0.1] * 7) == [0] * 7
    assert encoded(hc.Scaler(), [0.1 + 0.2, 0.3, 0.3]) == pytest.approx([0] * 3)
    for pair in ([1e-20, 3e-20], [1e-300, 3e-300], [-1e300, 1e300], [1e15, 1e15 + 2]):
        assert encoded(hc.Scaler(), pair) == [-1, 1]
    assert encoded(hc.Scaler(), [np.inf, 1, 3, -np.inf]) == [np.inf, -1, 1, -np.inf]


@given(st.lists(st.lists(st.floats(-1e9, 1e9) | st.none(), min_size=1), min_size=1, max_size=4))
def test_moments_are_updated_exactly(parts):
    step = hc.Scaler()
    for part in parts:
        step.partial_fit(pa.table({"c": pa.array(part, pa.float64())}))
    values = np.array([value for part in parts for value in part if value is not None] or [0])
    assert step.center_["c"] == pytest.approx(values.mean(), abs=1e-6)
    assert step.scale_["c"] == pytest.approx(values.std() if np.ptp(values) else 1, abs=1e-6)


def test_logs():
    values = np.r_[SHAPES["skewed"] - 1, 1e-300, np.inf]
    result = on_array(step := hc.LogTransformer(), values)
    np.testing.assert_allclose(result[:, 0], np.log1p(values), rtol=1e-15)
    np.testing.assert_allclose(step.inverse_transform(result)[:, 0], values, rtol=1e-14)
    for wrong in (-1, -2, -np.inf):
        with pytest.raises(hc.HotcolError, match=r"'c' holds .* in row 1 .*Clipper"):
            encoded(hc.LogTransformer(), [None, wrong, 3])


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1990, 2018, 2019, 2020, 2020, 2021], [-2.077, -0.185, 0.152, 0.548, 0.548, 1.014]),
        ([1000, 1001, 1002, 1004, 1010, 1050], [-1.016, -0.781, -0.564, -0.182, 0.648, 1.894]),
        ([5, 5], [0, 0]),
    ],
)
@pytest.mark.parametrize(
    ("method", "sign"), [("box-cox", 1), ("yeo-johnson", 1), ("yeo-johnson", -1)]
)
def test_extreme_powers_do_not_overflow(values, expected, method, sign):
    step, values = hc.PowerTransformer(method=method), sign * np.array(values)
    result = on_array(step, values)
    assert result[:, 0] == pytest.approx(sign * np.array(expected), abs=1e-3)
    assert step.inverse_transform(result)[:, 0] == pytest.approx(values)


@pytest.mark.parametrize("power", [None, 0, -1.5, 2])
def test_box_cox_matches_scipy(power):
    values = SHAPES["skewed"] + 0.3
    step = hc.PowerTransformer(method="box-cox", standardize=False, lmbda=power)
    result, found = on_array(step, values)[:, 0], step.lambdas_["x0"]
    assert found == pytest.approx(stats.boxcox(values)[1] if power is None else power, abs=1e-6)
    np.testing.assert_allclose(result, special.boxcox(values, found), rtol=1e-12)
    scaled = on_array(step.set_params(geometric=True), values)
    np.testing.assert_allclose(
        scaled[:, 0], result / stats.gmean(values) ** (found - 1), atol=1e-11
    )
    np.testing.assert_allclose(step.inverse_transform(scaled)[:, 0], values, rtol=1e-9)


@pytest.mark.parametrize("power", [0, 2])
def test_yeo_johnson_at_its_special_powers(power):
    values, step = SHAPES["mixed signs"], hc.PowerTransformer(standardize=False, lmbda=power)
    np.testing.assert_allclose(
        on_array(step, values)[:, 0], stats.yeojohnson(values, power), rtol=1e-12
    )


def test_box_cox_names_the_row_out_of_its_domain():
    step = hc.PowerTransformer(method="box-cox", sample_size=2)
    with pytest.raises(hc.HotcolError, match=r"'c' holds 0 in row 3 .*Yeo-Johnson"):
        step.fit(pa.table({"c": [1, 2, None, 0, 5]}))
    with pytest.raises(hc.HotcolError, match=r"'c' holds -1 in row 0 .*Yeo-Johnson"):
        applied(step.fit(pa.table({"c": [1, 2]})), [-1])


def test_a_result_past_float32_is_refused():
    years = [1990, 2018, 2019, 2020, 2020, 2021]
    with pytest.raises(hc.HotcolError, match="standardize=True"):
        encoded(hc.PowerTransformer(method="box-cox", standardize=False), years)
    with pytest.raises(hc.HotcolError, match="run together"):
        encoded(hc.PowerTransformer(standardize=False), [2006, 2006, 2007, 2007, 2008, 2010])
    geometric = hc.PowerTransformer(method="box-cox", standardize=False, geometric=True)
    assert len(set(encoded(geometric, years))) == 5
    with pytest.raises(hc.HotcolError, match='dtype="float64"'):
        applied(hc.Scaler().fit(pa.table({"c": [0, 1]})), [1e300])


def test_quantiles_of_tiny_and_constant_values():
    assert encoded(hc.QuantileTransformer(output_distribution="normal"), [1e-9, 2e-9, 3e-9])[1] == 0
    assert applied(hc.QuantileTransformer().fit(pa.table({"c": [4, 4]})), [-np.inf, 4, 5]) == [
        0,
        0,
        1,
    ]


def test_times_are_not_scaled():
    with pytest.raises(hc.HotcolError, match="needs numbers"):
        encoded(hc.Scaler(), np.array([1], "M8[s]"))
