"""Columns that are broken, and columns that have shifted."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from whyfit.core.arrays import Floats
from whyfit.data import categories
from whyfit.diagnosis.drift.profile import N_BINS, Profile, sizes_of
from whyfit.features.encoding import Encoder
from whyfit.report.diagnosis import Finding
from whyfit.report.text import figure, short

LEAST_SHIFT = 0.07  # of the rows, that a shift must move

_FALSE_ALARMS, _FALSE_FAULTS = 0.01, 0.001  # the chance of one among all columns
_LOST = 0.4  # of the values that were there, or that were known
_RENAMED = 0.15  # of the cells, where training had met every category
_FEWEST_VALUES = 8
_OTHER_UNITS, _FAR_OTHER_UNITS = 1.5, 30  # times the median


class Shift(NamedTuple):
    line: int  # of the profile
    size: float  # the share of the rows that would have to move back
    p_value: float


def faults(profile: Profile, encoder: Encoder, X: Floats, n_rows: float) -> dict[int, Finding]:
    """By the user's column."""
    found, expected = dict[int, Finding](), profile.expected()
    for line, column in enumerate(profile.columns.tolist()):
        owner = int(encoder.owners[column])
        kind, name = encoder.columns[owner].kind, encoder.columns[owner].name
        if not encoder.kinds.is_word[column]:
            for fault, words, evidence in _faults(profile, line, kind, expected[line], X[:, column], n_rows):
                message = f"{short(name)} {words}."
                found.setdefault(
                    owner, Finding("broken_input", "critical", (name,), message, {"fault": fault} | evidence)
                )
    return found


def _faults(
    profile: Profile, line: int, kind: str, shares: Floats, values: Floats, n_rows: float
) -> Iterator[tuple[str, str, dict[str, object]]]:
    def has_risen(now: float, before: float, n_before: float = profile.n_rows, least: float = _LOST) -> bool:
        pooled = (now * n_rows + before * n_before) / (n_rows + n_before)
        error = math.sqrt(max(pooled * (1 - pooled), 0) * (1 / n_rows + 1 / n_before))
        return now - before > max(-special.ndtri(_FALSE_FAULTS / len(profile.columns)) * error, least * (1 - before))

    is_blank = values == 0 if kind == "text" else np.isnan(values)
    blank = float(shares[0] * (profile.edges[line, 0] == 0) if kind == "text" else shares[N_BINS])
    if has_risen(now := float(is_blank.mean()), blank):
        yield (
            "blank",
            f"is blank in {now:.0%} of the rows, against {blank:.0%} in training",
            {"now": now, "before": blank},
        )
    if kind == "category" and blank < 1 and not is_blank.all():
        now, before = (
            float((values[~is_blank] == categories.UNKNOWN).mean()),
            min(profile.unknown[line] / (1 - blank), 1.0),
        )
        if (
            has_risen(now, before, profile.n_rows / 5, _LOST if before > 0.01 else _RENAMED)
            and np.count_nonzero(~is_blank) >= _FEWEST_VALUES
        ):
            words = f"has categories that training lacked in {now:.0%} of its cells, against {before:.0%} then"
            yield "new_categories", words, {"now": now, "before": float(before)}
    if kind == "number" and len(known := values[~is_blank]) >= _FEWEST_VALUES:
        is_varied = shares[:N_BINS].max() < 0.15 * (1 - blank)
        if is_varied and np.unique(known, return_counts=True)[1].max() >= max(0.9 * len(known), 2 * _FEWEST_VALUES):
            yield "stuck", "has the same value in nearly every row", {}
        yield from _other_units(profile.sizes[line], sizes_of(known))


def _other_units(usual: Floats, sizes: Floats) -> Iterator[tuple[str, str, dict[str, object]]]:
    small, median, large = usual.tolist()
    if len(sizes) < _FEWEST_VALUES or not median > 0:
        return
    factor = float(np.median(sizes)) / median
    outside, is_huge = np.mean((sizes < small / 1.05) | (sizes > 1.05 * large)), sizes > 10 * large
    reach = max(factor, 1 / factor)
    if (reach >= _OTHER_UNITS and outside > 0.5) or (reach >= _FAR_OTHER_UNITS and outside > 0.1 and len(sizes) >= 20):
        words = f"may be in other units: its values are about {figure(factor)} times those in training"
        yield "units", words, {"factor": factor}
    elif is_huge.mean() >= 0.05 and is_huge.sum() >= _FEWEST_VALUES:
        words = f"may mix units: {is_huge.mean():.0%} of its values are over ten times the large ones in training"
        yield "units", words, {"share": float(is_huge.mean())}


