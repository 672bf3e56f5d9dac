"""Which topics to join. A sampler seldom parts two subjects that share a topic, so it starts with topics to spare."""

import math

import numpy as np

from whyfit.core.arrays import Floats, Ints, Singles
from whyfit.core.kernel import inlined, kernel


def merged(of_word: Singles, in_document: Singles, n_topics: int, n_merges: int) -> Ints:
    """Each topic's new number, after joining the separate pairs that cost the tokens' likelihood least."""
    gains, of_totals = np.zeros((2, n_topics, n_topics))
    for counts, sums in (of_word, gains), (in_document, gains), (of_word.sum(axis=0, keepdims=True), of_totals):
        _add_gains(counts, np.empty(n_topics + 1, np.int64), np.empty(n_topics), sums)
    later, earlier = np.tril_indices(n_topics, -1)
    homes, joined = np.arange(n_topics), set[int]()
    for pair in np.argsort((of_totals - gains)[later, earlier], kind="stable"):
        if len(joined) == 2 * n_merges:
            break
        if joined.isdisjoint(both := (later[pair], earlier[pair])):
            homes[later[pair]] = earlier[pair]
            joined.update(both)
    return np.unique(homes, return_inverse=True)[1]


@kernel
def _add_gains(counts: Singles, present: Ints, alone: Floats, gains: Floats) -> None:
    """For each pair of topics, how much the sum of count * log(count) over the rows would rise."""
    for row in range(len(counts)):
        n_present = 0
        for topic in range(len(gains)):
            present[n_present] = topic
            n_present += counts[row, topic] > 0
        for i in range(n_present if n_present > 1 else 0):
            own = counts[row, present[i]]
            alone[i] = _times_log(own)
            for j in range(i):
                gains[present[i], present[j]] += _times_log(own + counts[row, present[j]]) - alone[i] - alone[j]


@inlined
def _times_log(count: np.float32) -> float:
    return float(count) * math.log(count)
