"""The commands that find repeated documents and train a subword tokenizer."""

import time
from pathlib import Path
from typing import Annotated

import typer

from whyfit.cli import options
from whyfit.cli.options import Json, Seed, text
from whyfit.cli.results import conclude, named_after, report_beside
from whyfit.cli.text.options import Column, Source
from whyfit.core.errors import InputError


def register(commands: typer.Typer) -> None:
    commands.command()(dedupe)
    commands.command()(tokenizer)


@options.reads_tables
def dedupe(
    context: typer.Context,
    source: Source,
    column: Column = None,
    threshold: Annotated[float, typer.Option(metavar="SHARE", help="The least Jaccard similarity of a repeat.")] = 0.7,
    shingle: Annotated[int, typer.Option(metavar="N", help="Compare runs of this many words.")] = 3,
    out: Annotated[
        Path | None, text("Each document's group; by default named after SOURCE. The report goes beside it.", "FILE")
    ] = None,
    kept: Annotated[Path | None, text("Write the first of each group, as a table or a .txt file.", "FILE")] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Find the documents that repeat others, exactly or nearly."""
    started = time.perf_counter()
    from whyfit.core.progress import stage
    from whyfit.data import writing
    from whyfit.text.duplicates import finding

    out = out or named_after("documents" if source == "-" else str(Path(source).absolute()), ".groups.csv")
    written = [path for path in (out, kept) if path]
    for path in written:
        options.check_table_destination(path, source)
    report = report_beside(out, [source])
    if len({path.resolve() for path in (*written, report)}) <= len(written):
        raise InputError("The groups, the kept documents and the report need a file each. Give other names.")
    with stage("Comparing"):
        found = finding.dedupe(
            source, column, threshold=threshold, shingle=shingle, seed=seed, **options.reading(context)
        )
        writing.write_table(found.groups, out)
        if kept:
            found.save_kept(kept)
    conclude(found.diagnosis, report, ", ".join(map(str, written)), as_json, started)


@options.reads_tables
def tokenizer(
    context: typer.Context,
    source: Source,
    column: Column = None,
    method: Annotated[str, typer.Option(metavar="bpe|wordpiece|unigram", help="How the pieces are chosen.")] = "bpe",
    size: Annotated[int, typer.Option(metavar="N", help="The most pieces in the vocabulary.")] = 8000,
    lower: Annotated[bool, typer.Option("--lower", help="Turn all text to lower case.")] = False,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The report goes beside it.")] = Path("tokenizer.json"),
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Train a subword tokenizer, and show how its size affects the length of texts."""
    started = time.perf_counter()
    from whyfit.core.progress import stage
    from whyfit.text.subwords.training import train_tokenizer

    options.check_destination(out, source, suffix=".json")
    if out.suffix.lower() == ".html":
        raise InputError("--out names the tokenizer's file, such as tokenizer.json, not the report.")
    report = report_beside(out, [source])
    with stage("Learning the pieces"):
        trained = train_tokenizer(
            source, column, method=method, size=size, lower=lower, seed=seed, **options.reading(context)
        )
    trained.save(out)
    conclude(trained.diagnosis, report, str(out), as_json, started)
