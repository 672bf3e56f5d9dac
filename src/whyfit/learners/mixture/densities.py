"""Normal log densities and weighted moments, a block of rows at a time, with one row in each vector lane.

The normals arrive as one array, `terms[normal]`: a row of means, a row with the logarithm of each column's peak, and
then the matrix that whitens a row, which is a single row for independent columns. `sums[normal]` has the same shape:
weights, weighted gaps from the mean, and their products. Gaps are taken first, so a large mean costs no digits.
"""

import math

import numpy as np

from whyfit.core.arrays import Floats, aligned
from whyfit.core.intrinsics import add_in_any_order
from whyfit.core.kernel import helper, kernel, spliced
from whyfit.core.lanes import WIDTH, counting, exp2, filled, load, maximum, store, total, where

FARTHEST = -1e290  # the least log density: sums of it stay finite
MEAN, PEAK, MATRIX = 0, 1, 2
WEIGHT, GAP, PRODUCTS = 0, 1, 2
TILE = 4  # a full matrix is padded with zeros to a multiple of this
_BLOCK = 160  # rows; not a power of two, or all columns would share a few cache sets
_LOG2_E, _LOG_PEAK = 1 / math.log(2), -math.log(2 * math.pi) / 2


def scratch(terms: Floats) -> tuple[Floats, Floats, Floats]:
    """Room for a block, by column: its rows, their gaps from one mean with two spare, and a score for each normal."""
    n_normals, _, width = terms.shape
    room = aligned(np.float64, 2 * width + 2 + n_normals, _BLOCK)
    room[width:] = 0
    return room[:width], room[width:-n_normals], room[-n_normals:]


@kernel
def fill_whiteners(covariances: Floats, terms: Floats) -> bool:
    """Write the inverse of each Cholesky factor, a row at a time. False if a matrix is not positive definite."""
    n_columns = covariances.shape[1]
    for normal in range(len(terms)):
        inverse, factor = terms[normal, MATRIX:], terms[normal, MEAN]  # the means' row is scratch for now
        for i in range(n_columns):
            left = covariances[normal, i, i]
            for j in range(np.uint64(i)):
                entry = 0.0
                for k in range(j + np.uint64(1)):
                    entry = add_in_any_order(entry, inverse[j, k] * covariances[normal, i, k])
                factor[j] = entry
                left -= entry * entry
            if not left > 0:
                return False
            scale = 1 / math.sqrt(left)
            for j in range(np.uint64(i)):
                multiple = scale * factor[j]
                for k in range(j + np.uint64(1)):
                    inverse[i, k] -= multiple * inverse[j, k]
            inverse[i, i] = scale
            terms[normal, PEAK, i] = _LOG_PEAK + math.log(scale)
    return True


@kernel
def fill_densities(terms: Floats, X: Floats, out: Floats, block: Floats, gaps: Floats, scores: Floats) -> None:
    """`out[row, normal]` is the log density."""
    for first in range(0, len(X), _BLOCK):
        n_rows = min(_BLOCK, len(X) - first)
        _turn(X, first, n_rows, block)
        _score(terms, X.shape[1], n_rows, block, gaps, scores)
        _turn_back(scores, first, n_rows, out)


@kernel
def add_weighted_rows(
    terms: Floats, X: Floats, weights: Floats, sums: Floats, block: Floats, gaps: Floats, scores: Floats
) -> None:
    """Add each row to each normal's sums, with `weights[row, normal]`."""
    for first in range(0, len(X), _BLOCK):
        n_rows = min(_BLOCK, len(X) - first)
        _turn(X, first, n_rows, block)
        _turn(weights, first, n_rows, scores)
        _add_moments(terms, X.shape[1], n_rows, block, gaps, scores, sums)


@kernel
def mix(
    terms: Floats,
    log_weights: Floats,
    X: Floats,
    densities: Floats,
    chances: Floats,
    sums: Floats,
    block: Floats,
    gaps: Floats,
    scores: Floats,
) -> None:
    """Each row's log density under a mixture; and, unless they are empty, its `chances` and its part of `sums`."""
    for first in range(0, len(X), _BLOCK):
        n_rows = min(_BLOCK, len(X) - first)
        _turn(X, first, n_rows, block)
        _score(terms, X.shape[1], n_rows, block, gaps, scores)
        _share_out(log_weights, n_rows, scores, gaps, densities[first:])
        if len(chances):
            _turn_back(scores, first, n_rows, chances)
        if len(sums):
            _add_moments(terms, X.shape[1], n_rows, block, gaps, scores, sums)


