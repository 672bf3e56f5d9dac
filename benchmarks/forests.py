"""The contests of trees, forests and AdaBoost."""

from benchmarks.learners import Contest
from benchmarks.linear import like_words

_SIXTY = {"n_estimators": 60}

CONTESTS = [
    Contest("ensemble.RandomForestClassifier", _SIXTY, [(60_000, 30, 2), (20_000, 150, 5), (500, 20, 2)], 60_000),
    Contest("ensemble.RandomForestRegressor", _SIXTY, [(20_000, 30, 0), (500, 20, 0)], 20_000),
    Contest("ensemble.ExtraTreesClassifier", _SIXTY, [(60_000, 30, 2), (500, 20, 2)]),
    Contest("ensemble.ExtraTreesRegressor", _SIXTY, [(20_000, 30, 0), (500, 20, 0)]),
    Contest("ensemble.RandomForestClassifier", {**_SIXTY, "criterion": "entropy"}, [(20_000, 30, 2)], label="entropy"),
    Contest("ensemble.RandomForestClassifier", _SIXTY, [(5_000, 40, 2)], 0, like_words, "sparse"),
    Contest("tree.DecisionTreeClassifier", {}, [(60_000, 30, 2), (500, 20, 2)]),
    Contest("tree.DecisionTreeRegressor", {}, [(60_000, 30, 0), (500, 20, 0)]),
    Contest("ensemble.AdaBoostClassifier", {}, [(20_000, 30, 2), (500, 20, 2)]),
]
