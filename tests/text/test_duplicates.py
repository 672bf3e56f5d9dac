import gzip

import numpy as np
import polars as pl
import pytest

from whyfit.core.errors import InputError
from whyfit.data import documents
from whyfit.text import dedupe


def edited_copies(n_documents):
    rng = np.random.default_rng(0)
    originals = [rng.integers(300, size=rng.integers(1, 60)) for _ in range(40)]
    picked = (originals[n] for n in rng.integers(40, size=n_documents))
    edited = (
        np.where(rng.random(len(ids)) < rng.random() / 8, rng.integers(300, size=len(ids)), ids) for ids in picked
    )
    return [" ".join(f"w{n}" for n in ids) for ids in edited]


@pytest.mark.parametrize(("threshold", "shingle"), [(0.7, 3), (0.4, 5), (0.9, 1), (1, 2)])
def test_the_groups_are_those_of_comparing_every_pair(threshold, shingle, monkeypatch):
    monkeypatch.setattr(documents, "_BATCH", 5000)
    texts, kept, expected = edited_copies(400), {}, []
    for n, words in enumerate(map(str.split, texts)):
        own = {tuple(words[i : i + shingle]) for i in range(max(len(words) - shingle + 1, 1))}
        alike = [(other, len(own & runs) / len(own | runs)) for other, runs in kept.items()]
        best = max(alike, key=lambda pair: pair[1], default=(n, 0))
        expected.append(best if best[1] >= threshold else (n, 1))
        if best[1] < threshold:
            kept[n] = own
    found = dedupe(texts, threshold=threshold, shingle=shingle)
    assert found.groups.select("group", "similarity").rows() == expected
    assert found.kept()["text"].to_list() == [texts[n] for n in kept]


def test_thousands_of_copies_are_one_group_and_wordless_documents_stay():
    found = dedupe([":)", ":(", *(f"{'a b c d e f g h i j k l m'} {n}" for n in range(20_000))])
    assert found.groups["group"].unique().sort().to_list() == [0, 1, 2]
    assert not found.found.is_crowded.any()
    assert "2 documents with no words" in found.diagnosis.notes[0]


def test_boilerplate_is_reported_and_does_not_hide_copies():
    head = " ".join(f"h{n}" for n in range(30))
    texts = [" ".join([head, *(f"w{n}x{i}" for i in range(10))]) for n in range(3000)]
    found = dedupe(texts + texts[:100])
    assert found.groups["group"].to_list() == [*range(3000), *range(100)]
    assert [finding.kind for finding in found.diagnosis.findings] == ["boilerplate"]


def test_the_kept_rows_are_whole(tmp_path):
    found = dedupe(pl.DataFrame({"id": [1, 2, 3], "text": ["Tea and\njam", "tea and jam!", "Bread"]}))
    found.save_kept(tmp_path / "kept.csv")
    found.save_kept(tmp_path / "kept.txt.gz")
    assert pl.read_csv(tmp_path / "kept.csv")["id"].to_list() == [1, 3]
    assert gzip.decompress((tmp_path / "kept.txt.gz").read_bytes()) == b"Tea and jam\nBread\n"


@pytest.mark.parametrize(
    "options", [{"threshold": 70}, {"threshold": float("nan")}, {"shingle": 0}, {"shingle": 10**6}]
)
def test_bad_settings_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        dedupe(["tea"], **options)
