"""Stochastic descent on the negative log likelihood of whole sentences (Lafferty et al. 2001).

The steps are AdaGrad's, shrinking to nothing by the last one. In place of a penalty, each visit to a token hides a
random share of its features, so that a word's neighbours and spelling learn to do without the word itself. While it
learns, each wrong tag may get a head start of its cost, which the true one must overcome (the softmax margin of Gimpel
and Smith 2010). Without costs, the scores are those of a probability model.
"""

from itertools import pairwise

import numpy as np

from whyfit.core.arrays import Array, Floats, Ints, Mask, require
from whyfit.core.errors import InputError
from whyfit.learners.crf.model import Crf, in_lanes
from whyfit.learners.crf.weights import add_up, descend, descend_moves, gather
from whyfit.learners.markov.chains import forward_backward

_RATE, _MOVE_RATE, _FIRST_SQUARE = 0.2, 0.15, 0.1
_MOST_IN_BATCH, _FEWEST_BATCHES = 1024, 32  # tokens; in an epoch


def tokens_of(bounds: Ints, sentences: Ints) -> tuple[Ints, Ints]:
    """The tokens of some sentences, and those sentences' bounds among them.

    >>> tokens_of(np.array([0, 2, 3, 5]), np.array([2, 0]))
    (array([3, 4, 0, 1]), array([0, 2, 4]))
    """
    lengths = bounds[sentences + 1] - bounds[sentences]
    own = np.concatenate([[0], np.cumsum(lengths)])
    return np.repeat(bounds[sentences] - own[:-1], lengths) + np.arange(own[-1]), own


def fit_crf(
    features: Array,
    tags: Ints,
    bounds: Ints,
    is_allowed: Mask,
    *,
    n_features: int,
    costs: Floats | None = None,
    epochs: int = 10,
    dropout: float = 0.2,
    min_count: int = 1,
    seed: int = 0,
) -> Crf:
    """`features` (int32) has a row of feature numbers for each token. `is_allowed` has the shape of `Crf.moves`.

    `costs[true, given]` is that of a mistake. A feature that occurs less than `min_count` times gets no weights.
    """
    n_tags, n_slots = is_allowed.shape[1], features.shape[1]
    _check(features, tags, bounds, n_tags, n_features)
    is_kept = np.bincount(features.ravel(), minlength=n_features) >= min_count
    rows = np.cumsum(is_kept, dtype=np.int32) * is_kept
    by_token = rows.take(features)
    weights, room = in_lanes(1 + int(is_kept.sum()), n_tags), in_lanes(1, n_tags)[0]
    squares = np.full(len(weights), _FIRST_SQUARE, np.float32)
    squares[0] = np.inf
    moves, move_squares = _first_moves(tags, bounds, is_allowed), np.ones(is_allowed.shape)
    random, sentences = np.random.default_rng(seed), np.flatnonzero(np.diff(bounds))
    n_batches = max(len(tags) // _MOST_IN_BATCH, _FEWEST_BATCHES)
    for epoch in range(epochs):
        tokens, edges = tokens_of(bounds, random.permutation(sentences))
        cuts = np.unique(np.searchsorted(edges, np.linspace(0, len(tags), n_batches + 1)))
        shuffled, keys = tags[tokens], random.integers(2**32, size=len(sentences))
        for first, last in pairwise(cuts.tolist()):
            start, stop = int(edges[first]), int(edges[last])
            own, truth = edges[first : last + 1] - start, shuffled[start:stop]
            found, scores = np.empty((stop - start, n_slots), np.int32), np.empty((stop - start, n_tags))
            gather(by_token, tokens[start:stop], keys[first], dropout, found)
            add_up(found, weights, 1 / (1 - dropout), room, scores)
            if costs is not None:
                scores += costs.take(truth, axis=0)
            _, chances, expected = forward_backward(moves[-1], moves[:-1], scores, own)
            pace = min(2 * (1 - (epoch + start / len(tags)) / epochs), 1.0)
            descend(found, chances, truth, pace * _RATE, room, weights, squares)
            descend_moves(expected, chances, truth, own, pace * _MOVE_RATE, moves, move_squares)
    return Crf(moves, rows, weights[:, :n_tags].copy())


def count_moves(tags: Ints, bounds: Ints, n_tags: int) -> Ints:
    """How often each tag follows each, and in the last row how often it begins a sentence."""
    before = np.roll(tags, 1)
    before[bounds[bounds < len(tags)]] = n_tags
    return np.bincount(before * n_tags + tags, minlength=(n_tags + 1) * n_tags).reshape(-1, n_tags)


def _first_moves(tags: Ints, bounds: Ints, is_allowed: Mask) -> Floats:
    """By how much more often than by chance each occurs. From zeros, a short fit would not get that far."""
    counts = count_moves(tags, bounds, is_allowed.shape[1])
    by_chance = counts.sum(axis=1, keepdims=True) * counts.sum(axis=0) / len(tags)
    return np.where(is_allowed, np.log((counts + 0.5) / (by_chance + 0.5)), -np.inf)


def _check(features: Array, tags: Ints, bounds: Ints, n_tags: int, n_features: int) -> None:
    require(tags, np.int64, None)
    require(features, np.int32, len(tags), None)
    if not len(tags) or tags.view(np.uint64).max() >= n_tags or features.view(np.uint32).max() >= n_features:
        raise InputError(f"A CRF needs some tokens, with tags from 0 below {n_tags} and features below {n_features}.")
    if bounds[0] != 0 or bounds[-1] != len(tags) or (np.diff(bounds) < 0).any():
        raise InputError(f"bounds must rise from 0 to the number of tokens, {len(tags):,}.")
