"""The command that draws a table in two dimensions."""

import time
from typing import Annotated

import typer

from whyfit.cli import options
from whyfit.cli.options import Drop, File, Json, ModelOut, Seed, Types
from whyfit.cli.results import fit_and_write, named_after


@options.reads_tables
def draw_map(
    context: typer.Context,
    file: File,
    out: ModelOut = None,
    method: Annotated[str, typer.Option(metavar="pca|ica|lda|isomap|tsne|umap")] = "pca",
    drop: Drop = None,
    types: Types = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Draw a table's rows as points on a map."""
    started = time.perf_counter()
    from whyfit.explore.maps.drawing import draw_map

    settings = {"method": method, "seed": seed} | options.shared(context, drop, types)
    out = out or named_after(file, "-map.whyfit")
    fit_and_write(lambda: draw_map(file, **settings), out, [file], as_json, started)
