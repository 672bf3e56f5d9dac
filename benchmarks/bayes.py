"""The contests of naive Bayes and linear discriminants."""

import numpy as np

from benchmarks.learners import Contest
from benchmarks.linear import like_words

_SHAPES = [(400_000, 60, 5), (500, 20, 2)]

CONTESTS = [
    Contest("naive_bayes.GaussianNB", {}, _SHAPES),
    Contest("naive_bayes.MultinomialNB", {}, _SHAPES, 0, np.abs),
    Contest("naive_bayes.MultinomialNB", {}, [(200_000, 40, 5), (500, 40, 2)], 0, like_words, "sparse"),
    Contest("naive_bayes.BernoulliNB", {}, _SHAPES),
    Contest("naive_bayes.BernoulliNB", {}, [(200_000, 40, 5)], 0, like_words, "sparse"),
    Contest("discriminant_analysis.LinearDiscriminantAnalysis", {}, [*_SHAPES, (500, 3_000, 5)]),
]
