"""The commands that start from a model file."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from whyfit.cli import options
from whyfit.cli.options import Dates, Decimal, Encoding, File, Header, Json, Model, Seed, Sheet, text
from whyfit.cli.output import print_json
from whyfit.core.errors import counted
from whyfit.core.printable import printable

if TYPE_CHECKING:
    import polars as pl

Out = Annotated[Path | None, text("A .csv, .tsv, .jsonl or .parquet file; by default CSV on standard output.", "FILE")]
Keep = Annotated[list[str] | None, text("Copy a column, such as an id, to the output. May be repeated.", "COLUMN")]


def predict(
    context: typer.Context,
    model: Model,
    file: File,
    out: Out = None,
    keep: Keep = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    header: Header = None,
    decimal: Decimal = None,
    dates: Dates = None,
    as_json: Json = False,
) -> None:
    """Write a prediction for each row of a table, in order."""
    from whyfit.api import load

    _check_out(out, model, file)
    _write(load(model).predict_table(file, keep or (), **options.reading(context)), "prediction", out, as_json)


def explain(
    context: typer.Context,
    model: Model,
    file: File,
    out: Out = None,
    keep: Keep = None,
    label: Annotated[
        str | None, text("The class to explain; by default the positive one of two, or the predicted one.", "CLASS")
    ] = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    header: Header = None,
    decimal: Decimal = None,
    dates: Dates = None,
    as_json: Json = False,
) -> None:
    """Say how much each column adds to each row's prediction: its SHAP value."""
    from whyfit.api import load
    from whyfit.cli import reasons

    _check_out(out, model, file)
    loaded = load(model)
    explained = loaded.explain(file, keep or (), label, **options.reading(context))
    if out is None and not as_json and sys.stdout.isatty():
        print(*map(printable, reasons.lines(explained, len({*(keep or ())}), getattr(loaded, "targets", []))), sep="\n")
    else:
        _write(explained, "explanation", out, as_json)


def evaluate(
    context: typer.Context,
    model: Model,
    file: File,
    seed: Seed = 0,
    encoding: Encoding = None,
    sheet: Sheet = None,
    header: Header = None,
    decimal: Decimal = None,
    dates: Dates = None,
    as_json: Json = False,
) -> None:
    """Score a model on a table that has the true values."""
    from whyfit.api import load

    evaluation = load(model).evaluate(file, seed, **options.reading(context))
    if as_json:
        print_json(evaluation.to_dict())
    else:
        print(evaluation)


def _check_out(out: Path | None, model: Path, file: str) -> None:
    from whyfit.data import writing

    if out is not None:
        options.check_destination(out, model, file)
        writing.check_format(out)


def _write(table: "pl.DataFrame", noun: str, out: Path | None, as_json: bool) -> None:
    from whyfit.data import writing

    if out is not None:
        writing.write_table(table, out)
        if as_json:
            print_json({"rows": len(table), "out": str(out)})
        else:
            print(printable(f"Wrote {counted(len(table), noun)} to {out}."))
    elif as_json:
        print_json(json.loads(table.write_json()))
    elif sys.stdout.isatty():
        print(*map(printable, writing.as_csv(table).rstrip("\n").split("\n")), sep="\n")
    else:
        sys.stdout.buffer.write(writing.as_csv(table).encode())
