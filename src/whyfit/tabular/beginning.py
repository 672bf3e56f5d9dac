"""Setting a job up: the encoding, the kind of test rows that the table calls for, and the folds."""

from collections.abc import Callable
from typing import TypeAlias

from whyfit.core.arrays import Ints
from whyfit.core.clock import Clock
from whyfit.core.notes import Notes
from whyfit.data.splits import Layout, k_fold
from whyfit.diagnosis.trials import Bench
from whyfit.diagnosis.truth import Truth
from whyfit.features.encoding import Encoder
from whyfit.tabular.checks import dependence
from whyfit.tabular.job import Job, truth_of
from whyfit.tabular.options import Options
from whyfit.tabular.preparing import Prepared, cannot_split
from whyfit.tabular.workshop import Workshop

Folding: TypeAlias = Callable[[Layout, int, Truth, Clock], list[tuple[Ints, Ints]]]  # the number is the table's width


def begin(prepared: Prepared, options: Options, folding: Folding, clock: Clock, notes: Notes) -> Job:
    by_name = sorted(prepared.columns, key=lambda column: column.name.casefold())  # the file's order changes nothing
    encoder = Encoder.fit(by_name, prepared.table.typed[prepared.development], prepared.written)
    inputs = encoder.inputs(prepared.table.typed, True)
    workshop = Workshop(inputs, encoder.kinds, truth_of(prepared, options), options.resample, options.pca)
    if prepared.dependences is None:
        prepared = dependence.respected(prepared, workshop, notes)
    rows, truth = prepared.development, truth_of(prepared, options)
    if not (folds := folding(prepared.layout.take(rows), len(encoder.owners), truth, clock)):
        raise cannot_split(prepared.roles, prepared.layout.take(rows))
    bench = Bench(truth, prepared.layout, [(rows[training], rows[validation]) for training, validation in folds])
    return Job(prepared, options, encoder, workshop, bench, clock, notes)


def folds_for_one_model(layout: Layout, width: int, truth: Truth, clock: Clock) -> list[tuple[Ints, Ints]]:
    """Small tables need every row for validation; for large ones, one part is evidence enough."""
    work = layout.n_rows * truth.n_outputs
    return k_fold(layout, 4 if 50_000 < work <= 100_000 else 5, truth.seed, 1 if work > 100_000 else None)
