"""Sweeps of the collapsed Gibbs sampler (Griffiths and Steyvers 2004).

A token is taken out of the counts, and gets topic t with a chance in proportion to

    (its document's tokens in t + document_prior[t]) * (its word's tokens in t + word_prior)
        / (all tokens in t + n_words * word_prior).

One draw would wait for the last, so a batch of tokens from far apart is taken out, drawn and put back together.
Documents and words are each dealt into parts, and threads take blocks of tokens that share neither (Yan et al. 2009):
only the topics' totals are out of date. With one part and batches of one, the sampler is exact.
"""

from typing import NamedTuple

import numpy as np

from whyfit.core import team
from whyfit.core.arrays import Array, Ints, Singles
from whyfit.core.elementary import random_bits
from whyfit.core.intrinsics import prefetch, stack_array
from whyfit.core.kernel import helper, inlined, kernel
from whyfit.core.lanes import WIDTH, Lanes, filled, load, store
from whyfit.learners.topics.drawing import draw_lane

MOST_BATCH = 32

_N_UNIFORMS, _UNIT, _PER_LINE = 2 * MOST_BATCH, np.float32(2.0**-24), 16


class State(NamedTuple):
    """Counts are float32, which is exact up to 2**24."""

    documents: (
        Array  # uint32 of each token, like the next two; this and the next have a batch to spare, for prefetching
    )
    words: Array
    topics: Array
    blocks: Ints  # (n_parts**2 + 1,): where the tokens of each part of the words and of the documents start
    in_document: Singles  # (n_documents, width)
    of_word: Singles  # (n_words, width)
    totals: Singles  # (width,)
    document_prior: Singles  # (width,)
    word_prior: Singles  # (1,)
    scratch: Singles  # (n_parts, 2 + MOST_BATCH, width): a part's own totals, their inverses, and running weights
    n_topics: int
    batch: int
    key: int


@kernel
def lead(state: State, mailboxes: Ints, n_threads: int, first: int, last: int) -> None:
    """Do these sweeps, each in as many rounds as there are parts."""
    n_parts = len(state.scratch)
    for step in range(first * n_parts + 1, last * n_parts + 1):
        team.post(mailboxes, step)
        for thread in range(n_threads):
            if thread == 0 or team.take_back(mailboxes, thread, step):
                _do_round(state, step, thread, n_threads)
        team.wait_for_assistants(mailboxes)
        for topic in range(state.n_topics):
            before = state.totals[topic]
            for part in range(n_parts):
                state.totals[topic] += state.scratch[part, 0, topic] - before


@kernel
def assist(state: State, mailboxes: Ints, n_threads: int, thread: int) -> None:
    step = team.next_step(mailboxes, thread)
    while step != team.DISMISSED:
        _do_round(state, step, thread, n_threads)
        team.report_done(mailboxes, thread)
        step = team.next_step(mailboxes, thread)


@helper
def _do_round(state: State, step: int, thread: int, n_threads: int) -> None:
    """A thread keeps its words, which so stay in its cache, and meets other documents in each round."""
    n_parts, width, key = len(state.scratch), len(state.totals), random_bits(state.key, step)
    for part in range(thread, n_parts, n_threads):
        block, scratch = part * n_parts + (part + step) % n_parts, state.scratch[part]
        for chunk in range(0, width, WIDTH):
            store(scratch, chunk, load(state.totals, chunk))
        if width == WIDTH:  # a copy without loops over the topics
            _do_block(state, block, key, scratch, WIDTH)
        else:
            _do_block(state, block, key, scratch, width)


