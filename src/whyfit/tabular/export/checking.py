"""The graph in ONNX Runtime, beside whyfit's own predictions."""

from collections.abc import Mapping, Sequence

import numpy as np
import onnxruntime
import polars as pl

from whyfit.core import threads
from whyfit.core.arrays import Array, Floats
from whyfit.core.errors import InputError
from whyfit.core.notes import Notes
from whyfit.data.cells import Cells
from whyfit.diagnosis.truth import tilted
from whyfit.tabular.bands import Bands
from whyfit.tabular.export.columns import as_input
from whyfit.tabular.model import TableModel

TOLERANCE = 1e-6  # of a probability; or of a number, in standard deviations of the predictions
MEND = "Try a newer runtime (pip install --upgrade onnxruntime), or train with another --model."

_ROWS_AT_ONCE = 1_000


def run(content: bytes, kinds: Mapping[str, str], typed: pl.DataFrame) -> list[Array]:
    """The graph's outputs for these rows."""
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads.count(), 4
    batches = (
        {name: as_input(kind, rows[name]) for name, kind in kinds.items()} for rows in typed.iter_slices(_ROWS_AT_ONCE)
    )
    try:
        session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        return [np.concatenate(parts) for parts in zip(*(session.run(None, each) for each in batches), strict=True)]
    except Exception as error:  # its errors have no other base
        raise InputError(
            f"ONNX Runtime {onnxruntime.__version__} cannot run the exported model, so nothing was written "
            f"({str(error)[:300]}). {MEND}"
        ) from error


def gaps(models: Sequence[TableModel], typed: pl.DataFrame, found: Sequence[Array]) -> Floats:
    """`(n_outputs, n_rows)`, in the units of `TOLERANCE`; 1 for another label."""
    gaps: list[Floats] = []
    for model in models:
        columns = model.output_columns(Cells(typed, "The table"), {}, Notes(is_silent=True))
        wanted, own = [*map(np.asarray, columns.values())], found[len(gaps) : len(gaps) + len(columns)]
        gaps += [*(_of_numbers(model.bands, wanted, own) if model.bands else _of_classes(model, wanted, own))]
    return np.nan_to_num(gaps, nan=np.inf, posinf=np.inf)


def _of_classes(model: TableModel, wanted: Sequence[Array], found: Sequence[Array]) -> Floats:
    """Where two classes tie, the last digit picks the label, and either is right."""
    second, first = np.sort(tilted(np.transpose(wanted[1:]), model.target.positive, model.threshold))[:, -2:].T
    is_wrong = (wanted[0] != found[0]) & (first - second > TOLERANCE)
    return np.vstack([is_wrong, np.abs(np.subtract(wanted[1:], found[1:]))])


def _of_numbers(bands: Bands, wanted: Sequence[Array], found: Sequence[Array]) -> Floats:
    """Where a prediction is on the border of two slices, the last digit picks the margins, and either are right."""
    unit = max(wanted[0].std(), 1e-6 * np.abs(wanted).max()) or 1.0  # or mere rounding would fail a constant
    gaps: Floats = np.abs(np.subtract(wanted, found)) / unit
    gaps[1:, bands.edges.searchsorted(wanted[0]) != bands.edges.searchsorted(found[0])] = 0
    return gaps
