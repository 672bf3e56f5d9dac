"""Using the kernels that `whyfit warm` compiled into an install that has since become read-only."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numba
from numba.core.caching import UserProvidedCacheLocator

import whyfit


def borrow_kernels(scratch: Callable[[], Path]) -> None:
    """Numba reads a cache only where it may write, so point it and the workers at a copy in `scratch()`.

    Call this before any kernel is imported. Where no copy can be made, the kernels are compiled as usual.
    """
    given, sources = numba.config.CACHE_DIR, {}
    for package in Path(whyfit.__file__).parent.rglob("__init__.py"):
        name = UserProvidedCacheLocator.get_suitable_cache_subpath(package)
        source = Path(given, name) if given else package.with_name("__pycache__")
        if any(source.glob("*.nbi")) and not os.access(source, os.W_OK):
            sources[name] = source
    with suppress(OSError):
        for name, source in sources.items():
            (copy := scratch() / name).mkdir()
            for file in source.glob("*.nb[ic]"):
                shutil.copyfile(file, copy / file.name)
            os.environ["NUMBA_CACHE_DIR"] = numba.config.CACHE_DIR = str(scratch())
