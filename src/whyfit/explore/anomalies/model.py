"""A fitted model of anomalies."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from whyfit.core.arrays import Array, Floats, Ints
from whyfit.core.intervals import Estimate, bootstrap, plain_mean, wilson
from whyfit.core.notes import Notes
from whyfit.data.cells import Cells, Reading
from whyfit.explore.anomalies.blame import Blame
from whyfit.explore.anomalies.labels import ANOMALY, NORMAL, Labels, of_flags, of_ranks, thinned
from whyfit.explore.anomalies.scorer import Scorer
from whyfit.explore.model import Explorer


@dataclass(frozen=True, repr=False, eq=False)
class AnomalyModel(Explorer):
    """Each row gets a `score`; one above the threshold gets a `prediction` of 1, and the `columns` responsible."""

    job: ClassVar[str] = "anomalies"
    misfit: ClassVar[str] = "stranger than is usual"

    scorer: Scorer
    blame: Blame
    threshold: float
    labels: Labels | None

    def fits_together(self) -> bool:
        space = self.scorer.axes.space
        has_tallies = len({*self.encoder.owners[self.scorer.rarity.tallies["source"]]}) == len(self.encoder.features)
        is_alike = space.suits(self.encoder) and len(self.blame.spreads) == space.width
        return bool(has_tallies and is_alike and np.isfinite(self.threshold))

    @property
    def groups(self) -> list[str]:
        return ["the normal range", "the flagged range"]

    def answers(self, X: Floats) -> dict[str, Array]:
        scores, flags = self.judged(X)
        columns, flagged = np.full(len(X), "", object), np.flatnonzero(flags)
        if len(flagged):
            names, blamed = self.encoder.columns, self.blame.columns(self.scorer, self.encoder.owners, X[flagged])
            columns[flagged] = [", ".join(names[owner].name for owner in own) for own in blamed]
        return {"prediction": flags, "score": scores, "columns": columns if len(X) else columns.astype(str)}

    def judged(self, X: Floats) -> tuple[Floats, Ints]:
        scores = self.scorer.scores(X)
        return scores, (scores > self.threshold).astype(np.int64)

    def measures(self, X: Floats, cells: Cells, seed: int, reading: Reading) -> dict[str, Estimate]:
        scores, flags = self.judged(X)
        plain = {"flagged_share": wilson(float(flags.mean()), len(X)), "mean_score": plain_mean(scores)}
        if self.labels is None:
            return plain
        y = self.labels.of(cells) if cells.match([self.labels.column])[0] else np.empty(0, np.int64)
        if not (np.any(y == NORMAL) and np.any(y == ANOMALY)):
            Notes().add(
                f"Accuracy cannot be measured: that takes both normal rows and anomalies in {self.labels.column!r}."
            )
            return plain
        rows, weight = thinned(y, np.arange(len(y)), seed)
        ranks = bootstrap(of_ranks(y[rows], scores[rows]), weight, None, seed)
        return of_flags(y[rows] == ANOMALY, flags[rows] == 1, weight, rows) | ranks | plain
