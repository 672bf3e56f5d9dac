"""`train`: from a table of ratings or clicks to a recommender."""

import re
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import polars as pl

from whyfit.core import blas
from whyfit.core.arrays import Ints
from whyfit.core.errors import InputError, check_whole, counted
from whyfit.core.lines import Lines
from whyfit.core.modelfile import MAX_ARRAY_BYTES
from whyfit.core.notes import Notes
from whyfit.core.progress import stage
from whyfit.data import categories
from whyfit.data.cells import Cells, Reading
from whyfit.data.reading import read_cells
from whyfit.learners.lists import Lists
from whyfit.recommend.choosing import Recipe
from whyfit.recommend.content import Side
from whyfit.recommend.events import Feedback, read_events
from whyfit.recommend.examining import Exam
from whyfit.recommend.ids import Ids, tidied
from whyfit.recommend.model import Names, Recommender
from whyfit.recommend.rater import Rater
from whyfit.recommend.rating import fit_rater
from whyfit.recommend.reporting import diagnose
from whyfit.recommend.sources import Sources
from whyfit.recommend.splits import Split, rated
from whyfit.recommend.teaching import fit_ranker

_TEST_USERS, _VALIDATION_USERS = 2_500, 4_000
_MOST_CANDIDATES, _MOST_K = 5_000, 1_000
_NEGLIGIBLE = 0.02  # of the rows: for so few more, the sources are not fitted again before the test
_TITLES = "(?i)^title$", "(?i)^name$", "(?i)title", "(?i)name"  # the best first


def train(
    data: Any,
    user: str,
    item: str,
    rating: str | None = None,
    time: str | None = None,
    users: Any = None,
    items: Any = None,
    *,
    k: int = 10,
    candidates: int = 200,
    seed: int = 0,
    **reading: Unpack[Reading],
) -> Recommender:
    """Train a recommender on a table with a row for each rating or click, and diagnose it.

    `data`, `users` and `items` are paths, Polars or pandas frames, or lists of dicts. The arguments are the options of
    `whyfit recommend train`, described in `docs/recommenders.md`.
    """
    for option, value, least, most in [
        ("--k", k, 1, _MOST_K),
        ("--candidates", candidates, 1, _MOST_CANDIDATES),
        ("The seed", seed, 0, 2**32 - 2),
    ]:
        check_whole(option, value, least)
        if value > most:
            raise InputError(f"{option} is at most {most:,}.")
    notes, k, seed = Notes(), int(k), int(seed)
    with stage("Reading the tables"):
        cells = read_cells(data, reading, notes)
        user, item, rating, time = (name and cells.find(name) for name in (user, item, rating, time))  # type: ignore[assignment]
        if len({*(given := [*filter(None, (user, item, rating, time))])}) < len(given) or not (user and item):
            raise InputError("--user, --item, --rating and --time must name different columns.")
        columns = tidied(cells, user), tidied(cells, item)
        user_ids, user_side, _ = _ids_and_side(cells, columns[0], users, reading, notes)
        item_ids, item_side, titles = _ids_and_side(cells, columns[1], items, reading, notes)
        feedback, places = (
            Feedback.of(cells, rating, reading, notes),
            (user_ids.positions(columns[0]), item_ids.positions(columns[1])),
        )
        histories = read_events(cells, places, feedback, time, reading, notes).histories(
            len(user_ids), len(item_ids), seed, notes
        )
        unused = [name for name in cells.frame.columns if name not in (user, item, rating, time)]
        del cells, columns, places
    _check_size(histories, feedback, user_side, item_side)
    test = Split.of(histories, _TEST_USERS, seed)
    validation = Split.of(test.before, _VALIDATION_USERS, seed + 1)
    _check_enough(histories, feedback, validation, test)

    with blas.one_thread():
        with stage("Choosing sizes and penalties"):
            recipe, sources = Recipe(feedback, time is not None, seed, item_side, user_side).choose(validation)
        with stage("Fitting the ranker"):
            ranker, by_ranker = fit_ranker(sources, validation, int(candidates), seed)
            towers = None if feedback.kind == "clicks" else recipe.embedded(validation.before, feedback.kind, None)
            rater = fit_rater(sources, validation, towers, seed)
        ranking_towers = sources.towers

        def on(histories: Lists) -> tuple[Sources, Rater]:
            own = towers and recipe.embedded(histories, towers.towers.loss, towers)
            return recipe.fit(histories, ranking_towers), replace(rater, towers=own)

        with stage("Scoring on the latest items"):
            is_whole = len(validation.after.members) < _NEGLIGIBLE * len(histories.members)
            sources, own = (replace(sources, histories=test.before), rater) if is_whole else on(test.before)
            exam = Exam(recipe, sources, own, ranker, test, k)
            names = Names(user, item, time)
            diagnosis = diagnose(exam, histories, validation, by_ranker, names, unused, notes)
        del exam, sources, test, validation
        with stage("Training on all rows"):
            sources, rater = on(histories)
    ratings_lead = "ratings" in by_ranker and bool(by_ranker["ratings"].mean() > by_ranker["factors"].mean())
    return Recommender(
        names, user_ids, item_ids, titles, user_side, recipe.items, sources, ranker, rater, ratings_lead, diagnosis
    )


