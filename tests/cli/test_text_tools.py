import json
from pathlib import Path

import polars as pl
import pytest

from whyfit.cli.app import main

LINES = [f"<b>Note</b> {n} is about tea, jam and item {n * n}" for n in range(100)]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("notes.txt").write_text("\n".join([*LINES, "", LINES[4].upper()]))

    def run(arguments, status=0):
        with pytest.raises(SystemExit) as stop:
            main(["text", *arguments.split()])
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed.err if status else printed.out

    return run


def test_dedupe_writes_groups_kept_documents_and_a_report(run):
    assert "1 repeat" in run("dedupe notes.txt --kept kept.txt")
    assert pl.read_csv("notes.groups.csv").row(-1) == (100, "line 102", 4, 1.0, False)
    assert Path("kept.txt").read_text().splitlines() == LINES
    assert "&lt;b&gt;Note" in Path("notes.groups.html").read_text(encoding="utf-8")
    assert json.loads(run("dedupe kept.txt --json"))["details"]["repeats"] == 0


def test_tokenizer_writes_its_file_and_a_report(run):
    assert json.loads(run("tokenizer notes.txt --size 64 --json"))["details"]["size"] == 64
    assert len(json.loads(Path("tokenizer.json").read_bytes())["model"]["vocab"]) == 64
    assert "<svg" in Path("tokenizer.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("dedupe notes.txt --kept notes.txt", "replace an input"),
        ("dedupe notes.txt --out a.csv --kept a.csv", "a file each"),
        ("tokenizer notes.txt --out notes.txt", "replace an input"),
        ("tokenizer notes.txt --method bep", "'bpe'"),
    ],
)
def test_mistakes_are_named(run, arguments, message):
    assert message in run(arguments, status=2)
