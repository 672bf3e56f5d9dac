"""The commands that start from a model file."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from whyfit.cli import options
from whyfit.cli.options import Dates, Decimal, Encoding, File, Header, Json, Model, Seed, Sheet, text
from whyfit.cli.output import print_json
from whyfit.core.errors import counted
from whyfit.core.printable import printable


def predict(
    context: typer.Context,
    model: Model,
    file: File,
    out: Annotated[
        Path | None, text("A .csv, .tsv, .jsonl or .parquet file; by default CSV on standard output.", "FILE")
    ] = None,
    keep: Annotated[
        list[str] | None, text("Copy a column, such as an id, to the output. May be repeated.", "COLUMN")
    ] = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    header: Header = None,
    decimal: Decimal = None,
    dates: Dates = None,
    as_json: Json = False,
) -> None:
    """Write a prediction for each row of a table, in order."""
    from whyfit.api import load
    from whyfit.data import writing

    if out is not None:
        options.check_destination(out, model, file)
        writing.check_format(out)
    predictions = load(model).predict_table(file, keep or (), **options.reading(context))
    if out is not None:
        writing.write_table(predictions, out)
        if as_json:
            print_json({"rows": len(predictions), "out": str(out)})
        else:
            print(printable(f"Wrote {counted(len(predictions), 'prediction')} to {out}."))
    elif as_json:
        print_json(json.loads(predictions.write_json()))
    elif sys.stdout.isatty():
        print(*map(printable, writing.as_csv(predictions).rstrip("\n").split("\n")), sep="\n")
    else:
        sys.stdout.buffer.write(writing.as_csv(predictions).encode())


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
