"""The command that looks for the regimes of a sequence."""

from time import perf_counter
from typing import Annotated, Any

import typer

from whyfit.cli import options
from whyfit.cli.options import Drop, File, Json, ModelOut, Seed, Types, text
from whyfit.cli.results import fit_and_write, named_after


@options.reads_tables
def states(
    context: typer.Context,
    file: File,
    out: ModelOut = None,
    k: Annotated[int | None, text("How many states; by default chosen from the data.", "N")] = None,
    time: Annotated[str | None, text("Sort the rows by this; by default by the only date column.", "COLUMN")] = None,
    group: Annotated[str | None, text("Each of its values has a sequence of its own.", "COLUMN")] = None,
    drop: Drop = None,
    types: Types = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Find the regimes of a sequence of rows, describe them, and say whether they are real."""
    started = perf_counter()
    from whyfit.explore.states.finding import states

    settings: dict[str, Any] = {"k": k, "time": time, "group": group, "seed": seed} | options.shared(
        context, drop, types
    )
    out = out or named_after(file, "-states.whyfit")
    fit_and_write(lambda: states(file, **settings), out, [file], as_json, started)
