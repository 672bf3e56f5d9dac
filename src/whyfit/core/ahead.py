"""Work on a stream of items while the next ones are read."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from functools import partial
from itertools import chain, islice
from typing import TypeVar, cast

from whyfit.core import threads

T = TypeVar("T")
R = TypeVar("R")


def map_ahead(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map(work, items)`, with as many items in hand as there are threads. Only the caller's thread reads `items`."""
    rest = iter(items)
    first = list(islice(rest, 2))
    if len(first) < 2 or threads.count() == 1:
        yield from map(work, chain(first, rest))
        return
    pending = deque[tuple[T, Future[object]]]()

    def oldest() -> R:
        item, future = pending.popleft()
        return work(item) if future.cancel() else cast(R, future.result())

    for item in chain(first, rest):
        pending.append((item, threads.submit(partial(work, item))))
        if len(pending) > threads.count():
            yield oldest()
    while pending:
        yield oldest()
