"""The commands that put a model to work."""

import sys
import time
from pathlib import Path
from typing import Annotated

import typer

from whyfit.cli import options
from whyfit.cli.options import Json, Model, Seed, text
from whyfit.cli.output import print_json
from whyfit.core.errors import counted
from whyfit.core.printable import printable
from whyfit.serving.settings import KEY_VARIABLE, Settings

Versions = Annotated[Path, typer.Argument(metavar="FOLDER", help="A folder of model versions.")]

models = typer.Typer(help="Keep versions of a model in a folder, and choose the one to serve.", no_args_is_help=True)


def serve(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model file, or a folder of versions.")],
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes a free one.")] = Settings.port,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help=f"Any other needs an API key in {KEY_VARIABLE}.")
    ] = Settings.host,
    workers: Annotated[int, typer.Option(min=1, max=256, metavar="N", help="Processes.")] = Settings.workers,
    log: Annotated[Path | None, text("Keep each row and its later label in this SQLite file.", "FILE")] = None,
    max_rows: Annotated[int, typer.Option(min=1, metavar="N", help="In one request.")] = Settings.max_rows,
    max_bytes: Annotated[int, typer.Option(min=1, metavar="N", help="In one request.")] = Settings.max_bytes,
    as_json: Json = False,
) -> None:
    """Answer for a model over HTTP."""
    settings = Settings(model.expanduser(), host, port, workers, log and log.expanduser(), max_rows, max_bytes)
    from whyfit.serving import server

    def announce(address: str, version: str) -> None:
        if as_json:
            print_json({"address": address, "version": version})
        else:
            print(printable(f"Serving version {version} of {model} at {address}"))
        sys.stdout.flush()

    server.serve(settings, announce)


def warm(
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="[MODEL]...", help="Compile only what these models need.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Compile the kernels ahead, such as for a container image."""
    started = time.perf_counter()
    from whyfit.serving import warming

    n_models = warming.compile_ahead(files or [])
    seconds = time.perf_counter() - started
    if as_json:
        print_json({"models": n_models, "seconds": seconds})
    else:
        print(f"The kernels for {counted(n_models, 'model')} are compiled, after {seconds:.1f} s.")


@models.command()
def add(folder: Versions, model: Model, as_json: Json = False) -> None:
    """Copy a model in as the next version. The first one goes live."""
    from whyfit.serving.versions import Folder

    number = Folder(folder).add(model)
    _print_live(folder, as_json, added=number)


@models.command("list")
def list_versions(folder: Versions, as_json: Json = False) -> None:
    """Show the versions, and which is live."""
    from dataclasses import asdict

    from whyfit.report.sections import Table
    from whyfit.report.text import aligned, short
    from whyfit.serving.versions import Folder

    index = Folder(folder).index()
    if as_json:
        print_json({"live": index.live, **asdict(index)})
        return
    rows = tuple(
        (f"{own.number}{' (live)' * (own.number == index.live)}", own.added, short(own.source), own.own_score)
        for own in index.versions
    )
    print(aligned(Table(("version", "added", "from", "score in training"), rows)))


@models.command()
@options.reads_tables
def promote(
    context: typer.Context,
    folder: Versions,
    version: Annotated[int | None, typer.Argument(metavar="[VERSION]", help="By default the newest.")] = None,
    data: Annotated[str | None, text("Refuse it if it is measurably worse on this labelled table.", "FILE")] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Make a version live. A running server switches to it."""
    from whyfit.serving.versions import Folder

    Folder(folder).promote(version, data, seed, **options.reading(context))
    _print_live(folder, as_json)


@models.command()
def rollback(folder: Versions, as_json: Json = False) -> None:
    """Undo the last promotion."""
    from whyfit.serving.versions import Folder

    Folder(folder).rollback()
    _print_live(folder, as_json)


def _print_live(folder: Path, as_json: bool, **done: int) -> None:
    from whyfit.serving.versions import Folder

    live = Folder(folder).index().live
    if as_json:
        print_json(done | {"live": live})
    else:
        print(*(f"{verb.title()} version {number}." for verb, number in done.items()), f"Version {live} is live.")
