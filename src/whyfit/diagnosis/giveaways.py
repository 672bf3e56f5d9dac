"""Marks that a column was made from the target, even though it does not predict all of it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from whyfit.core.arrays import Floats, Mask
from whyfit.diagnosis.truth import Truth
from whyfit.features.encoding import Feature
from whyfit.report.text import short

SAME_ORDER = 0.99  # a rank correlation

_FEWEST_ROWS, _LEAST_SHARE = 30, 0.25  # that a mark covers: of the rows, or of a class
_PURE = 0.995
_MOST_BANDS = 20


class Giveaway(NamedTuple):
    words: str
    is_sure: bool


def giveaways(feature: Feature, X: Floats, truth: Truth) -> Iterator[Giveaway]:
    """`X` has the feature's encoded columns."""
    kind, name, values, y = feature.column.kind, short(feature.column.name), X[:, 0], truth.y
    is_filled = values > 0 if kind == "text" else ~np.isnan(values)
    if truth.classes:
        yield from _means_one_class(f"{name} is filled in", is_filled, truth, True)
        yield from _means_one_class(f"{name} is blank", ~is_filled, truth, True)
        for level in range(min(len(feature.levels), 300)):
            is_it, word = X[:, 1 + level] > 0 if kind == "text" else values == level, short(feature.levels[level])
            words = f'{name} has the word "{word}"' if kind == "text" else f"{name} is {word}"
            yield from _means_one_class(words, is_it, truth, False)
        return
    if kind == "text" or is_filled.sum() < max(_FEWEST_ROWS, _LEAST_SHARE * len(y)):
        return
    values, y = values[is_filled], y[is_filled]
    if kind == "number" and abs(rank_correlation(values, y)) >= SAME_ORDER:
        yield Giveaway(f"Where it is filled in, {name} has the target's order.", True)
    counts = np.unique(values, return_counts=True)[1]
    n_changes = np.count_nonzero(np.diff(values[np.argsort(y, kind="stable")]))
    if (
        len(counts) <= min(_MOST_BANDS, len(y) / _FEWEST_ROWS)
        and counts.max() < 0.9 * len(y)
        and len(np.unique(y)) > _MOST_BANDS
    ):
        yield from [Giveaway(f"Each value of {name} is one band of the target.", True)] * int(
            n_changes < len(counts) + 0.004 * len(y)
        )


def _means_one_class(words: str, is_it: Mask, truth: Truth, is_sure: bool) -> Iterator[Giveaway]:
    if np.count_nonzero(is_it) >= _FEWEST_ROWS:
        counts, totals = (
            np.bincount(y.astype(np.intp), minlength=len(truth.classes)) for y in (truth.y[is_it], truth.y)
        )
        label = int(counts.argmax())
        if (
            counts[label] >= max(_PURE * counts.sum(), _LEAST_SHARE * totals[label])
            and totals[label] < 0.6 * totals.sum()
        ):
            share = counts[label] / totals[label]
            yield Giveaway(
                f"{words} in {share:.0%} of the rows that are {short(truth.classes[label])}, and in next to no other.",
                is_sure,
            )


def rank_correlation(first: Floats, second: Floats) -> float:
    return correlation(
        *(np.searchsorted(np.sort(v), v) + np.searchsorted(np.sort(v), v, "right") for v in (first, second))
    )


def correlation(first: Any, second: Any) -> float:
    return float(np.corrcoef(first, second)[0, 1]) if np.ptp(first) > 1e-100 and np.ptp(second) > 1e-100 else 0.0
