"""The rows of the check: the user's, and made-up ones that reach missing values, unknown categories and split edges."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from whyfit.core.arrays import Array, Floats
from whyfit.core.errors import counted, listing
from whyfit.core.notes import Notes
from whyfit.data import categories, schema
from whyfit.data.cells import Reading
from whyfit.data.reading import read_cells
from whyfit.features.dense import Dense
from whyfit.features.encoding import Feature
from whyfit.learners.boosting.booster import Booster
from whyfit.learners.fitted import Model
from whyfit.learners.forests.adaboost import Committee
from whyfit.learners.forests.model import Forest
from whyfit.tabular.ensemble import Ensemble
from whyfit.tabular.export.columns import spellings
from whyfit.tabular.model import TableModel

_N_ROWS = 2_000
_SHARES = (0.8, 0.15, 0.05)  # of the unusual cells: those at an edge, missing and extreme
_EXTREMES = np.array([0.0, -0.0, 1e-300, -1e30, 1e30, -np.inf, np.inf])
_YEAR, _FARTHEST_DATE = 365.25 * 86_400, 8e9  # in seconds


def given(models: Sequence[TableModel], data: Any, reading: Reading) -> pl.DataFrame:
    """With each category in a spelling that the graph knows. A note says where that took a change."""
    features, notes = {each.column.name: each for model in models for each in model.encoder.features}, Notes()
    typed = schema.apply([each.column for each in features.values()], read_cells(data, reading, notes), reading, notes)
    typed = typed.cast({name: pl.Float64 for name, each in features.items() if each.column.kind == "number"})
    counts = Counter[str]()
    for feature in (each for model in models for each in model.encoder.features if each.column.kind == "category"):
        text = categories.as_text(typed[feature.column.name]).fill_null("")
        codes = categories.positions(text, feature.levels)
        odd = np.flatnonzero((codes != categories.UNKNOWN) & ~text.is_in([*spellings(feature)]).to_numpy())
        typed = typed.with_columns(
            text.scatter(odd, pl.Series(_written(feature)[codes[odd]].tolist(), dtype=pl.String))
        )
        counts += Counter({text.name: len(odd)})
    if counts:
        notes.add(
            f"Found {counted(counts.total(), 'cell')} in {listing([*counts])} with a spelling that whyfit recognises "
            "but the ONNX model takes for an unknown category. The check respelled them: do the same where you run it."
        )
    return typed


def made_up(models: Sequence[TableModel]) -> pl.DataFrame:
    """The first rows are typical ones from the background. Each later one has more of its cells replaced."""
    random, columns = np.random.default_rng(0), dict[str, pl.Series]()
    for model in models:
        typical, edges = random.choice(model.background.X, _N_ROWS), _edges(model.predictor)
        for position, feature in enumerate(model.encoder.features):
            first = int(model.encoder.owners.searchsorted(position))
            usual, *unusual = _cells(feature, typical[:, first], np.concatenate([[0.0], *edges[first]]), random)
            kind = random.choice(len(_SHARES), _N_ROWS, p=_SHARES)
            others = np.choose(kind, [random.choice(each, _N_ROWS) for each in unusual])
            cells = np.where(random.random(_N_ROWS) < np.linspace(0, 1, _N_ROWS), others, usual)
            columns.setdefault(feature.column.name, _typed(feature.column.kind, cells))
    return pl.DataFrame(columns)


def _cells(feature: Feature, typical: Floats, edges: Floats, random: np.random.Generator) -> list[Array]:
    """The usual cell of each row; then cells to draw from, for each of `_SHARES`."""
    if feature.column.kind == "category":
        written, codes = _written(feature), np.nan_to_num(typical, nan=categories.MISSING).astype(np.intp)
        known = np.array([*spellings(feature)], object)
        return [written[codes], known, written[[categories.MISSING]], written[[categories.UNKNOWN]]]
    near = [edges, np.nextafter(edges, np.inf), np.round(edges)]  # whole numbers are the likeliest to be in a cross
    if feature.column.kind == "date":
        near = [edges, edges + 1e-6, edges + random.uniform(-_YEAR, _YEAR, len(edges))]
    return [typical, np.concatenate(near), np.array([np.nan]), _EXTREMES]


def _written(feature: Feature) -> Array:
    """A cell for each code, those for missing and unknown counting from the end."""
    return np.array([*feature.levels, "", "never seen"], object)


def _typed(kind: str, cells: Array) -> pl.Series:
    if kind == "category":
        return pl.Series(cells.tolist(), dtype=pl.String)
    if kind == "number":
        return pl.Series(cells, nan_to_null=True)
    microseconds = np.round(cells.clip(-_FARTHEST_DATE, _FARTHEST_DATE) * 1e6)
    return pl.Series(microseconds, nan_to_null=True).cast(pl.Int64).cast(pl.Datetime("us"))


def _edges(ensemble: Ensemble) -> dict[int, list[Floats]]:
    """For each encoded column, the values at which some member's prediction jumps or bends."""
    edges = defaultdict(list)
    for voter in ensemble.voters:
        for position, fit in zip(voter.views, voter.fits, strict=True):
            view = ensemble.views[position]
            for columns, values in _cuts(view.preparation if isinstance(view.preparation, Dense) else fit.learner):
                order = np.argsort(columns, kind="stable")
                by_column = np.split(values[order], columns[order].searchsorted(1 + np.arange(len(view.kept))))
                for column, own in zip(view.kept.tolist(), by_column[:-1], strict=True):  # the rest are made columns'
                    edges[column].append(own[np.abs(own) < 1e100])
    return edges


def _cuts(part: Model | Dense) -> Iterator[tuple[Array, Floats]]:
    """Columns of a view, each with a value."""
    if isinstance(part, Dense):
        yield from ((part.sources, part.outputs[name]) for name in ("low", "high"))
    elif isinstance(part, Booster):
        yield np.repeat(part.bins.source, part.bins.edges.shape[1]), part.bins.edges.ravel()
    elif isinstance(part, Forest | Committee):
        trees = (part.forest if isinstance(part, Committee) else part).trees
        nodes = np.concatenate([tree.nodes[tree.splits[:100]] for tree in trees])  # few rows reach the later ones
        yield nodes["column"] >> 1, nodes["threshold"]
