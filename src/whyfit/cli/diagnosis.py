"""The commands that follow up on a diagnosis."""

from pathlib import Path
from typing import Annotated

import typer

from whyfit.cli import options
from whyfit.cli.options import File, Json, Model, Out, Seed, text
from whyfit.cli.output import print_json, print_result, write_table


@options.reads_tables
def compare(
    context: typer.Context,
    a: Annotated[Path, typer.Argument(metavar="A", help="A model file, such as the one in use.")],
    b: Annotated[Path, typer.Argument(metavar="B", help="Another, for the same target.")],
    file: File,
    metric: Annotated[str | None, text("The one that decides; by default A's.", "NAME")] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Say which of two models is better on a labelled table, and how surely."""
    from whyfit import compare, load

    print_result(compare(load(a), load(b), file, metric=metric, seed=seed, **options.reading(context)), as_json)


@options.reads_tables
def mistakes(
    context: typer.Context,
    model: Model,
    file: File,
    out: Out = None,
    labels: Annotated[bool, typer.Option("--labels", help="List the doubtful labels instead.")] = False,
    as_json: Json = False,
) -> None:
    """Write a model's 100 worst rows, to read and tag."""
    from whyfit import load, mistakes

    options.check_table_destination(out, model, file)
    write_table(mistakes(load(model), file, labels=labels, **options.reading(context)), "row", out, as_json)


@options.reads_tables
def tags(
    context: typer.Context,
    file: Annotated[str, typer.Argument(metavar="FILE", help="What `mistakes` wrote, with its tags filled in.")],
    as_json: Json = False,
) -> None:
    """Add up the loss of tagged mistakes, by tag."""
    from whyfit import tags
    from whyfit.report.sections import Table
    from whyfit.report.text import aligned, short

    summed = tags(file, **options.reading(context))
    if as_json:
        print_json(summed.to_dicts())
    else:
        rows = tuple((short(tag), f"{n_rows:,}", f"{share:.1%}") for tag, n_rows, share in summed.iter_rows())
        print(aligned(Table(("tag", "rows", "share of the loss"), rows)))


@options.reads_tables
def to_label(
    context: typer.Context,
    model: Model,
    file: File,
    out: Out = None,
    count: Annotated[int, typer.Option(min=1, metavar="N", help="How many rows.")] = 100,
    as_json: Json = False,
) -> None:
    """Write the rows of an unlabelled table that are most worth a label."""
    from whyfit import load, worth_labelling

    options.check_table_destination(out, model, file)
    write_table(worth_labelling(load(model), file, count, **options.reading(context)), "row", out, as_json)
