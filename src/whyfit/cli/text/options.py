"""The arguments and options that the text commands share."""

from typing import Annotated

import typer

from whyfit.cli.options import text

Source = Annotated[
    str, typer.Argument(metavar="SOURCE", help="A text file, a folder of them or a table; - for standard input.")
]
Column = Annotated[str | None, text("The table's column of text, if that is unclear.", "COLUMN")]
Language = Annotated[str, typer.Option(metavar="NAME", help="For stop words, stems and lemmas: a name or a code.")]
Reduce = Annotated[str | None, text("Reduce each word to its stem or its lemma.", "stem|lemma")]
