"""From a user's table and options to the rows, columns and splits that training works on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from whyfit.core.arrays import Array, Floats, Ints
from whyfit.core.errors import InputError, counted, listing
from whyfit.core.intervals import Estimate
from whyfit.core.notes import Notes
from whyfit.data import categories, schema
from whyfit.data.cells import Cells, Reading
from whyfit.data.copies import units_of
from whyfit.data.kinds import names_a_group
from whyfit.data.reading import read_cells
from whyfit.data.schema import Column
from whyfit.data.splits import Layout, at_most, slices_of, split
from whyfit.report.diagnosis import Finding
from whyfit.tabular import given, labelled
from whyfit.tabular import target as targets
from whyfit.tabular.labelled import Labelled
from whyfit.tabular.target import Target, Task

MIN_ROWS = 20
_TEST_SHARE, _ENOUGH_TEST_ROWS = 0.2, 12_000
_STRETCHES = 150  # of time, which are resampled whole: 30 in the test rows
_FEWEST_STRETCHES = 8
_SPELLED_ROWS = 50_000


@dataclass(frozen=True)
class Roles:
    """The columns that the user has given a part."""

    target: str
    weight: str | None = None
    group: str | None = None
    time: str | None = None
    drop: Sequence[str] = ()
    types: Mapping[str, str] | None = None
    baseline: str | float | None = None  # a column of predictions, or a score
    sensitive: Sequence[str] = ()

    def found_in(self, cells: Cells) -> "Roles":
        """The same roles under the table's own spelling of the names."""
        target = cells.find(self.target)
        weight, group, time = (
            None if name is None else cells.find(name) for name in (self.weight, self.group, self.time)
        )
        drop = [cells.find(name) for name in self.drop]
        types = {cells.find(name): kind for name, kind in (self.types or {}).items()}
        baseline, sensitive = given.named(self.baseline, cells), [*dict.fromkeys(map(cells.find, self.sensitive))]
        if target in (weight, group, time, baseline, *drop, *types, *sensitive):
            raise InputError(f"{target!r} is the target, so it can have no other part. --task sets its type.")
        return Roles(target, weight, group, time, drop, types, baseline, sensitive)


@dataclass(frozen=True, eq=False)
class Dependence:
    """A column by which rows may lean on each other, though the user gave it no such part."""

    column: str
    role: Literal["time", "group"]
    values: Array  # each row's time, or its group's number
    gain: Estimate = Estimate(0.0, 0.0, 0.0)  # noqa: RUF009  # from seeing the neighbours
    scores: tuple[float, ...] = ()  # without them, and with them


