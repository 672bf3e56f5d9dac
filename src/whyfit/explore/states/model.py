"""A model of states: what `states` returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Unpack

import numpy as np

from whyfit.core.arrays import Array, Floats, Ints, require
from whyfit.core.intervals import Estimate
from whyfit.core.notes import Notes
from whyfit.data.cells import Cells, Reading
from whyfit.data.reading import read_cells
from whyfit.explore.model import Explorer
from whyfit.explore.states.chain import by_blocks, lattice, misfits_of, without_memory
from whyfit.explore.states.order import Order, Steps, arranged
from whyfit.explore.states.signals import Signals
from whyfit.learners.markov import chains
from whyfit.learners.markov.model import HiddenStates
from whyfit.learners.mixture.model import check_chances
from whyfit.report.diagnosis import Diagnosis

if TYPE_CHECKING:
    from whyfit.core.actions import Action


@dataclass(frozen=True, repr=False, eq=False)
class StateModel(Explorer):
    """States are numbered from 0, the largest first. A row's state depends on the rows before and after it.

    Encoded rows may be followed by their `Order.keys`. Without those, they are one sequence in their own order.
    """

    job: ClassVar[str] = "states"
    misfit: ClassVar[str] = "unlike every state"

    order: Order
    signals: Signals
    chain: HiddenStates
    shares: Floats
    misfits_worth_one: float

    def fits_together(self) -> bool:
        require(self.shares, np.float64, self.k)
        check_chances(self.shares, "shares of the states")
        emissions, signals = self.chain.emissions, self.signals
        shape = emissions.n_numbers, [table.shape[1] for table in emissions.tables]
        is_plain = all(column.kind in ("number", "category") for column in self.encoder.columns)
        is_alike = signals.suits(self.encoder) and shape == (signals.n_numbers, signals.sizes)
        return is_plain and is_alike and self.misfits_worth_one >= 1

    @property
    def k(self) -> int:
        """How many states there are."""
        return self.chain.n_states

    @property
    def groups(self) -> list[str]:
        return [f"state {state}" for state in range(self.k)]

    def encoded(self, rows: Any, reading: Reading) -> Floats:
        if not self.order.columns:
            return super().encoded(rows, reading)
        cells = read_cells(rows, reading, notes := Notes())
        return np.column_stack([super().encoded(cells, reading), self.order.read(cells, reading, notes)])

    def answers(self, X: Floats) -> dict[str, Array]:
        steps, path, chances = self._steps(X), np.empty(len(X), np.int64), np.empty((len(X), self.k))
        if len(X):
            own = lattice(self.chain, self.signals.apply(X), steps)
            path[steps.rows], chances[steps.rows] = chains.viterbi(*own)[1], chains.forward_backward(*own).nodes
        return {"prediction": path} | {f"probability_{state}": chances[:, state] for state in range(self.k)}

    def judged(self, X: Floats, steps: Steps | None = None) -> tuple[Floats, Ints]:
        steps = steps or self._steps(X)
        misfits, path = misfits_of(self.chain, self.signals.apply(X), steps)
        return misfits[back := np.argsort(steps.rows)], path[back]

    def measures(self, X: Floats, cells: Cells, seed: int, reading: Reading) -> dict[str, Estimate]:
        steps, values = self._steps(X), self.signals.apply(X)
        own = chains.forward(*lattice(self.chain, values, steps))
        lead = own - without_memory(self.chain.emissions, self.shares, values[steps.rows])
        return {"log_likelihood": by_blocks(own, steps), "lead_over_no_memory": by_blocks(lead, steps)}

    def monitor(self, rows: Any, time: str | None = None, **reading: Unpack[Reading]) -> Diagnosis:
        """What has changed since training. `time` is a column for the plots, by default the model's own."""
        from whyfit.diagnosis.drift import feed
        from whyfit.explore import monitoring

        cells = read_cells(rows, reading, notes := Notes())
        n_checked = len(feed.sampled(cells, self.encoder))
        steps = arranged(self.order.read(cells, reading, notes)).at_most(n_checked)
        taken = Steps(np.arange(len(steps)), steps.is_first)
        watch = monitoring.Watch(steps.rows, lambda X: self.judged(X, taken), self.misfits_worth_one)
        return monitoring.monitor(self, cells, time or self.order.complete_time(cells, reading), reading, notes, watch)

    @cached_property
    def actions(self) -> dict[str, "Action"]:
        from whyfit.explore.states.actions import declare

        return declare(self)

    def _steps(self, X: Floats) -> Steps:
        return arranged(X[:, -2:]) if X.shape[1] > len(self.encoder.owners) else Steps.plain(len(X))
