"""A sparse table of values by pair, as a list for each owner: a user's items, or an item's users or neighbours."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whyfit.core.arrays import Array, Ints, Singles, require
from whyfit.core.kernel import kernel

Members = NDArray[np.int32]


@dataclass(frozen=True)
class Lists:
    starts: Ints  # (n_owners + 1,)
    members: Members
    values: Singles
    n_members: int

    def __post_init__(self) -> None:
        require(self.starts, np.int64, None)
        require(self.members, np.int32, None)
        require(self.values, np.float32, len(self.members))
        is_whole = len(self.starts) and self.starts[0] == 0 and self.starts[-1] == len(self.members)
        if not (is_whole and self.sizes.min(initial=0) >= 0 and _are_below(self.members, self.n_members)):
            raise ValueError("the lists are not well formed")

    @staticmethod
    def of(owners: Array, members: Array, values: Array, n_owners: int, n_members: int) -> "Lists":
        """Each list keeps the order in which its pairs are given, such as that of time.

        >>> Lists.of(np.array([1, 0, 1]), np.array([2, 0, 1]), np.ones(3), 2, 3).members
        array([0, 2, 1], dtype=int32)
        """
        owners, members = (np.require(each, np.int32, ["C", "W"]) for each in (owners, members))
        if not (len(owners) == len(members) == len(values) and _are_below(owners, n_owners)):
            raise ValueError("Each pair needs an owner among those counted, a member and a value.")
        starts, dealt = np.zeros(n_owners + 2, np.int64), (np.empty_like(members), np.empty(len(values), np.float32))
        _deal(owners, members, np.require(values, np.float32, ["C", "W"]), starts, *dealt)
        return Lists(starts[:-1], *dealt, int(n_members))

    @property
    def n_owners(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.starts)

    @property
    def owners(self) -> Members:
        """Of each pair."""
        return np.repeat(np.arange(self.n_owners, dtype=np.int32), self.sizes)

    @cached_property
    def transposed(self) -> "Lists":
        return Lists.of(self.members, self.owners, self.values, self.n_members, self.n_owners)

    def __getitem__(self, owner: Any) -> tuple[Members, Singles]:
        own = slice(self.starts[owner], self.starts[owner + 1])
        return self.members[own], self.values[own]


def _are_below(numbers: Members, limit: int) -> bool:
    return 0 <= limit < 2**31 and not (len(numbers) and numbers.view(np.uint32).max() >= limit)


@kernel
def _deal(owners: Members, members: Members, values: Singles, starts: Ints, dealt: Members, their: Singles) -> None:
    for owner in owners:
        starts[owner + 2] += 1
    for owner in range(2, len(starts)):
        starts[owner] += starts[owner - 1]
    for pair, owner in enumerate(owners):
        place = starts[owner + 1]
        dealt[place], their[place], starts[owner + 1] = members[pair], values[pair], place + 1
