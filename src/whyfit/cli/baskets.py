"""The command that finds which items go together."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from whyfit.cli import options
from whyfit.cli.options import Json, Seed, text
from whyfit.cli.results import conclude, named_after, report_beside
from whyfit.core.errors import InputError

if TYPE_CHECKING:
    import polars as pl


@options.reads_tables
def baskets(
    context: typer.Context,
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="One basket a line, order-item rows or flags; - for standard input.")
    ],
    order: Annotated[str | None, text("In order-item rows, the column that an order's rows share.", "COLUMN")] = None,
    item: Annotated[str | None, text("The column of items; without --order, of lists of items.", "COLUMN")] = None,
    support: Annotated[
        float | None, text("The share of baskets that must hold a set; by default chosen from the data.", "SHARE")
    ] = None,
    confidence: Annotated[float, typer.Option(metavar="SHARE", help="How often a rule must be right.")] = 0.25,
    max_size: Annotated[int | None, text("The most items in a set or a rule.", "N")] = None,
    out: Annotated[
        Path | None, text("The table of rules; by default named after FILE. The report goes beside it.", "FILE")
    ] = None,
    itemsets: Annotated[Path | None, text("Write the frequent item sets too.", "FILE")] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Find the items that go together, and say which rules are real."""
    started = time.perf_counter()
    from whyfit.core.progress import stage
    from whyfit.explore.baskets import mining

    out = out or named_after("baskets" if file == "-" else file, ".rules.csv")
    for path in (out, itemsets):
        options.check_table_destination(path, file)
    report = report_beside(out, [file])
    written = [path for path in (out, itemsets) if path]
    if len({path.resolve() for path in (*written, report)}) <= len(written):
        raise InputError("The rules, the item sets and the report need a file each. Give other names, such as a.csv.")
    with stage("Mining"):
        found = mining.baskets(
            file, order=order, item=item, support=support, confidence=confidence, max_size=max_size, seed=seed,
            **options.reading(context),
        )  # fmt: skip
    for table, path in zip((found.rules, found.itemsets), written, strict=False):
        _write(table, path)
    conclude(found.diagnosis, report, ", ".join(map(str, written)), as_json, started)


def _write(table: "pl.DataFrame", path: Path) -> None:
    """Lists of items stay lists in the formats that have them."""
    import polars as pl

    from whyfit.data import writing

    has_lists = path.name.lower().removesuffix(".gz").endswith((".parquet", ".json", ".jsonl", ".ndjson"))
    writing.write_table(table if has_lists else table.with_columns(pl.col(pl.List(pl.String)).list.join(" | ")), path)
