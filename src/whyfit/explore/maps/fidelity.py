"""How true a map is to its rows."""

import numpy as np

from whyfit.core.arrays import Floats, Ints
from whyfit.core.intervals import Estimate, plain_mean, reach_of, share_of
from whyfit.data.splits import at_most
from whyfit.learners.neighbors.model import Points, weighted_means

_MOST_ROWS = 2_000
_TIE = 1e-9  # of a squared distance


class Neighbourhoods:
    """The distances between a sample of the rows, against which any picture of them is measured."""

    def __init__(self, points: Floats, seed: int) -> None:
        self.rows = at_most(np.arange(len(points)), _MOST_ROWS, seed)
        self.k = max(min(10, (len(self.rows) - 1) // 3), 1)
        self._squares = _squared_distances(points[self.rows])

    def trust(self, picture: Floats) -> Floats:
        """Each sampled row's trustworthiness (Venna and Kaski 2001). `picture` has those rows' places.

        A row's `k` nearest on the map are fined by how far their true ranks lie past `k`. Ties get the best rank.
        """
        n_rows, k = len(self.rows), self.k
        if n_rows <= 2:
            return np.ones(n_rows)
        nearest = np.argpartition(_squared_distances(picture), k - 1, axis=1)[:, :k]
        reaches = np.take_along_axis(self._squares, nearest, 1) * (1 - _TIE) - _TIE
        ranks = np.array([1 + np.count_nonzero(self._squares < reach[:, None], axis=1) for reach in reaches.T])
        return np.asarray(1 - 2 * np.maximum(ranks - k, 0).sum(axis=0) / (k * (2 * n_rows - 3 * k - 1)))


def mean_share(values: Floats) -> Estimate:
    mean = plain_mean(values)
    return Estimate(mean.value, max(mean.low, 0.0), min(mean.high, 1.0))


def variance_explained(errors: Floats, sizes: Floats) -> Estimate:
    """From the rows' squared distances to their reconstructions, and to the centre."""
    total = float(sizes.sum()) or 1.0
    left = float(errors.sum()) / total
    reach = reach_of((errors - left * sizes) / total, np.arange(len(errors)))
    return Estimate(1 - left, max(1 - left - reach, min(1 - left, 0.0)), min(1 - left + reach, 1.0))


def guess_colours(picture: Floats, colours: Ints, known: Ints, asked: Ints, seed: int) -> Ints:
    """`(2, n_rows)`: the colours of some `asked` rows, and the votes of their nearest `known` rows.

    A vote weighs the more, the rarer its colour. A row whose colour is -1 takes no part.
    """
    known, asked = (at_most(rows[colours[rows] >= 0], most, seed) for rows, most in [(known, 10_000), (asked, 2_000)])
    if not (len(known) and len(asked)):
        return np.empty((2, 0), np.int64)
    sizes = np.bincount(colours[known])
    k = min(15, len(known) // (2 * int(np.count_nonzero(sizes))) + 1)
    voters = colours[known][Points(picture[known], "euclidean").nearest(picture[asked], k)[1]]
    return np.array([colours[asked], weighted_means(voters, 1 / sizes[voters], len(sizes)).argmax(axis=1)])


def share_right(guesses: Ints) -> Estimate:
    """Each colour counts alike."""
    truths, votes = guesses
    return share_of(truths == votes, 1 / np.bincount(truths)[truths], np.arange(len(truths)))


def _squared_distances(points: Floats) -> Floats:
    """A row lies infinitely far from itself."""
    centred = points - points.mean(axis=0)
    squares: Floats = centred @ centred.T
    sizes = squares.diagonal().copy()
    squares *= -2
    squares += sizes
    squares += sizes[:, None]
    np.fill_diagonal(squares, np.inf)
    return squares
