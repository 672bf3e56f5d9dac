"""The one thread pool, and two ways to spread work over it.

The calling thread always takes part and never waits for work that nobody has started, so calls may nest, and
a busy pool costs time but cannot deadlock. Inside spread work `count()` is 1: folds that run side by side do
not each split their fit again.
"""

import functools
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_WORTH_SPREADING_NS = 200_000  # waking a thread costs up to 50 microseconds
_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)


def count() -> int:
    """How many threads the caller may use."""
    return _limit.get() or _available()


@contextmanager
def limit(n_threads: int | None) -> Iterator[None]:
    """Use this many threads inside the block. None or -1 changes nothing, -2 is one fewer, and so on."""
    if n_threads is None or n_threads < 0:
        n_threads = max(1, count() + 1 + (n_threads or -1))
    token = _limit.set(n_threads)
    try:
        yield
    finally:
        _limit.reset(token)


def submit(work: Callable[[], object]) -> Future[object]:
    """Start `work` on the pool."""
    return _pool().submit(work)


def each(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`[work(item) for item in items]`, side by side. Items are started in order: put the longest first."""
    n_threads = min(count(), len(items))
    if n_threads <= 1:
        return [work(item) for item in items]
    results: dict[int, R] = {}
    queue = iter(range(len(items)))

    def drain() -> None:
        token = _limit.set(1)
        try:
            for position in queue:
                results[position] = work(items[position])
        finally:
            _limit.reset(token)
            list(queue)  # after an error or Ctrl-C, nobody starts another item

    others = [submit(drain) for _ in range(n_threads - 1)]
    drain()
    for other in others:
        if not other.cancel():
            other.result()
    return [results[position] for position in range(len(items))]


def for_blocks(work: Callable[[int, int], object], n_items: int, item_ns: float) -> None:
    """Call `work(start, stop)` on blocks that cover `range(n_items)`; one item takes about `item_ns`.

    The blocks depend on the number of threads, so each item's result must not depend on its block.
    """
    n_blocks = min(count(), n_items, int(2 * n_items * item_ns / _WORTH_SPREADING_NS))
    if n_blocks <= 1:
        work(0, n_items)
    else:
        each(lambda i: work(n_items * i // n_blocks, n_items * (i + 1) // n_blocks), range(n_blocks))


@functools.cache
def _available() -> int:
    # joblib sets the last two in its workers, so a parallel grid search does not oversubscribe the cores.
    for variable in ("WHYFIT_NUM_THREADS", "NUMBA_NUM_THREADS", "OMP_NUM_THREADS"):
        value = os.environ.get(variable, "")
        if value.isdecimal() and int(value) > 0:
            return int(value)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(os.cpu_count() or 1, _available()), thread_name_prefix="whyfit")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child has the pool but not its threads
