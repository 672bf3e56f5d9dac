"""Threads that share steps of a few microseconds, which is far less than it takes to wake one.

A step has a fixed number of parts. The leader does part 0 and posts the step to a mailbox for each other
part, which an assistant watches from inside a kernel. The leader takes back any part that is still unclaimed
when it gets there, so a late, descheduled or absent assistant changes the time and never the result.
"""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Ints
from whyfit.core.intrinsics import atomic_load, atomic_store, compare_and_swap, yield_core
from whyfit.core.kernel import inlined

DISMISSED = -2
_EMPTY, _CLAIMED = 0, -1  # a positive value is a posted step
_SPACING = 16  # int64s between mailboxes: each has a cache line to itself
_DISMISSAL = 0  # the leader needs no mailbox, so its place holds this flag
_SPINS = 4096  # polls before a waiting thread offers its core to others


class Team:
    """The Python side: starts and stops the assistants."""

    def __init__(self, n_parts: int) -> None:
        self.n_parts = n_parts
        self.mailboxes: Ints = np.zeros(n_parts * _SPACING, np.int64)
        self._assistants: list[Future[object]] = []

    def summon(self, assist: Callable[[int], object]) -> None:
        """Run `assist(part)`, a kernel that loops on `next_step`, for each part but the leader's."""
        if not self._assistants:
            self.mailboxes[_DISMISSAL] = 0
            self._assistants = [threads.submit(partial(assist, part)) for part in range(1, self.n_parts)]

    def dismiss(self) -> None:
        """Give the assistants back to the pool."""
        self.mailboxes[_DISMISSAL] = 1
        while self._assistants:
            assistant = self._assistants.pop()
            if not assistant.cancel():
                assistant.result()


@inlined
def post(mailboxes: Ints, step: int) -> None:
    """Leader: offer the other parts of `step`."""
    for mailbox in range(_SPACING, len(mailboxes), _SPACING):
        atomic_store(mailboxes, mailbox, step)


@inlined
def take_back(mailboxes: Ints, part: int, step: int) -> bool:
    """Leader: claim a part, unless its assistant has."""
    claimed: bool = compare_and_swap(mailboxes, part * _SPACING, step, _EMPTY)
    return claimed


@inlined
def wait_for_assistants(mailboxes: Ints) -> None:
    """Leader: return once every claimed part is done."""
    for mailbox in range(_SPACING, len(mailboxes), _SPACING):
        polls = 0
        while atomic_load(mailboxes, mailbox) != _EMPTY:
            polls += 1
            if polls > _SPINS:
                yield_core()


@inlined
def next_step(mailboxes: Ints, part: int) -> int:
    """Assistant: wait for a step and claim it, or return `DISMISSED`."""
    polls = 0
    while not atomic_load(mailboxes, _DISMISSAL):
        step: int = atomic_load(mailboxes, part * _SPACING)
        if step > 0 and compare_and_swap(mailboxes, part * _SPACING, step, _CLAIMED):
            return step
        polls += 1
        if polls > _SPINS:
            yield_core()
    return DISMISSED


@inlined
def report_done(mailboxes: Ints, part: int) -> None:
    """Assistant: publish the results of the claimed step."""
    atomic_store(mailboxes, part * _SPACING, _EMPTY)
