"""Groups of rows in the user's own columns and units."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any

import numpy as np

from whyfit.core.arrays import Floats, Ints
from whyfit.data.splits import at_most
from whyfit.explore.space import Space
from whyfit.features.dense import HUGE
from whyfit.features.encoding import Encoder
from whyfit.report.sections import Bar, BarPlot, Table
from whyfit.report.text import figure, short

_MOST_CELLS, _FEWEST_ROWS = 4_000_000, 50  # of a group, where there are so many
_LEAST_EFFECT = 0.3  # standard deviations
_MOST_COLUMNS, _MOST_ACROSS = 25, 8
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Portraits:
    encoder: Encoder
    space: Space
    X: Floats  # encoded rows
    labels: Ints  # each row's group; those outside `range(k)` count only as part of the whole
    k: int

    @staticmethod
    def of(encoder: Encoder, space: Space, X: Floats, labels: Ints, k: int) -> "Portraits":
        """From a sample, if the table is large."""
        rows = at_most(np.arange(len(X)), _MOST_CELLS // max(space.width, X.shape[1]) + 1_000, 0)
        scarce = np.flatnonzero(np.bincount(labels[rows] + 1, minlength=k + 1)[1 : k + 1] < _FEWEST_ROWS)
        rows = np.unique(np.concatenate([rows, *(np.flatnonzero(labels == each)[:_FEWEST_ROWS] for each in scarce)]))
        return Portraits(encoder, space, X[rows], labels[rows], k)

    def traits(self, group: int, most: int = 3) -> list[str]:
        """What sets it apart, such as "high tenure (61 against 29)". What it has is told before what it lacks."""
        effects, owners, traits = self._effects[group], self.space.owners(self.encoder), dict[int, str]()
        strengths = np.abs(effects) * np.where(self.space.is_flag & (effects < 0), 0.5, 1)
        for axis in np.argsort(-strengths, kind="stable")[: 50 * most].tolist():
            is_new = len(traits) < most and owners[axis] not in traits
            if is_new and strengths[axis] >= _LEAST_EFFECT:
                traits[owners[axis]] = self._trait(group, axis)
        return [*traits.values()]

    def typical(self, group: int) -> dict[str, Any]:
        """By column: a median, a date in ISO form, or the most frequent category. Texts are left out."""
        rows = self.labels == group
        return {
            column.name: self._typical(owner, rows)
            for owner, column in enumerate(self.encoder.columns)
            if column.kind != "text"
        }

    def plot(self) -> BarPlot:
        bars = (Bar(self.encoder.columns[owner].name, 100 * self._explained[owner]) for owner in self._ranked[:12])
        return BarPlot("The columns that tell them apart", "% of its variance", tuple(bars))

    def tables(self, names: list[str]) -> tuple[Table, ...]:
        """A few groups to each."""
        owners = [owner for owner in self._ranked if self.encoder.columns[owner].kind != "text"][:_MOST_COLUMNS]
        title = "Medians with the middle half, and most frequent categories with their share"
        masks = {"all rows": np.ones(len(self.X), bool)} | {
            name: self.labels == group for group, name in enumerate(names)
        }
        cells = [(name, *(self._cell(owner, rows) for owner in owners)) for name, rows in masks.items()]
        first = ("column", *(short(self.encoder.columns[owner].name) for owner in owners))
        parts = (
            [*zip(first, *cells[start : start + _MOST_ACROSS], strict=True)]
            for start in range(0, len(cells), _MOST_ACROSS)
        )
        return tuple(Table(header, tuple(rows), title) for header, *rows in parts if rows)

    @cached_property
    def _points(self) -> Floats:
        return self.space.apply(self.X)

    @cached_property
    def _means(self) -> Floats:
        is_in = self.labels == np.arange(self.k)[:, None]
        centre = self._points.mean(axis=0)
        return np.asarray(centre + is_in @ (self._points - centre) / np.maximum(is_in.sum(axis=1), 1)[:, None])

    @cached_property
    def _shares(self) -> Floats:
        return np.bincount(self.labels + 1, minlength=self.k + 1)[1 : self.k + 1] / len(self.labels)

    @cached_property
    def _effects(self) -> Floats:
        """`(k, n_axes)`: how far each group's mean lies from that of the other rows, in standard deviations."""
        gaps = (self._means - self._points.mean(axis=0)) / np.maximum(1 - self._shares, 1e-9)[:, None]
        return np.asarray(gaps / np.maximum(self._points.std(axis=0), 1e-12))

    @cached_property
    def _explained(self) -> Floats:
        owners, n_columns = self.space.owners(self.encoder), len(self.encoder.features)
        between = self._shares @ np.square(self._means - self._points.mean(axis=0))
        return np.bincount(owners, between, n_columns) / np.maximum(
            np.bincount(owners, self._points.var(axis=0), n_columns), 1e-24
        )

    @cached_property
    def _ranked(self) -> list[int]:
        return list(np.argsort(-self._explained, kind="stable").tolist())

    def _trait(self, group: int, axis: int) -> str:
        owner, rows = int(self.space.owners(self.encoder)[axis]), self.labels == group
        name, is_high = self.space.names(self.encoder)[axis], self._effects[group, axis] > 0
        if self.space.is_flag[axis]:
            is_set = self._points[:, axis] > 0
            return f"{name} ({is_set[rows].mean():.0%} against {is_set[~rows].mean():.0%})"
        own, others = (self._known(owner, some) for some in (rows, ~rows))
        if not (len(own) and len(others)):
            return f"{name} {'filled in' if len(own) else 'blank'}"
        pair, is_date = [np.median(own), np.median(others)], self.encoder.columns[owner].kind == "date"
        is_tied = self._shown(owner, pair[0]) == self._shown(owner, pair[1])
        mine, theirs = (self._shown(owner, value) for value in ([own.mean(), others.mean()] if is_tied else pair))
        word = ("early", "late")[int(is_high)] if is_date else ("low", "high")[int(is_high)]
        return f"{word} {name} ({'mean ' * is_tied}{mine} against {theirs})"

    def _known(self, owner: int, rows: np.ndarray) -> Floats:
        values = self.X[rows, np.searchsorted(self.encoder.owners, owner)]
        return np.asarray(values[np.abs(values) < HUGE])

    def _typical(self, owner: int, rows: np.ndarray) -> Any:
        feature, known = self.encoder.features[owner], self._known(owner, rows)
        if feature.column.kind == "category":
            codes = known[known >= 0].astype(np.intp)
            return feature.levels[np.bincount(codes).argmax()] if len(codes) else None
        if not len(known):
            return None
        return self._shown(owner, np.median(known)) if feature.column.kind == "date" else float(np.median(known))

    def _cell(self, owner: int, rows: np.ndarray) -> str:
        feature, known = self.encoder.features[owner], self._known(owner, rows)
        if (typical := self._typical(owner, rows)) is None:
            return "rare ones" if len(known) else "blank"
        if feature.column.kind == "category":
            return f"{short(typical, 24)} ({np.sum(known == feature.levels.index(typical)) / rows.sum():.0%})"
        return "{} ({} to {})".format(*(self._shown(owner, value) for value in np.quantile(known, [0.5, 0.25, 0.75])))

    def _shown(self, owner: int, value: Any) -> str:
        if self.encoder.columns[owner].kind == "date":
            moment = _EPOCH + timedelta(seconds=float(value))
            is_brief = np.ptp(self._known(owner, np.ones(len(self.X), bool))) < 30 * 86_400
            return f"{moment:%Y-%m-%d %H:%M}" if is_brief else f"{moment:%Y-%m-%d}"
        if float(value).is_integer() and abs(value) < 1e12:
            return (
                f"{value:z.0f}" if abs(value) < 2_200 and self._spreads[owner] < 1_000 else f"{value:z,.0f}"
            )  # a year has no comma
        return figure(float(value), min(abs(value), self._spreads[owner]))

    @cached_property
    def _spreads(self) -> list[float]:
        """So that a latitude, far from 0 and varying little, keeps the digits that differ."""
        every = np.ones(len(self.X), bool)
        return [
            10 * float(np.std(self._known(owner, every)[:1_000].tolist() or [0]))
            for owner in range(len(self.encoder.features))
        ]
