import gzip
import io
import json
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
import xlwt
from polars.testing import assert_frame_equal

import whyfit
from tests.tables import customers
from whyfit import InputError
from whyfit.data import limits

TABLE = customers(60)


def written(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def workbook(**sheets):
    def write(file):
        with xlsxwriter.Workbook(file) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for number, row in rows.items() if isinstance(rows, dict) else enumerate(rows):
                    sheet.write_row(number, 0, row)

    return written(write)


def old_workbook(file):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for number, row in enumerate([TABLE.columns, *TABLE.cast({"joined": pl.String}).rows()]):
        for position, cell in enumerate(row):
            sheet.write(number, position, cell)
    book.save(file)


@pytest.mark.parametrize(
    "write", [TABLE.write_parquet, TABLE.write_ndjson, TABLE.write_json, TABLE.write_excel, old_workbook]
)
def test_every_format_gives_the_same_table(read, write):
    assert_frame_equal(read(written(write)), read(TABLE.write_csv()))


@pytest.mark.parametrize(
    "convert",
    [
        pl.DataFrame.clone,
        pl.DataFrame.lazy,
        pl.DataFrame.to_dicts,
        pl.DataFrame.to_arrow,
        pl.DataFrame.to_pandas,
        lambda table: table.to_pandas().convert_dtypes(),
        lambda table: table.to_pandas().astype(object),
        lambda table: table.to_pandas(use_pyarrow_extension_array=True),
        whyfit.read_table,
    ],
)
def test_every_frame_gives_the_same_table(read, convert):
    assert_frame_equal(whyfit.read_table(convert(TABLE)), read(TABLE.write_csv()), check_dtypes=False)


def test_unusual_column_types_have_a_kind():
    frame = pd.DataFrame(
        {
            0: [1, "two"],
            "money": [Decimal("1.50"), Decimal("2.25")],
            "zoned": pd.to_datetime(["2024-01-01 12:00", "2024-07-01 12:00"]).tz_localize("Europe/Oslo"),
            "wait": [timedelta(minutes=1), None],
            "half": np.array([0.5, 1.5], np.float16),
            "tags": [["a"], ["b", "c"]],
        }
    )
    first = ("1", 1.5, datetime(2024, 1, 1, 11), 60.0, 0.5, '["a"]')
    assert whyfit.read_table(frame).rows()[0] == first
    assert whyfit.read_table([{"at": datetime(2024, 1, 1, tzinfo=UTC)}]).item() == datetime(2024, 1, 1)


def test_a_workbook_keeps_every_digit_and_skips_its_title(read):
    rows = [["Report"], [], ["a", "b"], [1e-12, "007"], [0.1234567890123, "012"]]
    assert read(workbook(data=rows)).rows() == [(1e-12, "007"), (0.1234567890123, "012")]


def test_sheets(read, caplog):
    book = workbook(cover=[["Read me"]], first=[["a", "b"]] + [[1, 2]] * 9, second=[["c", "d"]] + [[3, 4]] * 9)
    assert read(book).columns == ["a", "b"]
    assert "--sheet" in caplog.text
    assert read(book, sheet="second").columns == read(book, sheet=3).columns == ["c", "d"]
    with pytest.raises(InputError, match="Did you mean 'second'"):
        read(book, sheet="secnd")


def test_json_records_may_nest_and_differ(read):
    records = [{"a": 1, "user": {"age": 30}}, {"b": "x", "a": float("nan")}, {"a": 2.5}]
    table = read("// log\n" + "\n".join(map(json.dumps, records)))
    assert table.to_dict(as_series=False) == {"a": [1, None, 2.5], "user.age": [30, None, None], "b": [None, "x", None]}


def test_arff(read):
    head = "% about\n@RELATION r\n@attribute 'the size' numeric\n@attribute kind {1, 'a, b'}\n@data\n"
    text = head + "1.5, 'a, b'\n% x\n?,1\n"
    assert read(text).to_dict(as_series=False) == {"the size": [1.5, None], "kind": ["a, b", "1"]}


def test_libsvm(read):
    table = read("+1 1:0.5 3:2\n-1 2:7\n")
    assert (table.columns, table.rows()) == ([f"column {n}" for n in (1, 2, 3, 4)], [(1, 0.5, 0, 2), (-1, 0, 7, 0)])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": 1}\n{"a": }\n', "Line 2 .* not valid JSON"),
        ('{"a": 1}\n7\n', "Line 2 .* not a JSON object"),
        (written(TABLE.write_parquet)[:-9], "damaged Parquet"),
        (workbook(data=[["a"], [1]])[:-99], "damaged"),
        (workbook(data=[]), "is empty"),
        ("@relation r\n@attribute a real\n@attribute b real\n@data\n1,2\n3\n", "Line 6 .* 2 values"),
        ("1 1:1 999999999:1\n", "columns; the limit"),
        (",".join(map(str, range(limits.MAX_COLUMNS + 1))), "columns; the limit"),
        ("a,b\n1," + "x" * (limits.MAX_CELL_BYTES + 1), "column 'b', line 2, is longer than the limit"),
        ("a,b\n1,2\n" + "x" * 3 * limits.MAX_LINE_BYTES, "line longer than the limit"),
        (gzip.compress(b"0" * 2**24) * 20, "unpacks to more than the limit"),
        (workbook(data={0: ["a"] * 999, 999_999: [1]}), "cells; the limit"),
    ],
    ids=lambda value: value if len(value) < 60 and isinstance(value, str) else "",
)
def test_a_fault_or_an_excess_is_named(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)
