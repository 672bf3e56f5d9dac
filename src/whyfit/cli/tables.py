"""The commands that start from a table."""

import time as clock
from pathlib import Path
from typing import Annotated, Any

import typer

from whyfit.cli import options
from whyfit.cli.options import Drop, File, Json, ModelOut, Seed, Types, text
from whyfit.cli.output import print_json
from whyfit.cli.results import fit_and_write, named_after
from whyfit.core.errors import counted

_AROUND_TRAINING = 1.25  # seconds for Python's start, the report and the model file


@options.reads_tables
def train(
    context: typer.Context,
    file: File,
    target: Annotated[list[str], text("The column to predict. May be repeated.", "COLUMN")],
    out: ModelOut = None,
    task: Annotated[str | None, text("By default, chosen from the target.", "classification|regression")] = None,
    metric: Annotated[str | None, text("The headline metric; by default log_loss or rmse.", "NAME")] = None,
    drop: Drop = None,
    types: Types = None,
    weight: Annotated[str | None, text("How much each row counts.", "COLUMN")] = None,
    group: Annotated[str | None, text("Rows that share this value stay on one side of every split.", "COLUMN")] = None,
    time: Annotated[str | None, text("Train on earlier rows, and score on later ones.", "COLUMN")] = None,
    test: Annotated[str | None, text("Score on this table instead of a held-out fifth.", "FILE")] = None,
    baseline: Annotated[
        str | None, text("A score to meet, or a column of the present system's predictions.", "NUMBER|COLUMN")
    ] = None,
    sensitive: Annotated[
        list[str] | None, text("Check fairness between its groups. May be repeated.", "COLUMN")
    ] = None,
    model: Annotated[
        str | None, text("One kind of model, such as boosting, linear or mlp, not a portfolio.", "NAME")
    ] = None,
    budget: Annotated[float | None, text("A deadline for the whole command.", "SECONDS")] = None,
    search: Annotated[
        str, typer.Option(metavar="NAME", help="For spare time: bayes, random, grid or evolution.")
    ] = "bayes",
    select: Annotated[str | None, text("Use fewer columns: forward, backward, rfe or l1.", "NAME")] = None,
    pca: Annotated[
        str | None, text("Train on principal components: a share of the variance, such as 0.99, or a count.", "SHARE|N")
    ] = None,
    miss_cost: Annotated[float | None, text("The cost of a missed positive, for the threshold.", "COST")] = None,
    alarm_cost: Annotated[float | None, text("The cost of a false alarm.", "COST")] = None,
    min_precision: Annotated[float | None, text("Choose the threshold for this precision.", "SHARE")] = None,
    min_recall: Annotated[float | None, text("Choose the threshold for this recall.", "SHARE")] = None,
    resample: Annotated[
        str | None, text("Even the classes: weights, over, under, smote, adasyn or enn.", "NAME")
    ] = None,
    unlabelled: Annotated[str | None, text("Rows without a target, for self-training.", "FILE")] = None,
    coverage: Annotated[float, typer.Option(metavar="SHARE", help="Of true values between low and high.")] = 0.9,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Train a model on a table, and say why it is not better."""
    started = clock.perf_counter()
    from whyfit.core.clock import set_aside
    from whyfit.tabular.training import train

    settings: dict[str, Any] = {
        "task": task, "metric": metric, "weight": weight, "pca": pca,
        "group": group, "time": time, "test": test, "model": model, "search": search, "select": select,
        "miss_cost": miss_cost, "alarm_cost": alarm_cost, "min_precision": min_precision, "min_recall": min_recall,
        "resample": resample, "unlabelled": unlabelled, "coverage": coverage, "seed": seed, "budget": budget,
        "baseline": baseline, "sensitive": sensitive or (), **options.shared(context, drop, types),
    }  # fmt: skip
    out = out or named_after(file, ".whyfit")
    token = set_aside.set(clock.perf_counter() - started + _AROUND_TRAINING)
    try:
        fit_and_write(lambda: train(file, target, **settings), out, [file, test, unlabelled], as_json, started)
    finally:
        set_aside.reset(token)


def demo(
    out: Annotated[Path, typer.Option(metavar="FILE", help="The model file. The report goes beside it.")] = Path(
        "demo.whyfit"
    ),
    as_json: Json = False,
) -> None:
    """Train on a real table that comes with scikit-learn.

    The table is Breast Cancer Wisconsin (Wolberg, Street and Mangasarian, UCI): 569 biopsies, each benign or malignant.
    """
    started = clock.perf_counter()
    from sklearn.datasets import load_breast_cancer

    from whyfit.tabular.training import train

    data = load_breast_cancer()
    table = dict(zip(data.feature_names, data.data.T, strict=True)) | {"diagnosis": data.target_names[data.target]}
    fit_and_write(lambda: train(table, "diagnosis"), out, [], as_json, started)


@options.reads_tables
def inspect(
    context: typer.Context,
    file: File,
    types: Types = None,
    as_json: Json = False,
) -> None:
    """Show each column's kind, and why."""
    from whyfit.core.notes import Notes
    from whyfit.data import schema
    from whyfit.data.reading import read_cells
    from whyfit.report.sections import Table
    from whyfit.report.text import aligned, short

    notes, reading = Notes(), options.reading(context)
    columns, typed = schema.infer(read_cells(file, reading, notes), reading, notes, options.kinds(types))
    described: list[dict[str, Any]] = [
        {
            "name": column.name,
            "kind": column.kind,
            "reason": column.reason,
            "missing": values.null_count(),
            "examples": [
                str(value).removesuffix(" 00:00:00")
                for value in values.drop_nulls().head(1000).unique(maintain_order=True).head(3)
            ],
        }
        for column, values in zip(columns, typed, strict=True)
    ]
    if as_json:
        print_json({"rows": len(typed), "columns": described, "notes": notes.messages})
        return
    rows = tuple(
        (short(c["name"]), c["kind"], c["reason"], f"{c['missing']:,}", short(", ".join(c["examples"])))
        for c in described
    )
    print(f"{counted(len(typed), 'row')}, {counted(len(columns), 'column')}\n")
    print(aligned(Table(("column", "kind", "why", "missing", "examples"), rows)))
