"""Telling lines of baskets from a table, by the first lines of a file."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice, pairwise

YES = frozenset(["1", "1.0", "1,0", "true", "t", "yes", "y", "x", "wahr", "vrai"])
NO = frozenset(["0", "0.0", "0,0", "false", "f", "no", "n", "falsch", "faux", "", "?", "na", "n/a", "nan"])

_N_LINES = 2000
_MOST_TITLES = 6
_FEW_LINES = 10
_LABEL = re.compile(r"(?i)(item|product|basket|transaction|order)(s|\(s\))?([ _]?(list|name|id))?|t?id")
_REMARK = re.compile(r"(#|##|//) |sep=|```")


def is_remark(cell: str) -> bool:
    """Whether a line that begins with this cell is a comment."""
    return _REMARK.match(cell) is not None


class Layout:
    def __init__(self, records: Iterable[Sequence[str]]) -> None:
        lines = [[cell.strip() for cell in record] for record in islice(records, _N_LINES)]
        lines = [line if any(line) and not is_remark(line[0]) else [] for line in lines]
        self._counts = Counter(cell for line in lines for cell in line if cell)
        self._do_recur = len(self._counts) < self._counts.total() / 2  # or a line of new words would show nothing
        gaps = [i for i, line in enumerate(lines[:_MOST_TITLES]) if not line and all(map(self._is_new, lines[:i]))]
        self.n_titles = sum(map(bool, lines[: max(gaps, default=0)]))  # lines that are set off above the rest
        self.first, *self._body = [*filter(None, lines)][self.n_titles :] or [[]]

    def has_flags(self) -> bool:
        """Whether most columns hold nothing but yes and no, as no list of items does."""
        body = self._body[len(self._body) // 10 :]
        columns = [{cell.lower() for cell in column} for column in zip(*body, strict=False)]
        n_flags = sum(column <= YES | NO for column in columns if column != {""})
        is_even = len(columns) >= max(map(len, body), default=0)
        return is_even and n_flags >= 2 and n_flags >= sum(column != {""} for column in columns) / 2

    def has_labels(self) -> bool:
        """Whether the first line is such as "Items", or "Item 1,Item 2,Item 3"."""
        cells = [cell for cell in self.first if cell]
        named = [cell for cell in cells if not _LABEL.fullmatch(cell)]
        numbered = [match for cell in named[-3:] if (match := re.fullmatch(r"(\D*)(\d{1,4})", cell))]
        steps = {(a[1] == b[1], int(b[2]) - int(a[2])) for a, b in pairwise(numbered)}
        is_series = steps == {(True, 1)} and len(cells) >= max(map(_extent, self._body), default=0)
        is_even = {len(line) for line in self._body[len(self._body) // 2 : -1]} == {len(self.first)}
        return self._is_new(self.first) and (is_series or (not named and (len(cells) == 1 or not is_even)))

    def has_ids(self) -> bool:
        """Whether each line begins with a cell that is nowhere else, as an order's number is, or with its size."""
        if len({line[0] for line in self._body}) > 2 and all(line[0] == str(_extent(line) - 1) for line in self._body):
            return True
        are_new = all(self._counts[line[0]] == 1 for line in self._body)
        n_others = self._counts.total() - len(self._body)
        return are_new and len(self._body) >= _FEW_LINES and 0 < len(self._counts) - len(self._body) < n_others / 2

    def is_table(self) -> bool:
        """Whether the lines have a header, or are all alike and have a column of its own kind."""
        if not self._body:
            return False
        extents = Counter(map(_extent, self._body))
        width, n_usual = extents.most_common(1)[0]
        n_long = sum(len(line) == len(self.first) for line in self._body)
        is_short = len(self._body) < _FEW_LINES  # then one odd line is no title or total
        is_even = width > 1 and n_usual >= 0.9 * len(self._body) - (not is_short)
        is_widest = _extent(self.first) >= max(*extents, 2)
        could_be_header = (is_even or (self._do_recur and n_long >= 0.9 * len(self._body))) and not self.has_labels()
        if is_widest and could_be_header and all(self._counts[cell] == 1 for cell in self.first if cell):
            return True
        if not is_even or (is_short and (_extent(self.first) != width or len(self._counts) == width)):
            return False
        columns = [Counter(line[i] for line in self._body if i < len(line) and line[i]) for i in range(width)]
        everywhere = sum(columns, Counter[str]())
        return any(sum(n for cell, n in own.items() if everywhere[cell] > n) < own.total() / 3 for own in columns)

    def is_packed(self) -> bool:
        """Whether each line is one cell that lists its items, as where a spreadsheet has put it in quotes."""
        lines = [self.first, *self._body]
        n_lists = sum(bool(re.search("[,;|]", line[0])) for line in lines if line)
        return max(map(_extent, lines)) == 1 and n_lists > len(lines) / 4

    def _is_new(self, line: list[str]) -> bool:
        return self._do_recur and all(self._counts[cell] == 1 for cell in line if cell)


def _extent(line: list[str]) -> int:
    """The line's length without its padding."""
    return max((i + 1 for i, cell in enumerate(line) if cell), default=0)
