"""Baskets from lines, lists, order-item rows or a table of flags."""

import ast
import itertools
import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from whyfit.core.arrays import Array
from whyfit.core.errors import InputError, counted, listing
from whyfit.core.notes import Notes
from whyfit.data import categories, frames, ragged
from whyfit.data.cells import Cells, Reading
from whyfit.data.numbers import MISSING_WORDS
from whyfit.data.reading import read_cells, read_lines
from whyfit.explore.baskets.layout import NO, YES, Layout, is_remark
from whyfit.learners.itemsets.baskets import Baskets

_BATCH = 500  # baskets; more would outlive the garbage collector's first generation
_FOR_ROWS = "If each row is one item of an order, name the two columns: --order COLUMN --item COLUMN."


class Loaded(NamedTuple):
    baskets: Baskets
    names: pl.Series  # of the items, in order


def load(data: Any, order: str | None, item: str | None, reading: Reading, notes: Notes) -> Loaded:
    if order is not None and item is None:
        raise InputError("--order needs --item, the column that names what was in the order.")
    if item is not None:
        cells = read_cells(data, reading, notes)
        return _from_lists(cells, item, notes) if order is None else _from_rows(cells, order, item, notes)
    is_listed = isinstance(data, list | tuple | Iterator) or getattr(data, "ndim", 0) == 1
    data = list(data) if is_listed else data
    if is_listed and not (data and isinstance(data[0], Mapping)):
        if any(issubclass(kind, str | bytes) or not issubclass(kind, Collection) for kind in set(map(type, data))):
            raise InputError("Each basket must be a list of items, as in [['milk', 'bread'], ['milk']].")
        return _from_records(data, notes)
    source = read_lines(data, reading, notes)
    return _from_flags(source, notes) if isinstance(source, Cells) else _from_lines(source, reading, notes)


def _from_lines(lines: ragged.Lines, reading: Reading, notes: Notes) -> Loaded:
    layout, has_header = Layout(lines.records()), reading.get("header")
    if layout.has_flags():
        return _from_flags(lines.as_table(), notes)
    if layout.is_table():
        doubt = f"{lines.name} looks like a table, which begins with {listing(layout.first)}. {_FOR_ROWS}"
        if has_header is None:
            raise InputError(
                f"{doubt} If one column lists each basket's items, give --item alone. If each line is a basket after "
                "all, give --no-header, or --header to skip the first."
            )
        notes.add(f"Read each line as a basket, although {doubt}")
    n_above = layout.n_titles + (layout.has_labels() if has_header is None else has_header)
    if n_above:
        notes.add(f"Skipped {counted(n_above, 'line')} above the baskets of {lines.name}.")
    records: Iterable[Sequence[str]] = itertools.islice(_filled(lines, notes), n_above, None)
    if layout.is_packed():
        records = _unpacked([record[0] for record in records], lines.name, notes)
    elif layout.has_ids():
        notes.add(f"Left out the first cell of each line of {lines.name}: it is the basket's number or size.")
        records = (record[1:] for record in records)
    return _from_records(records, notes)


def _filled(lines: ragged.Lines, notes: Notes) -> Iterator[Sequence[str]]:
    n_skipped = 0
    for record in lines.records():
        if any(map(str.strip, record)) and not is_remark(record[0]):
            yield record
        else:
            n_skipped += 1
    if n_skipped:
        notes.add(f"Skipped {counted(n_skipped, 'line')} of {lines.name} with no item: empty, or a comment.")


def _unpacked(lists: list[str], name: str, notes: Notes) -> Iterator[Sequence[str]]:
    """The items of cells such as `milk, bread` or `["milk", "bread"]`."""
    for parse in (json.loads, ast.literal_eval) if all(cell[:1] in "[" for cell in lists) else ():
        with suppress(ValueError, SyntaxError, TypeError, RecursionError):
            return iter([[*parse(cell or "[]")] for cell in lists])
    text = "".join(cell.replace("\n", ",").removeprefix("[").removesuffix("]") + "\n" for cell in lists).encode()
    return ragged.splitter(text, name, notes)()


def _from_lists(cells: Cells, item: str, notes: Notes) -> Loaded:
    lists = categories.as_text(cells.frame[cells.find(item)]).fill_null("")
    if not lists.str.contains(r"[,;|\t\n]").any():
        raise InputError(f"No cell of column {lists.name!r} lists several items. {_FOR_ROWS}")
    return _from_records(_unpacked(lists.to_list(), f"column {lists.name!r}", notes), notes)


