import gzip
import io
import re
import sys
import zipfile

import pytest
from polars.testing import assert_frame_equal

import whyfit
from whyfit import InputError

HEADER = "name,city,price,sold\n"
ROWS = [f"item {n},{['Zürich', 'Oslo'][n % 2]},{n * 1.5},{n * n}\n" for n in range(1, 13)]
BODY = "".join(ROWS)
CLEAN = HEADER + BODY


def zipped(text):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("table.csv", text)
    return packed.getvalue()


SILENT = {
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "runs of spaces": CLEAN.replace("item ", '"item ').replace(",Z", '",Z').replace(",O", '",O').replace(",", "   "),
    "padded and quoted": "".join('"' + line.replace(",", '", "') + '"\n' for line in CLEAN.splitlines()),
    "spaces and decimal commas": re.sub(r"(item \d+)", r'"\1"', CLEAN).replace(",", " ").replace(".", ","),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separators on rows": HEADER + BODY.replace("\n", ",\n"),
    "trailing separator on header": HEADER.replace("\n", ",\n") + BODY,
    "empty rows at the end": CLEAN + ",,,\n\n",
    "commented header": "# " + CLEAN,
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "zip": zipped(CLEAN),
}
NOTED = {
    "Windows-1252": (CLEAN.encode("cp1252"), "Windows-1252"),
    "title": ("Sales\n\n" + CLEAN, "line 1"),
    "padded title": ("Sales,,,\nExported,2024-01-05,,\n,,,\n" + CLEAN, "lines 1, 2"),
    "title with commas": ("Sales, north, 2024\n" + CLEAN, "line 1"),
    "separator line": ("sep=,\n" + CLEAN, "line 1"),
    "comments": ("# a, b, c, d\n" + HEADER + ROWS[0] + "# later\n" + "".join(ROWS[1:]), "line 4"),
    "group names": ("What,,Figures,\n" + CLEAN, "line 1"),
    "units": (HEADER + ",,$,-\n" + BODY, "line 2"),
    "blank rows": (HEADER + "".join(ROWS[:3]) + "\n  \n,,,\n" + "".join(ROWS[3:]), "lines 5, 6, 7"),
    "joined files": (HEADER + "".join(ROWS[:5]) + "South\n" + HEADER + "".join(ROWS[5:]), "lines 7, 8"),
    "totals": (CLEAN + "Total,,117,650\n", "totals"),
    "unnamed totals": (CLEAN + ",,117,650\n", "totals"),
    "totals in every column": (CLEAN + "Total,all,117,650\n", "totals"),
    "footnote": (CLEAN + "Total,,117,650\n\nSource: sales, 2024\n", "line 16"),
    "Markdown": (
        "".join(f"| {line.replace(',', ' | ')} |\n" for line in (HEADER + "---,---,---,---\n" + BODY).splitlines()),
        "line 2",
    ),
}


@pytest.mark.parametrize("name", SILENT)
def test_a_respelling_reads_as_the_clean_file(read, caplog, name):
    assert_frame_equal(read(SILENT[name]), read(CLEAN))
    assert not caplog.text


@pytest.mark.parametrize("name", NOTED)
def test_what_is_skipped_is_said(read, caplog, name):
    content, expected = NOTED[name]
    assert_frame_equal(read(content), read(CLEAN))
    assert expected in caplog.text


def test_the_clean_file_has_its_values(read):
    assert read(CLEAN).rows()[2] == ("item 3", "Oslo", 4.5, 9)


@pytest.mark.parametrize("body", [BODY, "y,n,a\nn,n,b\ny,y,a\nn,y,b\n" * 3, "1 2.5 ?\n3 4.5 6\n7 8.5 9\n"])
def test_a_table_without_a_header_keeps_its_first_row(read, body):
    table = read(body)
    assert (table.columns[:2], len(table)) == (["column 1", "column 2"], body.count("\n"))


@pytest.mark.parametrize("names", ["name,city,2023,2024", "0,1,2,3", ",city,price,sold"])
def test_odd_names_are_still_a_header(read, names):
    table = read(f"{names}\n{BODY}")
    assert (table.columns[1:], len(table)) == (names.split(",")[1:], 12)


def test_the_header_can_be_forced_either_way(read):
    assert read("5,7\n1,2\n3,4\n", header=True).columns == ["5", "7"]
    assert len(read("a,b\nc,d\n", header=False)) == 2


@pytest.mark.parametrize("row", ["Total,Oslo,2,3", "#7,Oslo,2,3", "item 13,,,", ",,,5", '12" pipe,Oslo,2,3'])
def test_an_odd_last_row_is_still_data(read, row):
    assert len(read(f"{CLEAN}{row}\n")) == 13


def test_r_row_names_get_a_column(read):
    assert read("a,b\nr1,1,2\nr2,3,4\n").columns == ["column 1", "a", "b"]


def test_a_blank_line_in_one_column_is_a_missing_value(read):
    assert read("x\n1\n\n3\n")["x"].to_list() == [1, None, 3]


def test_lines_that_all_omit_an_empty_last_cell_are_padded_with_a_note(read, caplog):
    assert read("a,b,c\n1,2,3\n4,5\n6,7\n8,9\n")["c"].to_list() == [3, None, None, None]
    assert "3 lines" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (",,\n,,\n", "is empty"),
        (HEADER, "no rows"),
        (CLEAN.replace("item 5", "item, 5"), "Line 6 .* 5 cells"),
        (CLEAN.replace("item 5,", ""), "Line 6 .* 3 cells"),
        (CLEAN.replace("item 2", '"item\n2"').replace("item 5,", ""), "Line 7 .* 3 cells"),
        (HEADER + BODY * 40 + "a,b,1,2,3\n", "Line 482 .* 5 cells"),
        (CLEAN[:-9], "Line 13"),
        (CLEAN.replace(",25\n", ',"25\n'), "Line 6 .* quote"),
        (CLEAN.replace("item 5", '"item 5').replace("item 7", '"item 7'), "Line 6 .* quote"),
        (CLEAN.replace("sold", "price"), "'price' twice, for columns 3 and 4"),
        (gzip.compress(CLEAN.encode())[:-20], "damaged or incomplete"),
        (bytes(range(256)) * 9, "not text"),
        ("<!DOCTYPE html><p>Not found, sorry</p>", "web page"),
    ],
)
def test_a_fault_is_named(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_another_encoding_can_be_given(read):
    assert read(b"a,b\n" + "Жизнь,1".encode("cp1251"), encoding="cp1251")["a"][0] == "Жизнь"
    with pytest.raises(InputError, match="unknown encoding"):
        read(CLEAN, encoding="klingon")


def test_standard_input(read, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert_frame_equal(whyfit.read_table("-"), read(CLEAN))
