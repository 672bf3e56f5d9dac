"""What a table model predicts with: learners on their views of the table, and their weighted vote."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np

from whyfit.core.arrays import Floats, Matrix
from whyfit.core.losses import from_raw
from whyfit.core.modelfile import one_of
from whyfit.features.samples import Inputs
from whyfit.features.views import View
from whyfit.learners.calibration import Calibration, Rescaling
from whyfit.learners.fitted import LEARNERS, Model
from whyfit.learners.linear.model import Linear
from whyfit.tabular.warps import Warp

Adjustment = Annotated[
    Calibration | Rescaling, one_of(dict.fromkeys(["Calibration", "Rescaling"], Calibration.__module__))
]

LEAST_CHANCE = 1e-7  # of a class, where logarithms are pooled
_CELLS_AT_ONCE = 2**23


@dataclass(frozen=True)
class Learned:
    """A learner, and the way from its answers to the target."""

    learner: Annotated[Model, one_of(LEARNERS)]
    classes: tuple[int, ...] = ()  # those that it knows, in its order
    warp: Warp = Warp()  # noqa: RUF009

    def predict(self, seen: Matrix, n_classes: int) -> Floats:
        predicted = self.learner.predict(seen)
        if not n_classes:
            return self.warp.back(predicted.reshape(seen.shape[0]))
        if len(self.classes) == n_classes:
            return predicted
        probabilities = np.zeros((len(predicted), n_classes))
        probabilities[:, self.classes] = predicted
        return probabilities


@dataclass(frozen=True)
class Voter:
    """The mean of one candidate's fits."""

    views: tuple[int, ...]  # each fit's, among those of the ensemble
    fits: tuple[Learned, ...]
    adjustment: Adjustment | None
    weight: float


class Part(NamedTuple):
    """A voter before it joins an ensemble."""

    fits: Sequence[tuple[View, Learned]]
    adjustment: Any = None
    weight: float = 1.0


@dataclass(frozen=True)
class Ensemble:
    views: tuple[View, ...]
    voters: tuple[Voter, ...]
    n_classes: int
    pools_logarithms: bool = False
    adjustment: Adjustment | None = None
    is_positive: bool = False

    def __post_init__(self) -> None:
        adjustments = [self.adjustment, *(voter.adjustment for voter in self.voters)]
        is_sound = len({view.n_columns for view in self.views}) == 1 and len(self.voters) > 0
        is_sound &= all(each.n_classes == self.n_classes for each in adjustments if each is not None)
        for voter in self.voters:
            is_sound &= math.isfinite(voter.weight) and len(voter.fits) > 0
            for view, fit in zip(voter.views, voter.fits, strict=True):
                is_sound &= (fit.learner.n_columns, fit.learner.n_classes) == (self.views[view].width, len(fit.classes))
                is_sound &= self.views[view].tfidf is None or isinstance(fit.learner, Linear)
                is_sound &= bool(fit.classes) == bool(self.n_classes) and all(
                    0 <= k < self.n_classes for k in fit.classes
                )
        if not is_sound:
            raise ValueError("the ensemble's parts do not fit together")

    @staticmethod
    def of(parts: Sequence[Part], n_classes: int, pools_logarithms: bool = False, adjustment: Any = None) -> "Ensemble":
        """A view that several fits share is kept once."""
        views = {id(view): view for part in parts for view, _ in part.fits}
        voters = (
            Voter(tuple([*views].index(id(view)) for view, _ in fits), tuple(fit for _, fit in fits), *rest)  # type: ignore[arg-type]
            for fits, *rest in parts
        )
        return Ensemble(tuple(views.values()), tuple(voters), n_classes, pools_logarithms, adjustment)

    @property
    def n_columns(self) -> int:
        return self.views[0].n_columns

    @property
    def reads_terms(self) -> bool:
        return any(view.tfidf for view in self.views)

    def predict(self, inputs: Inputs) -> Floats:
        size = _CELLS_AT_ONCE // sum(view.n_dense for view in self.views) + 1
        if len(inputs) > size:
            return np.concatenate([self.predict(inputs.take(slice(i, i + size))) for i in range(0, len(inputs), size)])
        seen, votes = [view.apply(inputs) for view in self.views], []
        for voter in self.voters:
            own = [fit.predict(seen[view], self.n_classes) for view, fit in zip(voter.views, voter.fits, strict=True)]
            vote = own[0] if len(own) == 1 else np.mean(own, axis=0)
            votes.append(voter.adjustment.apply(vote) if voter.adjustment else vote)
        predicted = pooled(votes, [voter.weight for voter in self.voters], self.pools_logarithms)
        predicted = self.adjustment.apply(predicted) if self.adjustment else predicted
        return np.maximum(predicted, 0) if self.is_positive else predicted


def logarithms(vote: Floats) -> Floats:
    return np.asarray(np.log(np.abs(vote) + LEAST_CHANCE))


def pooled(votes: Sequence[Floats], weights: Sequence[float], pools_logarithms: bool) -> Floats:
    if pools_logarithms:
        return from_raw("softmax", pooled([logarithms(vote) for vote in votes], weights, False).T)
    return np.asarray(sum(weight * vote for vote, weight in zip(votes, weights, strict=True)))
