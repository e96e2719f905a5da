import numpy as np
import pyarrow as pa
import pytest
from scipy.interpolate import CubicSpline
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer

import hotcol as hc
from examples import lot_area
from tests.layouts import encoded, on_array

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("interactions", [True, "only"])
@pytest.mark.parametrize("degree", [2, 4])
def test_polynomials_match_scikit_learn(degree, interactions):
    values = RNG.normal(size=(700, 3))
    peer = PolynomialFeatures(degree, include_bias=False, interaction_only=interactions == "only")
    step = hc.Polynomial(degree=degree, interactions=interactions, dtype="float64")
    np.testing.assert_allclose(step.fit_transform(values), peer.fit_transform(values), rtol=1e-14)
    assert [name.replace("*", " ") for name in step.get_feature_names_out()] == list(
        peer.get_feature_names_out()
    )


def test_powers_alone_and_missing_factors():
    table = pa.table({"a": [2, None], "b": [3.0, 0.0]})
    result = hc.Polynomial(degree=3, interactions=False).fit_transform(table)
    assert result.select(range(2, 6)).to_pydict() == {
        "a^2": [4, None],
        "b^2": [9, 0],
        "a^3": [8, None],
        "b^3": [27, 0],
    }


def test_polynomials_that_are_too_large_are_refused():
    with pytest.raises(hc.HotcolError, match=r"'b' holds 1e\+20 in row 1 .*float64"):
        hc.Polynomial().fit_transform(pa.table({"a": [None, 1.0], "b": [1.0, 1e20]}))
    with pytest.raises(hc.HotcolError, match="would make"):
        hc.Polynomial(degree=9).fit(np.ones((1, 500)))


@pytest.mark.parametrize(
    ("op", "name", "expected"),
    [
        ("product", "a*b", [12, 0, None, 0]),
        ("ratio", "a/b", [3, None, None, None]),
        ("sum", "a+b", [8, 1, None, 0]),
        ("difference", "a-b", [4, 1, None, 0]),
    ],
)
def test_interactions(layout, op, name, expected):
    table = pa.table({"a": layout(pa.array([6, 1, None, 0])), "b": pa.array([2, 0, 1, 0])})
    for step in (hc.Interaction("a", "b", op), hc.Interaction(columns=["a", "b"], op=op)):
        assert step.fit_transform(table)[name].to_pylist() == expected


def test_a_difference_of_large_integers_is_exact():
    table = pa.table({"a": [2**60 + 1, 2**63 - 1], "b": [2**60, -(2**63)]})
    assert hc.Interaction("a", "b", "difference", name="d").fit_transform(table)[
        "d"
    ].to_pylist() == [1, 2**64]


@pytest.mark.parametrize("degree", [1, 2, 3])
@pytest.mark.parametrize("knots", [2, 7, [0, 0.1, 3, 9]], ids=str)
def test_b_splines_match_scikit_learn(degree, knots):
    train, new = RNG.lognormal(size=2000), np.r_[np.linspace(-3, 50, 1500), 0, 3, 9]
    given = (
        {"knots": "quantile", "n_knots": knots}
        if isinstance(knots, int)
        else {"knots": np.c_[knots]}
    )
    peer = SplineTransformer(degree=degree, extrapolation="linear", **given).fit(np.c_[train])
    result = on_array(step := hc.Spline(knots=knots, degree=degree), new, train)
    np.testing.assert_allclose(result.sum(axis=1), 1)
    inside = (new >= step.knots_["x0"][0]) & (new <= step.knots_["x0"][-1]) | (degree > 1)
    np.testing.assert_allclose(result[inside], peer.transform(np.c_[new])[inside], atol=1e-10)


def test_natural_splines_match_scipy_and_go_on_straight():
    knots, heights, new = [0, 1, 4, 5], np.array([2, -1, 0, 3]), np.linspace(-5, 10, 61)
    curve, ends = CubicSpline(knots, heights, bc_type="natural"), new.clip(0, 5)
    result = on_array(hc.Spline(knots=knots, basis="natural"), new) @ heights
    np.testing.assert_allclose(result, curve(ends) + curve(ends, 1) * (new - ends), atol=1e-12)


def test_tied_knots_merge_and_later_steps_see_the_basis():
    table = pa.table({"c": [0] * 90 + list(range(1, 10)) + [None], "same": [7] * 100})
    plan = hc.Plan([hc.Spline(), hc.Imputer(value=-9)])
    result = plan.fit_transform(table)
    assert plan.steps_[0].knots_ == {"c": [0, 9], "same": [7, 14]}
    assert list(result.to_pylist()[-1].values())[:4] == [-9] * 4


def test_an_infinite_value_has_no_basis():
    with pytest.raises(hc.HotcolError, match="Clipper"):
        encoded(hc.Spline(), [1, 2, np.inf])


def test_a_spline_of_lot_area_beats_a_line(data):
    scores = lot_area.scores(data / "AmesHousing.csv")
    assert scores["spline"] > 2 * scores["line"]
