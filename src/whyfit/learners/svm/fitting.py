"""From rows to a machine: one dual problem for a regression, or one for each pair of classes."""

from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Floats, Ints, Matrix
from whyfit.core.errors import InputError
from whyfit.core.losses import Logistic
from whyfit.learners.pairwise import centred
from whyfit.learners.svm.machine import Machine
from whyfit.learners.svm.similarity import Similarity, laid_out
from whyfit.learners.svm.solver import Dual, Solution, Stop, solve

_HARDEST = 1e12  # stands for an infinite C
_SINGLE_REACH = 1e5  # the largest coefficient or target, in tolerances, at which float32 is exact enough
_FAR = 100  # widths of the kernel from the centre, beyond which float32 blurs differences
_N_FOLDS = 5


@dataclass(frozen=True)
class Settings:
    similarity: Similarity
    C: float = 1.0
    epsilon: float = 0.1  # of a regression
    calibrates: bool = False
    stop: Stop = field(default_factory=Stop)
    seed: int = 0


class Fit(NamedTuple):
    model: Machine
    support: Ints  # the vectors' places among the training rows
    solutions: list[Solution]


def fit_machine(X: Matrix, y: Floats, n_classes: int, settings: Settings, weight: Floats | None = None) -> Fit:
    """`X` is finite, dense or CSR. `n_classes` is 0 for a regression. A row's weight multiplies its `C`."""
    bound, is_dense = (
        min(settings.C, _HARDEST) * (np.ones(len(y)) if weight is None else weight),
        isinstance(X, np.ndarray),
    )
    if y.shape != bound.shape or len(y) != X.shape[0] or not bound.any():
        raise InputError("Each row needs a target and a weight, and not every weight may be zero.")
    is_gaussian = is_dense and settings.similarity.kind == "rbf"
    sample = X[:: len(y) // 100 + 1]
    centre = np.sort(sample, axis=0)[len(sample) // 2].astype(np.float64) if is_gaussian else np.zeros(X.shape[1])
    is_gaussian = is_gaussian and np.mean(np.abs(sample - centre) * settings.similarity.gamma**0.5 > _FAR) < 0.02
    reach = max(bound.max(), 1.0 if n_classes else y.std())
    is_single = bool(
        is_gaussian and reach <= _SINGLE_REACH * settings.stop.tolerance and 1e-25 < settings.similarity.gamma < 1e25
    )
    rows = centred(X, centre, np.float32 if is_single else np.float64) if is_dense else X.astype(np.float64)

    members = [np.flatnonzero((y == label) & (bound > 0)) for label in range(n_classes)]
    if n_classes and sum(len(own) > 0 for own in members) < 2:
        raise InputError("Only one class has rows with any weight: there is nothing to tell apart.")
    pairs = list(combinations(range(n_classes), 2))

    def fit_pair(pair: tuple[int, int]) -> tuple[Solution, Floats]:
        own = np.concatenate([members[label] for label in pair])
        if not (len(members[pair[0]]) and len(members[pair[1]])):  # a class without weight always loses
            winner = float(np.sign(len(members[pair[0]]) - len(members[pair[1]])))
            return Solution(np.zeros(len(own)), winner, [0.0], 0, True), np.tile(
                [15.0, 0], (settings.calibrates + 0, 1)
            )
        sign = np.where(y[own] == pair[0], 1.0, -1.0)
        dual = Dual(rows[own], sign, np.minimum(sign * bound[own], 0), np.maximum(sign * bound[own], 0), 0.0)
        solution = solve(settings.similarity, dual, settings.stop)
        return solution, _sigmoid(dual, solution, settings) if settings.calibrates else np.empty((0, 2))

    coefficients = np.zeros((max(n_classes - 1, 1), len(y)))
    if n_classes:
        with threads.limit(1 if len(pairs) > 1 and len(y) < 1000 else None):  # Python's share would be most of each
            solutions, sigmoids = zip(*threads.each(fit_pair, pairs), strict=True)
        for (first, second), solution in zip(pairs, solutions, strict=True):
            of_first, of_second = np.split(solution.coefficients, [len(members[first])])
            coefficients[second - 1, members[first]], coefficients[first, members[second]] = of_first, of_second
    else:
        dual = Dual(rows, np.array(y, np.float64), -bound, bound, float(settings.epsilon))
        solutions, sigmoids = (solve(settings.similarity, dual, settings.stop),), (np.empty((0, 2)),)
        coefficients[0], members = solutions[0].coefficients, [np.arange(len(y))]

    supports = [own[coefficients[:, own].any(axis=0)] for own in members]
    support, n_vectors = np.concatenate(supports), np.array([len(own) for own in supports], np.int64)
    vectors, intercepts = X[support].astype(np.float64, copy=False), np.array([each.intercept for each in solutions])
    parts = vectors, n_vectors, coefficients[:, support], intercepts, np.vstack(sigmoids), centre, is_single
    return Fit(Machine(settings.similarity, *parts), support, list(solutions))


def _sigmoid(dual: Dual, whole: Solution, settings: Settings) -> Floats:
    """Platt's (1999) logistic fit, on decisions for rows that the deciding machine has not seen."""
    from whyfit.learners.linear import fitting as linear
    from whyfit.learners.linear.penalties import Penalty

    is_first, decisions = dual.target > 0, np.empty(len(dual.target))
    sizes = np.array([np.count_nonzero(is_first), np.count_nonzero(~is_first)])
    random = np.random.default_rng(settings.seed)
    folds = np.concatenate([random.permutation(size) % _N_FOLDS for size in sizes])
    folds[np.repeat(sizes == 1, sizes)] = -1  # a class of one row cannot be held out

    def decide(fold: int) -> None:
        kept, held_out = np.flatnonzero((folds != fold) | (fold < 0)), np.flatnonzero(folds == fold)
        part = Dual(dual.rows[kept], dual.target[kept], dual.lower[kept], dual.upper[kept], 0.0)
        found = whole if fold < 0 else solve(settings.similarity, part, settings.stop)
        support = np.flatnonzero(found.coefficients)
        vectors, coefficients = part.rows[support], found.coefficients[None, support]
        sums = settings.similarity.weighted_sums(laid_out(dual.rows[held_out]), vectors, coefficients)
        decisions[held_out] = sums[0, : len(held_out)] + found.intercept

    threads.each(decide, np.unique(folds).tolist())
    chance = np.where(is_first, (sizes[0] + 1) / (sizes[0] + 2), 1 / (sizes[1] + 2))  # never quite certain
    labels, weight = np.repeat([1.0, 0.0], len(chance)), np.concatenate([chance, 1 - chance])
    problem = linear.Problem(np.tile(decisions, 2)[:, None], labels, Logistic(), weight)
    model = problem.fit(Penalty(1e-12), linear.Settings()).model
    return np.array([[model.coef[0, 0], model.intercept[0]]])
