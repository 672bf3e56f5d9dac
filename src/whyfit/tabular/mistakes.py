"""The worst rows, for a person to read and tag; and the loss that each tag stands for."""

from typing import Any, Unpack

import numpy as np
import polars as pl

from whyfit.core.errors import InputError, counted
from whyfit.core.notes import Notes
from whyfit.data import categories, schema
from whyfit.data.cells import Cells, Reading
from whyfit.data.reading import read_cells
from whyfit.diagnosis.truth import Scored
from whyfit.report.diagnosis import Advice, Diagnosis, Mistakes
from whyfit.tabular import given
from whyfit.tabular.model import single
from whyfit.tabular.preparing import Prepared

HOW = (
    "To read the 100 worst rows, run: whyfit mistakes MODEL FILE --out worst.csv. Write a word or two on what went "
    "wrong into its tag column; whyfit tags worst.csv then adds up the loss by tag."
)

READ = Advice("Read the worst rows, and tag what went wrong in each.", None, "whyfit mistakes MODEL FILE")

_N_WORST = 100


def worst_of(held_out: Scored, prepared: Prepared) -> Mistakes:
    """Rows of a test file are left to `mistakes`, which can predict them afresh."""
    own = held_out.take(np.flatnonzero(held_out.rows < prepared.layout.n_rows))
    return _worst(own._replace(rows=prepared.table.rows[own.rows]), prepared.roles.target, prepared.fingerprint)


def _worst(scored: Scored, target: str, fingerprint: str) -> Mistakes:
    truth = scored.truth
    losses = truth.weight * truth.row_losses(scored.predicted)
    worst = np.argsort(-losses, kind="stable")[:_N_WORST]
    predicted = truth.tilted(scored.predicted[worst])
    words = [truth.classes[k] for k in predicted.argmax(axis=1)] if truth.classes else [f"{v:.6g}" for v in predicted]
    shares = losses[worst] / (losses.sum() or 1.0)
    return Mistakes(tuple(scored.rows[worst].tolist()), tuple(words), tuple(shares.tolist()), target, fingerprint)


def mistakes(model: Any, data: Any, *, labels: bool = False, **reading: Unpack[Reading]) -> pl.DataFrame:
    """The 100 rows with the greatest loss, worst first, after an empty `tag` column; or the doubtful `labels`.

    For the table that was trained on, the losses are those from when each row was held out. Any other table with the
    target is predicted now. In place of a model, a diagnosis will do for its own table.
    """
    notes, diagnosis = Notes(), model if isinstance(model, Diagnosis) else single(model).diagnosis
    if (worst := diagnosis.mistakes) is None:
        raise InputError("This diagnosis has no held-out rows. Give the model.")
    cells = read_cells(data, reading, notes)
    if given.fingerprint(cells, cells.find(worst.target)) != worst.table:
        if isinstance(model, Diagnosis) or labels:
            raise InputError(f"{cells.name} is not the table that was diagnosed: its targets or their order differ.")
        notes.add(f"{cells.name} is not the training table, so its rows were predicted now.")
        worst = _worst(model.scored(cells, 0, reading, notes), worst.target, "")
    if labels:
        rows = [row for each in diagnosis.findings if each.kind == "label_noise" for row in each.evidence["rows"]]
        return beside(pl.DataFrame({"row": np.array(rows, np.int64) + 1}), cells, rows)
    ours = {"tag": "", "row": np.array(worst.rows) + 1, "prediction": worst.predictions, "share_of_loss": worst.shares}
    return beside(pl.DataFrame(ours), cells, list(worst.rows))


def beside(ours: pl.DataFrame, cells: Cells, rows: list[int]) -> pl.DataFrame:
    """The user's rows follow our columns; one of theirs that has the same name gives way."""
    theirs = cells.frame[rows] if rows else cells.frame.clear()
    return ours.hstack(theirs.rename({name: f"{name} (input)" for name in ours.columns if name in theirs.columns}))


def tags(data: Any, **reading: Unpack[Reading]) -> pl.DataFrame:
    """Each tag's rows and share of the loss, from a tagged table of `mistakes`. A cell may hold several, as "a; b"."""
    notes = Notes()
    cells = read_cells(data, reading, notes)
    tag, share = cells.match(["tag", "share_of_loss"])
    if tag is None or share is None:
        raise InputError(f"{cells.name} needs the columns 'tag' and 'share_of_loss', as `whyfit mistakes` writes them.")
    shares = schema.infer(cells.only([share]), reading, notes, {share: "number"})[1].to_series().cast(pl.Float64)
    words = categories.as_text(cells.frame[tag]).str.extract_all(r"[^;,\s][^;,]*")
    tagged = (
        pl.DataFrame({"tag": words, "share_of_loss": shares}).with_row_index("row").explode("tag", empty_as_null=True)
    )
    if len(lacking := shares.is_between(0, 1).fill_null(False).not_().arg_true()):
        notes.add(
            f"Left out {counted(len(lacking), 'row')} without a share of the loss, first in {cells.place(lacking[0])}."
        )
    tagged = tagged.filter(pl.col("share_of_loss").is_between(0, 1))
    if not tagged["tag"].count():
        raise InputError(
            f"No row of {cells.name} has a tag yet. Write one into the 'tag' column for each kind of mistake."
        )
    tagged = tagged.with_columns(categories.merge_spellings(tagged["tag"])[0].fill_null("(no tag)")).unique(
        ["row", "tag"], maintain_order=True
    )
    summed = tagged.group_by("tag").agg(pl.len().alias("rows"), pl.col("share_of_loss").sum())
    return summed.sort("share_of_loss", "tag", descending=[True, False])
