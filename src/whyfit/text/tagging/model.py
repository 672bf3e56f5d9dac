"""A trained tagger: what `train_tagger` returns and `load` reads."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain as flattened
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Unpack

import numpy as np
import polars as pl

from whyfit.core import modelfile
from whyfit.core.arrays import Floats, Ints, Mask, Words, require
from whyfit.core.errors import InputError, counted
from whyfit.core.files import PathLike
from whyfit.core.notes import Notes
from whyfit.data.cells import Reading
from whyfit.learners.crf.model import Chain
from whyfit.learners.markov.chains import viterbi
from whyfit.report.diagnosis import Diagnosis
from whyfit.report.scores import Scores
from whyfit.text.tagging import finding, scoring
from whyfit.text.tagging.conll import by_sentence, read_tagged
from whyfit.text.tagging.features import Index, features_of, traits_of, words_in
from whyfit.text.tagging.hmm import Hmm
from whyfit.text.tagging.rules import Patterns, Rule, as_rules
from whyfit.text.tagging.scheme import Scheme

if TYPE_CHECKING:
    from whyfit.core.actions import Action

_CHAINS = {"Crf": "whyfit.learners.crf.model", "Hmm": "whyfit.text.tagging.hmm"}
_BATCH = 2**16  # tokens


def best_tags(chain: Chain, scores: Floats, bounds: Ints, bias: float) -> Ints:
    """`bias` counts against the first tag, which for entities is O."""
    if bias:
        scores = scores - bias * (np.arange(scores.shape[1]) == 0)
    return viterbi(chain.moves[-1], chain.moves[:-1], scores, bounds)[1]


@dataclass(frozen=True, repr=False, eq=False)
class Tagger:
    """It holds hashes of words, not the words."""

    job: ClassVar[str] = "tags"
    __pydantic_config__: ClassVar[dict[str, bool]] = {"arbitrary_types_allowed": True}

    scheme: Scheme
    keys: Words  # of the chain's features from 1 on
    words: Words  # of the training words in lower case
    chain: Annotated[Chain, modelfile.one_of(_CHAINS)]
    bias: float
    rules: tuple[Rule, ...]
    diagnosis: Diagnosis

    def __post_init__(self) -> None:
        require(self.keys, np.uint64, len(self.chain.rows) - 1)
        require(self.words, np.uint64, None)
        if not (np.array_equal(self.chain.moves > -np.inf, self.scheme.allowed_moves()) and abs(self.bias) < 100):
            raise ValueError("the tagger's parts do not fit together")

    @property
    def method(self) -> str:
        return "hmm" if isinstance(self.chain, Hmm) else "crf"

    def tag(self, sentences: Iterable[Sequence[str]]) -> list[list[str]]:
        """A tag for each token of each sentence. Entities are in BIO, where each one begins with a B."""
        tokens, bounds = _flat(sentences)
        tags = by_sentence(np.array(self.scheme.tags, object)[self.numbers(tokens, bounds)].tolist(), bounds)
        if self.rules:
            finding.overrule(tags, by_sentence(tokens, bounds), self.rules, self.scheme.has_entities)
        return tags

    def predict(self, text: Any, column: str | None = None, **reading: Unpack[Reading]) -> list[Any]:
        """The `Span`s in a string, or a list of them for each string of a list or row of a table.

        A string is always the text itself: give a file as a `Path`.
        """
        texts, is_one = ([text], True) if isinstance(text, str) else finding.read(text, column, reading)[:2]
        spans = finding.spans_in(self, texts, self.rules)
        return spans[0] if is_one else spans

    def predict_table(
        self, rows: Any, keep: Sequence[str] | str = (), column: str | None = None, **reading: Unpack[Reading]
    ) -> pl.DataFrame:
        """What `whyfit predict` writes: for each span the `keep` columns, its place, start, end, label and text."""
        source = finding.read(rows, column, reading)
        return finding.as_table(source, finding.spans_in(self, source.texts, self.rules), keep)

    def evaluate(self, rows: Any, seed: int = 0, **reading: Unpack[Reading]) -> Scores:
        """The diagnosis's measures on a tagged file, and like them without the rules."""
        tagged = read_tagged(rows, reading.get("encoding"), Notes())
        scheme, given = tagged.scheme(self.scheme), self.numbers(tagged.tokens, tagged.bounds)
        tally = scoring.tally(scheme, tagged.tags(scheme), given, tagged.bounds)
        return Scores(len(tally.true), scoring.estimates(tally.measures(scheme), np.arange(len(tally.true)), seed))

    def with_rules(self, rules: Patterns) -> "Tagger":
        """A copy that also gives each label to the matches of its regular expressions, over the model's choice."""
        return replace(self, rules=self.rules + as_rules(rules))

    def save(self, path: PathLike) -> None:
        """Write the model file. An existing one is replaced only once the new one is complete."""
        modelfile.save(path, self.job, self)

    def __repr__(self) -> str:
        return f"<whyfit model: {self.method.upper()} tagger with {counted(len(self.scheme.labels), 'label')}>"

    @cached_property
    def actions(self) -> dict[str, "Action"]:
        """What `whyfit serve` offers."""
        from whyfit.text.tagging.actions import declare

        return declare(self)

    def numbers(self, tokens: list[str], bounds: Ints) -> Ints:
        """Each token's place in `scheme.tags`, by the model alone."""
        tags = np.empty(len(tokens), np.int64)
        cuts = np.unique([*np.searchsorted(bounds, range(0, len(tokens), _BATCH)), len(bounds) - 1])
        for first, last in pairwise(cuts):
            own, edges = slice(bounds[first], bounds[last]), bounds[first : last + 1] - bounds[first]
            features = features_of(traits_of(tokens[own]), edges, self.method, self._features)
            tags[own] = best_tags(self.chain, self.chain.scores(features), edges, self.bias)
        return tags

    def are_known(self, tokens: list[str]) -> Mask:
        return self._words.numbers(words_in(traits_of(tokens)), may_add=False) > 0

    @cached_property
    def _features(self) -> Index:
        return Index(self.keys)

    @cached_property
    def _words(self) -> Index:
        return Index(self.words)


def _flat(sentences: Iterable[Sequence[str]]) -> tuple[list[str], Ints]:
    mend = "`tag` takes a list of sentences, each a list of strings. For raw text, use `predict`."
    try:
        sentences = [*sentences]
        tokens, lengths = [*flattened.from_iterable(sentences)], [*map(len, sentences)]
        "".join(tokens)
    except TypeError:
        raise InputError(mend) from None
    if any(isinstance(sentence, str) for sentence in sentences):
        raise InputError(mend)
    return tokens, np.cumsum([0, *lengths])
