"""Fitting chains of more and more states, and choosing among them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from whyfit.core.arrays import Floats
from whyfit.explore.states.chain import lattice, reordered, without_memory
from whyfit.explore.states.order import Steps
from whyfit.explore.states.signals import Signals, least_variances
from whyfit.learners.markov import chains
from whyfit.learners.markov.emissions import Emissions
from whyfit.learners.markov.fitting import first_guess, fit_hmm
from whyfit.learners.markov.model import HiddenStates
from whyfit.learners.mixture.fitting import Fit, bic
from whyfit.learners.mixture.normals import Form

MOST_CHOSEN = 8

_ROWS_PER_STATE, _ROWS_PER_COVARIANCE, _FEW_BLANKS = 10, 10, 0.02
_N_FRESH, _N_SPLIT, _SHORT, _LONG, _TOLERANCE = 3, 3, 12, 100, 5e-5
_SMOOTHING, _PRIOR_STARTS = 0.2, 5
_LEAST_RISE = 0.04  # of the memory
_N_PAIRS, _N_TURNING = 3, 2


@dataclass(frozen=True)
class Trial:
    chain: HiddenStates
    shares: Floats
    bic: float
    memory: float  # how much higher the log likelihood is than with the same states drawn afresh at each step
    least_loss: float  # of the log likelihood, from letting two states be one with a mixture for its noise
    n_steps: int

    @property
    def k(self) -> int:
        return self.chain.n_states

    def improves_on(self, fewer: "Trial") -> bool:
        """More states fit skewed or heavy-tailed noise better too, but only a regime adds to the memory."""
        price = ((self.k - 1) ** 2 - (fewer.k - 1) ** 2) ** 0.5 * math.log(self.n_steps)
        is_distinct = self.least_loss > max(math.log(self.n_steps), 2 * _LEAST_RISE * self.memory / self.k)
        is_better = is_distinct and self.bic < fewer.bic
        return is_better and self.memory - fewer.memory > max(price, _LEAST_RISE * fewer.memory)


def chosen(trials: Sequence[Trial]) -> Trial:
    """The fewest states on which no more improve."""
    return next(trial for trial in trials if not any(more.improves_on(trial) for more in trials[trial.k :]))


@dataclass(frozen=True)
class Fitter:
    values: Floats  # signals, for all rows of the table
    steps: Steps  # those to fit
    sizes: list[int]
    form: Form
    ridge: Floats
    seed: int

    @staticmethod
    def of(signals: Signals, values: Floats, steps: Steps, seed: int) -> "Fitter":
        """Covariances are full if there are enough rows, and nearly all have every number."""
        numbers = values[steps.rows, : signals.n_numbers]
        is_ample = signals.n_numbers > 1 and len(steps) >= _ROWS_PER_COVARIANCE * signals.n_numbers**2
        is_full = is_ample and not signals.projection and np.isnan(numbers).any(axis=1).mean() <= _FEW_BLANKS
        return Fitter(values, steps, signals.sizes, "full" if is_full else "diag", least_variances(numbers), seed)

    def survey(self, k: int | None, earlier: Sequence[Trial] = ()) -> list[Trial]:
        """From one state up: to `k`, or until two more add nothing. Fits to `earlier` rows serve as starts."""
        most = min(k or min(MOST_CHOSEN, max(len(self.steps) // _ROWS_PER_STATE, 2)), len(self._usable))
        trials: list[Trial] = []
        while len(trials) < most and not (trials and not k and len(trials) >= chosen(trials).k + 2):
            starts = self._starts(trials[-1] if trials else None, earlier[len(trials) : len(trials) + 1], most)
            best = max((self._fit(start, _SHORT) for start in starts), key=lambda fit: fit.log_likelihood)
            trials.append(self.finished(best.model))
        return trials

    def finished(self, start: HiddenStates, n_rounds: int = _LONG) -> Trial:
        """The largest state comes first. No move is impossible, and a sequence may begin in any state."""
        chain, k = self._fit(start, n_rounds).model, start.n_states
        totals, nodes, edges = chains.forward_backward(*(own := lattice(chain, self.values, self.steps)))
        shares = (nodes.sum(axis=0) + _SMOOTHING) / (len(nodes) + k * _SMOOTHING)
        firsts, moves = nodes[self.steps.is_first].sum(axis=0) + _PRIOR_STARTS * shares, edges + _SMOOTHING / k
        chain = HiddenStates(firsts / firsts.sum(), moves / moves.sum(axis=1, keepdims=True), chain.emissions)
        total, order = float(totals.sum()), np.argsort(-shares, kind="stable")
        memory = total - without_memory(chain.emissions, shares, self.values[self.steps.rows]).sum()
        joined = (chains.forward(np.log(shares), np.log(each), *own[2:]).sum() for each in _joined(moves))
        loss = float(chains.forward(np.log(shares), np.log(chain.transitions), *own[2:]).sum() - max(joined, default=0))
        criterion = bic(total, chain.n_parameters - k * len(self.sizes), len(nodes))  # but for the spare symbols
        return Trial(reordered(chain, order), shares[order], criterion, float(memory), loss, len(nodes))

    @cached_property
    def _usable(self) -> Steps:
        is_whole = np.isnan(self.values[self.steps.rows, : len(self.ridge)]).sum(axis=1) == 0
        return self.steps.only(is_whole, bridges=True) if self.form == "full" else self.steps

    @cached_property
    def _X(self) -> Floats:
        return np.ascontiguousarray(self.values[self._usable.rows])

    def _fit(self, start: HiddenStates, n_rounds: int) -> Fit[HiddenStates]:
        return fit_hmm(
            self._X,
            start.n_states,
            self._usable.lengths,
            categories=self.sizes,
            ridge=self.ridge,
            smoothing=_SMOOTHING,
            max_iter=n_rounds,
            tol=_TOLERANCE,
            start=lambda _: start,
        )

    def _starts(self, fewer: Trial | None, known: Sequence[Trial], most: int) -> list[HiddenStates]:
        k = fewer.k + 1 if fewer else 1
        is_brief = bool(known) or k == 1 or MOST_CHOSEN < k < most
        seeds = [(self.seed + 7919 * attempt) % 2**31 for attempt in range(1 if is_brief else _N_FRESH)]
        fresh = [first_guess(self._X, k, self.sizes, self.form, self.ridge, seed) for seed in seeds]
        rng = np.random.default_rng([self.seed, k])
        if not is_brief:  # states may also take turns, as vowels and consonants do
            turns = 0.7 * np.roll(np.eye(k), 1, axis=1) + 0.3 / k
            fresh += [replace(start, transitions=turns) for start in fresh[:_N_TURNING]]
        split = rng.permutation(k - 1)[: 1 if is_brief else _N_SPLIT]
        return [*(trial.chain for trial in known), *fresh, *(_split(fewer.chain, own, rng) for own in split if fewer)]


def _joined(counts: Floats) -> list[Floats]:
    """Transitions in which two states act as one, for the few pairs whose `counts` of moves lose least by that."""
    candidates = []
    for pair in map(list, combinations(range(len(counts)), 2)):
        own, weights = counts.copy(), counts[:, pair].sum(axis=0)
        own[pair] = own[pair].sum(axis=0)
        own[:, pair] = np.outer(own[:, pair].sum(axis=1), weights / weights.sum())
        candidates.append(own / own.sum(axis=1, keepdims=True))
    return sorted(candidates, key=lambda transitions: -(counts * np.log(transitions)).sum())[:_N_PAIRS]


def _split(chain: HiddenStates, state: int, rng: np.random.Generator) -> HiddenStates:
    """With a twin of `state` that is a little wider and to one side. Each of the two tends to last."""
    twice = reordered(chain, np.append(np.arange(chain.n_states), state))
    moves, normals, pair = twice.transitions.copy(), twice.emissions.normals, [state, -1]
    moves[np.ix_(pair, pair)] *= [[1.9, 0.1], [0.1, 1.9]]
    if normals:
        means, covariances = normals.means.copy(), normals.covariances.copy()
        means[pair] += np.outer([-0.3, 0.3], normals.sample(np.array([state]), rng)[0] - means[state])
        covariances[-1] *= 1.5
        normals = replace(normals, means=means, covariances=covariances)
    shaken = [table * rng.gamma(10, size=table.shape) for table in twice.emissions.tables]
    tables = tuple(table / table.sum(axis=1, keepdims=True) for table in shaken)
    return HiddenStates(twice.start, moves, Emissions(normals, tables))
