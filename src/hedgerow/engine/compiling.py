"""The decorators that own Numba's options and its cache.

Compiled code never allocates: Python hands it every buffer. That lets reference counting be
turned off, which would otherwise cost an atomic operation each time an array is passed on.
"""

import contextlib
import functools
import hashlib
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite.binding import Linkage
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_DAMAGE = (OSError, EOFError, pickle.UnpicklingError)


def kernel(function: Function) -> Function:
    """Compile on first call from Python, release the GIL, and cache where that is possible."""
    dispatcher = numba.njit(function, nogil=True, **_OPTIONS)
    with contextlib.suppress(RuntimeError):  # Numba found no writable folder
        dispatcher._cache = _EngineCache(function)
    return cast(Function, dispatcher)


def awaits_cache(function: Any) -> bool:
    """Whether the kernel has yet to be compiled, and there is a cache to take it."""
    cache = getattr(function, "_cache", None)  # none under NUMBA_DISABLE_JIT
    return isinstance(cache, _EngineCache) and not function.signatures and cache.is_empty()


def helper(function: Function) -> Function:
    """Compile a function that only other compiled code calls."""
    return _internal(function, forceinline=False)


def inline(function: Function) -> Function:
    """Like `helper`, for the hot path: passing a workspace costs more than a small node does."""
    return _internal(function, forceinline=True)


def _internal(function: Function, forceinline: bool) -> Function:
    # Unlike `njit`, this compiles one copy for all integer constants and no Python wrapper.
    register = numba.extending.register_jitable(
        forceinline=forceinline, pipeline_class=_HelperCompiler, **_OPTIONS
    )
    return cast(Function, register(function))


class _HelperCompiler(Compiler):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.library = _HelperLibrary(self.state.targetctx.codegen(), "helper")


class _HelperLibrary(JITCodeLibrary):
    """A helper's code, kept only to be linked into kernels.

    Numba would optimise it and make machine code of it, and again inside each of its callers.
    Doing that once, in the kernel, halves the time to compile.
    """

    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()
        for own, shared in zip(
            self._final_module.functions, self._shared_module.functions, strict=True
        ):
            if not own.is_declaration:
                own.linkage = "available_externally"  # so that no machine code is made
                if shared.linkage == Linkage.external:
                    shared.linkage = "linkonce_odr"


class _EngineCache(FunctionCache):
    """Numba notices edits to a kernel's own file only. This cache watches the whole engine."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = _engine_digest()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba would first load all its compiler's tables: 0.2 s that cached code has no use for.
        compiled = None
        with contextlib.suppress(*_DAMAGE):
            compiled = self._load_overload(sig, target_context)
        if compiled is None:
            _announce_compiling()
        return compiled

    def is_empty(self) -> bool:
        with contextlib.suppress(*_DAMAGE):
            return not self._cache_file._load_index()
        return False

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk must not fail the fit
            super().save_overload(sig, data)


@functools.cache
def _engine_digest() -> str:
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    return hashlib.sha256(sources + str(numba.config.BOUNDSCHECK).encode()).hexdigest()


@functools.cache
def _announce_compiling() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print("hedgerow is compiling for this CPU, which it does only once.", file=sys.stderr)
