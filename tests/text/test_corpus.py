from collections import Counter

import numpy as np
import pytest

from whyfit.core.errors import InputError
from whyfit.data import documents
from whyfit.data.documents import Documents
from whyfit.features.pipeline import Pipeline
from whyfit.text import corpus as module
from whyfit.text.corpus import Corpus


def test_spilled_blocks_spell_the_documents_again(monkeypatch):
    monkeypatch.setattr(documents, "_BATCH", 500)
    monkeypatch.setattr(module, "_IN_MEMORY", 1000)
    rng = np.random.default_rng(0)
    lists = [[f"w{n}" for n in rng.zipf(1.3, rng.integers(20))] for _ in range(200)]
    counts = Counter(word for words in lists for word in words)
    corpus = Corpus.read(Documents.open([" ".join(words) for words in lists]), Pipeline(), min_count=2)
    common = [(word, count) for word, count in counts.most_common() if count >= 2]
    assert list(zip(corpus.vocabulary.words, corpus.vocabulary.counts, strict=True)) == common
    assert (corpus.n_documents, corpus.n_tokens) == (200, counts.total())
    for _ in range(2):
        found = [ids.tolist() for block in corpus.blocks() for ids in np.split(block.ids, block.starts[1:-1])]
        assert found == [[corpus.vocabulary.position(word) for word in words] for words in lists]


def test_stop_words_of_another_language_come_from_the_counts():
    texts = [f"le fromage{n % 40} de montagne{n % 30} et boulangerie{n % 20} ensoleillé" for n in range(200)]
    words = Corpus.read(Documents.open(texts), Pipeline(stop_words=True, language="french")).vocabulary.words
    assert len(words) == 91
    assert not {"le", "de", "et"} & set(words)


@pytest.mark.parametrize(
    ("texts", "message"), [([], "no words"), (["", "?!"], "no words"), (["the"], "stop words"), (["tea"], "2 times")]
)
def test_an_empty_vocabulary_names_its_cause(texts, message):
    with pytest.raises(InputError, match=message):
        Corpus.read(Documents.open(texts), Pipeline(stop_words=True), min_count=2)
