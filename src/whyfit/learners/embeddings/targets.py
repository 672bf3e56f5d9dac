"""The yes-or-no questions through which word2vec predicts a word: its path down a tree, or itself against noise."""

import numpy as np

from whyfit.core.arrays import Array, Floats, Ints
from whyfit.core.kernel import kernel
from whyfit.learners.lists import Lists, Members


def own_rows(n_words: int) -> Lists:
    """For negative sampling: each word says yes to its own row."""
    return Lists(np.arange(n_words + 1), np.arange(n_words, dtype=np.int32), np.ones(n_words, np.float32), n_words)


def huffman_paths(counts: Ints) -> Lists:
    """Each word's nodes, with 1 or 0 for the branch taken. `counts` must fall. The root is node 0, the busiest.

    >>> huffman_paths(np.array([5, 2, 1])).sizes
    array([1, 2, 2])
    """
    n_words = len(counts)
    weights = np.concatenate([counts[::-1], np.zeros(n_words - 1)]).astype(np.float64)
    parents, branches = np.full(len(weights), -1), np.zeros(len(weights), np.int64)
    _join(weights, parents, branches)
    words, nodes, steps = np.arange(n_words), np.arange(n_words)[::-1], []
    while len(words):
        steps.append((words, len(weights) - 1 - parents[nodes], branches[nodes]))
        goes_on = parents[nodes] < len(weights) - 1
        words, nodes = words[goes_on], parents[nodes][goes_on]
    owners, members, values = map(np.concatenate, zip(*steps, strict=True))
    return Lists.of(owners, members, values, n_words, n_words - 1)


def noise_table(weights: Array) -> Members:
    """Words in proportion to their weights, to be drawn from evenly. Its length is a power of two."""
    length = 1 << max(16, (16 * len(weights)).bit_length())
    ends = np.rint(np.cumsum(weights) * (length / weights.sum())).astype(np.int64)
    return np.repeat(np.arange(len(weights), dtype=np.int32), np.diff(ends, prepend=0))


@kernel
def _join(weights: Floats, parents: Ints, branches: Ints) -> None:
    """The leaves rise in weight and so do the nodes as they are made, so the lightest is at the head of either."""
    n_leaves = (len(weights) + 1) // 2
    leaf, node = 0, n_leaves
    for made in range(n_leaves, len(weights)):
        for branch in range(2):
            if leaf < n_leaves and (node == made or weights[leaf] <= weights[node]):
                child, leaf = leaf, leaf + 1
            else:
                child, node = node, node + 1
            parents[child], branches[child] = made, branch
            weights[made] += weights[child]
