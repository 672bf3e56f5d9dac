"""Generated interactions, with long tails of users and of items and with tastes to be found."""

from typing import NamedTuple

import numpy as np

_SIZE, _N_GENRES, _N_FAVOURITES = 16, 96, 4


class Interactions(NamedTuple):
    users: np.ndarray  # int32
    items: np.ndarray  # int32
    ratings: np.ndarray  # float32, 1 to 5 in halves
    times: np.ndarray  # int64 seconds, rising


def generated(n_users: int, n_items: int, n_pairs: int, seed: int = 0) -> Interactions:
    """`n_pairs` different pairs. A user mostly picks popular items of a few genres, and rates by hidden vectors."""
    if n_pairs > n_users * n_items / 4:
        raise ValueError("Ask for at most a quarter of all pairs.")
    rng, n_genres = np.random.default_rng(seed), min(_N_GENRES, n_items // 20 + 1)
    activity, fame = rng.lognormal(0, 1.1, n_users), rng.permutation(np.arange(n_items) + 10.0) ** -0.9
    genres, favourites = np.arange(n_items) * n_genres // n_items, rng.integers(n_genres, size=(n_users, _N_FAVOURITES))
    running = np.append(0, np.cumsum(fame))
    edges = running[np.searchsorted(genres, np.arange(n_genres + 1))]
    pairs = np.empty(0, np.int64)
    while len(pairs) < n_pairs:
        count = (n_pairs - len(pairs)) * 5 // 4 + 100
        users = np.repeat(np.arange(n_users), rng.multinomial(count, activity / activity.sum()))
        genre = favourites[users, (_N_FAVOURITES * rng.random(count) ** 1.5).astype(int)]
        genre = np.where(rng.random(count) < 0.25, rng.integers(n_genres, size=count), genre)
        items = np.searchsorted(running, rng.uniform(edges[genre], edges[genre + 1]), "right") - 1
        pairs = np.sort(np.append(pairs, users * n_items + items.clip(max=n_items - 1)))
        pairs = pairs[np.append(True, pairs[1:] != pairs[:-1])]
    users, items = (part.astype(np.int32) for part in np.divmod(rng.permutation(pairs)[:n_pairs], n_items))
    centres, strengths = rng.normal(size=(n_genres, _SIZE)), 0.3 / np.sqrt(1 + np.arange(_SIZE))
    tastes = (0.6 * centres[favourites].mean(axis=1) + rng.normal(size=(n_users, _SIZE))) * strengths
    contents = 0.6 * centres[genres] + 0.8 * rng.normal(size=(n_items, _SIZE))
    ratings = 3.3 + rng.normal(0, 0.4, n_users)[users] + rng.normal(0, 0.4, n_items)[items]
    for taste, content in zip(tastes.T.copy(), contents.T.copy(), strict=True):
        ratings += taste[users] * content[items]
    ratings = (np.rint(2 * rng.normal(ratings, 0.6)) / 2).clip(1, 5).astype(np.float32)
    times = 1_600_000_000 + np.cumsum(rng.integers(1, 20, n_pairs))
    return Interactions(users, rng.permutation(n_items).astype(np.int32)[items], ratings, times)
