"""The keys of a request's rows, matched with a model's columns one row at a time."""

from collections.abc import Collection, Iterable, Sequence
from functools import cache
from typing import Any

import polars as pl

from whyfit.core.actions import BadRequest, Fault, Json
from whyfit.core.errors import InputError, counted, listing
from whyfit.core.notes import Notes
from whyfit.core.printable import printable
from whyfit.data import limits
from whyfit.data.cells import Cells
from whyfit.data.frames import flat_items

_DEEPEST = 8


class Keys:
    def __init__(self, names: Iterable[str], unused: Collection[str]) -> None:
        """`unused` are the training table's other columns, which a row may bring without a warning."""
        self._names = dict.fromkeys(names)
        self._expected = {*self._names, *unused}

    def matched(self, rows: Sequence[Json], notes: Notes) -> list[Json]:
        """Each row with every name. As in a table, case and spacing may differ, and `a.b` may be nested.

        >>> notes = Notes(is_silent=True)
        >>> Keys(["home.city", "Age", "plan"], ()).matched([{"home": {"city": "Oslo"}, "age": 7}], notes)
        [{'home.city': 'Oslo', 'Age': 7, 'plan': None}]
        >>> notes.messages
        ["1 row lacked a key, which counted as missing: 'plan'."]
        """
        match, matched, n_lacking = cache(self._match), [], 0
        absent, ignored = dict[str, None](), dict[str, None]()
        for position, row in enumerate(rows):
            if not {list, dict}.isdisjoint(map(type, row.values())):
                row = self._flattened(row, position)
            if row.keys() >= self._names.keys() and row.keys() <= self._expected:
                matched.append(row)
                continue
            try:
                keys = match(tuple(row))
            except InputError as error:
                raise BadRequest(Fault(str(error), position)) from None
            matched.append({name: None if key is None else row[key] for name, key in keys.items()})
            absent |= {name: None for name, key in keys.items() if key is None}
            ignored |= dict.fromkeys(key[:60] for key in sorted(row.keys() - self._expected - {*keys.values()}))
            n_lacking += None in keys.values()
        if absent:
            notes.add(f"{counted(n_lacking, 'row')} lacked a key, which counted as missing: {listing([*absent])}.")
        if ignored:
            notes.add(f"Ignored {counted(len(ignored), 'key')} that the model does not know: {listing([*ignored])}.")
        return matched

    def _match(self, keys: tuple[str, ...]) -> dict[str, str | None]:
        limits.check_shape("The row", 1, len(keys))
        exact = self._names.keys() & keys
        others = [key for key in keys if key not in exact and key == printable(key)]
        lacking = [name for name in self._names if name not in exact]
        found = Cells(pl.DataFrame(schema=others), "The row").match(lacking) if lacking and others else []
        return {name: name if name in exact else None for name in self._names} | dict(zip(lacking, found, strict=False))

    def _flattened(self, row: Json, position: int) -> Json:
        """An object that stands in a column's own place stays, to be refused there."""
        for key, value in row.items():
            if _is_deeper(value, _DEEPEST):
                raise BadRequest(Fault(f"It is nested more than {_DEEPEST} deep.", position, key[:60]))
        return dict(flat_items(row)) | {key: row[key] for key in filter(None, self._match(tuple(row)).values())}


def _is_deeper(value: Any, depth: int) -> bool:
    if not isinstance(value, list | dict):
        return False
    return not depth or any(_is_deeper(item, depth - 1) for item in (value.values() if type(value) is dict else value))
