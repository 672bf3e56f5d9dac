"""What the search for a model, or the study of a given one, hands to the diagnosis."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from whyfit.core.arrays import Floats, Ints
from whyfit.core.intervals import Estimate
from whyfit.diagnosis.reliance import Swapped
from whyfit.diagnosis.remedies import Remedies
from whyfit.diagnosis.trials import Trial
from whyfit.diagnosis.truth import Scored
from whyfit.features.samples import Inputs
from whyfit.features.terms import count_terms
from whyfit.report.diagnosis import Curve
from whyfit.tabular.ensemble import Ensemble
from whyfit.tabular.job import Job
from whyfit.tabular.leaderboard import Standing
from whyfit.tabular.reduction import Pair


@dataclass(frozen=True)
class Found:
    title: str  # such as "40 rounds of boosted trees"
    of_validation: Floats  # predictions, each by models that had not seen the row
    of_test: Floats
    swapped: Swapped  # by a model that has not seen the test rows
    by_rows: list[Trial[Any]]  # on ever more of the rows
    remedies: Remedies
    judge: Trial[Any]  # a cheap and sound model, for the labels that validation did not reach
    curves: dict[str, Curve]
    quarter_and_all: list[Trial[Any]] | None = None  # of the rows: the model's own, where `by_rows` are a member's
    from_capacity: Estimate | None = None
    leaderboard: tuple[Standing, ...] = ()
    pca: Pair | None = None
    has_test_rows: bool = False  # they joined the model after `of_test` was made
    was_interrupted: bool = False
    was_cut_short: bool = False  # the time allowed too few candidates to show whether more would help

    def scored(self, job: Job, threshold: float | None) -> tuple[Scored, Scored, Scored]:
        """The validation rows, the test rows, and both."""
        truth, rows = replace(job.bench.truth, threshold=threshold), np.append(job.bench.validation_rows, job.test)
        both = Scored(rows, truth.take(rows), np.concatenate([self.of_validation, self.of_test]))
        validation, test = map(both.take, np.split(np.arange(len(rows)), [len(self.of_validation)]))
        return validation, test, both


def swapping(job: Job, model: Ensemble) -> Swapped:
    counts, typed = job.workshop.inputs.counts, job.prepared.table.typed
    texts = [owner for owner, column in enumerate(job.encoder.columns) if column.kind == "text"]

    def swapped(rows: Ints, owner: int, donors: Ints) -> Floats:
        own = job.mixed(rows, [owner], donors)
        if counts is None or not model.reads_terms:
            return model.predict(Inputs(own))
        if owner not in texts or len(texts) == 1:
            return model.predict(Inputs(own, counts[donors if owner in texts else rows]))
        cells = [typed[job.names[text]].gather(donors if text == owner else rows) for text in texts]
        return model.predict(Inputs(own, count_terms(cells, job.encoder.takes_runs)))

    return swapped
