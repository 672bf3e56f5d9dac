"""Whether clusters stand apart: is the density between two neighbours lower than at either one?

Any method cuts any cloud into compact pieces, so compactness proves nothing. But one cloud, whether Gaussian or
uniform, has no valley along any straight tube through it. Clusters are fitted on a fold's training rows, which also
choose the tube between two centres and three equally long stretches of it. The rows that the fold left out are counted
in those stretches.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.sparse.csgraph import connected_components

from whyfit.core.arrays import Floats, Ints, Mask
from whyfit.explore.clusters.measures import jaccard
from whyfit.explore.clusters.sample import Sample

MOST_TESTED = 60

# A valley's standard errors, and its density over that of the lower peak.
_SURE, _LIKELY, _SHOWN = (2.5, 0.8), (1.5, 0.4), (1.3, 0.67)
_CERTAIN = (3.5, 0.8), (2.5, 0.35)
_TOGETHER = 2.2  # standard errors
_SAME = 0.6  # the Jaccard similarity from which a fold has found a cluster
_TOUCHING = 0.05  # links to the other's rows, for each row of the smaller cluster
_DOMINANT = 0.4  # of the distance between two centres
# The centres lie at 0 and 1. Each choice has a stretch around one, the valley's, and one around the other.
_STRETCHES = np.array(
    [
        np.add.outer([0, middle, 1], [-length / 2, length / 2])
        for length, middle in product([0.5, 0.35, 0.2], [0.5, 0.4, 0.6, 0.3, 0.7])
        if length <= min(middle, 1 - middle)
    ]
)  # (n_choices, 3, 2)


@dataclass(frozen=True)
class Valleys:
    """Between neighbouring clusters."""

    k: int
    pairs: Ints  # (n_pairs, 2)
    counts: Floats  # (n_pairs, 3): rows at the first centre, in the valley, and at the second

    @property
    def depths(self) -> Floats:
        """The valley's density over that at the lower centre."""
        return np.asarray(self.counts[:, 1] / np.maximum(self.counts[:, ::2].min(axis=1), 1))

    @property
    def is_clear(self) -> Mask:
        """Many cuts of one cloud are tried, so one valley must be beyond doubt. The others then need less evidence."""
        sureness, depths = _sureness(self.counts), self.depths

        def pass_any(*bars: tuple[float, float]) -> Mask:
            return np.asarray(np.any([(sureness >= least) & (depths <= most) for least, most in bars], axis=0))

        return pass_any(_SURE, _LIKELY) & pass_any(*_CERTAIN).any()

    @property
    def are_probable(self) -> bool:
        """Whether each shows, and together they are unlikely to be chance."""
        sureness = _sureness(self.counts)
        is_shown = self.is_clear | ((sureness >= _SHOWN[0]) & (self.depths <= _SHOWN[1]))
        return bool(is_shown.all() and sureness.sum() >= _TOGETHER * len(sureness) ** 0.5)

    @property
    def n_groups(self) -> int:
        """Clusters that blend into each other count as one."""
        blends = np.zeros((self.k, self.k), bool)
        blends[tuple(self.pairs[~self.is_clear].T)] = True
        return int(connected_components(blends, directed=False)[0])


def valleys(sample: Sample, labels: Ints, by_fold: Sequence[Ints], k: int) -> Valleys:
    """`labels` are by a fit on all rows, and `by_fold` what each fold's fit makes of them.

    A fold counts for the pairs whose clusters it found too. Neighbours must show a valley. Other clusters that touch,
    such as two arcs of a ring around a third, are only listed where their own rows show none.
    """
    is_next = _Side.of(sample, labels, np.arange(len(labels)), k).neighbours()
    contacts = np.bincount((k * labels[:, None] + labels[sample.nearest]).ravel(), minlength=k * k).reshape(k, k)
    sizes = np.bincount(labels, minlength=k)
    touches = contacts + contacts.T > _TOUCHING * np.minimum.outer(sizes, sizes)
    pairs = np.argwhere(np.triu(is_next | touches, 1))
    counts, is_next = np.zeros((len(pairs), 3)), is_next[tuple(pairs.T)]
    for own, (rows, others) in zip(by_fold, sample.folds, strict=True):
        side, similarity = _Side.of(sample, own, rows, k), jaccard(labels, own, k)
        twins, is_found = similarity.argmax(axis=1), similarity.max(axis=1) > _SAME
        for place in np.flatnonzero(is_found[pairs].all(axis=1)):
            a, b = twins[pairs[place]]
            counted = others if is_next[place] else others[(own[others] == a) | (own[others] == b)]
            counts[place] += side.counts(a, b, counted)
    is_kept = is_next | (counts[:, 1] > _SURE[1] * counts[:, ::2].min(axis=1))
    return Valleys(k, pairs[is_kept], counts[is_kept])


