"""The commands that start from a model file."""

import sys
from typing import Annotated, Any

import typer

from whyfit.cli import options
from whyfit.cli.options import File, Json, Keep, Model, Out, Seed, text
from whyfit.cli.output import print_result, write_table
from whyfit.core.errors import InputError
from whyfit.core.printable import printable

Column = Annotated[str | None, text("For a model of text: where a table has it, if that is unclear.", "COLUMN")]


@options.reads_tables
def predict(
    context: typer.Context,
    model: Model,
    file: File,
    out: Out = None,
    keep: Keep = None,
    column: Column = None,
    as_json: Json = False,
) -> None:
    """Write a prediction for each row of a table, in order."""
    from whyfit.api import load

    options.check_table_destination(out, model, file)
    loaded = options.able(load(model), "predict_table", "predict")
    write_table(
        loaded.predict_table(_rows(context, loaded, file, column), keep or (), **options.reading(context)),
        "prediction",
        out,
        as_json,
    )


@options.reads_tables
def explain(
    context: typer.Context,
    model: Model,
    file: File,
    out: Out = None,
    keep: Keep = None,
    label: Annotated[
        str | None, text("The class to explain; by default the positive one of two, or the predicted one.", "CLASS")
    ] = None,
    as_json: Json = False,
) -> None:
    """Say how much each column adds to each row's prediction: its SHAP value."""
    from whyfit.api import load
    from whyfit.cli import reasons

    options.check_table_destination(out, model, file)
    loaded = options.able(load(model), "explain", "explain")
    explained = loaded.explain(file, keep or (), label, **options.reading(context))
    if out is None and not as_json and sys.stdout.isatty():
        print(
            *map(printable, reasons.lines(explained, len({*(keep or ())}), loaded.targets * (len(loaded.targets) > 1))),
            sep="\n",
        )
    else:
        write_table(explained, "explanation", out, as_json)


@options.reads_tables
def evaluate(
    context: typer.Context,
    model: Model,
    file: File,
    column: Column = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Score a model on new rows, with their true values if it predicts a target."""
    from whyfit.api import load

    loaded = options.able(load(model), "evaluate", "evaluate")
    print_result(loaded.evaluate(_rows(context, loaded, file, column), seed, **options.reading(context)), as_json)


def _rows(context: typer.Context, model: Any, file: str, column: str | None) -> Any:
    if column is None:
        return file
    if model.job not in ("topics", "ngrams", *["tags"] * (context.command.name == "predict")):
        raise InputError(f"--column names a table's text, which this does not take for a model of {model.job}.")
    from whyfit.data.documents import Documents

    return Documents.open(file, column, reading=options.reading(context))
