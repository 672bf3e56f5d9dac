"""The command that looks for strange rows."""

import time
from functools import partial
from typing import Annotated

import typer

from whyfit.cli import options
from whyfit.cli.options import Drop, File, Json, ModelOut, Seed, Types, text
from whyfit.cli.results import fit_and_write, named_after


@options.reads_tables
def anomalies(
    context: typer.Context,
    file: File,
    out: ModelOut = None,
    method: Annotated[str | None, text("One detector, not all.", "gaussian|mixture|neighbours|isolation")] = None,
    labels: Annotated[str | None, text("Which rows are known to be anomalies.", "COLUMN")] = None,
    rate: Annotated[float | None, text("Without labels, the share of rows to flag; by default 0.01.", "SHARE")] = None,
    drop: Drop = None,
    types: Types = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Find the strange rows of a table, and say what is strange about them."""
    started = time.perf_counter()
    from whyfit.explore.anomalies.detecting import anomalies

    fit = partial(anomalies, file, method=method, labels=labels, rate=rate, seed=seed)
    out = out or named_after(file, "-anomalies.whyfit")
    fit_and_write(partial(fit, **options.shared(context, drop, types)), out, [file], as_json, started)
