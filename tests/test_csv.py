"""CSV files as people save them."""

import bz2
import csv
import datetime
import gzip
import io
import lzma
import re
import zipfile

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hotcol as hc
from hotcol_engine.sources.csv import cells, types
from hotcol_engine.sources.csv.layout import Layout
from hotcol_engine.sources.csv.options import ReadOptions
from hotcol_engine.team import Team
from hotcol_kernels.csv import last_row_end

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


@pytest.mark.parametrize("n_copies", [1, 2000])
def test_a_typographic_minus_is_a_sign_only_in_numbers(save, n_copies):
    rows = "-3;-1,5;-5 °C\n4;2,25;warm\n".replace("-", "\N{MINUS SIGN}") * n_copies
    assert read(save("n;change;note\n" + rows))[-2:].to_pydict() == {
        "n": [-3, 4],
        "change": [-1.5, 2.25],
        "note": ["\N{MINUS SIGN}5 °C", "warm"],
    }


@pytest.mark.parametrize("minus", ["-", "\N{MINUS SIGN}"])
def test_either_minus_marks_a_row_as_data_and_a_cell_as_missing(save, minus):
    rows = "-1.5,-2.5\n-999,4.5\n-5.5,-6.5\n".replace("-", minus)
    with pytest.raises(hc.HotcolError, match="names="):
        read(save(rows))
    with pytest.raises(hc.HotcolError, match="header="):
        read(save("foo,bar\n" + rows), names=["a", "b"])
    assert read(save("a,b\n" + rows), missing=["-999"])["a"].to_pylist() == [-1.5, None, -5.5]


@pytest.mark.parametrize("n_first", [1, 600])
@pytest.mark.parametrize(
    ("debit", "credit"),
    [
        ("(12.50)", "3.25"),
        ("12.50-", "3.25"),
        ("(1'200.50)", "2'000.50"),
        ("1 200,50-", "2 000,50"),
    ],
)
def test_an_accountants_negative_is_named(save, debit, credit, n_first):
    with pytest.warns(hc.HotcolWarning, match=re.escape(debit) + ".*negative number") as warned:
        found = read(save("sum;y\n" + f"{debit};1\n" * n_first + f"{credit};0\n" * 5))
    assert (found["sum"][0].as_py(), warned[0].filename) == (debit, __file__)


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


@pytest.mark.parametrize("column", ["*", "city"])
@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("name,city,,\n" + "Ann,Oslo,,\n" * 300 + "Bob,Lima,see,me\nCy,Rome,,\n", (302, 4)),
        ("name,city,,\nAnn,Oslo,,\nBob,Lima,see,me\n", (2, 4)),
        ("name,city,job,\nAnn,Oslo,a,\n\nBob,Lima,b,note\nCy,Rome,c,\n", (3, 4)),
        (",,city\na,x,Oslo\nb,y,Lima\n", (2, 3)),
        ("city\nOslo|Lima\nRome|Bern\n", (2, 1)),
        ("# a comment\n" * 30 + "city,n\n" + "Oslo,1\n" * 40, (40, 2)),
        ("From,me,,\nTo,you,,\n,,,\nname,city,a,b\nw,x,y,z\n", (1, 4)),
    ],
    ids=range(7),
)
def test_no_header_or_row_is_taken_for_a_title(save, column, text, shape):
    table = read(save(text), column)
    assert (table.shape, "city" in table.column_names) == (shape, True)


@pytest.mark.parametrize("title", ["Exported: Jan 4, 2024\n\n", "Sales,2024\n", "City\n"])
def test_an_expected_name_settles_the_header(save, title):
    assert read(save(title + "city,n\nOslo,1\n"), "city").to_pylist() == [{"city": "Oslo", "n": 1}]


def test_a_value_that_is_an_expected_name_makes_no_header(save):
    with pytest.raises(hc.HotcolError, match="'city'"):
        read(save("name,kind\nOslo,city\nVoss,town\n"), "city")


@pytest.mark.parametrize("other", [("1,2", "5"), ("192.168.100.101", "10.100.200.123")])
def test_a_decimal_mark_does_not_leak_between_columns(save, other):
    table = read(save('c,w\n"{}",1.125\n"{}",2.375\n'.format(*other)))
    assert table.to_pydict() == {"c": list(other), "w": [1.125, 2.375]}


