"""A trained recommender: what `train` returns and `load` reads."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Unpack

import numpy as np
import polars as pl

from whyfit.core import modelfile
from whyfit.core.arrays import Array, Floats, Ints
from whyfit.core.errors import InputError, check_whole, counted, listing
from whyfit.core.files import PathLike
from whyfit.core.lines import Lines
from whyfit.core.notes import Notes
from whyfit.data.cells import Cells, Reading, with_kept
from whyfit.data.reading import read_cells
from whyfit.learners.factors.search import Catalogue
from whyfit.recommend.content import Side
from whyfit.recommend.ids import UNKNOWN, Ids, tidied
from whyfit.recommend.ranker import Ranker
from whyfit.recommend.rater import Pairs, Rater
from whyfit.recommend.sources import NO_VECTOR, Sources, Taste
from whyfit.report.diagnosis import Diagnosis
from whyfit.report.scores import Scores

if TYPE_CHECKING:
    from whyfit.core.actions import Action

Basis = Literal["history", "columns", "popular"]
History = Mapping[Any, Any] | Iterable[Any]

_HALF_SURE, _OF_COLUMNS = 5.0, 0.2  # users, from which an item's factors count half; the columns' least say
_OF_RATINGS = 0.25, 0.9  # their say in an item's likeness; and where they lead
_N_COLD = 300


@dataclass(frozen=True, slots=True)
class Hit:
    item: Any  # the user's own id
    score: float  # higher is better
    basis: Basis  # what it rests on; "popular" is the same for everyone
    title: str | None = None


@dataclass(frozen=True)
class Names:
    """Of the training table's columns."""

    user: str
    item: str
    time: str | None


