"""`export_onnx`: translate a model, check the result, and only then write it."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from whyfit.core.errors import InputError, counted, listing
from whyfit.core.files import PathLike, check_writable, replacing
from whyfit.core.printable import printable
from whyfit.data.cells import Reading
from whyfit.tabular.labels import LabelsModel
from whyfit.tabular.model import TableModel, single


@dataclass(frozen=True, repr=False)
class Export:
    """What was written, and how closely ONNX Runtime followed whyfit."""

    out: str
    bytes: int
    inputs: dict[str, str]  # each one's kind
    outputs: tuple[str, ...]
    made_up_rows: int
    given_rows: int
    largest_gap: float
    tolerance: float

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"outputs": list(self.outputs)}

    def __repr__(self) -> str:
        rows = counted(self.made_up_rows, "made-up row") + f" and {self.given_rows:,} of yours" * bool(self.given_rows)
        lines = [
            f"Inputs   {listing([*self.inputs])}",
            f"Outputs  {listing(self.outputs)}",
            f"Checked  in ONNX Runtime on {rows}: the largest gap is {self.largest_gap:.2g}, "
            f"and {self.tolerance:g} is allowed.",
            f"Wrote {self.out} ({max(self.bytes / 1e6, 0.1):.1f} MB).",
        ]
        return "\n".join(map(printable, lines))


def export_onnx(
    model: TableModel | LabelsModel, path: PathLike, data: Any = None, **reading: Unpack[Reading]
) -> Export:
    """Write a model as an ONNX file, once ONNX Runtime has matched its predictions on made-up rows and on `data`.

    `data` is a path, a Polars or pandas frame, or a list of dicts. `docs/export.md` describes the file.
    """
    models = model.models if isinstance(model, LabelsModel) else (single(model),)
    try:
        import onnx  # noqa: F401
        import onnxruntime  # noqa: F401
    except ImportError as error:
        raise InputError("Exporting to ONNX needs an extra: pip install 'whyfit[onnx]'") from error
    from whyfit.tabular.export import checking, rows, translation

    kinds = translation.input_kinds(models)
    check_writable(Path(path).expanduser())
    made_up = rows.made_up(models)
    typed = made_up if data is None else pl.concat([made_up, rows.given(models, data, reading)])
    names = translation.output_names(model.predict_table(made_up.clear()).columns, kinds)
    content = translation.translated(models, kinds, names)
    gaps = checking.gaps(models, typed, checking.run(content, kinds, typed))
    output, row = divmod(int(gaps.argmax()), len(typed))
    if (gap := float(gaps[output, row])) > checking.TOLERANCE:
        place = "a made-up row" if row < len(made_up) else f"row {row - len(made_up) + 1:,} of your data"
        raise InputError(
            f"ONNX Runtime's {names[output]!r} differs from whyfit's by {gap:.2g} on {place}, where "
            f"{checking.TOLERANCE:g} is allowed, so nothing was written. {checking.MEND}"
        )
    with replacing(path) as file:
        file.write(content)
    n_given = len(typed) - len(made_up)
    return Export(str(path), len(content), kinds, tuple(names), len(made_up), n_given, gap, checking.TOLERANCE)