def _ids_and_side(
    cells: Cells, column: pl.Series, table: Any, reading: Reading, notes: Notes
) -> tuple[Ids, Side | None, Lines | None]:
    """Those that are only in the `table` about them are new ones. Its titles come last."""
    if not column.count():
        raise InputError(f"{cells.name} has no rows with a {column.name!r}.")
    if table is None:
        return Ids.of(column), None, None
    side = read_cells(table, {"encoding": reading.get("encoding"), "dates": reading.get("dates")}, notes)
    if not (name := side.match([column.name])[0] or side.match(["id"])[0]):
        raise InputError(f"{side.name} needs a column {column.name!r} or 'id', to say whom or what each row is about.")
    ids = Ids.of(column, own := tidied(side, name))
    places, used = ids.positions(own), ids.positions(column.drop_nulls().unique())
    if (n_lacking := len(np.setdiff1d(used, places))) == len(used):
        raise InputError(f"No {column.name!r} in {cells.name} is in {side.name}. Are they the same kind of id?")
    if n_lacking:
        notes.add(f"{side.name} lacks {n_lacking:,} of the {counted(len(used), 'value')} of {column.name!r}.")
    titles = _titles(side.frame.drop(name), places, len(ids))
    try:
        return ids, Side.read(side, name, places, len(ids), {"dates": reading.get("dates")}, notes), titles
    except InputError as error:
        if titles is None:
            raise
        notes.add(f"{error} Only its titles are used.")
        return ids, None, titles


def _titles(frame: pl.DataFrame, places: Ints, n_ids: int) -> Lines | None:
    named = (each for pattern in _TITLES for each in frame if each.dtype == pl.String and re.search(pattern, each.name))
    if (column := next(named, None)) is None:
        return None
    by_place = dict(zip(places.tolist(), column.fill_null(""), strict=True))
    return Lines.of(categories.tidy(by_place.get(place, ""))[:200] for place in range(n_ids))


def _check_size(histories: Lists, feedback: Feedback, *sides: Side | None) -> None:
    """At the largest sizes that may be chosen, so that no finished model is too large to save."""
    n_numbers = 130 + 65 * (feedback.kind != "clicks") + 64 * any(sides)  # of a user
    n_bytes = (
        8 * len(histories.members) + 4 * n_numbers * histories.n_owners + 8 * (n_numbers + 200) * histories.n_members
    )
    if (n_bytes := n_bytes + sum(side.X.nbytes for side in sides if side)) > MAX_ARRAY_BYTES:
        raise InputError(
            f"The model could take {n_bytes >> 20:,} MB, and the limit is {MAX_ARRAY_BYTES >> 20:,}. "
            "Leave out the users and items with the fewest rows, or the oldest rows."
        )


def _check_enough(histories: Lists, feedback: Feedback, validation: Split, test: Split) -> None:
    parts = validation.before, validation.after, test.after
    has_likes = all(feedback.is_liked(part.values).any() for part in parts)
    has_ratings = feedback.kind == "clicks" or all(len(rated(part).members) for part in parts)
    if not (has_likes and has_ratings and np.count_nonzero(histories.sizes) > 1):
        n_users = counted(int(np.sum(histories.sizes >= 3)), "user")
        raise InputError(
            f"Too little to learn from and to test on: {n_users} with three or more items. Several are needed, "
            "with some of their latest items liked. Are --user and --item the right columns?"
        )
