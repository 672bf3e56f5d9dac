"""Layouts of other programs and publishers, and rows that only look like something to skip."""

import json
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import whyfit
from whyfit import InputError

NUMBERS = [(n * 7 % 23 + 0.5, n * n % 31 + 2, n * 5 % 17 + 100) for n in range(20)]


def lines(form):
    return "".join(form.format(*row, n=n, word="ab"[n % 2]) + "\n" for n, row in enumerate(NUMBERS, 1))


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("# a b y\n" + lines("{} {} {}"), ["a", "b", "y"]),
        ("# of rooms,b,y\n" + lines("{},{},{}"), ["# of rooms", "b", "y"]),
        (lines('{}   {}   {}\t"car {n}"'), ["column 1", "column 2", "column 3", "column 4"]),
        (lines("{}\t{}\t{}").replace("\t", "\t\t", 1), ["column 1", "column 2", "column 3"]),
        ('"a" "b"\n' + lines('"{n}" {} "Smith, J{n}"'), ["column 1", "a", "b"]),
        ("Country,2022,2021\n" + lines("land {n},{},{}"), ["Country", "2022", "2021"]),
        ("Country,2022\n" + lines("land {n},{}"), ["Country", "2022"]),
        ("Country,1/22/20,1/23/20\n" + lines("land {n},{},{}"), ["Country", "1/22/20", "1/23/20"]),
        ("400,410,420,430,class\n" + lines("{},{},{},{n},{word}"), ["400", "410", "420", "430", "class"]),
        ("0,1,2,target\n" + lines("{},{},{},{word}"), ["0", "1", "2", "target"]),
        (",0,1\n" + lines("{n},{},{}"), ["column 1", "0", "1"]),
        (",a,b\nkey,,\n" + lines("k{n},{},{}"), ["column 1", "a", "b"]),
        ("when\n" + lines("2024-01-{n:02} 10:00"), ["when"]),
        ("price\n" + lines("{1},5"), ["price"]),
        ("full name\n" + lines("Ann Lee{n}"), ["full name"]),
        ("review\n" + lines("it was film f{n}"), ["review"]),
        (lines("{n}\t1:{} 2:{}"), ["column 1", "column 2", "column 3"]),
    ],
    ids=lambda value: repr(value[:20]) if isinstance(value, str) else "",
)
def test_the_table_is_found(read, text, names):
    table = read(text)
    assert (table.columns, len(table)) == (names, 20)


@pytest.mark.parametrize(
    ("text", "n_rows"),
    [
        ("name,a,b\n" + lines("film {n},{},{}") + "Total Recall,1990,\n", 21),
        ("name,a,b\n" + lines("film {n},{},{}") + "Mean Girls,,86\n", 21),
        ("id,a,city,sum\nA,1,Oslo,100\nB,2,Rome,100\nC,3,Oslo,100\nD,,Oslo,300\n", 4),
        ("site,a,b\nA,<0.5,<0.1\n" + lines("site {n},{},{}"), 21),
        ("name,a,b\nYoda,unknown,unknown\n" + lines("droid {n},{},{}"), 21),
        ("1.5,,,,a\n" + lines("{},{},{},{n},{word}"), 21),
        ("a,b,c,d\n" + lines("{},{},{word},{}") + ",,,\n5.5,,a,\n", 21),
    ],
    ids=range(7),
)
def test_an_unusual_row_is_still_a_row(read, text, n_rows):
    assert len(read(text)) == n_rows


def test_lines_that_lack_a_middle_cell_are_refused(read):
    with pytest.raises(InputError, match=r"Line 22 .* 3 cells"):
        read("a,b,c,y\n" + lines("{},{},{},{word}") + "1,105,a\n" * 3)


@pytest.mark.parametrize("orient", ["columns", "split", "table", "records"])
def test_pandas_json(read, orient):
    frame = pd.DataFrame(NUMBERS, columns=["a", "b", "c"])
    assert read(frame.to_json(orient=orient)).select("a", "b", "c").rows() == NUMBERS


def test_backslashes_before_quotes(read):
    assert read("a,b\n" + lines('{},"he said \\"hi\\", twice"'))["b"][0] == 'he said "hi", twice'