def _sureness(counts: Floats) -> Floats:
    peak, valley = counts[:, ::2].min(axis=1), counts[:, 1]
    return np.asarray((peak - valley) / np.sqrt(np.maximum(peak + valley, 1)))


@dataclass(frozen=True)
class _Side:
    """One fit's clusters. Distances are measured against the spread within them."""

    sample: Sample
    rows: Ints
    means: Floats  # (k, space.width)
    weights: Floats  # (k, space.width): those of each cluster's linear discriminant
    products: Floats  # (k, k), of the centres
    nearness: Floats  # (k, n_rows): greatest for a row's nearest centre

    @staticmethod
    def of(sample: Sample, labels: Ints, rows: Ints, k: int) -> "_Side":
        shares = (labels[rows] == np.arange(k)[:, None]) / np.maximum(np.bincount(labels[rows], minlength=k), 1)[
            :, None
        ]
        centres = shares @ sample.points[rows]
        residuals = sample.points[rows] - centres[labels[rows]]
        within, doubt = residuals.T @ residuals / len(rows), min(2 * residuals.shape[1] / len(rows), 1)
        within = (1 - doubt) * within + np.diag(doubt * within.diagonal().mean() + sample.ridge)
        weights = np.linalg.solve(within, centres.T).T
        products = weights @ centres.T
        nearness = weights @ sample.points.T - products.diagonal()[:, None] / 2
        if projection := sample.placing.projection:
            weights = weights @ projection.components
        return _Side(sample, rows, shares @ sample.blurred[rows], weights, products, nearness)

    def neighbours(self) -> Mask:
        """Pairs of which no third is nearer to both."""
        squares = np.add.outer(self.products.diagonal(), self.products.diagonal()) - 2 * self.products
        return np.asarray(np.maximum(squares[:, None], squares).min(axis=2) >= squares * (1 - 1e-9))

    def counts(self, a: int, b: int, others: Ints) -> Floats:
        """Of `others`, in the stretches that show the surest valley among the fit's own rows."""
        places = self._places(a, b)
        own, new = (np.diff(np.sort(places[rows]).searchsorted(_STRETCHES))[..., 0] for rows in (self.rows, others))
        return np.asarray(new[_sureness(own).argmax()], np.float64)

    def _places(self, a: int, b: int) -> Floats:
        """Along the tube, or infinity. It has the rows that would be in `a` if slid to its centre, and likewise `b`."""
        pull, direction = self.products[b] - self.products[a], self._direction(a, b)
        length, run = pull[b] - pull[a], direction @ (self.means[b] - self.means[a])
        if not (length > 0 and run > 0):
            return np.full(self.nearness.shape[1], np.inf)
        past_a = (self.nearness[b] - self.nearness[a]) / length + 0.5  # 0 at the centre of a, and 1 at that of b
        at_a = self.nearness - np.outer(pull, past_a)
        at_b = at_a + pull[:, None]
        is_in = (at_a[a] >= at_a.max(axis=0)) & (at_b[b] >= at_b.max(axis=0))
        return np.where(is_in, (self.sample.blurred @ direction - self.means[a] @ direction) / run, np.inf)

    def _direction(self, a: int, b: int) -> Floats:
        """A split that one category makes is no discovery: it must show in the other columns."""
        direction, owners = self.weights[b] - self.weights[a], self.sample.owners
        parts = direction * (self.means[b] - self.means[a])
        by_column = np.bincount(owners, parts * self.sample.is_coarse)
        if by_column.max() >= _DOMINANT * parts.sum():
            direction[owners == by_column.argmax()] = 0
        return np.asarray(direction)
