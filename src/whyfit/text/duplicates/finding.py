"""`dedupe`: from a corpus to each document's group."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import polars as pl

from whyfit.core.errors import InputError, check_whole, counted
from whyfit.core.files import PathLike
from whyfit.core.notes import Notes
from whyfit.data import writing
from whyfit.data.cells import Reading
from whyfit.data.documents import Documents
from whyfit.features.pipeline import Pipeline
from whyfit.report.diagnosis import Diagnosis
from whyfit.text.corpus import Corpus
from whyfit.text.duplicates.grouping import Groups, group
from whyfit.text.duplicates.reporting import diagnose
from whyfit.text.duplicates.sketches import band_size, sketch

_WIDEST = 100


@dataclass(frozen=True, repr=False)
class Duplicates:
    documents: Documents
    found: Groups
    diagnosis: Diagnosis

    @cached_property
    def groups(self) -> pl.DataFrame:
        """A row for each `document`, from 0. Its `group` is the kept document that stands for it."""
        positions = np.arange(len(self.found.leaders))
        return pl.DataFrame(
            {
                "document": positions,
                "place": [self.documents.place(n) for n in range(len(positions))],
                "group": self.found.leaders,
                "similarity": self.found.similarities,
                "keep": self.found.leaders == positions,
            }
        )

    def kept(self) -> pl.DataFrame:
        """The first of each group: a table's whole rows, or else each document's `place` and `text`."""
        if self.documents.cells is not None:
            return self.documents.cells.frame.filter(self.groups["keep"])
        return self.groups.filter("keep").select("place", text=pl.concat(self._kept_texts()))

    def save_kept(self, path: PathLike) -> None:
        """A .txt or .txt.gz file gets a document to a line. Any other name is that of a table."""
        name = Path(path).name.lower()
        if not name.endswith((".txt", ".txt.gz")):
            writing.write_table(self.kept(), Path(path))
            return
        end = "\n\n" if self.documents.kind == "paragraph" else "\n"
        with writing.packing(path) as file:
            for texts in self._kept_texts():
                file.write((texts.str.replace_all(r"[\r\n]+", " ") + end).str.join("").item().encode())

    def _kept_texts(self) -> Iterator[pl.Series]:
        start = 0
        for batch in self.documents.batches():
            positions = np.arange(start, start + len(batch))
            yield batch.filter(pl.Series(self.found.leaders[positions] == positions))
            start += len(batch)

    def __repr__(self) -> str:
        return repr(self.diagnosis)


def dedupe(
    source: Any,
    column: str | None = None,
    *,
    threshold: float = 0.7,
    shingle: int = 3,
    seed: int = 0,
    **reading: Unpack[Reading],
) -> Duplicates:
    """Group the documents whose sets of runs of `shingle` words have a Jaccard similarity of `threshold` or more.

    >>> dedupe(["The cat sat on the mat.", "A dog.", "the cat sat on the mat"]).groups["group"].to_list()
    [0, 1, 0]
    """
    if not isinstance(threshold, Real) or not 0.1 <= threshold <= 1:
        raise InputError(f"The threshold is a similarity from 0.1 to 1, not {threshold!r}.")
    check_whole("shingle", shingle, 1)
    check_whole("seed", seed, 0)
    if shingle > _WIDEST:
        raise InputError(f"A shingle has at most {_WIDEST} words, not {shingle:,}.")
    notes = Notes()
    documents = Documents.open(source, column, reading=reading, notes=notes)
    sketches = sketch(Corpus.read(documents, Pipeline()), int(shingle), band_size(threshold), seed)
    if n_empty := int(np.count_nonzero(np.diff(sketches.starts) == 0)):
        notes.add(f"Kept {counted(n_empty, 'document')} with no words to compare.")
    found = group(sketches, float(threshold))
    return Duplicates(documents, found, diagnose(documents, found, float(threshold), int(shingle), notes))
