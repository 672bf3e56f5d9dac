"""Finding the table in a grid of cells: its header, its rows, and what is neither."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np
import polars as pl

from whyfit.core.arrays import Ints, Mask
from whyfit.core.errors import InputError, counted
from whyfit.core.notes import Notes
from whyfit.data import numbers
from whyfit.data.cells import named
from whyfit.data.converting import spread
from whyfit.data.header import Head, Row

_FOOT_ROWS = 20
_CHANCE_SUM = 8  # rows; among so few, one may equal the sum of the others by chance
_TOTALS = r"(?i)^\W*((grand|sub)[ -]?)?(totals?|totale|totaal|sum|summe|somme|gesamt\w*|average|mean|合计|合計|итого)\b"


class Grid(NamedTuple):
    """Every row of a file or sheet, as text; an empty cell is null."""

    frame: pl.DataFrame
    lines: Ints  # where each row begins, from 1
    lengths: Ints  # how many cells each row was written with

    def rows(self, start: int, stop: int) -> list[Row]:
        return [tuple((cell or "").strip() for cell in row) for row in self.frame[start:stop].iter_rows()]


def find_table(grid: Grid, name: str, has_header: bool | None, notes: Notes) -> tuple[pl.DataFrame, Ints]:
    """The table's rows under its column names, and each row's line. Whatever is skipped is noted."""
    n_rows, width = grid.frame.shape
    n_head = max(50, min(200, 100_000 // max(width, 1)))
    head = Head(grid.rows(0, n_head), grid.lengths[:n_head].tolist())
    if not any(map(any, head.rows)):
        raise InputError(f"{name} is empty.")
    header, start = head.find(has_header)
    names = head.names(header)
    is_kept = np.arange(n_rows) >= start

    def skip(rows: Sequence[int] | Ints, what: str) -> None:
        if len(rows):
            is_kept[rows] = False
            lines = ", ".join(map(str, grid.lines[rows[:5]])) + (", ..." if len(rows) > 5 else "")
            notes.add(f"Skipped {what} of {name}: line{'s' * (len(rows) > 1)} {lines}.")

    skip([row for row in range(start) if row != header and any(head.rows[row])], "what is above the rows")
    if header is None:
        notes.add(
            f"{name} has no header, so its columns are 'column 1', 'column 2' and so on. If it has, give --header."
        )
    first = grid.frame.to_series(0).str.strip_chars(" \t\ufeff").fill_null("")
    n_filled = _count_filled(grid.frame, first)
    is_blank = n_filled == 0
    is_kept[n_rows - int(np.argmin(is_blank[::-1])) :] = False
    if width > 1:  # in a single column, a blank line is a missing value
        skip(np.flatnonzero(is_kept & is_blank), "the empty rows")
        is_odd = (n_filled == 1) | (grid.lengths != head.usual_length)
        skip(_comments(grid, first, np.flatnonzero(is_kept & is_odd)), "the comments")
        if header is not None:
            skip(_repeated_headers(grid, first, head.rows[header], is_kept, n_filled), "a repeated header")
        skip(_footer(grid, head, is_kept, n_filled), "what is below the rows")
        skip(_totals(grid, head, first, is_kept), "the totals")
    if not is_kept.any():
        raise InputError(f"{name} has a header but no rows.")

    rows = np.flatnonzero(is_kept)
    is_one_run = rows[-1] - rows[0] + 1 == len(rows)
    body = Grid(
        grid.frame[rows[0] : rows[-1] + 1] if is_one_run else grid.frame[rows],
        grid.lines[rows],
        grid.lengths[rows],
    )
    if header is not None and _has_row_names(body, int(grid.lengths[header])):
        names, header_length = ("", *names[:-1]), int(grid.lengths[header]) + 1
    else:
        header_length = head.usual_length if header is None else int(grid.lengths[header])
    _check_lengths(body, names, header_length, name, notes)
    used = [i for i, column in enumerate(body.frame) if names[i] or (column.str.strip_chars() != "").any()]
    columns = [body.frame.to_series(i) for i in used]
    return named(columns, [names[i] or f"column {i + 1}" for i in used], name, notes), body.lines


def _count_filled(frame: pl.DataFrame, first: pl.Series) -> Ints:
    counts = np.full(len(frame), frame.width)
    for column in filter(pl.Series.has_nulls, frame):
        counts -= column.is_null().to_numpy()
    doubtful = np.flatnonzero((first == "").to_numpy() & (counts > 0))  # these may hold nothing but spaces
    if len(doubtful):
        counts[doubtful] = frame[doubtful].select(pl.sum_horizontal(pl.all().str.strip_chars() != "")).to_series()
    return counts


def _comments(grid: Grid, first: pl.Series, odd_rows: Ints) -> Ints:
    """A row such as "#7,Oslo" is data, so a mark without a space after it counts only on a line of one cell."""
    starts = first.gather(odd_rows)
    is_bare = starts.str.starts_with("#").to_numpy() & (grid.lengths[odd_rows] == 1)
    return odd_rows.compress(starts.str.contains(r"^(#($|[\s#])|//\s|```)").to_numpy() | is_bare)


def _repeated_headers(grid: Grid, first: pl.Series, header: Row, is_kept: Mask, n_filled: Ints) -> list[int]:
    """Copies of the header, as where files were joined, each with the titles just above it."""
    candidates = np.flatnonzero((first == header[0]).to_numpy() & is_kept)
    if not len(candidates):
        return []
    is_same = [pl.nth(i).fill_null("").str.strip_chars() == header[i] for i in range(1, len(header))]
    found = []
    for row in candidates[grid.frame[candidates].select(pl.all_horizontal(is_same)).to_series().to_numpy()]:
        above = range(row - 1, max(row - 4, 0), -1) if len(header) > 2 else ()
        found += [*takewhile(lambda title: n_filled[title] <= 1, above), row]
    return sorted(row for row in found if is_kept[row])


def _footer(grid: Grid, head: Head, is_kept: Mask, n_filled: Ints) -> list[int]:
    """The last rows, if they are nearly empty and are set off from the table or do not fit it."""
    rows = np.flatnonzero(is_kept)
    tail = [*takewhile(lambda row: n_filled[row] <= max(head.usual_filled / 2, 1), rows[:0:-1][:_FOOT_ROWS])][::-1]
    blanks_are_rare = np.count_nonzero(n_filled[rows[0] : rows[-1]] == 0) < len(rows) / 2 if len(rows) else False
    for position, row in enumerate(tail):
        (cells,) = grid.rows(row, row + 1)
        is_prose = n_filled[row] == 1 and (grid.lengths[row] == 1 or (" " in cells[0] and head.misfits(cells) > 0))
        if head.usual_filled > 1 and (
            is_prose or (n_filled[row - 1] == 0 and blanks_are_rare and not head.fits(cells))
        ):
            return tail[position:]
    return []


def _totals(grid: Grid, head: Head, first: pl.Series, is_kept: Mask) -> list[int]:
    """Last rows that are called totals and are unlike the rest, or that add up the rest; and subtotals."""
    rows = np.flatnonzero(is_kept)
    found: list[int] = []
    while len(rows) > 2 and len(found) < 4:
        (cells,) = grid.rows(rows[-1], rows[-1] + 1)
        labels = pl.Series(cells).str.contains(_TOTALS).arg_true()
        is_unusual = head.misfits(cells) > 0 or any(not cells[i] for i in head.always_filled)
        is_named = len(labels) > 0 and not head.recurs(labels[0], cells[labels[0]])
        is_only_named = (
            is_named and pl.Series([cells[labels[0]]]).str.contains(rf"{_TOTALS}\W*($|[(:\d]|all|of|for)")[0]
        )
        has_words = any(cell for i, cell in enumerate(cells) if i not in head.number_columns)
        could_be_sum = is_named or (is_unusual and (len(rows) > _CHANCE_SUM or not has_words))
        if not ((is_only_named and is_unusual) or (could_be_sum and _adds_up(grid, head, rows, cells))):
            break
        found, rows = [*found, int(rows[-1])], rows[:-1]
    if found:  # only a table with a grand total is searched for subtotals
        is_subtotal = first.str.contains(r"(?i)^sub-?total\b|\S total$").to_numpy() & is_kept
        found += np.flatnonzero(is_subtotal).tolist()
    return sorted(set(found))


def _adds_up(grid: Grid, head: Head, rows: Ints, cells: Row) -> bool:
    """Whether the last of `rows` holds the sum of the others, in at least half of its number columns."""
    filled = [i for i in head.number_columns if cells[i]][:10]
    n_sums = 0
    for column in filled:
        text = grid.frame.to_series(column).gather(rows)
        values = numbers.parse(text, "," if numbers.decimal_mark(text) == "," else ".")
        others = values[:-1].drop_nulls()
        if values[-1] and (others != 0).sum() > 2:
            n_sums += abs(others.sum() - values[-1]) <= 1e-3 * abs(values[-1])
    return n_sums >= max(len(filled) / 2, 1)


def _has_row_names(body: Grid, header_length: int) -> bool:
    """R writes a name before each row and none above them."""
    if len(body.frame) < 2 or not np.all(body.lengths == header_length + 1):
        return False
    return not body.frame.to_series(header_length).is_null().all() and body.frame.to_series(0).is_unique().all()


def _is_displaced(column: pl.Series, is_short: Mask) -> bool:
    """Whether the short lines have words where the others have numbers."""
    short, full = (numbers.tidy(spread(column.filter(rows))).drop_nulls() for rows in (is_short, ~is_short))
    return full.str.contains(r"\d").sum() > 0.95 * len(full) and short.str.contains(r"\d").sum() < len(short) / 2


def _check_lengths(body: Grid, names: Row, header_length: int, name: str, notes: Notes) -> None:
    """A row with a cell too many or too few has its values under the wrong names, unless the odd cells are empty."""
    n_named = max((i + 1 for i, text in enumerate(names) if text), default=header_length)
    is_long, is_short = np.zeros(len(body.lines), bool), body.lengths < n_named
    for column in body.frame.get_columns()[header_length:]:
        is_long |= (column.str.strip_chars() != "").fill_null(False).to_numpy()
    usual = int(np.bincount(body.lengths).argmax())
    is_long |= (body.lengths > max(usual, header_length)) & (np.mean(body.lengths > usual) < 0.01)
    ends_empty = body.frame.to_series(n_named - 1).is_null().to_numpy()
    is_habit = 2 < is_short.sum() < len(is_short) and np.all(
        ends_empty == is_short
    )  # some programs never write empty last cells
    is_habit = is_habit and not any(_is_displaced(column, is_short) for column in body.frame)
    if (is_wrong := is_long if is_habit else is_long | is_short).any():
        row = int(is_wrong.argmax())
        raise InputError(
            f"Line {body.lines[row]} of {name} has {counted(body.lengths[row], 'cell')} where the table has "
            f"{header_length} ({counted(is_wrong.sum(), 'such line')}). Mend it: look for a separator that is "
            "missing, or that stands in a value without quotes."
        )
    if is_habit:
        notes.add(
            f"{counted(is_short.sum(), 'line')} of {name} end early, from line {body.lines[is_short.argmax()]}; "
            "their last cells count as empty."
        )
