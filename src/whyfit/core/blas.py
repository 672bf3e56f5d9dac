"""Keeping BLAS to one thread while whyfit's own pool spreads the work.

BLAS splits one product poorly when it is tall and narrow, and its threads spin after each call, which takes a
core from ours. Its thread count belongs to the process, so the last of several users restores it.
"""

import functools
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_n_users = 0
_restore: dict[str, tuple[Any, int]] = {}


@contextmanager
def one_thread() -> Iterator[None]:
    """Inside the block, each BLAS call runs on the thread that makes it."""
    global _n_users
    with _lock:
        _n_users += 1
        for library in _libraries("scipy.linalg" in sys.modules):
            if library.filepath not in _restore:
                _restore[library.filepath] = library, library.get_num_threads()
                library.set_num_threads(1)
    try:
        yield
    finally:
        with _lock:
            _n_users -= 1
            while _restore and not _n_users:
                library, n_threads = _restore.popitem()[1]
                library.set_num_threads(n_threads)


@functools.cache
def _libraries(has_scipy: bool) -> list[Any]:
    """SciPy brings a BLAS of its own, so the search is repeated once that is loaded."""
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)
