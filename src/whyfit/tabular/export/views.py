"""From the encoder's array to what one learner sees."""

import math
from collections.abc import Callable

import numpy as np

from whyfit.features.arithmetic import Operation, Term
from whyfit.features.dense import SQUASHED, Dense, Ordered
from whyfit.features.imputation import FARTHEST, N_ROUNDS, Chained
from whyfit.features.views import View
from whyfit.tabular.export import hashing
from whyfit.tabular.export.graph import Value

_OPERATIONS: dict[Operation, Callable[[Value, Value], Value]] = {
    "*": Value.__mul__,
    "/": Value.__truediv__,
    "-": Value.__sub__,
    "+": Value.__add__,
    "log": lambda values, _: values.then("Sign") * _log1p(values.then("Abs")),
    "root": lambda values, _: values.then("Sign") * values.then("Abs").then("Sqrt"),
}


def seen(view: View, X: Value) -> Value:
    X = _imputed(view.imputation, X, view.n_columns) if view.imputation and len(view.imputation.columns) else X
    parts = [X.columns(view.kept)] if len(view.kept) else []
    parts += [_term(term, X) for term in view.arithmetic.terms]
    made = Value.beside(*parts, *(hashing.means(statistic, X) for statistic in view.statistics))
    if isinstance(view.preparation, Dense):
        return _dense(view.preparation, made)
    return (
        _ordered(view.preparation, made)
        if isinstance(view.preparation, Ordered) and view.preparation.categories
        else made
    )


def _imputed(chained: Chained, X: Value, width: int) -> Value:
    """To the last digit, since a filled value may be hashed. A column without a regression keeps its median."""
    given, (median, spread), own = X.columns(chained.columns), chained.scales, np.arange(len(chained.columns))
    is_missing, filled = given.then("IsNaN"), ((given - median) / spread).filled(0.0).clip(-FARTHEST, FARTHEST)
    for column in np.tile(np.flatnonzero(chained.coef.any(axis=1)), N_ROUNDS):
        sums = (filled * chained.coef[column, :-1]).then("CumSum", 1).columns([-1]) + chained.coef[column, -1]
        filled = (is_missing & (own == column)).where(sums, filled)
    return X.with_columns(width, chained.columns, is_missing.where(filled * spread + median, given))


def _term(term: Term, X: Value) -> Value:
    operation, first, second = term
    result = _OPERATIONS[operation](X.columns([first]), X.columns([second]))
    return result.then("IsInf").where(math.nan, result)


def _log1p(values: Value) -> Value:
    """The ratio undoes the rounding of the sum (Goldberg 1991, theorem 4)."""
    rounded = values + 1.0
    return (rounded > 1.0).where(rounded.then("Log") * (values / (rounded - 1.0)), values)


def _dense(dense: Dense, X: Value) -> Value:
    parts = []
    groups = np.split(dense.outputs, [dense.n_numbers, dense.n_numbers + dense.n_ramps])
    for kind, own in zip(("numbers", "ramps", "flags"), groups, strict=True):
        if not len(own):
            continue
        given, low, high = X.columns(own["source"]), own["low"], own["high"]
        values = given.then("IsNaN").where(own["missing"], given.clip(own["least"], own["most"]))
        if kind == "flags":
            parts.append(((values > low) & (values <= high)).cast(np.float64))
            continue
        scaled, squashes = (values - low) * (1 / (high - low)), dense.is_squashed and kind == "numbers"
        parts.append(scaled / (scaled * scaled / SQUASHED**2 + 1.0).then("Sqrt") if squashes else scaled)
    return Value.beside(*parts)


def _ordered(ordered: Ordered, X: Value) -> Value:
    """All columns' places lie in one table, each column's ending with that of an unknown code."""
    codes, sizes = X.columns(ordered.categories), np.array([len(own) for own in ordered.places], np.float64)
    own = ((codes > -1.0) & (codes < sizes)).where(codes, sizes - 1)
    places = (own + (sizes.cumsum() - sizes)).cast(np.int64).pick(np.concatenate(ordered.places))
    return X.with_columns(ordered.n_columns, ordered.categories, codes.then("IsNaN").where(codes, places))
