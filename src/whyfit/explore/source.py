"""From a user's table and options to the encoded rows that every job without labels works on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from whyfit.core.arrays import Floats, Ints
from whyfit.core.errors import InputError, check_whole, counted
from whyfit.core.intervals import Estimate
from whyfit.core.notes import Notes
from whyfit.core.progress import stage
from whyfit.data import schema
from whyfit.data.cells import Cells, Reading, as_list
from whyfit.data.reading import read_cells
from whyfit.diagnosis.chapter import Chapter, by_severity
from whyfit.diagnosis.drift.profile import Profile
from whyfit.diagnosis.verdict import Judgement
from whyfit.features.encoding import Encoder
from whyfit.report.diagnosis import Diagnosis, next_lines
from whyfit.report.sections import Table
from whyfit.report.text import short

_FEWEST_ROWS, _SPELLED_ROWS, _MOST_NAMED = 3, 50_000, 3


@dataclass(frozen=True)
class Source:
    cells: Cells
    rows: Ints  # of the cells: those that have a value
    encoder: Encoder
    X: Floats  # those rows, encoded
    left_out: dict[str, str]  # the other columns, each with the reason
    seed: int
    reading: Reading
    notes: Notes

    @staticmethod
    def read(
        data: Any,
        purpose: str,
        drop: Sequence[str] | str,
        types: Mapping[str, str] | None,
        seed: int,
        reading: Reading,
        roles: Mapping[str, str | None] | None = None,
    ) -> "Source":
        """`purpose` ends "has no column to". `roles` maps a reason, such as "the labels", to a column to set aside."""
        check_whole("The seed", seed, 0)
        notes = Notes()
        with stage("Reading the table"):
            cells = read_cells(data, reading, notes)
            if len(cells.frame) < _FEWEST_ROWS:
                raise InputError(f"Too few rows: {cells.name} has {len(cells.frame)}.")
            aside = {cells.find(name): "dropped" for name in as_list(drop)}
            aside |= {cells.find(name): role for role, name in (roles or {}).items() if name is not None}
            kinds = {cells.find(name): kind for name, kind in (types or {}).items()}
            columns, left_out, typed = schema.usable(cells, aside, kinds, purpose, reading, notes)
            is_blank = np.logical_and.reduce([values.is_null().to_numpy() for values in typed])
            if is_blank.any():
                first = cells.place(int(is_blank.argmax()))
                notes.add(f"Left out {counted(int(is_blank.sum()), 'row')} without any value, first in {first}.")
                typed = typed.filter(~is_blank)
            by_name = sorted(columns, key=lambda column: column.name.casefold())  # the file's order changes nothing
            encoder = Encoder.fit(by_name, typed, cells.frame[:: len(cells.frame) // _SPELLED_ROWS + 1])
            X = encoder.transform(typed)
        return Source(cells, np.flatnonzero(~is_blank), encoder, X, left_out, int(seed), reading, notes)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.encoder.columns]

    def column(self, name: str, kind: str | None = None) -> tuple[schema.Column, pl.Series]:
        """Any of the table's columns, typed, for `rows`."""
        name = self.cells.find(name)
        (column,), typed = schema.infer(self.cells.only([name]), self.reading, self.notes, {name: kind} if kind else {})
        return column, typed.to_series().gather(self.rows)

    def profile(self, rows: Ints | None = None, groups: Ints | None = None) -> Profile:
        """For monitoring. Rows that share a number in `groups` are not independent."""
        rows = np.arange(len(self.X)) if rows is None else rows
        return Profile.fit(self.X, self.encoder, None, rows, rows, groups)

    def diagnosis(
        self,
        task: str,
        metrics: dict[str, Estimate],
        baselines: dict[str, Estimate],
        judgement: Judgement,
        lines: Sequence[tuple[str, str]],
        chapters: Mapping[str, Chapter],
        rows: dict[str, int],
    ) -> Diagnosis:
        """The first metric is the headline. The summary is `lines`, the verdict, any warnings and the next steps."""
        findings = by_severity(tuple(finding for chapter in chapters.values() for finding in chapter.findings))
        warnings = [("Warning", finding.message) for finding in findings if finding.severity != "note"]
        others = [f"{short(name)} left out ({reason})" for name, reason in self.left_out.items()]
        others = others if len(others) <= _MOST_NAMED else [f"{len(others):,} left out"]
        used = f"{counted(len(self.X), 'row')}, {counted(len(self.names), 'column')} used"
        columns = [(column.name, str(column.kind), column.reason) for column in self.encoder.columns]
        columns += [(name, "left out", reason) for name, reason in self.left_out.items()]
        read = Chapter(tuple(self.notes.messages[:200]), tables=(Table(("column", "kind", "why"), tuple(columns)),))
        metric, every = next(iter(metrics)), {**chapters, "How the table was read": read}
        return Diagnosis(
            subject=f"{'; '.join([used, *others])}. {task}",
            metric=metric,
            score=metrics[metric],
            metrics=metrics,
            baselines=baselines,
            verdict=judgement.verdict,
            findings=findings,
            advice=judgement.advice,
            rows={"used": len(self.X)} | rows,
            notes=tuple(self.notes.messages),
            summary=(*lines, ("Verdict", judgement.sentence), *warnings, *next_lines(judgement.advice)),
            sections=tuple(chapter.section(title) for title, chapter in every.items() if chapter != Chapter()),
            columns={column.name: column.kind for column in self.encoder.columns},
            left_out=self.left_out,
            details={key: value for chapter in chapters.values() for key, value in chapter.figures.items()},
        )