def test_the_separator_has_a_say_in_the_decimal_mark(save):
    assert column_of(save, ["1,234"]) == [1.234]
    assert column_of(save, ["192.168.100.101"]) == ["192.168.100.101"]
    with pytest.warns(hc.HotcolWarning, match="decimal="):
        assert read(save("c\tw\n1,2\t1.125\n"))["w"].to_pylist() == ["1.125"]


def applied(save, fitted, new, column="c", **options):
    step = hc.FrequencyEncoder(column, suffix="#").fit(hc.CSV(save(fitted), **options))
    return step.transform(save(new, "new.csv"))


def test_the_fitted_decimal_mark_wins(save):
    assert applied(save, "c;d\n1.5;x\n", "c;d\n1.125;2,5\n")["c"].to_pylist() == [1.125]
    assert applied(save, "c;d\n7;1,5\n", "c;d\n1.000;2\n")["c"].to_pylist() == [1000]


@pytest.mark.parametrize(
    ("fitted", "new"),
    [
        ("12345678901234567891", "12345678901234567891\n22345678901234567892"),
        ("7", "1.5\n9007199254740993"),
        ("31/01/2024", "01/02/2024\n01/31/2024"),
        ("7", "1\ntrue"),
        ("1.5", '1.125\n"3,4"'),
    ],
)
def test_apply_refuses_a_cell_that_would_change_the_keys(save, fitted, new):
    cell = new.split()[-1].strip('"')
    with pytest.raises(hc.HotcolError, match=f"holds '{cell}' .*--type"):
        applied(save, f"c\n{fitted}\n", f"c\n{new}\n")


@pytest.mark.parametrize(
    ("fitted", "new", "expected"),
    [
        ("10001", "02134", "02134"),
        ("1", "A3", "A3"),
        ("1", "1" * 25, "1" * 25),
        ("1", "1.5", 1.5),
        ("1.5", "2", 2.0),
        ("A3", "2", "2"),
        ("31/01/2024", "01/02/2024", datetime.date(2024, 2, 1)),
    ],
)
def test_a_column_that_no_step_reads_loses_nothing(save, fitted, new, expected):
    [found] = applied(save, f"c,d\nx,{fitted}\n", f"c,d\nx,{new}\n")["d"].to_pylist()
    assert (found, type(found)) == (expected, type(expected))


def test_unnamed_columns_do_not_shift(save):
    step = hc.FrequencyEncoder("x1").fit(hc.CSV(save("0,a,p\n1,a,q\n"), header=False), "x0")
    for text in ("a,z\n", "1,a,z\n"):
        assert step.transform(save(text)).select(["x1", "x2"]).to_pylist() == [{"x1": 1, "x2": "z"}]
    for text in ("a\n", "9,1,a,z\n", "9,1,a,\n"):
        with pytest.raises(hc.HotcolError, match="the fit had, 3"):
            step.transform(save(text))


@pytest.mark.parametrize("last", ['"x"', '12" pipe'])
def test_a_stray_quote_takes_in_no_rows(save, last):
    path = save(f'city,note\nOslo,"big\nLima,ok\nRome,{last}\nBern,ok\n')
    with pytest.raises(hc.HotcolError, match=r"line 2 .*quotes=False"):
        read(path)
    assert read(path, quotes=False)["note"].to_pylist() == ['"big', "ok", last, "ok"]
    assert len(read(save('city,note\nOslo,"big\nLima,ok\nRome,x"\nBern,"a" b\n'))) == 2


def test_a_plan_keeps_its_read_options_for_a_later_file(save, tmp_path):
    options = {"missing": ["?"], "types": {"d": str}}
    plan = hc.Plan([hc.Binner("c", edges=[1])], read=options).fit(pa.table({"c": [0], "d": [0]}))
    plan.save(tmp_path / "fit")
    found = hc.load(tmp_path / "fit").transform(save("c,d\n?,7\n"))
    assert found.to_pylist() == [{"c": None, "d": "7"}]


