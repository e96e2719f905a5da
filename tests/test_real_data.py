"""Public tables and format test files, beside other readers."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hotcol as hc
from tests.test_csv import read

NO_HEADER = {"header": False}
ADULT = {**NO_HEADER, "missing": ["", "?"]}
TABLES = {
    "titanic3.csv": ({}, (1309, 14), {"age": "double", "ticket": "string", "body": "int64"}),
    "AmesHousing.csv": ({}, (2930, 82), {"PID": "string", "Lot Frontage": "int64"}),
    "adult.data.gz": (ADULT, (32561, 15), {"x0": "int64", "x1": "string"}),
    "adult.test.gz": ({"missing": ["?"]}, (16281, 15), {}),
    "amazon_access_train.csv.gz": ({}, (32769, 10), {"RESOURCE": "int64"}),
    "employee_salaries.csv.gz": ({}, (9228, 9), {"date_first_hired": "date32[day]"}),
    "open_payments.csv.gz": ({}, (73558, 6), {"status": "string"}),
    "midwest_survey.csv.gz": ({}, (2494, 29), {"In_what_ZIP_code_is_your_home_located": "string"}),
    "criteo_2k.tsv": (NO_HEADER, (1999, 40), {"x1": "int64", "x14": "string"}),
    "geonames_US.txt.gz": (NO_HEADER, (41483, 12), {"x1": "string", "x9": "double"}),
    "nyc_taxis.csv": ({}, (6433, 14), {"pickup": "timestamp[us]", "tip": "double"}),
}


@pytest.mark.filterwarnings("ignore:.*ZIP_code.* is read as text")
@pytest.mark.parametrize("name", TABLES)
def test_every_cell_agrees_with_pandas(data, name):
    options, shape, types = TABLES[name]
    table = read(data / name, **options)
    assert table.shape == shape
    assert {column: str(table[column].type) for column in types} == types
    texts = pd.read_csv(
        data / name,
        sep="\t" if "criteo" in name or "geonames" in name else ",",
        header=0 if options.get("header", True) else None,
        dtype=str,
        keep_default_na=False,
    )
    for column, (_, text) in zip(table.columns, texts.items(), strict=True):
        text = text.str.strip()
        text = text.mask(text.isin(options.get("missing", [""])))
        if column.type != pa.string():
            parse = pd.to_datetime if pa.types.is_temporal(column.type) else pd.to_numeric
            text = parse(text.mask(text == "NA"))
        assert column.to_pylist() == pa.array(text).cast(column.type).to_pylist()


def test_csv_spectrum(data):
    paths = sorted((data / "formats/csv-spectrum/csvs").iterdir())
    assert paths
    for path in paths:
        expected = json.loads((path.parents[1] / "json" / f"{path.stem}.json").read_text("utf-8"))
        found = read(path, types=dict.fromkeys(expected[0], "text"), missing=[])
        assert found.to_pylist() == expected, path.name


def test_parquet_test_files_pass_through_and_are_counted(data, tmp_path):
    paths = sorted((data / "formats/parquet").glob("*.parquet"))
    assert paths
    for path in paths:
        expected = pq.read_table(path, coerce_int96_timestamp_unit="us")
        flat = [field.name for field in expected.schema if not pa.types.is_nested(field.type)]
        if not flat or not len(expected):
            continue
        step = hc.FrequencyEncoder(flat, suffix="#", normalize=False)
        step.fit_transform(path, to=tmp_path / path.name)
        found = pq.read_table(tmp_path / path.name)
        for name in expected.column_names:
            same = found[name].equals(expected[name])  # false where there is a NaN
            assert same or repr(found[name].to_pylist()) == repr(expected[name].to_pylist()), name
        for name in flat:
            codes = pd.factorize(expected[name].to_pandas(), use_na_sentinel=False)[0]
            np.testing.assert_array_equal(found[f"{name}#"], np.bincount(codes)[codes], name)
