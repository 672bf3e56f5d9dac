"""Where the centres start: on random rows, or by greedy k-means++ (Arthur and Vassilvitskii 2007).

Each step of k-means++ draws a few rows, with odds of weight times squared distance from the centres so far, and
keeps the one that leaves the least distortion. A step is one pass over the panels.
"""

import math
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from whyfit.core.arrays import Array, Floats, Ints, Singles, aligned
from whyfit.core.intrinsics import add_in_any_order
from whyfit.core.kernel import helper, inlined, kernel
from whyfit.core.lanes import WIDTH, Lanes, load, store, total, where
from whyfit.core.team import DISMISSED, next_step, post, report_done, take_back, wait_for_assistants
from whyfit.learners.kmeans.nearest import FAR, search_ns, squares
from whyfit.learners.kmeans.table import Table, teamwork
from whyfit.learners.pairwise import TILE

Start = Literal["k-means++", "random"]

_TIE = 1e-6  # trials this close differ by rounding, and the first wins


class _Seeding(NamedTuple):
    panels: Singles
    weight: Singles  # (n_panels, WIDTH); 0 beyond the last row
    draws: Floats  # (k, n_trials), uniform
    trials: Ints  # the rows on trial
    framed: Singles  # (n_trials, n_columns): their values
    closest: Singles  # (n_panels, n_trials, WIDTH): the squared distance from the centres, were the trial one of them
    masses: Singles  # (n_trials, n_panels): its weighted sums
    chosen: Ints  # (k,)
    progress: Ints  # how many are chosen, and which trial won last


def starting_centres(table: Table, k: int, start: Start | Array, rng: np.random.Generator) -> Floats:
    """A new `(k, n_columns)` array."""
    if not isinstance(start, str):
        return np.array(start, np.float64, order="C")
    if start == "random":  # the earliest of exponential clocks are a weighted sample without replacement
        clocks = rng.standard_exponential(len(table.X)) / table.weight
        rows = np.resize(np.argpartition(clocks, min(k, len(clocks)) - 1)[:k], k)
    else:
        rows = _spread_rows(table, k, rng)
    return table.X[rows].astype(np.float64)


def _spread_rows(table: Table, k: int, rng: np.random.Generator) -> Ints:
    (n_panels, n_columns, _), n_trials = table.panels.shape, 2 + int(math.log(k))
    weight = np.zeros((n_panels, WIDTH), np.float32)
    np.divide(table.weight, table.weight.max(), out=weight.ravel()[: len(table.X)], casting="same_kind")
    closest, masses = aligned(np.float32, n_panels, n_trials, WIDTH), np.empty((n_trials, n_panels), np.float32)
    closest[:, 0], masses[0] = FAR, weight.sum(axis=1) * np.float32(FAR)
    trials, framed = np.empty(n_trials, np.int64), np.empty((n_trials, n_columns), np.float32)
    chosen, progress = np.empty(k, np.int64), np.zeros(2, np.int64)
    seeding = _Seeding(
        table.panels, weight, rng.random((k, n_trials)), trials, framed, closest, masses, chosen, progress
    )
    with teamwork(partial(_choose, seeding), len(table.X) * search_ns(n_trials, n_columns), n_panels) as lead:
        while lead() < k:
            pass
    return np.minimum(chosen, len(table.X) - 1)


@helper
def _sum(masses: Singles) -> float:
    mass = 0.0
    for panel in range(len(masses)):
        mass = add_in_any_order(mass, np.float64(masses[panel]))
    return mass


@helper
def _draw_trials(s: _Seeding) -> None:
    """The first centre has a single trial. Where every row lies on a centre, the first row is drawn."""
    n_chosen, winner = s.progress[0], s.progress[1]
    masses = s.masses[winner]
    whole = _sum(masses)
    for trial in range(len(s.trials)):
        left, panel, lane = whole * s.draws[n_chosen, trial if n_chosen else 0], 0, 0
        while left > masses[panel] and panel < len(masses) - 1:
            left -= masses[panel]
            panel += 1
        for lane in range(WIDTH):
            left -= s.weight[panel, lane] * s.closest[panel, winner, lane]
            if left <= 0:
                break
        s.trials[trial] = panel * WIDTH + lane
        for column in range(s.framed.shape[1]):
            s.framed[trial, column] = s.panels[panel, column, lane]


@inlined
def _record(s: _Seeding, panel: int, trial: int, offer: Lanes, before: Lanes) -> None:
    if trial < len(s.trials):
        closest = where(before > offer, offer, before)
        store(s.closest, (panel * len(s.trials) + trial) * WIDTH, closest)
        s.masses[trial, panel] = total(closest * load(s.weight, panel * WIDTH))


@helper
def _try_out(s: _Seeding, part: int, n_parts: int) -> None:
    n_panels, n_trials, winner = len(s.panels), len(s.trials), s.progress[1]
    for panel in range(n_panels * part // n_parts, n_panels * (part + 1) // n_parts):
        before = load(s.closest, (panel * n_trials + winner) * WIDTH)
        for first in range(0, n_trials, TILE):
            a, b, c, d = squares(s.panels[panel], s.framed, first)
            _record(s, panel, first, a, before)
            _record(s, panel, first + 1, b, before)
            _record(s, panel, first + 2, c, before)
            _record(s, panel, first + 3, d, before)


@kernel
def _choose(s: _Seeding, mailboxes: Ints, n_parts: int, part: int, n_steps: int) -> int:
    """Choose up to `n_steps` more centres, and say how many there are."""
    while part and next_step(mailboxes, part) != DISMISSED:
        _try_out(s, part, n_parts)
        report_done(mailboxes, part)
    for _ in range(min(n_steps, len(s.chosen) - s.progress[0])):
        _draw_trials(s)
        post(mailboxes, 1)
        for own in range(n_parts):
            if own == 0 or take_back(mailboxes, own, 1):
                _try_out(s, own, n_parts)
        wait_for_assistants(mailboxes)
        least = np.inf
        for trial in range(len(s.trials)):
            mass = _sum(s.masses[trial])
            if mass < least * (1 - _TIE):
                least, s.progress[1] = mass, trial
        s.chosen[s.progress[0]] = s.trials[s.progress[1]]
        s.progress[0] += 1
    return int(s.progress[0])
