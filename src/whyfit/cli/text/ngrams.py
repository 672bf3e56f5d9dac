"""The commands that train an n-gram language model and draw sentences from it."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from whyfit.cli import options
from whyfit.cli.options import Json, Model, Seed, text
from whyfit.cli.output import print_json
from whyfit.cli.results import fit_and_write, named_after, report_beside
from whyfit.cli.text.options import Column, Source
from whyfit.core.errors import InputError
from whyfit.core.notes import Notes
from whyfit.core.printable import printable

if TYPE_CHECKING:
    from whyfit.text.ngrams.model import NgramModel


def register(commands: typer.Typer) -> None:
    commands.command()(ngrams)
    commands.command()(sample)


@options.reads_tables
def ngrams(
    context: typer.Context,
    source: Source,
    order: Annotated[int, typer.Option(metavar="N", help="Predict each word from the N - 1 before it.")] = 3,
    smoothing: Annotated[str, typer.Option(metavar="NAME", help="kneser-ney, good-turing or laplace.")] = "kneser-ney",
    arpa: Annotated[Path | None, text("Also write the model in the ARPA format.", "FILE")] = None,
    out: Annotated[
        Path | None, text("The model file; by default named after SOURCE. The report goes beside it.", "FILE")
    ] = None,
    column: Column = None,
    keep_case: Annotated[bool, typer.Option("--keep-case", help="Tell capitals from small letters.")] = False,
    min_count: Annotated[int, typer.Option(min=1, metavar="N", help="Rarer words become the unknown word.")] = 1,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Train an n-gram language model, and compare smoothings and orders on held-out sentences."""
    started = time.perf_counter()
    from whyfit.text.ngrams.training import train_ngrams

    out = out or named_after(source, ".whyfit")
    if arpa is not None:
        options.check_destination(arpa, source)
        if arpa.resolve() in (out.resolve(), report_beside(out, [source]).resolve()):
            raise InputError(f"The model or its report also goes to {str(arpa)!r}. Give --arpa another file.")
    settings: dict[str, Any] = {"order": order, "smoothing": smoothing, "column": column, "lower": not keep_case}

    def fit() -> "NgramModel":
        model = train_ngrams(source, **settings, min_count=min_count, seed=seed, **options.reading(context))
        if arpa is not None:
            model.save_arpa(arpa)
            Notes().add(f"Wrote the ARPA file {arpa}.")
        return model

    fit_and_write(fit, out, [source], as_json, started)


def sample(
    model: Model,
    prompt: Annotated[str, text("How each sentence begins.", "TEXT")] = "",
    temperature: Annotated[
        float, typer.Option(metavar="T", help="0 always takes the likeliest word; above 1 favours rare ones.")
    ] = 1.0,
    count: Annotated[int, typer.Option(min=1, max=100_000, metavar="N", help="How many sentences.")] = 1,
    max_words: Annotated[int, typer.Option(min=1, metavar="N", help="The most words to add to each.")] = 100,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Draw sentences from an n-gram model."""
    from whyfit.api import load

    samples = options.able(load(model), "samples", "text sample").samples(count, prompt, temperature, seed, max_words)
    if as_json:
        print_json({"samples": samples})
    else:
        print(*map(printable, samples), sep="\n")
