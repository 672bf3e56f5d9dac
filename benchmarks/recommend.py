"""`whyfit.recommend.train` against tuned peers, and its time, memory and latency on a large table."""

import logging
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import whyfit
from benchmarks import race
from benchmarks.interactions import generated

MOVIELENS = race.DATA / "ratings" / "movielens"
_K = 10

Lister = Callable[[np.ndarray], list]


def _tables() -> Iterator[tuple[str, pd.DataFrame, Path | None]]:
    if MOVIELENS.exists():
        frame = pd.read_csv(MOVIELENS / "ratings.csv.gz").set_axis(["user", "movieId", "rating", "time"], axis=1)
        yield "MovieLens, latest fifth", frame, MOVIELENS / "movies.csv.gz"
        yield "MovieLens, random fifth", frame.drop(columns="time"), None
    yield "generated, random fifth", _frame(8_000, 3_000, 200_000).drop(columns="time"), None


def _frame(n_users: int, n_items: int, n_pairs: int) -> pd.DataFrame:
    return pd.DataFrame(
        dict(zip(["user", "item", "rating", "time"], generated(n_users, n_items, n_pairs, 1), strict=True))
    )


def _split(frame: pd.DataFrame, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    frame = frame.sample(frac=1, random_state=seed)
    times = frame["time"] if "time" in frame else pd.Series(0, frame.index)
    is_late = times.groupby(frame["user"]).rank(method="first", pct=True) > 0.8
    is_late &= frame.groupby("user")["user"].transform("size") > 1
    return frame[~is_late], frame[is_late]


def _ndcg(lister: Lister, held: pd.DataFrame) -> float:
    wanted, gains = held.groupby("user")[held.columns[1]].agg(set), 1 / np.log2(np.arange(2, _K + 2))
    scores = (
        sum(gain for gain, item in zip(gains, top, strict=False) if item in own) / gains[: len(own)].sum()
        for own, top in zip(wanted, lister(wanted.index.to_numpy()), strict=True)
    )
    return float(np.mean([*scores]))


def _als(frame: pd.DataFrame, size: int, ridge: float, alpha: float) -> Lister:
    from implicit.cpu.als import AlternatingLeastSquares
    from scipy import sparse
    from threadpoolctl import threadpool_limits

    (users, user_ids), (items, item_ids) = (pd.factorize(frame[name]) for name in frame.columns[:2])
    matrix = sparse.csr_matrix((np.ones(len(frame), np.float32), (users, items)))
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(size, ridge, alpha, num_threads=race.THREADS, random_state=0)
        model.fit(matrix, show_progress=False)
    return lambda asked: [*item_ids.to_numpy()[model.recommend(own := user_ids.get_indexer(asked), matrix[own], _K)[0]]]


def _popular(frame: pd.DataFrame, liked: pd.DataFrame) -> Lister:
    item = frame.columns[1]
    order, seen = liked[item].value_counts().index.tolist(), frame.groupby("user")[item].agg(set)
    return lambda asked: [[each for each in order[: len(own) + _K] if each not in own] for own in seen[asked]]


def _svd(frame: pd.DataFrame, held: pd.DataFrame, size: int, schedule: tuple[int, float], penalty: float) -> float:
    import surprise

    reader = surprise.Reader(rating_scale=(frame["rating"].min(), frame["rating"].max()))
    rows = surprise.Dataset.load_from_df(frame.iloc[:, :3].astype({"rating": float}), reader).build_full_trainset()
    model = surprise.SVD(size, schedule[0], lr_all=schedule[1], reg_all=penalty, random_state=0).fit(rows)
    pairs = held.iloc[:, :2].itertuples(index=False)
    return race.held_out_loss(held["rating"], np.array([model.predict(*pair).est for pair in pairs]))


def _against_peers(name: str, frame: pd.DataFrame, items: Path | None) -> None:
    """The peers are tuned on a fifth of the training rows, split as the test rows are."""
    training, test = _split(frame, 0)
    (inner, validation), mean = _split(training, 1), training["rating"].mean()
    options = {"user": "user", "item": frame.columns[1], "time": "time" if "time" in frame else None, "items": items}
    started = time.perf_counter()
    model = whyfit.recommend.train(training, rating="rating", **options)
    seconds, ours = time.perf_counter() - started, race.held_out_loss(test["rating"], model.predict(test))
    grid = product([20, 100], [(25, 0.005), (60, 0.01)], [0.05, 0.1, 0.15])
    theirs = _svd(training, test, *min(grid, key=lambda settings: _svd(inner, validation, *settings)))
    race.row(name, "RMSE", f"{ours:.4f}", f"{theirs:.4f}", "", f"**{ours / theirs - 1:+.1%}**", f"{seconds:.1f}")
    listers = {settings: _als(inner, *settings) for settings in product([32, 64, 128], [10, 30, 90], [2, 6])}
    for hits, least in [("liked", mean), ("all", -np.inf)]:
        held, tuning, known = (own[own["rating"] >= least] for own in (test, validation, training))
        ours = _ndcg(lambda asked: [[hit.item for hit in model.recommend(user, _K)] for user in asked], held)
        best = max(listers, key=lambda settings: _ndcg(listers[settings], tuning))
        als, popular = _ndcg(_als(training, *best), held), _ndcg(_popular(training, known), held)
        race.row(
            name,
            f"NDCG@10, {hits} items",
            *(f"{own:.4f}" for own in (ours, als, popular)),
            f"**{ours / max(als, popular) - 1:+.1%}**",
            "",
        )


def _at_scale(rating: str | None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        _frame(150_000, 100_000, 5_000_000).to_parquet(path := Path(folder, "rows.parquet"))
        race.forget_peak()
        started = time.perf_counter()
        model = whyfit.recommend.train(path, "user", "item", rating, "time")
        seconds, peak = time.perf_counter() - started, race.peak()
    users, cells = model.users[np.arange(0, len(model.users), 100)], []
    for ask, ids in [(model.recommend, users), (model.similar, model.items[np.arange(0, len(model.items), 100)])]:
        ask(ids[0])
        times = []
        for own in ids:
            started = time.perf_counter()
            ask(own, _K)
            times.append(1e3 * (time.perf_counter() - started))
        cells.append("{:.2f}, {:.2f}".format(*np.quantile(times, [0.5, 0.99])))
    race.row(
        "ratings" if rating else "clicks",
        f"{len(model.items):,}",
        model.ranker.by,
        f"{seconds:.0f}",
        f"{peak:,.0f}",
        *cells,
    )


def run(pattern: str) -> None:
    logging.getLogger("whyfit").setLevel(logging.ERROR)
    race.header("data", "metric", "whyfit", "SVD or ALS", "popularity", "against the better", "seconds")
    for table in (table for table in _tables() if re.search(pattern, table[0])):
        _against_peers(*table)
    print()
    race.header("5M rows", "items", "ranker", "seconds", "peak MB", "top 10: median and p99, ms", "similar")
    for rating in (
        rating for rating in (None, "rating") if re.search(pattern, f"5M {'ratings' if rating else 'clicks'}")
    ):
        _at_scale(rating)
