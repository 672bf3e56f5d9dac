"""The command that writes a model for another runtime."""

from pathlib import Path
from typing import Annotated

import typer

from whyfit.cli import options
from whyfit.cli.options import Json, Model, text
from whyfit.cli.output import print_result
from whyfit.core.errors import InputError


@options.reads_tables
def export(
    context: typer.Context,
    model: Model,
    onnx: Annotated[bool, typer.Option("--onnx", help="Write ONNX, the one format so far.")] = False,
    out: Annotated[Path | None, text("The file to write; by default the model's name with .onnx.", "FILE")] = None,
    data: Annotated[str | None, text("Check the export on this table's rows too.", "FILE")] = None,
    as_json: Json = False,
) -> None:
    """Write a model as an ONNX file, checked in ONNX Runtime."""
    from whyfit.api import load
    from whyfit.tabular.export.exporting import export_onnx

    if not onnx:
        raise InputError("Name the format to export to: --onnx")
    loaded, out = load(model), out or model.with_suffix(".onnx")
    options.check_destination(out.expanduser(), model.expanduser(), data and Path(data).expanduser(), suffix=".onnx")
    print_result(export_onnx(loaded, out, data, **options.reading(context)), as_json)