@dataclass(frozen=True, repr=False, eq=False)
class Recommender:
    """It holds each user's history, so that no list has an item that its user has seen."""

    job: ClassVar[str] = "recommendations"
    __pydantic_config__: ClassVar[dict[str, bool]] = {"arbitrary_types_allowed": True}

    names: Names
    users: Ids
    items: Ids
    titles: Lines | None
    user_side: Side | None
    item_side: Side | None
    sources: Sources
    ranker: Ranker
    rater: Rater
    ratings_lead: bool  # how the users rated items says more of their taste than which ones they chose
    diagnosis: Diagnosis

    def __post_init__(self) -> None:
        histories, titles = self.sources.histories, self.titles
        n_users = {len(self.users), histories.n_owners, len(self.user_side.X if self.user_side else self.users)}
        n_items = {len(self.items), histories.n_members, len(self.item_side.X if self.item_side else self.items)}
        is_alike = len(n_users) == len(n_items | {len(titles.texts if titles else self.items)}) == 1
        has_parts = self.ranker.suits(self.sources) and self.rater.suits(self.sources)
        if not (is_alike and has_parts and (self.item_side is None) == (self.sources.towers is None)):
            raise ValueError("the recommender's parts do not fit together")

    @property
    def targets(self) -> list[str]:
        return []

    def recommend(
        self, user: Any = None, k: int = 10, *, history: History | None = None, columns: Mapping[str, Any] | None = None
    ) -> list[Hit]:
        """At most k items that the user has not seen, best first.

        `history` adds to what is known of the user, without retraining: items from first to last, or a mapping of
        items to ratings. `columns` are a new user's row for the table of users. With neither, a new user gets the
        popular items.
        """
        return self.list_for(user, k, history, columns, Notes())

    def similar(self, item: Any, k: int = 10) -> list[Hit]:
        """At most k items that are most like `item`: an id, or a new item's columns as a mapping."""
        return self.list_like(item, k, Notes())

    def predict(self, rows: Any, **reading: Unpack[Reading]) -> Floats:
        """For each row's user and item: the rating, the chance of a like, or for clicks that of being chosen next."""
        return self.predict_table(rows, **reading)["prediction"].to_numpy()

    def predict_table(self, rows: Any, keep: Sequence[str] | str = (), **reading: Unpack[Reading]) -> pl.DataFrame:
        """What `whyfit predict` writes: the `keep` columns, then `prediction`."""
        notes = Notes()
        cells = read_cells(rows, reading, notes)
        users, items = self.ids_in(cells)
        return with_kept(
            cells, keep, {"prediction": self.rate(self.users.positions(users), self.items.positions(items), notes)}
        )

    def evaluate(self, rows: Any, seed: int = 0, **reading: Unpack[Reading]) -> Scores:
        """The diagnosis's measures, on later interactions."""
        from whyfit.recommend import watching

        return watching.evaluate(self, read_cells(rows, reading, Notes()), seed, reading)

    def monitor(self, rows: Any, time: str | None = None, **reading: Unpack[Reading]) -> Diagnosis:
        """Whether later interactions, or a log's users, show that it is time to train again."""
        from whyfit.recommend import watching

        cells = read_cells(rows, reading, Notes())
        if time is not None:
            cells.find(time)
        return watching.monitor(self, cells, reading)

    def save(self, path: PathLike) -> None:
        """Write the model file. An existing one is replaced only once the new one is complete."""
        modelfile.save(path, self.job, self)

    def __repr__(self) -> str:
        return f"<whyfit model: {counted(len(self.items), 'item')} for {counted(len(self.users), 'user')}>"

    @cached_property
    def actions(self) -> dict[str, "Action"]:
        """What `whyfit serve` offers."""
        from whyfit.recommend.actions import declare

        return declare(self)

    def ids_in(self, cells: Cells) -> tuple[pl.Series, pl.Series]:
        if not cells.frame.width:
            return pl.Series(dtype=pl.Int64), pl.Series(dtype=pl.Int64)
        return tidied(cells, cells.find(self.names.user)), tidied(cells, cells.find(self.names.item))

    def rate(self, users: Ints, items: Ints, notes: Notes) -> Floats:
        for what, places in [("user", users), ("item", items)]:
            if n_rows := int(np.sum(places == UNKNOWN)):
                notes.add(f"Found {counted(n_rows, 'row')} with an unknown {what}, for which an average one stood.")
        return self._pairs.predict(users, items)

    def list_for(
        self, user: Any, k: int, history: History | None, columns: Mapping[str, Any] | None, notes: Notes
    ) -> list[Hit]:
        check_whole("k", k, 0)
        if isinstance(user, Iterable) and not isinstance(user, str):
            raise InputError("Give one user's id. A list of items goes in `history`.")
        return self._hits(
            *self.best_for(
                *self.taste_of(self.users.position(user), history, columns, notes), min(int(k), len(self.items))
            )
        )

    def best_for(self, taste: Taste, has_columns: bool, k: int) -> tuple[Array, Array, Basis]:
        """Items by their numbers, and their scores."""
        sources, towers = self.sources, self.sources.towers
        if taste.vector.any():
            return *self.ranker.top(sources, taste, k), "history"
        if not (has_columns and towers):
            return (
                (items := sources.popular(k, taste.items)),
                np.floor(sources.fans[items]) / len(self.users),
                "popular",
            )
        n_items, vector = max(k, _N_COLD), taste.tower_vector
        items = np.union1d(sources.popular(n_items, taste.items), towers.catalogue.top(vector, n_items, taste.items)[0])
        scores = towers.items[items] @ (vector - towers.average_user) + np.log1p(sources.fans[items])
        best = np.argsort(-scores, kind="stable")[:k]
        return items[best], scores[best], "columns"

    def list_like(self, item: Any, k: int, notes: Notes) -> list[Hit]:
        check_whole("k", k, 0)
        towers, place, vector = self.sources.towers, UNKNOWN, np.zeros(self._likeness.shape[1])
        if isinstance(item, Mapping):
            row = Side.row_for(self.item_side, item, "items", notes)
            if towers:
                vector[-towers.items.shape[1] :] = _unit(towers.towers.embed_items(row[None]) - towers.average_item)[0]
        elif (place := self.items.position(item)) != UNKNOWN:
            vector = self._likeness[place]
        if not vector.any():
            notes.add("Nothing is known of this item, so no other is like it.")
            return []
        items, scores = self._by_likeness.top(
            _unit(vector[None])[0], min(int(k), len(self.items)), np.append(self._blank, place)
        )
        return self._hits(items, scores, "history" if place != UNKNOWN and self.sources.counts[place] else "columns")

    def taste_of(
        self, place: int, history: History | None, columns: Mapping[str, Any] | None, notes: Notes
    ) -> tuple[Taste, bool]:
        """Also whether the user has columns."""
        sources, side = self.sources, self.user_side
        own = side.X[place] if side and place != UNKNOWN and side.is_known[place] else None
        own = own if columns is None else Side.row_for(side, columns, "users", notes)
        if place != UNKNOWN and history is None and columns is None:
            return sources.taste(place), own is not None
        items, values = self._history(history, notes)
        if place != UNKNOWN:
            is_kept = ~np.isin((before := sources.histories[place])[0], items)
            items, values = np.append(before[0][is_kept], items), np.append(before[1][is_kept], values)
        vector, strengths = NO_VECTOR, sources.feedback.strengths(values)
        if sources.towers and self.item_side:
            vector = sources.towers.towers.embed_user(
                own, self.item_side.filled[items[strengths > 0]], strengths[strengths > 0]
            )
        return sources.folded(items, values, vector), own is not None

    def _history(self, history: History | None, notes: Notes) -> tuple[Array, Array]:
        if isinstance(history, str | bytes) or not isinstance(history, Iterable | None) or hasattr(history, "iloc"):
            raise InputError("A history is a list of items, or a dict of items to ratings.")
        said, unknown = dict[int, float](), []
        for item, rating in (
            history.items()
            if isinstance(history, Mapping)
            else ((each, None) for each in (() if history is None else history))
        ):
            said.pop(place := self.items.position(item), None)
            said[place] = self.sources.feedback.value_of(rating)
            unknown += [str(item)[:40]] * (place == UNKNOWN)
        if unknown:
            notes.add(f"Passed over {counted(len(unknown), 'unknown item')} in the history: {listing(unknown, 3)}.")
            del said[UNKNOWN]
        return np.array([*said], np.int32), np.array([*said.values()], np.float32)

    def _hits(self, items: Array, scores: Array, basis: Basis) -> list[Hit]:
        titles = [self.titles.texts[item] or None for item in items] if self.titles else [None] * len(items)
        return [*map(Hit, self.items[items], scores.tolist(), [basis] * len(items), titles)]

    @cached_property
    def _pairs(self) -> Pairs:
        return Pairs(self.rater, self.sources)

    @cached_property
    def _likeness(self) -> Array:
        """Vectors whose products are cosines: of the factors as far as an item has users, and else of its columns."""
        towers, side = self.sources.towers, self.item_side
        sureness = (self.sources.counts / (self.sources.counts + _HALF_SURE))[:, None].astype(np.float32)
        parts, of_ratings = [_unit(self.sources.factors.items)], _OF_RATINGS[self.ratings_lead]
        if self.sources.ratings:
            parts = [parts[0] * (1 - of_ratings) ** 0.5, _unit(self.sources.ratings.items) * of_ratings**0.5]
        if not (towers and side and side.columns):
            return np.asarray(np.hstack(parts) * np.sqrt(sureness))
        sureness *= 1 - _OF_COLUMNS
        by_columns = _unit(towers.items - towers.average_item) * side.is_known[:, None]
        return np.hstack([np.hstack(parts) * np.sqrt(sureness), by_columns * np.sqrt(1 - sureness)])

    @cached_property
    def _blank(self) -> Ints:
        return np.flatnonzero(~self._likeness.any(axis=1))

    @cached_property
    def _by_likeness(self) -> Catalogue:
        return Catalogue(self._likeness)


def _unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-20))
