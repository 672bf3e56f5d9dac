"""Factors against implicit's ALS and BPR and Surprise's SVD, and the search for the best items against NumPy.

Cases are named `implicit`, `ranking`, `ratings`, `tuned` and `search`, then by data and size.
"""

import re
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import surprise
from implicit.cpu.als import AlternatingLeastSquares
from implicit.cpu.bpr import BayesianPersonalizedRanking
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks import race
from benchmarks.interactions import Interactions, generated
from whyfit.core import threads
from whyfit.learners.factors.explicit import fit_ratings
from whyfit.learners.factors.implicit import fit_implicit, ridge_for
from whyfit.learners.factors.ranking import fit_ranking
from whyfit.learners.factors.search import Catalogue
from whyfit.learners.lists import Lists

MOVIELENS = race.DATA / "ratings" / "movielens" / "ratings.csv.gz"
SHAPES = {
    "500k": (15_000, 5_000, 500_000),
    "5M": (150_000, 30_000, 5_000_000),
    "sparse 2M": (400_000, 100_000, 2_000_000),
}
_PENALTY, _CONFIDENCE = 0.5, 3.0


@cache
def _data(name: str) -> Interactions:
    if name in SHAPES:
        return generated(*SHAPES[name])
    frame = pd.read_csv(MOVIELENS)
    users, items = pd.factorize(frame["userId"])[0], pd.factorize(frame["movieId"])[0]
    return Interactions(users, items, frame["rating"].to_numpy(), frame["timestamp"].to_numpy())


def _split(pairs: Interactions, by_time: bool = False) -> tuple[Interactions, Interactions]:
    """The second part is a random fifth, or each user's latest."""
    shares = np.random.default_rng(0).random(len(pairs.users))
    if by_time:
        shares = pd.Series(pairs.times).groupby(pairs.users).rank(method="first", pct=True).to_numpy()
    return Interactions(*(each[shares <= 0.8] for each in pairs)), Interactions(*(each[shares > 0.8] for each in pairs))


def _lists(name: str, pairs: Interactions, values: np.ndarray) -> Lists:
    return Lists.of(pairs.users, pairs.items, values, _data(name).users.max() + 1, _data(name).items.max() + 1)


def _ndcg(users: np.ndarray, items: np.ndarray, biases: np.ndarray | None, seen: Lists, held: Interactions) -> float:
    """At 10, over all items, for up to 10,000 users."""
    asked, counts = (each[:10_000] for each in np.unique(held.users, return_counts=True))
    top, gains = Catalogue(items, biases).top_many(users[asked], 10, seen, asked), 1 / np.log2(np.arange(2, 12))
    wanted = (held.users * np.int64(len(items)) + held.items)[held.users <= asked[-1]]
    hits = np.isin(asked[:, None] * np.int64(len(items)) + top, wanted)
    return float(np.mean(hits @ gains / np.cumsum(gains)[np.minimum(counts, 10) - 1]))


def _rmse(model: Any, held: Interactions) -> float:
    if isinstance(model, surprise.SVD):
        pairs = zip(held.users.tolist(), held.items.tolist(), strict=True)
        return race.held_out_loss(held.ratings, np.array([model.predict(*pair).est for pair in pairs]))
    return race.held_out_loss(held.ratings, model.predict(held.users, held.items))


def _for_surprise(pairs: Interactions) -> Any:
    frame = pd.DataFrame({"user": pairs.users, "item": pairs.items, "rating": pairs.ratings.astype(float)})
    reader = surprise.Reader(rating_scale=(pairs.ratings.min(), pairs.ratings.max()))
    return surprise.Dataset.load_from_df(frame, reader).build_full_trainset()


def _timed(fit: Callable[[], Any]) -> tuple[Any, float]:
    """The best of three runs, or the only one if it takes over two seconds."""
    seconds: list[float] = []
    while len(seconds) < 3 and min(seconds, default=0) < 2:
        started = time.perf_counter()
        model = fit()
        seconds.append(time.perf_counter() - started)
    return model, min(seconds)


def _ours(fit: Callable[..., Any], name: str, pairs: Interactions, values: np.ndarray, size: int) -> Any:
    """The model, its seconds from the pairs, and its peak megabytes."""
    fit(Lists.of(np.arange(2), np.arange(2), np.ones(2), 2, 2), size)  # loads the kernels
    before = race.forget_peak()
    return *_timed(lambda: fit(_lists(name, pairs, values), size)), f"{race.peak() - before:.0f}"


