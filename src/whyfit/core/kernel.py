"""The decorators through which all Numba code is declared.

`@kernel` is called from Python and cached on disk; the others are called from compiled code only.
All release the GIL and run without Numba's reference counting, whose atomic counters make threads that
share an array queue for one cache line. So they cannot allocate: the caller passes every buffer. They check
no bounds either: the caller checks shapes.
"""

import functools
import hashlib
import inspect
import logging
import re
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import types
from numba.core.caching import (
    CompileResultCacheImpl,
    FunctionCache,
    InTreeCacheLocator,
    NullCache,
    UserProvidedCacheLocator,
)
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

F = TypeVar("F", bound=Callable[..., Any])

_FLAGS = {
    "nopython": True,
    "nogil": True,
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "forceinline": False,  # left unset, it is inherited from the first caller
    "fastmath": {"contract"},  # fused multiply-add only: NaN stays NaN, and sums keep their order
}
_compiling = [0.0]


def kernel(function: F) -> F:
    """Compile `function` on its first call from Python, and keep the result for later processes."""
    dispatcher = _Dispatcher(function, targetoptions=dict(_FLAGS))
    try:
        dispatcher._cache = _Cache(function)
    except RuntimeError:  # no folder is writable
        dispatcher._cache = _NoCache(function)
    return cast(F, dispatcher)


def helper(function: F) -> F:
    """Compile `function` as a part of the kernels that call it."""
    return cast(F, _Helper(function, targetoptions={**_FLAGS, "no_cpython_wrapper": True}))


def inlined(function: F) -> F:
    """A `helper` that is copied into its caller, so that a loop around it can be vectorised."""
    flags = {**_FLAGS, "no_cpython_wrapper": True, "forceinline": True}
    return cast(F, _Helper(function, targetoptions=flags))


def spliced(function: F) -> F:
    """A part of one caller, set apart only to be read. Each level of `helper`s optimises all below it again."""
    return cast(F, _Helper(function, targetoptions={**_FLAGS, "no_cpython_wrapper": True, "inline": "always"}))


def compile_seconds() -> float:
    """How long this process has waited for the compiler."""
    return _compiling[0]


class _Dispatcher(CPUDispatcher):  # type: ignore[misc]
    def _compile_for_args(self, *args: Any, **kws: Any) -> Any:
        with global_compiler_lock:  # or two threads would both count the same wait
            started, n_misses = time.perf_counter(), sum(self.stats.cache_misses.values())
            compiled = super()._compile_for_args(*args, **kws)
            _compiling[0] += (time.perf_counter() - started) * (sum(self.stats.cache_misses.values()) > n_misses)
        return compiled

    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Compile once for `f(0)`, `f(1)` and `f(n)`; Numba would compile once for each literal."""
        return super().get_call_template([types.unliteral(arg) for arg in args], kws)


class _Helper(_Dispatcher):
    def __call__(self, *args: Any) -> Any:
        raise TypeError(f"{self.py_func.__name__} has no Python entry point: call it from a kernel.")


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's cache watches the kernel's own file. This one also watches every file that it imports."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = _fingerprint(Path(inspect.getfile(function)), function.__module__)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first import its whole compiler, which takes 0.3 s and which cached kernels do not need."""
        return self._load_overload(signature, context) or _frozen(
            self._py_func, signature, context, "later runs reuse them"
        )


class _NoCache(NullCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        return _frozen(self._function, signature, context, "set NUMBA_CACHE_DIR to a writable folder to keep them")


class _FrozenCache(_Cache):
    """Numba passes over a folder that it cannot write, such as that of an image with its kernels compiled ahead."""

    class _impl_class(CompileResultCacheImpl):  # type: ignore[misc]
        _locator_classes = tuple(
            type(locator.__name__, (locator,), {"ensure_cache_path": lambda _: None})
            for locator in (UserProvidedCacheLocator, InTreeCacheLocator)
        )


def _frozen(function: Callable[..., Any], signature: Any, context: Any, outlook: str) -> Any:
    with suppress(OSError, RuntimeError):
        if compiled := _FrozenCache(function)._load_overload(signature, context):
            return compiled
    _announce(outlook)
    return None


@functools.cache
def _announce(outlook: str) -> None:
    logging.getLogger("whyfit").warning("Compiling whyfit's kernels for this machine; %s.", outlook)


@functools.cache
def _fingerprint(path: Path, module: str) -> bytes:
    """A hash of a module's source and of all that it imports from its own package, at any remove."""
    root, package = path.parents[module.count(".")], module.partition(".")[0]
    digest, pending = hashlib.sha256(), [path]
    for file in pending:
        source, imported = _source_and_imports(file, root, package)
        digest.update(source)
        pending += [other for other in imported if other not in pending]
    return digest.digest()


@functools.cache
def _source_and_imports(file: Path, root: Path, package: str) -> tuple[bytes, list[Path]]:
    source = file.read_bytes()
    candidates = []
    for module, names in re.findall(rf"^from ({package}[\w.]*) import (\([^)]*|.*)", source.decode(), re.M):
        base = root.joinpath(*module.split("."))
        candidates += [base.with_suffix(".py"), *(base / f"{name}.py" for name in re.findall(r"\w+", names))]
    return source, [candidate for candidate in dict.fromkeys(candidates) if candidate.is_file()]