@inlined
def _do_block(state: State, block: int, key: np.uint32, scratch: Singles, width: int) -> None:
    totals, inverses, running = scratch[0], scratch[1], scratch[2:]
    uniforms, end = stack_array(_N_UNIFORMS, np.float32), state.blocks[block + 1]
    smoothing = state.word_prior[0] * len(state.of_word)
    for start in range(state.blocks[block], end, state.batch):
        stop = min(start + state.batch, end)
        documents, words, topics = state.documents[start:stop], state.words[start:stop], state.topics[start:stop]
        _count(state, totals, documents, words, topics, np.float32(-1))
        for chunk in range(0, width, WIDTH):
            store(inverses, chunk, 1 / (load(totals, chunk) + smoothing))
        for place in range(_N_UNIFORMS):
            uniforms[place] = np.float32(np.int32(random_bits(key, start * _N_UNIFORMS + place) >> 8)) * _UNIT
        coming_documents, coming_words = state.documents[stop:], state.words[stop:]
        for token in range(len(topics)):
            _fetch(state, coming_documents[token], coming_words[token], width)
            weights = _weigh(state, documents[token], words[token], inverses, running[token], width)
            topics[token] = draw_lane(weights, uniforms[token])
        for token in range(len(topics)):  # of the lane's topics, one by its weight
            lane, topic = np.int64(topics[token]), topics[token]
            target = uniforms[MOST_BATCH + token] * running[token, np.uint64(width - WIDTH + lane)]
            for chunk in range(0, width - WIDTH, WIDTH):
                topic += WIDTH * (running[token, np.uint64(chunk + lane)] <= target)
            topics[token] = min(topic, state.n_topics - 1)
        _count(state, totals, documents, words, topics, np.float32(1))


@inlined
def _count(state: State, totals: Singles, documents: Array, words: Array, topics: Array, change: np.float32) -> None:
    for token in range(len(topics)):
        document, word, topic = documents[token], words[token], topics[token]
        state.in_document[document, topic] += change
        state.of_word[word, topic] += change
        totals[topic] += change


@inlined
def _fetch(state: State, document: int, word: int, width: int) -> None:
    for chunk in range(0, width, WIDTH):
        for line in range(0, WIDTH, _PER_LINE):
            prefetch(state.in_document, document * width + chunk + line)
            prefetch(state.of_word, word * width + chunk + line)


@inlined
def _weigh(state: State, document: int, word: int, inverses: Singles, running: Singles, width: int) -> Lanes:
    """For each lane, the sum of its topics' weights. `running` gets the sums on the way."""
    weights = filled(inverses, 0)
    for chunk in range(0, width, WIDTH):
        liking = load(state.in_document, document * width + chunk) + load(state.document_prior, chunk)
        fit = (load(state.of_word, word * width + chunk) + state.word_prior[0]) * load(inverses, chunk)
        weights = weights + liking * fit
        if width > WIDTH:
            store(running, chunk, weights)
    return weights


@kernel
def follow(words: Array, running_counts: Singles, key: int, topics: Array) -> None:
    """Give each token a topic, in proportion to its word's earlier counts."""
    for token in range(len(words)):
        running, topic = running_counts[words[token]], 0
        target = np.float32(random_bits(key, token) >> 8) * _UNIT * running[-1]
        for before in range(len(running) - 1):
            topic += running[before] <= target
        topics[token] = topic


@kernel
def deal(blocks_of: Array, blocks: Ints, batch: int, order: Array) -> None:
    """List the tokens by block, so that a batch has one from each of `batch` stretches of its block."""
    for block in range(len(blocks) - 1):
        n_tokens, stretch, place = blocks[block + 1] - blocks[block], 0, 0
        for token in range(len(order)):
            if blocks_of[token] == block:
                order[blocks[block] + place] = token
                place += batch
                if place >= n_tokens:
                    place = stretch = stretch + 1


@kernel
def count_all(state: State) -> None:
    _count(state, state.totals, state.documents, state.words, state.topics, np.float32(1))


@kernel
def tally(owners: Array, topics: Array, counts: Singles, tallies: Ints) -> None:
    """Add each token to `tallies[its topic, its owner's count of that topic]`."""
    for token in range(len(topics)):
        tallies[topics[token], np.uint64(np.int64(counts[owners[token], topics[token]]))] += 1
