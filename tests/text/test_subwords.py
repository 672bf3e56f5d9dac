import json
import sys

import numpy as np
import pytest

from whyfit.core.errors import InputError
from whyfit.text import train_tokenizer
from whyfit.text.subwords.training import METHODS

STEMS, ENDINGS = ["walk", "jump", "Café", "नमस्ते", "sing", "drift", "grow", "plant"], ["", "ed", "ing", "ers", ","]
RNG = np.random.default_rng(0)
TEXTS = [" ".join(RNG.choice(STEMS) + RNG.choice(ENDINGS) for _ in range(8)) for _ in range(300)]


@pytest.mark.parametrize("method", METHODS)
def test_the_library_reads_the_file_and_gives_the_text_back(method, tmp_path):
    from tokenizers import Tokenizer

    trained = train_tokenizer(TEXTS, method=method, size=60)
    trained.save(tmp_path / "tokenizer.json")
    tokenizer = Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    assert 40 < tokenizer.get_vocab_size() <= 60
    assert [tokenizer.decode(tokenizer.encode(text).ids) for text in TEXTS] == TEXTS
    per_word = np.mean([len(tokenizer.encode(text).ids) for text in TEXTS]) / 8
    assert trained.diagnosis.score.value == pytest.approx(per_word, rel=0.1)
    curve = [trial["tokens_per_word"]["value"] for trial in trained.diagnosis.details["sizes"]]
    assert curve == sorted(curve, reverse=True)
    assert tokenizer.token_to_id("[UNK]") == 0 == tokenizer.encode("walk ж").ids[-1]


@pytest.mark.parametrize("method", METHODS)
def test_held_out_characters_are_unknown(method):
    trained = train_tokenizer([f"{text} {chr(0x4E00 + n)}" for n, text in enumerate(TEXTS)], method=method, lower=True)
    metrics = trained.diagnosis.metrics
    assert metrics["unknown_rate"].value * metrics["tokens_per_word"].value == pytest.approx(1 / 9)  # one word of nine
    assert {finding.kind for finding in trained.diagnosis.findings} == {"small_corpus", "unknown"}
    assert "Café" not in json.dumps(json.loads(trained.json)["model"], ensure_ascii=False)


def test_too_little_text_and_a_missing_extra_are_named(monkeypatch):
    for texts in ([], ["tea"], ["?"] * 100):
        with pytest.raises(InputError, match="too few words"):
            train_tokenizer(texts)
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with pytest.raises(InputError, match=r"whyfit\[text\]"):
        train_tokenizer(TEXTS)
