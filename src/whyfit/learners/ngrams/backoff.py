"""The form that every smoothing takes, which is also that of an ARPA file.

p(word | context) is stored if that n-gram was seen. Otherwise it is the context's weight, or 1 if the context was never
seen, times p(word | the context without its first symbol).
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Array, Floats, Ints, require
from whyfit.core.intrinsics import stack_array
from whyfit.core.kernel import helper, kernel
from whyfit.learners.ngrams.counting import MOST_ORDER
from whyfit.learners.ngrams.sentences import END, FIRST_WORD, START, UNKNOWN, Sentences

_STEP_NS = 40


@dataclass(frozen=True)
class BackOff:
    """The trie of `Counts`, with a probability for each node and a weight for each that can be a context."""

    order: int
    starts: Array
    symbols: Array
    probabilities: Floats
    weights: Floats

    def __post_init__(self) -> None:
        require(self.symbols, np.int32, None)
        require(self.weights, np.float64, None)
        require(self.starts, np.int32, len(self.weights) + 1)
        require(self.probabilities, np.float64, len(self.symbols))
        if not (
            1 <= self.order <= MOST_ORDER
            and self.starts[0] == END
            and (self.starts[:-1] <= self.starts[1:]).all()
            and self.firsts[-2:] == (len(self.weights), len(self.symbols))
            and FIRST_WORD < self.n_symbols <= len(self.symbols)
            and self.symbols.view(np.uint32).max() < self.n_symbols
            and all(values.min() > 0 and values.max() < np.inf for values in (self.probabilities, self.weights))
        ):
            raise ValueError("the n-grams do not form a back-off model")

    @cached_property
    def firsts(self) -> tuple[int, ...]:
        """As in `Counts`."""
        firsts = [0, 1]
        for _ in range(self.order):
            firsts.append(int(self.starts[firsts[-1]]))
        return tuple(firsts)

    @property
    def n_symbols(self) -> int:
        return self.firsts[2]

    def log_probabilities(self, sentences: Sentences) -> Floats:
        """Of each symbol after those before it in its sentence; 0 for a start."""
        if sentences.symbols.view(np.uint32).max(initial=0) >= self.n_symbols:
            raise ValueError("the sentences have a word beyond the model's vocabulary")
        found = np.empty(len(sentences.symbols))
        model = self.order, self.starts, self.symbols, self.probabilities, self.weights
        work = partial(_score, *model, sentences.symbols, sentences.starts, found)
        threads.for_blocks(work, len(sentences), _STEP_NS * self.order * len(found) / max(len(sentences), 1))
        return np.log(found, out=found)

    def distribution(self, context: list[int]) -> Floats:
        """Each symbol's probability after these, which begin with `START` if they begin a sentence."""
        found = self.probabilities[: self.n_symbols].copy()
        found[:END] = 0
        for length in range(1, min(len(context), self.order - 1) + 1):
            node, *others = context[-length:]
            for symbol in others:
                children = self.symbols[self.starts[node] : self.starts[node + 1]]
                place = int(np.searchsorted(children, symbol))
                if symbol not in children[place : place + 1]:
                    return found
                node = self.starts[node] + place
            seen = slice(self.starts[node], self.starts[node + 1])
            found *= self.weights[node]
            found[self.symbols[seen]] = self.probabilities[seen]
        return found

    def sample(self, prompt: list[int], temperature: float, most: int, random: np.random.Generator) -> list[int]:
        """Up to `most` more words of a sentence, each drawn in proportion to probability ** (1 / temperature).

        It never draws the unknown word, nor ends a sentence that has no word.
        """
        sentence = [START, *prompt]
        for _ in range(most):
            odds = self.distribution(sentence)
            odds[[UNKNOWN] if len(sentence) > 1 else [UNKNOWN, END]] = 0
            if temperature:
                ends = np.cumsum((odds / odds.max()) ** min(1 / temperature, 1e300))
                symbol = int(np.searchsorted(ends, random.random() * ends[-1], "right"))
            else:
                symbol = int(odds.argmax())
            if symbol == END:
                break
            sentence.append(symbol)
        return sentence[1 + len(prompt) :]


@helper
def _child(starts: Array, symbols: Array, node: int, symbol: int) -> int:
    """By bisection; -1 for none."""
    low, n_left = np.int64(starts[node]), np.int64(starts[node + 1] - starts[node])
    while n_left > 1:
        half = n_left >> 1
        low += half * (symbols[low + half] <= symbol)
        n_left -= half
    return low if n_left and symbols[low] == symbol else -1  # type: ignore[return-value]


@kernel
def _score(
    order: int,
    starts: Array,
    symbols: Array,
    probabilities: Floats,
    weights: Floats,
    text: Array,
    sentence_starts: Ints,
    found: Floats,
    first: int,
    last: int,
) -> None:
    contexts = stack_array(MOST_ORDER, np.int64)  # the nodes of the last symbol, the last two, and so on
    depth = 0  # how many of those were seen
    for position in range(sentence_starts[first], sentence_starts[last]):
        symbol = text[position]
        probability, node, n_seen = probabilities[symbol], np.int64(symbol), 1
        if symbol == START:
            probability, depth = 1.0, 0
        for length in range(depth):
            context, contexts[length] = contexts[length], node
            if node >= 0:
                node = _child(starts, symbols, context, symbol)  # type: ignore[assignment]
            probability = probabilities[node] if node >= 0 else probability * weights[context]
            n_seen += int(node >= 0)
        contexts[depth], depth = node, min(n_seen, order - 1)
        found[position] = probability
