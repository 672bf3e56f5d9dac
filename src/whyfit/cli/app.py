"""The `whyfit` command."""

import io
import logging
import sys
from typing import Annotated

import typer

from whyfit import __version__
from whyfit.cli import (
    anomalies,
    baskets,
    clusters,
    diagnosis,
    export,
    maps,
    models,
    monitoring,
    recommend,
    serving,
    states,
    tables,
    text,
)
from whyfit.cli.output import NoteHandler, fail
from whyfit.core.errors import InputError

app = typer.Typer(
    help="From a data file to a strong model, with the reason it is not better.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # Rich would take longer to import than all the rest
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (
    *(tables.train, models.predict, models.evaluate, models.explain),
    *(diagnosis.compare, diagnosis.mistakes, diagnosis.tags, diagnosis.to_label),
    *(clusters.cluster, anomalies.anomalies, maps.draw_map, baskets.baskets, states.states),
    *(serving.serve, monitoring.monitor, monitoring.logged, export.export, serving.warm),
    *(tables.inspect, tables.demo),
):
    app.command("map" if command is maps.draw_map else None)(command)
app.add_typer(recommend.commands, name="recommend")
app.add_typer(text.commands, name="text")
app.add_typer(serving.models, name="models")


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"whyfit {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    """Run a command, and exit with 0 if it is done and 2 for bad input."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    handler = NoteHandler()
    logging.getLogger("whyfit").addHandler(handler)
    try:
        app(arguments, prog_name="whyfit")
    except InputError as error:
        fail(str(error))
    except MemoryError:
        fail("The data does not fit in this machine's memory. Use fewer rows or columns.")
    finally:
        logging.getLogger("whyfit").removeHandler(handler)
