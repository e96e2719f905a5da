"""CSV files as people save them."""

import bz2
import csv
import datetime
import gzip
import io
import lzma
import zipfile

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hotcol as hc
from hotcol_engine.sources.csv import cells

CLEAN = "city,n,price,day\nOslo,1,2.5,2024-01-31\nSão Paulo,,1250.75,2024-02-01\nNA,30,,\n"
ROWS = {
    "city": ["Oslo", "São Paulo", "NA"],
    "n": [1, None, 30],
    "price": [2.5, 1250.75, None],
    "day": [datetime.date(2024, 1, 31), datetime.date(2024, 2, 1), None],
}
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
VARIANTS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "thousands": GERMAN.replace("1250", "1.250"),
    "quoted thousands": CLEAN.replace("1250.75", '"1,250.75"'),
    "no-break thousands": GERMAN.replace("1250", "1\u00a0250"),
    "spaced thousands": GERMAN.replace("1250", "1 250"),
    "Swiss thousands": CLEAN.replace("1250", "1'250"),
    "dashes under the header": CLEAN.replace("day\n", "day\n,-,---,\n"),
    "BOM": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "title": "Sales report\n" + CLEAN,
    "titles": "Sales, by city\nExported: 2024-03-01\n\n" + CLEAN,
    "padded title": "Sales report,,,\n,,,\n" + CLEAN,
    "title over semicolons": "Sales, by city\n" + GERMAN,
    "BOM and title": "\ufeffSales report\r\n" + CLEAN,
    "separator hint": "sep=;\n" + GERMAN,
    "spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": CLEAN.replace(",1,", ', "1",').replace(",n", ', "n"'),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "repeated header": CLEAN.replace("NA,", "city,n,price,day\nNA,"),
    "upper-case header": CLEAN.replace("city", "CITY"),
    "words for missing": CLEAN.replace(",,1250", ",NA,1250").replace("30,,", "30,#N/A,null"),
    "day first": CLEAN.replace("2024-01-31", "31.01.2024").replace("2024-02-01", "1.2.2024"),
    "month first": CLEAN.replace("2024-01-31", "1/31/2024").replace("2024-02-01", "2/1/2024"),
    "month names": CLEAN.replace("2024-01-31", "31-Jan-2024").replace("2024-02-01", "1 FEB 2024"),
}


