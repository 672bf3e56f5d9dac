"""From a corpus to an n-gram model with its diagnosis."""

from typing import Any, Unpack

from whyfit.core.errors import InputError, check_choice, check_whole, counted
from whyfit.core.notes import Notes
from whyfit.core.progress import stage
from whyfit.data.cells import Reading
from whyfit.data.documents import Documents
from whyfit.features.pipeline import Pipeline
from whyfit.learners.ngrams.counting import check_order
from whyfit.learners.ngrams.smoothing import SMOOTHINGS, Smoothing, smooth
from whyfit.text.corpus import Corpus
from whyfit.text.ngrams.examining import Examiner
from whyfit.text.ngrams.measures import LONGEST, PIECE, Losses
from whyfit.text.ngrams.model import NgramModel
from whyfit.text.ngrams.reporting import diagnose


def train_ngrams(
    source: Any,
    order: int = 3,
    smoothing: Smoothing = "kneser-ney",
    *,
    column: str | None = None,
    lower: bool = True,
    min_count: int = 1,
    seed: int = 0,
    **reading: Unpack[Reading],
) -> NgramModel:
    """A model of each word after the `order - 1` before it, from a text file, a folder, a table or a list of strings.

    `smoothing` is "kneser-ney", "good-turing" or "laplace". Words with fewer than `min_count` uses become the unknown
    word. `seed` picks the sentences that the diagnosis holds out; the model has all of them, whatever the seed.

    >>> train_ngrams(["the cat sat", "the cat sat", "the cat ran"]).sample("the", temperature=0)
    'the cat sat'
    """
    check_order(order)
    check_whole("seed", seed, 0)
    if not isinstance(smoothing, str):
        raise InputError(f"smoothing must be a name, such as {SMOOTHINGS[0]!r}, not {smoothing!r}.")
    check_choice("smoothing", smoothing, SMOOTHINGS)
    notes, pipeline = Notes(), Pipeline(lower=bool(lower), punctuation=True)
    with stage("Reading the text"):
        documents = Documents.open(source, column, unit="sentence", reading=reading, notes=notes)
        corpus = Corpus.read(documents, pipeline, min_count=min_count)
    with stage("Counting and comparing"):
        examiner = Examiner(corpus, int(order), smoothing, seed)
        ngrams, guessed = smooth(examiner.count_all(), smoothing)
    exam = examiner.exam
    if exam.n_cut:
        notes.add(f"Cut {counted(exam.n_cut, 'sentence')} of over {LONGEST:,} words into pieces of {PIECE}.")
    notes.add("An n-gram model holds phrases of its corpus, and can repeat them. Share it only as you would the text.")
    losses = exam.trials[smoothing, order] if exam.trials else Losses.of(ngrams, examiner.some_sentences())
    diagnosis = diagnose(exam, losses, ngrams, guessed, int(min_count), notes)
    return NgramModel(pipeline, corpus.vocabulary, documents.column, smoothing, ngrams, diagnosis)
