import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.feature_extraction import text as theirs
from sklearn.metrics import pairwise

from whyfit import features
from whyfit.core import threads
from whyfit.features import vectorisers

PARTS = [
    *["the", "and", "a", "I", "it's", "Tea", "tea", "jam_jar", "42", "x2", "extraordinarily", "extraordinariness"],
    *["ΟΔΟΣ", "İstanbul", "straße", "naïve"],
    *["cafe\u0301", "नमस्ते", "中文字", "ﬁne", "²½", "😀", "\U00010400\U00010401", "\ud800", "\0", "…", "\u0301"],
    *[" "] * 20,
    *["  ", "\n", "\t\n", "\x1c", "\x85", "\u00a0", "\u2028", ", ", "-"],
]
PATTERNS = [r"\w+(?:'\w+)?|[^\s\w]", r"\b\w*\b", r"\w*", r"(\d)\w|^\w+", r"\w+\W\w"]
SETTINGS = [
    *({"token_pattern": pattern} for pattern in PATTERNS),
    {},
    {"ngram_range": (1, 3), "min_df": 2, "max_df": 0.3},
    {"ngram_range": (2, 2), "stop_words": "english", "lowercase": False},
    {"ngram_range": (1, 2), "max_features": 37, "binary": True},
    {"max_features": 100, "strip_accents": "unicode", "dtype": np.float32},
    {"strip_accents": "ascii", "stop_words": ["tea"]},
    {"vocabulary": ["tea", "absent", "the tea", "42"], "ngram_range": (1, 2)},
    {"analyzer": "char", "ngram_range": (1, 3)},
    {"analyzer": "char", "ngram_range": (4, 60), "min_df": 3},
    {"analyzer": "char_wb", "ngram_range": (1, 4), "strip_accents": "unicode"},
    {"analyzer": "char_wb", "ngram_range": (5, 7)},
    {"analyzer": str.split},
    {"tokenizer": str.split, "token_pattern": None, "ngram_range": (1, 2)},
    {"preprocessor": str.upper},
    *(
        {"token_pattern": pattern, "ngram_range": (1, 2)}
        for pattern in (r"\w+", r"\S\S+", r"\b[a-z]{3,}\b", r"[^,]+", r"\b[a-z']+\b", r"\b[^\d\W]+\b", r"(\w*) ", r"\w")
    ),
]


def documents(seed, n_documents=150):
    rng = np.random.default_rng(seed)
    return ["".join(PARTS[n] for n in rng.integers(len(PARTS), size=rng.integers(40))) for _ in range(n_documents)]


def assert_same(ours, oracle):
    assert (type(ours), ours.dtype, ours.shape) == (type(oracle), oracle.dtype, oracle.shape)
    for part in ("indptr", "indices", "data"):
        np.testing.assert_array_equal(getattr(ours, part), getattr(oracle, part), strict=True)


@pytest.mark.parametrize("name", ["CountVectorizer", "TfidfVectorizer"])
@pytest.mark.parametrize("settings", SETTINGS, ids=lambda settings: ",".join(settings))
def test_the_matrices_are_scikit_learns_to_the_last_bit(name, settings, monkeypatch):
    monkeypatch.setattr(vectorisers, "_BATCH", 2000)
    ours, oracle = getattr(features, name)(**settings), getattr(theirs, name)(**settings)
    assert_same(ours.fit_transform(iter(documents(0))), oracle.fit_transform(documents(0)))
    assert list(ours.vocabulary_.items()) == list(oracle.vocabulary_.items())
    for new in (documents(1), documents(2, 1), [""] * 200, [b"tea for two"] * 200):
        assert_same(ours.transform(new), oracle.transform(new))


@pytest.mark.parametrize("settings", [{"norm": "l1", "smooth_idf": False}, {"norm": None, "sublinear_tf": True}])
def test_the_weights_are_scikit_learns_after_cloning_and_pickling(settings):
    with threads.limit(1):
        ours = pickle.loads(pickle.dumps(clone(features.TfidfVectorizer(**settings)).fit(documents(0))))
    oracle = theirs.TfidfVectorizer(**settings).fit(documents(0))
    np.testing.assert_array_equal(ours.idf_, oracle.idf_)
    assert_same(ours.transform(documents(1)), oracle.transform(documents(1)))


def test_a_vocabulary_that_outgrows_the_hash_table():
    texts = [" ".join(f"sameprefix{n * 7919 % 50_000}" for n in range(start, 70_000, 7)) for start in range(7)]
    assert_same(features.CountVectorizer().fit_transform(texts), theirs.CountVectorizer().fit_transform(texts))


def test_a_subclass_keeps_its_own_analyser():
    class Initials(features.CountVectorizer):
        def build_tokenizer(self):
            return lambda text: [word[0] for word in text.split()]

    assert Initials().fit(["tea and jam"] * 500).vocabulary_ == {"a": 0, "j": 1, "t": 2}


@pytest.mark.parametrize(
    ("settings", "texts", "message"),
    [
        ({}, "tea", "string object"),
        ({}, iter([]), "empty vocabulary"),
        ({"stop_words": "english", "ngram_range": (1, 2)}, ["the a"] * 500, "empty vocabulary"),
        ({"min_df": 2}, ["tea", "jam"], "no terms remain"),
        ({}, ["tea", np.nan] * 500, "invalid document"),
    ],
)
def test_bad_input_gets_scikit_learns_error(settings, texts, message):
    with pytest.raises(ValueError, match=message):
        features.CountVectorizer(**settings).fit(texts)


def test_similarities_agree_with_scikit_learn():
    X = theirs.CountVectorizer().fit_transform(["tea jam", "tea tea bread", "oil", "jam oil tea"])
    for rows in (X, X.toarray()):
        np.testing.assert_allclose(features.cosine_similarity(rows), pairwise.cosine_similarity(X))
        distances = pairwise.pairwise_distances(X[:2].toarray() > 0, X.toarray() > 0, metric="jaccard")
        np.testing.assert_allclose(features.jaccard_similarity(X[:2], rows), 1 - distances, atol=1e-12)
    assert features.jaccard_similarity(["", "tea"]).tolist() == [[0, 0], [0, 1]]
    with pytest.raises(ValueError, match="same columns"):
        features.cosine_similarity(X, X[:, :2])
