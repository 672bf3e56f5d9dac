"""The commands that train and ask a recommender."""

import time as clock
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from whyfit.cli import options
from whyfit.cli.options import File, Json, Model, ModelOut, Seed, text
from whyfit.cli.output import print_json, write_table
from whyfit.cli.results import fit_and_write, named_after
from whyfit.core.errors import InputError

if TYPE_CHECKING:
    from whyfit.recommend.model import Hit, Recommender

commands = typer.Typer(help="Recommend items to users, from their ratings or clicks.", no_args_is_help=True)

Count = Annotated[int, typer.Option("--k", "-k", min=1, metavar="N", help="How many items.")]
Out = Annotated[Path | None, text("Write the list to a .csv, .tsv, .jsonl or .parquet file.", "FILE")]


@commands.command()
@options.reads_tables
def train(
    context: typer.Context,
    file: File,
    user: Annotated[str, text("Whose rating or click each row is.", "COLUMN")],
    item: Annotated[str, text("Of which item.", "COLUMN")],
    rating: Annotated[str | None, text("A number, or yes and no. Without it, each row is a click.", "COLUMN")] = None,
    time: Annotated[str | None, text("When. Each user's latest items are then held out.", "COLUMN")] = None,
    users: Annotated[str | None, text("A table with a row for each user.", "FILE")] = None,
    items: Annotated[str | None, text("A table with a row for each item.", "FILE")] = None,
    out: ModelOut = None,
    k: Annotated[int, typer.Option(metavar="N", help="The length of the lists that are scored.")] = 10,
    candidates: Annotated[int, typer.Option(metavar="N", help="About how many the ranker puts in order.")] = 200,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Train a recommender, and say how good its lists are."""
    started = clock.perf_counter()
    from whyfit.recommend.training import train

    settings: dict[str, Any] = {"k": k, "candidates": candidates, "seed": seed, **options.reading(context)}
    out, inputs = out or named_after(file, ".whyfit"), [file, users, items]
    fit_and_write(
        lambda: train(file, user, item, rating, time, users, items, **settings), out, inputs, as_json, started
    )


@commands.command("for")
def for_user(
    model: Model,
    user: Annotated[str | None, typer.Argument(metavar="[USER]", help="Known or new.")] = None,
    k: Count = 10,
    seen: Annotated[list[str] | None, text("Add to the user's history. May be repeated.", "ITEM[=RATING]")] = None,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """List the best items that a user has not seen."""
    options.check_table_destination(out, model)
    loaded, history = _load(model), dict[str, str | None]()
    for entry in seen or ():
        item, _, rating = (
            entry.rpartition("=") if loaded.items.position(entry) < 0 and "=" in entry else (entry, "", None)
        )
        history[item] = rating
    _show(loaded.recommend(user, k, history=history or None), out, as_json)


@commands.command()
def similar(
    model: Model,
    item: Annotated[str, typer.Argument(metavar="ITEM")],
    k: Count = 10,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """List the items that are most like one."""
    options.check_table_destination(out, model)
    _show(_load(model).similar(item, k), out, as_json)


def _load(path: Path) -> "Recommender":
    from whyfit.api import load
    from whyfit.recommend.model import Recommender

    if not isinstance(model := load(path), Recommender):
        raise InputError(f"{str(path)!r} is not a recommender. Make one with `whyfit recommend train`.")
    return model


def _show(hits: "list[Hit]", out: Path | None, as_json: bool) -> None:
    from dataclasses import asdict, astuple

    import polars as pl

    from whyfit.report.sections import Table
    from whyfit.report.text import aligned, figure

    header = ("item", "score", "basis", "title")[: 3 + any(hit.title for hit in hits)]
    if out is not None:
        write_table(
            pl.DataFrame([astuple(hit)[: len(header)] for hit in hits], header, orient="row"), "item", out, as_json
        )
    elif as_json:
        print_json([*map(asdict, hits)])
    else:
        rows = (
            (str(hit.item), figure(hit.score, hits[0].score), hit.basis, hit.title or "")[: len(header)] for hit in hits
        )
        print(aligned(Table(header, tuple(rows))))