def _from_records(records: Iterable[Collection[Any]], notes: Notes) -> Loaded:
    numbers: dict[Any, int] = defaultdict(itertools.count().__next__)
    sizes, codes, records = [np.empty(0, np.int64)], [np.empty(0, np.int32)], iter(records)
    while batch := [*itertools.islice(records, _BATCH)]:
        sizes.append(np.fromiter(map(len, batch), np.int64, len(batch)))
        items = map(numbers.__getitem__, itertools.chain.from_iterable(batch))
        try:
            codes.append(np.fromiter(items, np.int32, sizes[-1].sum()))
        except TypeError as error:
            raise InputError(f"An item must be a text or a number, but a basket has an {error}.") from error
    spellings = frames.from_object({"item": np.fromiter(numbers, object)}, notes).frame["item"]
    return _named(np.concatenate(sizes), np.concatenate(codes), spellings, notes)


def _from_rows(cells: Cells, order: str, item: str, notes: Notes) -> Loaded:
    orders, items = cells.frame[cells.find(order)], cells.frame[cells.find(item)]
    if orders.name == items.name:
        raise InputError(f"--order and --item both name the column {items.name!r}. Name two different ones.")
    orders, items = (categories.as_text(column).str.strip_chars() for column in (orders, items))
    is_whole = ~orders.str.to_lowercase().is_in(MISSING_WORDS) & (orders != "") & (items != "")
    rows = pl.DataFrame({"order": orders, "item": items}).filter(is_whole)
    if n_lacking := len(orders) - len(rows):
        notes.add(f"Skipped {counted(n_lacking, 'row')} of {cells.name} without an order or without an item.")
    spellings = rows["item"].unique()
    grouped = rows.group_by("order", maintain_order=True).agg(pl.col("item").cast(pl.Enum(spellings)).to_physical())
    return _named(grouped["item"].list.len().to_numpy(), grouped["item"].explode().to_numpy(), spellings, notes)


def _from_flags(cells: Cells, notes: Notes) -> Loaded:
    flags = {column.name: _as_flags(column) for column in cells.frame}
    others = [name for name, column in flags.items() if column is None]
    items = {name: np.flatnonzero(column) for name, column in flags.items() if column is not None}
    is_row_a_basket = not others or any(cells.frame[name].is_unique().all() for name in others)
    if len(items) < max(len(others), 2) or not is_row_a_basket:
        raise InputError(
            f"{cells.name} has columns that are not flags such as 0 and 1: {listing(others or [*flags])}. {_FOR_ROWS} "
            "If one column lists each basket's items, give --item alone."
        )
    if others:
        notes.add(f"Left out the columns that are not flags such as 0 and 1: {listing(others)}.")
    sizes = np.array([*map(len, items.values())])
    baskets = Baskets.of(sizes, np.concatenate([*items.values()]), len(cells.frame)).holders()
    return _named(baskets.sizes, baskets.items, pl.Series([*items]), notes)


def _as_flags(column: pl.Series) -> Array | None:
    if column.dtype == pl.Boolean:
        return column.fill_null(False).to_numpy()
    written = column.drop_nulls().unique()
    words = categories.as_text(written).str.strip_chars().str.to_lowercase().fill_null("")
    if not words.is_in(YES | NO).all():
        return None
    return column.is_in(written.filter(words.is_in(YES)).implode()).fill_null(False).to_numpy()


def _named(sizes: Array, codes: Array, spellings: pl.Series, notes: Notes) -> Loaded:
    """Baskets of `codes`, which are positions in `spellings`, with one item for all spellings of a name."""
    spellings = categories.as_text(spellings)
    merged, _, n_merged = categories.merge_spellings(spellings)
    if n_merged:  # only now does it matter which is the most frequent
        notes.add(f"Merged {counted(n_merged, 'spelling')} of items into others that differ only in case.")
        merged = categories.merge_spellings(pl.concat([spellings, spellings.gather(codes)]))[0][: len(spellings)]
    numbers = merged.rank("dense").fill_null(0).to_numpy().astype(np.int32) - 1
    names = merged.drop_nulls().unique().sort()
    if names.is_empty():
        raise InputError("There is no item in any basket.")
    return Loaded(Baskets.of(sizes, numbers[codes], len(names)), names)
