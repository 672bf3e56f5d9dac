"""Latent semantic analysis: the truncated SVD of documents' TF-IDF vectors.

Singular vectors are contrasts between subjects, so they are turned within their span until each leans on few
words (varimax; Kaiser 1958). The span, and so every distance between documents, stays that of the SVD.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from whyfit.core import blas
from whyfit.core.arrays import Floats, Ints, Singles, require
from whyfit.core.errors import InputError, check_whole
from whyfit.core.kernel import kernel
from whyfit.core.products import Rows
from whyfit.learners.pca.sparse import SparseTable
from whyfit.learners.topics.texts import Texts

_FEW_WORDS, _TURNING_WORDS, _MOST_TURNS = 300, 2000, 60


@dataclass(frozen=True, eq=False)
class Semantics:
    rarities: Floats  # (n_words,): log((1 + n_documents) / (1 + documents with the word)) + 1
    weights: Singles  # (n_words, n_topics), with orthonormal columns
    sizes: Floats  # (n_topics,): each one's share of the documents' squared length along all of them
    singular_values: Floats  # (n_topics,), falling; they belong to the span, not to single topics

    def __post_init__(self) -> None:
        for vector in self.rarities, self.sizes, self.singular_values:
            require(vector, np.float64, None)
        require(self.weights, np.float32, len(self.rarities), len(self.sizes))
        if not (self.weights.size and np.isfinite(self.weights).all() and self.rarities.min() > 0 < self.sizes.sum()):
            raise ValueError("the topics' weights are out of range")

    def reordered(self, order: Ints) -> "Semantics":
        weights = np.ascontiguousarray(self.weights[:, order])
        return Semantics(self.rarities, weights, self.sizes[order], self.singular_values)

    def coordinates(self, texts: Texts) -> Floats:
        """(n_documents, n_topics): the cosine of each document with each topic."""
        if texts.n_words != len(self.rarities):
            raise ValueError("The documents are numbered by another vocabulary.")
        coordinates = np.zeros((len(texts), len(self.sizes)))
        _project(_weighed(_counted(texts), self.rarities), self.weights, coordinates)
        return coordinates

    def shares(self, texts: Texts) -> Floats:
        """Of the squares of a document's positive coordinates. Without any, they are the topics' sizes."""
        squares = np.maximum(self.coordinates(texts), 0) ** 2
        squares[~squares.any(axis=1)] = self.sizes
        return np.asarray(squares / squares.sum(axis=1, keepdims=True))


@dataclass(frozen=True, eq=False)
class Decomposition:
    """One SVD, from which any smaller number of topics can be taken."""

    rarities: Floats
    directions: Floats  # (n_directions, n_words)
    squares: Floats  # of the singular values

    @staticmethod
    def of(texts: Texts, n_directions: int, seed: int = 0) -> "Decomposition":
        check_whole("The number of topics", n_directions, 1)
        if n_directions > texts.n_words or not len(texts.words):
            raise InputError(f"LSA needs some text, and a word for each of its {n_directions} topics.")
        counts, origin = _counted(texts), np.zeros(texts.n_words)
        rarities = np.log((1 + len(texts)) / (1 + np.bincount(counts.columns, minlength=texts.n_words))) + 1
        table = SparseTable(_weighed(counts, rarities), origin, origin, float(np.count_nonzero(texts.sizes)))
        if texts.n_words <= max(_FEW_WORDS, 3 * n_directions):
            spectrum = table.by_columns(n_directions)
        else:
            spectrum = table.by_lanczos(n_directions, np.random.default_rng(seed))
        return Decomposition(rarities, spectrum.directions, spectrum.scatters)

    def topics(self, n_topics: int) -> Semantics:
        directions, squares = self.directions[:n_topics].T, self.squares[:n_topics]
        with blas.one_thread():
            turn = _varimax(directions[self._heaviest])
            weights = directions @ turn
        weights *= np.where((weights * weights * weights).sum(axis=0) < 0, -1, 1)  # a topic's main words count for it
        sizes = squares @ turn**2 / squares.sum()
        return Semantics(self.rarities, np.ascontiguousarray(weights, np.float32), sizes, np.sqrt(squares))

    @cached_property
    def _heaviest(self) -> Ints:
        return np.argsort(-(self.directions**2).sum(axis=0), kind="stable")[:_TURNING_WORDS]


def fit_lsa(texts: Texts, n_topics: int, *, seed: int = 0) -> Semantics:
    return Decomposition.of(texts, n_topics, seed).topics(n_topics)


def _varimax(loadings: Floats) -> Floats:
    """The rotation after which the squared loadings vary most."""
    turn, reached = np.eye(loadings.shape[1]), 0.0
    for _ in range(_MOST_TURNS):
        turned = loadings @ turn
        left, values, right = np.linalg.svd(loadings.T @ (turned * (turned**2 - (turned**2).mean(axis=0))))
        turn, before, reached = left @ right, reached, values.sum()
        if reached <= before * (1 + 1e-5):
            break
    return turn


def _counted(texts: Texts) -> Rows:
    pairs, counts = np.unique(texts.documents.astype(np.int64) * texts.n_words + texts.words, return_counts=True)
    starts = np.searchsorted(pairs, np.arange(len(texts) + 1) * texts.n_words)
    return Rows(counts.astype(np.float64), (pairs % texts.n_words).astype(np.int32), starts)


def _weighed(counts: Rows, rarities: Floats) -> Rows:
    """Counts times rarities, in rows of length one."""
    values, sizes = counts.values * rarities[counts.columns], np.diff(counts.starts)
    rows = np.repeat(np.arange(len(sizes)), sizes)
    return counts._replace(values=values / np.sqrt(np.bincount(rows, values**2))[rows])


@kernel
def _project(rows: Rows, weights: Singles, coordinates: Floats) -> None:
    for row in range(len(coordinates)):
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            value, own, total = rows.values[entry], weights[rows.columns[entry]], coordinates[row]
            for topic in range(len(own)):
                total[topic] += value * own[topic]
