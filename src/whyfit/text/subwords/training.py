"""`train_tokenizer`: count the words, learn vocabularies of several sizes, and try each on held-out passages."""

import zlib
from collections import Counter
from collections.abc import Iterator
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
from whyfit.text.subwords import formats, unigram
from whyfit.text.subwords.merges import merges
from whyfit.text.subwords.reporting import Trial, diagnose

METHODS = ("bpe", "wordpiece", "unigram")

_PASSAGE = r"(?s)\S.{0,499}\S{0,100}"
_HELD_SHARE = 0.1
_MOST_HELD = 1_000_000  # characters
_MOST_WORDS = 200_000  # distinct; the commonest
_SMALLEST = 20
_AT_ONCE = 10_000  # passages


@dataclass(frozen=True, repr=False)
class Subwords:
    json: str  # the content of tokenizer.json
    diagnosis: Diagnosis

    @cached_property
    def tokenizer(self) -> Any:
        """The `tokenizers` library's, with `encode` and `decode`."""
        return _compiled(self.json)

    def tokens(self, text: str) -> list[str]:
        return [self.tokenizer.id_to_token(n) for n in self.tokenizer.encode(text).ids]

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
    formats.library()
    notes, size = Notes(), int(size)
    documents = Documents.open(source, column, reading=reading, notes=notes)
    counts, held = _read(documents, method, lower, seed)
    n_words = np.diff(Pipeline().numbered(held)[1].starts)
    if not counts or np.count_nonzero(n_words) < 2:
        raise InputError(f"{documents.name} has too few words to learn from some and test on others. Give more text.")
    if len(counts) > _MOST_WORDS:
        notes.add(f"Learned from the {_MOST_WORDS:,} commonest of {len(counts):,} distinct words.")
    passages, n_words = held.filter(pl.Series(n_words > 0)).to_list(), n_words[n_words > 0]
    trials, texts = {}, {}
    for model in _models(dict(counts.most_common(_MOST_WORDS)), method, size):
        n_pieces, text = len(model["vocab"]), formats.as_json(method, bool(lower), model)
        encoded = [encoding.ids for encoding in _compiled(text).encode_batch(passages)]
        n_tokens, n_unknown = np.array([(len(ids), ids.count(0)) for ids in encoded]).T
        trials[n_pieces], texts[n_pieces] = Trial.of(n_pieces, n_words, n_tokens, n_unknown), text
    chosen = max(n_pieces for n_pieces in trials if n_pieces <= size)
    rows = {"training": counts.total(), "test": int(n_words.sum())}
    return Subwords(texts[chosen], diagnose(documents.name, method, size, chosen, trials, rows, notes))


def _compiled(text: str) -> Any:
    return formats.library().Tokenizer.from_str(text).compile()


def _read(documents: Documents, method: str, lower: bool, seed: int) -> tuple[Counter[str], pl.Series]:
    """The training words' counts, and the passages with the least hashes. So copies of a passage stay together."""
    counts, held = Counter[str](), pl.DataFrame(schema={"text": pl.String, "key": pl.UInt32})
    factor, bound = np.random.default_rng(seed).integers(2**32, dtype=np.uint32) | np.uint32(1), _HELD_SHARE * 2**32
    for batch in documents.batches():
        for part in batch.str.extract_all(_PASSAGE).explode().drop_nulls().to_frame("text").iter_slices(_AT_ONCE):
            keys = np.fromiter(map(zlib.crc32, part["text"].cast(pl.Binary)), np.uint32) * factor
            both = pl.concat([held, part.with_columns(key=keys)]).sort("key", maintain_order=True)
            beyond = both["key"].filter(both["text"].str.len_chars().cum_sum() > _MOST_HELD)
            bound = min([bound, *beyond[:1]])
            held, rest = both.filter(pl.col("key") < bound), both.filter(pl.col("key") >= bound)
            words = formats.words_of(rest["text"], method, lower).value_counts().sort("word")
            counts.update(dict(words.iter_rows()))
    return counts, held["text"]


def _models(counts: dict[str, int], method: str, size: int) -> Iterator[dict[str, Any]]:
    """For sizes from a sixteenth of `size` to twice it. Rare characters are left out if they would fill the room."""
    prefix, n_special = formats.CONTINUING * (method == "wordpiece"), len(formats.SPECIAL)
    spelled = {word: [word[0], *(prefix + letter for letter in word[1:])] for word in counts}
    letters = Counter[str]()
    for word, parts in spelled.items():
        for letter in parts:
            letters[letter] += counts[word]
    alphabet = dict(letters.most_common(size - n_special))
    words = [word for word, parts in spelled.items() if all(letter in alphabet for letter in parts)]
    if not words:
        raise InputError(
            f"A vocabulary of {size} has no room for this text's {len(letters):,} characters. Raise --size."
        )
    sizes = [n - n_special for n in (2 * size >> halvings for halvings in range(6)) if n - n_special >= len(alphabet)]
    if method == "unigram":
        words = list(dict.fromkeys([*words, *alphabet]))
        yield from map(formats.unigram, unigram.vocabularies(words, [counts.get(word, 0) for word in words], sizes))
        return
    pieces, pairs = dict.fromkeys(alphabet), dict[tuple[str, str], None]()
    steps = merges([spelled[word] for word in words], [counts[word] for word in words], prefix)
    for room in reversed(sizes):
        while len(pieces) < room and (step := next(steps, None)):
            pairs[step[0]] = pieces[step[1]] = None
        yield formats.wordpiece([*pieces]) if prefix else formats.bpe([*pieces], [*pairs])
