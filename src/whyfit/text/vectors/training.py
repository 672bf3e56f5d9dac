"""From a corpus to word vectors and their diagnosis."""

from dataclasses import replace
from typing import Any, Unpack

from whyfit.core import modelfile
from whyfit.core.errors import InputError
from whyfit.core.notes import Notes
from whyfit.core.progress import stage
from whyfit.data.cells import Reading
from whyfit.data.documents import Documents
from whyfit.features.pipeline import Pipeline
from whyfit.learners.embeddings.glove import fit_glove
from whyfit.learners.embeddings.model import Method, Settings
from whyfit.learners.embeddings.subwords import Subwords, split_into_parts
from whyfit.learners.embeddings.word2vec import fit_word2vec
from whyfit.text.corpus import Corpus
from whyfit.text.vectors.heldout import HeldOut
from whyfit.text.vectors.model import WordVectors
from whyfit.text.vectors.reporting import Run, diagnose, unscored

_RATES = {"skipgram": 0.025, "cbow": 0.05, "glove": 0.1}
_FEWEST_EPOCHS, _FEWEST_GLOVE_EPOCHS, _MOST_EPOCHS = 5, 15, 30
_WORDS_TO_READ = 10_000_000  # in all epochs: a small corpus is read more often
_BYTES_FOR_A_NAME = 32


def train_vectors(
    source: Any,
    column: str | None = None,
    *,
    method: Method = "skipgram",
    size: int = 100,
    window: int = 5,
    epochs: int | None = None,
    negatives: int = 5,
    subwords: bool = False,
    min_count: int = 5,
    most_words: int | None = None,
    sample: float = 1e-3,
    rate: float | None = None,
    lower: bool = True,
    reduce: str | None = None,
    language: str = "english",
    seed: int = 0,
    **reading: Unpack[Reading],
) -> WordVectors:
    """Learn a vector for each word of a text file, a folder, a table's column or a list of strings.

    `negatives=0` takes the hierarchical softmax, and `subwords` makes word2vec into fastText. At most 2% of the text
    is held out for the score. Threads write to the vectors without locks, so a seed repeats its result only on one
    thread (`WHYFIT_NUM_THREADS=1`).
    """
    rate = _RATES.get(method, 1.0) if rate is None else rate
    settings, notes = (
        Settings(method, size, window, 1 if epochs is None else epochs, negatives, sample, rate, seed),
        Notes(),
    )
    if method == "glove" and (subwords or not negatives):
        raise InputError("Subwords and the hierarchical softmax are for skipgram and cbow, not for glove.")
    pipeline = Pipeline(lower=lower, reduce=reduce, language=language)
    with stage("Reading the text"):
        documents = Documents.open(source, column, reading=reading, notes=notes)
        corpus = Corpus.read(documents, pipeline, min_count=min_count, most_words=most_words)
    vocabulary, most_rows = corpus.vocabulary, modelfile.MAX_ARRAY_BYTES // (4 * size + _BYTES_FOR_A_NAME)
    if len(vocabulary) > most_rows:
        raise InputError(
            f"The text has {len(vocabulary):,} words, and a model holds at most {most_rows:,} vectors of size {size}. "
            "Give --most-words, a higher --min-count or a smaller --size."
        )
    if epochs is None:
        fewest = _FEWEST_GLOVE_EPOCHS if method == "glove" else _FEWEST_EPOCHS
        settings = replace(settings, epochs=min(max(_WORDS_TO_READ // corpus.n_tokens, fewest), _MOST_EPOCHS))
    hashes, parts = split_into_parts(vocabulary.words, most_rows - len(vocabulary)) if subwords else (None, None)
    held_out = HeldOut(corpus, seed)
    with stage("Training", settings.epochs) as advance:
        if method == "glove":
            embedding = fit_glove(held_out.training_blocks, vocabulary.counts, settings, advance)
        else:
            embedding = fit_word2vec(held_out.training_blocks, vocabulary.counts, settings, parts, advance)
    pieces = None if hashes is None else Subwords(hashes, embedding.inputs[len(vocabulary) :].copy())
    model = WordVectors(vocabulary.lines, embedding.vectors, pieces, pipeline, unscored("", "", notes))
    quiz = held_out.quiz(embedding, settings)
    run = Run(documents.name, corpus, settings, min_count, embedding.losses, len(held_out.words), quiz, notes)
    return replace(model, diagnosis=diagnose(model, run))
