"""Perplexity and the unknown-word rate, with intervals. A sentence and its copies are one piece of evidence."""

from dataclasses import dataclass, fields

import numpy as np

from whyfit.core.arrays import Array, Floats, Ints, Mask
from whyfit.core.intervals import Estimate, mean_of, share_of
from whyfit.learners.ngrams.backoff import BackOff
from whyfit.learners.ngrams.sentences import UNKNOWN, Sentences

LONGEST, PIECE = 1000, 100  # words in a sentence, and in each piece of a longer one

_GREATEST_LOSS = 100.0  # for the end of an interval that rests on two or three sentences


def cut(starts: Ints) -> Ints:
    """Text without sentence ends is cut into pieces, or none could be held out and a score would have no interval."""
    too_long = np.flatnonzero(np.diff(starts) > LONGEST)
    return np.sort(np.concatenate([starts, *(np.arange(starts[i], starts[i + 1], PIECE) for i in too_long)]))


@dataclass(frozen=True)
class Losses:
    """For each sentence. Its end is predicted, and counted, like a word."""

    total: Floats  # minus its log probability
    of_unknown: Floats  # the part of that which is for unknown words
    n_words: Ints
    n_unknown: Floats
    units: Floats  # which its copies share

    @staticmethod
    def of(model: BackOff, sentences: Sentences, is_unknown: Mask | None = None) -> "Losses":
        is_unknown = sentences.symbols == UNKNOWN if is_unknown is None else is_unknown
        losses = -model.log_probabilities(sentences)
        total, of_unknown, n_unknown = map(sentences.totals, (losses, losses * is_unknown, is_unknown))
        return Losses(total, of_unknown, sentences.n_words, n_unknown, sentences.draws(0))

    @staticmethod
    def joined(parts: "list[Losses]") -> "Losses":
        return Losses(*(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(Losses)))

    def perplexity(self) -> Estimate:
        return self._exp_mean(self.total, self.n_words + 1.0)

    def metrics(self) -> dict[str, Estimate]:
        return {
            "perplexity": self.perplexity(),
            "perplexity_of_known_words": self._exp_mean(
                self.total - self.of_unknown, self.n_words + 1 - self.n_unknown
            ),
            "unknown_rate": self._unknown_rate(),
        }

    def gain_over(self, other: "Losses") -> Estimate:
        """The share of another model's perplexity on the same sentences that this one removes."""
        ratio = self._exp_mean(self.total - other.total, self.n_words + 1.0)
        return Estimate(1 - ratio.value, 1 - ratio.high, 1 - ratio.low)

    def _exp_mean(self, totals: Floats, lengths: Array) -> Estimate:
        mean = mean_of(totals / lengths, lengths, self.units.view(np.int64))
        return Estimate(*np.exp(np.minimum([mean.value, mean.low, mean.high], _GREATEST_LOSS)).tolist())

    def _unknown_rate(self) -> Estimate:
        shares = self.n_unknown / self.n_words, self.n_words.astype(float), self.units.view(np.int64)
        rate = mean_of(*shares) if self.n_unknown.any() else share_of(*shares)
        return Estimate(rate.value, max(rate.low, 0.0), min(rate.high, 1.0))
