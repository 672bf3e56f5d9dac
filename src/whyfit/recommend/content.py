"""What the tables of users and items say, and the towers that learn from it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from whyfit.core.arrays import Array, Floats, Ints, Singles, require
from whyfit.core.errors import InputError, counted, listing
from whyfit.core.notes import Notes
from whyfit.data.cells import Cells, Reading
from whyfit.data.keys import Keys
from whyfit.data.reading import read_cells
from whyfit.learners.factors.search import Catalogue
from whyfit.learners.lists import Lists
from whyfit.learners.towers.model import Towers
from whyfit.recommend.columns import Columns
from whyfit.recommend.ids import UNKNOWN


@dataclass(frozen=True)
class Side:
    """A row for each user or item, of NaN where the table has none."""

    columns: Columns | None  # unless the rows are the items' factors, for want of a table
    X: Singles

    def __post_init__(self) -> None:
        require(self.X, np.float32, None, self.columns.width if self.columns else None)

    @staticmethod
    def read(cells: Cells, id_name: str, places: Ints, n_ids: int, reading: Reading, notes: Notes) -> "Side":
        """`places` are the numbers of the rows' ids."""
        columns, rows = Columns.fit(cells, id_name, reading, notes)
        X, known = np.full((n_ids, columns.width), np.nan, np.float32), np.flatnonzero(places != UNKNOWN)
        X[places[known]] = rows[known]
        if n_repeated := len(known) - len(np.unique(places[known])):
            notes.add(f"{cells.name} has {counted(n_repeated, 'row')} with the id of an earlier one; the last counts.")
        return Side(columns, X)

    @cached_property
    def is_known(self) -> Array:
        return np.asarray(~np.isnan(self.X[:, 0]))

    @cached_property
    def filled(self) -> Singles:
        """With the mean for a row that is not known."""
        return self.X if self.is_known.all() else np.where(self.is_known[:, None], self.X, np.nanmean(self.X, axis=0))

    @staticmethod
    def row_for(side: "Side | None", cells: Mapping[str, Any], option: str, notes: Notes) -> Floats:
        """For a new user or item. A column that it lacks is blank."""
        if side is None or side.columns is None:
            raise InputError(f"The model was trained without --{option}, so it cannot use their columns.")
        (row,) = Keys(side.columns.names, ()).matched([dict(cells)], notes)
        if all(value is None for value in row.values()):
            raise InputError(f"The columns must have some of {listing(side.columns.names)}.")
        return np.asarray(side.columns.apply(read_cells([row], {}, notes), {}, Notes(is_silent=True))[0])


@dataclass(frozen=True)
class Embedded:
    """Towers, with what they make of the known users and items."""

    towers: Towers
    users: Singles
    items: Singles

    def __post_init__(self) -> None:
        require(self.users, np.float32, None, self.towers.size)
        require(self.items, np.float32, None, self.towers.size)

    @staticmethod
    def of(towers: Towers, lists: Lists, items: Side, users: Side | None) -> "Embedded":
        return Embedded(
            towers,
            towers.embed_users(lists, items.filled, users.X if users else None),
            towers.embed_items(items.filled),
        )

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue(self.items)

    @cached_property
    def average_user(self) -> Singles:
        return np.asarray(self.users.mean(axis=0))

    @cached_property
    def average_item(self) -> Singles:
        return np.asarray(self.items.mean(axis=0))

    def scores(self, users: Ints, items: Ints) -> Floats:
        """For pairs. The average user or item stands for an unknown one."""
        left, right = self.users[users], self.items[items]
        left[users == UNKNOWN], right[items == UNKNOWN] = self.average_user, self.average_item
        return np.asarray(np.einsum("ij,ij->i", left, right), np.float64)
