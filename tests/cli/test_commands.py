import csv
import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import whyfit
from tests.tables import customers
from whyfit.cli.app import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, classifier):
    """Run a command in a folder that holds `shop.csv` and `saved.whyfit`."""
    monkeypatch.chdir(tmp_path)
    customers().write_csv("shop.csv")
    classifier.save("saved.whyfit")

    def run(command, status=0):
        with pytest.raises(SystemExit) as stop:
            main(command.split())
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed.err if status else printed.out

    return run


def test_train_writes_the_model_that_python_gives_and_its_report(run, classifier):
    assert str(classifier.diagnosis) in run("train shop.csv --target churn --drop spend")
    assert run("predict shop.whyfit shop.csv") == run("predict saved.whyfit shop.csv")
    assert "<svg" in Path("shop.html").read_text(encoding="utf-8")


def test_train_takes_its_options(run):
    options = "--metric auc --type visits=category --group id --time joined --weight price --seed 3 --out m.whyfit"
    result = json.loads(run(f"train shop.csv --target churn {options} --json"))
    assert (result["metric"], result["columns"]["visits"], result["left_out"]["price"]) == (
        "roc_auc",
        "category",
        "the weights",
    )
    assert result == whyfit.load("m.whyfit").diagnosis.to_dict()


@pytest.mark.parametrize("out", ["out.csv", "out.tsv.gz", "out.parquet", "out.jsonl"])
def test_predict_writes_a_row_for_each_row(run, classifier, out):
    run(f"predict saved.whyfit shop.csv --out {out} --keep zip")
    written = whyfit.read_table(out).cast({pl.Categorical: pl.String})
    assert written.columns == ["zip", "prediction", "probability_no", "probability_yes"]
    assert_frame_equal(written, classifier.predict_table(customers(), keep="zip"), check_exact=True)


def test_json_is_one_value(run, classifier):
    assert [row["prediction"] for row in json.loads(run("predict saved.whyfit shop.csv --json"))] == [
        *classifier.predict(customers())
    ]
    assert json.loads(run("evaluate saved.whyfit shop.csv --json")) == classifier.evaluate(customers()).to_dict()
    assert json.loads(run("inspect shop.csv --json"))["columns"][0]["kind"] == "identifier"


def test_kept_cells_cannot_run_as_formulas(run):
    cells = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", "-1.5", "+7", "plain"]
    customers(7).with_columns(pl.Series("=name", cells)).write_csv("new.csv")
    rows = csv.reader(run("predict saved.whyfit new.csv --keep =name").splitlines())
    assert [row[0] for row in rows] == ["'=name", *("'" + cell for cell in cells[:4]), *cells[4:]]


def test_names_cannot_steer_the_terminal(run):
    Path("odd.csv").write_text("[red]a\x1b[2J,b\n\x07x,1\ny,2\n")
    printed = run("inspect odd.csv") + run("train odd.csv --target nothing", 2)
    assert "[red]a\\x1b[2J" in printed
    assert not {"\x1b", "\x07"} & set(printed)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train absent.csv --target churn", "no file 'absent.csv'"),
        ("train . --target churn --out saved.whyfit", "Cannot read"),
        ("train shop.csv --target Chrun --out saved.whyfit", "Did you mean 'churn'"),
        ("train shop.csv --target churn --out shop.csv", "would replace an input"),
        ("train shop.csv --target churn --out absent/m.whyfit", "no folder"),
        ("train shop.csv --target churn --type zip", "COLUMN=KIND"),
        ("train shop.csv", "--target"),
        ("predict shop.csv shop.csv", "not a whyfit model"),
        ("predict absent.whyfit shop.csv", "no model file"),
        ("predict saved.whyfit shop.csv --out saved.whyfit", "would replace an input"),
        ("predict saved.whyfit shop.csv --sheet 2", "not a workbook"),
        ("inspect shop.csv --dates first", "day-first"),
    ],
)
def test_bad_input_exits_with_2_and_changes_nothing(run, command, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in run(command, 2)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_demo_learns(run):
    assert json.loads(run("demo --json"))["metrics"]["roc_auc"]["value"] > 0.95


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "whyfit", "--help"], capture_output=True, text=True
    )
    assert "predict" in done.stdout
    assert not {"numpy", "polars", "numba", "rich"} & set(done.stderr.split())


def test_explain_writes_what_python_gives(run, classifier):
    expected = classifier.explain("shop.csv", "id", "no")
    assert run("explain saved.whyfit shop.csv --keep id --label no --out why.parquet").startswith("Wrote 400 expl")
    assert_frame_equal(pl.read_parquet("why.parquet"), expected)
    assert_frame_equal(pl.read_csv(run("explain saved.whyfit shop.csv --keep id --label no").encode()), expected)
    assert json.loads(run("explain saved.whyfit shop.csv --json"))[0]["label"] == "yes"
    assert "no class 'maybe'" in run("explain saved.whyfit shop.csv --label maybe", 2)


def test_explain_shows_a_terminal_the_strongest_columns(run, classifier, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    title, base, first, *_, last = run("explain saved.whyfit shop.csv --keep id").splitlines()
    row = classifier.explain("shop.csv").row(0, named=True)
    name = max((name for name in row if name.startswith("shap_")), key=lambda name: abs(row[name]))
    assert title == f"Row 1, id C1000: prediction {row['prediction']}; probability of yes {row['probability']:.3f}"
    assert base.split() == ["base", f"{row['base']:.3f}"]
    assert first.split()[:2] == [name.removeprefix("shap_"), f"{row[name]:+.3f}"]
    assert "5 of 400 rows" in last
    whyfit.train("shop.csv", ["churn", "spend"], model="boosting").save("both.whyfit")
    assert "Row 5: spend " in run("explain both.whyfit shop.csv")


def test_column_names_the_text_for_a_model_of_text_only(run):
    texts = [f"the {what} was {how}" for what in ("tea", "pie", "jam") for how in ("hot", "cold", "gone")] * 5
    pl.DataFrame({"a": texts, "b": texts[::-1]}).write_csv("two.csv")
    (model := whyfit.text.train_ngrams(texts)).save("words.whyfit")
    assert "--column" in run("predict words.whyfit two.csv", status=2)
    written = pl.read_csv(run("predict words.whyfit two.csv --column b").encode())
    assert written["prediction"].to_list() == pytest.approx(model.predict(texts[::-1]))
    assert "--column names" in run("predict saved.whyfit shop.csv --column plan", status=2)


def test_a_document_of_an_input_folder_is_not_overwritten(run):
    Path("notes").mkdir()
    Path("notes/a.txt").write_text(words := "the tea was hot and the pie was cold")
    assert "would replace an input" in run("text dedupe notes --kept notes/a.txt", status=2)
    assert Path("notes/a.txt").read_text() == words
