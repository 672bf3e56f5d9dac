"""A trained n-gram model: what `train_ngrams` returns and `load` reads."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Unpack

import numpy as np
import polars as pl

from whyfit.core import modelfile
from whyfit.core.arrays import Floats, Ints
from whyfit.core.errors import InputError, check_whole, counted
from whyfit.core.files import PathLike, replacing
from whyfit.data import prose
from whyfit.data.cells import Reading, as_list, with_kept
from whyfit.data.documents import Documents
from whyfit.features.pipeline import Pipeline
from whyfit.features.vocabulary import Vocabulary
from whyfit.learners.ngrams.arpa import write_arpa
from whyfit.learners.ngrams.backoff import BackOff
from whyfit.learners.ngrams.sentences import END, FIRST_WORD, START, UNKNOWN, Sentences
from whyfit.learners.ngrams.smoothing import Smoothing
from whyfit.report.diagnosis import Diagnosis
from whyfit.report.scores import Scores
from whyfit.text.ngrams.measures import Losses, cut

if TYPE_CHECKING:
    from whyfit.core.actions import Action

MOST_WORDS = 10_000  # in a sample

_MARKS = {"<s>": START, "</s>": END, "<unk>": UNKNOWN}  # no word of a text: "<" is a token of its own
_NEEDLESS_SPACE = re.compile(
    r" (?=[.,;:!?%)\]”])|(?<=[(\[“]) |(?<=\w) (?=['’] (?:s|t|d|m|ll|re|ve)\b)|(?<=\w ['’]) (?=(?:s|t|d|m|ll|re|ve)\b)"
    r"|(?<=[\u3001-\u30ff\u4e00-\u9fff]) | (?=[\u3001-\u30ff\u4e00-\u9fff])"
)


@dataclass(frozen=True, repr=False, eq=False)
class NgramModel:
    """It holds every phrase of its corpus, up to `order` words. Punctuation marks count as words."""

    job: ClassVar[str] = "ngrams"
    __pydantic_config__: ClassVar[dict[str, bool]] = {"arbitrary_types_allowed": True}

    pipeline: Pipeline
    vocabulary: Vocabulary
    column: str | None  # of the table that it was trained on
    smoothing: Smoothing
    ngrams: BackOff
    diagnosis: Diagnosis

    def __post_init__(self) -> None:
        if self.ngrams.n_symbols != FIRST_WORD + len(self.vocabulary):
            raise ValueError("the n-grams do not fit the vocabulary")

    @property
    def order(self) -> int:
        return self.ngrams.order

    def probability(self, word: str, context: str | Sequence[str] = ()) -> float:
        """Of a word, or of "</s>" for the end, after a text or a list of words. Every unknown word is "<unk>".

        The context lies anywhere in a sentence; a list that begins with "<s>" is at its start.
        """
        if len(symbols := self._symbols([word])) != 1 or symbols == [START]:
            symbols = [UNKNOWN]
        return float(self.ngrams.distribution(self._symbols(context))[symbols[0]])

    def distribution(self, context: str | Sequence[str] = ()) -> dict[str, float]:
        """The `probability` of every word, "</s>" and "<unk>", the likeliest first. They sum to one."""
        found = self.ngrams.distribution(self._symbols(context))
        ranking = END + np.argsort(-found[END:], kind="stable")
        return dict(zip(map(self._names.__getitem__, ranking.tolist()), found[ranking].tolist(), strict=True))

    def sample(self, prompt: str = "", temperature: float = 1.0, seed: int = 0, max_words: int = 100) -> str:
        """One sentence: the prompt, and up to `max_words` more. A temperature of 0 always takes the likeliest word."""
        return self.samples(1, prompt, temperature, seed, max_words)[0]

    def samples(
        self, count: int, prompt: str = "", temperature: float = 1.0, seed: int = 0, max_words: int = 100
    ) -> list[str]:
        """That many of `sample`, drawn independently."""
        for what, value, least in [("count", count, 1), ("seed", seed, 0), ("max_words", max_words, 1)]:
            check_whole(what, value, least)
        if max_words > MOST_WORDS:
            raise InputError(f"A sample has at most {MOST_WORDS:,} words, not {max_words:,}.")
        if not (isinstance(temperature, Real) and 0 <= temperature < math.inf):
            raise InputError(f"The temperature must be a number from 0 up, such as 0.8, not {temperature!r}.")
        if not isinstance(prompt, str):
            raise InputError(f"The prompt must be a string, not {type(prompt).__name__}.")
        prompt = prompt.encode(errors="replace").decode().strip()
        before, random = self._symbols(prompt), np.random.default_rng(seed)
        drawn = (self.ngrams.sample(before, float(temperature), max_words, random) for _ in range(count))
        return [_continued(prompt, [self._names[symbol] for symbol in symbols]) for symbols in drawn]

    def predict(self, rows: Any, **reading: Unpack[Reading]) -> Floats:
        """Each document's natural log probability: the sum over its sentences."""
        return self.predict_table(rows, **reading)["prediction"].to_numpy()

    def predict_table(self, rows: Any, keep: Sequence[str] | str = (), **reading: Unpack[Reading]) -> pl.DataFrame:
        """What `whyfit predict` writes: the `keep` columns, `prediction`, `perplexity`, `words` and `unknown_words`."""
        documents = self._open(rows, reading)
        if documents.cells is None and as_list(keep):
            raise InputError(f"{documents.name} is not a table, so it has no column to keep.")
        sums = [np.zeros((4, 0))]
        for n_documents, owners, own in self._scored(documents):
            values = -own.total, own.n_words + 1, own.n_words, own.n_unknown
            sums.append(np.array([np.bincount(owners, value, n_documents) for value in values], np.float64))
        total, n_predicted, n_words, n_unknown = np.hstack(sums)
        columns = {
            "prediction": total,
            "perplexity": pl.Series(np.exp(-total / np.where(n_words, n_predicted, np.nan)), nan_to_null=True),
            "words": n_words.astype(np.int64),
            "unknown_words": n_unknown.astype(np.int64),
        }
        return with_kept(documents.cells, keep, columns) if documents.cells else pl.DataFrame(columns)

    def evaluate(self, rows: Any, seed: int = 0, **reading: Unpack[Reading]) -> Scores:
        """Perplexity and the unknown-word rate on other text. Nothing in it is random."""
        documents = self._open(rows, reading)
        parts = [*self._scored(documents)]
        if not any(len(owners) for _, owners, _ in parts):
            raise InputError(f"{documents.name} has no words.")
        return Scores(sum(part[0] for part in parts), Losses.joined([part[2] for part in parts]).metrics())

    def save(self, path: PathLike) -> None:
        """Write the model file. An existing one is replaced only once the new one is complete."""
        modelfile.save(path, self.job, self)

    def save_arpa(self, path: PathLike) -> None:
        """Write the model in the ARPA text format."""
        with replacing(path) as file:
            write_arpa(self.ngrams, self._names, file)

    def __repr__(self) -> str:
        return f"<whyfit model: {self.order}-grams of {counted(len(self.vocabulary), 'word')}, {self.smoothing}>"

    @cached_property
    def actions(self) -> dict[str, "Action"]:
        """What `whyfit serve` offers."""
        from whyfit.text.ngrams.actions import declare

        return declare(self)

    @cached_property
    def _names(self) -> list[str]:
        return ["", *_MARKS, *self.vocabulary.words]

    def _symbols(self, words: str | Sequence[str]) -> list[int]:
        """Only in a list do the marks have a meaning."""
        if isinstance(words, str):
            ids = self.vocabulary.encode([words.encode(errors="replace").decode()], self.pipeline).ids
            return list((ids + FIRST_WORD).tolist())
        symbols = []
        for word in words:
            if not isinstance(word, str):
                raise InputError(f"A word is a string, not {type(word).__name__}.")
            known = _MARKS.get(word, self.vocabulary.position(word) + FIRST_WORD)
            symbols += self._symbols(word) if known == UNKNOWN and word not in _MARKS else [known]
        return symbols

    def _open(self, rows: Any, reading: Reading) -> Documents:
        return Documents.open(rows, reading=reading, prefer=self.column)

    def _scored(self, documents: Documents) -> Iterator[tuple[int, Ints, Losses]]:
        """For each batch: how many documents it has, each sentence's document, and the sentences' losses."""
        for texts in documents.batches():
            split = prose.sentences(pl.DataFrame({"text": texts, "at": np.arange(len(texts))}))
            block = self.vocabulary.encode(split["text"], self.pipeline)
            starts = np.unique(cut(block.starts))
            owners = split["at"].to_numpy()[np.searchsorted(block.starts, starts[:-1], "right") - 1]
            yield len(texts), owners, Losses.of(self.ngrams, Sentences.of(block.ids, starts))


def _continued(prompt: str, words: list[str]) -> str:
    """The prompt stays as it was typed.

    >>> _continued("Well", [",", "it", "'", "s", "(", "not", ")", "."])
    "Well, it's (not)."
    """
    return (prompt[:-1] + _NEEDLESS_SPACE.sub("", " ".join([prompt[-1:], *words]))).strip()
