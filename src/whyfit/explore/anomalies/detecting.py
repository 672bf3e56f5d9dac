"""The job, from a table and its options to a model with its diagnosis."""

import os
import shlex
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, Unpack

from whyfit.core.errors import InputError, check_choice
from whyfit.core.progress import stage
from whyfit.data.cells import Reading, as_list
from whyfit.diagnosis.chapter import Chapter
from whyfit.explore.anomalies import labelled, unlabelled
from whyfit.explore.anomalies.flagged import describe
from whyfit.explore.anomalies.labels import Labels, likely_labels
from whyfit.explore.anomalies.model import AnomalyModel
from whyfit.explore.anomalies.panel import METHODS
from whyfit.explore.source import Source
from whyfit.report.diagnosis import Finding
from whyfit.report.text import joined

_FEWEST_ROWS = 10


def anomalies(
    data: Any,
    *,
    method: str | None = None,
    labels: str | None = None,
    rate: float | None = None,
    drop: Sequence[str] | str = (),
    type: Mapping[str, str] | None = None,
    seed: int = 0,
    **reading: Unpack[Reading],
) -> AnomalyModel:
    """Find the strange rows of a table: a path, a Polars or pandas frame, or a list of dicts.

    `method` picks one of "gaussian", "mixture", "neighbours" and "isolation" in place of all four. `labels` names a
    column that marks known anomalies, by which the threshold is chosen and tested. Without it, the share `rate` of the
    rows is flagged, 0.01 by default.

    >>> model = anomalies([{"width": n % 10, "height": n % 7} for n in range(100)])
    >>> model.predict_table([{"width": 4, "height": 3}, {"width": 4, "height": 70}]).drop("score").rows()
    [(0, ''), (1, 'height')]
    """
    method = "neighbours" if method == "neighbors" else method
    check_choice("method", method, METHODS)
    _check_rate(rate, labels)
    source = Source.read(data, "find anomalies in", drop, type, seed, reading, {"the labels": labels})
    if len(source.X) < _FEWEST_ROWS:
        raise InputError(
            f"Too few rows to tell what is usual: {source.cells.name} has {len(source.X)}, and it takes {_FEWEST_ROWS}."
        )
    methods = (method,) if method else METHODS
    with stage("Fitting the detectors"):
        if labels is None:
            known, found = _dropped_labels(source), unlabelled.detect(source, methods, rate)
        else:
            known = Labels.find(source.cells, labels)
            found = labelled.detect(source, methods, known, _train_command(data, known, drop, type, reading))
        lines, strange = describe(source, found)
    task = f"Anomalies by the {joined(methods)} detector{'s' * (not method)}"
    if (n_fitted := found.rows["fitted"]) < len(source.X):
        task += f", fitted on {n_fitted:,} normal rows" if labels else f", fitted on a sample of {n_fitted:,} rows"
    chapters = {"Which rows are strange?": strange + _labels_left_in(source), **found.chapters}
    diagnosis = source.diagnosis(
        f"{task}.", found.metrics, found.baselines, found.judgement, found.lines + lines, chapters, found.rows
    )
    return AnomalyModel(
        source.encoder, source.profile(), found.usual, diagnosis, found.scorer, found.blame, found.threshold, known
    )


def _check_rate(rate: object, labels: str | None) -> None:
    if rate is not None and labels is not None:
        raise InputError("Give --rate or --labels, not both: with labels, the threshold is the one with the best F1.")
    if rate is not None and not (isinstance(rate, Real) and 0 < float(rate) <= 0.5):
        raise InputError(f"--rate is a share above 0 and up to 0.5, such as 0.05 for 5%, not {rate!r}.")


def _dropped_labels(source: Source) -> Labels | None:
    """Labels that were kept from the fit still serve `evaluate`."""
    names = likely_labels(source.cells, [name for name, reason in source.left_out.items() if reason == "dropped"])
    if len(names) != 1:
        return None
    labels = Labels.find(source.cells, names[0])
    source.notes.add(
        f"`evaluate` will take {labels.anomaly!r} in the dropped column {labels.column!r} to mark an anomaly."
    )
    return labels


def _labels_left_in(source: Source) -> Chapter:
    mend = "looks like labels, but was used like any other column. If it is, give it to --labels or --drop."
    names = likely_labels(source.cells, source.names)[:3]
    return Chapter(findings=tuple(Finding("labels_left_in", "warning", (n,), f"{n!r} {mend}", {}) for n in names))


def _train_command(
    data: Any, labels: Labels, drop: Sequence[str] | str, types: Mapping[str, str] | None, reading: Reading
) -> str:
    words = ["whyfit", "train", os.fspath(data) if isinstance(data, str | os.PathLike) else "FILE"]
    options = [("target", labels.column), *(("drop", name) for name in as_list(drop)), *reading.items()]
    for name, value in [*options, *(("type", f"{name}={kind}") for name, kind in (types or {}).items())]:
        if value is not None:
            words += [f"--{'no-' * (not value)}{name}"] if isinstance(value, bool) else [f"--{name}", str(value)]
    return shlex.join(words)
