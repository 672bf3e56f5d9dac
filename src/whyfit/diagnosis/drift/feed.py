"""What new rows show by themselves, whatever the model: broken columns and shifted ones."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from whyfit.core.arrays import Array, Floats, Ints
from whyfit.core.errors import InputError, listing
from whyfit.core.notes import Notes
from whyfit.data import schema
from whyfit.data.cells import Cells, Reading
from whyfit.data.splits import at_most
from whyfit.diagnosis.chapter import by_severity
from whyfit.diagnosis.drift import columns
from whyfit.diagnosis.drift.faults import faults
from whyfit.diagnosis.drift.profile import Profile, shares_of
from whyfit.diagnosis.verdict import NO_CHANGE, Judgement
from whyfit.features.encoding import Encoder
from whyfit.features.samples import Inputs
from whyfit.report.diagnosis import Advice, Finding, next_lines
from whyfit.report.text import joined, short

FEW_ROWS, MOST_ROWS = 30, 200_000
DO_NOTHING = Advice("Do nothing.", None, NO_CHANGE)
TOO_FEW = Judgement("cannot_tell", "Cannot tell: there are too few rows.", (Advice("Wait for more.", None, NO_CHANGE),))

_LATEST = (150, 1_000, 10_000)  # rows
_MOST_CELLS, _MOST_WARNINGS = 20_000_000, 5
_LARGE_SHIFT = 0.35  # of the rows


@dataclass(frozen=True)
class Feed:
    profile: Profile
    encoder: Encoder
    inputs: Inputs
    unreadable: dict[int, Finding]  # by the user's column
    groups: Ints | None
    by_time: Ints | None  # the rows from the earliest to the latest, where that is known

    @cached_property
    def n_rows(self) -> float:
        return self.profile.worth(self.inputs.X, self.groups)

    @cached_property
    def bins(self) -> Ints:
        return self.profile.bins(self.inputs.X, self.encoder)

    @cached_property
    def shares(self) -> Floats:
        return shares_of(self.bins)

    @cached_property
    def faults(self) -> dict[int, Finding]:
        """Older rows would hide an outage that has just begun, so the latest are looked at by themselves too."""
        X, found = self.inputs.X, dict[int, Finding]()
        for size in (size for size in _LATEST if self.by_time is not None and 2 * size <= len(X)):
            latest = X[np.asarray(self.by_time)[-size:]]
            found |= faults(
                self.profile, self.encoder, latest, self.profile.worth(latest, None), f"In the latest {size:,} rows, "
            )
        return found | faults(self.profile, self.encoder, X, self.n_rows) | self.unreadable

    def shifts_given(self, priors: Floats | None) -> dict[int, columns.Shift]:
        """Of the columns that are not broken, the largest first; `priors` are the classes' shares, if they moved."""
        found = columns.shifts(self.profile, self.encoder, self.shares, self.profile.expected(priors), self.n_rows)
        by_size = sorted(found, key=lambda owner: -found[owner].size)
        return {owner: found[owner] for owner in by_size if owner not in self.faults}

    def finding(self, owner: int, shift: columns.Shift, effect: float | None = None) -> Finding:
        line, before = shift.line, self.profile.expected()
        message = columns.described(self.profile, self.encoder, line, self.shares[line], before[line]) + "."
        evidence = {"size": shift.size, "p_value": shift.p_value, "effect": effect}
        return Finding("covariate_shift", "warning", (self.encoder.columns[owner].name,), message, evidence)

    def broken(self) -> Judgement:
        action = f"Fix the feed of {_names(self.faults.values())}. Do not retrain on these rows."
        sentence = "Broken input: the predictions for these rows cannot be trusted."
        return Judgement("suspect", sentence, (Advice(action, None, "fix the feed"),))


def checks_of(findings: Iterable[Finding]) -> tuple[Advice, ...]:
    """To look at the feed, if a shift is very large."""
    large = [each for each in findings if each.kind == "covariate_shift" and each.evidence["size"] >= _LARGE_SHIFT]
    if not large:
        return ()
    return (Advice(f"Check the feed of {_names(large)}: so large a shift may be a fault.", None, "check the feed"),)


def closing_lines(judgement: Judgement, findings: tuple[Finding, ...]) -> list[tuple[str, str]]:
    """A monitor's summary, from its verdict on."""
    warnings = [each for each in by_severity(findings) if each.severity != "note"]
    return [
        ("Verdict", judgement.sentence),
        *(("Fault" if each.severity == "critical" else "Warning", each.message) for each in warnings[:_MOST_WARNINGS]),
        *[("Warning", f"The report has {len(warnings) - _MOST_WARNINGS:,} more.")] * (len(warnings) > _MOST_WARNINGS),
        *next_lines(judgement.advice),
    ]


def sampled(cells: Cells, encoder: Encoder, most_rows: int = MOST_ROWS) -> Ints:
    """The rows to check: all, unless the table is long or wide."""
    if cells.frame.is_empty():
        raise InputError(f"{cells.name} has no rows.")
    return at_most(np.arange(len(cells.frame)), min(most_rows, _MOST_CELLS // len(encoder.owners) + 1_000), 0)


def times_by(cells: Cells, rows: Ints, name: str | None, reading: Reading) -> tuple[Array, str]:
    """Each row's time, and what that is."""
    if name is None:
        return rows + 1, "their order"
    return schema.times_of(cells, name, None, rows, reading).to_numpy(), name


def typed_with_faults(
    wanted: Sequence[schema.Column], cells: Cells, reading: Reading, notes: Notes
) -> tuple[pl.DataFrame, dict[int, Finding]]:
    """A column that is absent or cannot be read counts as blank, and as a fault."""
    found, broken = cells.match([column.name for column in wanted]), dict[int, Finding]()
    if not any(found):
        raise InputError(f"{cells.name} has none of the model's columns: {listing([each.name for each in wanted])}.")
    while True:
        blanks = [
            pl.repeat(None, len(cells.frame), dtype=pl.String, eager=True).alias(found[owner] or wanted[owner].name)
            for owner in broken
        ]
        try:
            own = Notes(is_silent=True)
            typed = schema.apply(wanted, replace(cells, frame=cells.frame.with_columns(blanks)), reading, own)
        except schema.ColumnError as error:
            for owner in (owner for owner, column in enumerate(wanted) if error.names & {column.name, found[owner]}):
                name, fault = wanted[owner].name, "unreadable" if found[owner] else "absent"
                message = str(error) if found[owner] else f"{short(name)} is absent."
                broken[owner] = Finding("broken_input", "critical", (name,), message, {"fault": fault})
            continue
        for message in own.messages:
            notes.add(message)
        return typed, broken


def _names(findings: Iterable[Finding]) -> str:
    names = [finding.columns[0] for finding in findings]
    return joined(names[:4] + ["others"] * (len(names) > 4))
