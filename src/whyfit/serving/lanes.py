"""Threads for the work that would stall the event loop.

Each route has a lane for small requests and one for big ones, so a request waits only behind its own kind.
"""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from fastapi import HTTPException

from whyfit.core import threads

T = TypeVar("T")

SMALL_BYTES = 8_000
_MOST_WAITING_BYTES = 128_000_000  # in one lane; a small request counts as `SMALL_BYTES`


class Lanes:
    def __init__(self) -> None:
        self._threads = defaultdict[tuple[str, bool], ThreadPoolExecutor](lambda: ThreadPoolExecutor(1))
        self._waiting = Counter[tuple[str, bool]]()

    async def run(self, route: str, n_bytes: int, work: Callable[[], T]) -> T:
        lane, weight = (route, n_bytes > SMALL_BYTES), max(n_bytes, SMALL_BYTES)
        if self._waiting[lane] > _MOST_WAITING_BYTES:
            raise HTTPException(503, "Too many such requests are waiting. Try again.", {"Retry-After": "1"})
        self._waiting[lane] += weight
        try:  # on one core, which leaves the others to the event loop
            return await asyncio.get_running_loop().run_in_executor(self._threads[lane], threads.limit(1)(work))
        finally:
            self._waiting[lane] -= weight
