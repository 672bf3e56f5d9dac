"""The command that draws a table in two dimensions."""

import time
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from whyfit.cli import options
from whyfit.cli.options import Drop, File, Json, Keep, Seed, Types, text
from whyfit.cli.results import conclude, named_after, report_beside
from whyfit.core.errors import InputError

_TABLES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".gz", ".xlsx", ".xls", ".ods", ".zip")


@options.reads_tables
def draw_map(
    context: typer.Context,
    file: File,
    method: Annotated[
        str, typer.Option(metavar="NAME", help="pca, ica or lda, which save a model; or isomap, tsne or umap.")
    ] = "pca",
    color: Annotated[
        str | None,
        typer.Option("--color", "--colour", metavar="COLUMN", help="Colours the plot, and gives LDA its classes."),
    ] = None,
    components: Annotated[
        str | None, text("How many, or a share of the variance such as 0.95; by default 2.", "N|SHARE")
    ] = None,
    out: Annotated[
        Path | None, text("The coordinates (.csv, .parquet) or the model (.whyfit). The rest goes beside it.", "FILE")
    ] = None,
    keep: Keep = None,
    drop: Drop = None,
    types: Types = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Draw a table's rows as points on a map, and say how far it can be trusted."""
    started = time.perf_counter()
    from whyfit.data.writing import write_table
    from whyfit.explore.maps.drawing import LINEAR, map, method_named

    table, model, report = _destinations(out or named_after(file, "-map.csv"), file, method_named(method) in LINEAR)
    settings = options.shared(context, drop, types)
    found = map(file, method=method, color=color, components=components, keep=keep or (), seed=seed, **settings)
    write_table(found.coordinates, table)
    if model:
        found.save(model)
    conclude(found.diagnosis, report, f"{table}, {model}" if model else str(table), as_json, started)


def _destinations(out: Path, file: str, has_model: bool) -> tuple[Path, Path | None, Path]:
    """The coordinates, the model and the report. `out` is one of them; the others replace only an earlier map's."""
    options.check_destination(out, file)
    suffix = out.suffix.lower()
    stem = (out.with_suffix("") if suffix == ".gz" else out).stem
    for name in stem, f"{stem}-map":
        table = out if suffix in _TABLES else out.with_name(f"{name}.csv")
        model = out.with_name(f"{name}.whyfit") if suffix in (*_TABLES, ".html") else out
        if all(own == out or _may_replace(own, file) for own in (table, model)):
            options.check_table_destination(table, file)
            report = out if suffix == ".html" else report_beside(out.with_name(f"{name}.csv"), [file])
            return table, model if has_model else None, report
    raise InputError(f"The files beside {str(out)!r} would replace others that are not a map's. Give another --out.")


def _may_replace(path: Path, file: str) -> bool:
    if not path.is_file() or path.resolve() == Path(file).resolve():
        return not path.exists()
    with path.open("rb") as content:
        if not zipfile.is_zipfile(path):
            return b"component_1" in content.readline(2**16)
        with suppress(KeyError, zipfile.BadZipFile):
            return b'"job": "components"' in zipfile.ZipFile(content).open("manifest.json").read(100)
    return False
