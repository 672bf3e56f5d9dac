"""How the model treats each group of a sensitive column, and which other columns stand in for that one."""

from dataclasses import asdict
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from whyfit.core.arrays import Floats, Ints
from whyfit.core.intervals import Estimate, mean_of, share_of
from whyfit.data import categories
from whyfit.data.splits import slices_of
from whyfit.diagnosis.chapter import Chapter
from whyfit.diagnosis.truth import Scored
from whyfit.features.encoding import Encoder
from whyfit.report.diagnosis import Finding
from whyfit.report.sections import Bar, BarPlot, Table
from whyfit.report.text import figure, joined, percent, short, with_interval

_MOST_GROUPS, _FEW_NUMBERS = 12, 6
_FEWEST_ROWS = 5  # a smaller group is not named: the report and the model file are shared
_GAP, _FOUR_FIFTHS, _LEAST_GAP = 0.1, 0.8, 0.01
_PROXY, _N_PROXIES = 0.1, 5  # of the doubt about the group that a column removes
_PROXY_ROWS = 20_000
_RATES = ("selection_rate", "recall", "false_alarms", "accuracy", "calibration")
_TITLES = {"false_alarms": "false alarm rate", "calibration": "predicted less seen", "error": "mean absolute error"}


def fairness(scored: Scored, values: pl.Series) -> Chapter:
    """`values` are the whole table's. Where the targets are NaN, only the predictions are compared."""
    name, (labels, codes) = values.name, _groups(values)
    members = {label: np.flatnonzero(codes[scored.rows] == code) for code, label in enumerate(labels)}
    groups = {label: _measures(scored.take(rows)) for label, rows in members.items() if len(rows)}
    keys = list(dict.fromkeys(key for measures in groups.values() for key in measures))
    rows = tuple(
        (short(label), f"{len(members[label]):,}", *(_shown(key, measures.get(key)) for key in keys))
        for label, measures in groups.items()
    )
    drawn = next(key for key in ("recall", "accuracy", "error", keys[0]) if key in keys)
    bars = tuple(Bar.of(label, measures[drawn]) for label, measures in groups.items() if drawn in measures)
    figures: list[dict[str, Any]] = [
        {"group": label, "n_rows": len(members[label]), **{key: asdict(each) for key, each in measures.items()}}
        for label, measures in groups.items()
    ]
    gaps = _gaps(name, groups, keys)
    return Chapter(
        (f"No two groups of {short(name)} differ clearly; small groups may hide a gap.",) * (not gaps)
        if len(groups) > 1
        else (f"Cannot tell for {short(name)}: it has only one group.",),
        (BarPlot(f"{_title(drawn).capitalize()} by {short(name)}", _title(drawn), bars),),
        (Table((short(name), "rows", *map(_title, keys)), rows),),
        gaps,
        figures={name: figures},
    )


