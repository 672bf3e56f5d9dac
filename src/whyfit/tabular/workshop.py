"""Where any candidate is fitted on any rows of one table."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from whyfit.core.arrays import Floats, Ints, Mask, Matrix
from whyfit.diagnosis.truth import Truth
from whyfit.features import resampling
from whyfit.features.samples import Inputs, Kinds, Sample
from whyfit.features.views import Plan, View
from whyfit.learners.fitted import Model
from whyfit.learners.linear.model import Linear
from whyfit.tabular.ensemble import Learned
from whyfit.tabular.warps import Power, Warp

_KEPT_BYTES = 200 * 2**20  # of prepared rows, for later candidates with the same view


class Rows(NamedTuple):
    """As a learner takes them: a standardised number, or classes that all occur; and weights with a mean of 1."""

    X: Matrix
    y: Floats
    weight: Floats
    n_classes: int
    seed: int
    is_category: Mask
    wants_median: bool
    spend: Callable[[float], None] = lambda _: None  # is told each step's modelled seconds, and may stop the fit
    held_out: tuple[Matrix, Floats, Floats] | None = None  # validation rows, for stopping early
    earlier: tuple[Model, ...] = ()  # in a last fit on all rows, the folds' models


@dataclass(frozen=True)
class Candidate:
    name: str
    plan: Plan
    fit: Callable[[Rows], Model]
    power: Power = "plain"
    more_rows: Callable[[Ints], Sample] | None = None  # for these training rows


@dataclass(frozen=True)
class Fitted:
    """It predicts rows of the table by their positions."""

    workshop: "Workshop"
    view: View
    learned: Learned
    validation: Ints | None
    predicted: Floats  # for `validation`

    def __call__(self, rows: Ints) -> Floats:
        return self.predicted if rows is self.validation else self.predict(self.workshop.inputs.take(rows))

    def predict(self, inputs: Inputs) -> Floats:
        return self.learned.predict(self.view.apply(inputs), len(self.workshop.truth.classes))


class _Prepared(NamedTuple):
    training: Ints  # holding it keeps its id from being used again
    view: View
    rows: Rows
    warp: Warp
    classes: tuple[int, ...]
    of_validation: Matrix | None
    n_bytes: int


@dataclass
class Workshop:
    inputs: Inputs
    kinds: Kinds
    truth: Truth
    resample: resampling.Method | None = None
    pca: float | None = None
    _prepared: dict[object, _Prepared] = field(default_factory=dict, init=False)
    _lock: threading.Lock = field(default_factory=threading.Lock, init=False)

    def sample(self, rows: Ints) -> Sample:
        return Sample(self.inputs, self.truth.y, self.truth.weight, self.truth.units).take(rows)

    def fit(
        self,
        candidate: Candidate,
        training: Ints,
        validation: Ints | None = None,
        spend: Callable[[float], None] = lambda _: None,
        earlier: tuple[Model, ...] = (),
        seed: int = 0,
    ) -> Fitted:
        """The view and the learner, from the training rows alone; the validation rows only say when to stop."""
        _, view, rows, warp, classes, of_validation, _ = self._prepare(candidate, training, validation)
        if len(classes) == 1:  # there is nothing to tell apart
            learner: Model = Linear(np.zeros((1, view.width)), np.array([-np.log(len(training) + 1)]), "logit")
            classes = (0, 1) if classes == (0,) else (classes[0], 0)
        else:
            learner = candidate.fit(rows._replace(spend=spend, earlier=earlier, seed=(rows.seed + seed) % 2**32))
        learned = Learned(learner, classes, warp)
        predicted = np.empty(0) if of_validation is None else learned.predict(of_validation, len(self.truth.classes))
        return Fitted(self, view, learned, validation, predicted)

    def forget(self) -> None:
        self._prepared.clear()

    def _prepare(self, candidate: Candidate, training: Ints, validation: Ints | None) -> _Prepared:
        plan = candidate.plan.reduced(self.pca)
        key = plan, candidate.power, candidate.more_rows, id(training)
        if found := self._prepared.get(key):
            return found
        sample, truth = self.sample(training), self.truth
        if candidate.more_rows:
            sample = sample.joined(candidate.more_rows(training))
        if self.resample:
            sample = resampling.resampled(sample, self.kinds.is_category, self.resample, truth.seed % 2**32)
        classes, warp = np.unique(sample.y) if truth.classes else np.empty(0), Warp()
        if not truth.classes:
            warp = Warp.fit(sample.y, candidate.power)

        def seen(y: Floats) -> Floats:
            return np.searchsorted(classes, y).astype(np.float64) if truth.classes else warp.forward(y)

        sample = sample._replace(y=seen(sample.y), weight=sample.weight / sample.weight.mean())
        view, X, is_category = View.fit(plan, sample, len(classes), self.kinds)
        rows = Rows(X, sample.y, sample.weight, len(classes), truth.seed, is_category, truth.loss == "mae")
        of_validation = None if validation is None else view.apply(self.inputs.take(validation))
        if validation is not None and of_validation is not None:
            known = np.flatnonzero(np.isin(truth.y[validation], classes) | (not truth.classes))
            if len(known):
                y, weight = truth.y[validation[known]], truth.weight[validation[known]]
                weight = weight / np.bincount(y.astype(int))[y.astype(int)] if self.resample else weight
                rows = rows._replace(held_out=(of_validation[known], seen(y), weight / weight.mean()))
        n_bytes = 12 * X.size
        found = _Prepared(training, view, rows, warp, tuple(classes.astype(int).tolist()), of_validation, n_bytes)
        with self._lock:
            self._prepared[key] = found
            while sum(each.n_bytes for each in self._prepared.values()) > _KEPT_BYTES:
                del self._prepared[next(iter(self._prepared))]
        return found


@dataclass(frozen=True)
class CandidateRecipe:
    """A candidate as the diagnosis runs it."""

    workshop: Workshop
    candidate: Candidate
    spend: Callable[[float], None] = lambda _: None

    def fit(self, training: Ints, validation: Ints | None) -> Fitted:
        return self.workshop.fit(self.candidate, training, validation, self.spend)