@dataclass(frozen=True)
class Prepared:
    roles: Roles
    target: Target
    columns: list[Column]  # those that the model uses
    left_out: dict[str, str]  # the others, each with the reason
    table: Labelled  # the rows of a separate test file follow the others
    layout: Layout  # of the rows that are not from a test file
    development: Ints  # the rows on which every choice is made
    test: Ints
    n_unlabelled: int
    copies: Ints  # the rows that repeat an earlier one
    given: Floats | None  # the baseline's predictions: numbers, class numbers or `(n_rows, 2)` chances; NaN for none
    sensitive: list[pl.Series]
    unused_ids: list[pl.Series]  # of columns that the model does not use
    fingerprint: str
    written: pl.DataFrame  # some of the cells, before their spellings were merged
    overlaps: tuple[Finding, ...]  # of a test file with the table
    has_spare_rows: bool = False  # which are neither for development nor for testing
    dependences: tuple[Dependence, ...] | None = None  # until they are measured
    apart: Dependence | None = None  # by which the test rows were chosen

    @property
    def has_test_file(self) -> bool:
        return bool(self.test[0] >= self.layout.n_rows)

    @property
    def groups(self) -> Ints | None:
        """A number for each row's group, given or found."""
        if self.apart and self.apart.role == "group":
            return self.apart.values
        return self.layout.units if self.roles.group else None

    @property
    def all_rows(self) -> Ints:
        return np.concatenate([self.development, self.test])

    def set_apart(self, dependence: Dependence, seed: int) -> "Prepared":
        """With the latest rows, or whole groups, for testing; as it is, where that leaves too little to test on."""
        values, units, share = dependence.values, self.table.units.copy(), len(self.test) / self.layout.n_rows
        if dependence.role == "time":
            test = split(Layout(len(values), time=values), [1 - share, share], seed)[1]
            stretches = slices_of(values[test], _STRETCHES // 5) if len(test) else test
        else:
            values = units_of(self.table.typed, self.table.y, values)
            test = split(replace(self.layout, units=values), [1 - share, share], seed)[1]
            stretches = values[test]
        if not len(self.test) / 3 <= len(test) <= 2 * len(self.test) or np.ptp(self.table.y[test]) == 0:
            return self
        if len(np.unique(stretches)) >= _FEWEST_STRETCHES:  # which are resampled whole
            units[test] = len(units) + stretches
        rows = at_most(
            np.setdiff1d(np.arange(len(values)), test),
            len(self.development) if self.has_spare_rows else len(values),
            seed,
        )
        return replace(self, table=self.table._replace(units=units), development=rows, test=test, apart=dependence)

    def with_columns(self, names: set[str], reason: str) -> "Prepared":
        """The others are left out for `reason`."""
        left_out = self.left_out | {column.name: reason for column in self.columns if column.name not in names}
        return replace(self, columns=[column for column in self.columns if column.name in names], left_out=left_out)


def prepare(
    data: Any, roles: Roles, task: Task | None, test: Any, seed: int, reading: Reading, notes: Notes
) -> Prepared:
    cells = read_cells(data, reading, notes)
    if cells.frame.is_empty():
        raise InputError(f"{cells.name} has no rows.")
    roles = roles.found_in(cells)
    target, y = targets.choose(cells.only([roles.target]), task, reading, notes)
    columns, left_out, typed = _features(cells, roles, reading, notes)
    table = labelled.select(cells, typed, y, roles.weight, roles.group, reading, notes)
    if len(table.y) < MIN_ROWS:
        raise InputError(f"Too few rows: {cells.name} has {len(table.y)} with a target; training needs {MIN_ROWS}.")
    if len(np.unique(table.y)) < 2:
        raise InputError(f"All rows with a weight have the same {roles.target!r}: there is nothing to learn.")

    copies = table.units if roles.group is None else units_of(table.typed, table.y)
    sources, overlaps = [(cells, table.rows)], list[Finding]()
    time = None if roles.time is None else _times(cells, roles, table.rows, reading)
    if time is not None:  # equal rows at different times are no copies
        moments = table.typed.with_columns(pl.Series(roles.target, time))
        table = table._replace(units=units_of(moments, table.y, labelled.numbered(table.groups)))
        copies = units_of(moments, table.y) if roles.group else table.units
    layout = Layout(len(table.y), table.y if target.labels else slices_of(table.y), table.units, time)
    if time is not None and len(np.unique(time)) >= _STRETCHES:  # neighbours in time err together
        table = table._replace(units=slices_of(time, _STRETCHES))
    if test is None:
        development, test_rows = _hold_out(layout, roles, seed, notes)
    else:
        new_cells = read_cells(test, reading, notes)
        new = labelled.read(new_cells, target, columns, roles.weight, roles.group, reading, notes)
        groups = table.groups
        development, test_rows = np.arange(layout.n_rows), layout.n_rows + np.arange(len(new.y))
        if time is not None and new_cells.match([str(roles.time)])[0]:
            overlaps += _earlier(time, _times(new_cells, roles, new.rows, reading), str(roles.time))
        table, sources = _joined(table, new, columns), [*sources, (new_cells, new.rows)]
        overlaps += _shared(table, layout.n_rows, groups, new.groups)
    _note_absent_classes(target, table.y[development], table.y[test_rows], notes)
    ids = [name for name in roles.drop if names_a_group(name)]
    return Prepared(
        roles,
        target,
        columns,
        left_out,
        table,
        layout,
        development,
        test_rows,
        n_unlabelled=int(np.isnan(y).sum()),
        copies=np.flatnonzero(copies != np.arange(len(copies))),
        given=given.predictions(roles.baseline, target, sources, reading, notes)
        if isinstance(roles.baseline, str)
        else None,
        sensitive=given.columns(roles.sensitive, roles.types, sources, reading),
        unused_ids=[cells.frame[name].gather(sources[0][1]) for name in ids],
        overlaps=tuple(overlaps),
        written=cells.frame[:: len(cells.frame) // _SPELLED_ROWS + 1],
        fingerprint=given.fingerprint(cells, roles.target),
    )


def cannot_split(roles: Roles, layout: Layout) -> InputError:
    if layout.time is not None:
        cause = f"{roles.time!r} has too few different times" + (" at which a new group begins" * bool(roles.group))
    elif roles.group is not None:
        cause = f"{roles.group!r} has too few groups"
    else:
        cause = "too few of them differ"
    return InputError(f"The rows cannot be split for training, validation and testing: {cause}.")


def _features(
    cells: Cells, roles: Roles, reading: Reading, notes: Notes
) -> tuple[list[Column], dict[str, str], pl.DataFrame]:
    """The columns to use, why each other one is left out, and the values of the first."""
    left_out = dict.fromkeys(roles.drop, "dropped")
    left_out |= {name: part for name, part in [(roles.group, "the groups"), (roles.weight, "the weights")] if name}
    left_out |= {roles.baseline: "the baseline"} if isinstance(roles.baseline, str) else {}
    left_out[roles.target], purpose = "the target", f"predict {roles.target!r} from"
    columns, left_out, typed = schema.usable(cells, left_out, roles.types or {}, purpose, reading, notes)
    del left_out[roles.target]
    return columns, left_out, typed


def _times(cells: Cells, roles: Roles, rows: Ints, reading: Reading) -> Floats:
    kind = (roles.types or {}).get(str(roles.time))
    return schema.times_of(cells, str(roles.time), kind, rows, reading).to_physical().cast(pl.Float64).to_numpy()


def _hold_out(layout: Layout, roles: Roles, seed: int, notes: Notes) -> tuple[Ints, Ints]:
    share = min(_TEST_SHARE, _ENOUGH_TEST_ROWS / layout.n_rows) if not (roles.group or roles.time) else _TEST_SHARE
    development, test = split(layout, [1 - share, share], seed)
    if len(development) < MIN_ROWS / 2 or len(test) < 2:
        raise cannot_split(roles, layout)
    if n_between := layout.n_rows - len(development) - len(test):
        notes.add(f"Left out {counted(n_between, 'row')} of the test period, whose groups begin before it.")
    return development, test


def _earlier(training: Floats, test: Floats, column: str) -> list[Finding]:
    n_rows = int(np.count_nonzero(test < training.max()))
    return _flattering("time_order", (column,), n_rows, len(test), "Found {} from before the end of training")


def _shared(joined: Labelled, n_rows: int, groups: pl.Series | None, test_groups: pl.Series | None) -> list[Finding]:
    n_test, n_seen = len(joined.y) - n_rows, int(np.count_nonzero(units_of(joined.typed, joined.y)[n_rows:] < n_rows))
    found = _flattering("duplicates", (), n_seen, n_test, "The training table has copies of {}")
    if groups is not None and test_groups is not None:
        n_known = int(np.count_nonzero(categories.positions(test_groups, tuple(groups.drop_nulls().unique())) >= 0))
        found += _flattering("group_overlap", (groups.name,), n_known, n_test, "The groups of {} are in training too")
    return found


def _flattering(kind: str, columns: tuple[str, ...], n_rows: int, n_test: int, words: str) -> list[Finding]:
    message = f"{words.format(counted(n_rows, 'test row'))}, which flatters the score."
    return [
        Finding(kind, "critical" if 2 * n_rows > n_test else "warning", columns, message, {"n_rows": n_rows})
    ] * bool(n_rows)


def _note_absent_classes(target: Target, training: Floats, test: Floats, notes: Notes) -> None:
    for y, part, effect in [(training, "training", "learn"), (test, "test", "be scored on")]:
        present = set(np.unique(y).tolist()) if target.labels else set()
        if absent := [name for number, name in enumerate(target.names) if number not in present]:
            notes.add(f"No {part} row has the label {listing(absent)}, so the model cannot {effect} it.")


def _joined(table: Labelled, test: Labelled, columns: Sequence[Column]) -> Labelled:
    def comparable(typed: pl.DataFrame) -> pl.DataFrame:
        words = [categories.as_text(typed[column.name]) for column in columns if column.kind in ("category", "text")]
        return typed.with_columns(words)

    typed = pl.concat([comparable(table.typed), comparable(test.typed)], how="vertical_relaxed")
    y, weight, units, rows = (np.append(first, second) for first, second in zip(table[1:-1], test[1:-1], strict=True))
    return Labelled(typed, y, weight, units, rows, None)
