from itertools import combinations

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import hotcol as hc
from hotcol_engine import crosses
from tests.layouts import assert_same, shops
from tests.reference import bucket, mix


def tuples(table, names):
    return list(zip(*(table[name].to_pylist() for name in names), strict=True))


@pytest.mark.parametrize("order", [None, 2])
def test_exact_codes_follow_the_sorted_combinations(small_batches, tmp_path, order):
    names, new = ["city", "brand", "label"], shops(seed=1)
    pq.write_table(shops(), path := tmp_path / "in.parquet", row_group_size=700)
    step = hc.Cross(names, order=order)
    result = step.fit_transform(path)
    for group in combinations(names, order or 3):
        name, seen = "_x_".join(group), tuples(shops(), group)
        levels = sorted(set(seen), key=lambda own: [(v is None, v) for v in own])
        codes = {own: code for code, own in enumerate(levels)}
        assert result[name].to_pylist() == [codes[own] for own in seen]
        assert step.transform(new)[name].to_pylist() == [
            codes.get(own, -1) for own in tuples(new, group)
        ]
        assert tuples(step.vocabulary(name), group) == levels
    assert result.select(range(5)).equals(shops())


def test_hashed_crosses_match_the_reference(layout):
    table = shops(50)
    given = pa.table({name: layout(table[name].chunk(0)) for name in ("city", "brand")})
    result = hc.Cross(name="both", buckets=1000, seed=3).fit_transform(given)["both"]
    sums = [
        bucket(city, "city", 2**31, 3) + bucket(brand, "brand", 2**31, 3)
        for city, brand in tuples(table, ["city", "brand"])
    ]
    assert result.to_pylist() == [mix(total) * 1000 >> 32 for total in sums]


def test_later_steps_encode_it_like_joined_text(small_batches):
    table = shops().select(["city", "brand", "label"])
    parts = (table[name].cast("str").fill_null("?") for name in ("city", "brand"))
    joined = table.append_column("both", pc.binary_join_element_wise(*parts, "|"))
    plan = hc.Plan([hc.Cross(["city", "brand"], name="both"), hc.TargetEncoder()])
    expected = hc.TargetEncoder(["city", "both"]).fit_transform(joined, "label")
    assert_same(plan.fit_transform(table, "label"), expected)


def test_a_cross_with_the_target_is_not_target_encoded():
    plan = hc.Plan([hc.Cross(["city", "label"], name="both"), hc.TargetEncoder("both")])
    with pytest.raises(hc.HotcolError, match="comes from the target"):
        plan.fit(shops(), "label")


def test_too_many_combinations_are_refused(monkeypatch):
    monkeypatch.setattr(crosses, "MAX_COMBINATIONS", 1000)
    with pytest.raises(hc.HotcolError, match=r"'user_x_brand'.*1,000.*buckets"):
        hc.Cross(["user", "brand"]).fit(shops())


def test_an_unseen_combination_is_named():
    step = hc.Cross(unknown="error").fit(pa.table({"a": ["x", "y"], "b": [1, 2]}))
    with pytest.raises(hc.HotcolError, match=r"'a_x_b' holds .*x.*2.* in row 0"):
        step.transform(pa.table({"a": ["x"], "b": [2]}))


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (hc.Cross("city"), "needs 2 columns"),
        (hc.Cross(["city", "user"], name="brand"), "would replace"),
    ],
)
def test_bad_crosses(step, message):
    with pytest.raises(hc.HotcolError, match=message):
        step.fit(shops())
