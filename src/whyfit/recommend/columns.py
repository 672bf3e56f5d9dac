"""A table about users or items, as numbers.

Most columns are prepared as for clustering. A list of tags in a cell gives a flag for each frequent tag, and a title
gives its frequent words and the year in its brackets.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from whyfit.core.arrays import Floats
from whyfit.core.errors import InputError, listing
from whyfit.core.notes import Notes
from whyfit.data import categories, schema
from whyfit.data.cells import Cells, Reading
from whyfit.explore.space import Space
from whyfit.features.encoding import Encoder

_SEPARATORS = "|;,"
_YEAR = r"\(((?:1[5-9]|20)\d\d)\)"
_MOST_TAGS, _TAG_CELLS = 200, 10_000_000  # a long table gets fewer
_TAG_WEIGHT = 0.5**0.5  # that of a category's flag
_MOST_SKEW = 2.0


@dataclass(frozen=True)
class Tags:
    """A column whose cells are lists, such as "Adventure|Comedy"."""

    name: str
    separator: str
    levels: tuple[str, ...]

    @staticmethod
    def find(text: pl.Series) -> "Tags | None":
        """Cells are lists if many have several parts, and the parts recur in different company."""
        text = text.drop_nulls()
        for separator in _SEPARATORS:
            if text.str.contains(separator, literal=True).sum() <= len(text) / 20:
                continue
            tags = _split(text.unique(), separator)["tag"]
            is_prose = separator == "," and tags.n_unique() > text.n_unique()
            if tags.is_duplicated().sum() >= len(tags) / 2 > 0 and not is_prose:
                counts = _split(text, separator)["tag"].value_counts().filter(pl.col("count") > 1)
                ranked = counts.sort("count", "tag", descending=[True, False])["tag"]
                return Tags(text.name, separator, tuple(ranked.head(min(_MOST_TAGS, _TAG_CELLS // len(text) + 1))))
        return None

    def flags(self, text: pl.Series) -> Floats:
        levels = pl.DataFrame({"tag": self.levels}, {"tag": pl.String}).with_row_index("level")
        known, flags = _split(text, self.separator).join(levels, "tag"), np.zeros((len(text), len(levels)))
        flags[known["row"].to_numpy(), known["level"].to_numpy()] = _TAG_WEIGHT
        return flags


@dataclass(frozen=True)
class Columns:
    names: tuple[str, ...]  # of the columns used
    tags: tuple[Tags, ...]
    dated: tuple[str, ...]  # the titles with a year
    encoder: Encoder  # of all but the tags
    space: Space | None

    def __post_init__(self) -> None:
        has_sources = {*self.dated, *(tags.name for tags in self.tags)} <= {*self.names}
        if not (has_sources and self.width and (self.space is None or self.space.suits(self.encoder))):
            raise ValueError("the preparation of the columns is not well formed")

    @staticmethod
    def fit(cells: Cells, id_name: str, reading: Reading, notes: Notes) -> tuple["Columns", Floats]:
        """The preparation of all columns but `id_name`, and the `(n_rows, width)` numbers of these cells."""
        if cells.frame.is_empty():
            raise InputError(f"{cells.name} has no rows.")
        aside = {cells.find(id_name): "the id"}
        tags, titles, dated = _survey(cells, [name for name in cells.frame.columns if name not in aside], reading)
        aside |= {each.name: "tags" for each in tags}
        rest, encoder, space = _with_years(cells, dated), Encoder((), False), None
        types = dict.fromkeys(titles, "text")
        parts = [each.flags(categories.as_text(cells.frame[each.name])) for each in tags]
        try:
            columns, _, typed = schema.usable(rest, aside, types, "learn from", reading, notes)
            encoder, space, points = _fit_space(Encoder.fit(columns, typed, rest.frame), typed, cells)
            parts.insert(0, points)
        except InputError as error:
            if not tags:
                raise InputError(str(error).partition(" --type")[0]) from error  # a side table has no such option
        used = {column.name for column in encoder.columns} | {*dated, *(each.name for each in tags)}
        names = tuple(name for name in cells.frame.columns if name in used)
        return Columns(names, tuple(tags), tuple(dated), encoder, space), np.hstack(parts)

    @property
    def width(self) -> int:
        return (self.space.width if self.space else 0) + sum(len(tags.levels) for tags in self.tags)

    def apply(self, cells: Cells, reading: Reading, notes: Notes) -> Floats:
        """`(n_rows, width)` for new rows."""
        if not len(cells.frame):
            return np.empty((0, self.width))
        found = dict(zip(self.names, cells.match(self.names), strict=True))
        if absent := [name for name, match in found.items() if match is None]:
            raise schema.ColumnError(f"{cells.name} lacks {listing(absent)}, which the model needs.", *absent)
        cells = replace(cells, frame=pl.DataFrame({name: cells.frame[str(match)] for name, match in found.items()}))
        parts = [tags.flags(categories.as_text(cells.frame[tags.name])) for tags in self.tags]
        if self.space:
            typed = schema.apply(self.encoder.columns, _with_years(cells, list(self.dated)), reading, notes)
            points = [self.space.apply(batch.X) for batch in self.encoder.in_batches(typed, False, notes)]
            parts.insert(0, np.vstack(points))
        return np.hstack(parts)


def _survey(cells: Cells, names: list[str], reading: Reading) -> tuple[list[Tags], list[str], list[str]]:
    """The columns of tags, the titles, and the titles with a year. A short title would pass for an identifier."""
    tags, titles, dated = [], [], []
    for name in names:
        if cells.frame[name].dtype != pl.String:
            continue
        ((column,), _), text = schema.infer(cells.only([name]), reading, Notes(is_silent=True)), cells.frame[name]
        if column.kind in ("number", "date", "constant"):
            continue
        if found := Tags.find(text):
            tags.append(found)
        elif column.kind == "text" or (text.n_unique() > len(text) / 2 > 10 and _mostly(text, r"\w\s+\S")):
            titles.append(name)
            dated += [name] * _mostly(text, _YEAR)
    return tags, titles, dated


def _fit_space(encoder: Encoder, typed: pl.DataFrame, cells: Cells) -> tuple[Encoder, Space, Floats]:
    """The encoder loses the columns that give no axis, so that new rows need not have them."""
    try:
        space = Space.fit(X := encoder.transform(typed), encoder, _MOST_SKEW, clips=True)
    except InputError as error:
        names = listing([column.name for column in encoder.columns])
        raise InputError(f"{cells.name} has no column to learn from: no value or word recurs in {names}.") from error
    features = tuple(encoder.features[owner] for owner in np.unique(space.owners(encoder)))
    if len(features) < len(encoder.features):
        return _fit_space(replace(encoder, features=features), typed, cells)
    return encoder, space, space.apply(X)


def _mostly(text: pl.Series, pattern: str) -> bool:
    return bool(text.str.contains(pattern).sum() > text.count() / 3)


def _split(text: pl.Series, separator: str) -> pl.DataFrame:
    """A `row` and a `tag` for each tag of each cell, without the brackets and quotes of a printed list."""
    parts = pl.DataFrame({"tag": text.str.split(separator)}).with_row_index("row").explode("tag")
    tidied = parts.with_columns(pl.col("tag").str.strip_chars(" \t[]{}'\"").str.to_lowercase())
    return tidied.filter(pl.col("tag") != "").unique()


def _with_years(cells: Cells, dated: list[str]) -> Cells:
    """With the year of each of these titles moved to a column of its own."""
    frame = cells.frame
    for name in dated:
        text = categories.as_text(frame[name])
        year = text.str.extract(f".*{_YEAR}").cast(pl.Int64).alias(f"the year in {name}")
        frame = frame.with_columns(text.str.replace_all(_YEAR, ""), year)
    return replace(cells, frame=frame)
