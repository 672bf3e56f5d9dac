"""Vectors against people's judgements of similarity, and against analogies."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from whyfit.core.arrays import Floats
from whyfit.core.errors import InputError, counted
from whyfit.core.intervals import Estimate, bootstrap, share_of, wilson
from whyfit.core.notes import Notes
from whyfit.data import ragged
from whyfit.data.cells import Reading
from whyfit.data.reading import read_lines
from whyfit.learners.embeddings.model import unit
from whyfit.learners.lists import Lists
from whyfit.report.scores import Scores
from whyfit.text.vectors.model import WordVectors

_FEWEST_PAIRS = 3
_FORMS = "A test of similarity has two words and a score on each line, and one of analogies has four words."

Record = Sequence[str]


def evaluate(model: WordVectors, rows: Any, seed: int, reading: Reading) -> Scores:
    """Only the lines whose words have vectors are scored. `coverage` is their share."""
    name, lines = _lines(rows, reading)
    n_scored = sum(_score_in(record) is not None for *_, record in lines)
    is_similarity = n_scored >= sum(len(record) == 4 for *_, record in lines) / 2 and n_scored > 0
    fits = [_score_in(record) is not None if is_similarity else len(record) == 4 for *_, record in lines]
    if not any(fits):
        raise InputError(f"{name} is not a test of word vectors. {_FORMS}")
    if first := fits.index(True):
        Notes().add(f"Took the first {counted(first, 'line')} of {name} for a heading.", " ".join(lines[0][2]))
        lines = lines[first:]
    if False in fits[first:]:
        number, _, record = lines[fits[first:].index(False)]
        raise InputError(f"Line {number:,} of {name} is {' '.join(record)[:60]!r}, unlike the others. {_FORMS}")
    records = [record for *_, record in lines]
    if is_similarity:
        return _similarity(model, records, name, seed)
    return _analogies(model, records, [section for _, section, _ in lines], name)


def _lines(rows: Any, reading: Reading) -> tuple[str, list[tuple[int, str, Record]]]:
    """Each line's number, section and cells. A line that begins with # is a comment, and one with : names a section."""
    records: Iterator[Record]
    if isinstance(rows, list) and all(isinstance(row, list | tuple) for row in rows):
        name, records = "The list", ([*map(str, row)] for row in rows)
    elif isinstance(read := read_lines(rows, reading, Notes(is_silent=True)), ragged.Lines):
        name, records = read.name, read.records()
    else:
        name, records = read.name, read.frame.cast(pl.String).fill_null("").iter_rows()
    lines, section = [], ""
    for number, record in enumerate(records, 1):
        cells = [cell.strip() for cell in record if cell.strip()]
        if cells and cells[0].startswith(":"):
            section = " ".join(cells)[1:].strip()
        elif cells and not cells[0].startswith("#"):
            lines.append((number, section, cells[0].split() if len(cells) == 1 else cells))
    return name, lines


def _score_in(record: Record) -> float | None:
    """The first number after the two words."""
    for cell in record[2:]:
        try:
            if math.isfinite(score := float(cell.replace(",", "."))):
                return score
        except ValueError:
            continue
    return None


def _similarity(model: WordVectors, records: list[Record], name: str, seed: int) -> Scores:
    found = {word: model.find(word) for word in {word for record in records for word in record[:2]}}
    units = {word: unit(vector) for word, vector in found.items() if vector is not None}
    covered = [record for record in records if record[0] in units and record[1] in units]
    if len(covered) < _FEWEST_PAIRS:
        raise _too_few(name, len(covered), len(records), "pair")
    cosines = [float(units[record[0]] @ units[record[1]]) for record in covered]
    ranks = np.array([pl.Series(values).rank() for values in (cosines, [*map(_score_in, covered)])], np.float64)

    def correlation(weight: Floats) -> float:
        centred = ranks - (ranks @ weight)[:, None] / weight.sum()
        return float(centred.prod(axis=0) @ weight / np.sqrt((centred**2 @ weight).prod()))

    if not np.ptp(ranks, axis=1).all():
        raise InputError(f"The pairs of {name} that have vectors all score alike, so they cannot be ranked.")
    metrics = bootstrap({"spearman": correlation}, np.ones(len(covered)), seed=seed)
    return Scores(len(records), metrics | {"coverage": wilson(len(covered) / len(records), len(records))})


def _analogies(model: WordVectors, records: list[Record], sections: list[str], name: str) -> Scores:
    """Questions with the same last pair stand or fall together, so they count as one in the interval."""
    positions = {word: model.position(word) for word in {word for record in records for word in record}}
    questions = np.array([[positions[word] for word in record] for record in records])
    is_covered = (questions >= 0).all(axis=1)
    if not is_covered.any():
        raise _too_few(name, 0, len(records), "question")
    questions, asked = questions[is_covered], np.arange(is_covered.sum())
    a, b, c = (unit(model.vectors[column]) for column in questions.T[:3])
    given = Lists.of(asked.repeat(3), questions[:, :3].ravel(), np.ones(3 * len(asked)), len(asked), len(model))
    is_right = model.catalogue.top_many(b - a + c, 1, given, asked)[:, 0] == questions[:, 3]
    pairs, own_sections = questions[:, 2] * len(model) + questions[:, 3], np.array(sections)[is_covered]

    def accuracy(rows: Any) -> Estimate:
        return share_of(is_right[rows], np.ones(len(asked))[rows], pairs[rows])

    metrics = {"accuracy": accuracy(asked), "coverage": wilson(float(is_covered.mean()), len(records))}
    names = [section for section in dict.fromkeys(own_sections.tolist()) if section]
    return Scores(len(records), metrics | {f"accuracy in {own}": accuracy(own_sections == own) for own in names})


def _too_few(name: str, n_covered: int, n_lines: int, noun: str) -> InputError:
    return InputError(
        f"The vectors cover {n_covered} of the {counted(n_lines, noun)} in {name}, too few for a score. "
        "Give a test in their language, or train on more text."
    )
