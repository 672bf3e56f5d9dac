"""How many topics: the number whose topics are most coherent on validation documents."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Floats, Ints
from whyfit.core.intervals import Estimate
from whyfit.core.progress import stage
from whyfit.learners.topics.coherence import by_chance, coherence, top_words
from whyfit.learners.topics.gibbs import fit_lda
from whyfit.learners.topics.semantics import Decomposition
from whyfit.learners.topics.texts import Texts
from whyfit.text.topics.scoring import Topics

LADDER = (2, 3, 4, 6, 8, 10, 14, 20, 30, 45, 70, 100)

_MOST_TOKENS, _SWEEPS, _USUAL = 300_000, 150, 10
_DOCUMENTS_EACH, _WORDS_EACH, _N_REFINEMENTS = 5, 5, 2


@dataclass(frozen=True)
class Trial:
    k: int
    coherence: Estimate
    lead: Estimate  # over shuffled words
    distinct: float  # the share of the topics' top words that are not repeats

    @property
    def merit(self) -> float:
        """The lead that is sure, less repeats: splitting a coherent topic gives two such, and nothing new."""
        return self.lead.low * self.distinct


def survey(training: Texts, validation: Texts, method: str, seed: int) -> list[Trial]:
    """Up the ladder, and then between the best rung and its neighbours. The trials come in the order of k."""
    share = _MOST_TOKENS / len(training.words)
    training = training.only(np.random.default_rng(seed).random(len(training)) < share)
    most = max(min(len(training) // _DOCUMENTS_EACH, training.n_words // _WORDS_EACH, LADDER[-1]), 2)
    fit, trials = _fitter(training, method, most, seed), list[Trial]()
    pending = {min(k, most) for k in LADDER}
    with stage("Choosing the number of topics"):
        for _ in range(1 + _N_REFINEMENTS):
            trials += threads.each(lambda k: _trial(fit(k), validation, seed), sorted(pending, reverse=True))
            trials.sort(key=lambda trial: trial.k)
            tried, at = [trial.k for trial in trials], trials.index(best := best_of(trials))
            pending = {(best.k + k) // 2 for k in tried[max(at - 1, 0) : at + 2]} - {*tried}
    return trials


def best_of(trials: list[Trial]) -> Trial:
    """If none is surely better than chance, a usual number: few topics have too few pairs of words to test."""
    return max(trials, key=lambda trial: (max(trial.merit, 0), -abs(trial.k - _USUAL)))


def overlaps(top: Ints) -> Floats:
    """(n_topics, n_topics): the share of top words that two topics have in common; 0 for a topic and itself."""
    words, places = np.unique(top, return_inverse=True)
    has = np.zeros((len(top), len(words)))
    np.put_along_axis(has, places.reshape(top.shape), 1, axis=1)
    return np.asarray(has @ has.T / top.shape[1] - np.eye(len(top)))


def _fitter(training: Texts, method: str, most: int, seed: int) -> Callable[[int], Topics]:
    if method == "lsa":
        return Decomposition.of(training, most, seed).topics
    return lambda k: fit_lda(training, k, n_sweeps=_SWEEPS, seed=seed)


def _trial(topics: Topics, validation: Texts, seed: int) -> Trial:
    top = top_words(topics.weights)
    own, chance = coherence(top, validation), by_chance(top, validation, seed)
    return Trial(len(top), own.estimate, own.less(chance).estimate, len(np.unique(top)) / top.size)