@helper
def _turn(X: Floats, first: int, n_rows: int, block: Floats) -> None:
    """Rows to columns, with zeros up to a whole number of lanes."""
    for column in range(np.uint64(X.shape[1])):
        store(block, np.int64(column) * _BLOCK + (n_rows - 1) // WIDTH * WIDTH, filled(block, 0))
    for row in range(np.uint64(n_rows)):
        for column in range(np.uint64(X.shape[1])):
            block[column, row] = X[np.uint64(first) + row, column]


@helper
def _turn_back(block: Floats, first: int, n_rows: int, out: Floats) -> None:
    for column in range(np.uint64(out.shape[1])):
        for row in range(np.uint64(n_rows)):
            out[np.uint64(first) + row, column] = block[column, row]


@helper
def _score(terms: Floats, n_columns: int, n_rows: int, block: Floats, gaps: Floats, scores: Floats) -> None:
    """Independent columns leave out a NaN. A full matrix is applied four rows at a time."""
    zero = filled(block, 0)
    for normal in range(len(terms)):
        own = terms[normal]
        for lane in range(0, n_rows, WIDTH):
            score = zero
            if len(own) == MATRIX + 1:
                for j in range(n_columns):
                    white = (load(block, j * _BLOCK + lane) - own[MEAN, j]) * own[MATRIX, j]
                    score = where(white <= white, score + own[PEAK, j] - 0.5 * white * white, score)
            else:
                peak = 0.0
                for j in range(n_columns):
                    store(gaps, j * WIDTH, load(block, j * _BLOCK + lane) - own[MEAN, j])
                    peak += own[PEAK, j]
                for i in range(MATRIX, MATRIX + n_columns, TILE):
                    a = b = c = d = zero
                    for j in range(min(i - MATRIX + TILE, n_columns)):
                        gap = load(gaps, j * WIDTH)
                        a, b = a + own[i, j] * gap, b + own[i + 1, j] * gap
                        c, d = c + own[i + 2, j] * gap, d + own[i + 3, j] * gap
                    score = score + a * a + b * b + c * c + d * d
                score = peak - 0.5 * score
            store(scores, normal * _BLOCK + lane, maximum(score, FARTHEST))


@spliced
def _share_out(log_weights: Floats, n_rows: int, scores: Floats, room: Floats, densities: Floats) -> None:
    """Turn log densities into each normal's chance, which is 0 beyond the last row."""
    zero = filled(scores, 0)
    for lane in range(0, n_rows, WIDTH):
        best, whole = filled(scores, 2 * FARTHEST), zero
        for normal in range(len(scores)):
            best = maximum(load(scores, normal * _BLOCK + lane) + log_weights[normal], best)
        for normal in range(len(scores)):
            power = (load(scores, normal * _BLOCK + lane) + log_weights[normal] - best) * _LOG2_E
            share = where(power > -126, exp2(maximum(power, -126)), zero)
            store(scores, normal * _BLOCK + lane, share)
            whole = whole + share
        scale = where(counting(scores) > n_rows - 1 - lane, zero, 1 / whole)
        for normal in range(len(scores)):
            store(scores, normal * _BLOCK + lane, load(scores, normal * _BLOCK + lane) * scale)
        store(room, 0, best)
        store(room, WIDTH, whole)
        for row in range(min(WIDTH, n_rows - lane)):
            densities[lane + row] = room[0, row] + math.log(room[0, WIDTH + row])


@helper
def _add_moments(
    terms: Floats, n_columns: int, n_rows: int, block: Floats, gaps: Floats, weights: Floats, sums: Floats
) -> None:
    """A NaN has no weight. Of a full matrix, the lower triangle is summed, in squares of two by two."""
    zero, is_full = filled(block, 0), terms.shape[1] > MATRIX + 1
    for normal in range(len(terms)):
        own = sums[normal]
        for j in range(n_columns):
            a = b = c = zero
            for lane in range(0, n_rows, WIDTH):
                gap = load(block, j * _BLOCK + lane) - terms[normal, MEAN, j]
                weight = where(gap <= gap, load(weights, normal * _BLOCK + lane), zero)
                gap = where(gap <= gap, gap, zero)
                a, b, c = a + weight, b + weight * gap, c + weight * gap * gap
                if is_full:
                    store(gaps, j * _BLOCK + lane, gap)
            own[WEIGHT, j] += total(a)
            own[GAP, j] += total(b)
            if not is_full:
                own[PRODUCTS, j] += total(c)
        for i in range(0, n_columns * is_full, 2):
            for lane in range(0, 2 * _BLOCK, WIDTH):
                weight = load(weights, normal * _BLOCK + lane % _BLOCK)
                store(gaps, (len(gaps) - 2) * _BLOCK + lane, weight * load(gaps, i * _BLOCK + lane))
            for j in range(0, i + 1, 2):
                a = b = c = d = zero
                for lane in range(0, n_rows, WIDTH):
                    upper = load(gaps, (len(gaps) - 2) * _BLOCK + lane)
                    lower = load(gaps, (len(gaps) - 1) * _BLOCK + lane)
                    left, right = load(gaps, j * _BLOCK + lane), load(gaps, (j + 1) * _BLOCK + lane)
                    a, b, c, d = a + upper * left, b + upper * right, c + lower * left, d + lower * right
                own[PRODUCTS + i, j] += total(a)
                own[PRODUCTS + i, j + 1] += total(b)
                own[PRODUCTS + i + 1, j] += total(c)
                own[PRODUCTS + i + 1, j + 1] += total(d)
