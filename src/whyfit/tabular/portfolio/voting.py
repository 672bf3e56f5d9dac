"""How the candidates' validation predictions are best combined."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from whyfit.core.arrays import Floats
from whyfit.core.losses import log_softmax
from whyfit.diagnosis.truth import Truth
from whyfit.learners.calibration import Rescaling, adjustment_for
from whyfit.tabular.ensemble import LEAST_CHANCE, pooled

_NOTHING = 2e-4  # of the loss: a member that adds no more is pruned
_FEW_ROWS, _MOST_VOTERS = 3_500, 8
_STACKED_CELLS = 400_000


class Vote(NamedTuple):
    weights: Floats
    is_stacked: bool = False
    adjustment: Any = None

    def of(self, predictions: Sequence[Floats]) -> Floats:
        chosen = np.flatnonzero(self.weights).tolist()
        pools_logarithms = self.is_stacked and predictions[0].ndim == 2
        predicted = pooled([predictions[i] for i in chosen], self.weights[chosen].tolist(), pools_logarithms)
        return self.adjustment.apply(predicted) if self.adjustment else predicted


def greedy(predictions: Sequence[Floats], truth: Truth, n_votes: int) -> Floats:
    """Weights from adding one vote at a time, with replacement (Caruana et al. 2004), less those that add nothing."""
    parts, loss_of = _parts(predictions, truth)
    counts, total = np.zeros(len(parts)), np.zeros_like(parts[0])
    for n_cast in range(1, n_votes + 1):
        best = loss_of((total + parts) / np.float32(n_cast)).argmin()
        counts[best] += 1
        total += parts[best]
    for member in np.argsort(counts, kind="stable"):
        without = total - np.float32(counts[member]) * parts[member]
        if 0 < counts[member] < counts.sum():
            before, after = loss_of(np.array([total / counts.sum(), without / (counts.sum() - counts[member])]))
            if after <= before * (1 + _NOTHING):
                counts[member], total = 0, without
    return np.asarray(counts / counts.sum())


def decide(predictions: Sequence[Floats], truth: Truth) -> Vote:
    """The greedy vote; or a stack of its members, or its calibration, where that helps on rows that it has not seen."""
    vote = Vote(greedy(predictions, truth, 40))
    if len(truth.y) < _FEW_ROWS and len(predictions) > _MOST_VOTERS and np.count_nonzero(vote.weights) > 1:
        vote = Vote(_bagged(predictions, truth))
    plain, half = vote.of(predictions), truth.halves()
    if min(np.bincount(half, minlength=2)) < 100 or truth.loss == "mae":
        return vote

    def calibrated(own: Sequence[Floats], of_truth: Truth) -> Vote:
        return vote._replace(adjustment=adjustment_for(vote.of(own), of_truth.y, of_truth.weight))

    def stacked(own: Sequence[Floats], of_truth: Truth) -> Vote:
        return _stack(own, of_truth, vote.weights)

    best_gain, best = 0.0, None
    for fit in (calibrated, stacked)[: 1 + (np.count_nonzero(vote.weights) > 1)]:
        crossed = np.empty_like(plain)
        for side in (half == 0, half == 1):
            found = fit([own[~side] for own in predictions], truth.take(np.flatnonzero(~side)))
            crossed[side] = found.of([own[side] for own in predictions])
        gains = truth.weight * (truth.row_losses(plain, LEAST_CHANCE) - truth.row_losses(crossed, LEAST_CHANCE))
        if gains.mean() > max(1.5 * gains.std() / len(gains) ** 0.5, best_gain):
            best_gain, best = gains.mean(), fit
    return best(predictions, truth) if best else vote


def _bagged(predictions: Sequence[Floats], truth: Truth) -> Floats:
    """On few rows the best vote is partly luck, so this is the mean of votes among random halves of the candidates."""
    random, weights = np.random.default_rng(truth.seed), np.zeros(len(predictions))
    for _ in range(6):
        for half in np.array_split(random.permutation(len(predictions)), 2):
            weights[half] += greedy([predictions[i] for i in half], truth, 10)
    weights[np.argsort(-weights, kind="stable")[_MOST_VOTERS:]] = 0
    weights *= weights >= 0.04 * weights.sum()
    return np.asarray(weights / weights.sum())


def _parts(predictions: Sequence[Floats], truth: Truth) -> tuple[Any, Callable[[Any], Any]]:
    """All that a vote's loss depends on: each member's errors, or its chances of the true class."""
    share = (truth.weight / truth.weight.sum()).astype(np.float32)
    if truth.classes:
        rows, labels = np.arange(len(share)), truth.y.astype(int)
        chances = np.array([predicted[rows, labels] + LEAST_CHANCE for predicted in predictions], np.float32)
        return chances, lambda means: -np.einsum("ij,j->i", np.log(np.maximum(means, LEAST_CHANCE)), share)
    errors = np.array([predicted - truth.y for predicted in predictions])
    errors = np.clip(errors / (np.abs(errors[0]).mean() or 1.0), -1e15, 1e15).astype(np.float32)
    if truth.loss == "mae":
        return errors, lambda means: np.einsum("ij,j->i", np.abs(means), share)
    return errors, lambda means: np.sqrt(np.einsum("ij,ij,j->i", means, means, share))


def _stack(predictions: Sequence[Floats], truth: Truth, start: Floats) -> Vote:
    """A linear model of the members' numbers, or of their log probabilities, with weights from 0 up and of any sum."""
    from scipy.optimize import minimize, nnls

    chosen, weights = np.flatnonzero(start).tolist(), np.zeros(len(start))
    some = slice(None, None, len(chosen) * predictions[0].size // _STACKED_CELLS + 1)
    votes, y, share = (
        np.array([predictions[i][some] for i in chosen]),
        truth.y[some],
        truth.weight[some] / truth.weight[some].sum(),
    )
    if not truth.classes:
        means, root = votes @ share, np.sqrt(share) / (y.std() or 1.0)
        weights[chosen] = nnls(((votes - means[:, None]) * root).T, (y - y @ share) * root)[0]
        return (
            Vote(weights, True, Rescaling(1.0, float(y @ share - weights[chosen] @ means)))
            if weights.any()
            else Vote(start)
        )
    logs, wanted = np.log(votes + LEAST_CHANCE), (y[:, None] == np.arange(len(truth.classes))) * share[:, None]

    def cost_and_gradient(own: Floats) -> tuple[float, Floats]:
        log_chances = log_softmax(np.einsum("m,mik->ki", own, logs))
        return float(-(wanted * log_chances).sum()), np.einsum(
            "mik,ik->m", logs, np.exp(log_chances) * share[:, None] - wanted
        )

    options = {"ftol": 1e-5, "maxiter": 25}
    weights[chosen] = minimize(
        cost_and_gradient, start[chosen], jac=True, bounds=[(0, 3)] * len(chosen), options=options
    ).x
    return Vote(weights, True) if weights.any() else Vote(start)
