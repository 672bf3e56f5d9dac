"""From prepared rows to what every search and check works on: encoded rows, folds, and a first look."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from whyfit.core.arrays import Floats, Ints
from whyfit.core.clock import Clock
from whyfit.core.errors import InputError
from whyfit.core.metrics import METRICS
from whyfit.core.notes import Notes
from whyfit.diagnosis.trials import Bench
from whyfit.diagnosis.truth import Truth
from whyfit.features.encoding import Encoder
from whyfit.features.samples import Inputs
from whyfit.tabular.checks.scout import Scout
from whyfit.tabular.options import Options
from whyfit.tabular.preparing import Prepared
from whyfit.tabular.probe import Probe
from whyfit.tabular.workshop import Workshop


@dataclass(frozen=True)
class Job:
    prepared: Prepared
    options: Options
    encoder: Encoder
    workshop: Workshop
    bench: Bench
    clock: Clock
    notes: Notes

    @property
    def development(self) -> Ints:
        return self.prepared.development

    @property
    def test(self) -> Ints:
        return self.prepared.test

    @property
    def owners(self) -> Ints:
        """The user's column that each encoded one comes from."""
        return self.encoder.owners

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.encoder.columns]

    def mixed(self, rows: Ints, owners: Sequence[int], donors: Ints) -> Floats:
        """Encoded rows, with some of the user's columns taken from other rows."""
        X, columns = Inputs(self.workshop.inputs.X).take(rows).X, np.flatnonzero(np.isin(self.owners, owners))
        X[:, columns] = self.workshop.inputs.X[np.ix_(donors, columns)]
        return X

    @cached_property
    def probe(self) -> Probe:
        X, is_category = self.workshop.inputs.X, self.encoder.is_category
        return Probe.run(X, is_category, self.owners, self.bench.truth, self.bench.folds[-1][0])

    @cached_property
    def by_importance(self) -> list[int]:
        """The user's columns, by what the probe gained from them."""
        return list(np.argsort(-self.probe.gains, kind="stable").tolist())

    @cached_property
    def scout(self) -> Scout:
        plain = replace(self.workshop, resample=None, pca=None)
        return Scout.plan(plain, self.bench, self.owners, self.test, self.clock.seconds)


def truth_of(prepared: Prepared, options: Options) -> Truth:
    target, table = prepared.target, prepared.table
    metric, name = options.metric or ("log_loss" if target.labels else "rmse"), target.column.name
    if METRICS[metric].for_classes != bool(target.labels):
        found = "classes" if target.labels else "numbers"
        raise InputError(f"{metric} is no metric for {found}, which {name!r} holds. See --task.")
    if metric in ("roc_auc", "average_precision", "r2") and np.ptp(table.y[prepared.test]) == 0:
        raise InputError(f"All test rows have the same target, so {metric} has no value. Choose another --metric.")
    if options.aim and len(target.labels) != 2:
        raise InputError(f"Costs, --min-precision and --min-recall need two classes, which {name!r} does not have.")
    if options.resample and not target.labels:
        raise InputError(f"--resample evens out classes, but {name!r} holds numbers. See --task.")
    if isinstance(given := prepared.roles.baseline, float) and not (
        given >= 0 if METRICS[metric].is_loss else given <= 1
    ):
        raise InputError(f"{METRICS[metric].title} is never {given:g}. --baseline is a value of the --metric.")
    return Truth(table.y, table.weight, table.units, target.names, target.positive, metric, int(options.seed))