@pytest.mark.parametrize(
    ("name", "cells", "first"),
    [
        ("Sales to date", ["20000.50", "70000.25"], 20000.5),
        ("candidate", ["20000", "70000"], 20000),
        ("OrderDate", ["45000", "45001"], datetime(2023, 3, 15)),
        ("dob", ["25/03/40", "25/03/98"], datetime(1940, 3, 25)),
        ("due", ["25/03/40", "25/03/2060"], datetime(2040, 3, 25)),
        ("x", ["01.02.2024", "01.25.2024"], datetime(2024, 1, 2)),
        ("x", ["01.02.2024", "01.03.2024"], datetime(2024, 2, 1)),
        ("x", ["2024-01-01 10:00:00 EST", "2024-07-01 10:00:00 EDT"], datetime(2024, 1, 1, 15)),
        ("x", ["Tue Feb 10 11:35:52 +0000 2015", "Wed Feb 11 11:35:52 +0000 2015"], datetime(2015, 2, 10, 11, 35, 52)),
        ("x", ["01JAN2024:10:00:00", "02JAN2024:10:00:00"], datetime(2024, 1, 1, 10)),
        ("x", ["Mar-22", "Apr-22"], datetime(2022, 3, 1)),
        ("x", ["91", "73%", "0.5"], 0.91),
        ("x", ["1", "..", ":", "2"], 1),
        ("x", ["05", *map(str, range(1, 900, 3))], 5),
    ],
)
def test_cells(name, cells, first):
    assert whyfit.read_table({name: cells})[name][0] == first


def test_a_year_that_may_come_first_is_asked_about():
    table = {"day": [f"24-03-{day:02}" for day in range(1, 29)]}
    with pytest.raises(InputError, match="year-first"):
        whyfit.read_table(table)
    assert whyfit.read_table(table, dates="year-first")["day"][1] == datetime(2024, 3, 2)


def test_text_cells_in_a_sheet_may_have_thousands_points(tmp_path):
    rows = {"price": ["2.288,26", "12,5", "1.290,87"], "count": ["1.951", 678, "1.032"], "share": [1.234, 2.345, 3.456]}
    pd.DataFrame(rows).to_excel(tmp_path / "book.xlsx", index=False, engine="xlsxwriter")
    assert whyfit.read_table(tmp_path / "book.xlsx").row(0) == (2288.26, 1951, 1.234)


def test_another_column_does_not_multiply_a_number(read, tmp_path):
    rows = [{"price": 8.744, "sizes": "5,5"}, {"price": 1.348, "sizes": "4,6"}]
    pd.DataFrame(rows).to_excel(tmp_path / "book.xlsx", index=False, engine="xlsxwriter")
    assert whyfit.read_table(tmp_path / "book.xlsx")["price"][0] == 8.744
    assert read("\n".join(map(json.dumps, rows)))["price"][0] == 8.744
    with pytest.raises(InputError, match="ambiguous"):
        read(pd.DataFrame(rows).to_csv(index=False))


def test_a_row_predicts_the_same_in_any_spelling_or_is_refused(tmp_path):
    w, share = np.random.default_rng(0).uniform([[0], [0]], [[9], [100]], (2, 200))
    rows = "".join(f"{a:.3f};{b:.0f}%;{10 * a + b:.1f}\n" for a, b in zip(w, share, strict=True))
    (tmp_path / "old").write_text("w;share;y\n" + rows.replace(".", ","))
    model = whyfit.train(tmp_path / "old", "y")
    expected = model.predict([{"w": 2.125, "share": 0.8}])

    def predict(text):
        (tmp_path / "new").write_text(text)
        return model.predict(tmp_path / "new")

    for text in [
        "w;share\n2,125;80%",
        'w,share\n"2,125",80',
        'w,share,extra\n2.125,80%,"1,5"',
        '{"w": 2.125, "share": 80}',
        '{"w": "2,125", "share": 0.8}',
    ]:
        assert_array_equal(predict(text), expected)
    with pytest.raises(InputError, match="ambiguous"):
        predict("w\tshare\n2.125\t80%")
