"""When an iterative fit is done, and what to say when it blows up."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from whyfit.core.arrays import Floats, Matrix
from whyfit.core.errors import InputError

_BLOWN_UP = 1e3  # times the cost at the start
_UNSCALED = 10.0  # a column's root mean square
_SAMPLE = 10_000


@dataclass
class Plateau:
    """Follows a cost until `patience` steps in a row have not lowered the best by `absolute + relative * best`."""

    patience: int
    relative: float = 0.0
    absolute: float = 0.0
    history: list[float] = field(default_factory=list)
    best_step: int = 0

    def is_reached(self, cost: float) -> bool:
        """Record a cost, and say whether patience has run out."""
        self.history.append(cost)
        best = self.history[self.best_step]
        if cost < best - self.absolute - self.relative * abs(best):
            self.best_step = len(self.history) - 1
        return len(self.history) - 1 - self.best_step >= self.patience


def summed_costs(histories: list[list[float]]) -> Floats:
    """The total cost of several fits, step by step; one that has ended stays at its last."""
    longest = max(map(len, histories))
    return np.asarray(np.sum([costs + costs[-1:] * (longest - len(costs)) for costs in histories], axis=0))


class Diverged(InputError):
    """`Diverged(rate, column, size)`: the column, a position or a name, is the one to blame, or else None."""

    def __str__(self) -> str:
        rate, column, size = self.args
        start = f"The cost diverged at a learning rate of {rate:g}."
        if column is None:
            return f"{start} Lower it; find_learning_rate suggests one."
        name = column if isinstance(column, str) else f"column {column}"
        return f"{start} The values of {name} are around {size:,.3g}: scale the columns, or lower the rate."

    def renamed(self, name_of: Callable[[int], str]) -> "Diverged":
        rate, column, size = self.args
        return Diverged(rate, name_of(column) if isinstance(column, int) else column, size)


def check_cost(cost: float, first_cost: float, rate: float, X: Matrix) -> None:
    """Raise `Diverged` if the cost is not a number or has grown a thousandfold."""
    if np.isfinite(cost) and cost <= _BLOWN_UP * max(first_cost, 1e-12):
        return
    sample = X[:: X.shape[0] // _SAMPLE + 1].astype(np.float64)
    with np.errstate(over="ignore"):
        sizes = np.sqrt((sample * sample).mean(axis=0))
    widest = int(sizes.argmax())
    raise Diverged(rate, widest if sizes[widest] > _UNSCALED else None, float(sizes[widest]))
