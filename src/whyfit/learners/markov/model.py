"""A hidden Markov model. Rows are steps; `lengths` cuts them into sequences, and None means that they are one."""

from bisect import bisect
from dataclasses import dataclass
from typing import Any

import numpy as np

from whyfit.core.arrays import Array, Floats, Ints, require
from whyfit.core.errors import InputError
from whyfit.learners.markov import chains
from whyfit.learners.markov.emissions import Emissions, Observed, logarithm
from whyfit.learners.mixture.model import check_chances


@dataclass(frozen=True)
class HiddenStates:
    start: Floats  # (n_states,)
    transitions: Floats  # (before, after)
    emissions: Emissions

    def __post_init__(self) -> None:
        require(self.start, np.float64, self.n_states)
        require(self.transitions, np.float64, self.n_states, self.n_states)
        check_chances(self.start, "chances of the first state")
        check_chances(self.transitions, "transitions from a state")

    @property
    def n_states(self) -> int:
        return self.emissions.n_states

    @property
    def n_columns(self) -> int:
        return self.emissions.n_columns

    @property
    def n_parameters(self) -> int:
        return self.n_states**2 - 1 + self.emissions.n_parameters

    def log_likelihood(self, X: Array, lengths: Any = None) -> float:
        """Of all sequences together."""
        return float(self.log_predictive(X, lengths).sum())

    def log_predictive(self, X: Array, lengths: Any = None) -> Floats:
        """Each step's log density, given the earlier steps of its sequence."""
        return chains.forward(*self._chain_of(X, lengths))

    def chances(self, X: Array, lengths: Any = None) -> Floats:
        """`(n_rows, n_states)`: the probability of each state, given the whole sequence."""
        return self.marginals(X, lengths).nodes

    def marginals(self, X: Array, lengths: Any = None) -> chains.Marginals:
        """`log_predictive`, `chances` and the expected number of each transition, at once."""
        return chains.forward_backward(*self._chain_of(X, lengths))

    def path(self, X: Array, lengths: Any = None) -> Ints:
        """The likeliest sequence of states."""
        return self.decode(X, lengths)[1]

    def decode(self, X: Array, lengths: Any = None) -> tuple[float, Ints]:
        """The log density of the rows jointly with their `path`, and that path."""
        totals, path = chains.viterbi(*self._chain_of(X, lengths))
        return float(totals.sum()), path

    def sample(self, n_steps: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
        """One sequence, and its states."""
        rising = np.vstack([self.transitions, self.start]).cumsum(axis=1)
        ladders, state = (rising / rising[:, -1:]).tolist(), -1
        states = np.array([state := bisect(ladders[state], draw) for draw in rng.random(n_steps).tolist()], np.int64)
        return self.emissions.sample(states, rng), states

    def chain(self, rows: Observed) -> tuple[Floats, Floats, Floats]:
        """The start, the transitions and the scores, as `chains` takes them."""
        return logarithm(self.start), logarithm(self.transitions), self.emissions.scores(rows)

    def _chain_of(self, X: Array, lengths: Any) -> tuple[Floats, Floats, Floats, Ints]:
        return *self.chain(self.emissions.observed(X)), bounds_of(lengths, len(X))


def bounds_of(lengths: Any, n_rows: int) -> Ints:
    """Where each sequence starts, and the last one ends.

    >>> bounds_of([2, 3], 5)
    array([0, 2, 5])
    """
    if lengths is None:
        return np.array([0, n_rows])
    lengths = np.asarray(lengths)
    if lengths.ndim != 1 or lengths.dtype.kind not in "iu" or (lengths < 1).any():
        raise InputError("lengths must be a list of whole numbers above 0, one for each sequence.")
    if (n_steps := lengths.sum(dtype=float)) != n_rows:
        raise InputError(f"The lengths add up to {n_steps:,.0f}, but X has {n_rows:,} rows.")
    return np.concatenate([[0], lengths.cumsum(dtype=np.int64)])
