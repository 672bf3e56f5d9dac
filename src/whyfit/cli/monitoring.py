"""The commands that look at the rows that a model has met since training."""

from pathlib import Path
from typing import Annotated

import typer

from whyfit.cli import options
from whyfit.cli.options import Json, Keep, Out, text
from whyfit.cli.output import print_result, write_table
from whyfit.core.errors import InputError

Served = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A model file, or a folder of versions for its live one.")
]

_CRITICAL = 3


@options.reads_tables
def monitor(
    context: typer.Context,
    model: Served,
    file: Annotated[
        str, typer.Argument(metavar="FILE|LOG", help="New rows, with or without the target; or a server's log.")
    ],
    time: Annotated[str | None, text("When each row came; a log knows that itself.", "COLUMN")] = None,
    report: Annotated[Path | None, text("Write the report to this .html file.", "FILE")] = None,
    corrected: Annotated[Path | None, text("Write predictions, corrected for the classes' new shares.", "FILE")] = None,
    keep: Keep = None,
    as_json: Json = False,
) -> None:
    """Say what has changed since training. Exits with 3 on a critical fault."""
    from whyfit.core.notes import Notes
    from whyfit.data import writing
    from whyfit.data.reading import read_cells
    from whyfit.serving import log, replay
    from whyfit.serving.live import live_model

    options.check_table_destination(corrected, model, file)
    if report is not None:
        options.check_destination(report, model, file, suffix=".html")
    loaded, reading, keep = options.able(live_model(model), "monitor", "monitor"), options.reading(context), keep or []
    if corrected is None and keep:
        raise InputError("--keep is for the file that --corrected writes.")
    if corrected is not None and not hasattr(loaded, "classes_"):
        raise InputError("--corrected needs a model with one target, of classes.")
    if log.is_log(file):
        cells, time, keep = replay.logged_table(loaded, file, Notes()), time or replay.TIME, [replay.ID, *keep]
    else:
        cells = read_cells(file, reading, Notes())
    diagnosis = loaded.monitor(cells, time=time, **reading)
    if report is not None:
        diagnosis.save_html(report)
    if corrected is not None:
        writing.write_table(loaded.predict_corrected(cells, keep, **reading), corrected)
    print_result(diagnosis, as_json)
    if any(finding.severity == "critical" for finding in diagnosis.findings):
        raise typer.Exit(_CRITICAL)


def logged(
    model: Served,
    log: Annotated[Path, typer.Argument(metavar="LOG", help="What `serve --log` wrote.")],
    out: Out = None,
    last: Annotated[int, typer.Option(min=1, metavar="N", help="How many of the latest rows.")] = 1_000_000,
    as_json: Json = False,
) -> None:
    """Write a log's rows and their feedback as a table."""
    from whyfit.core.notes import Notes
    from whyfit.serving.live import live_model
    from whyfit.serving.replay import logged_table

    options.check_table_destination(out, model, log)
    write_table(logged_table(live_model(model), log, Notes(), last).frame, "row", out, as_json)
