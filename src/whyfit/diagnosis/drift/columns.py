"""Columns whose distribution has shifted."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from whyfit.core.arrays import Floats
from whyfit.diagnosis.drift.profile import N_BINS, Profile
from whyfit.features.encoding import Encoder
from whyfit.report.text import short

LEAST_SHIFT = 0.07  # of the rows, that a shift must move

_FALSE_ALARMS = 0.01  # the chance of one among all columns


class Shift(NamedTuple):
    line: int  # of the profile
    size: float  # the share of the rows that would have to move back
    p_value: float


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
