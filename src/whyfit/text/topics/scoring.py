"""How well topics hold on documents that they were not fitted to."""

from dataclasses import dataclass

import numpy as np

from whyfit.core.arrays import Floats, Ints
from whyfit.core.intervals import Estimate, mean_of
from whyfit.learners.topics.allocation import Allocation
from whyfit.learners.topics.coherence import Coherence, by_chance, coherence, top_words
from whyfit.learners.topics.semantics import Semantics
from whyfit.learners.topics.texts import Texts

Topics = Allocation | Semantics


@dataclass(frozen=True)
class Score:
    own: Coherence
    shuffled: Coherence  # of the same topics, once words are shuffled among the documents
    perplexities: dict[str, Estimate]  # the topics' and that of word frequencies alone; only LDA has them

    @staticmethod
    def of(topics: Topics, texts: Texts, seed: int) -> "Score":
        top = top_words(topics.weights)
        perplexities = _perplexities(*topics.surprises(texts)) if isinstance(topics, Allocation) else {}
        return Score(coherence(top, texts), by_chance(top, texts, seed), perplexities)

    @property
    def metrics(self) -> dict[str, Estimate]:
        return {"coherence": self.own.estimate, "coherence_by_chance": self.shuffled.estimate} | self.perplexities

    @property
    def lead(self) -> Estimate:
        return self.own.less(self.shuffled).estimate


def _perplexities(own: Floats, by_frequency: Floats, sizes: Ints) -> dict[str, Estimate]:
    """From each document's losses on so many tokens."""
    scored, found = np.flatnonzero(sizes), {}
    for name, losses in [("perplexity", own), ("perplexity_without_topics", by_frequency)] * (len(scored) > 1):
        loss = mean_of(losses[scored] / sizes[scored], sizes[scored].astype(float), scored)
        found[name] = Estimate(*np.exp([loss.value, max(loss.low, 0), min(loss.high, 50)]).tolist())
    return found
