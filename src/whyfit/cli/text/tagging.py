"""The commands that train a tagger and that redact text."""

import sys
import time
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from whyfit.cli import options
from whyfit.cli.options import Json, ModelOut, Seed, text
from whyfit.cli.output import print_json
from whyfit.cli.results import fit_and_write, named_after
from whyfit.core.errors import InputError
from whyfit.core.printable import printable

if TYPE_CHECKING:
    import polars as pl

    from whyfit.text.tagging.redacting import Redactor

Rules = Annotated[
    list[str] | None, text("Give a label to a regular expression's matches. May be repeated.", "LABEL=PATTERN")
]
Encoding = Annotated[str | None, text("The file's encoding, if not UTF-8, UTF-16 or Windows-1252.", "NAME")]


def register(commands: typer.Typer) -> None:
    commands.command()(tagger)
    commands.command()(redact)


def tagger(
    file: Annotated[str, typer.Argument(metavar="FILE", help="CoNLL, with the tag in the last column, or CoNLL-U.")],
    test: Annotated[str | None, text("A tagged file to score on; by default, held-out sentences.", "FILE")] = None,
    method: Annotated[str, typer.Option(metavar="crf|hmm", help="The kind of model.")] = "crf",
    rule: Rules = None,
    out: ModelOut = None,
    seed: Seed = 0,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Train a tagger for parts of speech or entities, and say how good it is."""
    started = time.perf_counter()
    from whyfit.text.tagging.training import train_tagger

    fit_and_write(
        lambda: train_tagger(file, method, test=test, rules=_pairs(rule), seed=seed, encoding=encoding),
        out or named_after(file, ".whyfit"),
        [file, test],
        as_json,
        started,
    )


def redact(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A text file or a table; - for standard input.")],
    tagger: Annotated[Path | None, text("The tagger that finds names. Without one, names stay.", "MODEL")] = None,
    label: Annotated[list[str] | None, text("Mask this label of the tagger's. May be repeated.", "LABEL")] = None,
    rule: Rules = None,
    column: Annotated[list[str] | None, text("Mask only this column of a table. May be repeated.", "COLUMN")] = None,
    out: Annotated[Path | None, text("Where to write the result; by default, standard output.", "FILE")] = None,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Mask names, e-mail addresses and phone numbers, and say what may have been missed."""
    from whyfit.api import load
    from whyfit.data import writing
    from whyfit.text.tagging.redacting import Redactor

    if out is not None:
        options.check_destination(out := out.expanduser(), Path(file).expanduser(), tagger)
    redactor = Redactor.of(tagger and load(tagger), label, _pairs(rule))
    if column:
        options.check_table_destination(out)
        table, counts = _masked_table(redactor, file, column, encoding)
        masked, encoding = writing.as_csv(table) if out is None else "", "utf-8"
    else:
        masked, encoding, counts = _masked_text(redactor, file, encoding)
    if out is None:
        sys.stdout.buffer.write(b"" if as_json else masked.encode(encoding, "replace"))
        sys.stdout.flush()
    elif column:
        writing.write_table(table, out)
    else:
        with writing.packing(out) as target:
            target.write(masked.encode(encoding, "replace"))
    if as_json:
        print_json({"masked": counts, "caveats": redactor.caveats()} | ({"out": str(out)} if out else {"text": masked}))
    else:
        found = ", ".join(f"{count:,} [{mask}]" for mask, count in counts.most_common()) or "nothing"
        lines = [f"Masked {found}." + f" Wrote {out}." * bool(out), *redactor.caveats()]
        print(*map(printable, lines), sep="\n", file=sys.stdout if out else sys.stderr)


def _masked_text(redactor: "Redactor", file: str, encoding: str | None) -> tuple[str, str, Counter[str]]:
    from whyfit.data.sources import read_bytes
    from whyfit.text.tagging.verbatim import decoded

    name = "standard input" if file == "-" else repr(file)
    content, encoding = decoded(read_bytes(file, name), name, encoding)
    if file.lower().removesuffix(".gz").endswith((".json", ".jsonl", ".ndjson")) or content.lstrip(
        "\ufeff [\r\n"
    ).startswith('{"'):
        raise InputError(f"{name} is JSON, whose escapes would hide some of the text. Name each --column to mask.")
    (masked,), counts = redactor.mask([content])
    return masked, encoding, counts


def _masked_table(
    redactor: "Redactor", file: str, columns: list[str], encoding: str | None
) -> tuple["pl.DataFrame", Counter[str]]:
    import polars as pl

    from whyfit.core.notes import Notes
    from whyfit.data.categories import as_text
    from whyfit.data.reading import read_cells

    cells, counts = read_cells(file, {"encoding": encoding}, Notes()), Counter[str]()
    table = cells.frame
    for name in dict.fromkeys(map(cells.find, columns)):
        masked, own = redactor.mask(as_text(table[name]).fill_null("").to_list())
        table = table.with_columns(pl.Series(name, masked, pl.String).set(table[name].is_null(), None))
        counts += own
    return table, counts


def _pairs(rules: list[str] | None) -> list[tuple[str, str]]:
    if wrong := [entry for entry in rules or () if "=" not in entry]:
        raise InputError(f"--rule takes LABEL=PATTERN, such as 'ticket=T-\\d+', not {wrong[0]!r}.")
    return [entry.partition("=")[::2] for entry in rules or ()]