def _clicks(name: str, size: int, is_ranking: bool) -> Iterator[tuple[Any, ...]]:
    """ALS has our objective, and runs for its default 15 rounds and for as many as ours."""
    training, held = _split(_data(name))
    ones = np.ones(len(training.users), np.float32)
    fit = fit_ranking if is_ranking else partial(fit_implicit, penalty=_PENALTY, confidence=_CONFIDENCE)
    (model, seconds, memory), seen = _ours(fit, name, training, ones, size), _lists(name, training, ones)
    quality = _ndcg(model.users, model.items, model.item_biases, seen, held)
    matrix = sparse.csr_matrix((ones, (training.users, training.items)), (seen.n_owners, seen.n_members))
    als = partial(AlternatingLeastSquares, size, ridge_for(seen, _PENALTY, _CONFIDENCE), 1 + _CONFIDENCE)
    peers = {f"ALS, {n} rounds": partial(als, iterations=n) for n in (15, 8)}

    def fitted(make: Any) -> Any:
        with threadpool_limits(1, "blas"):
            peer = make(num_threads=race.THREADS, random_state=0)
            peer.fit(matrix, show_progress=False)
        return peer

    for label, make in ({"BPR": partial(BayesianPersonalizedRanking, size)} if is_ranking else peers).items():
        peer, theirs = _timed(partial(fitted, make))
        yield label, seconds, theirs, quality, _ndcg(peer.user_factors, peer.item_factors, None, seen, held), memory


def _ratings(name: str, size: int) -> Iterator[tuple[Any, ...]]:
    """Surprise has its default 20 epochs, and its time leaves out the building of its training set."""
    training, held = _split(_data(name))
    model, seconds, memory = _ours(fit_ratings, name, training, training.ratings, size)
    peer, theirs = _timed(partial(surprise.SVD(size, random_state=0).fit, _for_surprise(training)))
    yield "SVD", seconds, theirs, _rmse(model, held), _rmse(peer, held), memory


def _tuned(name: str, by_time: bool) -> Iterator[tuple[Any, ...]]:
    """Both choose their settings on a fifth of the training pairs, and then fit on all of them."""
    training, held = _split(_data(name), by_time)
    inner, validation = _split(training, by_time)

    def tune(prepare: Any, fit: Any, grid: Any) -> Any:
        prepared = prepare(inner)
        return fit(prepare(training), *min(grid, key=lambda settings: _rmse(fit(prepared, *settings), validation)))

    def svd(prepared: Any, size: int, schedule: tuple[int, float], penalty: float) -> Any:
        return surprise.SVD(size, schedule[0], lr_all=schedule[1], reg_all=penalty, random_state=0).fit(prepared)

    our_grid, their_grid = (
        ([31, 63], [0.85, 1, 1.15]),
        ([20, 150], [(25, 0.005), (50, 0.01), (100, 0.01)], [0.05, 0.1, 0.15]),
    )
    model, seconds = _timed(
        lambda: tune(lambda each: _lists(name, each, each.ratings), fit_ratings, product(*our_grid))
    )
    peer, theirs = _timed(lambda: tune(_for_surprise, svd, product(*their_grid)))
    yield "SVD", seconds, theirs, _rmse(model, held), _rmse(peer, held), ""


def _search(size: int, are_alike: bool) -> Iterator[tuple[Any, ...]]:
    """A thousand queries, one at a time on one thread. The quality is the mean score of the items found."""
    rng = np.random.default_rng(0)
    items, queries = (rng.standard_normal((count, size), np.float32) for count in (100_000, 1000))
    items *= (1 if are_alike else rng.lognormal(0, 0.5, (len(items), 1))) / np.linalg.norm(items, axis=1)[:, None]
    catalogue, seen = Catalogue(items), np.arange(100, dtype=np.int32)

    def by_numpy(query: np.ndarray) -> np.ndarray:
        scores = items @ query
        scores[seen] = -np.inf
        return scores[np.argpartition(scores, -100)[-100:]]

    with threads.limit(1), threadpool_limits(1, "blas"):
        found, seconds = _timed(lambda: [catalogue.top(query, 100, seen)[1] for query in queries])
        expected, theirs = _timed(lambda: [by_numpy(query) for query in queries])
    yield "NumPy", seconds, theirs, np.mean(found), np.mean(expected), ""


def _cases() -> Iterator[tuple[str, Iterator[tuple[Any, ...]]]]:
    real = ["MovieLens"] * MOVIELENS.exists()
    for name, size in product([*real, *SHAPES], [32, 64, 128]):
        yield f"implicit, {name}, size {size}", _clicks(name, size, False)
        yield f"ratings, {name}, size {size}", _ratings(name, size)
        if size == 64:
            yield f"ranking, {name}, size {size}", _clicks(name, size, True)
    for name, by_time in product(real, [False, True]):
        yield f"tuned, {name}, {'latest' if by_time else 'random'} fifth", _tuned(name, by_time)
    for size, are_alike in product([64, 128], [True, False]):
        yield (
            f"search, 100 of 100,000, size {size}, {'equal' if are_alike else 'varied'} norms",
            _search(size, are_alike),
        )


def run(pattern: str) -> None:
    race.header("case", "peer", "whyfit s", "peer s", "ratio", "whyfit NDCG@10 or RMSE", "peer's", "whyfit MB")
    with threads.limit(race.THREADS):
        for name, results in _cases():
            for peer, ours, theirs, *qualities, memory in results if re.search(pattern, name) else ():
                times = f"{ours:.3f}", f"{theirs:.3f}", f"{theirs / ours:.1f}x"
                race.row(name, peer, *times, *(f"{each:.4f}" for each in qualities), memory)
