import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone

import hotcol as hc
from hotcol_engine import zip_codes
from hotcol_engine.team import Team
from tests.layouts import shops

BRANDS = pa.table(
    {
        "brand": [1, 2, 3, None],
        "revenue": [2**53 + 1, None, 7, 9],
        "land": ["NO", "PE", None, "?"],
        "since": [datetime.date(2000, 1, n) for n in (1, 2, 3, 4)],
        "listed": [True, False, None, True],
    }
)


def test_it_equals_a_join(library):
    table = pa.table({"brand": [3, None, 2, 99, 1] * 2})
    result = hc.Lookup("brand", library(BRANDS.select([0, 2, 3, 4]))).fit_transform(library(table))
    rows = {row.pop("brand"): row for row in BRANDS[:3].to_pylist()}
    for name in ("land", "listed"):
        expected = [rows.get(key, {}).get(name) for key in table[0].to_pylist()]
        assert pa.table(result)[f"brand_{name}"].to_pylist() == expected


def test_numbers_keep_their_precision():
    step = hc.Lookup(table=BRANDS, key="brand", values="rev*")
    assert step.fit_transform(pa.table({"b": [1, 2, 5]}))["b_revenue"].to_pylist() == [
        2**53 + 1,
        None,
        None,
    ]
    assert step.fit_transform(np.array([1, 3])).tolist() == [2**53 + 1, 7]


def test_later_steps_take_the_attributes():
    steps = [
        hc.Lookup("brand", BRANDS, values=["revenue", "land"]),
        hc.LabelEncoder(),
        hc.Binner(edges=[8]),
    ]
    result = hc.Plan(steps).fit_transform(pa.table({"brand": [1, 2, 3]}))
    assert result.to_pydict() == {"brand_revenue": [1, None, 0], "brand_land": [0, 1, None]}


def test_the_table_is_kept_in_the_fitted_file(tmp_path):
    (tmp_path / "brands.csv").write_text("id;size\n01;1,5\n2;2,5\n")
    (tmp_path / "plan.toml").write_text(
        '[[step]]\nuse = "Lookup"\ncolumns = "b"\ntable = "brands.csv"\nkey = "id"'
    )
    table = pa.table({"b": ["2", "01", "1"]})
    hc.Plan.from_toml(tmp_path / "plan.toml").fit(table).save(tmp_path / "fit")
    (tmp_path / "brands.csv").unlink()
    loaded = hc.load(tmp_path / "fit")
    for result in (loaded.transform(table), clone(loaded).fit_transform(table)):
        assert result.to_pydict() == {"b_size": [2.5, 1.5, None]}
    assert loaded.transform(table, to=tmp_path / "out").unseen == {"b": 1}


def test_repeated_keys_need_a_choice():
    table = pa.table({"c": ["a", "b", "a"], "n": [1, 2, 3]})
    with pytest.raises(hc.HotcolError, match=r"'a' more than once.*keep="):
        hc.Lookup("c", table).fit(table)
    for keep, expected in (("first", [1, 2, 1]), ("last", [3, 2, 3])):
        assert hc.Lookup("c", table, keep=keep).fit_transform(table)["c_n"].to_pylist() == expected


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (hc.Lookup("city", BRANDS), "no column 'city'.*key="),
        (hc.Lookup("city", BRANDS, key="brand"), "holds text.*holds int64"),
        (hc.Lookup("brand"), "table must be"),
        (hc.Lookup("brand", BRANDS.select([0])), "no column"),
        (hc.Lookup("brand", BRANDS, unknown="error"), "never saw"),
        (hc.ZipEncoder("brand", BRANDS), "GeoNames"),
    ],
)
def test_bad_lookups(step, message):
    with pytest.raises(hc.HotcolError, match=message):
        step.fit_transform(shops())


@pytest.fixture
def places(tmp_path):
    rows = [
        ("02134", 42, -71),
        ("02135", 43, -72),
        ("00501", 40, -73),
        ("99501", 52, 179),
        ("99502", 52, -177),
    ]
    lines = (
        f'US\t{z}\tA "town\tState\tST\t\t\t\t\t{y}\t{x}\t4\n'
        for z, y, x in [*rows, ("02134", 0, 0)]
    )
    (tmp_path / "US.txt").write_text("".join(lines))
    return tmp_path / "US.txt"


def test_zip_codes_as_people_type_them(places):
    typed = [
        "02134",
        "2134",
        " 02134-1234 ",
        "021341234",
        "21341234",
        "2134.0",
        "o2134",
        "02134 1234",
    ]
    step = hc.ZipEncoder("z", places).fit(pa.table({"z": typed}))
    others = ["501", "005011234", "02199", "99599", "77777", "No home", "123456", "", None]
    result = step.transform(pa.table({"z": typed + others}))
    assert result["z_longitude"].to_pylist() == [-71] * 8 + [-73, -73, -71.5, -179] + [None] * 5
    for numbers in (
        pd.Series([2134, 21341234, None, 2134.5]),
        pa.array([2134, 21341234, None, -1]),
    ):
        result = pa.table(step.transform(pd.DataFrame({"z": numbers})))
        assert result["z_latitude"].to_pylist() == [42, 42, None, None]


def test_a_zip_column_may_change_its_type_between_files(places, tmp_path):
    (tmp_path / "a.csv").write_text("z,n\n2134,1\n")
    (tmp_path / "b.csv").write_text("z,n\n02135-0001,1\n")
    hc.ZipEncoder("z", places).fit(tmp_path / "a.csv").save(tmp_path / "fit")
    assert hc.load(tmp_path / "fit").transform(tmp_path / "b.csv")["z_latitude"].to_pylist() == [43]


def test_the_survey_lies_where_its_people_live(data):
    step = hc.ZipEncoder("In_what_ZIP*", data / "geonames_US.txt.gz")
    frame = step.set_output(transform="pandas").fit_transform(data / "midwest_survey.csv.gz")
    east = frame.filter(like="_longitude").iloc[:, 0]
    assert east.notna().mean() > 0.99
    regions = east.groupby(frame["Census_Region"]).median()
    assert (regions.idxmin(), regions.idxmax()) == ("Pacific", "New England")


def test_the_table_is_an_input(tmp_path):
    (path := tmp_path / "brands.csv").write_text("k,n\na,1\n")
    with pytest.raises(hc.HotcolError, match="overlaps"):
        hc.Lookup("k", path).fit_transform(pa.table({"k": ["a"]}), to=path, overwrite=True)


def test_several_columns_need_the_key_named():
    with pytest.raises(hc.HotcolError, match="key must be"):
        hc.Lookup(["brand", "label"], BRANDS).fit(shops())


@given(
    st.lists(
        st.none()
        | st.from_regex(r"[0-9o/:é ]{0,6}([-.,][0-9o:/]{3,5})?|\d{5}-[0-9]{4}", fullmatch=True),
        min_size=1,
    )
)
def test_plain_zip_codes_are_read_as_the_pattern_reads_them(cells):
    for type_ in (pa.string(), pa.string_view()):
        chunk = pa.array(
            [*cells, "00099", "00100-0000", "99999", "02134-12:4", "02134:1234"], type_
        )
        expected = zip_codes._by_level(chunk, Team())
        assert zip_codes._by_row(chunk, Team()).tolist() == expected.tolist()


@pytest.mark.parametrize("values", [[1, "a"], [1, 2, 3]])
def test_a_dict_that_is_no_table_is_refused(values):
    with pytest.raises(hc.HotcolError, match="dict of columns"):
        hc.Lookup("c", {"c": [1, 2], "v": values}).fit(pa.table({"c": [1]}))
