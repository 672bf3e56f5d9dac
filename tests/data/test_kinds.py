from datetime import datetime, timedelta

import polars as pl
import pytest

import whyfit
from whyfit import InputError
from whyfit.core.notes import Notes
from whyfit.data import schema
from whyfit.data.reading import read_cells


def values(cells, **options):
    return whyfit.read_table({"x": cells}, **options)["x"].to_list()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "12", "-1,000,000"], [1234.5, 12, -1e6]),
        (["1.234,5", "1.000", "0,25"], [1234.5, 1000, 0.25]),
        (["1 234,5", "1\u202f000", "12"], [1234.5, 1000, 12]),
        (["1'234.5", "12,34,567.0"], [1234.5, 1234567]),
        (["$5", "-$1,200.50", "($3.00)", "7 €", "CHF 8"], [5, -1200.5, -3, 7, 8]),
        (["12.5%", "7 %", "-100%"], [0.125, 0.07, -1]),
        (["5-", "\u22126", " +7 ", "\uff18", "1E3"], [-5, -6, 7, 8, 1000]),
        (["1", "?", "n/a", "#DIV/0!", "NA", "", "NaN", "2"], [1, *[None] * 6, 2]),
        (["1.5 kg", "2 kg", "3kg"], [1.5, 2, 3]),
        (["1.234", "5.678"], [1.234, 5.678]),
        (["inf", "-Infinity", "1"], [float("inf"), float("-inf"), 1]),
    ],
)
def test_numbers_as_people_write_them(cells, expected):
    assert values(cells) == expected


def test_a_late_row_can_change_the_reading_of_all():
    assert values(["1.000", "2.500"] * 3000 + ["7,5"])[:2] == [1000, 2500]
    assert values(["1", "2"] * 3000 + ["2.5"])[-1] == 2.5
    assert values(["10", "20"] * 3000 + ["030"])[:2] == ["10", "20"]


def test_an_ambiguous_mark_is_settled_by_the_table_or_asked(read):
    assert read("a;b\n1.234;0,5\n2.000;1,5\n")["a"].to_list() == [1234, 2000]
    assert read('a,b\n"1,234",1\n5,2\n')["a"].to_list() == [1234, 5]
    with pytest.raises(InputError, match=r"'1,234' in column 'a', line 2, is ambiguous.*--decimal"):
        read("a;b\n1,234;1\n5;2\n")
    assert read("a;b\n1,234;1\n5;2\n", decimal=",")["a"].to_list() == [1.234, 5]


@pytest.mark.parametrize(
    "pattern",
    ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%B %d, %Y", "%A, %d %B %Y", "%Y%m%d"],
)
@pytest.mark.parametrize("clock", ["", " %H:%M", "T%H:%M:%S.%fZ", " %I:%M:%S %p"])
def test_dates_as_people_write_them(pattern, clock):
    clock = clock if pattern != "%Y%m%d" else ""
    moments = [datetime(2024, 1, 2, 13, 30) + timedelta(days=9 * n, hours=n) for n in range(20)]
    expected = moments if clock else [moment.replace(hour=0, minute=0) for moment in moments]
    assert values([moment.strftime(pattern + clock) for moment in moments]) == expected


def test_zones_become_utc():
    cells = ["2024-01-02T12:00:00+01:00", "2024-01-02 06:00 -0500", "2024-01-02 11:00:00 UTC", "2024-01-02"]
    assert values(cells) == [datetime(2024, 1, 2, 11)] * 3 + [datetime(2024, 1, 2)]


def test_serial_dates_need_a_name_or_a_type():
    assert whyfit.read_table({"Order Date": [45292, 45293.5]}).to_series()[1] == datetime(2024, 1, 2, 12)
    assert values([45292, 45293]) == [45292, 45293]
    assert values([45292, 45293], type={"x": "date"})[0] == datetime(2024, 1, 1)


def test_day_and_month_are_settled_by_the_table_or_asked(read):
    assert read("a,b\n01/02/2024,13/02/2024\n01/03/2024,\n")["a"][0] == datetime(2024, 2, 1)
    with pytest.raises(InputError, match=r"'01/02/2024' in column 'a', line 2, is ambiguous.*--dates"):
        read("a,b\n01/02/2024,1\n01/03/2024,2\n")
    assert read("a,b\n01/02/2024,1\n01/03/2024,2\n", dates="month-first")["a"][0] == datetime(2024, 1, 2)


def test_spellings_of_a_category_are_one_and_na_is_a_country():
    cells = ["Zürich", "Zürich ", "zu\u0308rich", "NA", "?", " ", "New  York"]
    assert values(cells) == ["Zürich"] * 3 + ["NA", "?", None, "New York"]
    assert values(list("abcdefgABCDEFG")) == list("abcdefgABCDEFG")


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("x", [n * 1.5 for n in range(60)], "number"),
        ("x", [1_700_000_000 + n for n in range(60)], "number"),
        ("x", [str(n * n) for n in range(59)] + ["about 5"], "number"),
        ("x", [str(n) if n % 2 else "unknown" for n in range(60)], "number"),
        ("x", ["1", "2", "3", "4+"] * 15, "category"),
        ("x", ["01234", "90210"] * 30, "category"),
        ("x", ["x", None] * 30, "category"),
        ("x", [True, False] * 30, "category"),
        ("x", [f"4111{n:013}" for n in range(60)], "identifier"),
        ("x", [f"C-{n}" for n in range(60)], "identifier"),
        ("x", list(range(1, 61)), "identifier"),
        ("customerId", [7 * n for n in range(60)], "identifier"),
        ("paid", [7 * n for n in range(60)], "number"),
        ("x", [f"it was order {n} today" for n in range(60)], "text"),
        ("x", [f"{n % 24}:{n:02}" for n in range(60)], "date"),
        ("x", ["a", "A "] * 30, "constant"),
        ("x", [None] * 60, "constant"),
    ],
)
def test_kinds(name, cells, kind):
    table = {name: cells, "b": [1, 2] * 30, "c": [3, 4] * 30}
    assert schema.infer(read_cells(table, {}, Notes()), {}, Notes())[0][0].kind == kind


def test_unreadable_cells_and_stand_ins_are_pointed_out(caplog):
    table = whyfit.read_table({"x": [str(n / 4) for n in range(50)] + ["-200"] * 5 + ["14.6 9"]})
    assert (table["x"].dtype, table["x"].min(), table["x"].null_count()) == (pl.Float64, -200, 1)
    assert "-200 looks like a stand-in" in caplog.text
    assert "1 cell that cannot be read as a number, first in row 56" in caplog.text
