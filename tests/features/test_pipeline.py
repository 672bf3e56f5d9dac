import sys
import unicodedata

import numpy as np
import polars as pl
import pytest
from nltk.stem import SnowballStemmer

from whyfit.core import modelfile
from whyfit.core.errors import InputError
from whyfit.features import pipeline as module
from whyfit.features.pipeline import Pipeline
from whyfit.features.spans import code_points
from whyfit.features.vocabulary import Vocabulary


def as_lists(words, block):
    return [[words[n] for n in ids] for ids in np.split(block.ids, block.starts[1:-1])]


def test_marks_stay_in_their_word_and_a_han_character_is_a_word():
    found = as_lists(*Pipeline().numbered(["नमस्ते दुनिया", "Cafe\u0301, ﬁne!", "中文 ok", None]))
    assert found == [["नमस्ते", "दुनिया"], ["café", "fine"], ["中", "文", "ok"], []]


@pytest.mark.parametrize("pipeline", [Pipeline(), Pipeline(False, True), Pipeline(True, True, True, "stem")])
def test_the_kernel_and_the_pattern_agree_on_any_characters(pipeline):
    rng = np.random.default_rng(0)
    pool = code_points(0, 0xD800) + code_points(0xE000, 0x21000) + "the cats, é\u0301Σ\0" * 10_000
    texts = ["".join(pool[n] for n in rng.integers(len(pool), size=rng.integers(30))) for _ in range(2000)]
    assert as_lists(*pipeline.numbered(texts)) == pipeline.tokens(pl.Series(texts)).to_list()


def test_text_that_is_not_normalised_has_no_need_of_it():
    settled = pl.Series([code_points(0, 0xD800)]).str.replace_all(module._UNSETTLED, "").item()
    assert unicodedata.normalize("NFKC", settled) == settled
    assert not any(map(unicodedata.combining, settled))


def test_stems_are_snowballs_and_stop_words_go_first():
    words = ["generously", "running", "flies", "ponies"]
    found = as_lists(*Pipeline(stop_words=True, reduce="stem").numbered([f"It was very {' '.join(words)}, isn't it"]))
    assert found == [[SnowballStemmer("english").stem(word) for word in words]]


def test_lemmas_in_another_language():
    assert Pipeline(reduce="lemma", language="de").numbered(["Häuser gingen"])[0] == ["haus", "gehen"]


def test_a_missing_extra_or_language_is_named(monkeypatch):
    with pytest.raises(InputError, match="Did you mean 'french'"):
        Pipeline(reduce="stem", language="frensh").numbered(["eau"])
    monkeypatch.setitem(sys.modules, "simplemma", None)
    with pytest.raises(InputError, match=r"pip install 'whyfit\[text\]'"):
        Pipeline(reduce="lemma", language="fi").numbered(["talo"])


def test_runs_of_words_and_of_characters():
    assert as_lists(*Pipeline().word_grams(["A b, c", "", "d"], (2, 3))) == [["a b", "b c", "a b c"], [], []]
    assert as_lists(*Pipeline().character_grams(["Été, a"], (4, 4))) == [[" été", "été ", " a "]]


def test_spans_are_offsets_in_the_given_text():
    text = "  İ ﬁne\n😀cafe\u0301."
    assert [text[start:stop] for start, stop in Pipeline().spans(text)] == ["İ", "ﬁne", "😀", "cafe\u0301", "."]


def test_a_stored_vocabulary_numbers_words_and_marks_the_unknown(tmp_path, monkeypatch):
    monkeypatch.setattr(Vocabulary, "__pydantic_config__", {"arbitrary_types_allowed": True}, raising=False)
    modelfile.save(tmp_path / "words", "words", Vocabulary.of(["tea", "jam"], [3, 1]))
    vocabulary = modelfile.load(tmp_path / "words", {"words": "whyfit.features.vocabulary:Vocabulary"})
    block = vocabulary.encode(["Jam and tea", ""], Pipeline())
    assert (block.ids.tolist(), block.starts.tolist()) == ([1, -1, 0], [0, 3, 3])
    assert (block.known().ids.tolist(), block.known().starts.tolist()) == ([1, 0], [0, 2, 2])
    assert vocabulary.encode([], Pipeline()).starts.tolist() == [0]