def _groups(values: pl.Series) -> tuple[list[str], Ints]:
    """Numbers and dates fall into quarters; rare categories into one group."""
    if (values.dtype.is_numeric() or values.dtype.is_temporal()) and values.n_unique() > _FEW_NUMBERS:
        edges = values.drop_nulls().sort().gather([values.count() * k // 4 for k in (1, 2, 3)]).unique().sort()
        shown = [str(edge)[:10] if values.dtype.is_temporal() else f"{edge:,.6g}" for edge in edges]
        labels = [f"up to {shown[0]}", *(f"over {a} to {b}" for a, b in pairwise(shown)), f"over {shown[-1]}"]
        codes = edges.search_sorted(values).to_numpy().astype(np.int64)
    else:
        counts = categories.as_text(values).drop_nulls().alias("group").value_counts()
        kept = counts.filter(pl.col("count") >= _FEWEST_ROWS).sort("count", "group", descending=[True, False])
        labels = kept["group"].head(_MOST_GROUPS).to_list()
        codes = categories.positions(values, tuple(labels))
        labels, codes = [*labels, "(others)"], np.where(codes < 0, len(labels), codes)
    return [*labels, "(missing)"], np.where(values.is_null().to_numpy(), len(labels), codes)


def _measures(scored: Scored) -> dict[str, Estimate]:
    truth, predicted = scored.truth, scored.predicted
    each = truth.weight, truth.units
    if np.isnan(truth.y).any() and not truth.classes:
        return {"mean_prediction": mean_of(predicted, *each)}
    if np.isnan(truth.y).any():
        is_selected = truth.tilted(predicted).argmax(axis=1) == truth.positive
        is_binary = len(truth.classes) == 2
        return (
            {"selection_rate": share_of(is_selected, *each)}
            if is_binary
            else {"confidence": mean_of(predicted.max(axis=1), *each)}
        )
    if not truth.classes:
        errors = predicted - truth.y
        return {
            "mean_prediction": mean_of(predicted, *each),
            "mean_error": mean_of(errors, *each),
            "error": mean_of(np.abs(errors), *each),
        }
    choices = truth.tilted(predicted).argmax(axis=1)
    if len(truth.classes) > 2:
        is_right = choices == truth.y
        return {"accuracy": share_of(is_right, *each), "calibration": mean_of(predicted.max(axis=1) - is_right, *each)}
    is_selected, is_positive = choices == truth.positive, truth.y == truth.positive
    among = {"selection_rate": np.ones_like(is_positive), "recall": is_positive, "false_alarms": ~is_positive}
    rates = {
        key: share_of(is_selected[rows], truth.weight[rows], truth.units[rows])
        for key, rows in among.items()
        if rows.any()
    }
    return rates | {"calibration": mean_of(predicted[:, truth.positive] - is_positive, *each)}


def _gaps(name: str, groups: dict[str, dict[str, Estimate]], keys: list[str]) -> tuple[Finding, ...]:
    """For each measure, the two groups whose intervals lie furthest apart, if the gap is wide enough to matter."""
    sentences, evidence = [], {}
    typical = min((measures["error"].value for measures in groups.values() if "error" in measures), default=1.0)
    for key in (key for key in keys if key not in ("mean_prediction", "confidence")):
        own = {label: each[key] for label, each in groups.items() if key in each and each[key].high > each[key].low}
        if len(own) < 2:
            continue
        lower, upper = min(own, key=lambda label: own[label].high), max(own, key=lambda label: own[label].low)
        low, high = own[lower], own[upper]
        if key in ("selection_rate", "error"):
            matters = low.value < _FOUR_FIFTHS * high.value - _LEAST_GAP * (key in _RATES)
        else:
            matters = high.value - low.value >= _GAP * (1 if key in _RATES else 2 * typical)
        if matters and low.high < high.low:
            values = (f"{each.value:z.0%}" if key in _RATES else figure(each.value) for each in (low, high))
            sentences.append("{0} {3} for {1}, {4} for {2}".format(_title(key), short(lower), short(upper), *values))
            evidence[key] = {lower: low.value, upper: high.value}
    message = f"The groups of {short(name)} fare differently: {'; '.join(sentences)}."
    return (Finding("unfair", "warning", (name,), message, evidence),) * bool(sentences)


def proxies(sensitive: pl.Series, X: Floats, encoder: Encoder) -> Chapter:
    name, codes = sensitive.name, _groups(sensitive)[1]
    step, strengths = len(codes) // _PROXY_ROWS + 1, dict[str, float]()
    for column, (owner, is_category) in enumerate(zip(encoder.owners, encoder.is_category, strict=True)):
        values, other = np.nan_to_num(X[::step, column], nan=-1e300), encoder.columns[owner].name
        if other != name:
            strength = _told(codes[::step], values if is_category else slices_of(values))
            strengths[other] = max(strengths.get(other, 0.0), strength)
    ranked = sorted((other for other in strengths if strengths[other] >= _PROXY), key=lambda other: -strengths[other])
    if not (told := {other: strengths[other] for other in ranked[:_N_PROXIES]}):
        return Chapter()
    named = joined([f"{short(other, 30)} ({share:.0%})" for other, share in told.items()])
    message = f"Dropping {short(name)} would not hide it. The share of it that other columns tell: {named}."
    return Chapter(findings=(Finding("proxy", "note", tuple(told), message, {"of": name, "told": told}),))


def _told(groups: Ints, values: Floats | Ints) -> float:
    """The share of the groups' entropy that the values remove, with each row left out of its own counts."""
    cells, n_groups = np.unique(values, return_inverse=True)[1], int(groups.max()) + 1
    prior = (np.bincount(groups) / len(groups))[groups]
    pairs = cells * n_groups + groups
    chance = (np.bincount(pairs)[pairs] - 1 + 2 * prior) / (np.bincount(cells)[cells] + 1)
    return float(1 - np.log(chance).sum() / np.log(prior).sum()) if prior.min() < 1 else 0.0


def _title(key: str) -> str:
    return _TITLES.get(key, key.replace("_", " "))


def _shown(key: str, estimate: Estimate | None) -> str:
    return "" if estimate is None else percent(estimate, 0) if key in _RATES else with_interval(estimate)
