"""`train_tokenizer`: learn vocabularies of several sizes, and try each on held-out passages."""

import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Unpack

import numpy as np
import polars as pl

from whyfit.core.errors import InputError, check_choice, check_whole
from whyfit.core.files import PathLike, replacing
from whyfit.core.notes import Notes
from whyfit.data.cells import Reading
from whyfit.data.documents import Documents
from whyfit.features.pipeline import Pipeline
from whyfit.report.diagnosis import Diagnosis
from whyfit.text.subwords import recipes
from whyfit.text.subwords.reporting import Trial, diagnose

METHODS = ("bpe", "wordpiece", "unigram")

_PASSAGE = r"(?s)\S.{0,499}\S{0,100}"
_HELD_SHARE = 0.1
_MOST_HELD, _MOST_KEPT = 1_000_000, 16_000_000  # characters
_SMALLEST = 20


@dataclass(frozen=True, repr=False)
class Subwords:
    json: str  # the content of tokenizer.json
    diagnosis: Diagnosis

    @cached_property
    def tokenizer(self) -> Any:
        """The `tokenizers` library's, with `encode` and `decode`."""
        return recipes.library().Tokenizer.from_str(self.json)

    def tokens(self, text: str) -> list[str]:
        return list(self.tokenizer.encode(text).tokens)

    def save(self, path: PathLike) -> None:
        with replacing(path) as file:
            file.write(self.json.encode())

    def __repr__(self) -> str:
        return repr(self.diagnosis)


def train_tokenizer(
    source: Any,
    column: str | None = None,
    *,
    method: str = "bpe",
    size: int = 8000,
    lower: bool = False,
    seed: int = 0,
    **reading: Unpack[Reading],
) -> Subwords:
    """A vocabulary of at most `size` pieces, special tokens included, learned from all but the held-out passages."""
    check_choice("method", method, METHODS)
    check_whole("size", size, _SMALLEST)
    check_whole("seed", seed, 0)
    recipes.library()
    notes, size = Notes(), int(size)
    documents = Documents.open(source, column, reading=reading, notes=notes)
    training, held = _read(documents, seed, notes)
    n_trained, n_words = (np.diff(Pipeline().numbered(texts)[1].starts) for texts in (training, held))
    if not n_trained.any() or np.count_nonzero(n_words) < 2:
        raise InputError(f"{documents.name} has too few words to learn from some and test on others. Give more text.")
    passages, n_words = held.filter(pl.Series(n_words > 0)).to_list(), n_words[n_words > 0]
    n_letters = training.str.split("").explode().n_unique()
    if method == "unigram" and size < n_letters + _SMALLEST:  # which keeps them all
        raise InputError(f"A vocabulary of {size} has no room for this text's {n_letters:,} characters. Raise --size.")
    trials, chosen = dict[int, Trial](), None
    for asked in (size, 2 * size, *(n for n in (size // 2, size // 8) if n >= 2 * n_letters + _SMALLEST)):
        tokenizer = recipes.trained(training.to_list(), method, asked, bool(lower))
        encoded, chosen = (encoding.ids for encoding in tokenizer.encode_batch(passages)), chosen or tokenizer
        n_tokens, n_unknown = np.array([(len(ids), ids.count(0)) for ids in encoded]).T
        trials.setdefault(n_pieces := tokenizer.get_vocab_size(), Trial.of(n_pieces, n_words, n_tokens, n_unknown))
    rows = {"training": int(n_trained.sum()), "test": int(n_words.sum())}
    diagnosis = diagnose(documents.name, method, size, next(iter(trials)), trials, rows, notes)
    return Subwords(chosen.to_str(), diagnosis)  # type: ignore[union-attr]


def _read(documents: Documents, seed: int, notes: Notes) -> tuple[pl.Series, pl.Series]:
    """Passages to learn from, and others to test on. They are drawn by their hashes, so copies stay together."""
    kept, n_read = pl.DataFrame(schema={"text": pl.String, "key": pl.UInt32}), 0
    factor = np.random.default_rng(seed).integers(2**32, dtype=np.uint32) | np.uint32(1)
    length = pl.col("text").str.len_chars().cum_sum()
    for batch in documents.batches():
        texts = batch.str.extract_all(_PASSAGE).explode().drop_nulls()
        keys = np.fromiter(map(zlib.crc32, texts.cast(pl.Binary)), np.uint32) * factor
        kept = pl.concat([kept, pl.DataFrame({"text": texts, "key": keys})]).sort("key", maintain_order=True)
        kept, n_read = kept.filter(length <= _MOST_KEPT).rechunk(), n_read + len(texts)
    if len(kept) < n_read:
        notes.add(f"Drew {len(kept):,} of the text's {n_read:,} passages at random.")
    bound = min([_HELD_SHARE * ((kept["key"].last() or 0) + 1), *kept.filter(length > _MOST_HELD)["key"][:1]])  # type: ignore[operator]
    return kept.filter(pl.col("key") >= bound)["text"], kept.filter(pl.col("key") < bound)["text"]
