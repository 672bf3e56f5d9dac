"""Two saved models on the same labelled rows."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from whyfit.core.errors import InputError, check_choice, listing
from whyfit.core.metrics import METRICS
from whyfit.core.notes import Notes
from whyfit.data.cells import Reading
from whyfit.data.reading import read_cells
from whyfit.diagnosis.comparison import Duel, duel
from whyfit.diagnosis.truth import Scored
from whyfit.tabular import given
from whyfit.tabular.model import single
from whyfit.tabular.options import metric_named


def compare(a: Any, b: Any, data: Any, *, metric: str | None = None, seed: int = 0, **reading: Unpack[Reading]) -> Duel:
    """Every metric for both, and by how much `b` is better, with a paired interval and a p-value.

    The headline metric, the weights and the groups are those of `a`.
    """
    a, b, notes = single(a), single(b), Notes()
    metric = metric_named(metric) or str(a.diagnosis.metric)
    cells, names = read_cells(data, reading, notes), [model.target.column.name for model in (a, b)]
    if len({cells.find(name) for name in names}) > 1 or bool(a.target.labels) != bool(b.target.labels):
        kinds = [
            f"{name!r} as {'classes' if m.target.labels else 'a number'}" for name, m in zip(names, (a, b), strict=True)
        ]
        raise InputError(f"The models cannot be compared: A predicts {kinds[0]}, and B {kinds[1]}.")
    check_choice("metric", metric, [name for name in METRICS if METRICS[name].for_classes == bool(a.target.labels)])
    for side, model in zip("AB", (a, b), strict=True):
        if (own := model.diagnosis.mistakes) and own.table == given.fingerprint(cells, cells.find(names[0])):
            notes.add(
                f"{side} was trained on these very rows, which flatters it. Compare on rows that are new to both."
            )
    first = a.scored(cells, seed, reading, notes)
    second = replace(b, weight=a.weight, group=a.group).scored(cells, seed, reading, notes)
    if not np.array_equal(first.rows, second.rows):
        raise InputError(f"The models read {names[0]!r} differently, so they do not score the same rows.")
    truth, of_a, of_b = _aligned(first, second) if a.target.labels else (first.truth, first.predicted, second.predicted)
    threshold = b.threshold and (b.threshold if b.target.positive == a.target.positive else 1 - b.threshold)
    if len(truth.classes) > 2 and (a.threshold or threshold):
        raise InputError(f"One model has a threshold for two classes, but together they have {listing(truth.classes)}.")
    return duel((replace(truth, metric=metric), of_a), (replace(truth, metric=metric, threshold=threshold), of_b))


def _aligned(first: Scored, second: Scored) -> tuple[Any, Any, Any]:
    """Over the classes of both; one that a model lacks has no chance with it."""
    ours, theirs = first.truth.classes, second.truth.classes
    is_shared = (first.truth.y >= 0) & (second.truth.y >= 0)  # the rows show which spellings are one class
    same = dict(
        zip(second.truth.y[is_shared].astype(int).tolist(), first.truth.y[is_shared].astype(int).tolist(), strict=True)
    )
    classes = [*ours, *(name for k, name in enumerate(theirs) if k not in same and name not in ours)]
    places = np.array([same[k] if k in same else classes.index(name) for k, name in enumerate(theirs)])
    of_a, of_b = np.zeros((2, len(first.rows), len(classes)))
    of_a[:, : len(ours)], of_b[:, places] = first.predicted, second.predicted
    y = np.where(second.truth.y >= 0, places[second.truth.y.astype(int)], first.truth.y)
    return replace(first.truth, y=y, classes=tuple(classes)), of_a, of_b