def test_empty_lines_in_one_column_are_missing_values(save, monkeypatch):
    assert read(save('c\n\na\n\nb\n""\n\n \n'))["c"].to_pylist() == [None, "a", None, "b", None]
    assert read(save("c\r\r\na\r\r\nb\r\r\n"))["c"].to_pylist() == ["a", "b"]
    monkeypatch.setattr(cells, "MAX_ROW_BYTES", 64)
    assert len(read(save("c\n1" + "\n" * 300 + "2" + "\n" * 300))) == 301


@pytest.mark.parametrize("title", ["", "Sales\n", "Sales\nof May\n"])
@pytest.mark.parametrize(("header", "options"), [("c,n\n", {}), ("", {"names": ["c", "n"]})])
def test_the_fitted_skip_rows_drops_no_row(save, title, header, options):
    text = header + "a,1\nb,2\nb,3\n"
    found = applied(save, "Sales\nof April\n" + text, title + text, skip_rows=2, **options)
    assert found["n"].to_pylist() == [1, 2, 3]


def test_a_fitted_skip_that_may_drop_a_row_is_refused(save):
    with pytest.raises(hc.HotcolError, match="--skip-rows"):
        applied(save, "p,q\na,x\n", "a,x\nb,y\n", names=["c", "d"], skip_rows=1)


def test_names_above_a_header_in_other_words(save):
    with pytest.raises(hc.HotcolError, match=r"header=True \(--header\)"):
        read(save("city,count\nOslo,1\n"), names=["city", "n"])
    for cell in ("NA", "?", "gone"):
        path = save(f"Oslo,{cell}\nLima,1\n")
        assert len(read(path, names=["city", "n"], missing=["?", "gone"])) == 2


def test_a_file_with_rows_is_not_called_empty(save):
    assert read(save("x" * 200_000 + ",1\n"), header=False).shape == (1, 2)
    with pytest.raises(hc.HotcolError, match="nothing below line 9"):
        read(save(CLEAN), skip_rows=9)


@given(
    st.lists(st.tuples(*[st.text('a,"\n\r é', max_size=4).map("x{}x".format)] * 2), min_size=1),
    st.integers(1, 40),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_blocks_are_cut_between_rows(tmp_path_factory, rows, size, end):
    """A quote inside a cell that has none around it is a plain character."""

    def cell(text):
        return '"{}"'.format(text.replace('"', '""')) if set(text) & set(",\r\n") else text

    lines = ['A "title', "a,b", *(",".join(map(cell, row)) for row in rows)]
    (path := tmp_path_factory.mktemp("blocks") / "in.csv").write_bytes(
        (end.join(lines) + end).encode()
    )
    layout = Layout(",", ["a", "b"], ["a", "b"], 2, True, False, False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cells, "BLOCK_BYTES", size)
        patch.setattr(cells, "_COLUMN_BYTES", len(rows) % 3 * size)  # 1, 2 or 4 blocks a table
        tables = [parse() for parse in cells.raw_tables(path, layout, ReadOptions(), Team())]
    assert [tuple(row.values()) for table in tables for row in table.to_pylist()] == rows


@given(
    st.lists(
        st.text("0123456789-+.e:/ ", max_size=4)
        | st.from_regex(r"-?\d{1,17}(\.\d{0,20})?(e[-+]?\d{1,3})?", fullmatch=True),
        min_size=1,
        max_size=3,
    )
)
@settings(max_examples=500)
def test_the_quick_look_at_numbers_is_its_pattern(cells):
    def all_match(pattern):
        return all(re.fullmatch(pattern, cell, re.ASCII) for cell in cells if cell)

    whole = r"-?(0|[1-9]\d{0,14})"
    expected = 1 if all_match(whole) else 2 * all_match(whole + r"(\.\d+)?(e[-+]\d\d?)?")
    assert types._form(pa.array(["x", *cells])[1:]) == expected


@given(
    st.lists(st.sampled_from([b'"', b",", b"\n", b"\r", b"a", b"abcdefg"]), max_size=60),
    st.integers(0, 20),
)
@settings(max_examples=500)
def test_skipping_words_finds_the_same_last_row(parts, usual_row):
    text = np.frombuffer(b"".join(parts), np.uint8)
    assert last_row_end(text, ord(","), usual_row) == last_row_end(text, ord(","), len(text))
