"""From counts to probabilities.

Every smoothing sets some of a context's count aside, and shares it out as the shorter context would. Below the unigrams
lies the uniform distribution over the words, the end and the unknown word, whose number is V.

| smoothing | counts below the top order | set aside | shared among |
| --- | --- | --- | --- |
| Kneser-Ney | how many different symbols came before | one of three discounts from each | all words |
| Good-Turing | as they are | Katz's discounts from those up to 5 | the words not seen after the context |
| Laplace | none, which leaves those orders uniform | V more | all words |

An n-gram that begins a sentence has no longer form, and so keeps its own count. Good-Turing's unigrams share among all
words too, so that the three give an unknown word the price of one rare word, and their perplexities can be compared.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Literal, TypeAlias, get_args

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Array, Floats, Ints
from whyfit.core.errors import check_choice
from whyfit.core.kernel import kernel
from whyfit.learners.ngrams.backoff import BackOff
from whyfit.learners.ngrams.counting import Counter, Counts
from whyfit.learners.ngrams.sentences import END, START, Sentences

Smoothing: TypeAlias = Literal["kneser-ney", "good-turing", "laplace"]

SMOOTHINGS: tuple[Smoothing, ...] = get_args(Smoothing)

_RELIABLE = 5  # Katz leaves greater counts as they are
_NODE_NS = 8


def fit_ngrams(text: Iterable[Sentences], n_words: int, order: int = 3, smoothing: Smoothing = "kneser-ney") -> BackOff:
    """
    >>> model = fit_ngrams([Sentences.of(np.array([0, 0]), np.array([0, 2]))], 1, order=1, smoothing="laplace")
    >>> (6 * model.distribution([])[END:]).round(9).tolist()  # the end, the unknown word and the word
    [2.0, 1.0, 3.0]
    """
    check_choice("smoothing", smoothing, SMOOTHINGS)
    counter = Counter(n_words, order)
    for sentences in text:
        counter.add(sentences)
    return smooth(counter.counts(order), smoothing)[0]


def smooth(counts: Counts, smoothing: Smoothing) -> tuple[BackOff, list[int]]:
    """Also the orders at which the counts were too few or too even for the discounts' formula."""
    firsts, adjusted = counts.firsts, _adjusted(counts, smoothing)
    probabilities, weights = np.empty(firsts[-1]), np.empty(firsts[-2])
    n_choices, guessed = firsts[2] - END, []
    probabilities[:END] = 1 / n_choices
    for order in range(1, counts.order + 1):
        own = adjusted[max(firsts[order], END) : firsts[order + 1]]
        discounts = _FORMULAS[smoothing](np.bincount(np.minimum(own, _RELIABLE + 2), minlength=_RELIABLE + 3))
        if discounts is None:
            discounts = _FALLBACKS[smoothing]
            guessed += [order] * bool(len(own))
        rule = discounts, n_choices * (smoothing == "laplace"), smoothing != "good-turing" or order == 1, n_choices
        contexts = slice(firsts[order - 1], firsts[order] + 1)
        work = partial(
            _share, counts.starts[contexts], counts.suffixes, adjusted, *rule, probabilities, weights[contexts]
        )
        n_contexts = firsts[order] - firsts[order - 1]
        threads.for_blocks(work, n_contexts, _NODE_NS * len(own) / max(n_contexts, 1))
    return BackOff(counts.order, counts.starts, counts.symbols, probabilities, weights), guessed


def _adjusted(counts: Counts, smoothing: Smoothing) -> Ints:
    if smoothing == "good-turing":
        return counts.counts
    firsts = counts.firsts
    adjusted = counts.counts.copy()
    adjusted[: firsts[-2]] = smoothing == "kneser-ney" and np.bincount(counts.suffixes, minlength=firsts[-2])
    stop = START + 1  # the n-grams that begin a sentence come first in each order
    for order in range(2, counts.order):
        stop = counts.starts[stop]
        adjusted[firsts[order] : stop] = counts.counts[firsts[order] : stop]
    return adjusted


def _kneser_ney(n_with: Ints) -> Floats | None:
    """Chen and Goodman's discounts for counts of 0, 1, 2, and 3 or more. `n_with[c]` n-grams have count c."""
    if not n_with[1:5].all():
        return None
    count = np.arange(1, 4)
    discounts = count - (count + 1) * n_with[1] / (n_with[1] + 2 * n_with[2]) * n_with[2:5] / n_with[1:4]
    return np.append(0.0, discounts) if (discounts > 1e-9).all() else None


def _good_turing(n_with: Ints) -> Floats | None:
    """Katz's discounts, up to the greatest count for which each takes a part of its count; then none."""
    for most in range(_RELIABLE, 1, -1):
        if n_with[1 : most + 2].all() and (common := (most + 1) * n_with[most + 1] / n_with[1]) < 1:
            count = np.arange(1, most + 1)
            taken = (1 - (count + 1) * n_with[count + 1] / (count * n_with[count])) / (1 - common)
            if ((taken > 1e-9) & (taken < 1 - 1e-9)).all():
                return np.concatenate([[0.0], count * taken, [0.0]])
    return None


_FORMULAS: dict[str, Callable[[Ints], Floats | None]] = {
    "kneser-ney": _kneser_ney,
    "good-turing": _good_turing,
    "laplace": lambda _: np.zeros(1),
}
_FALLBACKS = {"kneser-ney": np.array([0, 0.5, 1, 1.5]), "good-turing": np.array([0, 0.5])}


@kernel
def _share(
    starts: Array,
    suffixes: Array,
    counts: Ints,
    discounts: Floats,
    added: int,
    interpolates: bool,
    n_choices: int,
    probabilities: Floats,
    weights: Floats,
    first: int,
    last: int,
) -> None:
    """The weights of some contexts, and their children's probabilities. The last discount serves all greater counts."""
    top = len(discounts) - 1
    for context in range(first, last):
        start, stop = starts[context], starts[context + 1]
        total, aside, covered = float(added), float(added), 0.0
        for node in range(start, stop):
            total += counts[node]
            aside += discounts[min(counts[node], top)]
            covered += probabilities[suffixes[node]]
        if not aside:  # no count was small enough for a discount, and yet no word may be impossible
            total, aside = total + 1, 1.0
        is_mixed = interpolates or stop - start == n_choices  # where all words were seen, all must share
        weights[context] = aside / total / (1.0 if is_mixed else max(1 - covered, 1e-16))
        for node in range(start, stop):
            kept = counts[node] - discounts[min(counts[node], top)]
            probabilities[node] = (kept + is_mixed * aside * probabilities[suffixes[node]]) / total
