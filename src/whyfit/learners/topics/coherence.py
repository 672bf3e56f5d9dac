"""Whether a topic's top words occur together: normalised pointwise mutual information (NPMI; Bouma 2009).

For two words that share `both` of n windows, where chance would give `expected`, it is

    log((both + 1/2) / (expected + 1/2)) / log((n + 1) / (both + 1/2)):

0 by chance, and near 1 if they never part. The halves keep words that are too rare to judge near 0.
"""

from typing import NamedTuple

import numpy as np

from whyfit.core.arrays import Array, Floats, Ints
from whyfit.core.intervals import Estimate, reach_of
from whyfit.learners.topics.texts import Texts

N_TOP, WINDOW = 10, 50

_N_GROUPS, _N_SHUFFLES = 20, 3


class Coherence(NamedTuple):
    by_topic: Floats
    without_group: Floats  # the topics' mean, with each group of windows left out in turn

    @property
    def estimate(self) -> Estimate:
        """Of the topics' mean, by the jackknife."""
        mean, n_groups = float(self.by_topic.mean()), len(self.without_group)
        influence = (self.without_group.mean() - self.without_group) * (n_groups - 1) / n_groups
        reach = reach_of(influence, np.arange(n_groups))
        return Estimate(mean, mean - reach, mean + reach)

    def less(self, other: "Coherence") -> "Coherence":
        return Coherence(self.by_topic - other.by_topic, self.without_group - other.without_group)


def top_words(weights: Array, n_top: int = N_TOP) -> Ints:
    """(n_topics, n_top), the heaviest first.

    >>> top_words(np.array([[0.1, 0.5], [0.7, 0.2], [0.2, 0.3]]), 2)
    array([[1, 2],
           [0, 2]])
    """
    lightness, n_top = np.ascontiguousarray(-weights.T), min(n_top, len(weights))
    bounds = np.partition(lightness, n_top - 1, axis=1)[:, n_top - 1]
    heavy = [np.flatnonzero(row <= bound) for row, bound in zip(lightness, bounds, strict=True)]
    return np.array(
        [own[np.argsort(row[own], kind="stable")[:n_top]] for row, own in zip(lightness, heavy, strict=True)]
    )


def coherence(top: Ints, texts: Texts) -> Coherence:
    """A window is a document, or an even piece of one that has over `WINDOW` tokens."""
    windows = texts.cut(WINDOW)[0]
    words, places = np.unique(top, return_inverse=True)
    n_groups = min(max(len(windows), 2), _N_GROUPS)
    edges = np.arange(n_groups + 1) * len(windows) // n_groups
    covers, n_windows = _covers(words, windows, edges), np.diff(edges)  # (n_words, n_groups, n_machine_words)
    first, second = (places.reshape(top.shape)[:, side] for side in np.triu_indices(top.shape[1], 1))
    alone = _all_and_all_but_one(np.bitwise_count(covers).sum(axis=-1))
    shared = [np.bitwise_count(covers[a] & covers[b]).sum(axis=-1) for a, b in zip(first, second, strict=True)]
    both, n = _all_and_all_but_one(np.array(shared)) + 0.5, np.maximum(_all_and_all_but_one(n_windows), 1)
    npmi = np.log(both / (alone[first] * alone[second] / n + 0.5)) / np.log((n + 1) / both)
    by_topic = npmi.mean(axis=1)  # (n_topics, n_pairs, 1 + n_groups) -> (n_topics, 1 + n_groups)
    return Coherence(by_topic[:, 0], by_topic[:, 1:].mean(axis=0))


def by_chance(top: Ints, texts: Texts, seed: int) -> Coherence:
    """The mean over a few shuffles of the words. Uneven lengths raise it, and small counts lower it."""
    shuffles = [coherence(top, texts.shuffled(seed * _N_SHUFFLES + each)) for each in range(_N_SHUFFLES)]
    return Coherence(*(np.mean(part, axis=0) for part in zip(*shuffles, strict=True)))


def _covers(words: Ints, windows: Texts, edges: Ints) -> Array:
    """A bit for each word in each window of each group."""
    position = np.full(windows.n_words, -1, np.int32)
    position[words] = np.arange(len(words))
    tokens = np.flatnonzero((positions := position[windows.words]) >= 0)
    groups = np.searchsorted(edges, owners := windows.documents[tokens], "right") - 1
    rank = (owners - edges[groups]).astype(np.uint64)
    covers = np.zeros((len(words), len(edges) - 1, np.diff(edges).max() // 64 + 1), np.uint64)
    np.bitwise_or.at(covers, (positions[tokens], groups, rank // 64), np.uint64(1) << rank % 64)
    return covers


def _all_and_all_but_one(by_group: Array) -> Floats:
    total = by_group.sum(axis=-1, keepdims=True, dtype=np.float64)
    return np.concatenate([total, total - by_group], axis=-1)
