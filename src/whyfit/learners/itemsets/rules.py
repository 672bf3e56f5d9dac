"""Association rules: each way to split a frequent set into an antecedent and a consequent."""

from dataclasses import dataclass

import numpy as np

from whyfit.core.arrays import Array, Floats, Ints
from whyfit.core.intrinsics import stack_array
from whyfit.core.kernel import kernel
from whyfit.learners.itemsets.search import DEEPEST
from whyfit.learners.itemsets.sets import MOST, ItemSets, Lattice, TooMany, extended

WHOLE, ANTECEDENT, CONSEQUENT = range(3)


@dataclass(frozen=True)
class Rules:
    itemsets: ItemSets
    sets: Array  # (n_rules, 3): the numbers of each rule's `WHOLE`, `ANTECEDENT` and `CONSEQUENT`
    counts: Ints  # (3, n_rules): how many baskets hold those

    def __len__(self) -> int:
        return len(self.sets)

    @property
    def n_baskets(self) -> int:
        return int(self.itemsets.lattice.counts[0])

    @property
    def confidence(self) -> Floats:
        return np.asarray(self.counts[WHOLE] / self.counts[ANTECEDENT])

    @property
    def lift(self) -> Floats:
        return np.asarray(self.confidence / (self.counts[CONSEQUENT] / self.n_baskets))


def fit_rules(itemsets: ItemSets, confidence: float, limit: int = MOST) -> Rules:
    """All rules of at least this confidence. Raises `TooMany` once there are over `limit`."""
    sets = np.empty((limit, 3), np.int32)
    n_rules = _split(itemsets.lattice, float(confidence), sets)
    if n_rules < 0:
        raise TooMany("rules")
    sets = sets[:n_rules].copy()
    return Rules(itemsets, sets, np.ascontiguousarray(itemsets.lattice.counts[sets.T]))


@kernel
def _split(lattice: Lattice, confidence: float, sets: Array) -> int:
    """Move members to the consequent, in order. Confidence can only fall, so a rule that fails ends its branch."""
    antecedents, consequents = stack_array(DEEPEST, np.int64), stack_array(DEEPEST, np.int64)
    positions, n_rules = stack_array(DEEPEST, np.int64), 0  # each stack by the number of members moved
    for whole in range(1, len(lattice.counts)):
        size, n_moved = lattice.starts[whole + 1] - lattice.starts[whole], 0
        antecedents[0], consequents[0], positions[0] = whole, 0, 0
        while n_moved >= 0:
            position = positions[n_moved]
            if position == size or n_moved == size - 1:
                n_moved -= 1
                continue
            positions[n_moved] += 1
            antecedent = lattice.without[lattice.starts[antecedents[n_moved]] + position - n_moved]
            if lattice.counts[whole] / lattice.counts[antecedent] >= confidence:
                if n_rules == len(sets):
                    return -1
                consequent = extended(lattice, consequents[n_moved], lattice.members[lattice.starts[whole] + position])
                sets[n_rules, WHOLE], sets[n_rules, ANTECEDENT] = whole, antecedent
                sets[n_rules, CONSEQUENT] = consequent
                n_rules, n_moved = n_rules + 1, n_moved + 1
                antecedents[n_moved], consequents[n_moved], positions[n_moved] = antecedent, consequent, position + 1
    return n_rules