def distances(profile: Profile, encoder: Encoder, now: Floats, before: Floats, n_rows: float) -> tuple[Floats, Floats]:
    """Each line's size of shift and p-value: Kolmogorov and Smirnov's for numbers, and Pearson's for categories."""
    n_both = 1 / (1 / n_rows + 1 / profile.n_rows)
    gaps = np.abs(np.cumsum(now - before, axis=1)).max(axis=1)
    pooled = (now * n_rows + before * profile.n_rows) / (n_rows + profile.n_rows)
    is_rare = pooled * min(n_rows, profile.n_rows) < 5
    change, pooled = (np.column_stack([own * ~is_rare, (own * is_rare).sum(axis=1)]) for own in (now - before, pooled))
    squares = (n_both * change**2 / np.maximum(pooled, 5 / min(n_rows, profile.n_rows))).sum(axis=1)
    by_chance = np.sqrt(2 / np.pi * pooled * np.abs(1 - pooled) / n_both).sum(axis=1)
    moved = np.sqrt(np.maximum(np.abs(change).sum(axis=1) ** 2 - by_chance**2, 0)) / 2
    is_category, freedom = encoder.is_category[profile.columns], np.maximum((pooled > 0).sum(axis=1) - 1, 1)
    is_date = np.array([column.kind == "date" for column in encoder.columns])[encoder.owners[profile.columns]]
    p_values = np.where(is_category, special.chdtrc(freedom, squares), special.kolmogorov(math.sqrt(n_both) * gaps))
    return np.where(is_category, moved, gaps) * ~is_date, np.where(is_date, 1.0, p_values)  # new dates are no news


def shifts(profile: Profile, encoder: Encoder, now: Floats, before: Floats, n_rows: float) -> dict[int, Shift]:
    """By the user's column. The p-values are corrected for their number, by Holm's method."""
    sizes, p_values = distances(profile, encoder, now, before, n_rows)
    order = np.argsort(p_values, kind="stable")
    p_values[order] = np.minimum(np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)), 1)
    lines = np.flatnonzero((p_values < _FALSE_ALARMS) & (sizes >= LEAST_SHIFT))
    return {  # of a text's words, the one that moved most is the last
        int(encoder.owners[profile.columns[line]]): Shift(int(line), float(sizes[line]), float(p_values[line]))
        for line in lines[np.argsort(sizes[lines], kind="stable")]
    }


def described(profile: Profile, encoder: Encoder, line: int, now: Floats, before: Floats) -> str:
    """The shift's plainest sign. `now` and `before` are the line's shares."""
    column = int(profile.columns[line])
    feature = encoder.features[encoder.owners[column]]
    if feature.column.kind == "category":
        place = int(np.abs(now - before).argmax())
        is_in, code = np.arange(N_BINS + 1) == place, profile.middles[line, min(place, N_BINS - 1)]
        what = (
            "is blank"
            if place == N_BINS
            else f"is {short(feature.levels[int(code)])}"
            if code >= 0
            else "is a rarer category"
        )
    else:
        place = int(np.abs(np.cumsum(now - before)).argmax())
        is_in, edge = np.arange(N_BINS + 1) <= place, profile.edges[line, min(place, N_BINS - 2)]
        what = f"is at most {edge:,.6g}" + " words long" * (feature.column.kind == "text")
        if encoder.kinds.is_word[column]:
            is_in, word = (
                ~is_in,
                feature.levels[column - int(np.searchsorted(encoder.owners, encoder.owners[column])) - 1],
            )
            what = f'has the word "{short(word)}"'
        elif abs(now[N_BINS] - before[N_BINS]) >= 0.9 * abs((now - before)[is_in].sum()) or edge == np.inf:
            is_in, what = np.arange(N_BINS + 1) == N_BINS, "is blank"
    shares = f"{now[is_in].sum():.0%} of the rows, against {before[is_in].sum():.0%} in training"
    return f"{short(feature.column.name)} {what} in {shares}"
