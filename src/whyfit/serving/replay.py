"""A request log as a table, to monitor or to train on."""

from typing import Any

from whyfit.core.errors import InputError, listing
from whyfit.core.files import PathLike
from whyfit.core.notes import Notes
from whyfit.data.cells import Cells
from whyfit.data.frames import from_records
from whyfit.data.keys import Keys
from whyfit.serving.log import MOST_ROWS, read_log

ID, TIME = "request id", "request time"


def logged_table(model: Any, path: PathLike, notes: Notes, most_rows: int = MOST_ROWS) -> Cells:
    """The training table's columns, matched as the server matches them. The targets are those of the feedback alone."""
    logged, models = read_log(path, most_rows), getattr(model, "models", [model])
    if not logged.rows:
        raise InputError(f"The log {str(path)!r} has no rows yet.")
    if len(logged.rows) == most_rows:
        notes.add(f"Read only the log's latest {most_rows:,} rows.")
    if len(versions := [*dict.fromkeys(logged.versions)]) > 1:
        notes.add(f"The rows were served by the versions {listing(versions)}; all are taken alike.")
    targets = model.targets
    used = {name: None for each in models for name in each.diagnosis.columns}
    others = {name: None for each in models for name in each.diagnosis.left_out if name not in targets}
    rows = Keys(used | others, targets).matched(logged.rows, Notes(is_silent=True))
    names = [*used, *(name for name in others if any(row[name] is not None for row in rows))]
    records = (
        {ID: own_id, TIME: time.replace(tzinfo=None)}
        | {name: row[name] for name in names}
        | {name: label.get(name) if isinstance(label, dict) else label for name in targets}
        for own_id, time, row, label in zip(logged.ids, logged.times, rows, logged.labels, strict=True)
    )
    return from_records(records, "The log", notes)
