"""Where a job's model and report go, and the lines that end its command."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from whyfit.cli.options import check_destination
from whyfit.cli.output import print_json
from whyfit.core.errors import InputError
from whyfit.core.printable import printable

if TYPE_CHECKING:
    from whyfit.report.diagnosis import Diagnosis

Inputs = Sequence[str | Path | None]


class Fitted(Protocol):
    @property
    def diagnosis(self) -> "Diagnosis": ...

    def save(self, path: Path) -> None: ...


def named_after(file: str, ending: str) -> Path:
    """
    >>> str(named_after("data/churn.csv.gz", ".whyfit"))
    'churn.whyfit'
    """
    stem = Path(Path(file).name.removesuffix(".gz")).stem
    return Path(f"{'model' if stem in ('', '-') else stem}{ending}")


def report_beside(out: Path, inputs: Inputs) -> Path:
    report = out.with_suffix(".html")
    if report.is_file() and b"<title>whyfit report</title>" not in report.read_bytes():  # the user's own page
        report = out.with_name(f"{out.name}.html")
    check_destination(report, *inputs)
    return report


def check_model_destination(out: Path, inputs: Inputs) -> None:
    check_destination(out, *inputs)
    if out.suffix.lower() in (".html", ".csv", ".tsv", ".xlsx", ".parquet", ".jsonl", ".gz"):
        raise InputError(f"--out names the model file, such as {out.stem}.whyfit, not a {out.suffix} file.")


def fit_and_write(fit: Callable[[], Fitted], out: Path, inputs: Inputs, as_json: bool, started: float) -> None:
    """Both destinations are checked before the work begins."""
    check_model_destination(out, inputs)
    report = report_beside(out, inputs)
    model = fit()
    if getattr(model, "was_interrupted", False) and out.exists():  # an unfinished search does not replace a model
        out = out.with_suffix(f".interrupted{out.suffix}")
        report = out.with_suffix(".html")
    model.save(out)
    size = max(out.stat().st_size / 1e6, 0.1)
    conclude(model.diagnosis, report, f"{out} ({size:.1f} MB)", as_json, started)


def conclude(diagnosis: "Diagnosis", report: Path, written: str, as_json: bool, started: float) -> None:
    """Write the report, and print the summary. `written` names the command's other files."""
    from whyfit.core.progress import stage

    with stage("Writing the report"):
        diagnosis.save_html(report)
    if as_json:
        print_json(diagnosis.to_dict())
    else:
        print(f"{diagnosis}\n\n" + printable(f"Wrote {written} and {report} in {time.perf_counter() - started:.1f} s."))
