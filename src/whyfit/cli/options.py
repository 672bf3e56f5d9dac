"""The arguments and options that commands share."""

import functools
from collections.abc import Callable
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from whyfit.core.errors import InputError
from whyfit.core.files import check_writable


def text(meaning: str, metavar: str) -> Any:
    return typer.Option(help=meaning, metavar=metavar, show_default=False)


File = Annotated[
    str,
    typer.Argument(metavar="FILE", help="A table: CSV, Excel, Parquet, JSON Lines and others; - for standard input."),
]
Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")]
Out = Annotated[Path | None, text("A .csv, .tsv, .jsonl or .parquet file; by default CSV on standard output.", "FILE")]
Keep = Annotated[list[str] | None, text("Copy a column, such as an id, to the output. May be repeated.", "COLUMN")]
ModelOut = Annotated[
    Path | None, text("The model file; by default named after FILE. The report goes beside it.", "FILE")
]
Drop = Annotated[list[str] | None, text("Leave a column out. May be repeated.", "COLUMN")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]
Seed = Annotated[int, typer.Option(min=0, metavar="N", help="Sets every random choice.")]
Types = Annotated[
    list[str] | None,
    typer.Option(
        "--type",
        metavar="COLUMN=KIND",
        help="Set a column's kind: number, category, date, text or identifier.",
    ),
]
_READING = {
    "encoding": Annotated[str | None, text("The file's encoding, if not UTF-8, UTF-16 or Windows-1252.", "NAME")],
    "sheet": Annotated[str | None, text("The workbook's sheet, by name or position.", "NAME")],
    "header": Annotated[
        bool | None,
        typer.Option("--header/--no-header", help="Whether the table has one, if that is unclear.", show_default=False),
    ],
    "decimal": Annotated[str | None, text("The decimal mark, if that is unclear.", ".|,")],
    "dates": Annotated[str | None, text("How to read 01/02/24, if unclear.", "day-first|month-first|year-first")],
}


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options for reading a file, which it gets from `reading`."""

    @functools.wraps(command)
    def run(**given: Any) -> None:
        command(**{name: value for name, value in given.items() if name not in _READING})

    more = (Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind) for name, kind in _READING.items())
    vars(run)["__signature__"] = Signature([*signature(command).parameters.values(), *more])
    run.__annotations__ = command.__annotations__ | _READING
    return run


def reading(context: typer.Context) -> Any:
    return {name: context.params[name] for name in _READING}


def shared(context: typer.Context, drop: list[str] | None, types: list[str] | None) -> dict[str, Any]:
    """The keywords that choose and read a table's columns."""
    return {"drop": drop or (), "type": kinds(types), **reading(context)}


def able(model: Any, method: str, command: str) -> Any:
    """The model, if it has the method that the command needs."""
    if not hasattr(model, method):
        raise InputError(f"`whyfit {command}` is not for a model of {model.job}.")
    return model


def kinds(types: list[str] | None) -> dict[str, str]:
    if wrong := [entry for entry in types or () if "=" not in entry]:
        raise InputError(f"--type takes COLUMN=KIND, such as zip=category, not {wrong[0]!r}.")
    return {entry.rpartition("=")[0]: entry.rpartition("=")[2] for entry in types or ()}


def check_table_destination(out: Path | None, *inputs: str | Path) -> None:
    from whyfit.data import writing

    if out is not None:
        check_destination(out, *inputs)
        writing.check_format(out)


def check_destination(out: Path, *inputs: str | Path | None, suffix: str = "") -> None:
    check_writable(out)
    for source in (Path(source) for source in inputs if source):
        is_same = out.is_file() and source.is_file() and out.samefile(source)
        is_within = out.is_file() and source.is_dir() and out.resolve().is_relative_to(source.resolve())
        if is_same or (is_within and out.suffix.lower() not in (".whyfit", ".html")):  # which have guards of their own
            raise InputError(f"Writing {str(out)!r} would replace an input of this command. Name another file.")
    if suffix and out.is_file() and out.suffix.lower() != suffix:
        raise InputError(f"Writing {str(out)!r} would replace a file of another kind. Name a {suffix} file.")
