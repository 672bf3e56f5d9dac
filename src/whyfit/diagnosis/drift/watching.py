"""From new rows and their predictions to what has changed, with each change laid to its likeliest cause."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from whyfit.core.arrays import Floats, Ints
from whyfit.core.intervals import Estimate
from whyfit.core.metrics import METRICS
from whyfit.data.splits import at_most
from whyfit.diagnosis.drift import columns, priors
from whyfit.diagnosis.drift.expectations import Expectations
from whyfit.diagnosis.drift.feed import Feed
from whyfit.diagnosis.drift.history import Gauge
from whyfit.diagnosis.truth import Scored
from whyfit.features.samples import Inputs
from whyfit.report.diagnosis import Finding
from whyfit.report.text import percent, short

FEWEST_LABELS = 30

_DRIFTED, _FAILED = 0.12, 0.3  # of the expected error
_SURE = 1.3  # times the reach of a 95% interval
_CHOSEN = 0.4  # standard deviations of the predictions
_EFFECT_ROWS, _MOST_RANKED = 400, 30


@dataclass(frozen=True)
class Watch(Feed):
    expected: Expectations
    predict: Callable[[Inputs], Floats]
    predicted: Floats
    labelled: Scored  # its rows are positions in `inputs`; it may have none

    @cached_property
    def has_chosen_labels(self) -> bool:
        """Whether the rows with a label differ from the others, as when only complaints come back."""
        outputs, is_in = (
            self.predicted.reshape(len(self.inputs), -1),
            np.isin(np.arange(len(self.inputs)), self.labelled.rows),
        )
        if is_in.sum() < FEWEST_LABELS or is_in.mean() > 0.9:
            return False
        gaps = np.abs(outputs[is_in].mean(axis=0) - outputs[~is_in].mean(axis=0)) / (outputs.std(axis=0) + 1e-12)
        return bool(gaps.max() > max(_CHOSEN, 4 * np.sqrt(1 / is_in.sum() + 1 / (~is_in).sum())))

    @property
    def has_labels(self) -> bool:
        return len(self.labelled.rows) >= FEWEST_LABELS and not self.has_chosen_labels

    @cached_property
    def priors(self) -> Floats:
        """The classes' shares now: counted, if most rows have a label, or else estimated."""
        return self._counted if self._is_counted else priors.estimated(self.predicted, self.expected)

    @cached_property
    def moved_class(self) -> int | None:
        """A broken column moves the chances too, so they then say nothing."""
        if not self.labelled.truth.classes or (self.faults and not self._is_counted):
            return None
        if self._is_counted:
            n_now = self.n_rows * len(self.labelled.rows) / len(self.inputs)
            return priors.moved_by_labels(self.priors, self._priors_before, n_now, self.profile.n_rows)
        return priors.moved_by_chances(self.predicted, self.priors, self.expected, self.n_rows)

    @cached_property
    def shifts(self) -> dict[int, columns.Shift]:
        """Other shares of the classes move every column that tells them apart. That is not reported twice."""
        found = self.shifts_given(None)
        return {} if found and self.moved_class is not None and not self.shifts_given(self.priors) else found

    @property
    def has_label_shift(self) -> bool:
        return self.moved_class is not None and not (self.shifts and len(self.profile.priors) > 1)

    @cached_property
    def excess(self) -> Estimate | None:
        """Of the errors, beyond what the predictions, or other shares of the classes, account for."""
        if not self.has_labels:
            return None
        truth, options = self.labelled.truth, [self.labelled.predicted]
        if truth.classes:
            options.append(priors.corrected(self.labelled.predicted, self._priors_before, self._counted))
        return min((self.expected.excess(truth, predicted) for predicted in options), key=lambda each: each.value)

    def findings(self) -> tuple[Finding, ...]:
        return (
            *self.faults.values(),
            *self._concept_drift(),
            *self._label_shift(),
            *self._covariate_shifts(),
            *self._chosen_labels(),
        )

    def gauges(self, trained_score: float) -> list[Gauge]:
        truth, outputs = self.labelled.truth, self.predicted.reshape(len(self.inputs), -1)
        furthest = int(np.abs(outputs.mean(axis=0) - self.expected.means).argmax())
        output = truth.positive if len(truth.classes) == 2 else furthest
        what = f"mean chance of {short(truth.classes[output], 20)}" if truth.classes else "mean prediction"
        before = float(self.expected.means[output])
        return [
            Gauge("The score", METRICS[truth.metric].title, self._score, trained_score),
            Gauge("The predictions", what, lambda rows: outputs[rows, output].mean(), before),
        ]

    def _score(self, rows: Ints) -> float:
        own = self.labelled.take(np.flatnonzero(np.isin(self.labelled.rows, rows)))
        if len(own.rows) < FEWEST_LABELS:
            return np.nan
        with np.errstate(all="ignore"):
            return own.truth.statistic(own.truth.metric, own.predicted)(own.truth.weight)

    def _chosen_labels(self) -> list[Finding]:
        message = "The rows that have a label are unlike the others, so their labels were not used."
        return [
            Finding("chosen_labels", "warning", (), message, {"n_labelled": len(self.labelled.rows)})
        ] * self.has_chosen_labels

    @cached_property
    def _counted(self) -> Floats:
        y = self.labelled.truth.y
        return np.bincount(y[y >= 0].astype(np.intp), minlength=len(self.expected.means)) / max(int(np.sum(y >= 0)), 1)

    @property
    def _is_counted(self) -> bool:
        """A few labels may be those of the rows that somebody chose to look at."""
        return self.has_labels and 2 * len(self.labelled.rows) >= len(self.inputs) and bool(self._counted.any())

    @property
    def _priors_before(self) -> Floats:
        return self.profile.priors if len(self.profile.priors) > 1 else self.expected.means

    def _concept_drift(self) -> list[Finding]:
        excess = self.excess
        if self.faults or not excess or excess.value < max(_DRIFTED, _SURE * (excess.value - excess.low)):
            return []
        message = f"The errors are {percent(excess, 0)} above those that such predictions had in training."
        evidence = {"excess": excess.value, "n_labelled": len(self.labelled.rows)}
        return [Finding("concept_drift", "critical" if excess.low >= _FAILED else "warning", (), message, evidence)]

    def _label_shift(self) -> list[Finding]:
        if (moved := self.moved_class) is None:
            return []
        classes, before = self.labelled.truth.classes, self._priors_before
        moved = self.labelled.truth.positive if len(classes) == 2 else moved
        message = (
            f"{short(classes[moved])} {'is' if self._is_counted else 'seems to be'} {self.priors[moved]:.1%} of the "
            f"rows, against {before[moved]:.1%} in training."
        )
        message += " The shifted columns may be the cause." * (not self.has_label_shift)
        evidence = {"now": dict(zip(classes, self.priors.tolist(), strict=True)), "is_counted": self._is_counted}
        evidence["before"] = dict(zip(classes, before.tolist(), strict=True))
        return [Finding("label_shift", "warning" if self.has_label_shift else "note", (), message, evidence)]

    def _covariate_shifts(self) -> list[Finding]:
        """Those that move the predictions most come first."""
        effects = {owner: self._effect(self.shifts[owner].line) for owner in [*self.shifts][:_MOST_RANKED]}
        by_effect = sorted(self.shifts, key=lambda owner: -effects.get(owner, 0.0))
        return [self.finding(owner, self.shifts[owner], effects.get(owner)) for owner in by_effect]

    def _effect(self, line: int) -> float:
        """How far the mean prediction moves between the column as it is and as it was, in the predictions' spreads."""
        rows = at_most(np.arange(len(self.inputs)), _EFFECT_ROWS, 0)
        some, column, order = (
            self.inputs.take(rows),
            self.profile.columns[line],
            np.random.default_rng(0).permutation(len(rows)),
        )
        places = np.cumsum(self.profile.expected()[line])[:-1].searchsorted((np.arange(len(rows)) + 0.5) / len(rows))
        means = []
        for values in (np.sort(some.X[:, column]), np.append(self.profile.middles[line], np.nan)[places]):
            X = some.X.copy()
            X[:, column] = values[order]
            means.append(self.predict(replace(some, X=X)).mean(axis=0))
        return float(np.abs(means[0] - means[1]).sum() / (self.expected.spreads.sum() or 1.0))
