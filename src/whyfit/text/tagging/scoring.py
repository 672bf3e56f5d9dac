"""How well given tags agree with the true ones. An entity counts only with both ends and its label right."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from whyfit.core.arrays import Floats, Ints, Mask
from whyfit.core.intervals import Estimate, Statistic, bootstrap
from whyfit.text.tagging.scheme import Scheme, Stretches

_FEWEST_UNITS = 5


class Tally(NamedTuple):
    """Counts of entities, or else of tokens, for each sentence or each label."""

    right: Floats
    given: Floats
    true: Floats

    def f1(self, weight: Floats | None = None) -> float:
        """For one label to a token, this is the accuracy."""
        weight = np.ones(len(self.right)) if weight is None else weight
        return 2 * float(self.right @ weight) / max(float(self.given @ weight + self.true @ weight), 1)

    def measures(self, scheme: Scheme) -> dict[str, Statistic]:
        if not scheme.has_entities:
            return {"accuracy": self.f1}
        return {
            "f1": self.f1,
            "precision": lambda weight: self.right @ weight / max(self.given @ weight, 1),
            "recall": lambda weight: self.right @ weight / max(self.true @ weight, 1),
        }


def tally(scheme: Scheme, truth: Ints, tags: Ints, bounds: Ints) -> Tally:
    """By sentence."""
    sentences, n_sentences = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds)), len(bounds) - 1
    return Tally(*(_count(sentences[own.firsts], n_sentences) for own in _compared(scheme, truth, tags)))


def by_label(scheme: Scheme, truth: Ints, tags: Ints) -> Tally:
    return Tally(*(_count(own.labels, len(scheme.labels)) for own in _compared(scheme, truth, tags)))


def by_novelty(scheme: Scheme, truth: Ints, tags: Ints, is_new: Mask) -> Tally:
    """First those whose words are all known, and then the others."""
    n_new = np.append(0, np.cumsum(is_new))
    return Tally(*(_count(n_new[own.stops] > n_new[own.firsts], 2) for own in _compared(scheme, truth, tags)))


def estimates(statistics: Mapping[str, Statistic], units: Ints, seed: int) -> dict[str, Estimate]:
    """Sentences that share a unit are drawn together. Too few units say nothing, and the interval shows it."""
    found = bootstrap(statistics, np.ones(len(units)), units, seed)
    if len(np.unique(units)) < _FEWEST_UNITS:
        return {name: Estimate(own.value, min(own.value, 0.0), 1.0) for name, own in found.items()}
    return found


def _compared(scheme: Scheme, truth: Ints, tags: Ints) -> tuple[Stretches, Stretches, Stretches]:
    given, true = scheme.stretches(tags), scheme.stretches(truth)
    stops = np.zeros(len(truth), np.int64)
    stops[true.firsts] = true.stops
    is_right = (stops[given.firsts] == given.stops) & (truth == tags)[given.firsts]
    return Stretches(*(part[is_right] for part in given)), given, true


def _count(groups: Ints | Mask, n_groups: int) -> Floats:
    return np.bincount(groups, minlength=n_groups).astype(np.float64)
