"""The documents that show each topic best."""

from dataclasses import dataclass

import numpy as np

from whyfit.core.arrays import Ints
from whyfit.data.documents import Documents
from whyfit.data.splits import at_most
from whyfit.learners.topics.semantics import Semantics
from whyfit.text.topics.sample import Sample
from whyfit.text.topics.scoring import Topics

_N_EACH, _SEARCHED_TOKENS, _EXCERPT = 3, 150_000, 200


@dataclass(frozen=True)
class Example:
    topic: int
    document: int  # its position, from 0
    place: str
    share: float  # of the passage that is quoted
    excerpt: str


def find_typical(topics: Topics, sample: Sample, documents: Documents, seed: int) -> list[Example]:
    """For each topic, the passages that have most of it, among a sample. Copies count once."""
    texts = sample.texts
    distinct = np.sort(np.unique(sample.marks, return_index=True)[1])
    searched = at_most(distinct, max(_SEARCHED_TOKENS * len(texts) // len(texts.words), 10 * len(topics.sizes)), seed)
    texts = texts.only(np.bincount(searched, minlength=len(texts)) > 0)
    shares = topics.shares(texts)
    merits = topics.coordinates(texts) if isinstance(topics, Semantics) else shares
    n_kinds = np.bincount(np.unique(texts.documents * np.int64(texts.n_words) + texts.words) // texts.n_words)
    merits = np.ascontiguousarray(merits.T) * (n_kinds / (n_kinds + 1))  # a word or two show little
    n_each = min(_N_EACH, len(texts))
    best = [own[np.argsort(-row[own])] for row in merits for own in [np.argpartition(-row, n_each - 1)[:n_each]]]
    excerpts = _excerpts(documents, sample, searched[np.unique(best)])
    return [
        Example(topic, document, documents.place(document), float(shares[at, topic]), excerpts[searched[at]])
        for topic, own in enumerate(best)
        for at, document in zip(own, sample.origins[searched[own]].tolist(), strict=True)
    ]


def _excerpts(documents: Documents, sample: Sample, passages: Ints) -> dict[int, str]:
    """The start of each passage. That of a later one is found by its share of the document's words, so roughly."""
    excerpts, n_before, positions = dict.fromkeys(passages.tolist(), ""), 0, sample.origins[passages]
    for batch in documents.batches():
        for passage in passages[(positions >= n_before) & (positions < n_before + len(batch))]:
            text = batch[int(sample.origins[passage]) - n_before]
            start = int(sample.offsets[passage] * len(text))
            words = " ".join(text[start : start + 2 * _EXCERPT].split()[start > 0 :])
            excerpts[passage] = "... " * (start > 0) + words[:_EXCERPT] + " ..." * (len(words) > _EXCERPT)
        n_before += len(batch)
    return excerpts