@pytest.fixture
def save(tmp_path):
    def write(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


def read(path, column="*", **options):
    """The rows as hotcol sees them."""
    result = hc.HashEncoder(column, suffix="#").fit_transform(hc.CSV(path, **options))
    return result.select([name for name in result.column_names if not name.endswith("#")])


def column_of(save, values, **options):
    text = "c;other\n" + "".join(f"{value};x\n" for value in values)
    return read(save(text), "c", **options)["c"].to_pylist()


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_file_as_people_save_it(save, variant):
    assert read(save(VARIANTS[variant]), "city").to_pydict() == ROWS


def zipped(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("table.csv", content)
    return buffer.getvalue()


COMPRESSORS = {
    "csv.gz": gzip.compress,
    "csv.bz2": bz2.compress,
    "CSV.XZ": lzma.compress,
    "csv.zst": lambda content: pa.compress(content, "zstd", asbytes=True),
    "zip": zipped,
}


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_compressed(save, suffix):
    content = COMPRESSORS[suffix](CLEAN.encode())
    assert read(save(content, f"table.{suffix}")).to_pydict() == ROWS
    with pytest.raises(hc.HotcolError, match="Cannot read"):
        read(save(content[:-12], f"table.{suffix}"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(save, encoding):
    path = save(CLEAN.encode(encoding))
    assert read(path, encoding=encoding).to_pydict() == ROWS
    with pytest.raises(hc.HotcolError, match="encoding="):
        read(path)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (["1", "-2", "+3"], [1, -2, 3]),
        (["1", "2e3", "-inf", ".5"], [1.0, 2000.0, float("-inf"), 0.5]),
        (["TRUE", "false", ""], [True, False, None]),
        ([2**53 + 1, ""], [2**53 + 1, None]),
        ([2**64 - 1, 1], [2**64 - 1, 1]),
        ([10**20 + 1, 10**20 + 2], [str(10**20 + 1), str(10**20 + 2)]),
        ([2**53 + 1, 0.5], [str(2**53 + 1), "0.5"]),
        (["02134", "10001"], ["02134", "10001"]),
        (["0x1F", "1"], ["0x1F", "1"]),
        (["12345678", "1234e567"], ["12345678", "1234e567"]),
        (["+4712345678"], ["+4712345678"]),
        (["612 345 678"], ["612 345 678"]),
        (["12\u202f000", "7"], [12000.0, 7.0]),
        (["NO", "NA", "None", ""], ["NO", "NA", "None", None]),
        (["1", "NA", "nan"], [1, None, None]),
        (["", ""], [None, None]),
        (["2024-02-30", "2024-02-01"], ["2024-02-30", "2024-02-01"]),
        (
            ["2024-01-02 03:04:05.5", "2024-01-03"],
            [datetime.datetime(2024, 1, 2, 3, 4, 5, 500_000), datetime.datetime(2024, 1, 3)],
        ),
        (["1/31/2024 12:05 AM"], [datetime.datetime(2024, 1, 31, 0, 5)]),
        (["2024-01-02T03:00+01:00"], [datetime.datetime(2024, 1, 2, 2, tzinfo=datetime.UTC)]),
    ],
)
def test_types(save, given, expected):
    found = column_of(save, given)
    assert (found, list(map(type, found))) == (expected, list(map(type, expected)))


@pytest.mark.parametrize(("late", "ends"), [("02134", ["10001", "02134"]), ("1.5", [10001, 1.5])])
def test_the_whole_file_decides_a_type(save, small_batches, monkeypatch, late, ends):
    monkeypatch.setattr(cells, "MAX_ROW_BYTES", 1 << 16)
    assert column_of(save, ["10001"] * 200_000 + [late])[::200_000] == ends


def test_all_files_decide_a_type_and_may_differ_in_layout(save, tmp_path):
    save("zip,n\n10001,1\n", "a.csv")
    save("Export\nN;zip\n2,5;02134\n", "b.csv")
    save("zip,n\n", "c.csv")
    assert read(tmp_path).to_pydict() == {"zip": ["10001", "02134"], "n": [1, 2.5]}


@pytest.mark.parametrize(
    ("given", "hint", "options", "expected"),
    [
        (["01/02/2024"], "day-first", {"types": {"c": "day-first"}}, [datetime.date(2024, 2, 1)]),
        (["1.234"], "decimal=", {"decimal": ","}, [1234]),
    ],
)
def test_what_is_ambiguous_stays_text_and_names_the_option(save, given, hint, options, expected):
    with pytest.warns(hc.HotcolWarning, match=hint):
        assert column_of(save, given) == given
    assert column_of(save, given, **options) == expected


def test_a_stray_cell_among_numbers_is_named(save):
    path = save("age,y\n" + "30,1\n" * 50 + "?,0\n")
    with pytest.warns(hc.HotcolWarning), pytest.raises(hc.HotcolError, match=r"'\?'.*missing="):
        hc.Binner("age").fit(path)
    assert read(path, missing=["?"])["age"].null_count == 1


def test_apply_reads_with_the_fitted_types(save):
    text = "zip,n,day\n02134,1,31/01/2024\n10001,2,01/02/2024\n"
    step = hc.FrequencyEncoder().fit(save(text))
    found = step.transform(save("ZIP;N;Day\n10001;2.0;01/02/2024\n", "new.csv"))
    assert found.to_pylist() == [{"zip": 0.5, "n": 0.5, "day": 0.5}]
    with pytest.raises(hc.HotcolError, match=r"'n' .* holds 'two' in .*new\.csv"):
        step.transform(save("zip,n,day\n1,two,\n", "new.csv"))


def test_a_fit_in_memory_decides_the_types_too(save):
    step = hc.FrequencyEncoder().fit(pa.table({"zip": ["10001"], "n": [7]}))
    assert step.transform(save("zip,n\n10001,007\n")).to_pylist() == [{"zip": 1, "n": 1}]


def test_a_file_without_a_header(save):
    path = save(CLEAN.split("\n", 1)[1])
    with pytest.raises(hc.HotcolError, match="looks like data"):
        read(path)
    assert read(path, names=list(ROWS)).to_pydict() == ROWS
    assert read(path, header=False).column_names == ["x0", "x1", "x2", "x3"]
    assert read(save(CLEAN), names=list(ROWS)).to_pydict() == ROWS
    assert read(save(CLEAN), names=list("abcd"), header=True)["a"].to_pylist() == ROWS["city"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("c\nHello world\nb\n", {"c": ["Hello world", "b"]}),
        (",c\n0,a\n1,b\n", {"x0": [0, 1], "c": ["a", "b"]}),
        ("c,2023,2024\na,5,6\n", {"c": ["a"], "2023": [5], "2024": [6]}),
        ('c,d\n"a;b;c","x\n\ny"\n', {"c": ["a;b;c"], "d": ["x\n\ny"]}),
        ('c,d\n5" disk,x\nb,y\n', {"c": ['5" disk', "b"], "d": ["x", "y"]}),
    ],
)
def test_odd_but_sound_tables(save, text, expected):
    assert read(save(text)).to_pydict() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,a\nx,y\n", "2 columns .* are named 'a'"),
        ("a,b\n" + "x,y\n" * 9 + "x,y,z\n", "has 3 cells where the table has 2: 'x,y,z'"),
        ("a,b,c\n" + "x,y,z\n" * 9 + "x,y", "has 2 cells where the table has 3"),
        ('a,b\nx,y\nx,"y\nz,z\n', "never closed"),
        ('a,b\nx,y\n"x,y\nz,z\n', "quotes"),
    ],
)
def test_broken_files(save, text, message):
    with pytest.raises(hc.HotcolError, match=message):
        read(save(text))


@pytest.mark.parametrize(
    "options",
    [{"separator": "::"}, {"encoding": "klingon"}, {"types": {"n": "nmber"}}, {"names": ["a"]}],
)
def test_bad_options(save, options):
    with pytest.raises(hc.HotcolError, match=r"separator|encoding|column type|names has"):
        read(save(CLEAN), **options)


WORDS = st.text('ab,;|\t"\n é', max_size=6).map(lambda text: f"w{text}w")


@given(
    st.lists(st.tuples(WORDS, st.integers(-99, 10**12), WORDS), min_size=1, max_size=8),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_pythons_writer_saves_reads_back(tmp_path, rows, separator, quoting):
    with (tmp_path / "table.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator, quoting=quoting).writerows([list("pqr"), *rows])
    assert [tuple(row.values()) for row in read(tmp_path / "table.csv").to_pylist()] == rows


def test_a_row_of_totals_is_refused(save):
    with pytest.raises(hc.HotcolError, match="sum the others"):
        read(save(CLEAN + "Total,31,1253.25,\n"))
    assert len(read(save("firm,land\nShell,UK\nTotal,France\n"))) == 2
