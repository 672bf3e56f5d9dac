"""Lloyd's iterations: centres move to their rows' mean, and rows to the nearest centre.

Only a row that changes its cluster touches the float64 sums. Each piece of the table has its own sums, and the
pieces depend on the table alone, so threads change no digit. An iteration records how far the distortion fell,
and the history is summed backwards from the last distortion, which loses nothing to cancellation.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from whyfit.core.arrays import Array, Floats, Ints, Singles
from whyfit.core.intrinsics import stack_array, trailing_zeros
from whyfit.core.kernel import helper, inlined, kernel
from whyfit.core.lanes import WIDTH, absolute, bits, load
from whyfit.core.team import DISMISSED, next_step, post, report_done, take_back, wait_for_assistants
from whyfit.learners.kmeans.nearest import distance, label_panel, search_ns
from whyfit.learners.kmeans.table import Table, teamwork, weighted_sum

_GOING, _ENDED, _HAS_EMPTY = range(3)
_WEIGHT, _COUNT = -2, -1  # places in a tally, after the columns' sums
_MOST_PIECES, _PIECE_ROWS = 16, 512
_NOISE = 1e-28  # of a squared length: a squared distance that may be a mean's rounding
_STALE = 1e12  # a fall in distortion after which the running sums may have lost their digits


class _Run(NamedTuple):
    X: Array
    weight: Floats
    origin: Floats
    scale: float
    panels: Singles
    norms: Floats
    centres: Floats  # (k, n_columns)
    framed: Singles
    labels: Singles  # (n_panels * WIDTH,); -1 before the first sweep
    tallies: Floats  # (n_pieces + 1, k, n_columns + 2); the last is their total
    gains: Floats  # (n_pieces,): by how much the last sweep lowered the distortion
    falls: Floats  # by how much each iteration did
    n_sweeps: Ints  # (1,)
    least_shift: float
    stops_at_empty: bool


def converge(table: Table, centres: Floats, max_iter: int, tol: float) -> tuple[Ints, Floats]:
    """Move `centres` in place. Gives the labels, and the distortion after each iteration."""
    least_shift, history, relocates = tol * table.spread / centres.shape[1], np.empty(0), True
    while True:
        labels, falls, has_empty = _iterate(table, centres, max_iter - len(history), least_shift, relocates)
        distances = table.distances(centres, labels)
        inertia = weighted_sum(distances, table.weight)
        if len(falls):
            history = np.concatenate([history, inertia + falls[:0:-1].cumsum()[::-1], [inertia]])
        if has_empty:
            empty = np.flatnonzero(np.bincount(labels, minlength=len(centres)) == 0)
            relocates = _relocate(table, centres, empty, distances) > 0
        elif len(history) == max_iter or not 0 < _STALE * inertia < falls.sum():
            history[-1] = inertia
            return labels, history


def _relocate(table: Table, centres: Floats, unused: Ints, distances: Floats) -> int:
    """Put unused centres on the rows that are farthest from their own, and say how many found a row."""
    farthest = np.unique(distances, return_index=True)[1][::-1][: len(unused)]  # copies of a row count once
    rows = table.X[farthest].astype(np.float64)
    rows = rows[distances[farthest] > _NOISE * (rows**2 + table.frame.origin**2).sum(axis=1)]
    centres[unused[: len(rows)]] = rows
    return len(rows)


def _iterate(
    table: Table, centres: Floats, max_iter: int, least_shift: float, stops_at_empty: bool
) -> tuple[Ints, Floats, bool]:
    (k, n_columns), n_rows = centres.shape, len(table.X)
    n_pieces = min(_MOST_PIECES, 1 << max((n_rows // _PIECE_ROWS).bit_length() - 1, 0))
    run = _Run(
        table.X,
        table.weight,
        *table.frame,
        table.panels,
        table.norms,
        centres,
        np.empty(centres.shape, np.float32),
        np.full(table.norms.size, -1, np.float32),
        np.zeros((n_pieces + 1, k, n_columns + 2)),
        np.zeros(n_pieces),
        np.empty(min(max_iter, 10**6)),
        np.zeros(1, np.int64),
        float(least_shift),
        stops_at_empty,
    )
    with teamwork(partial(_advance, run), n_rows * search_ns(k, n_columns), n_pieces) as lead:
        while (state := lead()) == _GOING:
            pass
    return run.labels[:n_rows].astype(np.int64), run.falls[: run.n_sweeps[0] - 1], state == _HAS_EMPTY


@inlined
def _tally(tally: Floats, row: Array, origin: Floats, weight: float, sign: int) -> None:
    for column in range(len(origin)):
        tally[column] += sign * weight * (row[column] - origin[column])
    tally[_WEIGHT] += sign * weight
    tally[_COUNT] += sign


@helper
def _sweep(run: _Run, part: int, n_parts: int) -> None:
    """Move the rows of some pieces to their nearest centres."""
    n_pieces, n_panels, found = len(run.gains), len(run.panels), stack_array(WIDTH, np.float32)
    for piece in range(n_pieces * part // n_parts, n_pieces * (part + 1) // n_parts):
        tallies, gain = run.tallies[piece], 0.0
        for panel in range(n_panels * piece // n_pieces, n_panels * (piece + 1) // n_pieces):
            first = panel * WIDTH
            rows = run.X[first : first + WIDTH]
            label_panel(rows, run.panels[panel], run.norms[panel], run.centres, run.framed, found)
            moved = bits(absolute(load(found, 0) - load(run.labels, first)) > 0.0) & ((1 << len(rows)) - 1)
            while moved:
                lane = trailing_zeros(moved)
                moved &= moved - 1
                row, weight = rows[lane], run.weight[first + lane]
                old, new = int(run.labels[first + lane]), int(found[lane])
                run.labels[first + lane] = new
                _tally(tallies[new], row, run.origin, weight, 1)
                if old >= 0:
                    _tally(tallies[old], row, run.origin, weight, -1)
                    gain += weight * (distance(row, run.centres[old]) - distance(row, run.centres[new]))
        run.gains[piece] = gain


@helper
def _add_up(tallies: Floats) -> bool:
    """Total the pieces, and say whether a cluster is empty."""
    has_empty = False
    for centre in range(tallies.shape[1]):
        whole = tallies[-1, centre]
        for place in range(len(whole)):
            whole[place] = 0
        for piece in range(len(tallies) - 1):
            for place in range(len(whole)):
                whole[place] += tallies[piece, centre, place]
        has_empty |= whole[_COUNT] == 0
    return has_empty


@helper
def _move_centres(run: _Run) -> tuple[float, float]:
    """Gives the sum of their squared shifts, and the fall in distortion."""
    shifts = fall = 0.0
    for centre in range(len(run.centres)):
        tally, place, shift = run.tallies[-1, centre], run.centres[centre], 0.0
        if tally[_COUNT] > 0 and tally[_WEIGHT] > 0:
            for column in range(len(place)):
                mean = run.origin[column] + tally[column] / tally[_WEIGHT]
                shift += (mean - place[column]) * (mean - place[column])
                place[column] = mean
        for column in range(len(place)):
            run.framed[centre, column] = (place[column] - run.origin[column]) * run.scale
        shifts, fall = shifts + shift, fall + shift * tally[_WEIGHT]
    return shifts, fall


@kernel
def _advance(run: _Run, mailboxes: Ints, n_parts: int, part: int, n_steps: int) -> int:
    """Up to `n_steps` more sweeps. The first of all only labels the rows; each later one ends an iteration."""
    while part and next_step(mailboxes, part) != DISMISSED:
        _sweep(run, part, n_parts)
        report_done(mailboxes, part)
    for _ in range(n_steps):
        n_iterations = run.n_sweeps[0]
        run.n_sweeps[0] += 1
        shift, fall = _move_centres(run)
        if shift > 0 or not n_iterations:
            post(mailboxes, 1)
            for own in range(n_parts):
                if own == 0 or take_back(mailboxes, own, 1):
                    _sweep(run, own, n_parts)
            wait_for_assistants(mailboxes)
            for piece in range(len(run.gains)):
                fall += run.gains[piece]
        if n_iterations:
            run.falls[n_iterations - 1] = fall
        if _add_up(run.tallies) and run.stops_at_empty:
            return _HAS_EMPTY
        if n_iterations == len(run.falls) or (n_iterations and shift <= run.least_shift):
            return _ENDED
    return _GOING
