"""A table before its columns have kinds, and the options for getting one."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypedDict

import polars as pl

from whyfit.core.arrays import Ints
from whyfit.core.errors import InputError, listing, unknown
from whyfit.core.notes import Notes


class Reading(TypedDict, total=False):
    """How to read a file, for the cases that its content does not settle."""

    encoding: str | None
    sheet: str | int | None  # a name, or a position from 1
    header: bool | None
    decimal: Literal[".", ","] | None
    dates: Literal["day-first", "month-first", "year-first"] | None


@dataclass(frozen=True)
class Cells:
    """Columns of text where the format has no types, and of the format's own types where it has."""

    frame: pl.DataFrame
    name: str  # for messages: "'churn.csv'" or "The table"
    lines: Ints | None = None  # where each row begins in the file, from 1
    separator: str = ""
    categories: frozenset[str] = field(default_factory=frozenset)  # columns that the source declares as such
    has_numbers: bool = False  # the source has real numbers, now text, which show nothing about its decimal mark
    is_sparse: bool = False  # a column that is absent holds zeros
    whole: pl.DataFrame | None = None  # the table from which `only` took these columns

    def only(self, names: Sequence[str]) -> "Cells":
        return replace(self, frame=pl.DataFrame([self.frame[name] for name in names]), whole=self.frame)

    def place(self, row: int) -> str:
        """Where a user finds this row."""
        return f"row {row + 1:,}" if self.lines is None else f"line {self.lines[row]}"

    def find(self, wanted: str) -> str:
        """The column that a name given by the user stands for."""
        (found,) = self.match([wanted])
        if found is None:
            raise unknown("column", wanted, self.frame.columns)
        return found

    def match(self, wanted: Sequence[str]) -> list[str | None]:
        """For each name, the column of that name; or else the one that differs only in case and spacing."""
        names = set(self.frame.columns)
        by_key = defaultdict(list)
        for name in sorted(names.difference(wanted)):
            by_key[_key(name)].append(name)
        found: list[str | None] = []
        for name in wanted:
            candidates = [name] if name in names else by_key[_key(str(name))]
            if len(candidates) > 1:
                raise InputError(f"{name!r} could be any of {listing(candidates)}. Rename all but one.")
            found.append(candidates[0] if candidates else None)
        return found


def _key(name: str) -> str:
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())


def named(columns: Iterable[pl.Series], names: Iterable[object], source: str, notes: Notes) -> pl.DataFrame:
    """A frame of `columns` under tidied `names`. A repeated name is refused unless its column is a mere copy."""
    kept: dict[str, tuple[int, pl.Series]] = {}
    for position, (column, given) in enumerate(zip(columns, names, strict=True), 1):
        name = " ".join(unicodedata.normalize("NFC", str(given)).split()) or f"column {position}"
        if name.startswith("^") and name.endswith("$"):
            name += " "  # or Polars would take it for a pattern, and find no column
        if name not in kept:
            kept[name] = position, column
        elif kept[name][1].equals(column):
            notes.add(f"Skipped column {position}, a copy of column {kept[name][0]}, {name!r}.")
        else:
            raise InputError(
                f"{source} has the name {name!r} twice, for columns {kept[name][0]} and {position}. Rename one."
            )
    return pl.DataFrame({name: column for name, (_, column) in kept.items()})


def as_list(names: Sequence[str] | str | None) -> list[str]:
    return [names] if isinstance(names, str) else list(() if names is None else names)


def with_kept(cells: Cells, keep: Sequence[str] | str, columns: dict[str, Any]) -> pl.DataFrame:
    kept = [cells.frame[cells.find(name)] for name in dict.fromkeys(as_list(keep))]
    if clashes := [column.name for column in kept if column.name in columns]:
        raise InputError(f"Cannot keep {clashes[0]!r}: the output has a column of that name.")
    return pl.DataFrame({column.name: column for column in kept} | columns)
