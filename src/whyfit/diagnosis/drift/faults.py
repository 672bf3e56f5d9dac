"""Columns that a feed has broken."""

import math
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from scipy import special

from whyfit.core.arrays import Floats
from whyfit.data import categories
from whyfit.diagnosis.drift.profile import N_BINS, Profile, sizes_of
from whyfit.features.encoding import Encoder
from whyfit.report.diagnosis import Finding
from whyfit.report.text import figure, short

Faults: TypeAlias = Iterator[tuple[str, str, dict[str, Any]]]  # each one's name, words and figures

_FALSE_FAULTS = 0.001  # the chance of one among all columns
_LOST, _LEAST_LOST = 0.4, 0.15  # of the values that were there, or were known; and of all
_SPIKE, _FAR = 0.2, 0.5  # of the values: more at one that was rare; far outside training's range
_STAND_IN = 0.05  # of the values, at one below zero where training had none
_FEWEST_VALUES = 8
_OTHER_UNITS = ((1.5, 0.5), (5, 0.2), (30, 0.1))  # times the median, with so many outside training's range


def faults(profile: Profile, encoder: Encoder, X: Floats, n_rows: float, where: str = "") -> dict[int, Finding]:
    """By the user's column. The rows count as `n_rows` independent ones."""
    found, expected = dict[int, Finding](), profile.expected()
    for line, column in enumerate(profile.columns.tolist() if len(X) >= _FEWEST_VALUES else ()):
        owner = int(encoder.owners[column])
        kind, name = encoder.columns[owner].kind, encoder.columns[owner].name
        if not encoder.kinds.is_word[column]:
            for fault, words, figures in _faults(profile, line, kind, expected[line], X[:, column], n_rows):
                message = f"{where}{short(name)} {words}."
                found.setdefault(
                    owner, Finding("broken_input", "critical", (name,), message, {"fault": fault} | figures)
                )
    return found


def _faults(profile: Profile, line: int, kind: str, shares: Floats, values: Floats, n_rows: float) -> Faults:
    def has_risen(now: float, before: float, n_now: float, n_before: float, least: float) -> bool:
        pooled = (now * n_now + before * n_before) / (n_now + n_before)
        error = math.sqrt(max(pooled * (1 - pooled), 0) * (1 / n_now + 1 / n_before))
        return now - before > max(-special.ndtri(_FALSE_FAULTS / len(profile.columns)) * error, least)

    is_blank = values == 0 if kind == "text" else np.isnan(values)
    blank, now = (
        float(shares[0] * (profile.edges[line, 0] == 0) if kind == "text" else shares[N_BINS]),
        float(is_blank.mean()),
    )
    if has_risen(now, blank, n_rows, profile.n_rows, _LOST * (1 - blank)):
        yield (
            "blank",
            f"is blank in {now:.0%} of the rows, against {blank:.0%} in training",
            {"now": now, "before": blank},
        )
    if len(known := values[~is_blank]) < _FEWEST_VALUES or blank > 0.999:
        return
    n_now, n_before = n_rows * (1 - now), profile.n_rows * (1 - blank)
    if kind == "category":
        now, before = float((known == categories.UNKNOWN).mean()), min(float(profile.unknown[line]) / (1 - blank), 1.0)
        if has_risen(now, before, n_now, n_before / 5, max(_LOST * (1 - before) * (before > 0.01), _LEAST_LOST)):
            words = f"has categories that training lacked in {now:.0%} of its cells, against {before:.0%} then"
            yield "new_categories", words, {"now": now, "before": before}
        return
    low, high = profile.ends[line].tolist()
    is_far = (known < low - 2 * (high - low)) | ((known > high + 2 * (high - low)) & (kind != "date"))
    distinct, counts = np.unique(known, return_counts=True)
    value, share = float(distinct[counts.argmax()]), float(counts.max() / len(known))
    is_varied = shares[:N_BINS].max() < 0.15 * (1 - blank) and np.count_nonzero(shares[:N_BINS]) > 12
    if kind == "number" and is_varied:  # the share of its bin is the most that a value can have had
        is_odd = has_risen(
            share,
            shares[min(profile.edges[line].searchsorted(value), N_BINS - 1)] / (1 - blank),
            n_now,
            n_before,
            _SPIKE,
        )
    else:
        is_odd = bool(share >= 0.9 and kind == "text" and is_varied)
    is_stand_in = kind == "number" and value < 0 <= low and share >= _STAND_IN
    if counts.max() >= _FEWEST_VALUES and (is_odd or is_stand_in):
        what = "one length" if kind == "text" else f"the value {value:,.10g}"
        yield "stuck", f"has {what} in {share:.0%} of its cells, which may stand for a missing one", {"share": share}
    if kind == "number":
        yield from _other_units(profile.sizes[line], sizes_of(known))
    if kind != "text" and is_far.mean() >= _FAR and (is_varied or kind == "date"):
        yield "out_of_range", f"is far outside its range in training in {is_far.mean():.0%} of its cells", {}


def _other_units(usual: Floats, sizes: Floats) -> Faults:
    small, median, large = usual.tolist()
    if len(sizes) < _FEWEST_VALUES or not median > 0:
        return
    factor = float(np.median(sizes)) / median
    outside, is_huge = np.mean((sizes < small / 1.05) | (sizes > 1.05 * large)), sizes > 10 * large
    rules = _OTHER_UNITS if len(sizes) >= 20 else _OTHER_UNITS[:1]
    if any(max(factor, 1 / factor) >= reach and outside > share for reach, share in rules):
        words = f"may be in other units: its values are about {figure(factor)} times those in training"
        yield "units", words, {"factor": factor}
    elif is_huge.mean() >= 0.05 and is_huge.sum() >= _FEWEST_VALUES:
        words = f"may mix units: {is_huge.mean():.0%} of its values are over ten times the large ones in training"
        yield "units", words, {"share": float(is_huge.mean())}
