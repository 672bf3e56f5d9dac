"""The commands that train and ask word vectors."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from whyfit.cli import options
from whyfit.cli.options import Json, ModelOut, Seed, text
from whyfit.cli.output import print_json
from whyfit.cli.results import fit_and_write, named_after
from whyfit.cli.text.options import Column, Language, Reduce, Source
from whyfit.core.errors import InputError, counted
from whyfit.core.printable import printable

if TYPE_CHECKING:
    from whyfit.text.vectors.model import Neighbor, WordVectors

Vectors = Annotated[
    Path, typer.Argument(metavar="VECTORS", help="A model file, or a text file in word2vec's or GloVe's format.")
]
Count = Annotated[int, typer.Option("--k", "-k", min=1, metavar="N", help="How many words.")]
A = Annotated[str, typer.Argument(metavar="A")]
B = Annotated[str, typer.Argument(metavar="B")]
C = Annotated[str, typer.Argument(metavar="C")]


def register(commands: typer.Typer) -> None:
    for command in (vectors, neighbors, analogy, similarity, convert_vectors):
        commands.command()(command)


def _option(meaning: str, metavar: str = "N") -> Any:
    return typer.Option(help=meaning, metavar=metavar)


@options.reads_tables
def vectors(
    context: typer.Context,
    source: Source,
    column: Column = None,
    out: ModelOut = None,
    method: Annotated[str, _option("word2vec's two, or GloVe.", "skipgram|cbow|glove")] = "skipgram",
    size: Annotated[int, _option("How many numbers a vector has.")] = 100,
    window: Annotated[int, _option("How many words on each side are a word's context.")] = 5,
    epochs: Annotated[int | None, text("Passes over the text; by default 5 to 30, more for less text.", "N")] = None,
    negatives: Annotated[int, _option("Noise words in each step; 0 takes the hierarchical softmax.")] = 5,
    subwords: Annotated[bool, typer.Option("--subwords", help="As fastText: an unknown word gets a vector.")] = False,
    min_count: Annotated[int, _option("Leave out words that occur less often.")] = 5,
    most_words: Annotated[int | None, text("Keep only so many of the most frequent words.", "N")] = None,
    sample: Annotated[float, _option("Thin out words that are more than this share of the text.", "SHARE")] = 1e-3,
    rate: Annotated[float | None, text("The learning rate at first.", "RATE")] = None,
    lower: Annotated[bool, typer.Option("--lower/--keep-case", help="Whether words are put in lower case.")] = True,
    reduce: Reduce = None,
    language: Language = "english",
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Learn a vector for each word: word2vec, fastText or GloVe."""
    started = time.perf_counter()
    from whyfit.text.vectors.training import train_vectors

    settings = {name: value for name, value in context.params.items() if name not in ("out", "as_json")}
    if out and out.suffix.lower() in (".vec", ".txt"):
        raise InputError("--out names the model file. Write that as text with `whyfit text convert-vectors`.")
    fit_and_write(lambda: train_vectors(**settings), out or named_after(source, ".whyfit"), [source], as_json, started)


def neighbors(
    model: Vectors, word: Annotated[str, typer.Argument(metavar="WORD")], k: Count = 10, as_json: Json = False
) -> None:
    """List the words that are nearest to one."""
    _show(_open(model).neighbors(word, k), as_json)


def analogy(model: Vectors, a: A, b: B, c: C, k: Count = 10, as_json: Json = False) -> None:
    """A is to B as C is to what?"""
    _show(_open(model).analogy(a, b, c, k), as_json)


def similarity(model: Vectors, a: A, b: B, as_json: Json = False) -> None:
    """Give the cosine of two words' vectors."""
    cosine = _open(model).similarity(a, b)
    if as_json:
        print_json({"similarity": cosine})
    else:
        print(f"{cosine:.3f}")


def convert_vectors(
    model: Vectors,
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A .whyfit file; any other is written as text.")],
    as_json: Json = False,
) -> None:
    """Write vectors in the word2vec text format, or as a model file."""
    options.check_destination(out, model)
    opened = _open(model)
    (opened.save if out.suffix.lower() == ".whyfit" else opened.save_text)(out)
    if as_json:
        print_json({"words": len(opened), "size": opened.size, "out": str(out)})
    else:
        print(printable(f"Wrote {counted(len(opened), 'vector')} to {out}."))


def _open(path: Path) -> "WordVectors":
    from whyfit.api import load
    from whyfit.text.vectors.files import is_model_file, load_vectors
    from whyfit.text.vectors.model import WordVectors

    model = load(path) if path.suffix == ".whyfit" or (path.is_file() and is_model_file(path)) else load_vectors(path)
    if not isinstance(model, WordVectors):
        raise InputError(f"{str(path)!r} is a model of {model.job}. Make word vectors with `whyfit text vectors`.")
    return model


def _show(found: "list[Neighbor]", as_json: bool) -> None:
    from whyfit.report.sections import Table
    from whyfit.report.text import aligned

    if as_json:
        print_json([neighbor._asdict() for neighbor in found])
    else:
        print(aligned(Table(("word", "similarity"), tuple((word, f"{cosine:.3f}") for word, cosine in found))))
