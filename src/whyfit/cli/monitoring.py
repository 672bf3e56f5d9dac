"""The command that watches a model on new rows."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from whyfit.cli import options
from whyfit.cli.options import Json, Keep, Model, text
from whyfit.cli.output import print_result
from whyfit.core.errors import InputError

if TYPE_CHECKING:
    from whyfit.serving.log import Logged

_CRITICAL = 3
_TIME = "time of the request"


@options.reads_tables
def monitor(
    context: typer.Context,
    model: Model,
    file: Annotated[
        str, typer.Argument(metavar="FILE|LOG", help="New rows, with or without the target; or a server's log.")
    ],
    time: Annotated[
        str | None, text("For the plots over time; by default the rows' order, or the log's times.", "COLUMN")
    ] = None,
    report: Annotated[Path | None, text("Write the HTML report.", "FILE")] = None,
    corrected: Annotated[Path | None, text("Write predictions, corrected for the classes' new shares.", "FILE")] = None,
    keep: Keep = None,
    as_json: Json = False,
) -> None:
    """Say what has changed since training. Exits with 3 on a critical fault."""
    from whyfit.api import load
    from whyfit.core.notes import Notes
    from whyfit.data.reading import read_cells
    from whyfit.data.writing import write_table
    from whyfit.serving import log
    from whyfit.tabular.model import single

    options.check_table_destination(corrected, model, file)
    if report is not None:
        options.check_destination(report, model, file)
        if corrected is not None and corrected.resolve() == report.resolve():
            raise InputError("--report and --corrected need a file each.")
    loaded, reading = load(model), options.reading(context)
    rows: Any = file
    if log.is_log(file):
        rows, time = _with_labels(log.read_log(file), loaded, file), time or _TIME
    cells = read_cells(rows, reading, Notes())
    diagnosis = loaded.monitor(cells, time=time, **reading)
    if corrected is not None:
        write_table(single(loaded).predict_corrected(cells, keep or (), **reading), corrected)
    if report is not None:
        diagnosis.save_html(report)
    print_result(diagnosis, as_json)
    if any(finding.severity == "critical" for finding in diagnosis.findings):
        raise typer.Exit(_CRITICAL)


def _with_labels(logged: "Logged", model: Any, file: str) -> list[dict[str, Any]]:
    """Only feedback counts as a label, and not a target that came with the request."""
    if not logged.rows:
        raise InputError(f"The log {file!r} has no rows yet.")
    targets, rows = getattr(model, "targets", None) or [model.target.column.name], []
    for row, time, label in zip(logged.rows, logged.times, logged.labels, strict=True):
        labels = label if isinstance(label, dict) else {targets[0]: label}
        rows.append(row | {name: labels.get(name) for name in targets} | {_TIME: time.replace(tzinfo=None)})
    return rows
