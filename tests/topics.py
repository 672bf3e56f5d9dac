"""Corpora whose topics are known."""

import numpy as np

from whyfit.learners.topics.texts import Texts

EACH = 25  # words of a topic


def planted(n_topics=5, n_documents=600, length=30, seed=0):
    """The texts, and each document's true shares. Topic t has the words from `t * EACH`, with falling chances."""
    random = np.random.default_rng(seed)
    shares, sizes = random.dirichlet(np.full(n_topics, 0.1), n_documents), random.poisson(length, n_documents) + 1
    topics = np.concatenate([random.choice(n_topics, size, p=own) for size, own in zip(sizes, shares, strict=True)])
    chances = 1 / np.arange(3, EACH + 3)
    words = topics * EACH + random.choice(EACH, len(topics), p=chances / chances.sum())
    return Texts.of_sizes(words.astype(np.int32), sizes, n_topics * EACH), shares


def lists(texts):
    return [own.tolist() for own in np.split(texts.words, texts.starts[1:-1])]


def spelled(texts):
    """The word `t3w7` is the eighth of topic 3."""
    return [" ".join(f"t{word // EACH}w{word % EACH}" for word in own) for own in lists(texts)]
