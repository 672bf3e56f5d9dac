"""Which of the user's columns make a row strange.

A cell is judged *alone*, by its distance from the column's centre or by its rarity, and *in context*, by its distance
from what the row's other cells lead one to expect. Both are in standard deviations.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from whyfit.core.arrays import Floats, Ints, Mask, require
from whyfit.explore.anomalies.scorer import Scorer

_MOST_NAMED, _MOST_ROWS = 3, 2_000
_EXTREME, _SHARE_OF_TOP = 4.0, 0.7
_LEAST_RESIDUAL = 0.3  # from the principal components, as a standard deviation
_BY_CHANCE = 0.002  # that a table of Gaussian noise has a row which stands out
_VERY_RARE = 3.0  # a surprise: about one row in 400


@dataclass(frozen=True)
class Blame:
    spreads: Floats  # of each axis in context: the detectors know only the tamer rows, and expect too little

    def __post_init__(self) -> None:
        require(self.spreads, np.float64, None)
        if not np.all(self.spreads >= 1):
            raise ValueError("the columns' spreads are not well formed")

    @staticmethod
    def fit(scorer: Scorer, X: Floats) -> "Blame":
        gaps = _in_context(scorer, scorer.axes.apply(X[:: len(X) // _MOST_ROWS + 1]))
        return Blame(np.maximum(np.quantile(gaps, 0.9, axis=0) / NormalDist().inv_cdf(0.95), 1))

    def columns(self, scorer: Scorer, owners: Ints, X: Floats) -> list[list[int]]:
        """For each row, up to three of the user's columns, the most responsible first."""
        found = []
        sources = np.concatenate([scorer.axes.space.dense.sources, scorer.rarity.tallies["source"]])
        order = np.argsort(owners[sources], kind="stable")
        starts = np.unique(owners[sources[order]], return_index=True)[1]
        for rows in scorer.blocks(len(X)):
            sizes, gaps, surprises = self._judged(scorer, X[rows])
            rarities = np.sqrt(2 * surprises + 4) * (surprises > 0) + _EXTREME * (surprises >= _VERY_RARE) / 4
            alone, at_all = (
                np.maximum.reduceat(np.hstack([own, rarities])[:, order], starts, axis=1)
                for own in (sizes, np.maximum(sizes, gaps))
            )
            # An extreme cell also puts the columns that follow it out of context, through no fault of theirs.
            is_explained = np.take_along_axis(alone, at_all.argmax(axis=1)[:, None], axis=1) >= _EXTREME
            is_named = np.where(is_explained, alone >= _EXTREME, at_all >= _SHARE_OF_TOP * at_all.max(axis=1)[:, None])
            ranked = np.argsort(-at_all * is_named, axis=1, kind="stable")[:, :_MOST_NAMED]
            counts = is_named.sum(axis=1).tolist()
            found += [own[:count] for own, count in zip(ranked.tolist(), counts, strict=True)]
        return found

    def stands_out(self, scorer: Scorer, X: Floats, n_rows: int) -> Mask:
        """Whether a row has a very rare cell, or numbers further out than Gaussian noise would put any of `n_rows`."""
        n_numbers, found = scorer.axes.space.dense.n_numbers, [np.empty(0, bool)]
        limit = -NormalDist().inv_cdf(_BY_CHANCE / (2 * n_rows * max(n_numbers, 1)))
        for rows in scorer.blocks(len(X)):
            sizes, gaps, surprises = self._judged(scorer, X[rows])
            is_far = (np.maximum(sizes, gaps)[:, :n_numbers] > limit).any(axis=1)
            found.append(is_far | (surprises.max(axis=1) >= _VERY_RARE))
        return np.concatenate(found)

    def _judged(self, scorer: Scorer, X: Floats) -> tuple[Floats, Floats, Floats]:
        """Each axis alone and in context, and each tally's surprise. A filled blank is not to blame."""
        points, space = scorer.axes.apply(X), scorer.axes.space
        is_given = ~np.isnan(X[:, space.dense.sources]) | space.is_flag
        gaps = _in_context(scorer, points) / self.spreads
        return np.abs(points) * is_given, gaps * is_given, scorer.rarity.of_cells(X)


def _in_context(scorer: Scorer, points: Floats) -> Floats:
    """Given the other axes, under the likeliest of the mixture's normals; or among many axes, their components."""
    narrowing, mixture = scorer.panel.narrowing, scorer.panel.mixture.mixture
    if (projection := narrowing.projection) is not None:
        restored = np.einsum("ik,kj->ij", narrowing.apply(points)[:, :-1], projection.components)
        return np.asarray(np.abs(points - projection.mean - restored) / _LEAST_RESIDUAL)
    gaps, likeliest = np.empty(points.shape), mixture.chances(points).argmax(axis=1)
    for k in np.unique(likeliest):
        whitener, is_own = mixture.components.whiteners[k], likeliest == k
        pulls = np.einsum("ik,kj->ij", np.einsum("ij,kj->ik", points[is_own] - mixture.means[k], whitener), whitener)
        gaps[is_own] = np.abs(pulls) / np.linalg.norm(whitener, axis=0)
    return gaps
