"""Fitted topics: what `train_topics` returns and `load` reads."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Unpack

import numpy as np
import polars as pl

from whyfit.core import modelfile
from whyfit.core.arrays import Floats, Mask
from whyfit.core.errors import InputError, check_whole, counted
from whyfit.core.files import PathLike
from whyfit.core.notes import Notes
from whyfit.data.cells import Cells, Reading, with_kept
from whyfit.data.documents import Documents
from whyfit.features.pipeline import Pipeline
from whyfit.features.vocabulary import Vocabulary
from whyfit.learners.topics.coherence import N_TOP, top_words
from whyfit.learners.topics.texts import PASSAGE, Texts
from whyfit.report.diagnosis import Diagnosis
from whyfit.report.scores import Scores
from whyfit.text.topics.sample import MOST_PASSAGES, MOST_TOKENS
from whyfit.text.topics.scoring import Score, Topics

if TYPE_CHECKING:
    from whyfit.core.actions import Action

EXCERPT = "excerpt"  # the heading of a report's column that stays out of the model file


@dataclass(frozen=True, repr=False, eq=False)
class TopicModel:
    """Topics are numbered from 0, the largest first. `documents` are a list of strings, a table, a file or a folder."""

    job: ClassVar[str] = "topics"
    __pydantic_config__: ClassVar[dict[str, bool]] = {"arbitrary_types_allowed": True}

    pipeline: Pipeline
    vocabulary: Vocabulary
    column: str | None  # of the table that it was trained on
    topics: Topics
    diagnosis: Diagnosis

    def __post_init__(self) -> None:
        if len(self.topics.weights) != len(self.vocabulary):
            raise ValueError("the topics do not fit the vocabulary")

    @property
    def k(self) -> int:
        return len(self.topics.sizes)

    def top_words(self, n: int = N_TOP) -> list[list[str]]:
        """Of each topic, the heaviest first."""
        check_whole("n", n, 1)
        return [[self.vocabulary.words[word] for word in own] for own in top_words(self.topics.weights, n)]

    def predict(self, documents: Any, **reading: Unpack[Reading]) -> Floats:
        """(n_documents, k): each document's shares, which sum to one. Without a known word it gets the usual ones."""
        notes = Notes()
        return self.shares(self._open(documents, reading, notes), notes)[0]

    def predict_table(self, rows: Any, keep: Sequence[str] | str = (), **reading: Unpack[Reading]) -> pl.DataFrame:
        """What `whyfit predict` writes: the `keep` columns, the main topic as `prediction`, then each topic's share."""
        notes = Notes()
        documents = self._open(rows, reading, notes)
        if keep and documents.cells is None:
            raise InputError(f"{documents.name} is not a table, so it has no columns to keep.")
        shares, is_blank = self.shares(documents, notes)
        main = pl.Series(shares.argmax(axis=1)).set(pl.Series(is_blank), None)
        columns = {"prediction": main} | {f"topic_{topic}": own for topic, own in enumerate(shares.T)}
        return with_kept(documents.cells or Cells(pl.DataFrame(), documents.name), keep, columns)

    def evaluate(self, rows: Any, seed: int = 0, **reading: Unpack[Reading]) -> Scores:
        """The topics' coherence in these documents, and for LDA the perplexity of each second half given the first."""
        notes, parts = Notes(), list[Texts]()
        documents = self._open(rows, reading, notes)
        for texts in self._encoded(documents):
            if sum(len(part.words) for part in parts) > MOST_TOKENS or sum(map(len, parts)) > MOST_PASSAGES:
                notes.add(f"Scored the first {counted(sum(map(len, parts)), 'document')} only.")
                break
            parts.append(texts)
        if sum(len(part.words) for part in parts) < 2:
            raise InputError(f"{documents.name} has too few of the words that the topics were fitted on.")
        words, sizes = np.concatenate([part.words for part in parts]), np.concatenate([part.sizes for part in parts])
        score = Score.of(self.topics, Texts.of_sizes(words, sizes, len(self.vocabulary)).cut(PASSAGE)[0], seed)
        return Scores(len(sizes), score.metrics)

    def save(self, path: PathLike) -> None:
        """Write the model file, whose diagnosis says where the typical documents are but does not quote them."""
        modelfile.save(path, self.job, replace(self, diagnosis=_without_excerpts(self.diagnosis)))

    def __repr__(self) -> str:
        return f"<whyfit model: {counted(self.k, 'topic')} over {counted(len(self.vocabulary), 'word')}>"

    @cached_property
    def actions(self) -> dict[str, "Action"]:
        """What `whyfit serve` offers."""
        from whyfit.text.topics.actions import declare

        return declare(self)

    def shares(self, documents: Documents, notes: Notes) -> tuple[Floats, Mask]:
        """Also which documents have no known word."""
        shares, is_blank = [np.empty((0, self.k))], [np.empty(0, bool)]
        for texts in self._encoded(documents):
            shares.append(self.topics.shares(texts))
            is_blank.append(texts.sizes == 0)
        if n_blank := sum(map(np.count_nonzero, is_blank)):
            notes.add(f"Found no known word in {counted(n_blank, 'document')}: the usual shares stand in.")
        return np.concatenate(shares), np.concatenate(is_blank)

    def _encoded(self, documents: Documents) -> Iterator[Texts]:
        for batch in documents.batches():
            yield Texts.known(*self.vocabulary.encode(batch, self.pipeline), len(self.vocabulary))

    def _open(self, source: Any, reading: Reading, notes: Notes) -> Documents:
        return Documents.open(source, reading=reading, notes=notes, prefer=self.column)


def _without_excerpts(diagnosis: Diagnosis) -> Diagnosis:
    sections = []
    for section in diagnosis.sections:
        tables = (
            replace(table, header=table.header[:-1], rows=tuple(row[:-1] for row in table.rows))
            if table.header[-1] == EXCERPT
            else table
            for table in section.tables
        )
        sections.append(replace(section, tables=tuple(tables)))
    return replace(diagnosis, sections=tuple(sections))
