"""Telling titles, the header and data apart, from the first rows of a grid."""

import re
from collections import Counter
from itertools import pairwise
from statistics import mean, median_high, mode
from typing import TypeAlias

from whyfit.data.numbers import MISSING_WORDS

Row: TypeAlias = tuple[str, ...]  # stripped; an empty cell is ""

_FIGURE = re.compile(r"[-+−($€£¥ ]*[.,]?\d[\d\s.,:/'’+-]*([eET][-+]?\d[\d:.+-]*Z?)?[-%)$€£ ]*|[-+]?inf")
_YEAR = re.compile(r"(18|19|20|21)\d\d")
_DATE = re.compile(r"\d+([-/.])\d+\1\d+.*")
_NO_UNIT = re.compile(r"(?i)[<>~≤≥\d].*|unk\w*|not .*|no data|n\.?d\.?|tbd|pending|trace")
_RULE = re.compile(r"[-=:+ ]{3,}")


class Head:
    """The first rows of a grid, and what its columns are like going by the later of them."""

    def __init__(self, rows: list[Row], lengths: list[int]) -> None:
        self.rows, self._lengths = rows, lengths
        self._filled = [sum(map(bool, row)) for row in rows]
        used = [i for i, row in enumerate(rows) if any(row) and not _is_comment(row)] or [0]
        later = used[len(used) // 2 :]
        self.usual_filled = median_high(self._filled[i] for i in later) if rows else 0
        self.usual_length = mode(lengths[i] for i in later) if rows else 0
        self._body = [rows[i] for i in later if self._filled[i] > self.usual_filled / 2] if rows else []
        self._counts = [Counter(filter(None, cells)) for cells in zip(*(rows[i] for i in used if rows), strict=True)]
        self.number_columns, self.always_filled = [], []
        for column, cells in enumerate(zip(*self._body, strict=True)):
            present = [cell for cell in cells if cell.lower() not in MISSING_WORDS]
            if present and sum(map(_is_figure, present)) >= 0.75 * len(present):
                self.number_columns.append(column)
            if cells.count("") <= 1 < len(cells):
                self.always_filled.append(column)

    def find(self, has_header: bool | None) -> tuple[int | None, int]:
        """The header's row, if there is one, and the first row after it and its units."""
        is_full = [filled > self.usual_filled / 2 for filled in self._filled]
        full = [i for i, row in enumerate(self.rows) if is_full[i] and not _is_comment(row)] or [0]
        if has_header is False:
            return None, full[0]
        first_data = next((i for i in full if self._is_data(i)), len(self.rows))
        above = [i for i in full if i < first_data]
        above = above or [i for i in range(first_data) if is_full[i] and self._lengths[i] == self.usual_length][-1:]
        if not above:
            while (
                0 < first_data < len(self.rows)
                and self._lengths[first_data - 1] == self.usual_length
                and self.fits(self.rows[first_data - 1])
            ):
                first_data -= 1
            return (first_data, first_data + 1) if has_header else (None, first_data)
        header = max(above, key=lambda i: min(self._n_names(i), max(self.usual_filled, self._n_names(first_data))))
        return header, header + 1 + self._is_second_header(header + 1)

    def names(self, header: int | None) -> Row:
        if header is None:
            return ("",) * len(self.rows[0])
        first, *others = self.rows[header]
        return (re.sub(r"^# +(?!of )", "", first), *others)

    def misfits(self, row: Row) -> int:
        """How many number columns have words in this row."""
        cells = (row[column] for column in self.number_columns)
        return sum(cell.lower() not in MISSING_WORDS and not _is_figure(cell) for cell in cells)

    def fits(self, row: Row) -> bool:
        """Whether a row with few cells has two or more that are like those of their columns, and none that is not."""
        votes = self._category_votes(row)
        n_figures = sum(_is_figure(row[column]) for column in self.number_columns)
        return not self.misfits(row) and all(votes) and n_figures + len(votes) >= 2

    def recurs(self, column: int, cell: str) -> bool:
        return self._counts[column][cell] > 1

    def _n_names(self, i: int) -> int:
        """A row of group names above the header has gaps or repeats. The first column often has no name."""
        if i >= len(self.rows):
            return 0
        row = self.rows[i]
        return sum(map(bool, row)) + (not row[0]) - (len(set(row) - {""}) <= self._filled[i] / 2)

    def _category_votes(self, row: Row) -> list[bool]:
        """For each column of a few recurring words, whether this row has one of them."""
        copies, numbers = self.rows.count(row), set(self.number_columns)
        return [
            counts[cell] > copies
            for column, (cell, counts) in enumerate(zip(row, self._counts, strict=True))
            if cell and column not in numbers and len(counts) <= counts.total() / 2
        ]

    def _is_data(self, i: int) -> bool:
        row = self.rows[i]
        figures = [row[column] for column in self.number_columns if _is_figure(row[column])]
        if self.misfits(row) or self._lengths[i] < self.usual_length or self._has_numbers_for_names(i):
            return False
        votes = self._category_votes(row)
        return len(figures) + sum(votes) > len(votes) - sum(votes)

    def _has_numbers_for_names(self, i: int) -> bool:
        """Years or dates over other numbers, or even steps such as pandas' 0, 1, 2 or a spectrum's 400, 410, 420."""
        columns = [column for column in self.number_columns if _is_figure(self.rows[i][column])]
        below = self.rows[i + 1 : i + 20]
        if not (columns and below):
            return False
        for shape in (_YEAR, _DATE):
            shares = [mean(bool(shape.fullmatch(row[column])) for row in below) for column in columns]
            if all(shape.fullmatch(self.rows[i][column]) for column in columns) and mean(shares) < 0.1:
                return len(columns) > 1 or not any(_is_near(self.rows[i][columns[0]], row[columns[0]]) for row in below)
        columns = [column for column, cell in enumerate(self.rows[i]) if _is_figure(cell)]
        fewest = 2 if self.rows[i][:3] == ("", "0", "1") else 3 if self.rows[i][columns[0]] == "0" else 4
        is_even, next_is_even = (_has_even_steps(row, columns) for row in (self.rows[i], below[0]))
        return len(columns) >= fewest and is_even and not next_is_even

    def _is_second_header(self, i: int) -> bool:
        """A rule under the names, or a row of units."""
        if i >= len(self.rows) - 1 or not any(row := self.rows[i]):
            return False
        if all(_RULE.fullmatch(cell) for cell in row if cell):
            return True
        if self._filled[i] == 1 < self.usual_filled - 1 and row[0] and not self.rows[i - 1][0]:
            return True  # the name of pandas' index, on a line of its own
        over_numbers = [(column, row[column]) for column in self.number_columns]
        if any(map(_is_figure, row)) or any(self._category_votes(row)):
            return False
        if any(_NO_UNIT.fullmatch(cell) or self.recurs(column, cell) for column, cell in over_numbers):
            return False
        is_only_units = sum(bool(row[column]) for column in self.number_columns) == self._filled[i]
        return self.misfits(row) >= (1 if is_only_units else 2)


def _is_figure(cell: str) -> bool:
    """Whether a cell looks like a number, a date or a time."""
    return len(cell) < 100 and _FIGURE.fullmatch(cell) is not None


def _has_even_steps(row: Row, columns: list[int]) -> bool:
    cells = [row[column] for column in columns]
    if not all(map(str.isdecimal, cells)):
        return False
    steps = {int(after) - int(before) for before, after in pairwise(cells)}
    return len(steps) == 1 and steps != {0}


def _is_near(year: str, cell: str) -> bool:
    """Whether a number that looks like a year could be one more of a column that has this cell."""
    return cell.isdecimal() and int(year) / 3 < int(cell) < int(year) * 3


def _is_comment(row: Row) -> bool:
    return row[0].startswith(("# ", "##", "// ")) or (row[0].startswith("#") and not any(row[1:]))
