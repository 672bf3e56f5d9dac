"""Which unlabelled rows are most worth a label: those that the model is unsure of, and that stand for others."""

from typing import Any, Unpack

import numpy as np
import polars as pl

from whyfit.core import blas
from whyfit.core.arrays import Floats
from whyfit.core.errors import InputError
from whyfit.core.notes import Notes
from whyfit.data import schema
from whyfit.data.cells import Reading
from whyfit.data.reading import read_cells
from whyfit.diagnosis.truth import tilted
from whyfit.features.dense import Dense
from whyfit.tabular.mistakes import beside
from whyfit.tabular.model import single

_POOL, _MOST_POOLED = 5, 3_000  # times the rows wanted, among which they are spread


def worth_labelling(model: Any, data: Any, count: int = 100, **reading: Unpack[Reading]) -> pl.DataFrame:
    """`count` rows, best first, each after its `row` number and the model's `doubt`.

    The doubt is one less the gap between the two likeliest classes, or the width from `low` to `high`. Rows that
    have the target already, and copies, are passed over.
    """
    if not isinstance(count, int | np.integer) or count < 1:
        raise InputError(f"The count must be a whole number from 1 up, not {count!r}.")
    notes, target = Notes(), single(model).target
    cells = read_cells(data, reading, notes)
    typed = schema.apply(model.encoder.columns, cells, reading, notes)
    is_open = typed.hash_rows().is_first_distinct().to_numpy()
    if cells.match([target.column.name])[0]:
        is_open = is_open & np.isnan(target.encode(schema.apply([target.column], cells, reading, notes).to_series()))
    if not len(rows := np.flatnonzero(is_open)):
        raise InputError(f"{cells.name} has no row without a {target.column.name!r}.")
    predicted = model.predict_typed(typed[rows], notes)
    if model.bands is None:
        second, first = np.sort(tilted(predicted, target.positive, model.threshold), axis=1)[:, -2:].T
        doubt = 1 - (first - second)
    else:
        doubt = np.ptp(model.bands.around(predicted), axis=0)
    shuffled = np.random.default_rng(0).permutation(len(rows))  # many rows have the same width
    pool = shuffled[np.argsort(-doubt[shuffled], kind="stable")][: max(min(_POOL * count, _MOST_POOLED), count)]
    if count < len(pool):
        X = model.encoder.transform(typed[rows[pool]])
        pool = pool[_spread(Dense.fit(X, model.encoder.is_category, "squashed").apply(X), doubt[pool], count)]
    return beside(pl.DataFrame({"row": rows[pool] + 1, "doubt": doubt[pool]}), cells, rows[pool].tolist())


def _spread(X: Floats, doubt: Floats, count: int) -> list[int]:
    """Each next row is the one that brings the others, weighted by their doubt, nearest to a chosen one."""
    squares = (X**2).sum(axis=1)
    with blas.one_thread():
        distances = np.sqrt(np.maximum(squares[:, None] + squares - 2 * X @ X.T, 0)).astype(np.float32)
    nearest, hopes, chosen = np.full(len(X), distances.max()), np.full(len(X), np.inf), list[int]()
    while len(chosen) < count:  # a row's gain only falls, so an old one is a bound
        best = int(hopes.argmax())
        hopes[best] = (np.maximum(nearest - distances[best], 0) * doubt).sum()
        if hopes[best] >= hopes.max():
            nearest, hopes[best] = np.minimum(nearest, distances[best]), -np.inf
            chosen.append(best)
    return chosen
