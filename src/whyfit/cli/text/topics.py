"""The command that finds a corpus's topics."""

import time
from typing import Annotated, Any

import typer

from whyfit.cli import options
from whyfit.cli.options import Json, ModelOut, Seed, text
from whyfit.cli.results import fit_and_write, named_after
from whyfit.cli.text.options import Column, Language, Reduce, Source


def register(commands: typer.Typer) -> None:
    commands.command()(topics)


@options.reads_tables
def topics(
    context: typer.Context,
    source: Source,
    column: Column = None,
    method: Annotated[str, typer.Option(metavar="lda|lsa", help="Gibbs sampling, or the SVD of TF-IDF.")] = "lda",
    k: Annotated[int | None, text("How many topics; by default the most coherent number.", "N")] = None,
    out: ModelOut = None,
    sweeps: Annotated[int | None, text("How often LDA's sampler visits each token.", "N")] = None,
    min_count: Annotated[int | None, text("Leave out rarer words; by default 5, or 2 in a small corpus.", "N")] = None,
    keep_stop_words: Annotated[bool, typer.Option("--keep-stop-words", help="Keep words such as 'the'.")] = False,
    reduce: Reduce = None,
    language: Language = "english",
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Find the topics of a corpus, and say whether they are real."""
    started = time.perf_counter()
    from whyfit.text.topics.training import train_topics

    settings: dict[str, Any] = {"method": method, "k": k, "sweeps": sweeps, "min_count": min_count, "seed": seed}
    settings |= {"stop_words": not keep_stop_words, "reduce": reduce, "language": language, **options.reading(context)}
    out = out or named_after(source, ".whyfit")
    fit_and_write(lambda: train_topics(source, column, **settings), out, [source], as_json, started)
