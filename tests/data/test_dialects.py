"""Random tables, written in random dialects by the standard library, must read back as they were."""

import csv
import io
import random
from datetime import datetime, timedelta

import pytest

WORDS = ["Oslo", "São Paulo", "a, b", "x;y", 'say "no"', "NA", "tab|bar", "£ note", "it's"]
NAMES = ["price", "Größe (m²)", "a,b", "Sold?", "x;y", "50% off", "class", "note", "^a.*$", "*"]


def random_column(draw, n_rows, decimal, date_pattern):
    """The values, and the cells that spell them."""
    kind, missing = draw.choice(["float", "integer", "date", "word"]), draw.choice(["", "n/a", "?", "#N/A"])
    marks = str.maketrans(",.", draw.choice([",.", "'."] if decimal == "." else [".,", "\u00a0,"]))
    grouping, currency = draw.choice(["", ","]), draw.choice(["{}", "${}", "{} €"])
    if kind == "word":
        values = [draw.choice(WORDS) for _ in range(n_rows)]
        return values, [draw.choice(["", " "]) + value for value in values]
    if kind == "date":
        values = [datetime(2024, 1, 25) + timedelta(days=draw.randrange(400) * bool(row)) for row in range(n_rows)]
        cells = [value.strftime(date_pattern) for value in values]
    elif kind == "float":
        values = [round(draw.uniform(-9000, 9000), 2) for _ in range(n_rows)]
        cells = [currency.format(f"{value:{grouping}.2f}".translate(marks)) for value in values]
    else:
        values = [draw.randrange(-500, 500) for _ in range(n_rows)]
        cells = [str(value) for value in values]
    for row in range(2, n_rows):
        if draw.random() < 0.08:
            values[row], cells[row] = None, missing
    return values, cells


@pytest.mark.parametrize("seed", range(200))
def test_a_random_dialect_reads_back(read, seed):
    draw = random.Random(seed)
    n_rows, names = draw.choice([5, 30, 250]), draw.sample(NAMES, draw.randint(2, 7))
    date_pattern = draw.choice(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%Y-%m-%d %H:%M:%S"])
    decimal = draw.choice(".,")
    values, cells = zip(*(random_column(draw, n_rows, decimal, date_pattern) for _ in names), strict=True)
    text, trailing = io.StringIO(), [""] * draw.choice([0, 0, 1])
    writer = csv.writer(
        text,
        delimiter=draw.choice(",;\t|"),
        quoting=draw.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        lineterminator=draw.choice(["\n", "\r\n", "\r"]),
    )
    writer.writerows(draw.choice([[], [["Monthly report"], []], [["# exported"]]]))
    writer.writerows([*row, *trailing] for row in [names, *zip(*cells, strict=True)])
    table = read(text.getvalue().encode(draw.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])))
    rows = zip(zip(*values, strict=True), zip(*cells, strict=True), strict=True)
    assert ([name.strip() for name in table.columns], table.rows()) == (
        names,
        [row for row, written in rows if any(written)],
    )
