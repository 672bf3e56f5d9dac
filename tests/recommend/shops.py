"""Generated shoppers: each has a favourite genre, picks mostly from it, and rates it higher."""

import numpy as np
import polars as pl

GENRES = ["crime", "farce", "horror", "nature"]
N_USERS, N_ITEMS, N_NEW = 240, 120, 8


def shop(seed=0, n_each=14, loyalty=0.9):
    """User n likes genre n % 4, and item n is of genre n % 4. The last few items have no ratings."""
    random, rows = np.random.default_rng(seed), []
    for user in range(N_USERS):
        chances = np.where(np.arange(N_ITEMS) % 4 == user % 4, 3 * loyalty, 1 - loyalty)
        for when, item in enumerate(random.choice(N_ITEMS, n_each, replace=False, p=chances / chances.sum())):
            stars = np.clip(round(2 + 2.2 * (item % 4 == user % 4) + random.normal(0, 0.5)), 1, 5)
            rows.append((f"u{user}", int(item), int(stars), when))
    return pl.DataFrame(rows, ["who", "film", "stars", "when"], orient="row")


def films():
    numbers = range(N_ITEMS + N_NEW)
    return pl.DataFrame(
        {"film": numbers, "title": [f"=F{n}" for n in numbers], "genre": [GENRES[n % 4] for n in numbers]}
    )


def people():
    """With a few who have no ratings."""
    numbers = range(N_USERS + 4)
    return pl.DataFrame({"who": [f"u{n}" for n in numbers], "club": [GENRES[n % 4] + " club" for n in numbers]})
