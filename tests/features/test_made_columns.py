import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn import preprocessing
from sklearn.feature_extraction.text import TfidfVectorizer

from whyfit.features.arithmetic import Arithmetic, polynomial, straightening
from whyfit.features.dense import Dense
from whyfit.features.imputation import Chained
from whyfit.features.statistics import PRIOR_ROWS, Statistic
from whyfit.features.terms import N_TERMS, Tfidf, count_terms

TEXTS = ["the cat sat on the mat", "The dog sat", "a cat and a dog and a cat", "", "on the mat a dog"]


@pytest.mark.parametrize(
    ("scaling", "oracle"),
    [
        ("z-score", preprocessing.scale),
        ("min-max", preprocessing.minmax_scale),
        ("robust", preprocessing.robust_scale),
        ("mean", lambda X: (X - X.mean(axis=0)) / np.ptp(X, axis=0)),
    ],
)
def test_scalings(scaling, oracle):
    X = np.random.default_rng(0).lognormal(size=(101, 3))
    assert_allclose(Dense.fit(X, np.zeros(3, bool), "scaled", scaling).apply(X), oracle(X), atol=1e-12)


@pytest.mark.parametrize(
    "options", [{"ngram_range": (1, 2), "token_pattern": r"\w+"}, {"ngram_range": (2, 5), "analyzer": "char_wb"}]
)
def test_tfidf_has_scikit_learns_similarities(options):
    counts = count_terms([pl.Series(TEXTS)], takes_runs=True)
    tfidf = Tfidf.fit(counts, 1, takes_runs=True)
    ours = tfidf.apply(counts, np.empty((5, 0))).toarray()[:, (tfidf.terms >= N_TERMS // 2) == ("analyzer" in options)]
    theirs = TfidfVectorizer(min_df=2, sublinear_tf=True, **options).fit_transform(TEXTS).toarray()
    assert_allclose(ours @ ours.T, theirs @ theirs.T, atol=1e-6)


def test_a_statistic_is_a_shrunk_mean_that_a_rows_own_unit_has_no_part_in():
    random = np.random.default_rng(0)
    X, y, units = random.integers(5, size=(400, 2)).astype(float), random.normal(size=(400, 1)), np.arange(400) // 2
    statistic, own = Statistic.fit(X, (0, 1), y, np.ones(400), units)
    same = (X[0] == X).all(axis=1)
    assert_allclose(statistic.apply(np.array([X[0], [9, 9]]))[:, 0], [y[same].sum() / (same.sum() + PRIOR_ROWS), 0])
    y[:2] += 100
    assert_allclose(Statistic.fit(X, (0, 1), y, np.ones(400), units)[1][:2], own[:2])


def test_mice_fills_a_column_from_one_that_tells_it():
    random = np.random.default_rng(0)
    whole = random.normal(size=(1000, 1)) * [1, 50, -3] + [0, 100, 7] + random.normal(0, 0.05, (1000, 3))
    X = np.where(np.arange(1000)[:, None] % 5 == [0, 1, 1], np.nan, whole)
    assert np.abs((Chained.fit(X, np.arange(3)).apply(X) - whole) / whole.std(axis=0)).mean() < 0.03


def test_long_tails_get_a_root_or_a_logarithm_and_products_are_all_there():
    z = np.random.default_rng(0).normal(size=5000)
    X = np.column_stack([z, np.abs(z) ** 1.5, np.exp(1.5 * z)])
    terms = straightening(X, [0, 1, 2]) + polynomial([0, 1])
    squares = preprocessing.PolynomialFeatures((2, 2), include_bias=False).fit_transform(X[:, :2])
    assert_allclose(Arithmetic(terms).apply(X), np.column_stack([np.sqrt(X[:, 1]), np.log1p(X[:, 2]), squares]))
