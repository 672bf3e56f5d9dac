"""Where a model fails: slices of one to three conditions, found on half of the rows and confirmed on the others."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from whyfit.core import blas
from whyfit.core.arrays import Floats, Mask, Singles
from whyfit.core.intervals import reach_of
from whyfit.diagnosis.chapter import Chapter
from whyfit.diagnosis.truth import Scored, Truth
from whyfit.features.encoding import Encoder, Feature
from whyfit.report.diagnosis import Finding
from whyfit.report.text import figure, short

_MOST_ROWS, _MOST_CELLS = 16_000, 6_000_000  # a cell is a row under a condition
_FEWEST_ROWS, _LEAST_SHARE = 12, 0.01  # of a slice, in each half
_N_SEARCHES, _N_SLICES, _BEAM, _DEPTH = 6, 4, 4, 3
_QUANTILES = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
_FEW_VALUES, _MOST_LEVELS = 12, 40
_WORSE = 1.2  # times the loss of the average row
_SURE = 1.3  # times the reach of a 95% interval, since several slices are tried
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


class Condition(NamedTuple):
    """`low < value <= high` in one column of the encoded rows; with NaN for both, the value is missing."""

    name: str  # the user's column
    text: str
    column: int
    low: float
    high: float

    def holds(self, X: Floats) -> Mask:
        values = X[:, self.column]
        return np.isnan(values) if np.isnan(self.low) else (self.low < values) & (values <= self.high)


def weak_slices(scored: Scored, X: Floats, encoder: Encoder, by_importance: Sequence[int]) -> Chapter:
    """`X` is the whole table's. On a wide one, only its more important columns are searched."""
    scored = scored.at_most(_MOST_ROWS)
    first, second = (scored.take(np.flatnonzero(scored.truth.halves() == half)) for half in (0, 1))
    if min(len(first.rows), len(second.rows)) < 3 * _FEWEST_ROWS:
        return Chapter(("There are too few rows to look for weak slices.",))
    finding, confirming = (X.T.take(half.rows, axis=1).T for half in (first, second))
    offered = chain.from_iterable(_conditions(encoder, owner, finding) for owner in by_importance)
    conditions = list(islice(offered, _MOST_CELLS // len(finding)))
    masks = np.array([condition.holds(finding) for condition in conditions], np.float32).reshape(-1, len(finding))
    errors, other_errors, losses = _errors(first), _errors(second), second.truth.row_losses(second.predicted)
    findings = list[Finding]()
    for _ in range(_N_SEARCHES):
        if len(findings) == _N_SLICES or not (chosen := _search(masks, errors, first.truth.weight)):
            break
        own, is_in = [conditions[each] for each in chosen], masks[list(chosen)].prod(axis=0) > 0
        is_other_in = np.logical_and.reduce([condition.holds(confirming) for condition in own])
        errors -= is_in * _excess(errors, is_in, first.truth)[0]  # the next search finds something new
        if _FEWEST_ROWS / 2 <= is_other_in.sum() < len(is_other_in):
            excess, reach = _excess(other_errors, is_other_in, second.truth)
            found = _finding(own, is_other_in, losses, second.truth)
            is_worse = found.evidence["share_of_loss"] >= _WORSE * found.evidence["share_of_rows"]
            findings += [found] * (is_worse and excess > _SURE * reach)
            other_errors -= is_other_in * excess
    return _chapter(findings)


def _errors(scored: Scored) -> Floats:
    """What is searched: the size of each row's error, so that a few huge ones do not decide."""
    truth = scored.truth
    errors = truth.row_losses(scored.predicted, 0.02) ** (1 / truth.power)
    return np.asarray(np.minimum(errors, np.quantile(errors, 0.99) or np.inf) / (errors.mean() or 1.0))


def _excess(errors: Floats, is_in: Mask, truth: Truth) -> tuple[float, float]:
    """The slice's mean over that of the rest, and the reach of its interval."""
    inside, outside = (own / own.sum() for own in (truth.weight * is_in, truth.weight * ~is_in))
    means = float((errors * inside).sum()), float((errors * outside).sum())
    return means[0] - means[1], reach_of(inside * (errors - means[0]) - outside * (errors - means[1]), truth.units)


def _search(masks: Singles, errors: Floats, weight: Floats) -> tuple[int, ...]:
    """A beam search for the slice whose errors lie most standard errors above the others'."""
    n_rows, centred = len(errors), (errors - np.average(errors, weights=weight)) * weight
    standard = (centred / (centred.std() or 1.0)).astype(np.float32)
    best, best_score, beam = tuple[int, ...](), 2.0, [tuple[int, ...]()]
    for _ in range(_DEPTH * bool(len(masks))):
        within = np.array([masks[list(chosen)].prod(axis=0) for chosen in beam])
        with blas.one_thread():
            counts, sums = np.split(np.vstack([within, within * standard]) @ masks.T, 2)
        is_fit = (counts >= max(_FEWEST_ROWS, _LEAST_SHARE * n_rows)) & (counts <= 0.6 * n_rows)
        scores = np.where(is_fit, sums / np.sqrt(counts * (1 - counts / n_rows) + 1), 0).ravel()
        order = np.argsort(-scores, kind="stable")[:_BEAM]
        beam = [(*beam[place // len(masks)], int(place % len(masks))) for place in order]
        if scores[order[0]] > (
            1.1 * best_score + 0.7 if best else best_score
        ):  # a further condition must earn its place
            best, best_score = beam[0], float(scores[order[0]])
    return best


def _conditions(encoder: Encoder, owner: int, X: Floats) -> Iterator[Condition]:
    feature, first = encoder.features[owner], int(np.searchsorted(encoder.owners, owner))
    name, values = feature.column.name, X[:, first]
    for offset, text, low, high in _ranges(feature, X[:, first : first + feature.width]):
        yield Condition(name, f"{short(name)} {text}", first + offset, low, high)
    if np.isnan(values).sum() >= _FEWEST_ROWS:
        yield Condition(name, f"{short(name)} is missing", first, np.nan, np.nan)


def _ranges(feature: Feature, X: Floats) -> Iterator[tuple[int, str, float, float]]:
    """For one of the user's columns: which of its encoded ones, the words, and the bounds."""
    kind, known = feature.column.kind, np.sort(X[np.isfinite(X[:, 0]), 0])
    distinct, counts = np.unique(known, return_counts=True)
    if kind == "category" or (kind == "number" and len(distinct) <= _FEW_VALUES):
        for place in np.argsort(-counts, kind="stable")[: min(np.sum(counts >= _FEWEST_ROWS), _MOST_LEVELS)]:
            value = distinct[place]
            words = f"= {value:g}" if kind == "number" else _level(feature, int(value))
            yield 0, words, np.nextafter(value, -np.inf), value
    if kind != "category" and len(distinct) > 2:
        for edge in np.unique(known[(np.array(_QUANTILES) * len(known)).astype(int)]).tolist():
            bound, shown = _rounded(edge, known, kind == "date")
            yield 0, f"{'has a length ' * (kind == 'text')}<= {shown}", -np.inf, bound
            yield 0, f"{'has a length ' * (kind == 'text')}> {shown}", bound, np.inf
    if kind == "date":
        yield from ((2, f"is on a {day}", number, number + 1) for number, day in enumerate(_DAYS))
        for hour in range(0, 24 * bool(np.nanmax(X[:, 3], initial=0)), 6):
            yield 3, f"is between {hour}:00 and {hour + 6}:00", 3600 * hour - 1, 3600 * (hour + 6) - 1
    for level in np.flatnonzero(X[:, 1:].sum(axis=0) >= _FEWEST_ROWS).tolist() if kind == "text" else ():
        yield 1 + level, f'has the word "{short(feature.levels[level])}"', 0, 1


def _level(feature: Feature, code: int) -> str:
    return f"= {short(feature.levels[code])}" if code >= 0 else "is a rare category"


def _rounded(edge: float, ascending: Floats, is_date: bool) -> tuple[float, str]:
    """A bound that is easy to read, and is no row's own value to the last digit."""
    if is_date:
        day = int(edge // 86_400)
        return (day + 1) * 86_400 - 1e-3, str(np.datetime64(day, "D"))
    shown = figure(edge, like=float(ascending[len(ascending) * 9 // 10] - ascending[len(ascending) // 10]) or edge)
    shown = shown.rstrip("0").rstrip(".") if "." in shown and "e" not in shown else shown
    return float(shown.replace(",", "")), shown


def _finding(conditions: list[Condition], is_in: Mask, losses: Floats, truth: Truth) -> Finding:
    rows, loss = (float(own[is_in].sum() / (own.sum() or 1.0)) for own in (truth.weight, truth.weight * losses))
    texts = [condition.text for condition in conditions]
    return Finding(
        "weak_slice",
        "note",
        tuple(dict.fromkeys(condition.name for condition in conditions)),
        f"{' and '.join(texts)}: {rows:.0%} of rows, {loss:.0%} of the loss.",
        {"conditions": texts, "share_of_rows": rows, "share_of_loss": loss, "n_rows": int(is_in.sum())},
    )


def _chapter(findings: list[Finding]) -> Chapter:
    if not findings:
        return Chapter(("No slice of the rows was clearly worse than the rest.",))
    method = (
        "Each slice was found on half of the held-out rows. Its figures are from the other half, which confirmed it."
    )
    return Chapter((method,), findings=tuple(findings))
