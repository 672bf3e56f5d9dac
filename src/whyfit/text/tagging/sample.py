"""Tagged sentences as arrays, and what is fitted to them."""

from dataclasses import dataclass

import numpy as np

from whyfit.core.arrays import Array, Ints, Words
from whyfit.learners.crf.fitting import fit_crf, tokens_of
from whyfit.learners.crf.model import Chain
from whyfit.text.tagging.conll import Tagged
from whyfit.text.tagging.features import Index, features_of, traits_of, words_in
from whyfit.text.tagging.hmm import fit_hmm
from whyfit.text.tagging.scheme import Scheme

_MISTAKE, _MISS = 3.0, 5.0  # the cost of a wrong tag, and what it costs besides to give O to an entity's token
_MANY_TOKENS = 300_000  # from which a feature that occurs once is not worth its memory


@dataclass(frozen=True, eq=False)
class Sample:
    features: Array  # (n_tokens, n_templates)
    words: Words  # each token's key in lower case
    tags: Ints
    bounds: Ints

    @staticmethod
    def of(tagged: Tagged, scheme: Scheme, method: str, index: Index, *, may_add: bool) -> "Sample":
        traits = traits_of(tagged.tokens)
        features = features_of(traits, tagged.bounds, method, index, may_add=may_add)
        return Sample(features, words_in(traits), tagged.tags(scheme), tagged.bounds)

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __getitem__(self, sentences: Ints) -> "Sample":
        tokens, bounds = tokens_of(self.bounds, sentences)
        return Sample(self.features.take(tokens, axis=0), self.words[tokens], self.tags[tokens], bounds)

    def fit(self, scheme: Scheme, method: str, n_features: int, seed: int) -> Chain:
        given = self.features, self.tags, self.bounds, scheme.allowed_moves()
        if method == "hmm":
            return fit_hmm(*given, n_features=n_features)
        costs = _MISTAKE * (1 - np.eye(len(scheme.tags)))
        costs[1:, 0] += _MISS * scheme.has_entities
        epochs = int(np.clip(round(10 * (60_000 / len(self.tags)) ** 0.2), 6, 12))
        min_count = 1 + (len(self.tags) > _MANY_TOKENS)
        return fit_crf(*given, n_features=n_features, costs=costs, epochs=epochs, min_count=min_count, seed=seed)

    def commonest_tags(self, scheme: Scheme, other: "Sample") -> Ints:
        """For each token of `other`, the tag that its word has most often here; if it is new, that of rare words."""
        index, n_tags = Index(), len(scheme.tags)
        words = index.numbers(self.words, may_add=True).astype(np.int64)
        counts = np.bincount(words * n_tags + self.tags, minlength=len(index.keys) * n_tags).reshape(-1, n_tags)
        counts[0] = counts[counts.sum(axis=1) == 1].sum(axis=0)
        return scheme.encode(
            scheme.tags, counts.argmax(axis=1)[index.numbers(other.words, may_add=False)], other.bounds
        )
