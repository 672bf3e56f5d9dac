"""The command that looks for clusters."""

import time
from typing import Annotated, Any

import typer

from whyfit.cli import options
from whyfit.cli.options import Drop, File, Json, ModelOut, Seed, Types, text
from whyfit.cli.results import fit_and_write, named_after


@options.reads_tables
def cluster(
    context: typer.Context,
    file: File,
    out: ModelOut = None,
    method: Annotated[
        str | None, text("By default k-means or a mixture.", "kmeans|mixture|dbscan|hierarchical")
    ] = None,
    k: Annotated[int | None, text("How many clusters; by default as many as stand apart.", "N")] = None,
    eps: Annotated[float | None, text("DBSCAN's radius, in standard deviations.", "DISTANCE")] = None,
    min_rows: Annotated[int | None, text("How many rows within that radius make a core.", "N")] = None,
    drop: Drop = None,
    types: Types = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Find the groups in a table, describe them, and say whether they are real."""
    started = time.perf_counter()
    from whyfit.explore.clusters.clustering import cluster

    settings: dict[str, Any] = {
        "method": method,
        "k": k,
        "eps": eps,
        "min_rows": min_rows,
        "seed": seed,
    } | options.shared(context, drop, types)
    out = out or named_after(file, "-clusters.whyfit")
    fit_and_write(lambda: cluster(file, **settings), out, [file], as_json, started)
