import io
import json
import sys
from pathlib import Path

import polars as pl
import pytest

from whyfit.cli.app import main
from whyfit.explore.baskets.mining import baskets

LISTS = [["tea", "=jam()"], ["bread", "<b>oil</b>", "salt"], ["tea", "=jam()", "salt"], ["bread"]] * 30
TEXT = "".join(",".join(basket) + "\n" for basket in LISTS)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("shop.csv").write_text(TEXT)

    def run(arguments, status=0):
        with pytest.raises(SystemExit) as stop:
            main(["baskets", *arguments.split()])
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed.err if status else printed.out

    return run


def test_it_writes_the_rules_that_python_gives_and_a_report(run):
    found = baskets(LISTS)
    assert str(found) in run("shop.csv --itemsets sets.parquet")
    rules, page = pl.read_csv("shop.rules.csv"), Path("shop.rules.html").read_text(encoding="utf-8")
    assert rules["lift"].to_list() == found.rules["lift"].to_list()
    assert "'=jam() | salt" in rules["antecedent"]
    assert pl.read_parquet("sets.parquet").equals(found.itemsets)
    assert "<svg" in page
    assert "<b>oil" not in page


def test_standard_input_and_order_item_rows_give_the_same_diagnosis(run, monkeypatch):
    Path("rows.csv").write_text("id;what\n" + "".join(f"{i};{item}\n" for i, own in enumerate(LISTS) for item in own))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(TEXT.encode())))
    options = "--support 0.3 --confidence 0.6 --max-size 2 --seed 1 --json"
    expected = baskets(LISTS, support=0.3, confidence=0.6, max_size=2, seed=1).diagnosis.to_dict()
    assert json.loads(run(f"- {options}")) == expected
    assert json.loads(run(f"rows.csv --order id --item what {options}")) == expected
    assert Path("baskets.rules.csv").read_text() == Path("rows.rules.csv").read_text()
    assert "--order COLUMN --item COLUMN" in run("rows.csv", status=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--out shop.csv", "replace an input"),
        ("--itemsets shop.csv", "replace an input"),
        ("--out a.csv --itemsets a.csv", "a file each"),
        ("--out a.html", "a file each"),
        ("--out a.xlsx", "Cannot write"),
        ("--support 0", "share of the baskets"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(run, options, message):
    assert message in run(f"shop.csv {options}", status=2)
    assert [path.name for path in Path().iterdir()] == ["shop.csv"]
