import json
import sys
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from whyfit.core.errors import InputError
from whyfit.text import train_tokenizer
from whyfit.text.subwords import unigram
from whyfit.text.subwords.merges import merges
from whyfit.text.subwords.training import METHODS

STEMS, ENDINGS = ["walk", "jump", "Café", "नमस्ते", "sing", "drift", "grow", "plant"], ["", "ed", "ing", "ers", ","]
RNG = np.random.default_rng(0)
TEXTS = [" ".join(RNG.choice(STEMS) + RNG.choice(ENDINGS) for _ in range(8)) for _ in range(300)]


def test_merges_are_those_of_counting_afresh_each_time():
    rng = np.random.default_rng(1)
    words, counts = [[*map(str, rng.choice([*"abc"], rng.integers(1, 9)))] for _ in range(60)], [*range(1, 61)]
    steps = list(merges(words, counts))
    assert len(steps) > 50
    for pair, piece in steps:
        totals = Counter(p for word, n in zip(words, counts, strict=True) for p in [*pairwise(word)] * n)
        assert pair == min(totals, key=lambda p: (-totals[p], p))
        words = [f" {'  '.join(word)} ".replace(f" {pair[0]}  {pair[1]} ", f" {piece} ").split() for word in words]


def test_the_unigram_model_finds_the_parts_that_words_were_made_of():
    parts = ["abc", "defg", "hij", "klmn", "op"]
    words = [first + second + third for first in parts for second in parts for third in parts]
    (scored,) = unigram.vocabularies(words, [3] * len(words), [16 + 5])
    assert {piece for piece, _ in scored[:5]} == set(parts)
    np.testing.assert_allclose(np.exp([score for _, score in scored[:5]]), 0.2, atol=1e-3)


@pytest.mark.parametrize("method", METHODS)
def test_the_library_reads_the_file_and_gives_the_text_back(method, tmp_path):
    from tokenizers import Tokenizer

    trained = train_tokenizer(TEXTS, method=method, size=60)
    trained.save(tmp_path / "tokenizer.json")
    tokenizer = Tokenizer.from_file(str(tmp_path / "tokenizer.json")).compile()
    assert tokenizer.get_vocab_size() == 60
    assert [tokenizer.decode(tokenizer.encode(text).ids) for text in TEXTS] == TEXTS
    per_word = np.mean([len(tokenizer.encode(text).ids) for text in TEXTS]) / 8
    assert trained.diagnosis.score.value == pytest.approx(per_word, rel=0.1)
    curve = [trial["tokens_per_word"]["value"] for trial in trained.diagnosis.details["sizes"]]
    assert curve == sorted(curve, reverse=True)
    assert "[UNK]" in trained.tokens("walk ж")
    assert trained.json == train_tokenizer(TEXTS, method=method, size=60).json


@pytest.mark.parametrize("method", METHODS)
def test_held_out_characters_are_unknown(method):
    trained = train_tokenizer([f"{text} {chr(0x4E00 + n)}" for n, text in enumerate(TEXTS)], method=method, lower=True)
    assert trained.diagnosis.metrics["unknown_rate"].low > 0.05
    assert {finding.kind for finding in trained.diagnosis.findings} == {"small_corpus", "unknown"}
    assert "Café" not in json.dumps(json.loads(trained.json)["model"], ensure_ascii=False)


def test_too_little_text_and_a_missing_extra_are_named(monkeypatch):
    for texts in ([], ["tea"], ["?"] * 100):
        with pytest.raises(InputError, match="too few words"):
            train_tokenizer(texts)
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with pytest.raises(InputError, match=r"whyfit\[text\]"):
        train_tokenizer(TEXTS)
