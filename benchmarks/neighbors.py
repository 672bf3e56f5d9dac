"""The nearest neighbours' contests."""

from benchmarks.learners import Contest

CONTESTS = [
    Contest("neighbors.KNeighborsClassifier", {}, [(100_000, 24, 2), (20_000, 300, 5), (500, 20, 2)], 20_000),
    Contest("neighbors.KNeighborsClassifier", {}, [(300_000, 4, 2), (100_000, 8, 2)], label="few columns"),
    Contest("neighbors.KNeighborsClassifier", {"p": 1}, [(20_000, 24, 2)], label="Manhattan"),
    Contest("neighbors.KNeighborsRegressor", {"n_neighbors": 50}, [(50_000, 24, 0), (500, 20, 0)], label="k = 50"),
]
CONTESTS = [contest._replace(is_lazy=True) for contest in CONTESTS]
