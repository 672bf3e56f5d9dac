"""The support vector machines' contests."""

from benchmarks.learners import Contest
from benchmarks.linear import like_words

CONTESTS = [
    Contest("svm.SVC", {}, [(15_000, 24, 2), (10_000, 30, 5), (4_000, 500, 2), (500, 20, 2)], 15_000),
    Contest("svm.SVC", {"C": 100}, [(8_000, 24, 2)], label="C = 100"),
    Contest("svm.SVC", {"gamma": 0.5}, [(8_000, 24, 2)], label="gamma = 0.5"),
    Contest("svm.SVC", {"kernel": "poly"}, [(10_000, 24, 2)], label="polynomial"),
    Contest("svm.SVC", {"kernel": "linear"}, [(10_000, 24, 2), (500, 20, 2)], label="linear"),
    Contest("svm.SVC", {"probability": True}, [(5_000, 24, 2), (500, 20, 5)], label="with probabilities"),
    Contest("svm.SVC", {}, [(5_000, 40, 2)], 0, like_words, "sparse"),
    Contest("svm.SVR", {}, [(15_000, 24, 0), (500, 20, 0)], 15_000),
]
