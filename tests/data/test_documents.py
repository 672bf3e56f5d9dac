import gzip
import io
import sys

import pandas as pd
import polars as pl
import pytest

from whyfit.core.errors import InputError
from whyfit.core.notes import Notes
from whyfit.data import streams
from whyfit.data.documents import Documents

LINES = ["Tea, with jam.", "Café au lait!", "Bread and butter, salt, oil."]


def texts(source, *arguments, **options):
    documents = Documents.open(source, *arguments, **options)
    found = [text for batch in documents.batches() for text in batch]
    assert found == [text for batch in documents.batches() for text in batch]
    return found


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_line_is_a_document(tmp_path, encoding, end, pack):
    (tmp_path / "a").write_bytes(pack(end.join(LINES).encode(encoding)))
    assert texts(tmp_path / "a") == LINES


@pytest.mark.parametrize(
    ("encoding", "last"), [("cp1252", "café"), ("utf-8", "字" * 50_000), ("utf-16", "😀" * 50_000)], ids=range(3)
)
def test_the_encoding_may_show_late_and_the_sample_end_inside_a_character(tmp_path, encoding, last):
    (tmp_path / "a").write_bytes(("plain\n" * 20_000 * (encoding != "utf-16") + "xy" + last).encode(encoding))
    assert texts(tmp_path / "a")[-1] == "xy" + last


def test_a_given_encoding_is_used_or_refused(tmp_path):
    (tmp_path / "a").write_bytes("чай".encode("koi8-r"))
    assert texts(tmp_path / "a", reading={"encoding": "koi8-r"}) == ["чай"]
    for wrong in ("utf-8", "nonsense"):
        with pytest.raises(InputError, match="--encoding"):
            texts(tmp_path / "a", reading={"encoding": wrong})


def test_wrapped_prose_comes_in_paragraphs_across_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "_CHUNK", 20)
    (tmp_path / "a").write_text("Mr. Lee went\nhome. He had\ntea.\n\n\n" * 5)
    assert texts(tmp_path / "a") == ["Mr. Lee went home. He had tea."] * 5
    assert texts(tmp_path / "a", unit="sentence") == ["Mr. Lee went home.", "He had tea."] * 5
    assert Documents.open(tmp_path / "a").place(2) == "line 11"


def test_tables_and_lists():
    table = pl.DataFrame({"label": ["a", "b", "c", "d"], "body": [*LINES, None]})
    for source in (
        table,
        table.to_dicts(),
        table["body"],
        [*LINES, None],
        pd.Series([*LINES, None]),
        iter([*LINES, ""]),
    ):
        assert texts(source) == [*LINES, ""]
    assert texts(table, "label") == ["a", "b", "c", "d"]
    with pytest.raises(InputError, match="--column"):
        texts({"a": LINES, "b": LINES})


def test_standard_input_may_hold_text_or_a_table(monkeypatch):
    for content in ("\n".join(LINES * 2), pl.DataFrame({"id": range(6), "text": LINES * 2}).write_csv()):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content.encode())))
        assert texts("-") == LINES * 2


def test_a_folder_lists_what_it_cannot_read(tmp_path):
    (tmp_path / "sub").mkdir()
    files = {"a.txt": b"one\ntwo", "sub/b.gz": gzip.compress(b"three"), ".hidden": b"no", "c.png": bytes(range(256))}
    for name, content in (files | {"cut.gz": gzip.compress(b"four")[:-6]}).items():
        (tmp_path / name).write_bytes(content)
    notes = Notes()
    assert texts(tmp_path, notes=notes) == ["one\ntwo", "three"]
    assert notes.messages == ["Skipped 2 files that could not be read as text: 'c.png', 'cut.gz'."]
    assert Documents.open(tmp_path).place(1) == "sub/b.gz"
    for name, message in (("c.png", "not text"), ("cut.gz", "damaged"), ("absent", "no file")):
        with pytest.raises(InputError, match=message):
            texts(tmp_path / name)
