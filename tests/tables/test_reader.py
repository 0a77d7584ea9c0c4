import csv
import gzip
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labagent.errors import InputError
from labagent.tables import cells, delimited, reader
from labagent.tables.reader import read_table

CLEAN = "code,mode,v_dd,y\n10,fast,0.9,-1250.5\n255,slow,1.125,3\n"
EXPECTED = {"code": [10, 255], "mode": ["fast", "slow"], "v_dd": [0.9, 1.125], "y": [-1250.5, 3.0]}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
HEADER, BODY = CLEAN.split("\n", 1)


@pytest.fixture
def read(tmp_path):
    def read(content, wanted=tuple(EXPECTED), *optional, name="t.csv", **kinds):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, wanted, optional, **kinds)

    return read


SAVED_AS = {
    "clean": CLEAN,
    "notepad": "\ufeff" + CLEAN.replace("\n", "\r\n").rstrip(),
    "excel's unicode text": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": "sep=;\n" + EUROPEAN,
    "thousands points": EUROPEAN.replace("1250", "1.250"),
    "thousands spaces": EUROPEAN.replace("1250", "1\N{NO-BREAK SPACE}250"),
    "thousands commas": CLEAN.replace("-1250.5", '"-1,250.5"'),
    "title rows": 'Sweep of 3" wafers, code and y\ncode,7\n\n' + CLEAN,
    "units row": f"{HEADER}\nLSB,,V,1/s\n{BODY}",
    "dashes for units": f"{HEADER}\n\n-,,-,-\n{BODY}",
    "units in the header": "Code [LSB], MODE ,V DD/V,y (dB)\n" + BODY,
    "a header of two lines": CLEAN.replace("v_dd", '"V dd\n(V)"'),
    "units in the cells": CLEAN.replace("0.9", "0.9 V").replace("1.125", "1.125V"),
    "commented header": "# " + CLEAN + "# done, at last, with, no, faults\n",
    "blank rows": CLEAN.replace("\n", "\n\n  \n,,,\n"),
    "trailing commas": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "header wider than the rows": f"{HEADER},start,step,\n{BODY}",
    "two files joined": CLEAN.replace("255", HEADER + "\n255"),
    "quotes and spaces": CLEAN.replace(",", ", ").replace("fast", '"fast"'),
    "hexadecimal": CLEAN.replace("10,", "0x0A,").replace("255", "#HFF"),
    "assembler and verilog": CLEAN.replace("10,", "4'b1010,").replace("255", "FFh"),
    "instrument numbers": CLEAN.replace("10,", "+1.0E+01,").replace("-", "−"),
    "a header in another encoding": (f"{HEADER},T (°C)\n{BODY}").encode("cp1252"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_saved_reads_like_a_clean_one(read, form):
    table = read(SAVED_AS[form])
    assert table.to_dict("list") == EXPECTED
    assert table["code"].dtype == np.int64


def test_gzip_and_parquet(read, tmp_path):
    assert read(gzip.compress(EUROPEAN.encode()), name="t.CSV.GZ").to_dict("list") == EXPECTED
    frame = pd.DataFrame(EXPECTED).astype({"v_dd": "float32", "mode": "category"})
    assert read(frame.to_parquet(), name="t.parquet").to_dict("list") == EXPECTED


def test_a_workbook_is_searched_for_the_one_sheet_with_the_columns(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("data")
    for row in (["Sweep"], [], [None, *EXPECTED], [None, None, None, "V"]):
        sheet.append(row)
    sheet.append([None, 10, "fast", "0.9", "-1250,5"])
    sheet.append([None, "0xFF", "slow", 1.125, 3])
    book.save(tmp_path / "t.xlsx")
    table = read_table(tmp_path / "t.xlsx", list(EXPECTED))
    assert (table.to_dict("list"), list(table.index)) == (EXPECTED, [5, 6])

    book.copy_worksheet(sheet)
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="'data' and 'data Copy' both"):
        read_table(tmp_path / "t.xlsx", list(EXPECTED))


def test_a_cell_merged_down_a_column_holds_for_each_of_its_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in ([None, "die", "y"], [None, None, "mV"], [None, 7, 1], [None, None, 2], [None, None, 3], [None, 8, 4]):
        book.active.append(row)
    book.active.merge_cells("B1:B2")
    book.active.merge_cells("B3:B5")
    book.save(tmp_path / "t.xlsx")
    table = read_table(tmp_path / "t.xlsx", ["die", "y"], labels=["die"])
    assert table.to_dict("list") == {"die": ["7", "7", "7", "8"], "y": [1, 2, 3, 4]}


def test_an_opendocument_spreadsheet(tmp_path):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'.format
    rows = (f"<table:table-row>{''.join(map(cell, line.split(',')))}</table:table-row>" for line in CLEAN.split())
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as file:
        file.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        file.writestr("META-INF/manifest.xml", "<manifest/>")
        file.writestr("content.xml", f'<table:table table:name="data">{"".join(rows)}</table:table>')
    assert read_table(tmp_path / "t.ods", list(EXPECTED)).to_dict("list") == EXPECTED


@pytest.mark.parametrize(
    ("values", "is_reading", "missing"),
    [
        ([20.5, 180, 75, -999, 9999], True, [-999, 9999]),
        ([3, 5000, 40, -999.9], True, [-999.9]),
        ([0.2, 3.5, 1.1, -1, 65535], True, [-1, 65535]),
        ([-40, 25, 125, -9999], False, [-9999]),
        ([*range(300), 9999], False, [9999]),
        ([200, 640, 980, 999], True, []),
        ([-2500, -999, 40, 99999, 250_000], True, []),
        ([-1, 0, 4, 9], True, []),
        ([-999, 0, 999], False, []),
        ([-1, 1, 2, 4, 65535], False, []),
    ],
)
def test_a_placeholder_is_missing_unless_it_could_be_meant(read, values, is_reading, missing):
    column = read("y\n" + "\n".join(map(str, values)), ["y"], readings=["y"] * is_reading)["y"]
    assert np.array(values)[column.isna()].tolist() == missing


@pytest.mark.parametrize(
    "cell", ["-999", "FAIL", "", "NaN", "n/a", "-", "#DIV/0!", "inf", "9.9E37", "-9.91e+37", "OVLD"]
)
def test_missing_and_overloaded_readings_are_nan(read, cell):
    assert read(CLEAN.replace("-1250.5", cell))["y"].isna().tolist() == [True, False]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,y\n1,2\n2,about 3\n", r"t.csv: line 3, column 'y': 'about 3' is not a number"),
        ("a,y\n10,2\n1F,3\n1F,4\n", r"line 3, column 'a': '1F' .* 0x"),
        ("a,y\n1,500mV\n2,1.2\n", r"line 2, column 'y': '500mV'"),
        ("a;y\n1;2,5\n2;3,5\n3;4.5\n", r"line 4, column 'y': '4.5' has another decimal mark"),
        ("a;y\n1;1,234\n", r"line 2, column 'y': '1,234' could be thousands"),
        ("a;y\n0,5;1.234\n", r"line 2, column 'y': '1.234' could be thousands"),
        ("a,y\n1,2\n2,3,5\n", r"line 3 has 3 cells, but the header on line 1 has 2"),
        ('a,y\n1,"2\n2,3\n', r"line 2: its quotation marks"),
        ("a,y (min),y (max)\n1,2,3\n", r"columns 2 .* and 3 .* could both be 'y'"),
        ("Title\na,yy\n1,2\n", r"line 2 has no column 'y'; did you mean 'yy'"),
        ("a,y\n", "has no rows"),
        ("", "is empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\1", "is not text"),
        ("a,y\né,2\n".encode("cp1252"), "line 2, column 'a': .* is not UTF-8"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_named(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content, ["a", "y"], numbers=["y"])


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.csv.gz", "t.xls", "t.ods"])
def test_a_file_that_is_not_what_its_name_says(read, name):
    with pytest.raises(InputError, match=name):
        read(CLEAN, name=name)


def test_other_columns_settle_three_digits_after_a_comma(read):
    assert read("a;y\n0,5;1,234\n", ["a", "y"])["y"].tolist() == [1.234]
    assert read('a,y\n0.5,"1,234"\n', ["a", "y"])["y"].tolist() == [1234]


def test_labels(read):
    table = read(
        "part,gain,on,io\n007,off,TRUE,no\xa0op\n1.10,2,false,Fifo\n1.1,off,true,fifo\n2.0,4,true,fifo\n",
        ["part", "gain", "on", "io"],
        labels=["part"],
    )
    assert table.to_dict("list") == {
        "part": ["007", "1.10", "1.1", "2"],
        "gain": ["off", 2, "off", 4],
        "on": [True, False, True, True],
        "io": ["no op", "fifo", "fifo", "fifo"],
    }
    assert table["on"].dtype == bool


def test_the_closest_spelling_wins_and_optional_columns_may_be_absent(read):
    table = read("T,t,y (raw),y\n1,2,3,4\n", ["t", "T"], "y", "z")
    assert table.to_dict("list") == {"t": [2], "T": [1], "y": [4]}


@pytest.mark.parametrize(("module", "limit", "value"), [(cells, "MAX_ROWS", 1), (reader, "MAX_BYTES", 10)])
def test_limits(read, monkeypatch, module, limit, value):
    monkeypatch.setattr(module, limit, value)
    with pytest.raises(InputError, match=f"a table may have {value} "):
        read(CLEAN)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    rows=st.lists(st.tuples(st.text('a ,;"\n', max_size=6), st.floats(-1e30, 1e30)), min_size=1, max_size=12),
    separator=st.sampled_from(",;\t"),
    block=st.integers(1, 60),
)
def test_numbers_and_lines_are_exact_wherever_blocks_end(tmp_path_factory, rows, separator, block):
    path = tmp_path_factory.mktemp("blocks") / "t.csv"
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([("note", "y"), *rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "BLOCK", block)
        table = read_table(path, ["y"])
    assert table["y"].tolist() == [number for _, number in rows]
    assert list(table.index) == list(1 + np.cumsum([1 + note.count("\n") for note, _ in rows]))


def test_a_spreadsheets_summary_rows_are_no_measurements(read, caplog):
    assert read("run,k,y\n1,2,5\n2,3,7\n\nAverage,2.5,6\nMAX:,3,7\n", ["k", "y"])["k"].tolist() == [2, 3]
    assert "line 5 is left out: 'Average'" in caplog.text


@pytest.mark.parametrize("firsts", [("min", "typ", "max"), ("1", "max", "max"), ("min", "mean", "max")])
def test_the_same_words_as_labels_are_kept(read, firsts):
    assert len(read("corner,y\n" + "".join(f"{first},1\n" for first in firsts), ["y"])) == 3


def test_three_decimals_between_semicolons_are_told_from_thousands_by_their_company(read):
    assert read("k;y\n" + "".join(f"{k};7,{k:03}\n" for k in range(20)), ["k", "y"])["y"].max() == 7.019
    assert read("k;y\n0.5;950\n1;1.250\n", ["k", "y"])["y"].tolist() == [950, 1.25]
    with pytest.raises(InputError, match=r"line 3, column 'y': '1\.250' could be thousands"):
        read("k;y\n1;950\n2;1.250\n", ["k", "y"])


def test_a_first_row_with_a_stray_word_is_not_dropped_as_units(read):
    with pytest.raises(InputError, match="line 2, column 'y': 'pending' is not a number"):
        read("mode,y\nfast,pending\nslow,2\nfast,3\n", ["mode", "y"], numbers=["y"])
